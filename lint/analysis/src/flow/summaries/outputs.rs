//! Finds what a function does to its callers' values: its stores and drops, and what it hands out in them and in its result.

use rustc_hash::FxHashMap;

use super::terms::Terms;
use crate::{
    facts::HOME,
    flow::{
        CellId,
        heap::Key,
        inputs::{PathId, PathStep, Root},
        value::{Form, Region, Value},
    },
    logic::{Cond, Symbol},
    order::ObjectId,
    program::Ty,
    summary::{Dropped, Guard, Link, LinkKind, Store, StoreKind, Term, TermId},
};

const MAX_STORES: usize = 48;
/// How many fields deep the result and the stores are searched for buffers and streams, and how many values in all.
const MAX_DEPTH: usize = 6;
const MAX_VISITS: usize = 600;
/// How many elements of a list are searched. A caller's loop over the list runs as many passes.
const MAX_ELEMENTS: usize = 2;

/// The result or a store, and the fields and elements that lead on from it.
#[derive(Clone, PartialEq)]
pub(super) struct Place(Term, Vec<(Key, Ty)>);

impl Place {
    pub fn term(&self, terms: &mut Terms) -> TermId {
        let root = terms.add(self.0.clone());
        self.1.iter().fold(root, |base, (key, ty)| {
            let term = match key {
                Key::Field(name) => Term::Field(base, *name, *ty),
                Key::Index(index) => Term::Element(base, terms.number(index), *ty),
            };
            terms.add(term)
        })
    }

    fn is_in_variant(&self) -> bool {
        self.1.iter().any(|(key, _)| matches!(key, Key::Field(name) if name.contains('.')))
    }
}

/// Where the function hands out the buffers and streams that it has made.
#[derive(Default)]
pub(super) struct Outputs {
    /// Each with the paths on which no other value is in that place.
    pub buffers: FxHashMap<ObjectId, (Place, Cond)>,
    pub streams: FxHashMap<Symbol, Place>,
}

impl Outputs {
    /// Also writes the summary's stores, links and drops.
    pub fn find(terms: &mut Terms, result: &Value) -> Self {
        let place = Place(Term::Result, Vec::new());
        let mut search = Search { terms, found: Self::default(), links: Vec::new(), place, visits: 0 };
        search.visit(result, Held::OWNED);
        search.stores();
        search.links();
        search.drops();
        search.found
    }
}

/// How a place has a value.
#[derive(Clone, Copy)]
struct Held {
    kind: LinkKind,
    /// The paths on which it has no other.
    paths: Cond,
}

impl Held {
    const OWNED: Self = Self { kind: LinkKind::Moved, paths: Cond::ALWAYS };

    fn shared(self) -> Self {
        Self { kind: LinkKind::Shared, ..self }
    }
}

struct Search<'t, 'm, 'p> {
    terms: &'t mut Terms<'m, 'p>,
    found: Outputs,
    /// Places, and the inputs that they have.
    links: Vec<(TermId, TermId, Held)>,
    /// Where the value at hand stands.
    place: Place,
    visits: usize,
}

