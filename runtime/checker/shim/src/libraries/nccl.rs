//! NCCL: a call is work on its stream, queued at once or at the end of the outermost group.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use inflight_effects::{Condition, Operand, Role, Row};
use inflight_order::{Access, Mode};
use inflight_protocol::log::{ChainId, Record};

use super::operation::Operation;
use crate::{
    call::{Call, Origin, library},
    lock, log,
    mpi::nccl_waits::{self, Exchange},
    table::{Arguments, Library, Symbol, Word, symbol},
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

/// Answers a row's questions on the program's communicator.
struct Communicator {
    rank: i32,
    ranks: i32,
}

impl Library for Communicator {
    fn rank(&self, _: Word) -> Option<i32> {
        Some(self.rank)
    }

    fn ranks(&self, _: Word) -> i64 {
        self.ranks.into()
    }
}

impl Communicator {
    /// An operation sends what it reads and receives what it writes, but a root may only copy its own part.
    fn exchange(&self, row: &Row, words: &[Word], accesses: &[Access]) -> Exchange {
        let does = |mode| accesses.iter().any(|access| access.mode == mode && !access.span.is_empty());
        let named = |name| row.parameter(name).map(|argument| words[argument.0].int());
        let is_root = named("rank") == Some(self.rank);
        let peer = named("peer").or(named("rank").filter(|_| !is_root)).map(|rank| rank as u32);
        let gathers = |it: &Operand| it.role == Role::Write && matches!(it.when, Condition::IsOwnRank { .. });
        let receives = does(Mode::Write) && (!is_root || row.operands.iter().any(gathers));
        Exchange { to: does(Mode::Read).then_some(peer), from: receives.then_some(peer) }
    }
}

fn note_grouped(chain: ChainId) {
    static NOTED: Mutex<BTreeSet<ChainId>> = Mutex::new(BTreeSet::new());
    if lock(&NOTED).insert(chain) {
        log::defer(Record::Grouped { chain });
    }
}

pub fn start_group() {
    DEPTH.set(DEPTH.get() + 1);
}

/// The calls of the group, if it is the outermost.
#[inline(never)]
pub fn leave_group() -> BTreeMap<Option<Device>, Calls> {
    DEPTH.set(DEPTH.get().saturating_sub(1));
    if DEPTH.get() == 0 { GROUP.take() } else { BTreeMap::new() }
}

/// Runs the real function as work that has been accepted if it returns 0, and keeps its own answer in `status`.
fn accepted(status: &Cell<i32>, real: impl FnOnce() -> i32) -> i32 {
    status.set(real());
    if status.get() == IN_PROGRESS { 0 } else { status.get() }
}

/// # Safety
/// `arguments` are the program's for `function`.
#[inline(never)]
pub unsafe fn submit(function: &'static Symbol, words: &[Word], stream: Word) -> i32 {
    let (status, row) = (Cell::new(0), function.row());
    // SAFETY: the caller's promise.
    let forward = || accepted(&status, || unsafe { function.call(words) });
    let comm = row.parameter("comm").map_or(Word::NULL, |comm| words[comm.0]);
    // SAFETY: the program's communicator, which NCCL refuses if it is null.
    let ask = |question: &Symbol| library(|| unsafe { question.ask(comm) });
    let device = ask(symbol!("ncclCommCuDevice"));
    let describe = |call: &Call| {
        let comm = Communicator { rank: ask(symbol!("ncclCommUserRank"))?, ranks: ask(symbol!("ncclCommCount"))? };
        nccl_waits::note_communicator(comm.rank, comm.ranks, device);
        // SAFETY: the caller's promise.
        let mut operation = Operation::on(stream).with_row(call, &unsafe { Arguments::new(row, words) }.asking(&comm));
        operation.exchange = Some(comm.exchange(row, words, operation.accesses()));
        Some(operation)
    };
    if DEPTH.get() == 0 {
        on_device(device, || Operation::perform(function, forward, describe));
    } else {
        let call = Call::enter(function.name());
        if let (0, Some(call)) = (forward(), &call)
            && let Some(operation) = Operation::described(call, function, describe)
        {
            note_grouped(call.chain());
            GROUP.with_borrow_mut(|group| group.entry(device).or_default().push((call.origin(), operation)));
        }
    }
    status.get()
}

#[inline(never)]
pub fn end_group(function: &'static Symbol) -> i32 {
    let group = leave_group();
    let (call, status) = (Call::enter(function.name()), Cell::new(0));
    // SAFETY: the function takes no argument.
    let forward = || accepted(&status, || unsafe { function.call(&[]) });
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
        operation.queue(call, *origin, || 0);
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
