//! The bytes that a datatype or a matrix covers, as offsets from its buffer's address.

use inflight_order::Span;
use smallvec::SmallVec;

/// A shape is given up past this many runs, as checking it would cost more than the transfer.
const MAX_RUNS: usize = 1 << 20;

/// `count` copies of a run, `step` apart in either direction, if one run can describe them.
fn repeated(run: Span, count: i64, step: i64) -> Option<Span> {
    let lowest = step.saturating_mul(count - 1).min(0);
    run.moved(0, lowest as u64).repeated(count as u64, step.unsigned_abs())
}

/// A set of byte [offsets](Span::ORIGIN). Its runs are in no order and may overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    runs: SmallVec<[Span; 1]>,
    too_large: bool,
}

impl Shape {
    /// The first `len` bytes.
    pub fn block(len: i64) -> Self {
        let mut shape = Self::default();
        if len > 0 {
            shape.push(Span::new(Span::ORIGIN, len as u64));
        }
        shape
    }

    /// The runs, unless there are too many to keep.
    pub fn runs(&self) -> Option<&[Span]> {
        (!self.too_large).then_some(&self.runs)
    }

    /// The bytes of a buffer at `address`; none if there are too many runs.
    pub fn spans(&self, address: u64) -> impl Iterator<Item = Span> {
        self.runs().unwrap_or_default().iter().map(move |run| run.moved(Span::ORIGIN, address))
    }

    /// The shape, `offset` bytes further on.
    pub fn at(mut self, offset: i64) -> Self {
        self.runs.iter_mut().for_each(|run| *run = run.moved(0, offset as u64));
        self
    }

    /// `count` copies of the shape, `step` bytes apart.
    pub fn repeat(&self, count: i64, step: i64) -> Self {
        let mut all = Self::default();
        match count {
            ..=0 => return all,
            1 => return self.clone(),
            _ => {}
        }
        all.too_large = self.too_large;
        for &run in &self.runs {
            if let Some(run) = repeated(run, count, step) {
                all.push(run);
                continue;
            }
            // Of the two repetitions, the longer stays a stride and the shorter is spelt out.
            let (len, stride, rows) = run.layout();
            let ((outer, outer_step), (inner, inner_step)) = match ((count, step), (rows as i64, stride as i64)) {
                (copies, rows) if copies.0 <= rows.0 => (copies, rows),
                (copies, rows) => (rows, copies),
            };
            for index in 0..outer.min(MAX_RUNS as i64 + 1) {
                let row = Span::new(run.start().wrapping_add_signed(index.wrapping_mul(outer_step)), len);
                repeated(row, inner, inner_step).into_iter().for_each(|run| all.push(run));
            }
            if all.too_large {
                break;
            }
        }
        all
    }

    fn push(&mut self, run: Span) {
        let full = self.runs.len() == MAX_RUNS;
        match self.runs.last_mut() {
            Some(last) if last.is_contiguous() && run.is_contiguous() && last.end() == run.start() => {
                *last = Span::new(last.start(), run.end() - last.start());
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
        shape
            .runs
            .iter()
            .flat_map(|run| run.rows())
            .flatten()
            .map(|byte| byte.wrapping_sub(Span::ORIGIN) as i64)
            .collect()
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
        assert_eq!(face.runs().map(<[Span]>::len), Some(1));
    }

    #[test]
    fn a_shape_of_too_many_runs_is_given_up() {
        assert_eq!(Shape::block(1).repeat(1 << 21, 3).repeat(1 << 21, 1 << 30).runs(), None);
    }
}
