//! Works out which variable or memory an expression names.

use super::call::{Call, Operand};
use super::number::{Number, Taint};
use super::value::{Place, Pointer, Region, Ty, Value};
use super::{Aim, Block};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::syntax::{Expr, ExprKind, Operator};

/// Longer local arrays hold data, not indices.
pub(super) const LONGEST_LOCAL_ARRAY: i64 = 16;

impl<'a> Place<'a> {
    pub fn address(self) -> Pointer<'a> {
        match self {
            Self::Memory(pointer) => pointer,
            Self::Local(slot, _) => Pointer::somewhere(Region::Local(slot), Ty::Unknown),
            Self::Temporary(_) => Pointer::somewhere(Region::Unknown, Ty::Unknown),
        }
    }

    /// The place that a value is, or refers to.
    pub fn of(value: Value<'a>) -> Self {
        match value {
            Value::Reference(place) => *place,
            value => Self::Temporary(value),
        }
    }

    fn part(self, index: usize) -> Self {
        match self {
            Self::Local(slot, mut path) => {
                path.push(index);
                Self::Local(slot, path)
            }
            Self::Temporary(value) => Self::Temporary(value.part(index)),
            Self::Memory(pointer) => Self::Memory(Pointer::somewhere(pointer.region, Ty::Unknown)),
        }
    }

    /// Some part that is not known.
    fn inside(self) -> Self {
        match self {
            Self::Temporary(_) => Self::Temporary(Value::Unknown),
            place => Self::Memory(Pointer::somewhere(place.address().region, Ty::Unknown)),
        }
    }
}

impl<'a> Block<'a> {
    pub(super) fn place(&mut self, expr: &'a Expr) -> Place<'a> {
        let place = self.nested(|block| match &expr.kind {
            ExprKind::Path(path) => block.named(path),
            ExprKind::Deref(pointer) if pointer.name().is_some_and(|name| name == "this") => {
                block.frame.scope.this.clone().unwrap_or(Place::Temporary(Value::Unknown))
            }
            ExprKind::Deref(pointer) => Place::Memory(block.value(pointer).pointer()),
            ExprKind::Index(sides) => block.element(sides),
            ExprKind::Member(base, member) => block.built_in(base, &member.name).unwrap_or_else(|| {
                let base = block.place(base);
                block.field(base.clone(), member.name).unwrap_or_else(|| block.unknown_part(base))
            }),
            ExprKind::Call(callee, arguments) => Place::of(block.call(callee, arguments, expr.span)),
            _ => Place::Temporary(block.value(expr)),
        });
        place.unwrap_or(Place::Temporary(Value::Unknown))
    }

    fn element(&mut self, [base, index]: &'a [Expr; 2]) -> Place<'a> {
        let (place, index) = (self.place(base), self.value(index).number());
        let longest = if self.aim == Aim::Launches { 4 * LONGEST_LOCAL_ARRAY } else { LONGEST_LOCAL_ARRAY };
        if let Place::Local(..) = place
            && let Value::Pointer(pointer) = self.peek(&place)
        {
            return Place::Memory(self.advance(pointer, Operator::Add, index));
        }
        match (&place, self.type_at(&place)) {
            (Place::Memory(Pointer { region: Region::Shared(_), .. }), Ty::Array(_, Some(length))) => {
                self.check_index(&index, length);
            }
            (_, Ty::Record(_)) => {
                let operands = vec![Operand { place: Place::Temporary(Value::Number(index)), span: base.span }];
                let call = Call { name: Name::new("operator[]"), generics: Vec::new(), operands, span: base.span };
                return Place::of(self.call_method(place, call));
            }
            (Place::Memory(_), _) | (_, Ty::Pointer(_) | Ty::Unknown) => {}
            (_, Ty::Array(..)) if index.known().is_some_and(|index| (0..longest).contains(&index)) => {
                return place.part(index.lanes.at(0) as usize);
            }
            (_, Ty::Array(element, _)) if !matches!(place, Place::Temporary(_)) => {
                self.use_reads(index.reads);
                return Place::Memory(Pointer::somewhere(place.address().region, Ty::clone(&element)));
            }
            _ => return place.inside(),
        }
        let pointer = self.load(place, base.span).pointer();
        Place::Memory(self.advance(pointer, Operator::Add, index))
    }

    /// An index may go one past the end, to take an address.
    fn check_index(&mut self, index: &Number, length: i64) {
        let is_outside = |thread| !(0..=length).contains(&index.lanes.at(thread)) && index.is_known_at(thread);
        let sure = self.active - self.doubt.threads;
        let checked = if index.varies() { self.threads } else { 1 };
        self.shared.out_of_bounds |= sure.threads().take(checked).any(is_outside);
    }

    pub(super) fn type_at(&self, place: &Place<'a>) -> Ty<'a> {
        match place {
            Place::Memory(pointer) => pointer.pointee.clone(),
            place => self.peek(place).ty(),
        }
    }

    /// A member of something whose layout is not known.
    fn unknown_part(&self, base: Place<'a>) -> Place<'a> {
        match base {
            Place::Local(..) if matches!(self.peek(&base), Value::Unknown) => Place::Temporary(Value::Unknown),
            base => base.inside(),
        }
    }

    pub(super) fn field(&mut self, base: Place<'a>, name: Name) -> Option<Place<'a>> {
        let Ty::Record(layout) = self.type_at(&base) else {
            let index = ["first", "second"].iter().position(|known| name == *known)?;
            return matches!(self.peek(&base), Value::Aggregate(..)).then(|| base.part(index));
        };
        let Some(index) = layout.fields.iter().position(|field| field.name == name) else {
            return layout.member(name).cloned().map(Place::of);
        };
        let field = &layout.fields[index];
        Some(match base {
            Place::Memory(pointer) if layout.bytes.is_some() => {
                let offset = pointer.offset.map(|offset| offset.wrapping_add(field.offset));
                Place::Memory(Pointer { offset, pointee: field.ty.clone(), ..pointer })
            }
            Place::Local(slot, _) if field.overlaps => {
                Place::Memory(Pointer::somewhere(Region::Local(slot), field.ty.clone()))
            }
            _ => base.part(index),
        })
    }

    fn built_in(&self, base: &Expr, axis: &str) -> Option<Place<'a>> {
        let axis = match axis {
            "x" => 0,
            "y" => 1,
            "z" => 2,
            _ => return None,
        };
        Some(Place::Temporary(Value::Number(self.axis_of(&base.name()?, axis)?)))
    }

    /// One axis of `threadIdx` and its like.
    pub(super) fn axis_of(&self, variable: &str, axis: usize) -> Option<Number> {
        Some(match variable {
            "threadIdx" => Number::new(self.thread_index[axis].clone(), Scalar::UNSIGNED, Taint::NONE),
            "blockDim" => Number::constant(self.shape[axis].into(), Scalar::UNSIGNED),
            "blockIdx" => Number::constant(self.index[axis].into(), Scalar::UNSIGNED),
            "gridDim" => self.grid[axis].clone(),
            _ => return None,
        })
    }
}
