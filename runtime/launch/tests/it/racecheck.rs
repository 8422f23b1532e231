//! The pass under compute-sanitizer, with a script in its place that prints what that of CUDA 13 did.

use std::{collections::BTreeSet, fs, process::Command, time::Duration};

use inflight_launch::{Launch, Logs, Merged, Settings, Sources, racecheck};
use inflight_report::{Device, Rule};
use serde_json::json;

use crate::logs::{Log, lines};

const KERNEL: &str = "extern \"C\" __global__ void k(int *o) {
 __shared__ int a[128];
 a[threadIdx.x] = threadIdx.x;
 o[threadIdx.x] = a[127 - threadIdx.x];
}";

const WITH_LINES: &str = "\
========= COMPUTE-SANITIZER
========= Error: Race reported between Write access at k+0xa0 in default_program:3
=========     and Read access at k+0xb0 in default_program:4 [512 hazards]
=========
========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)";

const WITHOUT_LINES: &str = "\
========= Warning: Race reported between Write access at k+0x230
=========     and Read access at k+0x220 [128 hazards]
=========     and Read access at k+0x270 [64 hazards]";

const CRASHED: &str = "\
========= Error: process didn't terminate successfully
========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)";

/// What the kept logs say after a pass, for a kernel at line 11 of `main.rs` that is launched at line 30.
fn pass(printed: &str) -> Merged {
    let dir = tempfile::tempdir().unwrap();
    let [main, first_log, script, sanitizer] =
        ["main.rs", "first", "script", "sanitizer"].map(|name| dir.path().join(name));
    fs::write(&main, format!("{}const K: &str = r#\"{KERNEL}\"#;", "\n".repeat(10))).unwrap();
    let log = Log::new(0, 1).chain(0, &[(main.to_str().unwrap(), 30)]);
    let log = log.with(json!({ "record": "kernel", "chain": 0, "name": "k", "source": KERNEL })).end();
    fs::write(&first_log, log.text().replace("\"sim\"", "\"gpu\"")).unwrap();
    let find_log = "while [ $1 != --log-file ]; do shift; done";
    fs::write(&script, format!("#!/bin/sh\n{find_log}\ncat > \"${{2%/*}}/0.racecheck\" <<END\n{printed}\nEND\n"))
        .unwrap();
    // A file that this process has written may still be open in another test's child, and then cannot be run.
    assert!(Command::new("install").args([&script, &sanitizer]).status().unwrap().success());

    let settings =
        Settings { device: Some(Device::Sim), log_dir: Some(dir.path().join("logs")), ..Settings::default() };
    let program = "sed s/run1/$INFLIGHT_LAUNCH/ first > logs/$INFLIGHT_LAUNCH.inflight.jsonl";
    let args = vec!["-c".into(), program.into()];
    let launch = Launch { args, current_dir: Some(dir.path().into()), ..Launch::new("sh", settings) };
    let mut logs = launch.run().unwrap().logs;
    racecheck::run(&sanitizer, &launch, &BTreeSet::new(), Duration::from_secs(60), &mut logs).unwrap();
    Logs::read(&dir.path().join("logs")).unwrap().merge(&Sources::built_in(dir.path()))
}

fn is_racechecked(merged: &Merged) -> bool {
    merged.reached[&1].kernels.first().unwrap().racechecked
}

#[test]
fn an_access_in_a_header_belongs_to_the_kernel_of_the_other() {
    let [header, kernel] =
        ["Read access at _ZN4wmma4loadEv+0x40 in mma.hpp:2", "Write access at k+0xa0 in default_program:3"];
    for [first, second] in [[header, kernel], [kernel, header]] {
        let merged =
            pass(&format!("========= Error: Race reported between {first}\n=========     and {second} [8 hazards]"));
        let [finding] = &merged.report.findings[..] else { panic!("{:?}", merged.report.findings) };
        assert!(finding.message.contains("`k`") && lines(&merged)[0].contains(&13), "{finding:?}");
        assert!(finding.notes.iter().any(|note| note.ends_with("at line 2 of `mma.hpp`")), "{finding:?}");
    }
}

#[test]
fn a_hazard_is_mapped_to_the_rust_file_and_the_launch() {
    let merged = pass(WITH_LINES);
    assert_eq!(lines(&merged), [[14, 13, 30, 30]]);
    assert_eq!(merged.report.findings[0].rule, Rule::SharedMemoryRace);
    assert!(is_racechecked(&merged));
}

#[test]
fn without_line_information_it_is_one_finding_at_the_launch() {
    let merged = pass(WITHOUT_LINES);
    assert_eq!(lines(&merged), [[30, 30]]);
    assert_eq!(merged.report.findings[0].observed.as_ref().unwrap().count, 192);
}

#[test]
fn a_pass_that_crashed_has_checked_nothing() {
    let merged = pass(CRASHED);
    let reason = &merged.faults[0];
    assert!(reason.contains("didn't terminate successfully") && !is_racechecked(&merged), "{reason}");
}
