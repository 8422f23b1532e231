//! A series: launches on one stream, with nothing else between them.
//!
//! Every later wait and event covers all of a series or none of it. So a launch that touches what an earlier one from
//! its place in the series did adds nothing to the model, and is left out of it.

use std::sync::Arc;

use inflight_order::{Access, Stream};

use super::{Action, Op, Origin, Queue, State, sharing, work};
use crate::threads::View;

#[derive(Clone, Copy)]
pub struct Series {
    id: SeriesId,
    stream: Stream,
    /// The [turn](State::turn) of its last launch.
    turn: u64,
}

/// The turn of the first launch.
#[derive(Clone, Copy, PartialEq)]
pub struct SeriesId(u64);

impl State {
    /// The series that a launch on this stream belongs to.
    fn join_series(&mut self, queue: Queue) -> SeriesId {
        let going_on = self.series.filter(|series| series.stream == queue.stream && series.turn + 1 == self.turn);
        let id = going_on.map_or(SeriesId(self.turn), |series| series.id);
        self.series = Some(Series { id, stream: queue.stream, turn: self.turn });
        id
    }

    /// Whether a launch is still in the series of one like it.
    pub fn repeats(&mut self, queue: Queue, earlier: SeriesId) -> bool {
        self.join_series(queue) == earlier && self.view == View::Only
    }

    /// Adds a launch. Gives its series too, if the same launch may be left out of that from now on.
    pub fn launch(&mut self, origin: Origin, queue: Queue, accesses: &[Access]) -> Option<(Arc<Op>, Option<SeriesId>)> {
        let id = self.join_series(queue);
        let op = self.submit(origin, queue, Action::Touch(accesses.into()))?;
        // Each race is counted, and windows and other processes are told of each launch.
        let is_plain = !self.order.has_races() && !work::is_watched() && !sharing::is_sharing();
        let is_settled = is_plain && self.due.is_over(op.site);
        Some((op, is_settled.then_some(id)))
    }
}
