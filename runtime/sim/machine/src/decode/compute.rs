//! Instructions that only change registers.
//!
//! What is the same throughout a launch is worked out once, before it, and what is linear in the indices when a warp
//! starts. A copy of a row that never changes is that row.

use inflight_ptx::{Operand, Space, Type};

use super::Stability;
use super::function::Decoder;
use crate::address::{self, LOCAL, PARAM, SHARED};
use crate::math::{self, Formula, vector};
use crate::modifiers::Modifiers;
use crate::program::{Test, Widened};
use crate::registers::{Compute, Slot};

/// The instruction that has just been emitted, if only one other reads its result.
pub struct Pending {
    name: String,
    sources: Vec<Slot>,
    result: Slot,
}

impl Pending {
    /// The one instruction that does this and then `next`, and its sources. These two pairs index an array and check
    /// its bounds.
    fn fuse(mut self, next: &str, sources: &[Slot]) -> Option<(String, Vec<Slot>)> {
        let &[a, b] = sources else { return None };
        let name = match (&self.name.split('.').collect::<Vec<_>>()[..], next) {
            (["mul", "wide", ty @ ("s32" | "u32")], "add.s64") => format!("mad.wide.{ty}"),
            (["setp", relation, ty], "and.pred" | "or.pred") => {
                format!("setp.{relation}.{}.{ty}", next.strip_suffix(".pred")?)
            }
            _ => return None,
        };
        self.sources.push(if a == self.result { b } else { a });
        ((a == self.result) != (b == self.result)).then_some((name, self.sources))
    }
}

impl Decoder<'_, '_> {
    pub fn arithmetic(
        &mut self,
        opcode: &str,
        name: &str,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand],
    ) -> Option<()> {
        let formula = Formula::of(opcode, modifiers)?;
        let (result, args) = operands.split_first().filter(|(_, args)| args.len() == formula.args.len())?;
        let mut sources =
            args.iter().zip(&formula.args).map(|(arg, &ty)| self.source(arg, ty)).collect::<Option<Vec<_>>>()?;
        if formula.reads_carry {
            sources.push(self.carry());
        }
        if !formula.writes_carry && !matches!(result, Operand::Pair(_)) {
            return self.assign_fused(result, name, formula, &sources);
        }
        let (result, flag) = self.destinations(result)?;
        let flag = flag.unwrap_or_else(|| self.carry());
        self.emit_compute(formula.compile(result, Some(flag), &sources));
        Some(())
    }

    pub fn mov(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let (ty, is_vector) = (modifiers.ty()?, modifiers.one_of(&["v2", "v4"]).is_some());
        match operands {
            [Operand::Vector(to), Operand::Vector(from)] if is_vector && to.len() == from.len() => to
                .iter()
                .zip(from)
                .try_for_each(|(to, from)| self.source(from, ty).and_then(|from| self.copy_to(to, ty, from))),
            [to, Operand::Vector(parts)] => {
                let part = part_type(ty, parts.len())?;
                let sources = parts.iter().map(|operand| self.source(operand, part)).collect::<Option<Vec<_>>>()?;

                let name = format!("pack{}.b{}", parts.len(), math::width(ty));
                self.assign(to, &name, Formula::pack(ty, part, parts.len()), &sources)
            }
            [Operand::Vector(parts), from] => {
                let (part, from) = (part_type(ty, parts.len())?, self.source(from, ty)?);
                (0..).zip(parts).filter(|(_, to)| **to != Operand::Sink).try_for_each(|(index, to)| {
                    let shift = self.constant((index * math::width(part)).into(), Type::U32);
                    let formula = Formula::new(part, &[ty, Type::U32], |[whole, shift, ..]| whole >> shift);
                    self.assign(to, &format!("unpack.b{}", math::width(ty)), formula, &[from, shift])
                })
            }
            [to, from] => self.source(from, ty).and_then(|from| self.copy_to(to, ty, from)),
            _ => None,
        }
    }

    pub fn convert_address(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let (is_narrowing, space, ty) = (modifiers.flag("to"), modifiers.space()?, modifiers.ty()?);
        let [to, from] = operands else { return None };
        let from = self.source(from, ty)?;
        if space != Space::Shared {
            return self.copy_to(to, ty, from);
        }
        let window = self.constant(if is_narrowing { SHARED.wrapping_neg() } else { SHARED }, Type::U64);
        self.assign(to, "add.u64", formula("add.u64")?, &[from, window])
    }

    pub fn test_space(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let window = match modifiers.space()? {
            Space::Global => Some(0),
            Space::Shared => Some(SHARED),
            Space::Local => Some(LOCAL),
            Space::Param => Some(PARAM),
            // Constant memory is global memory here.
            Space::Const | Space::Reg => None,
        };
        let [to, from] = operands else { return None };
        let from = self.source(from, Type::U64)?;
        let test = Formula::new(Type::Pred, &[Type::U64], move |[a, ..]| (Some(address::window(a)) == window).into());
        self.assign(to, "isspacep", test, &[from])
    }

    pub fn copy_to(&mut self, to: &Operand, ty: Type, from: Slot) -> Option<()> {
        let is_stable = self.linker.stability(from) > Stability::Step;
        if let Some(register) = self.single_assignment(to).filter(|&to| is_stable && self.is_wide(to) == from.wide) {
            self.slots[register] = Some(from);
            self.linker.forget_read(from);
            return Some(());
        }
        self.assign(to, "mov.any", Formula::new(ty, &[ty], |[a, ..]| a), &[from])
    }

    /// A temporary row that holds the result of the instruction called `name`.
    pub fn derive(&mut self, name: &str, sources: &[Slot]) -> Option<Slot> {
        let formula = formula(name)?;
        let result = self.temporary(formula.result.size() == 8);
        self.emit_compute(compile(name, formula, result, sources));
        Some(result)
    }

    pub fn emit_formula(&mut self, formula: Formula, result: Slot, sources: &[Slot]) {
        self.emit_compute(formula.compile(result, None, sources));
    }

    /// As [`assign`](Self::assign), but takes in the instruction before, where PTX has one for both.
    fn assign_fused(&mut self, to: &Operand, name: &str, plain: Formula, sources: &[Slot]) -> Option<()> {
        if let Some((name, sources)) = self.pending.take().and_then(|pending| pending.fuse(name, sources))
            && let Some(fused) = formula(&name)
            && self.retract_compute()
        {
            return self.assign(to, &name, fused, &sources);
        }
        self.assign(to, name, plain, sources)?;
        if let &Operand::Register(register) = to
            && self.usages[register].is_local()
            && self.usages[register].reads == 1
            && self.guard.is_none()
            && let Some(result) = self.slots[register].filter(|&slot| self.linker.stability(slot) == Stability::Step)
        {
            self.pending = Some(Pending { name: name.to_owned(), sources: sources.to_vec(), result });
        }
        Some(())
    }

    fn assign(&mut self, to: &Operand, name: &str, formula: Formula, sources: &[Slot]) -> Option<()> {
        let stabilities: Vec<_> = sources.iter().map(|&source| self.linker.stability(source)).collect();
        if let Some((register, stability)) = self.single_assignment(to).zip(hoisting(name, &stabilities))
            && (stability == Stability::Launch || self.has_exact_widths(register, &formula, sources))
        {
            let result = self.linker.new_slot(self.is_wide(register), stability);
            self.slots[register] = Some(result);
            if stability == Stability::Launch {
                self.linker.program.prologue.push(compile(name, formula, result, sources));
            } else {
                self.hoist_linear(name, formula, result, sources);
            }
        } else {
            let result = self.destination(to)?;
            let is_local = matches!(*to, Operand::Register(register) if self.usages[register].is_local());
            let mut compute = compile(name, formula, result, sources);
            if is_local && self.guard.is_none() {
                compute.test = Test::of(name, result, sources).map(Box::new);
                compute = compute.for_all_lanes();
            }
            self.emit_compute(compute);
        }
        Some(())
    }

    /// Whether no register is wider than its type, which would hide a widening.
    fn has_exact_widths(&self, register: usize, formula: &Formula, sources: &[Slot]) -> bool {
        let mut args = sources.iter().zip(&formula.args);
        self.is_wide(register) == (formula.result.size() == 8) && args.all(|(slot, ty)| slot.wide == (ty.size() == 8))
    }

    fn hoist_linear(&mut self, name: &str, formula: Formula, result: Slot, sources: &[Slot]) {
        for (&slot, ty) in sources.iter().zip(&formula.args) {
            self.linker.forget_read(slot);
            if result.wide && !slot.wide && self.linker.stability(slot) == Stability::Linear {
                self.linker.program.linear.widened.push(Widened { slot, signed: ty.is_signed() });
            }
        }
        self.linker.program.linear.computes.push(compile(name, formula, result, sources));
    }

    /// The register, if only this instruction writes it and nothing has read it yet.
    fn single_assignment(&self, operand: &Operand) -> Option<usize> {
        let &Operand::Register(register) = operand else { return None };
        (self.guard.is_none() && self.usages[register].writes == 1 && self.slots[register].is_none())
            .then_some(register)
    }
}

