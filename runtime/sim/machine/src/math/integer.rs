//! Integer arithmetic, done on `i128`s, which hold every type's values.

use inflight_ptx::Type;

use super::{Formula, number, ones, saturate, width};
use crate::modifiers::Modifiers;

pub fn formula(opcode: &str, ty: Type, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let (arity, op): (usize, fn([i128; 3]) -> i128) = match opcode {
        "add" | "addc" | "sub" | "subc" => return Some(sum(opcode, ty, modifiers)),
        "mul" | "mad" | "madc" | "mul24" | "mad24" => return product(opcode, ty, modifiers),
        "vabsdiff2" | "vabsdiff4" => return distances(if opcode == "vabsdiff2" { 16 } else { 8 }, ty, modifiers),
        "dp4a" | "dp2a" => return dot(opcode, ty, modifiers),
        // PTX leaves a division by zero open, and a GPU does not trap.
        "div" => (2, |[a, b, _]| a.checked_div(b).unwrap_or(-1)),
        "rem" => (2, |[a, b, _]| a.checked_rem(b).unwrap_or(-1)),
        "abs" => (1, |[a, ..]| a.abs()),
        "neg" => (1, |[a, ..]| -a),
        "min" if modifiers.flag("relu") => (2, |[a, b, _]| a.min(b).max(0)),
        "max" if modifiers.flag("relu") => (2, |[a, b, _]| a.max(b).max(0)),
        "min" => (2, |[a, b, _]| a.min(b)),
        "max" => (2, |[a, b, _]| a.max(b)),
        "sad" => (3, |[a, b, c]| (a - b).abs() + c),
        _ => return None,
    };
    Some(Formula::new(ty, &[ty; 3][..arity], move |[a, b, c, _]| op([a, b, c].map(|bits| number(ty, bits))) as u64))
}

/// The forms on two 16-bit integers in one register.
pub fn packed(opcode: &str, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let ty = if modifiers.one_of(&["s16x2", "u16x2"])? == "s16x2" { Type::S16 } else { Type::U16 };
    let half = formula(opcode, ty, modifiers)?;
    Some(Formula::new(Type::B32, &[Type::B32; 2], move |args| {
        let element = |shift: u32| ((half.eval)(args.map(|bits| bits >> shift)).0 & 0xffff) << shift;
        element(0) | element(16)
    }))
}

fn sum(opcode: &str, ty: Type, modifiers: &mut Modifiers<'_>) -> Formula {
    let sign = if opcode.starts_with("sub") { -1 } else { 1 };
    if modifiers.flag("sat") {
        return Formula::new(ty, &[ty; 2], move |[a, b, ..]| saturate(ty, number(ty, a) + sign * number(ty, b)));
    }
    let formula = Formula::with_flag(ty, &[ty; 2], move |[a, b, carry, _]| carrying(ty, a, sign, b, carry));
    Formula { reads_carry: opcode.ends_with('c'), writes_carry: modifiers.flag("cc"), ..formula }
}

/// `a + sign * (b + carry)` without signs, and whether that carries or borrows.
fn carrying(ty: Type, a: u64, sign: i128, b: u64, carry: u64) -> (u64, bool) {
    let [a, b] = [a, b].map(|bits| i128::from(bits & ones(width(ty))));
    let sum = a + sign * (b + i128::from(carry));
    (sum as u64, sum >> width(ty) != 0)
}

fn product(opcode: &str, ty: Type, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let is_short = opcode.ends_with("24");
    let (result, shift) = match (modifiers.one_of(&["lo", "hi", "wide"])?, ty) {
        ("lo", _) => (ty, 0),
        ("hi", _) => (ty, if is_short { 16 } else { width(ty) }),
        (_, Type::U16) => (Type::U32, 0),
        (_, Type::S16) => (Type::S32, 0),
        (_, Type::U32) => (Type::U64, 0),
        (_, Type::S32) => (Type::S64, 0),
        _ => return None,
    };
    let factor = move |bits: u64| if is_short { number(ty, bits << 8) >> 8 } else { number(ty, bits) };
    let product = move |a, b| (factor(a).wrapping_mul(factor(b)) >> shift) as u64;
    if opcode.starts_with("mul") {
        return Some(Formula::new(result, &[ty; 2], move |[a, b, ..]| product(a, b)));
    }
    let args = [ty, ty, result];
    if modifiers.flag("sat") {
        let eval = move |[a, b, c, _]: [u64; 4]| saturate(ty, number(ty, product(a, b)) + number(ty, c));
        return Some(Formula::new(result, &args, eval));
    }
    let formula =
        Formula::with_flag(result, &args, move |[a, b, c, carry]| carrying(result, product(a, b), 1, c, carry));
    Some(Formula { reads_carry: opcode == "madc", writes_carry: modifiers.flag("cc"), ..formula })
}

fn dot(opcode: &str, a_type: Type, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let b_type = modifiers.ty()?;
    let (count, skipped) =
        if opcode == "dp4a" { (4, 0) } else { (2, 2 * u32::from(modifiers.one_of(&["lo", "hi"])? == "hi")) };

    (a_type.size() == 4 && b_type.size() == 4).then(|| {
        Formula::new(Type::B32, &[Type::B32; 3], move |[a, b, c, _]| {
            let terms = (0..count).map(|at| element(a_type, a, at, 32 / count) * element(b_type, b, at + skipped, 8));
            (terms.sum::<i128>() + i128::from(c)) as u64
        })
    })
}

/// The differences of the `len`-bit elements of two words, side by side or added to a third.
fn distances(len: u32, result: Type, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let (a_type, b_type, adds) = (modifiers.ty()?, modifiers.ty()?, modifiers.flag("add"));
    Some(Formula::new(result, &[Type::B32; 3], move |[a, b, c, _]| {
        let distance = |at| element(a_type, a, at, len).abs_diff(element(b_type, b, at, len)) as u64;
        let terms = (0..32 / len).map(|at| if adds { distance(at) } else { (distance(at) & ones(len)) << (at * len) });
        terms.sum::<u64>() + if adds { c } else { 0 }
    }))
}

/// The `index`-th integer of `len` bits in a word, with the sign of `ty`.
fn element(ty: Type, word: u64, index: u32, len: u32) -> i128 {
    number(ty, word << (32 - len * (index + 1))) >> (32 - len)
}
