//! The operations that have not run yet, and which of them goes next.

use std::{
    cmp::Reverse,
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Fault, Kind, Work};

/// New work is compared with at most this many operations of each other stream.
const RACE_WINDOW: usize = 64;

/// Names a stream.
pub type LaneId = usize;

pub type Tickets = SmallVec<[Ticket; 2]>;

/// Stands for one enqueued operation.
#[derive(Clone)]
pub struct Ticket(Arc<Entry>);

struct Entry {
    lane: LaneId,
    /// Its place among all operations, by the time of the call.
    order: u64,
    /// For the other lanes with work, the `order` of the last operation there that it waits for.
    follows: SmallVec<[(LaneId, u64); 2]>,
    ended: OnceLock<f64>,
}

impl Ticket {
    /// When the operation ended, on the simulated clock.
    pub fn ended(&self) -> Option<f64> {
        self.0.ended.get().copied()
    }

    /// Whether it comes after `other` on one lane, or is the same.
    pub fn follows(&self, other: &Self) -> bool {
        self.0.lane == other.0.lane && self.0.order >= other.0.order
    }

    pub fn is_done(&self) -> bool {
        self.ended().is_some()
    }
}

pub struct Operation {
    pub work: Work,
    /// Includes the operation before it on its lane.
    pub after: Tickets,
    pub enqueued: f64,
    pub fault: Fault,
}

#[derive(Default)]
struct Lane {
    operations: VecDeque<(Ticket, Operation)>,
    /// How many operations at the front something needs.
    wanted: usize,
}

#[derive(Default)]
pub struct Queue {
    /// None is empty.
    lanes: FxHashMap<LaneId, Lane>,
    issued: u64,
    /// These two also count operations that are running.
    pub len: usize,
    pub held_bytes: u64,
}

impl Queue {
    pub fn push(&mut self, lane: LaneId, operation: Operation) -> Ticket {
        self.issued += 1;
        self.len += 1;
        self.held_bytes += operation.work.held_bytes;
        let ticket = Ticket(Arc::new(Entry {
            lane,
            order: self.issued,
            follows: self.reach(lane, &operation.after),
            ended: OnceLock::new(),
        }));
        self.lanes.entry(lane).or_default().operations.push_back((ticket.clone(), operation));
        ticket
    }

    fn reach(&self, own: LaneId, after: &[Ticket]) -> SmallVec<[(LaneId, u64); 2]> {
        let unfinished = after.iter().filter(|ticket| !ticket.is_done()).map(|ticket| &*ticket.0);
        let places = unfinished.flat_map(|entry| entry.follows.iter().copied().chain([(entry.lane, entry.order)]));
        let mut places: SmallVec<_> =
            places.filter(|(lane, _)| *lane != own && self.lanes.contains_key(lane)).collect();
        places.sort_unstable_by_key(|&place| Reverse(place));
        places.dedup_by_key(|(lane, _)| *lane);
        places
    }

    /// Whether the newest operation races with one that is held back, so that it does harm by running now.
    pub fn races(&self, newest: &Ticket) -> bool {
        let Entry { lane: own, follows, .. } = &*newest.0;
        let Some((_, Operation { work, .. })) = self.lanes.get(own).and_then(|lane| lane.operations.back()) else {
            return false;
        };
        self.lanes.iter().filter(|(id, _)| *id != own).any(|(id, lane)| {
            let reached = follows.iter().find(|(lane, _)| lane == id).map_or(0, |&(_, order)| order);
            let unordered =
                lane.operations.range(lane.wanted..).rev().take_while(|(ticket, _)| ticket.0.order > reached);
            unordered.take(RACE_WINDOW).any(|(_, other)| {
                work.footprint()
                    .is_some_and(|own| other.work.footprint().is_some_and(|other| own.conflicts_with(other)))
            })
        })
    }

