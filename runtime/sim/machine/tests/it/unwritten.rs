//! Memory that nothing has written.

use inflight_machine::{FaultKind, Outcome, UNWRITTEN};

use crate::{Loaded, builds, with_kernel};

builds!("unwritten.cu");

fn run(loaded: &Loaded, input: &[u32]) -> (Vec<u32>, Outcome) {
    let [out, input] = [&[0; 64], input].map(|words| loaded.device.upload(words));
    let outcome = loaded.device.run(&loaded.kernel, 1, 64, &[out, input]);
    (loaded.device.download(out), outcome)
}

fn half_written() -> Vec<u32> {
    [[7; 32], [UNWRITTEN; 32]].concat()
}

#[test]
fn computing_with_it_is_a_fault_and_moving_it_is_none() {
    let (source, mut line) = (include_str!("../kernels/unwritten.cu"), 0);
    for text in source.split("\nKERNEL(") {
        let lines: Vec<u32> =
            text.split('\n').zip(line + 1..).filter(|(it, _)| it.ends_with("// READ")).map(|(_, at)| at).collect();
        if line > 0 {
            with_kernel(&*BUILDS, text.split(')').next().unwrap(), |loaded| {
                let faults = run(&loaded, &half_written()).1.faults;
                assert!(faults.iter().all(|fault| fault.kind == FaultKind::Unwritten), "{faults:#?}");
                assert_eq!(faults.iter().map(|fault| fault.access.place.line).collect::<Vec<_>>(), lines);
            });
        }
        line += text.split('\n').count() as u32;
    }
}

#[test]
fn it_is_zero_to_arithmetic_and_stays_unwritten_in_a_copy() {
    with_kernel(&*BUILDS, "adds", |loaded| assert_eq!(run(&loaded, &half_written()).0, [[8; 32], [1; 32]].concat()));
    with_kernel(&*BUILDS, "copies", |loaded| assert_eq!(run(&loaded, &half_written()).0, half_written()));
}

#[test]
fn a_lone_word_that_equals_the_pattern_is_data() {
    let mut input = [7; 64];
    input[20] = UNWRITTEN;
    with_kernel(&*BUILDS, "adds", |loaded| {
        let (out, outcome) = run(&loaded, &input);
        assert_eq!((out[20], outcome.faults.len()), (UNWRITTEN + 1, 0));
    });
}
