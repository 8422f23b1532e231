//! NCCL: a call is work on its stream, queued at once or at the end of the outermost group.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use inflight_order::Mode::{self, Read, Write};

use super::{element::Element, operation::Operation};
use crate::{
    call::{Call, Origin, library},
    table::{Shape, Symbol, Word, export, symbol},
};

/// `ncclInProgress`, with which a non-blocking communicator accepts a call.
const IN_PROGRESS: i32 = 7;

type Device = i32;

type Calls = Vec<(Origin, Operation)>;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The calls of the open group, by the device of their communicator.
    static GROUP: RefCell<BTreeMap<Option<Device>, Calls>> = const { RefCell::new(BTreeMap::new()) };
}

/// Every row ends in a communicator and a stream, and names its count and datatype in the header.
macro_rules! rows {
    (|$call:ident| $($name:literal ($($argument:ident),*) of $count:ident $datatype:ident => $effect:expr;)*) => {$(
        export!([$name] ($($argument,)* comm, stream) => |function, arguments| {
            let describe = |_: &Call| {
                let [$($argument,)* comm, stream] = *arguments else { return None };
                // SAFETY: the program's communicator.
                let mut $call = unsafe { Collective::new($count, $datatype, comm, stream) }?;
                $effect;
                Some($call.operation)
            };
            // SAFETY: the hook passes the program's arguments.
            unsafe { submit(function, arguments, describe) }
        });
    )*};
}

rows! { |call|
    "ncclSend" (buf, count, ty, _peer) of count ty => call.one(Read, buf);
    "ncclRecv" (buf, count, ty, _peer) of count ty => call.one(Write, buf);
    "ncclAllReduce" (send, recv, count, ty, _op) of count ty => call.one(Read, send).one(Write, recv);
    "ncclAllGather" (send, recv, count, ty) of count ty => call.one(Read, send).each(Write, recv);
    "ncclReduceScatter" (send, recv, count, ty, _op) of count ty => call.each(Read, send).one(Write, recv);
    "ncclAlltoAll" (send, recv, count, ty) of count ty => call.each(Read, send).each(Write, recv);
    "ncclReduce" (send, recv, count, ty, _op, root) of count ty => call.one(Write, call.on(root, recv)).one(Read, send);
    "ncclGather" (send, recv, count, ty, root) of count ty => call.each(Write, call.on(root, recv)).one(Read, send);
    "ncclScatter" (send, recv, count, ty, root) of count ty => call.each(Read, call.on(root, send)).one(Write, recv);
    "ncclBroadcast" (send, recv, count, ty, root) of count ty => call.broadcast(send, recv, root);
    "ncclBcast" (buf, count, ty, root) of count ty => call.broadcast(buf, buf, root);
    "ncclPutSignal" (buf, count, ty, _peer, _window, _offset, _signal, _context, _flags) of count ty =>
        call.one(Read, buf).operation.incomplete("its write to the peer's window is not modelled");
}

export!(["ncclGroupStart"] () => |function, arguments| {
    DEPTH.set(DEPTH.get() + 1);
    // SAFETY: the function takes no argument.
    unsafe { function.call(arguments) }
});
export!(["ncclGroupEnd"] () => end_group);

struct Collective {
    operation: Operation,
    /// The size of one rank's data.
    bytes: i64,
    rank: i32,
    ranks: i32,
}

impl Collective {
    /// # Safety
    /// `comm` is null or a communicator.
    unsafe fn new(count: Word, datatype: Word, comm: Word, stream: Word) -> Option<Self> {
        let mut operation = Operation::on(stream);
        let element = Element::of_nccl_type(datatype.int());
        if element.is_none() {
            operation.incomplete("its datatype is unknown");
        }
        // SAFETY: the caller's promise.
        let (rank, ranks) = unsafe { (symbol!("ncclCommUserRank").ask(comm)?, symbol!("ncclCommCount").ask(comm)?) };
        Some(Self { operation, bytes: element.map_or(0, |element| element.bytes(count.long())), rank, ranks })
    }

