//! Atomics, and the order that locks and flags give.

use super::access::Addresses;
use super::{Context, Result};
use crate::address::{self, LOCAL, SHARED};
use crate::lanes::{self, Mask};
use crate::memory::{from_bytes, within};
use crate::program::{Atomic, Ordering, Scope};
use crate::race::Event;

impl Context<'_, '_> {
    pub fn atomic(&mut self, atomic: &Atomic, mask: Mask) -> Result {
        let size = atomic.ty.size() as usize;
        let at = self.addresses(atomic.address);
        self.check_alignment(&at, size, mask)?;
        (self.grid.scope, self.grid.has_result) = (atomic.ordering.scope, atomic.result.is_some());
        self.release(atomic.ordering, mask);
        for lane in lanes::each(mask) {
            let (address, event) = (at[lane], Event { pc: self.site(lane), ..self.event(lane, atomic.kind) });
            let [b, c] = atomic.operands.map(|slot| self.warp.registers.get(slot, lane));
            let change = |bytes: &mut [u8]| {
                let old = from_bytes(bytes);
                bytes.copy_from_slice(&(atomic.update)(old, b, c).to_le_bytes()[..size]);
                old
            };
            let old = match address::window(address) {
                SHARED => self.team.shared.access(address, size, event, None).map(change),
                LOCAL => {
                    let stack = &mut self.warp.stacks[lane].bytes;
                    within(address::offset(address), size, stack.len()).map(|range| change(&mut stack[range]))
                }
                _ => {
                    let update = atomic.global_update.as_ref().unwrap_or(&atomic.update);
                    let unwritten = self
                        .origin_of_unwritten(lane, address, size as u64)
                        .map(|_| self.unwritten_bits() >> (64 - 8 * size));
                    if unwritten.is_some() && atomic.computes {
                        self.note_unwritten(address, size, event);
                    }
                    // The block learns of others' updates before its own is judged.
                    if atomic.result.is_some() {
                        self.take_over(address);
                    }
                    self.grid.watch(self.team, event, address, size);
                    let old =
                        self.grid.global.update(self.pc, address, size, |old| update(unwritten.unwrap_or(old), b, c));
                    old.map(|old| unwritten.unwrap_or(old))
                }
            };
            let old = old.map_or_else(|| self.out_of_bounds(address, size, event).map(|()| 0), Ok)?;
            if let Some(result) = atomic.result {
                self.warp.registers.set(result, lane, old);
                self.poll(address, old);
            }
        }
        self.report_races();
        self.pass_signals(&at, mask, atomic.acquires, true);
        self.hand_over(&at, mask, false, true);
        Ok(())
    }

    /// Notes a read that a loop may be waiting on.
    pub fn poll(&mut self, address: u64, value: u64) {
        self.warp.spin.poll(address, value);
        self.grid.polls_global =
            self.grid.polls_global || address::window(address) == 0 && self.grid.global.holds(address);
    }

    /// A fence, or the one that a releasing write implies. One of a block's scope is of no use to other blocks.
    pub fn release(&mut self, ordering: Ordering, mask: Mask) {
        if ordering.releases && ordering.scope == Scope::Device {
            self.team.party.fence(&mut self.team.shared.clocks, self.warp.index, mask);
        }
    }

    fn take_over(&mut self, flag: u64) {
        let number = self.grid.handovers.at(flag);
        self.grid.may_hide_race |= number > 0;
        self.team.party.take(number, &self.team.shared.clocks, self.warp.index);
    }

    /// Passes order between blocks, through flags in global memory.
    pub fn hand_over(&mut self, at: &Addresses, mask: Mask, reads: bool, writes: bool) {
        for address in lanes::each(mask).map(|lane| at[lane]).filter(|&address| address::window(address) == 0) {
            if reads {
                self.take_over(address);
            }
            if writes {
                self.grid.handovers.give(&mut self.team.party, address);
            }
        }
    }

    /// Within a block, takes each write of a lock or a flag to release, and each read to acquire, wherever the fences
    /// are.
    pub fn pass_signals(&mut self, at: &Addresses, mut mask: Mask, reads: bool, writes: bool) {
        while mask != 0 && self.program.signals {
            let address = at[lanes::first(mask)];
            let group = mask & lanes::select(|lane| at[lane] == address);
            if writes {
                self.team.shared.clocks.signal(self.warp.index, group, address);
            }
            if reads {
                self.grid.may_hide_race |= self.team.shared.clocks.observe(self.warp.index, group, address);
            }
            mask &= !group;
        }
    }
}
