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

const WORD: usize = size_of::<usize>();

#[derive(Default)]
pub struct Forecast {
    known: Vec<Known>,
    /// In words above the stack pointer.
    places: Vec<u16>,
    last: usize,
}

struct Known {
    chain: Chain,
    /// The stack pointer, and whatever else tells chains apart. `None` for a trail that does not fit the places.
    start: Option<(usize, u64)>,
    frame_pointer: Option<usize>,
    places: Range<u32>,
    digest: u64,
    /// The one that followed it last time.
    next: u32,
}

fn digest(values: impl Iterator<Item = usize>) -> u64 {
    let mut hasher = FxHasher::default();
    values.for_each(|value| hasher.write_usize(value));
    hasher.finish()
}

impl Forecast {
    /// `registers` are those of a live frame of the thread that added the trails.
    #[inline(always)]
    pub fn guess(&mut self, registers: Registers, key: u64) -> Option<Chain> {
        let next = self.known.get(self.last)?.next as usize;
        let known = self.known.get(next).filter(|known| known.start == Some((registers.sp, key)))?;
        // SAFETY: a walk from the same stack pointer found the place to be in this thread's stack.
        let read = |&place: &u16| unsafe { (registers.sp as *const usize).add(place.into()).read_unaligned() };
        let places = &self.places[known.places.start as usize..known.places.end as usize];
        let is_right =
            known.frame_pointer.is_none_or(|it| it == registers.fp) && digest(places.iter().map(read)) == known.digest;
        is_right.then(|| {
            self.last = next;
            known.chain
        })
    }

    /// Notes that the thread has taken the trail with this number.
    pub fn take(&mut self, number: usize) -> Chain {
        self.known[std::mem::replace(&mut self.last, number)].next = number as u32;
        self.known[number].chain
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
        self.known.push(Known {
            chain,
            start: on_stack().all(|(offset, _)| fits(offset)).then_some((registers.sp, key)),
            frame_pointer: trail.iter().any(|&(home, _)| home == ValueHome::FramePointer).then_some(registers.fp),
            places: first as u32..self.places.len() as u32,
            digest: digest(on_stack().map(|(_, value)| value)),
            next: 0,
        });
        self.known.len() - 1
    }

    pub fn size(&self) -> usize {
        self.places.len()
    }
}
