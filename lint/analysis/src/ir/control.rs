//! Lowers blocks, branches, loops and closures.

use super::{Arm, Block, Expr, ExprKind, Head, Label, Let, Loop, Statement, lower::Lowering};
use crate::{
    program::Ty,
    source::Span,
    syntax::{Cfg, name},
};

impl Lowering<'_, '_> {
    pub fn control(&mut self, expr: &syn::Expr) -> Expr {
        let (span, kind) = match expr {
            syn::Expr::Block(it) => return self.block(&it.block, it.label.as_ref()),
            syn::Expr::Unsafe(syn::ExprUnsafe { block, .. })
            | syn::Expr::Const(syn::ExprConst { block, .. })
            | syn::Expr::TryBlock(syn::ExprTryBlock { block, .. }) => return self.block(block, None),
            syn::Expr::Async(it) => {
                return self.closure(it.capture.is_some(), true, |this| (Vec::new(), this.block(&it.block, None)));
            }
            syn::Expr::Closure(it) => return self.closure_literal(it),
            syn::Expr::If(it) => self.conditional(it),
            syn::Expr::Let(it) => {
                let value = self.expr(&it.expr);
                (value.span, ExprKind::Let(self.pattern(&it.pat).into(), value.into()))
            }
            syn::Expr::Match(it) => {
                let value = self.expr(&it.expr);
                let arms: Vec<_> = it.arms.iter().filter(|arm| Cfg::of_all(&arm.attrs).holds(self.target())).collect();
                let arms = arms.into_iter().map(|arm| self.arm(&arm.pat, |this| this.expr(&arm.body))).collect();
                (
                    self.span(it.match_token.span).to(self.span(it.brace_token.span.close())),
                    ExprKind::Match(value.into(), arms),
                )
            }
            syn::Expr::Loop(it) => self.repeat(it.label.as_ref(), &it.body, |_| Head::Forever),
            syn::Expr::While(it) => self.repeat(it.label.as_ref(), &it.body, |this| Head::While(this.expr(&it.cond))),
            syn::Expr::ForLoop(it) => {
                let source = self.expr(&it.expr);
                self.repeat(it.label.as_ref(), &it.body, |this| Head::For(this.pattern(&it.pat), source))
            }
            syn::Expr::Break(it) => {
                let span = self.span(it.break_token.span);
                let value = self.or_unit(it.expr.as_deref(), span);
                (
                    span,
                    self.label(it.label.as_ref()).map_or(ExprKind::Panic, |label| ExprKind::Break(label, value.into())),
                )
            }
            syn::Expr::Continue(it) => (
                self.span(it.continue_token.span),
                self.label(it.label.as_ref()).map_or(ExprKind::Panic, ExprKind::Continue),
            ),
            syn::Expr::Return(it) => {
                let span = self.span(it.return_token.span);
                (span, ExprKind::Return(self.or_unit(it.expr.as_deref(), span).into()))
            }
            syn::Expr::Try(it) => {
                let value = self.expr(&it.expr);
                (value.span.to(self.span(it.question_token.span)), ExprKind::Try(value.into()))
            }
            syn::Expr::Await(it) => {
                let future = self.expr(&it.base);
                self.called.push(None);
                (future.span.to(self.span(it.await_token.span)), ExprKind::Await(future.into()))
            }
            _ => (self.span(syn::spanned::Spanned::span(expr)), ExprKind::Unknown),
        };
        Expr { kind, span }
    }

    fn or_unit(&mut self, expr: Option<&syn::Expr>, span: Span) -> Expr {
        expr.map_or_else(|| Expr::unit(span), |expr| self.expr(expr))
    }

    fn conditional(&mut self, branch: &syn::ExprIf) -> (Span, ExprKind) {
        let (condition, then) = self.scoped(|this| (this.expr(&branch.cond), this.block(&branch.then_branch, None)));
        let otherwise = self.or_unit(branch.else_branch.as_ref().map(|(_, expr)| &**expr), then.span);
        (self.span(branch.if_token.span).to(otherwise.span), ExprKind::If([condition, then, otherwise].into()))
    }

