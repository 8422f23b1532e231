//! Passes the signals that we get on to our child, so that it gets each one once, as it would without us.
//!
//! A terminal, `mpirun` and Slurm signal a whole group of processes, and then the child has the signal already. No call
//! tells a signal's addressee. So an idle process stands beside the child as a witness: a signal to the group ends it.

use std::{
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process};

use super::supervise::ends_within;

/// How long a signal that goes to each process of a job in turn may take to reach the witness.
const SPREAD: Duration = Duration::from_millis(300);

pub(super) struct Relay {
    witness: Option<Child>,
}

impl Relay {
    pub fn new() -> Self {
        let mut witness = Command::new("/bin/sh");
        witness
            .args(["-c", "ulimit -c 0; read line"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self { witness: witness.spawn().ok() }
    }

    pub fn pass_on(&mut self, signal: i32, child: &Child) {
        let ended =
            self.witness.as_mut().and_then(|witness| ends_within(witness, SPREAD).then(|| witness.wait().ok())?);
        if ended.is_some() {
            *self = Self::new();
        }
        let child = Pid::from_child(child);
        let has_it =
            ended.is_some_and(|status| status.signal() == Some(signal)) && getpgid(Some(child)) == Ok(getpgrp());
        if let Some(signal) = Signal::from_named_raw(signal).filter(|_| !has_it) {
            // This fails only if the child has just ended.
            let _ = kill_process(child, signal);
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some(witness) = &mut self.witness {
            let _ = witness.kill().and_then(|()| witness.wait());
        }
    }
}
