//! Divergence, calls, waiting, and the ways in which a launch ends.

use inflight_machine::{Failure, FailureKind};

use crate::support::Device;
use crate::{assert_clean, assert_computes, builds, with_kernel};

builds!("control.cu");

fn assert_fails(name: &str, threads: u32, kind: FailureKind, words: &str) {
    with_kernel(&*BUILDS, name, |loaded| {
        let Failure { kind: found, message } = loaded.run(1, threads, 64).1.failure.expect("the launch fails");
        assert_eq!(found, kind, "{message}");
        assert!(message.contains(&format!("kernel `{name}`")) && message.contains(words), "{message}");
    });
}

#[test]
fn lanes_loop_for_different_times() {
    let steps =
        |start: i64| std::iter::successors(Some(start), |&n| (n != 1).then(|| [n / 2, 3 * n + 1][n as usize % 2]));
    assert_computes(&*BUILDS, "collatz", [2, 45], (1..=90).map(|start| steps(start).count() as i32 - 1));
}

#[test]
fn a_warp_comes_together_after_a_loop() {
    assert_computes(&*BUILDS, "reconverges", [1, 32], [-1; 32]);
}

#[test]
fn recursion_keeps_each_calls_registers() {
    assert_computes(&*BUILDS, "recursion", [1, 24], [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89].repeat(2));
}

#[test]
fn a_callee_reaches_its_callers_frame() {
    assert_computes(&*BUILDS, "pointers_into_frames", [1, 20], (0..20).map(|n| n * (n + 1) / 2));
}

#[test]
fn lanes_call_through_different_pointers() {
    assert_computes(&*BUILDS, "function_table", [1, 8], [0, 1, 4, 9, 8, 25, 12, 49]);
    assert_computes(&*BUILDS, "virtual_calls", [1, 6], [0, 3, 2, 3, 4, 3]);
}

#[test]
fn structs_pass_by_value() {
    assert_computes(&*BUILDS, "structs_by_value", [1, 6], [1, 3, 3, 1, 3, 9]);
}

#[test]
fn lanes_of_one_warp_share_a_spin_lock() {
    assert_computes(&*BUILDS, "spin_lock", [3, 70], [0, 210]);
}

#[test]
fn blocks_wait_for_later_blocks() {
    assert_computes(&*BUILDS, "relay", [5, 34], (1..=170).rev());
    assert_computes(&*BUILDS, "counts_while_it_waits", [2, 1], [1, 2, 1]);
}

#[test]
fn a_kernel_waits_for_the_host() {
    with_kernel(&*BUILDS, "waits_for_host", |mut loaded| {
        let go = loaded.module.variables().iter().find(|variable| variable.name == "go").unwrap().address;
        loaded.device.on_wait = Some(Box::new(move |device: &Device| device.write(go, &[7])));
        let (found, outcome) = loaded.run(1, 2, 2);
        assert_clean(&outcome);
        assert_eq!(found, [7, 7]);
        assert!(loaded.kernel.may_wait);
    });
}

#[test]
fn waiting_in_vain_is_a_deadlock() {
    assert_fails("waits_for_host", 40, FailureKind::Deadlock, "nothing will change");
    assert_fails("mismatched_barriers", 64, FailureKind::Deadlock, "barrier");
}

#[test]
fn a_loop_that_ends_by_itself_is_no_deadlock() {
    assert_computes(&*BUILDS, "rereads", [1, 1], [3000]);
    assert_computes(&*BUILDS, "delays", [1, 1], [1]);
}

#[test]
fn lanes_meet_at_different_shuffles() {
    let expected = (0..32).map(|lane| if lane % 2 == 1 { lane + 99 } else { -10 * (lane + 1) });
    assert_computes(&*BUILDS, "shuffles_in_branches", [1, 32], expected);
}

#[test]
fn parts_of_a_warp_shuffle_by_themselves() {
    assert_computes(&*BUILDS, "half_warps", [1, 32], [[120; 16], [376; 16]].concat());
}

#[test]
fn threads_that_have_exited_are_not_waited_for() {
    assert_computes(&*BUILDS, "votes_after_exits", [1, 96], [&[1016; 32][..], &[1004; 8]].concat());
}

#[test]
fn failures_name_their_cause() {
    assert_fails("overflows", 1, FailureKind::StackOverflow, "overflows its stack");
    assert_fails("calls_null", 1, FailureKind::IllegalAddress, "pointer");
    assert_fails("traps", 8, FailureKind::Trap, "thread [5, 0, 0]");
    assert_fails("asserts", 8, FailureKind::Assert, "< 7");
}

#[test]
fn an_unknown_instruction_is_an_error_once_it_is_reached() {
    let line = include_str!("../kernels/control.cu").lines().position(|line| line.contains("frobnicate")).unwrap() + 1;
    assert_fails("unknown", 64, FailureKind::Unsupported, "`frobnicate.b32` at PTX line");
    assert_fails("unknown", 64, FailureKind::Unsupported, &format!("kernel.cu:{line})"));
    assert_computes(&*BUILDS, "unknown", [1, 32], [0]);
}

#[test]
fn a_launch_must_fit() {
    assert_fails("traps", 1025, FailureKind::InvalidLaunch, "more than 1024 threads");
    assert_fails("traps", 0, FailureKind::InvalidLaunch, "empty");
}

#[test]
fn printf_formats_like_c() {
    with_kernel(&*BUILDS, "prints", |loaded| {
        let printed = String::from_utf8(loaded.run(1, 2, 1).1.printed).unwrap();
        let rest = "ab  |x|10000000000|1.000000e+10|%|+007|  9";
        assert_eq!(printed, format!("0| 0.00|{rest}\n-1| 1.50|{rest}\n"));
    });
}

#[test]
fn threads_allocate() {
    assert_computes(&*BUILDS, "allocates", [1, 6], [0, 1, 4, 9, 0, 5]);
}
