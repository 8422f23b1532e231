//! The control flow of a program: where branches meet again, its loops, and which registers are live.

use inflight_ptx::flow;

use crate::program::{Op, Reg};

/// Its nodes are the operations, and the end after them.
pub struct Graph<'a> {
    ops: &'a [Op],
    flow: flow::Graph,
    joins: Vec<usize>,
}

impl<'a> Graph<'a> {
    pub fn of(ops: &'a [Op]) -> Self {
        let successors = ops.iter().enumerate().map(|(pc, op)| op.successors(pc).collect());
        let flow = flow::Graph::new(successors.chain([Vec::new()]).collect());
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

    /// The registers whose values are still needed on reaching each operation.
    pub fn live(&self, regs: usize) -> Vec<Vec<Reg>> {
        let mut readers = vec![Vec::new(); regs];
        for (pc, op) in self.ops.iter().enumerate() {
            op.reads().for_each(|reg| readers[reg].push(pc));
        }
        let mut live = vec![Vec::new(); self.ops.len()];
        for (reg, readers) in readers.into_iter().enumerate() {
            for pc in self.flow.before(readers, |pc| self.ops[pc].writes() != Some(reg)) {
                live[pc].push(reg);
            }
        }
        live
    }
}
