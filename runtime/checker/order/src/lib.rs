//! The happens-before core: operations, waits and accesses go in, races come out.
//!
//! Two accesses race if they share a byte, at least one changes it, and no chain of edges leads from one to the other.
//! Freeing and stream-ordered allocation count as writes. Order is decided by vector clocks, with each access stamped
//! by one lane and one time as in FastTrack (Flanagan and Freund, 2009).
//!
//! Three things keep memory flat. Streams whose work is ordered share a lane, so clocks grow with how much runs at once.
//! Requests have no lane, as only the host completes them. An access is forgotten once the host has waited for it, as
//! all later work follows the host.
//!
//! What remains is bounded, and the caller is told of each [`Limit`] that a run reaches.

mod backlog;
mod churn;
mod clock;
mod detect;
mod follower;
mod lanes;
mod limit;
mod memory;
mod op;
mod race;
mod shadow;
mod streams;
mod summary;
mod threads;
mod waits;

use std::sync::Arc;

pub use clock::Point;
pub use follower::{Followers, Placed};
pub use inflight_protocol::Span;
pub use limit::Limit;
pub use memory::{Block, Memory};
pub use op::{Access, Actor, Mode, Op, Site, stand_in_site};
pub use race::{Fault, Race, Side};
pub use streams::{Context, Stream, StreamKind};
pub use summary::Summary;
pub use threads::SEATS;
pub use waits::WaitTotals;

/// The state of one process. `T` is whatever the caller wants to know about an operation when it races.
pub struct Order<T> {
    /// What the host has waited for: all its threads, or the calling one once they have clocks of their own.
    host: Point,
    threads: Option<threads::Threads>,
    lanes: lanes::Lanes<T>,
    streams: streams::Streams,
    blocks: memory::Blocks<T>,
    churn: churn::Churn,
    tally: race::Tally<T>,
    waits: Option<waits::Waits>,
    /// How many operations there have been.
    issued: u64,
    /// The value of `issued` at the host's last wait.
    last_wait: u64,
}

impl<T> Default for Order<T> {
    fn default() -> Self {
        Self {
            host: Point::default(),
            threads: None,
            lanes: lanes::Lanes::default(),
            streams: streams::Streams::default(),
            blocks: memory::Blocks::default(),
            churn: churn::Churn::default(),
            tally: race::Tally::default(),
            waits: None,
            issued: 0,
            last_wait: 0,
        }
    }
}

impl<T> Order<T> {
    /// An order that also works out which of the program's waits are needed.
    pub fn judging_waits() -> Self {
        Self { waits: Some(waits::Waits::default()), ..Self::default() }
    }

    pub fn create_stream(&mut self, context: Context, kind: StreamKind) -> Stream {
        self.streams.create(context, kind)
    }

    /// Forgets the stream. Its work still runs, and a wait for its context still covers that work.
    pub fn destroy_stream(&mut self, stream: Stream) {
        self.streams.destroy(stream);
    }

    /// From now on a wait for the context `into` covers the present work of `context`, which is about to end.
    pub fn merge_context(&mut self, context: Context, into: Context) {
        self.streams.merge_context(context, into);
    }

    /// Adds an operation to a stream, after all that the host has done and waited for.
    pub fn enqueue(&mut self, stream: Stream, site: Site, data: T) -> Arc<Op<T>> {
        let state = self.streams.advance(stream);
        self.issued += 1;
        let lane = self.lanes.append(state.lane, &mut state.point, &self.host, self.issued, self.waits.is_some());
        state.lane = Some(lane);
        let op = Op::new(Actor::Stream(stream), site, self.issued, lane, state.point.clone(), data);
        if self.threads.is_some() { Arc::new(op) } else { self.lanes.house(op, &self.host) }
    }

    /// Adds a graph's node, which was captured on `stream` but follows only `point` and the host.
    pub fn enqueue_after(&mut self, mut point: Point, stream: Stream, site: Site, data: T) -> Arc<Op<T>> {
        self.issued += 1;
        let lane = self.lanes.append(None, &mut point, &self.host, self.issued, self.waits.is_some());
        Arc::new(Op::new(Actor::Stream(stream), site, self.issued, lane, point, data))
    }

    /// An operation that follows all that is on the stream now, but precedes all that follows the earlier `place`. It
    /// stands for work that happened somewhere between the two.
    pub fn in_place_of(&mut self, place: &Op<T>, stream: Stream, data: T) -> Arc<Op<T>> {
        let mut point = self.streams.point(stream);
        point.join(&self.host);
        self.issued += 1;
        let op = Op::new(place.actor, place.site, self.issued, place.lane, point, data);
        op.finish(place.time());
        Arc::new(op)
    }

