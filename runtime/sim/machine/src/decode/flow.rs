//! A function's basic blocks and loops, and the order to lay them out in.

use std::ops::Range;

use inflight_ptx::{Instruction, Operand};

/// Loops nested more deeply are laid out as if they were none, which only costs speed.
const MAX_LOOP_DEPTH: usize = 32;

pub struct Flow {
    /// The last one is empty, and stands for running off the end.
    pub blocks: Vec<Block>,
    /// The blocks that can be reached. Each comes after all that lead to it, and a loop's blocks come together.
    pub order: Vec<usize>,
}

pub struct Block {
    pub instructions: Range<usize>,
    pub falls_through: bool,
    successors: Vec<usize>,
    /// The ranks of the headers of the loops around it, outermost first.
    loops: Vec<usize>,
}

impl Flow {
    pub fn of(code: &[Instruction]) -> Self {
        let blocks = blocks(code);
        let mut flow = Self { order: postorder(blocks.len(), 0, |block| blocks[block].successors.clone()), blocks };
        flow.order.reverse();
        let mut ranks = vec![0; flow.blocks.len()];
        flow.order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        flow.find_loops(&ranks);
        flow.order.sort_by_cached_key(|&block| [&flow.blocks[block].loops[..], &[ranks[block]]].concat());
        flow
    }

    /// A block is in a header's loop if it leads back to the header without going before it.
    fn find_loops(&mut self, ranks: &[usize]) {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for &block in &self.order {
            self.blocks[block].successors.iter().for_each(|&successor| predecessors[successor].push(block));
        }
        for (rank, &header) in self.order.iter().enumerate() {
            let mut pending = predecessors[header].clone();
            while let Some(block) = pending.pop() {
                let loops = &mut self.blocks[block].loops;
                if ranks[block] >= rank && loops.last() != Some(&rank) && loops.len() < MAX_LOOP_DEPTH {
                    loops.push(rank);
                    pending.extend(&predecessors[block]);
                }
            }
        }
    }

    pub fn is_in_loop(&self, block: usize) -> bool {
        !self.blocks[block].loops.is_empty()
    }

    /// Whether the branch at the end of `block` can leave a loop.
    pub fn leaves_loop(&self, block: usize) -> bool {
        let Block { successors, loops, .. } = &self.blocks[block];
        successors.iter().any(|&successor| !self.blocks[successor].loops.starts_with(loops))
    }
}

fn blocks(code: &[Instruction]) -> Vec<Block> {
    let ends_block =
        |instruction: &Instruction| matches!(instruction.opcode(), "bra" | "brx" | "ret" | "exit" | "trap");
    let after_jumps = (0..code.len()).filter(|&index| ends_block(&code[index])).map(|index| index + 1);
    let mut starts: Vec<_> = code.iter().flat_map(labels).chain(after_jumps).chain([0, code.len()]).collect();
    starts.sort_unstable();
    starts.dedup();
    let block = |index: usize| {
        let instructions = starts[index]..starts.get(index + 1).copied().unwrap_or(code.len());
        let last = code[instructions.clone()].last();
        let falls_through = last.is_some_and(|last| last.guard.is_some() || !ends_block(last));
        let targets = last.into_iter().flat_map(labels).map(|label| starts.partition_point(|&start| start < label));
        // The next block is searched last, and so stays next where it can.
        let successors = targets.chain(falls_through.then_some(index + 1)).collect();
        Block { instructions, falls_through, successors, loops: Vec::new() }
    };
    (0..starts.len()).map(block).collect()
}

fn labels(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let candidates = instruction.operands.iter().flat_map(|operand| match operand {
        Operand::List(items) => items,
        single => std::slice::from_ref(single),
    });
    candidates.filter_map(|operand| if let Operand::Label(label) = operand { Some(*label) } else { None })
}

/// The nodes that `root` leads to, each after those that it leads to.
pub fn postorder(nodes: usize, root: usize, successors: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; nodes]);
    seen[root] = true;
    let mut stack = vec![(root, successors(root).into_iter())];
    while let Some((node, rest)) = stack.last_mut() {
        if let Some(next) = rest.find(|&next| !seen[next]) {
            seen[next] = true;
            stack.push((next, successors(next).into_iter()));
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order
}
