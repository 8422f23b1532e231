//! IEEE 754 arithmetic in any format and rounding mode, which the processor only offers through global state.
//!
//! An `f64` holds a value of any of the formats exactly, so operands are `f64`s. Results are worked out on integers and
//! rounded once.

use inflight_ptx::Type;

use super::ones;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "rn" => Self::NearestEven,
            "rna" => Self::NearestAway,
            "rz" => Self::Zero,
            "rm" => Self::Down,
            "rp" => Self::Up,
            _ => return None,
        })
    }

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    fn is_toward_zero(self, negative: bool) -> bool {
        self == Self::Zero || self == if negative { Self::Up } else { Self::Down }
    }
}

/// A binary format, by the widths of its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent: u32,
    fraction: u32,
    /// Whether results that are too small to be normal become zeros.
    flushes: bool,
}

impl Format {
    /// Alone among the formats it has no infinity, and uses the highest exponent for numbers too.
    pub const E4M3: Self = Self::new(4, 3);
    pub const E5M2: Self = Self::new(5, 2);
    pub const F16: Self = Self::new(5, 10);
    pub const BF16: Self = Self::new(8, 7);
    pub const TF32: Self = Self::new(8, 10);
    pub const F32: Self = Self::new(8, 23);
    pub const F64: Self = Self::new(11, 52);

    const fn new(exponent: u32, fraction: u32) -> Self {
        Self { exponent, fraction, flushes: false }
    }

    /// The same format for an instruction with `.ftz`, if `flushes`. Doubles keep their subnormal results.
    pub(crate) fn flushing(self, flushes: bool) -> Self {
        Self { flushes: flushes && self != Self::F64, ..self }
    }

    /// The format of a float, or of each half of a pair.
    pub fn of(ty: Type) -> Option<Self> {
        Some(match ty {
            Type::F16 | Type::F16x2 => Self::F16,
            Type::Bf16 | Type::Bf16x2 => Self::BF16,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            _ => return None,
        })
    }

    pub fn width(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    pub fn sign(self) -> u64 {
        1 << (self.width() - 1)
    }

    /// The NaN that a GPU makes.
    pub fn nan(self) -> u64 {
        if self == Self::F64 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    /// The magnitude that follows the largest number.
    fn infinity(self) -> u64 {
        if self == Self::E4M3 { self.nan() } else { ones(self.exponent) << self.fraction }
    }

    /// The exponent of the lowest bit of a subnormal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1)) - self.fraction as i32
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.fraction).contains(&(bits & (self.sign() - 1)))
    }

    /// Turns a subnormal number into a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// Turns a magnitude beyond the largest number into that number.
    pub fn finite(self, bits: u64) -> u64 {
        bits & self.sign() | (bits & (self.sign() - 1)).min(self.infinity() - 1)
    }

