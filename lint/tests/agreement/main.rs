//! For generated calls of each row of `inflight_effects`, the lint and a run find the same races.
//!
//! A case is one line of Rust and of C: a call with random [operands], or one in a short [script](scripts). The C program
//! runs on the simulator, with `stand_in.c` in the place of MPI, the libraries and what the simulator lacks.

#![cfg(target_os = "linux")]

mod case;
mod operands;
mod scripts;

use std::{collections::BTreeSet, env, fmt::Write, fs, path::Path, process::Command};

use fastrand::Rng;
use inflight_analysis::Input;
use inflight_effects::{Action, Api, Blocking, On, Reported, Row, rows};
use inflight_launch::{Launch, Output, Settings, Sources, carried};
use inflight_report::{Device, Finding, Rule};
use tempfile::TempDir;

use self::case::{Case, Language};

const RACES: [Rule; 6] = [
    Rule::CrossStreamRace,
    Rule::UnsyncedMpiBuffer,
    Rule::PendingRequestBuffer,
    Rule::AsyncInputReuse,
    Rule::TemporaryDeviceBuffer,
    Rule::FreedInFlight,
];

/// A row with operands gets at least one case, and more in a family with few rows or many kinds of memory.
fn cases_of(row: &'static Row, random: &mut Rng) -> Vec<Case> {
    let count = match row.api {
        _ if row.operands.is_empty() => return scripts::cases(row).into_iter().flatten().collect(),
        Api::Blas if matches!(row.on, On::Handle(_)) => 1,
        Api::Solver | Api::Mpi => 2,
        Api::Driver | Api::Runtime => 6,
        _ => 4,
    };
    (0..count).map(|_| operands::case(row, random)).collect()
}

/// The numbers of the cases that have a race. Case 0 is on line 2.
fn racy(findings: Vec<Finding>, file: &str) -> BTreeSet<usize> {
    let races = findings.into_iter().flat_map(Finding::unfold).filter(|finding| RACES.contains(&finding.rule));
    let line = |finding: Finding| finding.primary_chain().iter().find(|it| it.file.ends_with(file)).unwrap().line;
    races.map(|finding| line(finding) as usize - 2).collect()
}

/// The cases with a race, and those with a place that the lint lists as not understood.
fn linted(folder: &Path, cases: &[Case]) -> (BTreeSet<usize>, BTreeSet<usize>) {
    let mut source = "use cudarc::driver::sys::*; use mpi::ffi::*;\n".to_owned();
    for (number, case) in cases.iter().enumerate() {
        writeln!(source, "unsafe fn case_{number}() {{ {} }}", case.text(Language::Rust)).unwrap();
    }
    fs::write(folder.join("cases.rs"), source).unwrap();
    let output = inflight_analysis::check(&Input { paths: vec![folder.join("cases.rs")], ..Input::default() });
    let listed = output.unmodelled.entries().filter_map(|gap| Some(gap.place?.line as usize - 2)).collect();
    (racy(output.findings, "cases.rs"), listed)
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

/// A function of MPI or of a library that only gives the answers which its row names.
fn stand_in(row: &Row) -> Option<String> {
    let body = match row.action {
        Action::Nothing | Action::Rank { .. } | Action::CountRanks { .. } | Action::SetPointerMode { .. } => {
            return None;
        }
        Action::CreateHandle { out } => format!("*(int *)a{} = 1;", out.0),
        Action::MakePlan(ref plan) if plan.is_new => format!("*(int *)a{} = 1;", plan.handle.0),
        Action::SetStream { stream, .. } => format!("stream = a{};", stream.0),
        Action::Describe { out, values } => format!("*(Out)a{} = cell(a{});", out.0, values.0),
        Action::Redescribe { descriptor, values } => format!("*(Out)a{} = a{};", descriptor.0, values.0),
        Action::Complete { reported: Reported::Flag(flag), .. } => format!("*(int *)a{} = 1;", flag.0),
        Action::Complete { reported: Reported::Index(index), .. } => format!("*(int *)a{} = 0;", index.0),
        Action::Complete { reported: Reported::Indices { count, indices }, .. } => {
            format!("*(int *)a{} = 1, *(int *)a{} = 0;", count.0, indices.0)
        }
        _ => String::new(),
    };
    let count = row.parameters.as_ref().filter(|_| !body.is_empty()).map_or(0, Vec::len);
    let parameters: Vec<_> = (0..count).map(|at| format!("long a{at}")).collect();
    Some(format!("int {}({}) {{ {body} return 0; }}\n", row.name, parameters.join(", ")))
}

fn run(folder: &Path, cases: &[Case]) -> BTreeSet<usize> {
    let mocked = Api::ALL.into_iter().filter(|api| !matches!(api, Api::Driver | Api::Runtime)).flat_map(rows);
    let library: String = mocked.filter_map(stand_in).collect();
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
    let mut random = Rng::with_seed(env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    let all = || Api::ALL.into_iter().flat_map(rows);
    let cases: Vec<_> = all().flat_map(|row| cases_of(row, &mut random)).collect();
    let called: BTreeSet<_> = cases.iter().map(|case| &case.row.name).collect();
    let has_effect = |row: &&Row| {
        use Action::*;
        let only_answers =
            matches!(row.action, LoadFunction { .. } | Rank { .. } | CountRanks { .. } | MakeDatatype { .. });
        let is_idle = only_answers || matches!(row.action, Nothing | Internal | Setup | Unmodelled | ThroughDriver);
        !is_idle || !row.operands.is_empty() || row.blocking != Blocking::Never
    };
    let skipped: Vec<_> = all().filter(has_effect).map(|row| &row.name).filter(|name| !called.contains(name)).collect();
    assert!(skipped.is_empty(), "no case calls {skipped:?}");

    let folder = TempDir::new().unwrap();
    let (run, (linted, listed)) = (run(folder.path(), &cases), linted(folder.path(), &cases));
    let difference = |(number, case): (usize, &Case)| {
        let problem = match (linted.contains(&number), run.contains(&number)) {
            (_, found) if case.is_racy.is_some_and(|is_racy| is_racy != found) => "the run is wrong about",
            (true, false) => "only the lint finds a race in",
            (false, true) if case.is_racy.is_none() || !listed.contains(&number) => "only the run finds a race in",
            _ => return None,
        };
        Some(format!("{problem}: {}", case.text(Language::C)))
    };
    let differences: Vec<_> = cases.iter().enumerate().filter_map(difference).collect();
    assert!(differences.is_empty(), "{} of {}:\n{}", differences.len(), cases.len(), differences.join("\n"));
    let lost: BTreeSet<_> = run.difference(&linted).map(|&number| &cases[number].row.name).collect();
    println!(
        "{} of {} cases of {} rows have a race. The lint lists as not understood: {lost:?}",
        run.len(),
        cases.len(),
        called.len()
    );
    assert!(run.len() > cases.len() / 8 && run.len() < cases.len() * 7 / 8, "{} of {}", run.len(), cases.len());
}
