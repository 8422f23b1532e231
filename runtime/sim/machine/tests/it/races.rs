//! Races in shared and in global memory, and their correct twins.

use std::collections::BTreeSet;

use inflight_machine::FaultKind;

use crate::{Build, assert_clean, builds, with_kernel};

builds!("races.cu");

/// Each kernel's name, and its marked lines.
fn kernels(source: &str) -> Vec<(&str, BTreeSet<u32>)> {
    let mut kernels = Vec::new();
    for (number, line) in (1..).zip(source.lines()) {
        if let Some(name) = line.strip_prefix("KERNEL(").and_then(|rest| rest.split(')').next()) {
            kernels.push((name, BTreeSet::new()));
        } else if line.ends_with("// RACE") {
            kernels.last_mut().unwrap().1.insert(number);
        }
    }
    kernels
}

/// A correct kernel is silent, and a racy one has one fault with the marked lines.
fn assert_marked(builds: &[Build], source: &str, blocks: u32, kind: FaultKind) {
    for (name, marked) in kernels(source) {
        assert_eq!(name.starts_with("racy"), !marked.is_empty());
        with_kernel(builds, name, |loaded| {
            let outcome = loaded.run(blocks, 128, 1024).1;
            if marked.is_empty() {
                return assert_clean(&outcome);
            }
            let [fault] = &outcome.faults[..] else { panic!("{:#?}", outcome.faults) };
            let accesses = [&fault.access, fault.other.as_ref().unwrap()];
            assert_eq!(fault.kind, kind);
            assert_eq!(BTreeSet::from(accesses.map(|access| access.place.line)), marked, "{fault:#?}");
            assert_ne!((accesses[0].block, accesses[0].thread), (accesses[1].block, accesses[1].thread));
        });
    }
}

#[test]
fn each_race_in_shared_memory_is_found_once_and_nothing_else() {
    assert_marked(&*BUILDS, include_str!("../kernels/races.cu"), 1, FaultKind::SharedRace);
}

#[test]
fn each_race_in_global_memory_is_found_once_and_nothing_else() {
    let source = include_str!("../kernels/global.cu");
    assert_marked(&crate::compile(source), source, 4, FaultKind::GlobalRace);
}

#[test]
fn a_launch_says_if_a_race_could_have_gone_unseen() {
    let builds = crate::compile(include_str!("../kernels/global.cu"));
    let exact = ["updates_in_place", "shift_within_blocks", "common_flag"].map(|name| (name, false));
    for (name, expected) in exact.into_iter().chain([("last_block", true), ("warp_reads_and_clears", true)]) {
        with_kernel(&builds, name, |loaded| assert_eq!(loaded.run(4, 128, 1024).1.may_hide_race, expected));
    }
}

#[test]
fn a_race_names_its_variable_and_bytes() {
    with_kernel(&*BUILDS, "racy_different_values", |loaded| {
        let fault = loaded.run(1, 2, 2).1.faults.remove(0);
        assert_eq!((&*fault.memory, fault.bytes), ("last", 0..4));
        assert!(fault.access.place.file.unwrap().ends_with("kernel.cu"));
    });
}
