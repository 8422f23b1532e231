//! What a launch did.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// What one launch did, up to its end or its failure.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Sorted, disjoint ranges of global and constant memory.
    pub reads: Vec<Range<u64>>,
    pub writes: Vec<Range<u64>>,
    /// The ranges that atomics and reductions worked on.
    pub atomics: Vec<Range<u64>>,
    /// One for each instruction or pair of source lines. The kernel goes on after a fault: a store out of bounds is
    /// dropped, and a load gives zero.
    pub faults: Vec<Fault>,
    /// What `printf` wrote, for standard output.
    pub printed: Vec<u8>,
    /// Why the kernel stopped early.
    pub failure: Option<Failure>,
    pub limits: BTreeSet<Limit>,
    /// Whether a race may have gone unseen: threads were ordered by flags, or a byte had more readers than are remembered.
    pub may_hide_race: bool,
    /// Whether a read may have been of unwritten memory without counting as a fault.
    pub may_hide_unwritten: bool,
}

/// A bound that a launch has met, and past which something is left out. It is shown as what that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    Printed,
    Faults,
    History,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Printed => "what one launch prints beyond 64 MiB is dropped",
            Self::Faults => "one launch has faults at more than 256 places, and only those are reported",
            Self::History => {
                "a launch needs more than 1 GiB to be checked for `global_memory_race`, so part of it was not"
            }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FaultKind {
    SharedRace,
    GlobalRace,
    OutOfBounds,
    /// A thread has computed with global memory that nothing has written.
    Unwritten,
}

/// A bug in the kernel that a GPU might not notice.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// A shared variable by its name in the source; else `global`, `shared`, `local` or `param`.
    pub memory: String,
    /// Addresses in global memory; else offsets, which wrap around before the start.
    pub bytes: Range<u64>,
    /// That of a shared variable, or 0.
    pub size: u64,
    pub access: ThreadAccess,
    /// The earlier access of a race.
    pub other: Option<ThreadAccess>,
}

/// One thread's load or store.
#[derive(Clone, Debug)]
pub struct ThreadAccess {
    pub write: bool,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub place: Place,
}

/// Where an instruction comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// The CUDA source file as the PTX names it. Without line information this is `None`, and the line and column are 0.
    pub file: Option<Arc<str>>,
    pub line: u32,
    pub column: u32,
    pub ptx_line: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PTX line {}", self.ptx_line)?;
        self.file.as_ref().map_or(Ok(()), |file| write!(f, " ({file}:{})", self.line))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// A thread reached an instruction, or called a function, that the machine does not have.
    Unsupported,
    /// The launch does not fit the kernel, and nothing ran.
    InvalidLaunch,
    /// A device-side `assert` failed.
    Assert,
    Trap,
    /// An access is not aligned to its size.
    Misaligned,
    /// An indirect call or branch went nowhere, or the kernel kept running out of bounds.
    IllegalAddress,
    StackOverflow,
    /// Threads wait for something that cannot happen.
    Deadlock,
}

/// Why a kernel stopped early.
#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// A whole sentence for the user, with the kernel's name and the line.
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
