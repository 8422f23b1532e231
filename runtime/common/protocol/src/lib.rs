//! What the separately built parts of the inflight runtime say to each other.
//!
//! The launcher, the shim, the simulator and an annotated program are four binaries. This crate holds the data that
//! crosses between them, and the names of the rules.

pub mod annotations;
#[cfg(feature = "records")]
pub mod log;
pub mod observer;
#[cfg(feature = "records")]
pub mod options;
#[cfg(feature = "records")]
pub mod race;
mod rule;
#[cfg(feature = "records")]
pub mod window;

pub use rule::Rule;
