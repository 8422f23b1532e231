//! Guesses a thread's next chain from its last, as programs repeat their calls in order.
//!
//! Between two calls the program pushes most of a [trail](super::trails) out of the cache. A guess is tested with a digest of
//! the trail's values and with their places, which take an eighth of that room.

use std::{hash::Hasher, ops::Range};

use rustc_hash::FxHasher;

use super::{
    Chain,
    trails::{Trail, ValueHome},
    unwind::Registers,
};
use crate::prefetch;

const WORD: usize = size_of::<usize>();

#[derive(Default)]
pub struct Forecast {
    known: Vec<Known>,
    /// In words above the stack pointer.
    places: Vec<u16>,
    last: usize,
}

/// One line of the cache.
#[repr(align(64))]
struct Known {
    chain: Chain,
    /// The stack pointer, and whatever else tells chains apart. The first is 0 for a trail that does not fit the places.
    start: (usize, u64),
    places: Range<u32>,
    /// Of the values at the places, and of the frame pointer if that is part of the trail.
    digest: u64,
    has_frame_pointer: bool,
    /// Those that have followed it, latest first.
    next: [u32; 4],
}

fn digest(frame_pointer: Option<usize>, values: impl Iterator<Item = usize>) -> u64 {
    let mut hasher = FxHasher::with_seed(frame_pointer.unwrap_or(0));
    values.for_each(|value| hasher.write_usize(value));
    hasher.finish()
}

impl Forecast {
    /// Gives the number of the trail. `registers` are those of a live frame of the thread that added the trails.
    #[inline(always)]
    pub fn guess(&self, registers: Registers, key: u64) -> Option<usize> {
        // SAFETY: a walk from the same stack pointer found the place to be in this thread's stack.
        let read = |&place: &u16| unsafe { (registers.sp as *const usize).add(place.into()).read_unaligned() };
        let is_right = |known: &Known| {
            let values = || self.places[known.places.start as usize..known.places.end as usize].iter().map(read);
            known.start == (registers.sp, key)
                && digest(known.has_frame_pointer.then_some(registers.fp), values()) == known.digest
        };
        self.known.get(self.last)?.next.iter().map(|&next| next as usize).find(|&next| is_right(&self.known[next]))
    }

    /// Notes that the thread has taken the trail with this number.
    #[inline(always)]
    pub fn take(&mut self, number: usize) -> Chain {
        let mut moved = number as u32;
        for next in &mut self.known[std::mem::replace(&mut self.last, number)].next {
            moved = std::mem::replace(next, moved);
            if moved == number as u32 {
                break;
            }
        }
        // If all goes as last time, the next trail was fetched a call ago.
        let known = &self.known[number];
        let next = &self.known[known.next[0] as usize];
        let places = self.places.as_ptr().wrapping_add(next.places.start as usize);
        [places, places.wrapping_byte_add(64)].into_iter().for_each(prefetch);
        [next.next[0], known.next[1]].iter().for_each(|&it| prefetch(self.known.as_ptr().wrapping_add(it as usize)));
        known.chain
    }

    /// Gives the trail's number.
    pub fn add(&mut self, registers: Registers, key: u64, trail: &Trail, chain: Chain) -> usize {
        let on_stack = || {
            trail.iter().filter_map(|&(home, value)| match home {
                ValueHome::Stack(address) => Some((address.wrapping_sub(registers.sp), value)),
                ValueHome::FramePointer => None,
            })
        };
        let (first, fits) =
            (self.places.len(), |offset: usize| offset.is_multiple_of(WORD) && offset / WORD <= u16::MAX.into());
        self.places.extend(on_stack().map(|(offset, _)| (offset / WORD) as u16));
        let has_frame_pointer = trail.iter().any(|&(home, _)| home == ValueHome::FramePointer);
        self.known.push(Known {
            chain,
            start: (if on_stack().all(|(offset, _)| fits(offset)) { registers.sp } else { 0 }, key),
            places: first as u32..self.places.len() as u32,
            digest: digest(has_frame_pointer.then_some(registers.fp), on_stack().map(|(_, value)| value)),
            has_frame_pointer,
            next: [0; _],
        });
        self.known.len() - 1
    }

    pub fn size(&self) -> usize {
        self.places.len()
    }
}
