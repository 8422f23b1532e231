//! The latest operations and waits, from which a finding gets its timeline and its nearest wait.

use std::{collections::VecDeque, sync::Arc};

use inflight_order::Followers;
use inflight_protocol::log::{Lane, Step, StepKind};

use super::{Op, Origin, noted::Noted};

const REMEMBERED: usize = 256;

/// A timeline shows this many steps before the earlier access, after it, and before the later one.
const AROUND: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    Lane(Lane),
    Everything,
}

#[derive(Clone, Copy)]
struct Entry {
    /// The operation's number, or for a wait that of the last operation before it.
    number: u64,
    origin: Origin,
    lane: Lane,
    awaited: Option<Awaited>,
}

enum Item {
    One(Entry),
    /// With the number of its first operation.
    Batch(u64, Lane, Arc<Noted>),
}

#[derive(Default)]
pub struct History {
    items: VecDeque<Item>,
    /// How many entries they stand for.
    len: usize,
}

impl Item {
    fn len(&self) -> usize {
        if let Self::Batch(.., noted) = self { noted.count() } else { 1 }
    }
}

impl Entry {
    fn of(op: &Op) -> Self {
        Self { number: op.number, origin: op.data.origin, lane: op.data.lane, awaited: None }
    }

    fn step(&self) -> Step {
        let kind = match self.awaited {
            None => StepKind::Work,
            Some(Awaited::Lane(lane)) => StepKind::Wait(vec![lane]),
            Some(Awaited::Everything) => StepKind::Wait(Vec::new()),
        };
        Step { chain: self.origin.chain, lane: self.lane, what: self.origin.what.into(), kind }
    }

    fn is_before(&self, op: &Op) -> bool {
        self.number < op.number
    }

    fn is_after(&self, op: &Op) -> bool {
        self.number > op.number || self.number == op.number && self.awaited.is_some()
    }
}

impl History {
    pub fn work(&mut self, op: &Op) {
        self.push(Item::One(Entry::of(op)));
    }

    pub(super) fn batch(&mut self, first: u64, lane: Lane, noted: Arc<Noted>) {
        self.push(Item::Batch(first, lane, noted));
    }

    pub fn wait(&mut self, number: u64, origin: Origin, lane: Lane, awaited: Awaited) {
        // A polling loop is one step.
        let is_same = |last: &Entry| (last.origin.chain, last.awaited) == (origin.chain, Some(awaited));
        if !matches!(self.items.back(), Some(Item::One(last)) if is_same(last)) {
            self.push(Item::One(Entry { number, origin, lane, awaited: Some(awaited) }));
        }
    }

    fn push(&mut self, item: Item) {
        self.len += item.len();
        while let Some(oldest) = self.items.front().map(Item::len).filter(|oldest| self.len - oldest >= REMEMBERED) {
            self.items.pop_front();
            self.len -= oldest;
        }
        self.items.push_back(item);
    }

    /// Oldest first.
    fn entries(&self) -> impl Iterator<Item = Entry> {
        let all = self.items.iter().flat_map(|item| {
            let (one, batch) = match item {
                Item::One(entry) => (Some(*entry), None),
                Item::Batch(first, lane, noted) => {
                    let entry = |(number, origin)| Entry { number, origin, lane: *lane, awaited: None };
                    (None, Some((*first..).zip(noted.origins()).map(entry)))
                }
            };
            one.into_iter().chain(batch.into_iter().flatten())
        });
        all.skip(self.len.saturating_sub(REMEMBERED))
    }

    pub fn timeline(&self, earlier: &Op, later: &Op) -> Vec<Step> {
        let before: Vec<_> = self.entries().filter(|entry| entry.is_before(earlier)).collect();
        let mut between: Vec<_> =
            self.entries().filter(|entry| entry.is_after(earlier) && entry.is_before(later)).collect();
        if between.len() > 2 * AROUND {
            between.drain(AROUND..between.len() - AROUND);
        }
        let marked = |op, kind| Step { kind, ..Entry::of(op).step() };
        let mut steps: Vec<_> =
            before[before.len().saturating_sub(AROUND)..].iter().map(|entry| entry.step()).collect();
        steps.push(marked(earlier, StepKind::Earlier));
        steps.extend(between.iter().map(Entry::step));
        steps.push(marked(later, StepKind::Later));
        steps
    }

    /// The wait that the author most likely thought would order a stream's operation before a later one.
    pub fn nearest_wait(&self, earlier: &Op, later: &Op) -> Option<Step> {
        earlier.actor.stream()?;
        let waiter = if later.actor.stream().is_some() { later.data.lane } else { Lane::Host };
        let merit = |entry: &Entry| {
            let awaited = entry.awaited.filter(|awaited| !matches!(awaited, Awaited::Lane(Lane::Request(_))))?;
            let right_work = [Awaited::Everything, Awaited::Lane(earlier.data.lane)].contains(&awaited);
            let checks = [entry.is_after(earlier), entry.lane == waiter, right_work];
            let passed = checks.into_iter().filter(|&passed| passed).count();
            (passed >= 2).then_some((passed, checks))
        };
        let waits = self.entries().filter(|entry| entry.is_before(later));
        waits
            .filter_map(|entry| Some((merit(&entry)?, entry)))
            .max_by_key(|(merit, _)| *merit)
            .map(|(_, entry)| entry.step())
    }
}
