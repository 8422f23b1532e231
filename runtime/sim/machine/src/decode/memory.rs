//! Loads, stores and atomics.

use inflight_ptx::{Operand, Space, Symbol, Type};

use super::function::Decoder;
use super::operand::elements;
use crate::math::{self, number};
use crate::modifiers::Modifiers;
use crate::program::{Action, Address, Atomic, Input, LoadOrStore, Ordering, Other, Scope, Update};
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

pub fn scope(modifiers: &mut Modifiers<'_>) -> Scope {
    modifiers.one_of(&["cta", "cluster"]).map_or(Scope::Device, |_| Scope::Block)
}

/// `None` for an access that names none.
fn ordering(modifiers: &mut Modifiers<'_>) -> Option<Ordering> {
    let releases = matches!(modifiers.one_of(ORDERINGS)?, "release" | "acq_rel");
    Some(Ordering { scope: scope(modifiers), releases })
}

impl Decoder<'_, '_> {
    pub fn load(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let (space, ty) = (modifiers.space(), modifiers.ty()?);
        let bypasses_cache = modifiers.one_of(&["cv", "cg"]).is_some();
        let is_volatile = modifiers.flag("volatile");
        let polls = (is_volatile || bypasses_cache) && self.polls();
        let may_be_flag = (is_volatile || bypasses_cache) && self.may_be_flag();
        let ordering = ordering(modifiers);
        let kind = if ordering.is_some() || polls || (may_be_flag && self.linker.has_fence) {
            Kind::AtomicRead
        } else if may_be_flag {
            Kind::VolatileTest
        } else if is_volatile {
            Kind::VolatileRead
        } else if matches!(space, None | Some(Space::Shared | Space::Global)) && self.decides_branch() {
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
        let fates = to.iter().map(|to| self.fate(to)).collect();
        let mut load =
            LoadOrStore { fates, ordering: ordering.unwrap_or_default(), ..transfer(address, ty, values, kind)? };
        if let Some(used) = self.used_bytes().filter(|_| kind.is_plain()) {
            (load.used, load.direct) =
                (used.into_iter().map(|run| run.start as usize..run.end as usize).collect(), None);
        }
        self.linker.note_base(address.base);
        self.emit(Action::Load(load));
        Some(())
    }

    pub fn store(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let (space, ty) = (modifiers.space(), modifiers.ty()?);
        // Older code writes its flags past the cache.
        let is_volatile =
            modifiers.flag("volatile") || modifiers.one_of(&["cg", "wt"]).is_some() && self.linker.has_fence;
        let ordering = ordering(modifiers);
        let kind = ordering.map_or(if is_volatile { Kind::VolatileWrite } else { Kind::Write }, |_| Kind::AtomicWrite);
        modifiers.ignore(is_idle);
        let [to, from, ..] = operands else { return None };
        let address = self.address(to, space)?;
        let values = elements(from).iter().map(|from| self.source(from, ty)).collect::<Option<_>>()?;
        self.linker.note_base(address.base);
        self.emit(Action::Store(LoadOrStore {
            ordering: ordering.unwrap_or_default(),
            ..transfer(address, ty, values, kind)?
        }));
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
        let is_ordered = !modifiers.flag("relaxed") && modifiers.has_any(ORDERINGS);
        let ordering = ordering(modifiers).unwrap_or_else(|| Ordering { scope: scope(modifiers), releases: false });
        modifiers.ignore(is_idle);
        let [address, values, rest @ ..] = operands else { return None };
        let mut address = self.address(address, space)?;
        let kind = match op {
            "cas" => Kind::Swap,
            "exch" | "min" | "max" | "and" | "or" => Kind::Bound,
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
                computes: op != "exch",
                ordering,
            }));
            address.offset = address.offset.wrapping_add(ty.size().into());
        }
        Some(())
    }
}

pub fn transfer(address: Address, ty: Type, values: Box<[Slot]>, kind: Kind) -> Option<LoadOrStore> {
    let mut transfer = LoadOrStore {
        address,
        ty,
        values,
        kind,
        direct: None,
        linear: None,
        used: Box::default(),
        fates: Box::default(),
        ordering: Ordering::default(),
    };
    transfer.direct = transfer.whole_row().filter(|_| kind.is_plain() && address.base.wide && address.may_be_global());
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