impl Search<'_, '_, '_> {
    /// Searches a value that the caller gets.
    fn visit(&mut self, value: &Value, held: Held) {
        let machine = self.terms.machine;
        self.visits += 1;
        if self.place.1.len() > MAX_DEPTH || self.visits > MAX_VISITS {
            return;
        }
        match machine.narrowed(value) {
            Value::Ref(cell, _) | Value::Shared(cell) => self.visit(&machine.get(cell), held.shared()),
            Value::Choice(several) => self.alternatives(&several, held),
            Value::Record(lock) if lock.is("Lock") => self.visit(&machine.get(lock.fields[0].1), held),
            Value::Record(record) if record.is("Err") => {}
            Value::Record(record) => {
                for (name, cell) in &record.fields {
                    let declared =
                        record.shape.adt.and_then(|it| machine.program.field_type(it, &[], &record.shape.name, name));
                    self.descend(Key::Field(record.shape.field_key(name)), declared.unwrap_or_default(), *cell, held);
                }
            }
            Value::Memory(region) if self.is_nameable(&region) => {
                let (is_pointer, is_mutable) = (region.form == Form::Pointer, region.is_mutable);
                let kind = match region.form {
                    Form::Pointer | Form::Address => {
                        LinkKind::Address { offset: self.terms.number(&region.start), is_pointer, is_mutable }
                    }
                    Form::Owner => held.kind,
                    Form::View | Form::Slice => LinkKind::Shared,
                };
                self.hand_out(region.buffer, Held { kind, ..held });
                if region.form == Form::Owner && machine.heap[region.buffer].path.is_none() {
                    self.home(region.buffer, held);
                }
            }
            Value::Object(object) if machine.is_used_by_api(object) => self.hand_out(object, held),
            Value::Object(object) if machine.inputs.is_input(machine.heap[object].path) => {
                machine.world.facts.may_hold_handles(&machine.heap[object].ty).then(|| self.hand_out(object, held));
            }
            Value::Object(object) => {
                for (key, cell) in &machine.heap[object].parts {
                    let ty = machine.heap[*cell].path.map(|it| machine.inputs[it.0].ty).unwrap_or_default();
                    self.descend(key.clone(), ty, *cell, held);
                }
                self.elements(object, held);
            }
            _ => {}
        }
    }

    /// Whether a caller can tell where a region starts.
    fn is_nameable(&self, region: &Region) -> bool {
        let is_in_input = self.terms.machine.heap[region.buffer].path.is_some();
        region.start.as_constant() == Some(0)
            || is_in_input
                && matches!(region.form, Form::Pointer | Form::Address)
                && self.terms.is_known(&region.start, 0)
    }

    fn descend(&mut self, key: Key, ty: Ty, cell: CellId, held: Held) {
        self.place.1.push((key, ty));
        self.visit(&self.terms.machine.get(cell), held);
        self.place.1.pop();
    }

    /// `None` takes no place from the others.
    fn alternatives(&mut self, all: &[(Cond, Value)], held: Held) {
        let full = || all.iter().filter(|it| !matches!(&it.1, Value::Record(it) if it.is("None")));
        let is_only = full().count() == 1;
        for (paths, value) in full() {
            self.visit(value, Held { paths: held.paths & if is_only { Cond::ALWAYS } else { *paths }, ..held });
        }
    }

    /// The first elements of a list or the first values of a map, as far as their places are known.
    fn elements(&mut self, list: ObjectId, held: Held) {
        let (machine, returns, mut before) = (self.terms.machine, self.terms.returns, Cond::ALWAYS);
        let it = &machine.heap[list];
        if it.entries.is_none() || machine.symbols.is_guess(it.symbol) || !machine.holds_resources(&list.into()) {
            return;
        }
        let entries = machine.values_in(list).filter(|entry| entry.0.meets(returns));
        for (at, (is_there, cell)) in (0..).zip(entries.take(MAX_ELEMENTS)) {
            if (is_there & returns).implies(before) {
                self.descend(Key::Index(at.into()), it.ty.inner(), cell, held);
            }
            before &= is_there;
        }
    }

    fn hand_out(&mut self, object: ObjectId, held: Held) {
        let it = &self.terms.machine.heap[object];
        match it.path.and_then(|path| self.terms.path(path)) {
            // A caller does not know which variant it gets, and would take the input to be in the wrong one too.
            Some(_) if held.paths != Cond::ALWAYS && self.place.is_in_variant() => {}
            Some(input) => {
                let place = self.place.term(self.terms);
                self.link(place, input, held);
            }
            None if self.terms.machine.devices.is_buffer(object) => {
                let known = self.found.buffers.entry(object).or_insert_with(|| (self.place.clone(), held.paths));
                known.1 |= if known.0 == self.place { held.paths } else { Cond::NEVER };
            }
            None if held.paths == Cond::ALWAYS => _ = self.found.streams.entry(it.symbol).or_insert(self.place.clone()),
            None => {}
        }
    }

    /// A new slice belongs to the stream that it was allocated on, and is freed there.
    fn home(&mut self, slice: ObjectId, held: Held) {
        let machine = self.terms.machine;
        let Some(Value::Object(stream)) = machine.devices.home(slice).map(|home| machine.peeled(home)) else { return };
        if let Some(input) = machine.heap[stream].path.and_then(|path| self.terms.path(path)) {
            let slice = self.place.term(self.terms);
            let place = self.terms.add(Term::Field(slice, HOME.into(), Ty::Unknown));
            self.link(place, input, held.shared());
        }
    }

    fn link(&mut self, place: TermId, input: TermId, held: Held) {
        let mut earlier = self.links.iter_mut().filter(|_| held.paths != Cond::ALWAYS);
        match earlier.find(|it| (it.0, it.1, it.2.kind) == (place, input, held.kind)) {
            Some(known) => known.2.paths |= held.paths,
            None => self.links.push((place, input, held)),
        }
    }

    /// A caller takes the two for one value, so the inputs alone must tell when they are.
    fn links(&mut self) {
        for (place, input, Held { kind, paths }) in std::mem::take(&mut self.links) {
            let returns = self.terms.returns;
            let guard =
                if returns.implies(paths) { Some(Guard::Always) } else { self.terms.exact_guard(paths & returns) };
            self.terms.summary.links.extend(guard.map(|guard| Link { guard, place, input, kind }));
        }
    }

    fn stores(&mut self) {
        let machine = self.terms.machine;
        let cells = machine.heap.changed_cells.iter().filter_map(|(cell, first)| {
            let ((path, kind), last) = (machine.heap[*cell].path?, machine.get(*cell));
            let changes = || last.alternatives().map(|it| it.1).filter(|value| !value.is_same(first));
            changes().next()?;
            let is_cleared = changes().all(|value| matches!(value, Value::Record(it) if it.is("None")))
                && (!matches!(last, Value::Choice(_)) || matches!(machine.inputs[path].root, Root::Static(_)));
            Some((path, if is_cleared { StoreKind::Cleared } else { kind }, Some(last)))
        });
        let lists = machine.heap.changed_lists.iter().map(|&path| (path, StoreKind::Elements, None));
        for (path, kind, value) in cells.chain(lists).filter(|it| machine.inputs.is_input(Some(it.0))) {
            let Some((place, kind, is_exact)) = self.store_to(path, kind, value.as_ref()) else { continue };
            let is_own_copy =
                kind == StoreKind::Replaced && matches!(self.terms.summary.terms[place], Term::Parameter(_));
            if is_own_copy || self.terms.summary.has_store(place, kind) {
                continue;
            }
            let is_field = matches!(self.terms.summary.terms[place], Term::Field(..));
            let ty =
                Some(machine.inputs[path].ty).filter(|ty| is_field || !ty.is_generic() && *ty.peeled() != Ty::Unknown);
            self.terms.summary.stores.push(Store { place, kind, ty });
            if let Some(value) = value.filter(|_| is_exact) {
                self.place = Place(Term::Stored(place), Vec::new());
                self.visit(&value, Held::OWNED);
            }
        }
    }

    /// Also says whether it names the very place. A change within one element stands for that in any other.
    fn store_to(&mut self, path: PathId, kind: StoreKind, value: Option<&Value>) -> Option<(TermId, StoreKind, bool)> {
        let (machine, count) = (self.terms.machine, self.terms.summary.stores.len());
        let (inputs, in_element) = (&machine.inputs, machine.inputs.has_element(path));
        let has_room = count < if in_element { MAX_STORES / 2 } else { MAX_STORES };
        let is_exact = has_room && (!in_element || value.is_some_and(|it| machine.holds_resources(it)));
        if let Some(place) = is_exact.then(|| self.terms.path(path)).flatten() {
            return Some((place, kind, true));
        }
        let (place, kind) = match &inputs[path].step {
            PathStep::Part(list, Key::Index(_)) if has_room && kind != StoreKind::Elements => {
                (self.terms.in_first_elements(*list), StoreKind::Elements)
            }
            _ if has_room && in_element => {
                let kind = if kind == StoreKind::Cleared { StoreKind::Replaced } else { kind };
                (self.terms.in_first_elements(path), kind)
            }
            _ => {
                let widest = inputs.ancestors(path).last().filter(|_| count >= MAX_STORES).unwrap_or(path);
                (self.terms.widened(widest), StoreKind::Elements)
            }
        };
        Some((place?, kind, false))
    }

    /// A caller takes these buffers for freed, so the inputs alone must tell when they are.
    fn drops(&mut self) {
        let (machine, returns) = (self.terms.machine, self.terms.returns);
        for &(path, paths, span) in machine.heap.dropped.iter().take(MAX_STORES) {
            if let Some((guard, term)) = self.terms.exact_guard(paths & returns).zip(self.terms.path(path)) {
                self.terms.summary.drops.push(Dropped { guard, term, span });
            }
        }
    }
}
