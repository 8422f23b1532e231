//! Chooses the runs to try for one launch, and keeps the races that do not hang on a guess.
//!
//! What is not known of a launch is tried in several ways. Only the runs that fit the kernel best have a say (see
//! [`Fit`]), and each of them that makes the two accesses must show the race.

use super::shapes;
use crate::run::{Aim, Conflict, Fit, Instance, MAX_THREADS, Outcome, Scenario, WARP, run};
use crate::syntax::Function;
use crate::traits::Traits;
use crate::unit::Unit;

/// The work that one run may take.
const RUN_FUEL: usize = 300_000;
/// The work after which a kernel that has shown no race is left alone, if its block's shape is not known.
const SEARCH_FUEL: usize = 40_000;
/// How many of the values that a kernel tests its parameters for are tried.
const MOST_HINTS: usize = 3;

/// A run whose conflicts have stood up to the other guesses of the arguments.
pub(super) struct Witness {
    pub block: [u32; 3],
    pub outcome: Outcome,
    /// Whether it took smaller arguments to fit or to be clean. They leave threads idle, and then any shape fits.
    is_small: bool,
}

impl Fit {
    fn is_plausible(self) -> bool {
        self.in_bounds && self.touches_shared && self.apart && self.initialized
    }

    /// How far a run is to be believed, whatever share of the arrays it uses.
    fn rank(self) -> Self {
        Self { fills: true, ..self }
    }
}

pub(super) fn threads(block: [u32; 3]) -> usize {
    block.into_iter().fold(1, |threads: usize, length| threads.saturating_mul(length as usize))
}

pub(super) fn is_legal(block: [u32; 3]) -> bool {
    (2..=MAX_THREADS).contains(&threads(block))
}

pub(super) fn large_guess(block: [u32; 3]) -> i64 {
    4 * threads(block).max(64) as i64
}

pub(super) struct Search<'a> {
    pub unit: &'a Unit,
    pub kernel: &'a Function,
    pub traits: Traits,
    pub spent: usize,
}

impl<'a> Search<'a> {
    /// The run that is believed, with its races. If it has none, the values that the kernel singles out are tried.
    pub fn witness(&mut self, instance: &Instance<'a>) -> Option<Witness> {
        let first = self.without_hints(instance)?;
        let mut hinted = instance.clone();
        for &(position, value) in first.outcome.hints.iter().take(MOST_HINTS) {
            if !first.outcome.conflicts.is_empty() || self.spent > SEARCH_FUEL {
                break;
            }
            hinted = hinted.with_argument(position, value);
            let witness = self.without_hints(&hinted).filter(|witness| witness.outcome.fit.is_plausible());
            if let Some(witness) = witness.filter(|witness| !witness.outcome.conflicts.is_empty()) {
                return Some(witness);
            }
        }
        Some(first)
    }

    fn without_hints(&mut self, instance: &Instance<'a>) -> Option<Witness> {
        match instance.block {
            [Some(x), Some(y), Some(z)] => is_legal([x, y, z]).then(|| self.with_block(instance, [x, y, z], false)),
            _ => self.over_blocks(instance),
        }
    }

    /// Runs the first block. If that leaves shared memory alone, the last along some axis may have another job.
    fn with_block(&mut self, instance: &Instance<'a>, block: [u32; 3], block_is_guess: bool) -> Witness {
        let first = self.over_guesses(instance, block, block_is_guess, [0; 3]);
        let Outcome { fit, loss, .. } = &first.outcome;
        if fit.touches_shared || !fit.in_bounds || loss.is_some() {
            return first;
        }
        let axes = self.traits.block_axes;
        let last =
            |axis: usize| instance.grid[axis].map_or(large_guess(block) as u32, |blocks| blocks.saturating_sub(1));
        let indices = (0..3)
            .filter(|&axis| axes[axis])
            .map(|axis| std::array::from_fn(|at| if at == axis { last(axis) } else { 0 }));
        let mut others =
            indices.filter(|index| *index != [0; 3]).map(|it| self.over_guesses(instance, block, block_is_guess, it));
        others.find(|other| other.outcome.fit.is_plausible()).unwrap_or(first)
    }

    /// Tries arguments that are far above the block's size, equal to it, and small.
    fn over_guesses(
        &mut self,
        instance: &Instance<'a>,
        block: [u32; 3],
        block_is_guess: bool,
        index: [u32; 3],
    ) -> Witness {
        let size = threads(block) as i64;
        let mut attempt = |guess| {
            let (blocks, aim) = (&[index], Aim::SharedRaces);
            let scenario = Scenario { instance, block, block_is_guess, blocks, aim, guess, fuel: RUN_FUEL };
            let outcome = run(self.unit, self.kernel, scenario);
            self.spent += outcome.fuel_spent;
            Witness { block, outcome, is_small: guess <= size }
        };
        let mut best = attempt(large_guess(block));
        for guess in [size, 4] {
            let is_too_wide = best.outcome.stride.is_some_and(|stride| i64::from(stride) < size);
            if !best.outcome.used_guess || is_too_wide || best.is_settled() {
                break;
            }
            let next = attempt(guess);
            if next.outcome.fit.rank() > best.outcome.fit.rank() {
                best = next;
            } else if next.outcome.fit.rank() == best.outcome.fit.rank() && !best.fits_exactly(&next) {
                let before = best.outcome.conflicts.len();
                best.retain(|own, conflict| !conflict.guessed || !next.refutes(own, conflict));
                best.is_small |= before > 0 && best.outcome.conflicts.is_empty();
            }
        }
        // Where no guess fits, the guesses are to blame.
        if !best.outcome.fit.in_bounds {
            best.retain(|_, conflict| !conflict.guessed);
        }
        best
    }

