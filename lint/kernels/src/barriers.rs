//! What code that is not run might do to the order of threads.

use crate::builtin_functions::{Builtin, classify};
use crate::builtin_types;
use crate::name::Name;
use crate::syntax::{Assembly, ExprKind, Stmt, any_expr};
use crate::unit::Unit;

impl Unit {
    /// Whether the statements may hold a block barrier.
    pub fn may_sync(&self, body: &[Stmt]) -> bool {
        any_expr(body, &mut |expr| match &expr.kind {
            ExprKind::Call(callee, _) => callee.name().is_none_or(|name| self.name_may_sync(name)),
            ExprKind::Assembly(assembly) => assembly.may_sync(),
            ExprKind::Unknown(_) => true,
            _ => false,
        })
    }

    /// Whether a call of this name may hold a block barrier.
    pub fn name_may_sync(&self, name: Name) -> bool {
        match classify(&name) {
            Some(builtin) => builtin == Builtin::Barrier,
            None if self.named(name).next().is_none() => !builtin_types::is_known(&name),
            None => self.named(name).any(|item| self.traits(item).syncs),
        }
    }
}

impl Assembly {
    pub fn may_sync(&self) -> bool {
        ["bar.", "barrier", "wait"].iter().any(|operation| self.text.contains(operation))
    }
}

/// Whether the body of a loop changes anything. One that does not is waiting for another thread.
pub(crate) fn does_work(body: &[Stmt]) -> bool {
    any_expr(body, &mut |expr| matches!(expr.kind, ExprKind::Assign { .. }))
}
