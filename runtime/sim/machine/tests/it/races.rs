//! Races in shared memory, and their correct twins.

use std::collections::BTreeSet;

use inflight_machine::FaultKind;

use crate::{assert_clean, builds, with_kernel};

builds!("races.cu");

/// Each kernel's name, and its marked lines.
fn kernels() -> Vec<(&'static str, BTreeSet<u32>)> {
    let mut kernels = Vec::new();
    for (number, line) in (1..).zip(include_str!("../kernels/races.cu").lines()) {
        if let Some(name) = line.strip_prefix("KERNEL(").and_then(|rest| rest.split(')').next()) {
            kernels.push((name, BTreeSet::new()));
        } else if line.ends_with("// RACE") {
            kernels.last_mut().unwrap().1.insert(number);
        }
    }
    kernels
}

#[test]
fn correct_kernels_are_silent() {
    for (name, _) in kernels().into_iter().filter(|(name, _)| !name.starts_with("racy")) {
        with_kernel(&*BUILDS, name, |loaded| assert_clean(&loaded.run(2, 128, 256).1));
    }
}

#[test]
fn each_race_is_found_once_with_both_lines() {
    for (name, marked) in kernels().into_iter().filter(|(name, _)| name.starts_with("racy")) {
        with_kernel(&*BUILDS, name, |loaded| {
            let outcome = loaded.run(2, 128, 256).1;
            let [fault] = &outcome.faults[..] else { panic!("{outcome:#?}") };
            let accesses = [&fault.access, fault.other.as_ref().unwrap()];
            assert_eq!(fault.kind, FaultKind::SharedRace);
            assert_eq!(BTreeSet::from(accesses.map(|access| access.place.line)), marked, "{fault:#?}");
            assert_ne!(accesses[0].thread, accesses[1].thread);
        });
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
