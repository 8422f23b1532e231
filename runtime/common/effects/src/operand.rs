//! The memory that a call uses.

use crate::{Arg, Condition, Element, ElementSize, Size};

/// What a call does with an operand. One that is both read and written counts as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
}

/// Some bytes behind a pointer argument. A null pointer of a CUDA library and `MPI_IN_PLACE` stand for none.
///
/// One argument may have several operands, under conditions that tell them apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub address: Arg,
    pub role: Role,
    pub element: Element,
    pub extent: Extent,
    pub batch: Batch,
    pub when: Condition,
}

/// Which elements are used, counted from the operand's address.
#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    /// `len` elements, from the one at `first`.
    Run { first: Size, len: Size },
    /// `count` runs of `len` elements, whose starts are `step` elements apart.
    Strided { len: Size, step: Size, count: Size },
    /// The half of a column-major square matrix that the `cublasFillMode_t` names. The `cublasDiagType_t`, if there is
    /// one, may leave the diagonal out.
    Triangle { order: Size, step: Size, fill: Arg, diagonal: Option<Arg> },
    /// Some blocks of an MPI buffer.
    Blocks(Blocks),
    /// As the descriptor or plan in this argument says.
    Described(Descriptor, Arg),
}

/// An object of a library that holds an operand's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptor {
    /// cuBLASLt's.
    MatrixLayout,
    PlanInput,
    PlanOutput,
    // cuSPARSE's, which hold the addresses too. Of a sparse operand that is written, the indices are only read.
    DenseVector,
    DenseMatrix,
    SparseVector,
    SparseMatrix,
    // cuDNN's.
    Tensor,
    Filter,
}

/// An MPI buffer with one block for each peer, and the blocks that are used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    pub layout: Layout,
    pub peers: Peers,
    pub comm: Arg,
}

/// Where each peer's block lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// All peers get the same block.
    Shared { count: Arg },
    /// Equal blocks, one after another.
    Equal { count: Arg },
    /// Arrays of counts and of displacements in elements.
    Varying { counts: Arg, displacements: Arg },
    /// The datatype is an array too, and the displacements are in bytes. They may be `MPI_Aint` in every form.
    Typed { counts: Arg, displacements: Arg, are_addresses: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peers {
    /// Every rank, which in an inter-communicator is every rank of the remote group.
    All,
    Own,
    Others,
    /// The neighbours that this rank receives from, without those beyond the edge of a grid.
    Sources,
    Destinations,
}

/// How often an extent occurs.
#[derive(Clone, Debug, PartialEq)]
pub enum Batch {
    Once,
    /// `count` times, `stride` elements apart.
    Strided {
        count: Size,
        stride: Size,
    },
    /// The operand's address is that of an array of `count` addresses.
    Listed {
        count: Size,
    },
    /// The same in `groups` groups, of the `sizes` in an array. Each count and operation is an array too.
    Grouped {
        groups: Arg,
        sizes: Arg,
    },
}

impl Operand {
    pub(crate) fn new(role: Role, address: Arg, element: Element, extent: Extent) -> Self {
        Self { address, role, element, extent, batch: Batch::Once, when: Condition::Always }
    }

    pub(crate) fn run(role: Role, address: Arg, element: Element, len: impl Into<Size>) -> Self {
        Self::new(role, address, element, Extent::Run { first: 0.into(), len: len.into() })
    }

    pub(crate) fn bytes(role: Role, address: Arg, len: impl Into<Size>) -> Self {
        Self::run(role, address, Element::Fixed(ElementSize::BYTE), len)
    }

    /// `height` rows of `width` bytes, which start `pitch` bytes apart.
    pub(crate) fn pitched(
        role: Role,
        address: Arg,
        pitch: impl Into<Size>,
        width: impl Into<Size>,
        height: Arg,
    ) -> Self {
        let extent = Extent::Strided { len: width.into(), step: pitch.into(), count: height.into() };
        Self::new(role, address, Element::Fixed(ElementSize::BYTE), extent)
    }

    pub(crate) fn described(role: Role, address: Arg, kind: Descriptor, descriptor: Arg) -> Self {
        Self::new(role, address, Element::Fixed(ElementSize::BYTE), Extent::Described(kind, descriptor))
    }

    pub(crate) fn when(self, condition: Condition) -> Self {
        Self { when: self.when & condition, ..self }
    }
}
