//! Matrices and vectors in device memory.

use num_complex::Complex64;

use super::size;
use crate::{
    element::Element,
    error::{Error, Result, require},
    memory,
    schedule::Footprint,
};

/// A strided view. A vector is one column.
#[derive(Clone, Copy)]
pub struct Matrix {
    /// The address of the first entry, which is not the lowest if a stride is negative.
    start: u64,
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    /// In entries.
    row_stride: i64,
    column_stride: i64,
    conjugated: bool,
    /// Whether the routine ignores some entries, which then need not have been written.
    is_partial: bool,
}

impl Matrix {
    /// Column-major, with a leading dimension.
    pub fn new(start: u64, element: Element, rows: usize, columns: usize, leading: impl Into<i64>) -> Result<Self> {
        let leading = size(leading)?;
        require(leading >= rows.max(1))?;
        Ok(Self {
            start,
            element,
            rows,
            columns,
            row_stride: 1,
            column_stride: leading as i64,
            conjugated: false,
            is_partial: false,
        })
    }

    /// An operand that has this shape once a `cublasOperation_t` is applied to it.
    pub fn operand(
        operation: u32,
        start: u64,
        element: Element,
        shape: [usize; 2],
        leading: impl Into<i64>,
    ) -> Result<Self> {
        let [rows, columns] = if operation == 0 { shape } else { [shape[1], shape[0]] };
        Self::new(start, element, rows, columns, leading)?.apply(operation)
    }

    /// As BLAS has it, a negative increment walks the same memory backwards, and a negative length is none.
    pub fn vector(start: u64, element: Element, len: impl Into<i64>, increment: impl Into<i64>) -> Self {
        let (rows, row_stride) = (size(len).unwrap_or(0), increment.into());
        let vector = Self {
            start,
            element,
            rows,
            columns: 1,
            row_stride,
            column_stride: 0,
            conjugated: false,
            is_partial: false,
        };
        vector.shifted((rows as i64 - 1).max(0).saturating_mul(row_stride.min(0).saturating_neg()))
    }

    pub fn apply(self, operation: u32) -> Result<Self> {
        match operation {
            0 => Ok(self),
            1 => Ok(self.transposed()),
            2 => Ok(self.transposed().conjugated(true)),
            _ => Err(Error::InvalidValue),
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    pub fn conjugated(self, conjugated: bool) -> Self {
        Self { conjugated: conjugated != self.conjugated, ..self }
    }

    /// For a routine that uses one triangle.
    pub fn partial(self) -> Self {
        Self { is_partial: true, ..self }
    }

    /// A vector as this many equal columns.
    pub fn repeated(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    /// Of a square matrix.
    pub fn diagonal(self) -> Self {
        Self { columns: 1, row_stride: self.row_stride.saturating_add(self.column_stride), ..self }
    }

    pub fn at(self, start: u64) -> Self {
        Self { start, ..self }
    }

    pub fn shifted(self, entries: i64) -> Self {
        self.at(self.start.saturating_add_signed(entries.saturating_mul(self.element.size() as i64)))
    }

    pub fn shape(self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    /// Adds the entries to what a routine touches.
    pub fn add_to(self, footprint: Footprint, writes: bool) -> Footprint {
        let matrix = if self.row_stride != 1 && self.column_stride == 1 { self.transposed() } else { self };
        let (count, stride, len) = match matrix.row_stride {
            1 => (matrix.columns, matrix.column_stride, matrix.rows),
            stride => (matrix.rows, stride, matrix.columns.min(1)),
        };
        let starts = (0..count as i64).map(|index| matrix.shifted(index.saturating_mul(stride)).start);
        footprint.with(writes, starts, self.element.size().saturating_mul(len as u64))
    }

    /// Fails where a GPU could fault. All other methods that touch memory go through here.
    fn check(self) -> Result {
        if self.is_empty() {
            return Ok(());
        }
        let reach = [(self.rows, self.row_stride), (self.columns, self.column_stride)];
        let reach = reach.map(|(count, stride)| (count as i64 - 1).saturating_mul(stride));
        let lowest = self.shifted(reach[0].min(0).saturating_add(reach[1].min(0))).start;
        let highest = self.shifted(reach[0].max(0).saturating_add(reach[1].max(0))).start;
        memory::check_range(lowest, (highest - lowest).saturating_add(self.element.size()))
    }

    /// The addresses of the entries, column by column.
    pub fn addresses(self) -> Result<impl Iterator<Item = u64>> {
        self.check()?;
        let column = move |index: usize| {
            let top = self.shifted(index as i64 * self.column_stride);
            (0..self.rows as i64)
                .map(move |row| top.start.wrapping_add_signed(row * self.row_stride * self.element.size() as i64))
        };
        Ok((0..if self.is_empty() { 0 } else { self.columns }).flat_map(column))
    }

    /// The entries, column by column. Each is read when the iterator comes to it.
    pub fn entries(self) -> Result<impl Iterator<Item = Complex64>> {
        Ok(self.addresses()?.map(move |address| self.read(address)))
    }

    /// For a routine that picks the entries that it reads, by row and column.
    pub fn reader(self) -> Result<impl Fn(usize, usize) -> Complex64> {
        self.check()?;
        Ok(move |row: usize, column: usize| {
            assert!(row < self.rows && column < self.columns);
            self.read(self.shifted(row as i64 * self.row_stride + column as i64 * self.column_stride).start)
        })
    }

    #[inline]
    fn read(self, address: u64) -> Complex64 {
        let element = self.element;
        let entry = if self.is_partial { element.read_if_written(address) } else { element.read_operand(address) };
        if self.conjugated { entry.conj() } else { entry }
    }

    /// The entries times a factor. With a factor of zero they are not read, so they need not be numbers.
    pub fn scaled(self, factor: Complex64) -> Result<impl Iterator<Item = Complex64>> {
        let entries = if factor == Complex64::ZERO { None } else { Some(self.entries()?) };
        let entries = entries.into_iter().flatten().map(move |entry| times(factor, entry));
        Ok(entries.chain(std::iter::repeat(Complex64::ZERO)))
    }

    pub fn store(self, values: impl IntoIterator<Item = Complex64>) -> Result {
        self.addresses()?.zip(values).for_each(|(address, value)| self.element.write(address, value));
        Ok(())
    }
}

/// A product in which a real infinity does not meet an imaginary zero and become a NaN.
pub fn times(a: Complex64, b: Complex64) -> Complex64 {
    if a.im == 0.0 && b.im == 0.0 { (a.re * b.re).into() } else { a * b }
}
