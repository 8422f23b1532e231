//! Destructors, clones, and the counts of `Arc`s.

use super::{
    CellId, Machine, ObjectId,
    heap::Key,
    paths::Paths,
    value::{Form, Value},
};
use crate::{api::Kind, logic::Cond, program::Ty, source::Span};

impl Machine<'_> {
    /// Drops a cell's value on the paths where it has not been moved out.
    pub(super) fn drop_cell(&mut self, cell: CellId, span: Span) {
        self.effects().touch_scalar(cell, true, span);
        let is_plain = match &self.heap[cell].value {
            Value::Memory(region) => region.form != Form::Owner,
            Value::Record(record) => record.fields.is_empty() && record.shape.adt.is_none(),
            Value::Object(object) => !self.heap[*object].is_owned,
            value => !matches!(value, Value::Shared(_) | Value::Closure(_) | Value::Choice(_)),
        };
        if is_plain || self.depth > super::expr::MAX_DEPTH {
            return;
        }
        self.depth += 1;
        let (before, is_outermost) = (self.path, self.dropping.is_empty());
        self.only_on(self.heap[cell].owns, |this| {
            this.dropping.push(cell);
            this.heap[cell].owns &= !before;
            this.split(this.get(cell), &mut |this, value| {
                this.destroy(cell, &value, span);
                Value::Unit
            });
        });
        if is_outermost {
            self.dropping.clear();
        }
        self.depth -= 1;
    }

    pub(super) fn discard(&mut self, value: Value, span: Span) {
        if !matches!(value, Value::Unit) {
            let cell = self.cell(value);
            self.drop_cell(cell, span);
        }
    }

    fn destroy(&mut self, cell: CellId, value: &Value, span: Span) {
        let is_programs = match value {
            Value::Record(record) => record.shape.adt.is_some(),
            Value::Object(object) => matches!(self.heap[*object].ty, Ty::Adt(..)),
            _ => false,
        };
        let has_destructor = is_programs && self.call_destructor(cell, value, span);
        match value {
            Value::Record(record) => record.fields.iter().for_each(|field| self.drop_cell(field.1, span)),
            Value::Shared(inner) => self.release(*inner, span),
            Value::Memory(region) if region.form == Form::Owner => self.effects().drop_owner(region, span),
            Value::Closure(closure) if closure.code.is_move => {
                // A closure may have captured only some fields of a struct, so structs are left alone.
                let captures = closure.captures.iter().map(|capture| capture.1);
                let whole: Vec<_> =
                    captures.filter(|&it| !matches!(self.type_of(&self.get(it)), Ty::Adt(..) | Ty::Tuple(_))).collect();
                whole.into_iter().for_each(|capture| self.drop_cell(capture, span));
            }
            Value::Object(object) if self.heap[*object].is_owned => {
                self.leave_drop_to_callers(*object, has_destructor, span);
                self.destroy_object(*object, span);
            }
            _ => {}
        }
    }

    fn destroy_object(&mut self, object: ObjectId, span: Span) {
        let facts = self.world.facts;
        self.effects().drop_unopened(object);
        match self.heap[object].ty {
            Ty::Api(Kind::Raw | Kind::Builder | Kind::Wrapper | Kind::SafeBuffer, _) => return,
            Ty::Api(kind, _) => self.effects().drop_handle(object, kind, span),
            Ty::Sequence(_) => self.effects().drop_host_memory(object, span),
            // A destructor among its fields may wait.
            ty @ Ty::Adt(..) if !self.timeline.pending().is_empty() && facts.may_wait_when_dropped(&ty) => {
                self.reveal_fields(object, &|ty| facts.may_wait_when_dropped(ty))
            }
            _ => {}
        }
        for (paths, entry) in self.heap[object].entries.clone().unwrap_or_default() {
            self.only_on(paths, |this| this.drop_cell(entry, span));
        }
        self.parts_as_declared(object).into_iter().for_each(|part| self.drop_cell(part, span));
    }

    /// Only they know the buffers in an input. A struct that was dropped in part is left to them field by field.
    pub(super) fn leave_drop_to_callers(&mut self, object: ObjectId, has_destructor: bool, span: Span) {
        let (it, facts) = (&self.heap[object], self.world.facts);
        let Some(path) = it.path.filter(|_| self.is_callers(object) && facts.has_parts_that_free(&it.ty)) else {
            return;
        };
        if it.parts.is_empty() && it.entries.is_none() && !has_destructor {
            let place = self.chain.as_ref().map_or(span, |call| call.outermost());
            self.heap.dropped.push((path, self.path, place));
        } else {
            self.reveal_fields(object, &|ty| facts.may_free(ty));
        }
    }

    /// Fields are dropped in the order of their declaration, which matters while work is in flight.
    fn parts_as_declared(&self, object: ObjectId) -> Vec<CellId> {
        let it = &self.heap[object];
        let mut parts: Vec<_> = it.parts.iter().collect();
        if let Ty::Adt(adt, _) = it.ty
            && (self.is_callers(object) || !self.timeline.pending().is_empty())
        {
            parts.sort_by_cached_key(|(key, _)| {
                let Key::Field(key) = key else { return None };
                let (variant, field) = key.split_once('.').unwrap_or(("", key));
                self.program[adt].syntax.variant(variant)?.fields.iter().position(|declared| declared.0 == field)
            });
        }
        parts.into_iter().map(|part| part.1).collect()
    }

    /// Makes the `wanted` fields of an unknown struct, so that they are dropped with it.
    fn reveal_fields(&mut self, object: ObjectId, wanted: &dyn Fn(&Ty) -> bool) {
        let (program, Ty::Adt(adt, _)) = (self.program, self.heap[object].ty) else { return };
        for (variant, types) in
            program[adt].syntax.variants.iter().zip(program.field_types(adt)).filter(|it| it.0.name.is_empty())
        {
            for ((name, _), ty) in variant.fields.iter().zip(types).filter(|it| wanted(it.1)) {
                let field = self.part(object, Key::Field(*name), ty);
                if let Value::Object(inner) = self.get(field) {
                    self.open_option_of(inner);
                }
            }
        }
    }

    /// An unknown `Option` drops what it may hold.
    fn open_option_of(&mut self, object: ObjectId) {
        if let Ty::Option(inner) = self.heap[object].ty {
            self.part(object, "0".into(), &inner);
        }
    }

    /// A callee may keep the `Arc`s that it is given, so none of them is counted down to zero any more.
    pub(super) fn stop_counting_holders(&mut self, values: &[Value]) {
        let mut given = Vec::new();
        for value in values.iter().filter(|_| !self.holders.is_empty()) {
            self.visit_all(value, &mut |value| {
                given.extend(if let Value::Shared(cell) = value { Some(*cell) } else { None })
            });
        }
        given.iter().for_each(|cell| _ = self.holders.remove(cell));
    }

    /// Another holder of an `Arc`.
    pub(super) fn retain(&mut self, inner: CellId) -> Value {
        if let Some(counts) = self.holders.get_mut(&inner) {
            counts.push(Cond::NEVER);
            for at in (0..counts.len()).rev() {
                counts[at] =
                    self.path.select(at.checked_sub(1).map_or(Cond::ALWAYS, |below| counts[below]), counts[at]);
            }
            // One that is cloned this often is never counted down to zero.
            if counts.len() > 48 {
                self.holders.remove(&inner);
            }
        }
        Value::Shared(inner)
    }

    fn release(&mut self, inner: CellId, span: Span) {
        let Some(counts) = self.holders.get_mut(&inner) else { return };
        for at in 0..counts.len() {
            counts[at] = self.path.select(counts.get(at + 1).copied().unwrap_or(Cond::NEVER), counts[at]);
        }
        counts.pop_if(|most| !most.is_possible());
        let is_held = counts.first().copied().unwrap_or(Cond::NEVER);
        self.only_on(!is_held, |this| this.drop_cell(inner, span));
    }

    /// What a derived `Clone` gives.
    pub(super) fn duplicate(&mut self, value: Value, span: Span) -> Value {
        if self.depth > super::expr::MAX_DEPTH || self.budget.is_spent() {
            return self.lost();
        }
        self.depth += 1;
        self.budget.spend(1);
        let copy = self.split(value, &mut |this, value| match value {
            Value::Shared(inner) => this.retain(inner),
            Value::Record(record) => {
                let fields = record.fields.iter().map(|(name, field)| (*name, this.clone_cell(*field, span)));
                let fields: Vec<_> = fields.collect();
                this.record(record.shape, fields)
            }
            Value::Object(object) => this.duplicate_object(object, span),
            Value::Iter(iterator) => Value::Iter(this.builtins().fork_iterator(&iterator).into()),
            value => value,
        });
        self.depth -= 1;
        copy
    }

    /// Clones a cell's value, with the program's own `Clone` if it has one.
    pub(super) fn clone_cell(&mut self, cell: CellId, span: Span) -> Value {
        self.split(self.get(cell), &mut |this, value| match this.type_of(&value) {
            Ty::Adt(..) | Ty::Api(Kind::Slice, _) => {
                this.call_method(Value::Ref(cell, false), "clone", &[], Vec::new(), span)
            }
            _ => this.duplicate(value, span),
        })
    }

    fn duplicate_object(&mut self, object: ObjectId, span: Span) -> Value {
        let (ty, symbol) = (self.heap[object].ty, self.heap[object].symbol);
        if let Ty::Api(Kind::Stream | Kind::Device, _) = ty {
            // It is the `Arc` around it that was cloned.
            return self.leaked(object.into());
        } else if matches!(ty, Ty::Api(..) | Ty::Number(_)) {
            return object.into();
        }
        self.touch(&object.into(), false, span);
        // Unknown parts of the copy get the same symbols, so its numbers and handles are the original's.
        let copy = self.heap.add_object(ty, symbol);
        for (key, part) in self.heap[object].parts.clone() {
            let value = self.clone_cell(part, span);
            let part = self.cell(value);
            self.heap[copy].parts.push((key, part));
        }
        let entries = self.heap[object].entries.clone().map(|entries| {
            let copies = entries.into_iter().map(|(paths, entry)| {
                let value = self.only_on(paths, |this| this.clone_cell(entry, span));
                (paths, self.cell(value))
            });
            copies.collect()
        });
        let (length, is_vague) = (self.heap[object].length.clone(), self.heap[object].is_vague);
        let fresh = &mut self.heap[copy];
        (fresh.entries, fresh.length, fresh.is_vague) = (entries, length, is_vague);
        copy.into()
    }
}
