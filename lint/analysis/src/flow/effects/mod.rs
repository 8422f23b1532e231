//! Carries out the rows of the API tables.

mod boundary;
mod bracket;
mod capture;
mod check;
mod churn;
mod copy;
mod cudnn;
mod datatype;
mod declared;
mod doubts;
mod exposure;
mod extent;
mod foreign;
mod launch;
mod launcher;
mod memory;
mod mpi;
mod names;
mod naming;
mod operand;
mod outsiders;
mod overlap;
mod queue;
mod scalars;
mod skipped;
mod streams;
mod tracking;
mod unopened;
mod unseen;
mod unwritten;
mod waits;

use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    capture::Capture,
    check::{MissingWait, RaceState},
    churn::Churn,
    doubts::Doubts,
    exposure::{Exposed, LanesBefore},
    extent::Supplied,
    memory::Buffer,
    naming::Namer,
    operand::Operand,
    outsiders::{Created, Home, Outsider},
    queue::Group,
    streams::{Context, Stream},
    tracking::Tracker,
    unwritten::Unwritten,
    waits::WaitMark,
};
pub(super) use self::{doubts::Touch, foreign::Prototype, skipped::Gap, unopened::Unopened, unseen::EVERYTHING};
use super::{Machine, ObjectId, paths::Paths, value::Value};
use crate::{
    api::{Argument, Effect, Kind, Memory, Owner, Release, Returns, Row, Work},
    logic::{Cond, Poly, Symbol},
    observed::{CStatic, Loss},
    order::{Lane, Pending, SymbolicAccess},
    program::Ty,
    source::Span,
    summary::Handle,
};

/// What is known of the streams, buffers and other things that the API has made. Handles go by their symbols.
pub(super) struct Devices {
    release: Release,
    contexts: FxHashMap<Symbol, Context>,
    /// The context of everything that was made out of sight.
    foreign_context: Symbol,
    /// The paths on which the function has turned tracking off somewhere.
    stops_tracking: Cond,
    /// The number of the current device, and the paths on which it is known. Any call that may change it clears it.
    pub current: Option<(i64, Cond)>,
    streams: FxHashMap<Symbol, Stream>,
    /// The events and requests that were made in sight.
    handles: FxHashSet<Symbol>,
    /// The stream that each library handle is bound to.
    bindings: FxHashMap<Symbol, super::CellId>,
    buffers: FxHashMap<ObjectId, Buffer>,
    /// The memory that a slice was made of by its address, which the borrow checker no longer guards.
    pub unguarded: FxHashSet<ObjectId>,
    /// The buffer that stands for each number whose address MPI has.
    scalars: FxHashMap<super::CellId, ObjectId>,
    trackers: FxHashMap<ObjectId, Tracker>,
    /// What each graph or persistent request touches.
    recipes: FxHashMap<Symbol, Vec<SymbolicAccess>>,
    /// The modules of an old `CudaDevice`, by name.
    modules: FxHashMap<String, Value>,
    /// Where each builder of a launch was made.
    builder_sites: FxHashMap<ObjectId, Span>,
    /// Where each argument was added to its launch.
    argument_sites: FxHashMap<super::CellId, Span>,
    /// The last variable of each buffer.
    names: FxHashMap<ObjectId, crate::syntax::Name>,
    /// The streams and events that were made out of sight, and the streams that were made in sight.
    outsiders: Vec<Outsider>,
    created: Vec<Created>,
    homes: Vec<Home>,
    /// The stream on which each event was last recorded, and the sorted pairs of streams that are taken to differ.
    recorded_on: FxHashMap<Lane, Lane>,
    separated: FxHashSet<[Lane; 2]>,
    /// What values that the lint cannot trace may lead to.
    mislaid: Vec<Lane>,
    /// The requests that can no longer be completed, with the paths on which that is so.
    abandoned: Vec<(Lane, Cond)>,
    pub exposed: Vec<Exposed>,
    /// Places in that list, by buffer, stream, and whether they write or free.
    exposed_by_buffer: FxHashMap<(ObjectId, Option<Lane>, bool, bool), Vec<usize>>,
    lanes_before: Option<LanesBefore>,
    /// For each race that was found.
    pub race_states: Vec<RaceState>,
    missing_waits: Vec<MissingWait>,
    pub c_statics: Vec<(CStatic, Value)>,
    /// Operations from this number on are not held against the present one.
    first_unrelated: Option<u32>,
    /// The calls that work on the legacy stream because they take none.
    takes_no_stream: FxHashSet<Span>,
    /// The pairs of call chains whose race is known, by their hash, each with the mark of its cause.
    reported: FxHashMap<u64, u64>,
    captures: Vec<Capture>,
    group: Group,
    waits: Vec<WaitMark>,
    /// Where a wait was assumed, and why.
    pub assumptions: Vec<(Span, Loss)>,
    pub doubts: Doubts,
    churn: FxHashMap<Span, Churn>,
    pub unwritten: Unwritten,
    /// The paths on which rank and size make sense together.
    plausible: Cond,
    /// The paths on which a context has `CU_CTX_SYNC_MEMOPS`.
    syncs_memops: Cond,
    /// Whether any buffer is one that the host can touch.
    pub has_host_buffers: bool,
    /// Whether an operand of the present call uses more bytes than the lint keeps.
    has_left_bytes_out: bool,
    /// Rises with every call of the API.
    pub activity: u32,
    /// How often all streams were taken to be waited for.
    pub blind_waits: u32,
    /// Whether there may be work in flight that is not on the timeline.
    pub may_miss_work: bool,
    /// Whether it has ended a capture or a group that it has not begun.
    closes_outer_scope: bool,
}

