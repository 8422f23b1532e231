//! `Option` and `Result`.

use super::{Builtins, Receiver};
use crate::{
    flow::{CellId, dispatch::Call, paths::Paths, value::Value},
    ir::RecordTag,
    logic::Cond,
    program::Ty,
    syntax::{Name, position},
};

/// An `Option` or a `Result` that was looked into.
struct Opened {
    /// The paths on which it is `Some` or `Ok`.
    is_full: Cond,
    payload: CellId,
    is_result: bool,
}

impl Builtins<'_, '_> {
    /// What a value holds that is taken to be `Some` or `Ok`.
    pub(in crate::flow) fn payload(&mut self, value: Value) -> Value {
        match &value {
            Value::Record(record) if record.is("None") || record.is("Err") => self.machine.fail(),
            Value::Record(record) if !record.is_fallible() => value,
            Value::Record(_) | Value::Object(_) => {
                let payload = self.payload_cell(&value);
                self.machine.take(payload)
            }
            _ => value,
        }
    }

    fn payload_cell(&mut self, value: &Value) -> CellId {
        let name = if let Value::Record(record) = value { record.shape.name } else { Name::new_static("Some") };
        self.machine.variant_field(None, value, &RecordTag { name, ..RecordTag::default() }, &position(0))
    }

    /// The paths on which a value is `Some` or `Ok`, and the cell of what it then holds.
    pub(super) fn open_option(&mut self, value: &Value) -> (Cond, CellId) {
        let is_full = match value {
            Value::Record(record) => (!record.is("None") && !record.is("Err")).into(),
            Value::Object(object) => {
                self.machine.is_variant(*object, &RecordTag { name: Name::new_static("Some"), ..RecordTag::default() })
            }
            _ => Cond::ALWAYS,
        };
        (is_full, self.payload_cell(value))
    }

