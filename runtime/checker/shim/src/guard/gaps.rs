//! The bounds of the guard. Reaching one is noted without a lock, as in a signal handler, and logged later.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::log;

/// A bit for each gap that has been met, and for each that is in the log.
#[unsafe(link_section = ".data.often")]
static MET: AtomicU32 = AtomicU32::new(0);
#[unsafe(link_section = ".data.often")]
static LOGGED: AtomicU32 = AtomicU32::new(0);

macro_rules! gaps {
    ($($gap:ident: $name:literal, $reason:literal;)*) => {
        /// Why some host accesses go unseen.
        #[derive(Clone, Copy)]
        pub enum Gap {
            $($gap),*
        }

        const TEXTS: &[(&str, &str)] = &[$(($name, $reason)),*];
    };
}

gaps! {
    NoKeys: "host accesses without protection keys",
        "a request's buffer, or a page that is only partly in flight, is watched at its first word at most, and on x86-64 \
         for some thousand instructions after a call; all of it needs x86-64 with protection keys, \
         Linux 5.18, and no thread that starts before the checker";
    Unkeyable: "host accesses to special pages",
        "bytes in flight share a page with a thread's own storage, with code, or before Linux 6.12 with a stack, \
         or the kernel refused to protect their page";
    BusyPage: "host accesses on a busy page",
        "the host used other bytes of a page with bytes in flight so often that watching that page stopped; \
         give the buffer pages of its own";
    BusyGuard: "host accesses during a stall",
        "another thread stood still in the checker for 0.2 seconds, so the accesses that had to wait for it were not judged";
    BusyThread: "host accesses after many system calls",
        "a thread made so many system calls with bytes in flight that it was not watched until its next CUDA or MPI call";
    ChangedThread: "host accesses after a thread's change",
        "a thread started another, forked, or changed its signals with bytes in flight, so requests' buffers and shared \
         pages were not watched until its next CUDA or MPI call";
    Ring: "host accesses of a thread with io_uring",
        "the kernel works for this thread at any time, so it is not watched on requests' buffers and shared pages";
    ForeignHandler: "host accesses with a hidden signal handler",
        "a signal handler was set past the C library, so requests' buffers and shared pages are no longer watched";
    LibraryCall: "host accesses after a library's access",
        "a library used bytes in flight in a call that is not hooked, so they were not watched until the next CUDA or \
         MPI call";
    TooCostly: "host accesses in later steps",
        "guarding every operation would take over 1% of the run, so each call site's first 16 are guarded and then only \
         some; the simulator guards all";
    TooMany: "host accesses to too many buffers",
        "more than 8,192 separate parts of host memory were in flight at once, and the rest were not watched";
}

impl Gap {
    pub fn note(self) {
        MET.fetch_or(1 << self as u32, Relaxed);
    }

    #[cfg(test)]
    pub fn is_met(self) -> bool {
        MET.load(Relaxed) >> self as u32 & 1 != 0
    }
}

/// Whether some host accesses have gone unseen.
pub fn has_met_bound() -> bool {
    MET.load(Relaxed) != 0
}

/// Logs the gaps that are new. Not under the guard's lock.
#[inline]
pub fn log_new() {
    let met = MET.load(Relaxed);
    if met != LOGGED.load(Relaxed) {
        log_those_of(met);
    }
}

#[cold]
#[inline(never)]
fn log_those_of(met: u32) {
    let new = met & !LOGGED.fetch_or(met, Relaxed);
    let texts = TEXTS.iter().enumerate().filter(|(index, _)| new >> index & 1 != 0);
    texts.for_each(|(_, (name, reason))| log::unmodelled(name, reason));
}
