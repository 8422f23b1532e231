//! Resolves types and lays out records.

use std::rc::Rc;

use super::Block;
use super::value::{Field, Layout, Ty, Value};
use crate::builtin_types;
use crate::name::Name;
use crate::syntax::{Record, Type};

impl Ty<'_> {
    pub fn built_in(name: &str) -> Option<Self> {
        if let Some(scalar) = builtin_types::scalar(name) {
            return Some(Self::Scalar(scalar));
        }
        let (scalar, length) = builtin_types::vector(name)?;
        let field =
            |(name, index)| Field { name: Name::new(name), ty: Self::Scalar(scalar), offset: index * scalar.bytes() };
        let fields = ["x", "y", "z", "w"].into_iter().zip(0..length as i64).map(field).collect();
        let bytes = Some(length as i64 * scalar.bytes());
        Some(Self::Record(Rc::new(Layout {
            fields,
            bytes,
            smallest_scalar: scalar.bytes(),
            alignment: scalar.bytes(),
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
                if let Value::Type(ty) = block.peek(&place) { ty } else { Ty::Unknown }
            }
            Type::Record(record) => Ty::Record(Rc::new(block.lay_out(record))),
            Type::Pointer(pointee) => Ty::Pointer(Rc::new(block.resolve(pointee))),
            Type::Reference(target) => block.resolve(target),
            Type::Array(element, length) => {
                let length = length.as_ref().and_then(|length| block.value(length).number().known());
                Ty::Array(Rc::new(block.resolve(element)), length.filter(|&length| length >= 0))
            }
            Type::Of(expr) => block.type_of(expr),
            Type::Unknown => Ty::Unknown,
        });
        resolved.unwrap_or(Ty::Unknown)
    }

    fn lay_out(&mut self, record: &'a Record) -> Layout<'a> {
        let scope = self.slots.len();
        record.statics.iter().for_each(|member| self.declare(member));
        let (mut fields, mut end, mut alignment) =
            (Vec::new(), (record.is_plain && record.bases.is_empty()).then_some(0), 1);
        for field in &record.fields {
            let ty = self.resolve(&field.ty);
            let own_alignment = ty.scalar_bytes().1;
            let offset = if record.is_union { 0 } else { round_up(end.unwrap_or(0), own_alignment) };
            end = end.zip(ty.bytes().filter(|&bytes| bytes < 1 << 30)).map(|(end, bytes)| end.max(offset + bytes));
            alignment = alignment.max(own_alignment);
            fields.push(Field { name: field.name, ty, offset });
        }
        let statics =
            self.slots[self.frame.first_slot..].iter().rev().map(|slot| (slot.name, slot.value.clone())).collect();
        self.slots.truncate(scope);
        Layout {
            smallest_scalar: fields.iter().map(|field| field.ty.scalar_bytes().0).min().unwrap_or(1),
            alignment,
            fields,
            bytes: end.map(|end| round_up(end, alignment)),
            is_union: record.is_union,
            has_constructor: record.has_constructor,
            statics,
            methods: &record.methods,
        }
    }
}

fn round_up(bytes: i64, alignment: i64) -> i64 {
    (bytes + alignment - 1) / alignment * alignment
}
