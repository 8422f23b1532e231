//! The registers of a warp or a block: one row for each register, with one column for each lane.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::lanes::{self, ALL, LANES, Mask};
use crate::program::Test;
use crate::simd::{self, Line};

/// An instruction that only changes registers.
pub struct Compute {
    work: Box<dyn Work>,
    masking: Masking,
    pub test: Option<Box<Test>>,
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
    pub fn by_lane(work: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) -> Self {
        Self { work: Box::new(work), masking: Masking::Own, test: None }
    }

    /// `work` gives all lanes of `result` to [`Registers::map_whole`].
    pub fn whole(result: Slot, work: Box<dyn Work>) -> Self {
        Self { work, masking: Masking::Merge(result), test: None }
    }

    /// For a result whose inactive lanes hold nothing of value.
    pub fn for_all_lanes(self) -> Self {
        Self { masking: if matches!(self.masking, Masking::Own) { Masking::Own } else { Masking::Idle }, ..self }
    }
}

/// A boxed `Fn` would have each instruction compiled a second time, for `FnOnce`.
pub trait Work: Send + Sync {
    fn run(&self, registers: &mut Registers, mask: Mask);
}

impl<F: Fn(&mut Registers, Mask) + Send + Sync> Work for F {
    fn run(&self, registers: &mut Registers, mask: Mask) {
        self(registers, mask);
    }
}

/// The first row, in which a result waits until its inactive lanes are left out.
const SCRATCH: u32 = 0;
pub const RESERVED_ROWS: usize = 1;

/// A row. A wide one holds 64 bits for each lane. Any other holds 32, of which a short type uses the low ones, and a
/// predicate is 0 or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slot {
    pub index: u32,
    pub wide: bool,
    /// Whether all threads have one value throughout the launch.
    pub is_uniform: bool,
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

/// The rows of one or more warps. Within a row, the lanes of each warp follow those of the warp before.
#[derive(Clone, Default, Hash)]
pub struct Registers {
    lines: Vec<Line>,
    /// The warps that a row has room for. It is odd, so that rows spread over the cache's sets.
    stride: usize,
    /// The warps that instructions work on. What takes a single warp takes the first of these.
    focus: Range<usize>,
}

impl Registers {
    /// The focus is on all warps.
    pub fn new(rows: usize, warps: usize) -> Self {
        Self::default().reshaped(rows, warps)
    }

    /// As new ones, but rows may hold old values.
    pub fn reshaped(mut self, rows: usize, warps: usize) -> Self {
        (self.stride, self.focus) = (warps | 1, 0..warps);
        self.lines.resize(rows * self.stride, Line::zeroed());
        self
    }

    #[inline(always)]
    pub fn focus(&mut self, warps: Range<usize>) {
        self.focus = warps;
    }

    /// Puts the focus on one of its warps after another.
    #[inline(always)]
    pub fn each_warp(&mut self, mut work: impl FnMut(&mut Self)) {
        let warps = self.focus.clone();
        for warp in warps.clone() {
            self.focus = warp..warp + 1;
            work(self);
        }
        self.focus = warps;
    }

    /// Where a row starts, counted in a warp's lanes of `T`.
    #[inline(always)]
    fn start<T>(&self, slot: Slot) -> usize {
        slot.index as usize * self.stride * (size_of::<u64>() / size_of::<T>())
    }

    /// A row, by warp.
    #[inline(always)]
    pub fn rows<T: Pod>(&self, slot: Slot) -> &[[T; LANES]] {
        &bytemuck::cast_slice(&self.lines)[self.start::<T>(slot)..][..self.stride]
    }

    #[inline(always)]
    pub fn rows_mut<T: Pod>(&mut self, slot: Slot) -> &mut [[T; LANES]] {
        let start = self.start::<T>(slot);
        &mut bytemuck::cast_slice_mut(&mut self.lines)[start..][..self.stride]
    }

    /// A row of either width, for all warps.
    #[inline(always)]
    pub fn bytes_mut(&mut self, slot: Slot) -> &mut [u8] {
        bytemuck::cast_slice_mut(self.rows_mut::<u64>(slot))
    }

    #[inline(always)]
    pub fn row<T: Pod>(&self, slot: Slot) -> &[T; LANES] {
        &bytemuck::cast_slice(&self.lines)[self.start::<T>(slot) + self.focus.start]
    }

    #[inline(always)]
    pub fn row_mut<T: Pod>(&mut self, slot: Slot) -> &mut [T; LANES] {
        let index = self.start::<T>(slot) + self.focus.start;
        &mut bytemuck::cast_slice_mut(&mut self.lines)[index]
    }

    /// Stores the lanes of `mask` in one warp, and keeps the others.
    #[inline(always)]
    pub fn write<T: Lane>(&mut self, slot: Slot, mask: Mask, values: [T; LANES]) {
        if mask == ALL {
            *self.row_mut(slot) = values;
        } else {
            simd::blend(self.row_mut(slot), &values, mask);
        }
    }

