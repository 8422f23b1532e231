//! Which work is still in flight, and what is ordered after it, on every path at once.
//!
//! A *lane* is a stream, an event, a request or the host. Each lane has a clock, which says what comes before its
//! present point, and on which paths. An operation stays *live* on the paths where the host has not waited for it.

mod access;
mod clock;

use std::{cell::OnceCell, rc::Rc};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::access::{
    AccessLength, KernelUse, ObjectId, Operation, QueuedKernel, SymbolicAccess, TracedSpan, Tracking,
};
use self::clock::{Clock, Tick};
use crate::{
    logic::{Cond, Symbol},
    source::Span,
};

/// The oldest operations are forgotten beyond this many.
const MAX_LIVE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    /// The legacy default stream of a device.
    Legacy(u32),
    /// A stream, an event or a request.
    Of(Symbol),
    /// The events that cudarc keeps for a slice. Pinned and unified memory has only the second.
    Reads(Symbol),
    Writes(Symbol),
    /// The default stream of whichever thread uses it.
    PerThread,
    /// All one-sided MPI calls.
    Windows,
    /// A stream or event that the lint has lost track of, which may be any.
    Lost,
    Host,
    /// In a clock: all streams.
    Device,
    /// In a clock: all requests.
    Requests,
    /// In a clock: the wait that the race with this number lacks.
    Missing(u32),
}

impl Lane {
    /// A device that is not known counts as the first.
    pub fn legacy_of(ordinal: Option<i64>) -> Self {
        Self::Legacy(ordinal.and_then(|ordinal| ordinal.try_into().ok()).unwrap_or(0))
    }
}

pub struct Pending {
    pub number: u32,
    pub operation: Operation,
    pub buffer_bits: u128,
    /// The paths on which it was issued.
    pub issued: Cond,
    pub live: Cond,
}

impl Pending {
    fn is_on_the_lane_of(&self, other: &Self) -> bool {
        (self.operation.lane, self.operation.is_request()) == (other.operation.lane, other.operation.is_request())
    }
}

#[derive(Default)]
struct LaneState {
    clock: Clock,
    /// The paths on which the host has waited for all of that clock, since it last changed.
    is_behind_host: Option<Cond>,
    has_work: bool,
    /// Whether it may have had work before the function began.
    is_outside: bool,
    /// Its place in `aliases`, once it has any.
    number: Option<usize>,
    /// For the other lanes, whether each may be this one under another name.
    aliases: Vec<bool>,
}

impl LaneState {
    fn may_be(&self, other: &Self) -> bool {
        other.number.is_some_and(|number| self.aliases.get(number) == Some(&true))
    }
}

#[derive(Default)]
pub struct Timeline {
    pending: Vec<Pending>,
    lanes: FxHashMap<Lane, LaneState>,
    /// The streams that are ordered with the legacy stream.
    blocking: Vec<Lane>,
    /// The streams and events that were ordered after anything. Few of a lane's aliases are.
    waiters: Vec<Lane>,
    /// The number of the assumption that the host's present wait rests on, if any.
    pub assumption: Option<usize>,
    /// For each lane that the host has waited for, the first such number, unless a wait was real.
    grounds: FxHashMap<Lane, Option<usize>>,
    /// How many lanes have aliases.
    aliased: usize,
    count: u32,
    /// The stream of all operations since there were last none, if they have had the same.
    only_stream: Option<Lane>,
    /// Rises whenever the host or a stream may have been ordered after anything new.
    version: u32,
    /// Where the operations were issued that ended on too many different paths.
    pub given_up: Vec<Span>,
}

impl Timeline {
    /// The number that the next operation gets.
    pub fn now(&self) -> u32 {
        self.count
    }

    pub fn pending(&self) -> &[Pending] {
        &self.pending
    }

    /// Whether all that is in flight is on this very stream, so that more work there races with nothing.
    pub fn has_nothing_beside(&self, stream: Option<Lane>) -> bool {
        self.pending.is_empty() || stream.is_some() && self.only_stream == stream
    }

    /// What is in flight, but not on this stream under any name.
    pub fn beside(&self, stream: Option<Lane>) -> impl Iterator<Item = &Pending> {
        let all = if self.has_nothing_beside(stream) { &[][..] } else { &self.pending };
        all.chunk_by(Pending::is_on_the_lane_of)
            .filter(move |run| !stream.is_some_and(|it| self.is_on(&run[0], it)))
            .flatten()
    }

