//! Routines on a matrix and vectors.

use num_complex::Complex64;

use super::{Blas, BlasHandle, matrix::Matrix, product::Product, size};
use crate::{
    element::{
        Element::{self, C32, C64, F32, F64},
        Scalar,
    },
    error::{Result, require},
    ffi::api,
};

/// A vector argument: its address and its increment.
type Vector = (u64, i64);

fn vector((start, increment): Vector, element: Element, len: usize) -> Matrix {
    Matrix::vector(start, element, len as i64, increment)
}

/// `strides` leads from one member of a batch to the next, for `a`, `x` and `y`.
fn gemv(
    handle: BlasHandle,
    scalars: [u64; 2],
    a: Matrix,
    x: Vector,
    y: Vector,
    strides: [i64; 3],
    count: usize,
) -> Result {
    let blas = Blas::find(handle)?;
    let (alpha, beta) = (blas.scalar(scalars[0], a.element)?, blas.scalar(scalars[1], a.element)?);
    require(y.1 != 0)?;
    let (x, y) = (vector(x, a.element, a.columns), vector(y, a.element, a.rows));
    if a.is_empty() {
        return Ok(());
    }
    blas.submit(&[a, x], &[y], move || {
        (0..count as i64).try_for_each(|index| {
            let [to_a, to_x, to_y] = strides.map(|stride| stride.saturating_mul(index));
            Product { alpha, a: a.shifted(to_a), b: x.shifted(to_x), beta, c: y.shifted(to_y) }.run()
        })
    })
}

fn ger(handle: BlasHandle, alpha: u64, x: Vector, y: Vector, conjugated: bool, a: Matrix) -> Result {
    let blas = Blas::find(handle)?;
    let (x, y) = (vector(x, a.element, a.rows), vector(y, a.element, a.columns).transposed().conjugated(conjugated));
    let product =
        Product { alpha: blas.scalar(alpha, a.element)?, a: x, b: y, beta: Scalar::Known(Complex64::ONE), c: a };
    blas.submit(&[x, y], &[a], move || product.run())
}

macro_rules! routines {
    (
        $(gemv $element:ident $int:ty: $gemv:ident $strided:ident;)*
        $(ger $ger_element:ident $ger_int:ty, $conjugated:literal: $ger:ident;)*
    ) => {
        api!($(
            fn $gemv(
                handle: BlasHandle, operation: u32, m: $int, n: $int,
                alpha: u64, a: u64, lda: $int, x: u64, inc_x: $int, beta: u64, y: u64, inc_y: $int,
            ) -> Result {
                $strided(handle, operation, m, n, alpha, a, lda, 0, x, inc_x, 0, beta, y, inc_y, 0, 1)
            }

            fn $strided(
                handle: BlasHandle, operation: u32, m: $int, n: $int,
                alpha: u64, a: u64, lda: $int, stride_a: i64, x: u64, inc_x: $int, stride_x: i64,
                beta: u64, y: u64, inc_y: $int, stride_y: i64, count: $int,
            ) -> Result {
                let a = Matrix::new(a, $element, size(m)?, size(n)?, lda)?.apply(operation)?;
                let (x, y) = ((x, inc_x.into()), (y, inc_y.into()));
                gemv(handle, [alpha, beta], a, x, y, [stride_a, stride_x, stride_y], size(count)?)
            }
        )* $(
            fn $ger(
                handle: BlasHandle, m: $ger_int, n: $ger_int,
                alpha: u64, x: u64, inc_x: $ger_int, y: u64, inc_y: $ger_int, a: u64, lda: $ger_int,
            ) -> Result {
                let a = Matrix::new(a, $ger_element, size(m)?, size(n)?, lda)?;
                ger(handle, alpha, (x, inc_x.into()), (y, inc_y.into()), $conjugated, a)
            }
        )*);
    };
}

routines! {
    gemv F32 i32: cublasSgemv_v2 cublasSgemvStridedBatched;
    gemv F64 i32: cublasDgemv_v2 cublasDgemvStridedBatched;
    gemv C32 i32: cublasCgemv_v2 cublasCgemvStridedBatched;
    gemv C64 i32: cublasZgemv_v2 cublasZgemvStridedBatched;
    gemv F32 i64: cublasSgemv_v2_64 cublasSgemvStridedBatched_64;
    gemv F64 i64: cublasDgemv_v2_64 cublasDgemvStridedBatched_64;
    gemv C32 i64: cublasCgemv_v2_64 cublasCgemvStridedBatched_64;
    gemv C64 i64: cublasZgemv_v2_64 cublasZgemvStridedBatched_64;
    ger F32 i32, false: cublasSger_v2;
    ger F64 i32, false: cublasDger_v2;
    ger C32 i32, false: cublasCgeru_v2;
    ger C32 i32, true: cublasCgerc_v2;
    ger C64 i32, false: cublasZgeru_v2;
    ger C64 i32, true: cublasZgerc_v2;
    ger F32 i64, false: cublasSger_v2_64;
    ger F64 i64, false: cublasDger_v2_64;
    ger C32 i64, false: cublasCgeru_v2_64;
    ger C32 i64, true: cublasCgerc_v2_64;
    ger C64 i64, false: cublasZgeru_v2_64;
    ger C64 i64, true: cublasZgerc_v2_64;
}
