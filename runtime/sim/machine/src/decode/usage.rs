//! How a function uses each of its registers.
//!
//! PTX has a register for nearly every value. Those that live within one stretch, which is code that lanes go through
//! without waiting, share rows. That keeps a warp's registers in the cache. And since no other lanes can be in the
//! middle of a stretch, an instruction may write such a row whole, whichever lanes are active.

use inflight_ptx::{Body, Instruction, Operand};

use super::flow::Flow;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub writes: u32,
    pub reads: u32,
    /// The stretch that has all its uses, if the first of them surely writes it.
    home: Option<usize>,
    last: usize,
}

impl Usage {
    pub fn of(body: &Body, flow: &Flow) -> Vec<Self> {
        let mut usages = vec![Self::default(); body.registers.len()];
        let mut stretch = 0;
        for &block in &flow.order {
            stretch += 1;
            for index in flow.blocks[block].instructions.clone() {
                let instruction = &body.instructions[index];
                let waits = may_wait(instruction);
                stretch += usize::from(waits);
                visit(instruction, &mut |register, writes| {
                    let usage = &mut usages[register];
                    let is_born = usage.writes == 0 && usage.reads == 0 && writes && instruction.guard.is_none();
                    usage.home = (!waits && (is_born || usage.home == Some(stretch))).then_some(stretch);
                    usage.last = index;
                    usage.writes += u32::from(writes);
                    usage.reads += u32::from(!writes);
                });
            }
        }
        usages
    }

    /// For a register that something outside the function's instructions reads or writes.
    pub fn pin(&mut self) {
        *self = Self { writes: u32::MAX, reads: u32::MAX, home: None, last: 0 };
    }

    pub fn is_local(self) -> bool {
        self.home.is_some()
    }

    /// Whether its row is free after this instruction.
    pub fn ends_at(self, instruction: usize) -> bool {
        self.is_local() && self.last == instruction
    }
}

/// Whether other lanes may run before this instruction is over.
pub fn may_wait(instruction: &Instruction) -> bool {
    const WAITING: &[&str] = &[
        "call",
        "bar",
        "barrier",
        "shfl",
        "vote",
        "match",
        "redux",
        "elect",
        "mma",
        "wmma",
        "ldmatrix",
        "stmatrix",
        "movmatrix",
    ];
    WAITING.contains(&instruction.opcode())
}

/// Shows each register that an instruction reads, and then each that it writes.
pub fn visit(instruction: &Instruction, see: &mut impl FnMut(usize, bool)) {
    let has_result = match (instruction.opcode(), instruction.operands.first()) {
        (_, None | Some(Operand::Address(..))) | ("brx" | "nanosleep" | "stackrestore", _) => false,
        ("bar" | "barrier", _) => instruction.has("red"),
        ("call", first) => matches!(first, Some(Operand::List(_))),
        _ => true,
    };
    let (results, sources) = instruction.operands.split_at(has_result.into());
    instruction.guard.inspect(|guard| see(guard.register, false));
    sources.iter().for_each(|operand| registers(operand, &mut |register| see(register, false)));
    results.iter().for_each(|operand| registers(operand, &mut |register| see(register, true)));
}

fn registers(operand: &Operand, see: &mut impl FnMut(usize)) {
    match operand {
        Operand::Register(register) | Operand::Not(register) => see(*register),
        Operand::Address(base, _) => registers(base, see),
        Operand::Vector(items) | Operand::List(items) => items.iter().for_each(|item| registers(item, see)),
        Operand::Pair(items) => items.iter().for_each(|item| registers(item, see)),
        _ => {}
    }
}

/// Whether what the first instruction writes decides the guard of the last.
pub fn decides(code: &[Instruction]) -> bool {
    let mut derived = Vec::new();
    for (index, instruction) in code.iter().enumerate() {
        let mut depends = index == 0;
        visit(instruction, &mut |register, writes| match writes {
            false => depends |= derived.contains(&register),
            true => derived.extend(depends.then_some(register)),
        });
    }
    code.last().and_then(|last| last.guard).is_some_and(|guard| derived.contains(&guard.register))
}
