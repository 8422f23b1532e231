//! Runs blocks one after another, each with all its warps at once.

use std::cell::Cell;

use super::attempt::Attempt;
use super::bounds::Bounds;
use super::crowd::Crowd;
use super::global::Footprint;
use super::owners::NAMES;
use super::prepared::Prepared;
use super::reductions::{self, Reduction};
use super::transfer::Transfers;
use super::{Result, Stop, ensure};
use crate::exec::indices::{Indices, point, template};
use crate::exec::warp::TIME_SLICE;
use crate::lanes::{self, ALL, LANES};
use crate::program::{Action, Barrier, DecodedStep, Guard, Other, Pc, Program};
use crate::registers::{Compute, Registers};
use crate::simd;

thread_local! {
    /// The registers of this thread's last worker. To clear new ones would take much of a short launch.
    static SPARE: Cell<Registers> = Cell::default();
}

pub struct Worker<'a> {
    program: &'a Program,
    attempt: &'a Attempt<'a>,
    indices: Indices<'a>,
    registers: Registers,
    transfers: Transfers<'a>,
    bounds: Bounds,
    reductions: Vec<Reduction>,
    threads: u32,
    /// The threads of a block, and those of the running one that have not exited.
    all: Crowd,
    live: Crowd,
    /// Threads that are at the same step. The lowest step is last, and no step comes twice.
    ready: Vec<(Pc, Crowd)>,
    /// Those that are at a barrier, with the step after it.
    waiting: Vec<(Pc, Crowd)>,
    /// The running block's number, and how often it has gone round a loop.
    number: u64,
    rounds: u32,
    /// How many it has run.
    blocks: u64,
    /// That of all their steps.
    pub effort: u64,
}

/// About how many instructions a step has, each counted once for each warp.
#[inline(always)]
pub fn effort(step: &DecodedStep, warps: usize) -> u64 {
    (warps * (step.computes.len() + 2)) as u64
}

impl<'a> Worker<'a> {
    pub fn new(attempt: &'a Attempt<'a>) -> Self {
        let (program, launch) = (&attempt.kernel.program, attempt.launch);
        let threads = attempt.gang * launch.block.iter().product::<u32>();
        let Prepared { layout, sites, bounds } = Prepared::take(attempt);
        let all = Crowd::below(threads as usize);
        Self {
            program,
            attempt,
            indices: Indices::from_layout(program, layout),
            registers: template(
                program,
                launch,
                0,
                SPARE.try_with(Cell::take).unwrap_or_default().reshaped(program.rows, all.hull().end),
            ),
            transfers: Transfers::new(attempt, threads as usize, sites),
            bounds,
            reductions: Vec::new(),
            number: 0,
            threads,
            all,
            live: all,
            ready: Vec::new(),
            waiting: Vec::new(),
            rounds: 0,
            blocks: 0,
            effort: 0,
        }
    }

    /// Runs the block with this number.
    #[inline(never)]
    pub fn run(&mut self, number: u64) -> Result {
        simd::run(
            #[inline(always)]
            || self.run_block(number),
        )?;
        self.blocks += 1;
        // The first blocks nearly always show if an allocation needs owners, and then little work is lost.
        if (self.blocks == 1 || self.blocks == 64) && self.transfers.memories.global.has_updates {
            self.transfers.footprints().iter().try_for_each(|footprint| footprint.verdict)?;
        }
        Ok(())
    }

    /// Gives what it has touched, and the reductions that it has put off.
    pub fn finish(mut self) -> (Vec<Footprint>, Vec<Reduction>) {
        let footprints = self.transfers.footprints();
        Prepared { layout: self.indices.into_layout(), sites: self.transfers.sites, bounds: self.bounds }
            .keep(self.attempt);
        // Work may still run while its thread ends.
        _ = SPARE.try_with(|spare| spare.set(self.registers));
        (footprints, self.reductions)
    }

    #[inline(always)]
    fn run_block(&mut self, number: u64) -> Result {
        let ([x, y, z], gang) = (point(self.attempt.grid, number), self.attempt.gang);
        let (block, left) = ([x * gang, y, z], self.attempt.launch.grid[0] - x * gang);
        self.indices.start_block(block);
        self.indices.start_all_warps(block, &mut self.registers);
        self.rename()?;
        self.transfers.start_block();
        self.live =
            if left < gang { self.all.select(|warp| self.indices.in_first_blocks(warp, left)) } else { self.all };
        (self.number, self.rounds) = (number, 0);
        self.ready.push((self.program.entry, self.live));
        loop {
            while let Some((pc, crowd)) = self.ready.pop() {
                self.follow(pc, &crowd)?;
            }
            if self.waiting.is_empty() {
                return Ok(());
            }
            self.rename()?;
            while let Some((pc, crowd)) = self.waiting.pop() {
                self.add(pc, &crowd);
            }
        }
    }

    /// Gives the threads names that none has had.
    #[inline(always)]
    fn rename(&mut self) -> Result {
        self.transfers.memories.epoch_name += self.threads;
        ensure(self.transfers.memories.epoch_name + self.threads <= NAMES)
    }

