//! Loads and stores of a whole warp. Neighbouring lanes move their bytes together; the rest go one by one.

use std::ops::Range;

use inflight_ptx::Space;

use super::packing::{pack, unpack};
use super::{Context, Result};
use crate::address;
use crate::lanes::{self, ALL, LANES, Mask};
use crate::memory::{Bytes, from_bytes};
use crate::program::{Address, LoadOrStore};
use crate::race::Kind;
use crate::registers::Slot;
use crate::simd;

const HALF: usize = LANES / 2;
const CACHE_LINE: usize = 64;

/// `N` bytes for each lane.
type Data<const N: usize> = [[u8; N]; LANES];

/// Calls a method with a transfer's size as its constant.
macro_rules! sized {
    ($context:ident.$method:ident($transfer:ident, $mask:ident)) => {
        match $transfer.size() {
            1 => $context.$method::<1>($transfer, $mask),
            2 => $context.$method::<2>($transfer, $mask),
            4 => $context.$method::<4>($transfer, $mask),
            8 => $context.$method::<8>($transfer, $mask),
            16 => $context.$method::<16>($transfer, $mask),
            _ => $context.$method::<32>($transfer, $mask),
        }
    };
}

impl Context<'_, '_> {
    #[inline(always)]
    pub fn load(&mut self, transfer: &LoadOrStore, mask: Mask) -> Result {
        let left = self.move_directly::<false>(transfer, mask);
        if left != 0 {
            sized!(self.load_lanes(transfer, left))?;
        }
        self.look_for_unwritten(transfer, mask);
        self.report_races();
        Ok(())
    }

    #[inline(always)]
    pub fn store(&mut self, transfer: &LoadOrStore, mask: Mask) -> Result {
        let mask = self.move_directly::<true>(transfer, mask);
        if mask != 0 {
            sized!(self.store_lanes(transfer, mask))?;
        }
        self.report_races();
        Ok(())
    }

    /// Copies between global memory and a row while lanes are neighbours, and returns the lanes that are left.
    #[inline(always)]
    fn move_directly<const STORES: bool>(&mut self, transfer: &LoadOrStore, mask: Mask) -> Mask {
        match transfer.direct {
            None => mask,
            Some(slot) if slot.wide => self.move_runs::<8, STORES>(transfer, slot, mask),
            Some(slot) => self.move_runs::<4, STORES>(transfer, slot, mask),
        }
    }

    /// Whole warps and their halves are spelt out, so that their copies have a constant size.
    #[inline(always)]
    fn move_runs<const N: usize, const STORES: bool>(
        &mut self,
        transfer: &LoadOrStore,
        slot: Slot,
        mask: Mask,
    ) -> Mask {
        let (at, kind, row) = (transfer.address, transfer.kind, self.warp.registers.row::<u64>(transfer.address.base));
        let step =
            self.warp.known_steps.zip(transfer.linear).map(|(known, linear)| self.grid.indices.step(known, linear));
        if step != Some(N) && !simd::halves_are_runs(row, N as u64) {
            return self.move_any_runs::<N, STORES>(transfer, slot, mask, simd::steps(row, N as u64)[0]);
        }
        let [low, high] = [row[0], row[HALF]].map(|base| base.wrapping_add(at.offset));
        match (mask, high == low.wrapping_add((HALF * N) as u64)) {
            (ALL, true) if self.move_run::<N, STORES>(kind, low, slot, 0..LANES) => 0,
            (ALL, false) if self.move_run::<N, STORES>(kind, low, slot, 0..HALF) => {
                if self.move_run::<N, STORES>(kind, high, slot, HALF..LANES) { 0 } else { ALL << HALF }
            }
            (_, is_one_run) => {
                self.move_any_runs::<N, STORES>(transfer, slot, mask, ALL ^ Mask::from(!is_one_run) << HALF)
            }
        }
    }

    #[inline(never)]
    fn move_any_runs<const N: usize, const STORES: bool>(
        &mut self,
        transfer: &LoadOrStore,
        slot: Slot,
        mut mask: Mask,
        follows: Mask,
    ) -> Mask {
        let (at, kind) = (transfer.address, transfer.kind);
        while mask != 0 {
            let first = lanes::first(mask);
            let end = first + 1 + ((mask & follows) >> first >> 1).trailing_ones() as usize;
            let address = self.warp.registers.row::<u64>(at.base)[first].wrapping_add(at.offset);
            if end == first + 1 || !self.move_run::<N, STORES>(kind, address, slot, first..end) {
                break;
            }
            mask &= !lanes::below(end);
        }
        mask
    }

    /// Does nothing, and says so, unless the bytes are aligned and in one allocation.
    #[inline(always)]
    fn move_run<const N: usize, const STORES: bool>(
        &mut self,
        kind: Kind,
        address: u64,
        slot: Slot,
        run: Range<usize>,
    ) -> bool {
        if address & (address::WINDOW_BITS | (N as u64 - 1)) != 0 {
            return false;
        }
        let event = self.event(run.start, kind);
        let bytes = self.warp.registers.row_mut::<[u8; N]>(slot)[run].as_flattened_mut();
        // The next warp or the next block goes on from here, in an order that the processor cannot guess.
        for offset in (0..bytes.len()).step_by(CACHE_LINE) {
            simd::prefetch(address + (bytes.len() + CACHE_LINE + offset) as u64);
        }
        self.grid.access(self.team, event, address, N, if STORES { Bytes::Store(bytes) } else { Bytes::Load(bytes) })
    }

