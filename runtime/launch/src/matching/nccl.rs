//! What a rank has sent through NCCL, and what it has waited to receive.

use rustc_hash::FxHashMap;

use super::job::Job;

/// Numbers of operations by their peer, or by `None` for those with all ranks.
#[derive(Default)]
pub(super) struct Counts(FxHashMap<Option<u32>, u64>);

impl Counts {
    pub fn add(&mut self, peer: Option<u32>) {
        *self.0.entry(peer).or_default() += 1;
    }

    fn with(&self, peer: Option<u32>) -> u64 {
        [None].into_iter().chain(peer.map(Some)).filter_map(|key| self.0.get(&key)).sum()
    }
}

#[derive(Default)]
pub(super) struct Nccl {
    /// In its communicators. It is not known before its first operation.
    pub rank: Option<u32>,
    pub given: Counts,
    pub needed: Counts,
    /// Whether it may have given more.
    pub is_uncounted: bool,
}

impl Job {
    /// A rank that has queued fewer operations than this one has waited for.
    pub fn nccl_debtor(&self, rank: u32) -> Option<u32> {
        let (own, all) = (&self.ranks[rank as usize].nccl, || self.ranks.iter().map(|rank| &rank.nccl));
        if all().any(|other| other.is_uncounted) {
            return None;
        }
        let owes = |other: &Nccl| other.given.with(own.rank) < own.needed.with(other.rank);
        // A peer that has made no call is one of those without a rank, and most likely the one with its number.
        let silent = || {
            let peer = own.needed.0.keys().flatten().filter(|&&peer| all().all(|it| it.rank != Some(peer))).min()?;
            let unranked = (0..).zip(all()).filter(|(_, other)| other.rank.is_none());
            unranked.map(|(index, _)| index).min_by_key(|index| index != peer)
        };
        all().position(owes).map(|index| index as u32).or_else(silent)
    }
}
