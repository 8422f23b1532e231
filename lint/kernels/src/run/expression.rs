//! Evaluates expressions.

use std::rc::Rc;

use super::mask::Mask;
use super::number::{Number, Taint};
use super::value::{Place, Pointer, Region, Ty, Value};
use super::{Aim, Block};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::{Argument, Expr, ExprKind, Operator};

impl<'a> Block<'a> {
    pub(super) fn value(&mut self, expr: &'a Expr) -> Value<'a> {
        self.nested(|block| block.evaluate(expr)).unwrap_or(Value::Unknown)
    }

    /// A kernel's argument that is tested for null is guessed not to be.
    fn is_not_null(&self) -> Number {
        match self.aim {
            Aim::Launches => Number::unknown(Scalar::Bool, Taint::DATA),
            _ => Number::boolean(true).tainted(Taint::GUESS),
        }
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> Number {
        match self.value(expr) {
            Value::Pointer(Pointer { region: Region::Global(_), .. }) => self.is_not_null(),
            Value::Pointer(Pointer { region: Region::Shared(_), .. }) => Number::boolean(true),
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
            ExprKind::Path(path) => {
                let place = self.named(path);
                let value = self.load(place, expr.span);
                self.note_mention(&value);
                value
            }
            ExprKind::Deref(_) | ExprKind::Index(_) | ExprKind::Member(..) | ExprKind::Call(..) => {
                let place = self.place(expr);
                self.load(place, expr.span)
            }
            ExprKind::Negate(operand) => self.with_constant(0, Operator::Subtract, operand),
            ExprKind::Complement(operand) => self.with_constant(-1, Operator::Xor, operand),
            ExprKind::Not(operand) => Value::Number(self.condition(operand).map(|holds| holds ^ 1)),
            ExprKind::AddressOf(operand) => match self.place(operand) {
                Place::Temporary(function @ Value::Function(..)) => {
                    self.note_mention(&function);
                    function
                }
                place => {
                    let value = self.peek(&place);
                    self.consume(&value);
                    Value::Pointer(place.address())
                }
            },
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
                self.value_as(&ty, operand)
            }
            ExprKind::SizeOf(argument) => self.measure(argument, Ty::bytes),
            ExprKind::AlignOf(argument) => self.measure(argument, |ty| ty.bytes().map(|_| ty.alignment())),
            ExprKind::List(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| self.value(part)).collect();
                parts.iter().for_each(|part| self.consume(part));
                Value::Aggregate(Ty::Unknown, Rc::new(parts))
            }
            ExprKind::Lambda(function) => {
                let mut scope = self.frame.scope.clone();
                scope.captured.push(self.frame.first_slot..self.slots.len());
                Value::Lambda(function, Rc::new(scope))
            }
            ExprKind::Launch(parts, first) => {
                self.launch(parts, *first);
                Value::Unknown
            }
            ExprKind::Assembly(assembly) => {
                self.assembly(assembly, expr.span);
                Value::Unknown
            }
            ExprKind::Unknown(mentions) => self.not_understood(mentions, expr.span),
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
                Value::Number(self.is_not_null().map(|is_set| is_set ^ i64::from(operator == Operator::Equal)))
            }
            (_, Value::Pointer(pointer), Value::Number(operand)) => on_address(operator, pointer, &operand),
            (_, left, right) => {
                if !matches!((&left, &right), (Value::Number(_), Value::Number(_))) {
                    self.consume(&left);
                    self.consume(&right);
                }
                let (left, right) = (left.number(), right.number());
                if left.varies() || right.varies() {
                    self.spend_on_lanes();
                }
                // A guess that makes a shift overflow does not fit.
                let is_too_far = right.known().is_some_and(|bits| bits >= 8 * left.ty.bytes().max(4));
                self.shared.out_of_bounds |= operator == Operator::ShiftLeft
                    && is_too_far
                    && right.taint.has(Taint::GUESS)
                    && self.doubt.threads.is_empty();
                Value::Number(left.binary(operator, &right))
            }
        }
    }

    /// Moves a pointer by a number of elements.
    pub(super) fn advance(&mut self, pointer: Pointer<'a>, direction: Operator, index: Number) -> Pointer<'a> {
        self.use_reads(index.reads);
        let is_sized = |_: &i64| matches!(pointer.region, Region::Shared(_)) || !pointer.pointee.is_opaque();
        let Some(bytes) = pointer
            .pointee
            .bytes()
            .filter(is_sized)
            .filter(|_| !pointer.offset.is_unknown() || pointer.offset.origin.is_some())
        else {
            return Pointer::somewhere(pointer.region, pointer.pointee);
        };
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
        let mut is_uniform = left.is_shared_by_all();
        let result = self
            .select(&left, |block, side| {
                let value = if (side == 0) == is_and { block.condition(&sides[1]) } else { Number::boolean(!is_and) };
                is_uniform &= value.is_shared_by_all();
                Value::Number(value)
            })
            .number();
        // Input alone can make an `||` true, whatever its other side.
        let taint = if !is_and && left.is_unknown() && left.taint == Taint::DATA { Taint::DATA } else { result.taint };
        Value::Number(Number { taint, is_uniform, ..result })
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
                // A flag that the input sets is as good as input.
                let is_flag = condition.is_unknown() && then.known().is_some() && otherwise.known().is_some();
                let own = then.taint | otherwise.taint;
                let either =
                    otherwise.convert(ty).blend(&then.convert(ty), masks[0], masks[0] & masks[1], self.threads);
                Value::Number(if is_flag { Number { taint: own, ..either } } else { either })
            }
            [Some(then), Some(otherwise)] => otherwise.blend(&then, masks[0], masks[0] & masks[1], self.threads),
            [then, otherwise] => then.or(otherwise).unwrap_or(Value::Unknown),
        };
        value.tainted(condition.taint)
    }

    fn assign(&mut self, operator: Option<Operator>, [target, source]: &'a [Expr; 2], yields_old: bool) -> Value<'a> {
        let operand = self.value(source);
        let place = self.place(target);
        let operand = match operand {
            list @ Value::Aggregate(Ty::Unknown, _) => {
                let ty = self.type_at(&place);
                self.initialize(list, &ty, source.span)
            }
            other => other,
        };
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
        let bytes = measure(&ty).filter(|_| !ty.is_opaque());
        bytes.map_or(Value::Unknown, |bytes| Value::Number(Number::constant(bytes, Scalar::SIZE)))
    }

    /// The expression is not evaluated: no thread takes part.
    pub(super) fn type_of(&mut self, expr: &'a Expr) -> Ty<'a> {
        let active = std::mem::take(&mut self.active);
        let place = self.place(expr);
        self.active = active;
        self.type_at(&place)
    }

    fn not_understood(&mut self, mentions: &[Name], span: Span) -> Value<'a> {
        for slot in mentions.iter().filter_map(|name| self.slot(*name)).collect::<Vec<_>>() {
            self.forget(slot);
        }
        self.lose(span, || "this code is not understood, and counts as a barrier".into());
        self.shared.blur(None);
        self.footprint.is_exact = false;
        self.assume_barrier();
        // With a jump in it, the threads that go on are not known.
        if self.aim != Aim::Launches
            && mentions.iter().any(|word| matches!(&**word, "return" | "goto" | "break" | "continue"))
        {
            self.halt("this code is not understood");
        }
        Value::Unknown
    }
}

/// Arithmetic on an address that is kept in an integer. Each region begins at an aligned address.
fn on_address<'a>(operator: Operator, pointer: Pointer<'a>, operand: &Number) -> Value<'a> {
    const ALIGNMENT: i64 = 1024;
    let taint = if matches!(pointer.region, Region::Shared(_)) { Taint::NONE } else { Taint::GUESS };
    let offset = pointer.offset.binary(operator, operand);
    let is_low = (0..ALIGNMENT).contains(&operand.known().unwrap_or(-1));
    match operator {
        Operator::And | Operator::Remainder if is_low => Value::Number(offset.tainted(taint)),
        Operator::And if operand.known().is_some_and(|mask| (-ALIGNMENT..0).contains(&mask)) => {
            Value::Pointer(Pointer { offset, ..pointer })
        }
        Operator::Xor | Operator::Or => Value::Pointer(Pointer { offset, ..pointer }),
        _ => Value::Number(Number::opaque()),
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
