//! Complex numbers on a stream, for the tests of the math libraries.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DeviceRepr, result};
pub use num_complex::Complex64 as C;

use crate::harness::Gpu;

pub struct Numbers {
    pub stream: Arc<CudaStream>,
    pub random: fastrand::Rng,
}

impl Numbers {
    pub fn new() -> Self {
        Self { stream: Gpu::new().stream(), random: fastrand::Rng::with_seed(1) }
    }

    pub fn draw(&mut self, len: usize) -> Vec<C> {
        (0..len).map(|_| C::new(self.random.f64() - 0.5, self.random.f64() - 0.5)).collect()
    }

    /// The pointer takes the type that a routine wants.
    pub fn up<T: Copy, U>(&self, values: &[T]) -> *mut U {
        let array = self.room::<T, U>(values.len());
        unsafe { result::memcpy_htod_async(array as u64, values, self.stream.cu_stream()) }.unwrap();
        array
    }

    /// Unwritten memory for this many of `T`.
    pub fn room<T, U>(&self, len: usize) -> *mut U {
        unsafe { result::malloc_sync(len.max(1) * size_of::<T>()) }.unwrap() as *mut U
    }

    pub fn down<T: DeviceRepr + Default + Copy>(&self, array: *mut impl Sized, len: usize) -> Vec<T> {
        let mut host = vec![T::default(); len];
        unsafe { result::memcpy_dtoh_async(&mut host, array as u64, self.stream.cu_stream()) }.unwrap();
        host
    }

    pub fn complex(&self, array: *mut impl Sized, len: usize) -> Vec<C> {
        self.down::<f64>(array, 2 * len).chunks(2).map(|parts| C::new(parts[0], parts[1])).collect()
    }
}

/// Of two column-major matrices, the first of which has this many rows.
pub fn product(rows: usize, a: &[C], b: &[C]) -> Vec<C> {
    let entry = |row: usize, column: &[C]| column.iter().enumerate().map(|(k, b)| a[k * rows + row] * b).sum();
    b.chunks(a.len() / rows).flat_map(|column| (0..rows).map(move |row| entry(row, column))).collect()
}

/// A matrix with this many rows as it is (0), transposed (1), or transposed and conjugated (2).
pub fn operated(operation: usize, rows: usize, a: &[C]) -> Vec<C> {
    let transposed = (0..rows).flat_map(|row| a.iter().skip(row).step_by(rows));
    if operation == 0 { a.to_vec() } else { transposed.map(|a| if operation == 2 { a.conj() } else { *a }).collect() }
}

#[track_caller]
pub fn assert_close(given: &[C], expected: &[C]) {
    let is_close = given.len() == expected.len() && given.iter().zip(expected).all(|(a, b)| (a - b).norm() < 1e-9);
    assert!(is_close, "{given:.4?}\nis not\n{expected:.4?}");
}