impl Devices {
    pub fn new(release: Release, foreign_context: Symbol, is_tracking_off: bool, has_unseen_streams: bool) -> Self {
        let is_enabled = (release.tracks() && !is_tracking_off).into();
        Self {
            release,
            contexts: [(foreign_context, Context { is_enabled, has_unseen_streams, ..Context::foreign(release) })]
                .into_iter()
                .collect(),
            foreign_context,
            stops_tracking: Cond::NEVER,
            current: None,
            streams: FxHashMap::default(),
            handles: FxHashSet::default(),
            bindings: FxHashMap::default(),
            buffers: FxHashMap::default(),
            unguarded: FxHashSet::default(),
            scalars: FxHashMap::default(),
            trackers: FxHashMap::default(),
            recipes: FxHashMap::default(),
            modules: FxHashMap::default(),
            builder_sites: FxHashMap::default(),
            argument_sites: FxHashMap::default(),
            names: FxHashMap::default(),
            outsiders: Default::default(),
            created: Default::default(),
            homes: Default::default(),
            recorded_on: Default::default(),
            separated: Default::default(),
            mislaid: Default::default(),
            abandoned: Default::default(),
            exposed: Default::default(),
            exposed_by_buffer: Default::default(),
            lanes_before: None,
            race_states: Default::default(),
            missing_waits: Default::default(),
            c_statics: Vec::new(),
            first_unrelated: None,
            takes_no_stream: Default::default(),
            reported: Default::default(),
            captures: Vec::new(),
            group: Group::default(),
            waits: Vec::new(),
            assumptions: Vec::new(),
            doubts: Doubts::default(),
            churn: FxHashMap::default(),
            unwritten: Unwritten::default(),
            plausible: Cond::ALWAYS,
            syncs_memops: Cond::NEVER,
            has_host_buffers: false,
            has_left_bytes_out: false,
            activity: 0,
            blind_waits: 0,
            may_miss_work: false,
            closes_outer_scope: false,
        }
    }

    pub fn is_buffer(&self, object: ObjectId) -> bool {
        self.buffers.contains_key(&object)
    }

    pub fn is_handle(&self, symbol: Symbol) -> bool {
        self.handle(symbol).is_some()
    }

    pub fn handle(&self, symbol: Symbol) -> Option<Handle> {
        let stream = self.streams.contains_key(&symbol).then_some(Handle::Stream);
        stream.or_else(|| self.handles.contains(&symbol).then_some(Handle::Event))
    }

    pub fn are_separated(&self, [a, b]: [Lane; 2]) -> bool {
        self.separated.contains(&[a.min(b), a.max(b)])
    }

    pub fn is_host_buffer(&self, object: ObjectId) -> bool {
        self.is_buffer(object) && !matches!(self.memory(object), Memory::Device | Memory::Host)
    }

    /// Whether a buffer is one of cudarc's slices.
    pub fn has_events(&self, buffer: ObjectId) -> bool {
        self.trackers.contains_key(&buffer)
    }

    pub fn is_in_group(&self, paths: Cond) -> bool {
        self.group.innermost(paths).is_some()
    }

    /// The streams, events and requests that came from outside, which a caller's code may have too.
    pub fn outside_lanes(&self) -> Vec<Lane> {
        self.outsiders.iter().map(|it| it.lane).chain([Lane::Legacy(0), Lane::Windows]).collect()
    }

    pub fn is_unbalanced(&self, returns: Cond) -> bool {
        self.closes_outer_scope || self.is_capturing(returns) || self.is_in_group(returns)
    }

    /// Whether tracking may be off in the contexts that were made out of sight.
    pub fn is_untracked(&self) -> bool {
        self.contexts[&self.foreign_context].is_enabled != Cond::ALWAYS
    }

