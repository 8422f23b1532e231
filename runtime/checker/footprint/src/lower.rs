//! Turns a kernel's PTX into a [`Program`], with the device functions that it calls inlined.

mod arithmetic;
mod memory;

use inflight_ptx::{Body, Function, Instruction, Module, Operand, Symbol, Type, flow::Demand};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::program::{Arg, Int, Op, Origin, Outcomes, Program, Reg, SPECIAL_REGS, StepKind};

/// Calls are inlined until the program has this many operations, or they nest this deep.
const MOST_INLINED: usize = 50_000;
const DEEPEST_CALL: usize = 8;

/// Stands for all thread-private and shared memory: a pointer stored there may come back from any load.
const SPILL: Reg = SPECIAL_REGS;

const EQUAL: Outcomes = Outcomes { less: false, equal: true, greater: false, unordered: false };

pub fn kernel(module: &Module, kernel: &Function) -> Program {
    let program = Program { regs: SPILL + 1, ..Program::default() };
    let mut lower =
        Lower { module, program, slots: FxHashMap::default(), param_addresses: FxHashMap::default(), variables: 0 };
    if let Some(body) = &kernel.body {
        let frame = lower.frame(kernel, body, 0);
        lower.body(&frame);
    }
    lower.program
}

struct Lower<'a> {
    module: &'a Module,
    program: Program,
    /// The registers that stand for the `.param` variables of calls, by variable, offset and size.
    slots: FxHashMap<(usize, i64, u32), Reg>,
    /// The offsets of the kernel parameters whose addresses registers hold.
    param_addresses: FxHashMap<Reg, Option<i64>>,
    variables: usize,
}

/// One inlined copy of a function.
struct Frame<'a> {
    function: &'a Function,
    body: &'a Body,
    demand: Demand,
    first_reg: Reg,
    first_variable: usize,
    /// The caller's variable behind each parameter and return value.
    passed: FxHashMap<Symbol, usize>,
    depth: usize,
}

impl Frame<'_> {
    fn variable(&self, symbol: Symbol) -> Option<usize> {
        if let Symbol::Body(index) = symbol {
            Some(self.first_variable + index)
        } else {
            self.passed.get(&symbol).copied()
        }
    }

    fn reg(&self, operand: &Operand) -> Option<Reg> {
        if let Operand::Register(index) = operand { Some(self.first_reg + index) } else { None }
    }
}

fn int(ty: Type) -> Int {
    if ty == Type::Pred { Int::PREDICATE } else { Int { bits: (8 * ty.size()).min(64), signed: ty.is_signed() } }
}

/// The members of a vector, list or pair, or else the operand alone.
fn parts(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(parts) | Operand::List(parts) => parts,
        Operand::Pair(pair) => &pair[..],
        _ => std::slice::from_ref(operand),
    }
}

fn special(name: &str) -> Arg {
    let index = name.split_once('.').and_then(|(base, axis)| {
        let base = ["%tid", "%ctaid", "%ntid", "%nctaid"].iter().position(|known| *known == base)?;
        Some(3 * base + ["x", "y", "z"].iter().position(|known| *known == axis)?)
    });
    if name == "WARP_SZ" { Arg::Const(32) } else { index.map_or(Arg::Unknown, Arg::Reg) }
}

