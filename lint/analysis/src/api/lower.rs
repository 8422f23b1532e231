//! Turns the rows of `inflight_effects` into the lint's effects.

use inflight_effects::{
    self as table, Action, Arg, Awaited, Blocking, Crate, Ending, On, Reported, Size, WindowCall, Wrapper,
};

use super::{
    Argument::{self, Answer, Detail, Out, Parameters, Skip, Subject},
    Effect, Library, Memory, Owner, Returns, Row, Work, cudarc, mpi,
};

/// A C call whose operands a row has, and for each of its parameters the argument that supplies it.
pub struct Binding {
    pub call: &'static table::Row,
    pub suppliers: Vec<Option<usize>>,
}

/// The effects of one C call, and the parts that its parameters play in them.
#[derive(Default)]
struct Lowered {
    effects: Vec<Effect>,
    parts: Vec<(Arg, Argument)>,
}

pub(super) fn c_function(call: &'static table::Row) -> Option<Row> {
    if call.name == "cudaSetDevice" {
        let (arguments, effects) = (&[Detail], &[Effect::SetDevice]);
        return Some(Row {
            owner: Owner::C,
            names: &call.name,
            arguments,
            effects,
            returns: Returns::Status,
            binding: None,
        });
    }
    let Lowered { mut effects, parts } = lower(call, None)?;
    let changes_device = ["cuCtxSetCurrent", "cuCtxPushCurrent", "cuCtxPopCurrent", "cuCtxCreate"];
    effects.extend(changes_device.iter().any(|start| call.name.starts_with(start)).then_some(Effect::SetDevice));
    let count = call.parameters.as_ref().map_or(0, Vec::len);
    let is_operand = |at| call.operands.iter().any(|operand| operand.address == Arg(at));
    let part = |at| parts.iter().rev().find(|part| part.0 == Arg(at)).map(|part| part.1);
    let arguments: Vec<_> =
        (0..count).map(|at| part(at).unwrap_or(if is_operand(at) { Skip } else { Answer })).collect();
    let returns = match effects[..] {
        [Effect::Query] => Returns::StatusIfTrue,
        _ if call.action == Action::Nothing => Returns::Plain,
        _ => Returns::Status,
    };
    let binding = Binding { call, suppliers: (0..count).map(Some).collect() };
    Some(Row {
        owner: Owner::C,
        names: &call.name,
        arguments: if call.parameters.is_some() { arguments.leak() } else { &[Answer; MAX_ANSWERS] },
        effects: effects.leak(),
        returns,
        binding: Some(Box::leak(binding.into())),
    })
}

/// No function without a row of parameters has more.
const MAX_ANSWERS: usize = 16;

pub(super) fn wrapper(wrapper: &'static Wrapper) -> Option<Row> {
    let (mut arguments, mut effects) = (vec![Skip; wrapper.arguments.len()], Vec::new());
    for call in &wrapper.calls {
        let lowered = lower(call, Some(wrapper))?;
        effects.extend(lowered.effects);
        for (parameter, part) in lowered.parts {
            wrapper.supplier(call, parameter).into_iter().for_each(|at| arguments[at] = part);
        }
    }
    let (library, kind) = match wrapper.krate {
        Crate::Cudarc => (Library::Cudarc, cudarc::kind_named(wrapper.owner)),
        Crate::Rsmpi => (Library::Mpi, mpi::kind_named(wrapper.owner)),
    };
    let returns = match effects[..] {
        [Effect::Query] => Returns::OkIfTrue,
        _ if library == Library::Mpi || wrapper.name == "clone" => Returns::Plain,
        _ => Returns::Ok,
    };
    let has_operands = |call: &&&table::Row| !call.operands.is_empty();
    let binding = wrapper.calls.iter().find(has_operands).or(wrapper.calls.first()).map(|&call| {
        let parameters = 0..call.parameters.as_ref().map_or(0, Vec::len);
        Binding { call, suppliers: parameters.map(|at| wrapper.supplier(call, Arg(at))).collect() }
    });
    Some(Row {
        owner: if wrapper.is_method() { Owner::Type(kind?) } else { Owner::Module(library, wrapper.owner) },
        names: &wrapper.name,
        arguments: arguments.leak(),
        effects: effects.leak(),
        returns,
        binding: binding.map(|binding| &*Box::leak(binding.into())),
    })
}

