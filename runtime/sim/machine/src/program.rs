//! A kernel and the functions that it can call, decoded into one list of steps.

use std::ops::Range;

use inflight_ptx::{Space, Type};

use crate::address::{LOCAL, SHARED};
use crate::lanes::Mask;
use crate::race::Kind;
use crate::registers::{Compute, Registers, Slot};
use crate::{Launch, Place};

/// An index into [`Program::steps`].
pub type Pc = u32;

#[derive(Default)]
pub struct Program {
    /// Callees come before their callers and loops before their exits, so that running the lanes with the lowest
    /// [`Pc`] first brings a divergent warp together again.
    pub steps: Vec<DecodedStep>,
    /// One for each step.
    pub places: Vec<Place>,
    pub entry: Pc,
    /// The size of the kernel's own frame.
    pub frame_bytes: u64,
    /// The device functions, sorted by address.
    pub functions: Vec<Function>,
    /// The number of rows that the registers take.
    pub rows: usize,
    /// The rows that are filled in before a launch.
    pub inputs: Vec<(Slot, Input)>,
    /// The instructions whose results are the same throughout a launch.
    pub prologue: Vec<Compute>,
    pub linear: Linear,
    /// The address of the running function's frame.
    pub frame: Slot,
    /// The first one is the dynamic shared memory.
    pub shared: Vec<SharedVariable>,
    /// The size of those that the source declares.
    pub shared_bytes: u64,
    /// Whether threads may order their accesses through memory: with fences, locks or flags.
    pub signals: bool,
    /// Whether a loop may poll global memory.
    pub may_wait: bool,
}

impl Program {
    /// The size of each shared variable.
    pub fn shared_sizes(&self, launch: &Launch<'_>) -> impl Iterator<Item = usize> {
        let fixed = self.shared.iter().skip(1).map(|variable| variable.size as usize);
        [launch.dynamic_shared_bytes as usize].into_iter().chain(fixed)
    }

    /// The step at which some lanes were left, which is known to be one of the rare kind.
    pub fn other(&self, pc: Pc) -> &Other {
        match &self.steps[pc as usize].action {
            Action::Other(other) => other,
            _ => unreachable!("lanes are only left at calls, barriers, atomics and collective instructions"),
        }
    }

    pub fn collective(&self, pc: Pc) -> &Collective {
        match self.other(pc) {
            Other::Collective(collective) => collective,
            _ => unreachable!("lanes only meet at collective instructions"),
        }
    }
}

/// The values that are linear in the indices of a thread and its block. A warp has them from its start.
#[derive(Default)]
pub struct Linear {
    /// The indices themselves.
    pub inputs: Vec<(Slot, Input)>,
    pub computes: Vec<Compute>,
    /// The inputs and results that steps read.
    pub rows: Vec<Slot>,
    /// For each of those, whether anything reads it but a [`Bound`], or a load or a store for its address.
    pub is_operand: Vec<bool>,
    pub widened: Vec<Widened>,
}

/// A linear value of 32 bits that is extended to 64.
#[derive(Clone, Copy)]
pub struct Widened {
    pub slot: Slot,
    pub signed: bool,
}

pub struct SharedVariable {
    pub name: String,
    pub size: u64,
}

pub struct Function {
    pub address: u64,
    pub entry: Pc,
    pub frame_bytes: u64,
    pub frame_align: u64,
    pub params: Vec<Span>,
    pub returns: Vec<Span>,
    /// Its registers, which a recursive call has to save.
    pub slots: Vec<Slot>,
}

/// Some bytes of a frame.
pub type Span = Range<usize>;

/// A value that is known before a thread starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Input {
    Constant(u64),
    Param {
        offset: usize,
        ty: Type,
    },
    BlockSize(usize),
    GridSize(usize),
    DynamicSharedBytes,
    /// 32 bits, from this one up, of the address at which a cooperative grid keeps its barrier.
    Workspace(u32),
    Lane,
    /// The lanes below, at and above a thread's own, each if its flag is set.
    LaneMask([bool; 3]),
    Thread(usize),
    Block(usize),
}

pub struct DecodedStep {
    /// Come first, for all lanes that run.
    pub computes: Vec<Compute>,
    pub guard: Option<Guard>,
    pub action: Action,
    /// For a branch that these alone decide.
    pub bounds: Option<Box<[Bound]>>,
}

/// A comparison of a linear value with a uniform one.
pub struct Bound {
    /// An index into [`Linear::rows`].
    pub row: usize,
    pub limit: Slot,
    pub is_signed: bool,
}

/// A computation that makes a predicate, which nothing reads after the end of its basic block.
pub struct Test {
    /// For a comparison of two integers, whether they have signs. Else it combines predicates.
    pub is_signed: Option<bool>,
    pub result: Slot,
    pub sources: Vec<Slot>,
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Slot,
    /// All lanes for `@!p`, else none.
    pub flip: Mask,
}

#[repr(u8)]
pub enum Action {
    /// For a step that only has computations.
    Next,
    Compute(Compute),
    Load(LoadOrStore),
    Store(LoadOrStore),
    Branch(Pc),
    /// Anything rare, which is kept out of the interpreter's inner loop.
    Other(Box<Other>),
    Exit,
}

