//! Evaluates a row on the arguments of one call.

use std::ops::Index;

use inflight_effects::{Arg, Batch, Condition, Constant, Element, ElementSize, Extent, Operand, Role, Row, Size};
use inflight_order::{Access, Mode};

use super::{Accesses, Shape, Word};

const FILL_MODE_LOWER: i32 = 0;
const FILL_MODE_UPPER: i32 = 1;
const DIAG_UNIT: i32 = 1;

/// What a row may ask that only the called library can tell.
pub trait Library {
    /// cuBLAS's constants are both zero.
    fn is(&self, argument: Word, constant: Constant) -> bool {
        if let Constant::Letter(letter) = constant { argument.0 as u8 == letter } else { argument.int() == 0 }
    }

    fn rank(&self, _comm: Word) -> Option<i32> {
        None
    }

    fn is_own_rank(&self, rank: Word, comm: Word) -> bool {
        self.rank(comm) == Some(rank.int())
    }

    fn ranks(&self, _comm: Word) -> i64 {
        0
    }

    fn packed_size(&self, _datatype: Word) -> i64 {
        0
    }

    fn has_scalars_on_device(&self) -> bool {
        false
    }

    /// The row's result depends on these bytes of the host.
    ///
    /// # Safety
    /// They can be read.
    unsafe fn note_read(&self, _start: Word, _len: usize) {}
}

/// For the rows that ask nothing.
impl Library for () {}

pub fn mode_of(role: Role) -> Mode {
    if role == Role::Read { Mode::Read } else { Mode::Write }
}

/// A call with its row.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub row: &'a Row,
    words: &'a [Word],
    library: &'a dyn Library,
    /// In a grouped batch, counts and operations are arrays, of which this element is meant.
    group: Option<usize>,
}