    #[inline(never)]
    fn load_lanes<const N: usize>(&mut self, transfer: &LoadOrStore, mask: Mask) -> Result {
        let mut data = [[0; N]; LANES];
        if !transfer.used.is_empty() {
            self.gather_parts(transfer, mask, &mut data)?;
        } else if !self.gather_shared(transfer, mask, &mut data) {
            self.gather(transfer, mask, &mut data)?;
        }
        unpack(data.as_flattened(), transfer, mask, &mut self.warp.registers);
        Ok(())
    }

    fn gather_parts<const N: usize>(&mut self, transfer: &LoadOrStore, mask: Mask, data: &mut Data<N>) -> Result {
        let at = self.addresses(transfer.address);
        self.check_alignment(&at, N, mask)?;
        for lane in lanes::each(mask) {
            for part in &transfer.used {
                self.read(lane, at[lane] + part.start as u64, transfer.kind, &mut data[lane][part.clone()])?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn gather_shared<const N: usize>(&mut self, transfer: &LoadOrStore, mask: Mask, data: &mut Data<N>) -> bool {
        let Address { space, base, offset } = transfer.address;
        if space != Some(Space::Shared) || !transfer.kind.is_plain() {
            return false;
        }
        let (wide, narrow) = (self.warp.registers.row::<u64>(base), self.warp.registers.row::<u32>(base));
        let short = |address: u32| address.wrapping_add(offset as u32);
        let mut at = if base.wide {
            lanes::map(|lane| short(wide[lane] as u32))
        } else {
            lanes::map(|lane| short(narrow[lane]))
        };
        self.team.shared.gather(&mut at, mask, self.event(0, transfer.kind), data)
    }

    #[inline(always)]
    fn gather<const N: usize>(&mut self, transfer: &LoadOrStore, mask: Mask, data: &mut Data<N>) -> Result {
        let (at, kind, first) = (&self.addresses(transfer.address), transfer.kind, lanes::first(mask));
        self.check_alignment(at, N, mask)?;
        (self.grid.scope, self.grid.has_result) = (transfer.ordering.scope, true);
        if address::window(at[first]) == 0 && lanes::each(mask).all(|lane| at[lane] == at[first]) {
            self.read(first, at[first], kind, &mut data[first])?;
            *data = [data[first]; LANES];
            // Two readers are nearly as good as all: whoever writes is not both. A third shows that some are forgotten.
            let (others, last) = (mask & (mask - 1), 1 << mask.ilog2());
            for lane in lanes::each(others & (others.wrapping_neg() | last)) {
                self.grid.watch(self.team, self.event(lane, kind), at[first], N);
            }
        } else {
            let left = by_halves(at, mask, N, |half| {
                self.grid.load(
                    self.team,
                    self.event(half.start, kind),
                    at[half.start],
                    N,
                    data[half].as_flattened_mut(),
                )
            });
            lanes::each(left).try_for_each(|lane| self.read(lane, at[lane], kind, &mut data[lane]))?;
        }
        if !kind.is_plain() {
            lanes::each(mask).for_each(|lane| self.poll(at[lane], from_bytes(&data[lane][..N.min(8)])));
            self.pass_signals(at, mask, kind == Kind::AtomicRead, false);
            self.hand_over(at, mask, true, false);
        }
        Ok(())
    }

    #[inline(never)]
    fn store_lanes<const N: usize>(&mut self, transfer: &LoadOrStore, mask: Mask) -> Result {
        let at = &self.addresses(transfer.address);
        self.check_alignment(at, N, mask)?;
        (self.grid.scope, self.grid.has_result) = (transfer.ordering.scope, false);
        self.release(transfer.ordering, mask);
        let mut data = [[0; N]; LANES];
        pack(data.as_flattened_mut(), transfer, &self.warp.registers);
        let left = by_halves(at, mask, N, |half| {
            self.grid.store(
                self.team,
                self.event(half.start, transfer.kind),
                at[half.start],
                N,
                data[half].as_flattened(),
            )
        });
        for lane in lanes::each(left) {
            self.write(lane, at[lane], transfer.kind, &data[lane])?;
        }
        if !transfer.kind.is_plain() {
            self.pass_signals(at, mask, false, true);
            self.hand_over(at, mask, false, true);
        }
        Ok(())
    }
}

/// Lets `copy` try each half of a warp whose lanes are neighbours in global memory, and returns the lanes that are
/// left.
#[inline(always)]
fn by_halves(at: &[u64; LANES], mut mask: Mask, size: usize, mut copy: impl FnMut(Range<usize>) -> bool) -> Mask {
    if address::window(at[0]) == 0 && simd::halves_are_runs(at, size as u64) {
        for start in [0, HALF] {
            let half = lanes::below(HALF) << start;
            if mask & half == half && copy(start..start + HALF) {
                mask &= !half;
            }
        }
    }
    mask
}
