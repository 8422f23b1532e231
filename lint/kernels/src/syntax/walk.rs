//! Visits every expression of a body.

use super::{Expr, ExprKind, Stmt};

/// Whether `test` holds for some expression in the statements, at any depth.
pub(crate) fn any_expr<'a>(body: &'a [Stmt], test: &mut impl FnMut(&'a Expr) -> bool) -> bool {
    body.iter().any(|statement| {
        statement.exprs().any(|expr| expr.any(test)) || statement.bodies().any(|body| any_expr(body, test))
    })
}

impl Stmt {
    /// The expressions directly in it.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let exprs = match self {
            Self::Variable(variable) => [variable.value.as_ref(), None],
            Self::Expr(expr) | Self::Return(Some(expr)) | Self::Bindings(_, expr) => [Some(expr), None],
            Self::If(expr, ..) | Self::Switch(expr, _) => [Some(expr), None],
            Self::Loop(repeated) => [repeated.condition.as_ref(), repeated.step.as_ref()],
            _ => [None, None],
        };
        exprs.into_iter().flatten()
    }

    /// The bodies directly in it.
    pub fn bodies(&self) -> impl Iterator<Item = &[Self]> {
        let (bodies, cases): (_, &[_]) = match self {
            Self::Block(body) => ([Some(body), None], &[]),
            Self::If(_, then, otherwise) => ([Some(then), Some(otherwise)], &[]),
            Self::Loop(repeated) => ([Some(&repeated.body), None], &[]),
            Self::Switch(_, cases) => ([None, None], cases),
            _ => ([None, None], &[]),
        };
        bodies.into_iter().flatten().chain(cases.iter().map(|case| &case.1)).map(Vec::as_slice)
    }
}

impl Expr {
    /// Its operands, without a call's callee.
    pub fn operands(&self) -> &[Self] {
        use ExprKind::*;
        match &self.kind {
            Negate(operand) | Not(operand) | Complement(operand) | Deref(operand) | AddressOf(operand) => {
                std::slice::from_ref(operand)
            }
            Member(operand, _) | Cast(_, operand) => std::slice::from_ref(operand),
            Binary(_, sides) | And(sides) | Or(sides) | Comma(sides) | Index(sides) | Assign { sides, .. } => {
                &sides[..]
            }
            Conditional(parts) => &parts[..],
            Call(_, parts) | List(parts) | Launch(parts, _) => parts,
            Assembly(assembly) => &assembly.operands,
            Integer { .. } | Float(_) | Path(_) | SizeOf(_) | AlignOf(_) | Lambda(_) | Unknown(_) => &[],
        }
    }

    pub fn any<'a>(&'a self, test: &mut impl FnMut(&'a Self) -> bool) -> bool {
        test(self)
            || self.operands().iter().any(|operand| operand.any(test))
            || match &self.kind {
                ExprKind::Lambda(function) => any_expr(&function.body, test),
                ExprKind::Call(callee, _) => callee.any(test),
                _ => false,
            }
    }
}
