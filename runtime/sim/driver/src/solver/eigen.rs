//! The eigenvalues and eigenvectors of a Hermitian matrix, by Jacobi's rotations.

use num_complex::Complex64;

use super::{Columns, LOWER, SolverHandle, UPPER, load_lower, store, submit};
use crate::{
    blas::Matrix,
    error::{Result, require},
};

/// The method converges quadratically, so only a matrix with a NaN or an infinity needs this many.
const MAX_SWEEPS: usize = 40;

/// `syevd`. Its `info` is not zero if the method did not converge.
pub fn decompose(handle: SolverHandle, [job, fill]: [u32; 2], a: Matrix, values: Matrix, info: u64) -> Result {
    require(job <= 1 && fill <= UPPER)?;
    submit(handle, values, info, move || {
        let (n, mut matrix) = (a.rows, load_lower(if fill == LOWER { a } else { a.apply(2)? })?);
        (0..n).for_each(|column| mirror(&mut matrix, column, column + 1));
        let unit = |column| (0..n).map(|row| f64::from(row == column).into()).collect();
        let mut vectors = (0..n).map(unit).collect();
        let has_converged = (0..MAX_SWEEPS).any(|_| !sweep(&mut matrix, &mut vectors));
        let mut pairs: Vec<_> = (0..n).map(|index| matrix[index][index].re).zip(vectors).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        values.store(pairs.iter().map(|pair| pair.0.into()))?;
        if job == 1 {
            store(a, pairs.into_iter().map(|pair| pair.1).collect())?;
        }
        Ok((!has_converged).into())
    })
}

/// Makes a row the adjoint of its column, from one column on.
fn mirror(matrix: &mut Columns, index: usize, from: usize) {
    (from..matrix.len()).for_each(|other| matrix[other][index] = matrix[index][other].conj());
}

/// Rotates away each entry off the diagonal, and says whether there was any that mattered.
fn sweep(matrix: &mut Columns, vectors: &mut Columns) -> bool {
    let (n, mut has_rotated) = (matrix.len(), false);
    let negligible = f64::EPSILON * matrix.iter().flatten().fold(0.0, |most, entry| entry.norm().max(most));
    for (p, q) in (0..n).flat_map(|q| (0..q).map(move |p| (p, q))) {
        let (first, last, size) = (matrix[p][p].re, matrix[q][q].re, matrix[q][p].norm());
        if size <= negligible {
            continue;
        }
        let ratio = (last - first) / (2.0 * size);
        let tangent = ratio.signum() / (ratio.abs() + ratio.hypot(1.0));
        let cosine = tangent.hypot(1.0).recip();
        let sine = matrix[q][p] / size * (tangent * cosine);
        for columns in [&mut *matrix, &mut *vectors] {
            let (before, after) = columns.split_at_mut(q);
            for (x, y) in before[p].iter_mut().zip(&mut after[0]) {
                (*x, *y) = (*x * cosine - *y * sine.conj(), *x * sine + *y * cosine);
            }
        }
        (matrix[p][p], matrix[q][q]) = ((first - tangent * size).into(), (last + tangent * size).into());
        (matrix[p][q], matrix[q][p]) = (Complex64::ZERO, Complex64::ZERO);
        mirror(matrix, p, 0);
        mirror(matrix, q, 0);
        has_rotated = true;
    }
    has_rotated
}
