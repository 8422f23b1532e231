//! Times kernels on the machine against the same loops in Rust, and checks that launches leave no memory behind.
//!
//! `cargo bench -p inflight-machine [-- NAME]` fails if a Jacobi sweep takes more than 30 times as long as the loop.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/support/mod.rs"]
mod support;

use std::hint::black_box;
use std::ops::{Add, Mul};
use std::time::Duration;

use bytemuck::Pod;
use inflight_machine::Module;
use support::{Device, launch, params};

const JACOBI_LIMIT: f64 = 30.0;

const SAMPLE: Duration = Duration::from_millis(3);

struct Bench {
    device: Device,
    module: Module,
    filter: String,
}

fn main() {
    let device = Device::default();
    let module = device.load(&inflight_testkit::compile(include_str!("kernels.cu"), &["-lineinfo"]));
    let filter = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    let bench = Bench { device, module, filter };
    let mut ratios = Vec::new();
    for block in [[256, 1], [32, 8], [16, 16]] {
        ratios.extend(bench.compare("jacobi_f32", 512, block, jacobi::<f32>));
        ratios.extend(bench.compare("jacobi_f64", 512, block, jacobi::<f64>));
    }
    bench.compare("square", 128, [16, 16], square);
    bench.compare("waves", 256, [32, 8], waves);
    if "launches".contains(&bench.filter) {
        bench.launches();
    }
    assert!(ratios.iter().all(|&ratio| ratio <= JACOBI_LIMIT), "a sweep is over {JACOBI_LIMIT} times slower");
}

impl Bench {
    /// Runs a kernel and its twin on a square of `side`, and returns the ratio of their best times.
    fn compare<T: Real>(
        &self,
        name: &str,
        side: u32,
        [x, y]: [u32; 2],
        twin: fn(&mut [T], &[T], usize),
    ) -> Option<f64> {
        let label = format!("{name} {side}x{side} in blocks of {x}x{y}");
        let kernel = self.module.kernel(name).filter(|_| label.contains(&self.filter))?;
        let from: Vec<_> = (0..side * side).map(|at| T::from((at % 7) as f32)).collect();
        let mut to = from.clone();
        let args = [self.device.upload(&to), self.device.upload(&from), side.into()];
        let params = params(&kernel, &args);
        let launch = launch([side / x, side / y, 1], [x, y, 1], &params);
        let (mut machine, mut native) = (Duration::MAX, Duration::MAX);
        for _ in 0..50 {
            machine = machine.min(mean_time(|| assert!(kernel.run(&launch, &self.device).faults.is_empty())));
            native = native.min(mean_time(|| twin(black_box(&mut to), black_box(&from), black_box(side as usize))));
        }
        let mut pairs = self.device.download::<T>(args[0]).into_iter().zip(to);
        assert!(pairs.all(|(found, expected)| (found.into() - expected.into()).abs() < 1e-6), "{label} is wrong");
        let ratio = machine.div_duration_f64(native);
        println!("{label:40} {machine:>9.1?}, native {native:>8.1?}: {ratio:5.1} times");
        Some(ratio)
    }

    fn launches(&self) {
        const ROUND: u32 = 100_000;
        let kernel = self.module.kernel("waves").expect("the source has it");
        let params = params(&kernel, &[self.device.upload(&[0f32; 32]), self.device.upload(&[1f32; 32]), 32]);
        let run = || drop(kernel.run(&launch([1; 3], [32, 1, 1], &params), &self.device));
        let time = (0..100).map(|_| mean_time(run)).min().unwrap_or_default();
        let before = resident_kib();
        (0..ROUND).for_each(|_| run());
        let after = resident_kib();
        println!("a launch of one warp takes {time:.1?}, and {ROUND} more add {} KiB", after - before);
        assert!(after - before < 256, "memory grows with launches");
    }
}

/// Repeats `work` for a while, so that short and long work meet the same disturbances.
fn mean_time(mut work: impl FnMut()) -> Duration {
    let (start, mut runs) = (cpu_time(), 0);
    loop {
        let more = runs / 2 + 1;
        (0..more).for_each(|_| work());
        runs += more;
        let spent = cpu_time() - start;
        if spent >= SAMPLE {
            return spent / runs;
        }
    }
}

#[allow(unsafe_code)]
fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn resident_kib() -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok());
    size.expect("the status has the resident size")
}

trait Real: Pod + From<f32> + Into<f64> + Add<Output = Self> + Mul<Output = Self> {}
impl Real for f32 {}
impl Real for f64 {}

/// Written on slices of equal length, so that the compiler vectorizes it.
fn jacobi<T: Real>(to: &mut [T], from: &[T], side: usize) {
    for y in 1..side - 1 {
        let (start, len) = (y * side + 1, side - 2);
        let [left, right, above, below] =
            [start - 1, start + 1, start - side, start + side].map(|at| &from[at..][..len]);
        for (x, value) in to[start..][..len].iter_mut().enumerate() {
            *value = T::from(0.25) * (left[x] + right[x] + above[x] + below[x]);
        }
    }
}

fn square(to: &mut [f32], from: &[f32], side: usize) {
    for (sums, row) in to.chunks_mut(side).zip(from.chunks(side)) {
        sums.fill(0.0);
        for (factor, other) in row.iter().zip(from.chunks(side)) {
            sums.iter_mut().zip(other).for_each(|(sum, value)| *sum += factor * value);
        }
    }
}

fn waves(to: &mut [f32], from: &[f32], _: usize) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = (-from).exp() * from.sin());
}
