//! cuBLAS handles, and the scalars whose place their pointer mode decides.

use std::{ffi::c_char, sync::Mutex};

use num_complex::Complex64;
use smallvec::SmallVec;

use super::{VERSION, VERSION_NUMBER, matrix::Matrix};
use crate::{
    driver::{self, StreamHandle},
    element::{Element, Scalar},
    error::{Error, Result, require},
    ffi::{Out, api, values},
    handle::{Handle, Table},
    lock, memory,
    schedule::{Footprint, Kind, Work},
    status,
};

pub type BlasHandle = Handle<Blas>;

#[derive(Clone, Copy)]
pub struct Blas {
    pub stream: StreamHandle,
    /// Scalars are in device memory.
    pub device_pointers: bool,
    /// These three are kept for the program to read back. They allow less precision or fewer processors, and ask for
    /// none.
    math_mode: u32,
    atomics_mode: u32,
    processors: i32,
}

static HANDLES: Mutex<Table<Blas>> = Mutex::new(Table::new());

impl Blas {
    pub fn on(stream: StreamHandle, device_pointers: bool) -> Self {
        Self { stream, device_pointers, math_mode: 0, atomics_mode: 0, processors: 0 }
    }

    pub fn find(handle: BlasHandle) -> Result<Self> {
        let blas = *lock(&HANDLES).get(handle)?;
        driver::ensure_context().map(|()| blas)
    }

    pub fn scalar(self, address: u64, element: Element) -> Result<Scalar> {
        Scalar::new(address, element, self.device_pointers)
    }

    /// Enqueues a routine that reads and writes these matrices, among others.
    pub fn submit(
        self,
        reads: &[Matrix],
        writes: &[Matrix],
        work: impl Fn() -> Result + Send + Sync + 'static,
    ) -> Result {
        driver::submit(self.stream, Work::new(Kind::Kernel, work).touching(footprint(reads, writes)))
    }

    /// For a routine with a scalar result. One that goes to the host makes the call wait.
    pub fn reduce(
        self,
        reads: &[Matrix],
        result: u64,
        element: Element,
        value: impl Fn() -> Result<Complex64> + Send + Sync + 'static,
    ) -> Result {
        require(result != 0)?;
        let on_device = self.device_pointers;
        let work = Work::new(Kind::Kernel, move || {
            if on_device {
                memory::check_range(result, element.size())?;
            }
            value().map(|value| element.write(result, value))
        });
        let work = work.touching(footprint(reads, &[Matrix::vector(result, element, 1, 1)]));
        if on_device { driver::submit(self.stream, work) } else { driver::submit_and_wait(self.stream, work) }
    }
}

fn footprint(reads: &[Matrix], writes: &[Matrix]) -> impl FnOnce() -> Footprint + use<> {
    let operands: SmallVec<[_; 3]> =
        reads.iter().map(|&matrix| (matrix, false)).chain(writes.iter().map(|&matrix| (matrix, true))).collect();
    move || operands.into_iter().fold(Footprint::default(), |all, (matrix, writes)| matrix.add_to(all, writes))
}

fn with(handle: BlasHandle, action: impl FnOnce(&mut Blas)) -> Result {
    lock(&HANDLES).get_mut(handle).map(action)
}

api!(
    fn cublasCreate_v2(handle: Out<BlasHandle>) -> Result {
        require(!handle.is_null())?;
        driver::ensure_context()?;
        handle.set(lock(&HANDLES).add(Blas::on(StreamHandle::NULL, false)))
    }

    /// It is documented to wait for the device.
    fn cublasDestroy_v2(handle: BlasHandle) -> Result {
        lock(&HANDLES).remove(handle)?;
        driver::drain_current();
        Ok(())
    }

    fn cublasSetStream_v2(handle: BlasHandle, stream: StreamHandle) -> Result {
        with(handle, |blas| blas.stream = stream)
    }

    fn cublasGetStream_v2(handle: BlasHandle, stream: Out<StreamHandle>) -> Result {
        stream.set(Blas::find(handle)?.stream)
    }

    fn cublasSetPointerMode_v2(handle: BlasHandle, mode: u32) -> Result {
        require(mode <= 1)?;
        with(handle, |blas| blas.device_pointers = mode == 1)
    }

    fn cublasGetPointerMode_v2(handle: BlasHandle, mode: Out<u32>) -> Result {
        mode.set(Blas::find(handle)?.device_pointers.into())
    }

    fn cublasSetMathMode(handle: BlasHandle, mode: u32) -> Result {
        with(handle, |blas| blas.math_mode = mode)
    }

    fn cublasGetMathMode(handle: BlasHandle, mode: Out<u32>) -> Result {
        mode.set(Blas::find(handle)?.math_mode)
    }

    fn cublasSetAtomicsMode(handle: BlasHandle, mode: u32) -> Result {
        with(handle, |blas| blas.atomics_mode = mode)
    }

    fn cublasGetAtomicsMode(handle: BlasHandle, mode: Out<u32>) -> Result {
        mode.set(Blas::find(handle)?.atomics_mode)
    }

    fn cublasSetSmCountTarget(handle: BlasHandle, count: i32) -> Result {
        require(count >= 0)?;
        with(handle, |blas| blas.processors = count)
    }

    fn cublasGetSmCountTarget(handle: BlasHandle, count: Out<i32>) -> Result {
        count.set(Blas::find(handle)?.processors)
    }

    /// No routine here needs one.
    fn cublasSetWorkspace_v2(handle: BlasHandle, workspace: u64) -> Result {
        with(handle, |_| ())?;
        require(workspace.is_multiple_of(256))
    }

    fn cublasGetVersion_v2(_handle: BlasHandle, version: Out<i32>) -> Result {
        version.set(VERSION_NUMBER)
    }

    #[alias(cublasLtGetProperty)]
    fn cublasGetProperty(property: u32, value: Out<i32>) -> Result {
        value.set(*VERSION.get(property as usize).ok_or(Error::InvalidValue)?)
    }

    /// The simulator has nothing to log, so its log stays empty wherever it goes.
    #[alias(
        cublasSetLoggerCallback,
        cublasLtLoggerForceDisable,
        cublasLtLoggerOpenFile,
        cublasLtLoggerSetCallback,
        cublasLtLoggerSetFile,
        cublasLtLoggerSetLevel,
        cublasLtLoggerSetMask
    )]
    fn cublasLoggerConfigure() -> Result {
        Ok(())
    }
);

values!(
    fn cublasGetStatusName(code: u32) -> *const c_char {
        status::describe(status::BLAS, code).0.as_ptr()
    }

    fn cublasGetStatusString(code: u32) -> *const c_char {
        status::describe(status::BLAS, code).1.as_ptr()
    }

    fn cublasLtGetStatusName(code: u32) -> *const c_char {
        cublasGetStatusName(code)
    }

    fn cublasLtGetStatusString(code: u32) -> *const c_char {
        cublasGetStatusString(code)
    }

    fn cublasGetCudartVersion() -> usize {
        driver::VERSION as usize
    }

    fn cublasLtGetCudartVersion() -> usize {
        driver::VERSION as usize
    }

    fn cublasLtGetVersion() -> usize {
        VERSION_NUMBER as usize
    }
);