    /// As long as this stays the same, so does [`Self::awaited_by`] for the host and for streams.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Notes that a lane was made out of sight.
    pub fn add_outside(&mut self, lane: Lane) {
        self.lanes.entry(lane).or_default().is_outside = true;
    }

    pub fn has_work(&self, lane: Lane) -> bool {
        self.lanes.get(&lane).is_some_and(|state| state.has_work)
    }

    pub fn is_outside(&self, lane: Lane) -> bool {
        self.lanes.get(&lane).is_some_and(|state| state.is_outside)
    }

    /// Notes that two lanes may be one. Whatever orders one of them then counts for both.
    pub fn add_alias(&mut self, a: Lane, b: Lane) {
        self.add_aliases(a, [b]);
    }

    pub fn add_aliases(&mut self, lane: Lane, others: impl IntoIterator<Item = Lane>) {
        self.set_aliases(lane, others, true);
    }

    fn set_aliases(&mut self, lane: Lane, others: impl IntoIterator<Item = Lane>, may_be_same: bool) {
        let mut number_of = |state: &mut LaneState| {
            self.aliased += usize::from(state.number.is_none());
            *state.number.get_or_insert(self.aliased - 1)
        };
        let set = |aliases: &mut Vec<bool>, at: usize| {
            aliases.resize(aliases.len().max(at + 1), false);
            aliases[at] = may_be_same;
        };
        let state = self.lanes.entry(lane).or_default();
        let (own, mut aliases) = (number_of(state), std::mem::take(&mut state.aliases));
        for other in others {
            let state = self.lanes.entry(other).or_default();
            set(&mut aliases, number_of(state));
            set(&mut state.aliases, own);
        }
        self.lanes.entry(lane).or_default().aliases = aliases;
    }

    /// Notes that two lanes are taken to differ after all.
    pub fn separate(&mut self, a: Lane, b: Lane) {
        self.set_aliases(a, [b], false);
    }

    pub fn may_be_same(&self, a: Lane, b: Lane) -> bool {
        a == b || a == Lane::Lost || b == Lane::Lost || self.are_aliases(a, b)
    }

    fn are_aliases(&self, a: Lane, b: Lane) -> bool {
        let state = self.lanes.get(&a).filter(|state| !state.aliases.is_empty());
        state.is_some_and(|state| self.lanes.get(&b).is_some_and(|other| state.may_be(other)))
    }

    /// Whether any lane that is surely not this one has had work.
    pub fn has_work_beside(&self, lane: Lane) -> bool {
        self.lanes.iter().any(|(other, state)| state.has_work && !self.may_be_same(lane, *other))
    }

    pub fn add_blocking(&mut self, stream: Lane) {
        if !self.blocking.contains(&stream) {
            self.blocking.push(stream);
        }
    }

    pub fn is_blocking(&self, stream: Lane) -> bool {
        self.blocking.contains(&stream)
    }

    /// What comes before the present point of `lane`, its own work included.
    fn ticks(&self, lane: Lane) -> SmallVec<[Tick; 8]> {
        self.ticks_of(&[lane], &mut |_, _| true)
    }

    /// The same for any of several lanes. They mostly share their aliases, whose clocks are read once, if they are `wanted`.
    fn ticks_of(&self, lanes: &[Lane], wanted: &mut dyn FnMut(Lane, &LaneState) -> bool) -> SmallVec<[Tick; 8]> {
        let now = |lane| Tick { lane, end: self.count, paths: Cond::ALWAYS };
        let (mut ticks, mut streams) = (SmallVec::new(), SmallVec::<[_; 4]>::new());
        for &lane in lanes {
            let state = self.lanes.get(&lane);
            match lane {
                Lane::Lost => ticks.push(now(Lane::Device)),
                Lane::Of(_) | Lane::Legacy(_) | Lane::Windows => {
                    let is_idle = matches!(lane, Lane::Of(_))
                        && state.is_none_or(|it| !it.has_work && !it.is_outside && it.aliases.is_empty());
                    ticks.extend((!is_idle).then(|| now(lane)));
                    streams.push((lane, state));
                }
                _ => ticks.extend_from_slice(state.map_or(&[], |state| state.clock.ticks())),
            }
        }
        for waiter in self.waiters.iter().filter(|_| !streams.is_empty()) {
            let other = &self.lanes[waiter];
            let is_alike = |(lane, state): &(Lane, Option<&LaneState>)| {
                lane == waiter || state.is_some_and(|state| state.may_be(other))
            };
            if (*waiter == Lane::Lost || streams.iter().any(is_alike)) && wanted(*waiter, other) {
                ticks.extend_from_slice(other.clock.ticks());
            }
        }
        merge_repeats(&mut ticks);
        ticks
    }