    pub fn arm(&mut self, pattern: &syn::Pat, value: impl FnOnce(&mut Self) -> Expr) -> Arm {
        self.scoped(|this| match pattern {
            syn::Pat::Guard(it) => {
                Arm { pattern: this.pattern(&it.pat), guard: Some(this.expr(&it.guard)), value: value(this) }
            }
            _ => Arm { pattern: this.pattern(pattern), guard: None, value: value(this) },
        })
    }

    fn closure_literal(&mut self, closure: &syn::ExprClosure) -> Expr {
        self.closure(closure.capture.is_some(), false, |this| {
            let parameters = closure.inputs.iter().map(|input| (this.pattern(input), this.annotation(input)));
            (parameters.collect(), this.expr(&closure.body))
        })
    }

    fn annotation(&self, pattern: &syn::Pat) -> Ty {
        match pattern {
            syn::Pat::Type(typed) => self.ty(&typed.ty),
            _ => Ty::Unknown,
        }
    }

    fn labelled<R>(
        &mut self,
        label: Option<&syn::Label>,
        is_loop: bool,
        read: impl FnOnce(&mut Self, Label) -> R,
    ) -> R {
        let number = self.label_count;
        self.label_count += 1;
        self.labels.push((label.map(|label| name(&label.name.ident)), number, is_loop));
        let result = self.scoped(|this| read(this, number));
        self.labels.pop();
        result
    }

    fn label(&self, label: Option<&syn::Lifetime>) -> Option<Label> {
        let wanted = label.map(|label| name(&label.ident));
        self.labels
            .iter()
            .rfind(|(name, _, is_loop)| if wanted.is_some() { *name == wanted } else { *is_loop })
            .map(|it| it.1)
    }

    fn repeat(
        &mut self,
        label: Option<&syn::Label>,
        body: &syn::Block,
        head: impl FnOnce(&mut Self) -> Head,
    ) -> (Span, ExprKind) {
        let first_call = self.called.len();
        self.labelled(label, true, |this, label| {
            let (head, body) = (head(this), this.block(body, None));
            (body.span, ExprKind::Loop(Loop { label, head, body, calls: this.calls_since(first_call) }.into()))
        })
    }

    pub fn block(&mut self, block: &syn::Block, label: Option<&syn::Label>) -> Expr {
        let lowered = self.labelled(label, false, |this, number| Block {
            label: label.map(|_| number),
            ..this.statements(&block.stmts)
        });
        Expr { kind: ExprKind::Block(lowered.into()), span: self.span(block.brace_token.span.join()) }
    }

    /// A predicate as an expression. It may hold in only one of the debug and the release build.
    pub fn condition_of(&self, cfg: &Cfg) -> ExprKind {
        match [true, false].map(|is_debug| cfg.holds_in(self.target(), is_debug)) {
            [in_debug, in_release] if in_debug == in_release => ExprKind::Bool(in_debug),
            [is_debug, _] => ExprKind::Build { is_debug },
        }
    }

    pub fn statements(&mut self, source: &[syn::Stmt]) -> Block {
        let has_tail = matches!(source.last(), Some(syn::Stmt::Expr(_, None)));
        let (mut statements, mut tail) = (Vec::with_capacity(source.len() - usize::from(has_tail)), None);
        // The statements from this one on may each be the block's value.
        let last = source.iter().rposition(|statement| attributes(statement).is_empty()).unwrap_or(0);
        for (at, statement) in source.iter().enumerate() {
            let cfg = Cfg::of_all(attributes(statement));
            let is_action = match statement {
                syn::Stmt::Expr(_, semicolon) => semicolon.is_some() || at < last,
                syn::Stmt::Macro(it) => it.semi_token.is_some(),
                _ => false,
            };
            let depends_on_build = is_action && cfg.holds(self.target()) != cfg.holds_in(self.target(), false);
            if !depends_on_build && !cfg.holds(self.target()) {
                continue;
            }
            let (value, is_closed) = match statement {
                syn::Stmt::Item(_) => continue,
                syn::Stmt::Expr(expr, semicolon) => (self.expr(expr), semicolon.is_some()),
                syn::Stmt::Macro(it) => (self.invocation(&it.mac, true), it.semi_token.is_some()),
                syn::Stmt::Local(local) => {
                    statements.extend(tail.take().map(Statement::Expr));
                    statements.push(Statement::Let(self.binding(local).into()));
                    continue;
                }
            };
            let value = if depends_on_build { only_if(self.condition_of(&cfg), value) } else { value };
            statements.extend(tail.replace(value).map(Statement::Expr));
            statements.extend(tail.take_if(|_| is_closed).map(Statement::Expr));
        }
        Block { label: None, statements, tail, ends_locals: true, ends_temporaries: self.target().edition >= 2024 }
    }

