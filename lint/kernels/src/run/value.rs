//! Types, values and places, as a run sees them.

use std::rc::Rc;

use super::Scope;
use super::groups::Group;
use super::library::LibraryType;
use super::mask::Mask;
use super::number::{Number, Taint};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::syntax::{Expr, Function, Operator};

#[derive(Clone)]
pub(super) enum Ty<'a> {
    Scalar(Scalar),
    Pointer(Rc<Ty<'a>>),
    Array(Rc<Ty<'a>>, Option<i64>),
    Record(Rc<Layout<'a>>),
    Library(LibraryType),
    /// A type whose definition was not found. It is given one byte, so that no array of it reaches too far.
    Opaque(Name),
    /// `auto` or `void`.
    Unknown,
}

/// The fields and methods of base classes and of anonymous members are among a record's own.
#[derive(Default)]
pub(super) struct Layout<'a> {
    pub name: Name,
    pub namespace: Option<Name>,
    pub arguments: Vec<Value<'a>>,
    pub fields: Vec<Field<'a>>,
    /// `None` if the fields' offsets are not known.
    pub bytes: Option<i64>,
    pub alignment: i64,
    pub has_constructor: bool,
    /// Whether a part of it is [`Ty::Opaque`].
    pub is_partly_opaque: bool,
    /// Template arguments, constants and nested types.
    pub statics: Vec<(Name, Value<'a>)>,
    pub methods: Vec<&'a Function>,
}

#[derive(Clone)]
pub(super) struct Field<'a> {
    pub name: Name,
    pub ty: Ty<'a>,
    pub offset: i64,
    /// Whether it is a member of a union.
    pub overlaps: bool,
    pub default: Option<&'a Expr>,
}

impl<'a> Layout<'a> {
    pub fn member(&self, name: Name) -> Option<&Value<'a>> {
        self.statics.iter().find(|known| known.0 == name).map(|known| &known.1)
    }
}

impl Ty<'_> {
    pub const BYTE: Self = Self::Scalar(Scalar::Int { bytes: 1, signed: false });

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
            (Self::Pointer(a) | Self::Array(a, _), Self::Pointer(b) | Self::Array(b, _)) => a.is_same(b),
            (Self::Record(a), Self::Record(b)) => {
                Rc::ptr_eq(a, b) || a.name == b.name && !a.name.is_empty() && all_same(&a.arguments, &b.arguments)
            }
            (Self::Opaque(a), Self::Opaque(b)) => a == b,
            (Self::Library(a), Self::Library(b)) => a == b,
            _ => false,
        }
    }

    pub fn bytes(&self) -> Option<i64> {
        match self {
            Self::Scalar(scalar) => Some(scalar.bytes()),
            Self::Pointer(_) => Some(8),
            Self::Array(element, length) => element.bytes()?.checked_mul((*length)?),
            Self::Record(layout) => layout.bytes,
            Self::Library(library) => library.bytes(),
            Self::Opaque(_) => Some(1),
            Self::Unknown => None,
        }
    }

    pub fn alignment(&self) -> i64 {
        match self {
            Self::Array(element, _) => element.alignment(),
            Self::Record(layout) => layout.alignment,
            _ => self.bytes().unwrap_or(1).clamp(1, 8),
        }
    }

    /// Whether its size is made up.
    pub fn is_opaque(&self) -> bool {
        match self {
            Self::Array(element, _) => element.is_opaque(),
            Self::Record(layout) => layout.is_partly_opaque,
            _ => matches!(self, Self::Opaque(_)),
        }
    }
}

