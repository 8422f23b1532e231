//! For generated calls of each row of `inflight_effects`, the lint and a run find the same races.
//!
//! A case is one call and one probe: a stream's access to a single byte before or after it. Each is written as one line of
//! Rust and of C. The C program runs on the simulator, with `stand_in.c` in the place of MPI and the libraries.

#![cfg(target_os = "linux")]

mod case;

use std::{collections::BTreeSet, env, fmt::Write, fs, path::Path, process::Command};

use inflight_analysis::Input;
use inflight_effects::{Api, Row, rows};
use inflight_launch::{Launch, Output, Settings, Sources, carried};
use inflight_report::{Device, Finding, Rule};
use tempfile::TempDir;

use self::case::{Case, Language};

/// Each family with the number of cases for each of its rows.
const FAMILIES: [(Api, usize); 10] = [
    (Api::Driver, 6),
    (Api::Runtime, 8),
    (Api::Fft, 4),
    (Api::Sparse, 4),
    (Api::Dnn, 3),
    (Api::Blas, 1),
    (Api::Rand, 3),
    (Api::Solver, 2),
    (Api::Nccl, 4),
    (Api::Mpi, 2),
];

const RACES: [Rule; 5] = [
    Rule::CrossStreamRace,
    Rule::UnsyncedMpiBuffer,
    Rule::PendingRequestBuffer,
    Rule::AsyncInputReuse,
    Rule::TemporaryDeviceBuffer,
];

/// The numbers of the cases that have a race. Case 0 is on line 2.
fn racy(findings: Vec<Finding>, file: &str) -> BTreeSet<usize> {
    let races = findings.into_iter().flat_map(Finding::unfold).filter(|finding| RACES.contains(&finding.rule));
    let line = |finding: Finding| finding.primary_chain().iter().find(|it| it.file.ends_with(file)).unwrap().line;
    races.map(|finding| line(finding) as usize - 2).collect()
}

fn linted(folder: &Path, cases: &[Case]) -> BTreeSet<usize> {
    let mut source = "use cudarc::driver::sys::*; use mpi::ffi::*;\n".to_owned();
    for (number, case) in cases.iter().enumerate() {
        writeln!(source, "unsafe fn case_{number}() {{ {} }}", case.text(Language::Rust)).unwrap();
    }
    fs::write(folder.join("cases.rs"), source).unwrap();
    let output = inflight_analysis::check(&Input { paths: vec![folder.join("cases.rs")], ..Input::default() });
    racy(output.findings, "cases.rs")
}

fn compile(folder: &Path, arguments: &[&str]) {
    let mut command = Command::new("cc");
    command.current_dir(folder).args([
        "-g",
        "-w",
        "-std=gnu89",
        "-I",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agreement"),
    ]);
    let output = command.args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn run(folder: &Path, cases: &[Case]) -> BTreeSet<usize> {
    let is_mocked = |row: &&Row| !matches!(row.api, Api::Driver | Api::Runtime);
    let mocked: BTreeSet<_> = cases.iter().map(|it| it.row).filter(is_mocked).map(|row| &row.name).collect();
    let library: String = mocked.iter().map(|name| format!("int {name}() {{ return 0; }}\n")).collect();
    fs::write(folder.join("library.c"), format!("#include \"stand_in.c\"\n{library}")).unwrap();
    compile(folder, &["-shared", "-fPIC", "library.c", "-o", "libmpi_abi.so"]);

    let (mut source, mut calls) = ("#include \"prelude.h\"\n".to_owned(), String::new());
    for (number, case) in cases.iter().enumerate() {
        writeln!(source, "void case_{number}(void) {{ {} }}", case.text(Language::C)).unwrap();
        write!(calls, "case_{number}(); ").unwrap();
    }
    fs::write(folder.join("cases.c"), format!("{source}int main(void) {{ start(); {calls}return 0; }}\n")).unwrap();
    let [library, simulator] =
        [folder.join("libmpi_abi.so"), carried::libraries().unwrap().sim_dir].map(|it| it.display().to_string());
    compile(folder, &["cases.c", "-o", "cases", &library, "-L", &simulator, "-l:libcuda.so.1", "-lcudart"]);

    let settings = Settings { device: Some(Device::Sim), ..Settings::default() };
    let outcome = Launch { output: Output::Capture, ..Launch::new(folder.join("cases"), settings) }.run().unwrap();
    let printed: String = outcome.ranks.iter().map(|rank| rank.output.as_str()).collect();
    assert!(outcome.failure().is_none() && printed.is_empty(), "{:?}\n{printed}", outcome.failure());
    racy(outcome.logs.merge(&Sources::built_in(folder.to_owned())).report.findings, "cases.c")
}

#[test]
fn the_lint_and_a_run_agree_on_bytes_and_edges() {
    let mut random = fastrand::Rng::with_seed(env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    let repeated = |(api, count)| rows(api).iter().flat_map(move |row: &'static Row| std::iter::repeat_n(row, count));
    let cases: Vec<_> = FAMILIES.into_iter().flat_map(repeated).filter_map(|row| Case::new(row, &mut random)).collect();
    let folder = TempDir::new().unwrap();
    let (linted, run) = (linted(folder.path(), &cases), run(folder.path(), &cases));

    let describe = |&number: &usize| {
        let finder = if run.contains(&number) { "the run" } else { "the lint" };
        format!("only {finder} finds a race in: {}", cases[number].text(Language::Rust))
    };
    let differences: Vec<_> = linted.symmetric_difference(&run).map(describe).collect();
    assert!(differences.is_empty(), "{} of {}:\n{}", differences.len(), cases.len(), differences.join("\n"));
    println!("{} of {} cases have a race", run.len(), cases.len());
    assert!(run.len() > cases.len() / 8 && run.len() < cases.len() * 7 / 8, "{} of {}", run.len(), cases.len());
}
