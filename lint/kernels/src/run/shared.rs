//! Shared memory: who touched each cell last, and which barriers have passed since.

use super::cell::{Cell, Content, Stamp};
use super::mask::{Mask, WARP};
use super::number::{Lanes, Number, Taint, UNKNOWN};
use super::{Conflict, Event, Fit, Kind, Site};
use crate::name::Name;
use crate::source::Span;

/// The most that any GPU gives a block.
const MAX_BYTES: i64 = 256 << 10;

#[derive(Default)]
struct Array {
    name: Name,
    /// `None` for the one array that all `extern __shared__` variables name.
    declaration: Option<(Span, i64)>,
    cell_bytes: i64,
    cells: Vec<Cell>,
    /// Whether it was written at a place that is not known.
    blurred: bool,
    taint: Taint,
    /// The accesses since the last barrier whose index is input.
    scattered: Vec<Stamp>,
    /// The cells that were read since the last barrier before anything wrote them.
    early_reads: Vec<usize>,
}

/// What the active threads do at one place in the source.
pub(super) struct Touch<'t> {
    pub array: usize,
    pub offset: &'t Number,
    pub bytes: i64,
    pub kind: Kind,
    pub value: Option<&'t Number>,
    pub site: u32,
    pub threads: Mask,
    pub unsure: Mask,
    /// What the unsure threads depend on.
    pub doubt: Taint,
}

pub(super) struct Shared {
    arrays: Vec<Array>,
    /// How many block barriers each thread has passed, and how many warp barriers each warp.
    barriers: Vec<u32>,
    warp_barriers: Vec<u16>,
    pub sites: Vec<Site>,
    pub conflicts: Vec<Conflict>,
    pub out_of_bounds: bool,
    uninitialized: bool,
}

impl Shared {
    pub fn new(threads: usize) -> Self {
        Self {
            arrays: Vec::new(),
            barriers: vec![0; threads],
            warp_barriers: vec![0; threads.div_ceil(WARP)],
            sites: Vec::new(),
            conflicts: Vec::new(),
            out_of_bounds: false,
            uninitialized: false,
        }
    }

    /// The array of a declaration, which is the same each time that it is run.
    pub fn declare(&mut self, name: Name, declaration: Option<(Span, i64)>, scalar_bytes: i64) -> usize {
        let is_same = |array: &Array| array.declaration == declaration && (declaration.is_none() || array.name == name);
        self.arrays.iter().position(is_same).unwrap_or_else(|| {
            self.arrays.push(Array { name, declaration, cell_bytes: scalar_bytes.min(4), ..Array::default() });
            self.arrays.len() - 1
        })
    }

    pub fn bytes(&self, array: usize) -> Option<i64> {
        self.arrays[array].declaration.map(|(_, bytes)| bytes)
    }

    /// Notes a write that was not followed: to one array, or to any.
    pub fn blur(&mut self, array: Option<usize>) {
        for (index, candidate) in self.arrays.iter_mut().enumerate() {
            candidate.blurred |= array.is_none_or(|array| array == index);
        }
    }

    /// A barrier that only these threads reach. It pairs with the next one that the others reach.
    pub fn partial_barrier(&mut self, threads: Mask) {
        self.arrays.iter_mut().for_each(|array| array.scattered.clear());
        threads.threads().for_each(|thread| self.barriers[thread] += 1);
    }

    pub fn barrier(&mut self) {
        self.close_interval();
        let next = self.barriers.iter().max().map_or(0, |count| count + 1);
        self.barriers.fill(next);
    }

    pub fn warp_barrier(&mut self, threads: Mask) {
        for (warp, count) in self.warp_barriers.iter_mut().enumerate() {
            *count = count.wrapping_add(threads.has_warp(warp).into());
        }
    }

    fn stamp(&self, touch: &Touch, thread: usize) -> Stamp {
        Stamp {
            site: touch.site,
            barriers: self.barriers[thread],
            warp_barriers: self.warp_barriers[thread / WARP],
            thread: thread as u16,
            kind: touch.kind,
            unsure: touch.unsure.has(thread),
            guessed: touch.offset.taint.has(Taint::GUESS),
        }
    }

    /// Returns the work done, in cells.
    pub fn touch(&mut self, touch: &Touch) -> usize {
        let array = &mut self.arrays[touch.array];
        array.taint |= touch.value.map_or(Taint::NONE, |value| value.taint) | touch.offset.taint;
        array.taint |= if touch.kind != Kind::Read { touch.doubt } else { Taint::NONE };
        if touch.offset.is_unknown() || touch.bytes % array.cell_bytes != 0 || touch.bytes > MAX_BYTES {
            array.blurred |= touch.kind != Kind::Read;
            self.scatter(touch);
            return 1;
        }
        let cells = (touch.bytes / array.cell_bytes) as usize;
        // When all read one cell, the first and the last thread stand for the rest.
        if touch.kind == Kind::Read && !touch.offset.varies() {
            let ends = touch.threads.threads().next().into_iter().chain(touch.threads.last());
            ends.for_each(|thread| self.touch_as(touch, thread, cells));
            return cells;
        }
        touch.threads.threads().for_each(|thread| self.touch_as(touch, thread, cells));
        cells * touch.threads.count()
    }

