//! Graphs: the work that is captured in place of being queued, and its replay.

use super::{Devices, Effects, Invocation, bracket::Bracket};
use crate::{
    api::{Kind, Work},
    flow::{paths::Paths, value::Value},
    logic::Cond,
    order::{Lane, Operation, SymbolicAccess, Tracking},
    program::Ty,
};

pub(super) struct Capture {
    bracket: Bracket,
    /// The streams and events that have been drawn into it.
    lanes: Vec<Lane>,
    accesses: Vec<SymbolicAccess>,
}

impl Devices {
    pub fn is_capturing(&self, paths: Cond) -> bool {
        self.captures.iter().any(|capture| capture.bracket.is_open(paths))
    }
}

impl Effects<'_, '_> {
    fn capture_of(&mut self, lane: Lane) -> Option<&mut Capture> {
        let paths = self.machine.path;
        self.machine.devices.captures.iter_mut().rfind(|it| it.lanes.contains(&lane) && it.bracket.is_open(paths))
    }

    /// Adds an operation to the graph that is being captured, if its stream is part of that. Returns whether it is.
    pub(in crate::flow) fn captures(&mut self, operation: &Operation) -> bool {
        let paths = self.machine.path;
        let accesses = operation.accesses.iter().map(|it| SymbolicAccess { when: it.when & paths, ..it.clone() });
        operation.lane.and_then(|lane| self.capture_of(lane)).map(|capture| capture.accesses.extend(accesses)).is_some()
    }

    /// Whether `source` is being captured, in which case `lane` now is too.
    pub(in crate::flow) fn joins_capture(&mut self, lane: Lane, source: Lane) -> bool {
        self.capture_of(source).map(|capture| capture.lanes.push(lane)).is_some()
    }

    pub(super) fn begin_capture(&mut self, call: &Invocation) {
        let (paths, captures) = (self.machine.path, &mut self.machine.devices.captures);
        let lanes = Vec::from_iter(call.stream.map(|stream| stream.lane));
        captures.retain(|capture| !capture.bracket.is_over(paths));
        match captures.last_mut().and_then(|last| last.bracket.widen(paths).then_some(last)) {
            Some(same) => same.lanes.extend(lanes),
            None => captures.push(Capture { bracket: Bracket::on(paths), lanes, accesses: Vec::new() }),
        }
    }

    /// It ends the stream's own capture, or else the latest, which may know the stream by another name.
    pub(super) fn end_capture(&mut self, call: &Invocation) -> Value {
        let (graph, stream) = (self.machine.new_object(Ty::api(Kind::Graph)), self.stream_value(call.stream));
        let (paths, devices) = (self.machine.path, &mut self.machine.devices);
        let open = devices.captures.iter_mut().filter(|capture| capture.bracket.can_close(paths));
        let own = open.max_by_key(|capture| call.stream.is_some_and(|stream| capture.lanes.contains(&stream.lane)));
        devices.closes_outer_scope |= own.is_none();
        let accesses = own.map(|capture| {
            capture.bracket.close(paths);
            capture.accesses.clone()
        });
        devices.recipes.insert(self.machine.heap[graph].symbol, accesses.unwrap_or_default());
        self.bind_stream(graph, stream);
        graph.into()
    }

    pub(super) fn replay(&mut self, call: &Invocation) {
        self.each_target(call.subject(), &mut |this, _, graph| {
            let symbol = if let Value::Object(graph) = graph { Some(this.machine.heap[graph].symbol) } else { None };
            let recipe = symbol.and_then(|symbol| this.machine.devices.recipes.get(&symbol));
            let (is_unknown, lane) = (recipe.is_none(), call.stream.map(|stream| stream.lane));
            let replayed = |it: &SymbolicAccess| SymbolicAccess { tracking: Tracking::Graph, ..it.clone() };
            let accesses = recipe.into_iter().flatten().map(replayed).collect();
            lane.filter(|_| is_unknown).into_iter().for_each(|lane| this.doubt_graph(lane, call.span));
            this.issue(Operation { site: this.machine.site(call.span), work: Work::Graph, lane, accesses });
            Value::Unit
        });
    }
}
