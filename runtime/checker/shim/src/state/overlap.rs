//! Programmatic dependent launch, by which a kernel starts before the kernel that it follows has ended.

use inflight_order::{Access, Point, Stream};
use rustc_hash::FxHashMap;

use super::{Info, Origin, Queue, State};
use crate::table::Word;

/// A chance for the next kernel of a stream to start early.
struct Opening {
    /// What that kernel follows in any case.
    early: Point,
    /// The stream as it stood when the chance came. Any other work on it ends the chance.
    full: Point,
    /// Whether the kernel takes the chance without an attribute of its own, as after a programmatic event.
    is_unasked: bool,
}

#[derive(Default)]
pub struct Overlaps {
    openings: FxHashMap<Stream, Opening>,
    /// The events that fire before their kernel ends, each with the work before that kernel and the work up to its end.
    events: FxHashMap<Word, (Point, Point)>,
}

impl Overlaps {
    pub fn forget_stream(&mut self, stream: Stream) {
        self.openings.remove(&stream);
    }

    pub fn forget_event(&mut self, event: Word) {
        self.events.remove(&event);
    }
}

impl State {
    /// The kernel that has just been queued, after `before`, lets a dependent one start early.
    pub fn open_stream(&mut self, queue: Queue, before: Point) {
        let full = self.order.stream_point(queue.stream);
        self.overlaps.openings.insert(queue.stream, Opening { early: before, full, is_unasked: false });
    }

    /// The same for the kernels that wait for `event`.
    pub fn open_event(&mut self, event: Word, queue: Queue, before: Point) {
        self.overlaps.events.insert(event, (before, self.order.stream_point(queue.stream)));
    }

    /// Call before the stream waits for an event that stands for `recorded`.
    pub(super) fn await_opening(&mut self, queue: Queue, event: Word, recorded: &Point) {
        let Some((before, after)) = self.overlaps.events.get(&event) else { return };
        // Otherwise the event has been recorded again since.
        if after.contains(recorded) && recorded.contains(after) {
            let mut early = self.order.stream_point(queue.stream);
            let mut full = early.clone();
            early.join(before);
            full.join(after);
            self.overlaps.openings.insert(queue.stream, Opening { early, full, is_unasked: true });
        }
    }

    /// All that the stream's next kernel is sure to follow, if that is less than the whole stream.
    pub fn take_opening(&mut self, queue: Queue, is_asked: bool) -> Option<Point> {
        let Opening { early, full, is_unasked } = self.overlaps.openings.remove(&queue.stream)?;
        ((is_asked || is_unasked) && full.contains(&self.order.stream_point(queue.stream))).then_some(early)
    }

    /// Adds what a kernel does before it waits for the kernel that it depends on.
    pub fn start_early(&mut self, origin: Origin, queue: Queue, after: Point, accesses: &[Access]) {
        let info = Info { context: queue.context, ..Info::new(origin, queue.lane) };
        let op = self.order.enqueue_after(after, queue.stream, info.site(), info);
        self.order.access(&op, accesses);
        self.order.stream_wait(queue.stream, op.point());
    }
}