    fn over_blocks(&mut self, instance: &Instance<'a>) -> Option<Witness> {
        let (traits, most) = (self.traits, instance.most_threads(self.unit, self.kernel));
        let mut shapes = shapes::Shapes::usual(traits.dimensions, instance.block, most);
        let mut witnesses = Vec::<Witness>::new();
        while let Some(block) = shapes.get(witnesses.len()) {
            let mut witness = self.with_block(instance, block, true);
            let fit = witness.outcome.fit;
            let is_outranked = !fit.fills && witnesses.iter().any(|other| other.outcome.fit > fit);
            let is_open = |other: &Witness| {
                let stands = |conflict| !witness.refutes(other, conflict);
                other.outcome.fit.is_plausible() && other.outcome.conflicts.iter().any(stands)
            };
            let is_clean = witness.outcome.conflicts.is_empty() && !witnesses.iter().any(is_open);
            // A run that follows no access does no better in another shape.
            let is_blind =
                !fit.touches_shared && fit.in_bounds && (witness.outcome.loss.is_some() || witnesses.len() > 1);
            if is_clean && (is_blind || fit.is_plausible() && witness.has_a_say(traits) && !is_outranked) {
                return Some(witness);
            }
            if witnesses.is_empty() {
                shapes.add_from_lengths(&witness.outcome.lengths);
                let line = witness.outcome.stride.filter(|_| traits.dimensions == 1);
                line.into_iter().for_each(|threads| shapes.promote([threads, 1, 1], 1));
            }
            let so_far = || witnesses.iter().chain([&witness]);
            let patience = SEARCH_FUEL / if so_far().any(|it| it.outcome.fit.is_plausible()) { 8 } else { 2 };
            let is_quiet = witnesses.len() >= 2
                && self.spent > patience
                && so_far().all(|it| it.outcome.conflicts.is_empty() && it.outcome.fit.in_bounds);
            if (self.spent > SEARCH_FUEL || is_quiet) && !so_far().any(Witness::is_promising) {
                witness.outcome.conflicts.clear();
                witnesses.iter_mut().for_each(|other| other.outcome.conflicts.clear());
                return witnesses.into_iter().chain([witness]).max_by_key(|it| it.outcome.fit);
            }
            witnesses.push(witness);
        }
        agreed(witnesses, traits)
    }
}

impl Witness {
    pub fn retain(&mut self, keep: impl Fn(&Self, &Conflict) -> bool) {
        let kept = self.outcome.conflicts.iter().filter(|conflict| keep(self, conflict));
        self.outcome.conflicts = kept.cloned().collect();
    }

    /// Whether this run speaks against the conflict of another. Which steps of an unrolled reduction race depends on
    /// the launch, so runs are compared by array. One in which a loop makes a single pass says nothing of the next
    /// pass, and a flat block says nothing of code that only a second row reaches.
    fn refutes(&self, other: &Self, conflict: &Conflict) -> bool {
        let axes = |run: &Self| run.block.iter().filter(|&&length| length > 1).count();
        let may_fall_short = conflict.events[0].site > conflict.events[1].site || axes(self) < axes(other);
        self.outcome.fit.touches_shared
            && !self.outcome.conflicts.iter().any(|own| own.array == conflict.array)
            && (!may_fall_short || self.outcome.exercises(&other.outcome, conflict))
    }

    /// Whether it fills the declared arrays, which another run leaves partly empty.
    fn fits_exactly(&self, other: &Self) -> bool {
        self.outcome.fit.fills && !other.outcome.fit.fills && !self.outcome.lengths.is_empty()
    }

    /// Whether it has a race, and is likely enough to be worth all the other shapes.
    fn is_promising(&self) -> bool {
        let Outcome { fit, conflicts, stride, .. } = &self.outcome;
        let has_named_shape = stride.is_some_and(|stride| stride as usize == threads(self.block));
        !conflicts.is_empty() && Fit { initialized: fit.initialized || has_named_shape, ..*fit }.is_plausible()
    }

    /// Whether other guesses of the arguments could change nothing.
    fn is_settled(&self) -> bool {
        let Outcome { fit, conflicts, loss, .. } = &self.outcome;
        let is_blind = !fit.touches_shared && loss.is_some();
        is_blind || fit.is_plausible() && !conflicts.iter().any(|conflict| conflict.guessed)
    }

    /// Much that is wrong for a block is right for one warp. That clears a kernel only if it was written for one.
    fn has_a_say(&self, traits: Traits) -> bool {
        let is_for_one_warp =
            self.outcome.steps_by_block || self.outcome.fit.fills && (traits.syncs_warps || !traits.syncs);
        !self.is_small && (threads(self.block) > WARP || is_for_one_warp)
    }
}

/// The likeliest launch, with the races that all equally plausible ones show too.
fn agreed(mut witnesses: Vec<Witness>, traits: Traits) -> Option<Witness> {
    let best = witnesses.iter().map(|witness| witness.outcome.fit.rank()).max()?;
    witnesses.retain(|witness| witness.outcome.fit.rank() == best);
    if witnesses.iter().any(|witness| witness.has_a_say(traits)) {
        witnesses.retain(|witness| witness.has_a_say(traits));
    }
    if witnesses.iter().any(|witness| witness.outcome.fit.fills) {
        witnesses.retain(|witness| witness.outcome.fit.fills);
    }
    let mut chosen = witnesses.remove(0);
    // Threads that collide in every shape tried may be apart in one that was not.
    let is_believed = best.in_bounds && (best.apart || traits.dimensions <= 1);
    chosen.retain(|own, conflict| is_believed && !witnesses.iter().any(|other| other.refutes(own, conflict)));
    Some(chosen)
}
