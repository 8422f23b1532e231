//! Holds a new operation against everything in flight, and gathers what a finding needs.

use inflight_report::Rule;

use crate::{
    api::{Kind, Memory, Work},
    fix::{What, indirection},
    flow::{
        Machine, ObjectId,
        value::{Form, Region, Value},
    },
    logic::Cond,
    order::{Access, Lane, Operation, Pending, Tracking},
    program::Ty,
    rules::{self, Race, Side},
    source::Span,
};

/// Two accesses with no order between them.
struct Conflict<'c> {
    rule: Rule,
    later: &'c Access,
    earlier: (&'c Pending, &'c Access),
    paths: Cond,
}

impl Machine<'_> {
    pub(in crate::flow) fn host_access(&mut self, region: &Region, writes: bool, span: Span) {
        if self.devices.is_buffer(region.buffer) && self.devices.memory(region.buffer) != Memory::Device {
            let accesses = super::operand::Operand::of(region.clone(), writes).accesses().collect();
            self.check(&Operation { site: self.site(span), work: Work::Host, lane: None, accesses });
        }
    }

    pub(super) fn check(&mut self, operation: &Operation) {
        if operation.work == Work::Free || !self.check_freed(operation) {
            self.check_races(operation);
        }
        if operation.work == Work::Mpi {
            operation.accesses.iter().for_each(|access| self.note_communicated(access, &operation.site));
        }
    }

    pub(super) fn check_races(&mut self, operation: &Operation) {
        let stream = operation.lane.filter(|_| !operation.is_request());
        let conflicts = self.conflicts(operation, stream);
        let Some(first) = conflicts.iter().min_by_key(|conflict| conflict.rule) else { return };
        let race = self.describe(operation, first, stream);
        let lanes: Vec<_> = conflicts
            .iter()
            .filter_map(|it| Some((it.earlier.0.operation.lane?, it.earlier.0.operation.is_request())))
            .collect();
        self.report(race);
        // One bug gives one finding: from here on, the missing wait counts as there.
        for (lane, is_request) in lanes {
            match stream.filter(|_| !is_request) {
                Some(stream) => self.timeline.wait(self.path, stream, lane),
                None => drop(self.timeline.sync(self.path, lane)),
            }
        }
    }

    fn report(&mut self, race: Race) {
        if !self.harvest.is_cut_short && !Cond::overflowed() {
            self.harvest.note_race(race);
        }
    }

    /// The latest first.
    fn conflicts<'c>(&'c self, operation: &'c Operation, stream: Option<Lane>) -> Vec<Conflict<'c>> {
        let mut conflicts = Vec::new();
        for pending in self.timeline.pending().iter().rev() {
            let pairs = operation
                .accesses
                .iter()
                .flat_map(|later| pending.operation.accesses.iter().map(move |earlier| (later, earlier)));
            for (later, earlier) in pairs.filter(|(a, b)| a.buffer == b.buffer && (a.writes || b.writes)) {
                let is_ordered = stream.map_or(Cond::NEVER, |stream| self.timeline.precedes(pending.number, stream));
                let paths = self.path & pending.live & !is_ordered & later.when & earlier.when;
                if paths.is_possible()
                    && paths.is_certain_within(self.path & pending.issued & self.devices.plausible)
                    && self.overlap((later, operation.work), (earlier, pending.operation.work), paths)
                    && self.symbols.has_witness(paths & self.devices.plausible)
                {
                    let rule = rules::classify(
                        (operation.work, later.writes),
                        (pending.operation.work, earlier.writes),
                        self.is_temporary(later),
                    );
                    conflicts.push(Conflict { rule, later, earlier: (pending, earlier), paths });
                }
            }
        }
        conflicts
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
        self.report(race);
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
        Race { nearest: self.nearest_wait(pending, stream, conflict.paths), ..race }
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
            nearest: None,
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
        found.next().flatten().or(given).or_else(|| found.flatten().next())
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
                (self.path & pending.live)
                    .implies(self.timeline.precedes(pending.number, lane))
                    .then_some(What::Event)?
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
