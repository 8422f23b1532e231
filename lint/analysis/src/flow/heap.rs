//! The cells that hold values, and the objects that values name. A write only counts on the present paths.

use std::{
    cell::RefCell,
    mem::take,
    ops::{Index, IndexMut},
    rc::Rc,
};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Machine,
    inputs::PathId,
    value::{Record, Value},
};
use crate::{
    ir::RecordTag,
    logic::{Cond, Poly, Symbol},
    order::ObjectId,
    program::Ty,
    source::Span,
    summary::StoreKind,
    syntax::{Name, position},
};

/// A value with more alternatives than this is lost.
const MAX_ALTERNATIVES: usize = 24;
const MAX_NUMBERS: usize = 9;

type Alternatives = SmallVec<[(Cond, Value); 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId(u32);

pub struct Cell {
    pub value: Value,
    /// The paths on which the cell exists.
    born: Cond,
    /// The paths on which its value is still to be dropped. A moved value stays readable, so copies need no care.
    pub owns: Cond,
    /// The input that it holds, and what a write to it does to that.
    pub path: Option<(PathId, StoreKind)>,
}

pub struct Object {
    pub ty: Ty,
    /// Its value as a number, a condition or a handle. Two calls that must give the same share it.
    pub symbol: Symbol,
    /// How it is reached from the inputs, or from what a callee has made.
    pub path: Option<PathId>,
    /// The symbol of the struct that it is a field of.
    pub family: Option<Symbol>,
    /// Whether dropping it drops what its type says.
    pub is_owned: bool,
    /// The fields and elements that were looked at.
    pub parts: Vec<(Key, CellId)>,
    /// The elements of a list whose elements are known, each with the paths on which it is there.
    pub entries: Option<Vec<(Cond, CellId)>>,
    /// A list that may have more entries than those.
    pub is_vague: bool,
    pub length: Option<Poly>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Field(Name),
    Index(Poly),
}

impl Object {
    /// The elements of an unknown list or map that were looked at.
    pub fn looked_at(&self) -> impl Iterator<Item = CellId> {
        self.parts.iter().filter(|part| matches!(part.0, Key::Index(_))).map(|part| part.1)
    }
}

impl Key {
    /// The start of the key under which a trait object is seen as one of its types.
    pub const DOWNCAST: &str = "as.";
}

impl From<&'static str> for Key {
    fn from(name: &'static str) -> Self {
        Self::Field(Name::new_static(name))
    }
}

/// A change that a loop needs to know about.
pub enum Change {
    /// With the value before.
    Cell(CellId, Value),
    List(ObjectId),
}

thread_local! {
    /// The emptied tables of analyses that have ended, whose memory the next ones use.
    static SPARE: RefCell<Vec<(Vec<Cell>, Vec<Object>)>> = const { RefCell::new(Vec::new()) };
}

pub struct Heap {
    cells: Vec<Cell>,
    objects: Vec<Object>,
    /// For each sum that may be an address, the word that it starts from.
    pub bases: FxHashMap<Poly, ObjectId>,
    /// Kept while a loop is open.
    pub journal: Vec<Change>,
    /// The inputs that were written, each with its first value, and those whose elements have changed.
    pub changed_cells: Vec<(CellId, Value)>,
    pub changed_lists: Vec<PathId>,
    /// The inputs that were dropped with no part known, each with its paths and its place.
    pub dropped: Vec<(PathId, Cond, Span)>,
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.cells.clear();
        self.objects.clear();
        SPARE.with_borrow_mut(|spare| spare.push((take(&mut self.cells), take(&mut self.objects))));
    }
}

impl Heap {
    pub fn new() -> Self {
        let (cells, objects) = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        let (bases, journal, changed_cells, changed_lists, dropped) = Default::default();
        Self { cells, objects, bases, journal, changed_cells, changed_lists, dropped }
    }

    /// The ids that the next cell and the next object get.
    pub fn next(&self) -> (CellId, ObjectId) {
        (CellId(self.cells.len() as u32), ObjectId(self.objects.len() as u32))
    }

    pub fn add_cell(&mut self, value: Value, paths: Cond) -> CellId {
        self.cells.push(Cell { value, born: paths, owns: paths, path: None });
        CellId(self.cells.len() as u32 - 1)
    }

