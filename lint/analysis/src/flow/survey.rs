//! Walks over what a value holds: to see whether it matters, and to find names for it.

use smallvec::SmallVec;

use super::{CellId, Machine, ObjectId, heap::Key, value::Value};
use crate::{api::Kind, program::Ty, syntax::Name};

/// How many values one walk looks at.
const MAX_VISITS: usize = 300;
/// How many fields long a name may be.
const MAX_FIELDS: usize = 3;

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
            Value::Object(object) => self.devices.is_buffer(*object) || is_resource(&self.heap[*object].ty),
            _ => false,
        })
    }

    /// Whether a call of the API has taken an object for a buffer, a stream or an event.
    pub(super) fn is_used_by_api(&self, object: ObjectId) -> bool {
        self.devices.is_buffer(object) || self.devices.is_handle(self.heap[object].symbol)
    }

    /// The variables and fields that a frame can name, shortest first, each with what is behind it.
    pub(super) fn names_in(&self, frame: usize) -> Vec<(String, Value)> {
        let own = &self.frames[frame];
        let end = self.frames.get(frame + 1).map_or(self.locals.len(), |next| next.first_local);
        let mut queue: Vec<(String, CellId, usize)> = Vec::new();
        for &(slot, cell) in self.locals[own.first_local.min(end)..end].iter().rev() {
            let Some(name) = slot.map(|slot| &own.names[slot]) else { continue };
            if queue.iter().all(|known| known.0 != *name) {
                queue.push((name.to_string(), cell, 0));
            }
        }
        let (mut names, mut next) = (Vec::new(), 0);
        while let Some((name, cell, depth)) = queue.get(next).cloned().filter(|_| next < MAX_VISITS) {
            let value = self.peeled(&Value::Ref(cell, false));
            if depth < MAX_FIELDS {
                queue.extend(
                    self.named_parts(&value).into_iter().map(|(part, cell)| (format!("{name}{part}"), cell, depth + 1)),
                );
            }
            let is_moved = !matches!(self.heap[cell].value, Value::Ref(..)) && !self.path.implies(self.heap[cell].owns);
            let is_copied = matches!(&value, Value::Memory(region) if region.form != super::value::Form::Owner)
                || matches!(self.type_of(&value), Ty::Api(Kind::Raw, _));
            if !is_moved || is_copied {
                names.push((name, value));
            }
            next += 1;
        }
        names
    }

    fn named_parts(&self, value: &Value) -> Vec<(String, CellId)> {
        let field = |name: &Name, cell: &CellId| (format!(".{name}"), *cell);
        match value {
            Value::Record(record) if record.shape.name.is_empty() => {
                record.fields.iter().map(|(name, cell)| field(name, cell)).collect()
            }
            Value::Object(object) => match &self.heap[*object] {
                object if matches!(object.ty, Ty::Adt(..)) => {
                    let fields = object.parts.iter().filter_map(|(key, cell)| match key {
                        Key::Field(name) if !name.contains('.') => Some(field(name, cell)),
                        _ => None,
                    });
                    fields.collect()
                }
                object if matches!(object.ty, Ty::Sequence(_)) => {
                    let entries = object.entries.iter().flatten().take_while(|entry| self.path.implies(entry.0));
                    entries.enumerate().map(|(at, entry)| (format!("[{at}]"), entry.1)).collect()
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }
}

fn is_resource(ty: &Ty) -> bool {
    match ty.peeled() {
        Ty::Api(kind, _) => *kind != Kind::Mpi,
        Ty::Sequence(inner) | Ty::Option(inner) | Ty::Map(inner) | Ty::Result(inner) => is_resource(inner),
        _ => false,
    }
}
