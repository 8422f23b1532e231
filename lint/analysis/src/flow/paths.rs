//! Runs code on some of the present paths, or once for each thing that a value may be.

use super::{CellId, Machine, place::MAX_DEREFS, value::Value};
use crate::logic::Cond;

/// The answer of a test that has more nodes than this half way is seldom small enough to keep in the end, and is a guess.
const MAX_UNSIMPLIFIED: usize = 128;

/// For the interpreter and for the models that work on its state. Each action gets back the one that it came from.
pub(super) trait Paths<'p>: Sized {
    fn machine(&mut self) -> &mut Machine<'p>;

    /// Runs `action` on those of the present paths where `condition` holds. Paths that do not come back are gone.
    fn only_on<R: Default>(&mut self, condition: Cond, action: impl FnOnce(&mut Self) -> R) -> R {
        let (before, inside) = (self.machine().path, self.machine().path & condition);
        if !inside.is_possible() {
            return R::default();
        }
        self.machine().path = inside;
        let result = action(self);
        let path = &mut self.machine().path;
        *path = if *path == inside { before } else { *path | before & !condition };
        result
    }

    /// Runs one action where `condition` holds and the other elsewhere.
    fn branch(
        &mut self,
        condition: Cond,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (before, mut ends) = (self.machine().path, Vec::new());
        if !before.meets(condition) {
            return otherwise(self);
        } else if before.implies(condition) {
            return then(self);
        }
        let starts = [before & condition, before & !condition];
        self.machine().path = starts[0];
        let value = then(self);
        ends.push((std::mem::replace(&mut self.machine().path, starts[1]), value));
        let value = otherwise(self);
        ends.push((self.machine().path, value));
        let all = (starts == [ends[0].0, ends[1].0]).then_some(before);
        self.machine().join_on(all, ends)
    }

    /// Runs `action` for each alternative of `value`, on its paths.
    fn split(&mut self, value: Value, action: &mut dyn FnMut(&mut Self, Value) -> Value) -> Value {
        let Value::Choice(alternatives) = value else { return action(self, value) };
        let (mut rest, mut all, mut ends) = (self.machine().path, Some(self.machine().path), Vec::new());
        for (at, (paths, value)) in alternatives.iter().enumerate() {
            let is_last = at + 1 == alternatives.len();
            // Paths that are ruled out may have no alternative of their own.
            let start = if is_last && !self.machine().ruled_out.is_empty() { rest } else { rest & *paths };
            all = all.filter(|_| !is_last || start == rest);
            rest = if is_last { Cond::NEVER } else { rest & !*paths };
            if start.is_possible() {
                self.machine().path = start;
                self.machine().budget.spend(1);
                let value = action(self, value.clone());
                all = all.filter(|_| self.machine().path == start);
                ends.push((self.machine().path, value));
            }
        }
        self.machine().join_on(all, ends)
    }

    /// Runs `action` with each cell that a place may be, and each value that the cell may hold.
    fn each_cell(&mut self, place: Value, action: &mut dyn FnMut(&mut Self, CellId, Value) -> Value) -> Value {
        let mut open = |this: &mut Self, place| {
            let cell = if let Value::Ref(cell, _) = place { cell } else { this.machine().cell(place) };
            match this.machine().get(cell) {
                several @ Value::Choice(_) => this.split(several, &mut |this, value| action(this, cell, value)),
                value => action(this, cell, value),
            }
        };
        self.machine().depth += 1;
        let result = if let Value::Choice(_) = place { self.split(place, &mut open) } else { open(self, place) };
        self.machine().depth -= 1;
        result
    }

    /// The same, behind all references and `Arc`s.
    fn each_target(&mut self, place: Value, action: &mut dyn FnMut(&mut Self, CellId, Value) -> Value) -> Value {
        self.each_target_within(place, MAX_DEREFS, action)
    }

    fn each_target_within(
        &mut self,
        place: Value,
        derefs: usize,
        action: &mut dyn FnMut(&mut Self, CellId, Value) -> Value,
    ) -> Value {
        let (mut place, mut derefs) = (place, derefs);
        while let (Value::Ref(cell, _), 1..) = (&place, derefs)
            && let Value::Ref(inner, _) | Value::Shared(inner) = self.machine().heap[*cell].value
        {
            (place, derefs) = (Value::Ref(inner, true), derefs - 1);
        }
        self.each_cell(place, &mut |this, cell, value| match value {
            Value::Ref(..) | Value::Shared(_) if derefs == 0 => this.machine().lost(),
            Value::Ref(inner, _) | Value::Shared(inner) => {
                this.each_target_within(Value::Ref(inner, true), derefs - 1, action)
            }
            value => action(this, cell, value),
        })
    }

    /// Runs `action` on what a place holds behind all references and locks.
    fn each_inner(&mut self, place: Value, action: &mut dyn FnMut(&mut Self, CellId, Value) -> Value) -> Value {
        if matches!(place, Value::Unit) {
            return place;
        }
        self.each_target(place, &mut |this, cell, value| match value {
            Value::Record(lock) if lock.is("Lock") => this.each_inner(Value::Ref(lock.fields[0].1, true), action),
            value => action(this, cell, value),
        })
    }

    /// The paths on which `test` gives true for what a value refers to.
    fn test(&mut self, value: &Value, test: &mut dyn FnMut(&mut Self, Value) -> Cond) -> Cond {
        let (before, mut holds) = (self.machine().path, Cond::NEVER);
        let value = self.machine().peeled(value);
        let Value::Choice(alternatives) = value else { return test(self, value) };
        // The answer is built from the alternatives' own conditions, which are far smaller than the present paths.
        let mut rest = Cond::ALWAYS;
        for (at, (paths, value)) in alternatives.iter().enumerate() {
            let paths = if at + 1 == alternatives.len() { Cond::ALWAYS } else { *paths };
            let own = rest & paths;
            let inside = before & own;
            (rest, self.machine().path) = (rest & !paths, inside);
            if inside.is_possible() {
                self.machine().budget.spend(1);
                self.each_target(value.clone(), &mut |this, _, value| {
                    let paths = Some(this.machine().path).filter(|paths| *paths != inside).unwrap_or(own);
                    holds |= paths & test(this, value);
                    Value::Unit
                });
            }
            if !holds.has_at_most(MAX_UNSIMPLIFIED) {
                self.machine().path = before;
                return Cond::fresh(true);
            }
        }
        self.machine().path = before;
        self.machine().bounded(holds)
    }
}

impl<'p> Paths<'p> for Machine<'p> {
    fn machine(&mut self) -> &mut Self {
        self
    }
}
