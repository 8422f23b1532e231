//! Address space for allocations.
//!
//! Nothing is ever unmapped, so MPI can use a stale pointer without a crash. A slot is at least twice its allocation,
//! so an overrun lands in a gap and not in a neighbour. Untouched pages cost no memory.

#![allow(unsafe_code)]

use std::{
    collections::{BTreeMap, VecDeque},
    ffi::CStr,
    fs::File,
    io::Write,
    os::fd::{AsRawFd, FromRawFd},
    sync::OnceLock,
};

const SMALLEST_SLOT: u64 = 2048;
const SMALLEST_CHUNK: u64 = 4 << 20;
/// Mapped before each chunk, for an underrun of its first slot.
const LEAD: u64 = 64 << 10;
/// Slots from this size on give their pages back when they are freed.
const LARGE_SLOT: u64 = 128 << 10;

/// From this size on, a pattern is mapped in pieces of this size in place of being written.
const PATTERN_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Slots {
    /// By size, the longest unused first.
    free: BTreeMap<u64, VecDeque<u64>>,
}

/// The size of the slot for `len` bytes.
pub fn slot_size(len: u64, own_pages: bool) -> Option<u64> {
    let least = if own_pages { 2 * page_size() } else { SMALLEST_SLOT };
    Some(len.checked_mul(2)?.checked_next_power_of_two()?.max(least))
}

impl Slots {
    pub fn take(&mut self, size: u64) -> Option<u64> {
        let free = self.free.entry(size).or_default();
        if free.is_empty() {
            let len = size.max(SMALLEST_CHUNK);
            let start = map(None, len.checked_add(LEAD)?, None)? + LEAD;
            free.extend((start..start + len).step_by(size as usize));
        }
        free.pop_front()
    }

    pub fn give_back(&mut self, start: u64, size: u64, was_shared: bool) {
        let free = self.free.entry(size).or_default();
        if size >= LARGE_SLOT || was_shared {
            map(Some(start), size, None);
        }
        free.push_back(start);
    }
}

/// Fills the start of a large slot with the same `pattern` each time, at no cost in memory until it is written. Says whether it
/// did.
pub fn repeat_lazily(start: u64, len: u64, pattern: [u8; 4]) -> bool {
    static FILE: OnceLock<Option<File>> = OnceLock::new();
    let create = || file_of(c"inflight-unwritten", &pattern.repeat(PATTERN_BYTES as usize / pattern.len()));
    let fill = |file| {
        (start..start + len)
            .step_by(PATTERN_BYTES as usize)
            .all(|at| map(Some(at), PATTERN_BYTES, Some(file)).is_some())
    };
    len >= PATTERN_BYTES && FILE.get_or_init(create).as_ref().is_some_and(fill)
}

/// A file in memory.
pub fn file_of(name: &CStr, bytes: &[u8]) -> Option<File> {
    // SAFETY: the name is terminated, and a descriptor that it gives is ours alone.
    let mut file = unsafe {
        let descriptor = libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
    };
    file.write_all(bytes).ok().map(|()| file)
}

/// Puts a file in place of a block that has pages of its own.
pub fn share(start: u64, len: u64, file: &File) -> Option<()> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
    // SAFETY: the pages are the block's alone.
    (unsafe { libc::mmap(start as _, len as usize, access, flags, file.as_raw_fd(), 0) } != libc::MAP_FAILED)
        .then_some(())
}

/// Maps zeros or a private copy of a file, anywhere or in place of part of a slot.
fn map(at: Option<u64>, len: u64, file: Option<&File>) -> Option<u64> {
    let (source, descriptor) = file.map_or((libc::MAP_ANONYMOUS, -1), |file| (0, file.as_raw_fd()));
    let flags = libc::MAP_PRIVATE | libc::MAP_NORESERVE | source | at.map_or(0, |_| libc::MAP_FIXED);
    // SAFETY: a new mapping overlaps nothing, or only whole pages of a slot that holds no block.
    let start = unsafe {
        libc::mmap(at.unwrap_or(0) as _, len as usize, libc::PROT_READ | libc::PROT_WRITE, flags, descriptor, 0)
    };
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
