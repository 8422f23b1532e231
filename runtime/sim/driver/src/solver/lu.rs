//! The LU factorization, with partial pivoting.

use num_complex::Complex64;

use super::{LOWER, SolverHandle, UPPER, load, store, submit, subtract};
use crate::{
    blas::{Matrix, Triangle},
    element::Element,
    error::{Error, Result},
};

/// For each step, the row that changed places with that step's, counted from one. Without an address no rows do.
pub fn pivots(address: u64, element: Element, a: Matrix) -> Matrix {
    Matrix::vector(address, element, if address == 0 { 0 } else { a.rows.min(a.columns) as i64 }, 1)
}

/// `getrf`. Its `info` is the number of the first pivot that is zero.
pub fn factor(handle: SolverHandle, a: Matrix, pivots: Matrix, info: u64) -> Result {
    submit(handle, a, info, move || {
        let (mut columns, mut swaps, mut singular) = (load(a)?, Vec::new(), None);
        for step in 0..a.rows.min(a.columns) {
            let candidates = step..if pivots.is_empty() { step + 1 } else { a.rows };
            let size = |row: usize| columns[step][row].l1_norm();
            let best = candidates.fold(step, |best, row| if size(row) > size(best) { row } else { best });
            columns.iter_mut().for_each(|column| column.swap(step, best));
            swaps.push(Complex64::from(best as f64 + 1.0));
            let (done, rest) = columns.split_at_mut(step + 1);
            let (pivot, below) = (done[step][step], &mut done[step][step + 1..]);
            if pivot == Complex64::ZERO {
                singular.get_or_insert(step + 1);
                continue;
            }
            below.iter_mut().for_each(|entry| *entry = entry.fdiv(pivot));
            for column in rest {
                let factor = column[step];
                subtract(&mut column[step + 1..], factor, below);
            }
        }
        pivots.store(swaps).and(store(a, columns)).map(|()| singular.unwrap_or(0))
    })
}

/// `getrs`.
pub fn solve(handle: SolverHandle, operation: u32, a: Matrix, pivots: Matrix, b: Matrix, info: u64) -> Result {
    let (lower, upper) = (Triangle::new(a, LOWER, operation, 1)?, Triangle::new(a, UPPER, operation, 0)?);
    submit(handle, b, info, move || {
        let row = |pivot: Complex64| (pivot.re as usize).checked_sub(1).filter(|&row| row < b.rows);
        let swaps: Option<Vec<_>> = pivots.entries()?.map(row).collect();
        let swaps = swaps.ok_or(Error::IllegalAddress)?.into_iter().enumerate();
        if operation == 0 {
            swap_rows(b, swaps)?;
            lower.solve(Complex64::ONE, b).and_then(|()| upper.solve(Complex64::ONE, b))?;
        } else {
            upper.solve(Complex64::ONE, b).and_then(|()| lower.solve(Complex64::ONE, b))?;
            swap_rows(b, swaps.rev())?;
        }
        Ok(0)
    })
}

fn swap_rows(matrix: Matrix, swaps: impl Iterator<Item = (usize, usize)>) -> Result {
    let mut columns = load(matrix)?;
    swaps.for_each(|(first, second)| columns.iter_mut().for_each(|column| column.swap(first, second)));
    store(matrix, columns)
}
