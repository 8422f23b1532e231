//! The allocations of global memory that a launch has come upon, each with what is noted about it.

use std::collections::BTreeMap;

use crate::Host;
use crate::program::Pc;

const HINTS: usize = 64;

pub struct Regions<'a, T> {
    pub host: &'a dyn Host,
    pub all: Vec<Region<T>>,
    by_start: BTreeMap<u64, usize>,
    /// The region that an instruction used last, by the low bits of its place.
    hints: [usize; HINTS],
}

/// An allocation. The host vouches for `len` bytes from `start`.
pub struct Region<T> {
    start: u64,
    len: usize,
    pub notes: T,
}

impl<'a, T: Default> Regions<'a, T> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, all: Vec::new(), by_start: BTreeMap::new(), hints: [0; HINTS] }
    }

    /// The index of the allocation that holds all `len` bytes at `address`, and their offset in it.
    #[inline(always)]
    pub fn index(&mut self, pc: Pc, address: u64, len: usize) -> Option<(usize, usize)> {
        let mut index = self.hints[pc as usize % HINTS];
        if !self.all.get(index).is_some_and(|region| region.holds(address)) {
            index = self.search(address)?;
            self.hints[pc as usize % HINTS] = index;
        }
        let region = &self.all[index];
        let offset = (address - region.start) as usize;
        (len <= region.len - offset).then_some((index, offset))
    }

    #[cold]
    fn search(&mut self, address: u64) -> Option<usize> {
        let known = self.by_start.range(..=address).next_back().map(|(_, &index)| index);
        known.filter(|&index| self.all[index].holds(address)).or_else(|| {
            let bytes = self.host.allocation(address).filter(|bytes| bytes.contains(&address))?;
            let len = usize::try_from(bytes.end - bytes.start).ok()?;
            self.by_start.insert(bytes.start, self.all.len());
            self.all.push(Region { start: bytes.start, len, notes: T::default() });
            Some(self.all.len() - 1)
        })
    }

    /// Frees an allocation for a kernel. Its notes stay.
    pub fn free(&mut self, address: u64) {
        if let Some(index) = self.by_start.remove(&address) {
            self.all[index].len = 0;
        }
        self.host.free(address);
    }
}

impl<T> Region<T> {
    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.start
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len as u64
    }
}
