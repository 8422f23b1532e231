//! The tutorial's code is this package's, and the tool says what the page shows.
//!
//! `guarded.rs` is the program at the page's end, and runs as a test of its own. The script `follow` goes through the
//! page in a new project, which takes minutes.

use std::process::Command;

use inflight_testkit::tool;

const PAGE: &str = include_str!("../../../docs/tutorial.md");
const RACY: &str = include_str!("../src/main.rs");

/// The page's blocks of code in one language.
fn blocks(language: &str) -> Vec<&'static str> {
    PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The exit code and all that was printed, with paths as in a project of its own.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.current_dir(env!("CARGO_MANIFEST_DIR")).env("INFLIGHT_DEVICE", "sim").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed.replace("examples/tutorial/", ""))
}

#[test]
fn the_guarded_program_is_the_racy_one_with_the_fix_and_the_test() {
    let ([racy, test], [diff]) = (&blocks("rust")[..], &blocks("diff")[..]) else {
        panic!("the page has other blocks")
    };
    let side = |other: char| -> String {
        diff.lines().filter(|line| !line.starts_with(other)).map(|line| format!("{}\n", &line[1..])).collect()
    };
    assert_eq!(*racy, RACY);
    assert_eq!(RACY.replace(&side('+'), &side('-')) + "\n" + test, include_str!("guarded.rs"));

    let (_, suggested) = outcome(tool().args(["check", "-p", env!("CARGO_PKG_NAME"), "--message-format", "json"]));
    let added = diff.lines().find_map(|line| line.strip_prefix('+')).unwrap();
    assert!(suggested.contains(added), "{suggested}");
}

#[test]
fn the_lint_says_what_the_page_shows() {
    let (code, printed) = outcome(tool().args(["check", "-p", env!("CARGO_PKG_NAME"), "--color", "never"]));
    assert!(code == 1 && blocks("text")[0].lines().all(|line| printed.contains(line)), "{printed}");
}

#[test]
fn a_run_reports_the_race_whatever_the_total_is() {
    for (flags, total) in [(&[][..], "the total is 2"), (&["--provoke"], "the total is 0")] {
        let (code, printed) =
            outcome(tool().args(["exec", "-n", "2"]).args(flags).arg("--").arg(env!("CARGO_BIN_EXE_total")));
        assert!(code == 66 && printed.contains(total) && printed.contains("unsynced_mpi_buffer"), "{printed}");
        assert!(PAGE.contains(total));
    }
}
