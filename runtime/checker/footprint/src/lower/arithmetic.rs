//! PTX's integer instructions, in terms of the few that a program has.

use inflight_ptx::{Instruction, Operand, Symbol, Type};
use smallvec::SmallVec;

use super::{Frame, Lower, int, parts};
use crate::program::{Arg, Int, Outcomes, StepKind};

impl Lower<'_> {
    /// `None` if the instruction is not followed.
    pub(super) fn arithmetic(&mut self, frame: &Frame, instruction: &Instruction) -> Option<()> {
        let [result, sources @ ..] = &instruction.operands[..] else { return None };
        let declared = instruction.types().last()?;
        let is_packed = instruction.modifiers().any(|modifier| modifier.ends_with("x2"));
        if declared == Type::B128 || is_packed || instruction.has("sat") || instruction.has("relu") {
            return None;
        }
        let ty = int(declared);
        if instruction.opcode() == "mov" {
            return self.mov(frame, ty, result, sources.first()?);
        }
        let args: SmallVec<[Arg; 4]> = sources.iter().map(|source| self.arg(frame, source)).collect();
        let value = match (instruction.opcode(), &args[..]) {
            ("setp", _) => return self.setp(frame, instruction, declared, &args),
            ("selp", _) => self.op(StepKind::Select, ty, &args),
            _ if instruction.types().any(Type::is_float) => return None,
            ("cvta", &[address]) if instruction.has("global") || instruction.has("const") => address,
            ("cvta", _) if instruction.has("param") => {
                self.spill_params(frame);
                return None;
            }
            ("cvt", &[value]) => {
                let wide = self.op(StepKind::Extend, ty, &[value]);
                let to = int(instruction.types().next()?);
                // A register can be wider than the type that it receives.
                if to.bits < 32 { self.op(StepKind::Extend, to, &[wide]) } else { wide }
            }
            ("mul" | "mad", &[a, b, ..]) => {
                let product = self.product(instruction, ty, a, b);
                args.get(2).map_or(product, |&term| self.op(StepKind::Add, ty, &[product, term]))
            }
            ("neg", &[value]) => self.op(StepKind::Sub, ty, &[Arg::Const(0), value]),
            ("not", &[value]) => self.op(StepKind::Xor, ty, &[value, Arg::Const(-1)]),
            ("abs", &[value]) => {
                let negated = self.op(StepKind::Sub, ty, &[Arg::Const(0), value]);
                self.op(StepKind::Max, ty, &[value, negated])
            }
            ("bfe", &[value, Arg::Const(at @ 0..64), Arg::Const(len @ 1..64)]) => {
                let shifted = self.op(StepKind::Shr, ty, &[value, Arg::Const(at)]);
                self.op(StepKind::Extend, Int { bits: len as u32, ..ty }, &[shifted])
            }
            ("bfi", &[field, base, Arg::Const(at @ 0..64), Arg::Const(len @ 1..64)]) => {
                let field = self.op(StepKind::Extend, Int { bits: len as u32, signed: false }, &[field]);
                let placed = self.op(StepKind::Shl, ty, &[field, Arg::Const(at)]);
                let cleared = self.op(StepKind::And, ty, &[base, Arg::Const(!(!(-1 << len) << at))]);
                self.op(StepKind::Add, ty, &[placed, cleared])
            }
            (opcode, [_, _]) => self.op(binary(opcode)?, ty, &args),
            _ => return None,
        };
        self.set(frame.reg(result), StepKind::Copy, ty, &[value]);
        Some(())
    }

    fn product(&mut self, instruction: &Instruction, ty: Int, a: Arg, b: Arg) -> Arg {
        if instruction.has("wide") {
            let wide = [a, b].map(|factor| self.op(StepKind::Extend, ty, &[factor]));
            return self.op(StepKind::Mul, Int { bits: 64, signed: true }, &wide);
        }
        self.op(if instruction.has("hi") { StepKind::MulHigh } else { StepKind::Mul }, ty, &[a, b])
    }

    /// A move, which may pack a vector into a word or unpack one.
    fn mov(&mut self, frame: &Frame, ty: Int, result: &Operand, source: &Operand) -> Option<()> {
        let (results, sources) = (parts(result), parts(source));
        let part = Int { bits: ty.bits / results.len().max(sources.len()) as u32, signed: false };
        if part.bits == 0 {
            return None;
        }
        let mut whole = self.arg(frame, sources.first()?);
        if sources.len() > 1 {
            whole = Arg::Const(0);
            for (index, source) in (0..).zip(sources) {
                let value = self.arg(frame, source);
                let value = self.op(StepKind::Extend, part, &[value]);
                let placed = self.op(StepKind::Shl, ty, &[value, Arg::Const(index * i64::from(part.bits))]);
                whole = self.op(StepKind::Add, ty, &[whole, placed]);
            }
        }
        let is_first_write = frame.reg(result).filter(|reg| !self.param_addresses.contains_key(reg));
        for (index, result) in (0..).zip(results) {
            let kind = if index == 0 { StepKind::Copy } else { StepKind::Shr };
            self.set(frame.reg(result), kind, ty, &[whole, Arg::Const(index * i64::from(part.bits))]);
        }
        if let (Some(reg), Operand::Symbol(Symbol::Param(_), _), Arg::Const(offset)) = (is_first_write, source, whole) {
            self.param_addresses.insert(reg, Some(offset));
        }
        Some(())
    }

    fn setp(&mut self, frame: &Frame, instruction: &Instruction, declared: Type, args: &[Arg]) -> Option<()> {
        let outcomes = outcomes(instruction.modifiers().next()?)?;
        let kind = match declared {
            Type::F32 | Type::F64 if !instruction.has("ftz") => StepKind::CompareFloats(outcomes),
            _ if declared.is_float() => return None,
            _ => StepKind::Compare(outcomes),
        };
        let holds = self.op(kind, int(declared), args.get(..2)?);
        let values =
            [holds, self.not(holds)].map(|value| match instruction.modifiers().find_map(binary).zip(args.get(2)) {
                Some((kind, &other)) => self.op(kind, Int::PREDICATE, &[value, other]),
                None => value,
            });
        for (result, value) in parts(instruction.operands.first()?).iter().zip(values) {
            self.set(frame.reg(result), StepKind::Copy, Int::PREDICATE, &[value]);
        }
        Some(())
    }
}

fn binary(opcode: &str) -> Option<StepKind> {
    Some(match opcode {
        "add" => StepKind::Add,
        "sub" => StepKind::Sub,
        "div" => StepKind::Div,
        "rem" => StepKind::Rem,
        "min" => StepKind::Min,
        "max" => StepKind::Max,
        "and" => StepKind::And,
        "or" => StepKind::Or,
        "xor" => StepKind::Xor,
        "shl" => StepKind::Shl,
        "shr" => StepKind::Shr,
        _ => return None,
    })
}

fn outcomes(name: &str) -> Option<Outcomes> {
    let (ordered, unordered) = name.strip_suffix('u').map_or((name, name == "nan"), |ordered| (ordered, true));
    let [less, equal, greater] = match ordered {
        "eq" => [false, true, false],
        "ne" => [true, false, true],
        "lt" | "lo" => [true, false, false],
        "le" | "ls" => [true, true, false],
        "gt" | "hi" => [false, false, true],
        "ge" | "hs" => [false, true, true],
        "num" => [true; 3],
        "nan" => [false; 3],
        _ => return None,
    };
    Some(Outcomes { less, equal, greater, unordered })
}
