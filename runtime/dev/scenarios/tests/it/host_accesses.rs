//! How the runtime sees the host's own loads, stores and frees: with protection keys, and as on a machine without.

use std::collections::BTreeSet;

use crate::{
    c::{Program, build},
    harness::{Run, WITH_KEYS, launch, lines_with},
};

fn run(program: &Program, ranks: u32, arguments: &[&str]) -> Run {
    let mut launch = launch(&program.binary, arguments);
    launch.ranks = Some(ranks).filter(|&ranks| ranks > 1);
    let run = Run::of(&launch);
    assert_eq!(run.outcome.failure(), None, "{}{}", run.output(), run.outcome.launcher_output);
    assert!(run.merged.faults.is_empty(), "{:?}", run.merged.faults);
    run
}

fn reached(run: &Run, bound: &str) -> bool {
    run.merged.report.unmodelled.iter().any(|(name, _)| name.contains(bound))
}

fn found(run: &Run, program: &Program) -> BTreeSet<(u32, String)> {
    let line = |finding: &inflight_report::Finding| {
        finding.primary_chain().into_iter().find(|place| program.source.ends_with(&place.file)).map_or(0, |it| it.line)
    };
    // Races with one missing wait are folded into one finding.
    let all = run.findings().iter().chain(&run.merged.symptoms);
    all.map(|finding| (line(finding), finding.rule.to_string())).collect()
}

fn marked(program: &Program, has_keys: bool) -> BTreeSet<(u32, String)> {
    let marks =
        lines_with(&program.source, "//~ ").into_iter().filter(|(_, mark)| has_keys || !mark.ends_with(WITH_KEYS));
    marks.map(|(line, mark)| (line, mark.trim_end_matches(WITH_KEYS).to_owned())).collect()
}

fn assert_races_and_cures(compiler: &str, name: &str, ranks: u32) {
    let program = build(compiler, name);
    let keyless = run(&program, ranks, &["racy", "keyless"]);
    assert_eq!(found(&keyless, &program), marked(&program, false));
    assert!(keyless.lacks_keys());

    let racy = run(&program, ranks, &["racy"]);
    if racy.lacks_keys() {
        // This machine has none, though it may have watchpoints.
        assert!(found(&racy, &program).is_superset(&marked(&program, false)));
    } else {
        assert_eq!(found(&racy, &program), marked(&program, true));
    }
    run(&program, ranks, &["ordered"]).assert_clean();
}

#[test]
fn pinned_memory_is_watched_to_the_last_step() {
    assert_races_and_cures("mpicc.openmpi", "pinned", 1);
}

#[test]
fn every_byte_of_every_request_is_watched_under_open_mpi() {
    assert_races_and_cures("mpicc.openmpi", "requests", 2);
}

#[test]
fn every_byte_of_every_request_is_watched_under_mpich() {
    assert_races_and_cures("mpicc.mpich", "requests", 2);
}

#[test]
fn a_busy_page_is_reported_and_leaves_the_others_guarded() {
    let program = build("mpicc.openmpi", "pinned");
    let run = run(&program, 1, &["busy"]);
    let lines: Vec<_> = found(&run, &program).into_iter().map(|(line, _)| line).collect();
    assert_eq!(lines, [lines_with(&program.source, "// the only race")[0].0]);
    assert!(reached(&run, "on a busy page") || run.lacks_keys());
}

#[test]
fn a_correct_program_may_use_the_rest_of_a_pinned_page_in_any_way() {
    let program = build("mpicc.openmpi", "pinned_neighbours");
    run(&program, 1, &["keyless"]).assert_clean();
    run(&program, 1, &[]).assert_clean();
}

#[test]
fn a_correct_program_may_use_the_memory_around_a_request_in_any_way() {
    let program = build("mpicc.mpich", "request_neighbours");
    run(&program, 2, &["keyless"]).assert_clean();
    run(&program, 2, &[]).assert_clean();
}

#[test]
fn each_bound_of_the_watch_is_listed_when_it_is_reached() {
    let program = build("mpicc.openmpi", "guard_bounds");
    let within = run(&program, 1, &["none"]);
    let counts_threads = |run: &Run| run.merged.report.checked.runs.unwrap().bounds.threaded_ranks == 1;
    let has_keys = within.merged.report.unmodelled.is_empty();
    assert!(!counts_threads(&within) && counts_threads(&run(&program, 1, &["thread"])) == has_keys);
    for (scenario, bound) in [
        ("start", "after a thread's change"),
        ("calls", "after many system calls"),
        ("ring", "io_uring"),
        ("handler", "hidden signal handler"),
        ("storage", "special pages"),
        ("parts", "too many buffers"),
    ] {
        let run = run(&program, 1, &[scenario]);
        run.assert_clean();
        let is_listed = reached(&run, bound) || run.lacks_keys() || run.output().contains("no ring");
        assert!(is_listed && !reached(&within, bound), "{scenario}: {:?}", run.merged.report.unmodelled);
    }
}
