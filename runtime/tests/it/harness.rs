//! `#[inflight::test]` under plain `cargo test`.

use std::{env, fs, time::Duration};

use cudarc::driver::CudaContext;
use mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};

use crate::{one_test, Result};

/// Runs one of the tests below, and gives what libtest printed.
fn output_of(name: &str, passes: bool, env: &[(&str, &str)]) -> String {
    let mut command = one_test(&env::current_exe().unwrap(), &format!("harness::{name}"));
    let output = command.envs(env.iter().copied()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.success(), passes, "{text}");
    text
}

/// `harness.rs:LINE` for the line that ends with this comment.
fn place_of(mark: &str) -> String {
    let line = include_str!("harness.rs").lines().position(|line| line.ends_with(&format!("// {mark}")));
    format!("harness.rs:{}", line.unwrap() + 1)
}

#[track_caller]
fn assert_says(output: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(output.contains(phrase), "`{phrase}` is missing from:\n{output}");
    }
}

#[inflight::check]
fn broadcast_download(world: &SimpleCommunicator, waits: bool) -> Result {
    let ctx = CudaContext::new(0)?;
    let stream = ctx.default_stream();
    let field = stream.clone_htod(&[1.0f32; 64])?;
    let mut staging = unsafe { ctx.alloc_pinned::<f32>(64) }?;
    stream.memcpy_dtoh(&field, &mut staging)?; // the download
    if waits {
        stream.synchronize()?;
    }
    world.process_at_rank(0).broadcast_into(staging.as_mut_slice()?); // the broadcast
    Ok(())
}

#[inflight::test(ranks = 2)]
#[ignore = "fails on purpose"]
fn racy(world: &SimpleCommunicator) -> Result {
    println!("hello from {}", world.rank());
    broadcast_download(world, false)
}

#[test]
fn a_race_fails_with_its_rule_both_lines_and_the_output() {
    let output = output_of("racy", false, &[]);
    let lines = ["stream.memcpy_dtoh(&field, &mut staging)", &place_of("the broadcast")];
    assert_says(&output, &["unsynced_mpi_buffer", "`staging`", "[rank 1] hello from 1", "failed on 2 ranks"]);
    assert_says(&output, &lines);
}

#[inflight::test(ranks = [1, 3], expect = "unsynced_mpi_buffer")]
fn an_expected_rule_may_fire_at_one_count_only(world: &SimpleCommunicator) -> Result {
    broadcast_download(world, world.size() == 1)
}

#[inflight::test(ranks = 2, expect = "unsynced_mpi_buffer")]
#[ignore = "fails on purpose"]
fn fixed_but_expected_to_race(world: &SimpleCommunicator) -> Result {
    broadcast_download(world, true)
}

#[test]
fn an_expected_rule_must_fire() {
    assert_says(&output_of("fixed_but_expected_to_race", false, &[]), &["expected `unsynced_mpi_buffer` to fire"]);
}

#[inflight::test(ranks = 2)]
fn starts_mpi_by_itself() {
    let universe = mpi::initialize().unwrap();
    let mut sum = 0;
    universe.world().all_reduce_into(&1, &mut sum, SystemOperation::sum());
    println!("the sum is {sum}");
    assert_eq!(sum, 2);
    assert!(std::panic::catch_unwind(|| panic!("this one is caught")).is_err());
}

#[test]
fn a_passing_test_keeps_its_output() {
    assert!(!output_of("starts_mpi_by_itself", true, &[]).contains("the sum is"));
}

#[inflight::test(ranks = 2)]
#[should_panic(expected = "only rank 1")]
fn one_rank_panics_as_it_should(world: &SimpleCommunicator) {
    assert_eq!(world.rank(), 0, "only rank 1 fails");
    world.barrier();
}

#[inflight::test(ranks = 3)]
#[ignore = "fails on purpose"]
fn one_rank_returns_an_error(world: &SimpleCommunicator) -> Result {
    match world.rank() {
        0 => _ = world.process_at_rank(1).receive::<i32>(), // waits in vain
        1 => Err("no input file")?,
        _ => {}
    }
    Ok(())
}

#[test]
fn a_failed_rank_ends_the_test_and_the_others_say_where_they_stood() {
    let output = output_of("one_rank_returns_an_error", false, &[]);
    let stories = ["rank 1 returned an error: \"no input file\"", "rank 0 stood in `MPI_Recv`", "rank 2 had finished"];
    assert_says(&output, &stories);
    assert_says(&output, &[&place_of("waits in vain")]);
}

#[inflight::test(ranks = 2)]
#[should_panic(expected = "before the barrier")]
fn a_panic_that_unwinds_into_mpi_finalize_ends_the_test() {
    let universe = mpi::initialize().unwrap();
    assert_eq!(universe.world().rank(), 0, "before the barrier");
    universe.world().barrier();
}

#[inflight::test(ranks = 2, timeout = "1500ms")]
#[should_panic]
#[ignore = "fails on purpose"]
fn hangs() {
    if env::var("PMIX_RANK").or(env::var("PMI_RANK")).unwrap() == "0" {
        std::process::Command::new("sleep").arg("600").spawn().unwrap().wait().unwrap();
    }
    loop {
        std::thread::sleep(Duration::from_secs(1)); // sleeps for ever
    }
}

#[test]
fn a_hang_is_no_panic_and_leaves_no_process() {
    let mark = format!("hang-{}", std::process::id());
    let output = output_of("hangs", false, &[("HARNESS_TEST_MARK", &mark)]);
    assert_says(&output, &["timed out after 1.5s", "rank 1 stood", &place_of("sleeps for ever")]);
    let variables =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("environ")).ok());
    assert_eq!(variables.filter(|all| String::from_utf8_lossy(all).contains(&mark)).count(), 0);
}

#[inflight::test(ranks = 2)]
#[ignore = "fails on purpose"]
fn crashes(world: &SimpleCommunicator) -> Result {
    broadcast_download(world, false)?;
    if world.rank() == 1 {
        std::process::abort();
    }
    world.barrier();
    Ok(())
}

#[test]
fn a_crash_is_named_and_earlier_findings_are_kept() {
    assert_says(&output_of("crashes", false, &[]), &["rank 1 was killed by signal 6", "unsynced_mpi_buffer"]);
}

#[test]
fn a_missing_launcher_is_named() {
    let output = output_of("racy", false, &[("INFLIGHT_LAUNCHER", "no-such-launcher")]);
    assert_says(&output, &["could not be started", "no-such-launcher"]);
}

#[test]
fn ranks_that_ran_without_the_runtime_fail_the_test() {
    let launcher = r#"sh -c 'sed -i /^export.LD_PRELOAD/d "$2"; exec mpirun --oversubscribe -n $0 "$@"' {n}"#;
    for name in ["starts_mpi_by_itself", "one_rank_panics_as_it_should"] {
        assert_says(&output_of(name, false, &[("INFLIGHT_LAUNCHER", launcher)]), &["the check is incomplete"]);
    }
}
