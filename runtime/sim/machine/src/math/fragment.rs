//! Matrices that are spread over the registers of a warp.
//!
//! A matrix is cut into tiles of 8 lines. Four lanes share each line of a tile, and a lane's registers go through the
//! tiles, down first and then along. PTX defines this for `mma`, and leaves `wmma` free to do the same.

use inflight_ptx::Type;

use super::soft::{Format, Rounding};
use super::{ones, saturate};
use crate::lanes::{self, LANES};
use crate::registers::{Registers, Slot};

/// An `m` by `k` matrix times a `k` by `n` one.
#[derive(Clone, Copy)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    pub fn from_name(name: &str) -> Option<Self> {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k').unwrap_or((rest, "8"));
        let size = |text: &str, least| {
            text.parse().ok().filter(|&size: &usize| size.is_power_of_two() && (least..=64).contains(&size))
        };
        Some(Self { m: size(m, 8)?, n: size(n, 8)?, k: size(k, 4)? })
    }

    pub fn left(self, element: Element) -> Fragment {
        Fragment { element, lines: self.m, line_len: self.k, group: element.per_register() }
    }

    /// Its lines are its columns.
    pub fn right(self, element: Element) -> Fragment {
        Fragment { lines: self.n, ..self.left(element) }
    }

    pub fn accumulator(self, element: Element) -> Fragment {
        Fragment { element, lines: self.m, line_len: self.n, group: 2 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    Integer { bits: u32, signed: bool },
}

impl Element {
    pub const F16: Self = Self::Float(Format::F16);

    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "tf32" => Self::Float(Format::TF32),
            "e4m3" => Self::Float(Format::E4M3),
            "e5m2" => Self::Float(Format::E5M2),
            "f16" | "bf16" | "f32" | "f64" => Self::Float(Format::of(Type::from_name(name)?)?),
            "s4" | "u4" | "s8" | "u8" | "s32" => {
                Self::Integer { bits: name[1..].parse().ok()?, signed: name.starts_with('s') }
            }
            _ => return None,
        })
    }

    fn bits(self) -> u32 {
        match self {
            Self::Float(format) => format.width().next_power_of_two(),
            Self::Integer { bits, .. } => bits,
        }
    }

    pub fn per_register(self) -> usize {
        32usize.div_ceil(self.bits() as usize)
    }

    pub fn memory_type(self) -> Option<Type> {
        Type::from_name(&format!("b{}", self.bits()))
    }

    fn value(self, bits: u64) -> f64 {
        match self {
            Self::Float(format) => format.value(bits >> (self.bits() - format.width())),
            Self::Integer { bits: len, signed: true } => ((bits << (64 - len)) as i64 >> (64 - len)) as f64,
            Self::Integer { bits: len, signed: false } => (bits & ones(len)) as f64,
        }
    }

    fn encode(self, value: f64, saturates: bool) -> u64 {
        match self {
            Self::Float(format) => format.encode(value, Rounding::NearestEven),
            Self::Integer { .. } if saturates => saturate(Type::S32, value as i128),
            Self::Integer { .. } => value as i64 as u64,
        }
    }
}

/// One operand of a multiplication.
#[derive(Clone, Copy)]
pub struct Fragment {
    element: Element,
    pub lines: usize,
    pub line_len: usize,
    /// How many neighbours in a line one lane has.
    group: usize,
}

impl Fragment {
    pub fn register_type(self) -> Type {
        if self.element.bits() == 64 { Type::B64 } else { Type::B32 }
    }

    /// Whether so many registers hold the matrix. `wmma` has room for some matrices more than once.
    pub fn fits(self, registers: usize) -> bool {
        let room = registers * self.element.per_register() * LANES;
        self.line_len >= 4 * self.group && room >= self.lines * self.line_len
    }

    /// The line of a lane's `index`-th element, and its place along it.
    pub fn position(self, lane: usize, index: usize) -> (usize, usize) {
        let (tile, tiles_down) = (index / self.group, self.lines / 8);
        let along = (tile / tiles_down * 4 + lane % 4) * self.group + index % self.group;
        (tile % tiles_down * 8 + lane / 4, along % self.line_len)
    }

    /// For each element in a lane's register: its shift there, and its index in the matrix, line by line.
    fn elements(self, register: usize, lane: usize) -> impl Iterator<Item = (u32, usize)> {
        let count = self.element.per_register();
        (0..count).map(move |part| {
            let (line, along) = self.position(lane, register * count + part);
            (part as u32 * self.element.bits(), line * self.line_len + along)
        })
    }

    fn read(self, registers: &Registers, slots: &[Slot]) -> Vec<f64> {
        let mut matrix = vec![0.0; self.lines * self.line_len];
        for (register, &slot) in slots.iter().enumerate().rev() {
            for (lane, bits) in registers.widened(slot).into_iter().enumerate() {
                self.elements(register, lane).for_each(|(shift, at)| matrix[at] = self.element.value(bits >> shift));
            }
        }
        matrix
    }
}

/// `d = a * b + c`, for fragments and their registers in that order. PTX leaves the rounding of the sums open.
pub fn multiply(registers: &mut Registers, fragments: [Fragment; 4], slots: &[Vec<Slot>; 4], saturates: bool) {
    let [a, b, c] = [1, 2, 3].map(|operand| fragments[operand].read(registers, &slots[operand]));
    let (d, k) = (fragments[0], fragments[1].line_len);
    let sum = |at: usize| {
        let (row, column) = (&a[at / d.line_len * k..][..k], &b[at % d.line_len * k..][..k]);
        row.iter().zip(column).fold(c[at], |sum, (a, b)| a.mul_add(*b, sum))
    };
    for (register, &slot) in slots[0].iter().enumerate() {
        for lane in 0..LANES {
            let parts = d.elements(register, lane).map(|(shift, at)| d.element.encode(sum(at), saturates) << shift);
            registers.set(slot, lane, parts.fold(0, |bits, part| bits | part));
        }
    }
}

/// Transposes one tile of 8 by 8 halves.
pub fn transposed(tile: &[u32; LANES]) -> [u32; LANES] {
    let element = |row: usize, column: usize| tile[4 * row + column / 2] >> (16 * (column % 2)) & 0xffff;
    lanes::map(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
}
