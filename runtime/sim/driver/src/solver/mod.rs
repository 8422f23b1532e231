//! cuSOLVER's dense factorizations, and the solvers that use them.
//!
//! Programs read the factors, so these are stored as LAPACK has it. As in [`crate::blas`], each routine is written once,
//! in complex double precision.

mod cholesky;
mod eigen;
mod lu;
mod qr;
mod routines;
mod unsupported;

use std::sync::Mutex;

use num_complex::Complex64;

use crate::{
    blas::{Blas, Matrix},
    driver::{self, StreamHandle},
    element::Element,
    error::{Error, Result, require},
    ffi::{Out, api},
    handle::{Handle, Table},
    lock,
};

/// The release of cuSOLVER that the simulator stands for: major, minor and patch.
const VERSION: [i32; 3] = [12, 0, 0];
const LOWER: u32 = 0;
const UPPER: u32 = 1;
const DETERMINISTIC: u32 = 1;

#[derive(Clone, Copy)]
struct Solver {
    stream: StreamHandle,
    /// Kept for the program to read back. Results are deterministic in either mode.
    determinism: u32,
}

type SolverHandle = Handle<Solver>;

static HANDLES: Mutex<Table<Solver>> = Mutex::new(Table::new());

fn with<T>(handle: SolverHandle, action: impl FnOnce(&mut Solver) -> T) -> Result<T> {
    lock(&HANDLES).get_mut(handle).map(action)
}

/// Enqueues a routine that overwrites `result`. What it returns goes to `info`, in device memory.
fn submit(
    handle: SolverHandle,
    result: Matrix,
    info: u64,
    routine: impl Fn() -> Result<usize> + Send + Sync + 'static,
) -> Result {
    let stream = with(handle, |solver| solver.stream)?;
    let info = Matrix::vector(info, Element::I32, i32::from(info != 0), 1);
    driver::ensure_context()?;
    Blas::on(stream, false).submit(&[], &[result, info], move || info.store([(routine()? as f64).into()]))
}

/// The columns of a matrix, on the host.
type Columns = Vec<Vec<Complex64>>;

fn load(matrix: Matrix) -> Result<Columns> {
    let mut entries = matrix.entries()?;
    Ok((0..matrix.columns).map(|_| entries.by_ref().take(matrix.rows).collect()).collect())
}

fn store(matrix: Matrix, columns: Columns) -> Result {
    matrix.store(columns.into_iter().flatten())
}

/// The lower triangle of a square matrix, with zeros above. The rest of it is not read.
fn load_lower(matrix: Matrix) -> Result<Columns> {
    let read = matrix.reader()?;
    let entry = |row, column| if row >= column { read(row, column) } else { Complex64::ZERO };
    Ok((0..matrix.columns).map(|column| (0..matrix.rows).map(|row| entry(row, column)).collect()).collect())
}

/// `target -= factor * source`.
fn subtract(target: &mut [Complex64], factor: Complex64, source: &[Complex64]) {
    target.iter_mut().zip(source).for_each(|(target, &source)| *target -= factor * source);
}

api!(
    fn cusolverDnCreate(handle: Out<SolverHandle>) -> Result {
        require(!handle.is_null())?;
        driver::ensure_context()?;
        handle.set(lock(&HANDLES).add(Solver { stream: StreamHandle::NULL, determinism: DETERMINISTIC }))
    }

    fn cusolverDnDestroy(handle: SolverHandle) -> Result {
        lock(&HANDLES).remove(handle).map(drop)
    }

    fn cusolverDnSetStream(handle: SolverHandle, stream: StreamHandle) -> Result {
        with(handle, |solver| solver.stream = stream)
    }

    fn cusolverDnGetStream(handle: SolverHandle, stream: Out<StreamHandle>) -> Result {
        with(handle, |solver| stream.set(solver.stream))?
    }

    fn cusolverDnSetDeterministicMode(handle: SolverHandle, mode: u32) -> Result {
        require((1..=2).contains(&mode))?;
        with(handle, |solver| solver.determinism = mode)
    }

    fn cusolverDnGetDeterministicMode(handle: SolverHandle, mode: Out<u32>) -> Result {
        with(handle, |solver| mode.set(solver.determinism))?
    }

    /// The parameters only choose among algorithms, and each routine here has one.
    fn cusolverDnCreateParams(parameters: Out<Handle<()>>) -> Result {
        parameters.set(Handle::fresh())
    }

    #[alias(cusolverDnSetAdvOptions)]
    fn cusolverDnDestroyParams() -> Result {
        Ok(())
    }

    fn cusolverGetVersion(version: Out<i32>) -> Result {
        version.set(1000 * VERSION[0] + 100 * VERSION[1] + VERSION[2])
    }

    fn cusolverGetProperty(property: u32, value: Out<i32>) -> Result {
        value.set(*VERSION.get(property as usize).ok_or(Error::InvalidValue)?)
    }
);
