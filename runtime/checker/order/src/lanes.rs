//! Lanes: sequences of operations of which each follows the one before. They are the components of a clock.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Access, Actor, Op, Point, Span,
    shadow::{Record, Shadow},
};

/// The lane of the host and of MPI.
pub(crate) const HOST: usize = 0;

/// When more work than this is unordered at once, the oldest is taken as finished.
const MAX_LANES: usize = 1024;

/// The oldest open operation is closed when there are more than this.
const MAX_OPEN: usize = 1 << 14;

struct Lane<T> {
    /// The time of its last operation.
    time: u64,
    shadow: Shadow<T>,
}

impl<T> Default for Lane<T> {
    fn default() -> Self {
        Self { time: 0, shadow: Shadow::default() }
    }
}

pub(crate) struct Lanes<T> {
    lanes: Vec<Lane<T>>,
    /// The operations whose accesses may come late, by lane and time. What they do not follow must be remembered.
    open: BTreeMap<(usize, u64), Arc<Op<T>>>,
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Self { lanes: vec![Lane::default()], open: BTreeMap::new() }
    }
}

impl<T> Lanes<T> {
    pub fn size(&self) -> usize {
        self.open.len() + self.lanes.iter().map(|lane| 1 + lane.shadow.len()).sum::<usize>()
    }

    /// Puts a stream operation at `time`, after `point` and the host, and moves `point` past it. Returns its lane.
    pub fn append(
        &mut self,
        last: Option<usize>,
        point: &mut Point,
        host: &mut Point,
        time: u64,
        judging: bool,
    ) -> usize {
        point.join(host);
        let lane = self.choose(last, point, host, judging);
        self.tick(lane, time);
        point.reach(lane, time, judging);
        lane
    }

    /// A lane for a stream operation after `point`: any whose last operation it follows, best the stream's `last`.
    fn choose(&mut self, last: Option<usize>, point: &mut Point, host: &mut Point, judging: bool) -> usize {
        let candidates = HOST + 1..self.lanes.len();
        let is_free = |&lane: &usize| point.settled(judging).get(lane) >= self.lanes[lane].time;
        if let Some(lane) = last.into_iter().chain(candidates.clone()).find(is_free) {
            return lane;
        }
        match candidates.min_by_key(|&lane| self.lanes[lane].time) {
            Some(oldest) if self.lanes.len() == MAX_LANES => {
                host.reach(oldest, self.lanes[oldest].time, judging);
                point.join(host);
                oldest
            }
            _ => {
                self.lanes.push(Lane::default());
                self.lanes.len() - 1
            }
        }
    }

    pub fn tick(&mut self, lane: usize, time: u64) {
        self.lanes[lane].time = time;
    }

    pub fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn open(&mut self, op: &Arc<Op<T>>) {
        if self.open.len() == MAX_OPEN {
            self.open.pop_first();
        }
        self.open.insert((op.lane, op.number), op.clone());
    }

    pub fn close(&mut self, op: &Op<T>) {
        self.open.remove(&(op.lane, op.number));
    }

    /// Visits the accesses near `span` on the lanes that `point` has not wholly settled, and those of requests.
    pub fn near(&self, point: &Point, judging: bool, span: Span, mut visit: impl FnMut(&Record<T>)) {
        for (index, lane) in self.lanes.iter().enumerate() {
            if index == HOST || point.settled(judging).get(index) < lane.time {
                lane.shadow.near(span, &mut visit);
            }
        }
    }

    pub fn remember(&mut self, op: &Arc<Op<T>>, access: Access, generation: u64, host: &Point, judging: bool) {
        let Self { lanes, open } = self;
        if matches!(op.actor, Actor::Host | Actor::Mpi) && open.is_empty() {
            return;
        }
        // An open operation that only the later of two accesses follows could race with the earlier alone.
        let lies_between = |earlier: &Op<T>| {
            op.point.clock.times().filter(|&(lane, _)| lane != op.lane).any(|(lane, time)| {
                let known = earlier.point.clock.get(lane);
                known < time && open.range((lane, known + 1)..=(lane, time)).next().is_some()
            })
        };
        let shadow = &mut lanes[op.lane].shadow;
        let record = Record { op: op.clone(), access, generation };
        shadow.insert(record, |earlier| op.point.covers(earlier) && (open.is_empty() || !lies_between(earlier)));
        if shadow.needs_sweep() {
            let points = open.values().map(|open| &open.point).chain([host]);
            shadow.sweep(points.map(|point| point.settled(judging).get(op.lane)).min().unwrap_or(0));
        }
    }
}
