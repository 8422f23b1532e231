//! Works out which bytes a kernel launch touches, from its PTX, its dimensions and its arguments.
//!
//! A kernel is first cut down to the integer arithmetic behind its addresses. At a launch that slice runs once for all
//! threads together, on values that are affine in the thread's coordinates. A guard, a division or a loop splits the
//! set of threads only as far as it must, so the result is exact and its cost does not grow with the grid. Whatever
//! depends on the contents of memory is a guess, which contains the truth and says why it is one.
//!
//! Of a kernel without PTX, [`MachineCode`] tells at least the direction of each pointer.

mod affine;
mod analysis;
mod graph;
mod live;
mod lower;
mod machine;
mod origins;
mod program;
mod runs;
mod slice;
mod threads;
mod value;
mod walk;

use std::sync::Arc;

pub use analysis::Analysis;
pub use inflight_protocol::Span;
pub use machine::{MachineCode, PointerUse};

/// One launch of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The arguments, packed as the PTX lays them out.
    pub params: &'a [u8],
}

/// Memory that a launch touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touched {
    pub mode: Direction,
    pub extent: Extent,
    /// Why the launch may touch less than this.
    pub guess: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    Bytes(Span),
    /// Anywhere in the allocation that holds this address, if there is one.
    Allocation(u64),
    /// The module variable of this name.
    Variable(Arc<str>),
}

/// The little-endian number in `size` bytes of the parameters.
#[inline]
fn read_param(params: &[u8], offset: usize, size: usize) -> Option<u64> {
    let mut word = [0; 8];
    word.get_mut(..size)?.copy_from_slice(params.get(offset..offset.checked_add(size)?)?);
    Some(u64::from_le_bytes(word))
}
