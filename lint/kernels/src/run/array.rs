//! One array whose accesses are compared: a shared variable, or the memory behind a parameter.

use super::cell::{Cell, Stamp};
use super::number::Taint;
use crate::name::Name;
use crate::source::Span;

/// The most that any GPU gives a block, and as much of a parameter's memory as is watched.
pub(super) const MAX_BYTES: i64 = 256 << 10;
const LARGEST_CELL: i64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// By its declaration, with its size.
    Declared(Span, i64),
    /// The one array that all `extern __shared__` variables name.
    Dynamic,
    /// By the parameter's position.
    Parameter(usize),
}

pub(super) struct Array {
    pub name: Name,
    pub extent: Extent,
    /// The guessed offsets at which the kernel divides it into parts.
    pub borders: Vec<u32>,
    /// The cells are as large as all accesses so far allow.
    pub cell_shift: u32,
    pub cells: Vec<Cell>,
    /// Whether it was written at a place that is not known.
    pub blurred: bool,
    pub taint: Taint,
    /// The accesses since the last barrier whose index is input.
    pub scattered: Vec<Stamp>,
    /// The offsets that were read since the last barrier before anything wrote them.
    pub early_reads: Vec<i64>,
}

impl Array {
    pub fn new(name: Name, extent: Extent) -> Self {
        let (borders, cells, blurred, taint, scattered, early_reads) = Default::default();
        Self { name, extent, borders, cell_shift: LARGEST_CELL.ilog2(), cells, blurred, taint, scattered, early_reads }
    }

    pub fn bytes(&self) -> Option<i64> {
        if let Extent::Declared(_, bytes) = self.extent { Some(bytes) } else { None }
    }

    /// Where the part ends that begins at an offset. An access past that shows that a guess was too small.
    pub fn end_of(&self, part: Option<u32>) -> i64 {
        let later = self.borders.iter().filter(|&&border| part.is_some_and(|start| border > start));
        later.min().map(|&border| border.into()).or(self.bytes()).unwrap_or(MAX_BYTES).min(MAX_BYTES)
    }

    /// Splits the cells until they divide each of the numbers whose bits are joined in `bits`.
    pub fn align(&mut self, bits: i64) {
        let shift = bits.trailing_zeros().min(self.cell_shift);
        let parts = 1 << (self.cell_shift - shift);
        if parts > 1 {
            self.cells = self.cells.iter().flat_map(|cell| std::iter::repeat_n(*cell, parts)).collect();
            self.cell_shift = shift;
        }
    }

    pub fn cell(&self, offset: i64) -> Option<&Cell> {
        self.cells.get((offset >> self.cell_shift) as usize)
    }

    pub fn unknown_taint(&self) -> Taint {
        if self.blurred || !self.taint.has(Taint::DATA) { self.taint | Taint::OPAQUE } else { self.taint }
    }

    /// Whether accesses have reached its end.
    pub fn is_spanned(&self) -> bool {
        self.bytes().is_none_or(|bytes| (self.cells.len() as i64) << self.cell_shift == bytes)
    }
}
