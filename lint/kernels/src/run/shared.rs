//! The memory that threads share: who touched each cell last, and which barriers have passed since.

use super::array::{Array, Extent, MAX_BYTES};
use super::cell::{BLOCK_BARRIERS, Cell, Content, Stamp};
use super::mask::{Mask, WARP};
use super::number::{Lanes, Number, Reads, Taint, UNKNOWN};
use super::{Conflict, Event, Fit, Operation, Site};
use crate::name::Name;

/// What the active threads do at one place in the source.
pub(super) struct Touch<'t> {
    pub array: usize,
    /// As in [`Pointer::part`](super::value::Pointer::part).
    pub part: Option<u32>,
    pub offset: &'t Number,
    pub bytes: i64,
    pub operation: Operation,
    pub value: Option<&'t Number>,
    pub site: u16,
    pub threads: Mask,
    pub unsure: Mask,
    /// What the unsure threads depend on.
    pub doubt: Taint,
}

pub(super) struct Shared {
    arrays: Vec<Array>,
    blocks: u32,
    /// How many block barriers each thread has passed.
    barriers: Vec<u32>,
    /// How many warp barriers each warp has passed, and how many of those, shuffles and votes.
    warp_barriers: Vec<[u16; 2]>,
    pub sites: Vec<Site>,
    clock: usize,
    /// How many statements have written, and how many block barriers there have been.
    pub writes: usize,
    pub intervals: usize,
    /// A hash of all accesses and barriers since it was last reset.
    pub signature: u64,
    /// Each with all the threads that write in such a pair.
    conflicts: Vec<(Conflict, Mask)>,
    /// For each bit of [`Reads`], the threads that have made use of what they read.
    used: Vec<Mask>,
    pub out_of_bounds: bool,
    uninitialized: bool,
}

impl Shared {
    pub fn new(threads: usize) -> Self {
        Self {
            arrays: Vec::new(),
            blocks: 0,
            barriers: vec![0; threads],
            warp_barriers: vec![[0; 2]; threads.div_ceil(WARP)],
            sites: Vec::new(),
            clock: 0,
            writes: 0,
            intervals: 0,
            signature: 0,
            conflicts: Vec::new(),
            used: vec![Mask::default(); Reads::BITS],
            out_of_bounds: false,
            uninitialized: false,
        }
    }

    pub fn begin_block(&mut self) {
        self.barriers.fill(self.blocks * BLOCK_BARRIERS);
        self.blocks += 1;
    }

    /// The array of a declaration, which is the same each time that it is run.
    pub fn declare(&mut self, name: Name, extent: Extent) -> usize {
        let is_same = |array: &Array| array.extent == extent && (array.bytes().is_none() || array.name == name);
        self.arrays.iter().position(is_same).unwrap_or_else(|| {
            self.arrays.push(Array::new(name, extent));
            self.arrays.len() - 1
        })
    }

    /// Notes that a part of dynamic shared memory begins at an offset, and returns that.
    pub fn divide(&mut self, array: usize, offset: &Number) -> Option<u32> {
        let array = Some(&mut self.arrays[array]).filter(|array| array.extent == Extent::Dynamic)?;
        let start = u32::try_from(offset.known()?).ok()?;
        array.borders.extend(offset.taint.has(Taint::GUESS).then_some(start));
        Some(start)
    }

    pub fn name(&self, array: usize) -> Name {
        self.arrays[array].name
    }

    pub fn bytes(&self, array: usize) -> Option<i64> {
        self.arrays[array].bytes()
    }

    /// Notes a write that was not followed: to one array, or to any.
    pub fn blur(&mut self, array: Option<usize>) {
        for (index, candidate) in self.arrays.iter_mut().enumerate() {
            candidate.blurred |= array.is_none_or(|array| array == index);
        }
    }

    /// Notes that these threads store a value, branch on it, or hand it to what is not followed.
    #[inline]
    pub fn consume(&mut self, reads: Reads, threads: Mask) {
        reads.bits().for_each(|bit| self.used[bit] |= threads);
    }

