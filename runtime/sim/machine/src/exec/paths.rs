//! The parts of a divergent warp.

use crate::lanes::Mask;
use crate::program::Pc;

/// Lanes that are at the same step.
#[derive(Clone, Copy, Hash)]
pub struct Path {
    pub pc: Pc,
    pub lanes: Mask,
    pub wait: Wait,
}

/// Why lanes cannot run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Wait {
    /// For the warp's next turn, at which they run this step.
    Turn,
    /// For other lanes, in the collective instruction at this step.
    Meeting,
    /// In the barrier instruction at this step.
    Barrier(u8),
}

/// All lanes that have not exited, but for those that are running.
#[derive(Default, Hash)]
pub struct Paths {
    /// The lowest step is last, and no step comes twice.
    ready: Vec<(Pc, Mask)>,
    parked: Vec<Path>,
}

impl Paths {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.parked.is_empty()
    }

    /// Lets `lanes`, if there are any, run from `pc`, together with those that are there.
    #[inline(always)]
    pub fn add(&mut self, pc: Pc, lanes: Mask) {
        if lanes == 0 {
            return;
        }
        let index = self.ready.iter().rposition(|&(other, _)| other > pc).map_or(0, |index| index + 1);
        match self.ready.get_mut(index) {
            Some((other, others)) if *other == pc => *others |= lanes,
            Some(_) => self.ready.insert(index, (pc, lanes)),
            None => self.ready.push((pc, lanes)),
        }
    }

    /// Takes the lanes that are furthest behind.
    #[inline(always)]
    pub fn take(&mut self) -> Option<(Pc, Mask)> {
        self.ready.pop()
    }

    /// The step at which the running lanes catch up with others.
    #[inline(always)]
    pub fn horizon(&self) -> Pc {
        self.ready.last().map_or(Pc::MAX, |&(pc, _)| pc)
    }

    pub fn park(&mut self, pc: Pc, lanes: Mask, wait: Wait) {
        self.parked.push(Path { pc, lanes, wait });
    }

    #[inline(always)]
    pub fn parked(&self) -> &[Path] {
        &self.parked
    }

    /// The step of some lanes that only wait for their turn.
    pub fn yielded(&self) -> Option<Pc> {
        self.parked.iter().find(|path| path.wait == Wait::Turn).map(|path| path.pc)
    }

    /// Ends `wait` for those of `lanes` that are in it, and shows each such path to `finish`.
    #[inline(never)]
    pub fn wake(&mut self, wait: Wait, lanes: Mask, mut finish: impl FnMut(Pc, Mask)) {
        for index in 0..self.parked.len() {
            let path = &mut self.parked[index];
            let (pc, woken) = (path.pc, path.lanes & lanes);
            if path.wait == wait && woken != 0 {
                path.lanes &= !woken;
                finish(pc, woken);
                self.add(pc + Pc::from(wait != Wait::Turn), woken);
            }
        }
        self.parked.retain(|path| path.lanes != 0);
    }
}
