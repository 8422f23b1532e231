//! The shapes of the loads and stores whose addresses are linear, which hold from block to block.

use rustc_hash::FxHashMap;

use super::crowd::Crowd;
use super::global::{Global, Streak};
use super::shape::Shape;
use crate::exec::indices::Indices;
use crate::program::{LoadOrStore, Pc};

/// The shapes that are kept for one instruction. The edges and corners of a plane make nine.
const MAX_SHAPES: usize = 12;

pub struct Sites {
    /// By step.
    known: Vec<Vec<Known>>,
    /// By linear row, the first that is parallel to it.
    families: FxHashMap<usize, usize>,
    /// The neighbours of a stencil and the steps of an unrolled loop share their shapes. These are by family, size,
    /// whether the addresses are short, and threads.
    traced: FxHashMap<(usize, usize, bool, Crowd), Shape>,
}

pub struct Known {
    crowd: Crowd,
    pub shape: Shape,
    pub streak: Streak,
}

impl Sites {
    pub fn new(steps: usize) -> Self {
        let (families, traced) = Default::default();
        Self { known: (0..steps).map(|_| Vec::new()).collect(), families, traced }
    }

    /// For the step at `pc`, whose base is a linear row that `indices` has.
    #[inline(always)]
    pub fn find(
        &mut self,
        site: (Pc, &LoadOrStore, usize),
        crowd: &Crowd,
        indices: &Indices<'_>,
        global: &mut Global<'_>,
    ) -> &mut Known {
        let index = self.known[site.0 as usize].iter().position(|known| known.crowd == *crowd);
        let index = index.unwrap_or_else(|| self.add(site, crowd, indices, global));
        &mut self.known[site.0 as usize][index]
    }

    /// If the step has too many, this takes the place of the last.
    #[inline(never)]
    fn add(
        &mut self,
        (pc, transfer, row): (Pc, &LoadOrStore, usize),
        crowd: &Crowd,
        indices: &Indices<'_>,
        global: &mut Global<'_>,
    ) -> usize {
        let all = &mut self.known[pc as usize];
        let trace = || {
            let mut shape = Shape::default();
            indices.linear(row).inspect(|&(first_block, slot, _)| shape.trace(transfer, first_block, slot, crowd));
            shape
        };
        let shape = if let Some(mut last) = (all.len() == MAX_SHAPES).then(|| all.pop()).flatten() {
            global.end(&last.shape, &mut last.streak);
            trace()
        } else {
            let family = *self.families.entry(row).or_insert_with(|| indices.first_parallel(row));
            self.traced
                .entry((family, transfer.size(), transfer.address.is_short(), *crowd))
                .or_insert_with(trace)
                .clone()
        };
        all.push(Known { crowd: *crowd, shape, streak: Streak::default() });
        all.len() - 1
    }

    pub fn end_streaks(&mut self, global: &mut Global<'_>) {
        self.known.iter_mut().flatten().for_each(|known| global.end(&known.shape, &mut known.streak));
    }
}
