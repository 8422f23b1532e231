//! No silent gap: every function that cudarc and the MPIs declare has a row, and every row with an effect has a hook.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    process::Command,
};

use inflight_effects::{Action, Api, Row, find};
use inflight_launch::carried;
use tempfile::TempDir;

/// For each function, the numbers of parameters that its declarations have.
type Declared = BTreeMap<String, BTreeSet<usize>>;

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Adds the function of a text that starts with its name and parameters.
fn declare(all: &mut Declared, text: &str) {
    let (name, rest) = text.split_once('(').unwrap();
    let (mut depth, mut count) = (0, usize::from(!rest.starts_with(')') && !rest.starts_with("void)")));
    for letter in rest.chars() {
        match letter {
            '(' => depth += 1,
            ')' if depth == 0 => break,
            ')' => depth -= 1,
            ',' if depth == 0 => count += 1,
            _ => {}
        }
    }
    all.entry(name.trim().to_owned()).or_default().insert(count);
}

fn of_cudarc() -> Declared {
    let host = output(Command::new("rustc").args(["--print", "host-tuple"]));
    let flags = ["metadata", "--format-version=1", "--offline", "--filter-platform", host.trim()];
    let metadata: serde_json::Value = serde_json::from_str(&output(Command::new(env!("CARGO")).args(flags))).unwrap();
    let cudarc = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "cudarc").unwrap();
    let mut all = Declared::new();
    for library in fs::read_dir(Path::new(cudarc["manifest_path"].as_str().unwrap()).with_file_name("src")).unwrap() {
        let source = fs::read_to_string(library.unwrap().path().join("sys/mod.rs")).unwrap_or_default();
        source.split("\npub unsafe fn ").skip(1).for_each(|function| declare(&mut all, function));
    }
    all.retain(|name, _| !name.contains("culib"));
    assert!(all.len() > 3000, "only {} functions were found", all.len());
    all
}

pub fn of_mpi(compiler: &str) -> Declared {
    let folder = TempDir::new().unwrap();
    let source = folder.path().join("header.c");
    fs::write(&source, "#include <mpi.h>\n").unwrap();
    let mut all = Declared::new();
    for statement in output(Command::new(compiler).args(["-E", "-P"]).arg(source)).split(';') {
        let starts = statement.match_indices(" MPI").map(|(at, _)| &statement[at + 1..]);
        let is_function = |text: &&str| {
            text.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_').starts_with('(')
        };
        starts
            .filter(is_function)
            .filter(|_| !statement.contains("typedef"))
            .take(1)
            .for_each(|it| declare(&mut all, it));
    }
    assert!(all.len() > 350, "only {} functions were found", all.len());
    all
}

/// Whether a run has to see the call to be right, or to say that it is not.
fn needs_hook(row: &Row) -> bool {
    use Action::*;
    match row.action {
        _ if row.api == Api::Runtime => false,
        // The shim asks the library for what these set.
        Rank { .. } | CountRanks { .. } | MakeDatatype { .. } | SetPointerMode { .. } | CreateEvent { .. } => false,
        Alias { .. } | Describe { .. } | Redescribe { .. } => false,
        CreateHandle { .. } | SetStream { .. } => {
            !matches!(row.api, Api::Solver | Api::Sparse | Api::Dnn | Api::OtherLibrary)
        }
        Nothing | Setup | ThroughDriver => false,
        _ => true,
    }
}

pub fn assert_covered(declared: &Declared) {
    let shim = carried::libraries().unwrap().shim;
    let exported = output(Command::new("nm").args(["--dynamic", "--defined-only", "--just-symbols"]).arg(&shim));
    let exported: BTreeSet<_> = exported.lines().collect();
    let mut faults = Vec::new();
    for (name, counts) in declared {
        let Some(row) = find(name) else {
            faults.push(format!("`{name}` has no row"));
            continue;
        };
        let takes_structure = name.starts_with("cuIpcOpen");
        if let Some(parameters) = row.parameters.as_ref().filter(|it| !counts.contains(&it.len()) && !takes_structure) {
            faults.push(format!("`{name}` takes {counts:?} arguments, and its row {}", parameters.len()));
        }
        // The hooks of optional functions are not exported. The scenarios `calls`, `late` and `newer` call some.
        let is_optional = row.is_optional || row.api == Api::Mpi && name.ends_with("_c");
        if needs_hook(row) && !is_optional && !exported.contains(name.as_str()) {
            faults.push(format!("`{name}` has no hook"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_function_of_cudarc_is_covered() {
    assert_covered(&of_cudarc());
}

#[test]
fn every_function_of_both_mpis_is_covered() {
    assert_covered(&of_mpi("mpicc.openmpi"));
    assert_covered(&of_mpi("mpicc.mpich"));
}
