//! Turns a kernel's PTX, and that of all that it can call, into a [`Program`].
//!
//! Decoding never fails: an instruction that is unknown or malformed becomes a step that ends the launch, so a kernel
//! that does not reach it still runs.

mod bounds;
mod collective;
mod compute;
mod control;
mod copy;
mod fate;
mod flow;
mod frame;
mod function;
mod matrix;
mod mbarrier;
mod memory;
mod operand;
mod source;
mod usage;

use inflight_ptx::{Instruction, Module, Operand, Symbol};
use rustc_hash::FxHashMap;

use crate::program::{Action, Input, Program, SharedVariable};
use crate::registers::{RESERVED_ROWS, Slot};
use function::Decoder;

/// What the functions of one program have in common while they are decoded.
struct Linker<'a> {
    module: &'a Module,
    /// Of the module's variables.
    addresses: &'a [u64],
    program: Program,
    /// By row.
    stability: Vec<Stability>,
    /// For each linear row, how often something that is not linear reads it.
    linear_reads: FxHashMap<Slot, usize>,
    /// How many of those reads are for the base of a load or a store, or for a bound.
    index_reads: FxHashMap<Slot, usize>,
    inputs: FxHashMap<(Input, bool), Slot>,
    /// The index of each shared variable; `None` is the reserved one.
    shared: FxHashMap<Option<SharedKey>, usize>,
    has_fence: bool,
}

/// The function that declares a shared variable, unless the module does, and the variable's index there.
type SharedKey = (Option<usize>, usize);

/// For how long a row keeps its values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stability {
    Step,
    Thread,
    /// For a thread's life, and it is linear in the thread's and the block's indices.
    Linear,
    /// For a launch, and it is the same in all lanes.
    Launch,
}

/// `kernel` is the index of a function that has a body.
pub fn program(module: &Module, addresses: &[u64], kernel: usize) -> Program {
    let functions = callees_first(module, kernel);
    let is_fence = |instruction: &Instruction| matches!(instruction.opcode(), "membar" | "fence");
    let has_fence = functions.iter().flat_map(|&index| instructions(module, index)).any(is_fence);
    let dynamic = SharedVariable { name: String::new(), size: 0 };
    let program = Program { shared: vec![dynamic], signals: has_fence, ..Program::default() };
    let stability = vec![Stability::Step; RESERVED_ROWS];
    let (linear_reads, index_reads, inputs, shared) = Default::default();
    let mut linker =
        Linker { module, addresses, program, stability, linear_reads, index_reads, inputs, shared, has_fence };
    linker.program.frame = linker.new_slot(true, Stability::Step);
    for index in functions {
        if let Some(body) = &module.functions[index].body {
            Decoder::new(&mut linker, index, body).decode();
        }
    }
    linker.finish()
}

impl Linker<'_> {
    fn finish(mut self) -> Program {
        let mut program = Program { rows: self.stability.len(), ..self.program };
        program.functions.sort_by_key(|function| function.address);
        let rows = &mut program.linear.rows;
        rows.extend(self.linear_reads.iter().filter(|&(_, &reads)| reads > 0).map(|(&slot, _)| slot));
        rows.sort_by_key(|slot| slot.index);
        for step in &mut program.steps {
            if let Action::Load(transfer) | Action::Store(transfer) = &mut step.action {
                transfer.linear = rows.binary_search_by_key(&transfer.address.base.index, |slot| slot.index).ok();
            }
            step.bounds = bounds::of(step, rows, |slot| self.stability[slot.index as usize]);
            step.bounds.iter().flatten().for_each(|bound| *self.index_reads.entry(rows[bound.row]).or_default() += 1);
        }
        program.linear.is_operand =
            rows.iter().map(|slot| self.index_reads.get(slot) != self.linear_reads.get(slot)).collect();
        program
    }

    /// Counts a read of `slot`.
    fn read(&mut self, slot: Slot) -> Slot {
        if self.stability(slot) == Stability::Linear {
            *self.linear_reads.entry(slot).or_default() += 1;
        }
        slot
    }

    /// Notes that the last read of `slot` was for the base of a load or a store.
    fn note_base(&mut self, slot: Slot) {
        *self.index_reads.entry(slot).or_default() += 1;
    }

    /// Takes a read back, for a read that no step will do.
    fn forget_read(&mut self, slot: Slot) {
        self.linear_reads.entry(slot).and_modify(|reads| *reads -= 1);
    }

    fn new_slot(&mut self, wide: bool, stability: Stability) -> Slot {
        self.stability.push(stability);
        Slot { index: self.stability.len() as u32 - 1, wide, is_uniform: stability == Stability::Launch }
    }

    fn stability(&self, slot: Slot) -> Stability {
        self.stability[slot.index as usize]
    }

    fn input(&mut self, input: Input, wide: bool) -> Slot {
        if let Some(&slot) = self.inputs.get(&(input, wide)) {
            return slot;
        }
        let stability = match input {
            Input::Thread(_) | Input::Block(_) => Stability::Linear,
            Input::Lane | Input::LaneMask(_) => Stability::Thread,
            _ => Stability::Launch,
        };
        let slot = self.new_slot(wide, stability);
        self.inputs.insert((input, wide), slot);
        let Program { inputs, linear, .. } = &mut self.program;
        if stability == Stability::Linear { &mut linear.inputs } else { inputs }.push((slot, input));
        slot
    }
}

fn instructions(module: &Module, function: usize) -> &[Instruction] {
    module.functions[function].body.as_ref().map_or(&[], |body| &body.instructions)
}

/// The kernel, last, and all device functions that it can call.
fn callees_first(module: &Module, kernel: usize) -> Vec<usize> {
    let callees = |function: usize| {
        let code = instructions(module, function);
        let mut callees: Vec<_> = code.iter().flat_map(named_functions).collect();
        if code.iter().any(is_indirect_call) {
            callees.extend(address_taken(module));
        }
        callees.retain(|&callee| !module.functions[callee].is_kernel);
        callees
    };
    inflight_ptx::flow::postorder(module.functions.len(), kernel, callees)
}

fn named_functions(instruction: &Instruction) -> impl Iterator<Item = usize> {
    instruction.operands.iter().filter_map(|operand| match operand {
        Operand::Symbol(Symbol::Function(index), _) => Some(*index),
        _ => None,
    })
}

fn is_indirect_call(instruction: &Instruction) -> bool {
    instruction.opcode() == "call" && named_functions(instruction).next().is_none()
}

/// The functions that a pointer may lead to, whichever kernel has stored it.
fn address_taken(module: &Module) -> impl Iterator<Item = usize> {
    let code = (0..module.functions.len()).flat_map(|function| instructions(module, function));
    let bodies = module.functions.iter().filter_map(|function| function.body.as_ref());
    let variables = module.variables.iter().chain(bodies.flat_map(|body| &body.variables));
    let in_tables =
        variables.flat_map(|variable| &variable.relocations).filter_map(|relocation| match relocation.symbol {
            Symbol::Function(index) => Some(index),
            _ => None,
        });
    code.filter(|instruction| instruction.opcode() != "call").flat_map(named_functions).chain(in_tables)
}
