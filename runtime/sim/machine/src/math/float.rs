//! Arithmetic on floats, halves and pairs of halves.

use inflight_ptx::Type;

use super::soft::{Format, Rounding};
use super::{Formula, ones};
use crate::modifiers::Modifiers;

/// How an instruction treats its operands and its result.
#[derive(Clone, Copy)]
pub struct FloatMode {
    pub format: Format,
    pub rounding: Rounding,
    pub flushes: bool,
    pub saturates: bool,
    pub rectifies: bool,
}

impl FloatMode {
    pub fn take(format: Format, modifiers: &mut Modifiers<'_>) -> Self {
        Self {
            format,
            rounding: modifiers.take(Rounding::from_name).unwrap_or(Rounding::NearestEven),
            flushes: modifiers.flag("ftz"),
            saturates: modifiers.flag("sat"),
            rectifies: modifiers.flag("relu"),
        }
    }

    pub fn operand(self, bits: u64) -> f64 {
        self.format.value(if self.flushes { self.format.flush(bits) } else { bits })
    }

    pub fn result(self, bits: u64) -> u64 {
        let bits = if self.flushes { self.format.flush(bits) } else { bits };
        if !(self.saturates || self.rectifies) {
            return bits;
        }
        match self.format.value(bits) {
            value if value.is_nan() && self.rectifies => bits,
            value if value.is_nan() || value <= 0.0 => 0,
            value if value > 1.0 && self.saturates => self.encode(1.0),
            _ => bits,
        }
    }

    pub fn encode(self, value: f64) -> u64 {
        self.format.encode(value, self.rounding)
    }

    fn fma(self, a: f64, b: f64, c: f64) -> u64 {
        self.format.fma(a, b, c, self.rounding)
    }

    /// Applies `op` to a float, or to each half of a pair.
    fn apply(self, ty: Type, args: [u64; 3], op: impl Fn(Self, [f64; 3]) -> u64) -> u64 {
        let mode = Self { format: self.format.flushing(self.flushes), ..self };
        let element = |shift: u32| self.result(op(mode, args.map(|bits| self.operand(bits >> shift)))) << shift;
        if is_pair(ty) { element(0) | element(16) } else { element(0) }
    }
}

pub fn is_pair(ty: Type) -> bool {
    matches!(ty, Type::F16x2 | Type::Bf16x2)
}

type Op = fn(FloatMode, [f64; 3]) -> u64;

pub fn formula(opcode: &str, ty: Type, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let mode = FloatMode::take(Format::of(ty)?, modifiers);
    let is_approximate = modifiers.flag("approx");
    let is_coarse = is_approximate && mode.flushes && ty == Type::F64;
    let (arity, op): (usize, Op) = match opcode {
        "add" => (2, |mode, [a, b, _]| mode.fma(a, 1.0, b)),
        "sub" => (2, |mode, [a, b, _]| mode.fma(b, -1.0, a)),
        "mul" => (2, |mode, [a, b, _]| mode.format.mul(a, b, mode.rounding)),
        "fma" | "mad" => (3, |mode, [a, b, c]| mode.fma(a, b, c)),
        "div" if is_approximate => (2, |mode, [a, b, _]| mode.encode(a * approximate_reciprocal(b))),
        "div" => {
            modifiers.flag("full");
            (2, |mode, [a, b, _]| mode.format.div(a, b, mode.rounding))
        }
        "rcp" if is_coarse => (1, |_, [a, ..]| coarse(a, f64::recip)),
        "rcp" => (1, |mode, [a, ..]| mode.format.div(1.0, a, mode.rounding)),
        "rsqrt" if is_coarse => (1, |_, [a, ..]| coarse(a, |a| a.sqrt().recip())),
        "rsqrt" => (1, |mode, [a, ..]| mode.encode(a.sqrt().recip())),
        "sqrt" => (1, |mode, [a, ..]| mode.format.sqrt(a, mode.rounding)),
        "sin" => (1, |mode, [a, ..]| mode.encode(a.sin())),
        "cos" => (1, |mode, [a, ..]| mode.encode(a.cos())),
        "tanh" => (1, |mode, [a, ..]| mode.encode(a.tanh())),
        "ex2" => (1, |mode, [a, ..]| mode.encode(a.exp2())),
        "lg2" => (1, |mode, [a, ..]| mode.encode(a.log2())),
        "abs" => (1, |mode, [a, ..]| mode.encode(a.abs())),
        "neg" => (1, |mode, [a, ..]| mode.encode(-a)),
        "min" | "max" => return Some(extremum(opcode == "max", ty, mode, modifiers)),
        "testp" => return test(ty, mode.format, modifiers),
        "copysign" => {
            let sign = mode.format.sign();
            return Some(Formula::new(ty, &[ty; 2], move |[a, b, ..]| a & sign | b & !sign));
        }
        _ => return None,
    };
    Some(Formula::new(ty, &[ty; 3][..arity], move |[a, b, c, _]| mode.apply(ty, [a, b, c], op)))
}

