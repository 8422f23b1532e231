//! The reference for the clocks: every call is a node, every rule of CUDA an edge, and order is reachability.

use inflight_order::StreamKind::{self, Blocking, Legacy};

pub type Node = usize;

pub struct Graph {
    /// For each node, a bit for every node from which an edge or a path leads to it.
    before: Vec<[u128; 5]>,
    /// The host's last node.
    host: Node,
    /// Each stream's context and kind, and all its nodes.
    streams: Vec<(u64, StreamKind, Vec<Node>)>,
}

impl Graph {
    pub fn new() -> Self {
        Self { before: vec![[0; 5]], host: 0, streams: Vec::new() }
    }

    pub fn add_stream(&mut self, context: u64, kind: StreamKind) {
        self.streams.push((context, kind, Vec::new()));
    }

    fn add(&mut self, before: impl IntoIterator<Item = Node>) -> Node {
        let mut all = [0; 5];
        for node in before.into_iter().chain([self.host]) {
            all[node / 128] |= 1 << (node % 128);
            all.iter_mut().zip(self.before[node]).for_each(|(word, more)| *word |= more);
        }
        self.before.push(all);
        self.before.len() - 1
    }

    /// What the host does next, after waiting for `after`.
    pub fn on_host(&mut self, after: impl IntoIterator<Item = Node>) -> Node {
        self.host = self.add(after);
        self.host
    }

    /// The start and the end of a request. The host does not wait for the end by itself.
    pub fn post(&mut self) -> (Node, Node) {
        (self.on_host([]), self.add([]))
    }

    pub fn on_stream(&mut self, stream: usize, after: Option<Node>) -> Node {
        let node = self.add(self.stream_work(stream).into_iter().chain(after));
        self.streams[stream].2.push(node);
        node
    }

    /// The stream's own work, and that of the streams that it is implicitly ordered with.
    pub fn stream_work(&self, stream: usize) -> Vec<Node> {
        let (context, kind, _) = self.streams[stream];
        let is_linked = |other: &(u64, StreamKind, _)| {
            other.0 == context && matches!((kind, other.1), (Legacy, Blocking) | (Blocking, Legacy))
        };
        let streams = self.streams.iter().enumerate().filter(|(index, other)| *index == stream || is_linked(other));
        streams.flat_map(|(_, (.., nodes))| nodes.clone()).collect()
    }

    pub fn context_work(&self, context: u64) -> Vec<Node> {
        self.streams.iter().filter(|stream| stream.0 == context).flat_map(|stream| stream.2.clone()).collect()
    }

    pub fn reaches(&self, from: Node, to: Node) -> bool {
        self.before[to][from / 128] >> (from % 128) & 1 == 1
    }
}
