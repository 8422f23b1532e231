//! PTX's loads, stores and atomics, and its parameters.

use inflight_ptx::{Instruction, Operand, Space, Symbol};

use super::{Frame, Lower, SPILL, int, parts};
use crate::{
    Direction,
    program::{Arg, Int, Op, Origin, OriginSet, Reg, StepKind, Touch},
};

/// Kernel parameters take no more than this on any GPU.
const MOST_PARAM_BYTES: u64 = 1 << 15;

impl Lower<'_> {
    /// `None` if the instruction has no address, or leaves results that are not followed.
    pub(super) fn memory(&mut self, frame: &Frame, instruction: &Instruction) -> Option<()> {
        let operands = &instruction.operands[..];
        let address = operands.iter().rfind(|operand| matches!(operand, Operand::Address(..)))?;
        let Operand::Address(base, offset) = address else { return None };
        let is_global = matches!(instruction.space(), None | Some(Space::Global | Space::Const));
        let mode = match instruction.opcode() {
            "ld" | "ldu" => Direction::Read,
            "st" => Direction::Write,
            "atom" | "red" => Direction::Atomic,
            "cp" if instruction.has("global") && !instruction.has("bulk") => {
                let size = self
                    .arg(frame, operands.get(3).filter(|_| !instruction.has("L2::cache_hint")).or(operands.get(2))?);
                let address = self.arg(frame, base);
                self.touch(Direction::Read, address, *offset, size);
                return Some(());
            }
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "mbarrier" | "fence" => return None,
            _ => {
                self.unsized_access(frame, instruction);
                return None;
            }
        };
        let ty = instruction.types().last()?;
        if instruction.space() == Some(Space::Param) {
            return self.param(frame, instruction, base, *offset, int(ty));
        }
        if is_global {
            let (address, whole) = (self.arg(frame, base), 0..ty.size() * instruction.vector_len());
            for bytes in frame.demand.used_bytes(instruction).unwrap_or_else(|| vec![whole]) {
                self.touch(mode, address, offset.wrapping_add(bytes.start.into()), Arg::Const(bytes.len() as i64));
            }
        }
        // Only a word of 64 bits can be a pointer.
        let is_word = ty.size() == 8 && !ty.is_float();
        let may_be_private = is_word && !matches!(instruction.space(), Some(Space::Global | Space::Const));
        if instruction.opcode() == "st" && may_be_private {
            let args: Vec<Arg> = parts(operands.get(1)?).iter().map(|value| self.arg(frame, value)).collect();
            self.set(Some(SPILL), StepKind::Opaque, Int::U64, &args);
        }
        let kind = if is_word && is_global { StepKind::Loaded } else { StepKind::Opaque };
        for result in parts(&operands[0]) {
            self.set(frame.reg(result), kind, Int::U64, if may_be_private { &[Arg::Reg(SPILL)] } else { &[] });
        }
        Some(())
    }

    fn touch(&mut self, mode: Direction, address: Arg, offset: i64, size: Arg) {
        self.program.ops.push(Op::Touch(Touch { mode, address, offset, size, origins: OriginSet::default() }));
    }

    /// A tensor or bulk instruction: as everywhere in PTX, an address in the first place is written.
    fn unsized_access(&mut self, frame: &Frame, instruction: &Instruction) {
        for (place, operand) in instruction.operands.iter().enumerate() {
            if let Operand::Address(base, _) = operand {
                let address = self.arg(frame, base);
                self.touch(if place == 0 { Direction::Write } else { Direction::Read }, address, 0, Arg::Unknown);
            }
        }
    }

    /// A callee that is not followed may do anything with the pointers that it gets.
    pub(super) fn unseen_call(&mut self, frame: &Frame, args: &[Operand]) {
        let mut words = vec![Arg::Reg(SPILL)];
        for arg in args {
            words.extend(frame.reg(arg).map(Arg::Reg));
            if let Operand::Symbol(symbol, _) = arg {
                let slots = self.slots.iter().filter(|((variable, ..), _)| Some(*variable) == frame.variable(*symbol));
                words.extend(slots.map(|(_, &reg)| Arg::Reg(reg)));
            }
        }
        let address = self.op(StepKind::Opaque, Int::U64, &words);
        self.touch(Direction::Write, address, 0, Arg::Unknown);
    }

    fn param(&mut self, frame: &Frame, instruction: &Instruction, base: &Operand, offset: i64, ty: Int) -> Option<()> {
        let is_load = instruction.opcode() != "st";
        let variable = if let Operand::Symbol(symbol, _) = base { frame.variable(*symbol) } else { None };
        for (index, value) in (0..).zip(parts(instruction.operands.get(usize::from(!is_load))?)) {
            let offset = offset.wrapping_add(index * i64::from(ty.bits / 8));
            match variable.map(|variable| self.slot(variable, offset, ty)) {
                Some(slot) if is_load => {
                    let kind = if ty.bits == 64 { StepKind::Copy } else { StepKind::Extend };
                    self.set(frame.reg(value), kind, ty, &[Arg::Reg(slot)]);
                }
                Some(slot) => {
                    let value = self.arg(frame, value);
                    self.set(Some(slot), StepKind::Copy, ty, &[value]);
                }
                None if is_load => {
                    let at = self.param_offset(frame, base, offset);
                    self.load_param(frame, frame.reg(value), at, ty);
                }
                None => {}
            }
        }
        Some(())
    }

    fn slot(&mut self, variable: usize, offset: i64, ty: Int) -> Reg {
        let fresh = self.fresh();
        *self.slots.entry((variable, offset, ty.bits)).or_insert(fresh)
    }

    fn param_offset(&mut self, frame: &Frame, base: &Operand, offset: i64) -> Arg {
        let held = frame.reg(base).and_then(|reg| *self.param_addresses.get(&reg)?);
        match held.map_or_else(|| self.arg(frame, base), Arg::Const) {
            Arg::Const(start) => Arg::Const(start.wrapping_add(offset)),
            start => self.op(StepKind::Add, Int::U64, &[start, Arg::Const(offset)]),
        }
    }

    fn load_param(&mut self, frame: &Frame, dst: Option<Reg>, at: Arg, ty: Int) {
        let words = match at {
            _ if ty.bits != 64 => 0..0,
            Arg::Const(at) => at as u64..(at as u64).saturating_add(1),
            _ => 0..frame.function.params_size().min(MOST_PARAM_BYTES),
        };
        for word in words.step_by(8) {
            self.origin(Origin::Word(word as usize));
        }
        self.set(dst, StepKind::Param, ty, &[at]);
    }

    /// Once the parameters have a generic address, any generic load may read them.
    pub(super) fn spill_params(&mut self, frame: &Frame) {
        self.load_param(frame, Some(SPILL), Arg::Unknown, Int::U64);
    }

    /// A kernel parameter's address is its offset. The math library's tables and string literals are no one's buffer.
    pub(super) fn address_of(&mut self, frame: &Frame, symbol: Symbol, offset: i64) -> Arg {
        match symbol {
            Symbol::Param(index) if frame.depth == 0 => {
                Arg::Const(offset.wrapping_add(frame.function.params[index].offset as i64))
            }
            Symbol::Module(index) => {
                let variable = &self.module.variables[index];
                if variable.space == Space::Shared
                    || variable.name.starts_with("__cudart")
                    || variable.name.starts_with('$')
                {
                    return Arg::Unknown;
                }
                let origin = self.origin(Origin::Variable { name: variable.name.as_str().into(), size: variable.size });
                let start = self.op(StepKind::Variable(origin), Int::U64, &[]);
                self.op(StepKind::Add, Int::U64, &[start, Arg::Const(offset)])
            }
            _ => Arg::Unknown,
        }
    }
}
