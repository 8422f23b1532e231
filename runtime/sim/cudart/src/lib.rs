//! The CUDA runtime API, for programs that run on the simulator.
//!
//! NVIDIA's `libcudart` needs private tables of its own driver, so this library is preloaded in its place. It knows the
//! simulator by the public driver API alone, which it looks up as any program does. So the shim sees each of its calls,
//! as it sees those of NVIDIA's runtime on a GPU. [`linked`] leads a static runtime's functions here as well.

#![cfg(target_os = "linux")]

mod code;
mod device;
mod driver;
mod entry;
mod error;
mod forwarded;
mod graph;
mod launch;
mod linked;
mod memory;
mod unsupported;
