//! What each atomic of the program carries from its writers to its readers.
//!
//! Nothing here takes a lock or allocates, as a signal handler may use an atomic.

use std::sync::atomic::{
    AtomicBool, AtomicU64, AtomicUsize,
    Ordering::{Acquire, Relaxed, SeqCst},
};

use inflight_order::SEATS;

/// An address keeps its cell for good. One that finds no room shares the first that it tried, which only adds edges.
const CELLS: usize = 1 << 14;
const TRIES: usize = 8;

static OWNERS: [AtomicUsize; CELLS] = [const { AtomicUsize::new(0) }; CELLS];
static TABLE: [Cell; CELLS] = [const { Cell { is_swapped: AtomicBool::new(false), versions: Versions::new() } }; CELLS];

/// One more than the highest seat that has a version.
static SEATS_USED: AtomicUsize = AtomicUsize::new(0);

/// The latest version of each seat that has been heard of.
pub struct Versions([AtomicU64; SEATS]);

impl Versions {
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; SEATS])
    }

    pub fn get(&self, seat: usize) -> u64 {
        self.0[seat].load(Acquire)
    }

    /// Returns whether that was news.
    pub fn raise(&self, seat: usize, version: u64) -> bool {
        let is_news = version > self.get(seat);
        if is_news {
            if SEATS_USED.load(Acquire) <= seat {
                SEATS_USED.fetch_max(seat + 1, SeqCst);
            }
            self.0[seat].fetch_max(version, SeqCst);
        }
        is_news
    }

    pub fn holds(&self, other: &Self) -> bool {
        (0..SEATS_USED.load(Acquire)).all(|seat| self.get(seat) >= other.get(seat))
    }

    pub fn join(&self, other: &Self) {
        (0..SEATS_USED.load(Acquire)).for_each(|seat| _ = self.raise(seat, other.get(seat)));
    }
}

#[repr(C)]
pub struct Cell {
    /// Whether its last write was a compare-and-swap.
    is_swapped: AtomicBool,
    pub versions: Versions,
}

fn tries(address: usize) -> impl Iterator<Item = usize> {
    (0..TRIES).map(move |step| (home(address) + step) % CELLS)
}

fn home(address: usize) -> usize {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - CELLS.ilog2())
}

/// The versions of the atomic at `address`, which is about to be written.
pub fn for_writing(address: usize, is_swap: bool) -> &'static Versions {
    let claim = |&index: &usize| match OWNERS[index].load(Acquire) {
        0 => OWNERS[index].compare_exchange(0, address, SeqCst, SeqCst).map_or_else(|owner| owner == address, |_| true),
        owner => owner == address,
    };
    let Some(index) = tries(address).find(claim) else { return &TABLE[home(address)].versions };
    if TABLE[index].is_swapped.load(Relaxed) != is_swap {
        TABLE[index].is_swapped.store(is_swap, SeqCst);
    }
    &TABLE[index].versions
}

/// The same for one that has been read, and whether it was last swapped. `None` if it has never been written.
pub fn for_reading(address: usize) -> Option<(&'static Versions, bool)> {
    for index in tries(address) {
        match OWNERS[index].load(Acquire) {
            0 => return None,
            owner if owner == address => return Some((&TABLE[index].versions, TABLE[index].is_swapped.load(Acquire))),
            _ => {}
        }
    }
    Some((&TABLE[home(address)].versions, false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_loses_no_edge() {
        let addresses = || (1..3 * CELLS).map(|index| 8 * index);
        addresses().for_each(|address| _ = for_writing(address, false).raise(address / 8 % SEATS, address as u64));
        assert!(addresses().all(|address| for_reading(address).unwrap().0.get(address / 8 % SEATS) >= address as u64));
    }
}
