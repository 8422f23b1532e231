//! Gives a new warp its indices, and all that the kernel derives from them linearly, which is most of its addresses.
//!
//! Such a value differs between the same threads of two blocks by one number. So it is worked out once for each warp
//! of the first block and for a step along each axis of the grid, and a warp gets it by one addition.
//!
//! A *gang* of blocks that are neighbours along the first axis may stand for one wide block.

use std::ops::Range;

use crate::lanes::{self, ALL, LANES, Mask};
use crate::math::Extension;
use crate::memory::from_bytes;
use crate::program::{Input, Program, Widened};
use crate::registers::{Registers, Slot};
use crate::{Launch, simd};

/// With fewer blocks the preparation does not pay.
const MIN_BLOCKS: u64 = 4;

pub struct Indices<'a> {
    program: &'a Program,
    /// By warp, axis and lane. A fourth axis has the place of a thread's block in its gang.
    threads: Vec<[[u32; LANES]; 4]>,
    first_block: Option<FirstBlock>,
    /// For each of the program's linear rows, from the first block to the one that is starting. Empty if that block has
    /// to do the work itself.
    offsets: Vec<u64>,
}

/// The part of [`Indices`] that holds for every launch with the same shape and arguments.
pub struct Layout(Vec<[[u32; LANES]; 4]>, Option<FirstBlock>);

struct FirstBlock {
    /// The linear rows, for all warps.
    rows: Registers,
    /// For each of those that holds addresses, their step within each half of the warp, or 0.
    steps: Vec<u8>,
    /// For each row, what the next block along each axis adds.
    slopes: Vec<[u64; 3]>,
    /// For each number that is widened, the same, and its least and greatest value.
    extents: Vec<([i64; 3], [i128; 2])>,
}

impl<'a> Indices<'a> {
    /// `template` has all that is the same throughout the launch.
    pub fn new(program: &'a Program, launch: &Launch<'_>, gang: u32, template: &Registers) -> Self {
        let [width, height, depth] = launch.block;
        let warps = ((gang * width * height * depth) as usize).div_ceil(LANES);
        let (mut threads, mut thread) = (vec![[[0; LANES]; 4]; warps], 0);
        'all: for [member, y, z] in points([gang, height, u32::MAX]) {
            for x in 0..width {
                let Some(warp) = threads.get_mut(thread / LANES) else { break 'all };
                warp.iter_mut().zip([x, y, z, member]).for_each(|(axis, index)| axis[thread % LANES] = index);
                thread += 1;
            }
        }
        let mut indices = Self { program, threads, first_block: None, offsets: Vec::new() };
        if launch.grid.map(u64::from).into_iter().fold(1, u64::saturating_mul) >= MIN_BLOCKS {
            indices.first_block = Some(indices.first_block(template.clone()));
        }
        indices
    }

    pub fn from_layout(program: &'a Program, Layout(threads, first_block): Layout) -> Self {
        Self { program, threads, first_block, offsets: Vec::new() }
    }

    pub fn into_layout(self) -> Layout {
        Layout(self.threads, self.first_block)
    }

    pub fn warps(&self) -> usize {
        self.threads.len()
    }

