//! The guard's lock, which knows its owner.
//!
//! A signal handler or `free` may run on the thread that holds it, or on one that holds the heap's lock, for which the
//! owner may be waiting. So those only [try](Locked::try_new).

use std::{
    cell::UnsafeCell,
    ops::{Deref, DerefMut},
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
    thread,
};

use super::{Guard, allowance::now, gaps::Gap};
use crate::this_thread;

/// How long another thread may keep the lock before it is taken to be waiting for this one.
const PATIENCE_NANOS: u64 = 200_000_000;

struct Shared(UnsafeCell<Guard>);

// SAFETY: only a `Locked` reaches the guard.
unsafe impl Sync for Shared {}

static GUARD: Shared = Shared(UnsafeCell::new(Guard::new()));
static OWNER: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Locked(());

impl Locked {
    pub fn new() -> Self {
        while OWNER.compare_exchange(0, this_thread(), Acquire, Relaxed).is_err() {
            thread::yield_now();
        }
        Self(())
    }

    /// `None` if this thread holds the lock, or if another does not give it up.
    pub fn try_new() -> Option<Self> {
        let mut deadline = None;
        while let Err(owner) = OWNER.compare_exchange(0, this_thread(), Acquire, Relaxed) {
            if owner == this_thread() {
                return None;
            }
            if now() > *deadline.get_or_insert_with(|| now() + PATIENCE_NANOS) {
                Gap::BusyGuard.note();
                return None;
            }
            thread::yield_now();
        }
        Some(Self(()))
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        OWNER.store(0, Release);
    }
}

impl Deref for Locked {
    type Target = Guard;

    fn deref(&self) -> &Guard {
        // SAFETY: this thread holds the lock.
        unsafe { &*GUARD.0.get() }
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Guard {
        // SAFETY: this thread holds the lock.
        unsafe { &mut *GUARD.0.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_is_not_given_up_is_named_as_the_cause() {
        let _held = Locked::new();
        assert!(thread::spawn(|| Locked::try_new().is_none()).join().unwrap());
        assert!(Gap::BusyGuard.is_met() && !Gap::BusyPage.is_met());
    }
}
