//! The recent accesses to each part of one shared variable.

use std::ops::Range;

use super::{Clocks, Event, Stamp, Time};
use crate::lanes::{self, LANES, Mask};

const MAX_LOADS_PUT_OFF: usize = 4096;

pub struct Shadow {
    size: usize,
    /// A cell stands for `1 << shift` bytes: as many as the smallest access so far.
    shift: u32,
    cells: Vec<Cell>,
    /// Around all that has been written since the last barrier.
    written: Hull,
    /// Loads since the last barrier that are not in the cells. Most are never followed by a write before the next one,
    /// and so never need to be.
    put_off: Vec<Load>,
    read: Hull,
    /// Whether an access had no race with those that a cell remembers, but might with one that it has forgotten.
    pub may_hide_race: bool,
}

/// One warp's load.
struct Load {
    offsets: [u32; LANES],
    len: usize,
    mask: Mask,
    /// That of lane 0.
    stamp: Stamp,
}

/// The smallest range around some bytes.
#[derive(Clone, Copy)]
struct Hull {
    start: usize,
    end: usize,
}

impl Hull {
    const EMPTY: Self = Self { start: usize::MAX, end: 0 };

    #[inline(always)]
    fn meets(self, bytes: &Range<usize>) -> bool {
        self.start < bytes.end && bytes.start < self.end
    }

    #[inline(always)]
    fn cover(&mut self, bytes: &Range<usize>) {
        *self = Self { start: self.start.min(bytes.start), end: self.end.max(bytes.end) };
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The last plain or volatile store.
    write: Stamp,
    /// If several threads have stored this same value, their warps, one bit each.
    writers: u32,
    /// By [class](super::Kind::class), the last read or atomic and an earlier one that need not precede it.
    others: [[Stamp; 2]; 2],
    /// By class, when it last dropped one that did not precede its successor.
    forgot_at: [Time; 2],
}

impl Shadow {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            shift: u32::MAX,
            cells: Vec::new(),
            written: Hull::EMPTY,
            put_off: Vec::new(),
            read: Hull::EMPTY,
            may_hide_race: false,
        }
    }

    pub fn start_epoch(&mut self) {
        (self.written, self.read) = (Hull::EMPTY, Hull::EMPTY);
        self.put_off.clear();
    }

    /// Notes a warp's load within `hull`, if that cannot race with anything so far.
    #[inline(always)]
    pub fn put_off(
        &mut self,
        offsets: &[u32; LANES],
        len: usize,
        hull: Range<usize>,
        mask: Mask,
        event: Event,
        clocks: &Clocks,
    ) -> bool {
        if self.written.meets(&hull) {
            return false;
        }
        if self.put_off.len() == MAX_LOADS_PUT_OFF {
            self.catch_up(clocks);
        }
        self.read.cover(&hull);
        self.put_off.push(Load { offsets: *offsets, len, mask, stamp: Stamp { event, time: clocks.now } });
        true
    }

    #[cold]
    fn catch_up(&mut self, clocks: &Clocks) {
        for Load { offsets, len, mask, stamp } in std::mem::take(&mut self.put_off) {
            for lane in lanes::each(mask) {
                let (start, event) =
                    (offsets[lane] as usize, Event { thread: stamp.event.thread + lane as u16, ..stamp.event });
                self.cells(start..start + len).iter_mut().for_each(|cell| cell.keep(Stamp { event, ..stamp }, clocks));
            }
        }
        self.read = Hull::EMPTY;
    }

    /// Notes an aligned access, and returns one that it races with. `repeats` says that it stores what is there.
    #[inline(always)]
    pub fn record(&mut self, bytes: Range<usize>, event: Event, repeats: bool, clocks: &Clocks) -> Option<Event> {
        if self.read.meets(&bytes) {
            self.catch_up(clocks);
        }
        if event.kind.writes() {
            self.written.cover(&bytes);
        }
        let (mut race, mut is_unsure) = (None, false);
        for cell in self.cells(bytes) {
            let has_forgotten = |class: usize| {
                cell.forgot_at[class] >= clocks.epoch && cell.others[class][0].event.kind.conflicts(event.kind)
            };
            is_unsure |= has_forgotten(0) || has_forgotten(1);
            let is_store = event.kind.is_store();
            if cell.write.time.max(cell.others[0][0].time).max(cell.others[1][0].time) < clocks.epoch {
                *if is_store { &mut cell.write } else { &mut cell.others[event.kind.class()][0] } =
                    Stamp { event, time: clocks.now };
                cell.writers = 0;
            } else if let Some(found) =
                if is_store { cell.store(event, repeats, clocks) } else { cell.share(event, clocks) }
            {
                race = Some(found);
            }
        }
        self.may_hide_race |= is_unsure && race.is_none();
        race
    }

    #[inline(always)]
    fn cells(&mut self, bytes: Range<usize>) -> &mut [Cell] {
        let shift = (bytes.start | bytes.len()).trailing_zeros();
        if shift < self.shift {
            self.split(shift);
        }
        &mut self.cells[bytes.start >> self.shift..bytes.end >> self.shift]
    }

    #[cold]
    fn split(&mut self, shift: u32) {
        let old = |index: usize| self.cells.get((index << shift).unbounded_shr(self.shift)).copied();
        self.cells = (0..self.size >> shift).map(|index| old(index).unwrap_or_default()).collect();
        self.shift = shift;
    }
}

