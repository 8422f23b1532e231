//! The block shapes to try on a kernel whose launch is not fully known.

use super::search::{is_legal, threads};

const LINES: &[[u32; 3]] =
    &[[256, 1, 1], [128, 1, 1], [64, 1, 1], [32, 1, 1], [1024, 1, 1], [512, 1, 1], [16, 1, 1], [8, 1, 1]];
const PLANES: &[[u32; 3]] = &[
    [16, 16, 1],
    [32, 4, 1],
    [32, 8, 1],
    [32, 1, 1],
    [32, 2, 1],
    [32, 32, 1],
    [8, 8, 1],
    [32, 16, 1],
    [64, 4, 1],
    [16, 8, 1],
    [4, 4, 1],
    [256, 1, 1],
    [1024, 1, 1],
];
const BOXES: &[[u32; 3]] = &[[8, 8, 4], [8, 8, 8], [4, 4, 4], [32, 4, 2]];

/// The likeliest first.
pub(super) struct Shapes {
    list: Vec<[u32; 3]>,
    /// How many axes of `threadIdx` the kernel uses.
    dimensions: usize,
    known: [Option<u32>; 3],
    most_threads: usize,
}

impl Shapes {
    /// A kernel with `__launch_bounds__` is most often launched with just that many threads.
    pub fn usual(dimensions: usize, known: [Option<u32>; 3], bound: Option<usize>) -> Self {
        let mut shapes = Self { list: Vec::new(), dimensions, known, most_threads: bound.unwrap_or(usize::MAX) };
        let full = bound.and_then(|bound| u32::try_from(bound).ok()).filter(|&bound| bound < 1024);
        let usual = match dimensions {
            0 => Vec::new(),
            1 => full.map(|full| [full, 1, 1]).into_iter().chain(LINES.iter().copied()).collect(),
            2 => full.map(|full| [32, full / 32, 1]).into_iter().chain(PLANES.iter().copied()).collect(),
            _ => [BOXES, PLANES].concat(),
        };
        usual.into_iter().for_each(|shape| shapes.add(shape));
        shapes
    }

    pub fn get(&self, index: usize) -> Option<[u32; 3]> {
        self.list.get(index).copied()
    }

    fn add(&mut self, shape: [u32; 3]) {
        let shape = [0, 1, 2].map(|axis| self.known[axis].unwrap_or(shape[axis]));
        if is_legal(shape) && threads(shape) <= self.most_threads && !self.list.contains(&shape) {
            self.list.push(shape);
        }
    }

    /// Adds the shapes that the lengths of the shared arrays suggest, outermost length first.
    pub fn add_from_lengths(&mut self, lengths: &[u32]) {
        const MOST_LENGTHS: usize = 6;
        for window in lengths[..lengths.len().min(MOST_LENGTHS)].windows(self.dimensions) {
            let mut shape = [1; 3];
            shape.iter_mut().zip(window.iter().rev()).for_each(|(axis, &length)| *axis = length);
            self.promote(shape, 2);
        }
    }

    /// Puts a shape at a place in the list, unless it comes sooner.
    pub fn promote(&mut self, shape: [u32; 3], place: usize) {
        self.add(shape);
        if let Some(at) = self.list.iter().position(|known| *known == shape).filter(|&at| at > place) {
            self.list[place..=at].rotate_right(1);
        }
    }
}