    /// Whether a tick on `lane` speaks of an operation.
    fn is_on(&self, pending: &Pending, lane: Lane) -> bool {
        pending.operation.lane.is_some_and(|own| match pending.operation.is_request() {
            true => own == lane,
            false => lane == Lane::Device || !matches!(lane, Lane::Missing(_)) && self.may_be_same(own, lane),
        })
    }

    fn covered(&self, ticks: &[Tick], pending: &Pending) -> Cond {
        let own = ticks.iter().filter(|tick| tick.end > pending.number && self.is_on(pending, tick.lane));
        own.fold(Cond::NEVER, |any, tick| any | tick.paths)
    }

    /// The paths on which an operation precedes `lane`.
    pub fn precedes(&self, pending: &Pending, lane: Lane) -> Cond {
        if self.is_on(pending, lane) { Cond::ALWAYS } else { self.covered(&self.ticks(lane), pending) }
    }

    /// Gives the paths on which an operation precedes any of `lanes`. Their clocks are read once.
    pub fn precedes_any<'t>(&'t self, lanes: &'t [Lane]) -> impl Fn(&Pending) -> Cond + 't {
        let ticks = OnceCell::new();
        move |pending| {
            let is_among = |lane: &Lane| match lane {
                Lane::Device | Lane::Requests => pending.operation.is_request() == (*lane == Lane::Requests),
                _ => self.is_on(pending, *lane),
            };
            match lanes.iter().any(is_among) {
                true => Cond::ALWAYS,
                false => self.covered(ticks.get_or_init(|| self.ticks_of(lanes, &mut |_, _| true)), pending),
            }
        }
    }

    /// The paths on which `lane` was made to follow an operation.
    pub fn is_waited_for_by(&self, pending: &Pending, lane: Lane) -> Cond {
        let state = self.lanes.get(&lane);
        state.map_or(Cond::NEVER, |state| state.clock.covers(pending.number, |on| self.is_on(pending, on)))
    }

    /// The lanes that `lane` has been ordered after, in any part, each with the paths on which that is so.
    pub fn awaited_by(&self, lane: Lane) -> impl Iterator<Item = (Lane, Cond)> {
        self.clock_of(lane).iter().map(|tick| (tick.lane, tick.paths))
    }

    pub fn clock_of(&self, lane: Lane) -> &[Tick] {
        self.lanes.get(&lane).map_or(&[], |state| state.clock.ticks())
    }

    /// The streams and events that were ordered after anything.
    pub fn waiters(&self) -> &[Lane] {
        &self.waiters
    }

    fn add(&mut self, waiter: Lane, tick: Tick) {
        if matches!(waiter, Lane::Of(_) | Lane::Legacy(_) | Lane::Lost) && !self.waiters.contains(&waiter) {
            self.waiters.push(waiter);
        }
        let LaneState { clock, is_behind_host, .. } = self.lanes.entry(waiter).or_default();
        if clock.add(tick) {
            *is_behind_host = None;
            self.version += u32::from(!matches!(waiter, Lane::Reads(_) | Lane::Writes(_)));
        }
        if waiter != Lane::Host {
            clock.bound();
        }
    }

    /// Later work on `stream` follows what precedes `other`.
    pub fn wait(&mut self, paths: Cond, stream: Lane, other: Lane) {
        // cudarc waits for a slice's events at every use, and mostly for the stream's own work.
        let is_routine = matches!(other, Lane::Reads(_) | Lane::Writes(_));
        for tick in self.ticks(other).into_iter().filter(|tick| paths.is_possible() && tick.lane != stream) {
            if !is_routine || !self.may_be_same(stream, tick.lane) {
                self.add(stream, Tick { paths: paths & tick.paths, ..tick });
            }
        }
    }

