//! The entry points of cuSOLVER's routines: one for each type, and one of 64 bits that is told the type.

use super::{SolverHandle, cholesky, eigen, lu, qr, with};
use crate::{
    blas::{Matrix, element, size},
    element::Element::{self, C32, C64, F32, F64, I32, I64},
    error::Result,
    ffi::{Out, api},
};

/// No routine here needs a workspace, but a program may not expect to allocate an empty one.
const WORKSPACE: u8 = 64;

fn matrix(start: u64, element: Element, shape: [impl Into<i64> + Copy; 2], leading: impl Into<i64>) -> Result<Matrix> {
    Matrix::new(start, element, size(shape[0])?, size(shape[1])?, leading)
}

/// Exports the calls that size a workspace. They are given by the names of the arguments that do not matter.
macro_rules! workspaces {
    ($($name:ident ($($ignored:ident)+) -> $size:ty: $($answer:ident)+;)*) => {
        api!($(
            fn $name(handle: SolverHandle, $($ignored: usize,)+ $($answer: Out<$size>),+) -> Result {
                with(handle, |_| [$($answer),+].iter().try_for_each(|answer| answer.set(WORKSPACE.into())))?
            }
        )*);
    };
}

macro_rules! routines {
    ($($element:ident:
        $potrf:ident $potrs:ident $getrf:ident $getrs:ident $geqrf:ident $orgqr:ident $ormqr:ident $syevd:ident,
        $potrf_size:ident $getrf_size:ident $geqrf_size:ident $orgqr_size:ident $ormqr_size:ident $syevd_size:ident;
    )*) => {$(
        api!(
            fn $potrf(
                handle: SolverHandle, fill: u32, n: i32, a: u64, lda: i32, _work: u64, _len: i32, info: u64,
            ) -> Result {
                cholesky::factor(handle, fill, matrix(a, $element, [n, n], lda)?, info)
            }

            fn $potrs(
                handle: SolverHandle, fill: u32, n: i32, count: i32, a: u64, lda: i32, b: u64, ldb: i32, info: u64,
            ) -> Result {
                let (a, b) = (matrix(a, $element, [n, n], lda)?, matrix(b, $element, [n, count], ldb)?);
                cholesky::solve(handle, fill, a, b, info)
            }

            fn $getrf(
                handle: SolverHandle, m: i32, n: i32, a: u64, lda: i32, _work: u64, pivots: u64, info: u64,
            ) -> Result {
                let a = matrix(a, $element, [m, n], lda)?;
                lu::factor(handle, a, lu::pivots(pivots, I32, a), info)
            }

            fn $getrs(
                handle: SolverHandle, operation: u32, n: i32, count: i32,
                a: u64, lda: i32, pivots: u64, b: u64, ldb: i32, info: u64,
            ) -> Result {
                let (a, b) = (matrix(a, $element, [n, n], lda)?, matrix(b, $element, [n, count], ldb)?);
                lu::solve(handle, operation, a, lu::pivots(pivots, I32, a), b, info)
            }

            fn $geqrf(
                handle: SolverHandle, m: i32, n: i32, a: u64, lda: i32, tau: u64, _work: u64, _len: i32, info: u64,
            ) -> Result {
                qr::factor(handle, matrix(a, $element, [m, n], lda)?, Matrix::vector(tau, $element, m.min(n), 1), info)
            }

            fn $orgqr(
                handle: SolverHandle, m: i32, n: i32, k: i32,
                a: u64, lda: i32, tau: u64, _work: u64, _len: i32, info: u64,
            ) -> Result {
                qr::generate(handle, matrix(a, $element, [m, n], lda)?, matrix(tau, $element, [k, 1], k.max(1))?, info)
            }

            fn $ormqr(
                handle: SolverHandle, side: u32, operation: u32, m: i32, n: i32, k: i32,
                a: u64, lda: i32, tau: u64, c: u64, ldc: i32, _work: u64, _len: i32, info: u64,
            ) -> Result {
                let a = matrix(a, $element, [if side == qr::LEFT { m } else { n }, k], lda)?;
                let (tau, c) = (Matrix::vector(tau, $element, k, 1), matrix(c, $element, [m, n], ldc)?);
                qr::multiply(handle, [side, operation], a, tau, c, info)
            }

            fn $syevd(
                handle: SolverHandle, job: u32, fill: u32, n: i32,
                a: u64, lda: i32, values: u64, _work: u64, _len: i32, info: u64,
            ) -> Result {
                let values = Matrix::vector(values, $element.real(), n, 1);
                eigen::decompose(handle, [job, fill], matrix(a, $element, [n, n], lda)?, values, info)
            }
        );

        workspaces! {
            $potrf_size (_fill _n _a _lda) -> i32: len;
            $getrf_size (_m _n _a _lda) -> i32: len;
            $geqrf_size (_m _n _a _lda) -> i32: len;
            $orgqr_size (_m _n _k _a _lda _tau) -> i32: len;
            $ormqr_size (_side _operation _m _n _k _a _lda _tau _c _ldc) -> i32: len;
            $syevd_size (_job _fill _n _a _lda _values) -> i32: len;
        }
    )*};
}

