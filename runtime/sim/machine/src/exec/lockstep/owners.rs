//! Which thread has touched each part of a memory.

use super::shape::Shape;
use super::{Result, Stop, ensure};
use crate::simd;

/// A cell holds the name of the first thread that touched it, and below that these flags.
const WRITTEN: u32 = 1;
const SHARED: u32 = 2;
const STATE_BITS: u32 = 2;
/// Threads are named by numbers below this.
pub const NAMES: u32 = 1 << (32 - STATE_BITS);
/// A larger memory is left to the run by warps, whose shadow has pages.
const MAX_CELLS: usize = 1 << 28;

pub struct Owners {
    /// The memory's generic address.
    start: u64,
    /// A cell stands for `1 << shift` bytes.
    shift: u32,
    cells: Vec<u32>,
}

/// The names of a block's threads.
#[derive(Clone, Copy)]
pub struct Names {
    /// That of thread 0.
    pub first: u32,
    /// What threads with lower names did is over.
    pub oldest: u32,
}

impl Owners {
    #[cold]
    pub fn new(start: u64, len: usize, cell: usize) -> Result<Self> {
        ensure(len / cell <= MAX_CELLS)?;
        Ok(Self { start, shift: cell.ilog2(), cells: vec![0; len / cell] })
    }

    /// Notes an access whose hull starts at `offset`. Fails if a cell is then written, and touched by two threads.
    #[inline(never)]
    pub fn claim(&mut self, shape: &Shape, offset: usize, stores: bool, names: Names) -> Result {
        let smaller_cells = Stop::Watch { start: self.start, cell: shape.size };
        let per_thread = shape.size.ilog2().checked_sub(self.shift).ok_or(smaller_cells)?;
        let (oldest, state) = (names.oldest << STATE_BITS, if stores { WRITTEN } else { 0 });
        let mut is_contested = false;
        simd::run(
            #[inline(always)]
            || {
                for (offset, run) in shape.placed(offset) {
                    let cells = &mut self.cells[offset >> self.shift..][..run.len() >> self.shift];
                    let first = names.first + run.threads().start as u32;
                    let state = state | if run.repeats(shape.size) { SHARED } else { 0 };
                    let mut states = 0;
                    for (index, cell) in cells.iter_mut().enumerate() {
                        let own = (first + (index as u32 >> per_thread)) << STATE_BITS;
                        let old = if *cell < oldest { own } else { *cell };
                        *cell = old | state | if (old ^ own) >> STATE_BITS == 0 { 0 } else { SHARED };
                        states |= *cell & *cell >> 1;
                    }
                    is_contested |= states & WRITTEN != 0;
                }
            },
        );
        ensure(!is_contested)
    }
}