    /// Each of `waiters` follows all of `others`.
    pub fn wait_for_all(&mut self, paths: Cond, waiters: &[Lane], others: &[Lane]) {
        let ticks = self.ticks_of(others, &mut |_, _| true);
        for &waiter in waiters {
            let foreign = ticks.iter().filter(|tick| tick.lane != waiter);
            foreign.for_each(|tick| self.add(waiter, Tick { paths: paths & tick.paths, ..*tick }));
        }
    }

    /// Replaces what `event` stands for.
    pub fn record(&mut self, paths: Cond, event: Lane, stream: Lane) {
        if paths.is_possible() {
            self.enter(paths, stream);
            let ticks = self.ticks(stream);
            // An event that may be any of them replaces none for certain.
            self.lanes.entry(event).or_default().clock.clear(if event == Lane::Lost { Cond::NEVER } else { paths });
            ticks.into_iter().for_each(|tick| self.add(event, Tick { paths: paths & tick.paths, ..tick }));
        }
    }

    /// Whether [`Self::enter`] may order anything.
    pub fn brings_edges(&self, stream: Lane) -> bool {
        matches!(stream, Lane::Legacy(_)) && !self.blocking.is_empty() || self.is_blocking(stream)
    }

    /// Adds the edges between the legacy stream and blocking streams that any call on `stream` brings.
    pub fn enter(&mut self, paths: Cond, stream: Lane) {
        match stream {
            Lane::Legacy(_) => self.blocking.clone().into_iter().for_each(|other| self.wait(paths, stream, other)),
            _ if self.blocking.contains(&stream) => self.wait(paths, stream, Lane::Legacy(0)),
            _ => {}
        }
    }

    /// Returns the operation that had to be forgotten to make room, if any.
    pub fn push(&mut self, paths: Cond, lane: Lane, mut operation: Operation) -> Option<Operation> {
        let stream = Some(lane).filter(|_| !operation.is_request());
        self.only_stream = stream.filter(|_| self.has_nothing_beside(stream));
        // A summary brings the accesses of one call one by one.
        let is_same_call = |last: &mut Pending| {
            Rc::ptr_eq(&last.operation.site, &operation.site)
                && (last.number + 1, last.issued, last.live) == (self.count, paths, paths)
                && (last.operation.lane, last.operation.work) == (operation.lane, operation.work)
        };
        if let Some(mut last) = self.pending.pop_if(is_same_call) {
            last.operation.accesses.append(&mut operation.accesses);
            (operation, self.count) = (last.operation, last.number);
        }
        // What an older operation on the same lane would show, its repetition shows too.
        let (buffer_bits, mut next) = (operation.buffer_bits(), 0);
        while let Some(skipped) = self.pending[next..].iter().position(|old| old.buffer_bits & !buffer_bits == 0) {
            next += skipped;
            let old = &self.pending[next];
            match old.operation.is_repeated_by(&operation) && old.live.implies(paths) {
                true => drop(self.pending.remove(next)),
                false => next += 1,
            }
        }
        let forgotten = (self.pending.len() >= MAX_LIVE).then(|| self.pending.remove(0).operation);
        self.pending.push(Pending { number: self.count, operation, buffer_bits, issued: paths, live: paths });
        self.count += 1;
        self.note_work(lane);
        forgotten
    }

    pub fn note_work(&mut self, lane: Lane) {
        self.lanes.entry(lane).or_default().has_work = true;
    }

    /// Drops the accesses to a buffer that is freed on `paths`.
    pub fn retire(&mut self, paths: Cond, buffer: ObjectId) {
        for Pending { operation, live, buffer_bits, .. } in
            self.pending.iter_mut().filter(|it| it.buffer_bits & buffer.bit() != 0)
        {
            operation.accesses.retain(|access| access.buffer != buffer || !(*live & access.when).implies(paths));
            *buffer_bits = operation.buffer_bits();
        }
    }

    /// The host waits for `lane`. Returns whether that ordered anything.
    pub fn sync(&mut self, paths: Cond, lane: Lane) -> bool {
        self.sync_all(paths, &[lane])
    }