    /// Runs threads until they part, wait, or catch up with others.
    #[inline(always)]
    fn follow(&mut self, mut pc: Pc, crowd: &Crowd) -> Result {
        let (steps, horizon) = (&self.program.steps[..], self.ready.last().map_or(Pc::MAX, |path| path.0));
        let warps = crowd.hull().len();
        while pc < horizon {
            let step = &steps[pc as usize];
            self.effort += effort(step, warps);
            let passing;
            let active = if let Some(guard) = step.guard {
                passing = self.decide(pc, step, guard, crowd);
                &passing
            } else {
                self.compute(&step.computes, crowd);
                crowd
            };
            pc += 1;
            let goes_on = match &step.action {
                _ if active.is_empty() => true,
                Action::Next => true,
                Action::Compute(compute) => {
                    self.compute(std::slice::from_ref(compute), active);
                    true
                }
                Action::Load(transfer) | Action::Store(transfer) => {
                    let access = (pc - 1, transfer, matches!(step.action, Action::Store(_)));
                    self.transfers.run(access, active, &mut self.registers, &self.indices).map(|()| true)?
                }
                &Action::Branch(target) => {
                    self.rounds += u32::from(target < pc);
                    // It may be waiting, or be misled by a race that only shows at the end.
                    ensure(self.rounds < TIME_SLICE)?;
                    if active == crowd {
                        pc = target;
                        continue;
                    }
                    self.add(target, active);
                    false
                }
                Action::Exit => {
                    self.live = self.live.without(active);
                    false
                }
                Action::Other(other) => self.other(other, pc, active)?,
            };
            if !goes_on {
                if step.guard.is_some() {
                    self.add(pc, &crowd.without(active));
                }
                return Ok(());
            }
        }
        self.add(pc, crowd);
        Ok(())
    }

    /// Does a step's computations, or as good as, and gives the threads that pass its guard.
    #[inline(always)]
    fn decide(&mut self, pc: Pc, step: &DecodedStep, guard: Guard, crowd: &Crowd) -> Crowd {
        let passing = |crowd: &Crowd, registers: &Registers| {
            let predicates = registers.rows::<u32>(guard.predicate);
            crowd.select(|warp| simd::holding(&predicates[warp]) ^ guard.flip)
        };
        let Some(bounds) = &step.bounds else {
            self.compute(&step.computes, crowd);
            return passing(crowd, &self.registers);
        };
        let work_out = |registers: &mut Registers| {
            registers.focus(self.all.hull());
            registers.compute(&step.computes, ALL);
            passing(&self.all, registers)
        };
        self.bounds.passing((pc, bounds), &self.indices, &mut self.registers, &work_out).within(crowd)
    }

    #[inline(always)]
    fn compute(&mut self, computes: &[Compute], crowd: &Crowd) {
        if !computes.is_empty() {
            for (warps, mask) in crowd.spans() {
                self.registers.focus(warps);
                self.registers.compute(computes, mask);
            }
        }
    }

    /// Lets threads, if there are any, run from `pc`, together with those that are there.
    #[inline(always)]
    fn add(&mut self, pc: Pc, crowd: &Crowd) {
        if crowd.is_empty() {
            return;
        }
        // Those that only return do so at once, or a shuffle by the others would have to wait for that.
        let step = &self.program.steps[pc as usize];
        if matches!(step.action, Action::Exit) && step.guard.is_none() {
            self.live = self.live.without(crowd);
            return;
        }
        let index = self.ready.partition_point(|path| path.0 > pc);
        match self.ready.get_mut(index) {
            Some((other, others)) if *other == pc => *others = others.with(crowd),
            _ => self.ready.insert(index, (pc, *crowd)),
        }
    }

    /// Says whether the threads go on to the step `next`. If not, they wait at a barrier.
    #[inline(never)]
    fn other(&mut self, other: &Other, next: Pc, crowd: &Crowd) -> Result<bool> {
        if let Other::Atomic(atomic) = other {
            let memories = &mut self.transfers.memories;
            let (threads, epoch) = ((crowd, &self.registers), (self.number, memories.epoch_name));
            return reductions::put_off((next - 1, atomic), threads, epoch, &mut memories.global, &mut self.reductions)
                .map(|()| true);
        }
        for (warp, mask) in crowd.warps() {
            self.registers.focus(warp..warp + 1);
            match other {
                &Other::Barrier(Barrier { id, threads: None, waits: true, reduction: None }) => {
                    ensure(self.registers.get(id, lanes::first(mask)) == 0)?;
                }
                Other::Collective(collective) => {
                    collective
                        .finish_at_once(&mut self.registers, mask, self.live.of_warp(warp))
                        .ok_or(Stop::GiveUp)?;
                }
                &Other::ActiveMask(result) => self.registers.write(result, mask, [mask; LANES]),
                _ => return Err(Stop::GiveUp),
            }
        }
        let waits = matches!(other, Other::Barrier(_));
        self.waiting.extend(waits.then_some((next, *crowd)));
        Ok(!waits)
    }
}
