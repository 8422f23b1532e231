//! Decides which functions are analysed on their own, and whose findings count.
//!
//! A function that is only ever called in a safe way is not reported for another way. So programs come first, then
//! what code out of sight may call, and last the functions that none of those has led to.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::{
    boundary::{self, Protocols},
    flow::{Analyses, World},
    observed::{Needs, Observed, Race},
    program::{Forest, FunctionId},
};

/// The analyses that count.
#[derive(Default)]
pub struct Outcome<'p> {
    /// Each with whether its callers are out of sight.
    pub functions: Vec<(FunctionId, &'p Observed, bool)>,
    /// The races at the edges of libraries.
    pub at_boundary: Vec<Race>,
    /// The functions of the selected code that one of those analyses has covered.
    pub covered: usize,
}

impl Outcome<'_> {
    pub fn races(&self) -> Vec<&Race> {
        let own = self.functions.iter().flat_map(|(_, observed, is_root)| {
            observed
                .races
                .iter()
                .filter(move |race| race.needs == Needs::Nothing || race.needs == Needs::Arguments && *is_root)
        });
        own.chain(&self.at_boundary).collect()
    }
}

struct Scheduler<'p> {
    world: World<'p>,
    forest: &'p Forest,
    outcome: Outcome<'p>,
    counted: FxHashSet<FunctionId>,
    /// The functions that a counted analysis has followed or summarized.
    reached: FxHashSet<FunctionId>,
}

pub fn analyse_all<'p>(world: World<'p>, forest: &'p Forest) -> Outcome<'p> {
    let (outcome, counted, reached) = Default::default();
    let mut it = Scheduler { world, forest, outcome, counted, reached };
    let (program, distance) = (world.program, |id: &FunctionId| world.reach.distance(*id));
    let mut candidates: Vec<_> = program.functions().filter(|&id| it.is_candidate(id)).collect();
    candidates.sort_by_key(distance);
    let (programs, others): (Vec<_>, Vec<_>) = candidates.iter().partition(|&&id| program.is_main(id));
    let (roots, mut private): (Vec<_>, Vec<_>) = others.into_iter().partition(|&id| it.is_root(id));

    // Callees come first, so that few analyses wait for others.
    let first: Vec<_> = roots.iter().chain(&programs).copied().collect();
    first.into_iter().par_bridge().for_each(|id| _ = Analyses::of(world, id));
    it.count(&programs);
    let in_programs = it.reached.clone();
    it.count(&roots.iter().copied().filter(|id| !in_programs.contains(id)).collect::<Vec<_>>());
    let mut exposed: Vec<_> = roots.into_iter().filter(|&id| !program.is_test(id)).collect();
    loop {
        private.retain(|id| !it.reached.contains(id) && !it.counted.contains(id));
        // Those that no other of them calls come first.
        let waiting: FxHashSet<_> = private.iter().copied().collect();
        let is_uncalled = |id: &&FunctionId| !world.reach.callers(program, **id).iter().any(|it| waiting.contains(it));
        let mut wave: Vec<_> = private.par_iter().filter(is_uncalled).copied().collect();
        if wave.is_empty() {
            let Some(furthest) = private.iter().map(distance).max() else { break };
            wave.extend(private.iter().filter(|id| distance(id) == furthest));
        }
        wave.par_iter().with_max_len(1).for_each(|&id| _ = Analyses::of(world, id));
        it.count(&wave);
        exposed.extend(wave.into_iter().filter(|&id| program[id].syntax.is_public && !program.is_test(id)));
    }

    let protocols = Protocols::of(world, &exposed);
    let lent = exposed.iter().flat_map(|&id| &Analyses::of(world, id).observed.boundary_races);
    it.outcome.at_boundary.extend(lent.filter(|race| !protocols.explain(race)).cloned());
    exposed.retain(|id| !in_programs.contains(id));
    it.outcome.at_boundary.extend(boundary::races_between_methods(world, &exposed));
    it.outcome.covered = candidates.len();
    it.outcome
}

impl Scheduler<'_> {
    /// Counts these analyses, and those of the functions whose summaries they apply.
    fn count(&mut self, roots: &[FunctionId]) {
        let mut open: Vec<_> = roots.iter().rev().map(|&id| (id, true)).collect();
        self.counted.extend(roots);
        while let Some((id, is_root)) = open.pop() {
            let observed = &Analyses::of(self.world, id).observed;
            self.reached.extend(observed.followed.iter().chain(&observed.summarized).filter(|it| **it != id));
            let mut callees: Vec<_> =
                observed.summarized.iter().copied().filter(|id| self.counted.insert(*id)).collect();
            callees.sort_unstable();
            open.extend(callees.into_iter().map(|callee| (callee, false)));
            if self.is_selected(id) {
                self.outcome.functions.push((id, observed, is_root));
            }
        }
    }

    fn is_selected(&self, id: FunctionId) -> bool {
        let (program, function) = (self.world.program, &self.world.program[id]);
        let krate = program.crate_of(function.scope);
        program.crates[krate].target.selected
            && (krate < self.world.input.crates.len() || self.forest.listed.contains(&function.syntax.name_span.file))
    }

    fn is_candidate(&self, id: FunctionId) -> bool {
        let (program, function) = (self.world.program, &self.world.program[id]);
        self.world.reach.distance(id).is_some()
            && self.is_selected(id)
            && function.syntax.body.is_some()
            && function.attributes.effects.is_none()
            && (program.crates[program.crate_of(function.scope)].target.test || !function.attributes.is_test)
            && !program.is_library(function.scope.module)
    }

    /// Whether code that the lint does not see may call it.
    fn is_root(&self, id: FunctionId) -> bool {
        let (program, function) = (self.world.program, &self.world.program[id]);
        let is_in_library = program.crates[program.crate_of(function.scope)].target.root.ends_with("lib.rs");
        function.attributes.is_test || function.syntax.is_public && is_in_library
    }
}
