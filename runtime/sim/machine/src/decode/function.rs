//! Decodes one function, block by block.

use inflight_ptx::flow::Demand;
use inflight_ptx::{Body, Instruction, Operand};

use super::compute::Pending;
use super::fate::Uses;
use super::flow::Flow;
use super::frame::FrameLayout;
use super::source::Places;
use super::usage::{self, Usage};
use super::{Linker, Stability};
use crate::Place;
use crate::address::FUNCTION;
use crate::lanes::ALL;
use crate::modifiers::Modifiers;
use crate::program::{Action, DecodedStep, Fate, Function, Guard, Other, Pc};
use crate::registers::{Compute, Slot};

/// How far ahead of a load to look for the branch that it decides.
const MAX_BRANCH_DISTANCE: usize = 32;

/// Its methods that return an `Option` give `None` for what the machine does not support.
pub(super) struct Decoder<'a, 'm> {
    pub linker: &'a mut Linker<'m>,
    pub index: usize,
    pub function: &'m inflight_ptx::Function,
    pub body: &'m Body,
    pub frame: FrameLayout,
    pub usages: Vec<Usage>,
    /// By register, once it has a row.
    pub slots: Vec<Option<Slot>>,
    pub guard: Option<Guard>,
    pub pending: Option<Pending>,
    flow: Flow,
    demand: Demand,
    uses: Uses<'m>,
    /// All rows that the function's steps write.
    owned: Vec<Slot>,
    free: Vec<Slot>,
    /// The rows that only the current instruction needs.
    temporaries: Vec<Slot>,
    carry: Option<Slot>,
    place: Place,
    /// The current block and instruction.
    position: (usize, usize),
    /// For the next step.
    computes: Vec<Compute>,
}

impl<'a, 'm> Decoder<'a, 'm> {
    pub fn new(linker: &'a mut Linker<'m>, index: usize, body: &'m Body) -> Self {
        let function = &linker.module.functions[index];
        let flow = Flow::of(&body.instructions);
        let mut usages = Usage::of(body, &flow);
        for register in function.params.iter().chain(&function.returns).filter_map(|param| param.register) {
            usages[register].pin();
        }
        Self {
            linker,
            index,
            function,
            body,
            frame: FrameLayout::of(function, body),
            slots: vec![None; usages.len()],
            usages,
            guard: None,
            pending: None,
            uses: Uses::of(function, body, &flow),
            flow,
            demand: Demand::of(function),
            owned: Vec::new(),
            free: Vec::new(),
            temporaries: Vec::new(),
            carry: None,
            place: Place::default(),
            position: (0, 0),
            computes: Vec::new(),
        }
    }

    pub fn decode(mut self) {
        let entry = self.pc();
        self.receive_register_params();
        // Branches name instructions until all blocks have their places.
        let mut starts = vec![0; self.body.instructions.len() + 1];
        let mut places = Places::default();
        for rank in 0..self.flow.order.len() {
            let block = self.flow.order[rank];
            let instructions = self.flow.blocks[block].instructions.clone();
            starts[instructions.start] = self.pc();
            for index in instructions.clone() {
                self.position = (block, index);
                self.place = places.of(self.linker.module, self.body, &self.body.instructions[index]);
                self.instruction(&self.body.instructions[index]);
            }
            if instructions.is_empty() {
                self.leave();
            } else if self.flow.blocks[block].falls_through && self.flow.order.get(rank + 1) != Some(&(block + 1)) {
                self.emit(Action::Branch(instructions.end as Pc));
            } else if !self.computes.is_empty() {
                self.emit(Action::Next);
            }
            self.pending = None;
        }
        self.finish(entry, &starts);
    }

