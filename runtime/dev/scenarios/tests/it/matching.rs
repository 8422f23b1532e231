//! Matching the MPI calls of a job's ranks.

use std::{collections::BTreeSet, fs, time::Duration};

use inflight_launch::{Ending, Launch};
use inflight_report::{Level, Role};

use crate::{
    c::{Program, build},
    harness::{Run, brief, launch},
};

fn three_ranks(program: &Program, case: &str) -> Launch {
    Launch { ranks: Some(3), ..launch(&program.binary, &[case]) }
}

/// Each finding has a first mark and each mark its place, and no call goes unmatched.
fn assert_case(program: &Program, case: &str) -> Run {
    let run = Run::of(&three_ranks(program, case));
    let source = fs::read_to_string(&program.source).unwrap();
    let marks =
        (1..).zip(source.lines()).flat_map(|(line, text)| text.split("//~ ").skip(1).map(move |mark| (line, mark)));
    let (firsts, seconds): (BTreeSet<_>, BTreeSet<_>) = marks
        .filter_map(|(line, mark)| Some((line, mark.trim().strip_prefix(case)?.strip_prefix(' ')?.to_owned())))
        .partition(|(_, mark)| mark.ends_with("first"));
    let found = |role, which: &str| -> BTreeSet<(u32, String)> {
        let places =
            run.findings().iter().flat_map(|finding| finding.locations.iter().map(|place| (finding.rule, place)));
        places
            .filter(|(_, place)| place.role == role)
            .map(|(rule, place)| (place.line, format!("{rule} {which}")))
            .collect()
    };
    let all = format!("{:#?}\n{}", run.findings().iter().map(brief).collect::<Vec<_>>(), run.outcome.launcher_output);
    assert_eq!((found(Role::Primary, "first"), run.findings().len()), (firsts.clone(), firsts.len()), "{all}");
    assert!(found(Role::Other, "second").is_superset(&seconds), "{all}");
    assert!(
        run.merged.report.unmodelled.iter().all(|(name, why)| name != "MPI matching" || why.contains("at once")),
        "{:?}",
        run.merged.report.unmodelled
    );
    run
}

#[test]
fn each_mismatch_is_found_once_and_a_spared_deadlock_is_a_warning() {
    for compiler in ["mpicc.openmpi", "mpicc.mpich"] {
        let run = assert_case(&build(compiler, "matching"), "faulty");
        assert_eq!(run.outcome.failure(), None);
        assert!(run.findings().iter().all(|it| (it.level == Level::Warn) == (it.rule.name() == "deadlock")));
    }
}

#[test]
fn correct_calls_and_a_slow_rank_are_silent() {
    for compiler in ["mpicc.openmpi", "mpicc.mpich"] {
        let run = assert_case(&build(compiler, "matching"), "correct");
        assert_eq!(run.outcome.failure(), None);
        // Each rank receives bytes once, and broadcasts between two groups.
        assert_eq!(run.merged.report.checked.runs.unwrap().bounds.partly_matched, 6);
    }
}

#[test]
fn a_hung_job_ends_by_itself() {
    let program = build("mpicc.mpich", "matching");
    let run = assert_case(&program, "tag");
    assert_eq!((run.outcome.ending, run.findings()[0].level), (Ending::Deadlocked, Level::Deny));
    assert_ne!(assert_case(&build("mpicc.openmpi", "matching"), "order").outcome.exit_code(), 0);
}

#[test]
fn a_wait_for_nccl_is_part_of_a_cycle_and_a_late_rank_is_not() {
    let program = build("mpicc.mpich", "matching");
    for wait in ["nccl", "copy", "free"] {
        assert_eq!(assert_case(&program, wait).outcome.ending, Ending::Deadlocked);
    }
    assert_eq!(assert_case(&program, "late").outcome.failure(), None);
}

#[test]
fn a_job_of_threads_is_hung_only_if_no_thread_can_act() {
    let program = build("mpicc.openmpi", "matching");
    assert_eq!(assert_case(&program, "threads").outcome.ending, Ending::Deadlocked);
    assert_eq!(assert_case(&program, "slow").outcome.failure(), None);
}

#[test]
fn a_fault_on_which_mpi_aborts_keeps_its_lines() {
    let program = build("mpicc.mpich", "matching");
    ["truncated", "early", "unfinalized"].into_iter().for_each(|case| drop(assert_case(&program, case)));
}

#[test]
fn a_run_is_matched_past_the_length_of_its_trace() {
    assert_eq!(assert_case(&build("mpicc.mpich", "matching"), "long").outcome.failure(), None);
}

#[test]
fn a_timeout_says_where_each_rank_stood() {
    let program = build("mpicc.mpich", "matching");
    let launch = three_ranks(&program, "stopped");
    let run = Run::of(&Launch { timeout: Some(Duration::from_secs(4)), ..launch });
    assert!(run.findings().is_empty() && matches!(run.outcome.ending, Ending::TimedOut(_)));
    let says = |text: &str| {
        run.merged.warnings.iter().any(|warning| warning.contains(text) && warning.contains("matching.c:"))
    };
    let stands = [
        "rank 0 waited in `MPI_Allreduce`",
        "rank 1 had been polling with `MPI_Test`",
        "rank 2 had come past `MPI_Init`",
    ];
    assert!(stands.into_iter().all(says), "{:?}", run.merged.warnings);
}
