//! Statements: which threads run them, and how sure that is.

use super::mask::Mask;
use super::number::{Number, Taint};
use super::value::{Place, Value};
use super::{Aim, Block};

use crate::syntax::{Expr, ExprKind, Operator, Stmt};

/// Why the code that is running might not run in a real launch.
#[derive(Clone, Copy, Default)]
pub(super) struct Doubt {
    /// The active threads that are here only for some input.
    pub threads: Mask,
    pub taint: Taint,
    /// Whether a guess has decided which threads are here.
    pub splits_on_guess: bool,
    /// Changes with each new cause. A variable that is assigned under the doubt of its declaration stays exact.
    pub id: u32,
}

/// The threads that have jumped, or may have.
#[derive(Clone, Copy, Default)]
pub(super) struct Exits {
    pub broke: Mask,
    pub continued: Mask,
    pub returned: Mask,
}

impl Exits {
    pub fn all(&self) -> Mask {
        self.broke | self.continued | self.returned
    }
}

impl<'a> Block<'a> {
    pub(super) fn statements(&mut self, body: &'a [Stmt]) {
        let scope = self.slots.len();
        match body {
            [declarations @ .., last @ Stmt::Loop(_)]
                if declarations.iter().all(|it| matches!(it, Stmt::Variable(_))) =>
            {
                self.statements_in_scope(declarations);
                self.first_counter = scope;
                self.statements_in_scope(std::slice::from_ref(last));
                self.first_counter = usize::MAX;
            }
            _ => self.statements_in_scope(body),
        }
        self.drop_slots(scope);
    }

    pub(super) fn statements_in_scope(&mut self, body: &'a [Stmt]) {
        for statement in body {
            if self.active.is_empty() || self.nested(|block| block.statement(statement)).is_none() {
                return;
            }
        }
    }

    fn statement(&mut self, statement: &'a Stmt) {
        self.position = statement.exprs().next().map_or(self.position, |expr| expr.span);
        match statement {
            Stmt::Variable(_) | Stmt::Bindings(..) | Stmt::Alias(..) | Stmt::Enum(_) => self.declare(statement),
            Stmt::Expr(expr) => drop(self.value(expr)),
            Stmt::Block(body) => self.statements(body),
            Stmt::If(condition, then, otherwise) => self.choose(condition, [then, otherwise]),
            Stmt::Loop(repeated) => self.repeat(repeated),
            Stmt::Switch(subject, cases) => self.switch(subject, cases),
            Stmt::Break => self.exits.broke |= std::mem::take(&mut self.active),
            Stmt::Continue => self.exits.continued |= std::mem::take(&mut self.active),
            Stmt::Return(value) => self.leave(value.as_ref()),
            Stmt::Goto => self.halt("`goto` is not followed"),
        }
    }

