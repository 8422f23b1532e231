//! A function's basic blocks and loops, and the order to lay them out in.

use std::ops::Range;

use inflight_ptx::flow::Graph;
use inflight_ptx::{Instruction, Operand};

/// Loops nested more deeply are laid out as if they were none, which only costs speed.
const MAX_LOOP_DEPTH: usize = 32;

pub struct Flow {
    /// The last one is empty, and stands for the end.
    pub blocks: Vec<Block>,
    /// The blocks that can be reached. Each comes after all that lead to it, and a loop's blocks come together.
    pub order: Vec<usize>,
    graph: Graph,
}

pub struct Block {
    pub instructions: Range<usize>,
    pub falls_through: bool,
    /// The ranks of the headers of the loops around it, outermost first.
    loops: Vec<usize>,
}

impl Flow {
    pub fn of(code: &[Instruction]) -> Self {
        let (mut blocks, successors) = blocks(code);
        let graph = Graph::new(successors);
        for (rank, &header) in graph.order().iter().enumerate() {
            // A loop with a second entry also has blocks before its header, which keep their places.
            for block in graph.loop_at(header).into_iter().flatten().filter(|&block| graph.rank(block) >= Some(rank)) {
                let loops = &mut blocks[block].loops;
                loops.extend((loops.len() < MAX_LOOP_DEPTH).then_some(rank));
            }
        }
        let mut order = graph.order().to_vec();
        order.sort_by_cached_key(|&block| [&blocks[block].loops[..], graph.rank(block).as_slice()].concat());
        Self { blocks, order, graph }
    }

    /// For each block, the first that all paths from it go through.
    pub fn joins(&self) -> Vec<usize> {
        self.graph.joins()
    }

    pub fn is_in_loop(&self, block: usize) -> bool {
        !self.blocks[block].loops.is_empty()
    }

    /// Whether the branch at the end of `block` can leave a loop.
    pub fn leaves_loop(&self, block: usize) -> bool {
        let loops = &self.blocks[block].loops;
        self.graph.successors(block).iter().any(|&successor| !self.blocks[successor].loops.starts_with(loops))
    }
}

/// The blocks, and the successors of each.
fn blocks(code: &[Instruction]) -> (Vec<Block>, Vec<Vec<usize>>) {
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
        let end = last.filter(|last| matches!(last.opcode(), "ret" | "exit")).map(|_| starts.len() - 1);
        let successors = end.into_iter().chain(targets).chain(falls_through.then_some(index + 1)).collect();
        (Block { instructions, falls_through, loops: Vec::new() }, successors)
    };
    (0..starts.len()).map(block).unzip()
}

fn labels(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let candidates = instruction.operands.iter().flat_map(|operand| match operand {
        Operand::List(items) => items,
        single => std::slice::from_ref(single),
    });
    candidates.filter_map(|operand| if let Operand::Label(label) = operand { Some(*label) } else { None })
}