    pub fn add_object(&mut self, ty: Ty, symbol: Symbol) -> ObjectId {
        let (parts, is_owned) = (Vec::new(), ty != Ty::Unknown);
        self.objects.push(Object {
            ty,
            symbol,
            path: None,
            family: None,
            is_owned,
            parts,
            entries: None,
            is_vague: false,
            length: None,
        });
        ObjectId(self.objects.len() as u32 - 1)
    }
}

macro_rules! index {
    ($($id:ty => $table:ident: $entry:ty),*) => {$(
        impl Index<$id> for Heap {
            type Output = $entry;

            fn index(&self, id: $id) -> &$entry {
                &self.$table[id.0 as usize]
            }
        }

        impl IndexMut<$id> for Heap {
            fn index_mut(&mut self, id: $id) -> &mut $entry {
                &mut self.$table[id.0 as usize]
            }
        }
    )*};
}

index!(CellId => cells: Cell, ObjectId => objects: Object);

impl Machine<'_> {
    pub(super) fn cell(&mut self, value: Value) -> CellId {
        self.heap.add_cell(value, self.path)
    }

    /// A mutable reference to a value that nothing drops.
    pub(super) fn leaked(&mut self, value: Value) -> Value {
        Value::Ref(self.cell(value), true)
    }

    pub(super) fn get(&self, cell: CellId) -> Value {
        self.narrowed(&self.heap[cell].value)
    }

    /// Without the alternatives that lie off the present paths.
    #[inline]
    pub(super) fn narrowed(&self, value: &Value) -> Value {
        if let Value::Choice(all) = value { self.possible_among(all) } else { value.clone() }
    }

    fn possible_among(&self, all: &Rc<[(Cond, Value)]>) -> Value {
        let possible: SmallVec<[_; 8]> = all.iter().filter(|(paths, _)| paths.meets(self.path)).collect();
        match possible[..] {
            [] => Value::Unit,
            [(_, only)] => only.clone(),
            _ if possible.len() == all.len() => Value::Choice(all.clone()),
            _ => Value::Choice(possible.into_iter().cloned().collect()),
        }
    }

    /// Overwrites a cell without dropping what it held.
    pub(super) fn set(&mut self, cell: CellId, value: Value) {
        if !self.path.is_possible() {
            return;
        }
        let (old, others) = (self.heap[cell].value.clone(), self.heap[cell].born & !self.path);
        if self.loops.is_open() {
            self.heap.journal.push(Change::Cell(cell, old.clone()));
        }
        if self.heap[cell].path.is_some() && self.heap.changed_cells.iter().all(|known| known.0 != cell) {
            self.heap.changed_cells.push((cell, old.clone()));
        }
        self.heap[cell].value = self.choice([(self.path, value), (others, old)]);
        self.heap[cell].owns |= self.path;
    }

    /// Moves or copies a cell's value out.
    pub(super) fn take(&mut self, cell: CellId) -> Value {
        let value = self.get(cell);
        if !matches!(value, Value::Unit | Value::Int(_) | Value::Bool(_) | Value::Ref(..) | Value::Text(_)) {
            self.heap[cell].owns &= !self.path;
        }
        match value {
            Value::Record(record) if self.may_be_copied(&record) => {
                let fields = record.fields.iter().map(|(name, field)| (*name, self.get(*field)));
                self.record(record.shape, fields.collect::<Vec<_>>())
            }
            value => value,
        }
    }

    /// A copy needs fields of its own, since either may then be changed.
    fn may_be_copied(&self, record: &Record) -> bool {
        !record.fields.is_empty() && record.shape.adt.map_or(!record.is_fallible(), |adt| self.program[adt].is_copy)
    }

    /// One value for alternatives whose paths exclude each other.
    pub(super) fn choice(&mut self, alternatives: impl IntoIterator<Item = (Cond, Value)>) -> Value {
        let mut alternatives = alternatives.into_iter().filter(|(paths, _)| paths.is_possible()).peekable();
        let Some(first) = alternatives.next() else { return Value::Unit };
        if alternatives.peek().is_none() {
            return first.1;
        }
        let all: Alternatives = std::iter::once(first).chain(alternatives).collect();
        if all.iter().all(|other| other.1.is_same(&all[0].1)) {
            return all[0].1.clone();
        } else if self.budget.is_tangled() {
            let values = || all.iter().flat_map(|alternative| alternative.1.alternatives()).map(|it| it.1);
            if values().all(|value| matches!(value, Value::Bool(_))) {
                return Cond::fresh(true).into();
            } else if values().all(|value| self.is_plain_number(value)) {
                return self.lost();
            }
        }
        let mut merged = Alternatives::new();
        for (outer, value) in all {
            for (inner, value) in value.alternatives() {
                add_alternative(&mut merged, outer & inner, value);
            }
        }
        let numbers = merged.iter().filter(|(_, value)| matches!(value, Value::Int(_))).count();
        let is_bounded =
            merged.len() < 2 || merged.len() <= MAX_ALTERNATIVES && numbers <= MAX_NUMBERS && bound(&mut merged);
        match merged.len() {
            0 | 1 => merged.pop().map(|(_, only)| only).unwrap_or_default(),
            count if !is_bounded => {
                if numbers < count {
                    let lanes = self.effects().reached_by(&[Value::Choice(merged.into_iter().collect())]);
                    self.effects().mislay(&lanes);
                }
                self.lost()
            }
            _ => Value::Choice(merged.into_iter().collect()),
        }
    }

    /// Whether a value is a number, or nothing but a guess, and no part of the API has used it.
    fn is_plain_number(&self, value: &Value) -> bool {
        match value {
            Value::Int(_) => true,
            Value::Object(object) => {
                let it = &self.heap[*object];
                matches!(it.ty, Ty::Unknown | Ty::Number(_)) && it.parts.is_empty() && !self.is_used_by_api(*object)
            }
            _ => false,
        }
    }

    pub(super) fn record(&mut self, shape: RecordTag, fields: impl IntoIterator<Item = (Name, Value)>) -> Value {
        let fields = fields.into_iter().map(|(name, value)| (name, self.cell(value))).collect();
        Value::Record(Record { shape, fields }.into())
    }

    /// A variant or constant that is not the program's.
    pub(super) fn variant(&mut self, name: &'static str, fields: impl IntoIterator<Item = Value>) -> Value {
        let fields = fields.into_iter().enumerate().map(|(at, value)| (position(at), value));
        self.record(RecordTag { name: Name::new_static(name), ..RecordTag::default() }, fields)
    }

    pub(super) fn pair(&mut self, first: Value, second: Value) -> Value {
        self.variant("", [first, second])
    }

    pub(super) fn some(&mut self, value: Value) -> Value {
        self.variant("Some", [value])
    }

    pub(super) fn ok(&mut self, value: Value) -> Value {
        self.variant("Ok", [value])
    }

    pub(super) fn none(&mut self) -> Value {
        self.variant("None", [])
    }

    /// `Some(value)` on `paths`, and `None` elsewhere.
    pub(super) fn some_on(&mut self, paths: Cond, value: Value) -> Value {
        let alternatives = [(self.path & paths, self.some(value)), (self.path & !paths, self.none())];
        self.choice(alternatives)
    }

    pub(super) fn shared(&mut self, value: Value) -> Value {
        let cell = self.cell(value);
        self.holders.insert(cell, vec![self.path]);
        Value::Shared(cell)
    }
}

fn add_alternative(merged: &mut Alternatives, paths: Cond, value: &Value) {
    if !paths.is_possible() {
        return;
    }
    for (known_paths, known) in merged.iter_mut() {
        if let (Value::Bool(known), Value::Bool(new)) = (&mut *known, value) {
            *known = paths.select(*new, *known);
        } else if !known.is_same(value) {
            continue;
        }
        *known_paths |= paths;
        return;
    }
    merged.push((paths, value.clone()));
}

/// Simplifies the conditions of alternatives. Returns whether all of them are then small.
fn bound(alternatives: &mut [(Cond, Value)]) -> bool {
    if alternatives.iter().all(|(paths, _)| paths.is_small()) {
        return true;
    }
    let all = alternatives.iter().fold(Cond::NEVER, |any, alternative| any | alternative.0);
    alternatives.iter_mut().all(|(paths, _)| paths.bounded_within(all).inspect(|simple| *paths = *simple).is_some())
}
