//! Graphs: nodes of work with dependencies, and executables made from them.

mod build;
mod run;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::run::Executable;
use crate::{
    error::{Error, Result, require},
    handle::Handle,
    schedule::Work,
};

pub type NodeHandle = Handle<Node>;

#[derive(Clone)]
pub struct Node {
    handle: NodeHandle,
    work: Work,
    /// The nodes that it depends on, by position.
    after: Vec<usize>,
    /// Only an executable has nodes that are not.
    enabled: bool,
}

#[derive(Clone, Default)]
pub struct Graph {
    /// In the order of their creation.
    nodes: Vec<Node>,
    positions: FxHashMap<NodeHandle, usize>,
    /// For a clone, its nodes by those of the original.
    copies: FxHashMap<NodeHandle, NodeHandle>,
}

impl Graph {
    pub fn add(&mut self, work: Work, after: &[NodeHandle]) -> Result<NodeHandle> {
        let after = after.iter().map(|&node| self.position(node)).collect::<Result<_>>()?;
        Ok(self.push(work, after))
    }

    fn push(&mut self, work: Work, after: Vec<usize>) -> NodeHandle {
        let handle = Handle::fresh();
        self.positions.insert(handle, self.nodes.len());
        self.nodes.push(Node { handle, work, after, enabled: true });
        handle
    }

    fn position(&self, node: NodeHandle) -> Result<usize> {
        self.positions.get(&node).copied().ok_or(Error::InvalidValue)
    }

    /// The nodes that nothing depends on.
    pub fn leaves(&self) -> impl Iterator<Item = NodeHandle> {
        let inner: FxHashSet<usize> = self.edges().map(|(from, _)| from).collect();
        self.nodes
            .iter()
            .enumerate()
            .filter(move |(position, _)| !inner.contains(position))
            .map(|(_, node)| node.handle)
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.nodes.iter().enumerate().flat_map(|(to, node)| node.after.iter().map(move |&from| (from, to)))
    }

    fn node(&mut self, node: NodeHandle) -> Result<&mut Node> {
        let position = self.position(node)?;
        Ok(&mut self.nodes[position])
    }

    fn remove(&mut self, node: NodeHandle) -> Result {
        let gone = self.positions.remove(&node).ok_or(Error::InvalidValue)?;
        self.nodes.remove(gone);
        self.nodes.iter_mut().for_each(|node| node.after.retain(|&position| position != gone));
        let positions = self.positions.values_mut().chain(self.nodes.iter_mut().flat_map(|node| &mut node.after));
        positions.filter(|position| **position > gone).for_each(|position| *position -= 1);
        Ok(())
    }

    fn replace(&mut self, node: NodeHandle, work: Work) -> Result {
        let old = &mut self.node(node)?.work;
        require(old.kind == work.kind)?;
        *old = work;
        Ok(())
    }
}
