//! One worker's accesses to global memory.
//!
//! Most allocations are only read, or have each byte written once and none of those read. The sets of their bytes show
//! that afterwards. Only the others need owners.
//!
//! Once every load has shown where it goes, and no allocation is both read and written, stores are not backed up any
//! more: a second run would store the same values again, and read none of them.

use std::ops::Range;
use std::sync::Arc;

use super::attempt::Attempt;
use super::backup::Backup;
use super::owners::{Names, Owners};
use super::shape::Shape;
use super::window::{Values, WORD_BYTES, Window};
use super::{Result, Stop, ensure};
use crate::memory::{Region, Regions, Touched, overlap};
use crate::program::{Action, DecodedStep, Other, Pc};

pub struct Global<'a> {
    attempt: &'a Attempt<'a>,
    regions: Regions<'a, Notes>,
    /// By step, whether it may touch memory and has not been noted yet, and how many such there are.
    is_unknown: Vec<bool>,
    unknown: usize,
    /// Whether an allocation is both read and written.
    pub has_updates: bool,
}

#[derive(Default)]
struct Notes {
    /// The size of the smallest access, or 0 before the first.
    smallest: usize,
    is_read: bool,
    reads: Touched,
    writes: Touched,
    atomics: Touched,
    /// How many bytes threads have stored. That is more than `writes` has if they stored one twice.
    stored: u64,
    owners: Option<Owners>,
    backup: Option<Arc<Backup>>,
}

/// Accesses of one shape that are not yet among the touched bytes. Each goes on where the runs of the one before end,
/// as they do from block to block, so together they are a few long runs.
#[derive(Default)]
pub struct Streak {
    region: usize,
    stores: bool,
    /// The offset of the first one's hull, and how far the runs have come from there. Nothing is pending at zero.
    start: usize,
    width: usize,
}

/// What one worker has touched of the allocation at `start`, in sorted ranges.
pub struct Footprint {
    pub start: u64,
    pub reads: Vec<Range<u64>>,
    pub writes: Vec<Range<u64>>,
    pub atomics: Vec<Range<u64>>,
    /// Whether that worker's threads are known to keep the rule among themselves.
    pub verdict: Result,
}

impl<'a> Global<'a> {
    pub fn new(attempt: &'a Attempt<'a>) -> Self {
        let is_unknown: Vec<_> = attempt.kernel.program.steps.iter().map(may_touch_global).collect();
        let unknown = is_unknown.iter().filter(|&&is_unknown| is_unknown).count();
        Self { attempt, regions: Regions::new(attempt.host), is_unknown, unknown, has_updates: false }
    }

    /// Notes that a store runs, or a load whose addresses are linear and so stay in one allocation.
    #[inline(always)]
    pub fn note_step(&mut self, pc: Pc) {
        if self.unknown > 0 {
            self.unknown -= usize::from(std::mem::take(&mut self.is_unknown[pc as usize]));
        }
    }

