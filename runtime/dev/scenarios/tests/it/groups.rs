//! The Rust scenarios: each race is found once, and its cure is silent.

use inflight_launch::Launch;
use inflight_report::Device;

use crate::harness::{Run, SCENARIOS, brief, launch, lines_with, path};

const ON_ONE_DEVICE: [&str; 10] =
    ["graphs", "guard", "host", "kernels", "libraries", "memory", "messages", "streams", "threads", "tracked"];

/// What a run of the groups does not understand. On the simulator, one frees a block that takes all memory.
fn noted(launch: &Launch) -> &'static [&'static str] {
    if launch.settings.device == Some(Device::Sim) {
        &["cuMemFree_v2", "several threads"]
    } else {
        &["several threads"]
    }
}

/// The simulator runs all groups. One GPU is not enough for some.
fn scenarios(variant: &'static str) -> (Launch, Vec<&'static str>) {
    let mut launch = launch(SCENARIOS, &[variant]);
    let mut groups = ON_ONE_DEVICE.to_vec();
    if launch.settings.device == Some(Device::Sim) {
        launch.settings.sim_devices = Some(2);
        groups.extend(["devices", "driver", "nccl"]);
    }
    launch.args.extend(groups.iter().map(Into::into));
    (launch, groups)
}

fn assert_racy(provoke: bool) {
    let (mut launch, groups) = scenarios("racy");
    launch.settings.provoke = provoke;
    let files: Vec<_> = groups.iter().map(|group| path(&format!("src/groups/{group}.rs"))).collect();
    Run::noting(&launch, noted(&launch)).assert_marked(&files);
}

fn assert_ordered(provoke: bool) {
    let (mut launch, _) = scenarios("ordered");
    launch.settings.provoke = provoke;
    Run::noting(&launch, noted(&launch)).assert_clean();
}

#[test]
fn each_race_is_found_once() {
    assert_racy(false);
}

#[test]
fn held_back_streams_give_the_same_findings() {
    assert_racy(true);
}

#[test]
fn the_cures_are_silent() {
    assert_ordered(false);
}

#[test]
fn the_cures_are_silent_with_streams_held_back() {
    assert_ordered(true);
}

#[test]
fn a_repeated_race_is_one_finding_with_a_count() {
    let run = Run::complete(&launch(SCENARIOS, &["load", "race", "90", "0"]));
    run.assert_marked(&[path("src/loads.rs")]);
    // Ten steps warm up, on each of two ranks.
    assert_eq!(run.findings()[0].observed.as_ref().unwrap().count, 200);
    assert_eq!(run.findings()[0].ranks, [0, 1]);
}

#[test]
fn strict_runs_drop_the_edges_that_are_only_observed() {
    let mut launch = launch(SCENARIOS, &["racy", "strict"]);
    launch.settings.strict = true;
    Run::complete(&launch).assert_marked(&[path("src/groups/strict.rs")]);
}

#[test]
fn strict_runs_need_the_wait_behind_a_pageable_download() {
    let mut launch = launch(SCENARIOS, &["ordered", "strict"]);
    (launch.settings.strict, launch.settings.waits) = (true, true);
    let (run, file) = (Run::complete(&launch), path("src/groups/strict.rs"));
    let [(needed, _)] = lines_with(&file, "// needed")[..] else { panic!("one wait is marked") };
    for finding in run.findings() {
        let is_needed = file.ends_with(&finding.locations[0].file) && finding.locations[0].line == needed;
        assert!(finding.rule.name() == "redundant_sync" && !is_needed, "{}", brief(finding));
    }
}

#[test]
fn waits_that_order_nothing_are_named() {
    let mut launch = launch(SCENARIOS, &["racy", "waits"]);
    launch.settings.waits = true;
    let (mut run, file) = (Run::complete(&launch), path("src/groups/waits.rs"));
    run.merged.report.findings.retain(|finding| file.ends_with(&finding.locations[0].file));
    run.assert_marked(&[file]);
}

#[test]
fn help_speaks_of_groups_only_where_there_is_one() {
    let mut launch = launch(SCENARIOS, &["racy", "nccl"]);
    (launch.settings.device, launch.settings.sim_devices) = (Some(Device::Sim), Some(2));
    let run = Run::complete(&launch);
    let after_nccl = run.findings().iter().filter(|finding| finding.message.contains("while `nccl"));
    let (grouped, alone): (Vec<_>, Vec<_>) = after_nccl.partition(|finding| finding.help.contains("group"));
    assert!(grouped.len() == 2 && alone.len() == 1 && alone[0].message.contains("ncclAllGather"));
}
