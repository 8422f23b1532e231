//! Makes spans from an address form, and merges them.

use inflight_protocol::Span;

use crate::affine::{Domain, Form};

/// An access in three or more dimensions is listed plane by plane, up to this many.
const MOST_PLANES: u64 = 4096;

/// The union with a span that starts no earlier, if it is again a span.
fn joined(first: Span, next: Span) -> Option<Span> {
    let ((len, stride, count), (next_len, next_stride, next_count)) = (first.layout(), next.layout());
    let gap = next.start().checked_sub(first.start()).filter(|_| stride == next_stride)?;
    if count == next_count && gap <= len {
        return Some(Span::strided(first.start(), len.max(gap.saturating_add(next_len)), stride, count));
    }
    let continues = count > 1 && len == next_len && gap.is_multiple_of(stride) && gap / stride <= count;
    continues.then(|| Span::strided(first.start(), len, stride, count.max((gap / stride).saturating_add(next_count))))
}

/// Lists the bytes that the threads of a box touch at `address`. Returns false if the list has more than those.
pub fn cover(domain: &Domain, address: &Form, size: u64, mut each: impl FnMut(Span)) -> bool {
    let (least, greatest) = domain.range(address);
    let axis = |var: usize| (address.terms[var].unsigned_abs(), domain.extent(var) as u64);
    let mut axes: Vec<(u64, u64)> = domain.varying(address).map(axis).collect();
    axes.sort_unstable();
    let mut plane = Span::new(least as u64, size);
    axes.retain(|&(stride, count)| plane.repeated(count, stride).map(|runs| plane = runs).is_none());
    let planes = axes.iter().fold(1, |planes: u64, &(_, count)| planes.saturating_mul(count));
    if planes > MOST_PLANES {
        each(Span::new(plane.start(), ((greatest - least) as u64).saturating_add(size)));
        return false;
    }
    for mut index in 0..planes {
        let mut offset = 0u64;
        for &(stride, count) in &axes {
            offset = offset.wrapping_add(stride.wrapping_mul(index % count));
            index /= count;
        }
        each(plane.moved(0, offset));
    }
    true
}

/// The same bytes, in spans of which none reaches across `border`.
pub fn cut(list: &[Span], border: u64) -> Vec<Span> {
    let mut pieces = Vec::new();
    for &span in list {
        if span.start() < border && border < span.end() {
            let sides = span.clip(span.start()..border).chain(span.clip(border..span.end()));
            pieces.extend(sides.filter(|piece| !piece.is_empty()));
        } else {
            pieces.push(span);
        }
    }
    pieces
}

/// Rewrites a list as a shorter one with the same bytes.
pub fn merge(list: &mut Vec<Span>) {
    loop {
        let before = list.len();
        // Neighbours in address order join side by side, neighbours in one column end to end.
        for by_column in [false, true] {
            list.sort_unstable_by_key(|span| {
                let (len, stride, count) = span.layout();
                let column =
                    if by_column { span.start().checked_rem(stride).map(|at| (at, len)) } else { Some((0, count)) };
                (stride, column, span.start())
            });
            list.dedup_by(|next, last| joined(*last, *next).map(|both| *last = both).is_some());
        }
        if list.len() == before {
            break;
        }
    }
    // The single rows now stand first, sorted and apart.
    let mut strided = list.split_off(list.partition_point(|span| span.is_contiguous()));
    strided.retain(|span| {
        let singles_before = &list[..list.partition_point(|single| single.start() <= span.start())];
        singles_before.last().is_none_or(|single| span.end() > single.end())
    });
    list.append(&mut strided);
}