/// The new value of memory after `atom.add`, `atom.min` or `atom.max`.
pub fn atomic(op: &str, ty: Type, flushes: bool) -> Option<impl Fn(u64, u64) -> u64 + use<>> {
    let format = Format::of(ty)?;
    let mode = FloatMode { format, rounding: Rounding::NearestEven, flushes, saturates: false, rectifies: false };
    let op: Op = match op {
        "add" => |mode, [a, b, _]| mode.encode(a + b),
        "min" => |mode, [a, b, _]| mode.encode(pick(false, a, b)),
        "max" => |mode, [a, b, _]| mode.encode(pick(true, a, b)),
        _ => return None,
    };
    Some(move |old, value| mode.apply(ty, [old, value, 0], op))
}

/// `div.approx` multiplies by a reciprocal that is never subnormal.
fn approximate_reciprocal(value: f64) -> f64 {
    let reciprocal = value.recip();
    if reciprocal.abs() < f32::MIN_POSITIVE.into() { 0f64.copysign(value) } else { reciprocal }
}

/// The seeds of the math library's iterations, which read and write only the high word of a double.
fn coarse(value: f64, function: fn(f64) -> f64) -> u64 {
    let result = function(f64::from_bits(value.to_bits() & !ones(32)));
    (if result.is_nan() { ones(63) } else { result.to_bits() }) & !ones(32)
}

/// Prefers a number to a NaN, and puts -0 below +0.
#[inline(always)]
fn pick(larger: bool, a: f64, b: f64) -> f64 {
    if a.is_nan() || (!b.is_nan() && a.total_cmp(&b).is_lt() == larger) { b } else { a }
}

fn extremum(larger: bool, ty: Type, mode: FloatMode, modifiers: &mut Modifiers<'_>) -> Formula {
    let keeps_nan = modifiers.flag("NaN");
    let by_magnitude = modifiers.flag("xorsign") && modifiers.flag("abs");
    let op = move |mode: FloatMode, [a, b, _]: [f64; 3]| {
        mode.encode(if keeps_nan && (a.is_nan() || b.is_nan()) {
            f64::NAN
        } else if by_magnitude {
            pick(larger, a.abs(), b.abs()) * if a.is_sign_negative() == b.is_sign_negative() { 1.0 } else { -1.0 }
        } else {
            pick(larger, a, b)
        })
    };
    Formula::new(ty, &[ty; 2], move |[a, b, ..]| mode.apply(ty, [a, b, 0], op))
}

fn test(ty: Type, format: Format, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let holds = modifiers.take(|name| {
        Some::<fn(f64, bool) -> bool>(match name {
            "finite" => |value, _| value.is_finite(),
            "infinite" => |value, _| value.is_infinite(),
            "number" => |value, _| !value.is_nan(),
            "notanumber" => |value, _| value.is_nan(),
            "normal" => |value, is_subnormal| value.is_finite() && !is_subnormal,
            "subnormal" => |_, is_subnormal| is_subnormal,
            _ => return None,
        })
    })?;
    Some(Formula::new(Type::Pred, &[ty], move |[a, ..]| holds(format.value(a), format.is_subnormal(a)).into()))
}
