//! Resolves types and lays out records.

use std::rc::Rc;

use super::Block;
use super::value::{Field, Layout, Ty, Value};
use crate::builtin_types;
use crate::name::Name;
use crate::syntax::{CONSTRUCTOR, Record, Type};

impl Ty<'_> {
    pub fn built_in(name: &str) -> Option<Self> {
        if let Some(scalar) = builtin_types::scalar(name) {
            return Some(Self::Scalar(scalar));
        }
        if name == "void" {
            return Some(Self::Unknown);
        }
        let (scalar, length) = builtin_types::vector(name)?;
        let field = |(name, index)| {
            let (name, offset) = (Name::new(name), index * scalar.bytes());
            Field { name, ty: Self::Scalar(scalar), offset, overlaps: false, default: None }
        };
        let fields = ["x", "y", "z", "w"].into_iter().zip(0..length as i64).map(field).collect();
        let bytes = length as i64 * scalar.bytes();
        let alignment = if length == 3 { scalar.bytes() } else { bytes.min(16) };
        Some(Self::Record(Rc::new(Layout {
            name: Name::new(name),
            fields,
            bytes: Some(bytes),
            alignment,
            ..Layout::default()
        })))
    }
}

impl<'a> Block<'a> {
    pub(super) fn resolve(&mut self, ty: &'a Type) -> Ty<'a> {
        let resolved = self.nested(|block| match ty {
            Type::Named(path) => {
                // An element type is not the constant that sizes the array.
                let in_shared_type = std::mem::take(&mut block.in_shared_type);
                let place = block.named(path);
                block.in_shared_type = in_shared_type;
                if let Value::Type(ty) = block.peek(&place) { ty } else { Ty::Opaque(path.name) }
            }
            Type::Record(record) => Ty::Record(Rc::new(block.lay_out(record))),
            Type::Pointer(pointee) => Ty::Pointer(Rc::new(block.resolve(pointee))),
            Type::Reference(target) => block.resolve(target),
            Type::Array(element, length) => {
                let length = length.as_ref().and_then(|length| block.value(length).known());
                Ty::Array(Rc::new(block.resolve(element)), length.filter(|&length| length >= 0))
            }
            Type::Of(expr) => block.type_of(expr),
            Type::Unknown => Ty::Unknown,
        });
        resolved.unwrap_or(Ty::Unknown)
    }

    /// The variables of the frame, which are a template's parameters, become static members.
    fn lay_out(&mut self, record: &'a Record) -> Layout<'a> {
        let (scope, first) = (self.slots.len(), self.frame.first_slot);
        let mut layout = Layout {
            name: record.name,
            namespace: self.frame.scope.namespace,
            arguments: self.slots[first..]
                .iter()
                .map(|slot| slot.value.clone())
                .take_while(Value::is_definite)
                .collect(),
            bytes: record.is_plain.then_some(0),
            alignment: 1,
            has_constructor: record.has_constructor,
            methods: record.methods.iter().collect(),
            ..Layout::default()
        };
        for base in &record.bases {
            let base = self.resolve(base);
            if let Ty::Record(base) = &base {
                let inherited = base.statics.iter().rev().filter(|(name, _)| self.slot(*name).is_none());
                inherited.cloned().collect::<Vec<_>>().into_iter().for_each(|(name, value)| self.bind(name, value));
                let is_inherited = |method: &&&crate::syntax::Function| {
                    method.name != CONSTRUCTOR && record.methods.iter().all(|own| own.name != method.name)
                };
                layout.methods.extend(base.methods.iter().filter(is_inherited));
            }
            layout.add(Field { name: Name::default(), ty: base, offset: 0, overlaps: false, default: None });
        }
        record.statics.iter().for_each(|member| self.declare(member));
        for field in &record.fields {
            let ty = if matches!(field.ty, Type::Reference(_)) { Ty::Unknown } else { self.resolve(&field.ty) };
            layout.add(Field {
                name: field.name,
                ty,
                offset: 0,
                overlaps: record.is_union,
                default: field.value.as_ref(),
            });
        }
        self.spend(layout.fields.len());
        let statics = (first..self.slots.len()).rev().map(|slot| (self.names[slot], self.slots[slot].value.clone()));
        layout.statics =
            statics.filter(|(_, value)| value.is_definite() || matches!(value, Value::Aggregate(..))).collect();
        layout.bytes = layout.bytes.map(|end| round_up(end, layout.alignment));
        self.drop_slots(scope);
        layout
    }
}

impl<'a> Layout<'a> {
    /// Puts a field at the end, or at the start of a union. One without a name gives up its own fields.
    fn add(&mut self, field: Field<'a>) {
        let alignment = field.ty.alignment();
        let offset = if field.overlaps { 0 } else { round_up(self.bytes.unwrap_or(0), alignment) };
        let bytes = field.ty.bytes().filter(|&bytes| bytes < 1 << 30);
        self.bytes = self.bytes.zip(bytes).map(|(end, bytes)| end.max(offset + bytes));
        self.alignment = self.alignment.max(alignment);
        self.is_partly_opaque |= field.ty.is_opaque();
        match &field.ty {
            Ty::Record(inner) if field.name.is_empty() => self.fields.extend(inner.fields.iter().map(|own| Field {
                offset: offset + own.offset,
                overlaps: own.overlaps || field.overlaps,
                ..own.clone()
            })),
            _ if field.name.is_empty() => {}
            _ => self.fields.push(Field { offset, ..field }),
        }
    }
}

fn round_up(bytes: i64, alignment: i64) -> i64 {
    (bytes + alignment - 1) / alignment * alignment
}
