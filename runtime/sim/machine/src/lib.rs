//! Runs PTX on the CPU, and says exactly what it did.
//!
//! A [`Module`] is loaded into memory that a [`Host`] provides. Each of its [`Kernel`]s is decoded once, and then runs
//! in lockstep on all cores or, if that cannot show it to be free of faults, a warp at a time. The [`Outcome`] holds
//! the bytes of global memory that a launch touched, its races, and its accesses out of bounds or of unwritten memory.
//! Device addresses are addresses of this process.

mod address;
mod cores;
mod decode;
mod exec;
mod host;
mod kernel;
mod lanes;
mod math;
mod memory;
mod modifiers;
mod module;
mod outcome;
mod program;
mod race;
mod registers;
mod simd;
mod unwritten;

pub use host::{Host, Purpose};
pub use kernel::{Kernel, Launch, MAX_LOCAL_BYTES, MAX_SHARED_BYTES, Param};
pub use math::soft::{Format, Rounding};
pub use memory::overlap;
pub use module::{LoadError, Module, Variable};
pub use outcome::{Failure, FailureKind, Fault, FaultKind, Limit, Outcome, Place, ThreadAccess};
pub use unwritten::{UNWRITTEN, is_unwritten};
