//! Logic, shifts and bit fields.

use inflight_ptx::Type::{self, B32, U32};

use super::{Formula, number, ones, width};
use crate::modifiers::Modifiers;

pub fn formula(opcode: &str, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let ty = modifiers.ty()?;
    let bits = width(ty);
    Some(match opcode {
        "and" => Formula::new(ty, &[ty; 2], |[a, b, ..]| a & b),
        "or" => Formula::new(ty, &[ty; 2], |[a, b, ..]| a | b),
        "xor" => Formula::new(ty, &[ty; 2], |[a, b, ..]| a ^ b),
        "not" => Formula::new(ty, &[ty], |[a, ..]| !a),
        "cnot" => Formula::new(ty, &[ty], |[a, ..]| (a == 0).into()),
        "lop3" => Formula::new(ty, &[ty; 4], look_up),
        "shl" => Formula::new(ty, &[ty, U32], |[a, by, ..]| a.unbounded_shl(by as u32)),
        "shr" => Formula::new(ty, &[ty, U32], move |[a, by, ..]| (number(ty, a) >> by.min(64)) as u64),
        "shf" => {
            let (is_left, limit) = (modifiers.one_of(&["l", "r"])? == "l", limit(modifiers)?);
            Formula::new(B32, &[B32; 3], move |[low, high, by, _]| {
                (high << 32 | low) >> if is_left { 32 - limit(by) } else { limit(by) }
            })
        }
        "popc" => Formula::new(U32, &[ty], |[a, ..]| a.count_ones().into()),
        "clz" => Formula::new(U32, &[ty], move |[a, ..]| (a << (64 - bits)).leading_zeros().min(bits).into()),
        "brev" => Formula::new(ty, &[ty], move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        "bfind" => {
            let as_shift = modifiers.flag("shiftamt");
            Formula::new(U32, &[ty], move |[a, ..]| {
                let place = (if number(ty, a) < 0 { !a } else { a }).checked_ilog2();
                place.map_or(u64::MAX, |place| if as_shift { bits - 1 - place } else { place }.into())
            })
        }
        "bfe" => Formula::new(ty, &[ty, U32, U32], move |[a, start, len, _]| {
            let field = (number(ty, a) >> (start & 0xff).min(64)) as u64;
            extend(field, (len as u32 & 0xff).min(64), ty.is_signed())
        }),
        "bfi" => Formula::new(ty, &[ty, ty, U32, U32], |[field, base, start, len]| {
            let start = start as u32 & 0xff;
            let place = ones(len as u32 & 0xff).unbounded_shl(start);
            base & !place | field.unbounded_shl(start) & place
        }),
        "bmsk" => {
            let limit = limit(modifiers)?;
            Formula::new(B32, &[U32; 2], move |[start, len, ..]| ones(limit(len)) << limit(start))
        }
        "szext" => {
            let limit = limit(modifiers)?;
            Formula::new(ty, &[ty, U32], move |[a, len, ..]| extend(a, limit(len), ty.is_signed()))
        }
        "prmt" => permute(modifiers),
        "fns" => {
            Formula::new(B32, &[B32, U32, Type::S32], |[mask, base, offset, _]| nth_set(mask, base, offset as i64))
        }
        _ => return None,
    })
}

/// How a count of bits is brought into range.
fn limit(modifiers: &mut Modifiers<'_>) -> Option<fn(u64) -> u32> {
    let clamps = modifiers.one_of(&["clamp", "wrap"])? == "clamp";
    Some(if clamps { |count| count.min(32) as u32 } else { |count| count as u32 % 32 })
}

/// Extends the low `len` bits.
fn extend(value: u64, len: u32, signed: bool) -> u64 {
    if signed && len > 0 && value >> (len - 1) & 1 == 1 { value | !ones(len) } else { value & ones(len) }
}

fn look_up([a, b, c, table]: [u64; 4]) -> u64 {
    let literal = |value: u64, is_set: u64| if is_set == 0 { !value } else { value };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| result | literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1))
}

fn permute(modifiers: &mut Modifiers<'_>) -> Formula {
    // Each mode stands for four ordinary selectors.
    let selectors = modifiers.take(|name| match name {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    Formula::new(B32, &[B32; 3], move |[low, high, selector, _]| {
        let selector = selectors.map_or(selector, |selectors| selectors[selector as usize % 4]);
        let bytes = (high << 32 | low).to_le_bytes();
        let pick = |nibble: u64| {
            let byte = bytes[nibble as usize % 8];
            if nibble & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        };
        u32::from_le_bytes([0, 4, 8, 12].map(|shift| pick(selector >> shift))).into()
    })
}

/// The place of the `offset`-th set bit, counting up or down from `base`.
fn nth_set(mask: u64, base: u64, offset: i64) -> u64 {
    let mut set = (0..32).filter(|place| mask >> place & 1 == 1);
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        0 => set.find(|&place| place == base),
        1.. => set.filter(|&place| place >= base).nth(skipped),
        _ => set.rev().filter(|&place| place <= base).nth(skipped),
    };
    found.unwrap_or(u64::MAX)
}