impl<'a> Lower<'a> {
    fn frame(&mut self, function: &'a Function, body: &'a Body, depth: usize) -> Frame<'a> {
        let (first_reg, first_variable) = (self.program.regs, self.variables);
        self.program.regs += body.registers.len();
        self.variables += body.variables.len();
        Frame {
            function,
            body,
            demand: Demand::of(function),
            first_reg,
            first_variable,
            passed: FxHashMap::default(),
            depth,
        }
    }

    fn fresh(&mut self) -> Reg {
        self.program.regs += 1;
        self.program.regs - 1
    }

    fn set(&mut self, dst: Option<Reg>, kind: StepKind, ty: Int, args: &[Arg]) {
        if let Some(dst) = dst {
            self.param_addresses.insert(dst, None);
            self.program.ops.push(Op::Set { dst, kind, ty, args: SmallVec::from_slice(args) });
        }
    }

    /// Computes into a register of its own.
    fn op(&mut self, kind: StepKind, ty: Int, args: &[Arg]) -> Arg {
        let dst = self.fresh();
        self.set(Some(dst), kind, ty, args);
        Arg::Reg(dst)
    }

    fn origin(&mut self, origin: Origin) -> usize {
        let origins = &mut self.program.origins;
        origins.iter().position(|known| *known == origin).unwrap_or_else(|| {
            origins.push(origin);
            origins.len() - 1
        })
    }

    fn arg(&mut self, frame: &Frame, operand: &Operand) -> Arg {
        match operand {
            Operand::Register(index) => Arg::Reg(frame.first_reg + index),
            Operand::Not(index) => self.not(Arg::Reg(frame.first_reg + index)),
            Operand::Special(name) if &**name == "%laneid" => self.lane(),
            Operand::Special(name) => special(name),
            Operand::Int(value) => Arg::Const(*value),
            Operand::F32(value) => Arg::Const(value.to_bits().into()),
            Operand::F64(value) => Arg::Const(value.to_bits() as i64),
            Operand::Symbol(symbol, offset) => self.address_of(frame, *symbol, *offset),
            _ => Arg::Unknown,
        }
    }

    fn not(&mut self, predicate: Arg) -> Arg {
        self.op(StepKind::Xor, Int::PREDICATE, &[predicate, Arg::Const(1)])
    }

    /// The thread's number in its block, modulo the warp size.
    fn lane(&mut self) -> Arg {
        let mut index = Arg::Reg(2);
        for axis in [1, 0] {
            let scaled = self.op(StepKind::Mul, Int::U64, &[index, Arg::Reg(6 + axis)]);
            index = self.op(StepKind::Add, Int::U64, &[scaled, Arg::Reg(axis)]);
        }
        self.op(StepKind::Rem, Int::U64, &[index, Arg::Const(32)])
    }

    fn body(&mut self, frame: &Frame<'a>) {
        // Until the end, the targets of the operations in `jumps` count this body's instructions.
        let (mut starts, mut jumps) = (Vec::new(), Vec::new());
        for (index, instruction) in frame.body.instructions.iter().enumerate() {
            starts.push(self.program.ops.len());
            let mut jump = |lower: &mut Self, op: Op| {
                jumps.push(lower.program.ops.len());
                lower.program.ops.push(op);
            };
            if let Some(guard) = instruction.guard {
                let predicate = Arg::Reg(frame.first_reg + guard.register);
                jump(self, Op::Branch { predicate, when: guard.negated, target: index + 1 });
            }
            match (instruction.opcode(), &instruction.operands[..]) {
                ("bra", [Operand::Label(target)]) => jump(self, Op::Jump(*target)),
                ("ret" | "exit" | "trap", _) => jump(self, Op::Jump(frame.body.instructions.len())),
                ("brx", [choice, table]) => {
                    let choice = self.arg(frame, choice);
                    for (case, label) in (0..).zip(parts(table)) {
                        let &Operand::Label(target) = label else { continue };
                        let predicate = self.op(StepKind::Compare(EQUAL), int(Type::U32), &[choice, Arg::Const(case)]);
                        jump(self, Op::Branch { predicate, when: true, target });
                    }
                }
                ("call", operands) => self.call(frame, operands),
                _ => self.instruction(frame, instruction),
            }
        }
        starts.push(self.program.ops.len());
        for jump in jumps {
            if let Op::Branch { target, .. } | Op::Jump(target) = &mut self.program.ops[jump] {
                *target = starts[*target];
            }
        }
    }

    fn instruction(&mut self, frame: &Frame, instruction: &Instruction) {
        if self.memory(frame, instruction).or_else(|| self.arithmetic(frame, instruction)).is_none()
            && let [results, sources @ ..] = &instruction.operands[..]
            && !matches!(instruction.opcode(), "bar" | "barrier" | "nanosleep" if !instruction.has("red"))
        {
            let args: Vec<Arg> = sources.iter().flat_map(parts).map(|source| self.arg(frame, source)).collect();
            for result in parts(results).iter().flat_map(parts) {
                self.set(frame.reg(result), StepKind::Opaque, Int::U64, &args);
            }
        }
    }

    fn call(&mut self, caller: &Frame, operands: &[Operand]) {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        let args = rest.get(1).map_or(&[][..], parts);
        let callee = match rest.first() {
            Some(Operand::Symbol(Symbol::Function(index), _)) => Some(&self.module.functions[*index]),
            _ => None,
        };
        let has_room = caller.depth < DEEPEST_CALL && self.program.ops.len() < MOST_INLINED;
        match callee.map(|callee| (callee, &callee.body)) {
            Some((callee, Some(body))) if has_room => {
                let frame = self.frame(callee, body, caller.depth + 1);
                self.inline(caller, frame, args, results);
            }
            Some((callee, None)) if matches!(&*callee.name, "vprintf" | "__assertfail" | "malloc" | "free") => {}
            _ => self.unseen_call(caller, args),
        }
    }

    fn inline(&mut self, caller: &Frame, mut frame: Frame<'a>, args: &[Operand], results: &[Operand]) {
        let params = args.iter().enumerate().map(|(index, arg)| (Symbol::Param(index), arg));
        for (symbol, operand) in
            params.chain(results.iter().enumerate().map(|(index, result)| (Symbol::Return(index), result)))
        {
            if let Operand::Symbol(passed, _) = operand {
                frame.passed.extend(caller.variable(*passed).map(|variable| (symbol, variable)));
            }
        }
        for (param, arg) in frame.function.params.iter().zip(args) {
            let arg = self.arg(caller, arg);
            self.set(param.register.map(|index| frame.first_reg + index), StepKind::Copy, Int::U64, &[arg]);
        }
        self.body(&frame);
        for (value, result) in frame.function.returns.iter().zip(results) {
            let value = value.register.map_or(Arg::Unknown, |index| Arg::Reg(frame.first_reg + index));
            self.set(caller.reg(result), StepKind::Copy, Int::U64, &[value]);
        }
    }
}
