//! The waits of the passes that a loop skips.
//!
//! A wait under `step == 50` shows only on the paths that jump to that very pass. Those that jump further have come by it
//! too, so it counts for all the work from before the jump.

use rustc_hash::FxHashMap;

use super::{Effects, check::RaceState};
use crate::{
    flow::Machine,
    logic::{Cond, Symbol},
    observed::Loss,
    source::Span,
};

/// The passes that a loop has skipped, and how much there was of everything before them.
pub(in crate::flow) struct Gap {
    pub length: Symbol,
    operations: u32,
    races: usize,
    exposed: usize,
}

impl Effects<'_, '_> {
    pub(in crate::flow) fn open_gap(&self, length: Symbol) -> Gap {
        let Machine { timeline, observed, devices, .. } = &*self.machine;
        Gap { length, operations: timeline.now(), races: observed.races.len(), exposed: devices.exposed.len() }
    }

    /// Which of a wait and a race in two passes after the gap comes first is not known, so that race becomes a loss at `place`.
    pub(in crate::flow) fn allow_for_skipped_waits(&mut self, gap: &Gap, place: Span) {
        let states = &self.machine.devices.race_states;
        let open: Vec<_> = (gap.races..states.len()).filter(|&at| self.is_unordered(&states[at])).collect();

        let Machine { symbols, timeline, devices, path, .. } = &mut *self.machine;
        let (mut is_kept, mut done) = (|test| !symbols.asks_about(test, gap.length), FxHashMap::default());
        let awaited = timeline.widen_waits(gap.operations, &mut |paths| match paths.simplified_within(*path) {
            Cond::ALWAYS | Cond::NEVER => Cond::NEVER,
            _ => *path & (paths & *path).projected(&mut is_kept, &mut done),
        });
        for access in devices.exposed[gap.exposed..].iter_mut().filter(|_| !awaited.is_empty()) {
            access.after =
                awaited.iter().filter(|it| !access.after.contains(it)).chain(&*access.after).copied().collect();
        }

        for at in open.into_iter().rev() {
            if !self.is_unordered(&self.machine.devices.race_states[at]) {
                self.machine.devices.race_states.remove(at);
                self.machine.observed.races.remove(at);
                self.machine.lose(place, Loss::Loop);
            }
        }
    }

    fn is_unordered(&self, race: &RaceState) -> bool {
        let timeline = &self.machine.timeline;
        timeline.pending().iter().find(|it| Some(it.number) == race.earlier).is_some_and(|earlier| {
            let is_ordered = race.streams.map_or(Cond::NEVER, |[later, _]| timeline.precedes(earlier, later));
            (race.paths & earlier.live).meets(!is_ordered)
        })
    }
}