    /// Lets these operations run, with all that they wait for and nothing else. Says whether any was held back.
    pub fn want(&mut self, tickets: &[Ticket]) -> bool {
        let mut held_back = false;
        let mut open: Tickets = tickets.iter().filter(|ticket| !ticket.is_done()).cloned().collect();
        while let Some(goal) = open.pop() {
            let Some(lane) = self.lanes.get_mut(&goal.0.lane) else { continue };
            let needed = lane.operations.range(lane.wanted..).take_while(|(ticket, _)| ticket.0.order <= goal.0.order);
            for (_, operation) in needed {
                lane.wanted += 1;
                held_back = true;
                open.extend(operation.after.iter().filter(|other| other.0.lane != goal.0.lane).cloned());
            }
        }
        held_back
    }

    /// While nothing runs, a value that changes with each operation that is enqueued or ends.
    pub fn resting_at(&self) -> Option<(u64, usize)> {
        let waiting: usize = self.lanes.values().map(|lane| lane.operations.len()).sum();
        (waiting == self.len).then_some((self.issued, self.len))
    }

    /// Whether anything was held back.
    pub fn want_all(&mut self) -> bool {
        let mut held_back = false;
        for lane in self.lanes.values_mut() {
            held_back |= lane.wanted < lane.operations.len();
            lane.wanted = lane.operations.len();
        }
        held_back
    }

    /// Takes an operation that may run. The youngest goes first: of two that race, that is the order which the program
    /// does not expect.
    pub fn take_next(&mut self) -> Option<(Ticket, Operation)> {
        let ready = self.lanes.iter().filter_map(|(&id, lane)| {
            let (ticket, operation) = lane.operations.front()?;
            // For a free it is the early time that is unlucky.
            let due = lane.wanted > 0 || operation.work.is_nothing() || operation.work.kind == Kind::Free;
            (due && operation.after.iter().all(Ticket::is_done)).then_some((ticket.0.order, id))
        });
        let (_, id) = ready.max()?;
        let lane = self.lanes.get_mut(&id)?;
        let next = lane.operations.pop_front();
        lane.wanted = lane.wanted.saturating_sub(1);
        if lane.operations.is_empty() {
            self.lanes.remove(&id);
        }
        next
    }

    pub fn finish(&mut self, ticket: &Ticket, held_bytes: u64, ended: f64) {
        self.len -= 1;
        self.held_bytes -= held_bytes;
        ticket.0.ended.get_or_init(|| ended);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Random streams and waits: wanting one operation runs exactly those that it can reach, each after its own.
    #[test]
    fn runs_what_a_wait_needs_and_no_more() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut queue = Queue::default();
            let (mut tickets, mut edges) = (Vec::<Ticket>::new(), Vec::new());
            for index in 0..30 {
                let lane = random.usize(..4);
                let previous = tickets.iter().rposition(|ticket| ticket.0.lane == lane);
                let waited = (index > 0 && random.usize(..3) == 0).then(|| random.usize(..index));
                let earlier: Vec<usize> = previous.into_iter().chain(waited).collect();
                let after = earlier.iter().map(|&other| tickets[other].clone()).collect();
                let work = Work::new(Kind::Kernel, || Ok(()));
                tickets.push(queue.push(lane, Operation { work, after, enqueued: 0.0, fault: Fault::default() }));
                edges.push(earlier);
            }
            assert!(queue.take_next().is_none());

            let goal = random.usize(..tickets.len());
            let mut needed: Vec<bool> = (0..tickets.len()).map(|index| index == goal).collect();
            for index in (0..tickets.len()).rev() {
                for &other in &edges[index] {
                    needed[other] |= needed[index];
                }
            }
            queue.want(&tickets[goal..=goal]);
            while let Some((ticket, _)) = queue.take_next() {
                assert!(edges[ticket.0.order as usize - 1].iter().all(|&other| tickets[other].is_done()));
                queue.finish(&ticket, 0, 0.0);
            }
            assert_eq!(tickets.iter().map(Ticket::is_done).collect::<Vec<_>>(), needed, "seed {seed}");
        }
    }
}
