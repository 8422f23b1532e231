//! The address spaces, the bytes that a launch reports, and accesses out of bounds.

use std::ops::Range;

use fastrand::Rng;
use inflight_machine::{FailureKind, Fault, FaultKind, Launch, LoadError, Module, Outcome};

use crate::support::{Device, launch};
use crate::{assert_clean, assert_computes, builds, with_kernel};

builds!("memory.cu");

/// Runs of neighbours, repeats, scattered elements and idle threads.
fn random_indices(rng: &mut Rng, len: i32) -> Vec<i32> {
    let mut indices = Vec::new();
    while indices.len() < 512 {
        let count = [rng.i32(1..70), 16, 32, 64][rng.usize(..4)];
        let (start, step) = (rng.i32(0..len - 3 * count), [1, 1, 1, 0, 3][rng.usize(..5)]);
        let is_idle = rng.u8(..5) == 0;
        indices.extend((0..count).map(|index| if is_idle { -1 } else { start + index * step }));
    }
    indices.truncate(512);
    indices
}

fn ranges(marked: &[bool], base: u64) -> Vec<Range<u64>> {
    let (mut ranges, mut start) = (Vec::new(), base);
    for run in marked.chunk_by(|a, b| a == b) {
        ranges.extend(run[0].then_some(start..start + run.len() as u64));
        start += run.len() as u64;
    }
    ranges
}

#[test]
fn a_launch_reports_exactly_the_bytes_that_it_touched() {
    for (seed, size) in (0..).zip([1, 2, 4, 8, 16].repeat(3)) {
        with_kernel(&*BUILDS, &format!("copy{size}"), |loaded| {
            let len = [400, 70_000 / size][seed as usize % 2];
            let indices = random_indices(&mut Rng::with_seed(seed), len as i32);
            let mut marked = vec![false; len * size];
            indices.iter().filter(|&&at| at >= 0).for_each(|&at| marked[at as usize * size..][..size].fill(true));
            let source: Vec<_> = (0..marked.len()).map(|at| at as u8 | 1).collect();
            let [to, from] = [&vec![0; marked.len()], &source].map(|bytes| loaded.device.upload(bytes));
            let table = loaded.device.upload(&indices);
            let outcome = loaded.device.run(&loaded.kernel, 4, 128, &[to, from, table]);
            assert_clean(&outcome);
            let mut reads = [ranges(&marked, from), ranges(&[true; 4 * 512], table)].concat();
            reads.sort_by_key(|range| range.start);
            assert_eq!((outcome.reads, outcome.writes), (reads, ranges(&marked, to)));
            let copied: Vec<_> =
                source.iter().zip(&marked).map(|(&byte, &is_marked)| byte * u8::from(is_marked)).collect();
            assert!(loaded.device.download::<u8>(to) == copied);
        });
    }
}

#[test]
fn atomics_are_reported_apart() {
    with_kernel(&*BUILDS, "counts", |loaded| {
        let out = loaded.device.upload(&[0; 4]);
        let Outcome { reads, writes, atomics, .. } = loaded.device.run(&loaded.kernel, 2, 5, &[out]);
        assert_eq!((reads, writes, atomics), (vec![], vec![], vec![out..out + 4, out + 8..out + 12]));
        assert_eq!(loaded.device.download::<i32>(out), [6, 0, 4, 0]);
    });
}

/// Checks the one fault of a kernel that goes on to its end, and what it leaves in its array.
fn assert_strays(name: &str, threads: u32, (memory, write, len): (&str, bool, u64), expected: &[i32]) {
    with_kernel(&*BUILDS, name, |loaded| {
        let (found, outcome) = loaded.run(1, threads, expected.len());
        let [Fault { kind: FaultKind::OutOfBounds, memory: place, bytes, access, .. }] = &outcome.faults[..] else {
            panic!("{outcome:#?}")
        };
        assert_eq!((&**place, access.write, bytes.end.wrapping_sub(bytes.start)), (memory, write, len));
        assert!(outcome.failure.is_none() && access.place.line > 0);
        assert_eq!(found, expected);
    });
}

#[test]
fn an_access_out_of_bounds_is_a_fault_and_harms_nothing() {
    assert_strays("past_the_end", 32, ("global", true, 4 * 29), &[1, 2, 3]);
    assert_strays("before_the_start", 2, ("global", false, 8), &[1, 1]);
    assert_strays("null", 3, ("global", false, 12), &[0, 0]);
    assert_strays("past_shared", 10, ("first", true, 8), &[6; 10]);
    assert_strays("past_local", 5, ("local", false, 4), &[1, 2, 3, 4, 0]);
    assert_strays("after_free", 1, ("global", false, 4), &[0]);
}

