//! Finds the branches that only check a thread's indices against bounds.

use super::Stability::{self, Launch, Linear};
use crate::program::{Action, Bound, DecodedStep, Test};
use crate::registers::Slot;

impl Test {
    /// The instruction called `name`, if it is of that kind.
    pub fn of(name: &str, result: Slot, sources: &[Slot]) -> Option<Self> {
        let (opcode, ty) = (name.split_once('.')?.0, name.rsplit_once('.')?.1);
        let is_signed = match (opcode, ty) {
            ("and" | "or" | "xor" | "not", "pred") => None,
            ("setp", "s32" | "u32" | "b32" | "s64" | "u64" | "b64") => {
                let has_exact_widths = sources.iter().take(2).all(|source| source.wide == ty.ends_with("64"));
                Some(has_exact_widths.then(|| ty.starts_with('s'))?)
            }
            _ => return None,
        };
        Some(Self { is_signed, result, sources: sources.to_vec() })
    }
}

/// The bounds of a step whose computations do nothing but decide its branch by them. `rows` are the linear ones.
pub fn of(step: &DecodedStep, rows: &[Slot], stability: impl Fn(Slot) -> Stability) -> Option<Box<[Bound]>> {
    let guard = step.guard.filter(|_| matches!(step.action, Action::Branch(_) | Action::Exit))?;
    let (mut bounds, mut decided) = (Vec::new(), Vec::new());
    for compute in &step.computes {
        let Test { is_signed, result, sources } = compute.test.as_deref()?;
        let (numbers, predicates) = sources.split_at_checked(if is_signed.is_some() { 2 } else { 0 })?;
        if let (&[a, b], &Some(is_signed)) = (numbers, is_signed) {
            let (index, limit) = match [a, b].map(&stability) {
                [Linear, Launch] => (a, b),
                [Launch, Linear] => (b, a),
                _ => return None,
            };
            bounds.push(Bound { row: rows.iter().position(|&row| row == index)?, limit, is_signed });
        }
        if !predicates.iter().all(|&predicate| decided.contains(&predicate) || stability(predicate) == Launch) {
            return None;
        }
        decided.push(*result);
    }
    decided.contains(&guard.predicate).then(|| bounds.into())
}
