//! Graphs that are built or edited node by node. A node's parameters are the same in each call that takes them.

use std::sync::Arc;

use inflight_order::{Access, Memory, Mode, Span};

use crate::{
    driver::{Entry, callbacks, copies, hooks, launches},
    log,
    state::{self, Action, Graph, Origin, Work},
    table::Word,
};

const CONDITIONAL: &str = "the bodies of the graph's conditional nodes are not checked";
const OTHER_KIND: &str = "the graph has a node of a kind that is not followed, such as a semaphore or a batch";
const PROGRAMMATIC: &str = "a programmatic edge is taken to wait for its whole kernel";

/// Where `CUgraphNodeParams` has the parameters of its kind.
const GENERIC_HEADER: u64 = 16;

/// What a call says of a node's work: mostly the address of its parameters.
#[derive(Clone, Copy)]
enum Given {
    Kernel(Word),
    Copy(Word),
    Memset(Word),
    Host(Word),
    Allocation(Word),
    /// `CUgraphNodeParams`.
    Generic(Word),
    Child {
        graph: Word,
    },
    Record {
        event: Word,
    },
    Wait {
        event: Word,
    },
    Free {
        address: Word,
    },
    Nothing,
    Unchecked(&'static str),
}

hooks! { |entry|
    "cuGraphAddKernelNode" (_node, _graph, _after, count, params) => add(entry, count, Given::Kernel(params));
    "cuGraphAddKernelNode_v2" (_node, _graph, _after, count, params) => add(entry, count, Given::Kernel(params));
    "cuGraphAddMemcpyNode" (_node, _graph, _after, count, params, _context) => add(entry, count, Given::Copy(params));
    "cuGraphAddMemsetNode" (_node, _graph, _after, count, params, _context) => add(entry, count, Given::Memset(params));
    "cuGraphAddHostNode" (_node, _graph, _after, count, params) => add(entry, count, Given::Host(params));
    "cuGraphAddChildGraphNode" (_node, _graph, _after, count, graph) => add(entry, count, Given::Child { graph });
    "cuGraphAddEmptyNode" (_node, _graph, _after, count) => add(entry, count, Given::Nothing);
    "cuGraphAddEventRecordNode" (_node, _graph, _after, count, event) => add(entry, count, Given::Record { event });
    "cuGraphAddEventWaitNode" (_node, _graph, _after, count, event) => add(entry, count, Given::Wait { event });
    "cuGraphAddMemAllocNode" (_node, _graph, _after, count, params) => add(entry, count, Given::Allocation(params));
    "cuGraphAddMemFreeNode" (_node, _graph, _after, count, address) => add(entry, count, Given::Free { address });
    "cuGraphAddBatchMemOpNode" (_node, _graph, _after, count, _params) => add(entry, count, Given::Unchecked(OTHER_KIND));
    "cuGraphAddExternalSemaphoresSignalNode" (_node, _graph, _after, count, _params) => add(entry, count, Given::Unchecked(OTHER_KIND));
    "cuGraphAddExternalSemaphoresWaitNode" (_node, _graph, _after, count, _params) => add(entry, count, Given::Unchecked(OTHER_KIND));
    "cuGraphAddNode" (_node, _graph, _after, count, params) => add(entry, count, Given::Generic(params));
    "cuGraphAddNode_v2" (_node, _graph, _after, edges, count, params) =>
        (add(entry, count, Given::Generic(params)), note_edges(entry, edges, count));
    "cuGraphAddNode_v3" (_node, _graph, _after, edges, count, params) =>
        (add(entry, count, Given::Generic(params)), note_edges(entry, edges, count));

    "cuGraphKernelNodeSetParams" (node, params) => set(entry, node, Given::Kernel(params));
    "cuGraphKernelNodeSetParams_v2" (node, params) => set(entry, node, Given::Kernel(params));
    "cuGraphMemcpyNodeSetParams" (node, params) => set(entry, node, Given::Copy(params));
    "cuGraphMemsetNodeSetParams" (node, params) => set(entry, node, Given::Memset(params));
    "cuGraphHostNodeSetParams" (node, params) => set(entry, node, Given::Host(params));
    "cuGraphEventRecordNodeSetEvent" (node, event) => set(entry, node, Given::Record { event });
    "cuGraphEventWaitNodeSetEvent" (node, event) => set(entry, node, Given::Wait { event });
    "cuGraphNodeSetParams" (node, params) => set(entry, node, Given::Generic(params));
    "cuGraphNodeSetParams_v2" (node, params) => set(entry, node, Given::Generic(params));
    "cuGraphDestroyNode" (node) => entry.then(|state| state.graphs.change_node(node, |graph| graph.remove(node)));

    "cuGraphExecKernelNodeSetParams" (_executable, _node, params) => set_executable(entry, Given::Kernel(params));
    "cuGraphExecKernelNodeSetParams_v2" (_executable, _node, params) => set_executable(entry, Given::Kernel(params));
    "cuGraphExecMemcpyNodeSetParams" (_executable, _node, params, _context) => set_executable(entry, Given::Copy(params));
    "cuGraphExecMemsetNodeSetParams" (_executable, _node, params, _context) => set_executable(entry, Given::Memset(params));
    "cuGraphExecHostNodeSetParams" (_executable, _node, params) => set_executable(entry, Given::Host(params));
    "cuGraphExecChildGraphNodeSetParams" (_executable, _node, graph) => set_executable(entry, Given::Child { graph });
    "cuGraphExecEventRecordNodeSetEvent" (_executable, _node, event) => set_executable(entry, Given::Record { event });
    "cuGraphExecEventWaitNodeSetEvent" (_executable, _node, event) => set_executable(entry, Given::Wait { event });
    "cuGraphExecNodeSetParams" (_executable, _node, params) => set_executable(entry, Given::Generic(params));
    "cuGraphNodeSetEnabled" (executable, node, enabled) =>
        entry.then(|state| _ = state.graphs.executable(executable).map(|graph| graph.enable(node, enabled.int() != 0)));

    "cuGraphAddDependencies" (_graph, _from, _to, count) => set_edges(entry, count, true);
    "cuGraphAddDependencies_v2" (_graph, _from, _to, edges, count) => (set_edges(entry, count, true), note_edges(entry, edges, count));
    "cuGraphRemoveDependencies" (_graph, _from, _to, count) => set_edges(entry, count, false);
    "cuGraphRemoveDependencies_v2" (_graph, _from, _to, _edges, count) => set_edges(entry, count, false);

    "cuGraphHostNodeGetParams" (_node, params) => entry.succeeds().then(|| callbacks::restore(entry, params));
    "cuGraphNodeGetParams" (_node, params) => match entry.succeeds().then(|| Given::of_generic(entry, params)) {
        Some(Some(Given::Host(params))) => callbacks::restore(entry, params),
        _ => None,
    };
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Memset {
    to: u64,
    pitch: u64,
    value: u32,
    element_size: u32,
    width: u64,
    height: u64,
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Allocation {
    pool_and_access: [u64; 13],
    size: u64,
    address: u64,
}

impl Given {
    /// The numbers are those of `CUgraphNodeType`.
    fn of_generic(entry: &Entry, params: Word) -> Option<Self> {
        let (kind, own) = (entry.read::<u32>(params)?, Word(params.0 + GENERIC_HEADER));
        Some(match kind {
            0 => Self::Kernel(own),
            // Flags and a context stand before the copy.
            1 => Self::Copy(Word(own.0 + 16)),
            2 => Self::Memset(own),
            3 => Self::Host(own),
            4 => Self::Child { graph: entry.read(own)? },
            5 => Self::Nothing,
            6 => Self::Wait { event: entry.read(own)? },
            7 => Self::Record { event: entry.read(own)? },
            10 => Self::Allocation(own),
            11 => Self::Free { address: entry.read(own)? },
            13 => Self::Unchecked(CONDITIONAL),
            _ => Self::Unchecked(OTHER_KIND),
        })
    }

    /// Makes the user's call. Gives the node's work if it succeeds.
    fn work(self, entry: &Entry) -> Option<(Origin, Work)> {
        let mut origin = entry.call()?.origin();
        let (given, header) = match self {
            Self::Generic(params) => (Self::of_generic(entry, params)?, GENERIC_HEADER),
            given => (given, 0),
        };
        // A finding names the work, and not the call that described it.
        match given {
            Self::Copy(_) => origin.what = "cuMemcpy",
            Self::Memset(_) => origin.what = "cuMemset",
            _ => {}
        }
        let action = match given {
            Self::Kernel(params) => launches::node(entry, params, &mut origin),
            Self::Host(params) => callbacks::node(entry, params, header),
            _ if !entry.succeeds() => None,
            Self::Copy(params) => copies::node(entry, params),
            Self::Memset(params) => {
                entry.read(params).map(|Memset { to, pitch, element_size, width, height, .. }| {
                    let span = Span::strided(to, width.saturating_mul(element_size.into()), pitch, height);
                    Action::Touch(vec![Access::new(Mode::Write, span)].into())
                })
            }
            Self::Allocation(params) => entry.read(params).map(|Allocation { size, address, .. }| Action::Allocate {
                bytes: address..address + size,
                memory: Memory::Device,
                pages: 0..0,
            }),
            Self::Record { event } => Some(Action::Record(event)),
            Self::Wait { event } => Some(Action::Wait(event)),
            Self::Free { address } => Some(Action::Free(address.0)),
            Self::Nothing => Some(Action::NOTHING),
            Self::Child { graph } => {
                let child = state::with(|state| state.graphs.get(graph).cloned())?;
                return Some((origin, child.map_or(Work::Unchecked(OTHER_KIND), |child| Work::Child(Arc::new(child)))));
            }
            Self::Unchecked(reason) => return Some((origin, Work::Unchecked(reason))),
            Self::Generic(_) => None,
        };
        entry.succeeds().then(|| (origin, action.map_or(Work::Unchecked(OTHER_KIND), Work::Action)))
    }
}

/// Changes a graph, which is not known if it lies within another or a library made it.
fn change(entry: &Entry, graph: Word, change: impl FnOnce(&mut Graph)) -> Option<()> {
    if state::with(|state| state.graphs.get(graph).map(change))?.is_none() {
        log::unmodelled(entry.name(), "a change to a graph within another graph is not followed");
    }
    Some(())
}

fn add(entry: &Entry, count: Word, given: Given) -> Option<()> {
    let [place, graph, after, ..] = *entry.arguments else { return None };
    let (origin, work) = given.work(entry)?;
    let (node, after) = (entry.read(place)?, entry.list(after, count));
    change(entry, graph, |graph| graph.add(origin, node, &after, work))
}

fn set(entry: &Entry, node: Word, given: Given) -> Option<()> {
    let (origin, work) = given.work(entry)?;
    state::with(|state| state.graphs.change_node(node, |graph| graph.replace(origin, node, work)))
}

fn set_executable(entry: &Entry, given: Given) -> Option<()> {
    let [executable, node, ..] = *entry.arguments else { return None };
    let (origin, work) = given.work(entry)?;
    state::with(|state| state.graphs.executable(executable).map(|graph| graph.replace(origin, node, work)))?
}

fn set_edges(entry: &Entry, count: Word, exist: bool) -> Option<()> {
    let [graph, from, to, ..] = *entry.arguments else { return None };
    entry.done()?;
    let edges = entry.list(from, count).into_iter().zip(entry.list(to, count));
    change(entry, graph, |graph| edges.for_each(|(from, to)| graph.set_edge(from, to, exist)))
}

/// The `CUgraphEdgeData` of a plain edge is zero.
fn note_edges(entry: &Entry, edges: Word, count: Word) {
    if entry.done().is_some() && entry.list(edges, count).iter().any(|&edge| edge != Word::NULL) {
        log::unmodelled(entry.name(), PROGRAMMATIC);
    }
}
