//! The addresses of one access by many threads, as runs of neighbours.

use std::ops::Range;

use super::crowd::Crowd;
use crate::lanes::{self, LANES, Mask};
use crate::program::LoadOrStore;
use crate::registers::{Registers, Slot};
use crate::simd;

/// Offsets count from the address of the first thread. So a shape holds for every block if the addresses are linear.
#[derive(Clone, Default)]
pub struct Shape {
    /// The bytes that each thread moves.
    pub size: usize,
    /// Those of all threads together.
    pub moved: usize,
    /// In the order of the threads. There is at least one.
    pub runs: Vec<ThreadRun>,
    /// Around all runs.
    pub hull: Range<isize>,
    pub is_aligned: bool,
    /// The length that all runs have, if they do.
    pub width: Option<usize>,
}

/// Threads with consecutive numbers.
#[derive(Clone, Copy)]
pub struct ThreadRun {
    pub offset: isize,
    /// The bytes in memory. All threads have the same if that is fewer than they move.
    len: u32,
    thread: u16,
    count: u16,
}

impl Shape {
    /// Becomes the shape of `transfer` for `crowd`, whose bases are in this slot.
    #[inline(never)]
    pub fn trace(&mut self, transfer: &LoadOrStore, registers: &Registers, base: Slot, crowd: &Crowd) {
        let is_short = transfer.address.is_short();
        let (size, mut origin) = (transfer.size(), None);
        self.size = size;
        self.runs.clear();
        simd::run(
            #[inline(always)]
            || {
                for (warp, mask) in crowd.warps() {
                    let row = registers.widened_of(base, warp);
                    let origin = *origin.get_or_insert(row[lanes::first(mask)]);
                    self.add_warp(warp, mask, &row, |address| {
                        let offset = address.wrapping_sub(origin);
                        if is_short { offset as i32 as isize } else { offset as isize }
                    });
                }
            },
        );
        let (mut hull, mut bits, mut is_even) = (0..0, 0, true);
        self.moved = 0;
        for run in &self.runs {
            self.moved += run.values(size).len();
            hull = hull.start.min(run.offset)..hull.end.max(run.offset.saturating_add_unsigned(run.len()));
            (bits, is_even) = (bits | run.offset as usize, is_even && run.len == self.runs[0].len);
        }
        (self.hull, self.is_aligned, self.width) = (hull, bits & (size - 1) == 0, is_even.then(|| self.runs[0].len()));
    }

    #[inline(always)]
    fn add_warp(&mut self, warp: usize, mut mask: Mask, row: &[u64; LANES], offset: impl Fn(u64) -> isize) {
        let [follows, repeats] = simd::steps(row, self.size as u64);
        while mask != 0 {
            let first = lanes::first(mask);
            let [following, repeating] = [follows, repeats].map(|next| ((mask & next) >> first >> 1).trailing_ones());
            let (count, len) = (1 + following.max(repeating) as u16, (1 + following) * self.size as u32);
            let run = ThreadRun { offset: offset(row[first]), len, thread: (warp * LANES + first) as u16, count };
            mask &= !lanes::below(first + usize::from(count));
            match self.runs.last_mut() {
                Some(last) if first == 0 && last.leads_to(run, self.size) => {
                    (last.len, last.count) = (last.len + len, last.count + count);
                }
                _ => self.runs.push(run),
            }
        }
    }

    pub fn first_thread(&self) -> usize {
        self.runs[0].thread.into()
    }

    /// The shape of one run alone, which still counts from the same address.
    pub fn part(&self, run: ThreadRun) -> Self {
        let moved = run.values(self.size).len();
        Self {
            moved,
            runs: vec![run],
            hull: run.offset..run.offset.saturating_add_unsigned(run.len()),
            width: None,
            ..*self
        }
    }

    /// Each run's offset in a memory in which the hull starts at `start`.
    #[inline(always)]
    pub fn placed(&self, start: usize) -> impl Iterator<Item = (usize, ThreadRun)> {
        let origin = start.wrapping_sub(self.hull.start as usize);
        self.runs.iter().map(move |&run| (origin.wrapping_add_signed(run.offset), run))
    }

    /// The length of the hull.
    #[inline(always)]
    pub fn extent(&self) -> usize {
        self.hull.end.abs_diff(self.hull.start)
    }
}

impl ThreadRun {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len as usize
    }

    #[inline(always)]
    pub fn threads(self) -> Range<usize> {
        self.thread.into()..usize::from(self.thread) + usize::from(self.count)
    }

    /// Its part of the values of all threads, each of which has `size` bytes.
    #[inline(always)]
    pub fn values(self, size: usize) -> Range<usize> {
        self.threads().start * size..self.threads().end * size
    }

    #[inline(always)]
    pub fn repeats(self, size: usize) -> bool {
        self.len() < usize::from(self.count) * size
    }

    #[inline(always)]
    fn leads_to(self, next: Self, size: usize) -> bool {
        let touches =
            self.thread + self.count == next.thread && next.offset.wrapping_sub(self.offset) == self.len as isize;
        touches && !self.repeats(size) && !next.repeats(size)
    }
}
