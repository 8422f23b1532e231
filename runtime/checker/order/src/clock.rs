//! Vector clocks.

use smallvec::SmallVec;

use crate::Op;

/// For each lane, the time of its last operation that is known to come first. Missing lanes are at 0.
#[derive(Debug, Default)]
pub(crate) struct Clock(SmallVec<[u64; 4]>);

impl Clone for Clock {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Clock {
    #[inline]
    pub fn get(&self, lane: usize) -> u64 {
        self.0.get(lane).copied().unwrap_or(0)
    }

    pub fn times(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().copied().enumerate()
    }

    #[inline]
    fn widen(&mut self, lanes: usize) {
        if self.0.len() < lanes {
            self.0.resize(lanes, 0);
        }
    }

    #[inline]
    fn reach(&mut self, lane: usize, time: u64) {
        self.widen(lane + 1);
        self.0[lane] = self.0[lane].max(time);
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        self.widen(other.0.len());
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = (*mine).max(*theirs);
        }
    }
}

/// A set of operations that holds all that precedes any of them, such as an event stands for.
#[derive(Clone, Debug, Default)]
pub struct Point {
    pub(crate) clock: Clock,
    /// The same without the program's explicit host waits. Empty unless waits are judged.
    pub(crate) unaided: Clock,
}

impl Point {
    #[inline]
    pub fn join(&mut self, other: &Self) {
        self.clock.join(&other.clock);
        self.unaided.join(&other.unaided);
    }

    pub fn covers<T>(&self, op: &Op<T>) -> bool {
        self.clock.get(op.lane) >= op.time()
    }

    /// Whether all of `other` is in this set.
    pub fn contains(&self, other: &Self) -> bool {
        other.clock.times().all(|(lane, time)| time <= self.clock.get(lane))
    }

    #[inline]
    pub(crate) fn reach(&mut self, lane: usize, time: u64, judging: bool) {
        self.clock.reach(lane, time);
        if judging {
            self.unaided.reach(lane, time);
        }
    }

    pub(crate) fn stop_at(&mut self, lane: usize, time: u64) {
        for clock in [&mut self.clock, &mut self.unaided] {
            clock.0.get_mut(lane).into_iter().for_each(|own| *own = time.min(*own));
        }
    }

    /// The clock by which an access is of no further interest.
    #[inline]
    pub(crate) fn settled(&self, judging: bool) -> &Clock {
        if judging { &self.unaided } else { &self.clock }
    }
}
