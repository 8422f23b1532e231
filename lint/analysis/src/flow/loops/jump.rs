//! Lets a loop skip an unknown number of passes, by moving its counters on.

use rustc_hash::FxHashMap;

use super::Run;
use crate::{
    flow::{CellId, Machine, budget::Precision, effects::Gap, heap::Change, value::Value},
    logic::{Cond, Poly},
};

/// The weight of a costly pass, and the same in a test's loop that is short enough to run in full.
const HEAVY_PASS: usize = 250;
const HEAVY_PASS_OF_TEST: usize = 1500;

/// By how much each counter rises in a pass, or `None` for a cell that changes otherwise.
pub(super) type Strides = FxHashMap<CellId, Option<Poly>>;

pub(super) struct Jump {
    /// After how many passes it came, and on which paths.
    pub passes: usize,
    pub paths: Cond,
    pub gap: Gap,
}

impl Machine<'_> {
    /// Whether the first pass was costly, and any one of those that are left can stand for the others.
    pub(super) fn is_heavy_and_even(&self, run: &Run) -> bool {
        let is_flag = |cell: &CellId| matches!(self.heap[*cell].value, Value::Bool(_));
        let weight = self.budget.weight() - run.weight;
        let is_heavy = |count| match count < run.limit {
            true => count > 2 && weight > HEAVY_PASS_OF_TEST && self.program.is_test(self.function),
            false => weight > HEAVY_PASS,
        };
        self.budget.precision != Precision::Exact
            && run.plan.count.is_some_and(is_heavy)
            && !run.plan.has_resources
            && !run.strides.keys().any(is_flag)
            && !self.has_changed_lists(run)
            && !self.has_moved_resources(run.first_change, run.first_own.0)
    }

    pub(super) fn measure_strides(&mut self, strides: &mut Strides, first_change: usize, first_own: CellId) {
        let mut before = FxHashMap::default();
        for change in &self.heap.journal[first_change..] {
            if let Change::Cell(cell, old) = change
                && *cell < first_own
            {
                before.entry(*cell).or_insert(old);
            }
        }
        for (cell, old) in before {
            let stride = match (self.narrowed(old), self.get(cell)) {
                (Value::Int(old), Value::Int(new)) => Some(&new - &old),
                _ => None,
            };
            let known = strides.entry(cell).or_insert_with(|| stride.clone());
            known.take_if(|known| Some(&*known) != stride.as_ref());
        }
    }

    /// Skips an unknown multiple of `period` passes, and leaves so many more to run.
    pub(super) fn jump(&mut self, run: &mut Run, period: usize, passes: usize) {
        let rounds = self.symbols.skip();
        let skipped = &Poly::from(rounds) * &Poly::from(period as i64);
        let mut counters: Vec<_> =
            run.strides.iter().filter_map(|(cell, stride)| Some((*cell, stride.as_ref()?))).collect();
        counters.sort_by_key(|counter| counter.0);
        // Beside an iterator, the body's own counters may have been reset in the passes between.
        let has_iterator = counters.iter().any(|counter| self.loops.positions.contains(&counter.0));
        let guessed = &Poly::from(self.symbols.fresh(true)) * &Poly::from(period as i64);
        for (cell, stride) in counters {
            let skipped = if has_iterator && !self.loops.positions.contains(&cell) { &guessed } else { &skipped };
            if let Value::Int(now) = self.get(cell) {
                self.set(cell, Value::Int(&now + &(stride * skipped)));
            }
        }
        self.blur_lists(run.first_change);
        run.jump = Some(Jump { passes: run.done, paths: self.path, gap: self.effects().open_gap(rounds) });
        run.limit = run.done + passes;
    }

    /// Follows each pass after a jump. What it does only in certain passes, a skipped one may have done.
    pub(super) fn allow_for_skipped_passes(&mut self, run: &Run, first_change: usize) {
        let Some(Jump { gap, .. }) = &run.jump else { return };
        self.effects().allow_for_skipped_waits(gap, run.plan.span);
        for cell in self.changed_cells(first_change, run.first_own.0) {
            let value = self.get(cell);
            let depends_on_pass = |paths: Cond| {
                paths.simplified_within(self.path).variables().iter().any(|&it| self.symbols.asks_about(it, gap.length))
            };
            let widened = match &value {
                Value::Bool(truth) if depends_on_pass(*truth) => Cond::fresh(true).into(),
                Value::Choice(all) if all.iter().any(|it| depends_on_pass(it.0)) && self.holds_resources(&value) => {
                    let (mut rest, mut guessed) = (Cond::ALWAYS, Vec::new());
                    for (at, (_, alternative)) in all.iter().enumerate() {
                        let is_it = if at + 1 == all.len() { Cond::ALWAYS } else { Cond::fresh(true) };
                        guessed.push((rest & is_it, alternative.clone()));
                        rest &= !is_it;
                    }
                    self.choice(guessed)
                }
                _ => continue,
            };
            self.set(cell, widened);
        }
    }
}
