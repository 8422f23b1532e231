//! Puts work on streams, or into the NCCL group that is open.

use super::{Effects, Invocation, bracket::Bracket, operand::Operand, streams::Stream, waits::WaitKind};
use crate::{
    api::{Effect, Kind, Memory, Work},
    flow::{
        paths::Paths,
        value::{Form, Region, Value},
    },
    logic::Cond,
    observed::Loss,
    order::{Lane, Operation, SymbolicAccess, Tracking},
    program::Ty,
    source::Span,
};

/// NCCL queues the calls of a group at its end.
#[derive(Default)]
pub(super) struct Group {
    /// Each with whether it holds the guards of its calls.
    open: Vec<(Bracket, bool)>,
    work: Vec<(Cond, Operation)>,
    guards: Vec<(Cond, (Vec<Operand>, Stream))>,
}

impl Group {
    /// Whether the innermost one that is open holds guards.
    pub fn innermost(&self, paths: Cond) -> Option<bool> {
        self.open.iter().rfind(|group| group.0.is_open(paths)).map(|group| group.1)
    }

    fn begin(&mut self, paths: Cond, holds_guards: bool) {
        self.open.retain(|group| !group.0.is_over(paths));
        if self.open.is_empty() {
            *self = Self::default();
        }
        if !self.open.last_mut().is_some_and(|last| last.0.widen(paths)) {
            self.open.push((Bracket::on(paths), holds_guards));
        }
    }
}

impl Effects<'_, '_> {
    /// Checks work against what is in flight and queues it, between the waits and records of cudarc's tracking.
    pub(super) fn enqueue(&mut self, work: Work, stream: Option<Stream>, operands: &[Operand], span: Span) {
        let stream = stream.unwrap_or_else(|| {
            self.machine.lose(span, Loss::UnknownStream);
            self.plain_stream(Lane::Lost)
        });
        let accesses = operands.iter().flat_map(|operand| self.stream_accesses(operand)).collect();
        let operation = Operation { site: self.machine.site(span), work, lane: Some(stream.lane), accesses };
        if self.captures(&operation) {
            return self.machine.devices.unwritten.doubt();
        }
        for (paths, region, is_mutable) in tracked(operands) {
            self.await_events(self.machine.path & paths, region, is_mutable, stream.lane);
            if work == Work::Copy && !is_mutable && self.may_be_on_other_device(region, stream.context) {
                self.machine.lose(span, Loss::UnknownDevices);
            }
            self.other_context_home(region, stream.context)
                .into_iter()
                .for_each(|home| self.machine.timeline.wait(self.machine.path, stream.lane, home));
        }
        match self.machine.devices.group.innermost(self.machine.path).filter(|_| work == Work::Library) {
            None => self.issue(operation),
            Some(holds_guards) => {
                self.machine.devices.group.work.push((self.machine.path, operation));
                if holds_guards {
                    return self.machine.devices.group.guards.push((self.machine.path, (operands.to_vec(), stream)));
                }
            }
        }
        self.release_guards(operands, stream, work == Work::Kernel);
    }

    fn stream_accesses(&mut self, operand: &Operand) -> Vec<SymbolicAccess> {
        let tracking = match operand.regions.first() {
            Some((_, region)) if !matches!(region.form, Form::Owner | Form::View) => Tracking::Untracked,
            Some((_, region)) if !self.machine.path.implies(self.is_tracked(region)) => Tracking::Off,
            _ if operand.writes.is_possible() && !operand.is_mutable => Tracking::AsRead,
            _ => Tracking::On,
        };
        operand.regions.iter().for_each(|(_, region)| _ = self.buffer(region.buffer, Memory::Device));
        operand.accesses().map(|access| SymbolicAccess { tracking, ..access }).collect()
    }

    fn release_guards(&mut self, operands: &[Operand], stream: Stream, is_launch: bool) {
        for (paths, region, is_mutable) in tracked(operands) {
            let lane = self.other_context_home(region, stream.context).filter(|_| !is_mutable).unwrap_or(stream.lane);
            self.record_events(self.machine.path & paths, region, is_mutable, lane, is_launch);
        }
    }

    pub(super) fn issue(&mut self, operation: Operation) {
        let Some(lane) = operation.lane else { return };
        self.machine.timeline.enter(self.machine.path, lane);
        self.check(&operation);
        self.put_in_flight(lane, operation);
    }

    pub(in crate::flow) fn put_in_flight(&mut self, lane: Lane, operation: Operation) {
        self.machine.budget.spend(self.machine.timeline.pending().len() / 16);
        if let Some(forgotten) = self.machine.timeline.push(self.machine.path, lane, operation) {
            self.machine.lose(forgotten.site.outermost(), Loss::ManyInFlight);
        }
    }

