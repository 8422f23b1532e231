//! The C scenarios, built against each MPI.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

use inflight_launch::{Settings, carried};
use inflight_report::Device;
use tempfile::TempDir;

use crate::harness::{Run, brief, launch, lines_with, path};

struct Program {
    _folder: TempDir,
    binary: PathBuf,
    source: PathBuf,
}

fn build(compiler: &str, name: &str) -> Program {
    let (folder, source) = (TempDir::new().unwrap(), path(&format!("c/{name}.c")));
    let binary = folder.path().join(name);
    let mut command = Command::new(compiler);
    command.args(["-g", "-std=gnu11"]).arg(&source).arg("-o").arg(&binary);
    command.arg("-L").arg(carried::libraries().unwrap().sim_dir).args([
        "-Wl,--no-as-needed",
        "-l:libcuda.so.1",
        "-lcublas",
    ]);
    let output = command.output().unwrap_or_else(|error| panic!("{compiler}: {error}; `scripts/setup` installs it"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Program { _folder: folder, binary, source }
}

/// No MPI takes a GPU's memory in every call.
fn memory() -> &'static str {
    if Settings::from_env().unwrap().device == Some(Device::Gpu) { "pinned" } else { "device" }
}

fn assert_exact_cells(program: &Program, memory: &str) {
    let run = Run::complete(&launch(&program.binary, &[memory]));
    let mut expected = BTreeMap::<u32, u64>::new();
    for (line, count) in run.output().lines().filter_map(|line| line.strip_prefix("line ")?.split_once(" has ")) {
        *expected.entry(line.parse().unwrap()).or_default() += count.parse::<u64>().unwrap();
    }
    assert!(expected.len() > 10, "{}", run.output());

    let harmless = lines_with(&path("c/probe.h"), "// harmless");
    let mut found: BTreeMap<u32, u64> = expected.keys().map(|&line| (line, 0)).collect();
    for finding in run.findings().iter().chain(&run.merged.symptoms) {
        let lines_in = |file: &Path| -> Vec<u32> {
            let places = finding.primary_chain().into_iter().chain(finding.other_chain());
            places.filter(|place| file.ends_with(&place.file)).map(|place| place.line).collect()
        };
        let probes = lines_in(&path("c/probe.h"));
        assert!(!probes.is_empty() && !harmless.iter().any(|(line, _)| probes.contains(line)), "{}", brief(finding));
        let line = lines_in(&program.source).into_iter().find(|line| expected.contains_key(line));
        *found.entry(line.unwrap_or_else(|| panic!("{}", brief(finding)))).or_default() +=
            finding.observed.as_ref().unwrap().count;
    }
    let wrong: Vec<_> = expected.iter().zip(found.values()).filter(|((_, count), found)| count != found).collect();
    assert!(wrong.is_empty(), "((line, expected), found): {wrong:?}");
}

fn assert_windows(compiler: &str) {
    let program = build(compiler, "windows");
    Run::complete(&launch(&program.binary, &[memory(), "ordered"])).assert_clean();
    Run::complete(&launch(&program.binary, &[memory(), "racy"])).assert_marked(&[program.source]);
}

#[test]
fn calls_use_exactly_their_cells_under_open_mpi() {
    assert_exact_cells(&build("mpicc.openmpi", "calls"), memory());
}

#[test]
fn calls_use_exactly_their_cells_under_mpich() {
    assert_exact_cells(&build("mpicc.mpich", "calls"), memory());
}

#[test]
fn windows_under_open_mpi() {
    assert_windows("mpicc.openmpi");
}

#[test]
fn windows_under_mpich() {
    assert_windows("mpicc.mpich");
}

#[test]
fn a_call_that_is_not_understood_is_listed() {
    let program = build("mpicc.openmpi", "unmodelled");
    let run = Run::of(&launch(&program.binary, &[memory()]));
    assert_eq!(run.outcome.failure(), None);
    let names: Vec<_> = run.merged.report.unmodelled.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["MPI_Pack_external"]);
}

#[test]
fn cublas_uses_exactly_its_cells() {
    assert_exact_cells(&build("mpicc.openmpi", "blas"), "device");
}