#[derive(Clone)]
pub(super) enum Value<'a> {
    Number(Number),
    /// An address that is kept in an integer is a pointer to bytes.
    Pointer(Pointer<'a>),
    /// A local array's elements or a record's fields. Parts past the end of the list are not known.
    Aggregate(Ty<'a>, Rc<Vec<Value<'a>>>),
    /// What a C++ reference or the name of a `__shared__` variable stands for.
    Reference(Box<Place<'a>>),
    Type(Ty<'a>),
    Lambda(&'a Function, Rc<Scope<'a>>),
    /// The functions or kernels of a name, with the template arguments that are given.
    Function(Name, Rc<[Value<'a>]>),
    Group(Group),
    Unknown,
}

#[derive(Clone)]
pub(super) struct Pointer<'a> {
    pub region: Region,
    /// In bytes, from the start of the region.
    pub offset: Number,
    pub pointee: Ty<'a>,
    /// Where the kernel's variable points that this address was computed from, if that is in dynamic shared memory.
    pub part: Option<u32>,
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
        Self { region, offset: Number::constant(offset, Scalar::LONG), pointee, part: None }
    }

    pub fn somewhere(region: Region, pointee: Ty<'a>) -> Self {
        Self { region, offset: Number::unknown(Scalar::LONG, Taint::OPAQUE), pointee, part: None }
    }

    /// The same address, as that of so many bytes.
    pub fn into_bytes(self, bytes: Option<i64>) -> Self {
        self.cast(&Ty::Array(Rc::new(Ty::BYTE), bytes))
    }

    pub fn cast(self, pointee: &Ty<'a>) -> Self {
        let mut element = &self.pointee;
        while let Ty::Array(inner, _) = element {
            element = inner;
        }
        match self.pointee.is_opaque() && !pointee.is_opaque() && !element.is_same(pointee) {
            true => Self::somewhere(self.region, pointee.clone()),
            false => Self { pointee: pointee.clone(), ..self },
        }
    }

    /// Moved by a number of bytes.
    pub fn moved(&self, bytes: &Number) -> Self {
        Self { offset: self.offset.binary(Operator::Add, bytes), ..self.clone() }
    }
}

pub(super) fn all_same<'a>(a: &[Value<'a>], b: &[Value<'a>]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same(b))
}

impl<'a> Value<'a> {
    /// Some value of a type.
    pub fn unknown(ty: &Ty<'a>, taint: Taint) -> Self {
        match ty {
            Ty::Scalar(scalar) => Self::Number(Number::unknown(*scalar, taint)),
            Ty::Pointer(pointee) => Self::Pointer(Pointer::somewhere(Region::Unknown, Ty::clone(pointee))),
            Ty::Array(..) | Ty::Record(_) | Ty::Library(_) => Self::Aggregate(ty.clone(), Rc::default()),
            Ty::Opaque(_) | Ty::Unknown => Self::Unknown,
        }
    }

    pub fn integer(value: i64) -> Self {
        Self::Number(Number::constant(value, Scalar::INT))
    }

    pub fn known(&self) -> Option<i64> {
        if let Self::Number(number) = self { number.known() } else { None }
    }

    /// Whether it can be a template's argument.
    pub fn is_definite(&self) -> bool {
        self.known().is_some() || matches!(self, Self::Type(_) | Self::Function(..))
    }

    /// Whether the two hold the same, or are both not known.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(a), Value::Number(b)) => a.lanes == b.lanes,
            (Self::Pointer(a), Value::Pointer(b)) => a.region == b.region && a.offset.lanes == b.offset.lanes,
            (Self::Aggregate(_, a), Value::Aggregate(_, b)) => all_same(a, b),
            (Self::Type(a), Value::Type(b)) => a.is_same(b),
            (Self::Function(a, _), Value::Function(b, _)) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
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
            (Self::Pointer(pointer), Ty::Scalar(Scalar::Int { bytes: 4.., .. })) => {
                Self::Pointer(pointer.cast(&Ty::BYTE))
            }
            (value, Ty::Scalar(scalar)) => Self::Number(value.number().convert(*scalar)),
            (Self::Pointer(pointer), Ty::Pointer(pointee)) => Self::Pointer(pointer.cast(pointee)),
            // A null pointer, or an address that the host has passed as an integer.
            (Self::Number(number), Ty::Pointer(pointee)) if number.known().is_some() => {
                Self::Pointer(Pointer::somewhere(Region::Global(None), Ty::clone(pointee)))
            }
            (Self::Aggregate(from, parts), Ty::Record(_) | Ty::Library(_)) if from.is_same(ty) => {
                Self::Aggregate(from, parts)
            }
            (Self::Aggregate(_, parts), Ty::Array(..) | Ty::Record(_) | Ty::Library(_)) => {
                let convert = |(index, part): (usize, &Self)| part.clone().convert(&ty.part(index));
                Self::Aggregate(ty.clone(), Rc::new(parts.iter().enumerate().map(convert).collect()))
            }
            (value @ (Self::Function(..) | Self::Lambda(..)), _) | (value, Ty::Unknown | Ty::Opaque(_)) => value,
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
            (Self::Pointer(Pointer { region: Region::Global(_), .. }), Self::Pointer(new))
                if matches!(new.region, Region::Global(_)) =>
            {
                Self::Pointer(Pointer::somewhere(Region::Global(None), new.pointee.clone()))
            }
            (Self::Function(..), Self::Function(..)) => new.clone(),
            _ => Self::unknown(&new.ty(), Taint::OPAQUE),
        }
    }
}
