//! Decodes as much of an instruction as says where pointers go. From Volta on, each has 128 bits.

use std::ops::Range;

use super::HOPPER_PARAMS;
use crate::Direction;

/// The registers of a thread, and then the uniform ones of its warp.
pub const REGISTERS: usize = 512;
const UNIFORM: u16 = 256;

/// The predicate that always holds, and the register that is always zero.
pub const ALWAYS: u8 = 7;
const ZERO: u16 = 255;

#[derive(Clone, Copy, PartialEq)]
pub enum SourceOperand {
    Register(u16),
    /// Four bytes at this offset of the parameters.
    Param(u16),
    Other,
}

pub struct Instruction {
    pub guard: u8,
    /// The registers that it writes.
    pub written: Range<u16>,
    pub effect: Effect,
}

pub enum Effect {
    /// No pointer gets into the written registers.
    Plain,
    /// The last written register is one of these, or one of them plus an offset.
    Carry([SourceOperand; 3]),
    /// The written registers get consecutive words of the parameters, from this offset on.
    LoadParams(u16),
    /// With the upper halves of a uniform base and of the thread's own address.
    Access(Direction, [SourceOperand; 2]),
    Branch {
        target: usize,
        may_fall_through: bool,
    },
    /// Through a table.
    IndirectBranch,
    End,
}

struct Fields {
    bits: u128,
    /// Where the parameters start in the constant bank.
    params: u16,
}

impl Fields {
    fn get(&self, bits: Range<u32>) -> u16 {
        (self.bits >> bits.start) as u16 & ((1u32 << bits.len()) - 1) as u16
    }

    fn register(&self, start: u32, bank: u16) -> SourceOperand {
        match self.get(start..start + 8) {
            ZERO => SourceOperand::Other,
            number => SourceOperand::Register(bank + number),
        }
    }

    fn constant(&self, offset: u16) -> SourceOperand {
        offset
            .checked_sub(self.params)
            .filter(|_| self.get(54..59) == 0)
            .map_or(SourceOperand::Other, SourceOperand::Param)
    }

    /// The three operands of an arithmetic instruction, of which at most one is no plain register.
    fn operands(&self, bank: u16) -> [SourceOperand; 3] {
        let (constant, uniform) = (self.constant(self.get(38..54)), self.register(32, UNIFORM));
        let (first, last) = (self.register(24, bank), self.register(64, bank));
        match self.get(9..12) {
            1 => [first, self.register(32, bank), last],
            2 => [first, last, SourceOperand::Other],
            3 => [first, last, constant],
            5 => [first, constant, last],
            6 => [first, uniform, last],
            7 => [first, last, uniform],
            _ => [first, SourceOperand::Other, last],
        }
    }

    /// How many registers a load fills.
    fn loaded(&self) -> u16 {
        match self.get(73..76) {
            5 => 2,
            6 => 4,
            _ => 1,
        }
    }

    fn access(&self, mode: Direction, uniform_at: u32) -> Effect {
        let uniform = if self.get(91..92) == 1 {
            SourceOperand::Register(UNIFORM + self.get(uniform_at..uniform_at + 6))
        } else {
            SourceOperand::Other
        };
        Effect::Access(mode, [uniform, self.register(24, 0)].map(SourceOperand::upper_half))
    }

    /// A distance counts words of four bytes from the next instruction.
    fn target(&self, index: usize) -> usize {
        let high = ((self.bits >> 34) as i64) << 16 >> 16;
        let words = if self.params >= HOPPER_PARAMS { high << 8 | i64::from(self.get(16..24)) } else { high };
        (index + 1).wrapping_add_signed(words as isize / 4)
    }
}

impl SourceOperand {
    fn upper_half(self) -> Self {
        match self {
            Self::Register(number) => Self::Register(number + 1),
            Self::Param(offset) => Self::Param(offset.wrapping_add(4)),
            Self::Other => Self::Other,
        }
    }
}