impl Index<Arg> for Arguments<'_> {
    type Output = Word;

    fn index(&self, argument: Arg) -> &Word {
        &self.words[argument.0]
    }
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `words` are the program's arguments for the function of `row`, and the methods are given only parts of that row.
    pub unsafe fn new(row: &'a Row, words: &'a [Word]) -> Self {
        Self { row, words, library: &(), group: None }
    }

    pub fn asking(self, library: &'a dyn Library) -> Self {
        Self { library, ..self }
    }

    pub fn in_group(self, group: usize) -> Self {
        Self { group: Some(group), ..self }
    }

    /// An element of the host array that an argument points to; zero if that is null.
    pub fn element<T: Copy + Default>(&self, array: Arg, index: usize) -> T {
        if self[array] == Word::NULL {
            return T::default();
        }
        // SAFETY: by `new`, the library is about to read this element too.
        unsafe {
            self.library.note_read(Word(self[array].0 + (index * size_of::<T>()) as u64), size_of::<T>());
            self[array].element(index)
        }
    }

    pub fn count_at(&self, array: Arg, index: usize) -> i64 {
        if self.row.has_wide_counts { self.element(array, index) } else { self.element::<i32>(array, index).into() }
    }

    pub fn count(&self, count: Arg) -> i64 {
        self.group.map_or_else(|| self[count].integer(self.row.has_wide_counts), |group| self.count_at(count, group))
    }

    pub fn size(&self, size: &Size) -> i64 {
        match size {
            Size::Fixed(number) => *number,
            Size::Count(count) => self.count(*count),
            Size::Long(number) => self[*number].long(),
            Size::Pointee(place) => self.count_at(*place, 0),
            &Size::OwnCount { counts, comm } => {
                self.library.rank(self[comm]).map_or(0, |rank| self.count_at(counts, rank as usize))
            }
            &Size::TotalCount { counts, comm } => {
                let ranks = 0..self.library.ranks(self[comm]) as usize;
                ranks.fold(0, |total, rank| total.saturating_add(self.count_at(counts, rank)))
            }
            Size::Ranks(comm) => self.library.ranks(self[*comm]),
            Size::PackedSize(datatype) => self.library.packed_size(self[*datatype]),
            Size::Sum(parts) => self.size(&parts[0]).saturating_add(self.size(&parts[1])),
            Size::Product(parts) => self.size(&parts[0]).saturating_mul(self.size(&parts[1])),
            Size::Least(parts) => self.size(&parts[0]).min(self.size(&parts[1])),
            Size::Magnitude(number) => self.size(number).saturating_abs(),
            Size::Triangular(order) => {
                let order = self.size(order).max(0);
                order.saturating_mul(order.saturating_add(1)) / 2
            }
            Size::Choice(condition, choices) => self.size(&choices[usize::from(!self.holds(condition))]),
        }
    }

    pub fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Always => true,
            &Condition::Is(argument, constant) => {
                let word = self.group.map_or(self[argument], |group| self.element::<i32>(argument, group).into());
                self.library.is(word, constant)
            }
            Condition::Same(a, b) => self[*a] == self[*b],
            Condition::Positive(size) => self.size(size) > 0,
            &Condition::IsOwnRank { rank, comm } => self.library.is_own_rank(self[rank], self[comm]),
            &Condition::IsFirstRank { comm } => self.library.rank(self[comm]) == Some(0),
            Condition::ScalarsOnDevice => self.library.has_scalars_on_device(),
            &Condition::IsZero(scalar, _) if self[scalar] == Word::NULL => true,
            // SAFETY: by `new`, the library is about to read this scalar too.
            &Condition::IsZero(scalar, bytes) => unsafe {
                self.library.note_read(self[scalar], bytes as usize);
                self[scalar].points_to_zero(bytes)
            },
            Condition::Not(condition) => !self.holds(condition),
            Condition::Both(parts) => parts.iter().all(|part| self.holds(part)),
            Condition::Either(parts) => parts.iter().any(|part| self.holds(part)),
        }
    }

    fn element_size(&self, element: Element) -> Option<ElementSize> {
        match element {
            Element::Fixed(size) => Some(size),
            Element::Count => Some(ElementSize::real(if self.row.has_wide_counts { 64 } else { 32 })),
            Element::Cuda(datatype) => ElementSize::of_cuda_type(self[datatype].int()),
            Element::CudaReal(datatype) => ElementSize::of_cuda_type(self[datatype].int()).map(ElementSize::real_part),
            Element::Compute(compute) => Some(ElementSize::of_compute_type(self[compute].int())),
            Element::Nccl(datatype) => ElementSize::of_nccl_type(self[datatype].int()),
            Element::Mpi(_) => None,
        }
    }

    /// The bytes of an operand, or of each one of a listed batch. `None` if its type is unknown, or only its library can
    /// tell its layout.
    pub fn shape(&self, operand: &Operand) -> Option<Shape> {
        let element = self.element_size(operand.element)?;
        let bytes = |size| element.bytes(self.size(size));
        let one = match &operand.extent {
            Extent::Run { first, len } => Shape::block(bytes(len)).at(bytes(first)),
            Extent::Strided { len, step, count } => Shape::block(bytes(len)).repeat(self.size(count), bytes(step)),
            Extent::Triangle { order, step, fill, diagonal } => {
                let offset = i64::from(diagonal.is_some_and(|diagonal| self[diagonal].int() == DIAG_UNIT));
                let (order, step) = (self.size(order), bytes(step));
                let column = |index: i64| {
                    let rows = match self[*fill].int() {
                        FILL_MODE_LOWER => index + offset..order,
                        FILL_MODE_UPPER => 0..index + 1 - offset,
                        _ => 0..order,
                    };
                    let start = index.wrapping_mul(step).wrapping_add(element.bytes(rows.start));
                    Shape::block(element.bytes(rows.end - rows.start)).at(start)
                };
                (0..order).map(column).collect()
            }
            Extent::Blocks(_) | Extent::Described(..) => return None,
        };
        Some(match &operand.batch {
            Batch::Strided { count, stride } => one.repeat(self.size(count), bytes(stride)),
            _ => one,
        })
    }

    /// The accesses of an operand whose arguments say all, as those of the driver's copies and memsets do.
    pub fn accesses(&self, operand: &Operand) -> Accesses {
        let shape = self.shape(operand).unwrap_or_default();
        shape.spans(self[operand.address].0).map(|span| Access::new(mode_of(operand.role), span)).collect()
    }
}
