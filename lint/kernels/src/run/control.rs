//! Statements: which threads run them, and how sure that is.

use super::Block;
use super::mask::Mask;
use super::number::{Number, Taint};
use super::value::{Place, Value};
use crate::barriers::does_work;
use crate::syntax::{Expr, Loop, Operator, Stmt};

/// Why the code that is running might not run in a real launch.
#[derive(Clone, Copy, Default)]
pub(super) struct Doubt {
    /// The active threads that are here only for some input.
    pub threads: Mask,
    pub taint: Taint,
    /// Changes with each new cause. A variable that is assigned under the doubt of its declaration stays exact.
    pub id: u32,
}

/// The threads that have jumped, or may have.
#[derive(Clone, Copy, Default)]
pub(super) struct Exits {
    broke: Mask,
    continued: Mask,
    pub returned: Mask,
}

impl Exits {
    fn all(&self) -> Mask {
        self.broke | self.continued | self.returned
    }
}

/// After this many passes on a condition that is not known, all that a loop changes has become unknown too.
const UNSURE_PASSES: usize = 2;
/// Enough to come back to the first half of a double buffer.
const FEWEST_PASSES: usize = 3;
/// The fuel for a loop that touches no shared memory and has no barrier.
const IDLE_LOOP_FUEL: usize = 500;

impl<'a> Block<'a> {
    pub(super) fn statements(&mut self, body: &'a [Stmt]) {
        let scope = self.slots.len();
        self.statements_in_scope(body);
        self.slots.truncate(scope);
    }

    pub(super) fn statements_in_scope(&mut self, body: &'a [Stmt]) {
        for statement in body {
            if self.active.is_empty() || self.nested(|block| block.statement(statement)).is_none() {
                return;
            }
        }
    }

    fn statement(&mut self, statement: &'a Stmt) {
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
            Stmt::Goto => self.halted = true,
        }
    }

    fn choose(&mut self, condition: &'a Expr, sides: [&'a [Stmt]; 2]) {
        let condition = self.condition(condition);
        let ran = self.branch(&condition, |block, side| block.statements(sides[side]));
        if !condition.taint.has(Taint::GUESS) {
            return;
        }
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

    /// A barrier that a guess has skipped may well run in every real launch.
    fn skip_on_guess(&mut self, body: &[Stmt]) {
        if self.unit.may_sync(body) {
            self.shared.barrier();
        }
    }

    fn add_doubt(&mut self, threads: Mask, taint: Taint) {
        let guess = if taint.has(Taint::GUESS) { Taint::GUESS } else { Taint::NONE };
        if !threads.is_empty() || guess != Taint::NONE {
            self.doubts += 1;
            let taint = self.doubt.taint | if threads.is_empty() { guess } else { taint };
            self.doubt = Doubt { threads: self.doubt.threads | threads, taint, id: self.doubts };
        }
    }

    /// Goes back to the doubt from `before` a construct, except for threads that may have jumped out of it.
    fn settle(&mut self, before: Doubt, exits_before: Mask) {
        let taint = std::mem::replace(&mut self.doubt, before).taint;
        let unsure = (self.exits.all() - exits_before) & self.active;
        if !unsure.is_empty() {
            self.add_doubt(unsure, taint);
        }
    }

    /// The active threads that may find a condition true, and those that may find it false.
    pub(super) fn split(&mut self, condition: &Number) -> [Mask; 2] {
        if condition.varies() {
            self.spend_on_lanes();
        }
        let (holds, unknown) = condition.test(self.active, self.threads);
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

    fn repeat(&mut self, repeated: &'a Loop) {
        let (before, outer) = (self.doubt, self.exits);
        let (fuel, events) = (self.fuel, self.events);
        let (mut done, mut unsure_passes, mut is_cut) = (Mask::default(), 0, false);
        self.exits = Exits { returned: outer.returned, ..Exits::default() };
        for pass in 0.. {
            let (passes, allowance) =
                if self.events == events { (1, IDLE_LOOP_FUEL) } else { (FEWEST_PASSES, fuel / 4) };
            is_cut |= pass >= passes && fuel - self.fuel > allowance;
            self.footprint.is_exact &= !is_cut || self.events == events;
            let condition = if is_cut { Number::opaque() } else { self.loop_condition(repeated, pass) };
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
            self.add_doubt(unsure, condition.taint);
            self.pass(repeated);
        }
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
        self.synchronizes_by_hand |= self.events != events && repeated.step.is_none() && !does_work(&repeated.body);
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

    fn switch(&mut self, subject: &'a Expr, cases: &'a [(Option<Expr>, Vec<Stmt>)]) {
        let subject = self.value(subject).number();
        let (before, outer, scope) = (self.doubt, self.exits, self.slots.len());
        let (mut unmatched, mut entries) = (self.active, Vec::new());
        for (label, _) in cases {
            let matches = label.as_ref().map(|label| subject.binary(Operator::Equal, &self.value(label).number()));
            entries.push(matches.map(|matches| {
                let [enter, pass] = self.split(&matches);
                self.add_doubt(enter & pass, matches.taint);
                unmatched = unmatched & pass;
                enter
            }));
        }
        (self.active, self.exits.broke) = Default::default();
        for (entry, (_, body)) in entries.into_iter().zip(cases) {
            self.active |= entry.unwrap_or_else(|| std::mem::take(&mut unmatched));
            if self.active.is_empty() && subject.taint.has(Taint::GUESS) {
                self.skip_on_guess(body);
            }
            self.statements_in_scope(body);
        }
        self.slots.truncate(scope);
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
    }
}
