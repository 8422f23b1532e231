//! The bounds of a run that correct programs meet too. They are counted, and fail nothing.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bounds {
    /// The allocations that have addresses of a freed block, so that a pointer into that looks valid.
    pub reused_addresses: u64,
    /// The accesses that one thread had waited for, and that were forgotten for the others.
    pub forgotten_accesses: u64,
    /// The accesses to memory that processes share which were not compared with the work of the others.
    pub unshared_accesses: u64,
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
            unshared_accesses: self.unshared_accesses.saturating_add(other.unshared_accesses),
            partly_matched: self.partly_matched.saturating_add(other.partly_matched),
            unmatched: self.unmatched.saturating_add(other.unmatched),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
