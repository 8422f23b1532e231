//! Streams and events by their handles, and the edges that they make.

use std::{
    cell::Cell,
    collections::VecDeque,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use inflight_order::{Context, Point, Site, Stream, StreamKind};
use inflight_protocol::log::{ChainId, Lane};
use rustc_hash::FxHashMap;

use super::{Awaited, Origin, State, graphs::Frontier};
use crate::{guard, table::Word};

/// How many streams have ended. While that stays the same, so does the meaning of each [`Name`].
#[unsafe(link_section = ".data.often")]
static REMOVALS: AtomicU64 = AtomicU64::new(0);

/// The stream of this name, if it is known. A thread's last answer is given again without the model's lock.
#[inline(always)]
pub fn find_queue(name: Name) -> Option<Queue> {
    thread_local!(static LAST: Cell<Option<(u64, Name, Queue)>> = const { Cell::new(None) });
    #[inline(never)]
    fn look_up(name: Name, removals: u64) -> Option<Queue> {
        super::with(|state| state.queues.get(name))?.inspect(|&queue| LAST.set(Some((removals, name, queue))))
    }
    let removals = REMOVALS.load(Ordering::Acquire);
    let last = LAST.get().filter(|last| (last.0, last.1) == (removals, name)).map(|(.., queue)| queue);
    last.or_else(|| look_up(name, removals))
}

/// What a stream handle means. The default streams have the same handle in every context and thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Legacy(Context),
    PerThread(Context, u64),
    Created(Word),
}

/// A stream, as the model, a report and the driver know it.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub stream: Stream,
    pub lane: Lane,
    pub context: Context,
    /// Never null, so that it means the same to every variant of a function.
    pub handle: Word,
}

/// The work that an event or a wait stands for.
#[derive(Clone)]
pub struct Snapshot {
    pub point: Point,
    pub of: Awaited,
}

enum Event {
    Recorded(Snapshot),
    Captured(Frontier),
}

#[derive(Default)]
pub struct Queues {
    streams: FxHashMap<Name, Queue>,
    events: FxHashMap<Word, Event>,
    numbered: u32,
    /// Where each stream was created, by its number, and the latest that have been destroyed.
    creations: FxHashMap<u32, ChainId>,
    destroyed: VecDeque<u32>,
}

impl Queues {
    pub fn get(&self, name: Name) -> Option<Queue> {
        self.streams.get(&name).copied()
    }

    pub fn note_creation(&mut self, queue: Queue, chain: ChainId) {
        if let Lane::Stream(number) = queue.lane {
            self.creations.insert(number, chain);
        }
    }

    pub fn creation(&self, lane: Lane) -> Option<(u32, ChainId)> {
        let Lane::Stream(number) = lane else { return None };
        Some((number, *self.creations.get(&number)?))
    }

    /// A stream's work may race after it is gone, so its name stays for a while.
    fn note_end(&mut self, queue: Queue) {
        const KEPT: usize = 1024;
        self.destroyed.extend(self.creation(queue.lane).map(|(number, _)| number));
        if self.destroyed.len() > KEPT {
            self.destroyed.pop_front().and_then(|oldest| self.creations.remove(&oldest));
        }
    }

    pub fn forget_event(&mut self, event: Word) {
        self.events.remove(&event);
    }

    pub fn record(&mut self, event: Word, snapshot: Snapshot) {
        self.events.insert(event, Event::Recorded(snapshot));
    }

    /// Whether a wait for the event changes nothing, as it is empty or was recorded on the waiting stream itself.
    pub fn adds_nothing(&self, event: Word, queue: Queue) -> bool {
        self.events
            .get(&event)
            .is_none_or(|event| matches!(event, Event::Recorded(it) if it.of == Awaited::Lane(queue.lane)))
    }

    /// `None` for an event that has never been recorded, which counts as complete.
    pub fn event(&self, event: Word) -> Option<Snapshot> {
        if let Event::Recorded(snapshot) = self.events.get(&event)? { Some(snapshot.clone()) } else { None }
    }
}

