//! Contexts, streams and the handles that are bound to them.

use super::{Effects, Invocation, outsiders::Class};
use crate::{
    api::{Effect, Kind, Release},
    flow::{CellId, ObjectId, paths::Paths, value::Value},
    logic::{Cond, Symbol},
    order::Lane,
    program::Ty,
    source::Span,
};

pub(super) struct Context {
    pub ordinal: Option<i64>,
    /// The paths on which event tracking is enabled.
    pub is_enabled: Cond,
    /// Its created streams, each with the paths on which it is alive.
    pub created: Vec<(Lane, Cond)>,
    pub is_foreign: bool,
    /// Whether code that is out of sight may have created a stream in it.
    pub has_unseen_streams: bool,
}

impl Context {
    /// Tracking is taken to be on there unless the facts say otherwise, which orders more than off does.
    pub fn foreign(release: Release) -> Self {
        let is_enabled = release.tracks().into();
        Self { ordinal: None, is_enabled, created: Vec::new(), is_foreign: true, has_unseen_streams: true }
    }

    pub fn has_streams(&self) -> Cond {
        self.created.iter().fold(self.has_unseen_streams.into(), |any, created| any | created.1)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub lane: Lane,
    pub context: Symbol,
    pub object: Option<ObjectId>,
    /// The `Arc` that holds it.
    shared: Option<CellId>,
    /// The work stream of an old `CudaDevice`, which a fork of it joins when it is dropped.
    pub parent: Option<Lane>,
}

impl Effects<'_, '_> {
    /// Runs `action` with each stream that a value may be or be bound to.
    pub(super) fn with_stream(
        &mut self,
        value: Value,
        action: &mut dyn FnMut(&mut Self, Option<Stream>) -> Value,
    ) -> Value {
        self.each_target(value, &mut |this, _, value| match this.bound_stream(&value) {
            Some(bound) => this.each_target(bound, &mut |this, _, stream| {
                let stream = this.stream(&stream);
                action(this, stream)
            }),
            None => {
                let stream = this.stream(&value);
                action(this, stream)
            }
        })
    }

    pub(in crate::flow) fn bound_stream(&mut self, value: &Value) -> Option<Value> {
        let (Value::Object(object), Ty::Api(kind, _)) = (value, self.machine.type_of(value)) else {
            return match value {
                Value::Record(option) if option.is("Some") => Some(Value::Ref(option.field("0")?, false)),
                _ => self.home_of(value),
            };
        };
        let symbol = self.machine.heap[*object].symbol;
        if !self.machine.devices.bindings.contains_key(&symbol)
            && matches!(kind, Kind::Handle | Kind::Graph | Kind::Builder | Kind::Function)
        {
            let stream = self.foreign_stream(*object);
            self.machine.devices.bindings.insert(symbol, stream);
        }
        self.machine.devices.bindings.get(&symbol).map(|cell| Value::Ref(*cell, false)).or_else(|| self.home_of(value))
    }

    /// The stream that something foreign belongs to.
    pub(super) fn foreign_stream(&mut self, object: ObjectId) -> CellId {
        let kind = if self.machine.devices.release.tracks() { Kind::Stream } else { Kind::Device };
        self.machine.part(object, crate::facts::HOME.into(), &Ty::Shared(Ty::api(kind).into()))
    }

    pub(super) fn bind_stream(&mut self, handle: ObjectId, stream: Value) {
        let cell = self.machine.cell(stream);
        self.machine.devices.bindings.insert(self.machine.heap[handle].symbol, cell);
    }

    /// The stream that a value is, unless the lint has lost track of it.
    pub(super) fn stream(&mut self, value: &Value) -> Option<Stream> {
        let plain = self.plain_stream(Lane::Legacy(0));
        let plain = |lane| Stream { lane, ..plain };
        let object = match value {
            Value::Object(object) => *object,
            Value::Memory(pointer) => pointer.buffer,
            Value::Record(constant) if constant.shape.name.contains("PER_THREAD") => {
                return Some(plain(self.per_thread_lane()));
            }
            Value::Record(constant) if constant.is("None") || constant.shape.name.contains("LEGACY") => {
                return Some(plain(Lane::Legacy(0)));
            }
            _ if value.as_constant()? == 2 => return Some(plain(self.per_thread_lane())),
            _ => return Some(plain(Lane::Legacy(0))),
        };
        let symbol = self.machine.heap[object].symbol;
        if let Some(&known) = self.machine.devices.streams.get(&symbol) {
            let is_per_thread = known.lane == Lane::PerThread;
            return Some(if is_per_thread { Stream { lane: self.per_thread_lane(), ..known } } else { known });
        }
        if self.machine.symbols.is_guess(symbol) && self.machine.inputs.of(symbol).is_none() {
            return None;
        }
        let class = match self.machine.heap[object].ty {
            Ty::Api(Kind::Device, _) => Class::Device,
            Ty::Api(Kind::Stream, _) if !self.machine.devices.release.tracks() => Class::Fork,
            _ => Class::Stream,
        };
        let is_fork = class == Class::Fork;
        let lane = self.shared_home(object).unwrap_or_else(|| {
            self.add_outsider(object, class);
            Lane::Of(symbol)
        });
        let stream = Stream { object: Some(object), parent: is_fork.then_some(Lane::Legacy(0)), ..plain(lane) };
        self.machine.devices.streams.insert(symbol, stream);
        Some(stream)
    }

