//! cuSPARSE: its handles, and the products of its generic API.

mod dense;
mod matrix;
mod unsupported;

use std::{ffi::c_char, sync::Mutex};

use num_complex::Complex64;

use self::{
    dense::{Dense, DenseHandle},
    matrix::{Sparse, SparseHandle},
};
use crate::{
    blas::{self, Blas, BlasHandle, Matrix, times},
    driver::{self, StreamHandle},
    error::{Error, Result, require},
    ffi::{Out, api, values},
    handle::Table,
    lock, status,
};

/// The release of cuSPARSE that the simulator stands for: major, minor and patch.
const VERSION: [i32; 3] = [12, 6, 0];
/// No routine here needs a buffer, but a program may not expect to allocate an empty one.
const BUFFER_BYTES: usize = 256;

static HANDLES: Mutex<Table<Blas>> = Mutex::new(Table::new());

fn with<T>(handle: BlasHandle, action: impl FnOnce(&mut Blas) -> T) -> Result<T> {
    lock(&HANDLES).get_mut(handle).map(action)
}

/// `c = alpha * a * b + beta * c`, for each member of a batch.
struct Product {
    blas: Blas,
    a: Sparse,
    operation: u32,
    b: Vec<Matrix>,
    c: Vec<Matrix>,
}

impl Product {
    fn new(handle: BlasHandle, [operation, of_b]: [u32; 2], a: SparseHandle, dense: [DenseHandle; 2]) -> Result<Self> {
        let (blas, a) = (with(handle, |blas| *blas)?, Sparse::find(a)?);
        let (b, c) = (Dense::find(dense[0])?.members(of_b)?, Dense::find(dense[1])?.members(0)?);
        let [rows, inner] = a.shape(operation)?;
        require(b[0].rows == inner && c[0].shape() == [rows, b[0].columns] && (b.len() == 1 || b.len() == c.len()))?;
        Ok(Self { blas, a, operation, b, c })
    }

    fn submit(self, [alpha, beta]: [u64; 2], compute_type: u32) -> Result {
        let (blas, element) = (self.blas, blas::element(compute_type)?);
        let (alpha, beta) = (blas.scalar(alpha, element)?, blas.scalar(beta, element)?);
        driver::ensure_context()?;
        blas.submit(&[self.a.values(), self.b[0]], &[self.c[0]], move || self.run(alpha.get()?, beta.get()?))
    }

    /// Only those rows of `b` are read that meet an entry of `a`.
    fn run(&self, alpha: Complex64, beta: Complex64) -> Result {
        let entries = self.a.entries(self.operation)?;
        for (b, &c) in self.b.iter().cycle().zip(&self.c) {
            let (b, places) = (b.reader()?, c.addresses()?);
            let mut sums: Vec<_> = c.scaled(beta)?.zip(places).map(|(old, _)| old).collect();
            for (index, sums) in sums.chunks_mut(c.rows.max(1)).enumerate() {
                for &([row, column], value) in &entries {
                    sums[row] += times(times(alpha, value), b(column, index));
                }
            }
            c.store(sums)?;
        }
        Ok(())
    }
}

api!(
    fn cusparseCreate(handle: Out<BlasHandle>) -> Result {
        require(!handle.is_null())?;
        driver::ensure_context()?;
        handle.set(lock(&HANDLES).add(Blas::on(StreamHandle::NULL, false)))
    }

    fn cusparseDestroy(handle: BlasHandle) -> Result {
        lock(&HANDLES).remove(handle).map(drop)
    }

    fn cusparseSetStream(handle: BlasHandle, stream: StreamHandle) -> Result {
        with(handle, |blas| blas.stream = stream)
    }

    fn cusparseGetStream(handle: BlasHandle, stream: Out<StreamHandle>) -> Result {
        with(handle, |blas| stream.set(blas.stream))?
    }

    fn cusparseSetPointerMode(handle: BlasHandle, mode: u32) -> Result {
        require(mode <= 1)?;
        with(handle, |blas| blas.device_pointers = mode == 1)
    }

    fn cusparseGetPointerMode(handle: BlasHandle, mode: Out<u32>) -> Result {
        with(handle, |blas| mode.set(blas.device_pointers.into()))?
    }

    fn cusparseGetVersion(_handle: BlasHandle, version: Out<i32>) -> Result {
        version.set(1000 * VERSION[0] + 100 * VERSION[1] + VERSION[2])
    }

    fn cusparseGetProperty(property: u32, value: Out<i32>) -> Result {
        value.set(*VERSION.get(property as usize).ok_or(Error::InvalidValue)?)
    }
);

/// A product, with the calls that size and prepare its buffer. All three take the same arguments but for the last.
macro_rules! products {
    ($($run:ident $size:ident $prepare:ident ($($operation:ident),+) => $operations:expr;)*) => {
        api!($(
            fn $run(
                handle: BlasHandle, $($operation: u32,)+ alpha: u64, a: SparseHandle, b: DenseHandle,
                beta: u64, c: DenseHandle, compute_type: u32,
            ) -> Result {
                Product::new(handle, $operations, a, [b, c])?.submit([alpha, beta], compute_type)
            }

            fn $size(
                handle: BlasHandle, $($operation: u32,)+ _alpha: u64, a: SparseHandle, b: DenseHandle,
                _beta: u64, c: DenseHandle, _compute_type: u32, _algorithm: u32, bytes: Out<usize>,
            ) -> Result {
                Product::new(handle, $operations, a, [b, c]).and_then(|_| bytes.set(BUFFER_BYTES))
            }

            fn $prepare(
                handle: BlasHandle, $($operation: u32,)+ _alpha: u64, a: SparseHandle, b: DenseHandle,
                _beta: u64, c: DenseHandle,
            ) -> Result {
                Product::new(handle, $operations, a, [b, c]).map(drop)
            }
        )*);
    };
}

products! {
    cusparseSpMV cusparseSpMV_bufferSize cusparseSpMV_preprocess (of_a) => [of_a, 0];
    cusparseSpMM cusparseSpMM_bufferSize cusparseSpMM_preprocess (of_a, of_b) => [of_a, of_b];
}

values!(
    fn cusparseGetErrorName(code: u32) -> *const c_char {
        status::describe(status::SPARSE, code).0.as_ptr()
    }

    fn cusparseGetErrorString(code: u32) -> *const c_char {
        status::describe(status::SPARSE, code).1.as_ptr()
    }
);
