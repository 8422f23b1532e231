//! Stream capture and graphs. A graph's work does not run until a launch [replays](replay) it into the model.

mod graph;
mod kept;
mod replay;

use inflight_order::Stream;
use rustc_hash::FxHashMap;

use self::{graph::Indices, replay::Executable};
pub use self::{
    graph::{Graph, Work},
    kept::Kept,
};
use super::{Action, Origin, Queue};
use crate::table::Word;

/// Where a capturing stream stands.
#[derive(Clone)]
pub struct Frontier {
    capture: u64,
    /// The stream that began the capture.
    trunk: Stream,
    nodes: Indices,
}

#[derive(Default)]
pub struct Graphs {
    begun: u64,
    /// The graph that each capture goes into.
    captures: FxHashMap<u64, Word>,
    frontiers: FxHashMap<Stream, Frontier>,
    graphs: FxHashMap<Word, Graph>,
    executables: FxHashMap<Word, Executable>,
}

impl Graphs {
    pub fn get(&mut self, graph: Word) -> Option<&mut Graph> {
        self.graphs.get_mut(&graph)
    }

    pub fn insert(&mut self, handle: Word, graph: Graph) {
        self.graphs.insert(handle, graph);
    }

    pub fn forget_graph(&mut self, graph: Word) {
        self.graphs.remove(&graph);
    }

    /// Changes the graph of a node. One that is not known may be of any graph.
    pub fn change_node(&mut self, node: Word, change: impl FnOnce(&mut Graph)) {
        match self.graphs.values_mut().find(|graph| graph.has(node)) {
            Some(graph) => change(graph),
            None => self.graphs.values_mut().for_each(|graph| graph.is_lost = true),
        }
    }

    /// While a stream captures, many calls on other streams are errors that would spoil the capture.
    pub fn is_capturing(&self) -> bool {
        !self.captures.is_empty()
    }

    pub fn frontier(&self, queue: Queue) -> Option<&Frontier> {
        self.frontiers.get(&queue.stream)
    }

    /// Starts a capture into `graph`, behind these nodes of it.
    pub fn begin_capture(&mut self, queue: Queue, graph: Word, after: &[Word]) {
        self.begun += 1;
        self.captures.insert(self.begun, graph);
        let nodes = self.graphs.entry(graph).or_default().indices(after);
        self.frontiers.insert(queue.stream, Frontier { capture: self.begun, trunk: queue.stream, nodes });
    }

    /// `handle` is `None` if the capture failed.
    pub fn end_capture(&mut self, queue: Queue, handle: Option<Word>) {
        let Some(capture) = self.frontier(queue).map(|frontier| frontier.capture) else { return };
        self.frontiers.retain(|_, frontier| frontier.capture != capture);
        let graph = self.captures.remove(&capture).and_then(|graph| self.graphs.remove(&graph));
        self.graphs.extend(handle.zip(graph));
    }

    fn capture_of(&mut self, queue: Queue) -> Option<(&mut Frontier, &mut Graph)> {
        let frontier = self.frontiers.get_mut(&queue.stream)?;
        let graph = self.graphs.get_mut(self.captures.get(&frontier.capture)?)?;
        Some((frontier, graph))
    }

    pub fn capture(&mut self, origin: Origin, queue: Queue, action: Action) {
        self.capture_work(origin, queue, Work::Action(action.into_owned()));
    }

    pub fn capture_work(&mut self, origin: Origin, queue: Queue, work: Work) {
        if let Some((frontier, graph)) = self.capture_of(queue) {
            let branch = (queue.stream != frontier.trunk).then_some(queue);
            let index = graph.push(origin, branch, std::mem::take(&mut frontier.nodes), work);
            frontier.nodes.push(index);
        }
    }

    /// Gives the node that the stream has just captured the handles that the driver made for it.
    pub fn name_captured(&mut self, queue: Queue, handles: &[Word]) {
        if let Some((frontier, graph)) = self.capture_of(queue)
            && let [index] = frontier.nodes[..]
        {
            handles.iter().for_each(|&handle| graph.name(handle, index));
        }
    }

    /// Puts the stream's next node behind these, and unless they `replace` them, behind its present ones too.
    pub fn set_dependencies(&mut self, queue: Queue, handles: &[Word], replace: bool) {
        if let Some((frontier, graph)) = self.capture_of(queue) {
            frontier.nodes.retain(|_| !replace);
            frontier.nodes.extend(graph.indices(handles));
        }
    }

    /// A stream that waits for captured work joins the capture.
    pub fn follow(&mut self, queue: Queue, other: &Frontier) {
        if self.captures.contains_key(&other.capture) {
            let own = self.frontiers.entry(queue.stream).or_insert_with(|| other.clone());
            if own.capture == other.capture {
                own.nodes.extend_from_slice(&other.nodes);
                own.nodes.sort_unstable();
                own.nodes.dedup();
            }
        }
    }

    pub fn instantiate(&mut self, executable: Word, graph: Word) {
        self.executables.insert(executable, Executable::of(self.graphs.get(&graph).cloned()));
    }

    /// Gives an executable graph the work of `graph`.
    pub fn update(&mut self, executable: Word, graph: Word) {
        let Some(own) = self.executables.get_mut(&executable).map(Executable::change) else { return };
        match self.graphs.get(&graph) {
            Some(new) => own.update(new),
            None => own.is_lost = true,
        }
    }

    /// An executable graph's own copy of its nodes, to change it.
    pub fn executable(&mut self, executable: Word) -> Option<&mut Graph> {
        self.executables.get_mut(&executable).map(Executable::change)
    }

    pub fn forget_executable(&mut self, executable: Word) {
        self.executables.remove(&executable);
    }
}
