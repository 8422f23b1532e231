//! The words that the API tables are written in.

use inflight_effects::Space;

use super::{Binding, Kind, Library};

pub struct Row {
    pub owner: Owner,
    /// Separated by spaces.
    pub names: &'static str,
    /// A method's receiver comes first. Arguments past the end of the list play no part.
    pub arguments: &'static [Argument],
    pub effects: &'static [Effect],
    pub returns: Returns,
    /// The C call that says which memory it uses.
    pub binding: Option<&'static Binding>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Type(Kind),
    /// A free function, with its module where the name alone is not enough.
    Module(Library, &'static str),
    C,
}

/// What the result is wrapped in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Returns {
    Plain,
    Ok,
    Some,
    OkSome,
    /// The first of two values.
    Pair,
    SomePair,
    /// The answer to a question, as `Ok`, or else as `Err` with the subject.
    OkIfTrue,
    /// The same as a status code.
    StatusIfTrue,
    /// A status code. The result goes to the [`Argument::Out`].
    Status,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    Skip,
    /// The stream that work is queued on, or something that is bound to one. Without it, that is the legacy stream.
    On,
    /// What the effect is about: the stream or event to wait for, the memory to view, the request to complete.
    Subject,
    /// The effect's further input, such as a range, a name or a length.
    Detail,
    /// An array of pointers to a kernel's arguments, or a tuple of them.
    Parameters,
    /// If this is a mutable reference, a C function may store anything there.
    Answer,
    /// Where a C function puts its result.
    Out,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    /// Page-locked by the driver.
    Pinned,
    /// Ordinary memory that was page-locked later.
    Registered,
    Unified,
    /// Pageable, or not known.
    Host,
}

/// Who touches memory, in the words of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Kernel,
    Copy,
    Memset,
    Library,
    Graph,
    Allocation,
    Free,
    Mpi,
    Host,
    /// Whatever calls a library function from out of sight.
    Caller,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    // Contexts, streams and events.
    NewContext,
    NewDevice {
        has_own_stream: bool,
    },
    SetTracking(bool),
    /// Makes the subject's device the current one, or the one whose number is the detail, or else an unknown one.
    SetDevice,
    DefaultStream,
    PerThreadStream,
    NewStream,
    Fork,
    /// Blocking or not by its flags.
    NewRawStream,
    NewEvent,
    /// Records the subject, or the new event, on the stream.
    Record,
    /// The stream waits for the subject.
    Wait,
    /// The host waits for every subject.
    Sync,
    SyncStream,
    SyncAll,
    /// Gives whether the subject is done, which orders its work where it is.
    Query,
    /// Gives the subject as a raw handle.
    RawHandle,
    /// Gives the subject itself.
    Same,
    StreamOf,
    ContextOf,
    /// Gives a handle that is bound to the stream among the details.
    NewHandle,
    SetStream,

    // Memory.
    /// Gives an owner of new memory, which the work that follows writes.
    Allocate(Memory),
    AllocateRaw(Memory),
    Free,
    Register,
    Attach,
    /// Gives a module's global variable.
    Global,
    Leak,
    Adopt,
    Slice,
    SplitAt,
    Chunks,
    Transmute,
    Length,
    /// Gives the address and a guard.
    DevicePointer {
        mutable: bool,
    },
    /// Waits for the event of pinned or unified memory, and gives a plain slice or pointer.
    HostView {
        mutable: bool,
        is_pointer: bool,
    },
    SyncGuard,
    /// Waits for all work on the subject's memory.
    SyncMemory,

    // Work on streams.
    Queue(Work),
    /// A copy, which gives a new `Vec` if it has no target. Unless it `is_sized` by an argument, its operands' lengths count.
    Transfer {
        to: Space,
        from: Space,
        is_async: bool,
        is_sized: bool,
    },
    Memset {
        is_async: bool,
    },
    /// The host waits for the device on the side, unless the subject is memory from a pool.
    AwaitDevice,
    /// Flags that the lint cannot read may hold `SYNC_MEMOPS` if setting them is all that the call is for.
    ContextFlags {
        is_explicit: bool,
    },
    PointerAttribute,
    /// A host function, which may tell other threads that the stream has got this far.
    Callback,
    /// Blocks unless the result goes to device memory.
    ScalarResult,
    Compile,
    LoadModule,
    LoadFunction,
    NewBuilder,
    PushArgument,
    Launch,
    BeginCapture,
    EndCapture,
    Replay,
    GroupStart,
    GroupEnd,
    GroupDiscard,

    // MPI.
    /// Gives something of this kind.
    Make(Kind),
    Rank,
    Size,
    Process,
    /// Gives a wrapper of the buffer.
    Wrap,
    /// Makes the subject a wrapper of another buffer.
    Rewrap,
    /// As `Wrap`, with a count and a datatype. One that the lint does not know may have gaps, unless it `is_plain`.
    WrapTyped {
        is_plain: bool,
    },
    /// The same with the counts and displacements among the details, if there are any.
    WrapParts,
    /// Gives the datatype of a number of this size.
    PlainDatatype(i64),
    MakeDatatype,
    Communicate,
    Post,
    /// Gives a persistent request.
    Prepare,
    Start,
    /// A one-sided call, which the next fence, flush or unlock completes.
    PostToWindow,
    CompleteWindows,
    Complete,
    /// Completes some of the requests. The lint cannot tell which, so it counts all as complete.
    CompleteSome,
    /// Takes a request out of a vector.
    TakeOne,
    Test,
    Barrier,
    /// Calls the subject with a scope, and a collection of requests if it takes one.
    Scope,
    Collect,
    /// Gives a guard that completes the subject when it is dropped.
    GuardRequest,
}

impl Effect {
    /// Whether it makes, uses or orders memory, and is more than a getter.
    pub fn is_telling(&self) -> bool {
        use Effect::*;
        !matches!(
            self,
            RawHandle
                | SetDevice
                | Same
                | StreamOf
                | ContextOf
                | Slice
                | SplitAt
                | Chunks
                | Transmute
                | Length
                | HostView { .. }
                | Make(_)
                | Rank
                | Size
                | Process
                | Wrap
                | WrapTyped { .. }
                | WrapParts
                | PlainDatatype(_)
                | MakeDatatype
                | ContextFlags { .. }
                | PointerAttribute
                | Barrier
                | PushArgument
                | Leak
        )
    }
}

pub(super) const fn method(
    kind: Kind,
    names: &'static str,
    arguments: &'static [Argument],
    effects: &'static [Effect],
) -> Row {
    Row { owner: Owner::Type(kind), names, arguments, effects, returns: Returns::Ok, binding: None }
}

impl Row {
    pub(super) const fn returning(self, returns: Returns) -> Self {
        Self { returns, ..self }
    }

    pub(super) const fn plain(self) -> Self {
        self.returning(Returns::Plain)
    }
}
