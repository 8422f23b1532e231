//! How a run ended.

use std::{fmt, process::ExitStatus, time::Duration};

use inflight_protocol::options::Device;

use crate::Logs;

#[derive(Debug)]
pub struct Outcome {
    pub device: Device,
    pub ending: Ending,
    /// The launcher's status, or the program's if there was no launcher.
    pub status: Status,
    /// One for each rank, in order.
    pub ranks: Vec<RankOutcome>,
    /// The rank that failed first. The launcher then stops the others.
    pub first_failed: Option<u32>,
    /// What the launcher itself printed, if output was captured.
    pub launcher_output: String,
    pub logs: Logs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The program ended by itself, well or badly.
    Finished,
    TimedOut(Duration),
    /// This rank panicked, and the others did not end.
    Stuck(u32),
    /// All ranks waited for each other.
    Deadlocked,
    /// We got this signal.
    Interrupted(i32),
}

#[derive(Clone, Debug)]
pub struct RankOutcome {
    pub rank: u32,
    /// `None` if the rank was stopped from outside or never started.
    pub status: Option<Status>,
    /// Both standard streams, if output was captured.
    pub output: String,
}

impl Outcome {
    /// Why the run failed, if it did.
    pub fn failure(&self) -> Option<String> {
        match (self.ending, self.failed_rank()) {
            (Ending::TimedOut(limit), _) => Some(format!("the run was stopped at its time limit of {limit:?}")),
            (Ending::Deadlocked, _) => {
                let hint = if self.logs.are_of_wrapped_rank() { "; `report --logs` shows their calls" } else { "" };
                Some(format!("the run was stopped, as none of its ranks could go on{hint}"))
            }
            (Ending::Interrupted(signal), _) => Some(format!("the run was interrupted by {}", Signal(signal))),
            (Ending::Stuck(rank), _) => {
                Some(format!("rank {rank} panicked, and the run was stopped as it did not end"))
            }
            (Ending::Finished, Some((rank, status))) => Some(format!("rank {rank} {status}")),
            (Ending::Finished, None) if self.status.success() => None,
            (Ending::Finished, None) => Some(format!(
                "the launcher {}: a rank called `MPI_Abort`, left without `MPI_Finalize`, or could not be started",
                self.status
            )),
        }
    }

    /// The code that a shell would give for the program; 124 after a timeout, as `timeout` has it.
    pub fn exit_code(&self) -> u8 {
        match self.ending {
            Ending::TimedOut(_) | Ending::Deadlocked => 124,
            Ending::Stuck(_) => PANICKED,
            Ending::Interrupted(signal) => Status::Signalled(signal).code(),
            Ending::Finished => self.failed_rank().map_or(self.status, |(_, status)| status).code(),
        }
    }

    fn failed_rank(&self) -> Option<(u32, Status)> {
        let failed = self.ranks.iter().find(|outcome| Some(outcome.rank) == self.first_failed)?;
        Some((failed.rank, failed.status?))
    }
}

/// How one process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exited(u8),
    Signalled(i32),
}

/// The status of a Rust program after a panic.
const PANICKED: u8 = 101;

/// A shell adds a signal's number to this.
const SIGNAL_BASE: u8 = 128;

impl Status {
    /// The meaning of a shell's `$?`.
    pub fn from_shell(code: u8) -> Self {
        match code.checked_sub(SIGNAL_BASE) {
            Some(signal @ 1..=31) => Self::Signalled(signal.into()),
            _ => Self::Exited(code),
        }
    }

    pub fn success(self) -> bool {
        self == Self::Exited(0)
    }

    /// The status as a shell's `$?`.
    pub fn code(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Signalled(signal) => SIGNAL_BASE.saturating_add(signal as u8),
        }
    }
}

impl From<ExitStatus> for Status {
    fn from(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Signalled(signal);
        }
        Self::Exited(status.code().and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(PANICKED) => f.write_str("exited with status 101, as after a panic"),
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled(signal) => write!(f, "was killed by {}", Signal(signal)),
        }
    }
}

struct Signal(i32);

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.0 {
            1 => "SIGHUP",
            2 => "SIGINT",
            4 => "SIGILL, an illegal instruction",
            6 => "SIGABRT, an abort",
            7 => "SIGBUS, a bus error",
            8 => "SIGFPE, an arithmetic fault",
            9 => "SIGKILL",
            11 => "SIGSEGV, a segmentation fault",
            13 => "SIGPIPE, a closed pipe",
            15 => "SIGTERM",
            number => return write!(f, "signal {number}"),
        };
        write!(f, "signal {} ({name})", self.0)
    }
}