impl Lowered {
    fn add(mut self, effect: Effect, parts: impl IntoIterator<Item = (Arg, Argument)>) -> Self {
        self.effects.push(effect);
        self.parts.extend(parts);
        self
    }
}

fn memory(memory: table::Memory) -> Memory {
    match memory {
        table::Memory::Device | table::Memory::Pool(_) => Memory::Device,
        table::Memory::Managed => Memory::Unified,
        table::Memory::Pinned => Memory::Pinned,
    }
}

/// `None` for what the lint treats as it does a function that it does not know.
fn lower(call: &table::Row, wrapper: Option<&Wrapper>) -> Option<Lowered> {
    let mut it = Lowered::default();
    match call.on {
        On::Stream(stream) | On::Handle(stream) => it.parts.push((stream, Argument::On)),
        On::LaunchConfig(_) => return None,
        On::Host | On::Default => {}
    }
    // The lint has no edge between a copy and all streams, so it takes the host's waits before and after it instead.
    let orders_all_streams = matches!(call.action, Action::Copy { is_between_contexts: true, .. });
    if orders_all_streams || matches!(call.blocking, Blocking::Device | Blocking::DeviceInPractice) {
        it.effects.push(Effect::AwaitDevice);
    }
    let it = lower_action(it, call, wrapper)?;
    Some(match call.blocking {
        _ if orders_all_streams => it.add(Effect::SyncStream, []),
        Blocking::Stream => it.add(Effect::SyncStream, []),
        Blocking::UnlessScalarsOnDevice => it.add(Effect::ScalarResult, []),
        _ => it,
    })
}

