//! The library that is preloaded into a checked program.
//!
//! A hook forwards its call unchanged and tells [`state`] what the call reads, writes, starts or waits for. It does so
//! through a [`call::Call`], which knows the user's call chain and keeps the calls that a library makes on its own behalf
//! out of the model. Races go to the [`log`].
//!
//! What nearly every call runs lies together in the section `.text.often`, and what it reads in `.data.often`, as a large
//! program leaves little of either cached.
//!
//! No lock is held while a hooked function runs, and no panic leaves a hook: see [`fault`].

#![cfg(target_os = "linux")]
// The whole crate is the edge to C.
#![allow(unsafe_code)]

mod annotations;
mod bounds;
mod call;
mod chain;
mod coverage;
mod driver;
mod fault;
mod guard;
mod kernels;
mod libraries;
mod loader;
mod log;
mod mpi;
mod probe;
mod report;
mod state;
mod table;
mod threads;

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use inflight_protocol::options::{self, Device, Options};

/// The settings of this run; `None` if the shim was loaded without the launcher.
fn options() -> Option<&'static Options> {
    #[unsafe(link_section = ".data.often")]
    static OPTIONS: OnceLock<Option<Options>> = OnceLock::new();
    let complain = |error: &_| log::complain(&format!("cannot read `{}`: {error}", options::VARIABLE));
    OPTIONS.get_or_init(|| Options::from_env()?.inspect_err(complain).ok()).as_ref()
}

fn is_simulated() -> bool {
    options().is_some_and(|options| options.device == Device::Sim)
}

/// The calling thread's `pthread_t`, which is the address of the C library's record of it.
fn this_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Starts to fetch what lies at an address, if anything does, so that a later use need not wait for it.
#[inline(always)]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction changes nothing, and cannot fault.
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) _address as usize, options(nomem, nostack, preserves_flags));
    }
}

/// A panic under a lock has already stopped the checker, so poison adds nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
