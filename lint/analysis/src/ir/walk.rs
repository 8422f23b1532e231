//! Visits the parts of an expression.

use super::{Expr, ExprKind, Head, Slot, Statement};

impl Expr {
    /// Whether it holds an assignment to this variable.
    pub fn assigns(&self, slot: Slot) -> bool {
        let mut is_assigned = false;
        self.walk(&mut |expr| {
            is_assigned |=
                matches!(&expr.kind, ExprKind::Assign(_, it) if matches!(it[0].kind, ExprKind::Local(own) if own == slot));
        });
        is_assigned
    }

    /// Calls `visit` with this expression and then with each one inside it, in the order of the text.
    pub fn walk<'e>(&'e self, visit: &mut dyn FnMut(&'e Self)) {
        visit(self);
        let mut all = |exprs: &mut dyn Iterator<Item = &'e Self>| exprs.for_each(|expr| expr.walk(visit));
        match &self.kind {
            ExprKind::Unknown
            | ExprKind::Int(_)
            | ExprKind::Bool(_)
            | ExprKind::Build { .. }
            | ExprKind::Atom(_)
            | ExprKind::Text(_)
            | ExprKind::Local(_)
            | ExprKind::Item(_)
            | ExprKind::Continue(_)
            | ExprKind::Panic => {}
            ExprKind::Field(inner, _)
            | ExprKind::Deref(inner)
            | ExprKind::Borrow(inner, _)
            | ExprKind::Not(inner)
            | ExprKind::Cast(inner, _)
            | ExprKind::Let(_, inner)
            | ExprKind::Break(_, inner)
            | ExprKind::Return(inner)
            | ExprKind::Try(inner)
            | ExprKind::Await(inner)
            | ExprKind::Expansion(inner) => inner.walk(visit),
            ExprKind::Index(pair)
            | ExprKind::Arithmetic(_, pair)
            | ExprKind::Compare(_, pair)
            | ExprKind::And(pair)
            | ExprKind::Or(pair)
            | ExprKind::Assign(_, pair)
            | ExprKind::Repeat(pair) => all(&mut pair.iter()),
            ExprKind::Array(parts) | ExprKind::Inspect(parts) | ExprKind::Opaque(parts) => all(&mut parts.iter()),
            ExprKind::If(parts) => all(&mut parts.iter()),
            ExprKind::Format(_, arguments) => all(&mut arguments.iter().map(|argument| &argument.1)),
            ExprKind::Call(callee, arguments) => all(&mut [&**callee].into_iter().chain(arguments)),
            ExprKind::Method(call) => all(&mut [&call.receiver].into_iter().chain(&call.arguments)),
            ExprKind::Record(record) => all(&mut record.fields.iter().map(|field| &field.1).chain(&record.rest)),
            ExprKind::Closure(closure) => closure.value.walk(visit),
            ExprKind::Match(value, arms) => {
                all(&mut [&**value].into_iter().chain(arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.value]))))
            }
            ExprKind::Loop(repeated) => match &repeated.head {
                Head::Forever => repeated.body.walk(visit),
                Head::While(head) | Head::For(_, head) => all(&mut [head, &repeated.body].into_iter()),
            },
            ExprKind::Block(block) => {
                for statement in &block.statements {
                    match statement {
                        Statement::Let(binding) => all(&mut binding.value.iter().chain(&binding.otherwise)),
                        Statement::Expr(expr) => all(&mut [expr].into_iter()),
                    }
                }
                all(&mut block.tail.iter());
            }
        }
    }
}
