//! What becomes one finding, and what it says.

use inflight_report::{Level, Role, Rule, silence};
use serde_json::json;

use crate::logs::{Log, lines, merge, racy};

const MAIN: &str = "/app/src/main.rs";
const HELPER: &str = "/app/src/lib.rs";

#[test]
fn the_same_race_on_many_ranks_and_in_two_runs_is_one_finding() {
    let counted = |rank| racy(rank, 300).with(json!({ "record": "count", "race": 0, "count": 1_000_000 })).end();
    let merged = merge((0..300).map(counted).chain([racy(0, 1).end()]));
    assert_eq!(lines(&merged), [[20, 10]]);
    let (finding, observed) = (&merged.report.findings[0], merged.report.findings[0].observed.as_ref().unwrap());
    assert_eq!((finding.ranks.len(), observed.count, &observed.rank_counts[..]), (300, 300_000_001, &[1, 300][..]));
    assert_eq!((merged.warnings, merged.failures), (vec![], vec![]));
}

#[test]
fn chains_are_the_same_whatever_each_rank_numbers_them() {
    let other_order =
        Log::new(1, 2).chain(7, &[(MAIN, 20)]).chain(0, &[(MAIN, 99)]).chain(3, &[(MAIN, 10)]).race(5, 7, 3);
    assert_eq!(merge([racy(0, 2), other_order]).report.findings[0].ranks, [0, 1]);
}

#[test]
fn the_callers_of_one_helper_give_separate_findings() {
    let log = Log::new(0, 1).chain(0, &[(HELPER, 5), (MAIN, 10)]).chain(1, &[(HELPER, 8), (MAIN, 11)]);
    let log = log.chain(2, &[(HELPER, 5), (MAIN, 30)]).chain(3, &[(HELPER, 8), (MAIN, 31)]).race(0, 1, 0).race(1, 3, 2);
    assert_eq!(lines(&merge([log])), [[8, 5, 11, 10], [8, 5, 31, 30]]);
}

#[test]
fn a_guess_is_a_warning_unless_another_rank_is_sure() {
    let guess = || racy(0, 2).edit(|race| race["guess"] = "indirect indexing".into());
    assert_eq!(merge([guess()]).report.findings[0].level, Level::Warn);
    assert_eq!(merge([guess(), racy(1, 2)]).report.findings[0].level, Level::Deny);
}

#[test]
fn the_peers_call_is_the_one_with_the_same_tag() {
    let sender = racy(0, 2).edit(|race| race["access"]["link"] = json!({ "sends": true, "peer": 1, "tag": 7 }));
    let receive = |chain: u32, tag: i32| json!({ "record": "message", "chain": chain, "link": { "sends": false, "peer": 0, "tag": tag } });
    let receiver =
        Log::new(1, 2).chain(0, &[(MAIN, 40)]).chain(1, &[(MAIN, 50)]).with(receive(0, 6)).with(receive(1, 7));
    let merged = merge([sender, receiver]);
    let peer = merged.report.findings[0].locations.iter().find(|place| place.role == Role::Peer).unwrap();
    assert_eq!((peer.line, &*peer.label), (50, "the matching receive of rank 0's peer, rank 1"));
}

#[test]
fn a_wait_is_redundant_only_if_no_rank_ever_needed_it() {
    let log = |rank, useless: u64| {
        let frames = json!([{ "function": "main", "file": MAIN, "line": 12, "column": 5 }]);
        Log::new(rank, 2)
            .with(json!({ "record": "chain", "id": 0, "call": "cuStreamSynchronize", "frames": frames }))
            .with(json!({ "record": "waits", "chain": 0, "calls": 10, "useless": useless, "useless_nanos": 2_000_000 }))
    };
    assert_eq!(merge([log(0, 10), log(1, 9)]).report.findings, []);
    let finding = &merge([log(0, 10), log(1, 10)]).report.findings[0];
    assert_eq!(finding.rule, Rule::RedundantSync);
    assert_eq!(finding.message, "this wait ordered nothing in 20 calls, which cost 4.0ms over all ranks");
}

#[test]
fn a_program_without_line_tables_is_named() {
    let frames = json!([{ "function": "solver::main", "module": "/app/solver", "offset": 4096 }]);
    let log =
        Log::new(0, 1).with(json!({ "record": "chain", "id": 0, "call": "call", "frames": frames })).race(0, 0, 0);
    let merged = merge([log.end()]);
    assert!(merged.warnings[0].starts_with("`solver` has no line tables"), "{:?}", merged.warnings);
    assert!(merged.report.findings[0].locations[0].label.ends_with("at 0x1000 in `solver::main`"));
}

#[test]
fn a_fault_of_the_checker_a_killed_rank_and_a_missing_log_are_all_told() {
    let faulty = Log::new(0, 3).with(json!({ "record": "fault", "message": "index out of range" })).end();
    let merged = merge([faulty, racy(1, 3)]);
    assert_eq!(merged.faults[0], "the checker failed on rank 0: index out of range");
    assert!(merged.failures[0].starts_with("the log of rank 1 is cut off"), "{:?}", merged.failures);
    assert!(merged.faults[1].starts_with("of a run on 3 ranks, rank 2 left no log"), "{:?}", merged.faults);
    assert_eq!(lines(&merged), [[20, 10]]);
}

#[test]
fn a_symptom_comes_out_when_its_finding_is_silenced() {
    let log = racy(0, 1).chain(2, &[(MAIN, 30)]).race(1, 2, 0).edit(|race| race["secondary"] = true.into());
    let mut merged = merge([log]);
    assert_eq!(lines(&merged), [[20, 10]]);
    silence(&mut merged.report.findings, |finding| finding.locations[0].line == 20);
    assert_eq!(lines(&merged), [[30, 10]]);
}

/// A wrapper's log, with the name that its node had for the job.
fn wrapped(job: &str, rank: u32) -> Log {
    let mut log = racy(rank, 2).end();
    log.records[0]["run"] = format!("{job}+{rank}").into();
    log
}

#[test]
fn the_nodes_of_a_launcher_that_names_no_job_are_one_job() {
    let merged = merge([wrapped("311", 0), wrapped("4077", 1)]);
    assert_eq!((merged.faults, merged.report.checked.runs.unwrap().runs), (vec![], 1));
    assert_eq!(merge([wrapped("job.7", 0), wrapped("job.8", 1)]).faults.len(), 2, "each has lost a rank");
}

#[test]
fn a_rank_without_mpi_must_leave_a_log_too() {
    let without_mpi = |rank| Log::new(rank, 2).edit(|place| place["record"] = "launched".into()).end();
    assert_eq!(merge([without_mpi(0), without_mpi(1)]).faults, [""; 0]);
    assert!(merge([without_mpi(1)]).faults[0].contains("rank 0 left no log"));
    assert!(merge([racy(0, 2).end(), without_mpi(1)]).faults[0].contains("rank 1 left no log"), "a helper of rank 1");
}

#[test]
fn a_call_that_is_not_understood_has_its_place() {
    let call = json!({ "record": "unmodelled", "name": "MPI_Pack_external", "reason": "why", "chain": 1 });
    let merged = merge([racy(0, 1).with(call).end()]);
    let told: Vec<String> = merged.report.unmodelled.entries().map(|gap| gap.describe("/app".as_ref())).collect();
    assert_eq!(told, ["`MPI_Pack_external` at src/main.rs:20 is not checked: why"]);
}