/// The comments give the names that `nvdisasm` prints. The uniform twin of an arithmetic opcode has bit 7 set.
pub fn decode(bits: u128, index: usize, params: u16) -> Instruction {
    use SourceOperand::Other;
    let fields = Fields { bits, params };
    let (opcode, guard) = (fields.get(0..9), fields.get(12..16) as u8);
    // S2UR, R2UR and LDCU write uniform registers too.
    let is_uniform = (0x80..0x100).contains(&opcode) || [0x1c2, 0x1c3, 0x1ac].contains(&opcode);
    let bank = if is_uniform { UNIFORM } else { 0 };
    let [a, b, c] = fields.operands(bank);
    let load_params = |offset, is_direct: bool| match fields.constant(offset) {
        SourceOperand::Param(offset) if is_direct => (fields.loaded(), Effect::LoadParams(offset)),
        _ => (fields.loaded(), Effect::Plain),
    };
    let (count, effect) = match opcode {
        // MOV; SEL, VIADD; IADD3, LOP3; LEA
        0x002 | 0x082 => (1, Effect::Carry([b, Other, Other])),
        0x007 | 0x087 | 0x036 => (1, Effect::Carry([a, b, Other])),
        0x010 | 0x090 | 0x012 | 0x092 => (1, Effect::Carry([a, b, c])),
        0x011 | 0x091 => (1, Effect::Carry([b, Other, Other])),
        // IMAD, which is an addition if it multiplies by 1; IMAD.WIDE
        0x024 | 0x0a4 if fields.get(9..12) == 4 && (bits >> 32) as u32 == 1 => (1, Effect::Carry([a, c, Other])),
        0x024 | 0x0a4 => (1, Effect::Carry([c, Other, Other])),
        0x025 | 0x0a5 => (2, Effect::Carry([c.upper_half(), Other, Other])),
        // IADD.64 and UIADD3.64; IADD
        0x035 if fields.get(73..74) == 1 => (2, Effect::Carry([a, b, Other].map(SourceOperand::upper_half))),
        0x097 => (2, Effect::Carry([a, b, c].map(SourceOperand::upper_half))),
        0x035 => (1, Effect::Carry([a, b, Other])),
        // R2UR, SHFL
        0x1c2 | 0x0ca | 0x189 => (1, Effect::Carry([fields.register(24, 0), Other, Other])),
        // LDC, ULDC, LDCU
        0x182 => load_params(fields.get(38..54), fields.get(24..32) == ZERO),
        0x0b9 => load_params(fields.get(38..54), true),
        0x1ac => load_params(fields.get(37..53), fields.get(24..32) == ZERO),
        // LDL, LDS; CS2R
        0x183 | 0x184 => (fields.loaded(), Effect::Plain),
        0x005 => (1 + fields.get(80..81), Effect::Plain),

        // LD, LDG; LDGSTS; ST, STG; ATOM, ATOMG; RED, REDG
        0x180 | 0x181 => (fields.loaded(), fields.access(Direction::Read, 32)),
        0x1ae => (0, fields.access(Direction::Read, 64)),
        0x185 | 0x186 => (0, fields.access(Direction::Write, 64)),
        0x18a | 0x18b | 0x1a2 | 0x1a3 | 0x1a8 | 0x1a9 => (1, fields.access(Direction::Atomic, 64)),
        0x18e | 0x1a6 => (0, fields.access(Direction::Atomic, 64)),
        // The bulk and tensor copies, whose addresses are in descriptors.
        0x1b4..=0x1bb => (0, Effect::Access(Direction::Write, [Other; 2])),

        // CALL.REL; BRA; BRX, BRXU; EXIT, RET
        0x144 => (0, Effect::Branch { target: fields.target(index), may_fall_through: true }),
        0x147 => {
            let is_plain = guard == ALWAYS && fields.get(32..34) == 0 && fields.get(87..92) == u16::from(ALWAYS);
            (0, Effect::Branch { target: fields.target(index), may_fall_through: !is_plain })
        }
        0x149 | 0x158 => (0, Effect::IndirectBranch),
        0x14d | 0x150 if guard == ALWAYS && fields.get(87..91) == u16::from(ALWAYS) => (0, Effect::End),
        // Comparisons, barriers, other control flow, and stores to local and shared memory write no register.
        0x004 | 0x00b | 0x00c | 0x01c | 0x02a | 0x034 | 0x08c | 0x09c | 0x102 | 0x118..=0x11d | 0x141..=0x15f => {
            (0, Effect::Plain)
        }
        0x187 | 0x188 | 0x192 | 0x1af => (0, Effect::Plain),
        _ => (1, Effect::Plain),
    };
    let first = bank + fields.get(16..24);
    Instruction { guard, written: first..(first + count).min(bank + ZERO).max(first), effect }
}
