//! Matches places against patterns.

use super::{CellId, Machine, ObjectId, heap::Key, paths::Paths, place::Purpose, value::Value};
use crate::{
    ir::{Pattern, PatternKind, RecordTag},
    logic::{Cond, Operator},
    program::Ty,
    source::Span,
    syntax::Name,
};

impl Machine<'_> {
    /// Makes the pattern's variables, as yet without values.
    pub(super) fn declare(&mut self, pattern: &Pattern) {
        for &slot in &pattern.slots {
            let cell = self.cell(Value::Unit);
            self.heap[cell].owns = Cond::NEVER;
            self.frame().slots[slot] = Some(cell);
            self.locals.push((Some(slot), cell));
        }
    }

    /// Binds a value to a pattern that cannot fail. What the pattern leaves over is dropped with its variables.
    pub(super) fn bind_value(&mut self, pattern: &Pattern, value: Value, span: Span) {
        let cell = self.cell(value);
        if let PatternKind::Bind(slot, None, None) = pattern.kind {
            self.frame().slots[slot] = Some(cell);
            self.locals.push((Some(slot), cell));
        } else {
            self.locals.push((None, cell));
            self.bind(pattern, &Value::Ref(cell, true), span);
        }
    }

    /// Binds a place that is known to match.
    pub(super) fn bind(&mut self, pattern: &Pattern, place: &Value, span: Span) {
        self.declare(pattern);
        if !pattern.slots.is_empty() {
            self.bind_parts(&pattern.kind, place, None, span);
        }
    }

    /// The paths on which a place matches.
    pub(super) fn matches(&mut self, pattern: &PatternKind, place: &Value) -> Cond {
        match pattern {
            PatternKind::Any | PatternKind::Bind(_, _, None) => Cond::ALWAYS,
            PatternKind::Bind(_, _, Some(inner)) | PatternKind::Deref(inner) => self.matches(inner, place),
            PatternKind::Or(cases) => cases.iter().fold(Cond::NEVER, |any, case| any | self.matches(case, place)),
            PatternKind::Equal(value) => {
                let value = self.eval(value);
                self.equal(place, &value)
            }
            PatternKind::Range(range) => {
                let range = self.eval(range);
                self.builtins().range_contains(&range, place)
            }
            PatternKind::Record(shape, fields) => self.test(place, &mut |this, value| {
                let mut all = this.has_shape(&value, shape);
                for (name, field) in fields.iter().filter(|(_, field)| !is_wildcard(field)) {
                    if all.meets(this.path) {
                        let place = Value::Ref(this.variant_field(None, &value, shape, name), true);
                        all &= this.matches(field, &place);
                    }
                }
                all
            }),
            PatternKind::Sequence(before, after) => {
                let (length, least) =
                    (self.length(place), Value::int((before.len() + after.iter().flatten().count()) as i64));
                let fits = if after.is_some() { !self.less(&length, &least) } else { self.equal(&length, &least) };
                let is_plain = before.iter().chain(after.iter().flatten()).all(is_wildcard);
                if is_plain { fits } else { fits & Cond::fresh(true) }
            }
        }
    }

    fn has_shape(&mut self, value: &Value, shape: &RecordTag) -> Cond {
        match value {
            _ if shape.name.is_empty() => Cond::ALWAYS,
            Value::Record(entry) if entry.is("Entry") => self.builtins().is_occupied(entry, shape.name == "Occupied"),
            Value::Record(record) if shape.adt.is_some() || record.is_fallible() || !is_success(shape) => {
                (record.shape.name == shape.name).into()
            }
            Value::Object(object) => self.is_variant(*object, shape),
            // A constant of a generic type.
            Value::Int(number) if shape.adt.is_some() => {
                let symbol = self.symbols.named(("variant", number), self.symbols.has_guess(number));
                let object = self.heap.add_object(Ty::Unknown, symbol);
                self.is_variant(object, shape)
            }
            _ => is_success(shape).into(),
        }
    }

    /// The paths on which an unknown value is this variant.
    pub(super) fn is_variant(&mut self, object: ObjectId, shape: &RecordTag) -> Cond {
        let symbol = self.heap[object].symbol;
        match (shape.adt, shape.name.as_str()) {
            (_, "") => Cond::ALWAYS,
            (Some(adt), name) => self.symbols.case(symbol, name, self.program[adt].syntax.variants.len()),
            (None, "Some" | "Ok") => self.symbols.is_set(symbol),
            (None, "None" | "Err") => !self.symbols.is_set(symbol),
            (None, name) => self.symbols.case(symbol, name, usize::MAX),
        }
    }

    /// A field of a value that is known to have the shape. `own` is the value's cell.
    pub(super) fn variant_field(
        &mut self,
        own: Option<CellId>,
        value: &Value,
        shape: &RecordTag,
        name: &Name,
    ) -> CellId {
        let found = match value {
            Value::Record(record) if record.shape.name == shape.name => record.field(name),
            Value::Record(entry) if entry.is("Entry") => Some(self.cell(value.clone())),
            Value::Object(object) => self.object_field(*object, shape, name),
            _ => None,
        };
        found.unwrap_or_else(|| match own {
            // A call whose result the tables give without its `Ok` or `Some`.
            Some(own) if is_success(shape) => own,
            _ => {
                let value = if is_success(shape) { value.clone() } else { self.lost() };
                self.cell(value)
            }
        })
    }

    fn object_field(&mut self, object: ObjectId, shape: &RecordTag, name: &Name) -> Option<CellId> {
        let own = self.heap[object].ty;
        let (key, ty) = match (shape.adt, &own) {
            (Some(adt), _) => {
                let arguments = if let Ty::Adt(_, arguments) = &own { &arguments[..] } else { &[] };
                (shape.field_key(name), self.program.field_type(adt, arguments, &shape.name, name).unwrap_or_default())
            }
            (None, _) if shape.name == "Err" => (Name::new_static("Err"), Ty::Unknown),
            (None, Ty::Option(inner) | Ty::Result(inner)) => (*name, Ty::clone(inner)),
            (None, Ty::Api(..) | Ty::Sequence(_) | Ty::Adt(..)) if is_success(shape) => return None,
            (None, _) => (*name, Ty::Unknown),
        };
        Some(self.part(object, Key::Field(key), &ty))
    }

    /// `borrow` is set, to its mutability, once a reference was passed without a `&` in the pattern.
    fn bind_parts(&mut self, pattern: &PatternKind, place: &Value, borrow: Option<bool>, span: Span) {
        match pattern {
            PatternKind::Any | PatternKind::Equal(_) | PatternKind::Range(_) => {}
            PatternKind::Bind(slot, own_borrow, inner) => {
                let value = match own_borrow.or(borrow) {
                    Some(mutable) => self.split(place.clone(), &mut |_, place| match place {
                        Value::Ref(cell, _) => Value::Ref(cell, mutable),
                        slice => slice,
                    }),
                    None => self.read(place.clone()),
                };
                self.effects().name_buffer(&value, *slot);
                if let Some(cell) = self.frame().slots[*slot] {
                    self.set(cell, value);
                }
                inner.iter().for_each(|inner| self.bind_parts(inner, place, borrow, span));
            }
            PatternKind::Or(cases) => {
                let mut unmatched = Cond::ALWAYS;
                for case in cases {
                    let matches = self.matches(case, place);
                    self.only_on(unmatched & matches, |this| this.bind_parts(case, place, borrow, span));
                    unmatched &= !matches;
                }
            }
            _ => drop(self.each_cell(place.clone(), &mut |this, cell, value| {
                this.bind_inside(pattern, cell, &value, borrow, span);
                Value::Unit
            })),
        }
    }

    fn bind_inside(&mut self, pattern: &PatternKind, cell: CellId, value: &Value, borrow: Option<bool>, span: Span) {
        match (pattern, value) {
            (PatternKind::Deref(inner), Value::Ref(target, _)) => {
                self.bind_parts(inner, &Value::Ref(*target, true), None, span)
            }
            (PatternKind::Deref(inner), _) => self.bind_parts(inner, &Value::Ref(cell, true), None, span),
            (_, Value::Ref(target, _) | Value::Shared(target)) if *target != cell => {
                let mutable = matches!(value, Value::Ref(_, true)) && borrow != Some(false);
                self.bind_parts(pattern, &Value::Ref(*target, true), Some(mutable), span);
            }
            (PatternKind::Record(shape, fields), _) => {
                for (name, field) in fields.iter().filter(|(_, field)| !matches!(field, PatternKind::Any)) {
                    let place = Value::Ref(self.variant_field(Some(cell), value, shape, name), true);
                    self.bind_parts(field, &place, borrow, span);
                }
            }
            (PatternKind::Sequence(before, after), _) => {
                let borrow = borrow.or(matches!(value, Value::Memory(_)).then_some(true));
                let (whole, after) = (Value::Ref(cell, true), after.as_deref().unwrap_or_default());
                let mut indices: Vec<_> = (0..before.len() as i64).map(Value::int).collect();
                for from_end in (1..=after.len() as i64).rev() {
                    let length = self.length(&whole);
                    indices.push(self.arithmetic(Operator::Sub, &length, &Value::int(from_end)));
                }
                for (element, index) in before.iter().chain(after).zip(indices) {
                    let place = self.index(whole.clone(), index, Purpose::Read, span);
                    self.bind_parts(element, &place, borrow, span);
                }
            }
            _ => {}
        }
    }
}

fn is_wildcard(pattern: &PatternKind) -> bool {
    matches!(pattern, PatternKind::Any | PatternKind::Bind(_, _, None))
}

fn is_success(shape: &RecordTag) -> bool {
    shape.adt.is_none() && matches!(shape.name.as_str(), "Some" | "Ok")
}