/// How stable the result of the instruction called `name` is, if that lets it be worked out before a thread starts.
fn hoisting(name: &str, sources: &[Stability]) -> Option<Stability> {
    use Stability::{Launch, Linear};
    let least = sources.iter().copied().min().filter(|&least| least >= Linear)?;
    let is_linear = match name.rsplit_once('.') {
        Some((op, "s32" | "u32" | "b32" | "s64" | "u64" | "b64")) => match op {
            "add" | "sub" | "neg" | "cvt.s32" | "cvt.u32" | "cvt.s64" | "cvt.u64" => true,
            "mul.lo" | "mad.lo" | "mul.wide" | "mad.wide" => sources[..2].contains(&Launch),
            "shl" => sources[1] == Launch,
            _ => false,
        },
        _ => false,
    };
    (least == Launch || is_linear).then_some(least)
}

fn formula(name: &str) -> Option<Formula> {
    let (opcode, mut modifiers) = Modifiers::split(name);
    Formula::of(opcode, &mut modifiers)
}

fn compile(name: &str, formula: Formula, result: Slot, sources: &[Slot]) -> Compute {
    vector::compile(name, result, sources).unwrap_or_else(|| formula.compile(result, None, sources))
}

/// The type of each of the `count` parts that make up a `whole`.
fn part_type(whole: Type, count: usize) -> Option<Type> {
    match (whole.size(), count) {
        (2, 2) | (4, 4) => Some(Type::B8),
        (4, 2) | (8, 4) => Some(Type::B16),
        (8, 2) => Some(Type::B32),
        _ => None,
    }
}
