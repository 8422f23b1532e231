//! Runs the blocks of a launch: one after another, unless they wait for each other.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::Result;
use super::block::{Block, Team};
use super::faults::Faults;
use super::indices::{Indices, point, points, template};
use super::warp::Warp;
use crate::memory::{Bytes, Global, Shared};
use crate::program::Scope;
use crate::race::{Event, Handovers, LaneRun, Party, Viewpoint};
use crate::registers::Registers;
use crate::{Failure, FailureKind, Host, Kernel, Launch, Limit, Outcome, Purpose};

/// As many as an H100 holds at once.
const RESIDENT_WARPS: usize = 132 * 64;
/// How often, in passes over waiting blocks, to look whether they are stuck.
const PASSES_PER_CHECK: u64 = 4;
const PASSES_PER_LIKELY_STALL: u64 = 128;
/// What cooperative groups keep in a grid's workspace: its size, and a barrier.
const WORKSPACE: [u8; 8] = [8, 0, 0, 0, 0, 0, 0, 0];

/// What the blocks of a launch have in common.
pub struct Grid<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch<'a>,
    pub global: Global<'a>,
    pub faults: Faults,
    pub printed: Vec<u8>,
    /// In cycles, which are also nanoseconds.
    pub clock: u64,
    pub threads: usize,
    pub handovers: Handovers,
    /// That of the atomic or volatile access that is running.
    pub scope: Scope,
    /// Whether its thread gets a value from it.
    pub has_result: bool,
    /// The last unwritten bytes of global memory that a thread has loaded in order to move them.
    pub moved_unwritten: Option<u64>,
    /// Whether a thread has polled memory that others can reach, since the launch was last found stalled.
    pub polls_global: bool,
    /// As in [`Outcome`], so far.
    pub may_hide_race: bool,
    pub may_hide_unwritten: bool,
    /// The limits that the launch has met.
    pub limits: BTreeSet<Limit>,
    pub indices: Indices<'a>,
    /// A new warp's registers.
    template: Registers,
    /// Those that have finished, for use again.
    pub idle_warps: Vec<Warp>,
    idle_memories: Vec<Shared>,
}

/// Runs a launch that fits its kernel.
pub fn run(kernel: &Kernel, launch: &Launch<'_>, host: &dyn Host) -> Outcome {
    let workspace = launch.cooperative.then(|| host.allocate(WORKSPACE.len() as u64, Purpose::Heap)).flatten();
    let mut grid = Grid::new(kernel, launch, host, workspace.unwrap_or(0));
    workspace.inspect(|&address| grid.global.initialize(address, &WORKSPACE));
    let failure = grid.run().err().map(|failure| *failure);
    workspace.inspect(|&address| host.free(address));
    let mut outcome = Outcome {
        faults: grid.faults.found,
        printed: grid.printed,
        limits: grid.limits,
        failure,
        may_hide_race: grid.may_hide_race || grid.idle_memories.iter().any(Shared::may_hide_race),
        may_hide_unwritten: grid.may_hide_unwritten,
        ..Outcome::default()
    };
    grid.global.report(workspace.unwrap_or(0), &mut outcome);
    outcome
}