fn lower_action(it: Lowered, call: &table::Row, wrapper: Option<&Wrapper>) -> Option<Lowered> {
    use Action as A;
    use Effect as E;
    let detail = |argument: Option<Arg>| argument.map(|argument| (argument, Detail));
    Some(match call.action {
        A::Nothing | A::Internal | A::Setup | A::Map { .. } | A::Probe | A::Window(WindowCall::Other) => it,
        A::DestroyStream { .. } | A::DestroyEvent { .. } | A::DestroyHandle { .. } | A::SetPointerMode { .. } => it,
        A::Unregister { .. } => it,
        A::Unmodelled | A::ThroughDriver | A::EndContext { .. } => return None,
        A::RecordContext { .. } | A::ContextWaitEvent { .. } => return None,
        A::AwaitSignal | A::Signal | A::SignalAndAwait | A::Unmap { .. } | A::DescribedCopy(_) | A::ChangeGraph => {
            return None;
        }

        A::CreateContext { flags } => it.add(E::ContextFlags { is_explicit: false }, [(flags, Detail)]),
        A::SetContextFlags { flags } => it.add(E::ContextFlags { is_explicit: true }, [(flags, Detail)]),
        A::SetPointerAttribute { value, attribute, address } => {
            it.add(E::PointerAttribute, [(value, Detail), (attribute, Detail), (address, Subject)])
        }
        A::CreateStream { out, flags } => it.add(E::NewRawStream, detail(flags).into_iter().chain([(out, Out)])),
        A::CreateEvent { out } => it.add(E::NewEvent, [(out, Out)]),
        A::Record { event } => it.add(E::Record, [(event, Subject)]),
        A::WaitEvent { event } => it.add(E::Wait, [(event, Subject)]),
        A::Synchronize(Awaited::Stream(_)) if wrapper.is_some_and(|it| it.calls.len() > 1) => it.add(E::SyncStream, []),
        A::Synchronize(Awaited::Context(Some(context))) if wrapper.is_some() => it.add(E::Sync, [(context, Subject)]),
        A::Synchronize(Awaited::Context(_)) | A::Query(Awaited::Context(_)) => it.add(E::SyncAll, []),
        A::Synchronize(Awaited::Stream(one) | Awaited::Event(one)) => it.add(E::Sync, [(one, Subject)]),
        A::Query(Awaited::Stream(one) | Awaited::Event(one)) => it.add(E::Query, [(one, Subject)]),
        // A program goes on only where the time could be had.
        A::Synchronize(Awaited::Events(both)) | A::Query(Awaited::Events(both)) => {
            it.add(E::Sync, both.map(|it| (it, Subject)))
        }

        A::Allocate { out, ref bytes, memory: kind } => {
            let is_owned = wrapper.is_some_and(Wrapper::is_method);
            let size = if let Size::Count(bytes) = bytes { Some(*bytes) } else { None };
            let effect = if is_owned { E::Allocate(memory(kind)) } else { E::AllocateRaw(memory(kind)) };
            it.add(effect, detail(size).into_iter().chain([(out, Out)]))
        }
        A::Free { address, .. } => it.add(E::Free, [(address, Subject)]),
        A::Alias { out, address: same } | A::CloneGraph { out, graph: same } | A::Instantiate { out, graph: same } => {
            it.add(E::Same, [(out, Out), (same, Subject)])
        }
        A::Register { address, .. } => it.add(E::Register, [(address, Subject)]),

        A::Copy { to, from, .. } => {
            let kind = [to, from]
                .into_iter()
                .find_map(|it| if let table::Space::ByKind(kind) = it { Some(kind) } else { None });
            let is_sized = wrapper.is_none_or(|wrapper| !wrapper.is_method() && wrapper.arguments.contains(&"bytes"));
            it.add(E::Transfer { to, from, is_async: call.on != On::Default, is_sized }, detail(kind))
        }
        A::Memset => it.add(E::Memset { is_async: call.on != On::Default }, []),
        A::Launch { function, arguments } => it.add(E::Launch, [(function, Subject), (arguments, Parameters)]),
        A::Compute if call.operands.is_empty() && call.gap.is_some() => return None,
        A::Compute | A::Mark => it.add(E::Queue(Work::Library), []),
        A::HostFunction { .. } => it.add(E::Callback, []),
        A::LoadFunction { out, module, name } => {
            it.add(E::LoadFunction, [(out, Out), (module, Subject), (name, Detail)])
        }
        A::BeginCapture => it.add(E::BeginCapture, []),
        A::EndCapture { out } => it.add(E::EndCapture, [(out, Out)]),
        A::LaunchGraph { graph } => it.add(E::Replay, [(graph, Subject)]),

        A::CreateHandle { out } => it.add(E::NewHandle, [(out, Out)]),
        A::SetStream { handle, stream } => it.add(E::SetStream, [(handle, Subject), (stream, Detail)]),
        A::MakePlan(ref plan) if plan.is_new => it.add(E::NewHandle, [(plan.handle, Out)]),
        A::MakePlan(_) => it,
        A::Describe { out, values } => it.add(E::Wrap, [(out, Out), (values, Subject)]),
        A::Redescribe { descriptor, values } => it.add(E::Rewrap, [(descriptor, Subject), (values, Detail)]),
        A::GroupStart => it.add(E::GroupStart, []),
        A::GroupEnd => it.add(E::GroupEnd, []),
        A::GroupDiscard => it.add(E::GroupDiscard, []),

        A::Transfer(ref transfer) => match transfer.ending {
            Ending::Return => it.add(E::Communicate, []),
            Ending::Request(out) => it.add(E::Post, [(out, Out)]),
            Ending::Persistent(out) => it.add(E::Prepare, [(out, Out)]),
            Ending::Epoch => it.add(E::PostToWindow, []),
        },
        A::Complete { count, requests, reported, .. } => {
            let parts = detail(count).into_iter().chain([(requests, Subject)]);
            match reported {
                Reported::All => it.add(E::Complete, parts),
                Reported::Flag(flag) => it.add(E::Test, parts.chain([(flag, Out)])),
                Reported::Index(_) | Reported::Indices { .. } => it.add(E::CompleteSome, parts),
            }
        }
        A::Start { count, requests } => it.add(E::Start, detail(count).into_iter().chain([(requests, Subject)])),
        A::FreeRequest { request } => it.add(E::Complete, [(request, Subject)]),
        A::Barrier { .. } => it.add(E::Barrier, []),
        A::Rank { out } => it.add(E::Rank, [(out, Out)]),
        A::CountRanks { out } => it.add(E::Size, [(out, Out)]),
        A::MakeDatatype { out, .. } => it.add(E::MakeDatatype, [(out, Out)]),
        A::Window(WindowCall::Completes) => it.add(E::CompleteWindows, []),
    })
}
