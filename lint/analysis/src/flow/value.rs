//! What an expression can evaluate to.

use std::{rc::Rc, sync::Arc};

use smallvec::SmallVec;

use super::{builtin::Iter, heap::CellId};
use crate::{
    ir::{self, RecordTag, Slot, Target},
    logic::{Cond, Poly},
    order::{AccessLength, ObjectId},
    program::Bindings,
    source::Piece,
    stored::Names,
    syntax::Name,
};

#[derive(Clone, Default)]
pub enum Value {
    /// Also the value on no path at all.
    #[default]
    Unit,
    Int(Poly),
    Bool(Cond),
    Text(Arc<[Piece]>),
    /// Something with an identity: a stream, a list, or anything that is only known by its type, if at all.
    Object(ObjectId),
    Memory(Rc<Region>),
    Record(Rc<Record>),
    /// A reference, and whether it is mutable. A place is a reference to it.
    Ref(CellId, bool),
    /// An `Arc` or an `Rc`.
    Shared(CellId),
    Closure(Rc<Closure>),
    Function(Arc<Target>),
    Iter(Rc<Iter>),
    /// Different values on different paths.
    Choice(Rc<[(Cond, Value)]>),
}

/// A part of a buffer.
#[derive(Clone, PartialEq)]
pub struct Region {
    pub buffer: ObjectId,
    /// In bytes.
    pub start: Poly,
    pub extent: AccessLength,
    /// The size of an element.
    pub element: Poly,
    pub form: Form,
    pub is_mutable: bool,
    /// The slice whose events cudarc uses for it.
    pub owner: Option<ObjectId>,
    /// It was cut with `start..`, which says little about how much of it is used.
    pub is_open_ended: bool,
}

/// The Rust type through which a region is seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A cudarc type that frees the memory.
    Owner,
    /// A cudarc view.
    View,
    /// `&[T]`.
    Slice,
    Pointer,
    /// An integer.
    Address,
}

pub struct Record {
    pub shape: RecordTag,
    pub fields: SmallVec<[(Name, CellId); 2]>,
}

pub struct Closure {
    pub code: Arc<ir::Closure>,
    pub captures: Vec<(Slot, CellId)>,
    pub locals: Names,
    pub bindings: Option<Rc<Bindings>>,
    pub krate: usize,
}

impl Record {
    pub fn field(&self, name: &str) -> Option<CellId> {
        match name.strip_prefix('-') {
            Some(from_end) => self.fields.iter().nth_back(from_end.parse::<usize>().ok()? - 1),
            None => self.fields.iter().find(|field| field.0 == name),
        }
        .map(|field| field.1)
    }

    /// Whether it is this variant of a type that is not the program's, such as `Some`.
    pub fn is(&self, name: &str) -> bool {
        self.shape.adt.is_none() && self.shape.name == name
    }

    /// Whether it is `Some`, `None`, `Ok` or `Err`.
    pub fn is_fallible(&self) -> bool {
        self.shape.adt.is_none() && matches!(self.shape.name.as_str(), "Some" | "None" | "Ok" | "Err")
    }
}

impl Value {
    pub fn int(number: i64) -> Self {
        Self::Int(number.into())
    }

    pub fn as_constant(&self) -> Option<i64> {
        match self {
            Self::Int(number) => number.as_constant(),
            _ => None,
        }
    }

    /// The object that it is, or whose memory it is.
    pub fn object(&self) -> Option<ObjectId> {
        match self {
            Self::Object(object) => Some(*object),
            Self::Memory(region) => Some(region.buffer),
            _ => None,
        }
    }

    /// Whether the two are surely the same.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unit, Self::Unit) => true,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => a == b,
            (Self::Memory(a), Self::Memory(b)) => a == b,
            (Self::Ref(a, _), Self::Ref(b, _)) | (Self::Shared(a), Self::Shared(b)) => a == b,
            (Self::Record(a), Self::Record(b)) => a.fields == b.fields && a.shape.name == b.shape.name,
            (Self::Closure(a), Self::Closure(b)) => Rc::ptr_eq(a, b),
            (Self::Function(a), Self::Function(b)) => Arc::ptr_eq(a, b),
            (Self::Iter(a), Self::Iter(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The values that it may have, each with its paths.
    pub fn alternatives(&self) -> impl Iterator<Item = (Cond, &Self)> {
        let (several, one) = match self {
            Self::Choice(several) => (&several[..], None),
            one => (&[][..], Some((Cond::ALWAYS, one))),
        };
        several.iter().map(|(paths, value)| (*paths, value)).chain(one)
    }

    /// The paths on which it is an `Err`.
    pub fn failure(&self) -> Cond {
        let errors = self.alternatives().filter(|(_, value)| matches!(value, Self::Record(record) if record.is("Err")));
        errors.fold(Cond::NEVER, |any, (paths, _)| any | paths)
    }
}

impl From<Region> for Value {
    fn from(region: Region) -> Self {
        Self::Memory(region.into())
    }
}

impl From<Cond> for Value {
    fn from(truth: Cond) -> Self {
        Self::Bool(truth)
    }
}

impl From<Poly> for Value {
    fn from(number: Poly) -> Self {
        Self::Int(number)
    }
}

impl From<ObjectId> for Value {
    fn from(object: ObjectId) -> Self {
        Self::Object(object)
    }
}