    fn choose(&mut self, condition: &'a Expr, sides: [&'a [Stmt]; 2]) {
        let (test, condition) = (condition, self.condition(condition));
        let condition = self.guess_side(&condition, sides).unwrap_or(condition);
        let ran = self.branch(&condition, |block, side| {
            let assumed = block.assume(test, side == 0);
            block.statements(sides[side]);
            block.restore(assumed);
            block.active.is_empty()
        });
        if ran[0] == Some(true) {
            self.assume(test, false);
        }
        if !condition.taint.has(Taint::GUESS) {
            return;
        }
        test.any(&mut |expr| {
            if let ExprKind::Binary(Operator::Equal | Operator::NotEqual, sides) = &expr.kind {
                self.note_hint(&sides[0], &sides[1]);
            }
            false
        });
        for (side, ran) in sides.into_iter().zip(ran) {
            if ran.is_none() {
                self.skip_on_guess(side);
            }
            // How long the enclosing loop runs is a guess from here on.
            if matches!(side.last(), Some(Stmt::Break)) {
                self.add_doubt(Mask::default(), Taint::GUESS);
            }
        }
    }

    /// On input that all threads share, they are guessed not to leave early, and to enter code with a barrier.
    fn guess_side(&mut self, condition: &Number, sides: [&[Stmt]; 2]) -> Option<Number> {
        let is_open = self.aim == Aim::SharedRaces && condition.is_unknown() && condition.is_uniform;
        let holds = match sides {
            _ if !is_open => return None,
            [[.., Stmt::Return(None) | Stmt::Continue], []] => false,
            [then, []] if self.unit.may_sync(then) && !matches!(then.last(), Some(Stmt::Break | Stmt::Return(_))) => {
                true
            }
            _ => return None,
        };
        self.use_reads(condition.reads);
        Some(Number::boolean(holds).tainted(Taint::GUESS))
    }

    /// Notes that a guessed parameter is compared with a constant.
    fn note_hint(&mut self, variable: &Expr, constant: &'a Expr) {
        let slot = variable.name().and_then(|name| self.slot(name));
        let position = self.guessed.iter().find(|guessed| Some(guessed.0) == slot).map(|guessed| guessed.1);
        if let (Some(position), ExprKind::Integer { .. } | ExprKind::Path(_)) = (position, &constant.kind)
            && let Value::Number(value) = self.value(constant)
            && let Some(value) =
                value.known().filter(|&it| value.taint == Taint::NONE && !self.hints.contains(&(position, it)))
        {
            self.hints.push((position, value));
        }
    }

    /// A barrier that a guess has skipped may well run in every real launch.
    pub(super) fn skip_on_guess(&mut self, body: &[Stmt]) {
        if self.unit.may_sync(body) {
            self.assume_barrier();
        }
    }

    pub(super) fn add_doubt(&mut self, threads: Mask, taint: Taint) {
        let guess = if taint.has(Taint::GUESS) { Taint::GUESS } else { Taint::NONE };
        if !threads.is_empty() || guess != Taint::NONE {
            self.doubts += 1;
            let taint = self.doubt.taint | if threads.is_empty() { guess } else { taint };
            self.doubt = Doubt { threads: self.doubt.threads | threads, taint, id: self.doubts, ..self.doubt };
        }
    }

    /// Goes back to the doubt from `before` a construct, except for threads that may have jumped out of it.
    pub(super) fn settle(&mut self, before: Doubt, exits_before: Mask) {
        let taint = std::mem::replace(&mut self.doubt, before).taint;
        let mut unsure = (self.exits.all() - exits_before) & self.active;
        // To host code, a launch that is reached is reached for sure.
        if self.aim == Aim::Launches {
            unsure = unsure & (self.exits.broke | self.exits.continued);
        }
        if !unsure.is_empty() {
            self.add_doubt(unsure, taint);
        }
    }

    /// The active threads that may find a condition true, and those that may find it false.
    pub(super) fn split(&mut self, condition: &Number) -> [Mask; 2] {
        if condition.varies() {
            self.spend_on_lanes();
        }
        self.use_reads(condition.reads);
        let (holds, unknown) = condition.test(self.active);
        [holds | unknown, self.active - holds]
    }

    /// Runs side 0 where a condition may hold and side 1 where it may not, each only if some thread gets there.
    pub(super) fn branch<T>(
        &mut self,
        condition: &Number,
        mut side: impl FnMut(&mut Self, usize) -> T,
    ) -> [Option<T>; 2] {
        let masks = self.split(condition);
        let (before, exits_before) = (self.doubt, self.exits.all());
        let (mut after, mut taint) = (Mask::default(), Taint::NONE);
        let results = [0, 1].map(|index| {
            (!masks[index].is_empty()).then(|| {
                (self.active, self.doubt) = (masks[index], before);
                self.add_doubt(masks[0] & masks[1], condition.taint);
                self.doubt.splits_on_guess |= condition.varies() && condition.taint.has(Taint::GUESS);
                let result = side(self, index);
                after |= self.active;
                taint |= self.doubt.taint;
                result
            })
        });
        (self.active, self.doubt.taint) = (after, taint);
        self.settle(before, exits_before);
        results
    }

    fn switch(&mut self, subject: &'a Expr, cases: &'a [(Option<Expr>, Vec<Stmt>)]) {
        let (variable, subject) = (subject, self.value(subject).number());
        let (before, outer, scope) = (self.doubt, self.exits, self.slots.len());
        let (mut unmatched, mut entries) = (self.active, Vec::new());
        for (label, _) in cases {
            label.iter().for_each(|label| self.note_hint(variable, label));
            let matches = label.as_ref().map(|label| subject.binary(Operator::Equal, &self.value(label).number()));
            entries.push(matches.map(|matches| {
                let [enter, pass] = self.split(&matches);
                self.add_doubt(enter & pass, matches.taint);
                unmatched = unmatched & pass;
                enter
            }));
        }
        (self.active, self.exits.broke) = Default::default();
        for (entry, (label, body)) in entries.into_iter().zip(cases) {
            let only_label = label.as_ref().filter(|_| self.active.is_empty());
            self.active |= entry.unwrap_or_else(|| std::mem::take(&mut unmatched));
            if self.active.is_empty() && subject.taint.has(Taint::GUESS) {
                self.skip_on_guess(body);
            }
            let assumed = only_label.map(|label| self.assume_equal(variable, label)).unwrap_or_default();
            self.statements_in_scope(body);
            self.restore(assumed);
        }
        self.drop_slots(scope);
        self.active |= unmatched | std::mem::replace(&mut self.exits.broke, outer.broke);
        self.settle(before, outer.all());
    }

    fn leave(&mut self, value: Option<&'a Expr>) {
        if let Some(expr) = value {
            let value = match self.frame.returns_reference {
                true => Value::Reference(Box::new(self.place(expr))),
                false => self.value(expr).tainted(self.doubt.taint),
            };
            let again = self.active & self.exits.returned;
            self.frame.result = Some(match self.frame.result.take() {
                Some(Value::Reference(_)) => Value::Reference(Box::new(Place::Temporary(Value::Unknown))),
                Some(earlier) => earlier.blend(&value, self.active, again, self.threads),
                None => value,
            });
        }
        if self.callers.is_empty() {
            self.alive = self.alive - (self.active - self.doubt.threads);
        }
        self.exits.returned |= std::mem::take(&mut self.active);
    }

    /// `__syncthreads()`.
    pub(super) fn barrier(&mut self) {
        self.events += 1;
        self.spend_on_lanes();
        if self.doubt.taint == Taint::NONE && !(self.alive - self.active).is_empty() {
            self.shared.partial_barrier(self.active);
        } else {
            self.shared.barrier();
        }
        self.carry_copies();
    }
}
