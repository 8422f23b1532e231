//! Evaluates expressions to places. A place is a reference: to a cell, or to a region for a slice.

use super::{
    CellId, Machine,
    heap::Key,
    paths::Paths,
    value::{Form, Region, Value},
};
use crate::{
    api::Kind,
    ir::{Expr, ExprKind, Target},
    logic::Poly,
    order::AccessLength,
    program::Ty,
    source::Span,
    syntax::Name,
};

/// How many references in a row are followed.
pub(super) const MAX_DEREFS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Read,
    Write,
    /// Only the address is wanted.
    Address,
}

impl Machine<'_> {
    pub(super) fn place(&mut self, expr: &Expr, purpose: Purpose) -> Value {
        let place = self.find_place(expr, purpose);
        if let (Value::Ref(cell, _), Purpose::Read | Purpose::Write) = (&place, purpose) {
            self.effects().touch_scalar(*cell, purpose == Purpose::Write, expr.span);
        }
        place
    }

    fn find_place(&mut self, expr: &Expr, purpose: Purpose) -> Value {
        match &expr.kind {
            ExprKind::Local(slot) => match self.frame().slots.get(*slot).copied().flatten() {
                Some(cell) => Value::Ref(cell, true),
                None => self.lost_place(),
            },
            ExprKind::Item(target) if self.is_static(target) => match **target {
                Target::Constant(id) => {
                    let cell = self.constant_cell(id);
                    let input = self.heap[cell].path.map(|path| &self.inputs[path.0].ty);
                    let is_cache = input.is_some_and(|ty| self.world.facts.may_hold_handles(ty));
                    self.frame().has_read_cache |= is_cache;
                    Value::Ref(cell, true)
                }
                _ => self.lost_place(),
            },
            ExprKind::Field(base, name) => {
                let base = self.place(base, if purpose == Purpose::Address { Purpose::Read } else { purpose });
                self.field(base, name, expr.span)
            }
            ExprKind::Index(operands) => {
                let base = self.place(&operands[0], if purpose == Purpose::Address { Purpose::Read } else { purpose });
                let index = self.eval(&operands[1]);
                self.index(base, index, purpose, expr.span)
            }
            ExprKind::Deref(pointer) => {
                let pointer = self.place(pointer, Purpose::Read);
                self.each_cell(pointer, &mut |this, cell, value| this.deref(cell, value, purpose, expr.span))
            }
            _ => {
                let value = self.eval(expr);
                self.temporary(value)
            }
        }
    }

    fn is_static(&self, target: &Target) -> bool {
        matches!(target, Target::Constant(id) if self.program[*id].syntax.is_static)
    }

    /// A place for a value that is dropped at the end of the statement.
    pub(super) fn temporary(&mut self, value: Value) -> Value {
        let is_plain = matches!(value, Value::Unit | Value::Bool(_) | Value::Ref(..) | Value::Text(_));
        let cell = self.cell(value);
        self.temporaries.extend((!is_plain).then_some(cell));
        Value::Ref(cell, true)
    }

    pub(super) fn lost_place(&mut self) -> Value {
        let lost = self.lost();
        self.leaked(lost)
    }

    /// Moves or copies the value out of a place.
    pub(super) fn read(&mut self, place: Value) -> Value {
        self.split(place, &mut |this, place| match place {
            Value::Ref(cell, _) => this.take(cell),
            slice => slice,
        })
    }

    /// Overwrites a place without dropping what it held.
    pub(super) fn write(&mut self, place: Value, value: Value) {
        self.split(place, &mut |this, place| {
            if let Value::Ref(cell, _) = place {
                this.set(cell, value.clone());
            }
            Value::Unit
        });
    }

    /// Assigns to a place.
    pub(super) fn replace_at(&mut self, place: Value, value: Value, span: Span) {
        self.split(place, &mut |this, place| {
            if let Value::Ref(cell, _) = place {
                this.drop_cell(cell, span);
                this.set(cell, value.clone());
            }
            Value::Unit
        });
    }

    /// The value behind all references, as far as that is the same on all paths.
    pub(super) fn peeled(&self, value: &Value) -> Value {
        let mut value = value;
        for _ in 0..MAX_DEREFS {
            value = match value {
                Value::Ref(cell, _) | Value::Shared(cell) => &self.heap[*cell].value,
                Value::Choice(_) => match self.narrowed(value) {
                    Value::Ref(cell, _) | Value::Shared(cell) => &self.heap[cell].value,
                    narrowed => return narrowed,
                },
                _ => return value.clone(),
            };
        }
        self.narrowed(value)
    }

    fn deref(&mut self, cell: CellId, value: Value, purpose: Purpose, span: Span) -> Value {
        match value {
            Value::Ref(inner, _) | Value::Shared(inner) => Value::Ref(inner, true),
            Value::Memory(region) if region.form == Form::Pointer => {
                self.region_element(&region, &0.into(), purpose, span)
            }
            Value::Memory(region) if region.form == Form::Slice => Value::Memory(region),
            // A `Box` stands for what it holds.
            value => self.user_deref(cell, &value, span).unwrap_or(Value::Ref(cell, true)),
        }
    }

    pub(super) fn field(&mut self, base: Value, name: &Name, span: Span) -> Value {
        self.each_target(base, &mut |this, cell, value| {
            let own = match &value {
                Value::Record(record) => record.field(name),
                Value::Object(object) => match &this.heap[*object].ty {
                    Ty::Adt(..) => this.declared_part(*object, name),
                    // The raw handle of an old `CudaStream` is a public field.
                    Ty::Api(Kind::Stream, _) if name == "stream" => {
                        let raw = this.effects().raw_handle(*object);
                        Some(this.cell(raw))
                    }
                    _ => Some(this.part(*object, Key::Field(*name), &Ty::Unknown)),
                },
                _ => None,
            };
            match own {
                Some(field) => Value::Ref(field, true),
                None if this.budget.is_spent() || this.depth > super::expr::MAX_DEPTH / 2 => this.lost_place(),
                None => match this.user_deref(cell, &value, span) {
                    Some(target) => this.field(target, name, span),
                    None => this.lost_place(),
                },
            }
        })
    }

    pub(super) fn index(&mut self, base: Value, index: Value, purpose: Purpose, span: Span) -> Value {
        self.each_target(base, &mut |this, cell, sequence| {
            if matches!(this.type_of(&sequence), Ty::Adt(..)) {
                return this.user_index(cell, &sequence, index.clone(), purpose, span);
            }
            if let Value::Object(map) = sequence
                && matches!(this.heap[map].ty, Ty::Map(_))
            {
                return this.builtins().map_entry(map, &index).1;
            }
            this.split(index.clone(), &mut |this, index| match (&index, this.host_region(&sequence)) {
                (_, None) => this.lost_place(),
                (Value::Record(range), Some(region)) if range.is("Range") => {
                    Region { form: Form::Slice, ..this.subregion(&region, &index) }.into()
                }
                (_, Some(region)) => {
                    let index = this.number(&index);
                    this.region_element(&region, &index, purpose, span)
                }
            })
        })
    }

    fn user_index(&mut self, cell: CellId, base: &Value, index: Value, purpose: Purpose, span: Span) -> Value {
        let name = if purpose == Purpose::Write { "index_mut" } else { "index" };
        let indexed = self.call_own_method(cell, base, name, vec![index.clone()], span);
        let through = |this: &mut Self| {
            let target = this.user_deref(cell, base, span).filter(|_| this.depth < super::expr::MAX_DEPTH / 2)?;
            Some(this.index(target, index, purpose, span))
        };
        indexed.or_else(|| through(self)).unwrap_or_else(|| self.lost_place())
    }

    /// An element of host memory. The host touches it, unless only its address is wanted.
    pub(super) fn region_element(&mut self, region: &Region, index: &Poly, purpose: Purpose, span: Span) -> Value {
        let start = &region.start + &(index * &region.element);
        let element = Region { start, extent: AccessLength::Bytes(region.element.clone()), ..region.clone() };
        if purpose == Purpose::Address && self.heap[region.buffer].entries.is_none() {
            return Region { form: Form::Pointer, extent: AccessLength::Open, ..element }.into();
        }
        if purpose != Purpose::Address {
            self.effects().host_access(&element, purpose == Purpose::Write, span);
        }
        match element.start.divided_exactly(&region.element) {
            Some(index) => self.builtins().element(region.buffer, &index),
            None => self.lost_place(),
        }
    }
}
