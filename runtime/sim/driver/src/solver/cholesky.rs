//! The Cholesky factorization.

use num_complex::Complex64;

use super::{LOWER, SolverHandle, UPPER, load_lower, submit, subtract};
use crate::{
    blas::{Matrix, Triangle},
    error::{Result, require},
};

/// `potrf`. Its `info` is the order of the first leading minor that is not positive.
pub fn factor(handle: SolverHandle, fill: u32, a: Matrix, info: u64) -> Result {
    require(fill <= UPPER)?;
    // The upper factor of a matrix is the transpose of its transpose's lower one.
    let a = if fill == LOWER { a } else { a.transposed() };
    submit(handle, a.diagonal(), info, move || {
        let mut columns = load_lower(a)?;
        let failed = (0..a.columns).find(|&step| !eliminate(&mut columns, step));
        for (index, address) in a.addresses()?.enumerate().filter(|(index, _)| index % a.rows >= index / a.rows) {
            a.element.write(address, columns[index / a.rows][index % a.rows]);
        }
        Ok(failed.map_or(0, |step| step + 1))
    })
}

/// Finishes one column of the factor, if its pivot is positive.
fn eliminate(columns: &mut [Vec<Complex64>], step: usize) -> bool {
    let (done, rest) = columns.split_at_mut(step);
    let column = &mut rest[0][step..];
    done.iter().for_each(|earlier| subtract(column, earlier[step].conj(), &earlier[step..]));
    let (is_positive, root) = (column[0].re > 0.0, column[0].re.sqrt());
    if is_positive {
        column.iter_mut().for_each(|entry| *entry /= root);
        column[0] = root.into();
    }
    is_positive
}

/// `potrs`.
pub fn solve(handle: SolverHandle, fill: u32, a: Matrix, b: Matrix, info: u64) -> Result {
    let operations = if fill == LOWER { [0, 2] } else { [2, 0] };
    let factors = [Triangle::new(a, fill, operations[0], 0)?, Triangle::new(a, fill, operations[1], 0)?];
    submit(handle, b, info, move || factors.iter().try_for_each(|factor| factor.solve(Complex64::ONE, b)).map(|()| 0))
}