    fn finish(self, entry: Pc, starts: &[Pc]) {
        let program = &mut self.linker.program;
        for step in &mut program.steps[entry as usize..] {
            let targets = match &mut step.action {
                Action::Branch(target) => std::slice::from_mut(target),
                Action::Other(other) => match &mut **other {
                    Other::Switch { targets, .. } => targets,
                    _ => continue,
                },
                _ => continue,
            };
            targets.iter_mut().for_each(|target| *target = starts[*target as usize]);
        }
        let FrameLayout { bytes: frame_bytes, align: frame_align, params, returns, .. } = self.frame;
        if self.function.is_kernel {
            (program.entry, program.frame_bytes) = (entry, frame_bytes);
        } else {
            let (address, slots) = (FUNCTION + self.index as u64, self.owned);
            program.functions.push(Function { address, entry, frame_bytes, frame_align, params, returns, slots });
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        self.guard = instruction
            .guard
            .map(|guard| Guard { predicate: self.register(guard.register), flip: if guard.negated { ALL } else { 0 } });
        let first = self.pc() as usize;
        let (opcode, mut modifiers) = Modifiers::split(&instruction.name);
        if self.lower(opcode, &instruction.name, &mut modifiers, &instruction.operands).is_none()
            || !modifiers.is_empty()
        {
            // What was emitted for it may have the wrong operands, but the computations before it must stay.
            self.linker.program.steps[first..].iter_mut().for_each(|step| step.action = Action::Next);
            self.emit(Other::Unsupported(instruction.name.clone()));
        }
        self.guard = None;
        self.free.append(&mut self.temporaries);
        usage::visit(instruction, &mut |register, _| {
            let slot = self.slots[register].take_if(|_| self.usages[register].ends_at(self.position.1));
            self.free.extend(slot.filter(|&slot| self.linker.stability(slot) == Stability::Step));
        });
    }

    fn lower(&mut self, opcode: &str, name: &str, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        match opcode {
            // A lane has at most 64 bits.
            _ if name.contains(".b128") => None,
            "mov" => self.mov(modifiers, operands),
            "cvta" => self.convert_address(modifiers, operands),
            "isspacep" => self.test_space(modifiers, operands),
            "ld" | "ldu" => self.load(modifiers, operands),
            "st" => self.store(modifiers, operands),
            "atom" => self.atomic(modifiers, operands.first(), operands.get(1..)?),
            "red" => self.atomic(modifiers, None, operands),
            "cp" => self.copy(modifiers, operands),
            "mbarrier" => self.mbarrier(modifiers, operands),
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => self.matrix(opcode, modifiers, operands),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => self.jump(opcode, modifiers, operands),
            "bar" | "barrier" => self.barrier(modifiers, operands),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => {
                self.collective(opcode, modifiers, operands)
            }
            "membar" | "fence" => {
                let scope = super::memory::scope(modifiers);
                modifiers.ignore(|_| true);
                self.emit(Other::Fence(scope));
                Some(())
            }
            // Hints for the caches and the scheduler.
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" | "nanosleep" | "pmevent"
            | "setmaxnreg" | "griddepcontrol" => {
                modifiers.ignore(|_| true);
                Some(())
            }
            _ => self.arithmetic(opcode, name, modifiers, operands),
        }
    }

    fn pc(&self) -> Pc {
        self.linker.program.steps.len() as Pc
    }

    pub fn emit_compute(&mut self, compute: Compute) {
        self.pending = None;
        if self.guard.is_some() { self.emit(Action::Compute(compute)) } else { self.computes.push(compute) }
    }

    /// Takes the last computation back, if the current instruction could replace it.
    pub fn retract_compute(&mut self) -> bool {
        self.guard.is_none() && self.computes.pop().is_some()
    }

    pub fn emit(&mut self, action: impl Into<Action>) {
        self.pending = None;
        let computes = std::mem::take(&mut self.computes);
        self.linker.program.steps.push(DecodedStep {
            computes,
            guard: self.guard,
            action: action.into(),
            bounds: None,
        });
        self.linker.program.places.push(self.place.clone());
    }

    /// Whether what the current instruction reads decides the branch that ends its block.
    pub fn decides_branch(&self) -> bool {
        let (block, index) = self.position;
        let rest = &self.body.instructions[index..self.flow.blocks[block].instructions.end];
        rest.len() <= MAX_BRANCH_DISTANCE && usage::decides(rest)
    }

    /// The bytes that matter of the current load, if not all do.
    pub fn used_bytes(&self) -> Option<Vec<std::ops::Range<u32>>> {
        self.demand.used_bytes(&self.body.instructions[self.position.1])
    }

    /// What becomes of one result of the current load.
    pub fn fate(&self, result: &Operand) -> Fate {
        self.uses.fate(self.position.1, result)
    }

    /// Whether the current load may be that of a lock or a flag.
    pub fn may_be_flag(&self) -> bool {
        self.uses.may_be_tested(self.position.1)
    }

    /// Whether it decides if a loop goes on.
    pub fn polls(&self) -> bool {
        self.flow.leaves_loop(self.position.0) && self.decides_branch()
    }

    /// Whether the current instruction is in a loop, which for a device function may be its caller's.
    pub fn may_repeat(&self) -> bool {
        !self.function.is_kernel || self.flow.is_in_loop(self.position.0)
    }

    pub fn register(&mut self, register: usize) -> Slot {
        self.slots[register].unwrap_or_else(|| {
            let wide = self.is_wide(register);
            let slot = if self.usages[register].is_local() { self.reused(wide) } else { self.fresh(wide) };
            *self.slots[register].insert(slot)
        })
    }

    pub fn is_wide(&self, register: usize) -> bool {
        self.body.registers[register].size() >= 8
    }

    pub fn temporary(&mut self, wide: bool) -> Slot {
        if self.body.instructions.get(self.position.1).is_some_and(usage::may_wait) {
            return self.fresh(wide);
        }
        let slot = self.reused(wide);
        self.temporaries.push(slot);
        slot
    }

    pub fn carry(&mut self) -> Slot {
        let slot = self.carry.unwrap_or_else(|| self.fresh(false));
        *self.carry.insert(slot)
    }

    fn reused(&mut self, wide: bool) -> Slot {
        match self.free.iter().rposition(|slot| slot.wide == wide) {
            Some(index) => self.free.remove(index),
            None => self.fresh(wide),
        }
    }

    fn fresh(&mut self, wide: bool) -> Slot {
        let slot = self.linker.new_slot(wide, Stability::Step);
        self.owned.push(slot);
        slot
    }
}
