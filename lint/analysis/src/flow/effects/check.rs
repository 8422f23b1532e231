//! Holds a new operation against everything in flight, and gathers what a finding needs.

use inflight_report::Rule;

use crate::{
    api::{Kind, Memory, Work},
    fix::{What, indirection},
    flow::{
        Machine, ObjectId,
        inputs::Root,
        value::{Form, Region, Value},
    },
    logic::{Cond, fingerprint},
    observed::{Assumption, Needs, Race, Side},
    order::{Access, Lane, Operation, Pending, Site, Tracking},
    program::Ty,
    rules,
    source::Span,
};

/// Two accesses with no order between them.
struct Conflict<'c> {
    rule: Rule,
    later: &'c Access,
    earlier: (&'c Pending, &'c Access),
    paths: Cond,
    /// The missing wait that would order the two.
    follows: Option<usize>,
}

/// What is known of a race that only means something inside its analysis.
pub(in crate::flow) struct RaceState {
    pub paths: Cond,
    pub streams: Option<[Lane; 2]>,
}

/// The wait that a race lacks.
pub(super) struct MissingWait {
    /// The stream that should have waited, or the host.
    waiter: Lane,
    paths: Cond,
    awaited: Vec<Lane>,
    /// The operations that it would have ordered.
    covered: Vec<u32>,
    race: (Rule, ObjectId, u64),
}

