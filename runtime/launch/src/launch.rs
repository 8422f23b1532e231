//! The description of one checked run.

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use crate::{Error, Outcome, Settings};

/// SIGHUP, SIGINT, SIGQUIT and SIGTERM, which ask a job to end.
pub const STOP_SIGNALS: [i32; 4] = [1, 2, 3, 15];

/// A program to run under the runtime.
#[derive(Clone, Debug)]
pub struct Launch {
    pub program: PathBuf,
    /// Whether the program may be a script or the like. That it made no call then says nothing of its children.
    pub may_be_wrapper: bool,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub current_dir: Option<PathBuf>,
    /// A command that each rank starts the program through, such as cargo's runner.
    pub runner: Vec<OsString>,
    /// `None` starts one process and no launcher. That process is a rank if a launcher started us.
    pub ranks: Option<u32>,
    pub settings: Settings,
    pub output: Output,
    pub timeout: Option<Duration>,
    /// How long a run with captured output may go on after a rank has panicked. Such a rank unwinds into
    /// `MPI_Finalize`, where it waits for ranks that may be waiting for it.
    pub after_panic: Option<Duration>,
    /// A signal whose number a handler stores here is taken out and passed on to the program or its launcher.
    pub interrupt: Option<Arc<AtomicUsize>>,
}

/// What becomes of the program's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The program shares our standard streams.
    Forward,
    /// The same, but its stdout goes to our stderr, which leaves our stdout to us.
    Stderr,
    /// Each rank's output is kept in its [`RankOutcome`](crate::RankOutcome).
    Capture,
}

impl Launch {
    /// One process with no arguments, its output forwarded and no time limit.
    pub fn new(program: impl Into<PathBuf>, settings: Settings) -> Self {
        Self {
            program: program.into(),
            may_be_wrapper: false,
            args: Vec::new(),
            env: Vec::new(),
            current_dir: None,
            runner: Vec::new(),
            ranks: None,
            settings,
            output: Output::Forward,
            timeout: None,
            after_panic: None,
            interrupt: None,
        }
    }

    /// Runs the program to its end. A rank that fails is no error here.
    pub fn run(&self) -> Result<Outcome, Error> {
        #[cfg(target_os = "linux")]
        return crate::linux::run(self);
        #[cfg(not(target_os = "linux"))]
        Err(Error::NeedsLinux)
    }
}
