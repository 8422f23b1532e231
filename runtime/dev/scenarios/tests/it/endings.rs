//! However a run ends, its findings survive and it does not pass for clean.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use inflight_launch::Ending;
use inflight_report::{Role, html};

use crate::harness::{Run, SCENARIOS, launch, lines_with, path};

fn assert_survives(run: &Run, cause: &str) {
    run.assert_marked(&[path("src/endings.rs")]);
    let troubles = [&run.merged.failures[..], &run.merged.faults].concat();
    assert!(troubles.iter().any(|trouble| trouble.contains(cause)), "{troubles:?}");
}

fn end(how: &str) -> Run {
    Run::of(&launch(SCENARIOS, &["end", how]))
}

#[test]
fn a_finding_names_the_peer_and_its_matching_call() {
    let run = Run::complete(&launch(SCENARIOS, &["end", "normally"]));
    let (line, _) = lines_with(&path("src/endings.rs"), "// the matching call")[0];
    let [finding] = run.findings() else { panic!("{:?}", run.findings()) };
    let call = finding.locations.iter().find(|place| place.line == line && place.role == Role::Peer);
    assert!(call.is_some_and(|call| call.label.contains("rank 0")), "{finding:#?}");
    assert_eq!(finding.ranks, [1]);
    let page = html::page(&run.merged.report, &[], &path(""));
    for text in [">rank 1</text>", ">rank 0</text>", ">MPI_Recv</b>", "nothing waits for stream"] {
        assert!(page.contains(text), "the timeline lacks `{text}`");
    }
}

#[test]
fn a_killed_rank() {
    assert_survives(&end("killed"), "SIGKILL");
}

#[test]
fn a_crashed_rank() {
    assert_survives(&end("crashed"), "SIGSEGV");
}

#[test]
fn an_abort() {
    let run = end("aborted");
    assert_survives(&run, "");
    assert_eq!(run.outcome.exit_code(), 3);
}

#[test]
fn an_interrupt() {
    let (folder, signal) = (tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
    let mut launch = launch(SCENARIOS, &["end", "hung"]);
    (launch.current_dir, launch.interrupt) = (Some(folder.path().to_owned()), Some(signal.clone()));
    let running = thread::spawn(move || Run::of(&launch));
    while !folder.path().join("hung").exists() && !running.is_finished() {
        thread::sleep(Duration::from_millis(10));
    }
    signal.store(libc::SIGINT as usize, Ordering::Relaxed);
    let run = running.join().unwrap();
    assert_eq!(run.outcome.ending, Ending::Interrupted(libc::SIGINT));
    assert_survives(&run, "SIGINT");
}

#[test]
fn a_checker_that_cannot_log_leaves_the_program_running() {
    let run = end("without-a-log");
    assert!(run.outcome.status.success(), "{}", run.output());
    assert_survives(&run, "rank 1");
}
