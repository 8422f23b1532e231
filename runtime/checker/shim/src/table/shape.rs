//! The bytes that a datatype or a matrix covers, as offsets from its buffer's address.

use inflight_order::Span;
use inflight_protocol::window::Rows;
use smallvec::SmallVec;

/// A shape is given up past this many runs, as checking it would cost more than the transfer.
const MAX_RUNS: usize = 1 << 20;

/// Rows that are as few as can be: if there are several, there are gaps between them.
fn rows(start: i64, len: i64, stride: i64, count: i64) -> Rows {
    let reach = stride.saturating_mul(count - 1);
    let start = start.wrapping_add(reach.min(0));
    if count == 1 || stride.saturating_abs() <= len {
        Rows { start, len: len.saturating_add(reach.saturating_abs()), stride: 0, count: 1 }
    } else {
        Rows { start, len, stride: stride.saturating_abs(), count }
    }
}

/// `count` copies of a run, `step` apart, if one run can describe them.
fn repeated(run: Rows, count: i64, step: i64) -> Option<Rows> {
    let copies = rows(run.start, run.len, step, count);
    if run.count == 1 {
        Some(copies)
    } else if copies.count == 1 {
        Some(rows(copies.start, copies.len, run.stride, run.count))
    } else {
        (run.stride.checked_mul(run.count) == Some(copies.stride))
            .then(|| rows(copies.start, run.len, run.stride, run.count.saturating_mul(count)))
    }
}

/// A set of byte offsets. Its runs are in no order and may overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    runs: SmallVec<[Rows; 1]>,
    too_large: bool,
}

impl Shape {
    /// The first `len` bytes.
    pub fn block(len: i64) -> Self {
        let mut shape = Self::default();
        if len > 0 {
            shape.push(rows(0, len, 0, 1));
        }
        shape
    }

    /// The runs, unless there are too many to keep.
    pub fn runs(&self) -> Option<&[Rows]> {
        (!self.too_large).then_some(&self.runs)
    }

    /// The bytes of a buffer at `address`; none if there are too many runs.
    pub fn spans(&self, address: u64) -> impl Iterator<Item = Span> {
        self.runs().unwrap_or_default().iter().map(move |run| {
            Span::strided(address.wrapping_add_signed(run.start), run.len as u64, run.stride as u64, run.count as u64)
        })
    }

    /// The shape, `offset` bytes further on.
    pub fn at(mut self, offset: i64) -> Self {
        self.runs.iter_mut().for_each(|run| run.start = run.start.wrapping_add(offset));
        self
    }

    /// `count` copies of the shape, `step` bytes apart.
    pub fn repeat(&self, count: i64, step: i64) -> Self {
        let mut all = Self::default();
        if count <= 0 {
            return all;
        }
        all.too_large = self.too_large;
        for &run in &self.runs {
            if let Some(run) = repeated(run, count, step) {
                all.push(run);
                continue;
            }
            // Of the two repetitions, the longer stays a stride and the shorter is spelt out.
            let ((outer, outer_step), (inner, inner_step)) = match (count, step) {
                copies if count <= run.count => (copies, (run.count, run.stride)),
                copies => ((run.count, run.stride), copies),
            };
            for index in 0..outer.min(MAX_RUNS as i64 + 1) {
                all.push(rows(run.start.wrapping_add(index.wrapping_mul(outer_step)), run.len, inner_step, inner));
            }
            if all.too_large {
                break;
            }
        }
        all
    }

    fn push(&mut self, run: Rows) {
        let full = self.runs.len() == MAX_RUNS;
        match self.runs.last_mut() {
            Some(last) if last.count == 1 && run.count == 1 && last.start.wrapping_add(last.len) == run.start => {
                last.len = last.len.saturating_add(run.len);
            }
            _ if full => self.too_large = true,
            _ => self.runs.push(run),
        }
    }
}

impl FromIterator<Shape> for Shape {
    /// The union.
    fn from_iter<I: IntoIterator<Item = Shape>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.too_large |= part.too_large;
            part.runs.into_iter().for_each(|run| all.push(run));
            if all.too_large {
                break;
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn bytes(shape: &Shape) -> BTreeSet<i64> {
        let blocks = shape.runs.iter().flat_map(|run| (0..run.count).map(|i| (run.start + i * run.stride, run.len)));
        blocks.flat_map(|(start, len)| start..start + len).collect()
    }

    #[test]
    fn nested_repetitions_cover_the_same_bytes_as_spelling_them_out() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut shape = Shape::block(random.i64(0..5)).at(random.i64(-9..9));
            for _ in 0..3 {
                let (count, step) = (random.i64(0..5), random.i64(-24..24));
                let expected = bytes(&shape).iter().flat_map(|byte| (0..count).map(move |i| byte + i * step)).collect();
                shape = shape.repeat(count, step);
                assert_eq!(bytes(&shape), expected);
            }
        }
    }

    #[test]
    fn a_face_of_a_grid_is_one_run() {
        let face = Shape::block(8).repeat(512, 8 * 512).repeat(512, 8 * 512 * 512);
        assert_eq!(face.runs().map(<[Rows]>::len), Some(1));
    }

    #[test]
    fn a_shape_of_too_many_runs_is_given_up() {
        assert_eq!(Shape::block(1).repeat(1 << 21, 3).repeat(1 << 21, 1 << 30).runs(), None);
    }
}
