//! Works out how pages must be protected for the claims on them.

use std::ops::Range;

use super::claims::{Claim, Forbids, Kind};

/// How a page stops the host's accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protection {
    /// For every thread and for the kernel. Only a race can run into this.
    pub closed: Option<Forbids>,
    /// By a protection key, which stops only the program's own instructions on a watched thread.
    pub keyed: Option<Forbids>,
    /// Whether the key also stops accesses to bytes that are not in flight.
    pub is_shared: bool,
}

/// Ranges in order, none of which touches another.
pub struct Ranges(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Ranges {
    fn from_iter<T: IntoIterator<Item = Range<u64>>>(ranges: T) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }
}

impl Ranges {
    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    fn contains(&self, address: u64) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= address)).is_some_and(|range| range.start <= address)
    }
}

/// The pages that `bytes` reach into.
pub fn outer(bytes: Range<u64>, page: u64) -> Range<u64> {
    bytes.start / page * page..bytes.end.saturating_add(page - 1) / page * page
}

/// The pages that hold nothing but `bytes`.
pub fn inner(bytes: Range<u64>, page: u64) -> Range<u64> {
    bytes.start.next_multiple_of(page)..bytes.end / page * page
}

/// The runs of `pages` that need protection. No page of a `loan` is closed.
pub fn plan(pages: Range<u64>, claims: &[Claim], loans: &[Range<u64>], page: u64) -> Vec<(Range<u64>, Protection)> {
    let guarded = |least: Forbids| claims.iter().filter(move |it| it.forbids >= least && it.kind != Kind::Unkeyed);
    let filled = |least, is_counted: fn(&Claim) -> bool| -> Ranges {
        let bytes: Ranges =
            guarded(least).filter(|it| is_counted(it)).map(|it| it.span.start()..it.padded_end).collect();
        bytes.iter().map(|bytes| inner(bytes, page)).collect()
    };
    let levels = [Forbids::All, Forbids::Writes];
    let closable = levels.map(|least| filled(least, |claim| claim.kind == Kind::Certain));
    let whole = levels.map(|least| filled(least, |claim| claim.span.is_contiguous()));
    let touched: [Ranges; 2] = levels.map(|least| guarded(least).map(|claim| outer(claim.hull(), page)).collect());
    let requested = claims.iter().filter(|claim| claim.kind == Kind::Request).map(Claim::hull);
    let open: Ranges = requested.chain(loans.iter().cloned()).map(|bytes| outer(bytes, page)).collect();

    let sets = [&closable, &whole, &touched].into_iter().flatten().chain([&open]);
    let edges = sets.flat_map(Ranges::iter).flat_map(|range| [range.start, range.end]);
    let mut edges: Vec<_> = edges.map(|edge| edge.clamp(pages.start, pages.end)).collect();
    edges.sort_unstable();
    edges.dedup();

    let mut runs: Vec<(Range<u64>, Protection)> = Vec::new();
    for (&start, &end) in edges.iter().zip(edges.iter().skip(1)) {
        let level = |sets: &[Ranges; 2]| sets.iter().position(|set| set.contains(start)).map(|index| levels[index]);
        let closed = level(&closable).filter(|_| !open.contains(start));
        let keyed = level(&touched).filter(|&needed| Some(needed) > closed);
        let protection = Protection { closed, keyed, is_shared: keyed > level(&whole) };
        match runs.last_mut() {
            Some((run, before)) if (run.end, *before) == (start, protection) => run.end = end,
            _ if protection == Protection::default() => {}
            _ => runs.push((start..end, protection)),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use inflight_order::Span;

    use super::{Forbids::*, Kind::*, *};

    const PAGE: u64 = 100;

    fn claim(bytes: Range<u64>, forbids: Forbids, kind: Kind) -> Claim {
        Claim::new(Span::new(bytes.start, bytes.end - bytes.start), forbids, kind)
    }

    fn closed(forbids: Forbids) -> Protection {
        Protection { closed: Some(forbids), ..Protection::default() }
    }

    fn keyed(forbids: Forbids, is_shared: bool) -> Protection {
        Protection { closed: None, keyed: Some(forbids), is_shared }
    }

    #[test]
    fn only_pages_that_are_wholly_in_flight_are_closed() {
        let runs = plan(0..900, &[claim(150..450, All, Certain)], &[], PAGE);
        assert_eq!(runs, [(100..200, keyed(All, true)), (200..400, closed(All)), (400..500, keyed(All, true))]);
    }

    #[test]
    fn neighbours_and_padding_fill_a_page_together() {
        let last = claim(130..220, Writes, Certain).certain(300);
        assert_eq!(plan(0..900, &[claim(100..130, Writes, Certain), last], &[], PAGE), [(100..300, closed(Writes))]);
    }

    #[test]
    fn the_pages_of_a_request_or_a_loan_get_a_key_instead() {
        let claims = [claim(100..400, Writes, Certain), claim(110..120, Writes, Request)];
        let runs = plan(0..900, &claims, &[0..0, 390..391], PAGE);
        let lent = keyed(Writes, false);
        assert_eq!(runs, [(100..200, lent), (200..300, closed(Writes)), (300..400, lent)]);
    }

    #[test]
    fn every_race_is_stopped_and_a_closed_page_stops_nothing_else() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..300 {
            let mut any = || {
                let span = Span::strided(random.u64(..600), random.u64(1..300), 310, random.u64(1..3));
                let kind = [Certain, Certain, Loose, Request][random.usize(..4)];
                Claim::new(span, [Writes, All][random.usize(..2)], if span.is_contiguous() { kind } else { Loose })
            };
            let claims = [any(), any(), any(), any()];
            let runs = plan(0..1300, &claims, &[], PAGE);
            for byte in 0..1300 {
                let on_it = || claims.iter().filter(|claim| claim.span.overlap(Span::new(byte, 1)).is_some());
                let run = runs.iter().find(|(pages, _)| pages.contains(&byte));
                let Protection { closed, keyed, is_shared } = run.map(|run| run.1).unwrap_or_default();
                let forbidden = on_it().map(|claim| claim.forbids).max();
                assert!(closed.max(keyed) >= forbidden && (is_shared || keyed <= forbidden), "{claims:?} at {byte}");
                assert!(closed <= on_it().filter(|it| it.kind == Certain).map(|it| it.forbids).max(), "{claims:?}");
            }
        }
    }
}
