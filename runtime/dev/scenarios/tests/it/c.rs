//! The C scenarios, built against each MPI.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

use inflight_launch::{Launch, Settings, carried};
use inflight_report::Device;
use tempfile::TempDir;

use crate::{
    declared,
    harness::{Run, brief, launch, lines_with, path},
};

pub struct Program {
    folder: TempDir,
    pub binary: PathBuf,
    pub source: PathBuf,
}

fn compile(compiler: &str, source: &Path, output: &Path, flags: &[&OsStr]) {
    let mut command = Command::new(compiler);
    command.args(["-g", "-std=gnu11"]).arg(source).arg("-o").arg(output).args(flags);
    let output = command.output().unwrap_or_else(|error| panic!("{compiler}: {error}; `scripts/setup` installs it"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

impl Program {
    fn new(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Self { binary: folder.path().join(name), source: path(&format!("c/{name}.c")), folder }
    }

    /// Builds the part of the source that is a library.
    fn library(&self, compiler: &str, name: &str) -> PathBuf {
        let library = self.folder.path().join(name);
        compile(compiler, &self.source, &library, &["-DLIBRARY", "-shared", "-fPIC"].map(OsStr::new));
        library
    }

    fn linked(self, compiler: &str, library: Option<&Path>) -> Self {
        let simulator = carried::libraries().unwrap().sim_dir;
        let mut flags: Vec<_> = library.map(Path::as_os_str).into_iter().collect();
        flags.extend(["-L".as_ref(), simulator.as_os_str()]);
        flags.extend(["-Wl,--no-as-needed", "-l:libcuda.so.1", "-lcublas"].map(OsStr::new));
        compile(compiler, &self.source, &self.binary, &flags);
        self
    }
}

pub fn build(compiler: &str, name: &str) -> Program {
    Program::new(name).linked(compiler, None)
}

/// A program that is linked with its own library.
fn build_with(compiler: &str, name: &str, library: &str) -> Program {
    let program = Program::new(name);
    let library = program.library(compiler, library);
    program.linked(compiler, Some(&library))
}

/// No MPI takes a GPU's memory in every call.
fn memory() -> &'static str {
    if Settings::from_env().unwrap().device == Some(Device::Gpu) { "pinned" } else { "device" }
}

fn assert_exact_cells(program: &Program, memory: &str) {
    let frees_an_active_request = program.source.ends_with("calls.c");
    let noted: &[_] = if frees_an_active_request { &["MPI_Request_free"] } else { &[] };
    let run = Run::noting(&launch(&program.binary, &[memory]), noted);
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
    let ordered = Run::complete(&launch(&program.binary, &[memory(), "ordered"]));
    ordered.assert_clean();
    assert!(ordered.merged.report.unmodelled.iter().any(|(name, _)| name == "host accesses to a window"));
    assert!(ordered.merged.report.checked.describe().unwrap().contains("compared in part"));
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
fn ranks_that_share_device_memory_are_ordered_by_messages_and_events() {
    let program = build("mpicc.mpich", "ipc");
    for provoke in [false, true] {
        let mut ordered = launch(&program.binary, &["ordered"]);
        ordered.settings.provoke = provoke;
        Run::complete(&ordered).assert_clean();
    }
    Run::complete(&launch(&program.binary, &["racy"])).assert_marked(&[program.source]);
}

#[test]
fn ranks_that_share_a_window_are_ordered_by_calls_and_flags() {
    for compiler in ["mpicc.openmpi", "mpicc.mpich"] {
        let program = build(compiler, "shared_window");
        let ordered = Run::complete(&launch(&program.binary, &["ordered"]));
        ordered.assert_clean();
        assert!(ordered.merged.report.checked.describe().unwrap().contains("not fully compared across processes"));
        Run::complete(&launch(&program.binary, &["racy"])).assert_marked(&[program.source]);
    }
}

#[test]
fn ucx_is_given_the_drivers_functions_to_patch() {
    let program = build_with("cc", "patcher", "libucm_cuda.so");
    let output = Run::complete(&Launch { ranks: None, ..launch(&program.binary, &[]) }).output();
    assert!(output.lines().count() == 2 && output.lines().all(|home| home.contains("libcuda")), "{output}");
}

#[test]
fn a_library_may_wait_for_a_thread_while_it_is_loaded() {
    let program = build("mpicc.mpich", "constructor");
    let library = program.library("mpicc.mpich", "libconstructor.so");
    Run::complete(&Launch { ranks: None, ..launch(&program.binary, &[library.to_str().unwrap()]) }).assert_clean();
}

#[test]
fn the_last_line_counts_what_the_simulator_cannot_tell() {
    let program = build("cc", "bounds");
    let met = |scenario| {
        let mut launch = Launch { ranks: None, ..launch(&program.binary, &["ordered", scenario]) };
        launch.settings.device = Some(Device::Sim);
        let run = Run::complete(&launch);
        run.assert_clean();
        let line = run.merged.report.checked.describe().unwrap();
        line.split_once(" (").map(|(_, bounds)| bounds.replace("2 device buffers open to the host", "open")).unwrap()
    };
    assert_eq!(met("a_kernel_takes_a_number"), "1 launch site without argument types, open)");
    assert_eq!(met("pinned_memory_is_computed_with"), "2 operations only in part for unwritten memory, open)");
    assert_eq!(met("nccl_sends"), "open, 1 NCCL send without a wait for the receiver)");
}

#[test]
fn a_call_that_is_not_understood_is_listed() {
    let program = build("mpicc.openmpi", "unmodelled");
    let run = Run::of(&launch(&program.binary, &[memory()]));
    assert_eq!(run.outcome.failure(), None);
    let names = run.merged.report.unmodelled.iter().map(|(name, _)| name);
    assert_eq!(names.filter(|name| name.starts_with("MPI")).collect::<Vec<_>>(), ["MPI windows", "MPI_Pack_external"]);
}

#[test]
fn cublas_uses_exactly_its_cells() {
    assert_exact_cells(&build("mpicc.openmpi", "blas"), "device");
}

#[test]
fn the_other_libraries_use_exactly_their_cells() {
    assert_exact_cells(&build_with("mpicc.openmpi", "libraries", "libstand_in.so"), "device");
}

fn assert_newer_calls(compiler: &str) {
    let late = build(compiler, "late");
    let library = late.library(compiler, "liblate.so");
    Run::complete(&launch(&late.binary, &[memory(), library.to_str().unwrap()])).assert_marked(&[late.source]);

    for program in [build(compiler, "session"), build_with(compiler, "newer", "libmpi_newer.so")] {
        Run::complete(&launch(&program.binary, &[memory()])).assert_marked(&[program.source]);
    }
}

#[test]
fn newer_calls_are_checked_under_sessions_and_in_libraries_opened_late() {
    assert_newer_calls("mpicc.mpich");
}

#[test]
fn the_standard_abi_is_checked_and_a_draft_of_it_is_refused() {
    let program = build_with("cc", "standard_abi", "libmpi_abi.so");
    let under = |version: &str| {
        let setting = format!("STANDARD={version}");
        Launch { ranks: None, ..launch("env", &[&setting, program.binary.to_str().unwrap()]) }
    };
    Run::complete(&under("5")).assert_marked(std::slice::from_ref(&program.source));
    let draft = Run::of(&under("4"));
    draft.assert_clean();
    assert!(draft.merged.faults.iter().any(|fault| fault.contains("standard ABI")));
}

#[test]
#[ignore = "needs `MPICC`, the compiler of another MPI with the calls of MPI 4"]
fn another_mpi_passes_all_of_these() {
    let compiler = env::var("MPICC").expect("`MPICC` is set");
    declared::assert_covered(&declared::of_mpi(&compiler));
    assert_exact_cells(&build(&compiler, "calls"), memory());
    assert_windows(&compiler);
    assert_newer_calls(&compiler);
}
