//! Sets of a block's threads.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use crate::lanes::{self, LANES, Mask};
use crate::simd;

/// A block has at most as many warps as a warp has lanes, so a set of warps is a [`Mask`] too.
#[derive(Clone, Copy)]
pub struct Crowd {
    /// By warp.
    lanes: [Mask; LANES],
    /// The warps that have any, and those whose lanes are not those of the warp before.
    warps: Mask,
    edges: Mask,
}

impl Eq for Crowd {}

impl Hash for Crowd {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.lanes.hash(state);
    }
}

/// The derived one would call `memcmp`.
impl PartialEq for Crowd {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.edges == other.edges
            && (0..LANES).fold(0, |differences, warp| differences | self.lanes[warp] ^ other.lanes[warp]) == 0
    }
}

impl Crowd {
    #[inline(always)]
    fn new(lanes: [Mask; LANES]) -> Self {
        let warps = simd::holding(&lanes::map(|warp| (lanes[warp] != 0).into()));
        let edges = simd::holding(&lanes::map(|warp| (lanes[warp] != lanes[warp.max(1) - 1]).into())) | 1;
        Self { lanes, warps, edges }
    }

    /// The first `count` threads.
    pub fn below(count: usize) -> Self {
        Self::new(lanes::map(|warp| lanes::below(count.saturating_sub(warp * LANES))))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.warps == 0
    }

    #[inline(always)]
    pub fn of_warp(&self, warp: usize) -> Mask {
        self.lanes[warp]
    }

    /// The warps that have any lanes, with those.
    #[inline(always)]
    pub fn warps(&self) -> impl Iterator<Item = (usize, Mask)> {
        lanes::each(self.warps).map(|warp| (warp, self.lanes[warp]))
    }

    /// The same, with neighbours that have the same lanes taken together.
    #[inline(always)]
    pub fn spans(&self) -> impl Iterator<Item = (Range<usize>, Mask)> {
        let end = |start: usize| LANES.min(start + 1 + (self.edges >> start >> 1).trailing_zeros() as usize);
        lanes::each(self.warps & self.edges).map(move |start| (start..end(start), self.lanes[start]))
    }

    /// From the first warp that has any lanes to the last.
    #[inline(always)]
    pub fn hull(&self) -> Range<usize> {
        lanes::first(self.warps)..LANES - self.warps.leading_zeros() as usize
    }

    /// Those of its threads that `passing` names for their warp.
    #[inline(always)]
    pub fn select(&self, passing: impl Fn(usize) -> Mask) -> Self {
        let (mut lanes, mut any, mut left) = ([0; LANES], 0, 0);
        for (warp, mask) in self.warps() {
            lanes[warp] = mask & passing(warp);
            (any, left) = (any | lanes[warp], left | mask ^ lanes[warp]);
        }
        match (any, left) {
            (0, _) => Self { lanes, warps: 0, edges: 1 },
            (_, 0) => *self,
            _ => Self::new(lanes),
        }
    }

    #[inline(always)]
    pub fn with(&self, other: &Self) -> Self {
        Self::new(lanes::map(|warp| self.lanes[warp] | other.lanes[warp]))
    }

    #[inline(always)]
    pub fn within(&self, other: &Self) -> Self {
        Self::new(lanes::map(|warp| self.lanes[warp] & other.lanes[warp]))
    }

    #[inline(always)]
    pub fn without(&self, other: &Self) -> Self {
        Self::new(lanes::map(|warp| self.lanes[warp] & !other.lanes[warp]))
    }
}
