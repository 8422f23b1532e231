//! A vector clock whose entries each hold on some paths.

use smallvec::SmallVec;

use super::Lane;
use crate::logic::Cond;

/// How many points of one lane a clock tells apart. Earlier ones merge into later ones, which only adds order.
const MAX_POINTS: usize = 6;
/// How many points of all lanes the clock of a stream or an event tells apart.
const MAX_TICKS: usize = 128;

/// A point whose condition takes more nodes than this counts on all paths, which only adds order too.
pub const MAX_NODES: usize = 96;

/// On `paths`, the operations of `lane` with a number below `end` come first, and so does all that was on the lane
/// before the function began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    pub lane: Lane,
    pub end: u32,
    pub paths: Cond,
}

/// Sorted by lane, and within a lane from the latest point to the earliest.
#[derive(Clone, Debug, Default)]
pub struct Clock(SmallVec<[Tick; 2]>);

impl Clock {
    pub fn ticks(&self) -> &[Tick] {
        &self.0
    }

    /// The paths on which operation `number` comes first, given which lanes it may be on.
    pub fn covers(&self, number: u32, is_on: impl Fn(Lane) -> bool) -> Cond {
        let ticks = self.0.iter().filter(|tick| tick.end > number && is_on(tick.lane));
        ticks.fold(Cond::NEVER, |any, tick| any | tick.paths)
    }

    /// Returns whether it is new.
    pub fn add(&mut self, tick: Tick) -> bool {
        let first = self.0.partition_point(|known| known.lane < tick.lane);
        let count = self.0[first..].iter().take_while(|known| known.lane == tick.lane).count();
        let later = self.0[first..first + count].iter().take_while(|known| known.end >= tick.end);
        let (at, covered) = later.fold((first, Cond::NEVER), |(at, any), known| (at + 1, any | known.paths));
        if tick.paths.implies(covered) {
            return false;
        }
        let mut end = first + count;
        for earlier in (at..end).rev() {
            if self.0[earlier].paths.implies(covered | tick.paths) {
                self.0.remove(earlier);
                end -= 1;
            }
        }
        if at > first && self.0[at - 1].end == tick.end {
            let both = self.0[at - 1].paths | tick.paths;
            self.0[at - 1].paths = if both.has_at_most(MAX_NODES) { both } else { Cond::ALWAYS };
        } else {
            self.0.insert(at, tick);
            if end - first == MAX_POINTS {
                let earliest = self.0.remove(end);
                self.0[end - 1].paths |= earliest.paths;
            }
        }
        true
    }

    /// Makes one point of all streams out of too many single ones, which only adds order.
    pub fn bound(&mut self) {
        if self.0.len() > MAX_TICKS {
            let end = self.0.iter().map(|tick| tick.end).max().unwrap_or(0);
            self.0.retain(|tick| matches!(tick.lane, Lane::Requests | Lane::Missing(_)));
            self.add(Tick { lane: Lane::Device, end, paths: Cond::ALWAYS });
        }
    }

    /// Forgets everything on `paths`.
    pub fn clear(&mut self, paths: Cond) {
        self.0.retain(|tick| {
            tick.paths &= !paths;
            tick.paths.is_possible()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::{Clock, Cond, Lane, MAX_POINTS, Tick};

    #[test]
    fn a_clock_covers_what_its_ticks_do_and_more_only_when_it_is_full() {
        let mut random = fastrand::Rng::with_seed(3);
        let flags = [(); 3].map(|()| Cond::fresh(false));
        for _ in 0..200 {
            let (mut clock, mut ticks) = (Clock::default(), Vec::new());
            for _ in 0..random.usize(1..12) {
                let paths =
                    flags.iter().fold(Cond::ALWAYS, |all, &it| all & [it, !it, Cond::ALWAYS][random.usize(..3)]);
                let tick = Tick { lane: Lane::Legacy(random.u32(0..2)), end: random.u32(0..9), paths };
                clock.add(tick);
                ticks.push(tick);
            }
            for (lane, number) in (0..2).flat_map(|lane| (0..9).map(move |number| (Lane::Legacy(lane), number))) {
                let own: Vec<_> = ticks.iter().filter(|tick| tick.lane == lane).collect();
                let exact = own.iter().filter(|tick| tick.end > number).fold(Cond::NEVER, |any, it| any | it.paths);
                assert!(exact.implies(clock.covers(number, |it| it == lane)));
                assert!(own.len() > MAX_POINTS || exact == clock.covers(number, |it| it == lane));
            }
        }
    }
}
