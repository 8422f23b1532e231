//! The accesses of a launch to one allocation of global memory.
//!
//! Most kernels write no byte that is touched twice, or only one that the same thread has just read. So at first a
//! warp's access is only listed. The first that could race turns the list into a cell for each word, or for each part
//! of one that is touched alone.

use super::{Clocks, Event, Handovers, Kind, Party, Stamp, Time};
use crate::lanes::LANES;

const WORD_BYTES: usize = 4;
const PAGE_CELLS: usize = 256;
/// Past this many entries, a read is only listed if it is the first of some byte.
const ALWAYS_LISTED: usize = 1 << 14;
/// How far back to look for the read that a write updates.
const RECENT: usize = 8;
/// What the histories of one launch may take of the host's memory.
pub const BUDGET_BYTES: usize = 1 << 30;

/// Neighbouring lanes that each access `size` bytes, one after another.
#[derive(Clone, Copy)]
pub struct LaneRun {
    pub address: u64,
    pub size: u8,
    pub lanes: u8,
    /// That of the first lane.
    pub event: Event,
    /// Whether it is atomic only within its block.
    pub is_block_scoped: bool,
    /// Whether it may learn of another thread's atomic or volatile write.
    pub observes: bool,
}

/// The block that makes an access, and what it comes after.
pub struct Viewpoint<'a> {
    pub clocks: &'a Clocks,
    pub party: &'a Party,
    pub handovers: &'a Handovers,
}

/// How the bytes of an access have been touched before.
pub struct Overlap {
    pub some_read: bool,
    pub all_read: bool,
    pub some_written: bool,
}

pub struct GlobalRace {
    pub address: u64,
    pub len: usize,
    pub later: Event,
    pub earlier: Event,
    pub earlier_block: u32,
}

#[derive(Default)]
pub struct History {
    listed: Vec<Entry>,
    has_second_reads: bool,
    /// Once there are any, nothing is listed.
    pages: Vec<Option<Box<[Cell; PAGE_CELLS]>>>,
    /// How often the cells have been halved, from a word.
    splits: u32,
    /// Whether an access was left out for lack of memory.
    has_gaps: bool,
    /// Whether a second read of some bytes was not listed.
    has_skipped_reads: bool,
    /// Whether an access had no race with those that are remembered, but might with one that is not.
    pub may_hide_race: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    run: LaneRun,
    block: u32,
    time: Time,
    epoch: Time,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The last plain or volatile store.
    write: Mark,
    /// Whether several threads have stored its value.
    has_many_writers: bool,
    /// By [class](Kind::class), the last read or atomic and the earlier one that is least likely to precede it.
    others: [[Mark; 2]; 2],
    /// By class, whether it has dropped one that need not precede its successor.
    has_forgotten: [bool; 2],
}

/// One thread's access to a cell.
#[derive(Clone, Copy, Default)]
struct Mark {
    stamp: Stamp,
    block: u32,
    /// Whether it can still race, which the default cannot.
    counts: bool,
    is_block_scoped: bool,
}

impl LaneRun {
    pub fn len(self) -> usize {
        usize::from(self.size) * usize::from(self.lanes)
    }
}

impl History {
    /// Whether a race may have been missed, as the budget ran out.
    pub fn is_incomplete(&self) -> bool {
        self.has_gaps && !self.pages.is_empty()
    }

    /// Lists an access, unless it has to be [checked](Self::check).
    #[inline(always)]
    pub fn list(&mut self, run: LaneRun, overlap: Overlap, view: &Viewpoint<'_>, budget: &mut usize) -> bool {
        let (kind, entry) = (run.event.kind, Entry::new(run, view));
        let is_update = || {
            let is_same = |read: &Entry| {
                let place = |it: &Entry| (it.run.address, it.run.size, it.run.lanes, it.run.event.thread, it.block);
                place(read) == place(&entry)
            };
            !self.has_second_reads && self.listed.iter().rev().take(RECENT).any(is_same)
        };
        if !self.pages.is_empty()
            || overlap.some_written
            || !kind.is_plain()
            || kind.writes() && overlap.some_read && !is_update()
        {
            return false;
        }
        self.has_second_reads |= !kind.writes() && overlap.some_read;
        if kind.writes() || !overlap.all_read || self.listed.len() < ALWAYS_LISTED {
            match budget.checked_sub(size_of::<Entry>()) {
                Some(rest) => {
                    *budget = rest;
                    self.listed.push(entry);
                }
                None => self.has_gaps = true,
            }
        } else {
            self.has_skipped_reads = true;
        }
        true
    }

