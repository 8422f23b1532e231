//! Deals the blocks of a launch out to its workers.
//!
//! Each has a stretch of its own, so that it finds the same memory in its cache from launch to launch. When that is done it
//! goes on with what is left of the others.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Each stretch's first block that has not been taken, and its end.
pub struct Shares(Vec<(AtomicU64, u64)>);

impl Shares {
    pub fn new(blocks: Range<u64>, workers: u64) -> Self {
        let len = (blocks.end - blocks.start).div_ceil(workers);
        let start = |worker: u64| blocks.end.min(blocks.start.saturating_add(worker.saturating_mul(len)));
        Self((0..workers).map(|worker| (start(worker).into(), start(worker + 1))).collect())
    }

    /// The blocks for one worker. It takes ever fewer at a time, so that all end together.
    pub fn blocks(&self, worker: usize) -> impl Iterator<Item = u64> {
        let stretches = self.0.iter().cycle().skip(worker).take(self.0.len());
        stretches.flat_map(|(next, end)| std::iter::from_fn(|| take(next, *end)).flatten())
    }
}

fn take(next: &AtomicU64, end: u64) -> Option<Range<u64>> {
    let after = |start: u64| start + (end - start).div_ceil(4);
    let start = next.fetch_update(Relaxed, Relaxed, |start| (start < end).then(|| after(start))).ok()?;
    Some(start..after(start))
}
