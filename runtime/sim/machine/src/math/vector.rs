//! The common instructions again, as loops over a whole warp that the compiler turns into vector code.

use crate::registers::{Compute, Lane, Slot};
use crate::simd;

/// The operands of one instruction.
struct Operands<'a> {
    result: Slot,
    sources: &'a [Slot],
}

/// The instruction called `name`, if it is a common one and its registers are no wider than its types. The forms of
/// `mov` that join and split a register go by the names `pack` and `unpack`.
pub fn compile(name: &str, result: Slot, sources: &[Slot]) -> Option<Compute> {
    let operands = Operands { result, sources };
    match name.split_once('.')? {
        ("mov", _) if result.wide => operands.unary(|a: u64| a),
        ("mov", _) => operands.unary(|a: u32| a),
        ("pack2", "b64") => operands.binary(|low: u32, high: u32| u64::from(high) << 32 | u64::from(low)),
        ("pack2", "b32") => operands.binary(|low: u32, high: u32| high << 16 | low & 0xffff),
        ("unpack", "b64") => operands.binary(|whole: u64, shift: u32| whole.unbounded_shr(shift) as u32),
        ("unpack", "b32") => operands.binary(u32::unbounded_shr),
        ("selp", _) if result.wide => operands.ternary(|a: u64, b: u64, c: u32| if c == 0 { b } else { a }),
        ("selp", _) => operands.ternary(|a: u32, b: u32, c: u32| if c == 0 { b } else { a }),
        ("setp", form) => comparison(form, &operands),
        ("cvt", form) => conversion(form, &operands),
        _ => match name.rsplit_once('.')? {
            (op, "f32") => single(op.strip_suffix(".rn").unwrap_or(op), &operands),
            (op, "f64") => double(op.strip_suffix(".rn").unwrap_or(op), &operands),
            (op, ty @ ("b32" | "u32" | "s32")) => word(op, ty == "s32", &operands),
            (op, ty @ ("b64" | "u64" | "s64")) => long(op, ty == "s64", &operands),
            (op @ ("and" | "or" | "xor"), "pred" | "b16") | (op @ ("add" | "sub" | "mul.lo"), "s16" | "u16") => {
                word(op, false, &operands)
            }
            ("not", "pred") => operands.unary(|a: u32| a ^ 1),
            _ => None,
        },
    }
}

fn word(op: &str, signed: bool, operands: &Operands<'_>) -> Option<Compute> {
    match (op, signed) {
        ("add", _) => operands.binary(u32::wrapping_add),
        ("sub", _) => operands.binary(u32::wrapping_sub),
        ("neg", _) => operands.unary(u32::wrapping_neg),
        ("abs", _) => operands.unary(i32::wrapping_abs),
        ("mul.lo", _) => operands.binary(u32::wrapping_mul),
        ("mad.lo", _) => operands.ternary(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c)),
        ("mul.wide", true) => operands.binary(|a: i32, b: i32| i64::from(a) * i64::from(b)),
        ("mul.wide", false) => operands.binary(|a: u32, b: u32| u64::from(a) * u64::from(b)),
        ("mad.wide", true) => operands.ternary(|a: i32, b: i32, c: i64| c.wrapping_add(i64::from(a) * i64::from(b))),
        ("mad.wide", false) => operands.ternary(|a: u32, b: u32, c: u64| c.wrapping_add(u64::from(a) * u64::from(b))),
        ("mul.hi", true) => operands.binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        ("mul.hi", false) => operands.binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        ("div", true) => operands.binary(|a: i32, b: i32| if b == 0 { -1 } else { quotient(a, b) as i32 }),
        ("div", false) => operands.binary(|a: u32, b: u32| if b == 0 { u32::MAX } else { quotient(a, b) }),
        ("rem", true) => operands
            .binary(|a: i32, b: i32| if b == 0 { -1 } else { a.wrapping_sub(b.wrapping_mul(quotient(a, b) as i32)) }),
        ("rem", false) => operands.binary(|a: u32, b: u32| if b == 0 { u32::MAX } else { a - b * quotient(a, b) }),
        ("min", true) => operands.binary(i32::min),
        ("min", false) => operands.binary(u32::min),
        ("max", true) => operands.binary(i32::max),
        ("max", false) => operands.binary(u32::max),
        ("and", _) => operands.binary(|a: u32, b: u32| a & b),
        ("or", _) => operands.binary(|a: u32, b: u32| a | b),
        ("xor", _) => operands.binary(|a: u32, b: u32| a ^ b),
        ("not", _) => operands.unary(|a: u32| !a),
        ("shl", _) => operands.binary(u32::unbounded_shl),
        ("shr", true) => operands.binary(i32::unbounded_shr),
        ("shr", false) => operands.binary(u32::unbounded_shr),
        _ => None,
    }
}

