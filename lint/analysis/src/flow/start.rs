//! Analyses one function, from inputs that are only known by their types and the facts.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
};

use super::{
    Frame, Machine, World,
    budget::{Budget, Precision},
    effects::Devices,
    heap::Heap,
    inputs::Root,
    summaries::{Search, summarize},
    value::Value,
};
use crate::{
    api::Release,
    logic::{Cond, Symbols},
    observed::{Loss, Needs, Observed, PredictedRace},
    program::{FunctionId, Ty},
    source::Span,
    summary::Summary,
};

/// All that is known of a function on its own.
#[derive(Default)]
pub struct Analysis {
    pub summary: Summary,
    pub observed: Observed,
    /// What it costs to follow its body.
    pub weight: usize,
    /// Whether it has outgrown the precision at which all its calls are followed.
    pub is_too_large: bool,
}

/// A function that is too large for one precision is analysed again at the next. The races that were found until then stay.
pub(super) fn analyse(world: World, search: &Rc<RefCell<Search>>, function: FunctionId) -> Analysis {
    let name = world.program[function].syntax.name_span;
    let attempts = AssertUnwindSafe(|| {
        let mut opens_all = world.input.opens_all;
        let mut attempt = |precision| {
            let machine = || Machine::new(world, search, function, precision);
            opening_if_needed(&mut opens_all, machine, Machine::analyse)
        };
        let first = Precision::first(world, function);
        let (mut precision, mut earlier_races) = (first, Vec::new());
        let mut analysis = loop {
            match (attempt(precision), precision.coarser()) {
                ((analysis, true), _) => {
                    break Analysis { is_too_large: first == Precision::Exact && precision != first, ..analysis };
                }
                ((mut analysis, false), Some(coarser)) => {
                    earlier_races.append(&mut analysis.observed.races);
                    precision = coarser;
                }
                ((mut analysis, false), None) => {
                    analysis.observed.lose(name, Loss::Size);
                    break analysis;
                }
            }
        };
        analysis.observed.races.append(&mut earlier_races);
        analysis
    });
    catch_unwind(attempts).unwrap_or_else(|_| {
        let mut analysis = Analysis { summary: Summary::waiting_for_all(), weight: usize::MAX, ..Analysis::default() };
        analysis.observed.lose(name, Loss::Bug);
        analysis
    })
}

/// Runs `action`, and once more with each buffer by itself if the structs that it has left unopened turn out to matter.
fn opening_if_needed<'p, R>(
    opens_all: &mut bool,
    new: impl Fn() -> Machine<'p>,
    action: impl Fn(&mut Machine<'p>) -> R,
) -> R {
    loop {
        let outcome = Cond::scope(|| {
            let mut machine = new();
            machine.unopened.is_allowed = !*opens_all && !machine.may_hand_out_buffers();
            let outcome = action(&mut machine);
            (!machine.unopened.has_failed).then_some(outcome)
        });
        match outcome {
            Some(outcome) => return outcome,
            None => *opens_all = true,
        }
    }
}

/// What two calls in turn have in common.
#[derive(Clone, Copy)]
pub enum Sharing {
    Receiver,
    /// The second takes the result of the first, as this argument.
    Result(usize),
}

/// The races between the work that one public function leaves in flight and a second that is called next.
pub fn races_in_turn(world: World, first: FunctionId, second: FunctionId, sharing: Sharing) -> Vec<PredictedRace> {
    let (search, body) = (Rc::default(), |id: FunctionId| world.program[id].syntax.body.unwrap_or_default());
    let machine = || Machine { needs_summary: false, ..Machine::new(world, &search, second, Precision::Summaries) };
    opening_if_needed(&mut { world.input.opens_all }, machine, |machine| {
        let (mut later, mut earlier) = (machine.parameters(second, true), machine.parameters(first, false));
        if world.program[first].syntax.has_receiver && !matches!(sharing, Sharing::Result(0)) {
            earlier[0] = later[0].clone();
        }
        let mut result = machine.call_function(first, Vec::new(), earlier, Span::default());
        machine.path &= !result.failure();
        let known = machine.observed.races.len();
        machine.effects().assume_missing_waits();
        if let Sharing::Result(at) = sharing {
            if let Ty::Result(_) | Ty::Option(_) = world.program.signature(first).output {
                result = machine.call_method(result, "unwrap", &[], Vec::new(), Span::default());
            }
            later[at] = result;
        }
        let result = machine.call_function(second, Vec::new(), later.clone(), Span::default());
        if let Sharing::Result(at) = sharing {
            later[at] = result;
            machine.effects().check_abandoned_requests(&later, body(second).last_byte());
        }
        let mut races = machine.observed.races.split_off(known);
        races.retain(|race| race.earlier.chain.last().is_some_and(|span| body(first).contains(*span)));
        races
    })
}

