//! Inline PTX: its barriers, its accesses to shared memory, and the moves that make their addresses.

use super::mask::{Mask, WARP};
use super::number::{Lanes, Number, Taint};
use super::value::{Pointer, Region, Value};
use super::{Block, Operation};
use crate::builtin_types::Scalar;
use crate::source::Span;
use crate::syntax::Assembly;

/// The operands and the registers of one statement, by name.
struct Registers<'t, 'a>(Vec<(std::borrow::Cow<'t, str>, Value<'a>)>);

impl<'a> Registers<'_, 'a> {
    fn get(&self, operand: &str) -> Value<'a> {
        let (base, offset) = operand.trim_matches(['[', ']', ' ']).split_once('+').unwrap_or((operand, ""));
        let simple = |text: &str| {
            let text = text.trim_matches(['[', ']', ' ']);
            let known = self.0.iter().rfind(|(name, _)| name == text).map(|(_, value)| value.clone());
            known.or_else(|| text.parse().ok().map(Value::integer)).unwrap_or(Value::Unknown)
        };
        match simple(base) {
            Value::Pointer(pointer) if !offset.is_empty() => Value::Pointer(pointer.moved(&simple(offset).number())),
            value => value,
        }
    }
}

impl<'a> Block<'a> {
    pub(super) fn assembly(&mut self, assembly: &'a Assembly, span: Span) {
        let (outputs, inputs) = assembly.operands.split_at(assembly.outputs);
        let mut registers = Registers(Vec::new());
        for (index, input) in (outputs.len()..).zip(inputs) {
            let value = self.value(input);
            self.consume(&value);
            self.footprint.is_exact &= !matches!(value, Value::Pointer(_));
            registers.0.push((format!("%{index}").into(), value));
        }
        let is_input = !registers.0.is_empty()
            && registers
                .0
                .iter()
                .all(|(_, it)| matches!(it, Value::Number(it) if !it.taint.has(Taint::OPAQUE) && it.is_unknown()));
        for instruction in assembly.text.split(';').map(|text| text.trim_start_matches(['{', '}', ' '])) {
            let is_guarded = instruction.starts_with('@');
            let instruction =
                if is_guarded { instruction.split_once(' ').unwrap_or_default().1.trim() } else { instruction };
            let (opcode, operands) = instruction.split_once(' ').unwrap_or((instruction, ""));
            let operands: Vec<_> = operands.split(',').map(str::trim).filter(|operand| !operand.is_empty()).collect();
            match (opcode.split('.').next().unwrap_or_default(), &operands[..]) {
                ("mov", &[target, "%laneid" | "%%laneid"]) => {
                    registers.0.push((target.into(), Value::Number(self.lane())))
                }
                ("mov" | "cvt" | "cvta", &[target, source]) if matches!(registers.get(source), Value::Pointer(_)) => {
                    registers.0.push((target.into(), registers.get(source)));
                }
                _ if is_guarded && opcode.contains("shared") => {
                    self.lose(span, || "inline PTX touches shared memory under a predicate".into());
                    self.shared.blur(None);
                }
                _ => self.instruction(opcode, &operands, &registers, span),
            }
        }
        for (index, output) in outputs.iter().enumerate() {
            let (place, value) = (self.place(output), registers.get(&format!("%{index}")));
            let old = self.peek(&place);
            self.consume(&old);
            let computed = || Value::unknown(&old.ty(), if is_input { Taint::DATA } else { Taint::OPAQUE });
            self.store(&place, if matches!(value, Value::Unknown) { computed() } else { value }, output.span);
        }
    }

    pub(super) fn lane(&self) -> Number {
        Number::new(Lanes::of((0..self.threads).map(|it| (it % WARP) as i64)), Scalar::UNSIGNED, Taint::NONE)
    }

    fn instruction(&mut self, opcode: &str, operands: &[&str], registers: &Registers<'_, 'a>, span: Span) {
        let address = || operands.iter().find(|operand| operand.starts_with('[')).map(|it| registers.get(it).pointer());
        let number = |position: usize| registers.get(operands.get(position)?).known();
        let parts: Vec<_> = opcode.split('.').collect();
        match parts[..] {
            ["bar", "warp", ..] => self.shared.meet(self.active, true),
            ["bar" | "barrier", .., "sync" | "aligned"] if operands.len() == 1 => self.barrier(),
            ["shfl" | "vote" | "match" | "redux" | "mma", ..] => self.shared.meet(self.active, false),
            ["cp", "async", "commit_group"] => self.commit_copies(),
            ["cp", "async", "wait_group" | "wait_all"] => self.finish_copies(number(0).unwrap_or(0).max(0) as usize),
            ["cp", "async", "ca" | "cg", ..] => {
                address().into_iter().for_each(|target| self.start_copy(target.into_bytes(number(2)), span));
            }
            [name @ ("ldmatrix" | "stmatrix"), ..] => {
                let operation = if name == "ldmatrix" { Operation::Read } else { Operation::Write };
                let rows = if parts.contains(&"x4") {
                    32
                } else if parts.contains(&"x2") {
                    16
                } else {
                    8
                };
                address()
                    .into_iter()
                    .for_each(|row| self.warp_access(&row.into_bytes(Some(16)), rows, operation, span));
            }
            [name @ ("ld" | "st" | "atom" | "red"), ..] => {
                let operation = match name {
                    "ld" => Operation::Read,
                    "st" => Operation::Write,
                    _ => Operation::Atomic,
                };
                if let Some(pointer) = address().filter(|it| opcode.contains("shared") || it.region != Region::Unknown)
                {
                    self.access_and_use(&pointer.into_bytes(width(&parts)), operation, span);
                }
            }
            _ if ["bar", "async", "wait", "tcgen05"].iter().any(|part| opcode.contains(part)) => {
                self.lose(span, || format!("`{opcode}` counts as a barrier of the whole block"));
                self.shared.blur(None);
                self.assume_barrier();
            }
            _ => {}
        }
    }

    pub(super) fn access_and_use(&mut self, pointer: &Pointer<'a>, operation: Operation, span: Span) {
        let reads = self.access(pointer, operation, None, span);
        self.use_reads(reads);
    }

    /// A warp acts as one: its first `lanes` each touch what they point to.
    pub(super) fn warp_access(&mut self, pointer: &Pointer<'a>, lanes: usize, operation: Operation, span: Span) {
        let active = self.active;
        self.shared.meet(active, true);
        self.active = active & Mask::of(self.threads, |thread| thread % WARP < lanes);
        self.access_and_use(pointer, operation, span);
        self.active = active;
        self.shared.meet(active, true);
    }
}

/// The bytes of a load or a store, from the parts of its opcode.
fn width(parts: &[&str]) -> Option<i64> {
    let lanes = parts.iter().find_map(|part| part.strip_prefix('v')?.parse().ok()).unwrap_or(1);
    let bits: u16 = parts.last()?.get(1..)?.parse().ok()?;
    Some(i64::from(bits / 8) * i64::from(u8::min(lanes, 8)))
}