    /// A barrier that only these threads reach. It pairs with the next one that the others reach.
    pub fn partial_barrier(&mut self, threads: Mask) {
        self.intervals += 1;
        self.arrays.iter_mut().for_each(|array| array.scattered.clear());
        threads.threads().for_each(|thread| self.barriers[thread] += 1);
    }

    pub fn barrier(&mut self) {
        self.close_interval();
        self.sign(1);
        self.intervals += 1;
        let next = self.barriers.iter().max().map_or(0, |count| count + 1);
        self.barriers.fill(next);
    }

    /// A shuffle or a vote, or with `orders` a barrier, for the warps of these threads.
    pub fn meet(&mut self, threads: Mask, orders: bool) {
        for (warp, counts) in self.warp_barriers.iter_mut().enumerate() {
            let meets = threads.has_warp(warp);
            *counts = [counts[0].wrapping_add((meets && orders).into()), counts[1].wrapping_add(meets.into())];
        }
    }

    fn sign(&mut self, word: u64) {
        self.signature = (self.signature ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
    }

    #[inline]
    fn stamp(&self, touch: &Touch, thread: usize) -> Stamp {
        let [warp_barriers, meetings] = self.warp_barriers[thread / WARP];
        Stamp {
            site: touch.site,
            barriers: self.barriers[thread],
            warp_barriers,
            meetings,
            thread: thread as u16,
            operation: touch.operation,
            unsure: touch.unsure.has(thread),
            guessed: touch.offset.taint.has(Taint::GUESS),
        }
    }

    /// Returns the work done, in cells.
    pub fn touch(&mut self, touch: &Touch) -> usize {
        self.clock += 1;
        self.writes += usize::from(touch.operation != Operation::Read);
        let times = &mut self.sites[usize::from(touch.site)].times;
        *times = [times[0].min(self.clock), self.clock];
        self.sign(touch.site.into());
        let (array, writes) = (&mut self.arrays[touch.array], touch.operation != Operation::Read);
        array.taint |= touch.value.map_or(Taint::NONE, |value| value.taint) | touch.offset.taint;
        array.taint |= if writes { touch.doubt } else { Taint::NONE };
        if touch.offset.is_unknown() || touch.bytes > MAX_BYTES {
            array.blurred |= writes;
            self.scatter(touch);
            return 1;
        }
        let (mut bits, mut sum) = (touch.bytes, 0u64);
        for offset in touch.threads.threads().map(|thread| touch.offset.lanes.at(thread)) {
            bits |= if offset == UNKNOWN { 0 } else { offset };
            sum = sum.wrapping_mul(31).wrapping_add((offset as u64).wrapping_add(1));
        }
        array.align(bits);
        let last = array.end_of(touch.part) - touch.bytes;
        let cells = (touch.bytes >> array.cell_shift) as usize;
        self.sign(sum);
        if writes {
            touch.threads.threads().for_each(|thread| self.touch_as(touch, touch.operation, thread, cells, last));
            return cells * touch.threads.count();
        }
        // Of the threads in a row that read one cell, the first and the last stand for the rest.
        let mut read = |thread| self.touch_as(touch, Operation::Read, thread, cells, last);
        let Lanes::Each(offsets) = &touch.offset.lanes else {
            touch.threads.threads().next().into_iter().chain(touch.threads.last()).for_each(read);
            return cells;
        };
        let is_whole = touch.unsure.is_empty() && touch.threads == Mask::first(offsets.len());
        for thread in touch.threads.threads() {
            let is_inner = is_whole
                && matches!(offsets.get(thread.wrapping_sub(1)..thread + 2), Some([a, b, c]) if a == b && b == c);
            if !is_inner {
                read(thread);
            }
        }
        cells * touch.threads.count()
    }

    /// It is inlined so that reads, which are most accesses, get code of their own.
    #[inline(always)]
    fn touch_as(&mut self, touch: &Touch, operation: Operation, thread: usize, cells: usize, last: i64) {
        let (stamp, offset) = (Stamp { operation, ..self.stamp(touch, thread) }, touch.offset.lanes.at(thread));
        let (array, writes) = (&mut self.arrays[touch.array], operation != Operation::Read);
        if !(0..=last).contains(&offset) {
            array.blurred |= offset == UNKNOWN && writes;
            self.out_of_bounds |= offset != UNKNOWN && !stamp.unsure;
            return;
        }
        let first = (offset >> array.cell_shift) as usize;
        if array.cells.len() < first + cells {
            array.cells.resize(first + cells, Cell::default());
        }
        let content = match touch.value.filter(|_| writes).map(|value| (value.lanes.at(thread), &value.origin)) {
            Some((UNKNOWN, Some(origin))) if origin.at(thread) != UNKNOWN => Content::From(origin.at(thread)),
            Some((UNKNOWN, _)) | None => Content::Unknown,
            Some((word, _)) => Content::Known(word, touch.bytes as u8),
        };
        if operation != Operation::Write && !stamp.unsure && !array.cells[first].is_written() {
            array.early_reads.push(offset);
        }
        let mut earlier = None;
        for cell in &mut array.cells[first..first + cells] {
            if !(stamp.unsure && touch.doubt.has(Taint::OPAQUE)) {
                earlier = earlier.or(cell.touch(stamp, content));
            } else if writes {
                cell.blur();
            }
        }
        if let Some(earlier) = earlier {
            self.report(touch.array, earlier, stamp);
        }
    }

    /// The integers that a read yields.
    pub fn values(&self, array: usize, offset: &Number, bytes: i64) -> (Lanes, Taint) {
        let array = &self.arrays[array];
        let at = |offset: i64| {
            let cell = array.cell(offset).filter(|_| offset % bytes == 0);
            cell.and_then(|cell| cell.value(bytes)).unwrap_or(UNKNOWN)
        };
        let lanes = match &offset.lanes {
            _ if array.blurred => Lanes::Same(UNKNOWN),
            Lanes::Same(offset) => Lanes::Same(at(*offset)),
            Lanes::Each(offsets) => Lanes::of(offsets.iter().map(|&offset| at(offset))),
        };
        let taint = if lanes.all(|word| word != UNKNOWN) { array.taint } else { array.unknown_taint() };
        (lanes, taint)
    }

    /// The taint of a value that a read yields, if that is not known.
    pub fn taint(&self, array: usize) -> Taint {
        self.arrays[array].unknown_taint()
    }

    fn scatter(&mut self, touch: &Touch) {
        let Some(thread) = touch.threads.last().filter(|_| touch.is_by_input()) else { return };
        let stamp = self.stamp(touch, thread);
        let scattered = &mut self.arrays[touch.array].scattered;
        if scattered.iter().all(|other| (other.site, other.operation) != (stamp.site, stamp.operation)) {
            scattered.push(stamp);
        }
    }

    /// Several threads update cells that the input chooses, as in a histogram without atomics.
    pub fn collide(&mut self, touch: &Touch) {
        if let (Some(first), Some(last)) = (touch.threads.threads().next(), touch.threads.last())
            && first != last
            && touch.is_by_input()
        {
            self.report(touch.array, self.stamp(touch, first), self.stamp(touch, last));
        }
    }

    /// An access at an index from the input races, whatever the index, if all cells have a conflicting access.
    fn check_scattered(&mut self) {
        for index in 0..self.arrays.len() {
            for stamp in std::mem::take(&mut self.arrays[index].scattered) {
                let array = &self.arrays[index];
                let neighbour = Stamp { thread: stamp.thread ^ 1, ..stamp };
                let rival = |cell: &Cell| cell.rival(stamp).or(cell.rival(neighbour));
                let rivals: Option<Vec<_>> = array.cells.iter().map(rival).collect();
                let other = rivals.into_iter().flatten().find(|other| other.thread != stamp.thread);
                let is_whole = array.is_spanned() && !matches!(array.extent, Extent::Parameter(_));
                if let Some(other) = other.filter(|_| is_whole) {
                    let (earlier, later) = if other.site < stamp.site { (other, stamp) } else { (stamp, other) };
                    self.report(index, earlier, later);
                }
            }
        }
    }

    #[cold]
    fn report(&mut self, array: usize, earlier: Stamp, later: Stamp) {
        let event = |stamp: Stamp| {
            let (site, thread) = (stamp.site.into(), stamp.thread.into());
            Event { site, block: stamp.block(), thread, operation: stamp.operation }
        };
        let (events, guessed) = ([earlier, later].map(event), earlier.guessed || later.guessed);
        let conflict = Conflict { array: self.arrays[array].name, events, guessed, interval: self.intervals };
        let key = |conflict: &Conflict| (conflict.events.map(|event| event.site), conflict.is_within_warp());
        let index = self.conflicts.iter().rposition(|known| key(&known.0) == key(&conflict)).unwrap_or_else(|| {
            self.conflicts.push((conflict, Mask::default()));
            self.conflicts.len() - 1
        });
        let (known, writers) = &mut self.conflicts[index];
        known.guessed &= guessed;
        writers.add(if earlier.operation == Operation::Read { later.thread } else { earlier.thread }.into());
    }

    /// A read races only if a thread that it is not ordered with makes use of the value. Of two conflicts between the
    /// same places, the one across warps is kept.
    pub fn conflicts(&self, is_cut_short: bool) -> Vec<Conflict> {
        let matters = |(conflict, writers): &&(Conflict, Mask)| {
            let Some(read) = conflict.events.iter().find(|event| event.operation == Operation::Read) else {
                return true;
            };
            let users = self.used[read.site % Reads::BITS];
            let reach = if conflict.is_within_warp() { 1 } else { WARP };
            let is_apart = |user: usize| writers.threads().any(|writer| writer / reach != user / reach);
            is_cut_short || users.threads().any(|user| !conflict.is_within_block() || is_apart(user))
        };
        let mut kept: Vec<Conflict> = Vec::new();
        for (conflict, _) in self.conflicts.iter().filter(matters) {
            let sites = |conflict: &Conflict| conflict.events.map(|event| event.site);
            match kept.iter_mut().find(|known| sites(known) == sites(conflict)) {
                Some(known) if known.is_within_warp() => *known = conflict.clone(),
                Some(_) => {}
                None => kept.push(conflict.clone()),
            }
        }
        kept
    }

    /// Checks what can be judged only once all threads have come to a barrier, or to the end.
    fn close_interval(&mut self) {
        self.check_scattered();
        for array in &mut self.arrays {
            let never_written = |&offset: &i64| !array.cell(offset).is_some_and(Cell::is_written);
            self.uninitialized |= !array.blurred && array.early_reads.iter().any(never_written);
            array.early_reads.clear();
        }
    }

    /// Ends the run. One that was cut short might yet have written what it read.
    pub fn finish(&mut self, is_complete: bool) -> Fit {
        if is_complete {
            self.close_interval();
        }
        let collides =
            |(Conflict { events: [a, b], .. }, _): &(Conflict, Mask)| (a.site, a.operation) == (b.site, b.operation);
        let is_written = |array: &Array| array.cells.iter().all(Cell::is_written);
        Fit {
            in_bounds: !self.out_of_bounds,
            touches_shared: !self.sites.is_empty(),
            apart: !self.conflicts.iter().any(collides),
            initialized: !self.uninitialized,
            fills: self.arrays.iter().all(|array| array.is_spanned() && is_written(array)),
        }
    }
}

impl Touch<'_> {
    /// Whether each thread takes the index from its own element of the input.
    pub fn is_by_input(&self) -> bool {
        let is_followed = !(self.doubt | self.offset.taint).has(Taint::OPAQUE);
        is_followed && self.offset.is_unknown() && matches!(self.offset.origin, Some(Lanes::Each(_)))
    }
}
