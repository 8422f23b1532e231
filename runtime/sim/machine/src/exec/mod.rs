//! Runs a decoded program: a grid of blocks, a block of warps, and a warp of lanes that may diverge.

mod access;
mod atomic;
mod barrier;
mod block;
mod builtin;
mod call;
mod faults;
mod grid;
mod indices;
mod interpreter;
pub mod lockstep;
mod packing;
mod paths;
mod printf;
mod transfer;
mod unwritten;
mod warp;

pub use grid::run;

use crate::lanes::LANES;
use crate::program::{Pc, Program};
use crate::{Failure, FailureKind};
use block::Team;
use grid::Grid;
use warp::Warp;

type Result<T = ()> = std::result::Result<T, Box<Failure>>;

/// All that an instruction can reach.
struct Context<'a, 'g> {
    program: &'g Program,
    grid: &'a mut Grid<'g>,
    team: &'a mut Team,
    warp: &'a mut Warp,
    /// The step that is running, unless it only computes.
    pc: Pc,
}

impl Context<'_, '_> {
    /// The number of a lane's thread in its block.
    #[inline(always)]
    fn thread(&self, lane: usize) -> usize {
        self.warp.index * LANES + lane
    }

    /// The step to blame for what a lane does now. Built-in functions have no lines, so that may be a call.
    #[inline(always)]
    fn site(&self, lane: usize) -> Pc {
        let calls = self.warp.stacks[lane].frames.iter().rev().map(|frame| frame.call);
        let mut steps = [self.pc].into_iter().chain(calls);
        steps.find(|&pc| self.program.places[pc as usize].file.is_some()).unwrap_or(self.pc)
    }

    /// Ends the launch. `what` follows the kernel's name in the message.
    #[cold]
    fn fail<T>(&self, kind: FailureKind, lane: usize, what: &str) -> Result<T> {
        let (name, place) = (&self.grid.kernel.name, &self.program.places[self.site(lane) as usize]);
        let (block, thread) = (self.team.index, self.grid.indices.of_thread(self.thread(lane)));
        let message = format!("kernel `{name}` {what} at {place}, in thread {thread:?} of block {block:?}");
        Err(Box::new(Failure { kind, message }))
    }
}
