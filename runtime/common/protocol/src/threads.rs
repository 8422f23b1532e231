//! What a program that is built for threads tells the shim.
//!
//! The compiler turns that program's atomics, loads and stores into calls of a small object, which passes them on. This
//! file is also compiled into that object, so it uses nothing but `core`.

use core::ffi::{CStr, c_int, c_void};

/// The shim's [`Connect`]. The number goes up with any change to this file.
pub const CONNECT: &CStr = c"inflight_threads_1";

/// Gives null if the threads are to share one timeline.
pub type Connect = unsafe extern "C" fn() -> *const Hooks;

pub type Start = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
pub type Create = unsafe extern "C" fn(*mut usize, *const c_void, Start, *mut c_void) -> c_int;

pub const FILTER_LEN: usize = 1 << 24;

/// The place of an address in [`Hooks::filter`].
pub const fn filter_index(address: usize) -> usize {
    (address >> 12) % FILTER_LEN
}

/// When the reader of an atomic comes to know what its writers knew.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Acquire {
    Now,
    /// A relaxed load. It is enough for a flag or a counter, but not for the index of a lock-free queue.
    UnlessSwapped,
    AtFence,
}

#[repr(C)]
pub struct Hooks {
    /// Gives [`FILTER_LEN`] bytes, which are zero for the pages that no stream can reach.
    pub filter: extern "C" fn() -> *const u8,
    /// A plain access is about to be made.
    pub touch: extern "C" fn(address: usize, len: usize, writes: bool),
    /// An atomic is about to be written, perhaps by a compare-and-swap.
    pub release: extern "C" fn(address: usize, is_swap: bool),
    /// An atomic has been read.
    pub acquire: extern "C" fn(address: usize, when: Acquire),
    pub fence: extern "C" fn(),
    /// Precompiled code is about to use the atomics in these bytes. The result is for `leave`.
    pub enter: extern "C" fn(address: usize, len: usize) -> usize,
    pub leave: extern "C" fn(entered: usize),
    /// Takes the place of `pthread_create`. Only a thread that starts between `enter` and `leave` is followed.
    pub create: unsafe extern "C" fn(Create, *mut usize, *const c_void, Start, *mut c_void) -> c_int,
    /// C or C++ code is about to take a lock, so it may have atomics of its own too.
    pub foreign_lock: extern "C" fn(),
}
