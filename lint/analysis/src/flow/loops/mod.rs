//! Runs loops a bounded number of times.
//!
//! Short loops run in full. Others run a few passes, which is exact for small trip counts. If that cannot end the
//! loop, its counters jump ahead by an unknown amount and a few more passes follow, which reaches rare steps and the
//! last one. A loop that has nothing to do with devices runs once, and what it changes is forgotten.
//!
//! Outside small programs, a loop whose count is not known is assumed to run two passes, or one round of its ring. One with
//! a large known count and a costly body jumps after its first pass, so that the second stands for any of the others.
//! So does a short one in a test, which mostly tries one setting after the other, if its body is very costly.

mod jump;

use rustc_hash::FxHashSet;

use self::jump::{Jump, Strides};
use super::{
    CellId, Machine, ObjectId,
    budget::Precision,
    effects::{EVERYTHING, Touch},
    heap::Change,
    value::Value,
};
use crate::{
    ir::{Calls, ExprKind, Head, Loop},
    logic::{Cond, Poly},
    observed::{Bound, Loss},
    source::{Span, scan::Mention},
};

/// The longest loop that runs in full, and the largest ring of buffers that is run round.
const MAX_FULL: usize = 16;
/// How often a loop's body may run in all, with the loops around it, before it gets fewer passes.
const MAX_WEIGHT: usize = 160;

#[derive(Default)]
pub(super) struct Loops {
    open: Vec<Open>,
    passes: u32,
    /// How often a search of an iterator may have found its item, which ends a loop as `break` does.
    pub hits: usize,
    /// The cells that iterators count in.
    pub positions: FxHashSet<CellId>,
    /// The paths on which a loop has not run at all, though it does on others.
    pub skipped: Option<Cond>,
}

struct Open {
    span: Span,
    /// A number that no other pass of any loop has.
    pass: u32,
    weight: usize,
    /// The longest list of buffers, streams or events that the body has indexed.
    ring: usize,
    /// The largest constant that the body has taken a remainder by.
    modulus: usize,
    /// Whether the loop is assumed to end at the start of this pass, or else to go on. `None` follows both.
    is_assumed_to_end: Option<bool>,
    /// The paths on which it was assumed to end, each with where it would have gone on.
    longer_runs: Vec<(Cond, Cond)>,
    is_first_pass: bool,
    /// What is in flight where it does not run at all, if that can be.
    unentered: Option<Vec<Touch>>,
}

impl Loops {
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Tells the present pass of the innermost loop from all others.
    pub fn pass(&self) -> Option<u32> {
        Some(self.open.last()?.pass)
    }

    /// Where the innermost loop is written.
    pub fn span(&self) -> Span {
        self.open.last().map(|open| open.span).unwrap_or_default()
    }

    /// What follows in this pass is not the test of the innermost loop.
    pub fn assume_nothing(&mut self) {
        self.open.last_mut().into_iter().for_each(|open| open.is_assumed_to_end = None);
    }

    pub fn note_ring(&mut self, length: usize) {
        self.open.iter_mut().for_each(|open| open.ring = open.ring.max(length.min(MAX_FULL)));
    }

    pub fn note_modulus(&mut self, modulus: &Poly) {
        let modulus = modulus.as_constant().and_then(|it| usize::try_from(it).ok()).unwrap_or(0);
        self.open.iter_mut().for_each(|open| open.modulus = open.modulus.max(modulus));
    }
}

/// What is known of a loop before it starts.
pub(super) struct Plan {
    /// Whether it may have to do with devices.
    pub is_busy: bool,
    /// Whether it has a body of its own, and is not a method of iterators.
    pub is_written: bool,
    /// Whether its items may be buffers, streams or events.
    pub has_resources: bool,
    pub count: Option<usize>,
    pub span: Span,
}

/// A loop that is running, with the state of things at its start.
struct Run {
    plan: Plan,
    /// How often the loops around it run.
    outer: usize,
    start: Cond,
    first_change: usize,
    first_own: (CellId, ObjectId),
    activity: u32,
    weight: usize,
    breaks: usize,
    limit: usize,
    done: usize,
    jump: Option<Jump>,
    /// The paths on which it has come to its end.
    ended: Cond,
    strides: Strides,
}