    fn binding(&mut self, local: &syn::Local) -> Let {
        let mut value = local.init.as_ref().map(|init| self.expr(&init.expr));
        value.iter_mut().for_each(extend_temporaries);
        let otherwise = local.init.as_ref().and_then(|init| init.diverge.as_ref()).map(|(_, block)| self.expr(block));
        let number = local.init.as_ref().and_then(|init| self.number_type(&init.expr));
        let pattern = self.pattern(&local.pat);
        self.note_let(local, &pattern, number);
        Let { pattern, ty: self.annotation(&local.pat), value, otherwise }
    }
}

/// Marks the borrows in the value of a `let` whose temporaries outlive the statement.
fn extend_temporaries(expr: &mut Expr) {
    match &mut expr.kind {
        ExprKind::Borrow(place, borrow) => {
            borrow.is_extended = true;
            extend_temporaries(place);
        }
        ExprKind::Cast(value, _) => extend_temporaries(value),
        ExprKind::Record(record) => record.fields.iter_mut().for_each(|(_, value)| extend_temporaries(value)),
        ExprKind::Array(values) => values.iter_mut().for_each(extend_temporaries),
        ExprKind::Call(callee, values) if callee.is_constructor() => values.iter_mut().for_each(extend_temporaries),
        ExprKind::Block(block) => block.tail.iter_mut().for_each(extend_temporaries),
        ExprKind::If(parts) => parts[1..].iter_mut().for_each(extend_temporaries),
        ExprKind::Match(_, arms) => arms.iter_mut().for_each(|arm| extend_temporaries(&mut arm.value)),
        _ => {}
    }
}

/// The attributes of a statement, for the kinds that `cfg` is put on.
fn attributes(statement: &syn::Stmt) -> &[syn::Attribute] {
    use syn::Expr as E;
    match statement {
        syn::Stmt::Local(it) => &it.attrs,
        syn::Stmt::Macro(it) => &it.attrs,
        syn::Stmt::Item(_) => &[],
        syn::Stmt::Expr(expr, _) => match expr {
            E::Block(syn::ExprBlock { attrs, .. })
            | E::Unsafe(syn::ExprUnsafe { attrs, .. })
            | E::Call(syn::ExprCall { attrs, .. })
            | E::MethodCall(syn::ExprMethodCall { attrs, .. })
            | E::Try(syn::ExprTry { attrs, .. })
            | E::Await(syn::ExprAwait { attrs, .. })
            | E::If(syn::ExprIf { attrs, .. })
            | E::Match(syn::ExprMatch { attrs, .. })
            | E::ForLoop(syn::ExprForLoop { attrs, .. })
            | E::While(syn::ExprWhile { attrs, .. })
            | E::Loop(syn::ExprLoop { attrs, .. })
            | E::Return(syn::ExprReturn { attrs, .. })
            | E::Assign(syn::ExprAssign { attrs, .. })
            | E::Struct(syn::ExprStruct { attrs, .. })
            | E::Path(syn::ExprPath { attrs, .. })
            | E::Lit(syn::ExprLit { attrs, .. })
            | E::Macro(syn::ExprMacro { attrs, .. }) => attrs,
            _ => &[],
        },
    }
}

pub(super) fn only_if(condition: ExprKind, action: Expr) -> Expr {
    let span = action.span;
    let [condition, nothing] = [condition, ExprKind::Inspect(Vec::new())].map(|kind| Expr { kind, span });
    Expr { kind: ExprKind::If([condition, action, nothing].into()), span }
}
