//! A warp's registers: one row for each register, with one column for each lane.

use bytemuck::Pod;

use crate::lanes::{self, ALL, LANES, Mask};
use crate::simd;

/// An instruction that only changes registers.
pub struct Compute {
    work: Work,
    masking: Masking,
}

/// How an instruction spares the inactive lanes.
#[derive(Clone, Copy)]
enum Masking {
    /// By itself.
    Own,
    /// It writes the scratch row, which is then merged into this one.
    Merge(Slot),
    /// It need not.
    Idle,
}

impl Compute {
    /// `work` only changes the lanes of its mask.
    pub fn by_lane(work: Work) -> Self {
        Self { work, masking: Masking::Own }
    }

    /// `work` gives all lanes of `result` to [`Registers::write_whole`].
    pub fn whole(result: Slot, work: Work) -> Self {
        Self { work, masking: Masking::Merge(result) }
    }

    /// For a result whose inactive lanes hold nothing of value.
    pub fn for_all_lanes(self) -> Self {
        Self { masking: if matches!(self.masking, Masking::Own) { Masking::Own } else { Masking::Idle }, ..self }
    }
}

pub type Work = Box<dyn Fn(&mut Registers, Mask) + Send + Sync>;

/// The first row, in which a result waits until its inactive lanes are left out.
const SCRATCH: u32 = 0;
pub const RESERVED_ROWS: usize = 1;

/// A row. A wide one holds 64 bits for each lane. Any other holds 32, of which a short type uses the low ones, and a
/// predicate is 0 or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slot {
    pub index: u32,
    pub wide: bool,
}

/// A number that fills its place in a row.
pub trait Lane: Pod + Default {
    const WIDE: bool = size_of::<Self>() == 8;
}

impl Lane for u32 {}
impl Lane for i32 {}
impl Lane for f32 {}
impl Lane for u64 {}
impl Lane for i64 {}
impl Lane for f64 {}

#[derive(Clone, Copy, Hash)]
#[repr(align(64))]
struct Row([u64; LANES]);

#[derive(Clone, Hash)]
pub struct Registers(Box<[Row]>);

impl Registers {
    pub fn new(rows: usize) -> Self {
        Self(vec![Row([0; LANES]); rows].into())
    }

    #[inline(always)]
    pub fn row<T: Pod>(&self, slot: Slot) -> &[T; LANES] {
        bytemuck::cast_slice(&self.0[slot.index as usize].0).first_chunk().expect("a lane has at most 64 bits")
    }

    #[inline(always)]
    pub fn row_mut<T: Pod>(&mut self, slot: Slot) -> &mut [T; LANES] {
        let row = bytemuck::cast_slice_mut(&mut self.0[slot.index as usize].0);
        row.first_chunk_mut().expect("a lane has at most 64 bits")
    }

    /// Stores the lanes of `mask`, and keeps the others.
    #[inline(always)]
    pub fn write<T: Lane>(&mut self, slot: Slot, mask: Mask, values: [T; LANES]) {
        self.write_whole(slot, mask, values);
        if mask != ALL {
            self.merge(slot, mask);
        }
    }

    /// Runs instructions for the lanes of `mask`.
    #[inline(always)]
    pub fn compute(&mut self, computes: &[Compute], mask: Mask) {
        if mask == ALL {
            computes.iter().for_each(|compute| (compute.work)(self, ALL));
        } else {
            self.compute_some(computes, mask);
        }
    }

    #[inline(never)]
    fn compute_some(&mut self, computes: &[Compute], mask: Mask) {
        for compute in computes {
            (compute.work)(self, if matches!(compute.masking, Masking::Idle) { ALL } else { mask });
            if let Masking::Merge(slot) = compute.masking {
                self.merge(slot, mask);
            }
        }
    }

    /// Copies the lanes of `mask` from the scratch row.
    fn merge(&mut self, slot: Slot, mask: Mask) {
        let [scratch, row] = self.0.get_disjoint_mut([SCRATCH as usize, slot.index as usize]).expect("both are rows");
        simd::blend(&mut row.0, &scratch.0, mask, slot.wide);
    }

    /// As [`write`](Self::write), but leaves a partial mask to [`compute`](Self::compute). That keeps each of the many
    /// instructions short.
    #[inline(always)]
    pub fn write_whole<T: Lane>(&mut self, slot: Slot, mask: Mask, values: [T; LANES]) {
        *self.row_mut(Slot { index: if mask == ALL { slot.index } else { SCRATCH }, ..slot }) = values;
    }

    /// A row of either width.
    #[inline(always)]
    pub fn widened(&self, slot: Slot) -> [u64; LANES] {
        if slot.wide {
            return *self.row(slot);
        }
        let row = self.row::<u32>(slot);
        lanes::map(|lane| row[lane].into())
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot, lane: usize) -> u64 {
        if slot.wide { self.row(slot)[lane] } else { self.row::<u32>(slot)[lane].into() }
    }

    #[inline(always)]
    pub fn set(&mut self, slot: Slot, lane: usize, value: u64) {
        if slot.wide { self.row_mut(slot)[lane] = value } else { self.row_mut(slot)[lane] = value as u32 }
    }

    /// Gives all lanes one value.
    #[inline(always)]
    pub fn fill(&mut self, slot: Slot, value: u64) {
        if slot.wide { *self.row_mut(slot) = [value; LANES] } else { *self.row_mut(slot) = [value as u32; LANES] }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn mask(&self, slot: Slot) -> Mask {
        simd::holding(self.row(slot))
    }
}
