//! Counts how often a site replaces pinned memory that MPI has used.

use rustc_hash::FxHashMap;

use crate::{Block, Memory, Site};

/// A block is churn once it is the second replacement in a line.
pub(crate) const ROUNDS: u32 = 2;

/// How many freed blocks of one site wait for a replacement.
const MAX_FREED: usize = 64;

struct Freed {
    size: u64,
    round: u32,
}

#[derive(Default)]
pub(crate) struct Churn(FxHashMap<Site, Vec<Freed>>);

impl Churn {
    pub fn freed<T>(&mut self, block: &Block<T>) {
        if block.memory == Memory::Pinned && block.is_used_by_mpi() {
            let freed = self.0.entry(block.allocated.site).or_default();
            if freed.len() == MAX_FREED {
                freed.remove(0);
            }
            freed.push(Freed { size: block.size(), round: block.round });
        }
    }

    /// Finds the block that `block` replaces. Returns whether that makes it churn; a buffer that grows never does.
    pub fn first_used<T>(&mut self, block: &mut Block<T>) -> bool {
        let Some(freed) = self.0.get_mut(&block.allocated.site) else { return false };
        let size = block.size();
        let likeliest = (0..freed.len()).min_by_key(|&index| {
            let earlier = freed[index].size;
            (earlier > size, earlier.abs_diff(size))
        });
        let Some(earlier) = likeliest.map(|index| freed.remove(index)) else { return false };
        let grew = earlier.size < size;
        block.round = earlier.round + u32::from(!grew);
        !grew && block.round >= ROUNDS
    }
}
