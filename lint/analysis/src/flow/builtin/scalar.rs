//! The methods of numbers, truth values and text.

use super::{Builtins, Receiver};
use crate::{
    flow::{dispatch::Call, paths::Paths, value::Value},
    logic::Operator,
    observed::Loss,
    program::Ty,
};

impl Builtins<'_, '_> {
    pub(super) fn scalar_method(&mut self, receiver: &Receiver, call: &Call) -> Value {
        let (value, place) = (receiver.value.clone(), Value::Ref(receiver.cell, true));
        match call.name {
            "get" | "load" | "unwrap" | "expect" | "trim" | "into_bytes" | "as_bytes" | "cast" | "cast_mut" => value,
            "is_null" => self.machine.equal(&value, &Value::int(0)).into(),
            "then" | "then_some" => {
                let holds = self.machine.truth(&value);
                let result = match call.name {
                    "then" => {
                        self.only_on(holds, |this| this.machine.call_value(call.argument(0), Vec::new(), call.span))
                    }
                    _ => call.argument(0),
                };
                self.machine.some_on(holds, result)
            }
            "fetch_add" | "fetch_sub" => {
                let operator = if call.name == "fetch_add" { Operator::Add } else { Operator::Sub };
                let new = self.machine.arithmetic(operator, &value, &call.argument(0));
                self.exchange(place, new)
            }
            "push_str" => {
                let joined = self.machine.arithmetic(Operator::Add, &value, &call.argument(0));
                self.exchange(place, joined)
            }
            name if name.starts_with("fetch_") || name.starts_with("compare_exchange") || name == "take" => {
                self.machine.scramble(&place, true);
                self.machine.escape(call.arguments, call.span, Loss::UnseenCall(name.into()));
                self.machine.lost()
            }
            _ => self.integer_method(&value, call).unwrap_or_else(|| {
                // What comes of constants is not an input, only unknown to the lint.
                let is_guess = value.as_constant().is_some() || matches!(value, Value::Text(_));
                let arguments: Vec<_> = [value].into_iter().chain(call.arguments.iter().cloned()).collect();
                self.machine.unknown_result(call.name, &arguments, &Ty::Unknown, is_guess)
            }),
        }
    }

    pub(super) fn integer_method(&mut self, value: &Value, call: &Call) -> Option<Value> {
        let [other] = call.arguments else { return None };
        let (mode, name) = match call.name.split_once('_') {
            Some((mode @ ("checked" | "wrapping" | "saturating"), name)) => (mode, name),
            _ => ("", call.name),
        };
        let mut apply = |operator, a: &Value, b: &Value| self.machine.arithmetic(operator, a, b);
        let result = match name {
            "min" => apply(Operator::Min, value, other),
            "max" => apply(Operator::Max, value, other),
            "add" if !mode.is_empty() => apply(Operator::Add, value, other),
            "mul" if !mode.is_empty() => apply(Operator::Mul, value, other),
            "sub" if mode == "saturating" => {
                let difference = apply(Operator::Sub, value, other);
                apply(Operator::Max, &difference, &Value::int(0))
            }
            "sub" if !mode.is_empty() => apply(Operator::Sub, value, other),
            "rem_euclid" => {
                let raised = apply(Operator::Add, value, other);
                apply(Operator::Rem, &raised, other)
            }
            "is_multiple_of" => {
                let remainder = apply(Operator::Rem, value, other);
                self.machine.equal(&remainder, &Value::int(0)).into()
            }
            "div_ceil" | "next_multiple_of" => {
                let raised = apply(Operator::Add, value, other);
                let raised = apply(Operator::Sub, &raised, &Value::int(1));
                let quotient = apply(Operator::Div, &raised, other);
                if name == "div_ceil" { quotient } else { apply(Operator::Mul, &quotient, other) }
            }
            "pow" => {
                let exponent = other.as_constant().filter(|exponent| (0..64).contains(exponent))?;
                (0..exponent).fold(Value::int(1), |power, _| apply(Operator::Mul, &power, value))
            }
            _ => return None,
        };
        if mode != "checked" {
            return Some(result);
        }
        let fits = !self.machine.less(&result, &Value::int(0));
        Some(self.machine.some_on(fits, result))
    }
}