pub enum Other {
    Atomic(Atomic),
    Copy(AsyncCopy),
    Group(Grouping),
    Switch {
        index: Slot,
        targets: Vec<Pc>,
    },
    Call(Call),
    Return,
    Barrier(Barrier),
    Collective(Collective),
    ActiveMask(Slot),
    Clock(Slot),
    Fence(Scope),
    Trap,
    /// With the instruction's name.
    Unsupported(Box<str>),
}

impl From<Other> for Action {
    fn from(other: Other) -> Self {
        Self::Other(Box::new(other))
    }
}

/// `[base + offset]`.
#[derive(Clone, Copy)]
pub struct Address {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub base: Slot,
    pub offset: u64,
}

impl Address {
    /// Whether it wraps around at 32 bits.
    pub fn is_short(self) -> bool {
        !self.base.wide || matches!(self.space, Some(Space::Shared | Space::Local))
    }

    /// The generic address for a value of the base.
    #[inline(always)]
    pub fn generic(self, base: u64) -> u64 {
        let (window, kept) = match self.space {
            Some(Space::Shared) => (SHARED, u32::MAX.into()),
            Some(Space::Local) => (LOCAL, u32::MAX.into()),
            _ => (0, u64::MAX),
        };
        window | base.wrapping_add(self.offset) & kept
    }

    #[inline(always)]
    pub fn may_be_global(self) -> bool {
        matches!(self.space, None | Some(Space::Global | Space::Const))
    }
}

/// The threads for which an atomic is atomic, or a fence orders.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Scope {
    /// A cluster has one block here.
    Block,
    #[default]
    Device,
}

#[derive(Clone, Copy, Default)]
pub struct Ordering {
    pub scope: Scope,
    pub releases: bool,
}

/// What becomes of a value that is loaded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It is only stored again.
    Moved,
    /// It may be computed with, or be masked out.
    Unsure,
    Computed,
}

/// A load or a store.
pub struct LoadOrStore {
    pub address: Address,
    pub ty: Type,
    /// One for each element of a vector.
    pub values: Box<[Slot]>,
    pub kind: Kind,
    /// The [whole row](Self::whole_row) of a plain access that may be global.
    pub direct: Option<Slot>,
    /// The index of the address's base in [`Linear::rows`].
    pub linear: Option<usize>,
    /// For a load that the compiler has widened, the bytes that the kernel uses. The others are not read.
    pub used: Box<[Range<usize>]>,
    /// For each value of a load. Empty if all are unsure.
    pub fates: Box<[Fate]>,
    pub ordering: Ordering,
}

impl LoadOrStore {
    /// Its one register, if that row has the very bytes that memory has.
    #[inline(always)]
    pub fn whole_row(&self) -> Option<Slot> {
        let &[slot] = &*self.values else { return None };
        (self.ty.size() == if slot.wide { 8 } else { 4 }).then_some(slot)
    }

    pub fn size(&self) -> usize {
        self.ty.size() as usize * self.values.len()
    }
}

/// The new value of memory, from the old one and two operands.
pub type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

pub struct Atomic {
    pub address: Address,
    pub ty: Type,
    pub operands: [Slot; 2],
    /// Where the old value goes, if anything reads it.
    pub result: Option<Slot>,
    pub update: Update,
    /// The update in global memory, where that differs.
    pub global_update: Option<Update>,
    pub kind: Kind,
    /// Whether the thread learns of others' earlier updates.
    pub acquires: bool,
    /// Whether the new value depends on the old one.
    pub computes: bool,
    pub ordering: Ordering,
}

/// `cp.async`: `size` bytes, of which those past `source_size` are zero.
pub struct AsyncCopy {
    pub to: Address,
    pub from: Address,
    pub align: usize,
    pub size: Slot,
    pub source_size: Slot,
    /// Whether its thread waits for it by groups. A bulk copy completes an `mbarrier` instead.
    pub is_grouped: bool,
}

/// What an instruction does with a thread's copies.
#[derive(Clone, Copy)]
pub struct Grouping {
    /// Whether those since the last group become one.
    pub commits: bool,
    /// How many of the newest groups may go on, if it waits.
    pub waits_but_for: Option<usize>,
}

pub struct Call {
    pub callee: Callee,
    pub args: Vec<Span>,
    pub results: Vec<Span>,
}

pub enum Callee {
    /// The slot holds its address.
    Address(Slot),
    /// A function that the module only declares.
    External(Box<str>),
}

pub struct Barrier {
    pub id: Slot,
    /// The number of threads that it waits for; without it, the whole block.
    pub threads: Option<Slot>,
    /// `false` for `bar.arrive`.
    pub waits: bool,
    pub reduction: Option<Reduction>,
}

/// `bar.red`.
pub struct Reduction {
    pub predicate: Slot,
    pub result: Slot,
    /// From the numbers of threads for which the predicate holds and fails.
    pub reduce: fn(u32, u32) -> u32,
}

/// An instruction at which lanes of one warp wait for each other.
pub struct Collective {
    pub members: Slot,
    /// What each lane brings. Lanes may meet at different instructions, and so with different registers.
    pub value: Slot,
    /// Whether it orders memory, as `__syncwarp` does.
    pub orders: bool,
    pub finish: Finish,
}

/// Gives the lanes of the mask their results.
pub type Finish = Box<dyn Fn(&mut Registers, Mask, &Meeting) + Send + Sync>;

/// The lanes that came to a collective instruction, and what they brought. Any other lane's value is zero.
pub struct Meeting {
    pub lanes: Mask,
    pub values: [u64; crate::lanes::LANES],
}
