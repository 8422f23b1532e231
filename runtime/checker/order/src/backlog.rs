//! A lane's latest accesses, in the order in which they came.
//!
//! The host waits for most work before anything unordered comes near its bytes. So an access goes into the
//! [`Shadow`](crate::shadow::Shadow), which costs far more, only once something does.

use std::{collections::VecDeque, sync::Arc};

use crate::{Access, Followers, Op, Placed, Span, shadow::Record};

const MOST_ACCESSES: usize = 1 << 12;

/// For the [sizes](Followers::size) of all followers, which take less room and have cost less.
const MOST_FOLLOWING: usize = 1 << 16;

/// To index an access costs about as much as to look at it this often.
const LOOKS_PER_ACCESS: usize = 32;

pub(crate) struct Backlog<T> {
    ops: VecDeque<Entry<T>>,
    accesses: VecDeque<Placed>,
    /// The size of all followers.
    following: usize,
    /// How many accesses searches have looked at, less what those that are gone have made up for.
    looks: usize,
}

struct Entry<T> {
    op: Arc<Op<T>>,
    /// When it has ended, with its followers.
    time: u64,
    /// How many of the accesses are its own.
    count: usize,
    followers: Option<Arc<dyn Followers<T>>>,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { ops: VecDeque::new(), accesses: VecDeque::new(), following: 0, looks: 0 }
    }
}

impl<T> Backlog<T> {
    pub fn len(&self) -> usize {
        self.accesses.len() + self.following
    }

    /// Forgets the first operation if it ended by `horizon`, and gives it.
    pub fn retire(&mut self, horizon: u64) -> Option<Arc<Op<T>>> {
        self.ops.front().filter(|first| first.time <= horizon)?;
        let Entry { op, count, followers, .. } = self.ops.pop_front()?;
        let size = followers.map_or(0, |followers| followers.size());
        self.accesses.drain(..count);
        self.following -= size;
        self.looks = self.looks.saturating_sub(LOOKS_PER_ACCESS * (count + size));
        Some(op)
    }

    fn is_full(&self) -> bool {
        self.accesses.len() >= MOST_ACCESSES || self.following >= MOST_FOLLOWING
    }

    /// Whether it can take another access, if need be in the place of those that ended by `horizon`.
    pub fn has_room(&mut self, horizon: u64) -> bool {
        while self.is_full() && self.retire(horizon).is_some() {}
        !self.is_full()
    }

    pub fn push(&mut self, op: &Arc<Op<T>>, access: Access, generation: u64) {
        self.entry(op).count += 1;
        self.accesses.push_back((access, generation));
    }

    /// The last of them ends at `time`.
    pub fn push_followers(&mut self, leader: &Arc<Op<T>>, followers: Arc<dyn Followers<T>>, time: u64) {
        self.following += followers.size();
        self.ops.push_back(Entry { op: leader.clone(), time, count: 0, followers: Some(followers) });
    }

    fn entry(&mut self, op: &Arc<Op<T>>) -> &mut Entry<T> {
        if self.ops.back().is_none_or(|last| !Arc::ptr_eq(&last.op, op)) {
            self.ops.push_back(Entry { op: op.clone(), time: op.time(), count: 0, followers: None });
        }
        self.ops.back_mut().expect("there is an entry by now")
    }

    /// Whether an access after `time` may be near `span`. Once searches have cost more than an index, any may be.
    pub fn may_be_near(&mut self, span: Span, time: u64) -> bool {
        let ended: usize = self.ops.iter().take_while(|entry| entry.time <= time).map(|entry| entry.count).sum();
        self.looks += self.len();
        let mut followers = self.ops.iter().filter(|entry| entry.time > time).flat_map(|entry| &entry.followers);
        self.looks > LOOKS_PER_ACCESS * self.len()
            || self.accesses.range(ended..).any(|(access, _)| access.span.is_near(span))
            || self.following > 0 && followers.any(|followers| followers.are_near(span))
    }

    pub fn drain(&mut self, mut each: impl FnMut(Record<T>)) {
        (self.following, self.looks) = (0, 0);
        let mut record = |op: &Arc<Op<T>>, (access, generation)| each(Record { op: op.clone(), access, generation });
        for Entry { op, time, count, followers } in self.ops.drain(..) {
            self.accesses.drain(..count).for_each(|placed| record(&op, placed));
            let Some(followers) = followers else { continue };
            let mut number = time - followers.count() as u64;
            followers.for_each(&op.data, &mut |site, data, accesses| {
                number += 1;
                let follower = op.follower(number, site, data);
                accesses.iter().for_each(|&placed| record(&follower, placed));
            });
        }
    }
}
