//! How exactly one function is analysed, and when that has become too much work.
//!
//! Work is counted in steps, so results do not depend on the machine. A function that outgrows one precision is not
//! cut short: it is analysed again at the next.

use super::World;
use crate::{logic::Cond, program::FunctionId};

/// How many steps the conditions may take beyond their share.
const TANGLE: usize = 8000;

/// After so many, the coarsest analysis no longer tells plain values apart by their paths.
const COARSE_TANGLE: usize = 12_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    /// In a small program, every call is followed.
    Exact,
    Summaries,
    /// For a function that is too large otherwise: loops get fewer passes, and only the lightest calls are followed.
    Coarse,
}

impl Precision {
    pub fn first(world: World, function: FunctionId) -> Self {
        let krate = world.program.crate_of(world.program[function].scope);
        // A test of a large library spends its time in the library.
        let is_small = match world.program.is_test(function) {
            true => world.reach.sees_only_a_small_program(world.program, krate),
            false => world.reach.is_in_small_program(krate, krate),
        };
        if is_small && !world.input.prefers_summaries { Self::Exact } else { Self::Summaries }
    }

    pub fn coarser(self) -> Option<Self> {
        match self {
            Self::Exact => Some(Self::Summaries),
            Self::Summaries => Some(Self::Coarse),
            Self::Coarse => None,
        }
    }

    /// The weight at which an analysis is given up for the next precision.
    fn capacity(self, is_small: bool, is_program: bool, is_test: bool) -> usize {
        match self {
            Self::Exact if is_small && is_program => 800_000,
            Self::Exact if is_small || is_program => 60_000,
            Self::Exact => 10_000,
            Self::Summaries if is_test => 25_000,
            Self::Summaries => 60_000,
            Self::Coarse => 2_000_000,
        }
    }
}

pub(super) struct Budget {
    pub precision: Precision,
    /// Whether the function's crate and all that it sees make a small program.
    pub is_small: bool,
    capacity: usize,
    steps: usize,
    is_spent: bool,
}

impl Budget {
    pub fn new(world: World, function: FunctionId, precision: Precision) -> Self {
        let program = world.program;
        let is_small = world.reach.sees_only_a_small_program(program, program.crate_of(program[function].scope));
        let capacity = precision.capacity(is_small, program.is_main(function), program.is_test(function));
        Self { precision, is_small, capacity, steps: 0, is_spent: false }
    }

    pub fn spend(&mut self, steps: usize) {
        self.steps += steps;
    }

    /// Counts one expression. Returns whether the analysis goes on.
    pub fn step(&mut self) -> bool {
        self.steps += 1;
        self.is_spent = self.is_spent || self.steps.is_multiple_of(16) && self.is_exceeded();
        !self.is_spent
    }

    pub fn give_up(&mut self) {
        self.is_spent = true;
    }

    /// Whether the analysis has outgrown its precision, and ends.
    pub fn is_spent(&self) -> bool {
        self.is_spent
    }

    /// Whether conditions must be kept from growing, as there is no coarser analysis to go on to.
    pub fn is_tangled(&self) -> bool {
        self.precision == Precision::Coarse && Cond::steps() > COARSE_TANGLE + 2 * self.steps
    }

    /// The work done so far.
    pub fn weight(&self) -> usize {
        self.steps + Cond::steps() / 4
    }

    fn is_exceeded(&self) -> bool {
        let is_exceeded = self.weight() > self.capacity || Cond::overflowed();
        // Conditions that outgrow the code seldom recover, so a large program gives them up early.
        if !is_exceeded && self.precision != Precision::Coarse && !self.is_small {
            Cond::limit(TANGLE + 4 * self.steps);
        }
        is_exceeded
    }
}