    /// The paths on which nothing can complete an operation any more.
    pub fn abandoned(&self, pending: &Pending) -> Cond {
        let own = self.abandoned.iter().filter(|(lane, _)| pending.operation.lane == Some(*lane));
        own.fold(Cond::NEVER, |any, (_, paths)| any | *paths)
    }

    pub fn memory(&self, buffer: ObjectId) -> Memory {
        self.buffers.get(&buffer).map_or(Memory::Host, |buffer| buffer.memory)
    }

    /// In bytes, for a buffer that was allocated in sight.
    pub fn size(&self, buffer: ObjectId) -> Option<Poly> {
        Some(self.buffers.get(&buffer)?.birth.as_ref()?.size.clone())
    }
}

/// One call of a row, with its arguments sorted by their roles.
#[derive(Clone, Default)]
struct Invocation {
    /// `None` if the lint has lost track of it.
    stream: Option<Stream>,
    on: Option<Value>,
    subjects: Vec<Value>,
    details: Vec<Value>,
    operands: Vec<Operand>,
    supplied: Option<Supplied>,
    parameters: Option<Value>,
    element: Ty,
    result: Option<Value>,
    span: Span,
}

impl Invocation {
    fn subject(&self) -> Value {
        self.subjects.first().cloned().unwrap_or_default()
    }

    fn detail(&self) -> Value {
        self.details.first().cloned().unwrap_or_default()
    }
}

/// The model of CUDA, its libraries and MPI, at work on the state of one analysis.
pub(super) struct Effects<'m, 'p> {
    machine: &'m mut Machine<'p>,
}

impl<'p> Machine<'p> {
    pub(super) fn effects(&mut self) -> Effects<'_, 'p> {
        Effects { machine: self }
    }
}

impl<'p> Paths<'p> for Effects<'_, 'p> {
    fn machine(&mut self) -> &mut Machine<'p> {
        self.machine
    }
}

