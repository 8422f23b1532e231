//! Atomics, and the order that locks and flags give to shared memory.

use super::access::Addresses;
use super::{Context, Result};
use crate::address::{self, LOCAL, SHARED};
use crate::lanes::{self, Mask};
use crate::memory::{from_bytes, within};
use crate::program::Atomic;
use crate::race::Event;

impl Context<'_, '_> {
    pub fn atomic(&mut self, atomic: &Atomic, mask: Mask) -> Result {
        let size = atomic.ty.size() as usize;
        let at = self.addresses(atomic.address);
        self.check_alignment(&at, size, mask)?;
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
                    self.grid.global.update(self.pc, address, size, |old| update(old, b, c))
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
        Ok(())
    }

    /// Notes a read that a loop may be waiting on.
    pub fn poll(&mut self, address: u64, value: u64) {
        self.warp.spin.poll(address, value);
        self.grid.polls_global =
            self.grid.polls_global || address::window(address) == 0 && self.grid.global.holds(address);
    }

    /// Takes each write of a lock or a flag to release, and each read to acquire, wherever the fences are.
    pub fn pass_signals(&mut self, at: &Addresses, mut mask: Mask, reads: bool, writes: bool) {
        while mask != 0 && self.program.signals && self.grid.has_shared_memory() {
            let address = at[lanes::first(mask)];
            let group = mask & lanes::select(|lane| at[lane] == address);
            if writes {
                self.team.shared.clocks.signal(self.warp.index, group, address);
            }
            if reads {
                self.team.shared.clocks.observe(self.warp.index, group, address);
            }
            mask &= !group;
        }
    }
}
