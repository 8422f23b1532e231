//! Operations, and the memory that they touch.

use std::{rc::Rc, sync::Arc};

use inflight_kernels::Module;

use super::Lane;
use crate::{
    api::Work,
    logic::{Cond, Poly},
    source::Span,
    syntax::Name,
};

/// A buffer, or anything else with an identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub u32);

impl ObjectId {
    /// Sets of objects that share no bit share no object.
    pub fn bit(self) -> u128 {
        1 << (self.0 % u128::BITS)
    }
}

/// A place in the source, and the calls that lead to it.
pub struct TracedSpan {
    pub span: Span,
    /// The calls inside a summarized function that lead to it, innermost first.
    pub summarized: Option<Arc<[Span]>>,
    pub caller: Option<Rc<TracedSpan>>,
}

impl TracedSpan {
    /// The place in the function that is analysed.
    pub fn outermost(&self) -> Span {
        self.caller.as_ref().map_or(self.span, |caller| caller.outermost())
    }

    /// Innermost first.
    pub fn chain(&self) -> Vec<Span> {
        let mut chain = Vec::new();
        for site in std::iter::successors(Some(self), |site| site.caller.as_deref()) {
            chain.push(site.span);
            chain.extend_from_slice(site.summarized.as_deref().unwrap_or_default());
        }
        chain
    }
}

#[derive(Clone)]
pub struct Operation {
    pub site: Rc<TracedSpan>,
    pub work: Work,
    /// The stream or request. `None` for what the host does at once.
    pub lane: Option<Lane>,
    pub accesses: Vec<SymbolicAccess>,
}

impl Operation {
    pub fn is_request(&self) -> bool {
        self.work == Work::Mpi
    }

    pub fn buffer_bits(&self) -> u128 {
        self.accesses.iter().fold(0, |bits, access| bits | access.buffer.bit())
    }

    pub(super) fn is_repeated_by(&self, later: &Self) -> bool {
        let is_covered = |access: &SymbolicAccess| later.accesses.iter().any(|other| access.is_like(other));
        self.lane == later.lane
            && (self.work == later.work || self.accesses.is_empty())
            && self.accesses.iter().all(is_covered)
    }
}

#[derive(Clone)]
pub struct SymbolicAccess {
    pub buffer: ObjectId,
    /// In bytes.
    pub start: Poly,
    pub extent: AccessLength,
    /// It was given the rest of a buffer, with `start..`.
    pub is_open_ended: bool,
    pub writes: bool,
    /// The paths on which the operand is this buffer.
    pub when: Cond,
    pub kernel: Option<KernelUse>,
    /// The argument of a kernel, which may stand far from the launch.
    pub argument: Option<Span>,
    pub tracking: Tracking,
}

/// A buffer as an argument of a launch.
#[derive(Clone)]
pub struct KernelUse {
    pub launch: Rc<QueuedKernel>,
    /// `None` for an address inside a struct.
    pub parameter: Option<usize>,
}

pub struct QueuedKernel {
    pub name: Option<Name>,
    pub module: Option<Arc<Module>>,
    pub grid: Option<[Poly; 3]>,
    pub block: Option<[Poly; 3]>,
    /// The integer arguments that are known, by position.
    pub arguments: Vec<Option<Poly>>,
    /// How many of the arguments are such integers where the launch is written.
    pub numbers: usize,
}

impl PartialEq for QueuedKernel {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.grid, &self.arguments) == (&other.name, &other.grid, &other.arguments)
    }
}

/// What cudarc's event tracking makes of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracking {
    On,
    Off,
    /// It writes what was passed as `&`.
    AsRead,
    /// It goes through a raw address or a plain slice.
    Untracked,
    Graph,
}

/// How far an access goes from its start.
#[derive(Clone, PartialEq, Eq)]
pub enum AccessLength {
    /// The whole allocation.
    Whole,
    Bytes(Poly),
    /// Only the first byte is known to be touched.
    Open,
}

impl SymbolicAccess {
    fn is_like(&self, other: &Self) -> bool {
        (self.buffer, &self.start, &self.extent, self.writes)
            == (other.buffer, &other.start, &other.extent, other.writes)
            && self.when.implies(other.when)
            && self.kernel.as_ref().map(|it| &it.launch) == other.kernel.as_ref().map(|it| &it.launch)
    }
}