    /// Runs instructions for the lanes of `mask`.
    #[inline(always)]
    pub fn compute(&mut self, computes: &[Compute], mask: Mask) {
        if mask == ALL {
            computes.iter().for_each(|compute| compute.work.run(self, ALL));
        } else {
            self.compute_some(computes, mask);
        }
    }

    #[inline(never)]
    fn compute_some(&mut self, computes: &[Compute], mask: Mask) {
        for compute in computes {
            compute.work.run(self, if matches!(compute.masking, Masking::Idle) { ALL } else { mask });
            match compute.masking {
                Masking::Merge(slot) if slot.wide => self.merge::<u64>(slot, mask),
                Masking::Merge(slot) => self.merge::<u32>(slot, mask),
                _ => {}
            }
        }
    }

    /// Copies the lanes of `mask` from the scratch row, which comes first.
    fn merge<T: Lane>(&mut self, slot: Slot, mask: Mask) {
        let start = self.start::<T>(slot);
        let (scratch, row) = bytemuck::cast_slice_mut::<_, [T; LANES]>(&mut self.lines).split_at_mut(start);
        self.focus.clone().for_each(|warp| simd::blend(&mut row[warp], &scratch[warp], mask));
    }

    /// Applies `op` to all lanes, but leaves a partial mask to [`compute`](Self::compute). That keeps each of the many
    /// instructions short.
    #[inline(always)]
    pub fn map_whole<A: Lane, B: Lane, C: Lane, R: Lane>(
        &mut self,
        [result, a, b, c]: [Slot; 4],
        mask: Mask,
        op: &impl Fn(A, B, C) -> R,
    ) {
        let result = self.start::<R>(Slot { index: if mask == ALL { result.index } else { SCRATCH }, ..result });
        // Every warp reads the first one's part of a uniform row, which spares the cache.
        let [of_a, of_b, of_c] = [a, b, c].map(|slot| if slot.is_uniform { 0 } else { usize::MAX });
        let (a, b, c, lines) = (self.start::<A>(a), self.start::<B>(b), self.start::<C>(c), &mut *self.lines);
        for warp in self.focus.clone() {
            let a: &[A; LANES] = &bytemuck::cast_slice(lines)[a + (warp & of_a)];
            let b: &[B; LANES] = &bytemuck::cast_slice(lines)[b + (warp & of_b)];
            let c: &[C; LANES] = &bytemuck::cast_slice(lines)[c + (warp & of_c)];
            let values = lanes::map(
                #[inline(always)]
                |lane| op(a[lane], b[lane], c[lane]),
            );
            bytemuck::cast_slice_mut(lines)[result + warp] = values;
        }
    }

    /// A row of either width.
    #[inline(always)]
    pub fn widened(&self, slot: Slot) -> [u64; LANES] {
        self.widened_of(slot, self.focus.start)
    }

    #[inline(always)]
    pub fn widened_of(&self, slot: Slot, warp: usize) -> [u64; LANES] {
        if slot.wide {
            return self.rows(slot)[warp];
        }
        let row = &self.rows::<u32>(slot)[warp];
        lanes::map(|lane| row[lane].into())
    }

    /// The least and the greatest integer in a row.
    pub fn extent(&self, slot: Slot, is_signed: bool) -> [i128; 2] {
        fn ends<T: Pod + Ord + Into<i128>>(registers: &Registers, slot: Slot) -> [i128; 2] {
            let all = registers.rows::<T>(slot)[registers.focus.clone()].as_flattened();
            all.iter().fold([all[0]; 2], |[least, greatest], &it| [it.min(least), it.max(greatest)]).map(T::into)
        }
        match (slot.wide, is_signed) {
            (true, true) => ends::<i64>(self, slot),
            (true, false) => ends::<u64>(self, slot),
            (false, true) => ends::<i32>(self, slot),
            (false, false) => ends::<u32>(self, slot),
        }
    }

    /// Whether two rows of one width differ by the same number in all lanes.
    pub fn are_parallel(&self, a: Slot, b: Slot) -> bool {
        let distance = self.get(a, 0).wrapping_sub(self.get(b, 0));
        self.focus.clone().all(|warp| {
            let (a, b) = (self.widened_of(a, warp), self.widened_of(b, warp));
            (0..LANES).fold(0, |differences, lane| differences | a[lane].wrapping_sub(b[lane]) ^ distance) == 0
        })
    }

    /// A value by the thread's number, wherever the focus is.
    #[inline(always)]
    pub fn of_thread(&self, slot: Slot, thread: usize) -> u64 {
        if slot.wide {
            self.rows(slot).as_flattened()[thread]
        } else {
            self.rows::<u32>(slot).as_flattened()[thread].into()
        }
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
        self.each_warp(|warp| {
            if slot.wide { *warp.row_mut(slot) = [value; LANES] } else { *warp.row_mut(slot) = [value as u32; LANES] }
        });
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn mask(&self, slot: Slot) -> Mask {
        simd::holding(self.row(slot))
    }
}
