//! Routines on matrices, other than the general product.

use num_complex::Complex64;

use super::{
    Blas, BlasHandle,
    matrix::{Matrix, times},
    product::Product,
    size,
};
use crate::{
    element::Element::{C32, C64, F32, F64},
    error::{Result, require},
    ffi::api,
};

const LEFT: u32 = 0;
const LOWER: u32 = 0;
const UNIT_DIAGONAL: u32 = 1;

fn geam(handle: BlasHandle, alpha: u64, a: Matrix, beta: u64, b: Matrix, c: Matrix) -> Result {
    let blas = Blas::find(handle)?;
    let (alpha, beta) = (blas.scalar(alpha, c.element)?, blas.scalar(beta, c.element)?);
    blas.submit(&[a, b], &[c], move || c.store(a.scaled(alpha.get()?)?.zip(b.scaled(beta.get()?)?).map(|(a, b)| a + b)))
}

fn dgmm(handle: BlasHandle, side: u32, a: Matrix, x: u64, increment: i64, c: Matrix) -> Result {
    require(side <= 1)?;
    let spread = |len: usize, copies| Matrix::vector(x, a.element, len as i64, increment).repeated(copies);
    let factors = if side == LEFT { spread(a.rows, a.columns) } else { spread(a.columns, a.rows).transposed() };
    Blas::find(handle)?
        .submit(&[a], &[c], move || c.store(a.entries()?.zip(factors.entries()?).map(|(a, x)| times(a, x))))
}

fn syrk(handle: BlasHandle, fill: u32, alpha: u64, a: Matrix, beta: u64, c: Matrix) -> Result {
    require(fill <= 1)?;
    let blas = Blas::find(handle)?;
    let (alpha, beta) = (blas.scalar(alpha, c.element)?, blas.scalar(beta, c.element)?);
    blas.submit(&[a], &[], move || {
        let entries = c.addresses()?.zip(Product { alpha, a, b: a.transposed(), beta, c: c.partial() }.entries()?);
        for (index, (address, value)) in entries.enumerate() {
            let (row, column) = (index % c.rows, index / c.rows);
            if if fill == LOWER { row >= column } else { row <= column } {
                c.element.write(address, value);
            }
        }
        Ok(())
    })
}

/// A triangular matrix, with its operation applied.
#[derive(Clone, Copy)]
pub struct Triangle {
    matrix: Matrix,
    lower: bool,
    unit_diagonal: bool,
}

impl Triangle {
    pub fn new(matrix: Matrix, fill: u32, operation: u32, diagonal: u32) -> Result<Self> {
        require(fill <= 1 && diagonal <= 1)?;
        let lower = (fill == LOWER) == (operation == 0);
        Ok(Self { matrix: matrix.apply(operation)?, lower, unit_diagonal: diagonal == UNIT_DIAGONAL })
    }

    fn transposed(self) -> Self {
        Self { matrix: self.matrix.transposed(), lower: !self.lower, ..self }
    }

    /// Replaces `b` with the `x` for which `self * x = alpha * b`.
    pub fn solve(self, alpha: Complex64, b: Matrix) -> Result {
        let n = b.rows;
        let a: Vec<_> = self.matrix.partial().entries()?.collect();
        let mut x: Vec<_> = b.entries()?.map(|entry| times(alpha, entry)).collect();
        for x in x.chunks_mut(n.max(1)) {
            for step in 0..n {
                let (pivot, rest) = if self.lower { (step, step + 1..n) } else { (n - 1 - step, 0..n - 1 - step) };
                let column = &a[pivot * n..][..n];
                if !self.unit_diagonal {
                    let divisor = column[pivot];
                    x[pivot] = if divisor.im == 0.0 { x[pivot] / divisor.re } else { x[pivot].fdiv(divisor) };
                }
                let known = x[pivot];
                rest.for_each(|row| x[row] -= times(column[row], known));
            }
        }
        b.store(x)
    }
}

fn trsm(handle: BlasHandle, side: u32, alpha: u64, a: Triangle, b: Matrix) -> Result {
    require(side <= 1)?;
    let blas = Blas::find(handle)?;
    let alpha = blas.scalar(alpha, b.element)?;
    let (a, b) = if side == LEFT { (a, b) } else { (a.transposed(), b.transposed()) };
    blas.submit(&[], &[b], move || a.solve(alpha.get()?, b))
}

