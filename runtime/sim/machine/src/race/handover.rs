//! Which accesses of other blocks a block comes after.
//!
//! A block hands its accesses over with a fence of the device's scope, and then an atomic or volatile write. Another
//! takes them with an atomic or volatile read of that address: that warp at once, and its others at a barrier.
//! Handovers are numbered, and to take one counts as taking
//! all before it. That costs one number for each block and flag. It can hide a wait for the wrong flag, but invents no
//! race.

use rustc_hash::FxHashMap;

use super::{Clock, Clocks, Event, Stamp, Time};
use crate::lanes::{LANES, Mask};

/// A block's older handovers are merged into one.
const KEPT_PER_BLOCK: usize = 4;
/// A flag may be written and read in parts of different sizes.
const FLAG_BYTES: u64 = 16;

#[derive(Default)]
pub struct Handovers {
    count: u32,
    /// By block, oldest first, each with its number.
    by_block: FxHashMap<u32, Vec<(u32, Fenced)>>,
    /// The latest that has been passed on through each flag.
    by_flag: FxHashMap<u64, u32>,
}

/// The accesses of a block that precede one of its fences.
#[derive(Clone, Default)]
struct Fenced {
    epoch: Time,
    clock: Clock,
}

/// A running block's part in handovers.
#[derive(Default)]
pub struct Party {
    /// The block's number in the launch.
    pub block: u32,
    fenced: Fenced,
    has_news: bool,
    /// The latest handovers that it has made and taken.
    made: u32,
    taken: u32,
    /// The last barrier before it took one, and what each warp knows of until the next.
    taken_at: Time,
    taken_by_warp: [u32; LANES],
}

impl Party {
    pub fn new(block: u32) -> Self {
        Self { block, ..Self::default() }
    }

    pub fn fence(&mut self, clocks: &mut Clocks, warp: usize, mask: Mask) {
        clocks.release(warp, mask, &mut self.fenced.clock);
        (self.fenced.epoch, self.has_news) = (clocks.epoch, true);
    }

    /// A warp has read a flag through which this handover had been passed on.
    pub fn take(&mut self, number: u32, clocks: &Clocks, warp: usize) {
        if std::mem::replace(&mut self.taken_at, clocks.epoch) != clocks.epoch {
            self.taken_by_warp = [self.taken; LANES];
        }
        self.taken = self.taken.max(number);
        self.taken_by_warp[warp] = self.taken_by_warp[warp].max(number);
    }

    /// The latest handover that a thread comes after. One that has met others since the last barrier may have heard of
    /// any.
    pub(super) fn known_to(&self, event: Event, clocks: &Clocks) -> u32 {
        let is_on_its_own = self.taken_at == clocks.epoch && clocks.clock(event).is_none();
        if is_on_its_own { self.taken_by_warp[event.warp()] } else { self.taken }
    }
}

impl Handovers {
    /// The block has written a flag.
    pub fn give(&mut self, party: &mut Party, address: u64) {
        if std::mem::take(&mut party.has_news) {
            self.count = self.count.saturating_add(1);
            party.made = self.count;
            let own = self.by_block.entry(party.block).or_default();
            own.push((self.count, party.fenced.clone()));
            if own.len() > KEPT_PER_BLOCK {
                own[0].1 = own.remove(1).1;
            }
        }
        let known = party.made.max(party.taken);
        if known > 0 {
            let latest = self.by_flag.entry(address / FLAG_BYTES).or_default();
            *latest = known.max(*latest);
        }
    }

    /// The latest that has been passed on through a flag.
    pub fn at(&self, address: u64) -> u32 {
        self.by_flag.get(&(address / FLAG_BYTES)).copied().unwrap_or(0)
    }

    /// Whether an access of `block` precedes a thread that comes after the handovers up to `known`.
    pub(super) fn precedes(&self, block: u32, stamp: Stamp, known: u32) -> bool {
        let taken = self.by_block.get(&block).and_then(|all| all.iter().rfind(|(number, _)| *number <= known));
        taken.is_some_and(|(_, fenced)| stamp.time < fenced.epoch || fenced.clock.covers(stamp))
    }
}