    pub fn of_thread(&self, thread: usize) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.threads[thread / LANES][axis][thread % LANES])
    }

    /// The lanes of a warp that belong to the first `count` blocks of a gang.
    pub fn in_first_blocks(&self, warp: usize, count: u32) -> Mask {
        lanes::select(|lane| self.threads[warp][3][lane] < count)
    }

    fn first_block(&self, mut scratch: Registers) -> FirstBlock {
        let linear = &self.program.linear;
        let (mut rows, mut steps) = (Registers::new(linear.rows.len(), self.warps()), Vec::new());
        let (mut slopes, mut extents) =
            (vec![[0; 3]; linear.rows.len()], vec![([0; 3], [i128::MAX, i128::MIN]); linear.widened.len()]);
        for warp in (0..self.warps()).rev() {
            self.work_out([0; 3], warp..warp + 1, &mut scratch);
            for (widened, (_, [least, greatest])) in linear.widened.iter().zip(&mut extents) {
                let [low, high] = scratch.extent(widened.slot, widened.signed);
                (*least, *greatest) = (low.min(*least), high.max(*greatest));
            }
            for (index, &slot) in linear.rows.iter().enumerate().rev() {
                let row = scratch.row::<u64>(slot);
                if slot.wide {
                    rows.rows_mut(self.stored(index))[warp] = *row;
                } else {
                    rows.rows_mut::<u32>(self.stored(index))[warp] = *scratch.row(slot);
                }
                steps.push([4, 8].into_iter().find(|&step| simd::halves_are_runs(row, step.into())).unwrap_or(0));
            }
        }
        steps.reverse();
        let origins: Vec<_> = linear.widened.iter().map(|widened| widened.value(&scratch, 0)).collect();
        for axis in 0..3 {
            self.work_out([0, 1, 2].map(|other| (other == axis).into()), 0..1, &mut scratch);
            for (index, (slope, &slot)) in slopes.iter_mut().zip(&linear.rows).enumerate() {
                slope[axis] = scratch.get(slot, 0).wrapping_sub(rows.get(self.stored(index), 0));
            }
            for ((widened, origin), (slope, _)) in linear.widened.iter().zip(&origins).zip(&mut extents) {
                slope[axis] = widened.value(&scratch, 0) - origin;
            }
        }
        FirstBlock { rows, steps, slopes, extents }
    }

    #[inline(always)]
    fn stored(&self, row: usize) -> Slot {
        Slot { index: row as u32, ..self.program.linear.rows[row] }
    }

    /// `registers` are those of these warps alone.
    #[inline(never)]
    fn work_out(&self, block: [u32; 3], warps: Range<usize>, registers: &mut Registers) {
        registers.focus(0..warps.len());
        for &(slot, input) in &self.program.linear.inputs {
            match input {
                Input::Thread(axis) | Input::Block(axis) => {
                    for (row, threads) in registers.rows_mut(slot).iter_mut().zip(&self.threads[warps.clone()]) {
                        *row = match input {
                            Input::Thread(_) => threads[axis],
                            _ if axis == 0 => lanes::map(|lane| block[0].wrapping_add(threads[3][lane])),
                            _ => [block[axis]; LANES],
                        };
                    }
                }
                _ => {}
            }
        }
        registers.compute(&self.program.linear.computes, ALL);
    }

    /// Prepares for starting the warps of `block`.
    #[inline(always)]
    pub fn start_block(&mut self, block: [u32; 3]) {
        self.offsets.clear();
        let Some(first) = &self.first_block else { return };
        let stays_in_range = |(widened, (slopes, ends)): (&Widened, &([i64; 3], [i128; 2]))| {
            let offset: i128 = (0..3).map(|axis| i128::from(slopes[axis]) * i128::from(block[axis])).sum();
            ends.iter().all(|&end| widened.holds(end + offset))
        };
        if self.program.linear.widened.iter().zip(&first.extents).all(stays_in_range) {
            let add = |sum: u64, (slope, index): (&u64, u32)| sum.wrapping_add(slope.wrapping_mul(index.into()));
            self.offsets.extend(first.slopes.iter().map(|slopes| slopes.iter().zip(block).fold(0, add)));
        }
    }

    /// Fills in a warp of that block. Returns where [`step`](Self::step) finds what is known of its rows.
    #[inline(always)]
    pub fn start_warp(&self, block: [u32; 3], warp: usize, registers: &mut Registers) -> Option<usize> {
        if self.offsets.is_empty() {
            self.work_out(block, warp..warp + 1, registers);
            return None;
        }
        self.add_offsets(warp..warp + 1, registers, |_| true);
        Some(warp * self.offsets.len())
    }

    /// Fills in all its warps, but may leave out the rows that [`linear`](Self::linear) has and that are no operands.
    #[inline(always)]
    pub fn start_all_warps(&self, block: [u32; 3], registers: &mut Registers) {
        if self.offsets.is_empty() {
            self.work_out(block, 0..self.warps(), registers);
        }
        self.add_rows(registers, |row| self.program.linear.is_operand[row]);
    }

    /// Fills in rows that were left out.
    #[inline(always)]
    pub fn add_rows(&self, registers: &mut Registers, wanted: impl Fn(usize) -> bool) {
        self.add_offsets(0..self.warps(), registers, wanted);
    }

    #[inline(always)]
    fn add_offsets(&self, warps: Range<usize>, registers: &mut Registers, wanted: impl Fn(usize) -> bool) {
        let Some(first) = &self.first_block else { return };
        let rows = self.program.linear.rows.iter().zip(&self.offsets).enumerate();
        for (index, (&slot, &offset)) in rows.filter(|&(index, _)| wanted(index)) {
            if slot.wide {
                let from = &first.rows.rows::<u64>(self.stored(index))[warps.clone()];
                for (to, from) in registers.rows_mut(slot).iter_mut().zip(from) {
                    *to = lanes::map(|lane| from[lane].wrapping_add(offset));
                }
            } else {
                let from = &first.rows.rows::<u32>(self.stored(index))[warps.clone()];
                for (to, from) in registers.rows_mut(slot).iter_mut().zip(from) {
                    *to = lanes::map(|lane| from[lane].wrapping_add(offset as u32));
                }
            }
        }
    }

    /// The first linear row that differs from this one only by a constant.
    pub fn first_parallel(&self, row: usize) -> usize {
        let is_parallel = |&other: &usize| {
            let [a, b] = [row, other].map(|row| self.stored(row));
            a.wide == b.wide && self.first_block.as_ref().is_some_and(|first| first.rows.are_parallel(a, b))
        };
        (0..row).find(is_parallel).unwrap_or(row)
    }

    /// Where the first block has a linear row, and what the block that has started adds to that.
    #[inline(always)]
    pub fn linear(&self, row: usize) -> Option<(&Registers, Slot, u64)> {
        Some((&self.first_block.as_ref()?.rows, self.stored(row), *self.offsets.get(row)?))
    }

    /// The step of the addresses in a linear row within each half of a warp, or 0.
    #[inline(always)]
    pub fn step(&self, known: usize, row: usize) -> usize {
        self.first_block.as_ref().map_or(0, |first| first.steps[known + row].into())
    }
}

