//! Cuts a program down to its accesses and what decides them. Arithmetic on data, and loops over it, fall away.

use crate::{
    graph::Graph,
    program::{Arg, Op, Places, Program, SPECIAL_REGS},
};

/// Removes every operation on which no access depends.
pub fn prune(program: &mut Program) {
    let graph = Graph::of(&program.ops);
    let needed = needed(program, &graph);
    // Control passes from an operation that is not needed to its join, and so on to the next one that is.
    let resume = |mut pc: usize| {
        while needed.get(pc) == Some(&false) {
            pc = graph.join(pc);
        }
        pc
    };
    let kept: Vec<usize> = (0..needed.len()).filter(|&pc| needed[pc]).collect();
    let mut place = vec![0; needed.len() + 1];
    let mut ops = vec![Op::Jump(resume(0))];
    for (index, &pc) in kept.iter().enumerate() {
        place[pc] = ops.len();
        ops.push(program.ops[pc].clone());
        if kept.get(index + 1) != Some(&resume(pc + 1)) {
            ops.push(Op::Jump(pc + 1));
        }
    }
    place[needed.len()] = ops.len();
    for op in &mut ops {
        if let Op::Branch { target, .. } | Op::Jump(target) = op {
            *target = place[resume(*target)];
        }
    }
    program.ops = ops;
}

fn needed(program: &Program, graph: &Graph) -> Vec<bool> {
    let ops = &program.ops;
    let (mut writers, mut deciders) = (vec![Places::new(); program.regs], vec![Places::new(); ops.len()]);
    for (pc, op) in ops.iter().enumerate() {
        if let Some(reg) = op.writes() {
            writers[reg].push(pc);
        }
        // A branch decides the operations that post-dominate one of its successors but not the branch itself.
        for mut decided in op.successors(pc).filter(|_| matches!(op, Op::Branch { .. })) {
            while decided != graph.join(pc) && decided != ops.len() {
                deciders[decided].push(pc);
                decided = graph.join(decided);
            }
        }
    }
    let mut needed = vec![false; ops.len()];
    let mut work: Vec<usize> = (0..ops.len()).filter(|&pc| matches!(ops[pc], Op::Touch(_))).collect();
    while let Some(pc) = work.pop() {
        if !std::mem::replace(&mut needed[pc], true) {
            work.extend(deciders[pc].drain(..));
            ops[pc].reads().for_each(|reg| work.extend(writers[reg].drain(..)));
        }
    }
    needed
}

/// Numbers the registers that are left from the first free one, as every split copies them all.
pub fn renumber(program: &mut Program) {
    let mut names: Vec<_> = (0..program.regs).map(|reg| (reg < SPECIAL_REGS).then_some(reg)).collect();
    let mut count = SPECIAL_REGS;
    let mut rename = |reg: &mut usize| {
        *reg = *names[*reg].get_or_insert_with(|| {
            count += 1;
            count - 1
        });
    };
    for op in &mut program.ops {
        if let Op::Set { dst, .. } = op {
            rename(dst);
        }
        for arg in op.args_mut() {
            if let Arg::Reg(reg) = arg {
                rename(reg);
            }
        }
    }
    program.regs = count;
}
