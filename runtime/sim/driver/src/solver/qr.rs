//! The QR factorization, whose Q is kept as a product of Householder reflectors.
//!
//! A reflector is `I - tau * v * v^H`. Its `v` starts with a one on the diagonal, and goes on in the entries below.

use num_complex::Complex64;

use super::{Columns, SolverHandle, load, store, submit, subtract};
use crate::{
    blas::Matrix,
    error::{Result, require},
};

pub const LEFT: u32 = 0;

/// `geqrf`.
pub fn factor(handle: SolverHandle, a: Matrix, tau: Matrix, info: u64) -> Result {
    submit(handle, a, info, move || {
        let (mut columns, mut factors) = (load(a)?, Vec::new());
        for step in 0..tau.rows {
            let (done, rest) = columns.split_at_mut(step + 1);
            let factor = annihilate(&mut done[step][step..]);
            rest.iter_mut().for_each(|column| reflect(&mut column[step..], factor.conj(), &done[step][step + 1..]));
            factors.push(factor);
        }
        tau.store(factors).and(store(a, columns)).map(|()| 0)
    })
}

/// Replaces a column with the one entry that a reflector leaves of it, and that reflector's `v`. Gives its `tau`.
fn annihilate(column: &mut [Complex64]) -> Complex64 {
    let (first, below) = (column[0], column[1..].iter().fold(0.0, |norm, entry| entry.norm().hypot(norm)));
    if below == 0.0 && first.im == 0.0 {
        return Complex64::ZERO;
    }
    let left = -first.norm().hypot(below).copysign(first.re);
    column.iter_mut().for_each(|entry| *entry = entry.fdiv(first - left));
    column[0] = left.into();
    (left - first) / left
}

fn reflect(column: &mut [Complex64], tau: Complex64, below: &[Complex64]) {
    let share = tau * below.iter().zip(&column[1..]).fold(column[0], |sum, (v, entry)| sum + v.conj() * entry);
    column[0] -= share;
    subtract(&mut column[1..], share, below);
}

/// Multiplies from the left by Q, or by its adjoint.
fn apply(a: Matrix, tau: Matrix, is_adjoint: bool, columns: &mut Columns) -> Result {
    let (read, mut reflectors) = (a.reader()?, tau.conjugated(is_adjoint).entries()?.enumerate().collect::<Vec<_>>());
    if !is_adjoint {
        reflectors.reverse();
    }
    for (step, tau) in reflectors {
        let below: Vec<_> = (step + 1..a.rows).map(|row| read(row, step)).collect();
        columns.iter_mut().for_each(|column| reflect(&mut column[step..], tau, &below));
    }
    Ok(())
}

/// `orgqr`: replaces the reflectors with the first columns of Q.
pub fn generate(handle: SolverHandle, a: Matrix, tau: Matrix, info: u64) -> Result {
    require(tau.rows <= a.columns && a.columns <= a.rows)?;
    submit(handle, a, info, move || {
        a.addresses().map(drop)?;
        let unit = |column| (0..a.rows).map(|row| f64::from(row == column).into()).collect();
        let mut columns = (0..a.columns).map(unit).collect();
        apply(a, tau, false, &mut columns).and_then(|()| store(a, columns)).map(|()| 0)
    })
}

/// `ormqr`.
pub fn multiply(
    handle: SolverHandle,
    [side, operation]: [u32; 2],
    a: Matrix,
    tau: Matrix,
    c: Matrix,
    info: u64,
) -> Result {
    require(side <= 1 && operation <= 2 && tau.rows <= a.rows)?;
    // A product from the right is the adjoint of one from the left.
    let is_right = side != LEFT;
    let c = if is_right { c.transposed() } else { c };
    submit(handle, c, info, move || {
        let mut columns = load(c.conjugated(is_right))?;
        apply(a, tau, (operation != 0) != is_right, &mut columns)?;
        c.store(columns.into_iter().flatten().map(|entry| if is_right { entry.conj() } else { entry })).map(|()| 0)
    })
}
