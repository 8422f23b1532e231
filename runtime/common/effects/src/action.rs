//! What a call starts, ends or orders.

use crate::{Arg, Condition, Role, Size};

/// What a call does, besides using its [operands](crate::Row::operands) on its [stream](crate::Row::on).
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// It touches no buffer and orders nothing.
    Nothing,
    /// Its effect is not followed, and the row's gap says so.
    Unmodelled,
    /// A library's call that a run sees only through the driver calls that it makes.
    ThroughDriver,
    /// It sets a library up or down. The waits and allocations that it makes inside are not the program's.
    Internal,
    /// It touches no buffer and orders nothing, but changes what later calls mean, as loading a module does.
    Setup,

    // Contexts, streams and events.
    CreateContext {
        flags: Arg,
    },
    /// It ends a context, with all its work and memory. With `if_unused`, only once the last of its users has let go.
    EndContext {
        if_unused: bool,
    },
    /// The flags may hold `CU_CTX_SYNC_MEMOPS`.
    SetContextFlags {
        flags: Arg,
    },
    /// The attribute may be `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
    SetPointerAttribute {
        value: Arg,
        attribute: Arg,
        address: Arg,
    },
    CreateStream {
        out: Arg,
        flags: Option<Arg>,
    },
    DestroyStream {
        stream: Arg,
    },
    CreateEvent {
        out: Arg,
    },
    DestroyEvent {
        event: Arg,
    },
    /// The event takes a snapshot of the stream's work.
    Record {
        event: Arg,
    },
    /// The stream's later work follows the event's snapshot.
    WaitEvent {
        event: Arg,
    },
    /// As `Record`, for all streams of a context or a green context.
    RecordContext {
        context: Arg,
        event: Arg,
    },
    ContextWaitEvent {
        context: Arg,
        event: Arg,
    },
    /// The host waits.
    Synchronize(Awaited),
    /// If the call succeeds, the work is done.
    Query(Awaited),
    /// The stream waits for a value in memory or a semaphore.
    AwaitSignal,
    Signal,
    SignalAndAwait,

    // Memory. With a stream, an allocation or a free is in its order.
    Allocate {
        out: Arg,
        bytes: Size,
        memory: Memory,
    },
    /// `memory` is that of the allocations that it takes.
    Free {
        address: Arg,
        memory: Memory,
    },
    /// It gives another address of the same memory.
    Alias {
        out: Arg,
        address: Arg,
    },
    /// It page-locks ordinary memory.
    Register {
        address: Arg,
        bytes: Arg,
    },
    Unregister {
        address: Arg,
    },
    /// It puts memory behind reserved addresses.
    Map {
        address: Arg,
        bytes: Arg,
    },
    Unmap {
        address: Arg,
        bytes: Arg,
    },

    // Work on a stream.
    /// Its operands are the destination and the source, unless that is an array. With `is_between_contexts`, it follows
    /// and precedes all work of the contexts concerned.
    Copy {
        to: Space,
        from: Space,
        is_between_contexts: bool,
    },
    /// A copy that structures or arrays describe.
    DescribedCopy(CopyForm),
    Memset,
    /// `arguments` is the array of pointers to the kernel's arguments.
    Launch {
        function: Arg,
        arguments: Arg,
    },
    /// A library's kernels.
    Compute,
    /// It changes no byte, but on the legacy stream it orders the blocking streams.
    Mark,
    /// With `is_told_status`, the function is given the stream and its status before its data.
    HostFunction {
        is_told_status: bool,
    },
    LoadFunction {
        out: Arg,
        module: Arg,
        name: Arg,
    },

    // Graphs.
    BeginCapture,
    EndCapture {
        out: Arg,
    },
    CloneGraph {
        out: Arg,
        graph: Arg,
    },
    /// It gives an executable graph.
    Instantiate {
        out: Arg,
        graph: Arg,
    },
    LaunchGraph {
        graph: Arg,
    },
    /// It adds, changes or removes nodes or edges. The effect comes with the graph's launch.
    ChangeGraph,

    // The handles of libraries.
    CreateHandle {
        out: Arg,
    },
    DestroyHandle {
        handle: Arg,
    },
    SetStream {
        handle: Arg,
        stream: Arg,
    },
    SetPointerMode {
        handle: Arg,
        mode: Arg,
    },
    MakePlan(Plan),
    /// It gives a descriptor that stands for the memory of these values.
    Describe {
        out: Arg,
        values: Arg,
    },
    Redescribe {
        descriptor: Arg,
        values: Arg,
    },
    GroupStart,
    GroupEnd,
    /// It ends an NCCL group, and queues none of its calls.
    GroupDiscard,

    // MPI.
    Transfer(Transfer),
    /// Without a `count` there is one request, which may be passed by value.
    Complete {
        count: Option<Arg>,
        requests: Arg,
        is_by_value: bool,
        reported: Reported,
    },
    /// It starts persistent requests.
    Start {
        count: Option<Arg>,
        requests: Arg,
    },
    FreeRequest {
        request: Arg,
    },
    Barrier {
        comm: Arg,
    },
    Probe,
    Rank {
        out: Arg,
    },
    CountRanks {
        out: Arg,
    },
    MakeDatatype {
        out: Arg,
        layout: Derived,
    },
    Window(WindowCall),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Stream(Arg),
    Event(Arg),
    Events([Arg; 2]),
    /// This context, or else the current one.
    Context(Option<Arg>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    Managed,
    Pinned,
    /// The kind that this pool holds.
    Pool(Arg),
}

