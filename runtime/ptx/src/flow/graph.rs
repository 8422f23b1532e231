//! A control-flow graph. Its nodes are numbers, which may stand for instructions or for basic blocks.

use smallvec::SmallVec;

type Edges = SmallVec<[usize; 2]>;

/// Node 0 is the entry, and the last node is the exit.
pub struct Graph {
    successors: Vec<Edges>,
    predecessors: Vec<Edges>,
    order: Vec<usize>,
    ranks: Vec<Option<usize>>,
}

impl Graph {
    /// # Panics
    ///
    /// If there is no node, or a successor is none.
    pub fn new(successors: impl IntoIterator<Item: IntoIterator<Item = usize>>) -> Self {
        let successors: Vec<_> = successors.into_iter().map(Edges::from_iter).collect();
        let mut predecessors = vec![Edges::new(); successors.len()];
        for (node, nexts) in successors.iter().enumerate() {
            nexts.iter().for_each(|&next| predecessors[next].push(node));
        }
        let mut order = postorder(successors.len(), 0, |node| successors[node].iter().copied());
        order.reverse();
        Self { ranks: ranks(successors.len(), &order), successors, predecessors, order }
    }

    pub fn successors(&self, node: usize) -> &[usize] {
        &self.successors[node]
    }

    /// The nodes that the entry leads to. Each comes after all that lead to it, but for those that close a loop.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// A node's place in [`order`](Self::order).
    pub fn rank(&self, node: usize) -> Option<usize> {
        self.ranks[node]
    }

    /// `start`, and all that it leads to through nodes that `passes`.
    pub fn after(&self, start: Vec<usize>, passes: impl Fn(usize) -> bool) -> Vec<usize> {
        flood(&self.successors, start, passes)
    }

    /// The nodes of the loop that `header` starts, if it starts one: itself, and all that lead back to it.
    pub fn loop_at(&self, header: usize) -> Option<Vec<usize>> {
        let rank = self.ranks[header]?;
        let latches = self.predecessors[header].iter().copied().filter(|&node| self.ranks[node] >= Some(rank));
        latches.clone().next()?;
        let is_inner = |node| node != header;
        let mut body = flood(&self.predecessors, latches.filter(|&node| is_inner(node)).collect(), is_inner);
        body.push(header);
        Some(body)
    }

    /// For each node, where all paths from it meet: its immediate post-dominator, or the exit if it never gets there.
    /// This is the iterative algorithm of Cooper, Harvey and Kennedy, on the reversed graph.
    pub fn joins(&self) -> Vec<usize> {
        let exit = self.successors.len() - 1;
        let order = postorder(exit + 1, exit, |node| self.predecessors[node].iter().copied());
        let ranks = ranks(exit + 1, &order);
        let mut joins = vec![None; exit + 1];
        joins[exit] = Some(exit);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in order.iter().rev().skip(1) {
                let meet = |mut a: usize, mut b: usize| {
                    while a != b {
                        let lower = if ranks[a] < ranks[b] { &mut a } else { &mut b };
                        *lower = joins[*lower].unwrap_or(exit);
                    }
                    a
                };
                let join = self.successors[node].iter().copied().filter(|&next| joins[next].is_some()).reduce(meet);
                changed |= std::mem::replace(&mut joins[node], join) != join;
            }
        }
        joins.into_iter().map(|join| join.unwrap_or(exit)).collect()
    }
}

fn flood(edges: &[Edges], mut pending: Vec<usize>, passes: impl Fn(usize) -> bool) -> Vec<usize> {
    let (mut seen, mut reached) = (vec![false; edges.len()], Vec::new());
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            reached.push(node);
            pending.extend(edges[node].iter().copied().filter(|&next| passes(next)));
        }
    }
    reached
}

/// The nodes that `root` leads to, each after those that it leads to.
pub fn postorder<I: IntoIterator<Item = usize>>(nodes: usize, root: usize, next: impl Fn(usize) -> I) -> Vec<usize> {
    let (mut seen, mut order, mut stack) = (vec![false; nodes], Vec::new(), vec![(root, next(root).into_iter())]);
    seen[root] = true;
    while let Some((node, children)) = stack.last_mut() {
        if let Some(child) = children.find(|&child| !std::mem::replace(&mut seen[child], true)) {
            stack.push((child, next(child).into_iter()));
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order
}

fn ranks(nodes: usize, order: &[usize]) -> Vec<Option<usize>> {
    let mut ranks = vec![None; nodes];
    order.iter().enumerate().for_each(|(place, &node)| ranks[node] = Some(place));
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_around_a_branch_has_its_body_and_its_joins() {
        let graph = Graph::new(vec![vec![1], vec![2, 3], vec![4], vec![4], vec![1, 5], vec![5, 7], vec![7], vec![]]);
        let sorted = |header| graph.loop_at(header).map(std::collections::BTreeSet::from_iter);
        assert_eq!([1, 2, 5, 6].map(sorted), [Some([1, 2, 3, 4].into()), None, Some([5].into()), None]);
        assert_eq!(graph.joins(), [1, 4, 4, 4, 5, 7, 7, 7]);
        assert_eq!(graph.rank(6), None);
    }
}