impl State {
    pub fn add_stream(&mut self, name: Name, handle: Word, context: Context, kind: StreamKind) -> Queue {
        let Queues { streams, numbered, .. } = &mut self.queues;
        *streams.entry(name).or_insert_with(|| {
            *numbered += u32::from(kind != StreamKind::Legacy);
            let lane = if kind == StreamKind::Legacy { Lane::DefaultStream } else { Lane::Stream(*numbered) };
            Queue { stream: self.order.create_stream(context, kind), lane, context, handle }
        })
    }

    pub fn remove_stream(&mut self, name: Name) {
        if let Some(queue) = self.queues.streams.remove(&name) {
            self.queues.note_end(queue);
            REMOVALS.fetch_add(1, Ordering::Release);
            self.overlaps.forget_stream(queue.stream);
            self.order.destroy_stream(queue.stream);
        }
    }

    pub fn remove_streams_if(&mut self, is_gone: impl Fn(Name, Queue) -> bool) {
        for (_, queue) in self.queues.streams.extract_if(|name, queue| is_gone(*name, *queue)) {
            REMOVALS.fetch_add(1, Ordering::Release);
            self.overlaps.forget_stream(queue.stream);
            self.order.destroy_stream(queue.stream);
        }
    }

    pub fn of_stream(&self, queue: Queue) -> Snapshot {
        Snapshot { point: self.order.stream_point(queue.stream), of: Awaited::Lane(queue.lane) }
    }

    /// All work so far, in every context.
    pub fn of_everything(&self) -> Snapshot {
        let mut point = Point::default();
        self.queues.streams.values().for_each(|queue| point.join(&self.order.stream_point(queue.stream)));
        Snapshot { point, of: Awaited::Everything }
    }

    pub fn record_event(&mut self, event: Word, queue: Queue) {
        let recorded = match self.graphs.frontier(queue) {
            Some(frontier) => Event::Captured(frontier.clone()),
            None => Event::Recorded(Snapshot { point: self.order.record(queue.stream), of: Awaited::Lane(queue.lane) }),
        };
        self.queues.events.insert(event, recorded);
        self.signal(event);
    }

    pub fn wait_for_event(&mut self, origin: Origin, queue: Queue, event: Word) {
        self.await_signal(event);
        match self.queues.events.get(&event) {
            Some(Event::Captured(frontier)) => self.graphs.follow(queue, frontier),
            Some(Event::Recorded(snapshot)) => {
                let Snapshot { point, of } = snapshot.clone();
                self.await_opening(queue, event, &point);
                self.order.stream_wait(queue.stream, &point);
                if of != Awaited::Lane(queue.lane) {
                    self.history.wait(self.order.now(), origin, queue.lane, of);
                }
            }
            None => {}
        }
    }

    /// Puts the later work of each stream after the present work of all.
    pub fn join(&mut self, queues: &[Queue]) {
        let mut point = Point::default();
        let frontiers: Vec<_> = queues.iter().filter_map(|&queue| self.graphs.frontier(queue).cloned()).collect();
        queues.iter().for_each(|queue| point.join(&self.order.record(queue.stream)));
        for &queue in queues {
            if self.graphs.frontier(queue).is_some() {
                frontiers.iter().for_each(|frontier| self.graphs.follow(queue, frontier));
            } else {
                self.order.stream_wait(queue.stream, &point);
            }
        }
    }

    /// Lets go of the work that has finished.
    pub(super) fn retire(&mut self) {
        guard::retire(&mut self.order);
        self.finish_shared();
    }

    /// The host knows that the work up to `point` has finished.
    pub fn host_reached(&mut self, point: &Point, wait: Option<(Site, u64)>) {
        self.order.host_wait(point, wait);
        self.retire();
    }

    /// The host has waited. `took` is given for a wait that the program could leave out.
    pub fn host_wait(&mut self, origin: Origin, snapshot: &Snapshot, took: Option<Duration>) {
        self.note_thread();
        self.host_reached(&snapshot.point, took.map(|took| (Site::from(origin.chain), took.as_nanos() as u64)));
        self.history.wait(self.order.now(), origin, Lane::Host, snapshot.of);
    }

    /// The host has waited in a call that CUDA does not promise to wait.
    pub fn unpromised_host_wait(&mut self, origin: Origin, snapshot: &Snapshot) {
        self.order.unpromised_host_wait(&snapshot.point);
        self.retire();
        self.history.wait(self.order.now(), origin, Lane::Host, snapshot.of);
    }
}
