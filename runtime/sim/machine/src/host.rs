//! What the machine needs from the driver around it.

#![allow(unsafe_code)]

use std::ops::Range;

/// What memory is allocated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A `__device__` or `__constant__` variable.
    Variable,
    /// A `__managed__` variable.
    Managed,
    /// A kernel's call of `malloc`.
    Heap,
}

/// The owner of global memory.
///
/// # Safety
///
/// Every range that [`allocation`](Self::allocation) returns must be readable and writable memory of this process, to
/// which no Rust reference exists, until the call into the machine that asked for it returns.
pub unsafe trait Host: Sync {
    /// The allocation that holds `address`. Asked about once for each allocation that a launch touches.
    fn allocation(&self, address: u64) -> Option<Range<u64>>;

    /// Whether the host's own code cannot reach the allocation at `start`. Only such memory is used by other threads
    /// than the caller's, and may have a write undone.
    fn is_device_only(&self, _start: u64) -> bool {
        true
    }

    /// How many threads may work on one launch.
    fn cores(&self) -> usize {
        1
    }

    /// Must call `attempt` once. If that gives false its work is undone, and the launch is run in another way.
    fn attempt(&self, attempt: &mut dyn FnMut() -> bool) {
        attempt();
    }

    /// Makes a new allocation, aligned to 256 bytes. It need not be zeroed.
    fn allocate(&self, len: u64, purpose: Purpose) -> Option<u64>;

    /// Frees what [`allocate`](Self::allocate) returned. A kernel may pass any address.
    fn free(&self, address: u64);

    /// Called again and again while every thread of a launch polls memory that only someone else can change. This is
    /// the place to sleep, or to run other streams. `false` ends the launch with a deadlock.
    fn keep_waiting(&self) -> bool;

    /// What each byte of [unwritten](crate::UNWRITTEN) memory is to a thread that does more than move it.
    fn unwritten_byte(&self) -> u8 {
        0
    }
}
