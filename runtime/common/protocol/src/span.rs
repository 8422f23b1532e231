//! Sets of bytes: a range, or rows of equal length at equal distances.

use std::ops::Range;

/// `count` rows of `len` bytes, `stride` apart. Several rows always have gaps between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    start: u64,
    len: u64,
    stride: u64,
    count: u64,
}

impl Span {
    /// Offsets may be negative, so a span of offsets counts from here.
    pub const ORIGIN: u64 = 1 << 62;

    #[inline]
    pub fn new(start: u64, len: u64) -> Self {
        let len = len.min(u64::MAX - start);
        Self { start, len, stride: len, count: 1 }
    }

    /// Rows past the end of the address space are dropped.
    #[inline]
    pub fn strided(start: u64, len: u64, stride: u64, count: u64) -> Self {
        let first = Self::new(start, if count == 0 { 0 } else { len });
        if first.is_empty() || stride == 0 {
            return first;
        }
        let gaps = (count - 1).min((u64::MAX - first.end()) / stride);
        if gaps == 0 || stride <= len {
            Self::new(start, first.len + gaps * stride)
        } else {
            Self { start, len, stride, count: gaps + 1 }
        }
    }

    #[inline]
    pub fn start(self) -> u64 {
        self.start
    }

    /// Just past the last byte.
    #[inline]
    pub fn end(self) -> u64 {
        self.start + (self.count.max(1) - 1) * self.stride + self.len
    }

    /// Whether the two meet if the gaps between their rows are filled.
    #[inline]
    pub fn is_near(self, other: Self) -> bool {
        self.start < other.end() && other.start < self.end()
    }

    /// The length of a row, the distance between rows and their number. A single row has no distance.
    pub fn layout(self) -> (u64, u64, u64) {
        (self.len, if self.count > 1 { self.stride } else { 0 }, self.count)
    }

    /// The span as it lies to `to` if it lay so to `from`. That turns addresses into [offsets](Self::ORIGIN) and back.
    #[inline]
    #[must_use]
    pub fn moved(self, from: u64, to: u64) -> Self {
        Self::strided(self.start.wrapping_sub(from).wrapping_add(to), self.len, self.stride, self.count)
    }

    /// `count` copies of the span, `step` apart, if they are again a span.
    pub fn repeated(self, count: u64, step: u64) -> Option<Self> {
        let first_rows = Self::strided(self.start, self.len, step, count);
        if self.is_contiguous() || first_rows.is_empty() {
            Some(first_rows)
        } else if first_rows.is_contiguous() {
            Some(Self::strided(self.start, first_rows.len, self.stride, self.count))
        } else {
            let further = (step / self.stride).saturating_mul(count - 1);
            (step.is_multiple_of(self.stride) && step / self.stride <= self.count)
                .then(|| Self::strided(self.start, self.len, self.stride, self.count.saturating_add(further)))
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    pub fn is_contiguous(self) -> bool {
        self.count == 1
    }

    pub fn rows(self) -> impl Iterator<Item = Range<u64>> {
        (0..self.count).map(move |index| self.row(index))
    }

    fn row(self, index: u64) -> Range<u64> {
        let start = self.start + index * self.stride;
        start..start + self.len
    }

    /// The indices of the rows that reach into `range`.
    fn rows_in(self, range: Range<u64>) -> Range<u64> {
        if self.is_empty() || range.is_empty() {
            return 0..0;
        }
        let first = range.start.checked_sub(self.start + self.len).map_or(0, |gap| gap / self.stride + 1);
        first..range.end.saturating_sub(self.start).div_ceil(self.stride).min(self.count)
    }

    /// The part within `range`: a cut first row, the whole rows and a cut last row, any of which may be empty.
    pub fn clip(self, range: Range<u64>) -> impl Iterator<Item = Self> {
        let mut parts = [Self::default(); 3];
        let cut = |index| {
            let row = self.row(index);
            let start = row.start.max(range.start);
            Self::new(start, row.end.min(range.end) - start)
        };
        if range.start <= self.start && self.end() <= range.end {
            parts[0] = self;
        } else if let rows = self.rows_in(range.clone())
            && !rows.is_empty()
        {
            parts[0] = cut(rows.start);
            if let Some(whole) = (rows.end - rows.start).checked_sub(2) {
                parts[1] = Self::strided(self.row(rows.start + 1).start, self.len, self.stride, whole);
                parts[2] = cut(rows.end - 1);
            }
        }
        parts.into_iter().filter(|part| !part.is_empty())
    }

    /// The first and just past the last byte that two spans share.
    pub fn overlap(self, other: Self) -> Option<Range<u64>> {
        let window = self.start.max(other.start)..self.end().min(other.end());
        let (mine, theirs) = (self.rows_in(window.clone()), other.rows_in(window));
        if mine.is_empty() || theirs.is_empty() {
            return None;
        }
        let (few, rows, many) = if mine.end - mine.start <= theirs.end - theirs.start {
            (self, mine, other)
        } else {
            (other, theirs, self)
        };
        let shared = |index| many.within(few.row(index));
        // With equal strides all rows but those at the edges of the window meet the other span alike.
        let probes = if self.stride == other.stride { 3 } else { usize::MAX };
        let first = rows.clone().take(probes).find_map(shared)?;
        let last = rows.rev().find_map(shared)?;
        Some(first.start..last.end)
    }

    /// The first and just past the last byte of the span within `range`.
    fn within(self, range: Range<u64>) -> Option<Range<u64>> {
        let rows = self.rows_in(range.clone());
        (!rows.is_empty())
            .then(|| self.row(rows.start).start.max(range.start)..self.row(rows.end - 1).end.min(range.end))
    }

    /// Adds `row` as one more row, if it has the right length and place.
    pub fn extend(&mut self, row: Range<u64>) -> bool {
        let fits = row.start > self.end() && row.end - row.start == self.len;
        if fits && self.count == 1 {
            self.stride = row.start - self.start;
        } else if !fits || row.start - self.row(self.count - 1).start != self.stride {
            return false;
        }
        self.count += 1;
        true
    }
}
