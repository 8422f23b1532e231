//! A graph's nodes and edges.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    state::{Action, Origin, Queue},
    table::Word,
};

/// Places in [`Graph::nodes`].
pub type Indices = SmallVec<[usize; 2]>;

/// What a node does at each launch.
#[derive(Clone)]
pub enum Work {
    Action(Action<'static>),
    Child(Arc<Graph>),
    /// With the reason that a launch reports.
    Unchecked(&'static str),
}

#[derive(Clone)]
pub(super) struct Node {
    /// The call that captured, added or last changed it.
    pub origin: Origin,
    /// The stream that it was captured on, unless that began the capture and so stands for the launch's stream.
    pub branch: Option<Queue>,
    pub after: Indices,
    pub work: Work,
    pub is_enabled: bool,
}

/// A library's captured call is one node here, however many the driver made of it. It goes by the handle of the last.
#[derive(Clone, Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    handles: FxHashMap<Word, usize>,
    /// Whether an edge names a node that is not known. The nodes are then taken to run one after another.
    pub(super) has_unknown_edges: bool,
    /// Whether a node that is not known may have changed, so that the graph's work is not known either.
    pub(super) is_lost: bool,
}

impl Graph {
    pub fn has(&self, node: Word) -> bool {
        self.handles.contains_key(&node)
    }

    pub fn handles(&self) -> Vec<Word> {
        self.handles.keys().copied().collect()
    }

    /// A handle keeps the node that it first named.
    pub(super) fn name(&mut self, handle: Word, index: usize) {
        self.handles.entry(handle).or_insert(index);
    }

    pub(super) fn indices(&mut self, handles: &[Word]) -> Indices {
        let indices: Indices = handles.iter().filter_map(|handle| self.handles.get(handle).copied()).collect();
        self.has_unknown_edges |= indices.len() < handles.len();
        indices
    }

    pub(super) fn push(&mut self, origin: Origin, branch: Option<Queue>, after: Indices, work: Work) -> usize {
        self.nodes.push(Node { origin, branch, after, work, is_enabled: true });
        self.nodes.len() - 1
    }

    pub fn add(&mut self, origin: Origin, handle: Word, after: &[Word], work: Work) {
        let after = self.indices(after);
        let index = self.push(origin, None, after, work);
        self.handles.insert(handle, index);
    }

    fn change(&mut self, node: Word, change: impl FnOnce(&mut Node)) {
        match self.handles.get(&node) {
            Some(&index) => change(&mut self.nodes[index]),
            None => self.is_lost = true,
        }
    }

    pub fn replace(&mut self, origin: Origin, node: Word, work: Work) {
        self.change(node, |node| (node.origin, node.work) = (origin, work));
    }

    pub fn enable(&mut self, node: Word, is_enabled: bool) {
        self.change(node, |node| node.is_enabled = is_enabled);
    }

    /// The node's edges go with it.
    pub fn remove(&mut self, node: Word) {
        self.change(node, |node| (node.after, node.work) = (Indices::new(), Work::Action(Action::NOTHING)));
        if let Some(index) = self.handles.remove(&node) {
            self.nodes.iter_mut().for_each(|node| node.after.retain(|other| *other != index));
        }
    }

    pub fn set_edge(&mut self, from: Word, to: Word, exists: bool) {
        if let [from, to] = self.indices(&[from, to])[..] {
            self.nodes[to].after.retain(|other| *other != from);
            self.nodes[to].after.extend(exists.then_some(from));
        }
    }

    /// A copy whose nodes go by other handles, given in pairs of old and new.
    pub fn renamed(&self, pairs: &[(Word, Word)]) -> Self {
        let handles = pairs.iter().filter_map(|(old, new)| Some((*new, *self.handles.get(old)?))).collect();
        Self { handles, ..self.clone() }
    }

    /// Takes the work of a graph of the same shape. The nodes keep their handles, and stay enabled or not.
    pub fn update(&mut self, new: &Self) {
        let old = std::mem::replace(self, new.clone());
        if old.nodes.len() == self.nodes.len() {
            self.nodes.iter_mut().zip(&old.nodes).for_each(|(new, old)| new.is_enabled = old.is_enabled);
            self.handles.extend(old.handles);
        }
    }

    /// The nodes, each behind those that it follows. The driver refuses to instantiate a graph with a cycle.
    pub(super) fn sorted(&self) -> Vec<usize> {
        let mut is_met = vec![false; self.nodes.len()];
        let (mut order, mut path) = (Vec::with_capacity(self.nodes.len()), Vec::new());
        for first in 0..self.nodes.len() {
            if !std::mem::replace(&mut is_met[first], true) {
                path.push((first, self.nodes[first].after.iter()));
            }
            while let Some((index, after)) = path.last_mut() {
                match after.find(|&&earlier| !std::mem::replace(&mut is_met[earlier], true)) {
                    Some(&earlier) => path.push((earlier, self.nodes[earlier].after.iter())),
                    None => {
                        order.push(*index);
                        path.pop();
                    }
                }
            }
        }
        order
    }
}
