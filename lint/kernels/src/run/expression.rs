//! Evaluates expressions.

use std::rc::Rc;

use super::Block;
use super::mask::Mask;
use super::number::{Number, Taint};
use super::value::{Place, Pointer, Region, Ty, Value};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::syntax::{Argument, Expr, ExprKind, Operator};

impl<'a> Block<'a> {
    pub(super) fn value(&mut self, expr: &'a Expr) -> Value<'a> {
        self.nested(|block| block.evaluate(expr)).unwrap_or(Value::Unknown)
    }

    /// An argument that is tested for null is guessed not to be.
    pub(super) fn condition(&mut self, expr: &'a Expr) -> Number {
        match self.value(expr) {
            Value::Pointer(Pointer { region: Region::Global(_), .. }) => Number::boolean(true).tainted(Taint::GUESS),
            value => value.number().convert(Scalar::Bool),
        }
    }

    fn evaluate(&mut self, expr: &'a Expr) -> Value<'a> {
        match &expr.kind {
            &ExprKind::Integer { value, unsigned, wide } => Value::Number(Number::constant(
                value,
                Scalar::Int { bytes: if wide { 8 } else { 4 }, signed: !unsigned },
            )),
            ExprKind::Float(value) => Value::Number(Number::float(*value, Taint::NONE)),
            ExprKind::Path(_) | ExprKind::Deref(_) | ExprKind::Index(_) | ExprKind::Member(..) | ExprKind::Call(..) => {
                let place = self.place(expr);
                self.load(place, expr.span)
            }
            ExprKind::Negate(operand) => self.with_constant(0, Operator::Subtract, operand),
            ExprKind::Complement(operand) => self.with_constant(-1, Operator::Xor, operand),
            ExprKind::Not(operand) => Value::Number(self.condition(operand).map(|holds| holds ^ 1)),
            ExprKind::AddressOf(operand) => Value::Pointer(self.place(operand).address()),
            ExprKind::Binary(operator, sides) => {
                let (left, right) = (self.value(&sides[0]), self.value(&sides[1]));
                self.binary(*operator, left, right)
            }
            ExprKind::And(sides) => self.logical(sides, true),
            ExprKind::Or(sides) => self.logical(sides, false),
            ExprKind::Comma(sides) => {
                self.value(&sides[0]);
                self.value(&sides[1])
            }
            ExprKind::Assign { operator, sides, yields_old } => self.assign(*operator, sides, *yields_old),
            ExprKind::Conditional(parts) => {
                let condition = self.condition(&parts[0]);
                self.select(&condition, |block, side| block.value(&parts[1 + side]))
            }
            ExprKind::Cast(ty, operand) => {
                let ty = self.resolve(ty);
                let value = self.value(operand);
                self.initialize(value, &ty, expr.span)
            }
            ExprKind::SizeOf(argument) => self.measure(argument, Ty::bytes),
            ExprKind::AlignOf(argument) => self.measure(argument, |ty| ty.bytes().map(|_| ty.scalar_bytes().1)),
            ExprKind::List(parts) => {
                Value::Aggregate(Ty::Unknown, Rc::new(parts.iter().map(|part| self.value(part)).collect()))
            }
            ExprKind::Lambda(function) => Value::Lambda(function, self.frame.first_slot..self.slots.len()),
            ExprKind::Unknown(mentions) => self.not_understood(mentions),
            ExprKind::Launch(..) => Value::Unknown,
            ExprKind::Assembly(assembly) => {
                for output in &assembly.operands[..assembly.outputs] {
                    let place = self.place(output);
                    self.store(&place, Value::Unknown, output.span);
                }
                self.shared.blur(None);
                self.footprint.is_exact = false;
                if assembly.may_sync() {
                    self.shared.barrier();
                }
                Value::Unknown
            }
        }
    }

    fn with_constant(&mut self, constant: i64, operator: Operator, operand: &'a Expr) -> Value<'a> {
        let operand = self.value(operand);
        self.binary(operator, Value::Number(Number::constant(constant, Scalar::INT)), operand)
    }

    fn binary(&mut self, operator: Operator, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        match (operator, left, right) {
            (_, Value::Pointer(left), Value::Pointer(right)) => Value::Number(between(operator, &left, &right)),
            (Operator::Add, Value::Pointer(pointer), index) | (Operator::Add, index, Value::Pointer(pointer)) => {
                Value::Pointer(self.advance(pointer, Operator::Add, index.number()))
            }
            (Operator::Subtract, Value::Pointer(pointer), index) => {
                Value::Pointer(self.advance(pointer, operator, index.number()))
            }
            (Operator::Equal | Operator::NotEqual, Value::Pointer(Pointer { region: Region::Global(_), .. }), _) => {
                Value::Number(Number::boolean(operator == Operator::NotEqual).tainted(Taint::GUESS))
            }
            (_, left, right) => {
                let (left, right) = (left.number(), right.number());
                if left.varies() || right.varies() {
                    self.spend_on_lanes();
                }
                Value::Number(left.binary(operator, &right))
            }
        }
    }

    /// Moves a pointer by a number of elements.
    pub(super) fn advance(&mut self, pointer: Pointer<'a>, direction: Operator, index: Number) -> Pointer<'a> {
        let Some(bytes) = pointer.pointee.bytes() else { return Pointer::somewhere(pointer.region, pointer.pointee) };
        if index.varies() || pointer.offset.varies() {
            self.spend_on_lanes();
        }
        let stride = if direction == Operator::Add { bytes } else { -bytes };
        let index = index.convert(Scalar::LONG);
        let offset = pointer.offset.zip(&index, |offset, index| offset.wrapping_add(index.wrapping_mul(stride)));
        // Input that indexes a part of an array cannot reach all of it.
        let is_part =
            index.is_unknown() && pointer.offset.known() != Some(0) && !matches!(pointer.region, Region::Global(_));
        Pointer { offset: offset.tainted(if is_part { Taint::OPAQUE } else { Taint::NONE }), ..pointer }
    }

    fn logical(&mut self, sides: &'a [Expr; 2], is_and: bool) -> Value<'a> {
        let left = self.condition(&sides[0]);
        self.select(&left, |block, side| {
            Value::Number(if (side == 0) == is_and { block.condition(&sides[1]) } else { Number::boolean(!is_and) })
        })
    }

    /// Each thread's choice of two values.
    fn select(&mut self, condition: &Number, mut side: impl FnMut(&mut Self, usize) -> Value<'a>) -> Value<'a> {
        let mut masks = [Mask::default(); 2];
        let results = self.branch(condition, |block, index| {
            masks[index] = block.active;
            side(block, index)
        });
        let value = match results {
            [Some(Value::Number(then)), Some(Value::Number(otherwise))] => {
                let ty = if then.ty == otherwise.ty { then.ty } else { then.ty.common(otherwise.ty) };
                Value::Number(otherwise.convert(ty).blend(
                    &then.convert(ty),
                    masks[0],
                    masks[0] & masks[1],
                    self.threads,
                ))
            }
            [Some(then), Some(otherwise)] => otherwise.blend(&then, masks[0], masks[0] & masks[1], self.threads),
            [then, otherwise] => then.or(otherwise).unwrap_or(Value::Unknown),
        };
        value.tainted(condition.taint)
    }

    fn assign(&mut self, operator: Option<Operator>, [target, source]: &'a [Expr; 2], yields_old: bool) -> Value<'a> {
        let operand = self.value(source);
        let place = self.place(target);
        let Some(operator) = operator else {
            self.store(&place, operand.clone(), target.span);
            return operand;
        };
        self.check_update(&place, &operand, target.span);
        let old = self.load(place.clone(), target.span);
        let new = self.binary(operator, old.clone(), operand);
        self.store(&place, new.clone(), target.span);
        if yields_old { old } else { new }
    }

    fn measure(&mut self, argument: &'a Argument, measure: fn(&Ty<'a>) -> Option<i64>) -> Value<'a> {
        let ty = match argument {
            Argument::Value(expr) => self.type_of(expr),
            Argument::Type(ty) => match self.named_place(ty) {
                Place::Temporary(Value::Type(ty)) => ty,
                place => {
                    if let Value::Type(ty) = self.peek(&place) {
                        ty
                    } else {
                        self.type_at(&place)
                    }
                }
            },
        };
        measure(&ty).map_or(Value::Unknown, |bytes| Value::Number(Number::constant(bytes, Scalar::SIZE)))
    }

    /// The expression is not evaluated: no thread takes part.
    pub(super) fn type_of(&mut self, expr: &'a Expr) -> Ty<'a> {
        let active = std::mem::take(&mut self.active);
        let place = self.place(expr);
        self.active = active;
        self.type_at(&place)
    }

    fn not_understood(&mut self, mentions: &[Name]) -> Value<'a> {
        for name in mentions {
            if let Some(slot) = self.slot(*name) {
                self.forget(slot);
            }
        }
        self.shared.blur(None);
        self.footprint.is_exact = false;
        self.shared.barrier();
        // It may hold a jump, and then the threads that go on are not known.
        self.halted |= mentions.iter().any(|word| matches!(&**word, "return" | "goto" | "break" | "continue"));
        Value::Unknown
    }
}

/// Compares or subtracts two pointers.
fn between(operator: Operator, left: &Pointer, right: &Pointer) -> Number {
    let is_one_region = left.region == right.region && matches!(left.region, Region::Shared(_));
    match left.pointee.bytes().filter(|&bytes| bytes > 0 && is_one_region) {
        Some(_) if operator.compares() => left.offset.binary(operator, &right.offset),
        Some(bytes) => left.offset.zip(&right.offset, |left, right| left.wrapping_sub(right) / bytes),
        None => Number::opaque(),
    }
}
