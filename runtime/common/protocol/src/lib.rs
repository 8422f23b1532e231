//! What the separately built parts of the inflight runtime say to each other.
//!
//! The launcher, the shim, the simulator and an annotated program are four binaries. This crate holds the data that
//! crosses between them, the names of the rules, and the one type for sets of bytes.

pub mod annotations;
#[cfg(feature = "records")]
pub mod bounds;
#[cfg(feature = "records")]
pub mod log;
pub mod observer;
#[cfg(feature = "records")]
pub mod options;
#[cfg(feature = "records")]
pub mod race;
mod rule;
mod span;
pub mod threads;
#[cfg(feature = "records")]
pub mod trace;
#[cfg(feature = "records")]
pub mod window;

pub use rule::Rule;
pub use span::Span;

/// The source of [`threads`].
pub const THREADS_INTERFACE: &str = include_str!("threads.rs");
