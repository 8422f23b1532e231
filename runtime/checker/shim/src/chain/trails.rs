//! Recognises a chain that this thread has taken before, without unwinding.
//!
//! From one stack pointer, unwinding reads the same words as long as they hold the same values. So a chain is known by
//! its *trail*: the places and values of those words. Trails that start alike share their start.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{
    Chain,
    forecast::Forecast,
    unwind::{self, Registers},
};

/// A thread forgets all its trails when they have this many marks.
const MAX_MARKS: usize = 1 << 19;

thread_local!(static TRAILS: RefCell<Trails> = RefCell::default());

/// Where a walk found a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueHome {
    Stack(usize),
    FramePointer,
}

pub type Trail = Vec<(ValueHome, usize)>;

/// Cuts off what follows a return address.
pub fn end_at(trail: &mut Trail, address: usize) {
    if let Some(last) = trail.iter().position(|&(_, value)| value == address) {
        trail.truncate(last + 1);
    }
}

/// If the value is there, the trail goes on with the next mark, and if not at `otherwise`, unless that is 0.
#[derive(Clone, Copy)]
struct Mark {
    /// An offset from the stack pointer, [`FRAME_POINTER`] or [`END`].
    place: i32,
    otherwise: u32,
    /// At the end, the number of the trail.
    value: usize,
}

const END: i32 = i32::MIN;
const FRAME_POINTER: i32 = END + 1;

#[derive(Default)]
struct Trails {
    /// The first mark, by the stack pointer and by whatever else tells chains apart.
    starts: FxHashMap<(usize, u64), usize>,
    marks: Vec<Mark>,
    forecast: Forecast,
    unloads: u64,
}

/// The chain at `registers`, which are those of a live frame. `unwind` finds a new one, and its trail if it has one.
#[inline]
pub fn recall(registers: Registers, key: u64, unwind: impl FnOnce() -> (Chain, Option<Trail>)) -> Chain {
    with(|trails| trails.recall(registers, key)).unwrap_or_else(|| {
        let (chain, trail) = unwind();
        with(|trails| trails.add(registers, key, trail.as_ref()?, chain)).unwrap_or(chain)
    })
}

#[inline(always)]
fn with(work: impl FnOnce(&mut Trails) -> Option<Chain>) -> Option<Chain> {
    TRAILS.try_with(|trails| work(&mut *trails.try_borrow_mut().ok()?)).ok().flatten()
}

impl Trails {
    #[inline(always)]
    fn recall(&mut self, registers: Registers, key: u64) -> Option<Chain> {
        if self.unloads != unwind::unloads() || self.marks.len().max(self.forecast.size()) > MAX_MARKS {
            self.forget();
        }
        let number = self.forecast.guess(registers, key).or_else(|| self.follow(registers, key).ok())?;
        Some(self.forecast.take(number))
    }

    #[cold]
    #[inline(never)]
    fn forget(&mut self) {
        *self = Self { unloads: unwind::unloads(), ..Self::default() };
    }

    /// Gives the trail's number, or else the mark that had no alternative, and how many values had matched.
    #[inline(never)]
    fn follow(&self, registers: Registers, key: u64) -> Result<usize, Option<(usize, usize)>> {
        let (mut at, mut matched) = (*self.starts.get(&(registers.sp, key)).ok_or(None)?, 0);
        // SAFETY: a walk from the same stack pointer found the place to be in this thread's stack.
        let read =
            |place| unsafe { (registers.sp.wrapping_add_signed(place as isize) as *const usize).read_unaligned() };
        loop {
            let is_on_stack = |mark: &&Mark| mark.place > FRAME_POINTER && read(mark.place) == mark.value;
            let run = self.marks[at..].iter().take_while(is_on_stack).count();
            (at, matched) = (at + run, matched + run);
            match self.marks[at] {
                Mark { place: END, value, .. } => return Ok(value),
                Mark { place: FRAME_POINTER, value, .. } if value == registers.fp => {
                    (at, matched) = (at + 1, matched + 1)
                }
                Mark { otherwise: 0, .. } => return Err(Some((at, matched))),
                Mark { otherwise, .. } => at = otherwise as usize,
            }
        }
    }

    #[cold]
    fn add(&mut self, registers: Registers, key: u64, trail: &Trail, chain: Chain) -> Option<Chain> {
        let fork = self.follow(registers, key).err()?;
        let mark = |&(source, value): &(ValueHome, usize)| {
            let place = match source {
                ValueHome::Stack(address) => i32::try_from(address.wrapping_sub(registers.sp) as isize).ok()?,
                ValueHome::FramePointer => FRAME_POINTER,
            };
            Some(Mark { place, otherwise: 0, value })
        };
        let rest: Vec<_> =
            trail.get(fork.map_or(0, |(_, matched)| matched)..)?.iter().map(mark).collect::<Option<_>>()?;
        match fork {
            Some((at, _)) => self.marks[at].otherwise = self.marks.len() as u32,
            None => _ = self.starts.insert((registers.sp, key), self.marks.len()),
        }
        let number = self.forecast.add(registers, key, trail, chain);
        self.marks.extend(rest.into_iter().chain([Mark { place: END, otherwise: 0, value: number }]));
        Some(self.forecast.take(number))
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::{collections::BTreeMap, hint::black_box};

    use crate::chain;

    #[repr(align(256))]
    struct Aligned(u8);

    /// Takes one of two call sites for each bit of `path`. The alignment makes the frame use the frame pointer.
    #[inline(never)]
    fn descend(path: u32, depth: u32) -> u32 {
        let local = black_box(Aligned(0));
        match (depth, path & 1) {
            (0, _) => chain::here("call").id,
            (_, 0) => black_box(descend(path >> 1, depth - 1)) + u32::from(local.0),
            _ => black_box(descend(black_box(path >> 1), depth - 1)),
        }
    }

    #[test]
    fn each_path_has_its_own_chain_every_time() {
        let (mut random, mut paths) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        for path in (0..500).map(|_| random.u32(..16)) {
            assert_eq!(*paths.entry(descend(path, 4)).or_insert(path), path);
        }
        assert_eq!(paths.len(), 16);
    }
}