    #[inline]
    fn touch_as(&mut self, touch: &Touch, thread: usize, cells: usize) {
        let (stamp, offset) = (self.stamp(touch, thread), touch.offset.lanes.at(thread));
        let array = &mut self.arrays[touch.array];
        if !(0..=array.declaration.map_or(MAX_BYTES, |(_, bytes)| bytes.min(MAX_BYTES)) - touch.bytes).contains(&offset)
        {
            array.blurred |= offset == UNKNOWN && touch.kind != Kind::Read;
            self.out_of_bounds |= offset != UNKNOWN && !stamp.unsure;
            return;
        }
        let first = (offset >> array.cell_bytes.trailing_zeros()) as usize;
        if array.cells.len() < first + cells {
            array.cells.resize(first + cells, Cell::default());
        }
        let content = match touch.value.map(|value| (value.lanes.at(thread), &value.origin)) {
            Some((UNKNOWN, Some(origin))) if origin.at(thread) != UNKNOWN => Content::From(origin.at(thread)),
            Some((UNKNOWN, _)) | None => Content::Unknown,
            Some((word, _)) => Content::Known(word),
        };
        if touch.kind != Kind::Write && !stamp.unsure && !array.cells[first].is_written() {
            array.early_reads.push(first);
        }
        let mut earlier = None;
        for cell in &mut array.cells[first..first + cells] {
            if !(stamp.unsure && touch.doubt.has(Taint::OPAQUE)) {
                earlier = earlier.or(cell.touch(stamp, content));
            } else if touch.kind != Kind::Read {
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
        let cell = |offset: i64| array.cells.get((offset >> array.cell_bytes.trailing_zeros()) as usize);
        let at = |offset| cell(offset).and_then(Cell::value).unwrap_or(UNKNOWN);
        let lanes = match &offset.lanes {
            _ if array.blurred || array.declaration.is_none() || bytes.min(4) != array.cell_bytes => {
                Lanes::Same(UNKNOWN)
            }
            Lanes::Same(offset) => Lanes::Same(at(*offset)),
            Lanes::Each(offsets) => Lanes::of(offsets.iter().map(|&offset| at(offset))),
        };
        let taint =
            if matches!(lanes, Lanes::Same(word) if word != UNKNOWN) { array.taint } else { array.unknown_taint() };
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
        if scattered.iter().all(|other| (other.site, other.kind) != (stamp.site, stamp.kind)) {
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
                if let Some(other) = other.filter(|_| array.is_spanned()) {
                    let (earlier, later) = if other.site < stamp.site { (other, stamp) } else { (stamp, other) };
                    self.report(index, earlier, later);
                }
            }
        }
    }

    fn report(&mut self, array: usize, earlier: Stamp, later: Stamp) {
        let guessed = earlier.guessed || later.guessed;
        let event = |stamp: Stamp| Event { site: stamp.site as usize, thread: stamp.thread.into(), kind: stamp.kind };
        let (earlier, later) = (event(earlier), event(later));
        let is_same = |known: &&mut Conflict| known.events.map(|event| event.site) == [earlier.site, later.site];
        match self.conflicts.iter_mut().find(is_same) {
            Some(known) => {
                known.guessed &= guessed;
                if known.is_within_warp() && earlier.thread / WARP != later.thread / WARP {
                    known.events = [earlier, later];
                }
            }
            None => self.conflicts.push(Conflict {
                array: self.arrays[array].name.to_string(),
                events: [earlier, later],
                guessed,
            }),
        }
    }

    /// Checks what can be judged only once all threads have come to a barrier, or to the end.
    fn close_interval(&mut self) {
        self.check_scattered();
        for array in &mut self.arrays {
            let never_written = array.early_reads.drain(..).any(|cell| !array.cells[cell].is_written());
            self.uninitialized |= never_written && !array.blurred;
        }
    }

    /// Ends the run. One that was cut short might yet have written what it read.
    pub fn finish(&mut self, is_complete: bool) -> Fit {
        if is_complete {
            self.close_interval();
        }
        let collides = |Conflict { events: [a, b], .. }: &Conflict| (a.site, a.kind) == (b.site, b.kind);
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

impl Array {
    fn unknown_taint(&self) -> Taint {
        if self.blurred || !self.taint.has(Taint::DATA) { self.taint | Taint::OPAQUE } else { self.taint }
    }

    /// Whether accesses have reached its end.
    fn is_spanned(&self) -> bool {
        self.declaration.is_none_or(|(_, bytes)| self.cells.len() as i64 * self.cell_bytes == bytes)
    }
}

impl Touch<'_> {
    /// Whether each thread takes the index from its own element of the input.
    fn is_by_input(&self) -> bool {
        let is_followed = !(self.doubt | self.offset.taint).has(Taint::OPAQUE);
        is_followed && self.offset.is_unknown() && matches!(self.offset.origin, Some(Lanes::Each(_)))
    }
}
