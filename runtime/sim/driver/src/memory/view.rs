//! Memory as kernels see it.

#![allow(unsafe_code)]

use std::ops::Range;

use inflight_machine::{Host, Purpose};

use super::{Owner, Space};
use crate::schedule;

// SAFETY: the simulator never unmaps an allocation and makes no reference into one. Registered memory stays mapped
// until the program unregisters it, which waits for earlier work.
unsafe impl Host for Owner {
    /// A freed block counts, so that the shim sees a use after the free and not a wild pointer.
    fn allocation(&self, address: u64) -> Option<Range<u64>> {
        super::find(address).map(|found| found.start..found.end())
    }

    fn allocate(&self, len: u64, purpose: Purpose) -> Option<u64> {
        let space = match purpose {
            Purpose::Variable => Space::Module,
            Purpose::Managed => Space::Managed,
            Purpose::Heap => Space::Heap,
        };
        super::allocate(len.max(1), space, *self, 0).ok()
    }

    fn free(&self, address: u64) {
        if let Ok(allocation) = super::disown(address, |space| matches!(space, Space::Heap | Space::Module)) {
            super::release(&allocation);
        }
    }

    fn keep_waiting(&self) -> bool {
        schedule::pause();
        true
    }
}
