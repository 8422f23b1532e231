//! A block's shared memory.

use super::within;
use crate::address;
use crate::lanes::{self, LANES, Mask};
use crate::race::{Clocks, Copies, Event, Shadow};
use crate::simd;

pub struct Shared {
    variables: Vec<Variable>,
    pub clocks: Clocks,
    pub copies: Copies,
    /// The races that have not been reported yet.
    pub races: Vec<SharedRace>,
}

struct Variable {
    bytes: Box<[u8]>,
    shadow: Shadow,
}

pub struct SharedRace {
    pub address: u64,
    pub len: usize,
    pub earlier: Event,
    pub later: Event,
}

impl Shared {
    pub fn new(sizes: impl Iterator<Item = usize>, warps: usize) -> Self {
        let variables = sizes.map(|size| Variable { bytes: vec![0; size].into(), shadow: Shadow::new(size) }).collect();
        Self { variables, clocks: Clocks::new(warps), copies: Copies::default(), races: Vec::new() }
    }

    /// Prepares for the next block. Its memory is zero, so that no result depends on the block before.
    pub fn start_block(&mut self) {
        self.variables.iter_mut().for_each(|variable| variable.bytes.fill(0));
        self.copies = Copies::default();
        self.synchronize();
    }

    /// Orders all accesses so far before all later ones.
    pub fn synchronize(&mut self) {
        self.clocks.synchronize_block();
        self.variables.iter_mut().for_each(|variable| variable.shadow.start_epoch());
    }

    /// A copy's write lasts until its thread has waited for it.
    pub fn finish_copies(&mut self, thread: u16, newest: usize) {
        for (word, event) in self.copies.wait(thread, newest) {
            self.access(word.into(), size_of::<u32>(), event, None);
        }
    }

    /// All bytes of the variable at `address`, and the offset in them.
    pub fn variable(&self, address: u64) -> (&[u8], u64) {
        let (index, offset) = address::in_shared(address);
        (self.variables.get(index).map_or(&[], |variable| &variable.bytes), offset)
    }

    pub fn may_hide_race(&self) -> bool {
        self.variables.iter().any(|variable| variable.shadow.may_hide_race)
    }

    pub fn holds(&self, address: u64) -> bool {
        let (bytes, offset) = self.variable(address);
        offset < bytes.len() as u64
    }

    /// Checks an access for races and returns its bytes, unless they are out of bounds. A store passes what it
    /// is about to write.
    #[inline(always)]
    pub fn access(&mut self, address: u64, len: usize, event: Event, stored: Option<&[u8]>) -> Option<&mut [u8]> {
        let (index, offset) = address::in_shared(address);
        let variable = self.variables.get_mut(index)?;
        let range = within(offset, len, variable.bytes.len())?;
        let bytes = &mut variable.bytes[range.clone()];
        let repeats = stored.is_some_and(|stored| stored == bytes);
        let copy = if self.copies.is_empty() { None } else { self.copies.to(address as u32, len) };
        if let Some(earlier) = copy.or(variable.shadow.record(range, event, repeats, &self.clocks)) {
            self.races.push(SharedRace { address, len, earlier, later: event });
        }
        Some(bytes)
    }

    /// Does a whole warp's load from short addresses, if that is aligned, within one variable, and away from what has
    /// been written since the last barrier. `event` is that of lane 0.
    #[inline(always)]
    pub fn gather<const N: usize>(
        &mut self,
        at: &mut [u32; LANES],
        mask: Mask,
        event: Event,
        to: &mut [[u8; N]; LANES],
    ) -> bool {
        let first = at[lanes::first(mask)];
        let (index, _) = address::in_shared(first.into());
        let Some(variable) = self.variables.get_mut(index) else { return false };
        lanes::each(!mask).for_each(|lane| at[lane] = first);
        if !self.copies.is_empty() && at.iter().any(|&address| self.copies.to(address, N).is_some()) {
            return false;
        }
        let [low, high, bits] = rebase(at, address::of_shared(index));
        let hull = low as usize..high as usize + N;
        let fits = bits.is_multiple_of(N as u32) && hull.end <= variable.bytes.len();
        if !(fits && variable.shadow.put_off(at, N, hull, mask, event, &self.clocks)) {
            return false;
        }
        let elements = variable.bytes.as_chunks().0;
        for lane in 0..LANES {
            to[lane] = elements[at[lane] as usize / N];
        }
        true
    }
}

/// Turns addresses into offsets, and gives the least, the greatest and the bits that any has.
#[inline(never)]
fn rebase(at: &mut [u32; LANES], start: u32) -> [u32; 3] {
    simd::run(
        #[inline(always)]
        || {
            let (mut low, mut high, mut bits) = (u32::MAX, 0, 0);
            for address in at {
                *address = address.wrapping_sub(start);
                (low, high, bits) = (low.min(*address), high.max(*address), bits | *address);
            }
            [low, high, bits]
        },
    )
}
