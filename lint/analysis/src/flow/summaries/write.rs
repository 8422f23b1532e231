//! Reads a function's summary off the state in which its analysis ends.
//!
//! Where it must choose, it leaves accesses out and puts waits in, so that a summary causes no false alarm.

use std::{rc::Rc, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::terms::Terms;
use crate::{
    api::{Kind, Work},
    facts::HOME,
    flow::{
        CellId, Machine,
        heap::Key,
        inputs::{PathId, Root},
        value::{Form, Value},
    },
    logic::{Cond, Question, Symbol},
    observed::{Loss, Needs, PredictedRace},
    order::{AccessLength, Lane, ObjectId, Operation, Pending, QueuedKernel, SymbolicAccess, TracedSpan},
    program::Ty,
    source::Span,
    summary::{
        Dropped, Guard, HostWait, KernelCall, LatentRace, Link, LinkKind, Party, Size, Store, StoreKind, Summary, Term,
        TermId, Use,
    },
};

/// How many accesses on one lane a summary keeps, both of the exposed ones and of those in flight.
const MAX_USES: usize = 96;
const MAX_STORES: usize = 48;
const MAX_LATENT: usize = 16;
/// How many fields deep the result and the stores are searched for buffers and streams, and how many values in all.
const MAX_DEPTH: usize = 6;
const MAX_OUTPUTS: usize = 600;

struct Writer<'m, 'p> {
    terms: Terms<'m, 'p>,
    /// Where the function hands out the buffers and streams that it has made.
    buffers: FxHashMap<ObjectId, Output>,
    streams: FxHashMap<Symbol, Output>,
    outputs: usize,
    /// What was written for each operation, which its accesses share.
    chains: FxHashMap<*const TracedSpan, Arc<[Span]>>,
    launches: FxHashMap<*const QueuedKernel, usize>,
    /// What [`Self::awaited`] has said.
    awaited: FxHashMap<Lane, Option<Party>>,
    /// The first access that there was no room for.
    left_out: Option<Span>,
}

/// The result or a store, and the fields that lead on from it.
type Output = (Term, Vec<(Key, Ty)>);

/// `returns` are the paths on which the function gives `result` and no error.
pub(in crate::flow) fn summarize(machine: &mut Machine, result: &Value, returns: Cond) -> Summary {
    machine.effects().assume_missing_waits();
    machine.path = returns;
    let (terms, (buffers, streams, chains, launches, awaited)) = (Terms::new(machine, returns), Default::default());
    let mut writer = Writer { terms, buffers, streams, chains, launches, awaited, outputs: 0, left_out: None };
    writer.output(result, &mut (Term::Result, Vec::new()), true);
    writer.stores();
    writer.drops();
    writer.exposed();
    writer.waits();
    writer.in_flight();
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
    fn term_of(&mut self, (root, steps): &Output) -> TermId {
        let root = self.terms.add(root.clone());
        steps.iter().fold(root, |base, (key, ty)| {
            let term = match key {
                Key::Field(name) => Term::Field(base, *name, *ty),
                Key::Index(index) => Term::Element(base, self.terms.number(index), *ty),
            };
            self.terms.add(term)
        })
    }

    /// Searches a value that the caller gets, which stands at `place`.
    fn output(&mut self, value: &Value, place: &mut Output, is_owned: bool) {
        let machine = self.terms.machine;
        self.outputs += 1;
        if place.1.len() > MAX_DEPTH || self.outputs > MAX_OUTPUTS {
            return;
        }
        let mut descend = |this: &mut Self, key: Key, ty: Ty, cell: CellId| {
            place.1.push((key, ty));
            this.output(&machine.get(cell), place, is_owned);
            place.1.pop();
        };
        let kind = if is_owned { LinkKind::Moved } else { LinkKind::Shared };
        match machine.narrowed(value) {
            Value::Ref(cell, _) | Value::Shared(cell) => self.output(&machine.get(cell), place, false),
            Value::Choice(several) => {
                let mut full = several.iter().filter(|it| !matches!(&it.1, Value::Record(it) if it.is("None")));
                if let (Some(only), None) = (full.next(), full.next()) {
                    self.output(&only.1, place, is_owned);
                }
            }
            Value::Record(lock) if lock.is("Lock") => self.output(&machine.get(lock.fields[0].1), place, is_owned),
            Value::Record(record) => {
                for (name, cell) in &record.fields {
                    let declared =
                        record.shape.adt.and_then(|it| machine.program.field_type(it, &[], &record.shape.name, name));
                    descend(self, Key::Field(record.shape.field_key(name)), declared.unwrap_or_default(), *cell);
                }
            }
            Value::Memory(region) if region.start.as_constant() == Some(0) => {
                let (is_pointer, is_mutable) = (region.form == Form::Pointer, region.is_mutable);
                let kind = match region.form {
                    Form::Pointer | Form::Address => LinkKind::Address { is_pointer, is_mutable },
                    Form::Owner => kind,
                    Form::View | Form::Slice => LinkKind::Shared,
                };
                self.handed_out(region.buffer, place, kind);
                if region.form == Form::Owner && machine.heap[region.buffer].path.is_none() {
                    self.home(region.buffer, place);
                }
            }
            Value::Object(object) if machine.is_used_by_api(object) => self.handed_out(object, place, kind),
            Value::Object(object) if machine.inputs.is_input(machine.heap[object].path) => {
                let matters = machine.world.facts.may_hold_handles(&machine.heap[object].ty);
                matters.then(|| self.handed_out(object, place, kind));
            }
            Value::Object(object) => {
                for (key, cell) in &machine.heap[object].parts {
                    descend(
                        self,
                        key.clone(),
                        machine.heap[*cell].path.map(|it| machine.inputs[it.0].ty).unwrap_or_default(),
                        *cell,
                    );
                }
            }
            _ => {}
        }
    }

    fn handed_out(&mut self, object: ObjectId, place: &Output, kind: LinkKind) {
        let it = &self.terms.machine.heap[object];
        match it.path.and_then(|path| self.terms.path(path)) {
            Some(input) => {
                let link = Link { place: self.term_of(place), input, kind };
                self.terms.summary.links.push(link);
            }
            None if self.terms.machine.devices.is_buffer(object) => {
                _ = self.buffers.entry(object).or_insert(place.clone())
            }
            None => _ = self.streams.entry(it.symbol).or_insert(place.clone()),
        }
    }

    /// A new slice belongs to the stream that it was allocated on, and is freed there.
    fn home(&mut self, slice: ObjectId, place: &Output) {
        let machine = self.terms.machine;
        let Some(Value::Object(stream)) = machine.devices.home(slice).map(|home| machine.peeled(home)) else { return };
        if let Some(input) = machine.heap[stream].path.and_then(|path| self.terms.path(path)) {
            let slice = self.term_of(place);
            let place = self.terms.add(Term::Field(slice, HOME.into(), Ty::Unknown));
            self.terms.summary.links.push(Link { place, input, kind: LinkKind::Shared });
        }
    }

    fn stores(&mut self) {
        let machine = self.terms.machine;
        let cells = machine.heap.changed_cells.iter().filter_map(|(cell, first)| {
            let ((path, kind), last) = (machine.heap[*cell].path?, machine.get(*cell));
            let mut changes = last.alternatives().map(|it| it.1).filter(|value| !value.is_same(first)).peekable();
            changes.peek()?;
            let is_cleared = changes.all(|value| matches!(value, Value::Record(it) if it.is("None")))
                && (!matches!(last, Value::Choice(_)) || matches!(machine.inputs[path].root, Root::Static(_)));
            Some(((path, if is_cleared { StoreKind::Cleared } else { kind }), Some(*cell)))
        });
        let lists = machine.heap.changed_lists.iter().map(|&path| ((path, StoreKind::Elements), None));
        for ((path, kind), cell) in cells.chain(lists).filter(|it| machine.inputs.is_input(Some(it.0.0))) {
            let is_exact = self.terms.summary.stores.len() < MAX_STORES && !machine.inputs.has_element(path);
            let (exact, widest) = (is_exact.then(|| self.terms.path(path)).flatten(), self.outermost(path));
            let Some(place) = exact.or_else(|| self.terms.widened(widest)) else { continue };
            let kind = if exact.is_some() { kind } else { StoreKind::Elements };
            let is_own_copy =
                kind == StoreKind::Replaced && matches!(self.terms.summary.terms[place], Term::Parameter(_));
            if is_own_copy || self.terms.summary.stores.iter().any(|it| (it.place, it.kind) == (place, kind)) {
                continue;
            }
            self.terms.summary.stores.push(Store { place, kind });
            if let Some(cell) = cell.filter(|_| exact.is_some()) {
                self.output(&machine.get(cell), &mut (Term::Stored(place), Vec::new()), true);
            }
        }
    }

    /// A caller takes these buffers for freed, so the inputs alone must tell when they are.
    fn drops(&mut self) {
        let (machine, returns) = (self.terms.machine, self.terms.returns);
        for &(path, paths, span) in machine.heap.dropped.iter().take(MAX_STORES) {
            if let Some((guard, term)) = self.terms.exact_guard(paths & returns).zip(self.terms.path(path)) {
                self.terms.summary.drops.push(Dropped { guard, term, span });
            }
        }
    }

    /// The path itself, or its root once there are too many stores to list.
    fn outermost(&self, path: PathId) -> PathId {
        let inputs = &self.terms.machine.inputs;
        let steps = inputs.ancestors(path);
        steps.last().filter(|_| self.terms.summary.stores.len() >= MAX_STORES).unwrap_or(path)
    }

    /// A lane that work is queued on, or that is made to wait.
    fn party(&mut self, lane: Lane) -> Option<Party> {
        let machine = self.terms.machine;
        match lane {
            Lane::Legacy(device) => Some(Party::Legacy(device)),
            Lane::Windows => Some(Party::Windows),
            Lane::Device => Some(Party::AllStreams),
            Lane::Requests => Some(Party::AllRequests),
            Lane::Of(_) if machine.own_per_thread_lane() == Some(lane) => Some(Party::PerThread),
            Lane::Of(symbol) => match self.streams.get(&symbol).cloned() {
                Some(place) => {
                    let term = self.term_of(&place);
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
            let guard = if returns.implies(paths) {
                Guard::Always
            } else {
                let skips = self.terms.without_guesses(returns) & !self.terms.without_guesses(paths & returns);
                let skips = self.terms.on_inputs(machine.without_failures(skips));
                self.terms.guard_of_inputs(!skips)
            };
            let assumed = assumption.map(|at| machine.devices.assumptions[at].clone());
            self.terms.summary.waits.extend((guard != Guard::Never).then_some(HostWait { guard, party, assumed }));
        }
        let mut seen = FxHashSet::default();
        for waiter in machine.timeline.waiters().iter().copied() {
            let is_outside = waiter == Lane::Lost || machine.timeline.is_outside(waiter);
            let Some(party) = self.party(waiter).or(is_outside.then_some(Party::SomeStream)) else { continue };
            for (lane, _) in machine.timeline.awaited_by(waiter).filter(|it| it.1.meets(returns)) {
                let edge = self.awaited(lane).or_else(|| self.party(lane)).map(|other| (party, other));
                self.terms.summary.edges.extend(edge.filter(|edge| edge.0 != edge.1 && seen.insert(*edge)));
            }
        }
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

    fn in_flight(&mut self) {
        let (machine, returns, mut uses) = (self.terms.machine, self.terms.returns, Vec::<Use>::new());
        let mut seen = FxHashSet::default();
        for pending in machine.timeline.pending().iter().rev().filter(|it| it.live.meets(returns)) {
            let (operation, Some(lane)) = (&pending.operation, pending.operation.lane) else { continue };
            for access in &operation.accesses {
                let is_named = machine.heap[access.buffer].path.is_some_and(|path| self.terms.is_nameable(path));
                let key = (lane, access.buffer, access.writes, &access.start);
                if !is_named && !self.buffers.contains_key(&access.buffer) || seen.contains(&key) {
                    continue;
                }
                let on = self.party(lane).unwrap_or_else(|| match operation.is_request() {
                    true => Party::NewRequest {
                        number: pending.number,
                        is_abandoned: pending.live.implies(machine.devices.abandoned(pending)),
                    },
                    false => Party::SomeStream,
                });
                let (live, done) = (pending.live & access.when & returns, pending.issued & !pending.live & returns);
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
                }
            }
        }
        uses.reverse();
        self.terms.summary.in_flight = uses.into();
    }

    fn unwritten(&mut self) {
        let unwritten = &self.terms.machine.devices.unwritten;
        let places: Vec<_> =
            self.buffers.iter().filter(|it| unwritten.contains(*it.0)).map(|it| it.1.clone()).collect();
        self.terms.summary.unwritten = places.iter().map(|place| self.term_of(place)).collect();
    }

    fn access(
        &mut self,
        operation: &Operation,
        access: &SymbolicAccess,
        on: Option<Party>,
        guard: Guard,
    ) -> Option<Use> {
        let machine = self.terms.machine;
        let buffer = match self.buffers.get(&access.buffer).cloned() {
            Some(place) => self.term_of(&place),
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
