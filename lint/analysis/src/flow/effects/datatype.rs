//! MPI's datatypes, and the wrappers with which rsmpi and cuSPARSE give a buffer a count or a layout.

use inflight_effects::{Action, Derived, ElementSize};

use super::{Effects, Invocation};
use crate::{
    api::{Effect, Kind},
    flow::{
        ObjectId,
        paths::Paths,
        value::{Region, Value},
    },
    logic::{Cond, Poly},
    order::AccessLength,
    program::Ty,
};

/// Up to this many blocks are followed one by one. Of more, only the first and the last count.
const MAX_BLOCKS: i64 = 8;

/// Bytes, from an operand's address.
#[derive(Clone)]
pub(super) struct Run {
    pub start: Poly,
    pub len: Poly,
    /// Whether it is one of more blocks than are followed.
    pub is_sample: bool,
}

impl Run {
    pub fn new(start: Poly, len: Poly) -> Self {
        Self { start, len, is_sample: false }
    }

    pub fn sample(self) -> Self {
        Self { is_sample: true, ..self }
    }

    pub fn of(&self, region: &Region) -> Region {
        let (start, extent) = (&region.start + &self.start, AccessLength::Bytes(self.len.clone()));
        Region { start, extent, is_open_ended: false, ..region.clone() }
    }

    /// `count` copies, `step` bytes apart.
    pub fn repeat(&self, count: &Poly, step: &Poly) -> Vec<Self> {
        let copy = |index: Poly| Self { start: &self.start + &(&index * step), ..self.clone() };
        match count.as_constant() {
            _ if self.len.as_constant().is_some_and(|len| len <= 0) => Vec::new(),
            Some(..=0) => Vec::new(),
            _ if self.len == *step => vec![Self { len: count * step, ..self.clone() }],
            Some(count @ ..=MAX_BLOCKS) => (0..count).map(|index| copy(index.into())).collect(),
            _ => vec![copy(0.into()).sample(), copy(count - &1.into()).sample()],
        }
    }
}

/// Sizes are in bytes.
pub(super) enum Datatype {
    Plain(Poly),
    Vector { count: Poly, len: Poly, stride: Poly },
    Irregular,
}

impl Datatype {
    /// The distance between two elements of an array.
    pub fn extent(&self) -> Poly {
        match self {
            Self::Plain(size) => size.clone(),
            Self::Vector { count, len, stride } => &(&(count - &1.into()) * stride) + len,
            Self::Irregular => 0.into(),
        }
    }

    /// The bytes of `count` elements, from the element at `first`.
    pub fn array(&self, first: &Poly, count: &Poly) -> Vec<Run> {
        let extent = self.extent();
        let start = first * &extent;
        let one = match self {
            Self::Vector { count, len, stride } => Run::new(start, len.clone()).repeat(count, stride),
            _ => vec![Run::new(start, extent.clone())],
        };
        one.iter().flat_map(|run| run.repeat(count, &extent)).collect()
    }
}

impl Effects<'_, '_> {
    pub(super) fn datatype_effect(&mut self, effect: Effect, call: &Invocation) -> Value {
        let (kind, parts) = match (effect, &call.details[..]) {
            (Effect::PlainDatatype(size), _) => (Kind::Mpi, vec![("datatype size", Value::int(size))]),
            (Effect::MakeDatatype, _) => {
                (Kind::Mpi, self.vector(call).unwrap_or_else(|| vec![("irregular", Value::Unit)]))
            }
            (Effect::WrapParts, [counts, displacements]) => {
                (Kind::Wrapper, vec![("counts", counts.clone()), ("displacements", displacements.clone())])
            }
            (Effect::WrapTyped { is_plain }, [count, datatype]) => (
                Kind::Wrapper,
                vec![
                    ("count", count.clone()),
                    (if is_plain { "plain datatype" } else { "datatype" }, datatype.clone()),
                ],
            ),
            _ => (Kind::Wrapper, Vec::new()),
        };
        let object = self.machine.new_object(Ty::api(kind));
        let buffer = call.subjects.first().map(|buffer| ("buffer", buffer.clone()));
        parts.into_iter().chain(buffer).for_each(|(key, value)| self.machine.attach(object, key, value));
        object.into()
    }

    pub(super) fn rewrap(&mut self, call: &Invocation) -> Value {
        self.each_target(call.subject(), &mut |this, _, descriptor| {
            if let Value::Object(descriptor) = descriptor {
                this.machine.heap[descriptor].ty = Ty::api(Kind::Wrapper);
                let buffer = this.machine.part(descriptor, "buffer".into(), &Ty::Unknown);
                this.machine.set(buffer, call.detail());
            }
            Value::Unit
        })
    }

