//! The commands that run a program, on the simulator, with the project in `tests/fixture`.

use std::{fs, path::Path, process::Command, sync::LazyLock};

use serde_json::{Value, json};

use crate::harness::{Call, Folder, RULE, TOOL, each, text};

/// A built copy of the fixture, which all tests share.
pub static BUILT: LazyLock<Folder> = LazyLock::new(|| {
    let folder = Folder::at(Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixture"));
    copy_project("fixture", &folder, "");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--bins", "--tests", "--target-dir", "target"]).current_dir(&folder.path);
    Call::of(&mut cargo).ends(0, "");
    folder
});

/// Leaves files that are the same untouched, so that cargo does not build them again.
pub fn copy_project(project: &str, to: &Folder, below: &str) {
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(project).join(below)).unwrap() {
        let entry = entry.unwrap();
        let name = format!("{below}{}", entry.file_name().display());
        match fs::read(entry.path()) {
            Ok(bytes) if fs::read(to.path.join(&name)).is_ok_and(|old| old == bytes) => {}
            Ok(bytes) => to.write(&name, bytes),
            Err(_) => copy_project(project, to, &format!("{name}/")),
        }
    }
}

pub fn solver() -> String {
    BUILT.path.join("target/debug/solver").display().to_string()
}

/// For each finding, the comment at its outermost call site, and its verdict.
fn verdicts(report: &Value) -> Vec<String> {
    each(report, |finding| {
        let caller = finding["locations"].as_array().unwrap().iter().rfind(|place| place["role"] == "primary-caller");
        let (file, line) = (text(&caller.unwrap()["file"]), caller.unwrap()["line"].as_u64().unwrap());
        let source = BUILT.read(file);
        let (_, comment) = source.lines().nth(line as usize - 1).unwrap().split_once("// ").unwrap();
        format!("{comment}: {}", finding["verdict"].as_str().unwrap_or("none"))
    })
}

#[test]
fn confirm_gives_each_warning_a_verdict_for_each_run() {
    let (call, report) = BUILT.report("confirm -n 2,3");
    call.ends(1, "confirmed at 3 ranks, not reproduced at 2");
    assert_eq!(call.stdout.matches("rank 1 of solver is done").count(), 2);
    assert_eq!(verdicts(&report), ["by size: confirmed", "on request: not-reached"]);
    let finding = &report["findings"][0];
    assert_eq!(finding["runs"], json!([{ "n": 2, "verdict": "not-reproduced" }, { "n": 3, "verdict": "confirmed" }]));
    assert_eq!(
        (&report["device"], &finding["source"], &finding["ranks"]),
        (&json!("sim"), &json!("both"), &json!([0, 1, 2]))
    );
}

#[test]
fn confirm_fails_only_on_what_a_run_proved() {
    let call = BUILT.call("confirm -n 1 --format github");
    call.closes(0, "2 warnings (1 not reproduced, 1 not reached)").prints("::warning file=");
    assert!(!call.stdout.contains("::error"), "{call:#?}");
    BUILT.call("confirm -n 1 --deny-unconfirmed --format github").closes(1, "2 errors").prints("::error file=");
    let (call, report) = BUILT.report("confirm -n 1 -- overrun");
    call.ends(1, "error[out_of_bounds]");
    assert!(verdicts(&report).contains(&"past the end: runtime-only".into()));
}

#[test]
fn a_stripped_release_build_gets_line_tables() {
    let (call, report) = BUILT.report("confirm --release -n 1 -- again");
    call.ends(1, "");
    assert_eq!(verdicts(&report), ["by size: not-reproduced", "on request: confirmed"]);
}

#[test]
fn a_crash_is_named_and_costs_no_finding() {
    BUILT.call("run -n 3 -- crash").ends(66, "rank 1 was killed by signal 6").ends(66, RULE);
    BUILT.call("confirm -- crash").ends(2, "rank 1 was killed by signal 6");
}

#[test]
fn a_program_that_does_not_build_is_a_failure() {
    let (call, report) = BUILT.report("confirm --bin broken --features broken");
    call.ends(2, "mismatched types").ends(2, "could not build");
    assert_eq!(report["failures"].as_array().unwrap().len(), 1);
}

#[test]
fn an_allow_holds_in_a_run_and_the_users_runner_is_kept() {
    let mut command = BUILT.command("confirm --bin allowed -n 1 -D warnings");
    let runner = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", std::env::consts::ARCH.to_uppercase());
    Call::of(command.env(runner, "env RUNNER=mine")).ends(0, "no findings").prints("solver through mine");
}

#[test]
fn each_test_gets_ranks_of_its_own() {
    let call = BUILT.call("test -n 2");
    call.ends(66, RULE)
        .prints("test hurries ... FAILED")
        .prints("test waits ... ok")
        .prints("1 passed; 1 failed; 1 ignored");
    BUILT.call("test -n 1 fails -- --ignored").ends(101, "test `fails` failed").prints("the residual is too large");
}

