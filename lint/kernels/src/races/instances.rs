//! Finds the template arguments that host code gives a kernel.

use crate::run::Generic;
use crate::syntax::{Argument, Expr, ExprKind, Stmt, Type, any_expr};
use crate::unit::{Item, ItemKind, Unit};

/// The arguments of the first `kernel<..>` that gives all as constants, or else of the first.
pub(super) fn arguments(unit: &Unit, kernel: &Item) -> Vec<Generic> {
    let (name, mut lists) = (kernel.names[0], Vec::<Vec<_>>::new());
    let users = unit.items.iter().filter(|item| item.kind != ItemKind::Kernel && item.words().contains(&name));
    for function in users.filter_map(|item| unit.function(item)) {
        lists.extend(
            (function.name == name)
                .then(|| function.template.pattern.iter().map(|it| argument(it, &function.body)).collect()),
        );
        any_expr(&function.body, &mut |expr| {
            if let ExprKind::Path(path) = &expr.kind
                && path.name == name
            {
                lists.push(path.arguments.iter().map(|it| argument(it, &function.body)).collect());
            }
            false
        });
    }
    let unknowns = |list: &Vec<Generic>| list.iter().filter(|argument| matches!(argument, Generic::Unknown)).count();
    lists.into_iter().min_by_key(unknowns).unwrap_or_default()
}

fn argument(argument: &Argument, body: &[Stmt]) -> Generic {
    match argument {
        Argument::Value(Expr { kind: ExprKind::Integer { value, .. }, .. }) => Generic::Integer(*value),
        Argument::Type(Type::Named(path)) if crate::builtin_types::is_known(&path.name) => Generic::Type(path.name),
        Argument::Value(Expr { kind: ExprKind::Path(path), .. }) => {
            let constant = |statement: &Stmt| match statement {
                Stmt::Variable(variable) if variable.name == path.name => match variable.value.as_ref()?.kind {
                    ExprKind::Integer { value, .. } => Some(Generic::Integer(value)),
                    _ => None,
                },
                _ => None,
            };
            body.iter().find_map(constant).unwrap_or(Generic::Unknown)
        }
        _ => Generic::Unknown,
    }
}
