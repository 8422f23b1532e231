//! Loops: how many passes are run, and what stands for the rest.

use super::control::Exits;
use super::mask::Mask;
use super::number::{Number, Taint};
use super::strides::{self, Pass};
use super::{Aim, Block};
use crate::barriers::does_work;
use crate::syntax::{Loop, Usage};

/// After this many passes on a condition that is not known, all that a loop changes has become unknown too.
const UNSURE_PASSES: usize = 2;
/// Enough to come back to the first half of a double buffer.
const FEWEST_PASSES: usize = 3;
/// The fuel for a loop that touches no shared memory and has no barrier.
const IDLE_LOOP_FUEL: usize = 300;
/// The middle passes of a loop are left out if they would take more than this.
const LONG_LOOP_FUEL: usize = 4000;
/// The same for a loop that only reads.
const READING_LOOP_FUEL: usize = 200;

/// So many of a loop's passes are remembered.
const LONGEST_HISTORY: usize = 6;

/// How far a run has come.
#[derive(Clone, Copy)]
struct Tally {
    fuel: usize,
    writes: usize,
    barriers: usize,
}

impl<'a> Block<'a> {
    pub(super) fn repeat(&mut self, repeated: &'a Loop) {
        let usage = self.usage_of_loop(repeated);
        self.note_stride(repeated);
        if !self.skip_loop(usage) {
            self.loops += 1;
            self.passes(repeated, usage);
            self.loops -= 1;
        }
    }

    fn passes(&mut self, repeated: &'a Loop, usage: &Usage) {
        let (before, outer, signature) = (self.doubt, self.exits, self.shared.signature);
        let (start, events) = (self.tally(), self.events);
        let (mut done, mut unsure_passes, mut history) = (Mask::default(), 0, Vec::new());
        let mut whole_signature = signature;
        self.exits = Exits { returned: outer.returned, ..Exits::default() };
        for pass in 0.. {
            let condition = self.loop_condition(repeated, pass);
            let [stay, leave] = self.split(&condition);
            let unsure = stay & leave;
            unsure_passes += usize::from(!unsure.is_empty());
            done |= leave;
            self.active = if unsure_passes > UNSURE_PASSES { stay - unsure } else { stay };
            if self.active.is_empty() || !self.spend(1) {
                if pass == 0 && condition.taint.has(Taint::GUESS) {
                    self.skip_on_guess(&repeated.body);
                }
                break;
            }
            let is_idle = self.events == events;
            let (passes, allowance) = if is_idle { (1, IDLE_LOOP_FUEL) } else { (FEWEST_PASSES + 1, start.fuel / 8) };
            let repeats = strides::period(&history).is_some();
            if pass >= passes && start.fuel - self.fuel > allowance
                || repeats && start.fuel - self.fuel > LONG_LOOP_FUEL && pass > 2 * FEWEST_PASSES
            {
                if !is_idle && !repeats {
                    self.lose(repeated.condition.as_ref().map_or(self.position, |it| it.span), || {
                        "only the first passes of this loop are run".into()
                    });
                }
                self.abandon(repeated, usage, is_idle);
                done |= self.active;
                break;
            }
            self.add_doubt(unsure, condition.taint);
            self.doubt.splits_on_guess |= condition.varies() && condition.taint.has(Taint::GUESS);
            self.shared.signature = 0;
            self.pass(repeated);
            whole_signature = whole_signature.rotate_left(7) ^ self.shared.signature;
            if self.events != events && self.aim == Aim::SharedRaces && !self.active.is_empty() {
                history.push(Pass { signature: self.shared.signature, variables: self.changed_variables(usage) });
                if history.len() > LONGEST_HISTORY {
                    history.remove(0);
                }
                self.skip_middle(repeated, usage, &mut history, start);
            }
        }
        self.shared.signature = whole_signature;
        self.active = done | self.exits.broke;
        self.exits = Exits { returned: self.exits.returned, ..outer };
        self.settle(before, outer.all());
    }

    fn loop_condition(&mut self, repeated: &'a Loop, pass: usize) -> Number {
        let tested = repeated.condition.as_ref().filter(|_| pass > 0 || repeated.tests_first);
        let Some(condition) = tested.filter(|_| !self.active.is_empty()) else { return Number::boolean(true) };
        let events = self.events;
        let holds = self.condition(condition);
        // Waiting for another thread to change shared memory.
        if self.events != events && repeated.step.is_none() && !does_work(&repeated.body) {
            self.meet_lock(condition.span);
        }
        holds
    }

    fn pass(&mut self, repeated: &'a Loop) {
        let (before, exits_before) = (self.doubt, self.exits.all());
        self.statements(&repeated.body);
        self.active |= std::mem::take(&mut self.exits.continued);
        let taint = self.doubt.taint;
        self.settle(before, exits_before);
        if taint.has(Taint::GUESS) && !before.taint.has(Taint::GUESS) {
            self.add_doubt(Mask::default(), Taint::GUESS);
        }
        if let Some(step) = repeated.step.as_ref().filter(|_| !self.active.is_empty()) {
            self.value(step);
        }
    }

    /// Leaves a loop that would go on. The passes that are left out may write anything and hold a barrier.
    fn abandon(&mut self, repeated: &'a Loop, usage: &Usage, is_idle: bool) {
        self.footprint.is_exact &= is_idle;
        if !self.is_quiet(usage) {
            self.shared.blur(None);
            self.shared.meet(self.active, true);
            self.skip_on_guess(&repeated.body);
        }

        self.forget_changes(usage);
    }

    /// Goes on to the last passes if those before them would show nothing new: they repeat an earlier one, or only
    /// read, or the loop is long. In the last case they count as a barrier that has written anything.
    fn skip_middle(&mut self, repeated: &'a Loop, usage: &Usage, history: &mut Vec<Pass<'a>>, start: Tally) {
        let (now, passes) = (self.tally(), history.len());
        let (syncs, writes) = (now.barriers != start.barriers, now.writes != start.writes);
        let (period, most_fuel) = match strides::period(history) {
            Some(period) => (period, 0),
            None if passes >= FEWEST_PASSES && !syncs && !writes => (1, READING_LOOP_FUEL),
            None if passes > FEWEST_PASSES => (2, LONG_LOOP_FUEL),
            None => return,
        };
        let left = self.passes_left(repeated, usage, history).unwrap_or(0);
        let skipped = (left - 1) / period as i64 * period as i64;
        if skipped <= 0 || (skipped as usize).saturating_mul(start.fuel - now.fuel) / passes <= most_fuel {
            return;
        }
        self.leave_out(skipped, period, usage, history);
        if most_fuel == LONG_LOOP_FUEL {
            self.shared.blur(None);
            self.shared.meet(self.active, true);
            if syncs {
                self.assume_barrier();
            }
        }
        history.clear();
    }

    fn tally(&self) -> Tally {
        Tally { fuel: self.fuel, writes: self.shared.writes, barriers: self.shared.intervals }
    }
}