    pub(in crate::flow) fn per_thread_lane(&mut self) -> Lane {
        let lane = Lane::Of(self.machine.symbols.named(("per-thread stream", self.machine.threads.current), false));
        self.machine.timeline.add_blocking(lane);
        if self.machine.has_callers && self.machine.threads.current.is_none() {
            self.machine.timeline.add_outside(lane);
        }
        lane
    }

    pub(super) fn legacy_stream(&self) -> Option<Stream> {
        Some(self.plain_stream(Lane::Legacy(0)))
    }

    pub(super) fn plain_stream(&self, lane: Lane) -> Stream {
        Stream { lane, context: self.machine.devices.foreign_context, object: None, shared: None, parent: None }
    }

    /// The lanes that a place may hold or be bound to, each with its paths. A missing part has none.
    pub(in crate::flow) fn lanes_of(&mut self, place: Value) -> Vec<(Cond, Lane)> {
        let (before, mut lanes) = (self.machine.path, Vec::new());
        self.each_inner(place, &mut |this, cell, value| match value {
            Value::Unit => value,
            _ => this.with_stream(Value::Ref(cell, false), &mut |this, stream| {
                lanes.push((
                    if this.machine.path == before { Cond::ALWAYS } else { this.machine.path },
                    stream.map_or(Lane::Lost, |it| it.lane),
                ));
                Value::Unit
            }),
        });
        self.machine.path = before;
        lanes
    }

    /// The paths on which two streams are the same, if both values are streams.
    pub(in crate::flow) fn compare_streams(&mut self, a: &Value, b: &Value) -> Option<Cond> {
        let is_stream = |value: &Value| {
            let is_known = matches!(value, Value::Object(it) if self.machine.devices.streams.contains_key(&self.machine.heap[*it].symbol));
            is_known || self.machine.type_of(value).is_raw_stream()
        };
        let is_legacy = |value: &Value| value.as_constant() == Some(0);
        if !(is_stream(a) && (is_stream(b) || is_legacy(b)) || is_stream(b) && is_legacy(a)) {
            return None;
        }
        let (a, b) = (self.stream(a)?.lane, self.stream(b)?.lane);
        Some(if a == b || !self.machine.timeline.may_be_same(a, b) { (a == b).into() } else { Cond::fresh(true) })
    }

    /// A context by its symbol. Those that were made out of sight are all one.
    pub(super) fn context_of(&mut self, value: &Value) -> Symbol {
        match self.machine.peeled(value) {
            Value::Object(object) if self.machine.devices.contexts.contains_key(&self.machine.heap[object].symbol) => {
                self.machine.heap[object].symbol
            }
            _ => self.machine.devices.foreign_context,
        }
    }

    pub(super) fn context(&mut self, symbol: Symbol) -> &mut Context {
        let release = self.machine.devices.release;
        self.machine.devices.contexts.entry(symbol).or_insert_with(|| Context::foreign(release))
    }

    /// A holder of a stream, which keeps it alive.
    pub(super) fn stream_value(&mut self, stream: Option<Stream>) -> Value {
        match stream.map(|stream| (stream.shared, stream.object)) {
            Some((Some(shared), _)) => self.machine.retain(shared),
            Some((None, Some(object))) => Value::Shared(self.machine.cell(object.into())),
            Some((None, None)) => Value::int(0),
            None => self.machine.lost(),
        }
    }

    /// The same, as a reference.
    fn borrowed_stream(&mut self, stream: Option<Stream>) -> Value {
        let holder = stream.and_then(|stream| stream.shared).map_or_else(|| self.stream_value(stream), Value::Shared);
        self.machine.leaked(holder)
    }

