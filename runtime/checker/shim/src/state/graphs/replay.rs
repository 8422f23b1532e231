//! Launches of graphs.
//!
//! The first launch on a stream is replayed node by node, which finds the races between the nodes. A graph that has none, and
//! only touches memory, is then summed up: later launches are one operation each, unless they come near a fault.

use std::sync::Arc;

use inflight_order::{Access, Memory, Point, Stream, Summary};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Node, Work};
use crate::{
    guard,
    state::{Action, Awaited, Info, Op, Origin, Queue, Snapshot, State, work},
    table::Word,
};

const LOST: &str = "a library made the graph, or one of a library's nodes was changed, so its work is not checked";
const SERIAL: &str = "an edge leads into a library's captured call, so the graph's nodes are taken to run in turn";

#[derive(Default)]
pub struct Executable {
    graph: Arc<Graph>,
    /// Its last launch, which the next one follows.
    last: Point,
    /// Whether it has changed since its last launch. One that changes before each launch is not worth a summary.
    has_changed: bool,
    /// By the stream of the launch, which a finding names.
    summaries: FxHashMap<Stream, Arc<Summed>>,
}

struct Summed {
    summary: Arc<Summary<Info>>,
    /// The accesses to memory that the host can touch too.
    shared: Vec<Access>,
}

/// One launch that is replayed node by node.
struct Replay<'a> {
    origin: Origin,
    queue: Queue,
    tag: u64,
    /// The accesses so far. `None` once the graph has turned out to do more than touch memory.
    parts: Option<Vec<(Arc<Op>, &'a [Access])>>,
}

impl Executable {
    pub fn of(graph: Option<Graph>) -> Self {
        let is_known = graph.is_some();
        let mut graph = graph.unwrap_or_default();
        graph.is_lost |= !is_known;
        Self { graph: Arc::new(graph), ..Self::default() }
    }

    pub fn change(&mut self) -> &mut Graph {
        self.has_changed = true;
        self.summaries.clear();
        Arc::make_mut(&mut self.graph)
    }
}

impl State {
    /// Adds the launch of a graph to a stream, or to the graph that the stream captures.
    pub fn launch_graph(&mut self, origin: Origin, queue: Queue, handle: Word, tag: u64) -> Option<Arc<Op>> {
        let executable = self.graphs.executables.entry(handle).or_insert_with(|| Executable::of(None));
        let (graph, is_stable) = (executable.graph.clone(), !executable.has_changed);
        let (summed, last) = (executable.summaries.get(&queue.stream).cloned(), executable.last.clone());
        if self.graphs.frontier(queue).is_some() {
            self.graphs.capture_work(origin, queue, Work::Child(graph));
            return None;
        }
        self.order.stream_wait(queue.stream, &last);
        let op = self.submit(origin, queue, Action::NOTHING)?;
        let mut new = None;
        match summed.filter(|summed| !work::is_watched() && self.order.repeat(&op, &summed.summary)) {
            Some(summed) => guard::used(&self.order, &op, &summed.shared),
            None => {
                let mut replay = Replay { origin, queue, tag, parts: is_stable.then(Vec::new) };
                let end = self.replay(&mut replay, &graph, op.point());
                self.order.stream_wait(queue.stream, &end);
                new = replay.parts.filter(|_| !self.order.has_races()).map(|parts| self.sum_up(&parts));
            }
        }
        let executable = self.graphs.executables.get_mut(&handle)?;
        executable.summaries.extend(new.map(|summed| (queue.stream, Arc::new(summed))));
        (executable.last, executable.has_changed) = (self.order.stream_point(queue.stream), false);
        Some(op)
    }

    fn sum_up(&self, parts: &[(Arc<Op>, &[Access])]) -> Summed {
        let is_shared = |access: &&Access| {
            self.order.block(access.span.start()).is_some_and(|block| block.memory != Memory::Device)
        };
        let shared = parts.iter().flat_map(|(_, accesses)| *accesses).filter(is_shared).copied().collect();
        let summary = self.order.summarize(parts.iter().map(|(op, accesses)| (op, *accesses)), Info::of_repetition);
        Summed { summary: Arc::new(summary), shared }
    }

    /// Gives the point at which all nodes have ended.
    fn replay<'a>(&mut self, replay: &mut Replay<'a>, graph: &'a Graph, start: &Point) -> Point {
        let mut end = start.clone();
        if graph.is_lost {
            self.note("cuGraphLaunch", LOST);
            return end;
        }
        if graph.has_unknown_edges {
            self.note("cuGraphLaunch", SERIAL);
        }
        let mut points = vec![Point::default(); graph.nodes.len()];
        for index in graph.sorted() {
            let node = &graph.nodes[index];
            let mut point = if graph.has_unknown_edges { end.clone() } else { start.clone() };
            node.after.iter().for_each(|&earlier| point.join(&points[earlier]));
            points[index] = self.replay_node(replay, node, point);
            end.join(&points[index]);
        }
        end
    }

    fn replay_node<'a>(&mut self, replay: &mut Replay<'a>, node: &'a Node, mut point: Point) -> Point {
        let action = match &node.work {
            _ if !node.is_enabled => return point,
            Work::Action(action) => action,
            Work::Child(child) => return self.replay(replay, child, &point),
            Work::Unchecked(reason) => {
                self.note("cuGraphLaunch", *reason);
                return point;
            }
        };
        replay.parts.take_if(|_| !matches!(action, Action::Touch(_)));
        let Replay { origin, queue, tag, .. } = *replay;
        match *action {
            Action::Record(event) => {
                self.queues.record(event, Snapshot { point: point.clone(), of: Awaited::Lane(queue.lane) });
            }
            Action::Wait(event) => self.queues.event(event).into_iter().for_each(|event| point.join(&event.point)),
            _ => {
                let on = node.branch.unwrap_or(queue);
                let info = Info::new(Origin { what: node.origin.what, ..origin }, on.lane);
                let info = Info { captured: Some(node.origin.chain), context: queue.context, ..info };
                let op = self.order.enqueue_after(point, on.stream, info.site(), info);
                self.perform(&op, action, tag);
                point = op.point().clone();
                if let (Some(parts), Action::Touch(accesses)) = (&mut replay.parts, action) {
                    parts.push((op, accesses));
                }
            }
        }
        point
    }
}
