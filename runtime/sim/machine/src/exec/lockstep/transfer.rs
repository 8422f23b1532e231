//! A load or a store by many threads at once.

use super::attempt::Attempt;
use super::crowd::Crowd;
use super::global::{Footprint, Global, Streak};
use super::shape::Shape;
use super::shared::Shared;
use super::sites::{Known, Sites};
use super::window::Values;
use super::{Result, Stop, ensure};
use crate::address::{self, LOCAL, PARAM, SHARED};
use crate::exec::indices::Indices;
use crate::exec::packing::{pack, unpack};
use crate::lanes::LANES;
use crate::memory::within;
use crate::program::{LoadOrStore, Pc};
use crate::registers::Registers;

/// A worker's way to memory.
pub struct Transfers<'a> {
    pub memories: Memories<'a>,
    pub sites: Sites,
    /// That of the last access whose addresses are not linear.
    traced: Shape,
    /// The values of an access that are not those of one row.
    staged: Vec<u8>,
}

pub struct Memories<'a> {
    pub global: Global<'a>,
    shared: Shared,
    /// The kernel's frame, for one thread after another.
    frames: Vec<u8>,
    frame_bytes: usize,
    params: &'a [u8],
    /// The name of thread 0 since the block's start, and since its last barrier.
    pub block_name: u32,
    pub epoch_name: u32,
}

impl<'a> Transfers<'a> {
    pub fn new(attempt: &'a Attempt<'a>, threads: usize, sites: Sites) -> Self {
        let (program, launch) = (&attempt.kernel.program, attempt.launch);
        let memories = Memories {
            global: Global::new(attempt),
            shared: Shared::new(program.shared_sizes(launch), attempt.watched),
            frames: vec![0; threads * program.frame_bytes as usize],
            frame_bytes: program.frame_bytes as usize,
            params: launch.params,
            block_name: 0,
            epoch_name: 0,
        };
        Self { memories, sites, traced: Shape::default(), staged: Vec::new() }
    }

    #[inline(always)]
    pub fn start_block(&mut self) {
        self.memories.block_name = self.memories.epoch_name;
        self.memories.shared.start_block();
    }

    #[inline(always)]
    pub fn run(
        &mut self,
        (pc, transfer, stores): (Pc, &LoadOrStore, bool),
        crowd: &Crowd,
        registers: &mut Registers,
        indices: &Indices<'_>,
    ) -> Result {
        ensure(transfer.kind.is_plain() && transfer.used.is_empty())?;
        let linear = transfer.linear.and_then(|row| Some((row, indices.linear(row)?)));
        let (shape, streak, base) = match linear {
            Some((row, (first_block, slot, offset))) => {
                let Known { shape, streak, .. } =
                    self.sites.find((pc, transfer, row), crowd, indices, &mut self.memories.global);
                let base = first_block.of_thread(slot, shape.first_thread()).wrapping_add(offset);
                (&*shape, Some(streak), if slot.wide { base } else { (base as u32).into() })
            }
            None => {
                self.traced.trace(transfer, registers, transfer.address.base, crowd);
                (&self.traced, None, registers.of_thread(transfer.address.base, self.traced.first_thread()))
            }
        };
        if stores || streak.is_some() {
            self.memories.global.note_step(pc);
        }
        let origin = transfer.address.generic(base);
        ensure(shape.is_aligned && origin as usize & (shape.size - 1) == 0)?;
        let bytes = match transfer.whole_row() {
            Some(slot) => registers.bytes_mut(slot),
            None => stage(&mut self.staged, transfer, stores, crowd, registers),
        };
        let mut values = if stores { Values::Store(bytes) } else { Values::Load(bytes) };
        if !self.memories.access(pc, (shape, streak), origin, &mut values)? {
            self.memories.access_each_run(pc, shape, origin, &mut values)?;
        }
        if !stores && transfer.whole_row().is_none() {
            for (warp, mask) in crowd.warps() {
                registers.focus(warp..warp + 1);
                unpack(&self.staged[warp * LANES * shape.size..], transfer, mask, registers);
            }
        }
        Ok(())
    }

    pub fn footprints(&mut self) -> Vec<Footprint> {
        self.sites.end_streaks(&mut self.memories.global);
        self.memories.global.footprints()
    }
}

/// Makes room for the values, and fills in those of a store.
#[inline(never)]
fn stage<'a>(
    staged: &'a mut Vec<u8>,
    transfer: &LoadOrStore,
    stores: bool,
    crowd: &Crowd,
    registers: &mut Registers,
) -> &'a mut [u8] {
    let per_warp = LANES * transfer.size();
    staged.resize(staged.len().max(crowd.hull().end * per_warp), 0);
    for (warp, _) in crowd.warps().filter(|_| stores) {
        registers.focus(warp..warp + 1);
        pack(&mut staged[warp * per_warp..], transfer, registers);
    }
    staged
}

impl Memories<'_> {
    /// Does an access if it lies in one variable or allocation, and says whether it does.
    #[inline(always)]
    fn access(
        &mut self,
        pc: Pc,
        shape: (&Shape, Option<&mut Streak>),
        origin: u64,
        values: &mut Values<'_>,
    ) -> Result<bool> {
        let address = origin.wrapping_add_signed(shape.0.hull.start as i64);
        match address::window(address) {
            0 => self.global.access(pc, shape, address, values, self.block_name),
            SHARED => self.shared.access(shape.0, address, values, self.epoch_name),
            window => self.access_private(window, shape.0, address, values),
        }
    }

    /// For threads whose pointers lead to different places.
    #[inline(never)]
    fn access_each_run(&mut self, pc: Pc, shape: &Shape, origin: u64, values: &mut Values<'_>) -> Result {
        shape.runs.iter().try_for_each(|&run| ensure(self.access(pc, (&shape.part(run), None), origin, values)?))
    }

    /// The same for the memories in which threads cannot race: their frames, and the parameters.
    #[inline(never)]
    fn access_private(&mut self, window: u64, shape: &Shape, address: u64, values: &mut Values<'_>) -> Result<bool> {
        let (size, len) = (shape.size, if window == LOCAL { self.frame_bytes } else { self.params.len() });
        let Some(hull) = within(address::offset(address), shape.extent(), len) else { return Ok(false) };
        for (offset, run) in shape.placed(hull.start) {
            let step = if run.repeats(size) { 0 } else { size };
            for (index, thread) in run.threads().enumerate() {
                let (own, offset) = (thread * size..(thread + 1) * size, offset + index * step);
                let in_frame = thread * len + offset..thread * len + offset + size;
                match (window, &mut *values) {
                    (LOCAL, Values::Load(values)) => values[own].copy_from_slice(&self.frames[in_frame]),
                    (LOCAL, Values::Store(values)) => self.frames[in_frame].copy_from_slice(&values[own]),
                    (PARAM, Values::Load(values)) => values[own].copy_from_slice(&self.params[offset..][..size]),
                    _ => return Err(Stop::GiveUp),
                }
            }
        }
        Ok(true)
    }
}
