//! The fast way to run a launch, which only works for one without faults.
//!
//! All threads of a block take each step together, and blocks are spread over the cores. Accesses are checked as
//! ranges, against a rule that is stricter than CUDA's and much cheaper: a byte that is written belongs to one thread,
//! for the launch in global memory and between two barriers in shared memory. Under that rule no order of the threads
//! can change what they do, so the outcome is the one that a run by warps would have.
//!
//! Anything else, be it a fault, a lock or a call, undoes the launch's writes and leaves it to that run. So all
//! findings come from there, and do not depend on the cores or on timing.

mod attempt;
mod backup;
mod bounds;
mod crowd;
mod global;
mod owners;
mod prepared;
mod reductions;
mod shape;
mod shared;
mod shares;
mod sites;
mod transfer;
mod window;
mod worker;

use rustc_hash::FxHashMap;

use crate::{Host, Kernel, Launch, Outcome};

/// Each attempt but the last has found another memory to watch.
const MAX_ATTEMPTS: usize = 8;

/// Why an attempt ends early.
#[derive(Clone, Copy)]
enum Stop {
    /// The launch has to be run by warps.
    GiveUp,
    /// Ranges cannot show that the memory at this generic address keeps the rule. It needs an owner for each `cell`
    /// bytes.
    Watch { start: u64, cell: usize },
}

type Result<T = ()> = std::result::Result<T, Stop>;

/// The size of a cell, by the start of each memory whose accesses all claim their cells.
type Watched = FxHashMap<u64, usize>;

#[inline(always)]
fn ensure(holds: bool) -> Result {
    if holds { Ok(()) } else { Err(Stop::GiveUp) }
}

/// Runs a launch that fits its kernel, or leaves memory fit for running it again.
pub fn run(kernel: &Kernel, launch: &Launch<'_>, host: &dyn Host) -> Option<Outcome> {
    let mut watched = Watched::default();
    for _ in 0..if launch.cooperative { 0 } else { MAX_ATTEMPTS } {
        match attempt::run(kernel, launch, host, &watched) {
            Ok(outcome) => return Some(outcome),
            Err(Stop::Watch { start, cell }) => watched.insert(start, cell),
            Err(Stop::GiveUp) => break,
        };
    }
    None
}