#[test]
fn confirm_joins_with_tests() {
    let (call, report) = BUILT.report("confirm --test halo -n 1 hurries");
    call.ends(1, "");
    assert_eq!(verdicts(&report), ["in a test: confirmed"]);
}

#[test]
fn wrapped_ranks_share_a_report_and_their_logs_join_with_a_copy_of_the_source() {
    let node = Folder::with(&[]);
    let mut mpirun = Command::new("mpirun.openmpi");
    // Otherwise the first rank to exit with 66 has the others killed.
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "--mca", "orte_abort_on_non_zero_status", "0", "-n", "3"]);
    mpirun.args([TOOL, "exec", "--device", "sim", "--log-dir", "logs", "--report", "report.json", "--", &solver()]);
    Call::of(mpirun.current_dir(&node.path)).prints("rank 2 of solver is done");
    let shared: Value = serde_json::from_str(&node.read("report.json")).unwrap();
    assert_eq!(each(&shared, |finding| finding["ranks"].clone()), [json!([0, 1, 2])]);
    node.call("report --logs logs").ends(1, "seen 3 times on ranks 0-2");

    copy_project("fixture", &node, "");
    let (call, report) = node.report("confirm --logs logs --html page.html");
    call.ends(1, "");
    assert_eq!(verdicts(&report), ["by size: confirmed", "on request: not-reached"]);
    assert!(node.read("page.html").contains("confirmed"));
    Call::of(node.command("confirm --logs logs").env("PATH", "").env_remove("CARGO")).ends(1, "1 confirmed");
}

#[test]
fn wrapped_ranks_that_hang_are_ended_and_their_logs_show_the_deadlock() {
    let source = "#include <mpi.h>\nint n; int main(void) { MPI_Init(0, 0); MPI_Recv(&n, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, 0); }";
    let (node, mut mpirun) = (Folder::with(&[("hang.c", source)]), Command::new("mpirun.openmpi"));
    Call::of(Command::new("mpicc.openmpi").args(["-g", "hang.c", "-o", "hang"]).current_dir(&node.path)).ends(0, "");
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "--timeout", "60", "-n", "2", TOOL]);
    mpirun.args(["exec", "--device", "sim", "--log-dir", "logs", "--", "./hang"]);
    Call::of(mpirun.current_dir(&node.path))
        .ends(124, "none of its ranks could go on")
        .ends(124, "rank 0 waited in `MPI_Recv`");
    node.call("report --logs logs").ends(1, "ranks wait for each other");
}

#[test]
fn exec_passes_on_the_programs_output_and_code() {
    let folder = Folder::with(&[("job.sh", "echo out; exit 7")]);
    assert_eq!(folder.call("exec -- sh job.sh").ends(7, "exited with status 7").stdout, "out\n");
    let call = folder.call("exec --format json -- sh job.sh");
    assert_eq!(serde_json::from_str::<Value>(&call.ends(7, "out\n").stdout).unwrap()["findings"], json!([]));
}

#[test]
fn what_a_run_lacks_is_named() {
    let folder = Folder::with(&[]);
    Call::of(folder.command("exec -n 2 -- /bin/true").env("PATH", "")).ends(2, "no `mpirun`");
    Call::of(folder.command("exec --device gpu -- true").env("CUDA_VISIBLE_DEVICES", "")).ends(2, "no GPU to run on");
    Call::of(folder.command("exec --device auto -q -- true").env("CUDA_VISIBLE_DEVICES", ""))
        .ends(0, "on the simulator");
    folder.call("exec --log-dir /dev/null/logs -- true").ends(2, "cannot write logs to `/dev/null/logs`");
}

#[test]
fn the_launcher_and_the_number_of_ranks_come_from_the_settings() {
    let folder = Folder::racy("[package.metadata.inflight]\nlauncher = \"sh start.sh --ntasks={n}\"");
    folder.write("start.sh", "echo \"$1\"; shift; exec \"$@\"");
    folder.call("exec -n 5 -- echo ran").ends(2, "ranks 1-4 left no log").prints("--ntasks=5\nran\n");
}

#[test]
fn doctests_and_a_runners_flags_are_not_dropped_in_silence() {
    let library = "/// ```\n/// ```\npub fn solve() {}\n#[test] fn solves() {}";
    let folder = Folder::with(&[("Cargo.toml", "[package]\nname = \"a\"\n[workspace]"), ("src/lib.rs", library)]);
    let runner = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", std::env::consts::ARCH.to_uppercase());
    let call = Call::of(folder.command("test").env(runner, "mpirun --hostfile hosts"));
    call.ends(0, "`doctests` is not checked").ends(0, "put its other flags in `--launcher`");
    folder.call("test --tests -D warnings").closes(0, "no findings; checked 1 rank");
}
