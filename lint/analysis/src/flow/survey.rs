//! Walks over what a value holds, to see whether it matters.

use smallvec::SmallVec;

use super::{CellId, Machine, ObjectId, value::Value};
use crate::{api::Kind, program::Ty};

/// How many values one walk looks at.
const MAX_VISITS: usize = 300;

impl Machine<'_> {
    /// Calls `visit` with the values that `value` holds or refers to, until it returns true. Returns whether it did.
    pub(super) fn any_within(&self, value: &Value, visit: &mut dyn FnMut(&Value) -> bool) -> bool {
        let mut stack: SmallVec<[&Value; 16]> = smallvec::smallvec![value];
        let mut next = 0;
        while let Some(&value) = stack.get(next).filter(|_| next < MAX_VISITS) {
            if visit(value) {
                return true;
            }
            let held = |cell: CellId| &self.heap[cell].value;
            match value {
                Value::Ref(cell, _) | Value::Shared(cell) => stack.push(held(*cell)),
                Value::Record(record) => stack.extend(record.fields.iter().map(|field| held(field.1))),
                Value::Closure(closure) => stack.extend(closure.captures.iter().map(|capture| held(capture.1))),
                Value::Choice(alternatives) => stack.extend(alternatives.iter().map(|alternative| &alternative.1)),
                Value::Iter(iterator) => stack.extend(iterator.values()),
                Value::Object(object) => {
                    let object = &self.heap[*object];
                    stack.extend(object.parts.iter().map(|part| held(part.1)));
                    stack.extend(object.entries.iter().flatten().map(|entry| held(entry.1)));
                }
                _ => {}
            }
            next += 1;
        }
        false
    }

    /// Calls `visit` with all that `value` holds or refers to. Returns whether it came to the end.
    pub(super) fn visit_all(&self, value: &Value, visit: &mut dyn FnMut(&Value)) -> bool {
        let mut visits = 0;
        self.any_within(value, &mut |value| {
            visit(value);
            visits += 1;
            false
        });
        visits < MAX_VISITS
    }

    /// Whether a value holds anything that device work or a request could involve.
    pub(super) fn holds_resources(&self, value: &Value) -> bool {
        self.any_within(value, &mut |value| match value {
            Value::Memory(region) => self.devices.is_buffer(region.buffer),
            Value::Closure(closure) => self.may_reach_api(&closure.code.calls),
            Value::Object(object) => {
                is_resource(&self.heap[*object].ty)
                    || self.devices.is_buffer(*object)
                    || self.unopened.contains(*object)
            }
            _ => false,
        })
    }

    /// Whether a call of the API has taken an object for a buffer, a stream or an event.
    pub(super) fn is_used_by_api(&self, object: ObjectId) -> bool {
        self.devices.is_buffer(object) || self.devices.is_handle(self.heap[object].symbol)
    }
}

fn is_resource(ty: &Ty) -> bool {
    match ty.peeled() {
        Ty::Api(kind, _) => *kind != Kind::Mpi,
        Ty::Sequence(inner) | Ty::Option(inner) | Ty::Map(inner) | Ty::Result(inner) => is_resource(inner),
        _ => false,
    }
}