    pub fn sync_all(&mut self, paths: Cond, lanes: &[Lane]) -> bool {
        lanes.iter().for_each(|lane| self.enter(paths, *lane));
        let mut read = Vec::new();
        let ticks = self.ticks_of(lanes, &mut |lane, state| {
            let is_new = state.is_behind_host.is_none_or(|known| !paths.implies(known));
            read.extend(is_new.then_some(lane));
            is_new
        });
        read.into_iter().for_each(|lane| self.lanes.entry(lane).or_default().is_behind_host = Some(paths));
        ticks.iter().for_each(|tick| self.mark(paths & tick.paths, Lane::Host, tick.lane));
        // Operations in a row are mostly on one lane.
        let runs = self.pending.chunk_by(Pending::is_on_the_lane_of);
        let mut done = Vec::with_capacity(self.pending.len());
        for run in runs {
            let own: SmallVec<[_; 8]> = ticks.iter().filter(|tick| self.is_on(&run[0], tick.lane)).collect();
            let covered = |it: &Pending| {
                own.iter().filter(|tick| tick.end > it.number).fold(Cond::NEVER, |any, tick| any | tick.paths)
            };
            done.extend(run.iter().map(|pending| paths & covered(pending)));
        }
        let mut done = done.into_iter();
        self.settle(|_| done.next().unwrap_or(Cond::NEVER))
    }

    /// Notes that `waiter` follows `lane`, without ordering any operation.
    pub fn mark(&mut self, paths: Cond, waiter: Lane, lane: Lane) {
        if waiter == Lane::Host && paths.is_possible() {
            let ground = self.grounds.entry(lane).or_insert(self.assumption);
            *ground = self.assumption.and(*ground);
        }
        self.add(waiter, Tick { lane, end: 0, paths });
    }

    /// The number of the assumption, if the host's waits for `lane` were all assumed.
    pub fn assumption_for(&self, lane: Lane) -> Option<usize> {
        *self.grounds.get(&lane)?
    }

    /// Lets each wait count on the `wider` paths too, for the operations before `end`. Gives the lanes that gain by it.
    pub fn widen_waits(&mut self, end: u32, wider: &mut dyn FnMut(Cond) -> Cond) -> Vec<Lane> {
        let mut awaited = Vec::new();
        for waiter in self.waiters.clone().into_iter().chain([Lane::Host]) {
            let ticks = self.lanes.get(&waiter).map(|state| state.clock.clone()).unwrap_or_default();
            for tick in ticks.ticks().iter().filter(|tick| !matches!(tick.lane, Lane::Missing(_))) {
                let paths = wider(tick.paths);
                if !paths.implies(tick.paths) {
                    self.add(waiter, Tick { lane: tick.lane, end: tick.end.min(end), paths });
                    awaited.push(tick.lane);
                }
            }
        }
        self.settle(|it| if it.number < end { wider(it.issued & !it.live) } else { Cond::NEVER });
        awaited.sort_unstable();
        awaited.dedup();
        awaited
    }

    /// Takes nothing to have been issued on `paths`, so that they speak neither for a race nor against one.
    pub fn forget(&mut self, paths: Cond) {
        self.settle(|_| paths);
        self.pending.iter_mut().for_each(|pending| pending.issued &= !paths);
    }

    /// Ends each operation on the paths that `done` gives for it. Returns whether any was live there.
    pub fn settle(&mut self, mut done: impl FnMut(&Pending) -> Cond) -> bool {
        // Operations in a row mostly end on the same paths.
        let (mut has_changed, mut traceable) = (false, Cond::NEVER);
        self.pending.retain_mut(|pending| {
            let live = pending.live & !done(pending);
            has_changed |= live != pending.live;
            // An operation that ends on ever more intricate paths is taken to have ended.
            let is_traceable = live == pending.live || live == traceable || live.has_at_most(2 * clock::MAX_NODES);
            traceable = if is_traceable && live != pending.live { live } else { traceable };
            self.given_up.extend((live.is_possible() && !is_traceable).then(|| pending.operation.site.outermost()));
            pending.live = live;
            live.is_possible() && is_traceable
        });
        has_changed
    }
}

/// Makes one of the ticks that differ only in their paths.
fn merge_repeats(ticks: &mut SmallVec<[Tick; 8]>) {
    if ticks.spilled() {
        ticks.sort_unstable_by_key(|tick| (tick.lane, std::cmp::Reverse(tick.end)));
        ticks.dedup_by(|next, kept| {
            let is_repeat = (next.lane, next.end) == (kept.lane, kept.end);
            kept.paths |= if is_repeat { next.paths } else { Cond::NEVER };
            is_repeat || next.lane == kept.lane && kept.paths == Cond::ALWAYS
        });
    }
}
