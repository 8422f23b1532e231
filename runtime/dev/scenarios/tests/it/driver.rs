//! The C scenarios of the driver alone.

use std::{path::PathBuf, process::Command};

use inflight_launch::{Launch, carried};
use inflight_report::{Device, timeline::StepKind};
use tempfile::TempDir;

use crate::harness::{Run, launch, path};

#[derive(PartialEq)]
enum Driver {
    /// The simulator, or a GPU.
    Any,
    StubUnlessOnAGpu,
    Stub,
}

struct Program {
    folder: TempDir,
    source: PathBuf,
}

fn compile(command: &mut Command) {
    let output = command.output().expect("`cc` runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

impl Program {
    fn build(name: &str, driver: Driver) -> Self {
        let (folder, source) = (TempDir::new().unwrap(), path(&format!("c/{name}.c")));
        let mut command = Command::new("cc");
        command.args(["-g", "-std=gnu11", "-D_GNU_SOURCE"]).arg(&source).arg("-o").arg(folder.path().join("program"));
        let is_on_a_gpu = launch("", &[]).settings.device == Some(Device::Gpu);
        if driver == Driver::Stub || driver == Driver::StubUnlessOnAGpu && !is_on_a_gpu {
            let stub = folder.path().join("libstub.so");
            compile(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&stub).arg(path("c/stub.c")));
            command.arg(stub);
        } else {
            command.arg("-L").arg(carried::libraries().unwrap().sim_dir).arg("-l:libcuda.so.1");
        }
        compile(command.args(["-Wl,--no-as-needed", "-ldl"]));
        Self { folder, source }
    }

    fn launch(&self, arguments: &[&str]) -> Launch {
        Launch { ranks: None, ..launch(self.folder.path().join("program"), arguments) }
    }

    fn assert_verdicts(self) {
        Run::complete(&self.launch(&["ordered"])).assert_clean();
        Run::complete(&self.launch(&["racy"])).assert_marked(&[self.source]);
    }
}

#[test]
fn calls_block_as_their_documents_say() {
    Program::build("blocking", Driver::Any).assert_verdicts();
}

#[test]
fn graphs_are_followed_node_by_node() {
    Program::build("graphs", Driver::Any).assert_verdicts();
}

#[test]
fn arguments_that_cannot_be_the_kernels_are_named() {
    Program::build("arguments", Driver::Any).assert_verdicts();
}

#[test]
fn a_host_that_polls_a_flag_has_waited() {
    let program = Program::build("flags", Driver::Any);
    let unseen = ["flags of kernels"];
    Run::noting(&program.launch(&["ordered", "another_thread_polls"]), &unseen).assert_clean();
    for provoke in [false, true] {
        let run = |variant| {
            let mut launch = program.launch(&[variant]);
            launch.settings.provoke = provoke;
            Run::of(&launch)
        };
        let ordered = run("ordered");
        ordered.assert_clean();
        assert_eq!(ordered.outcome.failure(), None, "{}", ordered.output());
        // Without protection keys a poll can go unseen.
        if ordered.merged.report.unmodelled.iter().all(|(name, _)| !name.contains("protection keys")) {
            run("racy").assert_marked(std::slice::from_ref(&program.source));
        }
    }
}

#[test]
fn green_contexts_launch_events_mappings_and_host_pools() {
    Program::build("features", Driver::StubUnlessOnAGpu).assert_verdicts();
}

#[test]
fn under_strict_a_free_waits_for_nothing() {
    let program = Program::build("blocking", Driver::Any);
    let mut launch = program.launch(&["ordered", "a_free_waits_for_the_context"]);
    launch.settings.strict = true;
    let run = Run::complete(&launch);
    let frees = run.findings().iter().filter(|finding| finding.rule.name() == "freed_in_flight");
    assert_eq!(frees.map(|finding| finding.level.name()).collect::<Vec<_>>(), ["deny"; 2]);
}

#[test]
fn a_wait_before_a_free_is_not_called_redundant() {
    let program = Program::build("blocking", Driver::Any);
    let mut launch = program.launch(&["ordered", "a_wait_before_a_free"]);
    launch.settings.waits = true;
    let run = Run::complete(&launch);
    assert!(run.findings().iter().all(|finding| !program.source.ends_with(&finding.locations[0].file)));
}

#[test]
fn machine_code_tells_readers_from_writers() {
    let program = Program::build("opaque", Driver::Stub);
    let source = "extern \"C\" __global__ void copy(int *to, int *from) { to[threadIdx.x] = from[threadIdx.x]; }";
    std::fs::write(program.folder.path().join("program.cubin"), inflight_testkit::cubin(source, 90)).unwrap();
    let run = |variant| Run::noting(&program.launch(&[variant]), &["PTX", "kernels without PTX"]);
    run("ordered").assert_clean();
    run("racy").assert_marked(std::slice::from_ref(&program.source));
}

#[test]
fn looking_up_and_compiling_go_unnoticed() {
    let program = Program::build("bystander", Driver::Stub);
    Run::complete(&program.launch(&["ordered"])).assert_clean();
    Run::noting(&program.launch(&["racy"]), &["cuMemFreeAsync"]).assert_clean();
}

#[test]
fn a_race_among_thousands_of_streams_is_found_and_the_bound_is_named() {
    let program = Program::build("limits", Driver::Stub);
    let marked = std::slice::from_ref(&program.source);
    Run::complete(&program.launch(&["racy", "many_streams"])).assert_marked(marked);
    Run::noting(&program.launch(&["racy", "too_many_streams"]), &["unordered streams"]).assert_marked(marked);
}

#[test]
fn freed_addresses_that_come_again_are_counted_and_fail_nothing() {
    let program = Program::build("limits", Driver::Any);
    let run = Run::complete(&program.launch(&["ordered", "many_frees"]));
    run.assert_clean();
    assert!(run.merged.report.checked.describe().unwrap().contains("at freed addresses"));
}

#[test]
fn a_process_that_cannot_list_its_work_for_others_says_so() {
    let run = Run::of(&Program::build("limits", Driver::Stub).launch(&["ordered", "no_file_can_be_opened"]));
    assert!(run.merged.report.unmodelled.iter().any(|(_, reason)| reason.contains("cannot be kept")));
}

#[test]
fn a_launch_that_repeats_is_still_checked() {
    Program::build("series", Driver::Stub).assert_verdicts();
}

#[test]
fn work_in_batches_is_still_checked() {
    let program = Program::build("batches", Driver::Stub);
    let run = |variant| Run::noting(&program.launch(&[variant]), &["PTX", "kernels without PTX", "several threads"]);
    run("ordered").assert_clean();
    run("racy").assert_marked(std::slice::from_ref(&program.source));
}

#[test]
fn a_timeline_shows_the_work_of_a_batch() {
    let program = Program::build("batches", Driver::Stub);
    let run = Run::complete(&program.launch(&["racy", "later_work_meets_a_batch"]));
    let steps = &run.findings()[0].observed.as_ref().unwrap().timeline.as_ref().unwrap().steps;
    let kinds: Vec<_> = steps.iter().map(|step| step.kind.clone()).collect();
    assert_eq!(kinds, [vec![StepKind::Work; 5], vec![StepKind::Earlier, StepKind::Later]].concat());
    assert!(steps[..6].iter().all(|step| (&*step.what, step.lane) == ("cuMemsetD8Async", steps[5].lane)), "{steps:?}");
}

#[test]
fn a_run_lists_what_it_does_not_follow() {
    let program = Program::build("gaps", Driver::Stub);
    let listed = |launch: &Launch, names: &[&str], reason: &str| {
        let run = Run::noting(launch, names);
        let gaps = &run.merged.report.unmodelled;
        assert!(gaps.iter().any(|(_, given)| given.contains(reason)), "{gaps:?}");
    };
    for (scenario, names, reason) in [
        ("an_array", &["CUDA arrays"][..], "texture"),
        ("a_value", &["cuStreamWaitValue32_v2", "cuStreamWriteValue32_v2"], "all work so far"),
        ("external_memory", &["cuImportExternalMemory"], "another process or API"),
        ("mapped_twice", &["cuMemMap"], "mapped twice"),
        ("mapped_on_the_host", &["cuMemMap"], "only where annotated"),
        ("a_conditional_node", &["cuGraphLaunch"], "conditional"),
        ("a_semaphore_node", &["cuGraphLaunch"], "semaphore"),
        ("a_programmatic_edge", &["cuGraphAddNode_v2"], "programmatic"),
        ("a_graph_of_a_library", &["cuGraphLaunch"], "a library made the graph"),
        ("loaded_pointers", &["follow"], "pointers in memory"),
        ("a_large_block", &["cuMemFree_v2"], "hold this block back"),
    ] {
        listed(&program.launch(&["ordered", scenario]), names, reason);
    }

    // A caching allocator is known by the file that allocates.
    Run::complete(&program.launch(&["ordered", "a_guess"]));
    let pooled = program.folder.path().join("libumpire");
    std::fs::copy(program.folder.path().join("program"), &pooled).unwrap();
    listed(&Launch { ranks: None, ..launch(pooled, &["ordered", "a_guess"]) }, &["scatter"], "first byte");

    let many = Program::build("limits", Driver::Stub);
    listed(&many.launch(&["ordered", "many_accesses"]), &["unfinished accesses"], "forgotten");
}
