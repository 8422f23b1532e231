//! What code that is not run might do to the order of threads.

use crate::builtin_functions::{Builtin, builtin};
use crate::builtin_types;
use crate::name::Name;
use crate::syntax::{Assembly, ExprKind, Stmt, any_expr};
use crate::unit::Unit;

impl Unit {
    /// Whether the statements may hold a block barrier.
    pub fn may_sync(&self, body: &[Stmt]) -> bool {
        any_expr(body, &mut |expr| match &expr.kind {
            ExprKind::Call(callee, _) => match &callee.kind {
                ExprKind::Member(_, method) => self.name_may_sync(method.name),
                _ => callee.name().is_none_or(|name| self.name_may_sync(name)),
            },
            ExprKind::Assembly(assembly) => assembly.may_sync(),
            ExprKind::Unknown(_) => true,
            _ => false,
        })
    }

    /// Whether a call of this name may hold a block barrier. A function without a source is the toolkit's, which says
    /// so in its name, unless a header is missing.
    pub fn name_may_sync(&self, name: Name) -> bool {
        match builtin(name) {
            Some(builtin) => builtin == Builtin::Barrier,
            None if self.named(name).next().is_some() => self.traits_of_name(name).syncs,
            None => !builtin_types::is_known(&name) && (self.lacks_headers || suggests_barrier(&name)),
        }
    }
}

pub(crate) fn suggests_barrier(name: &str) -> bool {
    let parts = ["sync", "barrier", "wait", "arrive", "acquire", "block", "reduce", "scan", "sum", "sort", "exchange"];
    let name = name.to_ascii_lowercase();
    parts.iter().any(|part| name.contains(part)) && !name.ends_with("_sync") || name.ends_with("cluster_sync")
}

impl Assembly {
    pub fn may_sync(&self) -> bool {
        ["bar.sync", "bar.arrive", "bar.red", "bar.cta", "barrier", "bulk"].iter().any(|part| self.text.contains(part))
    }

    /// Whether it only computes its outputs.
    pub fn is_arithmetic(&self) -> bool {
        !["bar", "shared", "async", "matrix", "shfl"].iter().any(|part| self.text.contains(part))
    }
}

/// Whether the body of a loop changes anything. One that does not is waiting for another thread.
pub(crate) fn does_work(body: &[Stmt]) -> bool {
    any_expr(body, &mut |expr| matches!(expr.kind, ExprKind::Assign { .. }))
}