impl Machine<'_> {
    pub(in crate::flow) fn host_access(&mut self, region: &Region, writes: bool, span: Span) {
        if self.devices.is_buffer(region.buffer) && self.devices.memory(region.buffer) != Memory::Device {
            let accesses = super::operand::Operand::of(region.clone(), writes).accesses().collect();
            self.check(&Operation { site: self.site(span), work: Work::Host, lane: None, accesses });
        }
    }

    pub(super) fn check(&mut self, operation: &Operation) {
        self.check_after(operation, &[]);
    }

    /// The same for an operation that a callee has ordered after these lanes.
    pub(in crate::flow) fn check_after(&mut self, operation: &Operation, after: &[Lane]) {
        self.note_exposure(operation, after);
        if operation.work == Work::Free || !self.check_freed(operation) {
            self.check_races(operation, after);
        }
        if operation.work == Work::Mpi {
            operation.accesses.iter().for_each(|access| self.note_communicated(access, &operation.site));
        }
    }

    pub(super) fn check_races(&mut self, operation: &Operation, after: &[Lane]) {
        let stream = operation.lane.filter(|_| !operation.is_request());
        let conflicts = self.conflicts(operation, stream, after);
        let Some(first) = conflicts.iter().min_by_key(|conflict| (conflict.follows.is_some(), conflict.rule)) else {
            return;
        };
        let (earlier, key) = (&first.earlier.0.operation, identity(&operation.site, &first.earlier.0.operation.site));
        let state = RaceState {
            paths: first.paths,
            streams: stream.zip(earlier.lane.filter(|_| !earlier.is_request())).map(Into::into),
        };
        let race = (!self.devices.reported.contains_key(&key)).then(|| self.describe(operation, first, stream));
        let mut awaited: Vec<_> =
            conflicts.iter().filter(|it| it.follows.is_none()).filter_map(|it| it.earlier.0.operation.lane).collect();
        awaited.dedup();
        let (rule, buffer) = (first.rule, first.later.buffer);
        race.into_iter().zip([state]).for_each(|(race, state)| self.report(key, race, state));
        if !awaited.is_empty() {
            let is_covered = |it: &&Pending| awaited.iter().any(|lane| self.timeline.precedes(it, *lane).is_possible());
            let covered = self.timeline.pending().iter().filter(is_covered).map(|it| it.number).collect();
            let (waiter, race) = (stream.unwrap_or(Lane::Host), (rule, buffer, self.devices.reported[&key]));
            self.timeline.mark(self.path, waiter, Lane::Missing(self.devices.missing_waits.len() as u32));
            self.devices.missing_waits.push(MissingWait { waiter, paths: self.path, awaited, covered, race });
        }
    }

    /// Takes the waits that the races lack to be there, so that callers are not blamed for them.
    pub(in crate::flow) fn assume_missing_waits(&mut self) {
        for MissingWait { waiter, paths, awaited, covered, .. } in std::mem::take(&mut self.devices.missing_waits) {
            match waiter {
                Lane::Host => {
                    _ = self.timeline.settle(|it| if covered.contains(&it.number) { paths } else { Cond::NEVER })
                }
                stream => awaited.into_iter().for_each(|lane| self.timeline.wait(paths, stream, lane)),
            }
        }
    }

    fn report(&mut self, key: u64, mut race: Race, state: RaceState) {
        let cause = race.place_of_wait();
        if self.devices.reported.insert(key, cause).is_none() && !self.is_too_large && !Cond::overflowed() {
            race.causes.push(cause);
            self.observed.races.push(race);
            self.devices.race_states.push(state);
        }
    }

    /// A race that a callee has with the arguments of this call.
    pub(in crate::flow) fn report_from_callee(&mut self, race: &Race, paths: Cond, streams: Option<[Lane; 2]>) {
        let (mut race, calls) = (race.clone(), self.chain.as_ref().map(|site| site.chain()).unwrap_or_default());
        [&mut race.later, &mut race.earlier].into_iter().for_each(|side| side.chain.extend(&calls));
        if self.is_feasible(paths) {
            self.report(fingerprint((&race.later.chain, &race.earlier.chain)), race, RaceState { paths, streams });
        }
    }

    /// A race between the first accesses of two operations, one of which the callers are taken to make.
    pub(super) fn report_assumed(
        &mut self,
        later: &Operation,
        earlier: &Operation,
        paths: Cond,
        assumption: Assumption,
    ) {
        let first = self.side(earlier, &earlier.accesses[0], &[]);
        let race = self.race(Rule::CrossStreamRace, later, &later.accesses[0], first, None);
        let race = Race { assumption: Some(assumption), ..race };
        self.report(identity(&later.site, &earlier.site), race, RaceState { paths, streams: None });
    }

    /// The latest first.
    fn conflicts<'c>(&'c self, operation: &'c Operation, stream: Option<Lane>, after: &[Lane]) -> Vec<Conflict<'c>> {
        let mut conflicts = Vec::new();
        let is_related = |it: &&Pending| self.devices.first_unrelated.is_none_or(|first| it.number < first);
        for pending in self.timeline.pending().iter().rev().filter(is_related) {
            let pairs = operation
                .accesses
                .iter()
                .flat_map(|later| pending.operation.accesses.iter().map(move |earlier| (later, earlier)));
            for (later, earlier) in pairs.filter(|(a, b)| a.buffer == b.buffer && (a.writes || b.writes)) {
                let is_ordered = stream.iter().chain(after).fold(Cond::NEVER, |any, lane| match lane {
                    _ if any == Cond::ALWAYS => any,
                    Lane::Device | Lane::Requests => {
                        any | (pending.operation.is_request() == (*lane == Lane::Requests)).into()
                    }
                    _ => any | self.timeline.precedes(pending, *lane),
                });
                let paths = !is_ordered & self.path & pending.live & later.when & earlier.when;
                if !paths.is_possible() {
                    continue;
                }
                let kinds = ((operation.work, later.writes), (pending.operation.work, earlier.writes));
                let (rule, follows) = (
                    rules::classify(kinds.0, kinds.1, self.is_temporary(later)),
                    self.missing_wait_for(pending, stream, paths),
                );
                let is_repeat = follows.is_some_and(|at| {
                    let (known, buffer, _) = self.devices.missing_waits[at].race;
                    buffer == later.buffer && (known == rule || self.devices.missing_waits[at].waiter == Lane::Host)
                });
                if !is_repeat
                    && paths.is_certain_within(self.path & pending.issued & self.devices.plausible)
                    && self.overlap((later, operation.work), (earlier, pending.operation.work), paths)
                    && self.is_feasible(paths)
                {
                    conflicts.push(Conflict { rule, later, earlier: (pending, earlier), paths, follows });
                }
            }
        }
        conflicts
    }

    fn is_feasible(&self, paths: Cond) -> bool {
        let paths = self.without_failures(paths & self.devices.plausible);
        paths.is_possible() && self.symbols.has_witness(paths)
    }

    /// The first of the missing waits that would put `pending` before what follows on `stream`, or on the host.
    fn missing_wait_for(&self, pending: &Pending, stream: Option<Lane>, paths: Cond) -> Option<usize> {
        let awaited = stream.into_iter().chain([Lane::Host]).flat_map(|lane| self.timeline.awaited_by(lane));
        let missing = awaited.filter_map(|(lane, on)| match lane {
            Lane::Missing(at) if (on & paths).is_possible() => Some(at as usize),
            _ => None,
        });
        missing
            .filter(|&at| self.devices.missing_waits.get(at).is_some_and(|it| it.covered.contains(&pending.number)))
            .min()
    }

    /// Whether a buffer was allocated for this very use, with no wait since.
    fn is_temporary(&self, access: &Access) -> bool {
        let Some(buffer) = self.devices.buffers.get(&access.buffer) else { return false };
        buffer.memory == Memory::Device
            && !(buffer.is_communicated & self.path).is_possible()
            && buffer
                .birth
                .as_ref()
                .is_some_and(|birth| birth.pass == self.loops.pass() && !self.has_waited_since(birth.time))
    }

    /// Returns whether the operation uses freed memory.
    fn check_freed(&mut self, operation: &Operation) -> bool {
        let is_freed = |access: &Access, free: &(Cond, _)| (access.when & free.0).is_certain_within(self.path);
        let found = operation.accesses.iter().filter(|_| !self.threads.is_out_of_order).find_map(|access| {
            Some((
                access,
                self.devices.buffers.get(&access.buffer)?.frees.iter().find(|free| is_freed(access, free))?.1.clone(),
            ))
        });
        let Some((access, site)) = found else { return false };
        let freed = Operation { site, work: Work::Free, lane: None, accesses: Vec::new() };
        let earlier = Side { argument: None, tracking: Tracking::Untracked, ..self.side(&freed, access, &[]) };
        let race = self.race(Rule::FreedInFlight, operation, access, earlier, None);
        self.report(identity(&operation.site, &freed.site), race, RaceState { paths: self.path, streams: None });
        self.buffer(access.buffer, Memory::Device).frees.clear();
        true
    }

    fn describe(&self, operation: &Operation, conflict: &Conflict, stream: Option<Lane>) -> Race {
        let (pending, earlier) = conflict.earlier;
        let race = self.race(
            conflict.rule,
            operation,
            conflict.later,
            self.side(&pending.operation, earlier, &pending.operation.site.chain()),
            Some(pending),
        );
        let streams = [stream, pending.operation.lane].map(|lane| self.outsider(lane?));
        let is_legacy = [stream, pending.operation.lane].map(|lane| matches!(lane, Some(Lane::Legacy(_))));
        let redirects = streams.iter().enumerate().filter_map(|(side, it)| Some(fingerprint((side, (*it)?.redirect?))));
        // A call that takes no stream is at fault itself, whatever it races with.
        let calls = [operation, &pending.operation].into_iter().zip(is_legacy).filter(|it| it.1 && stream.is_some());
        let streamless =
            calls.filter(|it| it.0.site.caller.is_some() && self.devices.takes_no_stream.contains(&it.0.site.span));
        let earlier_race = conflict.follows.map(|at| self.devices.missing_waits[at].race.2);
        let is_assumed = is_legacy.contains(&true) && streams.iter().flatten().any(|it| it.is_assumed_created);
        let is_pageable = race.memory == Memory::Host && pending.operation.work == Work::Copy;
        let shared = race.declaration.as_ref().map(|variable| fingerprint(&variable.name));
        Race {
            nearest: self.nearest_wait(pending, stream, conflict.paths),
            causes: redirects
                .chain(streamless.map(|it| fingerprint(it.0.site.span)))
                .chain(earlier_race)
                .chain(shared)
                .collect(),
            is_consequence: earlier_race.is_some(),
            assumption: is_assumed
                .then_some(Assumption::CreatedStream)
                .or(is_pageable.then_some(Assumption::PageableDownload)),
            ..race
        }
    }

    fn race(
        &self,
        rule: Rule,
        operation: &Operation,
        access: &Access,
        earlier: Side,
        pending: Option<&Pending>,
    ) -> Race {
        let buffer = self.devices.buffers.get(&access.buffer);
        Race {
            rule,
            later: self.side(operation, access, &earlier.chain),
            buffer: self.buffer_name(access.buffer, &earlier.chain),
            earlier,
            memory: self.devices.memory(access.buffer),
            allocation: buffer.and_then(|buffer| Some(buffer.birth.as_ref()?.site.chain())).unwrap_or_default(),
            declaration: self.heap[access.buffer].path.and_then(|path| match self.inputs[path].root {
                Root::CStatic(at) => Some(self.devices.c_statics[at].0.clone()),
                _ => None,
            }),
            nearest: None,
            causes: Vec::new(),
            is_consequence: false,
            needs: Needs::Nothing,
            assumption: None,
            is_capturing: self.devices.capture.is_some(),
            frames: self.clues(operation, access.buffer, pending),
        }
    }

    fn side(&self, operation: &Operation, access: &Access, earlier: &[Span]) -> Side {
        let lane = operation.lane.filter(|_| !operation.is_request());
        let stream = lane.and_then(|lane| {
            self.find_name(earlier, |value| {
                matches!(self.stream_kind(value, lane), Some(Kind::Stream | Kind::Device | Kind::Raw))
            })
            .or_else(|| if let Lane::Of(symbol) = lane { self.input_name(self.inputs.of(symbol)) } else { None })
        });
        Side {
            chain: operation.site.chain(),
            work: operation.work,
            writes: access.writes,
            is_queued: lane.is_some(),
            is_default_stream: matches!(lane, Some(Lane::Legacy(_))),
            stream,
            name: match operation.work {
                Work::Library | Work::Mpi => self.callee_at(operation.site.span),
                _ => access.kernel.as_ref().and_then(|kernel| kernel.launch.name.clone()),
            },
            argument: access.argument,
            tracking: access.tracking,
        }
    }

    /// The name of the function or method that a call begins with.
    fn callee_at(&self, call: Span) -> Option<crate::syntax::Name> {
        let file = self.program.sources.file(call.file);
        let path = file.text.get(call.range())?.split(['(', '<']).next()?;
        path.rsplit("::").find(|word| !word.is_empty()).map(Into::into)
    }

    /// As what a value holds the stream of `lane`.
    fn stream_kind(&self, value: &Value, lane: Lane) -> Option<Kind> {
        let Value::Object(object) = value else { return None };
        let (Ty::Api(kind, _), stream) =
            (&self.heap[*object].ty, self.devices.streams.get(&self.heap[*object].symbol)?)
        else {
            return None;
        };
        (stream.lane == lane).then_some(*kind)
    }

    /// The frames to take names from: first the innermost that both accesses share, since a wait belongs there.
    fn naming_order(&self, earlier: &[Span]) -> Vec<usize> {
        let shared =
            (2..self.frames.len()).take_while(|&at| earlier.contains(&self.frames[at].call)).last().unwrap_or(1);
        (1..=shared).rev().chain(shared + 1..self.frames.len()).filter(|&at| at < self.frames.len()).collect()
    }

    /// The plainest name of a value that passes `test`, in the first frame that has one.
    fn find_name(&self, earlier: &[Span], test: impl Fn(&Value) -> bool) -> Option<String> {
        let mut frames = self.naming_order(earlier).into_iter();
        frames.find_map(|frame| {
            let names = self.names_in(frame).into_iter().filter(|(_, value)| test(value));
            names.map(|(name, _)| name).min_by_key(|name| indirection(name))
        })
    }

    /// The name of the slice itself comes before that of a view, and that before the name of a pointer.
    pub(super) fn buffer_name(&self, buffer: ObjectId, earlier: &[Span]) -> Option<String> {
        let is = |value: &Value, forms: &[Form]| match value {
            Value::Memory(region) => region.buffer == buffer && forms.contains(&region.form),
            Value::Object(object) => *object == buffer,
            _ => false,
        };
        let forms: [&[Form]; 3] = [&[Form::Owner], &[Form::View, Form::Slice], &[Form::Pointer, Form::Address]];
        let given = self.devices.names.get(&buffer).map(ToString::to_string);
        let mut found = forms.into_iter().map(|forms| self.find_name(earlier, |value| is(value, forms)));
        found
            .next()
            .flatten()
            .or(given)
            .or_else(|| found.flatten().next())
            .or_else(|| self.input_name(self.heap[buffer].path))
    }

    fn input_name(&self, path: Option<crate::flow::inputs::PathId>) -> Option<String> {
        self.inputs.spell(path?, self.function, self.program)
    }

    /// For each frame, innermost first, its place and the names that a fix could use there.
    fn clues(
        &self,
        operation: &Operation,
        buffer: ObjectId,
        pending: Option<&Pending>,
    ) -> Vec<(Span, Vec<(String, What)>)> {
        let frames = (1..self.frames.len()).rev().map(|at| {
            let inner = self.frames.get(at + 1).map_or(operation.site.span, |inner| inner.call);
            let names = self
                .names_in(at)
                .into_iter()
                .filter_map(|(name, value)| Some((name, self.meaning(&value, operation, buffer, pending)?)));
            (self.frames[at].expansion.unwrap_or(inner), names.collect())
        });
        frames.collect()
    }

    fn meaning(
        &self,
        value: &Value,
        operation: &Operation,
        buffer: ObjectId,
        pending: Option<&Pending>,
    ) -> Option<What> {
        let of = |lane: Option<Lane>| self.stream_kind(value, lane?);
        let (earlier, is_new) = (of(pending.and_then(|it| it.operation.lane)), self.devices.release.tracks());
        Some(match (value, self.type_of(value)) {
            (_, Ty::Api(Kind::Context | Kind::Device, _)) => What::Context,
            _ if earlier == Some(Kind::Stream) && is_new => What::EarlierStream,
            _ if earlier == Some(Kind::Raw) => What::RawEarlierStream,
            _ if of(operation.lane) == Some(Kind::Stream) && is_new => What::LaterStream,
            (Value::Object(event), Ty::Api(Kind::Event, _)) => {
                let (pending, lane) = (pending?, Lane::Of(self.heap[*event].symbol));
                (self.path & pending.live).implies(self.timeline.precedes(pending, lane)).then_some(What::Event)?
            }
            (Value::Memory(region), Ty::Api(Kind::Slice, _)) if region.buffer == buffer => What::Buffer,
            (Value::Object(object), Ty::Api(Kind::Slice, _)) if *object == buffer => What::Buffer,
            _ => return None,
        })
    }

    /// Remembers the last variable that a buffer was put in, for when none is left.
    pub(in crate::flow) fn name_buffer(&mut self, value: &Value, slot: crate::ir::Slot) {
        if let Value::Memory(region) = value
            && region.form == Form::Owner
        {
            let name = self.frame().names[slot].clone();
            self.devices.names.insert(region.buffer, name);
        }
    }
}

fn identity(later: &Site, earlier: &Site) -> u64 {
    fingerprint((&later.chain(), &earlier.chain()))
}
