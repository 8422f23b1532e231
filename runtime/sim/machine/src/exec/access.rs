//! One thread's loads and stores, in every space.

use super::{Context, Result};
use crate::address::{self, LOCAL, PARAM, SHARED};
use crate::lanes::{self, LANES, Mask};
use crate::memory::within;
use crate::program::{Address, AsyncCopy, Grouping};
use crate::race::{Event, Kind};
use crate::{FailureKind, UNWRITTEN};

/// A generic address for each lane.
pub type Addresses = [u64; LANES];

impl Context<'_, '_> {
    pub fn copy(&mut self, copy: &AsyncCopy, mask: Mask) -> Result {
        let (to, from) = (self.addresses(copy.to), self.addresses(copy.from));
        self.check_alignment(&to, copy.align, mask)?;
        for lane in lanes::each(mask) {
            let [size, source_size] = [copy.size, copy.source_size].map(|slot| self.warp.registers.get(slot, lane));
            for offset in (0..size).step_by(copy.align) {
                let mut bytes = [0; 16];
                let len = copy.align.min(source_size.saturating_sub(offset) as usize);
                if len > 0 {
                    let source = from[lane].wrapping_add(offset);
                    self.read(lane, source, Kind::Read, &mut bytes[..len])?;
                    if bytes.as_chunks().0.contains(&UNWRITTEN.to_le_bytes()) {
                        self.grid.moved_unwritten = Some(source);
                    }
                }
                self.write(lane, to[lane].wrapping_add(offset), Kind::Write, &bytes[..copy.align])?;
            }
            if copy.is_grouped {
                let event = self.event(lane, Kind::Write);
                self.team.shared.copies.start(to[lane] as u32, size as usize, event);
            }
        }
        self.report_races();
        Ok(())
    }

    pub fn group_copies(&mut self, grouping: Grouping, mask: Mask) {
        for lane in lanes::each(mask) {
            let thread = self.thread(lane) as u16;
            if grouping.commits {
                self.team.shared.copies.commit(thread);
            }
            grouping.waits_but_for.inspect(|&newest| self.team.shared.finish_copies(thread, newest));
        }
        self.report_races();
    }

    #[inline(never)]
    pub fn addresses(&self, address: Address) -> Addresses {
        let base = self.warp.registers.widened(address.base);
        lanes::map(|lane| address.generic(base[lane]))
    }

    /// `size` is a power of two.
    #[inline(never)]
    pub fn check_alignment(&self, at: &Addresses, size: usize, mask: Mask) -> Result {
        let is_misaligned = |address: u64| address & (size as u64 - 1) != 0;
        if is_misaligned(at.iter().fold(0, |bits, address| bits | address))
            && let Some(lane) = lanes::each(mask).find(|&lane| is_misaligned(at[lane]))
        {
            return self.fail(FailureKind::Misaligned, lane, &format!("accesses {size} bytes at a misaligned address"));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn event(&self, lane: usize, kind: Kind) -> Event {
        Event { pc: self.pc, thread: self.thread(lane) as u16, kind }
    }

    /// One thread's load. Its bytes that are out of bounds are zero.
    #[inline(never)]
    pub fn read(&mut self, lane: usize, address: u64, kind: Kind, to: &mut [u8]) -> Result {
        let (event, len) = (self.event(lane, kind), to.len());
        let part = |bytes: &[u8]| within(address::offset(address), len, bytes.len());
        let (stack, params) = (&self.warp.stacks[lane].bytes, self.grid.launch.params);
        let from = match address::window(address) {
            SHARED => self.team.shared.access(address, len, event, None).map(|bytes| &*bytes),
            LOCAL => part(stack).map(|range| &stack[range]),
            PARAM => part(params).map(|range| &params[range]),
            _ if self.grid.load(self.team, event, address, len, to) => return Ok(()),
            _ => None,
        };
        let Some(from) = from else {
            return self.read_astray(lane, address, kind, to);
        };
        to.copy_from_slice(from);
        Ok(())
    }

    /// Reads the halves apart, so that the elements of a vector that lie in bounds have their values.
    #[cold]
    fn read_astray(&mut self, lane: usize, address: u64, kind: Kind, to: &mut [u8]) -> Result {
        if to.len() == 1 || !self.is_in_bounds(lane, address) {
            to.fill(0);
            return self.out_of_bounds(address, to.len(), self.event(lane, kind));
        }
        let (low, high) = to.split_at_mut(to.len() / 2);
        self.read(lane, address, kind, low)?;
        self.read(lane, address + low.len() as u64, kind, high)
    }

    #[cold]
    fn write_astray(&mut self, lane: usize, address: u64, kind: Kind, from: &[u8]) -> Result {
        if from.len() == 1 || !self.is_in_bounds(lane, address) {
            return self.out_of_bounds(address, from.len(), self.event(lane, kind));
        }
        let (low, high) = from.split_at(from.len() / 2);
        self.write(lane, address, kind, low)?;
        self.write(lane, address + low.len() as u64, kind, high)
    }

    fn is_in_bounds(&mut self, lane: usize, address: u64) -> bool {
        match address::window(address) {
            SHARED => self.team.shared.holds(address),
            LOCAL => address::offset(address) < self.warp.stacks[lane].bytes.len() as u64,
            PARAM => address::offset(address) < self.grid.launch.params.len() as u64,
            _ => self.grid.global.holds(address),
        }
    }

    /// One thread's store. Its bytes that are out of bounds are dropped.
    #[inline(never)]
    pub fn write(&mut self, lane: usize, address: u64, kind: Kind, from: &[u8]) -> Result {
        let (event, len) = (self.event(lane, kind), from.len());
        let stack = &mut self.warp.stacks[lane].bytes;
        let to = match address::window(address) {
            SHARED => self.team.shared.access(address, len, event, Some(from)),
            LOCAL => within(address::offset(address), len, stack.len()).map(|range| &mut stack[range]),
            _ if self.grid.store(self.team, event, address, len, from) => return Ok(()),
            _ => None,
        };
        let Some(to) = to else { return self.write_astray(lane, address, kind, from) };
        to.copy_from_slice(from);
        Ok(())
    }
}