#[test]
fn a_misaligned_access_and_an_endless_overrun_end_the_launch() {
    for (name, kind) in [("misaligned", FailureKind::Misaligned), ("never_ends", FailureKind::IllegalAddress)] {
        with_kernel(&BUILDS[..1], name, |loaded| assert_eq!(loaded.run(1, 32, 4).1.failure.unwrap().kind, kind));
    }
}

#[test]
fn dynamic_shared_memory_has_the_size_of_the_launch() {
    with_kernel(&*BUILDS, "reverses", |loaded| {
        let out = loaded.device.upload(&[0; 4]);
        let params = out.to_le_bytes();
        let run = |dynamic_shared_bytes| {
            loaded.kernel.run(&Launch { dynamic_shared_bytes, ..launch([1; 3], [4, 1, 1], &params) }, &loaded.device)
        };
        assert_clean(&run(16));
        assert_eq!(loaded.device.download::<i32>(out), [3, 2, 1, 0]);
        assert_eq!((&*run(12).faults[0].memory, run(12).faults[0].bytes.clone()), ("dynamic", 12..16));
        assert_eq!(run(1 << 20).failure.unwrap().kind, FailureKind::InvalidLaunch);
    });
}

#[test]
fn variables_start_with_their_initializers() {
    assert_computes(&*BUILDS, "variables", [1, 4], [10, 15, 25, 0]);
}

#[test]
fn a_module_that_does_not_fit_is_refused() {
    let loaded = Module::load(".version 8.0 .global .u8 huge[1 << 39];", &Device::default());
    assert_eq!(loaded.err(), Some(LoadError::OutOfMemory));
}

#[test]
fn a_struct_parameter_can_be_indexed() {
    with_kernel(&*BUILDS, "by_struct", |loaded| {
        let out = loaded.device.upload(&[0; 4]);
        let params = [0xff, out, 0x0004_0003_0002_0001].repeat(2);
        assert_clean(&loaded.kernel.run(&launch([1; 3], [4, 1, 1], bytemuck::cast_slice(&params)), &loaded.device));
        assert_eq!(loaded.device.download::<i32>(out), [3, 1, -1, -3]);
    });
}

#[test]
fn grids_and_blocks_have_three_dimensions() {
    with_kernel(&*BUILDS, "indices", |loaded| {
        let out = loaded.device.upload(&[0; 12 * 105]);
        assert_clean(&loaded.kernel.run(&launch([2, 3, 2], [5, 7, 3], &out.to_le_bytes()), &loaded.device));
        assert!(loaded.device.download::<i32>(out).into_iter().eq(0..12 * 105));
    });
}

#[test]
fn indices_wrap_around_before_they_are_widened() {
    let ids = (0..12u32).flat_map(|block| {
        (0..70).map(move |thread| (block.wrapping_mul(3) << 28).wrapping_add(thread * 0x70_0000).wrapping_sub(3))
    });
    let sums = ids.map(|id| ((i64::from(id as i32) * 5 + (i64::from(id) << 3)) >> 20) as i32);
    assert_computes(&*BUILDS, "wrapping_indices", [12, 70], sums);
}

#[test]
fn a_cooperative_grid_has_a_barrier() {
    with_kernel(&*BUILDS, "cooperates", |loaded| {
        let out = loaded.device.upload(&[0; 10]);
        let params = out.to_le_bytes();
        let outcome =
            loaded.kernel.run(&Launch { cooperative: true, ..launch([5, 1, 1], [1; 3], &params) }, &loaded.device);
        assert_clean(&outcome);
        assert_eq!(loaded.device.download::<i32>(out), [0, 1, 2, 3, 4, 4, 3, 2, 1, 0]);
        assert!(outcome.atomics.is_empty(), "the barrier is the driver's own");
    });
}

#[test]
fn the_unused_part_of_a_widened_load_is_not_read() {
    assert_computes(&*BUILDS, "widened_words", [1, 7], [18, 0, 0, 0, 0, 0, 0]);
    assert_computes(&*BUILDS, "widened_over_a_neighbour", [1, 4], [7, 8, 9, 15]);
}

#[test]
fn a_vector_that_crosses_the_end_keeps_its_elements_in_bounds() {
    assert_strays("vector_over_the_end", 3, ("global", false, 4), &[6, 2, 3]);
}

#[test]
fn atomics_work_on_local_memory() {
    assert_computes(&*BUILDS, "local_atomics", [1, 3], [11, 13, 3]);
}

#[test]
fn a_wait_for_memory_that_only_the_block_can_reach_is_a_deadlock_whatever_the_host_does() {
    let mut device = Device::default();
    device.on_wait = Some(Box::new(|_| panic!("the host cannot end this wait")));
    let source = "extern \"C\" __global__ void stuck() { __shared__ volatile int go; go = 0; while (!go) {} }";
    let kernel = device.load(&inflight_testkit::compile(source, &[])).kernel("stuck").unwrap();
    assert_eq!(device.run(&kernel, 1, 1, &[]).failure.unwrap().kind, FailureKind::Deadlock);
}
