//! Numbers and conditions in terms of a call's arguments.

use std::ops::{Add, BitAnd, BitOr, Mul, Not};

/// A parameter, by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arg(pub usize);

/// A number that the arguments of a call give.
#[derive(Clone, Debug, PartialEq)]
pub enum Size {
    Fixed(i64),
    /// An argument that has 64 bits if the row [has wide counts](crate::Row::has_wide_counts), and else 32.
    Count(Arg),
    /// An argument that has 64 bits in every form of the function.
    Long(Arg),
    /// The count that an argument points to.
    Pointee(Arg),
    /// This rank's element of an array of counts.
    OwnCount {
        counts: Arg,
        comm: Arg,
    },
    /// The sum of an array of counts, over the local group.
    TotalCount {
        counts: Arg,
        comm: Arg,
    },
    /// How many ranks a communicator of MPI or NCCL has in its local group.
    Ranks(Arg),
    /// The bytes of data in an MPI datatype, without its gaps.
    PackedSize(Arg),
    Sum(Box<[Size; 2]>),
    Product(Box<[Size; 2]>),
    Least(Box<[Size; 2]>),
    Magnitude(Box<Size>),
    /// The number of elements in one half of a square matrix of this order, with the diagonal.
    Triangular(Box<Size>),
    /// The first if the condition holds, and else the second.
    Choice(Box<Condition>, Box<[Size; 2]>),
}

/// A named value of a vendor's header, whose number may depend on the binary interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    ProcNull,
    InPlace,
    /// `MPI_ROOT`, which the root of an inter-communicator passes.
    InterRoot,
    NoOp,
    /// `CUBLAS_OP_N`.
    NotTransposed,
    /// `CUBLAS_SIDE_LEFT`.
    LeftSide,
    /// A `char`.
    Letter(u8),
}

/// Something that may hold for a call.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Always,
    Is(Arg, Constant),
    /// Two arguments are the same address.
    Same(Arg, Arg),
    Positive(Size),
    /// The argument is this process's rank. That is never so in an inter-communicator, where it names a remote one.
    IsOwnRank {
        rank: Arg,
        comm: Arg,
    },
    IsFirstRank {
        comm: Arg,
    },
    /// The cuBLAS handle is in device pointer mode.
    ScalarsOnDevice,
    /// The argument points to a scalar on the host, of this many bytes, that is zero.
    IsZero(Arg, i64),
    Not(Box<Condition>),
    Both(Box<[Condition; 2]>),
    Either(Box<[Condition; 2]>),
}

impl Arg {
    pub(crate) fn is(self, constant: Constant) -> Condition {
        Condition::Is(self, constant)
    }
}

impl Condition {
    pub(crate) fn choose(self, then: impl Into<Size>, otherwise: impl Into<Size>) -> Size {
        Size::Choice(self.into(), [then.into(), otherwise.into()].into())
    }
}

impl From<Arg> for Size {
    fn from(count: Arg) -> Self {
        Self::Count(count)
    }
}

impl From<i64> for Size {
    fn from(number: i64) -> Self {
        Self::Fixed(number)
    }
}

impl<T: Into<Size>> Add<T> for Size {
    type Output = Self;

    fn add(self, other: T) -> Self {
        Self::Sum([self, other.into()].into())
    }
}

impl<T: Into<Size>> Mul<T> for Size {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        Self::Product([self, other.into()].into())
    }
}

impl<T: Into<Size>> Mul<T> for Arg {
    type Output = Size;

    fn mul(self, other: T) -> Size {
        Size::from(self) * other
    }
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(self.into())
    }
}

impl BitAnd for Condition {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        if self == Self::Always { other } else { Self::Both([self, other].into()) }
    }
}

impl BitOr for Condition {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self::Either([self, other].into())
    }
}
