//! The bounds of a run that correct programs meet too. They are counted, and fail nothing.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bounds {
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
