//! Each example from end to end: it runs on ranks of the simulator, and `confirm` joins the logs with the lint.

use std::{path::Path, process::Command};

use inflight_report::{Finding, Report, Rule, Source, Verdict};
use inflight_testkit::{tool, toolkit};

/// Runs an example at each rank count. Gives what `confirm` says of its file, and what the ranks printed.
fn confirm(program: &str, counts: &[u32], flags: &[&str]) -> (Vec<Finding>, String) {
    let logs = tempfile::tempdir().unwrap();
    let mut printed = String::new();
    for count in counts {
        let mut exec = tool();
        exec.args(["exec", "--device", "sim", "--timeout", "120", "-n", &count.to_string()]).args(flags);
        printed += &stdout(exec.arg("--log-dir").arg(logs.path()).args(["--", program]), &[0, 66]);
    }
    let name = Path::new(program).file_name().unwrap();
    let mut confirm = tool();
    confirm.args(["confirm", "--format", "json", "-p", env!("CARGO_PKG_NAME"), "--bin"]).arg(name);
    let report: Report = serde_json::from_str(&stdout(confirm.arg("--logs").arg(logs.path()), &[0, 1])).unwrap();
    assert!(report.unmodelled.is_empty(), "{:?}", report.unmodelled);
    (report.findings, printed)
}

fn stdout(command: &mut Command, codes: &[i32]) -> String {
    let output = command.output().unwrap();
    let is_expected = output.status.code().is_some_and(|code| codes.contains(&code));
    assert!(is_expected, "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn assert_confirmed(findings: &[Finding], rule: Rule) {
    assert!(!findings.is_empty(), "nothing was found");
    for finding in findings {
        let said = (finding.rule, finding.source, finding.verdict);
        assert_eq!(said, (rule, Source::Both, Some(Verdict::Confirmed)), "{finding:#?}");
    }
}

/// With `--provoke` a missing wait would turn into a wrong answer.
fn assert_silent_and_right(program: &str, ranks: u32) {
    let (findings, printed) = confirm(program, &[ranks], &["--provoke"]);
    assert_eq!(findings, []);
    assert_eq!(printed.matches("RIGHT").count(), ranks as usize, "{printed}");
}

macro_rules! pairs {
    ($($name:ident: $rule:ident,)*) => {$(
        #[test]
        fn $name() {
            let racy = env!(concat!("CARGO_BIN_EXE_", stringify!($name), "_racy"));
            assert_confirmed(&confirm(racy, &[2], &[]).0, Rule::$rule);
            assert_silent_and_right(env!(concat!("CARGO_BIN_EXE_", stringify!($name), "_fixed")), 2);
        }
    )*};
}

pairs! {
    halo_forces: CrossStreamRace,
    pinned_faces: PinnedBufferChurn,
    ring_copy: UnsyncedMpiBuffer,
    temporary_reduce: TemporaryDeviceBuffer,
    warp_reduce: SharedMemoryRace,
}

#[test]
fn cannon_races_at_nine_ranks_but_not_at_four() {
    let (findings, _) = confirm(env!("CARGO_BIN_EXE_cannon_racy"), &[4, 9], &[]);
    assert_confirmed(&findings, Rule::AsyncInputReuse);
    for finding in findings {
        let runs: Vec<_> = finding.runs.iter().map(|run| (run.n, run.verdict)).collect();
        assert_eq!(runs, [(4, Verdict::NotReproduced), (9, Verdict::Confirmed)]);
    }
    assert_silent_and_right(env!("CARGO_BIN_EXE_cannon_fixed"), 9);
}

#[test]
fn a_graph_from_a_library_that_nvcc_builds_races_with_mpi() {
    let others = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([toolkit().join("bin")].into_iter().chain(std::env::split_paths(&others))).unwrap();
    let confirm = |program: &str, code| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut confirm = tool();
        confirm.args("confirm -p advect --features cuda --device sim -n 2 --provoke --bin".split(' ')).arg(program);
        let printed = stdout(confirm.arg("--report").arg(file.path()).env("PATH", &path), &[code]);
        (serde_json::from_slice::<Report>(&std::fs::read(file.path()).unwrap()).unwrap().findings, printed)
    };
    let (findings, printed) = confirm("advect_racy", 1);
    assert_confirmed(&findings, Rule::AsyncInputReuse);
    assert!(printed.contains("WRONG"), "{printed}");
    let (findings, printed) = confirm("advect_fixed", 0);
    assert_eq!((findings, printed.matches("RIGHT").count()), (Vec::new(), 2));
}
