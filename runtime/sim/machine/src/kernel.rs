//! A decoded kernel, ready to launch.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use inflight_ptx::Function;

use crate::program::{Action, Other, Program};
use crate::{Failure, FailureKind, Host, Outcome, Place, exec};

/// The most shared memory that a block can have, static and dynamic together.
pub const MAX_SHARED_BYTES: u64 = 227 << 10;
/// The most stack that a thread can have.
pub const MAX_LOCAL_BYTES: u64 = 512 << 10;
pub const MAX_THREADS: u32 = 1024;
/// A launch with fewer threads is over before lockstep has paid for its preparation.
const MIN_LOCKSTEP_THREADS: u32 = 256;
/// How many launches of a kernel go by warps at once, after lockstep has failed on one.
const REST_AFTER_FAILURE: u32 = 32;

/// A kernel and all that it can call. Any number of threads may run it at once.
pub struct Kernel {
    pub name: String,
    pub params: Vec<Param>,
    /// The size of [`Launch::params`].
    pub params_size: usize,
    /// Static shared memory, for each block.
    pub shared_bytes: u64,
    /// The kernel's own stack frame, for each thread.
    pub local_bytes: u64,
    /// The most threads that a block may have.
    pub max_threads: u32,
    /// Whether it has a loop that may wait for the host or for another kernel.
    pub may_wait: bool,
    required_threads: Option<[u32; 3]>,
    pub(crate) program: Program,
    /// No other kernel of the process has had it.
    pub(crate) number: u64,
    /// How many more launches go by warps at once.
    rest: AtomicU32,
}

/// A parameter's place in [`Launch::params`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub offset: usize,
    pub size: usize,
}

/// The configuration and the arguments of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub params: &'a [u8],
    /// Whether the kernel may synchronize its grid.
    pub cooperative: bool,
}

impl Kernel {
    pub(crate) fn new(function: &Function, program: Program) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let params = function.params.iter();
        let bound = function.max_threads.or(function.required_threads).map_or(MAX_THREADS, threads);
        Self {
            name: function.name.clone(),
            params: params
                .map(|param| Param { offset: param.offset as usize, size: param.variable.size as usize })
                .collect(),
            params_size: function.params_size() as usize,
            shared_bytes: program.shared_bytes,
            local_bytes: program.frame_bytes,
            max_threads: bound.min(MAX_THREADS),
            may_wait: program.may_wait,
            required_threads: function.required_threads,
            program,
            number: MADE.fetch_add(1, Relaxed),
            rest: AtomicU32::new(0),
        }
    }

    /// Runs the whole grid, in the faster of the two ways that works. The outcome is the same in both.
    pub fn run(&self, launch: &Launch<'_>, host: &dyn Host) -> Outcome {
        if threads(launch.grid).saturating_mul(threads(launch.block)) >= MIN_LOCKSTEP_THREADS
            && self.rest.fetch_update(Relaxed, Relaxed, |rest| rest.checked_sub(1)).is_err()
        {
            let mut outcome = None;
            host.attempt(&mut || {
                outcome = self.run_in_lockstep(launch, host);
                outcome.is_some()
            });
            if let Some(outcome) = outcome {
                return outcome;
            }
            self.rest.store(REST_AFTER_FAILURE, Relaxed);
        }
        self.run_by_warps(launch, host)
    }

    /// Runs whole blocks at once, on several cores. Unless that shows the launch to have no fault, it leaves
    /// memory such that a run by warps does what it would have done at first.
    pub fn run_in_lockstep(&self, launch: &Launch<'_>, host: &dyn Host) -> Option<Outcome> {
        self.misfit(launch).is_none().then(|| exec::lockstep::run(self, launch, host))?
    }

    /// Runs a warp at a time on the calling thread, which works for any launch.
    pub fn run_by_warps(&self, launch: &Launch<'_>, host: &dyn Host) -> Outcome {
        let Some(misfit) = self.misfit(launch) else { return exec::run(self, launch, host) };
        let message = format!("kernel `{}` cannot be launched: {misfit}", self.name);
        Outcome { failure: Some(Failure { kind: FailureKind::InvalidLaunch, message }), ..Outcome::default() }
    }

    /// The instructions at which a launch would fail, and their places.
    pub fn unsupported(&self) -> impl Iterator<Item = (&str, &Place)> {
        self.program.steps.iter().zip(&self.program.places).filter_map(|(step, place)| match &step.action {
            Action::Other(other) => {
                if let Other::Unsupported(name) = &**other {
                    Some((&**name, place))
                } else {
                    None
                }
            }
            _ => None,
        })
    }

    fn misfit(&self, launch: &Launch<'_>) -> Option<String> {
        let Launch { grid, block, .. } = launch;
        let shared_bytes = self.shared_bytes.saturating_add(launch.dynamic_shared_bytes.into());
        Some(if grid.contains(&0) || block.contains(&0) {
            format!("a grid of {grid:?} blocks of {block:?} threads is empty")
        } else if threads(*block) > self.max_threads {
            format!("a block of {block:?} has more than {} threads", self.max_threads)
        } else if let Some(required) = self.required_threads.filter(|required| required != block) {
            format!("its blocks must have {required:?} threads, not {block:?}")
        } else if launch.params.len() < self.params_size {
            format!("it takes {} bytes of arguments, not {}", self.params_size, launch.params.len())
        } else if shared_bytes > MAX_SHARED_BYTES {
            format!("{shared_bytes} bytes of shared memory are more than {MAX_SHARED_BYTES}")
        } else if self.local_bytes > MAX_LOCAL_BYTES {
            format!("{} bytes of local memory are more than {MAX_LOCAL_BYTES}", self.local_bytes)
        } else {
            return None;
        })
    }
}

fn threads(block: [u32; 3]) -> u32 {
    block.into_iter().fold(1, u32::saturating_mul)
}
