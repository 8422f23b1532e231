//! Vectors, arrays and queues whose elements are known.

use super::{Builtins, Iter, Receiver};
use crate::{
    flow::{
        CellId, ObjectId,
        dispatch::Call,
        heap::{Change, Key},
        inputs::PathStep,
        paths::Paths,
        value::Value,
    },
    logic::{Cond, Operator, Poly},
    observed::Loss,
    program::Ty,
    source::Span,
};

/// The most elements that a list keeps.
const MAX_ENTRIES: usize = 64;
/// How many of them may only be there on some paths. A map keeps a quarter as many, as each key must be compared.
const MAX_UNCERTAIN: usize = 16;
/// The longest `[x; n]` whose elements are made at once.
const MAX_REPEATED: i64 = 16;

impl Builtins<'_, '_> {
    pub(in crate::flow) fn list(&mut self, elements: Vec<Value>) -> ObjectId {
        let list = self.machine.new_object(Ty::Sequence(Ty::Unknown.into()));
        if elements.len() > MAX_ENTRIES {
            self.machine.heap[list].length = Some((elements.len() as i64).into());
        } else {
            self.machine.heap[list].entries =
                Some(elements.into_iter().map(|it| (Cond::ALWAYS, self.machine.cell(it))).collect());
        }
        list
    }

    /// A vector of plain data.
    pub(in crate::flow) fn data(&mut self, length: Option<Poly>) -> ObjectId {
        let data = self.machine.new_object(Ty::Sequence(Ty::Unknown.into()));
        self.machine.heap[data].length = length;
        data
    }

    pub(in crate::flow) fn repeated(&mut self, element: Value, count: &Value, span: Span) -> Value {
        if let Some(count @ 1..=MAX_REPEATED) = count.as_constant() {
            let cell = self.machine.cell(element.clone());
            let copies = (1..count).map(|_| self.machine.clone_cell(cell, span)).chain([element]).collect();
            return self.list(copies).into();
        }
        let length = self.machine.number(count);
        let data = self.data(Some(length));
        match element {
            Value::Record(_) | Value::Bool(_) => self.machine.attach(data, "fill", element),
            Value::Memory(_) => self.machine.heap[data].ty = Ty::Sequence(self.machine.type_of(&element).into()),
            _ => {}
        }
        data.into()
    }

    /// The place of an element.
    pub(in crate::flow) fn element(&mut self, list: ObjectId, index: &Poly) -> Value {
        self.limit_uncertain_entries(list);
        let object = &self.machine.heap[list];
        let Some(entries) = object.entries.clone() else { return Value::Ref(self.unknown_element(list, index), true) };
        if self.machine.symbols.is_guess(object.symbol)
            || index.as_constant().is_none() && !self.machine.symbols.is_plain(index)
        {
            self.mislay_elements(list);
            return self.machine.lost_place();
        }
        if self.machine.loops.is_open() && entries.first().is_some_and(|first| self.may_take_turns(first.1)) {
            self.machine.loops.note_ring(entries.len());
        }
        let mut places = Vec::new();
        for ((_, cell), positions) in entries.iter().zip(self.positions(&entries)) {
            let positions = positions.into_iter().enumerate().filter(|(_, paths)| paths.is_possible());
            let here = positions.fold(Cond::NEVER, |any, (at, paths)| {
                any | paths & self.machine.symbols.equal(index, &(at as i64).into())
            });
            places.push((here, Value::Ref(*cell, true)));
        }
        let beyond = places.iter().fold(self.machine.path, |rest, place| rest & !place.0);
        if beyond.is_possible() {
            places.push((beyond, self.machine.lost_place()));
        }
        self.machine.choice(places)
    }

    /// Whether an element may be a slot of a ring.
    fn may_take_turns(&self, element: CellId) -> bool {
        !matches!(self.machine.heap[element].value, Value::Int(_))
            && self.machine.holds_resources(&self.machine.heap[element].value)
    }

