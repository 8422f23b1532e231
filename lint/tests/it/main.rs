//! The command line, tried as a user would.

mod adoption;
mod check;
mod fixes;
mod harness;
#[cfg(target_os = "linux")]
mod nvcc;
#[cfg(target_os = "linux")]
mod passes;
#[cfg(target_os = "linux")]
mod runs;
mod selection;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod threads;
mod usage;
