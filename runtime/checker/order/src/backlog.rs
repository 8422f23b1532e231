//! A lane's latest accesses, in the order in which they came.
//!
//! The host waits for most work before anything unordered comes near its bytes. So an access goes into the
//! [`Shadow`](crate::shadow::Shadow), which costs far more, only once something does.

use std::{collections::VecDeque, iter::repeat_n, sync::Arc};

use crate::{Access, Op, Span, follower::Follower, shadow::Record};

const MOST_ACCESSES: usize = 1 << 12;

/// To index an access costs about as much as to look at it this often.
const LOOKS_PER_ACCESS: usize = 32;

pub(crate) struct Backlog<T> {
    ops: VecDeque<Entry<T>>,
    /// Each with the generation of its allocation.
    accesses: VecDeque<(Access, u64)>,
    /// How many accesses searches have looked at, less what those that are gone have made up for.
    looks: usize,
}

struct Entry<T> {
    op: Arc<Op<T>>,
    /// When it has ended, with its followers.
    time: u64,
    /// How many of the accesses are its own or theirs.
    count: usize,
    /// Each with its number, and how many accesses it has.
    followers: Vec<(Follower<T>, u64, usize)>,
}

impl<T> Entry<T> {
    fn of(op: &Arc<Op<T>>) -> Self {
        Self { op: op.clone(), time: op.time(), count: 0, followers: Vec::new() }
    }

    /// The operation of each access.
    fn into_ops(self) -> impl Iterator<Item = Arc<Op<T>>> {
        let Self { op, count, followers, .. } = self;
        let own = repeat_n(op.clone(), count - followers.iter().map(|&(.., count)| count).sum::<usize>());
        own.chain(followers.into_iter().flat_map(move |(it, number, count)| repeat_n(it.behind(&op, number), count)))
    }
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { ops: VecDeque::new(), accesses: VecDeque::new(), looks: 0 }
    }
}

impl<T> Backlog<T> {
    pub fn len(&self) -> usize {
        self.accesses.len()
    }

    /// Forgets the first operation if it ended by `horizon`, and gives it.
    pub fn retire(&mut self, horizon: u64) -> Option<Arc<Op<T>>> {
        self.ops.front().filter(|first| first.time <= horizon)?;
        let Entry { op, count, .. } = self.ops.pop_front()?;
        self.accesses.drain(..count);
        self.looks = self.looks.saturating_sub(LOOKS_PER_ACCESS * count);
        Some(op)
    }

    /// Whether it can take another access, if need be in the place of those that ended by `horizon`.
    pub fn has_room(&mut self, horizon: u64) -> bool {
        while self.len() >= MOST_ACCESSES && self.retire(horizon).is_some() {}
        self.len() < MOST_ACCESSES
    }

    pub fn push(&mut self, op: &Arc<Op<T>>, access: Access, generation: u64) {
        self.entry(op).count += 1;
        self.accesses.push_back((access, generation));
    }

    pub fn push_follower(&mut self, leader: &Arc<Op<T>>, new: Follower<T>, number: u64, accesses: &[(Access, u64)]) {
        let entry = self.entry(leader);
        (entry.time, entry.count) = (number, entry.count + accesses.len());
        entry.followers.push((new, number, accesses.len()));
        self.accesses.extend(accesses);
    }

    fn entry(&mut self, op: &Arc<Op<T>>) -> &mut Entry<T> {
        if self.ops.back().is_none_or(|last| !Arc::ptr_eq(&last.op, op)) {
            self.ops.push_back(Entry::of(op));
        }
        self.ops.back_mut().expect("there is an entry by now")
    }

    /// Whether an access after `time` may be near `span`. Once searches have cost more than an index, any may be.
    pub fn may_be_near(&mut self, span: Span, time: u64) -> bool {
        let ended: usize = self.ops.iter().take_while(|entry| entry.time <= time).map(|entry| entry.count).sum();
        self.looks += self.len();
        let is_near = |other: Span| other.start() < span.end() && span.start() < other.end();
        self.looks > LOOKS_PER_ACCESS * self.len()
            || self.accesses.range(ended..).any(|(access, _)| is_near(access.span))
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Record<T>> {
        self.looks = 0;
        let ops = self.ops.drain(..).flat_map(Entry::into_ops);
        self.accesses.drain(..).zip(ops).map(|((access, generation), op)| Record { op, access, generation })
    }
}
