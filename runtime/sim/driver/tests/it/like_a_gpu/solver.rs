//! cuSOLVER. The factors must multiply to the matrix, and be stored as LAPACK has it.

use std::ptr::null_mut;

use cudarc::cusolver::sys::{
    cublasFillMode_t::*, cublasOperation_t::*, cublasSideMode_t::*, cudaDataType_t::CUDA_R_64F as REAL,
    cusolverEigMode_t::*, *,
};

use super::numbers::{C, Numbers, assert_close, operated, product};
use crate::harness::{assert_codes, correct};

const N: usize = 5;
/// The length of a workspace that is enough for all of these.
const WORK: i32 = 1 << 20;

struct Setup {
    numbers: Numbers,
    handle: cusolverDnHandle_t,
    work: *mut cuDoubleComplex,
    info: *mut i32,
}

fn setup() -> Setup {
    let (numbers, mut handle) = (Numbers::new(), null_mut());
    assert_codes! {
        cusolverDnCreate(&mut handle) => 0,
        cusolverDnSetStream(handle, numbers.stream.cu_stream().cast()) => 0,
    }
    Setup { handle, work: numbers.room::<C, _>(WORK as usize), info: numbers.up(&[-1]), numbers }
}

/// The entries of a matrix with `N` rows whose row and column pass, and zeros.
fn part(a: &[C], keeps: fn(&usize, &usize) -> bool) -> Vec<C> {
    a.iter().enumerate().map(|(at, &entry)| if keeps(&(at % N), &(at / N)) { entry } else { C::ZERO }).collect()
}

fn positive_definite(numbers: &mut Numbers) -> Vec<C> {
    let root = numbers.draw(N * 3 * N);
    product(N, &root, &operated(2, N, &root))
}

#[test]
fn cholesky_uses_one_triangle() {
    correct(|| {
        let Setup { mut numbers, handle, work, info } = setup();
        let (a, x, n) = (positive_definite(&mut numbers), numbers.draw(2 * N), N as i32);
        for (fill, is_lower) in [(CUBLAS_FILL_MODE_LOWER, true), (CUBLAS_FILL_MODE_UPPER, false)] {
            let factor = numbers.up(&part(&a, if is_lower { usize::ge } else { usize::le }));
            let b = numbers.up(&product(N, &a, &x));
            assert_codes! {
                cusolverDnZpotrf(handle, fill, n, factor, n, work, WORK, info) => 0,
                cusolverDnZpotrs(handle, fill, n, 2, factor, n, b, n, info) => 0,
            }
            let lower = operated(if is_lower { 0 } else { 2 }, N, &numbers.complex(factor, N * N));
            assert_close(&product(N, &lower, &operated(2, N, &lower)), &a);
            assert_close(&numbers.complex(b, 2 * N), &x);
            assert_eq!(numbers.down::<i32>(info, 1), [0]);
        }
        let (indefinite, fill) = (numbers.up(&[1.0_f32, 2.0, 2.0, 1.0]), CUBLAS_FILL_MODE_LOWER);
        assert_codes! {
            cusolverDnSpotrf(handle, fill, 2, indefinite, 1, work.cast(), WORK, info) => 3,
            cusolverDnSpotrf(handle, fill, 2, indefinite, 2, work.cast(), WORK, info) => 0,
        }
        assert_eq!(numbers.down::<i32>(info, 1), [2]);
    });
}

