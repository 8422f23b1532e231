//! Waits for a launch and passes signals on to it. A launch that we end ourselves leaves no process behind.

use std::{
    fs, io,
    os::unix::process::CommandExt,
    process::{Child, Command},
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, getsid, kill_process, set_parent_process_death_signal};

use super::relay::Relay;
use crate::{Ending, Error, Launch, Output, STOP_SIGNALS, Status};

/// Every process of a launch inherits this variable. Launchers move ranks into groups and sessions of their own, so
/// it is the only thing by which we can tell ours.
const MARK: &str = "INFLIGHT_LAUNCH";

/// How long a launcher gets to stop its ranks. Open MPI takes two seconds.
const GRACE: Duration = Duration::from_secs(5);

const LOOK_FOR_PANICS: Duration = Duration::from_millis(500);

/// `panicked` tells which rank has panicked so far, if any.
pub(super) fn run(
    mut command: Command,
    launch: &Launch,
    name: &str,
    panicked: impl Fn() -> Option<u32>,
    is_deadlocked: impl Fn() -> bool,
) -> Result<(Ending, Status), Error> {
    end_with_us(command.env(MARK, name));
    let mut relay = launch.interrupt.as_ref().map(|signal| (signal, Relay::new()));
    let program = command.get_program().to_string_lossy().into_owned();
    let mut child = command.spawn().map_err(|error| Error::Program { program, reason: error.to_string() })?;

    let started = Instant::now();
    // How soon the program ends on a signal is its own affair, as it may write a checkpoint. Only a second Ctrl-C is ours.
    let mut asked_to_stop = None;
    let mut insisted = |child: &Child| {
        let (pending, relay) = relay.as_mut()?;
        let signal = Some(pending.swap(0, Ordering::Relaxed) as i32).filter(|&signal| signal != 0)?;
        relay.pass_on(signal, child);
        let before = STOP_SIGNALS.contains(&signal).then(|| asked_to_stop.replace(signal))?;
        (before == Some(signal) && signal == Signal::INT.as_raw()).then_some(Ending::Interrupted(signal))
    };
    let timed_out = || launch.timeout.filter(|&limit| started.elapsed() >= limit).map(Ending::TimedOut);
    let (mut looked, mut first_panic) = (started, None);
    let mut stuck = || {
        let limit = launch.after_panic?;
        if first_panic.is_none() && looked.elapsed() >= LOOK_FOR_PANICS {
            looked = Instant::now();
            first_panic = panicked();
        }
        first_panic.filter(|_| looked.elapsed() >= limit).map(Ending::Stuck)
    };
    let mut forced = None;
    wait_until(&mut child, |child| {
        forced = insisted(child).or_else(timed_out).or_else(&mut stuck);
        forced = forced.or(is_deadlocked().then_some(Ending::Deadlocked));
        forced.is_some()
    });
    if forced.is_some() {
        stop(&mut child);
    }
    let status = Status::from(child.wait().map_err(Error::io("wait for the program"))?);
    if forced.is_some() || !status.success() && launch.output == Output::Capture {
        kill_marked(name, |_| true);
    } else if !status.success() && launch.ranks.is_some() {
        // Ranks that a failed launcher has left, but no child that they have detached.
        kill_marked(name, |process| getsid(Some(process)) == getsid(None));
    }

    // A signal to the whole group may end the child before we have looked.
    let late = relay.map(|(pending, _)| pending.swap(0, Ordering::Relaxed) as i32);
    let signal = asked_to_stop.or(late.filter(|signal| STOP_SIGNALS.contains(signal)));
    let has_ended_it =
        |&signal: &i32| status == Status::Signalled(signal) || launch.ranks.is_some() && !status.success();
    Ok((forced.or(signal.filter(has_ended_it).map(Ending::Interrupted)).unwrap_or(Ending::Finished), status))
}

/// If we are killed outright, the child still gets the signal on which a launcher stops its ranks.
#[allow(unsafe_code)]
fn end_with_us(command: &mut Command) {
    // SAFETY: the closure makes one system call and allocates nothing, which is allowed between fork and exec.
    unsafe { command.pre_exec(|| set_parent_process_death_signal(Some(Signal::TERM)).map_err(io::Error::from)) };
}

/// Whether the child ended before `give_up` held.
fn wait_until(child: &mut Child, mut give_up: impl FnMut(&Child) -> bool) -> bool {
    let mut pause = Duration::from_millis(1);
    while matches!(child.try_wait(), Ok(None)) {
        if give_up(child) {
            return false;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(20));
    }
    true
}

pub(super) fn ends_within(child: &mut Child, limit: Duration) -> bool {
    let started = Instant::now();
    wait_until(child, |_| started.elapsed() >= limit)
}

fn stop(child: &mut Child) {
    // Both fail only if the child has just ended.
    let _ = kill_process(Pid::from_child(child), Signal::TERM);
    if !ends_within(child, GRACE) {
        let _ = child.kill();
    }
}

/// Kills what is left of the launch on this machine. A process may fork while we look, hence the rounds.
fn kill_marked(name: &str, counts: impl Fn(Pid) -> bool) {
    let mark = format!("{MARK}={name}");
    let started = Instant::now();
    while started.elapsed() < GRACE {
        let left: Vec<Pid> = marked(mark.as_bytes()).into_iter().filter(|&process| counts(process)).collect();
        if left.is_empty() {
            return;
        }
        for process in left {
            let _ = kill_process(process, Signal::KILL);
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn marked(mark: &[u8]) -> Vec<Pid> {
    let carries_mark = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let process = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let variables = fs::read(entry.path().join("environ")).ok()?;
        variables.split(|&byte| byte == 0).any(|variable| variable == mark).then_some(process)
    };
    fs::read_dir("/proc").into_iter().flatten().filter_map(carries_mark).collect()
}