/// Processors divide several doubles at once, but no integers. For 32 bits, rounding never reaches the next integer.
#[inline(always)]
fn quotient<T: Into<f64>>(a: T, b: T) -> u32 {
    /// Added to a smaller integer, this leaves that in the low bits.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    ((a.into() / b.into()).trunc() + SHIFTER).to_bits() as u32
}

fn long(op: &str, signed: bool, operands: &Operands<'_>) -> Option<Compute> {
    match (op, signed) {
        ("add", _) => operands.binary(u64::wrapping_add),
        ("sub", _) => operands.binary(u64::wrapping_sub),
        ("mul.lo", _) => operands.binary(u64::wrapping_mul),
        ("mad.lo", _) => operands.ternary(|a: u64, b: u64, c: u64| a.wrapping_mul(b).wrapping_add(c)),
        ("div", true) => operands.binary(|a: i64, b: i64| if b == 0 { -1 } else { a.wrapping_div(b) }),
        ("div", false) => operands.binary(|a: u64, b: u64| a.checked_div(b).unwrap_or(u64::MAX)),
        ("rem", true) => operands.binary(|a: i64, b: i64| if b == 0 { -1 } else { a.wrapping_rem(b) }),
        ("rem", false) => operands.binary(|a: u64, b: u64| a.checked_rem(b).unwrap_or(u64::MAX)),
        ("and", _) => operands.binary(|a: u64, b: u64| a & b),
        ("or", _) => operands.binary(|a: u64, b: u64| a | b),
        ("xor", _) => operands.binary(|a: u64, b: u64| a ^ b),
        ("shl", _) => operands.binary(u64::unbounded_shl),
        ("shr", true) => operands.binary(i64::unbounded_shr),
        ("shr", false) => operands.binary(u64::unbounded_shr),
        _ => None,
    }
}

/// A GPU has one NaN for all results in single precision.
#[inline(always)]
fn canonical(value: f32) -> u32 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }
}

/// Rounds toward minus infinity, which `expf` needs. In doubles the product is exact, and so is the error of the sum.
#[inline(always)]
fn fma_down(a: f32, b: f32, c: f32) -> f32 {
    // Rounding the negated sum up gives an exact zero the right sign.
    let (product, addend) = (-f64::from(a) * f64::from(b), -f64::from(c));
    let sum = product + addend;
    let error = (product - (sum - (sum - product))) + (addend - (sum - product));
    let nearest = sum as f32;
    let is_below = f64::from(nearest) < sum || (f64::from(nearest) == sum && error > 0.0);
    -if is_below { nearest.next_up() } else { nearest }
}

fn single(op: &str, operands: &Operands<'_>) -> Option<Compute> {
    match op {
        "add" => operands.binary(|a: f32, b: f32| canonical(a + b)),
        "sub" => operands.binary(|a: f32, b: f32| canonical(a - b)),
        "mul" => operands.binary(|a: f32, b: f32| canonical(a * b)),
        "div" => operands.binary(|a: f32, b: f32| canonical(a / b)),
        "fma" => operands.ternary(|a: f32, b: f32, c: f32| canonical(a.mul_add(b, c))),
        "fma.rm" => operands.ternary(|a: f32, b: f32, c: f32| canonical(fma_down(a, b, c))),
        "ex2.approx.ftz" => operands.unary(|a: f32| if a < -126.0 { 0 } else { canonical(a.exp2()) }),
        "rcp" => operands.unary(|a: f32| canonical(a.recip())),
        "sqrt" => operands.unary(|a: f32| canonical(a.sqrt())),
        "abs" => operands.unary(|a: f32| canonical(a.abs())),
        "neg" => operands.unary(|a: f32| canonical(-a)),
        // Equal operands may be zeros of either sign.
        "min" => operands.binary(|a: f32, b: f32| if a == b { a.to_bits() | b.to_bits() } else { canonical(a.min(b)) }),
        "max" => operands.binary(|a: f32, b: f32| if a == b { a.to_bits() & b.to_bits() } else { canonical(a.max(b)) }),
        _ => None,
    }
}

fn double(op: &str, operands: &Operands<'_>) -> Option<Compute> {
    match op {
        "add" => operands.binary(|a: f64, b: f64| a + b),
        "sub" => operands.binary(|a: f64, b: f64| a - b),
        "mul" => operands.binary(|a: f64, b: f64| a * b),
        "div" => operands.binary(|a: f64, b: f64| a / b),
        "fma" => operands.ternary(f64::mul_add),
        "rcp" => operands.unary(f64::recip),
        "sqrt" => operands.unary(f64::sqrt),
        "abs" => operands.unary(f64::abs),
        "neg" => operands.unary(|a: f64| -a),
        _ => None,
    }
}

