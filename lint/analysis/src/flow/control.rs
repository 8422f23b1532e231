//! Blocks, branches and the ways to leave them, with the drops that each brings.

use super::{Machine, budget::Precision, paths::Paths, place::Purpose, value::Value};
use crate::{
    ir::{Arm, Block, Expr, ExprKind, Label, Let, PatternKind, Statement},
    logic::Cond,
    source::Span,
};

/// How many variables and temporaries were alive at some point.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    locals: usize,
    temporaries: usize,
}

/// A function, loop or labelled block, and the paths that have left it.
pub(super) struct Exit {
    /// `None` for a function.
    label: Option<Label>,
    mark: Mark,
    pub left: Vec<(Cond, Value)>,
    pub continued: Cond,
}

impl Machine<'_> {
    pub(super) fn control(&mut self, expr: &Expr) -> Value {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Block(block) => match block.label {
                Some(label) => self.leavable(Some(label), |this| this.block(block, span)),
                None => self.block(block, span),
            },
            ExprKind::If(parts) => self.conditional(parts, span),
            ExprKind::Match(value, arms) => {
                let place = self.place(value, Purpose::Read);
                if arms.iter().any(|arm| arm.value.gives_up()) {
                    self.devices.doubts.pass_error_on();
                }
                self.arms(&place, arms, value.span).unwrap_or_else(|| {
                    let lost = self.lost_place();
                    self.arms(&lost, arms, value.span).unwrap_or_else(|| self.diverge())
                })
            }
            ExprKind::Loop(repeated) => self.loop_expr(repeated, span),
            ExprKind::Break(label, value) => {
                let value = self.eval(value);
                self.leave(Some(*label), Some(value), span)
            }
            ExprKind::Continue(label) => self.leave(Some(*label), None, span),
            ExprKind::Return(value) => {
                let value = self.eval(value);
                self.leave(None, Some(value), span)
            }
            ExprKind::Try(tried) => {
                let value = self.eval(tried);
                self.devices.doubts.pass_error_on();
                if !matches!(&value, Value::Record(it) if it.is("Ok") || it.is("Some")) {
                    self.effects().note_error();
                }
                let value = self.successful(value, &["Err"]);
                // No function fails on all its paths, so the lint has missed where something was set.
                if self.path == Cond::ALWAYS
                    && value.failure() == Cond::ALWAYS
                    && self.frames.len() == 2
                    && !tried.fails()
                {
                    return self.lost();
                }
                self.split(value, &mut |this, value| match &value {
                    Value::Record(it) if it.is("Err") || it.is("None") => {
                        this.leave(None, Some(value), span.last_byte())
                    }
                    _ => this.builtins().payload(value),
                })
            }
            ExprKind::Expansion(inner) => {
                let (site, outer) = (self.site(span), self.frame().expansion);
                self.frame().expansion = outer.or(Some(span));
                let chain = self.chain.replace(site);
                let value = self.eval(inner);
                (self.chain, self.frame().expansion) = (chain, outer);
                value
            }
            _ => self.fail(),
        }
    }

    /// Ends the present paths.
    pub(super) fn diverge(&mut self) -> Value {
        self.path = Cond::NEVER;
        Value::Unit
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { locals: self.locals.len(), temporaries: self.temporaries.len() }
    }

    /// Runs `action`, and then drops the variables and temporaries that it made.
    pub(super) fn scope<R>(&mut self, end: Span, action: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.mark();
        let result = action(self);
        self.unwind(mark, end);
        self.locals.truncate(mark.locals);
        self.temporaries.truncate(mark.temporaries);
        result
    }

    /// Drops, on the present paths, what was made since `mark`. Cells are numbered in the order of their making.
    fn unwind(&mut self, mark: Mark, span: Span) {
        let (mut locals, mut temporaries) = (self.locals.len(), self.temporaries.len());
        while self.path.is_possible() {
            let local = (locals > mark.locals).then(|| self.locals[locals - 1].1);
            let temporary = (temporaries > mark.temporaries).then(|| self.temporaries[temporaries - 1]);
            let Some(latest) = local.max(temporary) else { break };
            *(if Some(latest) == local { &mut locals } else { &mut temporaries }) -= 1;
            self.drop_cell(latest, span);
        }
    }

    /// Runs `action`, and then drops only the temporaries that it made.
    fn statement<R>(&mut self, end: Span, action: impl FnOnce(&mut Self) -> R) -> R {
        let (temporaries, before) = (self.temporaries.len(), self.path);
        let result = action(self);
        self.absorb_failures(before);
        self.unwind(Mark { locals: usize::MAX, temporaries }, end);
        self.temporaries.truncate(temporaries);
        result
    }

    /// Runs something that `return` or `break` can leave.
    pub(super) fn leavable(&mut self, label: Option<Label>, action: impl FnOnce(&mut Self) -> Value) -> Value {
        self.exits.push(Exit { label, mark: self.mark(), left: Vec::new(), continued: Cond::NEVER });
        let value = action(self);
        let mut ends = self.exits.pop().map(|exit| exit.left).unwrap_or_default();
        if ends.is_empty() {
            return value;
        }
        ends.push((self.path, value));
        self.join(ends)
    }

    /// `return`, `break`, or `continue` if there is no value.
    fn leave(&mut self, label: Option<Label>, value: Option<Value>, span: Span) -> Value {
        let is_last_error = |value: &Value| self.frames.len() == 2 && self.path.implies(value.failure());
        if self.budget.precision != Precision::Exact && label.is_none() && value.as_ref().is_some_and(is_last_error) {
            self.effects().note_error();
            return self.fail();
        }
        if let Some(at) = self.exits.iter().rposition(|exit| exit.label == label) {
            value.iter().for_each(|value| self.excuse_failure(value));
            self.unwind(self.exits[at].mark, span);
            match value {
                Some(value) => self.exits[at].left.push((self.path, value)),
                None => self.exits[at].continued |= self.path,
            }
        }
        self.diverge()
    }

    /// What is in flight when an error is raised is not reported: programs give up there.
    pub(super) fn excuse_failure(&mut self, value: &Value) {
        let failing = self.path & value.failure();
        if failing.is_possible() {
            self.devices.doubts.errors += u32::from(self.timeline.settle(|_| failing));
        }
    }

    fn block(&mut self, block: &Block, span: Span) -> Value {
        let (locals, end) = (self.locals.len(), span.last_byte());
        for statement in &block.statements {
            match statement {
                Statement::Let(binding) => self.binding(binding, end),
                Statement::Expr(expr) => self.statement(expr.span, |this| {
                    let value = this.eval(expr);
                    this.discard(value, expr.span);
                }),
            }
        }
        let value = match &block.tail {
            Some(tail) if block.ends_temporaries => self.statement(tail.span, |this| this.eval(tail)),
            Some(tail) => self.eval(tail),
            None => Value::Unit,
        };
        if block.ends_locals && self.locals.len() > locals {
            self.excuse_failure(&value);
            self.unwind(Mark { locals, temporaries: usize::MAX }, end);
            self.locals.truncate(locals);
        }
        value
    }

    fn binding(&mut self, binding: &Let, end: Span) {
        let Some(source) = &binding.value else { return self.declare(&binding.pattern) };
        let outer = std::mem::take(&mut self.extended);
        self.statement(source.span, |this| {
            if let PatternKind::Bind(slot, None, None) = binding.pattern.kind {
                let (value, ty) = (this.eval(source), this.concrete(&binding.ty));
                let value = this.coerce(value, &ty);
                this.effects().name_buffer(&value, slot);
                this.keep_extended();
                return this.bind_value(&binding.pattern, value, end);
            }
            let place = this.place(source, Purpose::Read);
            if let Some(otherwise) = &binding.otherwise {
                if otherwise.gives_up() {
                    this.devices.doubts.pass_error_on();
                }
                let matches = this.matches(&binding.pattern.kind, &place);
                if !this.avoids(!matches, otherwise) {
                    this.only_on(!matches, |this| this.eval(otherwise));
                    this.path &= matches;
                }
            }
            if let PatternKind::Bind(_, Some(_), _) = binding.pattern.kind {
                this.extended.extend(this.temporaries.pop_if(|last| matches!(place, Value::Ref(it, _) if it == *last)));
            }
            this.keep_extended();
            this.bind(&binding.pattern, &place, source.span);
        });
        self.extended = outer;
    }

    fn keep_extended(&mut self) {
        self.locals.extend(self.extended.drain(..).map(|cell| (None, cell)));
    }

    /// The paths on which a condition holds. The variables of its `let`s are bound on those.
    pub(super) fn condition(&mut self, expr: &Expr) -> Cond {
        match &expr.kind {
            ExprKind::Let(pattern, value) => {
                let place = self.place(value, Purpose::Read);
                let matches = self.matches(&pattern.kind, &place);
                self.only_on(matches, |this| this.bind(pattern, &place, value.span));
                matches
            }
            ExprKind::And(operands) | ExprKind::Or(operands) if self.depth < super::expr::MAX_DEPTH => {
                self.depth += 1;
                let (left, is_and) = (self.condition(&operands[0]), matches!(expr.kind, ExprKind::And(_)));
                let right = self.only_on(if is_and { left } else { !left }, |this| Some(this.condition(&operands[1])));
                self.depth -= 1;
                right.map_or(left, |right| if is_and { left & right } else { left | right })
            }
            _ => {
                let value = self.statement(expr.span, |this| this.eval(expr));
                self.truth(&value)
            }
        }
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3], span: Span) -> Value {
        let locals = self.locals.len();
        let holds = self.condition(condition);
        if then.gives_up() || otherwise.gives_up() {
            self.devices.doubts.pass_error_on();
        }
        let holds = match holds {
            holds if self.avoids(holds, then) => Cond::NEVER,
            holds
                if !matches!(condition.kind, ExprKind::Let(..) | ExprKind::And(_))
                    && self.avoids(!holds, otherwise) =>
            {
                Cond::ALWAYS
            }
            holds => holds,
        };
        let arm = |this: &mut Self, arm: &Expr| this.statement(arm.span.last_byte(), |this| this.eval(arm));
        let value = self.branch(holds, |this| arm(this, then), |this| arm(this, otherwise));
        self.unwind(Mark { locals, temporaries: usize::MAX }, span.last_byte());
        self.locals.truncate(locals);
        value
    }

    /// `None` if no arm fits, so that the value is not what the lint takes it for.
    fn arms(&mut self, place: &Value, arms: &[Arm], span: Span) -> Option<Value> {
        let (before, mut unmatched, mut ends) = (self.path, self.path, Vec::new());
        for arm in arms {
            if !unmatched.is_possible() {
                break;
            }
            self.path = unmatched;
            let matches = self.matches(&arm.pattern.kind, place);
            // Where all the other arms fail, this is the one.
            let mut others = arms.iter().skip_while(|other| !std::ptr::eq(*other, arm)).skip(1).peekable();
            let is_last = arm.guard.is_none()
                && others.peek().is_some()
                && others.all(|other| self.avoids(!matches, &other.value));
            if !is_last && arm.guard.is_none() && self.avoids(matches, &arm.value) {
                continue;
            }
            let matches = if is_last { Cond::ALWAYS } else { matches };
            (self.path, unmatched) = (unmatched & matches, unmatched & !matches);
            if !self.path.is_possible() {
                continue;
            }
            let value = self.scope(arm.value.span.last_byte(), |this| {
                this.bind(&arm.pattern, place, span);
                if let Some(guard) = &arm.guard {
                    let holds = this.condition(guard);
                    unmatched |= this.path & !holds;
                    this.path &= holds;
                }
                this.eval(&arm.value)
            });
            ends.push((self.path, value));
        }
        self.path = before;
        (!ends.is_empty() || !before.is_possible()).then(|| self.join(ends))
    }
}
