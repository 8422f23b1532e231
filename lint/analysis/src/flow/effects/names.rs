//! The variables and fields that the code of one frame can name.

use rustc_hash::FxHashSet;

use crate::{
    api::Kind,
    flow::{
        CellId, Machine,
        heap::Key,
        value::{Form, Value},
    },
    program::Ty,
    syntax::Name,
};

/// How many variables and fields of one frame are looked at, and how many fields long a name may be.
const MAX_NAMES: usize = 300;
const MAX_FIELDS: usize = 3;

enum Part {
    Variable(Name),
    /// Each with the place of what it is a part of.
    Field(usize, Name),
    Element(usize, usize),
}

/// Shortest first, each with what is behind it unless that was moved away. Only those that are asked for are spelled.
pub(super) struct Names(Vec<(Part, Option<Value>)>);

impl Names {
    pub fn of(machine: &Machine, frame: usize) -> Self {
        let own = &machine.frames[frame];
        let end = machine.frames.get(frame + 1).map_or(machine.locals.len(), |next| next.first_local);
        let mut queue = std::collections::VecDeque::<(Part, CellId, usize)>::new();
        let mut seen = FxHashSet::default();
        for &(slot, cell) in machine.locals[own.first_local.min(end)..end].iter().rev() {
            let unshadowed = slot.map(|slot| own.names[slot]).filter(|name| seen.insert(*name));
            queue.extend(unshadowed.map(|name| (Part::Variable(name), cell, 0)));
        }
        let mut names = Vec::new();
        while let Some((part, cell, depth)) = queue.pop_front().filter(|_| names.len() < MAX_NAMES) {
            let value = machine.peeled(&Value::Ref(cell, false));
            if depth < MAX_FIELDS && names.len() + queue.len() < MAX_NAMES {
                queue.extend(parts(machine, &value, names.len()).into_iter().map(|it| (it.0, it.1, depth + 1)));
            }
            let is_copied = match &value {
                Value::Memory(region) => region.form != Form::Owner,
                Value::Object(object) => matches!(machine.heap[*object].ty, Ty::Api(Kind::Raw, _)),
                _ => false,
            };
            // A wait goes before a drop, where all the fields are still there.
            let (goes_now, cell) = (depth > 0 && machine.dropping.contains(&cell), &machine.heap[cell]);
            let is_there =
                is_copied || goes_now || matches!(cell.value, Value::Ref(..)) || machine.path.implies(cell.owns);
            names.push((part, is_there.then_some(value)));
        }
        Self(names)
    }

    /// The names of the values that mean something, with what they mean.
    pub fn matching<T>(&self, meaning: impl Fn(&Value) -> Option<T>) -> impl Iterator<Item = (String, T)> {
        let meant = self.0.iter().enumerate().filter_map(move |(at, name)| Some((at, meaning(name.1.as_ref()?)?)));
        meant.map(|(at, meaning)| (self.spelled(at), meaning))
    }

    fn spelled(&self, at: usize) -> String {
        match &self.0[at].0 {
            Part::Variable(name) => name.to_string(),
            Part::Field(whole, name) => format!("{}.{name}", self.spelled(*whole)),
            Part::Element(whole, index) => format!("{}[{index}]", self.spelled(*whole)),
        }
    }
}

fn parts(machine: &Machine, value: &Value, whole: usize) -> Vec<(Part, CellId)> {
    let field = |name: &Name, cell: &CellId| (Part::Field(whole, *name), *cell);
    match value {
        Value::Record(record) if record.shape.name.is_empty() => {
            record.fields.iter().map(|(name, cell)| field(name, cell)).collect()
        }
        Value::Object(object) => match &machine.heap[*object] {
            object if matches!(object.ty, Ty::Adt(..)) => {
                let fields = object.parts.iter().filter_map(|(key, cell)| match key {
                    Key::Field(name) if !name.contains('.') => Some(field(name, cell)),
                    _ => None,
                });
                fields.collect()
            }
            object if matches!(object.ty, Ty::Sequence(_)) => {
                let entries = object.entries.iter().flatten().take_while(|entry| machine.path.implies(entry.0));
                entries.enumerate().map(|(at, entry)| (Part::Element(whole, at), entry.1)).collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
