//! A CUDA driver on the CPU, with cuBLAS, cuBLASLt, cuFFT, cuRAND, cuSOLVER, cuSPARSE and NCCL.
//!
//! The launcher links this one library under all their names. An entry point checks its arguments and turns the call
//! into a piece of [`schedule::Work`]. [`driver`] works out what that must wait for, and [`schedule`] runs it: at once,
//! or under `--provoke` only when something needs it. Device memory is host memory ([`memory`]).
//!
//! Locks are taken in this order: a library's table, the driver, the scheduler or the memory map. None is held while
//! work runs or a thread waits.

mod blas;
mod driver;
mod element;
mod error;
mod ffi;
mod fft;
mod handle;
mod memory;
mod nccl;
mod observer;
mod random;
mod schedule;
mod solver;
mod sparse;
mod status;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use inflight_protocol::options::Options;

/// Outside a checked run the defaults apply. Options that do not parse are the shim's to report.
static OPTIONS: LazyLock<Options> = LazyLock::new(|| Options::from_env().and_then(Result::ok).unwrap_or_default());

/// A panic has been reported where it was caught, so later calls carry on.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
