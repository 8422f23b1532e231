//! `cargo inflight`: finds buffers that are used while a CUDA stream or an MPI request still has them in flight.
//!
//! This crate turns flags and a cargo workspace into calls of the lint and the launcher, and joins what the two find.
//! It knows nothing of syntax trees or clocks.

mod args;
mod cargo;
mod commands;
mod config;
mod files;
mod fix;
mod join;
mod lint;
mod output;
mod policy;
mod project;
mod runs;
mod session;
mod shell;

/// Parsing and the flow analysis spend a fifth of their time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    commands::main().into()
}
