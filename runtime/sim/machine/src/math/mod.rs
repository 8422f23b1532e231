//! What the instructions that only compute mean.
//!
//! A [`Formula`] defines an instruction for one lane, in all its forms. The common forms also have an entry in
//! [`vector`], which does a whole warp at once.

mod bits;
mod compare;
mod convert;
mod float;
pub mod fragment;
mod integer;
pub mod soft;
pub mod vector;

use inflight_ptx::Type;

use crate::lanes;
use crate::modifiers::Modifiers;
use crate::registers::{Compute, Registers, Slot};
pub use float::atomic as float_atomic;

pub const MAX_ARGS: usize = 4;

/// Arguments, each extended from its type to 64 bits.
type Args = [u64; MAX_ARGS];

/// One lane's result from its arguments.
pub struct Formula {
    pub result: Type,
    pub args: Vec<Type>,
    /// Whether the carry flag is one more argument.
    pub reads_carry: bool,
    /// Whether the second result goes to the carry flag, and not to the `q` of `p|q`.
    pub writes_carry: bool,
    eval: Box<dyn Fn(Args) -> (u64, bool) + Send + Sync>,
}

impl Formula {
    /// The meaning of `opcode`, if it only computes.
    pub fn of(opcode: &str, modifiers: &mut Modifiers<'_>) -> Option<Self> {
        match opcode {
            "cvt" => convert::formula(modifiers),
            "setp" | "set" | "selp" | "slct" => compare::formula(opcode, modifiers),
            "and" | "or" | "xor" | "not" | "cnot" | "lop3" | "shl" | "shr" | "shf" | "popc" | "clz" | "bfind"
            | "brev" | "bfe" | "bfi" | "bmsk" | "szext" | "prmt" | "fns" => bits::formula(opcode, modifiers),
            _ => match modifiers.ty() {
                Some(ty) if ty.is_float() => float::formula(opcode, ty, modifiers),
                Some(ty) => integer::formula(opcode, ty, modifiers),
                None => integer::packed(opcode, modifiers),
            },
        }
    }

    pub fn new(result: Type, args: &[Type], eval: impl Fn(Args) -> u64 + Send + Sync + 'static) -> Self {
        Self::with_flag(result, args, move |args| (eval(args), false))
    }

    /// Joins `count` parts, of which the first is the lowest.
    pub fn pack(whole: Type, part: Type, count: usize) -> Self {
        Self::new(whole, &vec![part; count], move |args| {
            args.iter().rfold(0, |high, low| high.unbounded_shl(width(part)) | low)
        })
    }

    fn with_flag(result: Type, args: &[Type], eval: impl Fn(Args) -> (u64, bool) + Send + Sync + 'static) -> Self {
        Self { result, args: args.to_vec(), reads_carry: false, writes_carry: false, eval: Box::new(eval) }
    }

    /// Applies the formula to one lane after another.
    pub fn compile(self, result: Slot, flag: Option<Slot>, sources: &[Slot]) -> Compute {
        let types = self.args.iter().copied().chain([Type::Pred]);
        let sources: Vec<_> = sources.iter().copied().zip(types.map(Extension::of)).collect();
        let (eval, extension) = (self.eval, Extension::of(self.result));
        Compute::by_lane(move |registers: &mut Registers, mask| {
            registers.each_warp(|registers| {
                for lane in lanes::each(mask) {
                    let mut args = [0; MAX_ARGS];
                    for (arg, &(slot, extension)) in args.iter_mut().zip(&sources) {
                        *arg = extension.apply(registers.get(slot, lane));
                    }
                    let (value, second) = eval(args);
                    registers.set(result, lane, extension.apply(value));
                    if let Some(flag) = flag {
                        registers.set(flag, lane, second.into());
                    }
                }
            });
        })
    }
}

/// Cuts a value down to a type, and extends it to 64 bits again.
#[derive(Clone, Copy)]
pub struct Extension {
    spare: u32,
    signed: bool,
}

impl Extension {
    pub fn of(ty: Type) -> Self {
        Self { spare: 64 - width(ty).min(64), signed: ty.is_signed() }
    }

    #[inline(always)]
    pub fn apply(self, bits: u64) -> u64 {
        let high = bits << self.spare;
        if self.signed { (high as i64 >> self.spare) as u64 } else { high >> self.spare }
    }
}

/// In bits.
pub fn width(ty: Type) -> u32 {
    if ty == Type::Pred { 1 } else { ty.size() * 8 }
}

/// The integer that the low bits of `bits` are as a `ty`.
pub fn number(ty: Type, bits: u64) -> i128 {
    let bits = Extension::of(ty).apply(bits);
    if ty.is_signed() { (bits as i64).into() } else { bits.into() }
}

/// The nearest integer that a `ty` can hold.
fn saturate(ty: Type, value: i128) -> u64 {
    let magnitude = 1i128 << (width(ty) - u32::from(ty.is_signed()));
    value.clamp(if ty.is_signed() { -magnitude } else { 0 }, magnitude - 1) as u64
}

/// The low `count` bits.
fn ones(count: u32) -> u64 {
    1u64.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}