    fn vector(&mut self, call: &Invocation) -> Option<Vec<(&'static str, Value)>> {
        let call = call.supplied.as_ref()?;
        let Action::MakeDatatype { layout: Derived::Vector { count, len, stride, old }, .. } = &call.row().action
        else {
            return None;
        };
        let mut parts = vec![("old datatype", call.get(*old)?.clone())];
        for (key, size) in [("blocks", count), ("block length", len), ("stride", stride)] {
            parts.push((key, self.amount(call, size)?.into()));
        }
        Some(parts)
    }

    /// A datatype that the lint has seen being made. A type without a known size in it is that of `buffer`'s elements.
    pub(super) fn datatype(&mut self, value: &Value, buffer: &Region) -> Option<Datatype> {
        let object = match self.machine.peeled(value) {
            Value::Record(constant) => {
                return Some(Datatype::Plain(ElementSize::of_name(&constant.shape.name)?.bytes(1).into()));
            }
            Value::Object(object) => object,
            _ => return None,
        };
        let [size, count, len, stride] = ["datatype size", "blocks", "block length", "stride"]
            .map(|key| self.machine.attached(object, key).map(|number| self.machine.number(&number)));
        let Some(old) = self.machine.attached(object, "old datatype") else {
            return size
                .map(Datatype::Plain)
                .or(self.machine.attached(object, "irregular").map(|_| Datatype::Irregular));
        };
        let Datatype::Plain(unit) =
            self.datatype(&old, buffer).unwrap_or_else(|| Datatype::Plain(buffer.element.clone()))
        else {
            return Some(Datatype::Irregular);
        };
        let (count, len, stride) = (count?, &len? * &unit, &stride? * &unit);
        Some(if len == stride { Datatype::Plain(&count * &len) } else { Datatype::Vector { count, len, stride } })
    }

    /// The parts of its buffer that a wrapper hands to MPI.
    pub(super) fn wrapped_parts(&mut self, wrapper: ObjectId, buffer: Region) -> Vec<Region> {
        let [count, datatype, plain, counts, displacements] =
            ["count", "datatype", "plain datatype", "counts", "displacements"]
                .map(|key| self.machine.attached(wrapper, key));
        let own = Datatype::Plain(buffer.element.clone());
        let runs = match (count, counts.zip(displacements)) {
            (Some(count), _) => {
                let known = datatype.iter().chain(&plain).find_map(|datatype| self.datatype(datatype, &buffer));
                let regular = known.or(plain.map(|_| own)).filter(|it| !matches!(it, Datatype::Irregular));
                regular.map(|datatype| datatype.array(&0.into(), &self.machine.number(&count)))
            }
            (_, Some((counts, displacements))) => self
                .known_parts(&counts, &displacements)
                .map(|parts| parts.iter().flat_map(|(first, count)| own.array(first, count)).collect()),
            _ => return vec![buffer],
        };
        self.machine.devices.has_left_bytes_out |= runs.as_ref().is_none_or(|runs| runs.iter().any(|it| it.is_sample));
        match runs {
            Some(runs) => runs.iter().map(|run| run.of(&buffer)).collect(),
            // There may be gaps, so only the first element is taken to be used.
            None => vec![Region { extent: AccessLength::Open, ..buffer }],
        }
    }

    /// The first element and the count of each peer's block.
    pub(super) fn known_parts(&mut self, counts: &Value, displacements: &Value) -> Option<Vec<(Poly, Poly)>> {
        Some(self.known_numbers(displacements)?.into_iter().zip(self.known_numbers(counts)?).collect())
    }

    /// The numbers of a short list that is the same on all present paths.
    pub(super) fn known_numbers(&mut self, list: &Value) -> Option<Vec<Poly>> {
        let list = match self.machine.peeled(list) {
            Value::Object(list) => list,
            Value::Memory(region) if region.start.as_constant() == Some(0) => region.buffer,
            _ => return None,
        };
        let entries: Vec<(Cond, _)> =
            self.machine.heap[list].entries.clone().filter(|_| !self.machine.heap[list].is_vague)?;
        let is_known =
            entries.len() as i64 <= MAX_BLOCKS && entries.iter().all(|entry| self.machine.path.implies(entry.0));
        let numbers: Vec<_> =
            is_known.then(|| entries.iter().map(|it| self.machine.number(&Value::Ref(it.1, false))).collect())?;
        (!numbers.is_empty() && !numbers.iter().any(|number| self.machine.symbols.has_guess(number))).then_some(numbers)
    }
}
