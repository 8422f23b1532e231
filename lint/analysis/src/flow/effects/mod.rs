//! Carries out the rows of the API tables.

mod caller;
mod check;
mod copy;
mod datatype;
mod declared;
mod extent;
mod launch;
mod memory;
mod mpi;
mod operand;
mod overlap;
mod queue;
mod streams;
mod tracking;
mod waits;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::launch::KernelUse;
use self::{
    caller::Caller,
    extent::Supplied,
    memory::Buffer,
    operand::Operand,
    queue::{Capture, Group},
    streams::{Context, Stream},
    tracking::Tracker,
    waits::WaitMark,
};
use super::{Machine, ObjectId, value::Value};
use crate::{
    api::{Argument, Effect, Kind, Memory, Release, Returns, Row, Work},
    logic::{Cond, Poly, Symbol},
    order::{Access, Lane, Pending},
    program::Ty,
    rules::Churn,
    source::Span,
};

/// What is known of the streams, buffers and other things that the API has made. Handles go by their symbols.
pub(super) struct Devices {
    release: Release,
    contexts: FxHashMap<Symbol, Context>,
    /// The context of everything that was made out of sight.
    foreign_context: Symbol,
    streams: FxHashMap<Symbol, Stream>,
    /// The events and requests that were made in sight.
    handles: FxHashSet<Symbol>,
    /// The stream that each library handle is bound to.
    bindings: FxHashMap<Symbol, super::CellId>,
    buffers: FxHashMap<ObjectId, Buffer>,
    trackers: FxHashMap<ObjectId, Tracker>,
    /// What each graph or persistent request touches.
    recipes: FxHashMap<Symbol, Vec<Access>>,
    /// The modules of an old `CudaDevice`, by name.
    modules: FxHashMap<String, Value>,
    /// Where each argument was added to its launch.
    argument_sites: FxHashMap<super::CellId, Span>,
    /// The last variable of each buffer.
    names: FxHashMap<ObjectId, crate::syntax::Name>,
    caller: Caller,
    capture: Option<Capture>,
    group: Group,
    waits: Vec<WaitMark>,
    churn: FxHashMap<Span, Churn>,
    /// The paths on which rank and size make sense together.
    plausible: Cond,
    /// The paths on which a context has `CU_CTX_SYNC_MEMOPS`.
    syncs_memops: Cond,
    /// Whether any buffer is one that the host can touch.
    pub has_host_buffers: bool,
    /// Rises with every call of the API.
    pub activity: u32,
    /// How often everything in flight was taken to be done.
    pub lapses: u32,
}

impl Devices {
    pub fn new(release: Release, foreign_context: Symbol) -> Self {
        Self {
            release,
            contexts: [(foreign_context, Context::foreign(release))].into_iter().collect(),
            foreign_context,
            streams: FxHashMap::default(),
            handles: FxHashSet::default(),
            bindings: FxHashMap::default(),
            buffers: FxHashMap::default(),
            trackers: FxHashMap::default(),
            recipes: FxHashMap::default(),
            modules: FxHashMap::default(),
            argument_sites: FxHashMap::default(),
            names: FxHashMap::default(),
            caller: Caller::default(),
            capture: None,
            group: Group::default(),
            waits: Vec::new(),
            churn: FxHashMap::default(),
            plausible: Cond::ALWAYS,
            syncs_memops: Cond::NEVER,
            has_host_buffers: false,
            activity: 0,
            lapses: 0,
        }
    }

    pub fn is_buffer(&self, object: ObjectId) -> bool {
        self.buffers.contains_key(&object)
    }