    pub(in crate::flow) fn raw_handle(&mut self, object: ObjectId) -> Value {
        let (ty, symbol) = (self.machine.heap[object].ty, self.machine.heap[object].symbol);
        match ty {
            Ty::Api(Kind::Stream | Kind::Device, _) => drop(self.stream(&object.into())),
            Ty::Api(Kind::Event, _) => drop(self.event(&object.into())),
            Ty::Api(Kind::Handle | Kind::Graph, _) => drop(self.bound_stream(&object.into())),
            _ => {}
        }
        let raw = self.machine.heap.add_object(Ty::api(Kind::Raw), symbol);
        (self.machine.heap[raw].parts, self.machine.heap[raw].family) =
            (self.machine.heap[object].parts.clone(), self.machine.heap[object].family);
        self.machine.heap[raw].path = self.machine.heap[object].path;
        raw.into()
    }

    fn add_stream(&mut self, kind: Kind, context: Symbol, lane: Option<Lane>, parent: Option<Lane>) -> (Value, Lane) {
        let object = self.machine.new_object(Ty::api(kind));
        let (symbol, is_shared) = (self.machine.heap[object].symbol, kind != Kind::Raw && parent.is_none());
        let value = if is_shared { self.machine.shared(object.into()) } else { object.into() };
        let (lane, shared) =
            (lane.unwrap_or(Lane::Of(symbol)), if let Value::Shared(cell) = value { Some(cell) } else { None });
        self.machine.devices.streams.insert(symbol, Stream { lane, context, object: Some(object), shared, parent });
        (value, lane)
    }

    fn create_stream(&mut self, context: Symbol, parent: Option<Lane>, span: Span) -> (Value, Lane) {
        let ((value, lane), paths) = (self.add_stream(Kind::Stream, context, None, parent), self.machine.path);
        self.add_created(lane, span);
        self.context(context).created.push((lane, paths));
        (value, lane)
    }

    pub(super) fn drop_stream(&mut self, object: ObjectId) {
        let (Some(stream), paths) =
            (self.machine.devices.streams.get(&self.machine.heap[object].symbol).copied(), self.machine.path)
        else {
            return;
        };
        stream.parent.into_iter().for_each(|parent| self.machine.timeline.wait(paths, parent, stream.lane));
        let created = &mut self.context(stream.context).created;
        created.iter_mut().filter(|created| created.0 == stream.lane).for_each(|created| created.1 &= !paths);
        created.retain(|created| created.1.is_possible());
    }

    fn add_context(&mut self, symbol: Symbol, ordinal: Option<i64>, tracks: bool) {
        self.machine.devices.contexts.insert(
            symbol,
            Context {
                ordinal,
                is_enabled: tracks.into(),
                created: Vec::new(),
                is_foreign: false,
                has_unseen_streams: false,
            },
        );
    }

    pub(super) fn stream_effect(&mut self, effect: Effect, call: &Invocation) -> Option<Value> {
        let (context, paths) = (self.context_of(&call.subject()), self.machine.path);
        let legacy = Lane::legacy_of(self.context(context).ordinal);
        Some(match effect {
            Effect::NewContext => {
                let object = self.machine.new_object(Ty::api(Kind::Context));
                self.add_context(self.machine.heap[object].symbol, call.detail().as_constant(), true);
                Value::Shared(self.machine.cell(object.into()))
            }
            Effect::NewDevice { has_own_stream } => {
                let (symbol, ordinal) = (self.machine.symbols.fresh(false), call.detail().as_constant());
                self.add_context(symbol, ordinal, false);
                self.add_stream(Kind::Device, symbol, (!has_own_stream).then_some(Lane::legacy_of(ordinal)), None).0
            }
            Effect::SetTracking(is_enabled) => {
                self.machine.devices.stops_tracking =
                    paths.select((!is_enabled).into(), self.machine.devices.stops_tracking);
                let context = self.context(context);
                context.is_enabled = paths.select(is_enabled.into(), context.is_enabled);
                return None;
            }
            Effect::SetDevice => {
                let ordinal = self.context(context).ordinal.or(self.machine.peeled(&call.detail()).as_constant());
                self.machine.devices.current = ordinal.map(|ordinal| (ordinal, paths));
                return None;
            }
            Effect::DefaultStream if call.subjects.is_empty() => Value::int(0),
            Effect::DefaultStream => self.add_stream(Kind::Stream, context, Some(legacy), None).0,
            // The lane depends on the thread that uses it.
            Effect::PerThreadStream => self.add_stream(Kind::Stream, context, Some(Lane::PerThread), None).0,
            Effect::NewStream => {
                let is_first = !self.context(context).has_streams() & self.context(context).is_enabled;
                self.only_on(is_first, |this| this.settle_streams(this.machine.path, |_| false));
                self.create_stream(context, None, call.span).0
            }
            Effect::Fork => self.fork(call),
            Effect::NewRawStream => self.new_raw_stream(self.is_non_blocking(&call.detail()), call.span),
            Effect::NewEvent => self.new_event(),
            Effect::RawHandle => self.each_target(call.subject(), &mut |this, _, value| match value {
                Value::Object(object) => this.raw_handle(object),
                other => other,
            }),
            Effect::StreamOf if !call.subjects.is_empty() => self.wrap_stream(context, call.stream),
            Effect::StreamOf => self.borrowed_stream(call.stream),
            Effect::ContextOf => {
                let symbol = call.stream.map_or(self.machine.devices.foreign_context, |stream| stream.context);
                let object = self.machine.heap.add_object(Ty::api(Kind::Context), symbol);
                let shared = Value::Shared(self.machine.cell(object.into()));
                self.machine.leaked(shared)
            }
            Effect::NewHandle => self.new_handle(call),
            _ => return self.set_stream(call),
        })
    }

