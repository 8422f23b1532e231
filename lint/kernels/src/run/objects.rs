//! Constructors and conversions.

use std::rc::Rc;

use super::call::{Call, Operand};
use super::library::LibraryType;
use super::number::{Number, Taint};
use super::value::{Layout, Place, Ty, Value};
use super::{Block, Scope};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::{CONSTRUCTOR, CONVERSION, Template};

impl<'a> Block<'a> {
    /// Converts a value, which may be a braced list, to a variable's type.
    pub(super) fn initialize(&mut self, value: Value<'a>, ty: &Ty<'a>, span: Span) -> Value<'a> {
        let operand = |value: &Value<'a>| Operand { place: Place::of(value.clone()), span };
        match (value, ty) {
            (Value::Number(number), Ty::Scalar(scalar)) => Value::Number(number.convert(*scalar)),
            (Value::Aggregate(Ty::Unknown, parts), Ty::Record(_) | Ty::Scalar(_) | Ty::Pointer(_)) => {
                self.construct(ty, parts.iter().map(operand).collect(), span)
            }
            (value @ Value::Number(_), Ty::Record(class)) if class.name == "dim3" => {
                self.construct(ty, vec![operand(&value)], span)
            }
            (Value::Aggregate(Ty::Record(class), parts), Ty::Pointer(_) | Ty::Scalar(_))
                if class.methods.iter().any(|method| method.name == CONVERSION) =>
            {
                let object = Place::Temporary(Value::Aggregate(Ty::Record(class.clone()), parts));
                let call = Call { name: Name::new(CONVERSION), generics: Vec::new(), operands: Vec::new(), span };
                self.call_in_class(&class, Some(object), call).convert(ty)
            }
            (value, _) => {
                if !matches!(ty, Ty::Unknown | Ty::Opaque(_)) {
                    self.consume(&value);
                }
                value.convert(ty)
            }
        }
    }

    /// `Type(operands)` or `Type{operands}`.
    pub(super) fn construct(&mut self, ty: &Ty<'a>, operands: Vec<Operand<'a>>, span: Span) -> Value<'a> {
        let is_copy = matches!(&operands[..], [only] if self.type_at(&only.place).is_same(ty));
        match ty {
            Ty::Library(LibraryType::Collective(_)) => return self.make_collective(ty, &operands),
            Ty::Record(class) if class.has_constructor && !is_copy => {
                return self.run_constructor(class, operands, span);
            }
            _ => {}
        }
        let mut values = self.load_all(&operands);
        match (ty, values.len()) {
            (Ty::Scalar(_), 0) => Value::integer(0).convert(ty),
            (Ty::Scalar(_) | Ty::Pointer(_), 1) => self.initialize(values.remove(0), ty, span),
            (_, 1) if is_copy => values.remove(0),
            _ => {
                values.iter().for_each(|value| self.consume(value));
                if matches!(ty, Ty::Record(class) if class.name == "dim3") {
                    values.resize(3, Value::Number(Number::constant(1, Scalar::UNSIGNED)));
                }
                Value::Aggregate(Ty::Unknown, Rc::new(values)).convert(ty)
            }
        }
    }

    /// A variable without an initializer.
    pub(super) fn default_value(&mut self, ty: &Ty<'a>, span: Span) -> Value<'a> {
        match ty {
            Ty::Record(class) if class.has_constructor => self.run_constructor(class, Vec::new(), span),
            Ty::Record(class) if class.name == "dim3" => self.construct(ty, Vec::new(), span),
            Ty::Record(class) => self.with_defaults(class),
            _ => Value::unknown(ty, Taint::OPAQUE),
        }
    }

    /// An object whose fields have the values that their declarations give.
    fn with_defaults(&mut self, class: &Rc<Layout<'a>>) -> Value<'a> {
        let given = class.fields.iter().rposition(|field| field.default.is_some()).map_or(0, |last| last + 1);
        let scope = Scope { class: Some(class.clone()), namespace: class.namespace, ..Scope::default() };
        let parts = self.in_template(Template::none(), scope, |block| {
            let fields = class.fields[..given].iter().map(|field| match field.default {
                Some(default) => {
                    let value = block.value(default);
                    block.initialize(value, &field.ty, default.span)
                }
                None => Value::unknown(&field.ty, Taint::OPAQUE),
            });
            fields.collect::<Vec<_>>()
        });
        Value::Aggregate(Ty::Record(class.clone()), Rc::new(parts))
    }

    fn run_constructor(&mut self, class: &Rc<Layout<'a>>, operands: Vec<Operand<'a>>, span: Span) -> Value<'a> {
        let (object, name) = (self.with_defaults(class), Name::new(CONSTRUCTOR));
        if !self.methods(class, name).iter().any(|constructor| constructor.accepts(operands.len())) {
            self.load_all(&operands).iter().for_each(|value| self.consume(value));
            return object;
        }
        let slot = self.slots.len();
        self.bind(Name::default(), object);
        self.call_in_class(
            class,
            Some(Place::Local(slot, Vec::new())),
            Call { name, generics: Vec::new(), operands, span },
        );
        let object = self.slots.get(slot).map_or(Value::Unknown, |object| object.value.clone());
        self.drop_slots(slot);
        object
    }
}
