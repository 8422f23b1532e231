//! Finds the functions in which two accesses can meet with no order between them.
//!
//! One side of a race is always an access that cudarc's tracking does not order. So a function that touches no buffer through
//! the API itself, and whose callees' summaries have no such access, has no race. In a framework that is nearly all code.

use std::sync::{Mutex, PoisonError};

use rayon::{ScopeFifo, prelude::*};
use rustc_hash::FxHashSet;

use crate::{
    api::{Memory, Work},
    flow::{Analyses, World},
    order::Tracking,
    program::FunctionId,
    summary::{Party, Summary, Use},
};

/// Those of `candidates` that need an analysis of their own, and maybe other functions.
pub fn functions_at_risk(world: World, candidates: &[FunctionId]) -> FxHashSet<FunctionId> {
    let (program, reach) = (world.program, world.reach);
    let is_large = |id: &FunctionId| !reach.sees_only_a_small_program(program, program.crate_of(program[*id].scope));
    let (large, small): (Vec<FunctionId>, Vec<_>) =
        candidates.iter().partition(|id| is_large(id) && !world.input.redundant_sync);
    let mut at_risk: FxHashSet<_> = small.into_iter().collect();

    let crates: FxHashSet<_> = large.iter().map(|&id| program.crate_of(program[id].scope)).collect();
    let visible: FxHashSet<_> = crates.iter().flat_map(|&krate| &program.crates[krate].visible).collect();
    let is_visible = |id: &FunctionId| visible.contains(&program.crate_of(program[*id].scope));
    let mut wave: Vec<_> = visible.iter().flat_map(|&&krate| reach.sources_in(krate)).copied().collect();
    // A callee may count on tracking that this function has off.
    wave.par_extend(large.par_iter().filter(|&&id| world.facts.is_tracking_off(id)));
    wave.sort_unstable();
    wave.dedup();
    let seen = Mutex::new(FxHashSet::from_iter(wave.iter().copied()));
    let is_new = |id: &FunctionId| is_visible(id) && seen.lock().unwrap_or_else(PoisonError::into_inner).insert(*id);
    rayon::scope_fifo(|scope| wave.par_iter().with_max_len(1).for_each(|&id| spread(world, scope, id, &is_new)));
    at_risk.extend(seen.into_inner().unwrap_or_else(PoisonError::into_inner));
    at_risk
}

/// Each caller is a task of its own, so that no thread waits while another is at a large function.
fn spread<'s, 'p: 's>(
    world: World<'p>,
    scope: &ScopeFifo<'s>,
    id: FunctionId,
    is_new: &'s (dyn Fn(&FunctionId) -> bool + Sync),
) {
    for caller in callers_at_risk(world, id).into_iter().filter(is_new) {
        scope.spawn_fifo(move |scope| spread(world, scope, caller, is_new));
    }
}

/// MPI calls that have ended can only race with work that the caller has in flight. Without cudarc's tracking, whatever
/// has started that work puts the caller at risk by itself.
fn callers_at_risk(world: World, id: FunctionId) -> Vec<FunctionId> {
    let (program, reach) = (world.program, world.reach);
    let summary = (!reach.is_described(id)).then(|| &Analyses::of(world, id).summary);
    let mut callers = if summary.is_none_or(is_risky) { reach.callers(program, id) } else { Vec::new() };
    if summary.is_some_and(|summary| !is_risky_by(summary, &|access| access.work != Work::Mpi)) {
        callers.retain(|&caller| program.crates[program.crate_of(program[caller].scope)].uses_cudarc);
    }
    callers
}

/// Whether a caller could have a race because of this call.
pub fn is_risky(summary: &Summary) -> bool {
    is_risky_by(summary, &|_| true)
}

/// The same, if only some of its exposed accesses count.
fn is_risky_by(summary: &Summary, counts: &dyn Fn(&Use) -> bool) -> bool {
    let mut accesses = summary.exposed.iter().filter(|access| counts(access)).chain(&summary.in_flight).peekable();
    let is_unordered = |access: &Use| match (access.work, access.on) {
        (Work::Mpi | Work::Graph, _) | (_, Some(Party::Legacy(_))) => true,
        (_, None) => access.memory != Memory::Host,
        _ if !access.is_through_slice || access.memory != Memory::Device => true,
        _ => {
            access.tracking == Tracking::Off || access.tracking == Tracking::AsRead && !summary.is_output(access.buffer)
        }
    };
    summary.is_unbalanced
        || summary.is_untracked && accesses.peek().is_some()
        || !summary.latent.is_empty()
        || accesses.any(is_unordered)
}
