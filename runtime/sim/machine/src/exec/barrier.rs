//! The barriers of a block.

use super::block::Team;
use super::paths::Wait;
use super::warp::Warp;
use super::{Context, Result};
use crate::FailureKind;
use crate::lanes::{self, LANES, Mask};
use crate::program::{Barrier, Other, Program};
use crate::race::Clock;

const BARRIERS: u64 = 16;

/// The barriers that some threads have come to.
#[derive(Default)]
pub struct Barriers(Vec<Arrivals>);

#[derive(Default)]
struct Arrivals {
    id: u8,
    /// The warps that it takes; without this, all that have not exited.
    expected: Option<usize>,
    /// By warp.
    lanes: [Mask; 32],
    /// All that came before, if only part of the block takes part.
    clock: Clock,
    /// For `bar.red`, how many predicates held and failed.
    votes: (u32, u32),
}

impl Context<'_, '_> {
    /// Brings `mask` to a barrier, and parks it if it has to wait.
    pub fn arrive(&mut self, barrier: &Barrier, mask: Mask) -> Result {
        let (registers, lane, warp) = (&self.warp.registers, lanes::first(mask), self.warp.index);
        let id = registers.get(barrier.id, lane);
        if id >= BARRIERS {
            return self.fail(FailureKind::Trap, lane, &format!("uses barrier {id}, of {BARRIERS}"));
        }
        let id = id as u8;
        let expected = barrier.threads.map(|threads| (registers.get(threads, lane) as usize).div_ceil(LANES));
        let expected = expected.filter(|&warps| warps != self.grid.warps() || !barrier.waits);
        let all = &mut self.team.barriers.0;
        // A barrier that is complete, but not released yet, takes no more threads.
        let is_open = |arrivals: &Arrivals| {
            arrivals.id == id && arrivals.lanes[warp] & mask == 0 && !arrivals.is_complete(&self.team.live)
        };
        let index = all.iter().position(is_open).unwrap_or_else(|| {
            all.push(Arrivals { id, expected, ..Arrivals::default() });
            all.len() - 1
        });
        let arrivals = &mut all[index];
        arrivals.lanes[warp] |= mask;
        if let Some(reduction) = &barrier.reduction {
            let holds = registers.mask(reduction.predicate);
            arrivals.votes.0 += (mask & holds).count_ones();
            arrivals.votes.1 += (mask & !holds).count_ones();
        }
        if arrivals.expected.is_some() {
            self.team.shared.clocks.release(warp, mask | !self.team.live[warp], &mut arrivals.clock);
        }
        if barrier.waits {
            self.warp.paths.park(self.pc, mask, Wait::Barrier(id));
        }
        Ok(())
    }
}

impl Arrivals {
    /// A warp has come when all its lanes have come or exited.
    fn is_complete(&self, live: &[Mask; 32]) -> bool {
        let missing = lanes::select(|warp| live[warp] & !self.lanes[warp] != 0);
        let present = lanes::select(|warp| self.lanes[warp] != 0) & !missing;
        missing == 0 || self.expected.is_some_and(|warps| present.count_ones() as usize >= warps)
    }
}

impl Team {
    /// Lets the threads of each complete barrier go on, and says whether there was one.
    pub fn release_barriers(&mut self, program: &Program, warps: &mut [Warp]) -> bool {
        let mut has_released = false;
        for arrivals in self.barriers.0.extract_if(.., |arrivals| arrivals.is_complete(&self.live)) {
            has_released = true;
            for Warp { index, paths, registers, .. } in warps.iter_mut() {
                paths.wake(Wait::Barrier(arrivals.id), arrivals.lanes[*index], |pc, mask| {
                    if let Other::Barrier(Barrier { reduction: Some(reduction), .. }) = program.other(pc) {
                        let result = (reduction.reduce)(arrivals.votes.0, arrivals.votes.1);
                        registers.write(reduction.result, mask, [result; LANES]);
                    }
                    if arrivals.expected.is_some() {
                        self.shared.clocks.acquire(*index, mask, &arrivals.clock);
                    }
                });
            }
            if arrivals.expected.is_none() {
                self.shared.synchronize();
            }
        }
        has_released
    }
}
