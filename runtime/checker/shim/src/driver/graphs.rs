//! Capture and graphs. A graph is followed if capture alone made it.

use super::{Entry, SUCCESS, hooks};
use crate::{
    kernels::observer,
    log,
    state::{self, Action},
    table::Word,
};

/// `CUDA_ERROR_STREAM_CAPTURE_UNMATCHED` and `_WRONG_THREAD`, after which the capture goes on.
const STILL_CAPTURING: [i32; 2] = [903, 908];

hooks! { |entry|
    "cuStreamBeginCapture" + "_ptsz" (stream) => begin(entry, stream);
    "cuStreamBeginCapture_v2" + "_ptsz" (stream, _mode) => begin(entry, stream);
    "cuStreamBeginCaptureToGraph" + "_ptsz" (stream, _graph, _after, _edges, _count, _mode) => begin(entry, stream);
    "cuStreamUpdateCaptureDependencies" + "_ptsz" (stream, _nodes, _count, _flags) => rewire(entry, stream);
    "cuStreamUpdateCaptureDependencies_v2" + "_ptsz" (stream, _nodes, _edges, _count, _flags) => rewire(entry, stream);
    "cuStreamEndCapture" + "_ptsz" (stream, graph) => end(entry, stream, graph);
    "cuGraphInstantiate" (executable, graph, _node, _log, _size) => instantiate(entry, executable, graph);
    "cuGraphInstantiate_v2" (executable, graph, _node, _log, _size) => instantiate(entry, executable, graph);
    "cuGraphInstantiateWithFlags" (executable, graph, _flags) => instantiate(entry, executable, graph);
    "cuGraphInstantiateWithParams" + "_ptsz" (executable, graph, _params) => instantiate(entry, executable, graph);
    "cuGraphExecUpdate" (executable, graph, _node, _result) => entry.then(|state| state.graphs.instantiate(executable, graph));
    "cuGraphExecUpdate_v2" (executable, graph, _result) => entry.then(|state| state.graphs.instantiate(executable, graph));
    "cuGraphClone" (copy, graph) => entry.then(|state| state.graphs.copy(entry.read(copy).unwrap_or_default(), graph));
    "cuGraphLaunch" + "_ptsz" (executable, stream) => launch(entry, executable, stream);
    "cuGraphDestroy" (graph) => state::with(|state| state.graphs.forget_graph(graph)).map(|()| entry.forward());
    "cuGraphExecDestroy" (executable) =>
        state::with(|state| state.graphs.forget_executable(executable)).map(|()| entry.forward());
}

/// Rows for the calls after which the captured nodes no longer tell the truth.
macro_rules! edits {
    ($(|$state:ident| $forget:expr => $($name:literal $arguments:tt)+;)*) => {
        hooks! { |entry| $($($name $arguments => entry.then(|$state| $forget(&mut $state.graphs, entry.arguments[0]));)+)* }
    };
}

edits! {
    |state| state::Graphs::forget_graph =>
        "cuGraphAddDependencies" (_graph, _from, _to, _count)
        "cuGraphAddDependencies_v2" (_graph, _from, _to, _edges, _count);
    |state| |graphs: &mut state::Graphs, _| graphs.forget_graphs() =>
        "cuGraphDestroyNode" (_node)
        "cuGraphNodeSetParams" (_node, _params)
        "cuGraphKernelNodeSetParams" (_node, _params)
        "cuGraphKernelNodeSetParams_v2" (_node, _params)
        "cuGraphMemcpyNodeSetParams" (_node, _params)
        "cuGraphMemsetNodeSetParams" (_node, _params);
    |state| state::Graphs::forget_executable =>
        "cuGraphNodeSetEnabled" (_executable, _node, _enabled)
        "cuGraphExecNodeSetParams" (_executable, _node, _params)
        "cuGraphExecKernelNodeSetParams" (_executable, _node, _params)
        "cuGraphExecKernelNodeSetParams_v2" (_executable, _node, _params)
        "cuGraphExecMemcpyNodeSetParams" (_executable, _node, _params, _context)
        "cuGraphExecMemsetNodeSetParams" (_executable, _node, _params, _context)
        "cuGraphExecEventRecordNodeSetEvent" (_executable, _node, _event)
        "cuGraphExecEventWaitNodeSetEvent" (_executable, _node, _event);
}

fn begin(entry: &Entry, stream: Word) -> Option<()> {
    let (_, queue) = entry.on(stream)?;
    entry.done().and_then(|_| state::with(|state| state.graphs.begin_capture(queue)))
}

fn rewire(entry: &Entry, stream: Word) -> Option<()> {
    let (_, queue) = entry.on(stream)?;
    log::unmodelled(entry.name(), "its stream is taken to follow all that has been captured so far");
    state::with(|state| state.graphs.follow_all(queue))
}

fn end(entry: &Entry, stream: Word, graph: Word) -> Option<()> {
    let (_, queue) = entry.on(stream)?;
    let status = Some(entry.forward()).filter(|status| !STILL_CAPTURING.contains(status))?;
    let graph = entry.read(graph).filter(|_| status == SUCCESS);
    state::with(|state| state.graphs.end_capture(queue, graph))
}

fn instantiate(entry: &Entry, place: Word, graph: Word) {
    entry.then(|state| state.graphs.instantiate(entry.read(place).unwrap_or_default(), graph));
}

fn launch(entry: &Entry, executable: Word, stream: Word) -> Option<i32> {
    let (origin, queue) = entry.on(stream)?;
    let tag = observer::new_tag();
    // An empty operation stands for the launch itself.
    Some(super::submit(origin, queue, Action::NOTHING, || {
        if state::with(|state| state.launch_graph(origin, queue, executable, tag)) == Some(false) {
            let reason = "the graph was built, changed or nested node by node, so its work is not checked";
            log::unmodelled("cuGraphLaunch", reason);
        }
        observer::tagged(tag, || entry.forward())
    }))
}
