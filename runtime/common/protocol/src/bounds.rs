//! The bounds of a run that correct programs meet too. They are counted, and fail nothing.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bounds {
    /// The simulated kernels in which a race between threads could have gone unseen.
    pub may_hide_race: u64,
    /// The simulated kernels and library calls in which a read of unwritten memory could have.
    pub may_hide_unwritten: u64,
    /// The places that launch a kernel with other arguments than pointers, whose types a run cannot see.
    pub untyped_launches: u64,
    /// The simulator's blocks of device memory, which the host can touch where a GPU's host would crash.
    pub open_blocks: u64,
    /// The simulated NCCL operations that only send, and so end without a wait for their receivers.
    pub eager_sends: u64,
    /// The allocations that have addresses of a freed block, so that a pointer into that looks valid.
    pub reused_addresses: u64,
    /// The accesses that one thread had waited for, and that were forgotten for the others.
    pub forgotten_accesses: u64,
    /// The host blocks of a process with threads, which only the loads and stores of the project's own Rust are held against.
    pub threaded_blocks: u64,
    /// The processes that gave a page a key while they had threads, each of which is watched only from its next call on.
    pub threaded_ranks: u64,
    /// The accesses to memory that processes share which were not compared with all that the others did.
    pub unshared_accesses: u64,
    /// The one-sided transfers that were not compared with all others, or with all of their target's work.
    pub loose_transfers: u64,
    /// The MPI calls of which only some arguments were compared with those of other ranks, and those of which none were.
    pub partly_matched: u64,
    pub unmatched: u64,
}

impl Bounds {
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            may_hide_race: self.may_hide_race.saturating_add(other.may_hide_race),
            may_hide_unwritten: self.may_hide_unwritten.saturating_add(other.may_hide_unwritten),
            untyped_launches: self.untyped_launches.saturating_add(other.untyped_launches),
            open_blocks: self.open_blocks.saturating_add(other.open_blocks),
            eager_sends: self.eager_sends.saturating_add(other.eager_sends),
            reused_addresses: self.reused_addresses.saturating_add(other.reused_addresses),
            forgotten_accesses: self.forgotten_accesses.saturating_add(other.forgotten_accesses),
            threaded_ranks: self.threaded_ranks.saturating_add(other.threaded_ranks),
            threaded_blocks: self.threaded_blocks.saturating_add(other.threaded_blocks),
            unshared_accesses: self.unshared_accesses.saturating_add(other.unshared_accesses),
            loose_transfers: self.loose_transfers.saturating_add(other.loose_transfers),
            partly_matched: self.partly_matched.saturating_add(other.partly_matched),
            unmatched: self.unmatched.saturating_add(other.unmatched),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