    pub(super) fn current_device(&self) -> Option<i64> {
        self.machine.devices.current.filter(|(_, paths)| self.machine.path.implies(*paths)).map(|(ordinal, _)| ordinal)
    }

    pub(super) fn new_raw_stream(&mut self, is_non_blocking: bool, span: Span) -> Value {
        let context = self.current_device().map_or(self.machine.devices.foreign_context, |ordinal| {
            let symbol = self.machine.symbols.named(("primary context", ordinal), false);
            self.context(symbol).ordinal = Some(ordinal);
            symbol
        });
        let (value, lane) = self.add_stream(Kind::Raw, context, None, None);
        self.add_created(lane, span);
        if !is_non_blocking {
            self.machine.timeline.add_blocking(lane);
        }
        value
    }

    pub(super) fn new_event(&mut self) -> Value {
        let event = self.machine.new_object(Ty::api(Kind::Event));
        self.machine.devices.handles.insert(self.machine.heap[event].symbol);
        event.into()
    }

    fn fork(&mut self, call: &Invocation) -> Value {
        let Some(parent) = call.stream else { return self.machine.lost() };
        let is_device =
            parent.object.is_some_and(|object| matches!(self.machine.heap[object].ty, Ty::Api(Kind::Device, _)));
        let (value, lane) = self.create_stream(parent.context, is_device.then_some(parent.lane), call.span);
        self.machine.timeline.enter(self.machine.path, parent.lane);
        self.machine.timeline.wait(self.machine.path, lane, parent.lane);
        value
    }

    fn wrap_stream(&mut self, context: Symbol, raw: Option<Stream>) -> Value {
        match raw {
            Some(raw) => self.add_stream(Kind::Stream, context, Some(raw.lane), None).0,
            None => self.machine.lost(),
        }
    }

    fn is_non_blocking(&self, flags: &Value) -> bool {
        match self.machine.peeled(flags) {
            Value::Record(flag) => flag.shape.name.to_ascii_lowercase().replace('_', "").contains("nonblocking"),
            flags => flags.as_constant() == Some(1),
        }
    }

    fn new_handle(&mut self, call: &Invocation) -> Value {
        let is_stream = |this: &Self, it: &Value| {
            matches!(this.machine.type_of(&this.machine.peeled(it)), Ty::Api(Kind::Stream | Kind::Device, _))
        };
        let stream = match call.details.iter().find(|detail| is_stream(self, detail)) {
            Some(stream) => stream.clone(),
            None if call.details.is_empty() => Value::int(0),
            None => self.machine.lost(),
        };
        let handle = self.machine.new_object(Ty::api(if call.details.is_empty() { Kind::Raw } else { Kind::Handle }));
        let first = self.machine.leaked(stream.clone());
        self.machine.attach(handle, "first stream", first);
        self.bind_stream(handle, stream);
        let bound = self.machine.devices.bindings[&self.machine.heap[handle].symbol];
        self.machine.heap[handle].parts.push(("stream".into(), bound));
        handle.into()
    }

    fn set_stream(&mut self, call: &Invocation) -> Option<Value> {
        self.each_target(call.subject(), &mut |this, _, handle| {
            let Value::Object(handle) = handle else { return Value::Unit };
            let stream = match this.machine.peeled(&call.detail()) {
                // An old handle goes back to its device's stream.
                Value::Record(option) if option.is("None") => {
                    this.machine.attached(handle, "first stream").unwrap_or(Value::int(0))
                }
                Value::Record(option) if option.is("Some") => Value::Ref(option.fields[0].1, false),
                _ => call.detail(),
            };
            match this.bound_stream(&handle.into()) {
                Some(Value::Ref(cell, _)) => this.machine.set(cell, stream),
                _ => this.bind_stream(handle, stream),
            }
            Value::Unit
        });
        None
    }
}