    /// Takes back an operation that the driver refused, so that nothing later races with it.
    pub fn cancel(&mut self, op: &Op<T>) {
        op.finish(0);
        self.lanes.close(op);
    }

    /// An operation of the host itself, of a blocking MPI call or of a request, which lasts until [`Self::complete`].
    pub fn begin(&mut self, actor: Actor, site: Site, data: T) -> Arc<Op<T>> {
        let now = self.tick_host();
        Arc::new(Op::new(actor, site, now, lanes::HOST, self.host.clone(), data))
    }

    pub fn complete(&mut self, request: &Op<T>) {
        request.finish(self.tick_host());
    }

    fn tick_host(&mut self) -> u64 {
        self.issued += 1;
        self.lanes.tick(lanes::HOST, self.issued);
        self.host.reach(lanes::HOST, self.issued, self.waits.is_some());
        self.issued
    }

    /// Says that more of the operation's accesses will be given after other operations have begun.
    pub fn open(&mut self, op: &Arc<Op<T>>) {
        self.lanes.open(op);
    }

    pub fn close(&mut self, op: &Op<T>) {
        self.lanes.close(op);
    }

    /// Records an event: the work now on the stream.
    pub fn record(&mut self, stream: Stream) -> Point {
        self.streams.advance(stream).point.clone()
    }

    /// What a wait for the stream would cover. Unlike [`Self::record`] this is no operation of the stream.
    pub fn stream_point(&self, stream: Stream) -> Point {
        self.streams.point(stream)
    }

    /// What a wait for the whole context would cover.
    pub fn context_point(&self, context: Context) -> Point {
        self.streams.context_point(context)
    }

    /// Puts the stream's later work after `point`.
    pub fn stream_wait(&mut self, stream: Stream, point: &Point) {
        self.streams.advance(stream).point.join(point);
    }

    /// Puts the later work of all the context's streams after `point`.
    pub fn context_wait(&mut self, context: Context, point: &Point) {
        self.streams.context_wait(context, point);
    }

    /// Puts all later operations after `point`. `site` names a wait that the program could leave out, and `nanos` is how
    /// long it took.
    pub fn host_wait(&mut self, point: &Point, site: Option<(Site, u64)>) {
        self.last_wait = self.issued;
        match (&mut self.waits, site) {
            (Some(waits), Some((site, nanos))) => {
                waits.add(site, nanos, &self.host.clock, &point.clock);
                self.host.clock.join(&point.clock);
            }
            _ => self.host.join(point),
        }
    }

    /// The same for a wait that drivers make although CUDA does not promise it. It makes no other wait redundant.
    pub fn unpromised_host_wait(&mut self, point: &Point) {
        self.last_wait = self.issued;
        self.host.clock.join(&point.clock);
    }

    /// Whether some thread has waited for the operation.
    pub fn is_finished(&self, op: &Op<T>) -> bool {
        threads::is_finished(&self.host, &self.threads, op)
    }

    /// Counts the wait that finished `op` as needed, for a reason that no later access shows.
    pub fn rely_on(&mut self, op: &Op<T>) {
        if let Some(waits) = &mut self.waits {
            waits.credit(op.lane, op.time(), self.host.clock.get(op.lane));
        }
    }

    pub fn wait_totals(&self) -> impl Iterator<Item = (Site, WaitTotals)> {
        self.waits.iter().flat_map(waits::Waits::totals)
    }

    pub fn has_races(&self) -> bool {
        self.tally.has_races()
    }

    /// The races since the last call.
    pub fn take_races(&mut self) -> Vec<Race<T>> {
        self.tally.take()
    }

    pub fn has_new_limits(&self) -> bool {
        !self.lanes.reached.new.is_empty()
    }

    /// The limits that have been reached for the first time since the last call.
    pub fn take_limits(&mut self) -> Vec<Limit> {
        std::mem::take(&mut self.lanes.reached.new)
    }

    /// How often each finding has happened, by its id.
    pub fn counts(&self) -> impl Iterator<Item = (u32, u64)> {
        self.tally.counts()
    }

    /// How many accesses have been forgotten that only some threads may have waited for.
    pub fn forgotten(&self) -> u64 {
        self.lanes.forgotten
    }

    /// The number of operations so far, which is the [`Op::number`] of the last.
    pub fn now(&self) -> u64 {
        self.issued
    }

    /// How many lanes, streams, allocations and accesses are remembered.
    pub fn size(&self) -> usize {
        self.lanes.size() + self.streams.len() + self.blocks.len()
    }
}
