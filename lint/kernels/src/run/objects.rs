//! Constructors, conversions and operators of the user's classes.

use super::Block;
use super::call::Operand;
use super::number::Taint;
use super::value::{Place, Ty, Value};
use crate::source::Span;
use crate::syntax::{CONSTRUCTOR, CONVERSION};

impl<'a> Block<'a> {
    /// Converts an initializer, which may be a braced list or a constructor's arguments, to a variable's type.
    pub(super) fn initialize(&mut self, value: Value<'a>, ty: &Ty<'a>, span: Span) -> Value<'a> {
        match (value, ty) {
            (Value::Aggregate(Ty::Unknown, parts), Ty::Record(layout)) if layout.has_constructor => {
                self.construct(ty, &parts, span)
            }
            (list @ Value::Aggregate(Ty::Unknown, _), Ty::Scalar(_) | Ty::Pointer(_)) => list.part(0).convert(ty),
            (value, Ty::Pointer(_)) if value.ty().has_method(CONVERSION) => {
                self.call_method(Place::Temporary(value), CONVERSION, Vec::new(), span).convert(ty)
            }
            (value, _) => value.convert(ty),
        }
    }

    fn construct(&mut self, ty: &Ty<'a>, arguments: &[Value<'a>], span: Span) -> Value<'a> {
        let (slot, operand) = (self.slots.len(), |value: &Value<'a>| Operand { place: Place::of(value.clone()), span });
        self.bind(Default::default(), Value::unknown(ty, Taint::OPAQUE));
        self.call_method(Place::Local(slot, Vec::new()), CONSTRUCTOR, arguments.iter().map(operand).collect(), span);
        self.slots.drain(slot..).next().map_or(Value::Unknown, |object| object.value)
    }
}

impl Ty<'_> {
    pub fn has_method(&self, name: &str) -> bool {
        matches!(self, Self::Record(layout) if layout.methods.iter().any(|method| method.name == name))
    }
}
