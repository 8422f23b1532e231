//! The bounds on what the core remembers. Going over one can hide a race but never invents one.

/// A bound that a run has reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// New work is put behind the oldest unordered work.
    UnorderedStreams,
    /// A stream forgets the older half of its accesses.
    UnfinishedAccesses,
    /// The oldest operation whose accesses are still to come keeps nothing alive for them.
    OpenOperations,
}

impl Limit {
    pub const fn value(self) -> usize {
        match self {
            Self::UnorderedStreams => 1 << 12,
            Self::UnfinishedAccesses => 1 << 17,
            Self::OpenOperations => 1 << 14,
        }
    }
}

/// The limits that have been reached, and those of them that the caller has yet to hear of.
#[derive(Default)]
pub(crate) struct Reached {
    all: Vec<Limit>,
    pub new: Vec<Limit>,
}

impl Reached {
    pub fn add(&mut self, limit: Limit) {
        if !self.all.contains(&limit) {
            self.all.push(limit);
            self.new.push(limit);
        }
    }
}