    fn unknown_element(&mut self, sequence: ObjectId, index: &Poly) -> CellId {
        let (key, ty) = (Key::Index(index.clone()), self.machine.heap[sequence].ty.inner());
        let fill =
            self.machine.attached(sequence, "fill").filter(|_| self.machine.known_part(sequence, &key).is_none());
        let cell = self.machine.part(sequence, key, &ty);
        // Under an unknown index, the element may be one that has been written.
        if let Some(fill) = fill.filter(|_| index.as_constant().is_some()) {
            let outer = std::mem::replace(&mut self.machine.path, Cond::ALWAYS);
            self.machine.heap[cell].value = self.machine.duplicate(fill, Span::default());
            self.machine.path = outer;
        }
        cell
    }

    /// For each entry, the paths on which it is there and has index 0, 1 and so on.
    fn positions(&mut self, entries: &[(Cond, CellId)]) -> Vec<Vec<Cond>> {
        let mut counts = vec![self.machine.path];
        let positions = entries.iter().map(|&(is_there, _)| {
            let here = counts.iter().map(|&count| count & is_there).collect();
            count_in(&mut counts, is_there);
            here
        });
        self.machine.budget.spend(entries.len());
        positions.collect()
    }

    pub(in crate::flow) fn list_length(&mut self, list: ObjectId) -> Value {
        self.limit_uncertain_entries(list);
        let object = &self.machine.heap[list];
        match (&object.entries, &object.length) {
            (Some(entries), _) if !object.is_vague => {
                let mut counts = vec![self.machine.path];
                entries.iter().for_each(|entry| count_in(&mut counts, entry.0));
                self.machine
                    .choice(counts.into_iter().enumerate().map(|(count, paths)| (paths, Value::int(count as i64))))
            }
            (_, Some(length)) => length.clone().into(),
            _ => {
                let (path, length) = (object.path, self.machine.derived(object.symbol, "length"));
                self.machine.inputs.add_step(length, path, PathStep::Length, &Ty::Number(8));
                Value::Int(length.into())
            }
        }
    }

    /// Forgets how long a list is. One of plain data forgets its elements too.
    pub(in crate::flow) fn blur(&mut self, list: ObjectId) {
        self.machine.heap[list].length = Some(self.machine.symbols.fresh(true).into());
        let entries = self.machine.heap[list].entries.iter().flatten();
        if entries.into_iter().any(|entry| self.machine.holds_resources(&self.machine.heap[entry.1].value)) {
            self.machine.heap[list].is_vague = true;
        } else {
            (self.machine.heap[list].entries, self.machine.heap[list].symbol) =
                (None, self.machine.symbols.fresh(true));
            self.machine.heap[list].parts.clear();
        }
    }

    /// Forgets all that a list or a map holds. Values that come out of it later may lead to the same streams.
    pub(in crate::flow) fn forget_elements(&mut self, list: ObjectId) {
        self.mislay_elements(list);
        let (symbol, length) = (self.machine.symbols.fresh(true), self.machine.symbols.fresh(true));
        self.note_change(list);
        self.machine.inputs.add_root(symbol, crate::flow::inputs::Root::Made, &self.machine.heap[list].ty);
        let (path, it) = (self.machine.inputs.of(symbol), &mut self.machine.heap[list]);
        (it.entries, it.symbol, it.path, it.length) = (None, symbol, path, Some(length.into()));
        it.parts.clear();
    }

    /// A new list of those elements of this one that are known.
    pub(in crate::flow) fn elements_apart(&mut self, list: ObjectId) -> ObjectId {
        let (apart, it) = (self.list(Vec::new()), &self.machine.heap[list]);
        let looked_at = it.looked_at().map(|cell| (Cond::ALWAYS, cell));
        self.machine.heap[apart].entries = Some(it.entries.iter().flatten().copied().chain(looked_at).collect());
        apart
    }

    /// Forgets a collection too many of whose elements are only there on some paths.
    pub(super) fn limit_uncertain_entries(&mut self, list: ObjectId) {
        let entries = self.machine.heap[list].entries.iter().flatten();
        let uncertain = entries.filter(|entry| !self.machine.path.implies(entry.0) && self.machine.path.meets(entry.0));
        if uncertain.count()
            > if matches!(self.machine.heap[list].ty, Ty::Map(_)) { MAX_UNCERTAIN / 4 } else { MAX_UNCERTAIN }
        {
            self.forget_elements(list);
        }
    }

