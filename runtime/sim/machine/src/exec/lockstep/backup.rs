//! What global memory held before an attempt wrote it.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use rustc_hash::FxHashMap;

use crate::memory::Region;

const PAGE_BYTES: usize = 16 << 10;

/// By the start of each allocation.
#[derive(Default)]
pub struct Backups(Mutex<FxHashMap<u64, Arc<Backup>>>);

/// The pages of one allocation, each copied when a worker first asks for that.
pub struct Backup {
    start: u64,
    len: usize,
    /// The address of `_room`, which the system only backs where it is used.
    copy: usize,
    _room: Vec<u8>,
    pages: Box<[Once]>,
}

impl Backups {
    /// `None` without the room for it.
    #[cold]
    pub fn of<T>(&self, region: &Region<T>) -> Option<Arc<Backup>> {
        let (mut all, start, len, mut room) = (self.lock(), region.start(), region.len(), Vec::<u8>::new());
        if let Some(known) = all.get(&start) {
            return Some(known.clone());
        }
        room.try_reserve_exact(len).ok()?;
        let pages = (0..len.div_ceil(PAGE_BYTES)).map(|_| Once::new()).collect();
        let backup = Arc::new(Backup { start, len, copy: room.as_mut_ptr() as usize, _room: room, pages });
        all.insert(start, backup.clone());
        Some(backup)
    }

    /// Puts back those of these bytes that were saved, in the allocation at `start`. Others may be another stream's.
    pub fn restore(&self, start: u64, written: &[Range<u64>]) {
        let Some(backup) = self.lock().get(&start).cloned() else { return };
        for bytes in written {
            let (offset, end) = ((bytes.start - start) as usize, backup.len.min((bytes.end - start) as usize));
            for (first, _) in backup.pages_of(offset, end - offset).filter(|(_, page)| page.is_completed()) {
                let part = offset.max(first)..end.min(first + PAGE_BYTES);
                let (from, to) = ((backup.copy + part.start) as *const u8, (start as usize + part.start) as *mut u8);
                // SAFETY: the bytes lie in the allocation, and their copies have been made.
                unsafe { to.copy_from_nonoverlapping(from, part.len()) };
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, FxHashMap<u64, Arc<Backup>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backup {
    /// The range must not be empty.
    #[inline(always)]
    pub fn save(&self, offset: usize, len: usize) {
        for (first, page) in self.pages_of(offset, len) {
            let (from, to) = ((self.start as usize + first) as *const u8, (self.copy + first) as *mut u8);
            // SAFETY: the page starts within the allocation, the copy has room for all of that, and one thread fills
            // it.
            page.call_once(|| unsafe { to.copy_from_nonoverlapping(from, PAGE_BYTES.min(self.len - first)) });
        }
    }

    /// Each with its offset.
    #[inline(always)]
    fn pages_of(&self, offset: usize, len: usize) -> impl Iterator<Item = (usize, &Once)> {
        (offset / PAGE_BYTES..(offset + len).div_ceil(PAGE_BYTES)).map(|index| (index * PAGE_BYTES, &self.pages[index]))
    }
}
