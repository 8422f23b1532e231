//! Maps, as lists of pairs.

use super::{Builtins, Receiver};
use crate::{
    flow::{
        CellId, ObjectId,
        dispatch::Call,
        heap::Key,
        paths::Paths,
        value::{Record, Value},
    },
    logic::{Cond, Poly},
    program::Ty,
};

impl Builtins<'_, '_> {
    pub(super) fn new_map(&mut self) -> Value {
        let map = self.list(Vec::new());
        self.machine.heap[map].ty = Ty::Map(Ty::Unknown.into());
        map.into()
    }

    /// Each pair with the paths on which it is there: its own cell, its key's and its value's.
    fn pairs(&self, map: ObjectId) -> Vec<(Cond, [CellId; 3])> {
        let pairs = self.machine.heap[map].entries.iter().flatten().filter_map(|&(paths, cell)| {
            match &self.machine.heap[cell].value {
                Value::Record(pair) => Some((paths, [cell, pair.field("0")?, pair.field("1")?])),
                _ => None,
            }
        });
        pairs.collect()
    }

    fn matching_pairs(&mut self, map: ObjectId, key: &Value) -> Vec<(Cond, [CellId; 3])> {
        self.limit_uncertain_entries(map);
        let (mut missing, may_have_more) = (self.machine.path, self.machine.heap[map].is_vague);
        let pairs = self.pairs(map).into_iter().rev().map(|(paths, cells)| {
            let is_key = paths & self.machine.is_same_key(&Value::Ref(cells[1], false), key, may_have_more);
            let hit = missing & self.machine.bounded(is_key);
            missing &= !hit;
            (hit, cells)
        });
        pairs.collect()
    }

    /// The paths on which a map has the key, and the place of its value.
    pub(in crate::flow) fn map_entry(&mut self, map: ObjectId, key: &Value) -> (Cond, Value) {
        let matching = self.matching_pairs(map, key);
        self.entry_among(map, key, &matching)
    }

    fn entry_among(&mut self, map: ObjectId, key: &Value, matching: &[(Cond, [CellId; 3])]) -> (Cond, Value) {
        let mut places: Vec<_> = matching.iter().map(|(hit, cells)| (*hit, Value::Ref(cells[2], true))).collect();
        let mut has = places.iter().fold(Cond::NEVER, |any, place| any | place.0);
        let missing = self.machine.path & !has;
        if self.machine.heap[map].entries.is_none() || self.machine.heap[map].is_vague {
            let (index, ty) = (self.key_number(key), self.machine.heap[map].ty.inner());
            let is_there = self.machine.symbols.named((self.machine.heap[map].symbol, &index), true);
            has |= self.machine.symbols.is_set(is_there);
            places.push((missing, Value::Ref(self.machine.part(map, Key::Index(index), &ty), true)));
        } else if missing.is_possible() {
            places.push((missing, self.machine.lost_place()));
        }
        (self.machine.bounded(has), self.machine.choice(places))
    }

    /// A number or an input stands for itself, so that a summary can name the value.
    fn key_number(&mut self, key: &Value) -> Poly {
        let name = match self.machine.peeled(key) {
            Value::Object(list) if self.machine.heap[list].entries.is_some() => None,
            plain @ (Value::Int(_) | Value::Object(_)) => Some(plain),
            _ => None,
        };
        let name =
            name.unwrap_or_else(|| self.machine.unknown_result("key", std::slice::from_ref(key), &Ty::Unknown, false));
        self.machine.number(&name)
    }

    fn remove_key(&mut self, map: ObjectId, key: &Value) -> Value {
        let matching = self.matching_pairs(map, key);
        let (has, place) = self.entry_among(map, key, &matching);
        let value = self.only_on(has, |this| this.machine.read(place));
        self.remove_entries(map, |cell| matching.iter().find(|it| it.1[0] == cell).map_or(Cond::NEVER, |it| it.0));
        // What was taken out of an unknown map is not there to be found again.
        if self.machine.heap[map].looked_at().next().is_some() {
            self.machine.heap[map].parts.clear();
            self.machine.heap[map].symbol = self.machine.symbols.fresh(true);
        }
        self.machine.some_on(has, value)
    }

    fn insert_pair(&mut self, map: ObjectId, key: Value, value: Value) -> Value {
        let pair = self.machine.pair(key, value);
        let place = self.machine.leaked(pair.clone());
        self.push(map, pair);
        self.machine.field(place, &"1".into(), Default::default())
    }

    pub(super) fn map_method(&mut self, map: ObjectId, receiver: &Receiver, call: &Call) -> Option<Value> {
        let key = call.argument(0);
        Some(match call.name {
            "get" | "get_mut" if !call.arguments.is_empty() => {
                let (has, place) = self.map_entry(map, &key);
                self.machine.some_on(has, place)
            }
            "contains_key" => self.map_entry(map, &key).0.into(),
            "remove" => self.remove_key(map, &key),
            "insert" => {
                let old = self.remove_key(map, &key);
                self.insert_pair(map, key, call.argument(1));
                old
            }
            "entry" => self.machine.variant("Entry", [Value::Ref(receiver.cell, true), key]),
            "values" | "values_mut" | "keys" | "into_values" if self.machine.heap[map].entries.is_some() => {
                let side = if call.name == "keys" { 1 } else { 2 };
                self.over_entries(
                    self.pairs(map).into_iter().map(|(paths, cells)| (paths, Value::Ref(cells[side], true))).collect(),
                )
            }
            "values" | "values_mut" => Value::Iter(self.iterator(Value::Ref(receiver.cell, true), call.span)),
            "len" | "is_empty" | "iter" | "iter_mut" | "into_iter" if self.machine.heap[map].entries.is_some() => {
                return self.slice_method(receiver, call);
            }
            "clear" | "drain" | "extend" => return self.list_method(map, receiver, call),
            _ => return None,
        })
    }

    fn open_entry(&self, entry: &Record) -> Option<(ObjectId, Value)> {
        let Value::Object(map) = self.machine.peeled(&Value::Ref(entry.field("0")?, true)) else { return None };
        Some((map, self.machine.get(entry.field("1")?)))
    }

    /// The paths on which an entry is occupied, or else those on which it is vacant.
    pub(in crate::flow) fn is_occupied(&mut self, entry: &Record, wanted: bool) -> Cond {
        self.open_entry(entry).map_or(Cond::ALWAYS, |(map, key)| {
            let has = self.map_entry(map, &key).0;
            if wanted { has } else { !has }
        })
    }

    /// The methods of `Entry`, and of its two variants.
    pub(super) fn entry_method(&mut self, entry: &Record, call: &Call) -> Option<Value> {
        let (map, key) = self.open_entry(entry)?;
        match call.name {
            "get" | "get_mut" | "into_mut" => return Some(self.map_entry(map, &key).1),
            "insert" => {
                self.remove_key(map, &key);
                return Some(self.insert_pair(map, key, call.argument(0)));
            }
            _ => {}
        }
        let (has, place) = call.name.starts_with("or_").then(|| self.map_entry(map, &key))?;
        let insert = |this: &mut Self| {
            let value = match call.name {
                "or_insert" => call.argument(0),
                "or_insert_with" => this.machine.call_value(call.argument(0), Vec::new(), call.span),
                _ => this.machine.lost(),
            };
            this.insert_pair(map, key, value)
        };
        Some(self.branch(has, |_| place, insert))
    }
}
