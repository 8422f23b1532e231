//! The control flow of a program: where branches meet again, its loops, and which registers are live.

use crate::program::{Op, Reg};

pub struct Graph<'a> {
    ops: &'a [Op],
    predecessors: Vec<Vec<usize>>,
    /// Each operation's immediate post-dominator; the end for one that never gets there.
    joins: Vec<usize>,
}

impl<'a> Graph<'a> {
    pub fn of(ops: &'a [Op]) -> Self {
        let mut predecessors = vec![Vec::new(); ops.len() + 1];
        for (pc, op) in ops.iter().enumerate() {
            op.successors(pc).for_each(|next| predecessors[next].push(pc));
        }
        let joins = post_dominators(ops, &predecessors);
        Self { ops, predecessors, joins }
    }

    /// Where all paths from `pc` meet.
    pub fn join(&self, pc: usize) -> usize {
        self.joins[pc]
    }

    fn successors(&self, pc: usize) -> impl Iterator<Item = usize> {
        self.ops.get(pc).into_iter().flat_map(move |op| op.successors(pc))
    }

    /// The operations between a branch and its join, which is the branch too if it closes a loop.
    pub fn arms(&self, branch: usize) -> Vec<usize> {
        let is_inside = |&pc: &usize| pc != self.join(branch) && pc != self.ops.len();
        let start = self.successors(branch).filter(is_inside).collect();
        flood(self.ops.len(), start, |pc| self.successors(pc).filter(is_inside))
    }

    /// For each loop header, whether each operation is in its loop.
    pub fn loops(&self) -> Vec<Option<Vec<bool>>> {
        let order = postorder(self.ops.len() + 1, 0, |pc| self.successors(pc));
        let rank = ranks(self.ops.len() + 1, &order);
        let body = |header: usize| {
            let is_latch = |&pc: &usize| rank[pc] <= rank[header] && rank[header] != usize::MAX;
            let latches: Vec<usize> = self.predecessors[header].iter().copied().filter(is_latch).collect();
            latches.first()?;
            let mut inside = vec![false; self.ops.len() + 1];
            let before = |pc: usize| self.predecessors[pc].iter().copied().filter(move |_| pc != header);
            flood(self.ops.len(), latches, before).into_iter().for_each(|pc| inside[pc] = true);
            Some(inside)
        };
        (0..self.ops.len()).map(body).collect()
    }

    /// The registers whose values are still needed on reaching each operation.
    pub fn live(&self, regs: usize) -> Vec<Vec<Reg>> {
        let mut readers = vec![Vec::new(); regs];
        for (pc, op) in self.ops.iter().enumerate() {
            op.reads().for_each(|reg| readers[reg].push(pc));
        }
        let mut live = vec![Vec::new(); self.ops.len()];
        for (reg, readers) in readers.into_iter().enumerate() {
            let passes = |&pc: &usize| self.ops[pc].writes() != Some(reg);
            for pc in flood(self.ops.len(), readers, |pc| self.predecessors[pc].iter().copied().filter(passes)) {
                live[pc].push(reg);
            }
        }
        live
    }
}

/// All nodes that `start` reaches.
fn flood<I: Iterator<Item = usize>>(nodes: usize, mut start: Vec<usize>, next: impl Fn(usize) -> I) -> Vec<usize> {
    let (mut seen, mut reached) = (vec![false; nodes], Vec::new());
    while let Some(node) = start.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            reached.push(node);
            start.extend(next(node));
        }
    }
    reached
}

fn postorder<I: Iterator<Item = usize>>(nodes: usize, root: usize, next: impl Fn(usize) -> I) -> Vec<usize> {
    let (mut seen, mut order, mut stack) = (vec![false; nodes], Vec::new(), vec![(root, next(root))]);
    seen[root] = true;
    while let Some((node, children)) = stack.last_mut() {
        if let Some(child) = children.find(|&child| !std::mem::replace(&mut seen[child], true)) {
            stack.push((child, next(child)));
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order
}

/// Each node's place in `order`, or `usize::MAX`.
fn ranks(nodes: usize, order: &[usize]) -> Vec<usize> {
    let mut rank = vec![usize::MAX; nodes];
    order.iter().enumerate().for_each(|(place, &node)| rank[node] = place);
    rank
}

/// The iterative dominator algorithm of Cooper, Harvey and Kennedy, on the reversed graph.
fn post_dominators(ops: &[Op], predecessors: &[Vec<usize>]) -> Vec<usize> {
    let end = ops.len();
    let order = postorder(end + 1, end, |pc| predecessors[pc].iter().copied());
    let rank = ranks(end + 1, &order);
    let mut joins = vec![None; end + 1];
    joins[end] = Some(end);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &pc in order.iter().rev().skip(1) {
            let meet = |mut a: usize, mut b: usize| {
                while a != b {
                    let lower = if rank[a] < rank[b] { &mut a } else { &mut b };
                    *lower = joins[*lower].unwrap_or(end);
                }
                a
            };
            let join = ops[pc].successors(pc).filter(|&next| joins[next].is_some()).reduce(meet);
            changed |= std::mem::replace(&mut joins[pc], join) != join;
        }
    }
    joins.into_iter().map(|join| join.unwrap_or(end)).collect()
}