    pub(super) fn queue_effect(&mut self, effect: Effect, call: &mut Invocation) -> Option<Value> {
        match effect {
            Effect::Queue(work) => {
                self.machine.observed.count(work, call.span, self.followed(&call.operands));
                self.enqueue(work, call.stream, &call.operands, call.span);
            }
            Effect::ScalarResult => {
                let result =
                    call.operands.iter().filter(|operand| operand.is_mutable).flat_map(|operand| &operand.regions);
                if result.into_iter().all(|(_, region)| self.machine.devices.memory(region.buffer) != Memory::Device) {
                    self.sync_stream(call.stream, WaitKind::Download, call.span);
                }
            }
            Effect::BeginCapture => self.begin_capture(call),
            Effect::EndCapture => return Some(self.end_capture(call)),
            Effect::Replay => self.replay(call),
            Effect::GroupStart => {
                self.machine.devices.group.begin(self.machine.path, call.on.is_some());
                let (group, stream) = (
                    call.on.as_ref().map(|_| self.machine.new_object(Ty::api(Kind::Group)))?,
                    self.stream_value(call.stream),
                );
                self.bind_stream(group, stream);
                return Some(group.into());
            }
            Effect::GroupDiscard => {
                take_on(self.machine.path, &mut self.machine.devices.group.work);
                self.end_group();
            }
            _ => self.end_group(),
        }
        None
    }

    pub(super) fn end_group(&mut self) {
        let (ending, devices) = (self.machine.path, &mut self.machine.devices);
        match devices.group.open.iter_mut().rfind(|group| group.0.can_close(ending)) {
            Some(group) => group.0.close(ending),
            None => devices.closes_outer_scope = true,
        }
        if !devices.is_in_group(ending) {
            let work = take_on(ending, &mut devices.group.work);
            let mut lanes: Vec<_> = work.iter().filter_map(|(_, operation)| operation.lane).collect();
            lanes.dedup();
            self.join_lanes(&lanes);
            for (paths, mut operation) in work {
                // The borrow of a slice has ended with its call.
                let buffers = &self.machine.devices.buffers;
                let is_freed = |buffer| buffers.get(&buffer).is_some_and(|it| !it.frees.is_empty());
                let freed = operation.accesses.iter_mut().filter(|access| is_freed(access.buffer));
                freed.for_each(|access| access.tracking = Tracking::Untracked);
                self.only_on(paths, |this| this.issue(operation));
                self.join_lanes(&lanes);
            }
        }
        for (paths, (operands, stream)) in take_on(ending, &mut self.machine.devices.group.guards) {
            self.only_on(paths, |this| this.release_guards(&operands, stream, false));
        }
    }

    fn join_lanes(&mut self, lanes: &[Lane]) {
        for (a, b) in lanes.iter().flat_map(|a| lanes.iter().map(move |b| (*a, *b))).filter(|(a, b)| a != b) {
            self.machine.timeline.wait(self.machine.path, a, b);
        }
    }

    /// How many operands there are, and how many of them could be traced.
    pub(super) fn followed(&self, operands: &[Operand]) -> (usize, usize) {
        let is_known = |region: &Region| {
            !self.machine.symbols.is_guess(self.machine.heap[region.buffer].symbol)
                || self.machine.heap[region.buffer].ty != Ty::Unknown
        };
        let is_plain =
            |value: &Value| matches!(self.machine.peeled(value), Value::Int(_) | Value::Bool(_) | Value::Record(_));
        let is_followed =
            |it: &&Operand| it.regions.first().map_or_else(|| is_plain(&it.value), |(_, region)| is_known(region));
        (operands.len(), operands.iter().filter(is_followed).count())
    }
}

/// Those that are there on `paths`. They stay for the others.
fn take_on<T: Clone>(paths: Cond, all: &mut Vec<(Cond, T)>) -> Vec<(Cond, T)> {
    let taken = all.iter().filter(|it| it.0.meets(paths)).cloned().collect();
    all.iter_mut().for_each(|it| it.0 &= !paths);
    all.retain(|it| it.0.is_possible());
    taken
}

/// The regions that are passed as cudarc's own types, each with whether it is passed mutably.
fn tracked(operands: &[Operand]) -> impl Iterator<Item = (Cond, &Region, bool)> {
    let all = operands
        .iter()
        .flat_map(|operand| operand.regions.iter().map(|(paths, region)| (*paths, region, operand.is_mutable)));
    all.filter(|(_, region, _)| matches!(region.form, Form::Owner | Form::View))
}
