//! Follows a loaded value through the instructions that use it.

use inflight_ptx::{Body, Function, Instruction, Operand, Space, Symbol};

use super::flow::Flow;
use super::usage::visit;
use crate::program::Fate;

/// How many registers a value is followed through, and how many blocks.
const MAX_STEPS: usize = 64;

pub struct Uses<'a> {
    function: &'a Function,
    code: &'a [Instruction],
    /// By register, the instructions that read it and that write it.
    readers: Vec<Vec<usize>>,
    writers: Vec<Vec<usize>>,
    /// By register, whether it leads to a store, a branch or the like, other than as a value that may be masked out.
    matters: Vec<bool>,
    /// By instruction.
    blocks: Vec<usize>,
    joins: Vec<usize>,
}

impl<'a> Uses<'a> {
    pub fn of(function: &'a Function, body: &'a Body, flow: &Flow) -> Self {
        let (code, none) = (&body.instructions[..], vec![Vec::new(); body.registers.len()]);
        let (mut readers, mut writers) = (none.clone(), none);
        for (index, instruction) in code.iter().enumerate() {
            visit(instruction, &mut |register, writes| {
                let users = if writes { &mut writers } else { &mut readers };
                users[register].push(index);
            });
        }
        let blocks = (0..)
            .zip(&flow.blocks)
            .flat_map(|(number, block)| block.instructions.clone().map(move |_| number))
            .collect();
        let mut uses =
            Self { function, code, matters: vec![false; readers.len()], readers, writers, blocks, joins: flow.joins() };
        let mut pending: Vec<usize> = (0..code.len()).filter(|&index| has_effect(&code[index])).collect();
        while let Some(index) = pending.pop() {
            visit(&code[index], &mut |register, writes| {
                if !writes
                    && !is_choice(&code[index], register)
                    && !std::mem::replace(&mut uses.matters[register], true)
                {
                    pending.extend(&uses.writers[register]);
                }
            });
        }
        uses
    }

    /// A value counts as computed with only if every thread that loads it does that.
    pub fn fate(&self, load: usize, result: &Operand) -> Fate {
        let Operand::Register(loaded) = *result else { return Fate::Moved };
        let mut fate = Fate::Moved;
        let is_whole = self.follow(vec![loaded], |register, index| {
            let user = &self.code[index];
            let is_replaced =
                self.writers[register].iter().filter(|&&writer| (load..index).contains(&writer)).count() > 1;
            let is_sure = !is_replaced && !is_choice(user, register) && self.always_follows(load, index);
            if is_stored(user, register) {
                return false;
            }
            if only_moves(user) && is_sure {
                return true;
            }
            let counts = has_effect(user) || results(user).iter().any(|&result| self.matters[result]);
            fate = fate.max(if is_sure && counts { Fate::Computed } else { Fate::Unsure });
            false
        });
        if is_whole { fate } else { fate.max(Fate::Unsure) }
    }

    /// Whether what a load gives may decide a branch, here or in a caller.
    pub fn may_be_tested(&self, load: usize) -> bool {
        let mut is_tested = false;
        let is_whole = self.follow(results(&self.code[load]), |register, index| {
            let user = &self.code[index];
            let is_returned = self.function.returns.iter().any(|result| result.register == Some(register))
                || matches!(user.operands.first(), Some(Operand::Address(base, _)) if matches!(**base, Operand::Symbol(Symbol::Return(_), _)));
            let is_handed_out = !self.function.is_kernel && user.space().is_none_or(|space| space == Space::Local) && !user.has("volatile") && is_stored(user, register);
            is_tested |= is_returned || is_handed_out || user.guard.is_some_and(|guard| guard.register == register);
            !matches!(user.opcode(), "ld" | "call")
        });
        is_tested || !is_whole
    }

    /// Shows each use of these registers, and of the results of a use for which `see` says so. Says whether that was all.
    fn follow(&self, mut registers: Vec<usize>, mut see: impl FnMut(usize, usize) -> bool) -> bool {
        for next in 0..MAX_STEPS {
            let Some(&register) = registers.get(next) else { return true };
            for &index in &self.readers[register] {
                if see(register, index) {
                    let new: Vec<_> =
                        results(&self.code[index]).into_iter().filter(|new| !registers.contains(new)).collect();
                    registers.extend(new);
                }
            }
        }
        false
    }

    fn always_follows(&self, first: usize, second: usize) -> bool {
        let mut joins =
            std::iter::successors(Some(self.blocks[first]), |&block| Some(self.joins[block])).take(MAX_STEPS);
        let guard = self.code[second].guard.filter(|_| self.code[second].opcode() != "bra");
        first < second
            && (guard.is_none() || guard == self.code[first].guard)
            && joins.any(|block| block == self.blocks[second])
    }
}

fn results(instruction: &Instruction) -> Vec<usize> {
    let mut results = Vec::new();
    visit(instruction, &mut |register, writes| results.extend(writes.then_some(register)));
    results
}

fn has_effect(instruction: &Instruction) -> bool {
    matches!(instruction.opcode(), "ld" | "ldu" | "atom" | "call") || results(instruction).is_empty()
}

/// Whether it only picks and places bits, as the copy of a struct does.
fn only_moves(instruction: &Instruction) -> bool {
    match instruction.opcode() {
        "cvt" => !instruction.types().any(|ty| ty.is_float()),
        "and" | "shl" | "shr" => matches!(instruction.operands.last(), Some(Operand::Int(_))),
        opcode => matches!(opcode, "mov" | "prmt" | "bfe" | "bfi" | "or" | "shfl"),
    }
}

fn is_stored(instruction: &Instruction, register: usize) -> bool {
    let is_address = matches!(instruction.operands.first(), Some(Operand::Address(base, _)) if **base == Operand::Register(register));
    instruction.opcode() == "st" && !is_address && instruction.guard.is_none_or(|guard| guard.register != register)
}

/// Whether it is one of the two values that a selection chooses between.
fn is_choice(instruction: &Instruction, register: usize) -> bool {
    matches!(instruction.opcode(), "selp" | "slct") && instruction.operands.last() != Some(&Operand::Register(register))
}
