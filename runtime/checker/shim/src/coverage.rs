//! The evidence that a process was watched: how many calls it made, or that it made none.

use std::{
    env, mem,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use inflight_protocol::log::{Calls, Record};

use crate::log;

#[unsafe(link_section = ".data.often")]
static LAUNCHES: AtomicU64 = AtomicU64::new(0);
#[unsafe(link_section = ".data.often")]
static CUDA: AtomicU64 = AtomicU64::new(0);
static MPI: AtomicU64 = AtomicU64::new(0);

/// Counts a call that the program made.
#[inline]
pub fn count(name: &str) {
    let counter = if name.starts_with("MPI") {
        &MPI
    } else if name.starts_with("cuLaunchKernel")
        || name.starts_with("cuLaunchCoop")
        || name.starts_with("cuGraphLaunch")
    {
        &LAUNCHES
    } else if name.starts_with("cu") || name.starts_with("nccl") {
        &CUDA
    } else {
        return;
    };
    counter.fetch_add(1, Relaxed);
}

pub fn calls() -> Calls {
    Calls { launches: LAUNCHES.load(Relaxed), cuda: CUDA.load(Relaxed), mpi: MPI.load(Relaxed) }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_UNLOAD: extern "C" fn() = note_idle_program;

/// A log starts with the first checked call. Without this, a program that makes none would look like one that never
/// got the shim. A wrapper cannot speak for its children, which it may have started without the shim.
extern "C" fn note_idle_program() {
    let Some(options) = crate::options().filter(|_| !log::is_started()) else { return };
    let is_program = env::current_exe().is_ok_and(|program| program == options.program);
    if is_program && !(options.may_be_wrapper && had_children()) && log::start(options) {
        [Record::Calls(calls()), Record::End].iter().for_each(log::append);
    }
}

fn had_children() -> bool {
    // SAFETY: the struct is plain data, which `getrusage` fills in.
    unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage) != 0 || usage.ru_maxrss > 0
    }
}
