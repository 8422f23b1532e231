//! Arithmetic, comparisons and truth.

use super::{
    Machine,
    heap::Key,
    paths::Paths,
    value::{Form, Record, Region, Value},
};
use crate::{
    ir::Comparison,
    logic::{Cond, Operator, Poly},
    order::{AccessLength, ObjectId},
    program::Ty,
    source::{Piece, Span},
};

/// How deep structs are compared.
const MAX_DEPTH: usize = 3;

/// The largest number whose remainder by an unknown is split into cases.
const MAX_TURN: i64 = 8;

impl Machine<'_> {
    /// A value as one number.
    pub(super) fn number(&mut self, value: &Value) -> Poly {
        match self.peeled(value) {
            Value::Int(number) => number,
            Value::Object(object) => self.heap[object].symbol.into(),
            Value::Memory(region) => &Poly::from(self.heap[region.buffer].symbol) + &(&region.start + &1.into()),
            Value::Record(record) if record.fields.is_empty() => self.discriminant(&record),
            Value::Choice(several) if !several.iter().any(|it| matches!(it.1, Value::Ref(..) | Value::Shared(_))) => {
                let numbers = several.iter().map(|(paths, value)| (*paths, self.number(value))).collect();
                self.symbols.select(numbers)
            }
            _ => self.symbols.fresh(true).into(),
        }
    }

    fn discriminant(&mut self, record: &Record) -> Poly {
        let name = &record.shape.name;
        match record.shape.adt {
            Some(adt) => self.program[adt].syntax.variants.iter().take_while(|it| it.name != *name).count() as i64,
            None if name.to_ascii_lowercase().ends_with("success") => 0,
            None if name == "CUDA_ERROR_NOT_READY" => 600,
            None if name == "MAX" => i64::from(i32::MAX),
            None => return self.symbols.named(name, false).into(),
        }
        .into()
    }

    /// The same condition on the present paths, or a guess if it has grown too large.
    pub(super) fn bounded(&self, condition: Cond) -> Cond {
        condition.bounded_within(self.path).unwrap_or_else(|| Cond::fresh(true))
    }

    pub(super) fn truth(&mut self, value: &Value) -> Cond {
        self.test(value, &mut |this, value| match value {
            Value::Bool(truth) => this.bounded(truth),
            Value::Object(object) => this.symbols.is_set(this.heap[object].symbol),
            _ => Cond::fresh(true),
        })
    }

    /// An operator of the source, which may be one of the program's own.
    pub(super) fn operate(&mut self, operator: Operator, left: Value, right: Value, span: Span) -> Value {
        match self.type_of(&self.peeled(&left)) {
            Ty::Adt(..) => {
                let place = self.leaked(left);
                self.call_operator(operator, "", place, right, span)
            }
            _ => self.arithmetic(operator, &left, &right),
        }
    }

    pub(super) fn call_operator(
        &mut self,
        operator: Operator,
        suffix: &str,
        left: Value,
        right: Value,
        span: Span,
    ) -> Value {
        let prefix = if matches!(operator, Operator::And | Operator::Or | Operator::Xor) { "bit" } else { "" };
        let name = format!("{prefix}{operator:?}{suffix}").to_ascii_lowercase();
        self.call_method(left, &name, &[], vec![right], span)
    }

    pub(super) fn arithmetic(&mut self, operator: Operator, left: &Value, right: &Value) -> Value {
        match (self.peeled(left), self.peeled(right)) {
            (several @ Value::Choice(_), right) => {
                self.split(several, &mut |this, left| this.arithmetic(operator, &left, &right))
            }
            (left, several @ Value::Choice(_)) => {
                self.split(several, &mut |this, right| this.arithmetic(operator, &left, &right))
            }
            (Value::Text(left), Value::Text(right)) => Value::Text([&left[..], &right[..]].concat().into()),
            (Value::Bool(left), other) | (other, Value::Bool(left)) if !matches!(operator, Operator::Add) => {
                let right = self.truth(&other);
                Value::Bool(match operator {
                    Operator::And => left & right,
                    Operator::Or => left | right,
                    _ => left.select(!right, right),
                })
            }
            (Value::Memory(region), offset) | (offset, Value::Memory(region))
                if matches!(operator, Operator::Add | Operator::Sub) && !matches!(offset, Value::Memory(_)) =>
            {
                let sign = Poly::from(if operator == Operator::Add { 1 } else { -1 });
                Region { form: Form::Address, ..moved(&region, &(&self.number(&offset) * &sign)) }.into()
            }
            (left, right) => {
                let base = self.base_of(&left).filter(|_| matches!(operator, Operator::Add | Operator::Sub));
                let (left, right) = (self.number(&left), self.number(&right));
                if operator == Operator::Rem {
                    self.loops.note_modulus(&right);
                    if let (Some(small @ 0..=MAX_TURN), None) = (left.as_constant(), right.as_constant()) {
                        return self.turn(small, &right);
                    }
                }
                let result = self.symbols.apply(operator, &left, &right);
                self.heap.bases.extend(base.filter(|_| result.as_constant().is_none()).map(|it| (result.clone(), it)));
                result.into()
            }
        }
    }

    /// The unknown word that a number is or was counted from, which is a buffer if the number is used as an address.
    pub(super) fn base_of(&self, value: &Value) -> Option<ObjectId> {
        match value {
            Value::Object(word) if self.heap[*word].ty == Ty::Number(8) => Some(*word),
            Value::Int(number) => self.heap.bases.get(number).copied(),
            _ => None,
        }
    }

    /// `count % length`, case by case, as when a counter picks a slot of a ring of unknown length.
    fn turn(&mut self, count: i64, length: &Poly) -> Value {
        let mut cases = vec![(
            !self.symbols.at_most(length, &count.into()) | self.symbols.at_most(length, &0.into()),
            Value::int(count),
        )];
        cases.extend((1..=count).map(|known| (self.symbols.equal(length, &known.into()), Value::int(count % known))));
        self.choice(cases)
    }

    pub(super) fn compare(&mut self, comparison: Comparison, left: &Value, right: &Value) -> Cond {
        match comparison {
            Comparison::Equal => self.equal(left, right),
            Comparison::Unequal => !self.equal(left, right),
            Comparison::Less => self.less(left, right),
            Comparison::Greater => self.less(right, left),
            Comparison::AtMost => !self.less(right, left),
            Comparison::AtLeast => !self.less(left, right),
        }
    }

    pub(super) fn less(&mut self, left: &Value, right: &Value) -> Cond {
        self.test(left, &mut |this, left| {
            this.test(right, &mut |this, right| {
                let (left, right) = (this.number(&left), this.number(&right));
                this.symbols.less(&left, &right)
            })
        })
    }

    pub(super) fn equal(&mut self, left: &Value, right: &Value) -> Cond {
        self.equal_within(left, right, MAX_DEPTH)
    }

    /// Whether two keys of a map are equal. Two allocations never share an address. Where the map `may_have_more` than
    /// the keys that are known, a key that the lint has lost is taken for one of those others.
    pub(super) fn is_same_key(&mut self, left: &Value, right: &Value, may_have_more: bool) -> Cond {
        self.test(left, &mut |this, left| {
            this.test(right, &mut |this, right| {
                let is_allocated = |key: &&Value| key.object().is_some_and(|it| this.devices.size(it).is_some());
                let is_lost = |key: &&Value| match key {
                    Value::Int(number) => this.symbols.has_guess(number),
                    _ => key.object().is_some_and(|it| this.symbols.is_guess(this.heap[it].symbol)),
                };
                let keys = [&left, &right];
                let are_apart = keys.iter().all(is_allocated) && left.object() != right.object();
                match are_apart || may_have_more && keys.iter().any(is_lost) {
                    true => (this.number(&left) == this.number(&right)).into(),
                    false => this.equal_values(left.clone(), right, MAX_DEPTH),
                }
            })
        })
    }

    fn equal_within(&mut self, left: &Value, right: &Value, depth: usize) -> Cond {
        self.test(left, &mut |this, left| {
            this.test(right, &mut |this, right| this.equal_values(left.clone(), right, depth))
        })
    }

    fn equal_values(&mut self, left: Value, right: Value, depth: usize) -> Cond {
        match (left, right) {
            (Value::Bool(left), other) | (other, Value::Bool(left)) => {
                let right = self.truth(&other);
                left.select(right, !right)
            }
            (Value::Text(left), Value::Text(right)) => match Piece::join(&left).zip(Piece::join(&right)) {
                Some((left, right)) => (left == right).into(),
                None => Cond::fresh(true),
            },
            (Value::Text(text), Value::Object(object)) | (Value::Object(object), Value::Text(text)) => {
                match Piece::join(&text) {
                    Some(text) => self.symbols.case(self.heap[object].symbol, &text, usize::MAX),
                    None => Cond::fresh(true),
                }
            }
            (Value::Record(left), Value::Record(right)) if left.shape.name != right.shape.name => {
                let [left, right] =
                    [left, right].map(|it| it.fields.is_empty().then(|| self.discriminant(&it).as_constant()));
                (left == right && left == Some(Some(0))).into()
            }
            (Value::Record(_), Value::Record(_) | Value::Object(_)) if depth == 0 => Cond::fresh(true),
            (Value::Record(left), Value::Record(right)) => {
                left.fields.iter().zip(&right.fields).fold(Cond::ALWAYS, |all, (a, b)| {
                    all & self.equal_within(&Value::Ref(a.1, false), &Value::Ref(b.1, false), depth - 1)
                })
            }
            (Value::Record(record), Value::Object(object)) | (Value::Object(object), Value::Record(record)) => {
                record.fields.iter().fold(self.is_variant(object, &record.shape), |all, (name, field)| {
                    let part = self.part(object, Key::Field(*name), &Ty::Unknown);
                    all & self.equal_within(
                        &Value::Ref(*field, false),
                        &Value::Ref(part, false),
                        depth.saturating_sub(1),
                    )
                })
            }
            (left, right) => self.effects().compare_streams(&left, &right).unwrap_or_else(|| {
                let (left, right) = (self.number(&left), self.number(&right));
                self.symbols.equal(&left, &right)
            }),
        }
    }
}

/// A pointer some bytes further on. How much is used from there is not known.
pub(super) fn moved(region: &Region, bytes: &Poly) -> Region {
    if bytes.as_constant() == Some(0) {
        return region.clone();
    }
    Region { start: &region.start + bytes, extent: AccessLength::Open, ..region.clone() }
}
