//! Loads of memory that nothing has written.

use super::Context;
use crate::address::{self, LOCAL, PARAM, SHARED};
use crate::lanes::{self, Mask};
use crate::math::Extension;
use crate::memory::within;
use crate::program::{Fate, LoadOrStore};
use crate::race::Event;
use crate::registers::Slot;
use crate::{FaultKind, UNWRITTEN, is_unwritten};

impl Context<'_, '_> {
    /// Looks at the values that a load has just given.
    #[inline(always)]
    pub fn look_for_unwritten(&mut self, transfer: &LoadOrStore, mask: Mask) {
        if transfer.address.may_be_global() || self.grid.moved_unwritten.is_some() {
            for (index, &slot) in transfer.values.iter().enumerate() {
                if self.may_be_unwritten(slot, transfer.ty.size()) {
                    self.examine(transfer, index, mask);
                }
            }
        }
    }

    #[inline(always)]
    fn may_be_unwritten(&self, slot: Slot, size: u32) -> bool {
        #[inline(always)]
        fn any(values: [u32; lanes::LANES], size: u32) -> bool {
            let test = |test: fn(u32) -> bool| values.iter().fold(false, |found, &value| found | test(value));
            match size {
                1 => test(|value| UNWRITTEN.to_le_bytes().contains(&(value as u8))),
                2 => test(|value| value as u16 == UNWRITTEN as u16 || value as u16 == (UNWRITTEN >> 16) as u16),
                _ => test(|value| value == UNWRITTEN),
            }
        }
        let registers = &self.warp.registers;
        if slot.wide {
            let row = registers.row::<u64>(slot);
            any(lanes::map(|lane| row[lane] as u32), size)
        } else {
            any(*registers.row(slot), size)
        }
    }

    #[cold]
    fn examine(&mut self, transfer: &LoadOrStore, index: usize, mask: Mask) {
        let (at, size, slot) =
            (self.addresses(transfer.address), u64::from(transfer.ty.size()), transfer.values[index]);
        // A load into its own address register has left no address.
        for lane in lanes::each(if transfer.values.contains(&transfer.address.base) { 0 } else { mask }) {
            let address = at[lane].wrapping_add(index as u64 * size);
            let fate = transfer.fates.get(index).copied().unwrap_or(Fate::Unsure);
            let Some(origin) = self.origin_of_unwritten(lane, address, size) else {
                self.grid.may_hide_unwritten |=
                    fate != Fate::Moved && self.grid.global.peek(address & !3) == Some(UNWRITTEN);
                continue;
            };
            self.grid.may_hide_unwritten |= fate == Fate::Unsure;
            if fate == Fate::Moved {
                self.grid.moved_unwritten = Some(origin);
                continue;
            }
            self.warp.registers.set(slot, lane, Extension::of(transfer.ty).apply(self.unwritten_bits()));
            if fate == Fate::Computed {
                self.note_unwritten(origin, size as usize, self.event(lane, transfer.kind));
            }
        }
    }

    /// Where in global memory these bytes come from, if they are unwritten. For those that the launch has moved to
    /// another space, that is taken to be the last that it has moved.
    pub fn origin_of_unwritten(&mut self, lane: usize, address: u64, size: u64) -> Option<u64> {
        let (bytes, offset) = match address::window(address) {
            SHARED => self.team.shared.variable(address),
            LOCAL => (&self.warp.stacks[lane].bytes[..], address::offset(address)),
            PARAM => return None,
            _ => return is_unwritten(address, size, |word| self.grid.global.peek(word)).then_some(address),
        };
        let word_at = |word| Some(u32::from_le_bytes(*bytes[within(word, 4, bytes.len())?].first_chunk()?));
        let is_whole_word = size == 4 && word_at(offset) == Some(UNWRITTEN);
        self.grid.moved_unwritten.filter(|_| is_whole_word || is_unwritten(offset, size, word_at))
    }

    pub fn unwritten_bits(&self) -> u64 {
        u64::from_le_bytes([self.grid.global.host().unwritten_byte(); 8])
    }

    pub fn note_unwritten(&mut self, origin: u64, len: usize, event: Event) {
        self.note(FaultKind::Unwritten, origin, len, event, None);
    }
}
