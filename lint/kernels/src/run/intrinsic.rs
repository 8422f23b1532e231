//! The functions that CUDA provides.

use std::rc::Rc;

use super::call::Operand;
use super::number::{Number, Taint};
use super::value::{Place, Region, Ty, Value};
use super::{Aim, Block, Operation, WARP};
use crate::builtin_functions::{Builtin, builtin};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::source::Span;

impl<'a> Block<'a> {
    /// Calls a built-in function, if `name` is one.
    pub(super) fn intrinsic(&mut self, name: Name, operands: &[Operand<'a>], span: Span) -> Option<Value<'a>> {
        let builtin = builtin(name)?;
        let mut values = self.load_all(operands);
        match builtin {
            Builtin::Pure => return Some(self.pure(&name, values)),
            Builtin::Identity => return values.into_iter().next(),
            Builtin::Shuffle => {
                let values = values.get(usize::from(name.ends_with("_sync"))..).unwrap_or_default();
                let width = values.get(2).map_or(Some(WARP as i64), Value::known).unwrap_or(0);
                return Some(self.shuffle(&name, values, width));
            }
            _ => values.iter().for_each(|value| self.consume(value)),
        }
        match builtin {
            Builtin::Barrier => self.barrier(),
            Builtin::WarpBarrier => self.shared.meet(self.active, true),
            Builtin::Atomic => self.atomic(&name, values.into_iter().next()?, span),
            Builtin::Load => return Some(self.load(Place::Memory(values.into_iter().next()?.pointer()), span)),
            Builtin::Copy => self.copy(&name, values, span),
            Builtin::CommitCopies => self.commit_copies(),
            Builtin::WaitForCopies => self.finish_copies(values.pop()?.known().unwrap_or(0).max(0) as usize),
            Builtin::Exit if self.aim == Aim::Launches => self.exits.returned |= std::mem::take(&mut self.active),
            _ => {}
        }
        Some(Value::Unknown)
    }

    /// The functions of libraries, unless the program defines one of the name.
    pub(super) fn library_function(
        &mut self,
        name: &str,
        generics: &[Value<'a>],
        operands: &[Operand<'a>],
        span: Span,
    ) -> Option<Value<'a>> {
        match (name, operands) {
            ("swap", [a, b]) => {
                let (first, second) = (self.load(a.place.clone(), a.span), self.load(b.place.clone(), b.span));
                self.store(&a.place, second, a.span);
                self.store(&b.place, first, b.span);
                Some(Value::Unknown)
            }
            ("move" | "forward", [only]) => Some(Value::Reference(Box::new(only.place.clone()))),
            ("make_pair" | "make_tuple", _) => Some(Value::Aggregate(Ty::Unknown, self.load_all(operands).into())),
            _ => self
                .group_function(name, generics, operands)
                .or_else(|| self.matrix_function(name, operands, span))
                .or_else(|| self.launch_function(name, operands)),
        }
    }

    fn atomic(&mut self, name: &str, target: Value<'a>, span: Span) {
        let pointer = target.pointer();
        let may_lock = name.starts_with("atomicCAS") || name.starts_with("atomicExch");
        if may_lock && !matches!(pointer.region, Region::Global(_)) {
            self.meet_lock(span);
        }
        self.access(&pointer, Operation::Atomic, Some(&Number::opaque()), span);
    }

    pub(super) fn meet_lock(&mut self, span: Span) {
        self.synchronizes_by_hand = true;
        self.loss = None;
        self.lose(span, || "its threads may be ordered by a lock or a spin loop".into());
    }

    fn copy(&mut self, name: &str, values: Vec<Value<'a>>, span: Span) {
        let bytes = values.get(2).and_then(Value::known);
        for (value, operation) in values.into_iter().zip([Operation::Write, Operation::Read]).rev() {
            match value {
                Value::Pointer(target) if name.contains("async") && operation == Operation::Write => {
                    self.start_copy(target.into_bytes(bytes), span);
                }
                Value::Pointer(pointer) => self.access_and_use(&pointer.into_bytes(bytes), operation, span),
                _ => {}
            }
        }
    }

    fn pure(&mut self, name: &str, values: Vec<Value<'a>>) -> Value<'a> {
        if let Some(ty) = name.strip_prefix("make_").and_then(Ty::built_in) {
            values.iter().for_each(|value| self.consume(value));
            return Value::Aggregate(Ty::Unknown, Rc::new(values)).convert(&ty);
        }
        for value in &values {
            if let Value::Pointer(pointer) = value {
                self.clobber(pointer.region);
            }
        }
        if name == "printf" || name == "assert" || name.starts_with("__st") {
            values.iter().for_each(|value| self.consume(value));
        }
        let numbers: Vec<_> = values.into_iter().map(Value::number).collect();
        Value::Number(exact(name, &numbers).unwrap_or_else(|| {
            let unknown = |all: Number, next: &Number| all.derive(next, Number::opaque().lanes, Scalar::FLOAT);
            let taint = if numbers.is_empty() { Taint::OPAQUE } else { Taint::NONE };
            numbers.iter().fold(Number::unknown(Scalar::FLOAT, taint), unknown)
        }))
    }
}

/// The functions that indices and trip counts are computed with.
fn exact(name: &str, operands: &[Number]) -> Option<Number> {
    let on_float = |x: &Number, apply: fn(f64) -> f64| Some(Number::float(apply(x.known_float()?), x.taint));
    let on_integer = |x: &Number, apply: fn(u32) -> u32| (!x.ty.is_float()).then(|| x.map(|x| apply(x as u32).into()));
    match (name, operands) {
        ("min" | "umin", [a, b]) => Some(a.zip(b, i64::min)),
        ("max" | "umax", [a, b]) => Some(a.zip(b, i64::max)),
        ("__mul24" | "__umul24", [a, b]) => Some(a.zip(b, i64::wrapping_mul)),
        ("__umulhi", [a, b]) => Some(a.zip(b, |a, b| ((u64::from(a as u32) * u64::from(b as u32)) >> 32) as i64)),
        ("abs", [x]) => on_integer(x, |x| (x as i32).unsigned_abs()),
        ("__popc" | "__builtin_popcount", [x]) => on_integer(x, u32::count_ones),
        ("__clz" | "__builtin_clz", [x]) => on_integer(x, u32::leading_zeros),
        ("__builtin_ctz", [x]) => on_integer(x, u32::trailing_zeros),
        ("__clzll" | "__builtin_clzll", [x]) if !x.ty.is_float() => Some(x.map(|x| x.leading_zeros().into())),
        ("__brev", [x]) => on_integer(&x.clone().convert(Scalar::UNSIGNED), u32::reverse_bits),
        ("__ffs" | "__builtin_ffs", [x]) => on_integer(x, |x| (x.trailing_zeros() + 1) % 33),
        ("ceil" | "ceilf", [x]) => on_float(x, f64::ceil),
        ("floor" | "floorf", [x]) => on_float(x, f64::floor),
        ("log2" | "log2f", [x]) => on_float(x, f64::log2),
        _ => None,
    }
}
