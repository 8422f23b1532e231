//! The loop that runs a warp's steps.

use super::paths::Wait;
use super::{Context, Result};
use crate::lanes::{self, ALL, LANES, Mask};
use crate::program::{Action, Ordering, Other, Pc};
use crate::{FailureKind, simd};

impl Context<'_, '_> {
    /// Runs the warp until each of its lanes has exited or has to wait. One without lanes starts anew.
    pub fn run(&mut self) -> Result {
        simd::run(
            #[inline(always)]
            || {
                if self.warp.paths.is_empty() {
                    self.start();
                } else {
                    self.warp.paths.wake(Wait::Turn, ALL, |_, _| {});
                }
                while let Some((pc, lanes)) = self.warp.paths.take() {
                    self.follow(pc, lanes)?;
                }
                Ok(())
            },
        )
    }

    /// Runs `lanes` until they part, wait, or catch up with others.
    #[inline(always)]
    fn follow(&mut self, mut pc: Pc, lanes: Mask) -> Result {
        let steps = &self.program.steps[..];
        let horizon = self.warp.paths.horizon();
        while pc < horizon {
            let step = &steps[pc as usize];
            self.warp.registers.compute(&step.computes, lanes);
            let mask = match step.guard {
                None => lanes,
                Some(guard) => lanes & (self.warp.registers.mask(guard.predicate) ^ guard.flip),
            };
            self.pc = pc;
            pc += 1;
            let goes_on = match &step.action {
                _ if mask == 0 => true,
                Action::Next => true,
                Action::Compute(compute) => {
                    self.warp.registers.compute(std::slice::from_ref(compute), mask);
                    true
                }
                Action::Load(transfer) => self.load(transfer, mask).map(|()| true)?,
                Action::Store(transfer) => self.store(transfer, mask).map(|()| true)?,
                &Action::Branch(target) if self.yields(target, mask) => false,
                &Action::Branch(target) if mask == lanes => {
                    pc = target;
                    true
                }
                &Action::Branch(target) => {
                    self.warp.paths.add(target, mask);
                    false
                }
                Action::Exit => {
                    self.exit(mask);
                    false
                }
                Action::Other(other) => self.other(other, mask)?,
            };
            if !goes_on {
                self.warp.paths.add(pc, lanes & !mask);
                return Ok(());
            }
        }
        self.warp.paths.add(pc, lanes);
        Ok(())
    }

    /// Parks lanes that go round a loop, if others should get a turn.
    #[inline(always)]
    fn yields(&mut self, target: Pc, mask: Mask) -> bool {
        if target > self.pc {
            return false;
        }
        let Some(polls) = self.warp.spin.end_round() else { return false };
        self.team.is_waiting |= polls;
        self.warp.paths.park(target, mask, Wait::Turn);
        true
    }

    #[inline(always)]
    fn exit(&mut self, mask: Mask) {
        self.team.live[self.warp.index] &= !mask;
        if !(self.program.functions.is_empty() && self.warp.paths.parked().is_empty()) {
            self.clean_up_after(mask);
        }
    }

    #[inline(never)]
    fn clean_up_after(&mut self, exited: Mask) {
        lanes::each(exited).for_each(|lane| self.warp.stacks[lane].unwind());
        self.release_meetings(false);
    }

    /// Says whether the lanes go on to the next step. If not, they have been put among the warp's paths.
    #[inline(never)]
    fn other(&mut self, other: &Other, mask: Mask) -> Result<bool> {
        let lane = lanes::first(mask);
        match other {
            Other::Atomic(atomic) => self.atomic(atomic, mask)?,
            Other::Copy(copy) => self.copy(copy, mask)?,
            Other::Switch { index, targets } => {
                for lane in lanes::each(mask) {
                    match targets.get(self.warp.registers.get(*index, lane) as usize) {
                        Some(&target) if self.yields(target, 1 << lane) => {}
                        Some(&target) => self.warp.paths.add(target, 1 << lane),
                        None => {
                            return self.fail(FailureKind::IllegalAddress, lane, "branches past the end of a table");
                        }
                    }
                }
                return Ok(false);
            }
            Other::Call(call) => return self.call(call, mask),
            Other::Return => {
                self.return_from_call(mask);
                return Ok(false);
            }
            Other::Barrier(barrier) => return self.arrive(barrier, mask).map(|()| !barrier.waits),
            Other::Collective(collective) => return Ok(self.meet(collective, mask)),
            Other::ActiveMask(result) => self.warp.registers.write(*result, mask, [mask; LANES]),
            Other::Clock(result) => {
                // Time runs ever faster for a warp that keeps looking, so that a delay loop ends soon.
                self.warp.clock_reads = self.warp.clock_reads.saturating_add(1);
                self.grid.clock += 32 << (self.warp.clock_reads / 8).min(15);
                lanes::each(mask).for_each(|lane| self.warp.registers.set(*result, lane, self.grid.clock));
            }
            &Other::Fence(scope) => {
                std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
                self.release(Ordering { scope, releases: true }, mask);
            }
            &Other::Group(grouping) => self.group_copies(grouping, mask),
            Other::Trap => return self.fail(FailureKind::Trap, lane, "trapped"),
            Other::Unsupported(name) => {
                return self.fail(
                    FailureKind::Unsupported,
                    lane,
                    &format!("uses the unsupported instruction `{name}`"),
                );
            }
        }
        Ok(true)
    }
}
