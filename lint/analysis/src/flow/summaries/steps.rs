//! Follows the steps of a summary's access paths on the values of the caller.
//!
//! Each step gives a place, or `Unit` if there is no such part.

use rustc_hash::FxHashMap;

use crate::{
    facts::HOME,
    flow::{CellId, Machine, heap::Key, inputs::Root, paths::Paths, value::Value},
    ir::RecordTag,
    logic::{Cond, Poly, Symbols},
    order::ObjectId,
    program::Ty,
    source::Piece,
    summary::{StoreKind, Summary, Term, TermId},
    syntax::Name,
};

impl Machine<'_> {
    pub(super) fn named_part(&mut self, cell: CellId, value: Value, key: &Name, ty: &Ty) -> Value {
        if let Value::Object(object) = value
            && matches!(self.heap[object].ty, Ty::Adt(..))
            && !key.starts_with(Key::DOWNCAST)
        {
            return self.declared_part(object, key).map_or(Value::Unit, |part| Value::Ref(part, true));
        }
        let own = self.type_of(&value);
        if let (Some(wanted), Ty::Adt(adt, _)) = (key.strip_prefix(Key::DOWNCAST), &own) {
            return if self.program[*adt].name == wanted { Value::Ref(cell, true) } else { Value::Unit };
        }
        let part = match (&value, &own) {
            (_, Ty::Api(..)) if key == HOME => {
                return match self.effects().bound_stream(&value) {
                    Some(place @ Value::Ref(..)) => place,
                    stream => stream.map_or(Value::Unit, |it| self.leaked(it)),
                };
            }
            (Value::Record(record), _) if !record.is("Err") => {
                record.fields.iter().find(|field| record.shape.is_field(&field.0, key)).map(|field| field.1)
            }
            (Value::Object(object), Ty::Option(inner) | Ty::Result(inner)) if key == "0" => {
                Some(self.part(*object, Key::Field(*key), inner))
            }
            (Value::Object(object), Ty::Unknown)
                if self.heap[*object].path.is_none() && self.symbols.is_guess(self.heap[*object].symbol) =>
            {
                None
            }
            (Value::Object(object), Ty::Unknown | Ty::Bounded(_) | Ty::Foreign(_)) => {
                Some(self.part(*object, Key::Field(*key), ty))
            }
            _ => None,
        };
        part.map_or(Value::Unit, |part| Value::Ref(part, true))
    }

    pub(super) fn indexed_part(&mut self, value: &Value, index: &Poly, ty: &Ty) -> Value {
        let (list, index) = match value {
            Value::Object(list) if matches!(self.heap[*list].ty, Ty::Sequence(_)) => (*list, Some(index.clone())),
            Value::Object(map) if self.heap[*map].path.is_some() && self.heap[*map].entries.is_none() => {
                let ty = if *ty == Ty::Unknown { self.heap[*map].ty.inner() } else { *ty };
                return Value::Ref(self.part(*map, Key::Index(index.clone()), &ty), true);
            }
            Value::Object(map) if matches!(self.heap[*map].ty, Ty::Map(_)) => {
                return self.builtins().map_entry(*map, &index.clone().into()).1;
            }
            Value::Memory(slice) => {
                (slice.buffer, slice.start.divided_exactly(&slice.element).map(|first| &first + index))
            }
            _ => return Value::Unit,
        };
        index.map_or(Value::Unit, |index| self.builtins().element(list, &index))
    }

    /// Runs `action` with the places that `steps` lead to, through all the elements that were looked at.
    pub(super) fn in_all_elements(
        &mut self,
        place: Value,
        steps: &[&Term],
        action: &mut dyn FnMut(&mut Self, Value) -> Value,
    ) -> Value {
        let Some((step, rest)) = steps.split_first() else { return action(self, place) };
        self.each_inner(place, &mut |this, cell, value| {
            let parts = match (step, value.object()) {
                (Term::Field(_, name, ty), _) => vec![this.named_part(cell, value, name, ty)],
                (_, list) => Vec::from_iter(
                    list.into_iter().flat_map(|it| this.known_elements(it)).map(|it| Value::Ref(it, true)),
                ),
            };
            parts.into_iter().for_each(|part| _ = this.in_all_elements(part, rest, action));
            Value::Unit
        })
    }

    /// The places of the buffers that a summary leaves in flight within `whole`, which is `object`.
    pub(in crate::flow) fn buffers_in_flight(
        &mut self,
        summary: &Summary,
        whole: TermId,
        object: ObjectId,
    ) -> Vec<Value> {
        let mut places = FxHashMap::from_iter([(whole, self.leaked(object.into()))]);
        summary.in_flight.iter().map(|access| self.place_among(summary, access.buffer, &mut places)).collect()
    }

    /// Follows a term from one of the `known` ones. The first element stands for any.
    fn place_among(&mut self, summary: &Summary, term: TermId, known: &mut FxHashMap<TermId, Value>) -> Value {
        let (base, name, ty) = match (&summary.terms[term], known.get(&term)) {
            (_, Some(place)) => return place.clone(),
            (Term::Field(base, name, ty), _) => (*base, Some(name), ty),
            (Term::Element(base, _, ty), _) => (*base, None, ty),
            _ => return Value::Unit,
        };
        let base = self.place_among(summary, base, known);
        let place = self.each_inner(base, &mut |this, cell, value| match name {
            Some(name) => this.named_part(cell, value, name, ty),
            None => this.indexed_part(&value, &0.into(), ty),
        });
        known.insert(term, place.clone());
        place
    }

    pub(super) fn is_case(&mut self, place: Value, name: &str, count: usize, is_trusted: bool) -> Cond {
        let (before, mut holds) = (self.path, Cond::NEVER);
        let is_missing = matches!(place, Value::Unit);
        self.each_inner(place, &mut |this, _, value| {
            // A value that is the same on all paths needs no copy of their condition, which may be large.
            let own = if this.path == before { Cond::ALWAYS } else { this.path };
            holds |= own
                & match value {
                    Value::Bool(truth) => truth,
                    Value::Object(object) if is_trusted && this.symbols.is_guess(this.heap[object].symbol) => {
                        let variant = this.symbols.named((this.heap[object].symbol, "variant"), false);
                        this.symbols.case(variant, name, count)
                    }
                    Value::Object(object) => this.symbols.case(this.heap[object].symbol, name, count),
                    Value::Record(record) if name == Symbols::SET => (!record.is("None") && !record.is("Err")).into(),
                    Value::Record(record) => matches!(&record.shape, RecordTag { name: own, .. } if own == name).into(),
                    Value::Text(text) => {
                        Piece::join(&text).map_or_else(|| Cond::fresh(true), |text| (text == name).into())
                    }
                    Value::Memory(region) if this.devices.size(region.buffer).is_some() => Cond::NEVER,
                    Value::Memory(region) => this.symbols.case(this.heap[region.buffer].symbol, name, count),
                    value => value.as_constant().map_or_else(|| Cond::fresh(true), |number| (number == 0).into()),
                };
            Value::Unit
        });
        self.path = before;
        if is_missing { Cond::fresh(true) } else { self.bounded(holds) }
    }

    /// Puts a value that a callee has made in a place, and gives that place.
    pub(super) fn overwrite(&mut self, place: Value, kind: StoreKind, declared: Option<Ty>) -> Value {
        let mut replace = |this: &mut Self, cell, old: Value| {
            let ty = declared.map(|ty| if kind == StoreKind::Replaced { ty } else { *ty.peeled() });
            let new = this.made(&ty.unwrap_or_else(|| this.type_of(&old)));
            this.set(cell, new);
            Value::Ref(cell, true)
        };
        match kind {
            _ if matches!(place, Value::Unit) => place,
            StoreKind::Cleared => self.each_inner(place, &mut |this, cell, _| {
                let none = this.none();
                this.set(cell, none);
                Value::Ref(cell, true)
            }),
            StoreKind::Target => self.each_inner(place, &mut replace),
            StoreKind::Replaced => self.split(place, &mut |this, place| match place {
                Value::Ref(cell, _) => replace(this, cell, this.get(cell)),
                _ => Value::Unit,
            }),
            StoreKind::Elements => self.each_inner(place, &mut |this, cell, value| {
                match value {
                    Value::Object(list) if matches!(this.heap[list].ty, Ty::Sequence(_) | Ty::Map(_)) => {
                        this.builtins().forget_elements(list)
                    }
                    Value::Record(record) => {
                        record.fields.iter().for_each(|field| this.scramble(&Value::Ref(field.1, true), true))
                    }
                    value => {
                        this.scramble(&if let Value::Memory(_) = value { value } else { Value::Ref(cell, true) }, true)
                    }
                }
                Value::Unit
            }),
        }
    }

    /// A value of which only the type is known, since a callee has made it.
    pub(in crate::flow) fn made(&mut self, ty: &Ty) -> Value {
        let symbol = self.symbols.fresh(true);
        self.inputs.add_root(symbol, Root::Made, ty);
        self.unknown(ty, symbol, None)
    }
}