impl Machine<'_> {
    pub(super) fn may_reach_api(&self, calls: &Calls) -> bool {
        let is_active = |name: &Mention| self.world.reach.is_active(self.program, *name, self.krate);
        calls.has_indirect && !self.is_in_plain_code || calls.names.iter().any(is_active)
    }

    pub(super) fn loop_expr(&mut self, repeated: &Loop, span: Span) -> Value {
        let (is_busy, end) = (self.may_reach_api(&repeated.calls), span.last_byte());
        let body = |this: &mut Self, prepare: &mut dyn FnMut(&mut Self)| {
            this.scope(end, |this| {
                prepare(this);
                this.loops.assume_nothing();
                this.eval(&repeated.body);
            });
            let continued = this.exits.last_mut().map(|exit| std::mem::replace(&mut exit.continued, Cond::NEVER));
            this.path |= continued.unwrap_or(Cond::NEVER);
        };
        if let Head::For(pattern, source) = &repeated.head {
            let value = self.eval(source);
            let iterator = self.builtins().iterator(value, source.span);
            return self.leavable(Some(repeated.label), |this| {
                this.builtins().run_through(&iterator, is_busy, Some(span), &mut |this, item| {
                    body(this, &mut |this| this.bind_value(pattern, item.clone(), end));
                });
                Value::Unit
            });
        }
        self.leavable(Some(repeated.label), |this| {
            this.repeat(Plan { is_busy, is_written: true, has_resources: false, count: None, span }, &mut |this| {
                let mut ended = Cond::NEVER;
                body(this, &mut |this| {
                    if let Head::While(condition) = &repeated.head {
                        let holds = this.condition(condition);
                        let holds =
                            if matches!(condition.kind, ExprKind::Let(..)) { holds } else { this.continues(holds) };
                        (ended, this.path) = (this.path & !holds, this.path & holds);
                    }
                });
                ended
            });
            Value::Unit
        })
    }

    /// The paths on which the innermost loop goes on, given those on which its condition holds.
    pub(super) fn continues(&mut self, holds: Cond) -> Cond {
        match self.loops.open.last().and_then(|open| open.is_assumed_to_end) {
            Some(false) if self.rule_out_passes(!holds) => {
                self.note_unentered(self.path & !holds);
                Cond::ALWAYS
            }
            Some(true) if self.path.meets(holds) && !self.path.implies(holds) => {
                self.loops.open.last_mut().into_iter().for_each(|open| open.longer_runs.push((self.path, holds)));
                Cond::NEVER
            }
            _ => holds,
        }
    }

    /// The innermost loop ends on `paths` at the start of this pass.
    fn note_unentered(&mut self, paths: Cond) {
        if paths.is_possible() && self.loops.open.last().is_some_and(|open| open.is_first_pass) {
            let work = self.effects().work_on(paths);
            self.loops.open.last_mut().into_iter().zip([work]).for_each(|(open, work)| open.unentered = Some(work));
        }
    }

    /// Runs passes. `pass` gives the paths that found the loop at its end, and leaves those that go on.
    pub(super) fn repeat(&mut self, plan: Plan, pass: &mut dyn FnMut(&mut Self) -> Cond) {
        let outer = self.loops.open.last().map_or(1, |open| open.weight);
        let (limit, is_full) = self.passes_for(&plan, outer);
        self.loops.open.push(Open {
            span: plan.span,
            pass: 0,
            weight: outer.saturating_mul(limit),
            ring: 0,
            modulus: 0,
            is_assumed_to_end: None,
            longer_runs: Vec::new(),
            is_first_pass: true,
            unentered: None,
        });
        let mut run = Run {
            plan,
            outer,
            start: self.path,
            first_change: self.heap.journal.len(),
            first_own: self.heap.next(),
            activity: self.devices.activity,
            weight: self.budget.weight(),
            breaks: self.breaks() + self.loops.hits,
            limit,
            done: 0,
            jump: None,
            ended: Cond::NEVER,
            strides: Strides::default(),
        };
        let waits = self.devices.doubts.waits;
        loop {
            let changes = self.heap.journal.len();
            self.one_pass(&mut run, pass);
            self.allow_for_skipped_passes(&run, changes);
            if !self.path.is_possible() {
                // A jump has led nowhere, and the code after the loop must not be lost with it.
                if let Some(paths) = run.jump.as_ref().map(|jump| jump.paths).filter(|_| !self.can_end(&run)) {
                    self.path = paths;
                    self.give_up(&mut run);
                }
                break;
            } else if !run.plan.is_busy && !is_full && self.was_idle(&run, changes) {
                self.skip_rest(&mut run);
                break;
            }
            self.measure_strides(&mut run.strides, changes, run.first_own.0);
            if !self.goes_on(&mut run) {
                break;
            }
        }
        let was_ended = self.loops.open.last().is_some_and(|open| !open.longer_runs.is_empty());
        if self.devices.activity != run.activity && (self.path.is_possible() || was_ended || run.jump.is_some()) {
            self.observed.bounds.insert((Bound::SampledLoop, run.plan.span));
        }
        // How often it has run only bears on later code through its lists and the work that is in flight.
        if self.has_changed_lists(&run) || self.devices.activity != run.activity && !self.timeline.pending().is_empty()
        {
            for (paths, goes_on) in self.loops.open.last().map(|open| open.longer_runs.clone()).unwrap_or_default() {
                self.path = paths;
                self.rule_out_passes(goes_on);
            }
        }
        self.path = run.ended;
        if self.budget.precision != Precision::Exact && run.plan.count.is_none() {
            self.forget_cells(run.first_change, run.first_own.0);
        }
        let unentered = self.loops.open.pop().and_then(|open| open.unentered);
        if let Some(work) = unentered.filter(|_| run.plan.is_written && self.devices.doubts.waits != waits) {
            self.devices.doubts.waiting_loop = Some(run.plan.span);
            self.effects().doubt(run.plan.span, Loss::EmptyLoop, work);
        }
        if !self.loops.is_open() {
            self.heap.journal.clear();
        }
    }

    /// How many paths have left the innermost loop or function so far.
    fn breaks(&self) -> usize {
        self.exits.last().map_or(0, |exit| exit.left.len())
    }

    /// Decides whether another pass follows, and what becomes of the paths that would need one.
    fn goes_on(&mut self, run: &mut Run) -> bool {
        let (ring, modulus) = self.loops.open.last().map_or((0, 0), |open| (open.ring, open.modulus));
        let may_extend = run.jump.is_none() && !self.budget.is_spent();
        if run.done == 1 && ring == 0 && modulus == 0 && self.is_heavy_and_even(run) {
            self.jump(run, 1, 2);
            return true;
        }
        if run.done < run.limit || may_extend && run.outer <= MAX_FULL && run.done < ring + 2 {
            return true;
        }
        let can_end = self.can_end(run);
        let was_idle = self.was_idle(run, run.first_change);
        // A program's outermost loops are worth their late steps, unless a jump would lose a list that they build.
        let is_central = run.outer == 1
            && self.budget.precision == Precision::Exact
            && !self.has_callers
            && !was_idle
            && !self.has_changed_lists(run);
        if may_extend && (!can_end || modulus > run.done || is_central) {
            // Swaps need an even number.
            let period = if ring.is_multiple_of(2) { ring.max(2) } else { 2 * ring };
            self.jump(run, period, if run.outer > MAX_WEIGHT { 2 } else { run.limit.clamp(2, 3) });
            return true;
        }
        if !can_end {
            self.give_up(run);
        } else if was_idle && self.timeline.pending().is_empty() {
            self.skip_rest(run);
        }
        // Only short runs of the loop go on, and those need not fit what else is known of its bounds.
        self.symbols.distrust(run.ended, run.start);
        false
    }

    fn can_end(&self, run: &Run) -> bool {
        run.ended.is_possible() || run.plan.count.is_none() && self.breaks() + self.loops.hits > run.breaks
    }

    /// Ends a loop whose end was not reached. A pass that was left out may wait.
    fn give_up(&mut self, run: &mut Run) {
        if run.plan.is_busy && run.plan.is_written {
            self.effects().assume_wait(&EVERYTHING, run.plan.span, Loss::Loop);
        }
        self.skip_rest(run);
    }

    /// Ends the loop on the present paths, with guesses for what its other passes would change.
    fn skip_rest(&mut self, run: &mut Run) {
        self.forget_changes(run.first_change, run.first_own.0);
        run.ended |= self.path;
    }

    fn was_idle(&self, run: &Run, first_change: usize) -> bool {
        self.devices.activity == run.activity && !self.has_moved_resources(first_change, run.first_own.0)
    }

    fn has_changed_lists(&self, run: &Run) -> bool {
        self.heap.journal[run.first_change..]
            .iter()
            .any(|it| matches!(it, Change::List(list) if *list < run.first_own.1))
    }

    fn one_pass(&mut self, run: &mut Run, pass: &mut dyn FnMut(&mut Self) -> Cond) {
        self.loops.passes += 1;
        if let Some(open) = self.loops.open.last_mut() {
            (open.pass, open.is_first_pass) = (self.loops.passes, run.done == 0);
            let is_last =
                run.done + 1 >= run.limit && (run.jump.is_some() || run.done > open.ring && open.modulus <= run.done);
            open.is_assumed_to_end = (self.budget.precision != Precision::Exact).then_some(is_last);
        }
        self.budget.spend(1);
        let (breaks, ending) = (self.breaks(), pass(self));
        if run.jump.as_ref().is_some_and(|jump| jump.passes == run.done) {
            // Paths that end right after a jump have jumped past the end, which no run does.
            self.exits.last_mut().into_iter().for_each(|exit| exit.left.truncate(breaks));
        } else {
            run.ended |= ending;
        }
        if run.done == 0 && ending != run.start && run.plan.count.is_none() {
            // Code after a loop may count on it having run.
            self.note_unentered(ending);
            self.timeline.forget(ending);
            if run.plan.is_busy {
                self.loops.skipped = Some(self.loops.skipped.map_or(ending, |known| known | ending));
            }
        }
        run.done += 1;
    }

    /// How many passes to run, and whether that is all of them.
    fn passes_for(&self, plan: &Plan, outer: usize) -> (usize, bool) {
        let (longest, heaviest) = if plan.is_busy { (MAX_FULL, MAX_WEIGHT) } else { (MAX_FULL / 2, MAX_WEIGHT / 4) };
        match plan.count {
            Some(count @ 0..=3) if outer <= MAX_FULL => (count + 1, true),
            _ if self.budget.precision == Precision::Coarse => (2, false),
            Some(count) if self.budget.precision == Precision::Summaries && count.saturating_mul(outer) <= longest => {
                (count + 1, true)
            }
            _ if self.budget.precision == Precision::Summaries => (if outer <= 3 { 3 } else { 2 }, false),
            // Host code that nothing can be waiting on is only followed for the numbers that it works out.
            _ if !plan.is_busy && self.has_callers && plan.count.is_some_and(|count| count > 2) => (4, false),
            Some(count) if count <= longest && count.saturating_mul(outer) <= heaviest => (count + 1, true),
            Some(count @ 0..=4) if plan.is_busy => (count + 1, true),
            _ if outer <= MAX_WEIGHT / 8 => (4, false),
            _ if outer <= MAX_WEIGHT => (3, false),
            _ => (2, false),
        }
    }

    fn has_moved_resources(&self, first_change: usize, first_own: CellId) -> bool {
        self.heap.journal[first_change..].iter().any(|change| match change {
            Change::Cell(cell, _) => *cell < first_own && self.holds_resources(&self.heap[*cell].value),
            Change::List(list) => self.holds_resources(&Value::Object(*list)),
        })
    }

    /// Makes guesses of the plain data that the loop has changed.
    fn forget_changes(&mut self, first_change: usize, first_own: CellId) {
        self.blur_lists(first_change);
        self.forget_cells(first_change, first_own);
    }

    fn blur_lists(&mut self, first_change: usize) {
        for change in first_change..self.heap.journal.len() {
            if let Change::List(list) = self.heap.journal[change] {
                self.builtins().blur(list);
            }
        }
    }

    /// Those from before the loop, apart from its iterators' positions.
    fn changed_cells(&self, first_change: usize, first_own: CellId) -> Vec<CellId> {
        let changed = self.heap.journal[first_change..].iter().filter_map(|change| match change {
            Change::Cell(cell, _) => {
                Some(*cell).filter(|cell| *cell < first_own && !self.loops.positions.contains(cell))
            }
            Change::List(_) => None,
        });
        let mut cells: Vec<_> = changed.collect();
        cells.sort_unstable();
        cells.dedup();
        cells
    }

    fn forget_cells(&mut self, first_change: usize, first_own: CellId) {
        for cell in self.changed_cells(first_change, first_own) {
            if !self.holds_resources(&self.get(cell)) {
                let guess = self.guess_like(cell, true);
                self.set(cell, guess);
            }
        }
    }
}