impl<'p> Machine<'p> {
    fn new(world: World<'p>, search: &Rc<RefCell<Search>>, function: FunctionId, precision: Precision) -> Self {
        let (program, mut symbols) = (world.program, Symbols::new());
        let krate = program.crate_of(program[function].scope);
        let version = program.crates[krate].visible.iter().find_map(|&other| program.crates[other].target.cudarc);
        let has_callers = !program.is_main(function);
        let (is_tracking_off, has_streams) =
            (world.facts.is_tracking_off(function), !world.facts.makes_no_stream(krate));
        Self {
            world,
            program,
            search: search.clone(),
            function,
            budget: Budget::new(world, function, precision),
            path: Cond::ALWAYS,
            devices: Devices::new(Release::new(version), symbols.fresh(false), is_tracking_off, has_streams),
            unopened: Default::default(),
            ruled_out: Default::default(),
            failed: Cond::NEVER,
            symbols,
            heap: Heap::new(),
            inputs: Default::default(),
            frames: vec![Frame { krate, ..Frame::default() }],
            chain: None,
            locals: Vec::new(),
            temporaries: Vec::new(),
            extended: Vec::new(),
            dropping: Vec::new(),
            exits: Vec::new(),
            holders: Default::default(),
            statics: Default::default(),
            statics_unset: Cond::ALWAYS,
            loops: Default::default(),
            threads: Default::default(),
            timeline: Default::default(),
            observed: Observed::default(),
            krate,
            has_callers,
            needs_summary: has_callers && !program[function].attributes.is_test,
            is_in_plain_code: world.reach.distance(function).is_none(),
            depth: 0,
        }
    }

    /// Whether callers are likely to hear of the buffers that its callees make: it returns them, or has them on loan.
    fn may_hand_out_buffers(&self) -> bool {
        self.needs_summary
            && (self.program[self.function].syntax.has_receiver
                || self.world.facts.may_hold_handles(&self.program.signature(self.function).output))
    }

    /// Also says whether it came to the end.
    fn analyse(&mut self) -> (Analysis, bool) {
        let (function, syntax) = (self.function, self.program[self.function].syntax);
        let mut held = self.parameters(function, true);
        let mut result = self.call_function(function, Vec::new(), held.clone(), Span::default());
        if syntax.is_async {
            result = self.finish(result, Span::default());
        }
        self.builtins().run_waiting();
        if self.budget.is_spent() || Cond::overflowed() {
            let races = self.observed.races.iter_mut().zip(&self.devices.race_states);
            races.filter(|(_, state)| state.paths == Cond::ALWAYS).for_each(|(race, _)| race.needs = Needs::Nothing);
            return (
                Analysis {
                    summary: Summary::waiting_for_all(),
                    observed: std::mem::take(&mut self.observed),
                    weight: usize::MAX,
                    is_too_large: true,
                },
                false,
            );
        }
        Cond::limit(usize::MAX);
        std::mem::take(&mut self.timeline.given_up).into_iter().for_each(|span| self.lose(span, Loss::Intricate));
        let weight = self.budget.weight();
        let succeeds = self.path & !result.failure();
        let returns = [succeeds & !self.loops.skipped.unwrap_or(Cond::NEVER), succeeds, Cond::ALWAYS]
            .into_iter()
            .find(|it| it.is_possible());
        let mut summary = Summary::default();
        if let Some((body, returns)) = syntax.body.zip(returns).filter(|_| self.needs_summary) {
            self.path = returns;
            held.push(result.clone());
            self.effects().hand_out_unopened(&held);
            self.effects().check_boundary(&held, body.last_byte());
            summary = summarize(self, &result, returns);
        }
        let observed = std::mem::take(&mut self.observed);
        (Analysis { summary, observed, weight, is_too_large: false }, !Cond::overflowed())
    }

    /// Any arguments of a function. They have access paths if it is the one that is analysed.
    fn parameters(&mut self, function: FunctionId, are_inputs: bool) -> Vec<Value> {
        let family = self.symbols.fresh(false);
        let parameters = self.program.signature(function).parameters.iter().enumerate().map(|(at, ty)| {
            let symbol = self.symbols.fresh(false);
            self.inputs.add_root(symbol, if are_inputs { Root::Parameter(at) } else { Root::Made }, ty);
            self.unknown(ty, symbol, Some(family))
        });
        parameters.collect()
    }
}
