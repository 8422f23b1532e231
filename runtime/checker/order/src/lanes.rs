//! Lanes: sequences of operations of which each follows the one before. They are the components of a clock.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Access, Followers, Limit, Op, Point, Span,
    backlog::Backlog,
    limit::Reached,
    shadow::{Record, Shadow},
    summary::Repetition,
};

/// The lane of the host and of MPI.
pub(crate) const HOST: usize = 0;

struct Lane<T> {
    /// The time of its last operation.
    time: u64,
    shadow: Shadow<T>,
    /// The accesses that follow those of the shadow.
    backlog: Backlog<T>,
    repetitions: Vec<Repetition<T>>,
}

impl<T> Default for Lane<T> {
    fn default() -> Self {
        Self { time: 0, shadow: Shadow::default(), backlog: Backlog::default(), repetitions: Vec::new() }
    }
}

impl<T> Lane<T> {
    /// Moves the backlog into the shadow.
    fn index(&mut self) {
        self.backlog.drain(|record| {
            let op = record.op.clone();
            self.shadow.insert(record, |earlier| op.point.covers(earlier));
        });
    }
}

type Open<T> = BTreeMap<(usize, u64), Arc<Op<T>>>;

pub(crate) struct Lanes<T> {
    lanes: Vec<Lane<T>>,
    /// The operations whose accesses may come late, by lane and time. What they do not follow must be remembered.
    open: Open<T>,
    pub reached: Reached,
    /// How many lingering accesses have had to go.
    pub forgotten: u64,
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Self { lanes: vec![Lane::default()], open: BTreeMap::new(), reached: Reached::default(), forgotten: 0 }
    }
}

impl<T> Lanes<T> {
    pub fn size(&self) -> usize {
        self.open.len()
            + self
                .lanes
                .iter()
                .map(|lane| 1 + lane.shadow.len() + lane.backlog.len() + lane.repetitions.len())
                .sum::<usize>()
    }

    /// Puts a stream operation at `time`, after `point` and the host, and moves `point` past it. Returns its lane.
    pub fn append(&mut self, last: Option<usize>, point: &mut Point, host: &Point, time: u64, judging: bool) -> usize {
        point.join(host);
        let lane = self.choose(last, point, judging);
        self.tick(lane, time);
        point.reach(lane, time, judging);
        lane
    }

    /// A lane for a stream operation after `point`: any whose last operation it follows, best the stream's `last`.
    fn choose(&mut self, last: Option<usize>, point: &Point, judging: bool) -> usize {
        let candidates = HOST + 1..self.lanes.len();
        let is_free = |&lane: &usize| point.settled(judging).get(lane) >= self.lanes[lane].time;
        if let Some(lane) = last.into_iter().chain(candidates.clone()).find(is_free) {
            return lane;
        }
        match candidates.min_by_key(|&lane| self.lanes[lane].time) {
            Some(oldest) if self.lanes.len() > Limit::UnorderedStreams.value() => {
                self.reached.add(Limit::UnorderedStreams);
                oldest
            }
            _ => {
                self.lanes.push(Lane::default());
                self.lanes.len() - 1
            }
        }
    }

    /// Puts a new operation in the place of one on its lane that `host` covers, if nothing else needs that.
    pub fn house(&mut self, new: Op<T>, host: &Point) -> Arc<Op<T>> {
        if self.open.is_empty()
            && let Some(mut old) = self.lanes[new.lane].backlog.retire(host.clock.get(new.lane))
            && let Some(place) = Arc::get_mut(&mut old)
        {
            *place = new;
            return old;
        }
        Arc::new(new)
    }

    pub fn tick(&mut self, lane: usize, time: u64) {
        self.lanes[lane].time = time;
    }

    pub fn streams_precede(&self, point: &Point) -> bool {
        (HOST + 1..self.lanes.len()).all(|lane| point.clock.get(lane) >= self.lanes[lane].time)
    }

    pub fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn open(&mut self, op: &Arc<Op<T>>) {
        if self.open.len() == Limit::OpenOperations.value() {
            self.reached.add(Limit::OpenOperations);
            self.open.pop_first();
        }
        self.open.insert((op.lane, op.number), op.clone());
    }

    pub fn close(&mut self, op: &Op<T>) {
        self.open.remove(&(op.lane, op.number));
    }

