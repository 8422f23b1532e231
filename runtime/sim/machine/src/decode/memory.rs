//! Loads, stores and atomics.

use inflight_ptx::{Operand, Space, Symbol, Type};

use super::function::Decoder;
use super::operand::elements;
use crate::math::{self, number};
use crate::modifiers::Modifiers;
use crate::program::{Action, Address, Atomic, Input, Other, Transfer, Update};
use crate::race::Kind;
use crate::registers::Slot;

const ORDERINGS: &[&str] = &["relaxed", "acquire", "release", "acq_rel"];

/// Scopes, cache hints and vector lengths, which the operands give too.
pub fn is_idle(modifier: &str) -> bool {
    const IDLE: &[&str] = &[
        "cta", "cluster", "gpu", "sys", "weak", "mmio", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "noftz", "v2",
        "v4", "v8",
    ];
    IDLE.contains(&modifier) || modifier.starts_with("L1::") || modifier.starts_with("L2::")
}

impl Decoder<'_, '_> {
    pub fn load(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let (space, ty) = (modifiers.space(), modifiers.ty()?);
        let is_volatile = modifiers.flag("volatile");
        let polls = (is_volatile || modifiers.one_of(&["cv", "cg"]).is_some()) && self.polls();
        let kind = if modifiers.one_of(ORDERINGS).is_some() || polls || (is_volatile && self.linker.has_fence) {
            Kind::AtomicRead
        } else if is_volatile {
            Kind::VolatileRead
        } else if matches!(space, None | Some(Space::Shared)) && self.decides_branch() {
            Kind::Test
        } else {
            Kind::Read
        };
        if !kind.is_plain() {
            self.note_signal(space, kind == Kind::AtomicRead);
        }
        modifiers.ignore(is_idle);
        let [to, from, ..] = operands else { return None };
        let (to, size) = (elements(to), ty.size() as usize);
        if let Some(start) = self.kernel_param(from, size * to.len()) {
            return to.iter().enumerate().try_for_each(|(index, to)| {
                let wide = matches!(*to, Operand::Register(register) if self.is_wide(register));
                let value = self.linker.input(Input::Param { offset: start + index * size, ty }, wide);
                self.copy_to(to, ty, value)
            });
        }
        let address = self.address(from, space)?;
        let values = to.iter().map(|to| self.destination(to)).collect::<Option<_>>()?;
        let mut load = transfer(address, ty, values, kind)?;
        if let Some(used) = self.used_bytes().filter(|_| kind.is_plain()) {
            (load.used, load.direct) =
                (used.into_iter().map(|run| run.start as usize..run.end as usize).collect(), None);
        }
        self.emit(Action::Load(load));
        Some(())
    }

    pub fn store(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let (space, ty) = (modifiers.space(), modifiers.ty()?);
        let plain = if modifiers.flag("volatile") { Kind::VolatileWrite } else { Kind::Write };
        let kind = modifiers.one_of(ORDERINGS).map_or(plain, |_| Kind::AtomicWrite);
        modifiers.ignore(is_idle);
        let [to, from, ..] = operands else { return None };
        let address = self.address(to, space)?;
        let values = elements(from).iter().map(|from| self.source(from, ty)).collect::<Option<_>>()?;
        self.emit(Action::Store(transfer(address, ty, values, kind)?));
        Some(())
    }

    /// The offset of `len` bytes that lie among the kernel's parameters.
    fn kernel_param(&self, address: &Operand, len: usize) -> Option<usize> {
        let Operand::Address(base, offset) = address else { return None };
        let Operand::Symbol(Symbol::Param(index), _) = **base else { return None };
        let start = self.function.params[index].offset.checked_add_signed(*offset)?;
        (self.function.is_kernel && start + len as u64 <= self.function.params_size()).then_some(start as usize)
    }

    /// Notes a read that may be that of a lock or a flag.
    fn note_signal(&mut self, space: Option<Space>, acquires: bool) {
        self.linker.program.signals |= acquires;
        self.linker.program.may_wait |= space != Some(Space::Shared) && self.may_repeat();
    }

    pub fn atomic(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        result: Option<&Operand>,
        operands: &[Operand],
    ) -> Option<()> {
        let (space, ty) = (modifiers.space(), modifiers.ty().filter(|ty| ty.size() >= 2)?);
        let op = modifiers.one_of(&["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"])?;
        let is_ordered = modifiers.one_of(ORDERINGS).is_some_and(|ordering| ordering != "relaxed");
        modifiers.ignore(is_idle);
        let [address, values, rest @ ..] = operands else { return None };
        let mut address = self.address(address, space)?;
        let kind = match op {
            "cas" => Kind::Swap,
            "min" | "max" | "and" | "or" => Kind::Bound,
            _ => Kind::AtomicWrite,
        };
        // A vector is atomic element by element.
        for (index, value) in elements(values).iter().enumerate() {
            let value = self.source(value, ty)?;
            let operands = [value, if op == "cas" { self.source(rest.first()?, ty)? } else { value }];
            let result = match result.and_then(|result| elements(result).get(index)) {
                Some(&Operand::Register(register)) if self.usages[register].reads > 0 => {
                    self.note_signal(space, is_ordered || matches!(op, "cas" | "exch") || self.polls());
                    Some(self.register(register))
                }
                _ => None,
            };
            // Only in global memory does `atom.add.f32` flush subnormal numbers.
            let global_update = if ty == Type::F32 { update(op, ty, true) } else { None };
            let update = update(op, ty, false)?;
            self.emit(Other::Atomic(Atomic {
                address,
                ty,
                operands,
                result,
                update,
                global_update,
                kind,
                acquires: result.is_some(),
            }));
            address.offset = address.offset.wrapping_add(ty.size().into());
        }
        Some(())
    }
}

pub fn transfer(address: Address, ty: Type, values: Box<[Slot]>, kind: Kind) -> Option<Transfer> {
    let fills = |slot: &Slot| ty.size() == if slot.wide { 8 } else { 4 };
    let may_be_global = address.base.wide && matches!(address.space, None | Some(Space::Global | Space::Const));
    let direct =
        values.first().copied().filter(|slot| values.len() == 1 && kind.is_plain() && may_be_global && fills(slot));
    let transfer = Transfer { address, ty, values, kind, direct, linear: None, used: Box::default() };
    (ty.size() <= 8 && transfer.size().is_power_of_two() && transfer.size() <= 32).then_some(transfer)
}

fn update(op: &str, ty: Type, flushes: bool) -> Option<Update> {
    if ty.is_float() {
        let update = math::float_atomic(op, ty, flushes)?;
        return Some(Box::new(move |old, value, _| update(old, value)));
    }
    let update: fn(i128, i128, i128) -> i128 = match op {
        "add" => |old, value, _| old + value,
        "min" => |old, value, _| old.min(value),
        "max" => |old, value, _| old.max(value),
        "inc" => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        "dec" => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        "and" => |old, value, _| old & value,
        "or" => |old, value, _| old | value,
        "xor" => |old, value, _| old ^ value,
        "exch" => |_, value, _| value,
        _ => |old, expected, new| if old == expected { new } else { old },
    };
    Some(Box::new(move |old, b, c| update(number(ty, old), number(ty, b), number(ty, c)) as u64))
}