macro_rules! routines {
    ($($element:ident $int:ty: $geam:ident $dgmm:ident $syrk:ident $trsm:ident $trsv:ident;)*) => {
        api!($(
            fn $geam(
                handle: BlasHandle, op_a: u32, op_b: u32, m: $int, n: $int,
                alpha: u64, a: u64, lda: $int, beta: u64, b: u64, ldb: $int, c: u64, ldc: $int,
            ) -> Result {
                let shape = [size(m)?, size(n)?];
                let operand = |operation, start, leading| Matrix::operand(operation, start, $element, shape, leading);
                geam(handle, alpha, operand(op_a, a, lda)?, beta, operand(op_b, b, ldb)?, operand(0, c, ldc)?)
            }

            fn $dgmm(
                handle: BlasHandle, side: u32, m: $int, n: $int,
                a: u64, lda: $int, x: u64, inc: $int, c: u64, ldc: $int,
            ) -> Result {
                let matrix = |start, leading| Matrix::new(start, $element, size(m)?, size(n)?, leading);
                dgmm(handle, side, matrix(a, lda)?, x, inc.into(), matrix(c, ldc)?)
            }

            fn $syrk(
                handle: BlasHandle, fill: u32, operation: u32, n: $int, k: $int,
                alpha: u64, a: u64, lda: $int, beta: u64, c: u64, ldc: $int,
            ) -> Result {
                let a = Matrix::operand(operation.min(1), a, $element, [size(n)?, size(k)?], lda)?;
                syrk(handle, fill, alpha, a, beta, Matrix::new(c, $element, a.rows, a.rows, ldc)?)
            }

            fn $trsm(
                handle: BlasHandle, side: u32, fill: u32, operation: u32, diagonal: u32, m: $int, n: $int,
                alpha: u64, a: u64, lda: $int, b: u64, ldb: $int,
            ) -> Result {
                let order = size(if side == LEFT { m } else { n })?;
                let a = Triangle::new(Matrix::new(a, $element, order, order, lda)?, fill, operation, diagonal)?;
                trsm(handle, side, alpha, a, Matrix::new(b, $element, size(m)?, size(n)?, ldb)?)
            }

            fn $trsv(
                handle: BlasHandle, fill: u32, operation: u32, diagonal: u32, n: $int,
                a: u64, lda: $int, x: u64, inc: $int,
            ) -> Result {
                require(inc != 0)?;
                let a = Triangle::new(Matrix::new(a, $element, size(n)?, size(n)?, lda)?, fill, operation, diagonal)?;
                let x = Matrix::vector(x, $element, n, inc);
                Blas::find(handle)?.submit(&[], &[x], move || a.solve(Complex64::ONE, x))
            }
        )*);
    };
}

routines! {
    F32 i32: cublasSgeam cublasSdgmm cublasSsyrk_v2 cublasStrsm_v2 cublasStrsv_v2;
    F64 i32: cublasDgeam cublasDdgmm cublasDsyrk_v2 cublasDtrsm_v2 cublasDtrsv_v2;
    C32 i32: cublasCgeam cublasCdgmm cublasCsyrk_v2 cublasCtrsm_v2 cublasCtrsv_v2;
    C64 i32: cublasZgeam cublasZdgmm cublasZsyrk_v2 cublasZtrsm_v2 cublasZtrsv_v2;
    F32 i64: cublasSgeam_64 cublasSdgmm_64 cublasSsyrk_v2_64 cublasStrsm_v2_64 cublasStrsv_v2_64;
    F64 i64: cublasDgeam_64 cublasDdgmm_64 cublasDsyrk_v2_64 cublasDtrsm_v2_64 cublasDtrsv_v2_64;
    C32 i64: cublasCgeam_64 cublasCdgmm_64 cublasCsyrk_v2_64 cublasCtrsm_v2_64 cublasCtrsv_v2_64;
    C64 i64: cublasZgeam_64 cublasZdgmm_64 cublasZsyrk_v2_64 cublasZtrsm_v2_64 cublasZtrsv_v2_64;
}