    /// The value of the low bits of `bits`.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        if self == Self::F64 {
            return f64::from_bits(bits);
        }
        let magnitude = bits & (self.sign() - 1);
        let value = if magnitude < self.infinity() {
            let (mantissa, exponent) = self.split(magnitude);
            mantissa as f64 * f64::from_bits(((exponent + 1023) as u64) << 52)
        } else if magnitude == self.infinity() && self != Self::E4M3 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    fn split(self, magnitude: u64) -> (u64, i32) {
        let above_least = (magnitude >> self.fraction).saturating_sub(1);
        (magnitude - (above_least << self.fraction), above_least as i32 + self.least_exponent())
    }

    /// The bits of `value` in this format.
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        if value.is_finite() {
            self.round(Exact::of(value), rounding)
        } else if self == Self::F64 {
            value.to_bits()
        } else if value.is_nan() {
            self.nan()
        } else {
            self.infinity() | if value < 0.0 { self.sign() } else { 0 }
        }
    }

    pub fn encode_integer(self, value: i128, rounding: Rounding) -> u64 {
        self.round(Exact { negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 }, rounding)
    }

    /// `a * b + c`.
    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.encode(a.mul_add(b, c), rounding);
        }
        self.round(Exact::of(a).times(Exact::of(b)).plus(Exact::of(c), rounding), rounding)
    }

    pub fn mul(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) {
            return self.encode(a * b, rounding);
        }
        self.round(Exact::of(a).times(Exact::of(b)), rounding)
    }

    pub fn div(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) || a == 0.0 || b == 0.0 {
            return self.encode(a / b, rounding);
        }
        let (a, b) = (Exact::of(a).normalized(), Exact::of(b));
        let mantissa = (a.mantissa / b.mantissa) | u128::from(a.mantissa % b.mantissa != 0);
        self.round(Exact { negative: a.negative != b.negative, mantissa, exponent: a.exponent - b.exponent }, rounding)
    }

    pub fn sqrt(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.encode(a.sqrt(), rounding);
        }
        let a = Exact::of(a).normalized();
        let square = a.mantissa << (a.exponent & 1);
        let root = square.isqrt();
        let mantissa = root | u128::from(root * root != square);
        self.round(Exact { negative: false, mantissa, exponent: a.exponent >> 1 }, rounding)
    }

    fn round(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign() } else { 0 };
        if value.mantissa == 0 {
            return sign;
        }
        let value = value.normalized();
        let last_place = value.exponent + (Exact::TOP - self.fraction) as i32;
        let last_place = if self.flushes { last_place } else { last_place.max(self.least_exponent()) };
        // Two bits stay below the last place: the half, and whether there is anything less.
        let kept = shift_sticky(value.mantissa, (last_place - value.exponent - 2) as u32) as u64;
        let (mantissa, rest) = (kept >> 2, kept & 3);
        let up = match rounding {
            Rounding::NearestEven => rest + (mantissa & 1) > 2,
            Rounding::NearestAway => rest >= 2,
            _ => rest != 0 && !rounding.is_toward_zero(value.negative),
        };
        let rounded = mantissa + u64::from(up);
        if last_place < self.least_exponent() {
            // A GPU flushes what is below the least normal number after rounding it to full precision.
            let is_normal = last_place + 1 == self.least_exponent() && rounded == 2 << self.fraction;
            return sign | u64::from(is_normal) << self.fraction;
        }
        // The leading bit, and any carry, add to the exponent's field.
        let field = ((last_place - self.least_exponent()) as u64).min(ones(self.exponent));
        let limit = self.infinity() - u64::from(rounding.is_toward_zero(value.negative));
        sign | ((field << self.fraction) + rounded).min(limit)
    }
}

/// `mantissa * 2^exponent`. Where bits were lost, the lowest one is set, which is all that rounding needs of them.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    mantissa: u128,
    exponent: i32,
}

impl Exact {
    /// The place of a normalized mantissa's leading bit, which leaves room for a sum.
    const TOP: u32 = 125;

    fn of(value: f64) -> Self {
        let (mantissa, exponent) = Format::F64.split(value.abs().to_bits());
        Self { negative: value.is_sign_negative(), mantissa: mantissa.into(), exponent }
    }

    /// The mantissa must not be zero.
    fn normalized(self) -> Self {
        let excess = self.mantissa.ilog2() as i32 - Self::TOP as i32;
        let mantissa = if excess > 0 { shift_sticky(self.mantissa, excess as u32) } else { self.mantissa << -excess };
        Self { mantissa, exponent: self.exponent + excess, ..self }
    }

    fn times(self, other: Self) -> Self {
        let (mantissa, exponent) = (self.mantissa * other.mantissa, self.exponent + other.exponent);
        Self { negative: self.negative != other.negative, mantissa, exponent }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let sum = match (self.mantissa, other.mantissa) {
            (0, _) => other,
            (_, 0) => self,
            _ => {
                let (a, b) = (self.normalized(), other.normalized());
                let (large, small) = if (a.exponent, a.mantissa) >= (b.exponent, b.mantissa) { (a, b) } else { (b, a) };
                let aligned = shift_sticky(small.mantissa, (large.exponent - small.exponent) as u32);
                let mantissa =
                    if a.negative == b.negative { large.mantissa + aligned } else { large.mantissa - aligned };
                Self { mantissa, ..large }
            }
        };
        let cancels = sum.mantissa == 0 && self.negative != other.negative;
        Self { negative: if cancels { rounding == Rounding::Down } else { sum.negative }, ..sum }
    }
}

fn shift_sticky(value: u128, by: u32) -> u128 {
    let by = by.min(127);
    value >> by | u128::from(value & ((1 << by) - 1) != 0)
}
