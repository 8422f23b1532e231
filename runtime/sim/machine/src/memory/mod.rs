//! The memories of a launch, each of which checks its own bounds.

mod global;
mod regions;
mod shared;
mod stack;
mod touched;

use std::ops::Range;

pub use global::{Bytes, Global};
pub use regions::{Region, Regions};
pub use shared::Shared;
pub use stack::{Frame, Stack};
pub use touched::{Touched, coalesce, overlap};

/// The indices of `len` bytes at `offset`, if they are within `size`.
#[inline(always)]
pub fn within(offset: u64, len: usize, size: usize) -> Option<Range<usize>> {
    let start = usize::try_from(offset).ok()?;
    let end = start.checked_add(len)?;
    (end <= size).then_some(start..end)
}

/// The number in up to 8 bytes.
#[inline(always)]
pub fn from_bytes(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}