    fn mislay_elements(&mut self, list: ObjectId) {
        if self.machine.heap[list].entries.is_some() && self.machine.holds_resources(&list.into()) {
            let entries: Vec<_> =
                self.machine.heap[list].entries.iter().flatten().map(|entry| Value::Ref(entry.1, false)).collect();
            let lanes = self.machine.effects().reached_by(&entries);
            self.machine.effects().mislay(&lanes);
        }
    }

    pub(super) fn note_change(&mut self, list: ObjectId) {
        let changed = self.machine.heap[list].path.filter(|path| !self.machine.heap.changed_lists.contains(path));
        self.machine.heap.changed_lists.extend(changed);
        if self.machine.loops.is_open() {
            self.machine.heap.journal.push(Change::List(list));
        }
    }

    pub(in crate::flow) fn push(&mut self, list: ObjectId, value: Value) -> CellId {
        if self.machine.heap[list].entries.is_none() && self.machine.holds_resources(&value) {
            // What came before is not known, so no index is.
            (self.machine.heap[list].entries, self.machine.heap[list].symbol) =
                (Some(Vec::new()), self.machine.symbols.fresh(true));
            self.machine.heap[list].is_vague = true;
        }
        let (paths, cell) = (self.machine.path, self.machine.cell(value));
        match &mut self.machine.heap[list].entries {
            Some(entries) if entries.len() < MAX_ENTRIES => entries.push((paths, cell)),
            _ => self.machine.heap[list].is_vague = true,
        }
        if self.machine.heap[list].is_vague {
            self.machine.heap[list].length = Some(self.machine.symbols.fresh(true).into());
        }
        self.note_change(list);
        cell
    }

    /// Takes out the entries that `chosen` names, each on the paths that it gives. Returns those, in order.
    pub(in crate::flow) fn remove_entries(
        &mut self,
        list: ObjectId,
        mut chosen: impl FnMut(CellId) -> Cond,
    ) -> Vec<(Cond, CellId)> {
        let (path, mut removed) = (self.machine.path, Vec::new());
        if let Some(entries) = &mut self.machine.heap[list].entries {
            entries.retain_mut(|(is_there, cell)| {
                let gone = path & *is_there & chosen(*cell);
                removed.extend(gone.is_possible().then_some((gone, *cell)));
                *is_there &= !gone;
                is_there.is_possible()
            });
        }
        self.note_change(list);
        removed
    }

    /// Takes out the first or the last element, as an `Option`.
    pub(in crate::flow) fn pop(&mut self, list: ObjectId, is_last: bool) -> Value {
        if self.is_unknown_list_of_buffers(list) {
            return self.pop_unknown(list, is_last);
        }
        let mut entries = self.machine.heap[list].entries.clone().unwrap_or_default();
        if is_last {
            entries.reverse();
        }
        let mut is_empty = self.machine.path;
        for (is_there, _) in &mut entries {
            (*is_there, is_empty) = (*is_there & is_empty, is_empty & !*is_there);
        }
        let removed =
            self.remove_entries(list, |cell| entries.iter().find(|it| it.1 == cell).map_or(Cond::NEVER, |it| it.0));
        let mut values: Vec<_> = removed.into_iter().map(|(paths, cell)| (paths, self.machine.get(cell))).collect();
        if self.machine.heap[list].is_vague || self.machine.heap[list].entries.is_none() {
            let (ty, symbol) = (self.machine.heap[list].ty.inner(), self.machine.symbols.fresh(true));
            values.push((is_empty, self.machine.unknown(&ty, symbol, None)));
            is_empty &= Cond::fresh(true);
        }
        let value = self.machine.choice(values);
        self.machine.some_on(!is_empty, value)
    }

    fn is_unknown_list_of_buffers(&self, list: ObjectId) -> bool {
        let it = &self.machine.heap[list];
        it.entries.is_none() && it.path.is_some() && self.machine.world.facts.has_parts_that_free(&it.ty)
    }

    /// The element keeps its access path, and the rest of the list is forgotten.
    fn pop_unknown(&mut self, list: ObjectId, is_last: bool) -> Value {
        let length = self.list_length(list);
        let length = self.machine.number(&length);
        let element = self.unknown_element(list, &if is_last { &length - &1.into() } else { 0.into() });
        let value = self.machine.take(element);
        self.forget_elements(list);
        let is_full = self.machine.symbols.less(&0.into(), &length);
        self.machine.some_on(is_full, value)
    }

