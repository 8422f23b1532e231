//! Under `MPI_THREAD_MULTIPLE`, a thread that blocks in MPI need not block its rank. A thread of our own tells the launcher
//! when no other is left to act.

use std::{mem, ptr, sync::atomic::Ordering::Relaxed, thread, time::Duration};

use inflight_protocol::trace::Event;

use super::{IS_TRACING, Trace, with};
use crate::{call, fault::contain, threads::census};

const PERIOD: Duration = Duration::from_millis(400);

/// Inside a hooked call. The program's signals must not go to the new thread.
pub fn start() {
    census::start();
    // SAFETY: both sets are filled in before they are read.
    unsafe {
        let (mut all, mut before) = mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut before);
        // Without the thread, a hung job runs into its time limit.
        _ = thread::Builder::new().name("inflight".into()).spawn(|| call::library(|| contain(watch)));
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
    }
}

fn watch() {
    let (mut written, mut told) = (0, None);
    while IS_TRACING.load(Relaxed) {
        thread::sleep(PERIOD);
        let is_quiet = |trace: &mut Trace| trace.ring.written() == written;
        let callers = (with(is_quiet) == Some(true)).then(census::stalled).flatten();
        with(|trace| {
            if trace.ring.written() != written {
                told = None;
            } else if callers != told {
                trace.ring.write(&Event::Stalled { callers });
                told = callers;
            }
            written = trace.ring.written();
        });
    }
}
