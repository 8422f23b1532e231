//! Outside small programs, a failure that need not happen is assumed not to.
//!
//! Nothing is reported on the way to an error. Following every check that could fail would only make the conditions of all
//! later code larger. So what the checks rule out is kept apart, and asked for when a race is reported.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Machine, value::Value};
use crate::{
    ir::{Expr, ExprKind, Statement, Target},
    logic::Cond,
};

impl Expr {
    /// Whether it ends in an error or a panic.
    pub(super) fn fails(&self) -> bool {
        match &self.kind {
            ExprKind::Panic => true,
            ExprKind::Return(inner) | ExprKind::Expansion(inner) | ExprKind::Try(inner) => inner.fails(),
            ExprKind::Record(literal) => literal.shape.adt.is_none() && literal.shape.name == "Err",
            ExprKind::Call(callee, _) => {
                matches!(callee.target(), Some(Target::Constructor(it)) if it.adt.is_none() && it.name == "Err")
            }
            ExprKind::Method(call) => {
                matches!(call.name.as_str(), "map_err" | "context" | "with_context" | "into") && call.receiver.fails()
            }
            ExprKind::Block(block) => match (&block.tail, block.statements.last()) {
                (Some(tail), _) => tail.fails(),
                (None, Some(Statement::Expr(last))) => {
                    !matches!(last.kind, ExprKind::Call(..) | ExprKind::Method(_)) && last.fails()
                }
                _ => false,
            },
            _ => false,
        }
    }

    /// Whether it fails, or ends the process.
    pub(super) fn gives_up(&self) -> bool {
        let exits = |callee: &Expr| matches!(callee.target(), Some(Target::External(it, _)) if it.name() == "exit");
        let last = match &self.kind {
            ExprKind::Block(block) => block.tail.as_ref().or_else(|| match block.statements.last()? {
                Statement::Expr(last) => Some(last),
                Statement::Let(_) => None,
            }),
            _ => Some(self),
        };
        self.fails() || last.is_some_and(|last| matches!(&last.kind, ExprKind::Call(callee, _) if exits(callee)))
    }
}

/// Something that is taken not to happen.
struct Exclusion {
    /// The paths that reach it, and those of them on which it would.
    at: Cond,
    paths: Cond,
    /// Whether it is another number of passes than a loop was given, and not a failure.
    is_of_loop: bool,
}

#[derive(Default)]
pub(super) struct RuledOut {
    all: Vec<Exclusion>,
    /// The places in that list of those that depend on each test.
    by_test: FxHashMap<Cond, SmallVec<[usize; 2]>>,
    /// What [`Machine::without_failures`] has said of some paths.
    answers: RefCell<FxHashMap<Cond, Answer>>,
}

struct Answer {
    paths: Cond,
    /// How many exclusions there were when it was last given, and how many of them bore on it.
    exclusions: usize,
    related: usize,
}

impl RuledOut {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    fn add(&mut self, condition: Cond, exclusion: Exclusion) {
        condition.variables().into_iter().for_each(|test| self.by_test.entry(test).or_default().push(self.all.len()));
        self.all.push(exclusion);
    }

    /// Those that share a test with `paths`, in their order.
    fn related(&self, paths: Cond) -> Vec<&Exclusion> {
        let tests = paths.variables();
        let mut places: Vec<_> = tests.iter().filter_map(|test| self.by_test.get(test)).flatten().copied().collect();
        places.sort_unstable();
        places.dedup();
        places.into_iter().map(|at| &self.all[at]).collect()
    }
}

impl Machine<'_> {
    /// Whether `branch`, which is taken where `condition` holds, can be left out.
    pub(super) fn avoids(&mut self, condition: Cond, branch: &Expr) -> bool {
        let avoids = !self.follows_failures() && branch.fails() && self.rule_out(condition);
        if avoids && self.path.meets(condition) {
            self.effects().note_error();
        }
        avoids
    }

    /// A value without its alternatives that `fail`.
    pub(super) fn successful(&mut self, value: Value, fails: &[&str]) -> Value {
        let Value::Choice(all) = self.narrowed(&value) else { return value };
        let is_failure = |value: &Value| matches!(value, Value::Record(it) if fails.iter().any(|name| it.is(name)));
        let (failures, mut others): (Vec<_>, Vec<_>) = all.iter().cloned().partition(|it| is_failure(&it.1));
        let failing = failures.iter().fold(Cond::NEVER, |any, failure| any | failure.0);
        match others.last_mut() {
            Some(last) if !self.follows_failures() && !failures.is_empty() && self.rule_out(failing) => {
                last.0 |= failing;
                self.choice(others)
            }
            _ => value,
        }
    }

    /// Takes those of `paths` that have failed all the same back among the present ones, as paths that are ruled out.
    pub(super) fn absorb_failures(&mut self, paths: Cond) {
        let failed = self.failed & paths;
        if failed.is_possible() && self.path.is_possible() {
            (self.failed, self.path) = (self.failed & !paths, self.path | failed);
            self.timeline.forget(failed);
            let condition = failed.simplified_within(self.path);
            self.ruled_out.add(condition, Exclusion { at: self.path, paths: failed, is_of_loop: false });
        }
    }

    /// Ends the present paths, as a panic does.
    pub(super) fn fail(&mut self) -> Value {
        if !self.follows_failures() {
            self.failed |= self.path;
        }
        self.diverge()
    }

    /// Returns whether any path is left.
    pub(super) fn rule_out(&mut self, condition: Cond) -> bool {
        self.exclude(condition, false)
    }

    /// The same for the paths on which a loop would have more or fewer passes.
    pub(super) fn rule_out_passes(&mut self, condition: Cond) -> bool {
        self.exclude(condition, true)
    }

    fn exclude(&mut self, condition: Cond, is_of_loop: bool) -> bool {
        let failing = self.path & condition;
        if failing.is_possible() && failing != self.path && condition.is_certain_within(self.path) {
            self.ruled_out.add(condition, Exclusion { at: self.path, paths: failing, is_of_loop });
        }
        failing != self.path
    }

    /// Those of `paths` on which no check fails. Only the checks that share a test with them can tell.
    pub(super) fn without_failures(&self, paths: Cond) -> Cond {
        if self.ruled_out.is_empty() || paths == Cond::ALWAYS {
            return paths;
        }
        let (exclusions, mut answers) = (self.ruled_out.all.len(), self.ruled_out.answers.borrow_mut());
        let answer = answers.entry(paths).or_insert(Answer { paths, exclusions: 0, related: 0 });
        if std::mem::replace(&mut answer.exclusions, exclusions) == exclusions {
            return answer.paths;
        }
        let related = self.ruled_out.related(paths);
        if std::mem::replace(&mut answer.related, related.len()) == related.len() {
            return answer.paths;
        }
        let (loops, checks): (Vec<_>, Vec<_>) = related.into_iter().partition(|it| it.is_of_loop);
        let without = |paths: Cond, it: &Exclusion| paths & !it.paths;
        // A check such as `n >= 32` may leave a loop no short run. The code after it does run.
        let start = if loops.is_empty() { paths } else { Cond::ALWAYS };
        let possible = loops.into_iter().fold(checks.into_iter().fold(start, without), |possible, it| {
            Some(without(possible, it)).filter(|left| left.meets(it.at)).unwrap_or(possible)
        });
        answer.paths = paths & possible;
        answer.paths
    }
}
