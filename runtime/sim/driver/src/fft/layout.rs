//! Where a transform's numbers lie in its two arrays.

use crate::{
    blas::Matrix,
    element::Element::{self, C32, C64},
    error::{Error, Result},
};

/// A side is 0 for the input and 1 for the output.
#[derive(Clone)]
pub struct Layout {
    /// Of the signal, from the outermost axis.
    pub lengths: Vec<i64>,
    batch: i64,
    pub elements: [Element; 2],
    /// `None` if both sides are packed.
    storage: Option<[Storage; 2]>,
}

/// In elements.
#[derive(Clone)]
pub struct Storage {
    pub lengths: Vec<i64>,
    pub stride: i64,
    pub distance: i64,
}

impl Layout {
    pub fn new(lengths: Vec<i64>, batch: i64, elements: [Element; 2], storage: Option<[Storage; 2]>) -> Result<Self> {
        let is_valid =
            |complex: Element| elements.contains(&complex) && elements.map(Element::real) == [complex.real(); 2];
        if !is_valid(C32) && !is_valid(C64) {
            return Err(Error::InvalidType);
        }
        let count = lengths.iter().try_fold(batch, |count, &length| count.checked_mul(length).filter(|_| length > 0));
        if count.is_none_or(|count| count <= 0) {
            return Err(Error::InvalidSize);
        }
        Ok(Self { lengths, batch, elements, storage })
    }

    /// The length of the signal's innermost axis.
    pub fn row_length(&self) -> i64 {
        self.lengths[self.lengths.len() - 1]
    }

    /// The rows of one side, in order. `arrays` has the addresses of both.
    pub fn rows(&self, arrays: [u64; 2], side: usize) -> impl Iterator<Item = Matrix> {
        let (element, outer) = (self.elements[side], &self.lengths[..self.lengths.len() - 1]);
        // The spectrum of real data is symmetric, so half of it is kept. In place, the real rows are padded to its size.
        let (whole, half) = (self.row_length(), self.row_length() / 2 + 1);
        let [len, room] = match [element, self.elements[1 - side]].map(Element::is_complex) {
            [true, false] => [half, half],
            [false, _] if arrays[0] == arrays[1] => [whole, half.saturating_mul(2)],
            _ => [whole, whole],
        };
        let rows: i64 = outer.iter().product();
        let packed = || Storage { lengths: [outer, &[room]].concat(), stride: 1, distance: rows.saturating_mul(room) };
        let storage = self.storage.as_ref().map_or_else(packed, |sides| sides[side].clone());
        (0..self.batch * rows).map(move |row| {
            let (mut start, mut step, mut rest) = ((row / rows).saturating_mul(storage.distance), storage.stride, row);
            for (length, &stored) in outer.iter().zip(&storage.lengths[1..]).rev() {
                step = step.saturating_mul(stored);
                start = start.saturating_add((rest % length).saturating_mul(step));
                rest /= length;
            }
            Matrix::vector(arrays[side], element, len, storage.stride).shifted(start)
        })
    }
}
