//! Sets workers to a launch, and joins what they did.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::backup::Backups;
use super::global::Footprint;
use super::reductions::{self, Reduction};
use super::shares::Shares;
use super::worker::{Worker, effort};
use super::{Result, Stop, Watched, ensure};
use crate::kernel::MAX_THREADS;
use crate::lanes::LANES;
use crate::memory::{coalesce, overlap};
use crate::program::{Action, DecodedStep, Input, Other, Program};
use crate::{Host, Kernel, Launch, Outcome, cores};

/// How many steps a thread is taken to run before any has.
const LIKELY_STEPS: usize = 32;
/// The [`effort`] that is worth a thread, which is about 50 µs.
const EFFORT_PER_WORKER: u64 = 25_000;
/// With fewer, the cores could not share them evenly.
const MIN_GANGS: u32 = 16;
/// The registers of all threads of a gang should fit into the cache.
const MAX_GANG_VALUES: usize = 1 << 17;

/// What the workers have in common.
pub struct Attempt<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch<'a>,
    pub host: &'a dyn Host,
    pub watched: &'a Watched,
    pub backups: Backups,
    /// How many of the launch's blocks are run as one, and the grid of those.
    pub gang: u32,
    pub grid: [u32; 3],
    blocks: u64,
    has_stopped: AtomicBool,
    report: Mutex<Report>,
}

/// What the workers that have ended did.
#[derive(Default)]
struct Report {
    stop: Option<Stop>,
    footprints: Vec<Footprint>,
    reductions: Vec<Reduction>,
}

pub fn run(kernel: &Kernel, launch: &Launch<'_>, host: &dyn Host, watched: &Watched) -> Result<Outcome> {
    let gang = gang(&kernel.program, launch);
    let grid = [launch.grid[0].div_ceil(gang), launch.grid[1], launch.grid[2]];
    let blocks = grid.into_iter().try_fold(1, |blocks, len| u64::checked_mul(blocks, len.into()));
    let (backups, has_stopped, report) = Default::default();
    let blocks = blocks.ok_or(Stop::GiveUp)?;
    let attempt = Attempt { kernel, launch, host, watched, backups, gang, grid, blocks, has_stopped, report };
    attempt.run();
    let Report { stop, footprints, reductions } = attempt.report.into_inner().unwrap_or_else(PoisonError::into_inner);
    let outcome = stop.map_or_else(|| join(&footprints), Err);
    if outcome.is_ok() {
        reductions::make(reductions, &kernel.program, host);
    } else {
        footprints.iter().for_each(|footprint| attempt.backups.restore(footprint.start, &footprint.writes));
    }
    outcome
}

/// Each step has a cost of its own, which small blocks can share if it does not matter which warp a thread is in.
fn gang(program: &Program, launch: &Launch<'_>) -> u32 {
    let needs_warps = |step: &DecodedStep| match &step.action {
        Action::Other(other) => {
            matches!(**other, Other::Atomic(_) | Other::Barrier(_) | Other::Collective(_) | Other::ActiveMask(_))
        }
        _ => false,
    };
    let knows_lanes = program.inputs.iter().any(|(_, input)| matches!(input, Input::Lane | Input::LaneMask(_)));
    if knows_lanes || program.shared_sizes(launch).any(|size| size > 0) || program.steps.iter().any(needs_warps) {
        return 1;
    }
    let blocks = launch.grid.into_iter().fold(1, u32::saturating_mul);
    let threads = MAX_THREADS.min((MAX_GANG_VALUES / program.rows) as u32);
    (threads / launch.block.iter().product::<u32>()).min(launch.grid[0]).min(blocks / MIN_GANGS).max(1)
}

impl Attempt<'_> {
    /// Unless the launch's size shows that it is worth sharing, starts alone until its first blocks do.
    fn run(&self) {
        let (program, cores) = (&self.kernel.program, self.host.cores() as u64);
        let workers_for = |effort_per_block: u64, blocks: u64| {
            (effort_per_block.saturating_mul(blocks) / EFFORT_PER_WORKER).min(cores).min(blocks).max(1)
        };
        let warps = (self.gang * self.launch.block.iter().product::<u32>()).div_ceil(LANES as u32);
        let likely_effort = program.steps.iter().take(LIKELY_STEPS).map(|step| effort(step, warps as usize)).sum();
        let (mut workers, mut own, mut done) = (workers_for(likely_effort, self.blocks), None, 0);
        while workers == 1 && cores > 1 && done < self.blocks {
            let (mut worker, count) =
                (own.take().unwrap_or_else(|| Worker::new(self)), done.clamp(1, self.blocks - done));
            if let Err(stop) = (done..done + count).try_for_each(|block| worker.run(block)) {
                return self.report(worker, Err(stop));
            }
            done += count;
            (workers, own) = (workers_for(worker.effort / done, self.blocks - done), Some(worker));
        }
        let (shares, helpers) = (Shares::new(done..self.blocks, workers), AtomicUsize::new(0));
        let help = || self.work(Worker::new(self), shares.blocks(1 + helpers.fetch_add(1, Relaxed)));
        cores::share(workers as usize - 1, &help, || {
            self.work(own.unwrap_or_else(|| Worker::new(self)), shares.blocks(0))
        });
    }

    fn work(&self, mut worker: Worker<'_>, blocks: impl Iterator<Item = u64>) {
        let result = blocks.take_while(|_| !self.has_stopped.load(Relaxed)).try_for_each(|block| worker.run(block));
        self.report(worker, result);
    }

    fn report(&self, worker: Worker<'_>, result: Result) {
        let (footprints, reductions) = worker.finish();
        let result = result.and_then(|()| footprints.iter().try_for_each(|footprint| footprint.verdict));
        self.has_stopped.fetch_or(result.is_err(), Relaxed);
        let mut report = self.report.lock().unwrap_or_else(PoisonError::into_inner);
        report.stop = report.stop.or(result.err());
        report.footprints.extend(footprints);
        report.reductions.extend(reductions);
    }
}

/// No two workers have a thread in common, so they may share only what both read, or both update atomically.
fn join(footprints: &[Footprint]) -> Result<Outcome> {
    let mut by_allocation: BTreeMap<u64, Vec<&Footprint>> = BTreeMap::new();
    for new in footprints {
        let others = by_allocation.entry(new.start).or_default();
        let conflicts = |old: &&Footprint| {
            overlap(&new.writes, &old.writes) || overlap(&new.writes, &old.reads) || overlap(&new.reads, &old.writes)
        };
        ensure(!others.iter().any(conflicts))?;
        others.push(new);
        let disturbs = |a: &Footprint, b: &Footprint| overlap(&a.atomics, &b.reads) || overlap(&a.atomics, &b.writes);
        ensure(!others.iter().any(|old| disturbs(old, new) || disturbs(new, old)))?;
    }
    let collect = |ranges: fn(&Footprint) -> &[Range<u64>]| {
        let of_allocation = |parts: &Vec<&Footprint>| {
            let mut all = parts.iter().flat_map(|part| ranges(part)).cloned().collect();
            coalesce(&mut all, |end, start| start <= end);
            all
        };
        by_allocation.values().flat_map(of_allocation).collect()
    };
    Ok(Outcome {
        reads: collect(|part| &part.reads),
        writes: collect(|part| &part.writes),
        atomics: collect(|part| &part.atomics),
        ..Outcome::default()
    })
}
