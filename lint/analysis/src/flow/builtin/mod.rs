//! What the standard library does with the values that the analysis follows.

mod consume;
mod function;
mod iter;
mod list;
mod map;
mod option;
mod scalar;
mod slice;
mod thread;

pub(super) use self::{iter::Iter, thread::Threads};
use super::{CellId, Machine, dispatch::Call, paths::Paths, value::Value};
use crate::{api::Kind, program::Ty};

/// What a method is called on, behind all references.
pub(super) struct Receiver {
    pub cell: CellId,
    pub value: Value,
    /// Whether it was reached without a reference, so that the method can take it.
    pub is_owned: bool,
    pub is_mutable: bool,
}

/// Whether a method only changes a pointer's type.
pub(super) fn is_pointer_cast(name: &str) -> bool {
    matches!(name, "cast" | "cast_mut" | "cast_const")
}

/// Whether a method may belong to a lock or a cell around the value, which types leave out.
pub(super) fn is_for_wrappers(name: &str) -> bool {
    matches!(name, "lock" | "try_lock" | "borrow" | "borrow_mut" | "into_inner" | "clone" | "into" | "read" | "write")
}

/// Whether a method of an unread type only fills or measures a collection, a channel or a text, and waits for nothing.
pub(super) fn only_keeps(name: &str) -> bool {
    matches!(name, "push" | "push_back" | "insert" | "try_send" | "to_string" | "contains" | "contains_key")
        || matches!(name, "is_null" | "len" | "is_empty")
}

/// Whether a name means the standard library's method wherever the receiver's type is not known.
pub(super) fn is_common(name: &str) -> bool {
    is_for_wrappers(name)
        || matches!(
            name,
            "len" | "iter" | "map" | "next" | "unwrap" | "expect" | "as_ref" | "as_mut" | "get" | "to_owned"
        )
        || matches!(name, "into_iter" | "min" | "max" | "is_some" | "is_none" | "take" | "as_ptr" | "as_mut_ptr")
}

/// The model of the standard library, at work on the state of one analysis.
pub(super) struct Builtins<'m, 'p> {
    machine: &'m mut Machine<'p>,
}

impl<'p> Machine<'p> {
    pub(super) fn builtins(&mut self) -> Builtins<'_, 'p> {
        Builtins { machine: self }
    }
}

impl<'p> Paths<'p> for Builtins<'_, 'p> {
    fn machine(&mut self) -> &mut Machine<'p> {
        self.machine
    }
}

