//! Reads and writes of the program's memory by address.
//!
//! Callers pass ranges that lie in an allocation, which is never unmapped, or host memory that the program gave to the
//! call. A racy program may touch the same bytes meanwhile; as on a GPU, it then gets any mix of old and new values.

#![allow(unsafe_code)]

use std::{
    ptr,
    sync::atomic::{AtomicU64, Ordering},
};

pub fn copy(to: u64, from: u64, len: u64) {
    // SAFETY: see the module's header.
    unsafe { ptr::copy(from as *const u8, to as *mut u8, len as usize) }
}

pub fn load<T: Copy>(address: u64) -> T {
    // SAFETY: see the module's header. `T` is a number or an array of them.
    unsafe { (address as *const T).read_unaligned() }
}

pub fn store<T: Copy>(address: u64, value: T) {
    // SAFETY: see the module's header.
    unsafe { (address as *mut T).write_unaligned(value) }
}

/// Raises a counter to at least `least`, and gives its value.
pub fn counter(address: u64, least: u64) -> u64 {
    // SAFETY: see the module's header. The address is aligned.
    unsafe { AtomicU64::from_ptr(address as *mut u64) }.fetch_max(least, Ordering::SeqCst).max(least)
}

pub fn append(bytes: &mut Vec<u8>, from: u64, len: u64) {
    if len > 0 {
        // SAFETY: see the module's header.
        bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(from as *const u8, len as usize) });
    }
}

pub fn write(to: u64, bytes: &[u8]) {
    copy(to, bytes.as_ptr() as u64, bytes.len() as u64);
}

/// Repeats `pattern` over `len` bytes, a multiple of its length.
pub fn fill(to: u64, pattern: &[u8], len: u64) {
    if pattern.iter().all(|&byte| byte == pattern[0]) {
        // SAFETY: see the module's header.
        unsafe { ptr::write_bytes(to as *mut u8, pattern[0], len as usize) }
    } else if len > 0 {
        write(to, pattern);
        let mut filled = pattern.len() as u64;
        while filled < len {
            let step = filled.min(len - filled);
            copy(to + filled, to, step);
            filled += step;
        }
    }
}
