//! One word of memory, and when two accesses to it race.
//!
//! Two accesses race if they are by different threads that have passed equally many block barriers, with no warp
//! barrier between them if the threads share a warp, and one of them is a write. Atomics do not race with each other.
//! A shuffle or a vote orders no memory, but a read that has fed one is over before what comes after it.

use super::Operation;
use super::mask::WARP;

/// One thread's access.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub site: u16,
    /// Each block counts from a multiple of [`BLOCK_BARRIERS`].
    pub barriers: u32,
    pub warp_barriers: u16,
    /// Counts warp barriers, shuffles and votes.
    pub meetings: u16,
    pub thread: u16,
    pub operation: Operation,
    /// Whether it happens only for some input.
    pub unsure: bool,
    pub guessed: bool,
}

pub(super) const BLOCK_BARRIERS: u32 = 1 << 24;

impl Stamp {
    fn warp(self) -> usize {
        usize::from(self.thread) / WARP
    }

    pub fn block(self) -> usize {
        (self.barriers / BLOCK_BARRIERS) as usize
    }

    /// Two accesses that each depend on the input may exclude one another.
    #[inline]
    pub fn races_with(self, later: Self) -> bool {
        let is_ordered_in_warp = || match self.operation {
            Operation::Read => self.meetings != later.meetings,
            _ => self.warp_barriers != later.warp_barriers,
        };
        let is_unordered = match self.barriers == later.barriers {
            true => self.thread != later.thread && (self.warp() != later.warp() || !is_ordered_in_warp()),
            false => self.block() != later.block(),
        };
        is_unordered && self.operation.conflicts_with(later.operation) && !(self.unsure && later.unsure)
    }
}

/// Stands for many accesses of one kind: the latest, and one before it from as far away as there was.
#[derive(Clone, Copy, Default)]
struct Crowd([Option<Stamp>; 2]);

impl Crowd {
    #[inline]
    fn add(&mut self, stamp: Stamp) {
        let worth = |other: Option<Stamp>| match other {
            Some(other) if other.barriers == stamp.barriers => {
                1 + 4 * u8::from(!other.unsure)
                    + 2 * u8::from(other.warp() != stamp.warp())
                    + u8::from(other.thread != stamp.thread)
            }
            Some(other) if other.block() != stamp.block() => u8::MAX,
            _ => 0,
        };
        let [latest, before] = self.0;
        self.0 = [Some(stamp), if worth(latest) > worth(before) { latest } else { before }];
    }

    #[inline]
    fn rival(&self, stamp: Stamp) -> Option<Stamp> {
        let racing = |other: Option<Stamp>| other.filter(|other| other.races_with(stamp));
        racing(Some(self.0[0]?)).or_else(|| racing(self.0[1]))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Content {
    #[default]
    Unwritten,
    /// An integer of so many bytes.
    Known(i64, u8),
    /// Input from this global address.
    From(i64),
    Unknown,
}

impl Content {
    fn differs(self, other: Self) -> bool {
        self != other && self != Self::Unknown && other != Self::Unknown
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    write: Option<Stamp>,
    /// Threads from `write`'s up to this one all stored the same value.
    last_writer: u16,
    reads: Crowd,
    atomics: Crowd,
    content: Content,
    /// Whether a write that may not have happened has followed `write`.
    is_stale: bool,
}

impl Cell {
    pub fn is_written(&self) -> bool {
        self.content != Content::Unwritten || self.is_stale
    }

    pub fn value(&self, bytes: i64) -> Option<i64> {
        match self.content {
            Content::Known(word, stored) if !self.is_stale && i64::from(stored) == bytes => Some(word),
            _ => None,
        }
    }

    /// Notes a write that shows nothing.
    pub fn blur(&mut self) {
        self.is_stale = true;
    }

    /// An earlier access that would race with this one.
    pub fn rival(&self, stamp: Stamp) -> Option<Stamp> {
        self.reads.rival(stamp).or(self.atomics.rival(stamp)).or(self.write.filter(|write| write.races_with(stamp)))
    }

    /// Notes an access, and returns one that it races with.
    #[inline(always)]
    pub fn touch(&mut self, stamp: Stamp, content: Content) -> Option<Stamp> {
        match stamp.operation {
            Operation::Read => self.read(stamp),
            Operation::Write => self.write(stamp, content),
            Operation::Atomic => {
                self.atomics.add(stamp);
                self.blur();
                self.rival(stamp)
            }
        }
    }

    /// A thread that stored the value itself gets it back in any order.
    #[inline(always)]
    fn read(&mut self, stamp: Stamp) -> Option<Stamp> {
        self.reads.add(stamp);
        let wrote_too =
            |write: &Stamp| write.block() == stamp.block() && (write.thread..=self.last_writer).contains(&stamp.thread);
        self.write.filter(|write| write.races_with(stamp) && !wrote_too(write)).or_else(|| self.atomics.rival(stamp))
    }

    /// Storing the same value twice is harmless.
    fn write(&mut self, stamp: Stamp, content: Content) -> Option<Stamp> {
        let mut write = self.write.filter(|write| write.races_with(stamp));
        if let Some(same) = write.take_if(|_| !self.content.differs(content)) {
            let is_own_block = same.block() == stamp.block();
            self.write =
                Some(if is_own_block { Stamp { thread: same.thread.min(stamp.thread), ..same } } else { stamp });
            self.last_writer = self.last_writer.max(stamp.thread);
            self.content = content;
        } else if !(stamp.unsure && self.write.is_some_and(|old| !old.unsure && old.barriers == stamp.barriers)) {
            (self.write, self.last_writer, self.content) = (Some(stamp), stamp.thread, content);
        }
        self.is_stale = stamp.unsure;
        self.reads.rival(stamp).or_else(|| self.atomics.rival(stamp)).or(write)
    }
}
