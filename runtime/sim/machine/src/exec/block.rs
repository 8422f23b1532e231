//! Runs the warps of a block, each as far as it can go.

use super::barrier::Barriers;
use super::grid::Grid;
use super::warp::Warp;
use super::{Context, Result};
use crate::FailureKind;
use crate::lanes::{self, LANES, Mask};
use crate::memory::Shared;
use crate::race::Party;

/// How often a block's threads may be found waiting for memory before other blocks get a turn.
const PATIENCE: u32 = 8;

pub struct Block {
    pub team: Team,
    /// The warps that have started and not finished. Without barriers each one finishes before the next starts, and
    /// hands on its registers while they are in the cache.
    running: Vec<Warp>,
    has_started: bool,
}

/// What the warps of a block have in common.
pub struct Team {
    pub index: [u32; 3],
    pub shared: Shared,
    pub party: Party,
    pub barriers: Barriers,
    /// By warp, the lanes that have not exited.
    pub live: [Mask; 32],
    /// Whether a warp has yielded after polling memory.
    pub is_waiting: bool,
}

impl Team {
    pub fn new(index: [u32; 3], threads: usize, shared: Shared, party: Party) -> Self {
        let live = lanes::map(|warp| lanes::below(threads.saturating_sub(warp * LANES)));
        Self { index, shared, party, barriers: Barriers::default(), live, is_waiting: false }
    }
}

impl Block {
    pub fn new(team: Team) -> Self {
        Self { team, running: Vec::new(), has_started: false }
    }

    pub fn is_done(&self) -> bool {
        self.has_started && self.running.is_empty()
    }

    pub fn warps(&self) -> impl Iterator<Item = &Warp> {
        self.running.iter()
    }

    /// Runs until all threads have exited, or some have waited a while for memory to change.
    pub fn run(&mut self, grid: &mut Grid<'_>) -> Result {
        let mut patience = PATIENCE;
        while patience > 0 {
            self.round(grid)?;
            if self.running.is_empty() {
                break;
            }
            patience -= u32::from(std::mem::take(&mut self.team.is_waiting));
            let has_released = self.team.release_barriers(&grid.kernel.program, &mut self.running);
            if !has_released && self.warps().all(|warp| warp.paths.yielded().is_none()) {
                self.break_deadlock(grid)?;
            }
        }
        Ok(())
    }

    fn round(&mut self, grid: &mut Grid<'_>) -> Result {
        let program = &grid.kernel.program;
        for warp in &mut self.running {
            Context { program, grid, team: &mut self.team, warp, pc: 0 }.run()?;
        }
        grid.idle_warps.extend(self.running.extract_if(.., |warp| warp.paths.is_empty()));
        if !std::mem::replace(&mut self.has_started, true) {
            grid.indices.start_block(self.team.index);
            let mut warp = grid.idle_warp();
            for index in 0..grid.warps() {
                if !warp.paths.is_empty() {
                    self.running.push(std::mem::replace(&mut warp, grid.idle_warp()));
                }
                warp.index = index;
                Context { program, grid, team: &mut self.team, warp: &mut warp, pc: 0 }.run()?;
            }
            if warp.paths.is_empty() { &mut grid.idle_warps } else { &mut self.running }.push(warp);
        }
        Ok(())
    }

    /// No thread can go on. A GPU often gets past a shuffle whose mask names lanes that are elsewhere, so that goes
    /// ahead with the lanes that are there. A barrier that cannot complete is the end.
    fn break_deadlock(&mut self, grid: &mut Grid<'_>) -> Result {
        let program = &grid.kernel.program;
        for warp in &mut self.running {
            if (Context { program, grid, team: &mut self.team, warp, pc: 0 }).release_meetings(true) {
                return Ok(());
            }
        }
        let warp = &mut self.running[0];
        let path = warp.paths.parked()[0];
        let context = Context { program, grid, team: &mut self.team, warp, pc: path.pc };
        context.fail(
            FailureKind::Deadlock,
            lanes::first(path.lanes),
            "waits for threads that never come to the barrier",
        )
    }
}
