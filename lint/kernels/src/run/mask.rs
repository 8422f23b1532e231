//! Sets of the threads of one block.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

pub(crate) const MAX_THREADS: usize = 1024;
pub(crate) const WARP: usize = 32;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mask([u64; MAX_THREADS / 64]);

impl Mask {
    /// The threads below `threads` for which `holds` does.
    pub fn of(threads: usize, mut holds: impl FnMut(usize) -> bool) -> Self {
        let mut mask = Self::default();
        for thread in 0..threads {
            mask.0[thread / 64] |= u64::from(holds(thread)) << (thread % 64);
        }
        mask
    }

    /// The threads below `threads`.
    pub fn first(threads: usize) -> Self {
        Self(std::array::from_fn(|index| {
            u64::MAX.unbounded_shr(64 - threads.saturating_sub(64 * index).min(64) as u32)
        }))
    }

    /// The threads whose word passes a test.
    #[inline]
    pub fn matching(words: &[i64], test: impl Fn(i64) -> bool) -> Self {
        let mut mask = Self::default();
        for (bits, words) in mask.0.iter_mut().zip(words.chunks(64)) {
            *bits = words.iter().enumerate().fold(0, |bits, (bit, &word)| bits | u64::from(test(word)) << bit);
        }
        mask
    }

    pub fn add(&mut self, thread: usize) {
        self.0[thread / 64] |= 1 << (thread % 64);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn has(&self, thread: usize) -> bool {
        self.0[thread / 64] >> (thread % 64) & 1 == 1
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn has_warp(&self, warp: usize) -> bool {
        (self.0[warp / 2] >> (warp % 2 * WARP)) as u32 != 0
    }

    pub fn last(&self) -> Option<usize> {
        let index = self.0.iter().rposition(|&word| word != 0)?;
        Some(index * 64 + self.0[index].ilog2() as usize)
    }

    pub fn threads(&self) -> impl Iterator<Item = usize> {
        let (mut index, mut word) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some(index * 64 + bit)
        })
    }

    fn zip(mut self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        for (word, other) in self.0.iter_mut().zip(other.0) {
            *word = combine(*word, other);
        }
        self
    }
}

impl BitAnd for Mask {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl BitOr for Mask {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl BitOrAssign for Mask {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Sub for Mask {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}