    pub(super) fn option_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        let gives_up = |value: &Value| matches!(value, Value::Closure(it) if it.code.value.gives_up());
        if matches!(call.name, "unwrap" | "expect" | "unwrap_unchecked") || call.arguments.iter().any(gives_up) {
            self.machine.devices.doubts.pass_error_on();
        }
        match call.name {
            // No program panics on all its paths, so the lint has missed where the value was set.
            "unwrap" | "expect"
                if self.machine.path == Cond::ALWAYS && !self.open_option(&receiver.value).0.is_possible() =>
            {
                return Some(self.machine.lost());
            }
            "unwrap" | "expect" | "unwrap_unchecked" => return Some(self.payload(receiver.value.clone())),
            "map_err" | "inspect_err" | "context" | "with_context" | "wrap_err" | "ok_or" | "ok_or_else"
                if matches!(receiver.value, Value::Object(_)) =>
            {
                return Some(self.machine.take(receiver.cell));
            }
            // An input with a default is just another input.
            "unwrap_or" if matches!((&receiver.value, call.argument(0)), (Value::Object(_), Value::Int(_))) => {
                let arguments = [receiver.value.clone(), call.argument(0)];
                return Some(self.machine.unknown_result(call.name, &arguments, &Ty::Number(4), false));
            }
            "ok" | "and_then" | "map" if self.is_plain_input(receiver, call) => {
                let arguments = [receiver.value.clone(), Value::int(call.span.start.into())];
                return Some(self.machine.unknown_result(call.name, &arguments, &Ty::Unknown, false));
            }
            "as_ref" | "as_mut" if self.machine.type_of(&receiver.value) == Ty::Unknown => return None,
            _ => {}
        }
        let (is_full, payload) = self.open_option(&receiver.value);
        let it = Opened { is_full, payload, is_result: matches!(self.machine.type_of(&receiver.value), Ty::Result(_)) };
        self.option_query(&it, call)
            .or_else(|| self.option_combinator(&it, receiver, call))
            .or_else(|| self.option_update(&it, receiver, call))
    }

    /// Whether a call only turns one unknown value into another, as when an environment variable is parsed.
    fn is_plain_input(&self, receiver: &Receiver, call: &Call) -> bool {
        matches!(receiver.value, Value::Object(_))
            && self.machine.type_of(&receiver.value) == Ty::Unknown
            && !self.machine.holds_resources(&receiver.value)
            && call.arguments.iter().all(|it| {
                matches!(it, Value::Closure(it) if it.captures.is_empty()) && !self.machine.holds_resources(it)
            })
    }

    fn option_query(&mut self, it: &Opened, call: &Call) -> Option<Value> {
        let holds = |this: &mut Self| {
            let answer = this.only_on(it.is_full, |this| {
                let payload = this.machine.take(it.payload);
                this.machine.call_value(call.argument(0), vec![payload], call.span)
            });
            this.machine.truth(&answer)
        };
        Some(Value::Bool(match call.name {
            "is_some" | "is_ok" => it.is_full,
            "is_none" | "is_err" => !it.is_full,
            "is_some_and" | "is_ok_and" => it.is_full & holds(self),
            "is_none_or" => !it.is_full | holds(self),
            _ => return None,
        }))
    }

    fn option_combinator(&mut self, it: &Opened, receiver: &Receiver, call: &Call) -> Option<Value> {
        let (span, full_name) = (call.span, if it.is_result { "Ok" } else { "Some" });
        let wrap = |this: &mut Self, value| this.machine.variant(full_name, [value]);
        let apply = |this: &mut Self, at| {
            let payload = this.machine.take(it.payload);
            this.machine.call_value(call.argument(at), vec![payload], span)
        };
        let full: &dyn Fn(&mut Self) -> Value = match call.name {
            "map" => &|this| {
                let mapped = apply(this, 0);
                wrap(this, mapped)
            },
            "and_then" => &|this| apply(this, 0),
            "map_or" | "map_or_else" => &|this| apply(this, 1),
            "and" => &|_| call.argument(0),
            "unwrap_or" | "unwrap_or_else" | "unwrap_or_default" | "flatten" => &|this| this.machine.take(it.payload),
            "or" | "or_else" | "map_err" | "inspect_err" | "err" => &|this| this.machine.take(receiver.cell),
            "ok" | "ok_or" | "ok_or_else" | "context" | "with_context" | "wrap_err" => &|this| {
                let payload = this.machine.take(it.payload);
                this.machine.variant(if call.name == "ok" { "Some" } else { "Ok" }, [payload])
            },
            "as_ref" | "as_mut" | "as_deref" | "as_deref_mut" => {
                &|this| wrap(this, Value::Ref(it.payload, call.name.ends_with("mut")))
            }
            "get" | "get_mut" if call.arguments.is_empty() => &|this| wrap(this, Value::Ref(it.payload, true)),
            "cloned" | "copied" => &|this| {
                let copy = this.machine.call_method(this.machine.get(it.payload), "clone", &[], Vec::new(), span);
                wrap(this, copy)
            },
            "inspect" | "filter" => &|this| {
                let verdict = this.machine.call_value(call.argument(0), vec![Value::Ref(it.payload, false)], span);
                let keeps = if call.name == "filter" { this.machine.truth(&verdict) } else { Cond::ALWAYS };
                this.branch(keeps, |this| this.machine.take(receiver.cell), |this| this.machine.none())
            },
            "transpose" => &|this| {
                let inner = this.machine.take(it.payload);
                this.split(inner, &mut |this, inner| this.transposed(inner, it.is_result))
            },
            _ => return None,
        };
        Some(self.branch(it.is_full, full, |this| this.when_empty(it, call)))
    }

    fn transposed(&mut self, inner: Value, was_result: bool) -> Value {
        let (is_full, payload) = self.open_option(&inner);
        let names = if was_result { ["Ok", "Some"] } else { ["Some", "Ok"] };
        let swapped = |this: &mut Self| {
            names.into_iter().fold(this.machine.take(payload), |value, name| this.machine.variant(name, [value]))
        };
        self.branch(is_full, swapped, |_| inner)
    }

    /// What a combinator gives for `None` or `Err`.
    fn when_empty(&mut self, it: &Opened, call: &Call) -> Value {
        match call.name {
            "unwrap_or" | "map_or" | "or" => call.argument(0),
            "unwrap_or_else" | "map_or_else" | "or_else" => {
                self.machine.call_value(call.argument(0), Vec::new(), call.span)
            }
            "unwrap_or_default" => self.machine.lost(),
            "transpose" if !it.is_result => {
                let none = self.machine.none();
                self.machine.ok(none)
            }
            "ok" => self.machine.none(),
            name if it.is_result || name.starts_with("ok_or") || name.contains("context") => {
                let error = self.machine.lost();
                self.machine.variant("Err", [error])
            }
            _ => self.machine.none(),
        }
    }

    fn option_update(&mut self, it: &Opened, receiver: &Receiver, call: &Call) -> Option<Value> {
        let place = Value::Ref(receiver.cell, true);
        let fill = |this: &mut Self, value: Value| {
            let some = this.machine.some(value);
            let payload = this.payload_cell(&some);
            this.machine.replace_at(place.clone(), some, call.span);
            Value::Ref(payload, true)
        };
        let present = |_: &mut Self| Value::Ref(it.payload, true);
        Some(match call.name {
            "take" => {
                let none = self.machine.none();
                self.exchange(place, none)
            }
            "replace" => {
                // A `Cell` of an `Option` is given the whole `Option`.
                let is_whole = matches!(self.machine.type_of(&call.argument(0)), Ty::Option(_));
                let some = if is_whole { call.argument(0) } else { self.machine.some(call.argument(0)) };
                self.exchange(place, some)
            }
            "insert" => fill(self, call.argument(0)),
            "set" if !matches!(self.machine.type_of(&call.argument(0)), Ty::Option(_)) => fill(self, call.argument(0)),
            "get_or_insert" => self.branch(it.is_full, present, |this| fill(this, call.argument(0))),
            "get_or_insert_with" | "get_or_init" | "get_or_try_init" => self.branch(it.is_full, present, |this| {
                let mut value = this.machine.call_value(call.argument(0), Vec::new(), call.span);
                if call.name == "get_or_try_init" {
                    value = this.split(value, &mut Self::payload);
                }
                fill(this, value)
            }),
            _ => return None,
        })
    }
}