    pub fn is_handle(&self, symbol: Symbol) -> bool {
        self.streams.contains_key(&symbol) || self.handles.contains(&symbol)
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

impl Machine<'_> {
    pub(super) fn apply_row(&mut self, row: &Row, types: &[Ty], arguments: Vec<Value>, span: Span) -> Value {
        if row.effects.iter().any(Effect::is_telling) {
            self.note_activity();
        }
        let with = |role| row.arguments.iter().zip(&arguments).filter(move |it| *it.0 == role).map(|it| it.1.clone());
        let supplied = row.binding.map(|binding| Supplied::new(binding, &arguments));
        let call = Invocation {
            on: with(Argument::On).next(),
            subjects: with(Argument::Subject).collect(),
            details: with(Argument::Detail).collect(),
            parameters: with(Argument::Parameters).next(),
            operands: supplied.as_ref().map(|supplied| self.operands(supplied, span)).unwrap_or_default(),
            supplied,
            element: types.first().cloned().unwrap_or_default(),
            span,
            ..Invocation::default()
        };
        // A slice's clone runs on its home stream, and a builder or graph knows its own.
        let implied = match row.effects {
            [Effect::Launch | Effect::Replay] => call.subjects.first(),
            _ if row.owner == crate::api::Owner::Type(Kind::Slice) => arguments.first(),
            _ => None,
        };
        let on = call.on.as_ref().or(implied).cloned().unwrap_or(Value::int(0));
        let result = self.with_stream(on, &mut |this, stream| {
            let mut call = Invocation { stream, ..call.clone() };
            for effect in row.effects {
                call.result = this.apply_effect(*effect, &mut call).or(call.result.take());
            }
            call.result.unwrap_or_else(|| this.fresh(&Ty::Unknown))
        });
        with(Argument::Answer).for_each(|place| self.store_answer(&place, row));
        self.returned(row.returns, result, with(Argument::Out).next(), &call)
    }

    pub(super) fn note_activity(&mut self) {
        self.devices.activity += 1;
        self.last_active = self.cost();
    }

    fn returned(&mut self, returns: Returns, result: Value, out: Option<Value>, call: &Invocation) -> Value {
        match returns {
            Returns::Plain => result,
            Returns::Ok => self.ok(result),
            Returns::Some => self.some(result),
            Returns::OkSome => {
                let some = self.some(result);
                self.ok(some)
            }
            Returns::Pair | Returns::SomePair => {
                let other = self.fresh(&Ty::Unknown);
                let pair = self.pair(result, other);
                if returns == Returns::Pair { pair } else { self.some(pair) }
            }
            Returns::OkIfTrue => {
                let (holds, subject, status) =
                    (self.truth(&result), self.peeled(&call.subject()), self.fresh(&Ty::Unknown));
                self.branch(holds, |this| this.ok(status), |this| this.variant("Err", [subject]))
            }
            Returns::StatusIfTrue => {
                let holds = self.truth(&result);
                self.branch(
                    holds,
                    |this| this.variant("CUDA_SUCCESS", []),
                    |this| this.variant("CUDA_ERROR_NOT_READY", []),
                )
            }
            Returns::Status => {
                let result = if let Value::Bool(flag) = result {
                    self.choice([(flag, Value::int(1)), (!flag, Value::int(0))])
                } else {
                    result
                };
                out.into_iter().for_each(|out| self.write_through(out, &result, call.span));
                self.variant("CUDA_SUCCESS", [])
            }
        }
    }

    /// Gives the call's result, if this effect has one.
    fn apply_effect(&mut self, effect: Effect, call: &mut Invocation) -> Option<Value> {
        use Effect::*;
        match effect {
            Same => Some(call.subject()),
            Length => Some(self.length(&call.subject())),
            Make(kind) => Some(self.new_object(Ty::api(kind)).into()),
            NewContext
            | NewDevice { .. }
            | SetTracking(_)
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
            WrapTyped { .. } | WrapParts | PlainDatatype(_) | MakeDatatype => Some(self.datatype_effect(effect, call)),
            Queue(_) | ScalarResult | BeginCapture | EndCapture | Replay | GroupStart | GroupEnd | GroupDiscard => {
                self.queue_effect(effect, call)
            }
            Compile | LoadModule | LoadFunction | NewBuilder | PushArgument | Launch => {
                self.launch_effect(effect, call)
            }
            Rank | Size | Process | Wrap | Communicate | Post | Prepare | Start | PostToWindow | CompleteWindows
            | Complete | CompleteOne | Test | Scope | Collect | GuardRequest => self.mpi_effect(effect, call),
        }
    }

    /// The destructor of one of the API's types.
    pub(super) fn drop_handle(&mut self, object: ObjectId, kind: Kind, span: Span) {
        match kind {
            Kind::Slice | Kind::Pinned => {
                self.device_region(&object.into()).iter().for_each(|region| self.drop_owner(region, span))
            }
            Kind::Stream => self.drop_stream(object),
            Kind::Guard => self.drop_guard(object, span),
            Kind::Group => self.end_group(),
            Kind::Request => self.abandon(object),
            Kind::WaitGuard => {
                self.attached(object, "request").into_iter().for_each(|request| self.complete(&request, None, span))
            }
            _ => {}
        }
    }

    /// Takes to be done all that `may_end` and that anything could still wait for.
    pub(super) fn settle_unseen(&mut self, may_end: impl Fn(&Pending) -> bool) {
        let (paths, caller) = (self.path, &self.devices.caller);
        self.timeline.settle(|it| if may_end(it) { paths & !caller.abandoned(it) } else { Cond::NEVER });
    }

    /// The host waits for all streams but the `spared`. Returns whether that ordered anything.
    fn settle_streams(&mut self, paths: Cond, spared: impl Fn(Lane) -> bool) -> bool {
        self.timeline.settle(|it| {
            if it.operation.work == Work::Mpi || it.operation.lane.is_some_and(&spared) { Cond::NEVER } else { paths }
        })
    }
}
