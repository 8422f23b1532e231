//! Gives each operand a row: registers, constants, special registers and the addresses of symbols.

use inflight_ptx::{Operand, Space, Symbol, Type, Variable};

use super::SharedKey;
use super::function::Decoder;
use super::source::unmangled;

use crate::address::{self, FUNCTION, LOCAL, PARAM, SHARED};
use crate::lanes::LANES;
use crate::math::Extension;
use crate::program::{Address, Input, Other, SharedVariable};
use crate::registers::Slot;

/// The shared memory that each block has besides its own, in which cooperative groups keep their barriers.
const RESERVED_SHARED_BYTES: u64 = 1024;

/// Where a symbol is.
enum Location {
    Fixed(u64),
    /// At this short address.
    Shared(u64),
    /// At this offset in a device function's frame.
    Frame(u64),
}

impl Decoder<'_, '_> {
    /// A row that holds `operand`, read as a `ty`.
    pub fn source(&mut self, operand: &Operand, ty: Type) -> Option<Slot> {
        let bits = match (operand, ty) {
            (&Operand::Register(register), _) => {
                let slot = self.register(register);
                return Some(self.linker.read(slot));
            }
            (&Operand::Not(register), _) => {
                let predicate = self.register(register);
                return self.derive("not.pred", &[predicate]);
            }
            (Operand::Special(name), _) => return self.special(name),
            (&Operand::Symbol(symbol, offset), _) => match self.locate(symbol)? {
                Location::Fixed(address) | Location::Shared(address) => address.wrapping_add_signed(offset),
                Location::Frame(start) => {
                    let offset = self.constant(start.wrapping_add_signed(offset), Type::U64);
                    return self.derive("add.u64", &[self.linker.program.frame, offset]);
                }
            },
            (&Operand::Int(value), Type::Pred) => (value != 0).into(),
            (&Operand::Int(value), _) => value as u64,
            (&Operand::F32(value), Type::F64) => f64::from(value).to_bits(),
            (&Operand::F32(value), _) => value.to_bits().into(),
            (&Operand::F64(value), Type::F32) => (value as f32).to_bits().into(),
            (&Operand::F64(value), _) => value.to_bits(),
            _ => return None,
        };
        Some(self.constant(bits, ty))
    }

    /// As [`source`](Self::source), for a row that is read as 32-bit lanes.
    pub fn word(&mut self, operand: &Operand) -> Option<Slot> {
        self.source(operand, Type::B32).filter(|slot| !slot.wide)
    }

    pub fn constant(&mut self, bits: u64, ty: Type) -> Slot {
        self.linker.input(Input::Constant(Extension::of(ty).apply(bits)), ty.size() == 8)
    }

    pub fn destination(&mut self, operand: &Operand) -> Option<Slot> {
        match *operand {
            Operand::Register(register) => Some(self.register(register)),
            Operand::Sink => Some(self.temporary(false)),
            _ => None,
        }
    }

    /// The rows of `d` or `d|p`.
    pub fn destinations(&mut self, operand: &Operand) -> Option<(Slot, Option<Slot>)> {
        match operand {
            Operand::Pair(pair) => Some((self.destination(&pair[0])?, Some(self.destination(&pair[1])?))),
            single => Some((self.destination(single)?, None)),
        }
    }

    pub fn address(&mut self, operand: &Operand, space: Option<Space>) -> Option<Address> {
        let Operand::Address(base, offset) = operand else { return None };
        let (base, start) = match **base {
            Operand::Symbol(symbol, _) => match self.locate(symbol)? {
                Location::Fixed(address) => (self.constant(0, Type::U64), address),
                Location::Shared(address) => (self.constant(0, Type::U64), SHARED + address),
                Location::Frame(start) => (self.linker.program.frame, start),
            },
            _ => (self.source(base, Type::U64)?, 0),
        };
        Some(Address { space, base, offset: start.wrapping_add_signed(*offset) })
    }