    /// Drops the elements from an index on.
    fn truncate(&mut self, list: ObjectId, length: &Value, span: Span) {
        let (entries, length) =
            (self.machine.heap[list].entries.clone().unwrap_or_default(), self.machine.number(length));
        let mut goes = Vec::new();
        for (&(_, cell), positions) in entries.iter().zip(self.positions(&entries)) {
            let beyond =
                (0..).zip(positions).map(|(at, paths)| paths & self.machine.symbols.at_most(&length, &at.into()));
            goes.push((cell, beyond.fold(Cond::NEVER, |any, paths| any | paths)));
        }
        let removed =
            self.remove_entries(list, |cell| goes.iter().find(|it| it.0 == cell).map_or(Cond::NEVER, |it| it.1));
        removed.into_iter().for_each(|(paths, cell)| self.only_on(paths, |this| this.machine.drop_cell(cell, span)));
    }

    pub(super) fn list_method(&mut self, list: ObjectId, receiver: &Receiver, call: &Call) -> Option<Value> {
        let is_known = self.machine.heap[list].entries.is_some();
        match call.name {
            "push" | "push_back" => drop(self.push(list, call.argument(0))),
            "push_front" | "insert" => self.insert(list, call),
            "pop" | "pop_back" | "pop_front" => return Some(self.pop(list, call.name != "pop_front")),
            "remove" | "swap_remove" => return Some(self.remove(list, &call.argument(0))),
            "extend" | "append" | "extend_from_slice" => self.extend(list, call),
            "clear" | "drain" if is_known && self.is_whole_range(&call.argument(0)) => {
                let removed = self.remove_entries(list, |_| Cond::ALWAYS);
                if call.name == "drain" {
                    let items = removed.into_iter().map(|(paths, cell)| (paths, self.machine.get(cell))).collect();
                    return Some(self.over_entries(items));
                }
                removed
                    .into_iter()
                    .for_each(|(paths, cell)| self.only_on(paths, |this| this.machine.drop_cell(cell, call.span)));
            }
            "clear" if self.is_unknown_list_of_buffers(list) => {
                self.machine.leave_drop_to_callers(list, false, call.span);
                let elements = self.elements_apart(list);
                self.machine.discard(elements.into(), call.span);
                self.forget_elements(list);
            }
            "truncate" if self.has_known_places(list) && self.machine.holds_resources(&list.into()) => {
                self.truncate(list, &call.argument(0), call.span)
            }
            "drain" if self.is_whole_range(&call.argument(0)) => {
                return Some(Value::Iter(self.iterator(list.into(), call.span)));
            }
            "retain" | "retain_mut" if is_known => self.retain_entries(list, call),
            "swap" => {
                let [a, b] = [0, 1].map(|at| {
                    self.machine.index(list.into(), call.argument(at), crate::flow::place::Purpose::Write, call.span)
                });
                self.swap(a, b);
            }
            "reverse" | "rotate_left" | "rotate_right" if is_known => self.rearrange(list, call),
            "map" if is_known => {
                let array = self.consume(receiver);
                let mapped = Iter::Adapted(
                    self.iterator(array, call.span),
                    super::iter::Adapter::Map,
                    call.argument(0),
                    call.span,
                );
                return Some(self.collect(&mapped.into(), &Ty::Sequence(Ty::Unknown.into())));
            }
            "resize_with" if self.machine.heap[list].entries.as_ref().is_some_and(Vec::is_empty) => {
                let count = self.counting(Value::int(0), Some(call.argument(0)));
                let made = Iter::Adapted(count.into(), super::iter::Adapter::Generate, call.argument(1), call.span);
                self.for_each(&made.into(), false, &mut |this, item| _ = this.push(list, item));
            }
            "reserve" | "reserve_exact" | "shrink_to_fit" | "make_contiguous" => {}
            "clear" | "truncate" | "resize" | "resize_with" | "set_len" | "retain" | "dedup" | "split_off"
            | "drain" => {
                return Some(self.reshape(list, call));
            }
            _ => return None,
        }
        Some(Value::Unit)
    }

    fn has_known_places(&self, list: ObjectId) -> bool {
        let it = &self.machine.heap[list];
        it.entries.is_some() && !it.is_vague && !self.machine.symbols.is_guess(it.symbol)
    }

