//! Puts a race in the program's own words: the names of its buffer and streams, and those that a fix could use.

use std::cell::OnceCell;

use inflight_report::Rule;

use super::names::Names;
use crate::{
    api::{Kind, Work},
    flow::{
        Machine, ObjectId,
        inputs::{PathId, Root},
        value::{Form, Value},
    },
    observed::{Needs, PredictedRace, Side, What, indirection},
    order::{Lane, Operation, Pending, SymbolicAccess},
    program::Ty,
    source::Span,
    syntax::Name,
};

pub(super) struct Namer<'m, 'p> {
    machine: &'m Machine<'p>,
    /// For each frame.
    names: Vec<OnceCell<Names>>,
}

impl<'m, 'p> Namer<'m, 'p> {
    pub fn new(machine: &'m Machine<'p>) -> Self {
        Self { machine, names: machine.frames.iter().map(|_| OnceCell::new()).collect() }
    }

    pub fn race(
        &self,
        rule: Rule,
        operation: &Operation,
        access: &SymbolicAccess,
        earlier: Side,
        pending: Option<&Pending>,
    ) -> PredictedRace {
        let buffer = self.machine.devices.buffers.get(&access.buffer);
        PredictedRace {
            rule,
            later: self.side(operation, access, &earlier.chain),
            buffer: self.buffer_name(access.buffer, &earlier.chain),
            earlier,
            memory: self.machine.devices.memory(access.buffer),
            uses_cudarc: self.machine.program.crates[self.machine.krate].uses_cudarc,
            allocation: buffer.and_then(|buffer| Some(buffer.birth.as_ref()?.site.chain())).unwrap_or_default(),
            declaration: self.machine.heap[access.buffer].path.and_then(|path| match self.machine.inputs[path].root {
                Root::CStatic(at) => Some(self.machine.devices.c_statics[at].0.clone()),
                _ => None,
            }),
            nearest: None,
            causes: Vec::new(),
            is_consequence: false,
            needs: Needs::Nothing,
            assumption: None,
            is_capturing: self.machine.devices.is_capturing(self.machine.path),
            frames: self.clues(operation, access.buffer, pending),
        }
    }

    pub fn side(&self, operation: &Operation, access: &SymbolicAccess, earlier: &[Span]) -> Side {
        let lane = operation.lane.filter(|_| !operation.is_request());
        let stream = lane.and_then(|lane| {
            self.find_name(earlier, |value| {
                matches!(self.stream_kind(value, lane), Some(Kind::Stream | Kind::Device | Kind::Raw))
            })
            .or_else(|| {
                if let Lane::Of(symbol) = lane { self.input_name(self.machine.inputs.of(symbol)) } else { None }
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
                _ => access.kernel.as_ref().and_then(|kernel| kernel.launch.name),
            },
            argument: access.argument,
            tracking: access.tracking,
        }
    }

    /// The name of the function or method that a call begins with.
    fn callee_at(&self, call: Span) -> Option<Name> {
        let file = self.machine.program.sources.file(call.file);
        let path = file.text.get(call.range())?.split(['(', '<']).next()?;
        path.rsplit("::").find(|word| word.starts_with(char::is_alphabetic)).map(Into::into)
    }

    /// As what a value holds the stream of `lane`.
    fn stream_kind(&self, value: &Value, lane: Lane) -> Option<Kind> {
        let Value::Object(object) = value else { return None };
        let (Ty::Api(kind, _), stream) =
            (&self.machine.heap[*object].ty, self.machine.devices.streams.get(&self.machine.heap[*object].symbol)?)
        else {
            return None;
        };
        (stream.lane == lane).then_some(*kind)
    }

    /// The frames to take names from: first the innermost that both accesses share, since a wait belongs there.
    fn naming_order(&self, earlier: &[Span]) -> Vec<usize> {
        let shared = (2..self.machine.frames.len())
            .take_while(|&at| earlier.contains(&self.machine.frames[at].call))
            .last()
            .unwrap_or(1);
        (1..=shared)
            .rev()
            .chain(shared + 1..self.machine.frames.len())
            .filter(|&at| at < self.machine.frames.len())
            .collect()
    }

    /// The plainest name of a value that passes `test`, in the first frame that has one.
    fn find_name(&self, earlier: &[Span], test: impl Fn(&Value) -> bool) -> Option<String> {
        let mut frames = self.naming_order(earlier).into_iter();
        frames.find_map(|frame| {
            let names = self.names_in(frame).matching(|value| test(value).then_some(()));
            names.map(|(name, _)| name).min_by_key(|name| indirection(name))
        })
    }

    /// The name of the slice itself comes before that of a view, and that before the name of a pointer.
    pub fn buffer_name(&self, buffer: ObjectId, earlier: &[Span]) -> Option<String> {
        let is = |value: &Value, forms: &[Form]| match value {
            Value::Memory(region) => region.buffer == buffer && forms.contains(&region.form),
            Value::Object(object) => *object == buffer,
            _ => false,
        };
        let forms: [&[Form]; 3] = [&[Form::Owner], &[Form::View, Form::Slice], &[Form::Pointer, Form::Address]];
        let given = self.machine.devices.names.get(&buffer).map(ToString::to_string);
        let mut found = forms.into_iter().map(|forms| self.find_name(earlier, |value| is(value, forms)));
        found
            .next()
            .flatten()
            .or(given)
            .or_else(|| found.flatten().next())
            .or_else(|| self.input_name(self.machine.heap[buffer].path))
    }

    fn input_name(&self, path: Option<PathId>) -> Option<String> {
        self.machine.inputs.spell(path?, self.machine.function, self.machine.program)
    }

    /// For each frame, innermost first, its place and the names that a fix could use there.
    fn clues(
        &self,
        operation: &Operation,
        buffer: ObjectId,
        pending: Option<&Pending>,
    ) -> Vec<(Span, Vec<(String, What)>)> {
        let frames = (1..self.machine.frames.len()).rev().map(|at| {
            let inner = self.machine.frames.get(at + 1).map_or(operation.site.span, |inner| inner.call);
            let names = self.names_in(at).matching(|value| self.meaning(value, operation, buffer, pending));
            (self.machine.frames[at].expansion.unwrap_or(inner), names.collect())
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
        if !matches!(value, Value::Object(_) | Value::Memory(_)) {
            return None;
        }
        let of = |lane: Option<Lane>| self.stream_kind(value, lane?);
        let (earlier, is_new) = (of(pending.and_then(|it| it.operation.lane)), self.machine.devices.release.tracks());
        Some(match (value, self.machine.type_of(value)) {
            (_, Ty::Api(Kind::Context | Kind::Device, _)) => What::Context,
            _ if earlier == Some(Kind::Stream) && is_new => What::EarlierStream,
            _ if earlier == Some(Kind::Raw) => What::RawEarlierStream,
            _ if of(operation.lane) == Some(Kind::Stream) && is_new => What::LaterStream,
            (Value::Object(event), Ty::Api(Kind::Event, _)) => {
                let (pending, lane) = (pending?, Lane::Of(self.machine.heap[*event].symbol));
                (self.machine.path & pending.live)
                    .implies(self.machine.timeline.precedes(pending, lane))
                    .then_some(What::Event)?
            }
            (Value::Memory(region), Ty::Api(Kind::Slice, _)) if region.buffer == buffer => What::Buffer,
            (Value::Object(object), Ty::Api(Kind::Slice, _)) if *object == buffer => What::Buffer,
            _ => return None,
        })
    }

    fn names_in(&self, frame: usize) -> &Names {
        self.names[frame].get_or_init(|| Names::of(self.machine, frame))
    }
}