    /// Does an access whose hull starts at `address`, and says whether that lies in one allocation. `first` is the name
    /// of the block's thread 0.
    #[inline(always)]
    pub fn access(
        &mut self,
        pc: Pc,
        (shape, streak): (&Shape, Option<&mut Streak>),
        address: u64,
        values: &mut Values<'_>,
        first: u32,
    ) -> Result<bool> {
        let Some((index, offset)) = self.regions.index(pc, address, shape.extent()) else { return Ok(false) };
        let (region, stores) = (&mut self.regions.all[index], values.are_stored());
        if region.notes.smallest == 0 {
            admit(region, self.attempt)?;
        }
        region.notes.smallest = region.notes.smallest.min(shape.size);
        if let Some(owners) = &mut region.notes.owners {
            owners.claim(shape, offset, stores, Names { first, oldest: 1 })?;
        }
        if stores {
            self.has_updates |= region.notes.is_read;
            if self.unknown > 0 || self.has_updates {
                if region.notes.backup.is_none() {
                    region.notes.backup = self.attempt.backups.of(region);
                }
                let backup = region.notes.backup.as_deref().ok_or(Stop::GiveUp)?;
                shape.placed(offset).for_each(|(offset, run)| backup.save(offset, run.len()));
            }
            region.notes.stored += shape.moved as u64;
        } else {
            region.notes.is_read = true;
            self.has_updates |= region.notes.stored > 0;
        }
        let window = Window::of_region(region);
        let has_unwritten = window.transfer(shape, offset, values);
        ensure(
            stores
                || !(has_unwritten
                    || shape.size < WORD_BYTES
                        && shape.placed(offset).any(|(offset, run)| window.has_unwritten_word(offset, run.len()))),
        )?;
        match streak.zip(shape.width) {
            Some((streak, width)) => {
                if (streak.region, streak.start + streak.width) != (index, offset) || streak.width == 0 {
                    self.end(shape, streak);
                    *streak = Streak { region: index, stores, start: offset, width: 0 };
                }
                streak.width += width;
            }
            None => region.notes.touch(stores, shape, offset, None),
        }
        Ok(true)
    }

    /// Makes sure that an atomic on these bytes would be no fault, and notes it.
    pub fn reserve(&mut self, pc: Pc, address: u64, size: usize) -> Result {
        let (index, offset) = self.regions.index(pc, address, size).ok_or(Stop::GiveUp)?;
        let region = &mut self.regions.all[index];
        if region.notes.smallest == 0 {
            admit(region, self.attempt)?;
        }
        region.notes.atomics.insert(offset, size);
        ensure(address.is_multiple_of(size as u64) && !Window::of_region(region).has_unwritten_word(offset, size))
    }

    #[inline(always)]
    pub fn end(&mut self, shape: &Shape, streak: &mut Streak) {
        if streak.width > 0 {
            let width = std::mem::take(&mut streak.width);
            self.regions.all[streak.region].notes.touch(streak.stores, shape, streak.start, Some(width));
        }
    }

    /// All streaks must have ended.
    pub fn footprints(&self) -> Vec<Footprint> {
        let footprint = |region: &Region<Notes>| {
            let (start, notes) = (region.start(), &region.notes);
            let (reads, writes) = (notes.reads.ranges(start), notes.writes.ranges(start));
            let written: u64 = writes.iter().map(|bytes| bytes.end - bytes.start).sum();
            let is_sure = notes.owners.is_some() || written == notes.stored && !overlap(&reads, &writes);
            let verdict = if is_sure { Ok(()) } else { Err(Stop::Watch { start, cell: notes.smallest }) };
            Footprint { start, reads, writes, atomics: notes.atomics.ranges(start), verdict }
        };
        self.regions.all.iter().map(footprint).collect()
    }
}

fn may_touch_global(step: &DecodedStep) -> bool {
    match &step.action {
        Action::Load(transfer) | Action::Store(transfer) => transfer.address.may_be_global(),
        Action::Other(other) => matches!(**other, Other::Atomic(_) | Other::Copy(_) | Other::Call(_)),
        _ => false,
    }
}

/// Prepares for the first access to an allocation.
#[cold]
fn admit(region: &mut Region<Notes>, attempt: &Attempt<'_>) -> Result {
    ensure(attempt.host.is_device_only(region.start()))?;
    let owners = attempt.watched.get(&region.start()).map(|&cell| Owners::new(region.start(), region.len(), cell));
    (region.notes.owners, region.notes.smallest) = (owners.transpose()?, usize::MAX);
    Ok(())
}

impl Notes {
    /// The runs have their own lengths, unless they are given one.
    #[inline(never)]
    fn touch(&mut self, stores: bool, shape: &Shape, offset: usize, width: Option<usize>) {
        let touched = if stores { &mut self.writes } else { &mut self.reads };
        shape.placed(offset).for_each(|(offset, run)| touched.insert(offset, width.unwrap_or(run.len())));
    }
}
