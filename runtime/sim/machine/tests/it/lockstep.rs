//! Launches that are large enough to be shared among threads. `run_both_ways` holds lockstep to a run by warps.

use std::sync::LazyLock;

use inflight_machine::FaultKind;

use crate::support::{Device, launch, params};

/// An odd number of blocks, so that the last gang of each row is short.
const SIDE: u32 = 208;

static PTX: LazyLock<String> =
    LazyLock::new(|| inflight_testkit::compile(include_str!("../kernels/lockstep.cu"), &["-lineinfo"]));

/// The kinds of a launch's faults, and whether lockstep can run it.
fn run(name: &str, helpers: usize) -> (Vec<FaultKind>, bool) {
    let mut device = Device::default();
    device.helpers = helpers;
    let kernel = device.load(&PTX).kernel(name).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let args = [(); 2].map(|()| device.upload(&(0..2 * SIDE * SIDE).map(|_| random.u32(..1000)).collect::<Vec<_>>()));
    let params = params(&kernel, &args);
    // The second launch starts from what the first has prepared.
    let [first, second] = [(); 2].map(|()| {
        let (outcome, in_lockstep) =
            device.run_both_ways(&kernel, &launch([SIDE / 16, SIDE / 16, 1], [16, 16, 1], &params));
        assert!(outcome.failure.is_none(), "{:?}", outcome.failure);
        (outcome.faults.iter().map(|fault| fault.kind).collect(), in_lockstep)
    });
    assert_eq!(first, second, "{name}");
    second
}

#[test]
fn common_kernels_run_in_lockstep_on_any_number_of_cores() {
    for name in ["stencil", "in_place", "transpose", "block_sums", "gather", "float_sums", "windows"] {
        for helpers in [0, 3] {
            assert_eq!(run(name, helpers), (vec![], true), "{name}");
        }
    }
}

#[test]
fn a_late_fault_or_ticket_undoes_the_work_of_all_cores() {
    for helpers in [0, 3] {
        assert_eq!(run("far_blocks_race", helpers), (vec![FaultKind::GlobalRace], false));
        assert_eq!(run("far_blocks_store", helpers), (vec![FaultKind::GlobalRace], false));
        assert_eq!(run("total_is_read_early", helpers), (vec![FaultKind::GlobalRace], false));
        assert_eq!(run("last_thread_overruns", helpers), (vec![FaultKind::OutOfBounds], false));
        assert_eq!(run("counts_at_last", helpers), (vec![], false));
    }
}