routines! {
    F32: cusolverDnSpotrf cusolverDnSpotrs cusolverDnSgetrf cusolverDnSgetrs cusolverDnSgeqrf cusolverDnSorgqr
        cusolverDnSormqr cusolverDnSsyevd, cusolverDnSpotrf_bufferSize cusolverDnSgetrf_bufferSize
        cusolverDnSgeqrf_bufferSize cusolverDnSorgqr_bufferSize cusolverDnSormqr_bufferSize cusolverDnSsyevd_bufferSize;
    F64: cusolverDnDpotrf cusolverDnDpotrs cusolverDnDgetrf cusolverDnDgetrs cusolverDnDgeqrf cusolverDnDorgqr
        cusolverDnDormqr cusolverDnDsyevd, cusolverDnDpotrf_bufferSize cusolverDnDgetrf_bufferSize
        cusolverDnDgeqrf_bufferSize cusolverDnDorgqr_bufferSize cusolverDnDormqr_bufferSize cusolverDnDsyevd_bufferSize;
    C32: cusolverDnCpotrf cusolverDnCpotrs cusolverDnCgetrf cusolverDnCgetrs cusolverDnCgeqrf cusolverDnCungqr
        cusolverDnCunmqr cusolverDnCheevd, cusolverDnCpotrf_bufferSize cusolverDnCgetrf_bufferSize
        cusolverDnCgeqrf_bufferSize cusolverDnCungqr_bufferSize cusolverDnCunmqr_bufferSize cusolverDnCheevd_bufferSize;
    C64: cusolverDnZpotrf cusolverDnZpotrs cusolverDnZgetrf cusolverDnZgetrs cusolverDnZgeqrf cusolverDnZungqr
        cusolverDnZunmqr cusolverDnZheevd, cusolverDnZpotrf_bufferSize cusolverDnZgetrf_bufferSize
        cusolverDnZgeqrf_bufferSize cusolverDnZungqr_bufferSize cusolverDnZunmqr_bufferSize cusolverDnZheevd_bufferSize;
}

workspaces! {
    cusolverDnXpotrf_bufferSize (_settings _fill _n _type _a _lda _compute) -> usize: on_device on_host;
    cusolverDnXgetrf_bufferSize (_settings _m _n _type _a _lda _compute) -> usize: on_device on_host;
    cusolverDnXgeqrf_bufferSize (_settings _m _n _type _a _lda _tau_type _tau _compute) -> usize: on_device on_host;
    cusolverDnXsyevd_bufferSize (_settings _job _fill _n _type _a _lda _values_type _values _compute)
        -> usize: on_device on_host;
}

api! {
    fn cusolverDnXpotrf(
        handle: SolverHandle, _settings: u64, fill: u32, n: i64, of_a: u32, a: u64, lda: i64,
        _compute: u32, _work: u64, _bytes: usize, _host_work: u64, _host_bytes: usize, info: u64,
    ) -> Result {
        cholesky::factor(handle, fill, matrix(a, element(of_a)?, [n, n], lda)?, info)
    }

    fn cusolverDnXpotrs(
        handle: SolverHandle, _settings: u64, fill: u32, n: i64, count: i64,
        of_a: u32, a: u64, lda: i64, of_b: u32, b: u64, ldb: i64, info: u64,
    ) -> Result {
        let (a, b) = (matrix(a, element(of_a)?, [n, n], lda)?, matrix(b, element(of_b)?, [n, count], ldb)?);
        cholesky::solve(handle, fill, a, b, info)
    }

    fn cusolverDnXgetrf(
        handle: SolverHandle, _settings: u64, m: i64, n: i64, of_a: u32, a: u64, lda: i64, pivots: u64,
        _compute: u32, _work: u64, _bytes: usize, _host_work: u64, _host_bytes: usize, info: u64,
    ) -> Result {
        let a = matrix(a, element(of_a)?, [m, n], lda)?;
        lu::factor(handle, a, lu::pivots(pivots, I64, a), info)
    }

    fn cusolverDnXgetrs(
        handle: SolverHandle, _settings: u64, operation: u32, n: i64, count: i64,
        of_a: u32, a: u64, lda: i64, pivots: u64, of_b: u32, b: u64, ldb: i64, info: u64,
    ) -> Result {
        let (a, b) = (matrix(a, element(of_a)?, [n, n], lda)?, matrix(b, element(of_b)?, [n, count], ldb)?);
        lu::solve(handle, operation, a, lu::pivots(pivots, I64, a), b, info)
    }

    fn cusolverDnXgeqrf(
        handle: SolverHandle, _settings: u64, m: i64, n: i64, of_a: u32, a: u64, lda: i64, of_tau: u32, tau: u64,
        _compute: u32, _work: u64, _bytes: usize, _host_work: u64, _host_bytes: usize, info: u64,
    ) -> Result {
        let tau = Matrix::vector(tau, element(of_tau)?, m.min(n), 1);
        qr::factor(handle, matrix(a, element(of_a)?, [m, n], lda)?, tau, info)
    }

    fn cusolverDnXsyevd(
        handle: SolverHandle, _settings: u64, job: u32, fill: u32, n: i64,
        of_a: u32, a: u64, lda: i64, of_values: u32, values: u64,
        _compute: u32, _work: u64, _bytes: usize, _host_work: u64, _host_bytes: usize, info: u64,
    ) -> Result {
        let values = Matrix::vector(values, element(of_values)?, n, 1);
        eigen::decompose(handle, [job, fill], matrix(a, element(of_a)?, [n, n], lda)?, values, info)
    }
}
