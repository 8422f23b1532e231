//! Decides which functions are analysed on their own, and whose findings count.
//!
//! A function that is only ever called in a safe way is not reported for another way. So programs come first, then
//! what code out of sight may call, and last the functions that none of those has led to.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::{
    api::Work,
    boundary::{self, Protocols},
    flow::{Analyses, World},
    observed::{Needs, Observed, PredictedRace},
    program::{Forest, FunctionId},
    risk,
};

/// The analyses that count.
#[derive(Default)]
pub struct Outcome<'p> {
    /// Each with whether its callers are out of sight.
    pub functions: Vec<(FunctionId, &'p Observed, bool)>,
    /// The races at the edges of libraries.
    pub at_boundary: Vec<PredictedRace>,
    /// How many more of those the callers are taken to prevent.
    pub left_to_callers: usize,
    /// The functions of the selected code that one of those analyses has covered.
    pub covered: usize,
}

impl Outcome<'_> {
    pub fn races(&self) -> Vec<&PredictedRace> {
        let own = self.functions.iter().flat_map(|(_, observed, is_root)| {
            observed
                .races
                .iter()
                .filter(move |race| race.needs == Needs::Nothing || race.needs == Needs::Arguments && *is_root)
        });
        own.chain(&self.at_boundary).collect()
    }

    /// Nothing can safely use the buffer of a request whose handle is gone, even where no later use is in sight.
    fn add_lost_requests(&mut self) {
        let reported: FxHashSet<_> = self.races().iter().flat_map(|race| race.earlier.chain.iter().copied()).collect();
        let races = self.functions.iter().flat_map(|function| &function.1.boundary_races);
        let lost = races.filter(|race| race.earlier.work == Work::Mpi);
        self.at_boundary
            .extend(lost.filter(|race| race.earlier.chain.last().is_some_and(|it| !reported.contains(it))).cloned());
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
    it.outcome.covered = candidates.len();
    let at_risk = risk::functions_at_risk(world, &candidates);
    candidates.retain(|id| at_risk.contains(id));
    candidates.sort_by_key(distance);
    let (programs, others): (Vec<_>, Vec<_>) = candidates.iter().partition(|&&id| program.is_main(id));
    let (roots, mut private): (Vec<_>, Vec<_>) = others.into_iter().partition(|&id| it.is_root(id));

    // Neighbours share their callees, so the threads start far apart and seldom analyse the same one twice.
    let mut first: Vec<_> = roots.iter().chain(&programs).copied().collect();
    first.sort_unstable();
    analyse(world, &first);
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
        analyse(world, &wave);
        it.count(&wave);
        exposed.extend(wave.into_iter().filter(|&id| program[id].syntax.is_public && !program.is_test(id)));
    }

    exposed.extend(it.siblings(&exposed));
    analyse(world, &exposed);
    let protocols = Protocols::of(world, &exposed);
    let lent = exposed.iter().flat_map(|&id| &Analyses::of(world, id).observed.boundary_races);
    let (explained, unexplained): (Vec<_>, Vec<_>) = lent.partition(|race| protocols.explain(race));
    it.outcome.left_to_callers = explained.iter().map(|race| race.core()).collect::<FxHashSet<_>>().len();
    it.outcome.at_boundary.extend(unexplained.into_iter().cloned());
    exposed.retain(|id| !in_programs.contains(id));
    it.outcome.at_boundary.extend(boundary::races_with_results(world, &exposed));
    it.outcome.at_boundary.extend(boundary::races_between_methods(world, &exposed));
    it.outcome.add_lost_requests();
    it.outcome
}

fn analyse(world: World, functions: &[FunctionId]) {
    functions.par_iter().with_max_len(1).for_each(|&id| _ = Analyses::of(world, id));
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

    /// The other public methods of the types that let callers have a race.
    fn siblings(&self, exposed: &[FunctionId]) -> Vec<FunctionId> {
        let (program, known) = (self.world.program, exposed.iter().collect::<FxHashSet<_>>());
        let is_risky = |id: &&FunctionId| {
            let analysis = Analyses::of(self.world, **id);
            risk::is_risky(&analysis.summary) || !analysis.observed.boundary_races.is_empty()
        };
        let owners = exposed.iter().filter(is_risky).filter_map(|&id| program[id].scope.owner);
        let types: FxHashSet<_> = owners.map(|owner| &program[owner].name).collect();
        let methods = types.into_iter().flat_map(|name| self.world.facts.methods_of(name)).copied();
        let is_public = |id: FunctionId| program[id].syntax.is_public && !program.is_test(id) && self.is_candidate(id);
        let mut siblings: Vec<_> = methods.filter(|id| !known.contains(id) && is_public(*id)).collect();
        siblings.sort_unstable();
        siblings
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
            && !function.attributes.should_panic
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