impl<'p> Effects<'_, 'p> {
    fn namer(&self) -> Namer<'_, 'p> {
        Namer::new(self.machine)
    }

    pub(super) fn apply_row(&mut self, row: &Row, types: &[Ty], arguments: Vec<Value>, span: Span) -> Value {
        if row.effects.iter().any(Effect::is_telling) {
            self.note_activity();
        }
        // cudarc's methods bind their own context.
        if matches!(row.owner, Owner::Type(_)) && row.effects.iter().any(Effect::is_telling) {
            self.machine.devices.current = None;
        }
        let with = |role| row.arguments.iter().zip(&arguments).filter(move |it| *it.0 == role).map(|it| it.1.clone());
        let outlasts_call = row.owner == Owner::C && matches!(row.effects, [Effect::Post | Effect::PostToWindow]);
        let supplied = row.binding.map(|binding| Supplied::new(binding, &arguments));
        let call = Invocation {
            on: with(Argument::On).next(),
            subjects: with(Argument::Subject).collect(),
            details: with(Argument::Detail).collect(),
            parameters: with(Argument::Parameters).next(),
            operands: supplied
                .as_ref()
                .map(|supplied| self.operands(supplied, outlasts_call, span))
                .unwrap_or_default(),
            supplied,
            element: types.first().cloned().unwrap_or_default(),
            span,
            ..Invocation::default()
        };
        // A slice's clone runs on its home stream, and a builder or graph knows its own.
        let implied = match row.effects {
            [Effect::Launch | Effect::Replay] => call.subjects.first(),
            _ if row.owner == Owner::Type(Kind::Slice) => arguments.first(),
            _ => None,
        };
        if call.on.is_none() && implied.is_none() && !call.operands.is_empty() {
            self.machine.devices.takes_no_stream.insert(span);
        }
        let on = call.on.as_ref().or(implied).cloned().unwrap_or(Value::int(0));
        let result = self.with_stream(on, &mut |this, stream| {
            let mut call = Invocation { stream, ..call.clone() };
            for effect in row.effects {
                call.result = this.apply_effect(*effect, &mut call).or(call.result.take());
            }
            call.result.unwrap_or_else(|| this.machine.fresh(&Ty::Unknown))
        });
        with(Argument::Answer).for_each(|place| self.store_answer(&place, row));
        self.returned(row.returns, result, with(Argument::Out).next(), &call)
    }

    pub(super) fn note_activity(&mut self) {
        self.machine.devices.activity += 1;
    }

    fn returned(&mut self, returns: Returns, result: Value, out: Option<Value>, call: &Invocation) -> Value {
        match returns {
            Returns::Plain => result,
            Returns::Ok => self.machine.ok(result),
            Returns::Some => self.machine.some(result),
            Returns::OkSome => {
                let some = self.machine.some(result);
                self.machine.ok(some)
            }
            Returns::Pair | Returns::SomePair => {
                let other = self.machine.fresh(&Ty::Unknown);
                let pair = self.machine.pair(result, other);
                if returns == Returns::Pair { pair } else { self.machine.some(pair) }
            }
            Returns::OkIfTrue => {
                let (holds, subject, status) = (
                    self.machine.truth(&result),
                    self.machine.peeled(&call.subject()),
                    self.machine.fresh(&Ty::Unknown),
                );
                self.branch(holds, |this| this.machine.ok(status), |this| this.machine.variant("Err", [subject]))
            }
            Returns::StatusIfTrue => {
                let holds = self.machine.truth(&result);
                self.branch(
                    holds,
                    |this| this.machine.variant("CUDA_SUCCESS", []),
                    |this| this.machine.variant("CUDA_ERROR_NOT_READY", []),
                )
            }
            Returns::Status => {
                let result = if let Value::Bool(flag) = result {
                    self.machine.choice([(flag, Value::int(1)), (!flag, Value::int(0))])
                } else {
                    result
                };
                out.into_iter().for_each(|out| self.write_through(out, &result, call.span));
                self.machine.variant("CUDA_SUCCESS", [])
            }
        }
    }

    /// Gives the call's result, if this effect has one.
    fn apply_effect(&mut self, effect: Effect, call: &mut Invocation) -> Option<Value> {
        use Effect::*;
        match effect {
            Same => Some(call.subject()),
            Length => Some(self.machine.length(&call.subject())),
            Make(kind) => Some(self.machine.new_object(Ty::api(kind)).into()),
            NewContext
            | NewDevice { .. }
            | SetTracking(_)
            | SetDevice
            | DefaultStream
            | PerThreadStream
            | NewStream
            | Fork
            | NewRawStream
            | NewEvent
            | RawHandle
            | StreamOf
            | ContextOf
            | NewHandle
            | SetStream => self.stream_effect(effect, call),
            Record | Wait | Sync | SyncStream | SyncAll | SyncMemory | SyncGuard | Query | Callback | Barrier => {
                self.wait_effect(effect, call)
            }
            Allocate(_) | AllocateRaw(_) | Global => Some(self.allocation_effect(effect, call)),
            Free
            | Register
            | Attach
            | Leak
            | Adopt
            | Slice
            | SplitAt
            | Chunks
            | Transmute
            | DevicePointer { .. }
            | HostView { .. } => Some(self.memory_effect(effect, call)),
            Transfer { .. } | Memset { .. } | ContextFlags { .. } | PointerAttribute => self.copy_effect(effect, call),
            AwaitDevice => {
                self.await_device(call.subjects.first(), call.span);
                None
            }
            Rewrap => Some(self.rewrap(call)),
            WrapTyped { .. } | WrapParts | PlainDatatype(_) | MakeDatatype => Some(self.datatype_effect(effect, call)),
            Queue(_) | ScalarResult | BeginCapture | EndCapture | Replay | GroupStart | GroupEnd | GroupDiscard => {
                self.queue_effect(effect, call)
            }
            Compile | LoadModule | LoadFunction | NewBuilder | PushArgument | Launch => {
                self.launch_effect(effect, call)
            }
            Rank | Size | Process | Wrap | Communicate | Post | Prepare | Start | PostToWindow | CompleteWindows
            | Complete | CompleteSome | TakeOne | Test | Scope | Collect | GuardRequest => {
                self.mpi_effect(effect, call)
            }
        }
    }

    /// The destructor of one of the API's types.
    pub(super) fn drop_handle(&mut self, object: ObjectId, kind: Kind, span: Span) {
        self.machine.devices.current = None;
        match kind {
            Kind::Slice | Kind::Pinned => {
                self.device_region(&object.into()).iter().for_each(|region| self.drop_owner(region, span))
            }
            Kind::Stream => self.drop_stream(object),
            Kind::Guard => self.drop_guard(object, span),
            Kind::Group => self.end_group(),
            Kind::Request => self.abandon(Lane::Of(self.machine.heap[object].symbol)),
            Kind::WaitGuard => {
                let request = self.machine.attached(object, "request").unwrap_or(object.into());
                self.complete(&request, None, span)
            }
            _ => {}
        }
    }

    /// The host waits for all streams but the `spared`. Returns whether that ordered anything.
    fn settle_streams(&mut self, paths: Cond, spared: impl Fn(Lane) -> bool) -> bool {
        self.machine.timeline.mark(paths, Lane::Host, Lane::Device);
        self.machine.timeline.settle(|it| {
            if it.operation.work == Work::Mpi || it.operation.lane.is_some_and(&spared) { Cond::NEVER } else { paths }
        })
    }
}
