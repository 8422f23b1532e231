//! Keeps the time that the guard takes to a small share of the run.

use std::time::{Duration, Instant};

/// What may be spent at once.
const BURST: Duration = Duration::from_millis(100);

/// A second of the run earns this share of a second.
const SHARE: u32 = 100;

/// Time that is spent is paid off by the passing of [`SHARE`] times as much.
pub struct Allowance {
    paid_off: Instant,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { paid_off: Instant::now() }
    }
}

impl Allowance {
    pub fn remains(&self) -> bool {
        self.paid_off < Instant::now() + BURST * SHARE
    }

    pub fn spend(&mut self, time: Duration) {
        self.paid_off = self.paid_off.max(Instant::now()) + time * SHARE;
    }
}
