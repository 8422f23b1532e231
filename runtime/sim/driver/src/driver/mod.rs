//! The driver API: one module for each family of calls, over one shared state.

mod allocate;
mod attributes;
mod capture;
mod context;
mod copy;
mod device;
mod entry;
mod event;
mod fill;
mod forecast;
mod function;
mod graph;
mod host;
mod image;
mod ipc;
mod launch;
mod library;
mod module;
mod occupancy;
mod order;
mod pointer;
mod pool;
mod stream;
pub mod transfer;
mod unsupported;

use std::sync::{Mutex, MutexGuard, OnceLock};

use self::{
    capture::Capture,
    context::Context,
    device::Device,
    event::Event,
    function::Function,
    graph::{Executable, Graph},
    library::{Kernel, Library},
    module::Module,
    pool::Pool,
    stream::Stream,
};
pub use self::{
    context::drain_current,
    order::{submit, submit_and_wait, submit_joined, synchronize},
    stream::{StreamHandle, guard_per_thread},
};
use crate::{
    error::{Error, Result},
    handle::{Handle, Table},
    lock,
    memory::Owner,
    schedule,
};

/// The CUDA release that the simulator stands for.
pub const VERSION: i32 = 13_000;

#[derive(Default)]
struct Driver {
    devices: Vec<Device>,
    contexts: Table<Context>,
    streams: Table<Stream>,
    events: Table<Event>,
    pools: Table<Pool>,
    modules: Table<Module>,
    functions: Table<Function>,
    libraries: Table<Library>,
    kernels: Table<Kernel>,
    captures: Table<Capture>,
    graphs: Table<Graph>,
    executables: Table<Executable>,
}

/// Set by `cuInit`.
static DRIVER: OnceLock<Mutex<Driver>> = OnceLock::new();

fn driver() -> Result<MutexGuard<'static, Driver>> {
    DRIVER.get().map(lock).ok_or(Error::NotInitialized)
}

/// For calls that enqueue: what has become due runs once the lock is free.
fn enqueuing<T>(call: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    let result = call(&mut *driver()?);
    schedule::advance();
    result
}

/// Whose memory would be if this thread allocated it now.
pub fn current_owner() -> Result<Owner> {
    let driver = driver()?;
    driver.owner(driver.current()?)
}

/// Initializes the driver and binds the first device if the thread has no context, as the CUDA runtime does for the
/// libraries.
pub fn ensure_context() -> Result {
    device::initialize();
    context::bind_first_device()
}

/// Starts a device's primary context, as the CUDA runtime does for the libraries.
pub fn primary_owner(device: i32) -> Result<Owner> {
    device::initialize();
    let mut driver = driver()?;
    let context = driver.retain_primary(device::ordinal(device)?);
    driver.owner(context)
}

/// Gives the failure of the owner's context, if there was one.
pub fn check_context(owner: Owner) -> Result {
    driver()?.context(Handle::from_raw(owner.context))?.check()
}

/// Resolves a stream, where a default stream is that of the owner's context.
pub fn stream_of(owner: Owner, stream: StreamHandle) -> Result<StreamHandle> {
    context::within(Handle::from_raw(owner.context), || driver()?.resolve(stream))
}
