//! Which names a loop or a function's body mentions, and which of them it may change.

use rustc_hash::FxHashSet;

use super::{Expr, ExprKind, Operator, Stmt, Storage, Type};
use crate::name::Name;

#[derive(Default)]
pub(crate) struct Usage {
    pub mentions: Vec<Name>,
    /// The functions and methods that it calls.
    pub calls: Vec<Name>,
    pub changes: Vec<Change>,
    /// Whether it may `return`.
    pub returns: bool,
    /// Whether it has shared variables, `goto`, inline PTX that is more than arithmetic, or code that was not understood.
    pub is_special: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Change {
    pub name: Name,
    /// Whether it is an element that changes, so that a pointer of this name stays as it is.
    pub is_element: bool,
    /// Whether it is only added to or subtracted from.
    pub is_step: bool,
}

impl Usage {
    /// `may_change` tells whether a function of some name may change its argument at a position.
    pub fn of<'a>(
        exprs: impl IntoIterator<Item = &'a Expr>,
        body: &[Stmt],
        may_change: &dyn Fn(Name, usize) -> bool,
    ) -> Self {
        let mut walk = Walk { usage: Self::default(), seen: FxHashSet::default(), declared: Vec::new(), may_change };
        exprs.into_iter().for_each(|expr| walk.expr(expr));
        walk.statements(body);
        walk.usage
    }
}

struct Walk<'w> {
    usage: Usage,
    seen: FxHashSet<Name>,
    /// The variables in scope that the code itself declares.
    declared: Vec<Name>,
    may_change: &'w dyn Fn(Name, usize) -> bool,
}

impl Walk<'_> {
    fn statements(&mut self, body: &[Stmt]) {
        let scope = self.declared.len();
        for statement in body {
            statement.exprs().for_each(|expr| self.expr(expr));
            statement.bodies().for_each(|body| self.statements(body));
            match statement {
                Stmt::Variable(variable) => {
                    self.usage.is_special |= variable.storage != Storage::Plain;
                    self.mention(variable.ty.core().unwrap_or_default());
                    match (&variable.value, &variable.ty) {
                        (Some(value), Type::Reference(_)) if !variable.is_const => self.change(value, false),
                        (Some(value), Type::Pointer(_)) if !variable.is_const => self.change(value, true),
                        _ => {}
                    }
                    self.declared.push(variable.name);
                }
                Stmt::Return(_) => self.usage.returns = true,
                Stmt::Goto => self.usage.is_special = true,
                _ => {}
            }
        }
        self.declared.truncate(scope);
    }

    fn mention(&mut self, name: Name) {
        if !self.declared.contains(&name) && self.seen.insert(name) {
            self.usage.mentions.push(name);
        }
    }

    fn expr(&mut self, expr: &Expr) {
        expr.operands().iter().for_each(|operand| self.expr(operand));
        match &expr.kind {
            ExprKind::Path(path) => {
                let parts = std::iter::successors(Some(path), |path| path.scope.as_deref());
                parts.for_each(|part| self.mention(part.name));
            }
            ExprKind::Assign { operator: Some(Operator::Add | Operator::Subtract), sides, .. }
                if sides[0].name().is_some() =>
            {
                sides[0]
                    .name()
                    .into_iter()
                    .for_each(|name| self.note(Change { name, is_element: false, is_step: true }));
            }
            ExprKind::Assign { sides, .. } => self.change(&sides[0], false),
            ExprKind::AddressOf(target) => self.change(target, false),
            ExprKind::Call(callee, arguments) => self.call(callee, arguments),
            ExprKind::Lambda(function) => {
                let returns = self.usage.returns;
                self.statements(&function.body);
                self.usage.returns = returns;
            }
            ExprKind::Assembly(assembly) => {
                self.usage.is_special |= !assembly.is_arithmetic();
                assembly.operands[..assembly.outputs].iter().for_each(|output| self.change(output, false));
            }
            ExprKind::Unknown(_) => self.usage.is_special = true,
            _ => {}
        }
    }

    fn call(&mut self, callee: &Expr, arguments: &[Expr]) {
        self.expr(callee);
        let name = match &callee.kind {
            ExprKind::Member(object, method) => {
                self.change(object, false);
                method.name
            }
            _ => callee.name().unwrap_or_default(),
        };
        if !self.usage.calls.contains(&name) && !self.declared.contains(&name) {
            self.usage.calls.push(name);
        }
        for (position, argument) in arguments.iter().enumerate() {
            self.change(argument, !(self.may_change)(name, position));
        }
    }

    fn note(&mut self, change: Change) {
        if !self.declared.contains(&change.name) && !self.usage.changes.contains(&change) {
            self.usage.changes.push(change);
        }
    }

    fn change(&mut self, target: &Expr, is_element: bool) {
        match &target.kind {
            ExprKind::Path(path) => self.note(Change { name: path.name, is_element, is_step: false }),
            ExprKind::Member(base, _) | ExprKind::Cast(_, base) => self.change(base, is_element),
            ExprKind::Deref(_) | ExprKind::Index(_) => self.change(&target.operands()[0], true),
            ExprKind::Binary(_, sides) => self.change(&sides[0], true),
            _ => {}
        }
    }
}