impl Builtins<'_, '_> {
    pub(super) fn builtin_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        let by_type = match (&receiver.value, self.machine.type_of(&receiver.value)) {
            (Value::Closure(future), _) if future.code.is_future && call.name == "poll" => {
                let output = self.machine.finish(receiver.value.clone(), call.span);
                Some(self.machine.variant("Ready", [output]))
            }
            (Value::Iter(_), _) => self.iterator_method(receiver, call),
            (Value::Record(range), _) if range.is("Range") => self.range_method(receiver, call),
            (_, Ty::Option(_) | Ty::Result(_)) => self.option_method(receiver, call),
            (Value::Object(map), Ty::Map(_)) => self.map_method(*map, receiver, call),
            (Value::Object(list), Ty::Sequence(_)) => {
                self.list_method(*list, receiver, call).or_else(|| self.slice_method(receiver, call))
            }
            (Value::Memory(_), Ty::Sequence(_)) => self.slice_method(receiver, call),
            (Value::Memory(region), Ty::Pointer(..)) => self.pointer_method(region, call),
            (Value::Record(lock), _) if lock.is("Lock") => self.lock_method(lock.field("0")?, call),
            (Value::Record(entry), _) if entry.is("Entry") => self.entry_method(entry, call),
            (Value::Object(object), Ty::Foreign(name)) => self.thread_method(*object, &name, call),
            (_, ty @ Ty::Adt(..)) if call.name != "clone" && !self.machine.methods(&ty, "next").is_empty() => {
                self.iterator_method(receiver, call)
            }
            _ => None,
        };
        by_type.or_else(|| self.universal_method(receiver, call)).or_else(|| self.fallback_method(receiver, call))
    }

    /// The methods of locks and cells. One that is only known by its type stands for what it holds.
    fn lock_method(&mut self, inner: CellId, call: &Call) -> Option<Value> {
        let receiver = Receiver { cell: inner, value: self.machine.get(inner), is_owned: true, is_mutable: true };
        match call.name {
            "clone" => None,
            "get" | "as_ptr" => Some(if self.machine.holds_resources(&receiver.value) {
                Value::Ref(inner, true)
            } else {
                receiver.value
            }),
            "take" => self.builtin_function("mem", "take", &[], &[Value::Ref(inner, true)], call.span),
            "set" | "replace" => Some(self.exchange(Value::Ref(inner, true), call.argument(0))),
            _ => self.universal_method(&receiver, call),
        }
    }

    /// Methods of wrappers, and of traits that most types have.
    fn universal_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        let (cell, borrowed) = (receiver.cell, Value::Ref(receiver.cell, receiver.is_mutable));
        Some(match (call.name, call.arguments) {
            ("clone" | "to_owned", []) => self.machine.duplicate(receiver.value.clone(), call.span),
            ("clone_from", [source]) => {
                let copy = self.machine.call_method(source.clone(), "clone", &[], Vec::new(), call.span);
                self.machine.replace_at(borrowed, copy, call.span);
                Value::Unit
            }
            // The guard of a standard lock comes in a `Result`, and taking a value out of no `Result` does nothing.
            ("lock" | "try_lock" | "read" | "write" | "get_mut", []) if self.is_parking_lot() => Value::Ref(cell, true),
            ("lock" | "try_lock" | "read" | "write" | "try_borrow" | "try_borrow_mut", []) => {
                self.machine.ok(Value::Ref(cell, true))
            }
            ("borrow_mut" | "get_mut" | "as_mut" | "deref_mut" | "assume_init_mut", []) => Value::Ref(cell, true),
            ("borrow" | "as_ref" | "deref" | "assume_init_ref" | "as_str" | "as_c_str" | "as_raw", []) => {
                Value::Ref(cell, false)
            }
            ("by_ref", []) => borrowed,
            // An `UnsafeCell` that is only known by its type.
            ("get", []) if matches!(self.machine.type_of(&receiver.value), Ty::Api(kind, _) if kind.is_memory()) => {
                Value::Ref(cell, true)
            }
            ("into", []) => {
                let value = self.consume(receiver);
                self.convert(value, call.span)
            }
            ("into_inner" | "assume_init" | "into_boxed_slice" | "into_vec" | "into_owned" | "into_future", []) => {
                self.machine.take(cell)
            }
            ("try_into", []) => {
                let value = self.consume(receiver);
                self.machine.ok(value)
            }
            ("to_string" | "as_ptr", []) if matches!(receiver.value, Value::Text(_)) => receiver.value.clone(),
            ("eq", [other]) => self.machine.equal(&borrowed, other).into(),
            ("ne", [other]) => (!self.machine.equal(&borrowed, other)).into(),
            ("set" | "store" | "write", [value, ..]) if !self.is_unknown(&receiver.value) => {
                self.machine.set(cell, value.clone());
                Value::Ref(cell, true)
            }
            ("replace" | "swap", [value, ..]) if !self.is_unknown(&receiver.value) => {
                self.exchange(borrowed, value.clone())
            }
            _ => return None,
        })
    }

    fn is_parking_lot(&self) -> bool {
        let dependencies = &self.machine.program.crates[self.machine.viewers()[0]].target.dependencies;
        dependencies.iter().any(|dependency| matches!(dependency.package.as_str(), "parking_lot" | "tokio"))
    }

    fn is_unknown(&self, value: &Value) -> bool {
        matches!(value, Value::Object(object) if matches!(self.machine.heap[*object].ty, Ty::Unknown | Ty::Foreign(_)))
    }

    /// For receivers whose type does not say which methods they have.
    fn fallback_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        match (&receiver.value, self.machine.type_of(&receiver.value)) {
            (Value::Int(_) | Value::Bool(_) | Value::Text(_), _) | (_, Ty::Number(_)) => {
                Some(self.scalar_method(receiver, call))
            }
            (Value::Object(_), Ty::Unknown) => self.untyped_method(receiver, call),
            (_, Ty::Option(_) | Ty::Result(_)) => self.iterator_method(receiver, call),
            (Value::Record(status), _) if call.name == "result" => {
                let (success, ok, error) = (status.shape.name.to_ascii_lowercase().ends_with("success"), "Ok", "Err");
                Some(self.machine.variant(if success { ok } else { error }, [receiver.value.clone()]))
            }
            (_, ty) => match call.name {
                "unwrap" | "expect" | "unwrap_or_else" | "map_err" => Some(self.consume(receiver)),
                "as_mut_ptr" | "as_ptr" => Some(Value::Ref(receiver.cell, true)),
                "get" | "load" if !matches!(ty, Ty::Adt(..)) => Some(receiver.value.clone()),
                "is_null" => Some(Value::Bool(false.into())),
                "is_empty" if matches!(ty, Ty::Api(kind, _) if kind.is_memory()) => self.slice_method(receiver, call),
                "num_bytes" => Some(self.size_of_value(&receiver.value)),
                _ if is_pointer_cast(call.name) && matches!(ty, Ty::Api(Kind::Raw, _)) => Some(receiver.value.clone()),
                _ => None,
            },
        }
    }

    fn untyped_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        match call.name {
            "iter" | "iter_mut" | "into_iter" | "par_iter" | "par_iter_mut" | "into_par_iter" | "len" | "is_empty"
            | "as_ptr" | "as_mut_ptr" | "fill" | "copy_from_slice" | "chunks" | "chunks_mut" => {
                self.slice_method(receiver, call)
            }
            "enumerate" | "zip" | "for_each" | "try_for_each" | "rev" | "skip" | "fold" => {
                self.iterator_method(receiver, call)
            }
            "take" | "replace" | "insert" | "get" | "set" | "or" | "and" | "xor" | "flatten"
                if !call.arguments.is_empty() =>
            {
                None
            }
            _ if is_pointer_cast(call.name) => Some(receiver.value.clone()),
            _ => self.integer_method(&receiver.value, call).or_else(|| self.option_method(receiver, call)),
        }
    }

    /// The receiver of a method that takes it by value.
    pub(super) fn consume(&mut self, receiver: &Receiver) -> Value {
        match receiver.value {
            _ if receiver.is_owned => self.machine.take(receiver.cell),
            Value::Int(_) | Value::Bool(_) | Value::Text(_) | Value::Iter(_) => receiver.value.clone(),
            _ => Value::Ref(receiver.cell, receiver.is_mutable),
        }
    }

    /// Puts a value in a place, and gives the one that was there.
    pub(super) fn exchange(&mut self, place: Value, new: Value) -> Value {
        let old = self.machine.read(place.clone());
        self.machine.write(place, new);
        old
    }
}
