//! Gives a new warp its indices, and all that the kernel derives from them linearly, which is most of its addresses.
//!
//! Such a value differs between the same threads of two blocks by one number. So it is worked out once for each warp
//! of the first block and once for each block, and a warp gets it by one addition.

use crate::lanes::{self, ALL, LANES};
use crate::program::{Input, Program, Widened};
use crate::registers::{Registers, Slot};
use crate::{Launch, simd};

/// With fewer blocks the preparation does not pay.
const MIN_BLOCKS: u64 = 4;

pub struct Indices<'a> {
    program: &'a Program,
    /// By warp, axis and lane.
    threads: Vec<[[u32; LANES]; 3]>,
    first_block: Option<FirstBlock>,
    /// For each of the program's linear rows, from the first block to the one that is starting. Empty if that block has
    /// to do the work itself.
    offsets: Vec<u64>,
}

struct FirstBlock {
    /// By warp, and then by linear row.
    rows: Registers,
    /// For each of those that holds addresses, their step within each half of the warp, or 0.
    steps: Vec<u8>,
    /// For each number that is widened, its value in thread 0 and its least and greatest.
    extents: Vec<[i64; 3]>,
    /// For working out a block's offsets.
    scratch: Registers,
}

impl<'a> Indices<'a> {
    /// `template` has all that is the same throughout the launch.
    pub fn new(program: &'a Program, launch: &Launch<'_>, template: &Registers) -> Self {
        let warps = (launch.block.iter().product::<u32>() as usize).div_ceil(LANES);
        let mut threads = points([launch.block[0], launch.block[1], u32::MAX]);
        let warp = |_| {
            let threads: [_; LANES] = std::array::from_fn(|_| threads.next().unwrap_or_default());
            [0, 1, 2].map(|axis| threads.map(|thread| thread[axis]))
        };
        let mut indices =
            Self { program, threads: (0..warps).map(warp).collect(), first_block: None, offsets: Vec::new() };
        if warps > 1 && launch.grid.map(u64::from).into_iter().fold(1, u64::saturating_mul) >= MIN_BLOCKS {
            indices.first_block = Some(indices.first_block(template.clone()));
        }
        indices
    }

    pub fn warps(&self) -> usize {
        self.threads.len()
    }

    pub fn of_thread(&self, thread: usize) -> [u32; 3] {
        self.threads[thread / LANES].each_ref().map(|axis| axis[thread % LANES])
    }

    fn first_block(&self, mut scratch: Registers) -> FirstBlock {
        let linear = &self.program.linear;
        let (mut rows, mut steps) = (Registers::new(self.warps() * linear.rows.len()), Vec::new());
        let mut extents = vec![[0, i64::MAX, i64::MIN]; linear.widened.len()];
        for warp in (0..self.warps()).rev() {
            self.work_out([0; 3], warp, &mut scratch);
            for (widened, [first, least, greatest]) in linear.widened.iter().zip(&mut extents) {
                let values = lanes::map(|lane| widened.value(&scratch, lane));
                (*first, *least, *greatest) = (
                    values[0],
                    values.into_iter().fold(*least, i64::min),
                    values.into_iter().fold(*greatest, i64::max),
                );
            }
            for (index, &slot) in linear.rows.iter().enumerate().rev() {
                let row = scratch.row::<u64>(slot);
                *rows.row_mut(self.stored(warp, index)) = *row;
                steps.push([4, 8].into_iter().find(|&step| simd::halves_are_runs(row, step.into())).unwrap_or(0));
            }
        }
        steps.reverse();
        FirstBlock { rows, steps, extents, scratch }
    }

    #[inline(always)]
    fn stored(&self, warp: usize, row: usize) -> Slot {
        let rows = &self.program.linear.rows;
        Slot { index: (warp * rows.len() + row) as u32, ..rows[row] }
    }

    #[inline(never)]
    fn work_out(&self, block: [u32; 3], warp: usize, registers: &mut Registers) {
        for &(slot, input) in &self.program.linear.inputs {
            match input {
                Input::Thread(axis) => *registers.row_mut(slot) = self.threads[warp][axis],
                Input::Block(axis) => registers.fill(slot, block[axis].into()),
                _ => {}
            }
        }
        registers.compute(&self.program.linear.computes, ALL);
    }

    /// Prepares for starting the warps of `block`.
    pub fn start_block(&mut self, block: [u32; 3]) {
        self.offsets.clear();
        let Some(mut first) = self.first_block.take() else { return };
        self.work_out(block, 0, &mut first.scratch);
        // Widening is linear only as long as the narrow number does not wrap around.
        let stays_in_range = |(widened, [first_value, least, greatest]): (&Widened, &[i64; 3])| {
            let offset = widened.value(&first.scratch, 0) - first_value;
            widened.holds(least + offset) && widened.holds(greatest + offset)
        };
        if self.program.linear.widened.iter().zip(&first.extents).all(stays_in_range) {
            for (index, &slot) in self.program.linear.rows.iter().enumerate() {
                self.offsets.push(first.scratch.get(slot, 0).wrapping_sub(first.rows.get(self.stored(0, index), 0)));
            }
        }
        self.first_block = Some(first);
    }

    /// Fills in a warp of that block. Returns where [`step`](Self::step) finds what is known of its rows.
    #[inline(always)]
    pub fn start_warp(&self, block: [u32; 3], warp: usize, registers: &mut Registers) -> Option<usize> {
        let Some(first) = self.first_block.as_ref().filter(|_| !self.offsets.is_empty()) else {
            self.work_out(block, warp, registers);
            return None;
        };
        for (index, (&slot, &offset)) in self.program.linear.rows.iter().zip(&self.offsets).enumerate() {
            if slot.wide {
                let row = first.rows.row::<u64>(self.stored(warp, index));
                *registers.row_mut(slot) = lanes::map(|lane| row[lane].wrapping_add(offset));
            } else {
                let row = first.rows.row::<u32>(self.stored(warp, index));
                *registers.row_mut(slot) = lanes::map(|lane| row[lane].wrapping_add(offset as u32));
            }
        }
        Some(warp * self.offsets.len())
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

    fn holds(self, value: i64) -> bool {
        if self.signed { i32::try_from(value).is_ok() } else { u32::try_from(value).is_ok() }
    }
}

/// All indices within an extent, with the first axis running fastest.
pub fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}