    /// Notes an access to the allocation at `start`, and returns a race that it is in. `repeats` says whether a lane
    /// stores what is there already.
    #[inline(never)]
    pub fn check(
        &mut self,
        start: u64,
        run: LaneRun,
        repeats: impl Fn(usize) -> bool,
        view: &Viewpoint<'_>,
        budget: &mut usize,
    ) -> Option<GlobalRace> {
        for entry in std::mem::take(&mut self.listed) {
            *budget += size_of::<Entry>();
            self.visit(start, entry, budget, |cell, mark, _| cell.keep(mark, entry.epoch));
        }
        let (mut race, mut is_unsure, has_skipped_reads) = (None, false, self.has_skipped_reads);
        self.visit(start, Entry::new(run, view), budget, |cell, mark, lane| {
            is_unsure |= cell.is_unsure_of(mark, view.clocks.epoch, has_skipped_reads);
            if let Some(earlier) = cell.access(mark, run.observes, || repeats(lane), view) {
                let (len, later) = (usize::from(run.size), mark.stamp.event);
                let address = run.address + (lane * len) as u64;
                race.get_or_insert(GlobalRace {
                    address,
                    len,
                    later,
                    earlier: earlier.stamp.event,
                    earlier_block: earlier.block,
                });
            }
        });
        self.may_hide_race |= is_unsure && race.is_none();
        race
    }

    /// Shows each cell of each lane.
    #[inline(always)]
    fn visit(&mut self, start: u64, entry: Entry, budget: &mut usize, mut see: impl FnMut(&mut Cell, Mark, usize)) {
        let Entry { run, block, time, .. } = entry;
        let (offset, size) = ((run.address - start) as usize, usize::from(run.size));
        while !(offset | size).is_multiple_of(WORD_BYTES >> self.splits) {
            self.split(budget);
        }
        let shift = WORD_BYTES.ilog2() - self.splits;
        for lane in 0..usize::from(run.lanes) {
            let stamp = Stamp { event: Event { thread: run.event.thread + lane as u16, ..run.event }, time };
            let mark = Mark { stamp, block, counts: true, is_block_scoped: run.is_block_scoped };
            for index in (offset + lane * size) >> shift..(offset + (lane + 1) * size) >> shift {
                if let Some(cell) = self.cell(index, budget) {
                    see(cell, mark, lane);
                }
            }
        }
    }

    /// Makes two cells of each.
    #[cold]
    fn split(&mut self, budget: &mut usize) {
        self.splits += 1;
        for (number, page) in std::mem::take(&mut self.pages).into_iter().enumerate() {
            *budget += page.as_deref().map_or(0, size_of_val);
            for (index, old) in page.iter().flat_map(|page| page.iter().flat_map(|cell| [cell; 2])).enumerate() {
                self.cell(2 * number * PAGE_CELLS + index, budget).into_iter().for_each(|cell| *cell = *old);
            }
        }
    }

    #[inline(always)]
    fn cell(&mut self, index: usize, budget: &mut usize) -> Option<&mut Cell> {
        let page = index / PAGE_CELLS;
        if self.pages.get(page).is_none_or(Option::is_none) {
            self.add_page(page, budget);
        }
        Some(&mut self.pages[page].as_mut()?[index % PAGE_CELLS])
    }

    #[cold]
    fn add_page(&mut self, index: usize, budget: &mut usize) {
        self.pages.resize_with(self.pages.len().max(index + 1), || None);
        match budget.checked_sub(size_of::<[Cell; PAGE_CELLS]>()) {
            Some(rest) => (*budget, self.pages[index]) = (rest, Some(Box::new([Cell::default(); PAGE_CELLS]))),
            None => self.has_gaps = true,
        }
    }
}