fn conversion(form: &str, operands: &Operands<'_>) -> Option<Compute> {
    match form {
        "s64.s32" | "u64.s32" => operands.unary(|a: i32| i64::from(a)),
        "u64.u32" | "s64.u32" => operands.unary(|a: u32| u64::from(a)),
        "u32.u64" | "s32.s64" => operands.unary(|a: u64| a as u32),
        "u32.u16" | "u16.u32" => operands.unary(|a: u32| a & 0xffff),
        "f64.f32" => operands.unary(|a: f32| f64::from(a)),
        "rn.f32.f64" => operands.unary(|a: f64| a as f32),
        "rn.f32.s32" => operands.unary(|a: i32| a as f32),
        "rn.f32.u32" => operands.unary(|a: u32| a as f32),
        "rn.f64.s32" => operands.unary(|a: i32| f64::from(a)),
        "sat.f32.f32" => operands.unary(|a: f32| if a > 0.0 { a.min(1.0) } else { 0.0 }),
        "rni.s32.f32" => operands.unary(|a: f32| a.round_ties_even() as i32),
        "rzi.s32.f32" => operands.unary(|a: f32| a as i32),
        _ => None,
    }
}

fn comparison(form: &str, operands: &Operands<'_>) -> Option<Compute> {
    let (relation, connective, ty) = match form.split('.').collect::<Vec<_>>()[..] {
        [relation, ty] => (relation, None, ty),
        [relation, connective @ ("and" | "or"), ty] => (relation, Some(connective), ty),
        _ => return None,
    };
    match (relation, ty) {
        ("eq" | "ne", "s32" | "b32") | (_, "u32") => ordered::<u32>(relation, connective, operands),
        ("eq" | "ne", "s64" | "b64") | (_, "u64") => ordered::<u64>(relation, connective, operands),
        (_, "s32") => ordered::<i32>(relation, connective, operands),
        (_, "s64") => ordered::<i64>(relation, connective, operands),
        ("ne", _) => None,
        (_, "f32") => ordered::<f32>(relation, connective, operands),
        (_, "f64") => ordered::<f64>(relation, connective, operands),
        _ => None,
    }
}

/// Every relation is `==`, `<` or `<=`, perhaps with its operands swapped or its result inverted.
fn ordered<T: Lane + PartialOrd>(relation: &str, connective: Option<&str>, operands: &Operands<'_>) -> Option<Compute> {
    let (&[a, b], rest) = operands.sources.split_first_chunk()?;
    let [a, b] = if matches!(relation, "gt" | "ge" | "ltu" | "leu") { [b, a] } else { [a, b] };
    let operands = Operands { sources: &[a, b, rest.first().copied().unwrap_or(operands.result)], ..*operands };
    let [inverted, is_or, is_not_and] =
        [relation == "ne" || relation.ends_with('u'), connective == Some("or"), connective != Some("and")]
            .map(u32::from);
    let combine = move |holds: bool, c: u32| (u32::from(holds) ^ inverted) & (c | is_not_and) | c & is_or;
    match relation {
        "eq" | "ne" | "neu" => operands.ternary(move |a: T, b: T, c| combine(a == b, c)),
        "lt" | "gt" | "geu" | "leu" => operands.ternary(move |a: T, b: T, c| combine(a < b, c)),
        "le" | "ge" | "gtu" | "ltu" => operands.ternary(move |a: T, b: T, c| combine(a <= b, c)),
        _ => None,
    }
}

impl Operands<'_> {
    fn unary<A: Lane, R: Lane>(&self, op: impl Fn(A) -> R + Send + Sync + 'static) -> Option<Compute> {
        let &[a] = self.sources else { return None };
        Operands { sources: &[a; 3], ..*self }.ternary(move |a: A, _: A, _: A| op(a))
    }

    fn binary<A: Lane, B: Lane, R: Lane>(&self, op: impl Fn(A, B) -> R + Send + Sync + 'static) -> Option<Compute> {
        let &[a, b] = self.sources else { return None };
        Operands { sources: &[a, b, b], ..*self }.ternary(move |a: A, b: B, _: B| op(a, b))
    }

    fn ternary<A: Lane, B: Lane, C: Lane, R: Lane>(
        &self,
        op: impl Fn(A, B, C) -> R + Send + Sync + 'static,
    ) -> Option<Compute> {
        let (result, &[a, b, c]) = (self.result, self.sources) else { return None };
        let fits = [a, b, c, result].map(|slot| slot.wide) == [A::WIDE, B::WIDE, C::WIDE, R::WIDE];
        let work = simd::boxed(
            #[inline(always)]
            move |registers, mask| registers.map_whole([result, a, b, c], mask, &op),
        );
        Some(Compute::whole(result, work.filter(|_| fits)?))
    }
}
