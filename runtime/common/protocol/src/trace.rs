//! A rank's trace: its MPI calls, which the launcher matches with those of the other ranks.
//!
//! The trace is a file beside the log that the rank has mapped, so a crash loses nothing. It holds a header and then a
//! ring of [`Event`]s in postcard's format. While the launcher reads along, the ring is used again and again.

use serde::{Deserialize, Serialize};

use crate::log::ChainId;

pub const SUFFIX: &str = ".inflight.mpi";

/// The first bytes. The last is the version.
pub const MAGIC: [u8; 8] = *b"inflMPI1";
/// Where the header says how many bytes have been written, and how many read. Each is a little-endian `u64`.
pub const WRITTEN_AT: u64 = 8;
pub const READ_AT: u64 = 64;
/// Set in the count of written bytes once the trace has ended early. The log says why.
pub const IS_CUT_OFF: u64 = 1 << 63;
pub const RING_AT: u64 = 128;
pub const RING_BYTES: u64 = 8 << 20;

/// Numbers a rank's sends, receives and collectives.
pub type OpId = u64;

/// The same on all members of a communicator.
pub type CommId = u64;

/// An operation's event comes before the call that starts it. All ranks are those of `MPI_COMM_WORLD`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// The first event.
    Start {
        run: String,
        host: String,
        rank: u32,
        size: u32,
        is_thread_multiple: bool,
        chain: ChainId,
    },
    /// The function that a chain calls. It comes before the chain's first use.
    Site {
        chain: ChainId,
        function: String,
    },
    /// The members are in their order. An inter-communicator has both its groups.
    MakeComm {
        comm: CommId,
        members: Vec<u32>,
    },
    FreeComm {
        comm: CommId,
    },
    Send {
        id: OpId,
        chain: ChainId,
        envelope: Envelope,
        signature: Signature,
        is_buffered: bool,
    },
    /// A matching probe has no signature, until its message is [taken](Self::Take).
    Receive {
        id: OpId,
        chain: ChainId,
        envelope: Envelope,
        signature: Option<Signature>,
    },
    Take {
        id: OpId,
        chain: ChainId,
        signature: Signature,
    },
    Collective {
        id: OpId,
        chain: ChainId,
        comm: CommId,
        arguments: Box<Collective>,
    },
    /// The thread blocks, until its next event, for all these operations or for any one of them.
    Wait {
        chain: ChainId,
        ids: Vec<OpId>,
        is_for_any: bool,
    },
    /// The same for a message, which it leaves where it is.
    Probe {
        chain: ChainId,
        envelope: Envelope,
    },
    /// The same on a stream, for all that it has [needed](Self::NcclNeeds) so far.
    WaitForNccl {
        chain: ChainId,
    },
    Returned,
    /// The thread tests for a request or a message. Of such calls in a row, only the first is traced.
    Poll {
        chain: ChainId,
    },
    /// Its rank in all NCCL communicators. The next two events name ranks so, with `None` for all.
    NcclRank {
        rank: u32,
    },
    /// It has queued an operation that sends data.
    NcclGives {
        to: Option<u32>,
    },
    /// It is about to wait for an operation that receives data.
    NcclNeeds {
        from: Option<u32>,
    },
    /// It may from now on queue such operations unseen.
    NcclUncounted,
    Cancel {
        id: OpId,
    },
    /// Where a receive from any source has got its message from.
    Source {
        id: OpId,
        source: u32,
    },
    Done {
        id: OpId,
        is_cancelled: bool,
    },
    /// The program will not wait for it.
    Abandon {
        id: OpId,
    },
    /// Under `MPI_THREAD_MULTIPLE`: the next events are those of this thread, and no longer of the one that started MPI,
    /// which has the number 0.
    Thread {
        number: u64,
    },
    /// So many of the program's threads are in calls, and the rest sleep until one of those wakes them. That holds until
    /// the next event. `None` takes it back.
    Stalled {
        callers: Option<u32>,
    },
    /// Two threads are in calls at once.
    Overlap,
    /// Stands for the rest of a trace that is cut off or damaged.
    Lost,
    Finalize {
        chain: ChainId,
    },
    /// The process leaves with status 0.
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    pub comm: CommId,
    /// `None` for any source.
    pub peer: Option<u32>,
    /// `None` for any tag.
    pub tag: Option<i32>,
}

/// What the ranks of a collective must agree on, besides the function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collective {
    /// In the communicator.
    pub root: Option<i32>,
    /// An index into [`OPERATIONS`], or past it for one of the program's own.
    pub operation: Option<u8>,
    pub sent: Parts,
    pub received: Parts,
}

pub const OPERATIONS: [&str; 12] =
    ["MAX", "MIN", "SUM", "PROD", "LAND", "BAND", "LOR", "BOR", "LXOR", "BXOR", "MINLOC", "MAXLOC"];

/// What a rank exchanges with each member of a collective.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parts {
    #[default]
    None,
    Each(Signature),
    ByMember(Vec<Signature>),
}

/// A type signature: the basic types of a message in their order, wherever they lie in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// One element: so many of one type, and then so many of another.
    pub runs: Vec<(Basic, u64)>,
    pub elements: u64,
}

/// Types of one kind and size, such as `long` and `int64_t`, are the same here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Basic {
    /// `MPI_BYTE`, `MPI_PACKED` or a byte of some unusual type. It matches any byte.
    Untyped,
    Character,
    /// These have their size in bytes.
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    Complex(u8),
}

impl Basic {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Untyped | Self::Character => 1,
            Self::Signed(bytes) | Self::Unsigned(bytes) | Self::Float(bytes) | Self::Complex(bytes) => bytes.into(),
        }
    }
}

impl Signature {
    pub fn bytes(&self) -> u64 {
        let element = self.runs.iter().map(|(basic, count)| basic.bytes().saturating_mul(*count));
        element.fold(0, u64::saturating_add).saturating_mul(self.elements)
    }
}
