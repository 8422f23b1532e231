//! The run log: one file for each process, one JSON [`Record`] a line.
//!
//! A record is written whole as soon as it is known, so a process that dies loses none. Later releases only add
//! records and optional fields under one [`VERSION`], and a reader skips what it does not know.

use serde::{Deserialize, Serialize};

use crate::{Rule, bounds::Bounds, options::Device, window::WindowUse};

/// The version of the log format.
pub const VERSION: u32 = 1;

/// How a log file's name ends.
pub const SUFFIX: &str = ".inflight.jsonl";

/// The [`LoggedAccess::what`] of a write that showed only as a change to a send's buffer, at the call that completed it.
pub const UNSEEN_WRITE: &str = "unseen write";

/// Names a [`Record::Chain`] within one log.
pub type ChainId = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub enum Record {
    /// The first line.
    Start { version: u32, run: String, program: String, host: String, pid: u32, device: Device },
    /// The process's place in `MPI_COMM_WORLD`, once MPI has started.
    Rank { rank: u32, size: u32 },
    /// A call chain that reached a hooked call, innermost frame first. It stands before any record that names it.
    Chain { id: ChainId, call: String, frames: Vec<Frame> },
    /// The first launch of a kernel from a chain, with the source that NVRTC compiled it from.
    Kernel { chain: ChainId, name: String, source: Option<String> },
    /// The first time that a fault happened. A later record with the same id knows more and replaces it.
    Race(Box<LoggedRace>),
    /// How often a fault has happened so far. The last such record counts.
    Count { race: u32, count: u64 },
    /// The first message between a call site and a peer, by which the launcher finds a race's matching call.
    Message {
        chain: ChainId,
        link: Link,
        /// How many messages of this direction, peer and tag came before it. Its match has the same number.
        #[serde(default)]
        number: u64,
    },
    /// A one-sided transfer, or device work that one may race with.
    Window(Box<WindowUse>),
    /// One of several transfers under a lock that go to one target with no flush between them.
    Unflushed(Box<WindowUse>),
    /// MPI calls that do not match, or a misuse of MPI.
    Mismatch(Box<Mismatch>),
    /// Where the ranks of a job stood when it was stopped. The launcher writes this.
    Stands { parties: Vec<Party> },
    /// The size of one unit of displacement in a window of this rank.
    WindowUnit { window: u64, unit: i64 },
    /// The process shares device memory, and others know it by this number.
    Sharing { process: u32 },
    /// The NCCL call of this chain has been made inside a group.
    Grouped { chain: ChainId },
    /// The totals so far of the waits made at one call site.
    Waits { chain: ChainId, calls: u64, useless: u64, useless_nanos: u64 },
    /// A call that the runtime does not understand, and the chain that first led to it, whose record may come later.
    Unmodelled {
        name: String,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        chain: Option<ChainId>,
    },
    /// Something that is not checked at all, so this run is incomplete.
    Unchecked { name: String, cause: String },
    /// The process belongs to this rank of a launch, whether or not it starts MPI. Not every launcher tells the size.
    Launched { rank: u32, size: Option<u32> },
    /// How many calls have been checked so far. The last such record counts.
    Calls(Calls),
    /// How often a bound has been met so far. The last such record counts.
    Bounds(Bounds),
    /// An `#[inflight::allow]` whose function has run.
    Allow { file: String, first_line: u32, last_line: u32, rules: Vec<String> },
    /// The checker failed, so this run cannot count as clean.
    Fault { message: String },
    /// The process crashed or exited with an error. The launcher writes this.
    Failed { message: String },
    /// compute-sanitizer has checked these kernels of the job, or all if none is named. The launcher writes this.
    Racechecked { kernels: Vec<String> },
    /// The process left normally.
    End,
    /// A record of a later release.
    #[serde(other)]
    Unknown,
}

/// Numbers of checked calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calls {
    /// Of kernels and graphs.
    pub launches: u64,
    /// The other calls of the driver and of CUDA's libraries.
    pub cuda: u64,
    pub mpi: u64,
}

impl Calls {
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            launches: self.launches.saturating_add(other.launches),
            cuda: self.cuda.saturating_add(other.cuda),
            mpi: self.mpi.saturating_add(other.mpi),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub rule: Rule,
    pub message: String,
    pub help: String,
    /// The first is the finding's primary place.
    pub parties: Vec<Party>,
    /// Why the finding is only a warning.
    pub doubt: Option<String>,
}

