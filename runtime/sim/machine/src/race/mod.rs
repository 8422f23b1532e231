//! Finds races between the threads of a launch by order, not by outcome.
//!
//! Two accesses by different threads of a block race if they overlap, their [`Kind`]s conflict, and no chain of
//! barriers, `__syncwarp`s, locks or flags leads from one to the other. Lanes of a warp are threads like any others.
//! In global memory, only a [`Handovers`] entry leads from one block to another.
//!
//! As in FastTrack (Flanagan and Freund, 2009), each cell keeps only its last write and a bounded number of other
//! accesses. So a race is never invented, but one among three or more readers and partial barriers can be missed.

mod clocks;
mod copies;
mod handover;
mod history;
mod shadow;

pub use clocks::{Clock, Clocks};
pub use copies::Copies;
pub use handover::{Handovers, Party};
pub use history::{BUDGET_BYTES, GlobalRace, History, LaneRun, Overlap, Viewpoint};
pub use shadow::Shadow;

use crate::program::Pc;

/// What an access promises about others that are not ordered with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Read,
    /// A plain read that decides a branch.
    Test,
    Write,
    /// `volatile` alone does not make a reduction within a warp safe, so this races with a volatile write.
    VolatileRead,
    /// A volatile read that may decide a branch. Between blocks it is taken for that of a flag.
    VolatileTest,
    VolatileWrite,
    /// A relaxed or acquiring load, or a volatile one that waits for a flag.
    AtomicRead,
    /// A relaxed or releasing store, or an atomic operation.
    AtomicWrite,
    /// A compare-and-swap. Its loop starts with a plain read whose value it verifies, so that read is no race.
    Swap,
    /// An atomic exchange, minimum, maximum, `and` or `or`. A test may skip one that would change nothing, so that is
    /// no race.
    Bound,
}

impl Kind {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Test | Self::VolatileRead | Self::VolatileTest | Self::AtomicRead)
    }

    fn is_store(self) -> bool {
        matches!(self, Self::Write | Self::VolatileWrite)
    }

    /// Plain reads are remembered apart from atomics and the like, as each kind races with the other and not with
    /// itself.
    fn class(self) -> usize {
        self.is_plain().into()
    }

    pub fn is_plain(self) -> bool {
        matches!(self, Self::Read | Self::Test | Self::Write)
    }

    #[inline(always)]
    fn conflicts(self, other: Self) -> bool {
        let spoils = |write, other| match write {
            Self::Write => true,
            Self::VolatileWrite => matches!(other, Self::Read | Self::Test | Self::VolatileRead | Self::VolatileTest),
            Self::AtomicWrite => matches!(other, Self::Read | Self::Test),
            Self::Bound => other == Self::Read,
            _ => false,
        };
        spoils(self, other) || spoils(other, self)
    }
}

/// One thread's access.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub pc: Pc,
    /// The thread's number in its block.
    pub thread: u16,
    pub kind: Kind,
}

impl Event {
    fn warp(self) -> usize {
        usize::from(self.thread) / crate::lanes::LANES
    }
}

/// Counts synchronizations. A long block has more than 32 bits can hold.
type Time = u64;

/// An access and its time. The default is before everything.
#[derive(Clone, Copy, Default)]
struct Stamp {
    event: Event,
    time: Time,
}
