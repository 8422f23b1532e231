//! Sets of bytes as equally spaced runs: making them from an address form, and merging them.

use crate::affine::{Domain, Form};

/// An access in three or more dimensions is listed plane by plane, up to this many.
const MOST_PLANES: u64 = 4096;

/// `count` runs of `len` bytes, `stride` apart. A single run has a stride of 0; otherwise it exceeds `len`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Runs {
    pub stride: u64,
    pub start: u64,
    pub len: u64,
    pub count: u64,
}

impl Runs {
    fn single(start: u64, len: u64) -> Self {
        Self { start, len, stride: 0, count: 1 }
    }

    /// The address past the last byte.
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.span())
    }

    fn span(&self) -> u64 {
        self.stride.saturating_mul(self.count - 1).saturating_add(self.len)
    }

    /// These runs repeated `count` times, `stride` apart, if that is again a set of runs.
    fn repeated(self, stride: u64, count: u64) -> Option<Self> {
        let reach = stride.saturating_mul(count - 1);
        if self.count == 1 && stride <= self.len {
            Some(Self::single(self.start, self.len.saturating_add(reach)))
        } else if self.count == 1 {
            Some(Self { stride, count, ..self })
        } else {
            let continues = stride.is_multiple_of(self.stride) && stride / self.stride <= self.count;
            continues.then_some(Self { count: self.count.saturating_add(reach / self.stride), ..self })
        }
    }

    /// The union with runs that start no earlier, if it is again a set of runs.
    fn joined(self, next: Self) -> Option<Self> {
        let gap = next.start.checked_sub(self.start).filter(|_| self.stride == next.stride)?;
        if self.count == next.count && gap <= self.len {
            let wider = Self { len: self.len.max(gap.saturating_add(next.len)), ..self };
            return Some(if wider.len >= self.stride { Self::single(self.start, wider.span()) } else { wider });
        }
        let continues = self.count > 1
            && self.len == next.len
            && gap.is_multiple_of(self.stride)
            && gap / self.stride <= self.count;
        continues.then(|| Self { count: self.count.max((gap / self.stride).saturating_add(next.count)), ..self })
    }
}

/// Lists the bytes that the threads of a box touch at `address`. Returns false if the list has more than those.
pub fn cover(domain: &Domain, address: &Form, size: u64, mut each: impl FnMut(Runs)) -> bool {
    let (least, greatest) = domain.range(address);
    let axis = |var: usize| (address.terms[var].unsigned_abs(), domain.extent(var) as u64);
    let mut axes: Vec<(u64, u64)> = domain.varying(address).map(axis).collect();
    axes.sort_unstable();
    let mut plane = Runs::single(least as u64, size);
    axes.retain(|&(stride, count)| plane.repeated(stride, count).map(|runs| plane = runs).is_none());
    let planes = axes.iter().fold(1, |planes: u64, &(_, count)| planes.saturating_mul(count));
    if planes > MOST_PLANES {
        each(Runs::single(plane.start, ((greatest - least) as u64).saturating_add(size)));
        return false;
    }
    for mut index in 0..planes {
        let mut runs = plane;
        for &(stride, count) in &axes {
            runs.start = runs.start.wrapping_add(stride.wrapping_mul(index % count));
            index /= count;
        }
        each(runs);
    }
    true
}

/// Rewrites a list as a shorter one with the same bytes.
pub fn merge(list: &mut Vec<Runs>) {
    loop {
        let before = list.len();
        // Neighbours in address order join side by side, neighbours in one column end to end.
        for by_column in [false, true] {
            let column = |runs: &Runs| {
                if by_column { (runs.start.checked_rem(runs.stride), runs.len) } else { (None, runs.count) }
            };
            list.sort_unstable_by_key(|runs| {
                (runs.stride, if runs.count > 1 { column(runs) } else { (None, 0) }, runs.start)
            });
            list.dedup_by(|next, last| last.joined(*next).map(|both| *last = both).is_some());
        }
        if list.len() == before {
            break;
        }
    }
    // The single runs now stand first, sorted and apart.
    let mut strided = list.split_off(list.partition_point(|runs| runs.count == 1));
    strided.retain(|runs| {
        list[..list.partition_point(|single| single.start <= runs.start)]
            .last()
            .is_none_or(|single| runs.end() > single.end())
    });
    list.append(&mut strided);
}