/// One rank's call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Party {
    /// The rank of the same job in whose log the chain is. `None` for this log.
    pub rank: Option<u32>,
    pub chain: ChainId,
    pub label: String,
}

/// A place in the source, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub function: String,
    /// Empty without line tables.
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The executable or library, and the offset in it.
    pub module: String,
    pub offset: u64,
    /// Set on a frame that `#[inflight::check]` gave. Those follow the unwound ones, and repeat their places.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotated: Option<Box<Names>>,
}

/// What the source calls the buffers of one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Names {
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The name that the memory allocated here is given.
    pub binds: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedRace {
    pub id: u32,
    pub rule: Rule,
    /// The later access, at which the fault showed.
    pub access: LoggedAccess,
    /// The earlier access that is not ordered before it.
    pub other: Option<LoggedAccess>,
    pub buffer: Buffer,
    /// Why a range or a direction is only a guess. Such a finding is a warning.
    pub guess: Option<String>,
    /// Whether an event query found the earlier work still running.
    pub still_running: Option<bool>,
    /// Whether this is one more symptom of a missing wait that another race of this log shows more directly.
    #[serde(default)]
    pub secondary: bool,
    /// Whether the two would be ordered if all threads were one.
    #[serde(default)]
    pub between_threads: bool,
    /// The streams that this record names, each with the chain that created it.
    #[serde(default)]
    pub streams: Vec<(u32, ChainId)>,
    /// The wait that came closest to ordering the two.
    pub nearest_sync: Option<Step>,
    /// What the process did around the two accesses, oldest first.
    #[serde(default)]
    pub timeline: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedAccess {
    pub chain: ChainId,
    pub lane: Lane,
    pub mode: AccessKind,
    /// The kernel's or the C function's name.
    pub what: String,
    /// The other side of an MPI call.
    pub link: Option<Link>,
    /// Where the work was captured, if `chain` launched it as part of a graph.
    #[serde(default)]
    pub captured: Option<ChainId>,
    /// The place inside a kernel.
    pub kernel_place: Option<KernelPlace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessKind {
    Read,
    Write,
    Allocate,
    Free,
}

/// A timeline of one process. Streams and requests are numbered in the order of their creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Host,
    /// A blocking MPI call.
    Mpi,
    DefaultStream,
    Stream(u32),
    Request(u32),
    /// The one-sided transfers that this world rank aims at the process. Only the launcher makes this lane.
    Origin(u32),
    /// The streams of the process with this [number](Record::Sharing). The access's chain is in that process's log.
    Process(u32),
    /// What the launcher makes of that, with the process's rank.
    Peer(Option<u32>),
}

/// One side of a point-to-point message or a one-sided transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    pub sends: bool,
    /// In `MPI_COMM_WORLD`; `None` for any source.
    pub peer: Option<u32>,
    /// `None` for any tag.
    pub tag: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelPlace {
    /// The file as the PTX names it.
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The source that NVRTC compiled, by which the launcher finds the string literal or file that holds it.
    pub source: Option<String>,
    pub thread: [u32; 3],
    /// Only for a race between two blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<[u32; 3]>,
}

/// The memory that a fault concerns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Buffer {
    /// Its name in the source, where an annotation or the PTX gave one.
    pub name: Option<String>,
    /// `device`, `pinned`, `managed`, `registered`, `host` or `shared`.
    pub kind: String,
    pub allocated: Option<ChainId>,
    pub size: u64,
    /// The conflicting bytes, as offsets into the allocation.
    pub start: u64,
    pub end: u64,
}

/// One operation or wait.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub chain: ChainId,
    pub lane: Lane,
    pub what: String,
    pub kind: StepKind,
}

impl Step {
    pub fn of(access: &LoggedAccess, kind: StepKind) -> Self {
        Self { chain: access.chain, lane: access.lane, what: access.what.clone(), kind }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Work,
    /// The race's [`LoggedRace::other`].
    Earlier,
    /// The race's [`LoggedRace::access`].
    Later,
    /// The step's lane waited for these lanes.
    Wait(Vec<Lane>),
}
