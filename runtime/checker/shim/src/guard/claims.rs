//! The host memory that is in flight, found by address.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use inflight_order::Span;

use crate::state::Op;

/// How many claims may be on the heap, and how many of those start in each stretch of memory, by a hash of its address.
/// `free` reads these without a lock.
#[unsafe(link_section = ".data.often")]
static ON_HEAP: AtomicU32 = AtomicU32::new(0);
static STARTS: [AtomicU32; BUCKETS] = [const { AtomicU32::new(0) }; BUCKETS];
const BUCKETS: usize = 4096;
const STRETCH: u64 = 1024;

/// The host's accesses that would race.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Forbids {
    Writes,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A stream uses every one of these bytes, or they are freed. Their pages may be closed to all.
    Certain,
    /// A guess, rows with gaps, or memory whose pages the driver does not own.
    Loose,
    /// The kernel, a network card or another process may reach these bytes at any time.
    Request,
    /// Watchpoints cover them, or nothing can.
    Unkeyed,
}

/// Bytes in flight. Claims of like width sort by address, so those near an address are a short run of each width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    /// The span is at most `1 << width` bytes wide.
    width: u32,
    pub span: Span,
    pub forbids: Forbids,
    pub kind: Kind,
    /// The end of the bytes that a correct program leaves alone, which takes in the padding behind a block.
    pub padded_end: u64,
    /// False in a block that the driver has allocated.
    pub may_be_on_heap: bool,
}

impl Claim {
    /// The span is not empty.
    pub fn new(span: Span, forbids: Forbids, kind: Kind) -> Self {
        let width = u64::BITS - (span.end() - span.start() - 1).leading_zeros();
        Self { width, span, forbids, kind, padded_end: span.end(), may_be_on_heap: true }
    }

    pub fn certain(self, padded_end: u64) -> Self {
        Self { kind: Kind::Certain, padded_end, ..self }
    }

    pub fn unkeyed(self) -> Self {
        Self { kind: Kind::Unkeyed, ..self }
    }

    /// From the first byte to the last.
    pub fn hull(&self) -> Range<u64> {
        self.span.start()..self.span.end()
    }

    fn counters(&self) -> impl Iterator<Item = &'static AtomicU32> {
        let bucket = &STARTS[(self.span.start() / STRETCH) as usize % BUCKETS];
        self.may_be_on_heap.then_some([&ON_HEAP, bucket]).into_iter().flatten()
    }
}

#[inline]
pub fn may_be_on_heap() -> bool {
    ON_HEAP.load(Relaxed) != 0
}

/// Whether a claim may start in this part of the heap.
pub fn may_start_in(range: &Range<u64>) -> bool {
    let stretches = range.start / STRETCH..range.end.div_ceil(STRETCH);
    stretches.take(BUCKETS).any(|stretch| STARTS[stretch as usize % BUCKETS].load(Relaxed) != 0)
}

/// The operations that make a claim, by their numbers. Freed memory has none.
pub type Holders = BTreeMap<u64, Arc<Op>>;

pub struct Claims {
    all: BTreeMap<Claim, Holders>,
    /// A bit for each width in use.
    widths: u128,
}

impl Claims {
    pub const fn new() -> Self {
        Self { all: BTreeMap::new(), widths: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn contains(&self, claim: &Claim) -> bool {
        self.all.contains_key(claim)
    }

    pub fn holders(&mut self, claim: &Claim) -> Option<&mut Holders> {
        self.all.get_mut(claim)
    }

    pub fn add(&mut self, claim: Claim) -> &mut Holders {
        match self.all.entry(claim) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                self.widths |= 1 << claim.width;
                claim.counters().for_each(|count| _ = count.fetch_add(1, Relaxed));
                entry.insert(Holders::new())
            }
        }
    }

    pub fn remove(&mut self, claim: &Claim) {
        if self.all.remove(claim).is_some() {
            claim.counters().for_each(|count| _ = count.fetch_sub(1, Relaxed));
        }
        if self.all.is_empty() {
            self.widths = 0;
        }
    }

    /// The claims whose hull overlaps `range`. This allocates nothing.
    pub fn near(&self, range: Range<u64>) -> impl Iterator<Item = Claim> {
        let Range { start, end } = range;
        let widths = (0..u128::BITS - self.widths.leading_zeros()).filter(|width| self.widths >> width & 1 != 0);
        widths.flat_map(move |width| {
            let span = Span::new(start.saturating_sub(1u64.checked_shl(width).unwrap_or(u64::MAX)), 0);
            let (forbids, kind) = (Forbids::Writes, Kind::Certain);
            let first = Claim { width, span, forbids, kind, padded_end: 0, may_be_on_heap: false };
            let run = self.all.range(first..).map(|(claim, _)| *claim);
            run.take_while(move |claim| claim.width == width && claim.span.start() < end)
                .filter(move |claim| claim.span.end() > start)
        })
    }

    /// A claim that forbids this access.
    pub fn conflict(&self, bytes: Range<u64>, writes: bool) -> Option<Claim> {
        let span = Span::new(bytes.start, bytes.end - bytes.start);
        let mut forbidding = self.near(bytes).filter(|claim| writes || claim.forbids == Forbids::All);
        forbidding.find(|claim| claim.span.overlap(span).is_some())
    }
}