/// Where a copy says that its source or destination is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Device,
    Host,
    /// The address tells.
    Any,
    /// The address tells, and so does this `cudaMemcpyKind` unless it is `cudaMemcpyDefault`.
    ByKind(Arg),
    /// A CUDA array or a module's symbol: device memory whose bytes are not followed.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyForm {
    /// The argument points to a `CUDA_MEMCPY2D`.
    Plane(Arg),
    /// A `CUDA_MEMCPY3D`, or the runtime's like.
    Volume(Arg),
    /// A `CUDA_MEMCPY3D_PEER`, or the runtime's like.
    PeerVolume(Arg),
    /// Arrays of destinations, sources and sizes.
    Batch,
}

/// A call that sets a plan of cuFFT up.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub handle: Arg,
    /// Whether the call creates the handle, and stores it where that argument points.
    pub is_new: bool,
    pub lengths: Lengths,
    pub batch: Option<Arg>,
    pub types: PlanTypes,
}

/// Where a plan is told the elements of its input and output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlanTypes {
    /// In one `cufftType`.
    Transform(Arg),
    /// In a `cudaDataType` for each.
    Each([Arg; 2]),
}

/// The lengths of a transform's axes, from the slowest to the fastest.
#[derive(Clone, Debug, PartialEq)]
pub enum Lengths {
    Given(Vec<Arg>),
    /// Each side has an array of the lengths that it is stored in, a stride, and a distance between its batches.
    Advanced {
        rank: Arg,
        lengths: Arg,
        input: [Arg; 3],
        output: [Arg; 3],
    },
}

/// An MPI call that uses buffers, or makes a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub ending: Ending,
    pub messages: Vec<Message>,
    /// The `MPI_Message` that it receives.
    pub matched: Option<Arg>,
    pub remote: Option<Remote>,
}

/// When MPI gives the buffers back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Return,
    /// When the request that is stored here completes.
    Request(Arg),
    /// The same, but it takes them only at each `MPI_Start` of the request.
    Persistent(Arg),
    /// At the next flush, or the end of the window's epoch.
    Epoch,
}

/// A point-to-point message. There is none if the peer is `MPI_PROC_NULL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    pub is_sent: bool,
    pub peer: Arg,
    pub tag: Arg,
    pub comm: Arg,
}

/// The target's side of a one-sided transfer.
#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub window: Arg,
    pub target: Arg,
    pub displacement: Arg,
    pub count: Size,
    pub datatype: Arg,
    pub role: Role,
    /// Where this holds, the target is only read.
    pub only_reads: Option<Condition>,
}

/// Where a call says which of its requests are complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reported {
    All,
    /// All, if this flag is set.
    Flag(Arg),
    /// The one with this index, if it is defined.
    Index(Arg),
    Indices {
        count: Arg,
        indices: Arg,
    },
}

/// The layout of a derived datatype. The shim asks MPI for it instead.
#[derive(Clone, Debug, PartialEq)]
pub enum Derived {
    /// `count` blocks of `len` elements of `old`, `stride` elements apart.
    Vector {
        count: Size,
        len: Size,
        stride: Size,
        old: Arg,
    },
    Irregular,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowCall {
    /// It gives the buffers of this rank's earlier transfers back.
    Completes,
    /// It makes a window, or opens or ends an epoch, and completes no transfer of this rank.
    Other,
}
