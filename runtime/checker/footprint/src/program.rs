//! The small integer language that a kernel is reduced to: addresses, and the branches that guard them.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::Direction;

/// A register's number.
pub type Reg = usize;

/// The first twelve registers hold `%tid`, `%ctaid`, `%ntid` and `%nctaid`, each as x, y and z.
pub const SPECIAL_REGS: usize = 12;

/// A few operations, by their places.
pub type Places = SmallVec<[usize; 2]>;

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// A jump to `ops.len()` ends the thread.
    pub ops: Vec<Op>,
    pub regs: usize,
    pub origins: Vec<Origin>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Set { dst: Reg, kind: StepKind, ty: Int, args: SmallVec<[Arg; 3]> },
    Touch(Touch),
    Branch { predicate: Arg, when: bool, target: usize },
    Jump(usize),
}

/// A load, store or atomic that may reach global memory.
#[derive(Clone, Debug)]
pub struct Touch {
    pub mode: Direction,
    pub address: Arg,
    pub offset: i64,
    pub size: Arg,
    /// What the address may derive from.
    pub origins: OriginSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    Reg(Reg),
    Const(i64),
    Unknown,
}

/// How an operation reads the bits of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    pub bits: u32,
    pub signed: bool,
}

impl Int {
    pub const PREDICATE: Self = Self { bits: 1, signed: false };
    pub const U64: Self = Self { bits: 64, signed: false };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    Copy,
    /// Widens an operand of the operation's type.
    Extend,
    Add,
    Sub,
    Mul,
    MulHigh,
    Div,
    Rem,
    Min,
    Max,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    /// True for the outcomes in the set.
    Compare(Outcomes),
    CompareFloats(Outcomes),
    /// The first operand if the third is true, else the second.
    Select,
    /// The kernel parameter bytes at the operand's offset.
    Param,
    /// The address of the module variable with this index in [`Program::origins`].
    Variable(usize),
    /// Some function of the operands that is not followed.
    Opaque,
    /// A word from global memory, or else one of the operands.
    Loaded,
}

/// A set of the ways in which two numbers can compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcomes {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

/// Where a pointer can come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Eight bytes of the parameters at this offset, be they an argument or a field of one.
    Word(usize),
    Variable {
        name: Arc<str>,
        size: u64,
    },
}

/// A set of indices into [`Program::origins`]. Those past the width of the set share its last bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OriginSet(u128);

impl OriginSet {
    /// A pointer that was read from device memory.
    pub const LOADED: Self = Self(1 << 127);

    pub fn of(index: usize) -> Self {
        Self(1 << index.min(126))
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn contains(self, index: usize) -> bool {
        !self.intersection(Self::of(index)).is_empty()
    }

    pub fn has_loaded(self) -> bool {
        !self.intersection(Self::LOADED).is_empty()
    }

    /// Whether it holds a parameter or a variable.
    pub fn has_named(self) -> bool {
        self.union(Self::LOADED) != Self::LOADED
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The index, if the set holds exactly one.
    pub fn single(self) -> Option<usize> {
        (self.0.count_ones() == 1 && self.0 < 1 << 126).then_some(self.0.trailing_zeros() as usize)
    }
}

impl Op {
    /// The operands whose values the operation needs.
    pub fn args_mut(&mut self) -> SmallVec<[&mut Arg; 3]> {
        match self {
            Self::Set { args, .. } => args.iter_mut().collect(),
            Self::Touch(touch) => smallvec![&mut touch.address, &mut touch.size],
            Self::Branch { predicate, .. } => smallvec![predicate],
            Self::Jump(_) => SmallVec::new(),
        }
    }

    pub fn reads(&self) -> impl Iterator<Item = Reg> {
        let (list, pair): (&[Arg], _) = match self {
            Self::Set { args, .. } => (args, [Arg::Unknown; 2]),
            Self::Touch(touch) => (&[], [touch.address, touch.size]),
            Self::Branch { predicate, .. } => (&[], [*predicate, Arg::Unknown]),
            Self::Jump(_) => (&[], [Arg::Unknown; 2]),
        };
        list.iter().copied().chain(pair).filter_map(|arg| if let Arg::Reg(reg) = arg { Some(reg) } else { None })
    }

    pub fn writes(&self) -> Option<Reg> {
        if let Self::Set { dst, .. } = self { Some(*dst) } else { None }
    }

    pub fn successors(&self, pc: usize) -> impl Iterator<Item = usize> {
        match *self {
            Self::Branch { target, .. } => [Some(pc + 1), Some(target)],
            Self::Jump(target) => [Some(target), None],
            _ => [Some(pc + 1), None],
        }
        .into_iter()
        .flatten()
    }
}
