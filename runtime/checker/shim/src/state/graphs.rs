//! Stream capture and graphs. Captured work does not run; each launch of the graph replays it into the model.

use std::sync::Arc;

use inflight_order::{Point, Stream};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Action, Awaited, Info, Origin, Queue, Snapshot, State};
use crate::table::Word;

struct Node {
    origin: Origin,
    /// The stream that it was captured on, unless that began the capture and so stands for the launch's stream.
    branch: Option<Queue>,
    /// The indices of the nodes that it follows.
    after: SmallVec<[usize; 2]>,
    action: Action<'static>,
}

/// Where a capturing stream stands.
#[derive(Clone)]
pub struct Frontier {
    capture: u64,
    /// The stream that began the capture.
    trunk: Stream,
    nodes: SmallVec<[usize; 2]>,
}

#[derive(Default)]
struct Executable {
    /// `None` if the graph was built or changed in a way that is not followed.
    nodes: Option<Arc<[Node]>>,
    /// Its last launch, which the next one follows.
    last: Point,
}

#[derive(Default)]
pub struct Graphs {
    begun: u64,
    captures: FxHashMap<u64, Vec<Node>>,
    frontiers: FxHashMap<Stream, Frontier>,
    graphs: FxHashMap<Word, Arc<[Node]>>,
    executables: FxHashMap<Word, Executable>,
}

impl Graphs {
    /// While a stream captures, many calls on other streams are errors that would spoil the capture.
    pub fn is_capturing(&self) -> bool {
        !self.captures.is_empty()
    }

    pub fn frontier(&self, queue: Queue) -> Option<&Frontier> {
        self.frontiers.get(&queue.stream)
    }

    pub fn begin_capture(&mut self, queue: Queue) {
        self.begun += 1;
        self.captures.insert(self.begun, Vec::new());
        self.frontiers
            .insert(queue.stream, Frontier { capture: self.begun, trunk: queue.stream, nodes: SmallVec::new() });
    }

    /// `graph` is `None` if the capture failed.
    pub fn end_capture(&mut self, queue: Queue, graph: Option<Word>) {
        let Some(capture) = self.frontier(queue).map(|frontier| frontier.capture) else { return };
        self.frontiers.retain(|_, frontier| frontier.capture != capture);
        if let Some((graph, nodes)) = graph.zip(self.captures.remove(&capture)) {
            self.graphs.insert(graph, nodes.into());
        }
    }

    pub fn capture(&mut self, origin: Origin, queue: Queue, action: Action) {
        let Some(frontier) = self.frontiers.get_mut(&queue.stream) else { return };
        let nodes = self.captures.entry(frontier.capture).or_default();
        let after = std::mem::replace(&mut frontier.nodes, [nodes.len()].as_slice().into());
        nodes.push(Node {
            origin,
            branch: (queue.stream != frontier.trunk).then_some(queue),
            after,
            action: action.into_owned(),
        });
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

    pub fn follow_all(&mut self, queue: Queue) {
        if let Some(frontier) = self.frontiers.get_mut(&queue.stream) {
            frontier.nodes = (0..self.captures.get(&frontier.capture).map_or(0, Vec::len)).collect();
        }
    }

    pub fn copy(&mut self, copy: Word, graph: Word) {
        match self.graphs.get(&graph).cloned() {
            Some(nodes) => drop(self.graphs.insert(copy, nodes)),
            None => self.forget_graph(copy),
        }
    }

    pub fn forget_graph(&mut self, graph: Word) {
        self.graphs.remove(&graph);
    }

    /// Some node has changed, and its handle does not say of which graph.
    pub fn forget_graphs(&mut self) {
        self.graphs.clear();
    }

    /// Makes or updates an executable graph.
    pub fn instantiate(&mut self, executable: Word, graph: Word) {
        self.executables.entry(executable).or_default().nodes = self.graphs.get(&graph).cloned();
    }

    pub fn forget_executable(&mut self, executable: Word) {
        self.executables.remove(&executable);
    }
}

impl State {
    /// Returns whether the graph's work is known. Its branches are as unordered as the streams that they came from.
    pub fn launch_graph(&mut self, origin: Origin, queue: Queue, executable: Word, tag: u64) -> bool {
        let Executable { nodes, last } = self.graphs.executables.entry(executable).or_default();
        let (nodes, mut end) = (nodes.clone(), last.clone());
        if self.graphs.frontier(queue).is_some() {
            return false;
        }
        end.join(&self.order.record(queue.stream));
        let start = end.clone();
        let mut points: Vec<Point> = Vec::new();
        for node in nodes.iter().flat_map(|nodes| nodes.iter()) {
            let mut point = start.clone();
            node.after.iter().for_each(|&index| point.join(&points[index]));
            points.push(self.replay(origin, queue, node, point, tag));
        }
        points.iter().for_each(|point| end.join(point));
        self.order.stream_wait(queue.stream, &end);
        self.graphs.executables.entry(executable).or_default().last = end;
        nodes.is_some()
    }

    fn replay(&mut self, launch: Origin, queue: Queue, node: &Node, mut point: Point, tag: u64) -> Point {
        match node.action {
            Action::Record(event) => {
                self.queues.record(event, Snapshot { point: point.clone(), of: Awaited::Lane(queue.lane) });
            }
            Action::Wait(event) => self.queues.event(event).into_iter().for_each(|event| point.join(&event.point)),
            _ => {
                let on = node.branch.unwrap_or(queue);
                let info = Info::new(Origin { what: node.origin.what, ..launch }, on.lane);
                let info = Info { captured: Some(node.origin.chain), context: queue.context, ..info };
                let op = self.order.enqueue_after(point, on.stream, info.site(), info);
                self.perform(&op, &node.action, tag);
                point = op.point().clone();
            }
        }
        point
    }
}
