//! A series: launches on one stream, with nothing else between them.
//!
//! Every later wait and event covers all of a series or none of it. So a launch that touches what an earlier one from
//! its place in the series did adds nothing to the model, and is left out of it.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use inflight_order::{Access, Stream};

use super::{Action, Op, Origin, Queue, State, sharing, work};
use crate::threads;

/// The number of the series that the model's last change belongs to, or else 0. Only the model's lock lets it change.
static GOING_ON: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub struct Series {
    /// That of its first operation.
    number: u64,
    stream: Stream,
}

impl Series {
    /// Whether a launch on this stream would be part of it. This takes no lock.
    #[inline]
    pub fn goes_on(self, queue: Queue) -> bool {
        self.stream == queue.stream && GOING_ON.load(Relaxed) == self.number && !threads::has_parted()
    }
}

impl State {
    /// Ends the series as the model's lock is taken, unless that is for its next launch.
    #[inline]
    pub(super) fn suspend_series(&mut self) {
        self.series = self.series.filter(|series| series.number == GOING_ON.load(Relaxed));
        GOING_ON.store(0, Relaxed);
    }

    /// Adds a launch. Gives its series too, if the same launch may be left out of that from now on.
    pub fn launch(&mut self, origin: Origin, queue: Queue, accesses: &[Access]) -> Option<(Arc<Op>, Option<Series>)> {
        let op = self.submit(origin, queue, Action::Touch(accesses.into()))?;
        let new = Series { number: op.number, stream: queue.stream };
        let series = *self.series.insert(self.series.filter(|series| series.stream == new.stream).unwrap_or(new));
        GOING_ON.store(series.number, Relaxed);
        // Each race is counted, and windows and other processes are told of each launch.
        let is_plain = !self.order.has_races() && !work::is_watched() && !sharing::is_sharing();
        let is_settled = is_plain && self.due.is_over(op.site);
        Some((op, is_settled.then_some(series)))
    }
}
