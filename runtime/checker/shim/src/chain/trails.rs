//! Recognises a chain that this thread has taken before, without unwinding.
//!
//! From one stack pointer, unwinding reads the same words as long as they hold the same values. So a chain is known by
//! its *trail*: the places and values of those words. Trails that start alike share their start.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{
    Chain,
    unwind::{self, Registers},
};

/// A thread forgets all its trails when they have this many marks.
const MAX_MARKS: usize = 1 << 15;

thread_local!(static TRAILS: RefCell<Trails> = RefCell::default());

/// Where a walk found a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Stack(usize),
    FramePointer,
}

pub type Trail = Vec<(Source, usize)>;

enum Mark {
    /// If the value is there, the trail goes on with the next mark, and if not at `otherwise`.
    Check {
        source: Source,
        value: usize,
        otherwise: Option<usize>,
    },
    End(Chain),
}

#[derive(Default)]
struct Trails {
    /// The first mark, by the stack pointer and by whatever else tells chains apart.
    starts: FxHashMap<(usize, u64), usize>,
    marks: Vec<Mark>,
    unloads: u64,
}

/// The chain at `registers`, which are those of a live frame. `unwind` finds a new one, and its trail if it has one.
#[inline]
pub fn recall(registers: Registers, key: u64, unwind: impl FnOnce() -> (Chain, Option<Trail>)) -> Chain {
    let with = |work: &mut dyn FnMut(&mut Trails) -> Option<Chain>| {
        TRAILS.try_with(|trails| work(&mut *trails.try_borrow_mut().ok()?)).ok().flatten()
    };
    with(&mut |trails| trails.follow(registers, key).ok()).unwrap_or_else(|| {
        let (chain, trail) = unwind();
        with(&mut |trails| trails.add(registers, key, trail.as_ref()?, chain)).unwrap_or(chain)
    })
}

impl Trails {
    /// On failure, gives the mark that had no alternative, and how many values had matched.
    #[inline]
    fn follow(&mut self, registers: Registers, key: u64) -> Result<Chain, Option<(usize, usize)>> {
        if self.unloads != unwind::unloads() || self.marks.len() > MAX_MARKS {
            *self = Self { unloads: unwind::unloads(), ..Self::default() };
        }
        let (mut at, mut matched) = (*self.starts.get(&(registers.sp, key)).ok_or(None)?, 0);
        loop {
            match self.marks[at] {
                Mark::End(chain) => return Ok(chain),
                Mark::Check { source, value, .. } if source.read(registers) == value => {
                    (at, matched) = (at + 1, matched + 1)
                }
                Mark::Check { otherwise, .. } => at = otherwise.ok_or(Some((at, matched)))?,
            }
        }
    }

    fn add(&mut self, registers: Registers, key: u64, trail: &Trail, chain: Chain) -> Option<Chain> {
        let fork = self.follow(registers, key).err()?;
        let (next, rest) = (self.marks.len(), trail.get(fork.map_or(0, |(_, matched)| matched)..)?);
        match fork.map(|(at, _)| &mut self.marks[at]) {
            Some(Mark::Check { otherwise, .. }) => *otherwise = Some(next),
            _ => _ = self.starts.insert((registers.sp, key), next),
        }
        self.marks.extend(rest.iter().map(|&(source, value)| Mark::Check { source, value, otherwise: None }));
        self.marks.push(Mark::End(chain));
        Some(chain)
    }
}

impl Source {
    #[inline]
    fn read(self, registers: Registers) -> usize {
        match self {
            // SAFETY: a walk from the same stack pointer found this address to be in this thread's stack.
            Self::Stack(address) => unsafe { (address as *const usize).read_unaligned() },
            Self::FramePointer => registers.fp,
        }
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
