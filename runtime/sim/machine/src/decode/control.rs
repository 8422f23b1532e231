//! Branches, calls and barriers.

use inflight_ptx::{Operand, Param, Symbol, Type};

use super::function::Decoder;
use super::memory::transfer;
use crate::address::LOCAL;
use crate::modifiers::Modifiers;
use crate::program::{Action, Address, Barrier, Call, Callee, Other, Pc, Reduction, Span};
use crate::race::Kind;
use crate::registers::Slot;

impl Decoder<'_, '_> {
    pub fn jump(&mut self, opcode: &str, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        modifiers.ignore(|modifier| matches!(modifier, "uni" | "idx"));
        let label = |operand: &Operand| if let Operand::Label(label) = operand { Some(*label as Pc) } else { None };
        match (opcode, operands) {
            ("bra", [target]) => self.emit(Action::Branch(label(target)?)),
            ("brx", [index, Operand::List(labels)]) => {
                let (index, targets) = (self.word(index)?, labels.iter().map(label).collect::<Option<_>>()?);
                self.emit(Other::Switch { index, targets });
            }
            ("call", [Operand::List(results), rest @ ..]) => self.call(results, rest)?,
            ("call", rest) => self.call(&[], rest)?,
            ("ret", []) => self.leave(),
            ("exit", []) => self.emit(Action::Exit),
            ("trap" | "brkpt", []) => self.emit(Other::Trap),
            _ => return None,
        }
        Some(())
    }

    /// Returns from the function.
    pub fn leave(&mut self) {
        if self.function.is_kernel {
            return self.emit(Action::Exit);
        }
        self.move_register_params(&self.function.returns, &self.frame.returns.clone(), Kind::Write);
        self.emit(Other::Return);
    }

    pub fn receive_register_params(&mut self) {
        self.move_register_params(&self.function.params, &self.frame.params.clone(), Kind::Read);
    }

    /// Parameters that are declared as registers pass through the frame like any others.
    fn move_register_params(&mut self, params: &[Param], spans: &[Span], kind: Kind) {
        for (param, span) in params.iter().zip(spans) {
            if let Some(register) = param.register {
                let slot = self.register(register);
                self.move_through_frame(span, param.variable.ty, slot, kind);
            }
        }
    }

    fn move_through_frame(&mut self, span: &Span, ty: Type, slot: Slot, kind: Kind) {
        let base = if self.function.is_kernel { self.constant(LOCAL, Type::U64) } else { self.linker.program.frame };
        if let Some(transfer) =
            transfer(Address { space: None, base, offset: span.start as u64 }, ty, [slot].into(), kind)
        {
            self.emit(if kind == Kind::Read { Action::Load(transfer) } else { Action::Store(transfer) });
        }
    }

    fn call(&mut self, results: &[Operand], operands: &[Operand]) -> Option<()> {
        let (target, args) = match operands {
            [target, Operand::List(args), ..] => (target, &args[..]),
            [target, ..] => (target, &[][..]),
            [] => return None,
        };
        let callee = match *target {
            Operand::Symbol(Symbol::Function(index), _) if self.linker.module.functions[index].body.is_none() => {
                Callee::External(self.linker.module.functions[index].name.as_str().into())
            }
            _ => Callee::Address(self.source(target, Type::U64)?),
        };
        let mut spans = Vec::new();
        for arg in args {
            let (span, ty) = self.call_span(arg)?;
            if let Some(ty) = ty {
                let slot = self.source(arg, ty)?;
                self.move_through_frame(&span, ty, slot, Kind::Write);
            }
            spans.push(span);
        }
        let places = results.iter().map(|result| self.call_span(result)).collect::<Option<Vec<_>>>()?;
        self.emit(Other::Call(Call {
            callee,
            args: spans,
            results: places.iter().map(|(span, _)| span.clone()).collect(),
        }));
        for (result, (span, ty)) in results.iter().zip(places) {
            if let Some(ty) = ty {
                let slot = self.destination(result)?;
                self.move_through_frame(&span, ty, slot, Kind::Read);
            }
        }
        Some(())
    }

    /// The place in the frame for an argument or a result, and its type if it has to be moved there or back.
    fn call_span(&mut self, operand: &Operand) -> Option<(Span, Option<Type>)> {
        let ty = match *operand {
            Operand::Symbol(symbol, _) => return Some((self.frame.span(symbol)?, None)),
            Operand::Register(register) => self.body.registers[register],
            _ => Type::B64,
        };
        Some((self.frame.reserve(8, 8), Some(ty)))
    }

    pub fn barrier(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        modifiers.ignore(|modifier| matches!(modifier, "cta" | "aligned"));
        let mode = modifiers.one_of(&["sync", "arrive", "red"])?;
        if modifiers.flag("warp") {
            return self.word(operands.first()?).map(|members| self.synchronize_warp(members));
        }
        let (reduction, operands) = match (mode, operands) {
            ("red", [result, rest @ .., predicate]) => (Some(self.reduction(modifiers, result, predicate)?), rest),
            _ => (None, operands),
        };
        let (id, threads) = match operands {
            [id] => (self.word(id)?, None),
            [id, threads] => (self.word(id)?, Some(self.word(threads)?)),
            _ => return None,
        };
        self.emit(Other::Barrier(Barrier { id, threads, waits: mode != "arrive", reduction }));
        Some(())
    }

    fn reduction(&mut self, modifiers: &mut Modifiers<'_>, result: &Operand, predicate: &Operand) -> Option<Reduction> {
        modifiers.ty()?;
        let reduce: fn(u32, u32) -> u32 = match modifiers.one_of(&["popc", "and", "or"])? {
            "popc" => |held, _| held,
            "and" => |_, failed| (failed == 0).into(),
            _ => |held, _| (held > 0).into(),
        };
        Some(Reduction { predicate: self.source(predicate, Type::Pred)?, result: self.destination(result)?, reduce })
    }
}