    fn is_whole_range(&self, range: &Value) -> bool {
        matches!(range, Value::Unit) || matches!(range, Value::Record(range) if range.fields.is_empty())
    }

    /// A change that is not followed. Streams, events and requests that it takes out could be waited for unseen.
    fn reshape(&mut self, list: ObjectId, call: &Call) -> Value {
        self.machine.escape(&[list.into()], call.span, Loss::UnseenCall(call.name.into()));
        self.blur(list);
        (self.machine.heap[list].entries, self.machine.heap[list].symbol) = (None, self.machine.symbols.fresh(true));
        if matches!(call.name, "resize" | "set_len") {
            self.machine.heap[list].length = Some(self.machine.number(&call.argument(0)));
        }
        self.machine.lost()
    }

    fn insert(&mut self, list: ObjectId, call: &Call) {
        self.push(list, call.arguments.last().cloned().unwrap_or_default());
        match &mut self.machine.heap[list].entries {
            Some(entries) if call.name == "push_front" || call.argument(0).as_constant() == Some(0) => {
                entries.rotate_right(1)
            }
            _ => self.machine.heap[list].symbol = self.machine.symbols.fresh(true),
        }
    }

    fn remove(&mut self, list: ObjectId, index: &Value) -> Value {
        self.split(index.clone(), &mut |this, index| {
            let index = this.machine.number(&index);
            let place = this.element(list, &index);
            this.each_cell(place, &mut |this, chosen, value| {
                this.remove_entries(list, |cell| (cell == chosen).into());
                value
            })
        })
    }

    fn extend(&mut self, list: ObjectId, call: &Call) {
        let mut source = call.argument(0);
        if call.name != "extend" {
            let method = if call.name == "append" { "drain" } else { "to_vec" };
            source = self.machine.call_method(source, method, &[], Vec::new(), call.span);
        }
        let iterator = self.iterator(source, call.span);
        self.for_each(&iterator, false, &mut |this, item| _ = this.push(list, item));
    }

    fn retain_entries(&mut self, list: ObjectId, call: &Call) {
        for (is_there, entry) in self.machine.heap[list].entries.clone().unwrap_or_default() {
            self.only_on(is_there, |this| {
                let keeps = this.machine.call_value(call.argument(0), vec![Value::Ref(entry, true)], call.span);
                let goes = !this.machine.truth(&keeps);
                this.remove_entries(list, |cell| goes & (cell == entry).into());
                this.only_on(goes, |this| this.machine.drop_cell(entry, call.span));
            });
        }
    }

    fn rearrange(&mut self, list: ObjectId, call: &Call) {
        let entries = self.machine.heap[list].entries.clone().unwrap_or_default();
        let mut values: Vec<_> = entries.iter().map(|entry| self.machine.get(entry.1)).collect();
        let length = Value::int(values.len().max(1) as i64);
        let turns = self
            .machine
            .arithmetic(Operator::Rem, &call.argument(0), &length)
            .as_constant()
            .map(|it| it.unsigned_abs() as usize);
        match (call.name, turns) {
            _ if !entries.iter().all(|entry| self.machine.path.implies(entry.0)) => {
                return drop(self.reshape(list, call));
            }
            ("reverse", _) => values.reverse(),
            ("rotate_left", Some(turns)) => values.rotate_left(turns),
            ("rotate_right", Some(turns)) => values.rotate_right(turns),
            _ => return drop(self.reshape(list, call)),
        }
        self.machine.loops.note_ring(values.len());
        entries.into_iter().zip(values).for_each(|(entry, value)| self.machine.set(entry.1, value));
    }

    pub(in crate::flow) fn swap(&mut self, a: Value, b: Value) {
        let first = self.machine.read(a.clone());
        let second = self.exchange(b, first);
        self.machine.write(a, second);
    }
}

/// `counts[n]` are the paths with exactly n entries so far. Adds one that is there on `paths`.
fn count_in(counts: &mut Vec<Cond>, paths: Cond) {
    counts.push(Cond::NEVER);
    for at in (0..counts.len()).rev() {
        counts[at] = paths.select(at.checked_sub(1).map_or(Cond::NEVER, |below| counts[below]), counts[at]);
    }
}
