//! Global memory: the host's allocations, and which of their bytes a launch has touched.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use super::touched::{Touched, coalesce};

use crate::program::Pc;
use crate::race::{BUDGET_BYTES, GlobalRace, History, Overlap, Run, Viewpoint};
use crate::{Host, Limit, Outcome};

const HINTS: usize = 64;

pub struct Global<'a> {
    pub host: &'a dyn Host,
    regions: Vec<Region>,
    by_start: BTreeMap<u64, usize>,
    /// The region that an instruction used last, by the low bits of its place.
    hints: [usize; HINTS],
    /// The races that have not been reported yet.
    pub races: Vec<GlobalRace>,
    /// The bytes that the histories may still take.
    budget: usize,
}

/// An allocation. The host vouches for `len` bytes from `start`.
#[derive(Default)]
struct Region {
    start: u64,
    len: usize,
    reads: Touched,
    writes: Touched,
    atomics: Touched,
    history: History,
}

impl<'a> Global<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self {
            host,
            regions: Vec::new(),
            by_start: BTreeMap::new(),
            hints: [0; HINTS],
            races: Vec::new(),
            budget: BUDGET_BYTES,
        }
    }

    /// The allocation that holds all `len` bytes at `address`, and their offset in it.
    #[inline(always)]
    fn locate(&mut self, pc: Pc, address: u64, len: usize) -> Option<(&mut Region, usize)> {
        self.index(pc, address, len).map(|(index, offset)| (&mut self.regions[index], offset))
    }

    #[inline(always)]
    fn index(&mut self, pc: Pc, address: u64, len: usize) -> Option<(usize, usize)> {
        let mut index = self.hints[pc as usize % HINTS];
        if !self.regions.get(index).is_some_and(|region| region.holds(address)) {
            index = self.search(address)?;
            self.hints[pc as usize % HINTS] = index;
        }
        let region = &self.regions[index];
        let offset = (address - region.start) as usize;
        (len <= region.len - offset).then_some((index, offset))
    }

    /// Looks for races of an access that is about to be made. A store passes what it will write.
    #[inline(always)]
    pub fn watch(&mut self, run: Run, stored: Option<&[u8]>, view: &Viewpoint<'_>) {
        let Some((index, offset)) = self.index(run.event.pc, run.address, run.len()) else { return };
        let region = &mut self.regions[index];
        let (some_read, all_read) = region.reads.overlap(offset, run.len());
        let overlap = Overlap { some_read, all_read, some_written: region.writes.overlap(offset, run.len()).0 };
        if !region.history.list(run, overlap, view, &mut self.budget) {
            let size = usize::from(run.size);
            // SAFETY: the bytes lie in an allocation.
            let old = |at: usize| unsafe { (run.address as *const u8).add(at).read() };
            let repeats =
                |lane: usize| stored.is_some_and(|new| (lane * size..(lane + 1) * size).all(|at| new[at] == old(at)));
            self.races.extend(region.history.check(region.start, run, repeats, view, &mut self.budget));
        }
    }

    /// An aligned word, which does not count as read.
    pub fn peek(&mut self, address: u64) -> Option<u32> {
        // SAFETY: the word lies in an allocation.
        self.index(0, address, size_of::<u32>()).map(|_| unsafe { (address as *const u32).read_unaligned() })
    }

    /// The start of the allocation that a stray access was most likely meant for, of those that the launch has touched.
    pub fn nearest(&self, address: u64) -> Option<u64> {
        let distance =
            |region: &&Region| address.abs_diff(address.clamp(region.start, region.start + region.len as u64));
        self.regions.iter().min_by_key(distance).map(|region| region.start)
    }

    #[cold]
    fn search(&mut self, address: u64) -> Option<usize> {
        let known = self.by_start.range(..=address).next_back().map(|(_, &index)| index);
        known.filter(|&index| self.regions[index].holds(address)).or_else(|| {
            let bytes = self.host.allocation(address).filter(|bytes| bytes.contains(&address))?;
            let len = usize::try_from(bytes.end - bytes.start).ok()?;
            self.by_start.insert(bytes.start, self.regions.len());
            self.regions.push(Region { start: bytes.start, len, ..Region::default() });
            Some(self.regions.len() - 1)
        })
    }

    pub fn holds(&mut self, address: u64) -> bool {
        self.locate(0, address, 1).is_some()
    }

    /// Fills `bytes`, which must not be empty, or says that they are out of bounds.
    #[inline(always)]
    pub fn read(&mut self, pc: Pc, address: u64, bytes: &mut [u8]) -> bool {
        let Some((region, offset)) = self.locate(pc, address, bytes.len()) else { return false };
        region.reads.insert(offset, bytes.len());
        // SAFETY: the bytes lie in an allocation, to which there is no reference.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(address as *const u8, bytes.len()) };
        true
    }

    #[inline(always)]
    pub fn write(&mut self, pc: Pc, address: u64, bytes: &[u8]) -> bool {
        let Some((region, offset)) = self.locate(pc, address, bytes.len()) else { return false };
        region.writes.insert(offset, bytes.len());
        // SAFETY: as in `read`.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping(address as *mut u8, bytes.len()) };
        true
    }

    /// Changes an aligned number of 2, 4 or 8 bytes atomically, even for other threads, and returns its old value.
    pub fn update(&mut self, pc: Pc, address: u64, size: usize, update: impl Fn(u64) -> u64) -> Option<u64> {
        let (region, offset) = self.locate(pc, address, size).filter(|_| address.is_multiple_of(size as u64))?;
        region.atomics.insert(offset, size);
        macro_rules! update {
            ($atomic:ty) => {{
                // SAFETY: the number is aligned, and lies in an allocation.
                let atomic = unsafe { <$atomic>::from_ptr(address as *mut _) };
                atomic.fetch_update(SeqCst, SeqCst, |old| Some(update(old.into()) as _)).ok().map(u64::from)
            }};
        }
        match size {
            2 => update!(AtomicU16),
            4 => update!(AtomicU32),
            8 => update!(AtomicU64),
            _ => None,
        }
    }

    /// Frees an allocation for a kernel.
    pub fn free(&mut self, address: u64) {
        if let Some(index) = self.by_start.remove(&address) {
            self.regions[index].len = 0;
        }
        self.host.free(address);
    }

    /// Fills in the bytes that were touched, but for those of the allocation at `hidden`.
    pub fn report(&self, hidden: u64, outcome: &mut Outcome) {
        let collect = |touched: fn(&Region) -> &Touched| {
            let regions = self.regions.iter().filter(|region| region.start != hidden);
            let mut ranges: Vec<_> = regions.flat_map(|region| touched(region).ranges(region.start)).collect();
            // Only memory that was freed and allocated again can overlap.
            coalesce(&mut ranges, |end, start| start < end);
            ranges
        };
        outcome
            .limits
            .extend(self.regions.iter().any(|region| region.history.is_incomplete()).then_some(Limit::History));
        outcome.reads = collect(|region| &region.reads);
        outcome.writes = collect(|region| &region.writes);
        outcome.atomics = collect(|region| &region.atomics);
    }
}

impl Region {
    #[inline(always)]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len as u64
    }
}
