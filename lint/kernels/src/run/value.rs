//! Types, values and places, as a run sees them.

use std::ops::Range;
use std::rc::Rc;

use super::mask::Mask;
use super::number::{Number, Taint};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::syntax::Function;

#[derive(Clone)]
pub(super) enum Ty<'a> {
    Scalar(Scalar),
    Pointer(Rc<Ty<'a>>),
    Array(Rc<Ty<'a>>, Option<i64>),
    Record(Rc<Layout<'a>>),
    Unknown,
}

#[derive(Default)]
pub(super) struct Layout<'a> {
    pub fields: Vec<Field<'a>>,
    /// `None` if the fields' offsets are not known.
    pub bytes: Option<i64>,
    pub smallest_scalar: i64,
    pub alignment: i64,
    pub is_union: bool,
    pub has_constructor: bool,
    /// Template arguments, constants and nested types.
    pub statics: Vec<(Name, Value<'a>)>,
    pub methods: &'a [Function],
}

pub(super) struct Field<'a> {
    pub name: Name,
    pub ty: Ty<'a>,
    pub offset: i64,
}

impl Ty<'_> {
    /// The type of an element or a field.
    pub fn part(&self, index: usize) -> Self {
        match self {
            Self::Array(element, _) => Self::clone(element),
            Self::Record(layout) => layout.fields.get(index).map_or(Self::Unknown, |field| field.ty.clone()),
            _ => Self::Unknown,
        }
    }

    /// Whether an argument of type `other` is known to match a parameter of this type exactly.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a == b,
            (Self::Pointer(a), Self::Pointer(b) | Self::Array(b, _)) => a.is_same(b),
            (Self::Record(a), Self::Record(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    pub fn bytes(&self) -> Option<i64> {
        match self {
            Self::Scalar(scalar) => Some(scalar.bytes()),
            Self::Pointer(_) => Some(8),
            Self::Array(element, length) => element.bytes()?.checked_mul((*length)?),
            Self::Record(layout) => layout.bytes,
            Self::Unknown => None,
        }
    }

    /// The sizes of the smallest and the largest scalar in it.
    pub fn scalar_bytes(&self) -> (i64, i64) {
        match self {
            Self::Array(element, _) => element.scalar_bytes(),
            Self::Record(layout) => (layout.smallest_scalar, layout.alignment),
            _ => self.bytes().map_or((1, 1), |bytes| (bytes, bytes)),
        }
    }
}

#[derive(Clone)]
pub(super) enum Value<'a> {
    Number(Number),
    Pointer(Pointer<'a>),
    /// A local array's elements or a record's fields. Parts past the end of the list are not known.
    Aggregate(Ty<'a>, Rc<Vec<Value<'a>>>),
    /// What a C++ reference or the name of a `__shared__` variable stands for.
    Reference(Box<Place<'a>>),
    Type(Ty<'a>),
    /// A lambda, with the variables that it can see.
    Lambda(&'a Function, Range<usize>),
    /// A cooperative group: the block, or a tile of so many threads.
    Group(Option<i64>),
    Unknown,
}

#[derive(Clone)]
pub(super) struct Pointer<'a> {
    pub region: Region,
    /// In bytes, from the start of the region.
    pub offset: Number,
    pub pointee: Ty<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Region {
    /// A `__shared__` variable, by its index.
    Shared(usize),
    /// Global memory: behind the kernel's parameter of this index, or elsewhere.
    Global(Option<usize>),
    /// Somewhere in a local variable, by its slot.
    Local(usize),
    Unknown,
}

#[derive(Clone)]
pub(super) enum Place<'a> {
    /// A variable's slot, and the way to a part of it.
    Local(usize, Vec<usize>),
    Memory(Pointer<'a>),
    Temporary(Value<'a>),
}

impl<'a> Pointer<'a> {
    pub fn new(region: Region, offset: i64, pointee: Ty<'a>) -> Self {
        Self { region, offset: Number::constant(offset, Scalar::LONG), pointee }
    }

    pub fn somewhere(region: Region, pointee: Ty<'a>) -> Self {
        Self { region, offset: Number::unknown(Scalar::LONG, Taint::OPAQUE), pointee }
    }
}

impl<'a> Value<'a> {
    /// Some value of a type.
    pub fn unknown(ty: &Ty<'a>, taint: Taint) -> Self {
        match ty {
            Ty::Scalar(scalar) => Self::Number(Number::unknown(*scalar, taint)),
            Ty::Pointer(pointee) => Self::Pointer(Pointer::somewhere(Region::Unknown, Ty::clone(pointee))),
            Ty::Array(..) | Ty::Record(_) => Self::Aggregate(ty.clone(), Rc::default()),
            Ty::Unknown => Self::Unknown,
        }
    }

    pub fn ty(&self) -> Ty<'a> {
        match self {
            Self::Number(number) => Ty::Scalar(number.ty),
            Self::Pointer(pointer) => Ty::Pointer(Rc::new(pointer.pointee.clone())),
            Self::Aggregate(ty, _) => ty.clone(),
            _ => Ty::Unknown,
        }
    }

    pub fn number(self) -> Number {
        match self {
            Self::Number(number) => number,
            _ => Number::opaque(),
        }
    }

    pub fn pointer(self) -> Pointer<'a> {
        match self {
            Self::Pointer(pointer) => pointer,
            _ => Pointer::somewhere(Region::Unknown, Ty::Unknown),
        }
    }

    pub fn convert(self, ty: &Ty<'a>) -> Self {
        match (self, ty) {
            (value, Ty::Scalar(scalar)) => Self::Number(value.number().convert(*scalar)),
            (Self::Pointer(pointer), Ty::Pointer(pointee)) => {
                Self::Pointer(Pointer { pointee: Ty::clone(pointee), ..pointer })
            }
            (Self::Aggregate(_, parts), Ty::Array(..) | Ty::Record(_)) => {
                let convert = |(index, part): (usize, &Self)| part.clone().convert(&ty.part(index));
                Self::Aggregate(ty.clone(), Rc::new(parts.iter().enumerate().map(convert).collect()))
            }
            (value, Ty::Unknown) => value,
            _ => Self::unknown(ty, Taint::OPAQUE),
        }
    }

    pub fn part(&self, index: usize) -> Self {
        let Self::Aggregate(ty, parts) = self else { return Self::Unknown };
        parts.get(index).cloned().unwrap_or_else(|| Self::unknown(&ty.part(index), Taint::OPAQUE))
    }

    pub fn tainted(self, taint: Taint) -> Self {
        match self {
            Self::Number(number) => Self::Number(number.tainted(taint)),
            Self::Pointer(pointer) => Self::Pointer(Pointer { offset: pointer.offset.tainted(taint), ..pointer }),
            other => other,
        }
    }

    /// This value after the threads `sure` have assigned `new`, and the threads `unsure` may have.
    pub fn blend(&self, new: &Self, sure: Mask, unsure: Mask, threads: usize) -> Self {
        match (self, new) {
            (Self::Number(old), Self::Number(new)) => {
                Self::Number(old.clone().convert(new.ty).blend(new, sure, unsure, threads))
            }
            (Self::Pointer(old), Self::Pointer(new)) if old.region == new.region => {
                Self::Pointer(Pointer { offset: old.offset.blend(&new.offset, sure, unsure, threads), ..new.clone() })
            }
            _ => Self::unknown(&new.ty(), Taint::OPAQUE),
        }
    }
}
