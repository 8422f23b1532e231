//! What orders the transfers that one origin makes under locks, with each other and with those of other origins.

use inflight_protocol::{
    Span,
    log::LoggedAccess,
    window::{Clock, Side},
};
use rustc_hash::FxHashMap;

use super::series;

pub type LockedTransfer = (LoggedAccess, Vec<Span>, Side);

/// The transfers to one target since its last flush.
struct Unflushed {
    epoch: u32,
    /// It is logged only if a second one comes.
    first: Option<LockedTransfer>,
    /// Whether one of them brings data back, and so is complete once its own buffer is.
    fetches: bool,
}

#[derive(Default)]
pub struct Locks {
    /// Whether each is shared, by its target in the window's group, or by `None` for all.
    held: FxHashMap<Option<i32>, bool>,
    unflushed: FxHashMap<i32, Unflushed>,
    epochs: u32,
    /// Whether this rank may have learnt how far another has come since the last barrier.
    has_heard: bool,
}

impl Locks {
    pub fn are_held(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn lock(&mut self, target: Option<i32>, is_shared: bool) {
        self.held.insert(target, is_shared);
    }

    pub fn unlock(&mut self, target: Option<i32>) {
        self.held.remove(&target);
        self.flush(target);
    }

    pub fn flush(&mut self, target: Option<i32>) {
        self.unflushed.retain(|&other, _| target.is_some_and(|target| target != other));
    }

    pub fn is_fetching(&self) -> bool {
        self.unflushed.values().any(|unflushed| unflushed.fetches)
    }

    /// The data of a message or of a transfer may have come.
    pub fn hear(&mut self) {
        self.has_heard = true;
        self.unflushed.retain(|_, unflushed| !unflushed.fetches);
    }

    /// Others may wait for a lock that is held across the barrier.
    pub fn barrier(&mut self) {
        self.has_heard = self.held.values().any(|&is_shared| !is_shared);
    }

    /// Whether nothing can put a transfer to this target behind one that another origin has made since the last barrier.
    pub fn is_unguarded(&self, target: i32) -> bool {
        !self.has_heard && [Some(target), None].iter().any(|lock| self.held.get(lock) == Some(&true))
    }

    /// `origin` is this rank in the world.
    pub fn add(&mut self, (window, origin): (u64, u32), target: i32, transfer: LockedTransfer, fetches: bool) {
        let Some(unflushed) = self.unflushed.get_mut(&target) else {
            self.epochs = self.epochs.wrapping_add(1);
            self.unflushed.insert(target, Unflushed { epoch: self.epochs, first: Some(transfer), fetches });
            return;
        };
        unflushed.fetches |= fetches;
        for (access, bytes, side) in unflushed.first.take().into_iter().chain([transfer]) {
            series::add(window, (Clock::Flush(origin), unflushed.epoch), access, bytes, side);
        }
    }
}
