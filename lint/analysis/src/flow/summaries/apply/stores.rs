//! Carries out what a summary's function does to the caller's values.

use super::Application;
use crate::{
    flow::{
        number::moved,
        paths::Paths,
        value::{Form, Region, Value},
    },
    logic::Cond,
    source::Span,
    summary::{Dropped, LinkKind, StoreKind, Term},
};

impl Application<'_, '_> {
    /// Overwrites what the function changes, and gives the inputs that it hands out their new names.
    pub(super) fn store(&mut self) {
        let summary = self.summary;
        // All that follows speaks of the inputs as they were.
        for &term in &summary.displaced {
            if self.whole(term).is_none() {
                self.place(term);
            }
        }
        let links =
            summary.links.iter().map(|it| (it, self.guard(it.guard), self.number(&it.offset().unwrap_or_default())));
        let mut links: Vec<_> = links.filter(|it| it.1.is_possible()).collect();
        // A part of an arena at an unknown offset is better told from the others as a buffer of its own.
        links.retain(|(_, _, offset)| !self.machine.symbols.has_guess(offset));
        self.streams.clear();
        if !summary.stores.is_empty() || !summary.links.is_empty() {
            self.regions.fill(None);
            self.numbers.fill(None);
            self.sums.fill(None);
        }
        let places: Vec<_> = summary.stores.iter().map(|store| self.place(store.place)).collect();
        for store in summary.stores.iter().filter(|store| store.kind != StoreKind::Elements) {
            let old = self.place(store.place);
            let old = self.machine.each_inner(old, &mut |_, _, value| value);
            self.places[store.place] = Some(self.machine.leaked(old));
        }
        for store in &summary.stores {
            if let Some((list, steps)) = summary.steps_from_list(store.place) {
                let list = self.place(list);
                let kind = if store.kind == StoreKind::Cleared { StoreKind::Replaced } else { store.kind };
                self.machine
                    .in_all_elements(list, &steps, &mut |machine, place| machine.overwrite(place, kind, store.ty));
            }
        }
        for (store, place) in summary.stores.iter().zip(places) {
            let stored = self.machine.overwrite(place, store.kind, store.ty);
            let term = summary.terms.iter().position(|term| matches!(term, Term::Stored(at) if *at == store.place));
            term.into_iter().for_each(|term| self.places[term] = Some(stored.clone()));
        }
        for (link, guard, offset) in links {
            let input = self.place(link.input);
            let input = self.machine.each_inner(input, &mut |machine, cell, value| match (link.kind, value) {
                (LinkKind::Address { is_pointer, is_mutable, .. }, value) => {
                    let form = if is_pointer { Form::Pointer } else { Form::Address };
                    match &machine.effects().regions(&value)[..] {
                        [(_, region)] => Region { form, is_mutable, ..moved(region, &offset) }.into(),
                        _ => Value::Unit,
                    }
                }
                (_, Value::Memory(region)) if region.form != Form::Owner => Value::Memory(region),
                (LinkKind::Moved, value) | (_, value @ Value::Unit) => value,
                _ => Value::Ref(cell, machine.heap[cell].owns.is_possible()),
            });
            if input.alternatives().any(|(_, value)| matches!(value, Value::Unit)) {
                continue;
            } else if summary.terms[link.place] == Term::Result {
                let (paths, other) = (self.machine.path, self.result.clone());
                self.result = self.machine.choice([(paths & guard, input.clone()), (paths & !guard, other)]);
            }
            let place = self.place(link.place);
            self.machine.only_on(guard, |machine| machine.write(place, input));
        }
    }

    /// A reference only loses what it points to where that is overwritten.
    pub(super) fn dropped(&mut self, &Dropped { guard, term, span }: &Dropped) -> (Cond, Value, Span) {
        let (paths, place) = (self.guard(guard), self.place(term));
        let has_store = |kind| self.summary.has_store(term, kind);
        let value = if has_store(StoreKind::Elements) {
            self.machine.each_inner(place, &mut |machine, _, list| match list {
                Value::Object(list) => machine.builtins().elements_apart(list).into(),
                _ => Value::Unit,
            })
        } else if has_store(StoreKind::Target) {
            self.machine.each_inner(place, &mut |_, _, value| value)
        } else {
            self.machine.each_cell(place, &mut |_, _, value| value)
        };
        (paths, value, span)
    }
}
