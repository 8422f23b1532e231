//! Reads a function's summary off the state in which its analysis ends.
//!
//! Where it must choose, it leaves accesses out and puts waits in, so that a summary causes no false alarm.

use std::{rc::Rc, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{outputs::Outputs, terms::Terms};
use crate::{
    api::{Kind, Work},
    flow::{Machine, value::Value},
    logic::{Cond, Question, Symbol},
    observed::{Loss, Needs, PredictedRace},
    order::{AccessLength, Lane, Operation, Pending, QueuedKernel, SymbolicAccess, TracedSpan},
    program::Ty,
    source::Span,
    summary::{Edge, Guard, HostWait, KernelCall, LatentRace, Party, Size, Summary, TermId, Use},
};

/// How many accesses on one lane a summary keeps, both of the exposed ones and of those in flight.
const MAX_USES: usize = 96;
const MAX_LATENT: usize = 16;

struct Writer<'m, 'p> {
    terms: Terms<'m, 'p>,
    outputs: Outputs,
    /// What was written for each operation, which its accesses share.
    chains: FxHashMap<*const TracedSpan, Arc<[Span]>>,
    launches: FxHashMap<*const QueuedKernel, usize>,
    /// What [`Self::awaited`] has said.
    awaited: FxHashMap<Lane, Option<Party>>,
    /// The first access that there was no room for.
    left_out: Option<Span>,
}

/// `returns` are the paths on which the function gives `result` and no error.
pub(in crate::flow) fn summarize(machine: &mut Machine, result: &Value, returns: Cond) -> Summary {
    machine.effects().assume_missing_waits();
    machine.path = returns;
    let (mut terms, (chains, launches, awaited)) = (Terms::new(machine, returns), Default::default());
    let outputs = Outputs::find(&mut terms, result);
    let mut writer = Writer { terms, outputs, chains, launches, awaited, left_out: None };
    writer.exposed();
    writer.waits();
    let numbers = writer.in_flight();
    writer.edges(&numbers);
    writer.unwritten();
    let needs = writer.latent();
    let (left_out, mut summary) = (writer.left_out, writer.terms.summary);
    summary.terms.shrink_to_fit();
    machine.observed.races.iter_mut().zip(needs).for_each(|(race, needs)| race.needs = needs);
    left_out.into_iter().for_each(|span| machine.observed.lose(span, Loss::LongSummary));
    let is_open =
        |it: &Pending| it.operation.is_request() && (it.live & returns & !machine.devices.abandoned(it)).is_possible();
    let leaves_request = machine.timeline.pending().iter().any(is_open);
    let (devices, stops_tracking) = (&machine.devices, machine.devices.has_stopped_tracking(returns));
    Summary {
        displaced: summary.inputs_behind_stores(),
        is_unbalanced: devices.is_unbalanced(returns) || leaves_request,
        is_untracked: devices.is_untracked(),
        stops_tracking,
        fails_in_flight: devices.doubts.errors > 0,
        waiting_loop: devices.doubts.waiting_loop,
        ..summary
    }
}

impl Writer<'_, '_> {
    /// A lane that work is queued on, or that is made to wait.
    fn party(&mut self, lane: Lane) -> Option<Party> {
        let machine = self.terms.machine;
        match lane {
            Lane::Legacy(device) => Some(Party::Legacy(device)),
            Lane::Windows => Some(Party::Windows),
            Lane::Device => Some(Party::AllStreams),
            Lane::Requests => Some(Party::AllRequests),
            Lane::Of(_) if machine.own_per_thread_lane() == Some(lane) => Some(Party::PerThread),
            Lane::Of(symbol) => match self.outputs.streams.get(&symbol) {
                Some(place) => {
                    let term = place.term(&mut self.terms);
                    Some(self.handle(term, symbol))
                }
                None => self.terms.path(machine.inputs.of(symbol)?).map(|term| self.handle(term, symbol)),
            },
            _ => None,
        }
    }

    /// A lane that is waited for, unless the caller can have no work on it.
    fn awaited(&mut self, lane: Lane) -> Option<Party> {
        if let Some(&known) = self.awaited.get(&lane) {
            return known;
        }
        let machine = self.terms.machine;
        let party = match lane {
            Lane::Of(symbol) if machine.own_per_thread_lane() != Some(lane) => {
                let path = machine.inputs.of(symbol).filter(|&path| machine.inputs.is_input(Some(path)));
                let named = path.and_then(|path| {
                    let term = self.terms.widened(path)?;
                    Some(if self.terms.path(path) == Some(term) {
                        self.handle(term, symbol)
                    } else {
                        Party::Term(term)
                    })
                });
                named.or(machine.timeline.is_outside(lane).then_some(Party::AllStreams))
            }
            _ => self.party(lane),
        };
        self.awaited.insert(lane, party);
        party
    }

    /// The party of a term that is this lane itself.
    fn handle(&mut self, term: TermId, lane: Symbol) -> Party {
        self.terms.summary.handles.extend(self.terms.machine.devices.handle(lane).map(|handle| (term, handle)));
        Party::Term(term)
    }

    fn exposed(&mut self) {
        let (machine, returns, mut uses) = (self.terms.machine, self.terms.returns, Vec::new());
        // Accesses in a row mostly follow the same lanes.
        let mut last: (&[Lane], Option<Party>) = (&[], None);
        let mut after = Arc::<[Party]>::default();
        for it in machine.devices.exposed.iter().filter(|it| it.paths.meets(returns)) {
            let (operation, access) = (&it.operation, &it.operation.accesses[0]);
            let is_named = machine.heap[access.buffer].path.is_some_and(|path| self.terms.is_nameable(path));
            let on = match operation.lane.filter(|_| is_named && !operation.is_request()).map(|lane| self.party(lane)) {
                Some(Some(Party::Term(term))) if self.terms.summary.is_output(term) => continue,
                Some(None) => continue,
                on => on.flatten(),
            };
            if is_named && self.has_room(&uses, on, operation) {
                let guard = self.terms.guard(self.without_failures(it.paths));
                if last.1 != on || !std::ptr::eq(last.0, &*it.after) && *last.0 != *it.after {
                    let mut seen = FxHashSet::from_iter(on);
                    let parties = it.after.iter().filter_map(|lane| self.awaited(*lane));
                    let parties: Vec<_> = parties.filter(|party| seen.insert(*party)).collect();
                    (last, after) = ((&*it.after, on), if *after == *parties { after } else { parties.into() });
                }
                let after = after.clone();
                uses.extend(self.access(operation, access, on, guard).map(|made| Use { after, ..made }));
            }
        }
        self.terms.summary.exposed = uses.into();
    }

    /// The paths that fail take the values of others, so an access on those is not one that the function makes.
    fn without_failures(&self, paths: Cond) -> Cond {
        if self.terms.returns.implies(paths) { paths } else { self.terms.machine.without_failures(paths) }
    }

    fn has_room(&mut self, uses: &[Use], on: Option<Party>, operation: &Operation) -> bool {
        let has_room = uses.len() < MAX_USES || uses.iter().filter(|it| it.on == on).count() < MAX_USES;
        self.left_out = self.left_out.or((!has_room).then(|| operation.site.outermost()));
        has_room
    }

    fn waits(&mut self) {
        let (machine, returns) = (self.terms.machine, self.terms.returns);
        let mut waits: Vec<(Party, Cond, Option<usize>)> = Vec::new();
        for (lane, paths) in machine.timeline.awaited_by(Lane::Host).filter(|it| it.1.meets(returns)) {
            let Some(party) = self.awaited(lane) else { continue };
            let (assumption, paths) = (machine.timeline.assumption_for(lane), self.whatever_its_value(lane, paths));
            match waits.iter_mut().find(|known| known.0 == party) {
                Some(known) => (known.1, known.2) = (known.1 | paths, assumption.and(known.2)),
                None => waits.push((party, paths, assumption)),
            }
        }
        waits.sort_by_key(|wait| wait.2.is_some());
        for (party, paths, assumption) in waits {
            let guard = self.unless_skipped(paths);
            let assumed = assumption.map(|at| machine.devices.assumptions[at].clone());
            self.terms.summary.waits.extend((guard != Guard::Never).then_some(HostWait { guard, party, assumed }));
        }
    }

    /// The inputs for which the function is not sure to get round a wait on `paths`.
    fn unless_skipped(&mut self, paths: Cond) -> Guard {
        let returns = self.terms.returns;
        if returns.implies(paths) {
            return Guard::Always;
        }
        let skips = self.terms.without_guesses(returns) & !self.terms.without_guesses(paths & returns);
        let skips = self.terms.on_inputs(self.terms.machine.without_failures(skips));
        self.terms.guard_of_inputs(!skips)
    }

    /// `numbers` are those of the operations that the accesses in flight belong to.
    fn edges(&mut self, numbers: &[u32]) {
        let (machine, returns) = (self.terms.machine, self.terms.returns);
        let (mut edges, mut known) = (Vec::new(), FxHashMap::default());
        for waiter in machine.timeline.waiters().iter().copied() {
            let is_outside = waiter == Lane::Lost || machine.timeline.is_outside(waiter);
            let Some(party) = self.party(waiter).or(is_outside.then_some(Party::SomeStream)) else { continue };
            for tick in machine.timeline.clock_of(waiter).iter().filter(|tick| tick.paths.meets(returns)) {
                let awaited = self.awaited(tick.lane).or_else(|| self.party(tick.lane));
                let Some(awaited) = awaited.filter(|awaited| *awaited != party) else { continue };
                let at = *known.entry((party, awaited)).or_insert_with(|| {
                    edges.push((Edge { guard: Guard::Always, waiter: party, awaited, place: 0 }, Cond::NEVER));
                    edges.len() - 1
                });
                let (edge, paths) = &mut edges[at];
                edge.place = edge.place.max(numbers.partition_point(|&number| number < tick.end));
                if !returns.implies(*paths) {
                    *paths |= self.whatever_its_value(waiter, self.whatever_its_value(tick.lane, tick.paths));
                }
            }
        }
        edges.sort_by_key(|edge| edge.0.place);
        for alike in edges.chunk_by_mut(|a, b| a.1 == b.1) {
            let guard = self.unless_skipped(alike[0].1);
            alike.iter_mut().for_each(|(edge, _)| edge.guard = guard);
        }
        self.terms.summary.edges = edges.into_iter().map(|it| it.0).filter(|edge| edge.guard != Guard::Never).collect();
    }

    /// A function may test a stream for null before it waits for it. No work is on one that it takes for missing.
    fn whatever_its_value(&self, lane: Lane, paths: Cond) -> Cond {
        let (Lane::Of(symbol), symbols) = (lane, &self.terms.machine.symbols) else { return paths };
        let is_own =
            |test| matches!(symbols.question(test), Some(Question::AtMost(it, _)) if it.symbols().eq([symbol]));
        match paths.variables().into_iter().any(is_own) {
            true => paths.projected(&mut |test| !is_own(test), &mut FxHashMap::default()),
            false => paths,
        }
    }

    /// Gives the number of the operation of each access.
    fn in_flight(&mut self) -> Vec<u32> {
        let (machine, returns, mut uses) = (self.terms.machine, self.terms.returns, Vec::<Use>::new());
        let (mut seen, mut numbers) = (FxHashSet::default(), Vec::new());
        for pending in machine.timeline.pending().iter().rev().filter(|it| it.live.meets(returns)) {
            let (operation, Some(lane)) = (&pending.operation, pending.operation.lane) else { continue };
            for access in &operation.accesses {
                let is_named = machine.heap[access.buffer].path.is_some_and(|path| self.terms.is_nameable(path));
                let key = (lane, access.buffer, access.writes, &access.start);
                let handed_out = self.outputs.buffers.get(&access.buffer).map(|it| it.1);
                let Some(reached) = handed_out.or(is_named.then_some(Cond::ALWAYS)).filter(|_| !seen.contains(&key))
                else {
                    continue;
                };
                let on = self.party(lane).unwrap_or_else(|| match operation.is_request() {
                    true => Party::NewRequest {
                        number: pending.number,
                        is_abandoned: pending.live.implies(machine.devices.abandoned(pending)),
                    },
                    false => Party::SomeStream,
                });
                let live = pending.live & access.when & returns & reached;
                let done = pending.issued & !pending.live & returns;
                let sure = if done.is_possible() {
                    self.terms.without_guesses(live) & !self.terms.without_guesses(done)
                } else {
                    live
                };
                let sure = self.without_failures(sure);
                if sure.is_possible() && self.has_room(&uses, Some(on), operation) {
                    seen.insert(key);
                    let guard = self.terms.guard(sure);
                    uses.extend(self.access(operation, access, Some(on), guard));
                    numbers.resize(uses.len(), pending.number);
                }
            }
        }
        uses.reverse();
        numbers.reverse();
        self.terms.summary.in_flight = uses.into();
        numbers
    }

    fn unwritten(&mut self) {
        let unwritten = &self.terms.machine.devices.unwritten;
        let buffers = self.outputs.buffers.iter().filter(|it| unwritten.contains(*it.0) && it.1.1 == Cond::ALWAYS);
        self.terms.summary.unwritten = buffers.map(|(_, (place, _))| place.term(&mut self.terms)).collect();
    }

    fn access(
        &mut self,
        operation: &Operation,
        access: &SymbolicAccess,
        on: Option<Party>,
        guard: Guard,
    ) -> Option<Use> {
        let machine = self.terms.machine;
        let buffer = match self.outputs.buffers.get(&access.buffer) {
            Some((place, _)) => place.term(&mut self.terms),
            None => self.terms.path(machine.heap[access.buffer].path?)?,
        };
        let size = match &access.extent {
            AccessLength::Bytes(bytes) => Size::Bytes(self.terms.number(bytes)),
            AccessLength::Open if access.start.as_constant() != Some(0) => Size::Unknown,
            AccessLength::Whole | AccessLength::Open => Size::Whole,
        };
        (guard != Guard::Never).then(|| Use {
            guard,
            work: operation.work,
            on,
            after: Arc::default(),
            span: operation.site.span,
            callers: self.callers(&operation.site),
            buffer,
            memory: machine.devices.memory(access.buffer),
            start: self.terms.number(&access.start),
            size,
            is_open_ended: access.is_open_ended,
            writes: access.writes,
            is_through_slice: operation.work != Work::Graph
                && (machine.devices.has_events(access.buffer)
                    || matches!(machine.heap[access.buffer].ty, Ty::Api(Kind::View, _))),
            tracking: access.tracking,
            kernel: access.kernel.as_ref().map(|kernel| (self.launch(&kernel.launch), kernel.parameter)),
            argument: access.argument,
        })
    }

    fn callers(&mut self, site: &Rc<TracedSpan>) -> Arc<[Span]> {
        self.chains.entry(Rc::as_ptr(site)).or_insert_with(|| site.chain()[1..].into()).clone()
    }

    fn launch(&mut self, launch: &Rc<QueuedKernel>) -> usize {
        *self.launches.entry(Rc::as_ptr(launch)).or_insert_with(|| {
            // The numbers only tell which bytes a kernel touches if its source is at hand.
            let terms = &mut self.terms;
            let mut known = |it| (launch.module.is_some() && terms.is_known(it, 0)).then(|| terms.number(it));
            let [grid, block] = [&launch.grid, &launch.block].map(|sizes| {
                let [x, y, z] = sizes.as_ref()?.each_ref().map(&mut known);
                Some([x?, y?, z?])
            });
            let arguments = launch.arguments.iter().map(|argument| known(argument.as_ref()?)).collect();
            let (name, module, numbers) = (launch.name, launch.module.clone(), launch.numbers);
            terms.summary.launches.push(KernelCall { name, module, grid, block, arguments, numbers });
            terms.summary.launches.len() - 1
        })
    }

    /// What each of the function's races needs in order to happen.
    fn latent(&mut self) -> Vec<Needs> {
        let machine = self.terms.machine;
        let all_returns = std::mem::replace(&mut self.terms.returns, Cond::ALWAYS);
        let needs = machine.observed.races.iter().zip(&machine.devices.race_states).map(|(race, state)| {
            let inputs = self.terms.on_inputs(state.paths);
            let needs = match self.terms.on_inputs(all_returns).implies(inputs) {
                _ if race.needs == Needs::Static => Needs::Static,
                true => return Needs::Nothing,
                false => Needs::Arguments,
            };
            let ends =
                |race: &PredictedRace| [&race.later.chain, &race.earlier.chain].map(|it| (it[0], it[it.len() - 1]));
            let mut alike = self.terms.summary.latent.iter().filter(|it| it.race.needs == needs);
            if alike.clone().count() < MAX_LATENT && alike.all(|it| ends(&it.race) != ends(race)) {
                let streams = state.streams.map(|lanes| lanes.map(|lane| self.party(lane)));
                self.terms.returns = all_returns | state.paths;
                let guard = self.terms.guard_of_inputs(inputs);
                self.terms.summary.latent.push(LatentRace {
                    guard,
                    streams,
                    expects_two_streams: state.streams.is_some_and(|it| machine.devices.are_separated(it)),
                    race: PredictedRace { needs, ..race.clone() },
                });
            }
            needs
        });
        needs.collect()
    }
}
