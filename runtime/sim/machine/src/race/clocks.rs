//! Which accesses of a block each of its threads comes after.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Event, Stamp, Time};
use crate::lanes::{self, ALL, LANES, Mask};

/// Addresses share the clocks that are released to them, which bounds their memory and can only hide a race.
const SIGNALS: u64 = 509;

/// For each thread, a time before which its accesses are known. A missing entry is zero.
#[derive(Clone, Default)]
pub struct Clock(Rc<Vec<Time>>);

impl Clock {
    fn join(&mut self, other: &Self) {
        if self.0.is_empty() {
            *self = other.clone();
        } else if !other.0.is_empty() && !self.is(other) {
            Rc::make_mut(&mut self.0).iter_mut().zip(&*other.0).for_each(|(time, &other)| *time = other.max(*time));
        }
    }

    #[inline(always)]
    pub(super) fn covers(&self, stamp: Stamp) -> bool {
        self.0.get(usize::from(stamp.event.thread)).is_some_and(|&time| stamp.time < time)
    }

    fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0) || (self.0.is_empty() && other.0.is_empty())
    }
}

/// Barriers of the whole block or of a whole warp, which are nearly all, take one number each. Only the rest needs a
/// [`Clock`] for each thread.
pub struct Clocks {
    /// Advances at each synchronization.
    pub(super) now: Time,
    /// The time of the last barrier of the whole block.
    pub(super) epoch: Time,
    warp_epochs: Vec<Time>,
    /// By warp, the time of its last shuffle or vote.
    exchanges: Vec<Time>,
    /// By thread; empty until there is a need in this epoch.
    known: Vec<Clock>,
    signals: FxHashMap<u64, Clock>,
}

impl Clocks {
    pub fn new(warps: usize) -> Self {
        Self {
            now: 1,
            epoch: 1,
            warp_epochs: vec![0; warps],
            exchanges: vec![0; warps],
            known: Vec::new(),
            signals: FxHashMap::default(),
        }
    }

    /// Whether the access of `stamp` happened before `event`, which happens now.
    #[inline(always)]
    pub(super) fn precedes(&self, stamp: Stamp, event: Event) -> bool {
        stamp.time < self.epoch
            || stamp.event.thread == event.thread
            || (stamp.event.warp() == event.warp() && stamp.time < self.warp_epochs[event.warp()])
            || self.clock(event).is_some_and(|clock| clock.covers(stamp))
    }

    /// Whether `stamp` is a read of the same warp, whose lanes have exchanged values since. That orders no memory, but
    /// a warp waits for its loads when it uses them, and kernels that reduce in place rely on it.
    #[inline(always)]
    pub(super) fn has_delivered(&self, stamp: Stamp, event: Event) -> bool {
        !stamp.event.kind.writes() && stamp.event.warp() == event.warp() && stamp.time < self.exchanges[event.warp()]
    }

    pub fn exchange(&mut self, warp: usize) {
        self.exchanges[warp] = self.tick();
    }

    /// What the thread has learnt from anything but whole barriers.
    #[inline(always)]
    pub(super) fn clock(&self, event: Event) -> Option<&Clock> {
        self.known.get(usize::from(event.thread)).filter(|clock| !clock.0.is_empty())
    }

    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    pub fn synchronize_block(&mut self) {
        self.epoch = self.tick();
        self.known.clear();
        self.signals.clear();
    }

    pub fn synchronize_lanes(&mut self, warp: usize, mask: Mask) {
        if mask == ALL {
            self.warp_epochs[warp] = self.tick();
            let known = self.known.get(warp * LANES..(warp + 1) * LANES).unwrap_or_default();
            if known.iter().all(|clock| clock.is(&known[0])) {
                return;
            }
        }
        let mut clock = Clock::default();
        self.release(warp, mask, &mut clock);
        self.acquire(warp, mask, &clock);
    }

    /// Adds to `clock` all that the lanes have done or come after.
    pub fn release(&mut self, warp: usize, mask: Mask, clock: &mut Clock) {
        let now = self.tick();
        let mut last = &Clock::default();
        for known in lanes::each(mask).filter_map(|lane| self.known.get(warp * LANES + lane)) {
            if !known.is(last) {
                clock.join(known);
                last = known;
            }
        }
        let times = Rc::make_mut(&mut clock.0);
        times.resize(self.warp_epochs.len() * LANES, 0);
        for (lane, time) in times[warp * LANES..][..LANES].iter_mut().enumerate() {
            *time = if lanes::has(mask, lane) { now } else { self.warp_epochs[warp].max(*time) };
        }
    }

    /// Puts what the lanes do next after all that `clock` knows.
    pub fn acquire(&mut self, warp: usize, mask: Mask, clock: &Clock) {
        self.known.resize(self.warp_epochs.len() * LANES, Clock::default());
        let (mut before, mut after) = (Clock::default(), clock.clone());
        for lane in lanes::each(mask) {
            let known = &mut self.known[warp * LANES + lane];
            if !known.is(&before) {
                before = known.clone();
                after = clock.clone();
                after.join(known);
            }
            *known = after.clone();
        }
    }

    /// Notes that the lanes have written a lock or a flag.
    pub fn signal(&mut self, warp: usize, mask: Mask, address: u64) {
        let mut clock = self.signals.remove(&(address % SIGNALS)).unwrap_or_default();
        self.release(warp, mask, &mut clock);
        self.signals.insert(address % SIGNALS, clock);
    }

    /// Notes that the lanes have read a lock or a flag, and says whether any had been written.
    pub fn observe(&mut self, warp: usize, mask: Mask, address: u64) -> bool {
        self.signals.get(&(address % SIGNALS)).cloned().inspect(|clock| self.acquire(warp, mask, clock)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn barriers_still_order_after_billions_of_them() {
        let mut clocks = Clocks { now: u32::MAX.into(), ..Clocks::new(2) };
        let (stamp, other) =
            (Stamp { event: Event::default(), time: clocks.now }, Event { thread: 40, ..Event::default() });
        assert!(!clocks.precedes(stamp, other));
        clocks.synchronize_block();
        assert!(clocks.precedes(stamp, other));
    }
}
