//! Keeps the time that the guard takes to a small share of the run. It takes no lock, so a signal handler may use it.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use crate::is_simulated;

/// A second of the run earns this share of a second.
const SHARE: u64 = 100;

/// What may be spent at once. The simulator is for tests, where finding a race matters more than speed.
const BURST_ON_GPU: Duration = Duration::from_millis(100);
const BURST_ON_SIMULATOR: Duration = Duration::from_secs(1);

/// Time that is spent is paid off by the passing of [`SHARE`] times as much.
pub struct Allowance {
    /// On the monotonic clock, in nanoseconds.
    paid_off: AtomicU64,
}

impl Allowance {
    pub const fn new() -> Self {
        Self { paid_off: AtomicU64::new(0) }
    }

    pub fn remains(&self) -> bool {
        let burst = if is_simulated() { BURST_ON_SIMULATOR } else { BURST_ON_GPU };
        self.paid_off.load(Relaxed) < now() + burst.as_nanos() as u64 * SHARE
    }

    pub fn spend(&self, time: Duration) {
        self.paid_off.fetch_max(now(), Relaxed);
        self.paid_off.fetch_add(time.as_nanos() as u64 * SHARE, Relaxed);
    }
}

/// The monotonic clock, in nanoseconds.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the function fills the structure in.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
