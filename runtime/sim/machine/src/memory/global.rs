//! Global memory: the host's allocations, and which of their bytes a launch has touched.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use super::{Region, Regions, Touched, coalesce};
use crate::program::Pc;
use crate::race::{BUDGET_BYTES, GlobalRace, History, LaneRun, Overlap, Viewpoint};
use crate::{Host, Limit, Outcome};

pub struct Global<'a> {
    regions: Regions<'a, Notes>,
    /// The races that have not been reported yet.
    pub races: Vec<GlobalRace>,
    /// The bytes that the histories may still take.
    budget: usize,
}

#[derive(Default)]
struct Notes {
    reads: Touched,
    writes: Touched,
    atomics: Touched,
    history: History,
}

/// What an access moves.
pub enum Bytes<'a> {
    Load(&'a mut [u8]),
    Store(&'a [u8]),
    None,
}

impl<'a> Global<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { regions: Regions::new(host), races: Vec::new(), budget: BUDGET_BYTES }
    }

    pub fn host(&self) -> &'a dyn Host {
        self.regions.host
    }

    /// Looks for races of an access and makes it, or says that it is out of bounds. It has as many bytes as its run.
    #[inline(always)]
    pub fn access(&mut self, run: LaneRun, bytes: Bytes<'_>, view: &Viewpoint<'_>) -> bool {
        let (memory, len) = (run.address as *mut u8, run.len());
        let Some((index, offset)) = self.regions.index(run.event.pc, run.address, len) else { return false };
        let region = &mut self.regions.all[index];
        let (start, notes) = (region.start(), &mut region.notes);
        let (some_read, all_read) = notes.reads.overlap(offset, len);
        let overlap = Overlap { some_read, all_read, some_written: notes.writes.overlap(offset, len).0 };
        if !notes.history.list(run, overlap, view, &mut self.budget) {
            let size = usize::from(run.size);
            // SAFETY: the bytes lie in an allocation.
            let old = |at: usize| unsafe { memory.add(at).read() };
            let repeats = |lane: usize| match bytes {
                Bytes::Store(new) => (lane * size..(lane + 1) * size).all(|at| new[at] == old(at)),
                _ => false,
            };
            self.races.extend(notes.history.check(start, run, repeats, view, &mut self.budget));
        }
        match bytes {
            Bytes::Load(to) => {
                notes.reads.insert(offset, len);
                // SAFETY: the bytes lie in an allocation, to which there is no reference.
                unsafe { to[..len].as_mut_ptr().copy_from_nonoverlapping(memory, len) };
            }
            Bytes::Store(from) => {
                notes.writes.insert(offset, len);
                // SAFETY: the same.
                unsafe { from[..len].as_ptr().copy_to_nonoverlapping(memory, len) };
            }
            Bytes::None => {}
        }
        true
    }

    /// A write that is no thread's. It is dropped if it is out of bounds.
    pub fn initialize(&mut self, address: u64, bytes: &[u8]) {
        if self.regions.index(0, address, bytes.len()).is_some() {
            // SAFETY: the bytes lie in an allocation, to which there is no reference.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(address as *mut u8, bytes.len()) };
        }
    }

    /// An aligned word, which does not count as read.
    pub fn peek(&mut self, address: u64) -> Option<u32> {
        // SAFETY: the word lies in an allocation.
        self.regions.index(0, address, size_of::<u32>()).map(|_| unsafe { (address as *const u32).read_unaligned() })
    }

    /// The start of the allocation that a stray access was most likely meant for, of those that the launch has touched.
    pub fn nearest(&self, address: u64) -> Option<u64> {
        let distance = |region: &&Region<Notes>| {
            address.abs_diff(address.clamp(region.start(), region.start() + region.len() as u64))
        };
        self.regions.all.iter().min_by_key(distance).map(Region::start)
    }

    pub fn holds(&mut self, address: u64) -> bool {
        self.regions.index(0, address, 1).is_some()
    }

    /// Changes an aligned number of 2, 4 or 8 bytes atomically, even for other threads, and returns its old value.
    pub fn update(&mut self, pc: Pc, address: u64, size: usize, update: impl Fn(u64) -> u64) -> Option<u64> {
        let (index, offset) = self.regions.index(pc, address, size).filter(|_| address.is_multiple_of(size as u64))?;
        self.regions.all[index].notes.atomics.insert(offset, size);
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
        self.regions.free(address);
    }

    /// Fills in the bytes that were touched, but for those of the allocation at `hidden`.
    pub fn report(&self, hidden: u64, outcome: &mut Outcome) {
        let collect = |touched: fn(&Notes) -> &Touched| {
            let regions = self.regions.all.iter().filter(|region| region.start() != hidden);
            let mut ranges: Vec<_> = regions.flat_map(|region| touched(&region.notes).ranges(region.start())).collect();
            // Only memory that was freed and allocated again can overlap.
            coalesce(&mut ranges, |end, start| start < end);
            ranges
        };
        outcome.limits.extend(
            self.regions.all.iter().any(|region| region.notes.history.is_incomplete()).then_some(Limit::History),
        );
        outcome.reads = collect(|notes| &notes.reads);
        for region in &self.regions.all {
            outcome.may_hide_race |= region.notes.history.may_hide_race;
            // Memory that the host can write holds no pattern.
            outcome.may_hide_unwritten |= !region.notes.reads.is_empty() && !self.host().is_device_only(region.start());
        }
        outcome.writes = collect(|notes| &notes.writes);
        outcome.atomics = collect(|notes| &notes.atomics);
    }
}