#[test]
fn lu_solves_with_each_operation_and_names_its_pivots() {
    correct(|| {
        let Setup { mut numbers, handle, work, info } = setup();
        let (a, x, n) = (numbers.draw(N * N), numbers.draw(2 * N), N as i32);
        let (factors, pivots) = (numbers.up(&a), numbers.room::<i64, _>(N));
        assert_codes!(cusolverDnZgetrf(handle, n, n, factors, n, work, pivots, info) => 0,);
        for (index, operation) in [CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C].into_iter().enumerate() {
            let b = numbers.up(&product(N, &operated(index, N, &a), &x));
            assert_codes!(cusolverDnZgetrs(handle, operation, n, 2, factors, n, pivots, b, n, info) => 0,);
            assert_close(&numbers.complex(b, 2 * N), &x);
        }

        let (singular, mut settings, [mut bytes, mut host]) = (numbers.up(&[1.0, 2.0, 2.0, 4.0]), null_mut(), [0; 2]);
        assert_codes! {
            cusolverDnCreateParams(&mut settings) => 0,
            cusolverDnXgetrf_bufferSize(handle, settings, 2, 2, REAL, singular, 2, REAL, &mut bytes, &mut host) => 0,
            cusolverDnXgetrf(
                handle, settings, 2, 2, REAL, singular, 2, pivots.cast(), REAL,
                work.cast(), bytes, vec![0_u8; host].leak().as_mut_ptr().cast(), host, info,
            ) => 0,
        }
        assert_eq!(numbers.down::<f64>(singular, 4), [2.0, 0.5, 4.0, 0.0]);
        assert_eq!((numbers.down::<i64>(pivots, 2), numbers.down::<i32>(info, 1)), (vec![2, 2], vec![2]));

        let unpivoted = numbers.up(&[1.0, 2.0, 3.0, 4.0]);
        assert_codes!(cusolverDnDgetrf(handle, 2, 2, unpivoted, 2, work.cast(), null_mut(), info) => 0,);
        assert_eq!(numbers.down::<f64>(unpivoted, 4), [1.0, 2.0, 3.0, -2.0]);
    });
}

#[test]
fn qr_keeps_householder_reflectors() {
    correct(|| {
        let Setup { mut numbers, handle, work, info } = setup();
        let (a, c, n) = (numbers.draw(N * N), numbers.draw(N * N), N as i32);
        let (factors, tau) = (numbers.up(&a), numbers.room::<C, _>(N));
        assert_codes!(cusolverDnZgeqrf(handle, n, 3, factors, n, tau, work, WORK, info) => 0,);
        let stored = numbers.complex(factors, N * N);
        let q = numbers.up(&stored);
        assert_codes!(cusolverDnZungqr(handle, n, n, 3, q, n, tau, work, WORK, info) => 0,);
        let q = numbers.complex(q, N * N);
        assert_close(&product(N, &q, &part(&stored[..3 * N], usize::le)), &a[..3 * N]);
        for (index, operation) in [(0, CUBLAS_OP_N), (2, CUBLAS_OP_C)] {
            let q = operated(index, N, &q);
            for (side, expected) in [(CUBLAS_SIDE_LEFT, product(N, &q, &c)), (CUBLAS_SIDE_RIGHT, product(N, &c, &q))] {
                let c = numbers.up(&c);
                assert_codes!(cusolverDnZunmqr(handle, side, operation, n, n, 3, factors, n, tau, c, n, work, WORK, info) => 0,);
                assert_close(&numbers.complex(c, N * N), &expected);
            }
        }

        let column = numbers.up(&[3.0, 4.0]);
        assert_codes!(cusolverDnDgeqrf(handle, 2, 1, column, 2, tau.cast(), work.cast(), WORK, info) => 0,);
        assert_close(&numbers.complex(column, 1), &[C::new(-5.0, 0.5)]);
        assert_close(&[numbers.down::<f64>(tau, 1)[0].into()], &[1.6.into()]);
    });
}

#[test]
fn eigenvalues_ascend_and_belong_to_their_vectors() {
    correct(|| {
        let Setup { mut numbers, handle, work, info } = setup();
        let (a, n, job) = (positive_definite(&mut numbers), N as i32, CUSOLVER_EIG_MODE_VECTOR);
        for (fill, half) in
            [(CUBLAS_FILL_MODE_LOWER, part(&a, usize::ge)), (CUBLAS_FILL_MODE_UPPER, part(&a, usize::le))]
        {
            let (vectors, values) = (numbers.up(&half), numbers.room::<f64, _>(N));
            assert_codes!(cusolverDnZheevd(handle, job, fill, n, vectors, n, values, work, WORK, info) => 0,);
            let (vectors, values) = (numbers.complex(vectors, N * N), numbers.down::<f64>(values, N));
            let diagonal: Vec<C> = values.iter().flat_map(|&value| [value.into(); N]).collect();
            let rotated = product(N, &operated(2, N, &vectors), &product(N, &a, &vectors));
            assert_close(&rotated, &part(&diagonal, usize::eq));
            assert!(values.is_sorted() && values[0] > 0.0 && numbers.down::<i32>(info, 1) == [0]);
        }
    });
}
