//! A set of bytes of one allocation.

use std::ops::Range;

/// Nearly all accesses are of whole aligned words, and a warp's words fit into one `u64` of a bitmap.
const WORD_BYTES: usize = 4;

#[derive(Default)]
pub struct Touched {
    words: Bitmap,
    bytes: Bitmap,
}

impl Touched {
    pub fn is_empty(&self) -> bool {
        self.words.pages.is_empty() && self.bytes.pages.is_empty()
    }

    /// The range must not be empty.
    #[inline(always)]
    pub fn insert(&mut self, start: usize, len: usize) {
        if (start | len).is_multiple_of(WORD_BYTES) {
            self.words.insert(start / WORD_BYTES, len / WORD_BYTES);
        } else {
            self.bytes.insert(start, len);
        }
    }

    /// Whether it has any of these bytes, and whether it surely has all.
    #[inline(always)]
    pub fn overlap(&self, start: usize, len: usize) -> (bool, bool) {
        let first = start / WORD_BYTES;
        let words = self.words.overlap(first, (start + len).div_ceil(WORD_BYTES) - first);
        let bytes = self.bytes.overlap(start, len);
        (words.0 || bytes.0, words.1 || bytes.1)
    }

    /// The longest runs of bytes, in order, with `base` added.
    pub fn ranges(&self, base: u64) -> Vec<Range<u64>> {
        let address = |unit: usize, index: usize| base + (index * unit) as u64;
        let runs = |bitmap: &Bitmap, unit| {
            bitmap.runs().into_iter().map(move |run| address(unit, run.start)..address(unit, run.end))
        };
        let mut ranges: Vec<_> = runs(&self.words, WORD_BYTES).chain(runs(&self.bytes, 1)).collect();
        coalesce(&mut ranges, |end, start| start <= end);
        ranges
    }
}

/// Sorts ranges, and joins each with the one before if `joins` holds for that one's end and its own start.
pub fn coalesce(ranges: &mut Vec<Range<u64>>, joins: fn(u64, u64) -> bool) {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let is_joined = joins(kept.end, next.start);
        kept.end = if is_joined { kept.end.max(next.end) } else { kept.end };
        is_joined
    });
}

/// Whether two lists of ranges, each sorted by their starts, have a byte in common.
pub fn overlap(mut first: &[Range<u64>], mut second: &[Range<u64>]) -> bool {
    while let ([a, after_a @ ..], [b, after_b @ ..]) = (first, second) {
        if a.end <= b.start || a.is_empty() {
            first = after_a;
        } else if b.end <= a.start || b.is_empty() {
            second = after_b;
        } else {
            return true;
        }
    }
    false
}

const PAGE_BITS: usize = 1 << 14;

/// A page has one more element than it needs, so that a run may start at its very end.
type Page = [u64; PAGE_BITS / 64 + 1];

/// Its pages exist once they are touched, so that a large allocation costs little.
#[derive(Default)]
struct Bitmap {
    pages: Vec<Option<Box<Page>>>,
}

impl Bitmap {
    #[inline(always)]
    fn insert(&mut self, start: usize, len: usize) {
        let Some(Some(page)) = self.pages.get_mut(start / PAGE_BITS).filter(|_| len <= 64) else {
            return self.insert_slowly(start, len);
        };
        let (index, bits) = (start % PAGE_BITS / 64, u128::from(u64::MAX >> (64 - len)) << (start % 64));
        let page = &mut **page;
        page[index] |= bits as u64;
        page[index + 1] |= (bits >> 64) as u64;
    }

    #[inline(always)]
    fn overlap(&self, mut start: usize, len: usize) -> (bool, bool) {
        if self.pages.is_empty() {
            return (false, false);
        }
        let (end, mut any, mut all) = (start + len, false, true);
        while start < end {
            let count = (64 - start % 64).min(end - start);
            let wanted = u64::MAX >> (64 - count) << (start % 64);
            let found = self.element(start / 64) & wanted;
            (any, all, start) = (any || found != 0, all && found == wanted, start + count);
        }
        (any, all)
    }

    /// With what a run from the page before has put into it.
    #[inline(always)]
    fn element(&self, index: usize) -> u64 {
        const ELEMENTS: usize = PAGE_BITS / 64;
        let of =
            |page: usize, index: usize| self.pages.get(page).and_then(Option::as_ref).map_or(0, |page| page[index]);
        let spilled = if index.is_multiple_of(ELEMENTS) { of((index / ELEMENTS).wrapping_sub(1), ELEMENTS) } else { 0 };
        of(index / ELEMENTS, index % ELEMENTS) | spilled
    }

    #[inline(never)]
    fn insert_slowly(&mut self, mut start: usize, len: usize) {
        let end = start + len;
        self.pages.resize(self.pages.len().max(end.div_ceil(PAGE_BITS)), None);
        while start < end {
            let page = self.pages[start / PAGE_BITS].get_or_insert_with(|| Box::new([0; PAGE_BITS / 64 + 1]));
            let (first, last) = (start % PAGE_BITS, (start % PAGE_BITS + end - start).min(PAGE_BITS) - 1);
            let mut bits = u64::MAX << (first % 64);
            for element in &mut page[first / 64..last / 64] {
                *element |= std::mem::replace(&mut bits, u64::MAX);
            }
            page[last / 64] |= bits & u64::MAX >> (63 - last % 64);
            start += last + 1 - first;
        }
    }

    /// Runs of set bits, of which neighbours may touch or overlap.
    fn runs(&self) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        for (index, page) in self.pages.iter().enumerate().filter_map(|(index, page)| Some((index, page.as_ref()?))) {
            let mut start = index * PAGE_BITS;
            for elements in page.chunk_by(|a, b| a == b && matches!(*a, 0 | u64::MAX)) {
                let mut rest = elements[0];
                while rest != 0 {
                    let skipped = rest.trailing_zeros();
                    let len = (rest >> skipped).trailing_ones();
                    runs.push(start + skipped as usize..start + skipped as usize + len as usize * elements.len());
                    rest &= u64::MAX.unbounded_shl(skipped + len);
                }
                start += 64 * elements.len();
            }
        }
        runs
    }
}
