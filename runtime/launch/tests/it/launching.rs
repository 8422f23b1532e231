//! Shell scripts as ranks: what they are given, how their ends are told, and that none is left behind.

use std::{fs, path::Path, time::Duration};

use inflight_launch::{Ending, Launch, Output, Settings, carried};
use inflight_report::Device;

fn script(ranks: Option<u32>, launcher: Option<&str>, text: &str) -> Launch {
    let settings = Settings { device: Some(Device::Sim), launcher: launcher.map(Into::into), ..Settings::default() };
    let args = ["-c", text, "name"].map(Into::into).into();
    let timeout = Some(Duration::from_secs(60));
    Launch { args, ranks, output: Output::Capture, timeout, ..Launch::new("sh", settings) }
}

#[test]
fn each_rank_gets_its_arguments_unchanged_under_both_mpis() {
    for launcher in [None, Some("mpirun.mpich -np {n}")] {
        let mut launch = script(Some(2), launcher, r#"printf '%s|' "$INFLIGHT_RANK" "$GREETING" "$@""#);
        launch.args.extend(["it's", "-n", ":", "a  $b", ""].map(Into::into));
        launch.env.push(("GREETING".into(), "'hi'".into()));
        let outcome = launch.run().unwrap();
        let outputs: Vec<&str> = outcome.ranks.iter().map(|rank| &*rank.output).collect();
        assert_eq!(outputs, ["0|'hi'|it's|-n|:|a  $b||", "1|'hi'|it's|-n|:|a  $b||"]);
        assert_eq!((outcome.failure(), outcome.exit_code()), (None, 0));
    }
}

#[test]
fn the_rank_that_failed_is_named_with_the_cause() {
    for (end, code, cause) in [("exit 3", 3, "exited with status 3"), ("kill -SEGV $$", 139, "(SIGSEGV, a segm")] {
        let outcome = script(Some(2), None, &format!("[ $INFLIGHT_RANK = 0 ] || {end}")).run().unwrap();
        let failure = outcome.failure().unwrap();
        assert!(failure.starts_with("rank 1 ") && failure.contains(cause), "{failure}");
        assert_eq!(outcome.exit_code(), code);
    }
}

#[test]
fn a_run_that_is_stopped_leaves_no_process() {
    let launch =
        script(Some(2), None, "trap '' TERM; setsid sleep 100 & echo $!; echo \"thread 'a' panicked at x\"; wait");
    let outcome = Launch { after_panic: Some(Duration::from_millis(100)), ..launch }.run().unwrap();
    assert!(matches!(outcome.ending, Ending::Stuck(_)), "{:?}", outcome.ending);
    let children: Vec<&str> = outcome.ranks.iter().filter_map(|rank| rank.output.lines().next()).collect();
    assert!(!children.is_empty());
    for pid in children {
        // A zombie that nothing has collected yet has an empty command line.
        assert_eq!(fs::read(Path::new("/proc").join(pid).join("cmdline")).unwrap_or_default(), b"");
    }
}

#[test]
fn a_time_limit_ends_a_run() {
    let limit = Duration::from_millis(200);
    let outcome = Launch { timeout: Some(limit), ..script(None, None, "sleep 100") }.run().unwrap();
    assert_eq!((outcome.ending, outcome.exit_code()), (Ending::TimedOut(limit), 124));
}

#[test]
fn what_cannot_be_started_is_named() {
    let error = |launch: Launch| launch.run().unwrap_err().to_string();
    let with_program = |program: &str| Launch { program: program.into(), ..script(Some(2), None, "") };
    assert_eq!(error(with_program("no-such-tool")), "cannot run `no-such-tool`: it is not found on PATH");
    assert_eq!(error(with_program("./Cargo.toml")), "cannot run `./Cargo.toml`: it is not an executable file");
    assert!(error(script(Some(2), Some("no-such-srun"), "")).starts_with("cannot run `no-such-srun`: "));
}

/// A launcher whose one node finds these libraries, and not this machine's.
fn on_node(library_dir: &Path, device: Option<Device>) -> Launch {
    let launcher = format!("env N={{n}} CUDA_VISIBLE_DEVICES= LD_LIBRARY_PATH={}", library_dir.display());
    let mut launch = script(Some(1), Some(&launcher), "echo $INFLIGHT_OPTIONS");
    launch.settings.device = device;
    launch
}

#[test]
fn the_device_is_chosen_where_the_ranks_run() {
    // To the probe, the simulator is a driver with a GPU.
    let (with_gpu, without) = (carried::libraries().unwrap().sim_dir, Path::new("/"));
    for (node, asked, device) in
        [(&*with_gpu, None, "gpu"), (&with_gpu, Some(Device::Gpu), "gpu"), (without, None, "sim")]
    {
        let output = &on_node(node, asked).run().unwrap().ranks[0].output;
        assert!(output.contains(&format!("\"device\":\"{device}\"")), "{output}");
    }
    let error = on_node(without, Some(Device::Gpu)).run().unwrap_err().to_string();
    assert!(error.starts_with("no GPU to run on: where rank 0 runs, NVIDIA's driver"), "{error}");
}
