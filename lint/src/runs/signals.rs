//! Catches the signals that are meant for the program, so that they reach it and we live to tell its findings.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

#[derive(Default)]
pub struct Signals {
    /// The latest signal, until a launch takes it.
    pub pending: Arc<AtomicUsize>,
    /// The latest signal that asks the job to end.
    stop: Arc<AtomicUsize>,
}

impl Signals {
    #[cfg(unix)]
    pub fn catch() -> io::Result<Self> {
        use inflight_launch::STOP_SIGNALS;
        use signal_hook::{consts::*, flag::register_usize};

        let (signals, ignored) = (Self::default(), ignored());
        // What `nohup` or a job script ignores stays ignored, here and in the program. But a shell ignores SIGINT for
        // all that it starts with `&`, and `mpirun` still takes it.
        let is_wanted = |&signal: &i32| signal == SIGINT || ignored >> (signal - 1) & 1 == 0;
        for signal in STOP_SIGNALS.into_iter().chain([SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU]).filter(is_wanted) {
            register_usize(signal, Arc::clone(&signals.pending), signal as usize)?;
            if STOP_SIGNALS.contains(&signal) {
                register_usize(signal, Arc::clone(&signals.stop), signal as usize)?;
            }
        }
        Ok(signals)
    }

    #[cfg(not(unix))]
    pub fn catch() -> io::Result<Self> {
        Ok(Self::default())
    }

    pub fn stop(&self) -> Option<i32> {
        Some(self.stop.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
    }
}

/// The signals that this process was started to ignore, with signal 1 in the lowest bit.
#[cfg(unix)]
fn ignored() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.unwrap_or_default()
}