    fn locate(&mut self, symbol: Symbol) -> Option<Location> {
        if let Some(span) = self.frame.span(symbol) {
            let start = span.start as u64;
            return Some(if self.function.is_kernel { Location::Fixed(LOCAL + start) } else { Location::Frame(start) });
        }
        match symbol {
            Symbol::Param(index) => Some(Location::Fixed(PARAM + self.function.params[index].offset)),
            Symbol::Function(index) => Some(Location::Fixed(FUNCTION + index as u64)),
            Symbol::Module(index) if self.linker.addresses[index] != 0 => {
                Some(Location::Fixed(self.linker.addresses[index]))
            }
            Symbol::Module(index) => self.shared((None, index), &self.linker.module.variables[index]),
            Symbol::Body(index) => self.shared((Some(self.index), index), &self.body.variables[index]),
            Symbol::Return(_) => None,
        }
    }

    fn shared(&mut self, key: SharedKey, variable: &Variable) -> Option<Location> {
        let is_shared = variable.space == Space::Shared;
        let index = is_shared.then(|| self.shared_index(Some(key), unmangled(&variable.name), variable.size))?;
        (index < address::MAX_SHARED_VARIABLES).then(|| Location::Shared(address::of_shared(index).into()))
    }

    fn shared_index(&mut self, key: Option<SharedKey>, name: &str, size: u64) -> usize {
        let program = &mut self.linker.program;
        *self.linker.shared.entry(key).or_insert_with(|| {
            if size == 0 {
                program.shared[0].name = name.to_owned();
                return 0;
            }
            program.shared_bytes = program.shared_bytes.saturating_add(key.map_or(0, |_| size));
            program.shared.push(SharedVariable { name: name.to_owned(), size });
            program.shared.len() - 1
        })
    }

    /// `%warpid`, which is a warp's number in its block here.
    fn warp_number(&mut self) -> Option<Slot> {
        let mut thread = self.special("%tid.z")?;
        for (size, index) in [("%ntid.y", "%tid.y"), ("%ntid.x", "%tid.x")] {
            let sources = [thread, self.special(size)?, self.special(index)?];
            thread = self.derive("mad.lo.u32", &sources)?;
        }
        let shift = self.constant(LANES.ilog2().into(), Type::U32);
        self.derive("shr.u32", &[thread, shift])
    }

    fn special(&mut self, name: &str) -> Option<Slot> {
        let (name, axis) = name.split_once('.').map_or((name, Some(0)), |(name, axis)| (name, "xyz".find(axis)));
        let input = match (name, axis?) {
            ("%tid", axis) => Input::Thread(axis),
            ("%ntid", axis) => Input::BlockSize(axis),
            ("%ctaid", axis) => Input::Block(axis),
            ("%nctaid", axis) => Input::GridSize(axis),
            ("%smid", _) => Input::Constant(0),
            ("%laneid", _) => Input::Lane,
            ("%warpid", _) => return self.warp_number(),
            ("%nwarpid", _) => Input::Constant(64),
            ("%nsmid", _) => Input::Constant(132),
            ("%lanemask_lt", _) => Input::LaneMask([true, false, false]),
            ("%lanemask_le", _) => Input::LaneMask([true, true, false]),
            ("%lanemask_eq", _) => Input::LaneMask([false, true, false]),
            ("%lanemask_ge", _) => Input::LaneMask([false, true, true]),
            ("%lanemask_gt", _) => Input::LaneMask([false, false, true]),
            ("%dynamic_smem_size", _) => Input::DynamicSharedBytes,
            ("%reserved_smem_offset_1", _) => {
                let index = self.shared_index(None, "shared", RESERVED_SHARED_BYTES);
                Input::Constant(address::of_shared(index).into())
            }
            ("%envreg1", _) => Input::Workspace(32),
            ("%envreg2", _) => Input::Workspace(0),
            ("%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo", _) => {
                let slot = self.temporary(matches!(name, "%clock64" | "%globaltimer"));
                self.emit(Other::Clock(slot));
                return Some(slot);
            }
            _ => return None,
        };
        let slot = self.linker.input(input, false);
        Some(self.linker.read(slot))
    }
}

/// The elements of `{a, b}`, or a lone operand.
pub fn elements(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(items) => items,
        single => std::slice::from_ref(single),
    }
}
