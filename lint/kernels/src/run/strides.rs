//! Leaves out the middle passes of a counted loop, and works out what its variables hold after them.

use super::number::{Number, Taint};
use super::value::{Pointer, Value};
use super::{Block, WARP};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::syntax::{Expr, ExprKind, Loop, Operator, Usage};

/// A pass is compared with this many before it.
const LONGEST_PERIOD: usize = 4;

/// What one pass did to shared memory, and the variables that the loop changes as it left them.
pub(super) struct Pass<'a> {
    pub signature: u64,
    pub variables: Vec<Value<'a>>,
}

/// After how many passes the latest one has repeated an earlier one.
pub(super) fn period(history: &[Pass]) -> Option<usize> {
    let (last, before) = history.split_last().filter(|(last, _)| last.signature != 0)?;
    Some(before.iter().rev().take(LONGEST_PERIOD).position(|earlier| earlier.signature == last.signature)? + 1)
}

fn number_in<'v>(value: &'v Value) -> Option<&'v Number> {
    match value {
        Value::Number(number) | Value::Pointer(Pointer { offset: number, .. }) => Some(number),
        _ => None,
    }
}

/// What was added to a variable between two passes, if that is the same for all threads.
fn stride(before: &Value, after: &Value) -> Option<i64> {
    let [before, after] = [before, after].map(|it| Some(number_in(it)?.clone()).filter(|it| !it.ty.is_float()));
    after?.convert(Scalar::LONG).binary(Operator::Subtract, &before?.convert(Scalar::LONG)).known()
}

impl<'a> Block<'a> {
    /// A counter that starts at each thread's rank and steps by a constant tells how many threads there are at most.
    /// One that all threads share may step by a constant that is named after the block.
    pub(super) fn note_stride(&mut self, repeated: &'a Loop) {
        let step = repeated.step.as_ref().filter(|_| self.shape_is_guess).map(|step| &step.kind);
        let Some(ExprKind::Assign { operator: Some(Operator::Add), sides, .. }) = step else { return };
        let counter = sides[0].name().and_then(|name| self.slot(name)).map(|slot| &self.slots[slot].value);
        let is_rank = |it: &Number| [0, 1, self.threads - 1].iter().all(|&thread| it.lanes.at(thread) == thread as i64);
        let (starts_at_rank, is_uniform) =
            counter.and_then(number_in).map_or((false, false), |it| (is_rank(it), !it.varies()));
        let names_block = |name: Name| ["block", "thread"].iter().any(|it| name.to_ascii_lowercase().contains(it));
        if is_uniform && sides[1].name().is_some_and(names_block) {
            self.steps_by_block |= self.value(&sides[1]).known() == Some(self.threads as i64);
        }
        if self.active.count() == self.threads
            && starts_at_rank
            && matches!(sides[1].kind, ExprKind::Integer { .. } | ExprKind::Path(_))
            && let Value::Number(step) = self.value(&sides[1])
            && let Some(step) = step.known().filter(|_| step.taint == Taint::NONE).and_then(|it| u32::try_from(it).ok())
            && step > 0
            && step.is_multiple_of(WARP as u32)
        {
            self.stride = Some(self.stride.map_or(step, |known| known.min(step)));
            self.shared.out_of_bounds |= (step as usize) < self.threads;
            self.halted |= self.shared.out_of_bounds;
        }
    }

    pub(super) fn changed_variables(&self, usage: &Usage) -> Vec<Value<'a>> {
        let value = |name| self.slot(name).map_or(Value::Unknown, |slot| self.slots[slot].value.clone());
        usage.changes.iter().map(|change| value(change.name)).collect()
    }

    /// What each pass adds to a variable that the loop only ever adds to.
    fn steady_stride(usage: &Usage, history: &[Pass<'a>], index: usize) -> Option<i64> {
        let [.., before, last] = history else { return None };
        let name = usage.changes[index].name;
        let only_adds = usage.changes.iter().all(|change| change.name != name || change.is_step || change.is_element);
        let latest = stride(&before.variables[index], &last.variables[index]).filter(|_| only_adds)?;
        let agrees = |pair: &[Pass]| stride(&pair[0].variables[index], &pair[1].variables[index]) == Some(latest);
        history.windows(2).all(agrees).then_some(latest)
    }

    /// How many more passes all active threads make, if the condition compares a counter with a fixed limit.
    pub(super) fn passes_left(&mut self, repeated: &'a Loop, usage: &Usage, history: &[Pass<'a>]) -> Option<i64> {
        let ExprKind::Binary(operator, sides) = &repeated.condition.as_ref()?.kind else { return None };
        let counter = sides[0].name()?;
        let index = usage.changes.iter().position(|change| change.name == counter)?;
        let stride = Self::steady_stride(usage, history, index)?;
        let mut moves = |expr: &Expr| match &expr.kind {
            ExprKind::Path(path) => usage.changes.iter().any(|change| change.name == path.name && !change.is_element),
            kind => matches!(kind, ExprKind::Assign { .. } | ExprKind::Index(_) | ExprKind::Deref(_)),
        };
        let limit = (!sides[1].any(&mut moves)).then(|| self.value(&sides[1]))?.known()?;
        let Value::Number(counter) = &history.last()?.variables[index] else { return None };
        let values = self.active.threads().map(|thread| counter.is_known_at(thread).then(|| counter.lanes.at(thread)));
        let distance = match (operator, stride.signum()) {
            (Operator::Less | Operator::LessOrEqual, 1) => limit.checked_sub(values.max()??)?,
            (Operator::Greater | Operator::GreaterOrEqual, -1) => values.min()??.checked_sub(limit)?,
            _ => return None,
        };
        let (stride, includes_limit) =
            (stride.checked_abs()?, matches!(operator, Operator::LessOrEqual | Operator::GreaterOrEqual));
        Some((distance.checked_add(stride - 1 + i64::from(includes_limit))? / stride).max(0))
    }

    /// Moves on by a multiple of `period` passes. A variable that neither repeats nor strides becomes unknown.
    pub(super) fn leave_out(&mut self, passes: i64, period: usize, usage: &Usage, history: &[Pass<'a>]) {
        let (last, earlier) = (&history[history.len() - 1], &history[history.len() - 1 - period]);
        for (index, change) in usage.changes.iter().enumerate() {
            let is_first = usage.changes[..index].iter().all(|other| other.name != change.name);
            let Some(slot) = self.slot(change.name).filter(|_| is_first) else { continue };
            match (Self::steady_stride(usage, history, index), &mut self.slots[slot].value) {
                (Some(stride), Value::Number(number) | Value::Pointer(Pointer { offset: number, .. })) => {
                    *number = number.map(|value| number.ty.wrap(value.wrapping_add(stride.wrapping_mul(passes))));
                }
                (_, Value::Reference(place)) if matches!(**place, super::value::Place::Memory(_)) => {}
                (_, Value::Reference(_)) => self.forget(slot),
                _ if last.variables[index].is_same(&earlier.variables[index]) => {}
                _ => self.forget(slot),
            }
        }
    }
}
