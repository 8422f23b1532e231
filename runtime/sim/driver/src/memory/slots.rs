//! Address space for allocations.
//!
//! Nothing is ever unmapped, so MPI can use a stale pointer without a crash. A slot is at least twice its allocation,
//! so an overrun lands in a gap and not in a neighbour. Untouched pages cost no memory.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};

const SMALLEST_SLOT: u64 = 2048;
const SMALLEST_CHUNK: u64 = 4 << 20;
/// Mapped before each chunk, for an underrun of its first slot.
const LEAD: u64 = 64 << 10;
/// Slots from this size on give their pages back when they are freed.
const LARGE_SLOT: u64 = 128 << 10;

#[derive(Default)]
pub struct Slots {
    /// By size, the longest unused first.
    free: BTreeMap<u64, VecDeque<u64>>,
}

/// The size of the slot for `len` bytes. Memory that the host may touch shares no page, since the shim protects pages.
pub fn slot_size(len: u64, own_pages: bool) -> Option<u64> {
    let least = if own_pages { 2 * page_size() } else { SMALLEST_SLOT };
    Some(len.checked_mul(2)?.checked_next_power_of_two()?.max(least))
}

impl Slots {
    pub fn take(&mut self, size: u64) -> Option<u64> {
        let free = self.free.entry(size).or_default();
        if free.is_empty() {
            let len = size.max(SMALLEST_CHUNK);
            let start = map(len.checked_add(LEAD)?)? + LEAD;
            free.extend((start..start + len).step_by(size as usize));
        }
        free.pop_front()
    }

    pub fn give_back(&mut self, start: u64, size: u64) {
        let free = self.free.entry(size).or_default();
        if size >= LARGE_SLOT {
            // SAFETY: the slot is whole pages of our own anonymous mapping.
            unsafe { libc::madvise(start as *mut _, size as usize, libc::MADV_DONTNEED) };
        }
        free.push_back(start);
    }
}

fn map(len: u64) -> Option<u64> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let start =
        unsafe { libc::mmap(std::ptr::null_mut(), len as usize, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start as u64)
}

fn page_size() -> u64 {
    system_value(libc::_SC_PAGESIZE)
}

pub fn physical_memory() -> u64 {
    system_value(libc::_SC_PHYS_PAGES) * page_size()
}

fn system_value(name: i32) -> u64 {
    // SAFETY: `sysconf` takes no pointer.
    unsafe { libc::sysconf(name) as u64 }
}
