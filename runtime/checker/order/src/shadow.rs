//! The accesses of one lane that may still be in flight, found by address.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use crate::{Access, Limit, Mode, Op, Site, Span};

/// A sweep is due when the records have doubled since the last one, and grown by this many.
const SWEEP_SLACK: usize = 32;

pub(crate) struct Record<T> {
    pub op: Arc<Op<T>>,
    pub access: Access,
    /// The generation of the allocation.
    pub generation: u64,
}

/// Spans of like width lie together by address, so that those near an address are a short run of each width.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The span is at most `1 << width` bytes wide.
    width: u32,
    span: Span,
    mode: Mode,
    site: Site,
    /// Keeps an access apart from others of the same site that it must not replace.
    tie: u64,
}

impl Key {
    /// It precedes all of this width that start here or later.
    fn first(width: u32, start: u64) -> Self {
        Self { width, span: Span::new(start, 0), mode: Mode::Read, site: 0, tie: 0 }
    }
}

pub(crate) struct Shadow<T> {
    records: BTreeMap<Key, Record<T>>,
    /// A bit for each width in use.
    widths: u128,
    /// The number of records after the last sweep.
    kept: usize,
}

impl<T> Default for Shadow<T> {
    fn default() -> Self {
        Self { records: BTreeMap::new(), widths: 0, kept: 0 }
    }
}

impl<T> Shadow<T> {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn records(&self) -> impl Iterator<Item = &Record<T>> {
        self.records.values()
    }

    fn widths(&self) -> impl Iterator<Item = u32> + use<T> {
        let mut widths = self.widths;
        std::iter::from_fn(move || {
            let lowest = (widths != 0).then(|| widths.trailing_zeros());
            widths &= widths.wrapping_sub(1);
            lowest
        })
    }

    /// Adds an access. It takes the place of an earlier one of the same site and bytes, if `replaces` allows that.
    pub fn insert(&mut self, record: Record<T>, replaces: impl FnOnce(&Op<T>) -> bool) {
        let Access { span, mode, .. } = record.access;
        let width = u64::BITS - (span.end() - span.start() - 1).leading_zeros();
        self.widths |= 1 << width;
        let key = Key { width, span, mode, site: record.op.site, tie: 0 };
        match self.records.get_mut(&key) {
            Some(earlier) if earlier.op.number <= record.op.number && replaces(&earlier.op) => *earlier = record,
            Some(_) => drop(self.records.insert(Key { tie: record.op.number, ..key }, record)),
            None => drop(self.records.insert(key, record)),
        }
    }

    /// Visits the accesses whose first to last byte overlap those of `span`.
    pub fn near(&self, span: Span, mut visit: impl FnMut(&Record<T>)) {
        for width in self.widths() {
            let from = span.start().saturating_sub(1u64.checked_shl(width).unwrap_or(u64::MAX));
            let run = self.records.range(Key::first(width, from)..);
            run.take_while(|(key, _)| key.width == width && key.span.start() < span.end())
                .filter(|(key, _)| key.span.end() > span.start())
                .for_each(|(_, record)| visit(record));
        }
    }

    pub fn forget(&mut self, starts: Range<u64>) {
        for width in self.widths() {
            let [first, end] = [starts.start, starts.end].map(|start| Key::first(width, start));
            while let Some((&key, _)) = self.records.range(first..end).next() {
                self.records.remove(&key);
            }
        }
    }

    pub fn needs_sweep(&self) -> bool {
        self.records.len() >= 2 * self.kept + SWEEP_SLACK
    }

    /// Forgets the accesses that ended by `horizon`, but for the last `lingering`. Returns whether later ones had to go too.
    pub fn sweep(&mut self, mut horizon: u64, lingering: usize) -> bool {
        const MAX_RECORDS: usize = Limit::UnfinishedAccesses.value();
        if lingering > 0 {
            let mut ended: Vec<u64> = self.records().map(|it| it.op.time()).filter(|&time| time <= horizon).collect();
            horizon = ended.len().checked_sub(lingering + 1).map_or(0, |last| *ended.select_nth_unstable(last).1);
        }
        self.records.retain(|_, record| record.op.time() > horizon);
        let is_over = self.records.len() > MAX_RECORDS;
        if is_over {
            let mut ages: Vec<_> = self.records.iter().map(|(key, record)| (record.op.number, *key)).collect();
            let (oldest, ..) = ages.select_nth_unstable(self.records.len() - MAX_RECORDS / 2);
            oldest.iter().for_each(|(_, key)| drop(self.records.remove(key)));
        }
        self.widths = self.records.keys().fold(0, |widths, key| widths | 1 << key.width);
        self.kept = self.records.len();
        is_over
    }
}