impl Widened {
    fn value(self, registers: &Registers, lane: usize) -> i64 {
        let bits = registers.row::<u32>(self.slot)[lane];
        if self.signed { (bits as i32).into() } else { bits.into() }
    }

    fn holds(self, value: i128) -> bool {
        if self.signed { i32::try_from(value).is_ok() } else { u32::try_from(value).is_ok() }
    }
}

/// All indices within an extent, with the first axis running fastest.
pub fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

/// The one of those with this number.
#[inline(always)]
pub fn point([width, height, _]: [u32; 3], number: u64) -> [u32; 3] {
    let (row, width, height) = (number / u64::from(width), u64::from(width), u64::from(height));
    [number % width, row % height, row / height].map(|index| index as u32)
}

/// Fills in all that is the same throughout the launch.
pub fn template(program: &Program, launch: &Launch<'_>, workspace: u64, mut registers: Registers) -> Registers {
    for &(slot, input) in &program.inputs {
        match input {
            Input::Constant(bits) => registers.fill(slot, bits),
            Input::Param { offset, ty } => {
                registers
                    .fill(slot, Extension::of(ty).apply(from_bytes(&launch.params[offset..][..ty.size() as usize])));
            }
            Input::BlockSize(axis) => registers.fill(slot, launch.block[axis].into()),
            Input::GridSize(axis) => registers.fill(slot, launch.grid[axis].into()),
            Input::DynamicSharedBytes => registers.fill(slot, launch.dynamic_shared_bytes.into()),
            Input::Workspace(shift) => registers.fill(slot, workspace >> shift),
            Input::Lane => registers.rows_mut(slot).fill(lanes::map(|lane| lane as u32)),
            Input::LaneMask(parts) => {
                let mask = |own: usize| lanes::select(|lane| parts[(lane.cmp(&own) as isize + 1) as usize]);
                registers.rows_mut(slot).fill(lanes::map(mask));
            }
            Input::Thread(_) | Input::Block(_) => {}
        }
    }
    registers.compute(&program.prologue, ALL);
    registers
}
