//! The matrix product behind all routines of levels 2 and 3.

#![allow(unsafe_code)]

use matrixmultiply::{CGemmOption::Standard, dgemm, zgemm};
use num_complex::Complex64;

use super::matrix::{Matrix, times};
use crate::{element::Scalar, error::Result};

/// `alpha * a * b + beta * c`, where the shapes fit.
#[derive(Clone, Copy)]
pub struct Product {
    pub alpha: Scalar,
    pub a: Matrix,
    pub b: Matrix,
    pub beta: Scalar,
    pub c: Matrix,
}

impl Product {
    /// The entries, column by column.
    pub fn entries(self) -> Result<impl Iterator<Item = Complex64>> {
        let (alpha, beta) = (self.alpha.get()?, self.beta.get()?);
        let old = self.c.scaled(beta)?;
        let needed = alpha != Complex64::ZERO && !self.c.is_empty() && !self.a.is_empty();
        let product = if needed { multiply(self.a, self.b)? } else { Vec::new() };
        let product = product.into_iter().map(move |entry| times(alpha, entry));
        Ok(product.chain(std::iter::repeat(Complex64::ZERO)).zip(old).map(|(new, old)| new + old))
    }

    /// Stores the result in `c`.
    pub fn run(self) -> Result {
        // A wild shape must fail before room is made for a result.
        self.c.addresses().map(drop)?;
        self.c.store(self.entries()?)
    }
}

fn multiply(a: Matrix, b: Matrix) -> Result<Vec<Complex64>> {
    let [m, k, n] = [a.rows, a.columns, b.columns];
    assert_eq!(k, b.rows);
    let [rows, inner] = [m as isize, k as isize];
    if a.element.is_complex() || b.element.is_complex() {
        let (a, b): (Vec<_>, Vec<_>) = (a.entries()?.collect(), b.entries()?.collect());
        let mut c = vec![Complex64::ZERO; m * n];
        let (a, b, to) = (a.as_ptr().cast(), b.as_ptr().cast(), c.as_mut_ptr().cast());
        // SAFETY: the three are packed by columns in these shapes, and a `Complex64` is laid out as two `f64`.
        unsafe { zgemm(Standard, Standard, m, k, n, [1.0, 0.0], a, 1, rows, b, 1, inner, [0.0; 2], to, 1, rows) };
        return Ok(c);
    }
    let real = |matrix: Matrix| Ok(matrix.entries()?.map(|entry| entry.re).collect::<Vec<_>>());
    let (a, b, mut c) = (real(a)?, real(b)?, vec![0.0; m * n]);
    // SAFETY: the three are packed by columns in these shapes.
    unsafe { dgemm(m, k, n, 1.0, a.as_ptr(), 1, rows, b.as_ptr(), 1, inner, 0.0, c.as_mut_ptr(), 1, rows) };
    Ok(c.into_iter().map(Complex64::from).collect())
}
