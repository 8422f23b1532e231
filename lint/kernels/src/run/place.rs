//! Works out which variable or memory an expression names.

use super::Block;
use super::call::Operand;
use super::number::{Number, Taint};
use super::value::{Place, Pointer, Region, Ty, Value};
use crate::builtin_types::Scalar;
use crate::syntax::{Expr, ExprKind, Operator};

/// Longer local arrays hold data, not indices.
const LONGEST_LOCAL_ARRAY: i64 = 16;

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
                block.frame.this.clone().unwrap_or(Place::Temporary(Value::Unknown))
            }
            ExprKind::Deref(pointer) => Place::Memory(block.value(pointer).pointer()),
            ExprKind::Index(sides) => block.element(sides),
            ExprKind::Member(base, member) => block.built_in(base, &member.name).unwrap_or_else(|| {
                let base = block.place(base);
                block.field(base.clone(), &member.name).unwrap_or_else(|| base.inside())
            }),
            ExprKind::Call(callee, arguments) => Place::of(block.call(callee, arguments, expr.span)),
            _ => Place::Temporary(block.value(expr)),
        });
        place.unwrap_or(Place::Temporary(Value::Unknown))
    }

    fn element(&mut self, [base, index]: &'a [Expr; 2]) -> Place<'a> {
        let (place, index) = (self.place(base), self.value(index).number());
        match (&place, self.type_at(&place)) {
            (Place::Memory(Pointer { region: Region::Shared(_), .. }), Ty::Array(_, Some(length))) => {
                self.check_index(&index, length);
            }
            (_, ty @ Ty::Record(_)) if ty.has_method("operator[]") => {
                let index = Operand { place: Place::Temporary(Value::Number(index)), span: base.span };
                return Place::of(self.call_method(place, "operator[]", vec![index], base.span));
            }
            (Place::Memory(_), _) | (_, Ty::Pointer(_) | Ty::Unknown) => {}
            (_, Ty::Array(..)) if matches!(index.known(), Some(0..LONGEST_LOCAL_ARRAY)) => {
                return place.part(index.lanes.at(0) as usize);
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

    pub(super) fn field(&mut self, base: Place<'a>, name: &str) -> Option<Place<'a>> {
        let Ty::Record(layout) = self.type_at(&base) else { return None };
        let Some(index) = layout.fields.iter().position(|field| field.name == name) else {
            return layout.statics.iter().find(|known| known.0 == name).map(|known| Place::of(known.1.clone()));
        };
        let field = &layout.fields[index];
        Some(match base {
            Place::Memory(pointer) if layout.bytes.is_some() => {
                let offset = pointer.offset.map(|offset| offset.wrapping_add(field.offset));
                Place::Memory(Pointer { offset, pointee: field.ty.clone(), ..pointer })
            }
            Place::Local(..) if layout.is_union => base.inside(),
            _ => base.part(index),
        })
    }

    fn built_in(&self, base: &Expr, axis: &str) -> Option<Place<'a>> {
        let axis = ["x", "y", "z"].iter().position(|name| *name == axis)?;
        let number = match base.name()?.as_str() {
            "threadIdx" => Number::new(self.thread_index[axis].clone(), Scalar::UNSIGNED, Taint::NONE),
            "blockDim" => Number::constant(self.scenario.block[axis].into(), Scalar::UNSIGNED),
            "blockIdx" => Number::constant(self.scenario.block_index[axis].into(), Scalar::UNSIGNED),
            "gridDim" => match self.scenario.grid {
                Some(grid) => Number::constant(grid[axis].into(), Scalar::UNSIGNED),
                None => Number::constant(1, Scalar::UNSIGNED).tainted(Taint::GUESS),
            },
            _ => return None,
        };
        Some(Place::Temporary(Value::Number(number)))
    }
}