impl Entry {
    #[inline(always)]
    fn new(run: LaneRun, view: &Viewpoint<'_>) -> Self {
        Self { run, block: view.party.block, time: view.clocks.now, epoch: view.clocks.epoch }
    }
}

impl Cell {
    /// Whether `mark` could race with an access that is not among its own. It drops none that is harder to order than
    /// those that it keeps.
    #[inline(always)]
    fn is_unsure_of(&self, mark: Mark, epoch: Time, has_skipped_reads: bool) -> bool {
        self.others.iter().flatten().any(|other| {
            let kind = other.stamp.event.kind;
            let has_forgotten = self.has_forgotten[kind.class()] && other.distance(mark, epoch) > 1;
            other.counts
                && kind.conflicts(mark.stamp.event.kind)
                && (has_forgotten || has_skipped_reads && kind.is_plain())
        })
    }

    /// Notes an access, and returns one that it races with.
    #[inline(always)]
    fn access(&mut self, mark: Mark, observes: bool, repeats: impl Fn() -> bool, view: &Viewpoint<'_>) -> Option<Mark> {
        let kind = mark.stamp.event.kind;
        let write = self.write.racing(mark, view).filter(|_| kind.writes() || !self.has_many_writers);
        // Threads that all store one value get the same result in any order.
        if kind.is_store() && (write.is_some() || self.has_many_writers) && repeats() {
            self.has_many_writers = true;
            return None;
        }
        let race = write.or_else(|| self.others.iter().flatten().find_map(|other| other.racing(mark, view)));
        if observes {
            // What the block does next comes after the atomic and volatile accesses that it has seen the result of.
            let all = self.others.iter_mut().flatten().chain([&mut self.write]);
            let seen = all.filter(|other| other.block != mark.block && !other.stamp.event.kind.is_plain());
            seen.for_each(|other| other.counts = false);
        }
        self.keep(mark, view.clocks.epoch);
        race
    }

    #[inline(always)]
    fn keep(&mut self, mark: Mark, epoch: Time) {
        if mark.stamp.event.kind.is_store() {
            (self.write, self.has_many_writers, self.has_forgotten) = (mark, false, [false; 2]);
            self.others.iter_mut().flatten().for_each(|other| other.counts = false);
        } else {
            let class = mark.stamp.event.kind.class();
            let [last, earlier] = self.others[class];
            let distances = [last, earlier].map(|other| other.distance(mark, epoch));
            self.others[class] = [mark, if distances[1] > distances[0] { earlier } else { last }];
            self.has_forgotten[class] |= distances[0].min(distances[1]) > 1;
        }
    }
}

impl Mark {
    /// How much it takes to order it before `later`, whose block had its last barrier at `epoch`.
    #[inline(always)]
    fn distance(self, later: Self, epoch: Time) -> u8 {
        let threads = [self, later].map(|mark| usize::from(mark.stamp.event.thread));
        match () {
            () if !self.counts => 0,
            () if self.is_block_scoped && !later.is_block_scoped => 5,
            () if self.block != later.block => 4,
            () if self.stamp.time < epoch || threads[0] == threads[1] => 1,
            () if threads[0] / LANES == threads[1] / LANES => 2,
            () => 3,
        }
    }

    /// Itself, if it races with `later`, which happens now.
    #[inline(always)]
    fn racing(self, later: Self, view: &Viewpoint<'_>) -> Option<Self> {
        let (event, kinds) = (later.stamp.event, [self, later].map(|mark| mark.stamp.event.kind));
        let races = if !self.counts {
            false
        } else if self.block == later.block {
            kinds[0].conflicts(kinds[1])
                && !view.clocks.precedes(self.stamp, event)
                && !view.clocks.has_delivered(self.stamp, event)
        } else {
            let [own, other] = kinds.map(|kind| if kind == Kind::VolatileTest { Kind::AtomicRead } else { kind });
            let is_out_of_scope = (self.is_block_scoped || later.is_block_scoped) && (own.writes() || other.writes());
            (own.conflicts(other) || is_out_of_scope)
                && !view.handovers.precedes(self.block, self.stamp, view.party.known_to(event, view.clocks))
        };
        races.then_some(self)
    }
}
