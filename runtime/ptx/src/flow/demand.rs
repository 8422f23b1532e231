//! The bytes of a load that a function goes on to use.
//!
//! The compiler merges neighbouring loads into one aligned load, which may cover bytes that the source never reads: the
//! fourth word after three, or the padding of a struct. Those may lie past the array, or belong to another thread.

use std::ops::Range;

use crate::{Function, Instruction, Operand, Type};

/// For each register of a function, the bits that anything may depend on.
pub struct Demand(Vec<u64>);

impl Demand {
    pub fn of(function: &Function) -> Self {
        let Some(body) = &function.body else { return Self(Vec::new()) };
        let mut demand = Self(vec![0; body.registers.len()]);
        function.returns.iter().filter_map(|result| result.register).for_each(|register| demand.0[register] = u64::MAX);
        let mut selections = Vec::new();
        for instruction in body.instructions.iter().rev() {
            match instruction.opcode() {
                "ld" | "ldu" => instruction.operands.iter().skip(1).for_each(|operand| _ = demand.add(operand, !0)),
                _ if demand.selected(instruction).is_some() => selections.push(instruction),
                _ => instruction.operands.iter().for_each(|operand| _ = demand.add(operand, !0)),
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for instruction in &selections {
                for (operand, bits) in demand.selected(instruction).unwrap_or_default() {
                    changed |= demand.add(operand, bits);
                }
            }
        }
        demand
    }

    /// The runs of bytes that matter, as offsets from the address. `None` unless this is a load with unused bytes. One
    /// that is not used at all is there because the source asks for it, and counts whole.
    pub fn used_bytes(&self, load: &Instruction) -> Option<Vec<Range<u32>>> {
        let ty = load.types().last().filter(|_| matches!(load.opcode(), "ld" | "ldu"))?;
        let results = match load.operands.first()? {
            Operand::Vector(results) => results,
            single => std::slice::from_ref(single),
        };
        let is_used = |result, byte: u32| {
            // The last byte has the sign that a wider register gets.
            let bits = self.bits(result).unbounded_shr(8 * byte);
            ty.size() > 8 || if byte + 1 == ty.size() { bits != 0 } else { bits & 0xff != 0 }
        };
        let used: Vec<bool> =
            results.iter().flat_map(|result| (0..ty.size()).map(move |byte| is_used(result, byte))).collect();
        let (mut runs, mut start) = (Vec::new(), 0);
        for run in used.chunk_by(|a, b| a == b) {
            runs.extend(run[0].then_some(start..start + run.len() as u32));
            start += run.len() as u32;
        }
        (used.contains(&false) && !runs.is_empty()).then_some(runs)
    }

    fn bits(&self, operand: &Operand) -> u64 {
        if let Operand::Register(register) = operand { self.0[*register] } else { 0 }
    }

    /// Says whether that is more than was known.
    fn add(&mut self, operand: &Operand, bits: u64) -> bool {
        match operand {
            Operand::Register(register) | Operand::Not(register) => {
                let before = self.0[*register];
                self.0[*register] |= bits;
                self.0[*register] != before
            }
            Operand::Address(base, _) => self.add(base, !0),
            Operand::Vector(items) | Operand::List(items) => {
                items.iter().filter(|item| self.add(item, bits)).count() > 0
            }
            Operand::Pair(items) => items.iter().filter(|item| self.add(item, bits)).count() > 0,
            _ => false,
        }
    }

    /// For an instruction that only picks or moves bits, those that it needs of each source.
    fn selected<'a>(&self, instruction: &'a Instruction) -> Option<Vec<(&'a Operand, u64)>> {
        let opcode = instruction.opcode();
        matches!(opcode, "st" | "mov" | "cvt" | "and" | "shl" | "shr" | "bfe" | "prmt").then_some(())?;
        let ty = instruction.types().last().filter(|ty| *ty != Type::Pred && ty.size() <= 8)?;
        let (width, all) = (8 * ty.size(), low_bits(8 * ty.size()));
        // The bits of a field that is moved down and extended, whose last may become the sign.
        let field = |result: &Operand, start: u32, len: u32| {
            let (wanted, kept) = (self.bits(result), low_bits(len));
            let sign = if ty.is_signed() && wanted & !kept != 0 { kept ^ kept >> 1 } else { 0 };
            (wanted & kept | sign) << start
        };
        let is_plain = || instruction.modifiers().all(|name| Type::from_name(name).is_some_and(|ty| !ty.is_float()));
        let (source, bits) = match (opcode, &instruction.operands[..]) {
            ("st", [address, value]) => return Some(vec![(address, !0), (value, all)]),
            ("mov", [result @ Operand::Register(_), source @ Operand::Register(_)]) => (source, self.bits(result)),
            ("mov", [Operand::Vector(parts), source @ Operand::Register(_)]) => {
                let len = width.checked_div(parts.len() as u32)?;
                (
                    source,
                    (0..).zip(parts).fold(0, |bits, (at, part)| bits | (self.bits(part) & low_bits(len)) << (at * len)),
                )
            }
            ("cvt", [result, source]) if is_plain() => {
                let len = width.min(8 * instruction.types().next()?.size());
                (source, field(result, 0, len) | if self.bits(result) == 0 { 0 } else { 1 << (len - 1) })
            }
            ("cvt", [_, source]) if !ty.is_float() => (source, all),
            ("and", [result, source, Operand::Int(mask)]) => (source, self.bits(result) & *mask as u64),
            ("shl", [result, source, Operand::Int(count @ 0..64)]) => (source, (self.bits(result) & all) >> count),
            ("shr", [result, source, Operand::Int(count @ 0..64)]) if (*count as u32) < width => {
                (source, field(result, *count as u32, width - *count as u32))
            }
            ("bfe", [result, source, Operand::Int(start @ 0..64), Operand::Int(len @ 1..64)])
                if (start + len) as u32 <= width =>
            {
                (source, field(result, *start as u32, *len as u32))
            }
            ("prmt", [result, low, high, Operand::Int(selector)]) if is_plain() => {
                let wanted = (0..4).filter(|byte| self.bits(result) >> (8 * byte) & 0xff != 0);
                let bits = wanted.fold(0u64, |bits, byte| bits | 0xff << (8 * (selector >> (4 * byte) & 7)));
                return Some(vec![(low, bits & all), (high, bits >> 32)]);
            }
            _ => return None,
        };
        Some(vec![(source, bits)])
    }
}

fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The used bytes of the first instruction, as pairs.
    fn used(code: &str) -> Option<Vec<(u32, u32)>> {
        let module = crate::parse(&format!(".version 8.0 .entry k() {{ .reg .b32 %r<9>; {code} }}")).unwrap();
        let kernel = &module.functions[0];
        let runs = Demand::of(kernel).used_bytes(&kernel.body.as_ref().unwrap().instructions[0])?;
        Some(runs.into_iter().map(|run| (run.start, run.end)).collect())
    }

    #[test]
    fn a_load_counts_as_far_as_it_is_used() {
        let vector = "ld.v4.u32 {%r0, %r1, %r2, %r3}, [0];";
        assert_eq!(used(&format!("{vector} st.v2.u32 [0], {{%r0, %r2}};")), Some(vec![(0, 4), (8, 12)]));
        assert_eq!(used(&format!("{vector} mad.lo.u32 %r4, %r0, %r1, %r2; st.u32 [%r3], %r4;")), None);
        assert_eq!(used(vector), None);
        for (selection, expected) in [
            ("bfe.s32 %r1, %r0, 8, 16;", Some((1, 3))),
            ("shr.u32 %r2, %r0, 16; cvt.s32.s8 %r1, %r2;", Some((2, 3))),
            ("shr.s32 %r2, %r0, 31; and.b32 %r1, %r2, 256;", Some((3, 4))),
            ("prmt.b32 %r1, %r0, 0, 0x7710;", Some((0, 2))),
            ("add.u32 %r1, %r0, 1;", None),
        ] {
            let found = used(&format!("ld.u32 %r0, [0]; {selection} st.u32 [0], %r1;"));
            assert_eq!(found, expected.map(|run| vec![run]), "{selection}");
        }
    }
}
