//! Stream capture.

use std::{ptr, slice};

use crate::{
    driver::{Entry, SUCCESS, hooks},
    state::{self, Graph, Queue},
    table::{Word, symbol},
};

/// `CUDA_ERROR_STREAM_CAPTURE_UNMATCHED` and `_WRONG_THREAD`, after which the capture goes on.
const STILL_CAPTURING: [i32; 2] = [903, 908];

/// `CU_STREAM_SET_CAPTURE_DEPENDENCIES`.
const REPLACE: i32 = 1;

hooks! { |entry|
    "cuStreamUpdateCaptureDependencies" + "_ptsz" (stream, nodes, count, flags) => depend(entry, stream, nodes, count, flags);
    "cuStreamUpdateCaptureDependencies_v2" + "_ptsz" (stream, nodes, _edges, count, flags) =>
        depend(entry, stream, nodes, count, flags);
}

/// The graph that a stream captures into, and the nodes that its next node will follow.
fn position(queue: Queue) -> Option<(Word, Vec<Word>)> {
    let (mut status, mut graph, mut count) = (0, Word::NULL, 0usize);
    let (mut nodes, mut edges) = (ptr::null::<Word>(), Word::NULL);
    let common = [queue.handle, Word::out(&mut status), Word::NULL, Word::out(&mut graph), Word::out(&mut nodes)];
    let (edges, count_place) = (Word::out(&mut edges), Word::out(&mut count));
    // SAFETY: each argument has the type that the function stores, and the list lasts until the stream's next call.
    unsafe {
        // The older form fails where an edge has data, and drivers before CUDA 12.3 lack the newer.
        let is_known = symbol!("cuStreamGetCaptureInfo_v3").call(&[&common[..], &[edges, count_place]].concat())
            == SUCCESS
            || symbol!("cuStreamGetCaptureInfo_v2").call(&[&common[..], &[count_place]].concat()) == SUCCESS;
        let nodes = if is_known && count > 0 { slice::from_raw_parts(nodes, count).to_vec() } else { Vec::new() };
        (is_known && graph != Word::NULL).then_some((graph, nodes))
    }
}

/// Learns the handle of the node that has just been captured, by which the program may change it or add edges to it.
pub fn name_captured(queue: Queue) -> Option<()> {
    let (_, nodes) = position(queue)?;
    state::with(|state| state.graphs.name_captured(queue, &nodes))
}

/// A capture into a given graph adds to it, behind the given nodes. A recapture makes the graph's nodes anew.
pub fn begin(entry: &Entry) -> Option<()> {
    let (_, queue) = entry.queue()?;
    entry.done()?;
    // Until a graph's handle is known, any word that no other graph has will do.
    let graph = entry.named("graph").or_else(|| Some(position(queue)?.0)).unwrap_or(Word(!queue.stream.0));
    let after = entry.named("after").zip(entry.named("count")).map(|(after, count)| entry.list(after, count));
    state::with(|state| {
        if after.is_none() {
            state.graphs.insert(graph, Graph::default());
        }
        state.graphs.begin_capture(queue, graph, &after.unwrap_or_default());
    })
}

fn depend(entry: &Entry, stream: Word, nodes: Word, count: Word, flags: Word) -> Option<()> {
    let (_, queue) = entry.on(stream)?;
    entry.then(|state| state.graphs.set_dependencies(queue, &entry.list(nodes, count), flags.int() == REPLACE));
    Some(())
}

pub fn end(entry: &Entry, graph: Word) -> Option<()> {
    let (_, queue) = entry.queue()?;
    let status = Some(entry.forward()).filter(|status| !STILL_CAPTURING.contains(status))?;
    let graph = entry.read(graph).filter(|_| status == SUCCESS);
    state::with(|state| state.graphs.end_capture(queue, graph))
}