impl<'a> Grid<'a> {
    fn new(kernel: &'a Kernel, launch: &'a Launch<'a>, host: &'a dyn Host, workspace: u64) -> Self {
        let template = template(&kernel.program, launch, workspace, Registers::new(kernel.program.rows, 1));
        Self {
            kernel,
            launch,
            global: Global::new(host),
            faults: Faults::default(),
            printed: Vec::new(),
            polls_global: false,
            handovers: Handovers::default(),
            moved_unwritten: None,
            scope: Scope::Device,
            has_result: false,
            may_hide_race: false,
            may_hide_unwritten: false,
            limits: BTreeSet::new(),
            clock: std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64),
            threads: launch.block.iter().product::<u32>() as usize,
            indices: Indices::new(&kernel.program, launch, 1, &template),
            template,
            idle_warps: Vec::new(),
            idle_memories: Vec::new(),
        }
    }

    pub fn warps(&self) -> usize {
        self.indices.warps()
    }

    /// The index of the block with this number.
    pub fn block_index(&self, number: u32) -> [u32; 3] {
        point(self.launch.grid, number.into())
    }

    /// Does an access by neighbouring lanes, the first of which has `event`, that each take `size` of its bytes in
    /// global memory. Says whether those are in bounds.
    #[inline(always)]
    pub fn access(&mut self, team: &Team, event: Event, address: u64, size: usize, bytes: Bytes<'_>) -> bool {
        let is_block_scoped = !event.kind.is_plain() && self.scope == Scope::Block;
        let observes = !event.kind.is_plain() && self.has_result;
        let lanes = match &bytes {
            Bytes::Load(to) => to.len() / size,
            Bytes::Store(from) => from.len() / size,
            Bytes::None => 1,
        };
        let run = LaneRun { address, size: size as u8, lanes: lanes as u8, event, is_block_scoped, observes };
        let view = Viewpoint { clocks: &team.shared.clocks, party: &team.party, handovers: &self.handovers };
        self.global.access(run, bytes, &view)
    }

    #[inline(never)]
    pub fn load(&mut self, team: &Team, event: Event, address: u64, size: usize, to: &mut [u8]) -> bool {
        self.access(team, event, address, size, Bytes::Load(to))
    }

    #[inline(never)]
    pub fn store(&mut self, team: &Team, event: Event, address: u64, size: usize, from: &[u8]) -> bool {
        self.access(team, event, address, size, Bytes::Store(from))
    }

    /// Only looks for the races of one thread's access.
    #[inline(never)]
    pub fn watch(&mut self, team: &Team, event: Event, address: u64, size: usize) {
        self.access(team, event, address, size, Bytes::None);
    }

    pub fn idle_warp(&mut self) -> Warp {
        self.idle_warps.pop().unwrap_or_else(|| Warp::new(self.template.clone()))
    }

    fn run(&mut self) -> Result {
        let mut indices = points(self.launch.grid).peekable();
        let capacity = if self.launch.cooperative { usize::MAX } else { RESIDENT_WARPS / self.warps() };
        let mut resident = Vec::new();
        while let Some(index) = indices.next() {
            resident.push(self.start(index));
            let mut watch = Watch::default();
            while !resident.is_empty() {
                if self.pass(&mut resident)? {
                    watch = Watch::default();
                } else if let Some(stall) = watch.check(&resident) {
                    // Blocks that wait may be waiting for one that has not started, and otherwise for the host.
                    let room = resident.len().min(capacity - resident.len());
                    if room > 0 && indices.peek().is_some() {
                        resident.extend(indices.by_ref().take(room).map(|index| self.start(index)));
                    } else {
                        let may_be_woken = std::mem::take(&mut self.polls_global) && self.global.host().keep_waiting();
                        if !may_be_woken && stall == Stall::Certain {
                            return Err(self.deadlock(&resident));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn deadlock(&self, resident: &[Block]) -> Box<Failure> {
        let pc = resident.iter().flat_map(Block::warps).find_map(|warp| warp.paths.yielded()).unwrap_or_default();
        let (name, place) = (&self.kernel.name, &self.kernel.program.places[pc as usize]);
        let message = format!("kernel `{name}` waits at {place} for memory that nothing will change");
        Box::new(Failure { kind: FailureKind::Deadlock, message })
    }

    fn start(&mut self, index: [u32; 3]) -> Block {
        let mut shared = self
            .idle_memories
            .pop()
            .unwrap_or_else(|| Shared::new(self.kernel.program.shared_sizes(self.launch), self.warps()));
        shared.start_block();
        let [width, height, _] = self.launch.grid;
        let number = index[2].wrapping_mul(height).wrapping_add(index[1]).wrapping_mul(width).wrapping_add(index[0]);
        Block::new(Team::new(index, self.threads, shared, Party::new(number)))
    }

    /// Gives each block a turn, and says whether any has finished.
    fn pass(&mut self, resident: &mut Vec<Block>) -> Result<bool> {
        let count = resident.len();
        for block in resident.iter_mut() {
            block.run(self)?;
        }
        self.idle_memories.extend(resident.extract_if(.., |block| block.is_done()).map(|block| block.team.shared));
        Ok(resident.len() < count)
    }
}

/// Tells threads that wait in vain from those that work.
#[derive(Default)]
struct Watch {
    passes: u64,
    digest: u64,
}

#[derive(PartialEq, Eq)]
enum Stall {
    /// No thread's state has changed.
    Certain,
    /// Threads have polled for a long time, but they may be counting up to a limit.
    Likely,
}

impl Watch {
    /// Notes a pass in which no block has finished.
    fn check(&mut self, resident: &[Block]) -> Option<Stall> {
        self.passes += 1;
        if !self.passes.is_multiple_of(PASSES_PER_CHECK) {
            return None;
        }
        let mut hasher = FxHasher::default();
        resident.iter().flat_map(Block::warps).for_each(|warp| warp.state().hash(&mut hasher));
        if std::mem::replace(&mut self.digest, hasher.finish()) == self.digest {
            return Some(Stall::Certain);
        }
        self.passes.is_multiple_of(PASSES_PER_LIKELY_STALL).then_some(Stall::Likely)
    }
}
