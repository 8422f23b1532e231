//! A run passes only if all of it was checked.

use std::{fs, process::Command};

use crate::{
    harness::{Call, Folder, TOOL},
    runs::{BUILT, solver},
};

const INCOMPLETE: &str = "the check is incomplete: ";

/// `exec` on a shell script, in which `$0` is a program that is correct on one or two ranks.
fn exec(folder: &Folder, flags: &str, script: &str) -> Call {
    folder.write("job.sh", script);
    Call::of(folder.command(&format!("exec {flags} --")).args(["sh", "-c", ". ./job.sh", &solver()]))
}

#[test]
fn a_pass_says_what_it_covered() {
    let (call, report) = BUILT.report("run -n 2");
    call.closes(0, "no findings; checked 2 ranks, 0 launches, ");
    let calls = &report["checked"]["runs"]["calls"];
    assert!(calls["mpi"].as_u64() >= Some(2) && calls["cuda"].as_u64() >= Some(10), "{calls}");
    Folder::with(&[]).call("exec -- true").closes(0, "checked 1 rank, and met no CUDA or MPI call");
}

#[test]
fn a_program_that_ran_without_the_runtime_is_not_checked() {
    let folder = Folder::with(&[]);
    exec(&folder, "--log-dir logs", "exec env -u LD_PRELOAD $0").closes(2, INCOMPLETE).ends(2, "no process left a log");
    folder.call("report --logs logs").closes(2, "no process left a log");
    folder.write("wrapper.sh", format!("unset LD_PRELOAD; {}; true", solver()));
    folder.call("exec -- bash wrapper.sh").closes(2, "no process left a log");
    exec(&folder, "-n 2", "[ $INFLIGHT_RANK = 1 ] && unset LD_PRELOAD; $0").closes(2, "rank 1 left no log");
}

#[test]
fn a_test_that_ran_without_the_runtime_fails() {
    let runner = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", std::env::consts::ARCH.to_uppercase());
    let call = Call::of(BUILT.command("test -n 1 hurries").env(runner, "env -u LD_PRELOAD"));
    call.closes(2, INCOMPLETE).prints("test hurries ... FAILED");
}

#[test]
fn fewer_ranks_than_were_asked_for_are_no_pass() {
    let folder = Folder::with(&[("alone.sh", "shift 2; exec \"$@\"")]);
    exec(&folder, "-n 2 --launcher true", "$0").closes(2, "before any rank had run");
    let call = Call::of(folder.command("exec -n 2 --launcher").args(["sh alone.sh", "--", &solver()]));
    call.closes(2, "2 ranks were asked for, but `MPI_COMM_WORLD` had 1");
}

#[test]
fn a_lost_or_cut_off_log_is_no_pass_unless_its_rank_is_excluded() {
    let folder = Folder::with(&[]);
    exec(&folder, "-n 2 --log-dir logs", "$0").closes(0, "checked 2 ranks");
    let mut logs = fs::read_dir(folder.path.join("logs")).unwrap().map(|entry| entry.unwrap().path());
    let log = logs.find(|log| fs::read_to_string(log).unwrap().contains("\"rank\":1,")).unwrap();
    let text = fs::read_to_string(&log).unwrap();
    fs::write(&log, &text[..text.len() - 5]).unwrap();
    folder.call("report --logs logs").closes(2, "the log of rank 1 is cut off");
    fs::remove_file(log).unwrap();
    folder.call("report --logs logs").closes(2, "rank 1 left no log");
    folder.call("report --logs logs --exclude-ranks 1,4-7").closes(0, "checked 1 rank,");
}

#[test]
fn a_log_that_cannot_be_written_is_no_pass() {
    let mut command = Command::new("sh");
    let call = format!("trap '' XFSZ; ulimit -f 0; exec {TOOL} exec --device sim -- true");
    // The runtime is unpacked while there is room.
    Folder::with(&[]).call("exec -- true").ends(0, "");
    Call::of(command.args(["-c", &call])).closes(2, INCOMPLETE).ends(2, "cannot write the log");
}

#[test]
fn a_damaged_cache_is_mended() {
    let cache = tempfile::tempdir().unwrap();
    let run = || Call::of(BUILT.command("exec -- true").env("XDG_CACHE_HOME", cache.path()));
    run().ends(0, "");
    let dir = fs::read_dir(cache.path().join("inflight")).unwrap().next().unwrap().unwrap().path();
    let shim = dir.join("libinflight_shim.so");
    fs::write(&shim, vec![0; fs::read(&shim).unwrap().len()]).unwrap();
    run().closes(0, "checked 1 rank");
}

#[test]
fn a_node_that_does_not_see_the_cache_is_checked_all_the_same() {
    let (cache, work) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut command = Folder::at(work.path()).command("exec -n 1 --launcher");
    command.args([r#"sh -c 'rm -r "$XDG_CACHE_HOME"/inflight; exec "$@"' {n}"#, "--", &solver(), "again"]);
    Call::of(command.env("XDG_CACHE_HOME", cache.path())).closes(66, "1 error; checked 1 rank");
}

#[test]
fn no_test_is_no_pass() {
    BUILT.call("test -n 1 misspelt").closes(2, "no test ran");
    BUILT.call("confirm --tests -n 1 fails").closes(2, "no test ran");
}

#[test]
fn a_call_that_a_run_did_not_understand_fails_only_when_warnings_do() {
    let start = r#"{"record":"start","version":1,"run":"a","program":"p","host":"h","pid":1,"device":"sim"}"#;
    let call = r#"{"record":"unmodelled","name":"cuNew","reason":"it is new"}"#;
    let folder = Folder::with(&[("logs/a.inflight.jsonl", &format!("{start}\n{call}\n{{\"record\":\"end\"}}\n"))]);
    folder.call("report --logs logs").ends(0, "warning: `cuNew`").closes(0, "1 place or call was not understood");
    folder.call("report --logs logs -D warnings").ends(1, "error: `cuNew`");
}