    /// The buffer on the root, and null elsewhere.
    fn on(&self, root: Word, buffer: Word) -> Word {
        if root.int() == self.rank { buffer } else { Word::NULL }
    }

    fn one(&mut self, mode: Mode, buffer: Word) -> &mut Self {
        self.operation.touch(mode, buffer, Shape::block(self.bytes));
        self
    }

    /// A buffer with a block for each rank.
    fn each(&mut self, mode: Mode, buffer: Word) -> &mut Self {
        self.operation.touch(mode, buffer, Shape::block(self.bytes.saturating_mul(self.ranks.into())));
        self
    }

    /// In place, the root only reads.
    fn broadcast(&mut self, send: Word, receive: Word, root: Word) {
        let source = self.on(root, send);
        self.one(Read, source).one(Write, if receive == source { Word::NULL } else { receive });
    }
}

/// Runs the real function as work that has been accepted if it returns 0, and keeps its own answer in `status`.
fn accepted(status: &Cell<i32>, real: impl FnOnce() -> i32) -> i32 {
    status.set(real());
    if status.get() == IN_PROGRESS { 0 } else { status.get() }
}

/// # Safety
/// `arguments` are the program's for `function`.
unsafe fn submit(
    function: &'static Symbol,
    arguments: &[Word],
    describe: impl FnOnce(&Call) -> Option<Operation>,
) -> i32 {
    let status = Cell::new(0);
    // SAFETY: the caller's promise.
    let forward = || accepted(&status, || unsafe { function.call(arguments) });
    // SAFETY: the argument before the stream is the program's communicator.
    let device = library(|| unsafe { symbol!("ncclCommCuDevice").ask(arguments[arguments.len() - 2]) });
    if DEPTH.get() == 0 {
        on_device(device, || Operation::perform(function, forward, describe));
    } else {
        let call = Call::enter(function.name());
        if let (0, Some(call)) = (forward(), &call)
            && let Some(operation) = Operation::described(call, function, describe)
        {
            GROUP.with_borrow_mut(|group| group.entry(device).or_default().push((call.origin(), operation)));
        }
    }
    status.get()
}

unsafe fn end_group(function: &'static Symbol, arguments: &[Word]) -> i32 {
    DEPTH.set(DEPTH.get().saturating_sub(1));
    let group = if DEPTH.get() == 0 { GROUP.take() } else { BTreeMap::new() };
    let (call, status) = (Call::enter(function.name()), Cell::new(0));
    // SAFETY: the function takes no argument.
    let forward = || accepted(&status, || unsafe { function.call(arguments) });
    if let (0, Some(call)) = (forward(), &call) {
        for (&device, operations) in &group {
            on_device(device, || queue_together(call, operations));
        }
    }
    status.get()
}

/// A group's streams on one device are joined before and after its work.
fn queue_together(call: &Call, operations: &[(Origin, Operation)]) {
    let mut streams: Vec<usize> = operations.iter().map(|(_, operation)| operation.stream()).collect();
    streams.sort_unstable();
    streams.dedup();
    call.join(&streams);
    for (origin, operation) in operations {
        call.work_at(*origin, operation.stream(), operation.accesses(), || 0);
    }
    call.join(&streams);
}

/// Makes a communicator's device current as NCCL does, since that decides which stream a default stream's handle names.
fn on_device<T>(device: Option<Device>, work: impl FnOnce() -> T) -> T {
    let (mut current, mut context) = (-1, Word::NULL);
    // SAFETY: each function stores a value of its place's type.
    let other = device.filter(|&device| unsafe {
        symbol!("cuCtxGetDevice").call(&[Word::out(&mut current)]);
        current != device && symbol!("cuDevicePrimaryCtxRetain").call(&[Word::out(&mut context), device.into()]) == 0
    });
    let Some(device) = other else { return work() };
    // SAFETY: the context is retained until it has been popped again.
    unsafe {
        symbol!("cuCtxPushCurrent_v2").call(&[context]);
        let result = work();
        symbol!("cuCtxPopCurrent_v2").call(&[Word::out(&mut context)]);
        symbol!("cuDevicePrimaryCtxRelease_v2").call(&[device.into()]);
        result
    }
}