impl Cell {
    fn store(&mut self, event: Event, repeats: bool, clocks: &Clocks) -> Option<Event> {
        // Threads that all store one value get the same result in any order.
        if repeats && self.write.time >= clocks.epoch && (self.writers != 0 || !clocks.precedes(self.write, event)) {
            self.writers |= 1 << self.write.event.warp() | 1 << event.warp();
            return None;
        }
        let race = self.write.racing(event, clocks).or_else(|| self.racing_other(event, clocks));
        (self.write, self.writers) = (Stamp { event, time: clocks.now }, 0);
        race
    }

    /// An access that others of its kind may be concurrent with.
    fn share(&mut self, event: Event, clocks: &Clocks) -> Option<Event> {
        let write = self.write.racing(event, clocks).filter(|_| !self.may_follow_a_writer(event, clocks));
        let race = write.or_else(|| self.racing_other(event, clocks));
        self.keep(Stamp { event, time: clocks.now }, clocks);
        race
    }

    #[inline(always)]
    fn keep(&mut self, stamp: Stamp, clocks: &Clocks) {
        let [last, earlier] = &mut self.others[stamp.event.kind.class()];
        // An access of another warp is worth more, since no `__syncwarp` can order it.
        let keeps_earlier = earlier.time >= clocks.epoch && earlier.event.warp() != stamp.event.warp();
        if !clocks.precedes(*last, stamp.event) {
            let dropped = if keeps_earlier { *last } else { std::mem::replace(earlier, *last) };
            if !clocks.precedes(dropped, stamp.event) {
                self.forgot_at[stamp.event.kind.class()] = clocks.now;
            }
        }
        *last = stamp;
    }

    #[inline(always)]
    fn racing_other(&self, event: Event, clocks: &Clocks) -> Option<Event> {
        self.others.as_flattened().iter().find_map(|other| other.racing(event, clocks))
    }

    fn may_follow_a_writer(&self, event: Event, clocks: &Clocks) -> bool {
        self.writers >> event.warp() & 1 == 1 || (self.writers != 0 && clocks.clock(event).is_some())
    }
}

impl Stamp {
    /// Its event, if that races with `event`.
    #[inline(always)]
    fn racing(self, event: Event, clocks: &Clocks) -> Option<Event> {
        (self.time >= clocks.epoch && self.event.kind.conflicts(event.kind) && !clocks.precedes(self, event))
            .then_some(self.event)
    }
}
