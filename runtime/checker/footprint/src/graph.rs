//! The control flow of a program: where branches meet again, and its loops.

use inflight_ptx::flow;

use crate::program::Op;

/// Its nodes are the operations, and the end after them.
pub struct Graph<'a> {
    ops: &'a [Op],
    flow: flow::Graph,
    joins: Vec<usize>,
}

impl<'a> Graph<'a> {
    pub fn of(ops: &'a [Op]) -> Self {
        let successors = |pc| ops.get(pc).into_iter().flat_map(move |op: &Op| op.successors(pc));
        let flow = flow::Graph::new((0..=ops.len()).map(successors));
        Self { ops, joins: flow.joins(), flow }
    }

    /// Where all paths from `pc` meet.
    pub fn join(&self, pc: usize) -> usize {
        self.joins[pc]
    }

    /// The operations between a branch and its join, which is the branch too if it closes a loop.
    pub fn arms(&self, branch: usize) -> Vec<usize> {
        let is_inside = |pc: usize| pc != self.join(branch) && pc != self.ops.len();
        self.flow.after(self.flow.successors(branch).iter().copied().filter(|&pc| is_inside(pc)).collect(), is_inside)
    }

    /// For each loop header, whether each operation is in its loop.
    pub fn loops(&self) -> Vec<Option<Vec<bool>>> {
        let marks = |body: Vec<usize>| {
            let mut inside = vec![false; self.ops.len() + 1];
            body.into_iter().for_each(|pc| inside[pc] = true);
            inside
        };
        (0..self.ops.len()).map(|header| self.flow.loop_at(header).map(marks)).collect()
    }
}
