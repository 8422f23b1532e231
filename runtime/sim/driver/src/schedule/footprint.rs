//! Bytes that a piece of work is sure to touch, as far as they are known before it runs.
//!
//! They only choose an order under `--provoke`. A part of the truth will do; more than the truth would let work that
//! does not race run early.

use std::ops::Range;

use inflight_machine::overlap;

/// Of a strided access, only this many rows are kept.
const MAX_ROWS: usize = 32;

/// Both lists are sorted by their starts.
#[derive(Clone, Default)]
pub struct Footprint {
    reads: Vec<Range<u64>>,
    writes: Vec<Range<u64>>,
}

impl Footprint {
    /// Adds rows of `len` bytes at these addresses.
    pub fn with(mut self, writes: bool, starts: impl Iterator<Item = u64>, len: u64) -> Self {
        let ranges = if writes { &mut self.writes } else { &mut self.reads };
        ranges.extend(starts.take(MAX_ROWS).map(|start| start..start.saturating_add(len)));
        ranges.sort_by_key(|range| range.start);
        self
    }

    pub fn union<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.reads.extend_from_slice(&part.reads);
            all.writes.extend_from_slice(&part.writes);
        }
        all.reads.sort_by_key(|range| range.start);
        all.writes.sort_by_key(|range| range.start);
        all
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        overlap(&self.writes, &other.writes)
            || overlap(&self.writes, &other.reads)
            || overlap(&self.reads, &other.writes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conflict_is_a_shared_byte_that_one_side_writes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut row = || (random.bool(), random.u64(..60), random.u64(..8));
            let sides = [[row(), row(), row()], [row(), row(), row()]];
            let conflict =
                |a: &(bool, u64, u64), b: &(bool, u64, u64)| (a.0 || b.0) && a.1.max(b.1) < (a.1 + a.2).min(b.1 + b.2);
            let expected = sides[0].iter().any(|a| sides[1].iter().any(|b| conflict(a, b)));
            let add = |all: Footprint, (writes, start, len)| all.with(writes, std::iter::once(start), len);
            let [first, second] = sides.map(|rows| rows.into_iter().fold(Footprint::default(), add));
            assert_eq!(first.conflicts_with(&second), expected, "{sides:?}");
        }
    }
}