    /// Visits the accesses near `span` on the lanes that `point` has not wholly settled, and those of requests.
    pub fn near(&mut self, point: &Point, judging: bool, span: Span, mut visit: impl FnMut(&Record<T>)) {
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            let settled = point.settled(judging).get(index);
            if index == HOST || settled < lane.time {
                if lane.backlog.may_be_near(span, settled) {
                    lane.index();
                }
                lane.shadow.near(span, &mut visit);
                let running = lane.repetitions.iter().filter(|repetition| !point.covers(&repetition.op));
                running.for_each(|repetition| repetition.near(span, &mut visit));
            }
        }
    }

    /// Of what `host` covers, the last `lingering` accesses stay.
    pub fn remember(
        &mut self,
        op: &Arc<Op<T>>,
        access: Access,
        generation: u64,
        host: &Point,
        lingering: usize,
        judging: bool,
    ) {
        let Self { lanes, open, .. } = self;
        // An open operation that only the later of two accesses follows could race with the earlier alone.
        let lies_between = |earlier: &Op<T>| {
            op.point.clock.times().filter(|&(lane, _)| lane != op.lane).any(|(lane, time)| {
                let known = earlier.point.clock.get(lane);
                known < time && open.range((lane, known + 1)..=(lane, time)).next().is_some()
            })
        };
        let lane = &mut lanes[op.lane];
        if op.lane != HOST && open.is_empty() && lingering == 0 && !judging {
            if !lane.backlog.has_room(host.clock.get(op.lane)) {
                lane.index();
            }
            lane.backlog.push(op, access, generation);
        } else {
            lane.index();
            let replaces = |earlier: &Op<T>| op.point.covers(earlier) && (open.is_empty() || !lies_between(earlier));
            lane.shadow.insert(Record { op: op.clone(), access, generation }, replaces);
        }
        self.sweep(op.lane, host, lingering, judging);
    }

    /// The last of the followers ends at `time`.
    pub fn follow(&mut self, leader: &Arc<Op<T>>, followers: Arc<dyn Followers<T>>, time: u64, host: &Point) {
        let (lane, horizon) = (&mut self.lanes[leader.lane], host.clock.get(leader.lane));
        // The memory of those that have ended serves the next while it is still cached.
        while lane.backlog.retire(horizon).is_some() {}
        lane.time = time;
        lane.backlog.push_followers(leader, followers, time);
        if !lane.backlog.has_room(horizon) {
            lane.index();
            self.sweep(leader.lane, host, 0, false);
        }
    }

    fn sweep(&mut self, lane: usize, host: &Point, lingering: usize, judging: bool) {
        let Self { lanes, open, reached, forgotten } = self;
        let shadow = &mut lanes[lane].shadow;
        let before = shadow.len();
        if shadow.needs_sweep() && shadow.sweep(horizon(open, host, lane, judging), lingering) {
            reached.add(Limit::UnfinishedAccesses);
        } else if lingering > 0 {
            *forgotten += (before - shadow.len()) as u64;
        }
    }

    /// Forgets the accesses that start within `span`.
    pub fn forget(&mut self, span: Span) {
        for lane in &mut self.lanes {
            if lane.backlog.may_be_near(span, 0) {
                lane.index();
            }
            lane.shadow.forget(span.start()..span.end());
        }
    }

    /// Remembers a repetition, unless it may race with what is in flight. Returns whether it did.
    ///
    /// One that `host` covers stays until `lingering` accesses of other such ones have followed it.
    pub fn repeat(&mut self, new: Repetition<T>, host: &Point, lingering: usize) -> bool {
        let Repetition { op, summary } = &new;
        let is_unordered = |other: &Op<T>| !op.point.covers(other);
        let may_race = |lane: &mut Lane<T>| {
            lane.index();
            let repeated = lane.repetitions.iter().filter(|other| is_unordered(&other.op));
            let own = lane.shadow.records().filter(|record| is_unordered(&record.op));
            own.chain(repeated.flat_map(|other| other.summary.records())).any(|record| summary.conflicts_with(record))
        };
        let is_running =
            |(index, lane): &(usize, &mut Lane<T>)| *index == HOST || op.point.clock.get(*index) < lane.time;
        if self.lanes.iter_mut().enumerate().filter(is_running).any(|(_, lane)| may_race(lane)) {
            return false;
        }
        let (horizon, can_replace) = (horizon(&self.open, host, op.lane, false), self.open.is_empty());
        let repetitions = &mut self.lanes[op.lane].repetitions;
        repetitions.retain(|old| !(can_replace && Arc::ptr_eq(&old.summary, summary)));
        let weight = |old: &Repetition<T>| if old.op.time() > horizon { 0 } else { old.summary.len().max(1) };
        let mut following: usize = repetitions.iter().map(weight).sum();
        repetitions.retain(|old| {
            following -= weight(old);
            let stays = weight(old) == 0 || following < lingering;
            if !stays && lingering > 0 {
                self.forgotten += weight(old) as u64;
            }
            stays
        });
        repetitions.push(new);
        true
    }
}

/// The time up to which a lane precedes every access that is still to come.
fn horizon<T>(open: &Open<T>, host: &Point, lane: usize, judging: bool) -> u64 {
    let points = open.values().map(|open| &open.point).chain([host]);
    points.map(|point| point.settled(judging).get(lane)).min().unwrap_or(0)
}
