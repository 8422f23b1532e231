//! What every hook starts with: a guard against re-entry, and its way into the model.

use std::{
    cell::{Cell, RefCell},
    marker::PhantomData,
    ptr::NonNull,
    sync::Arc,
};

use inflight_order::{Access, Point, Span};
use inflight_protocol::log::{self, Buffer, ChainId, Link};

pub use crate::state::{Origin, Request, watch};
use crate::{
    chain::{self, Chain},
    driver,
    fault::{self, contain},
    guard::{self, Loans},
    report,
    state::{self, Op, Queue, State},
    table::Word,
    threads,
};

thread_local! {
    /// How many hooked calls this thread is inside.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The operation whose host function this thread is running.
    static CALLBACK: Cell<Option<NonNull<Op>>> = const { Cell::new(None) };
}

/// While this lives, the thread's calls are a library's and not the user's.
pub struct Inside(PhantomData<*const ()>);

impl Inside {
    pub fn new() -> Self {
        guard::pause();
        DEPTH.set(DEPTH.get() + 1);
        Self(PhantomData)
    }

    pub fn is_outermost(&self) -> bool {
        DEPTH.get() == 1
    }
}

impl Drop for Inside {
    #[inline(never)]
    #[unsafe(link_section = ".text.often")]
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
        if DEPTH.get() == 0 {
            guard::resume();
        }
    }
}

/// Runs a library's function, whose use of the driver is its own affair.
pub fn library<T>(work: impl FnOnce() -> T) -> T {
    let _inside = Inside::new();
    work()
}

/// Runs the user's host function, which is `op` in its stream.
pub fn callback(op: Option<&Arc<Op>>, function: impl FnOnce()) {
    let (depth, outer) = (DEPTH.replace(0), CALLBACK.replace(op.map(|op| NonNull::from(&**op))));
    guard::host_function(op, function);
    DEPTH.set(depth);
    CALLBACK.set(outer);
}

pub fn is_in_callback() -> bool {
    CALLBACK.get().is_some()
}

/// A simulated device starts or ends a piece of work on this thread.
pub fn set_device_work(is_running: bool) {
    guard::pause();
    DEPTH.set(if is_running { DEPTH.get() + 1 } else { DEPTH.get().saturating_sub(1) });
    if !is_running {
        // The work has opened the pages that it used.
        library(guard::settle);
    }
}

/// Whether this thread's accesses are the host's.
pub fn is_users_code() -> bool {
    DEPTH.get() == 0
}

/// A host function comes before the later work of its stream, although that was queued first. So what it shares with
/// such work is left out.
fn with_judged<T>(accesses: &[Access], change: impl FnOnce(&mut State, &[Access]) -> T) -> Option<T> {
    state::with(|state| {
        // SAFETY: `callback` borrows the operation for as long as it is set.
        let Some(callback) = CALLBACK.get().map(|op| unsafe { op.as_ref() }) else { return change(state, accesses) };
        let mut is_ahead = |access: &Access| {
            let mut is_ahead = false;
            state.order.on_streams(access.span, |op, _| is_ahead |= op.point().covers(callback));
            is_ahead
        };
        let judged: Vec<_> = accesses.iter().copied().filter(|access| !is_ahead(access)).collect();
        change(state, &judged)
    })
}

/// A call that the user's code made. It holds no lock, and none of its methods panics.
pub struct Call {
    name: &'static str,
    chain: Cell<Option<Chain>>,
    /// The blocks whose pages MPI must find open.
    loans: RefCell<Option<Loans>>,
    /// Whether the program goes on with an access that needs its page to stay open.
    is_interrupt: bool,
    _inside: Inside,
}

impl Drop for Call {
    #[inline(never)]
    #[unsafe(link_section = ".text.often")]
    fn drop(&mut self) {
        *self.loans.get_mut() = None;
        threads::leave_call(self.name);
        state::sharing::leave_call(self.name);
        if !self.is_interrupt {
            let own = |chain: Chain| (!chain.is_foreign).then_some(chain.id);
            guard::leave_call(self.chain.get().and_then(own).is_some(), || own(self.caller()));
        }
    }
}

impl Call {
    /// `None` inside another hooked call, and when nothing is being checked.
    #[unsafe(link_section = ".text.often")]
    pub fn enter(name: &'static str) -> Option<Self> {
        let inside = Inside::new();
        (inside.is_outermost() && fault::is_checking()).then(|| {
            crate::coverage::count(name);
            threads::enter_call(name);
            state::sharing::enter_call(name);
            Self { name, chain: Cell::new(None), loans: RefCell::default(), is_interrupt: false, _inside: inside }
        })
    }

    /// Stands for an instruction that faulted, at the end of the chain that `find` gives.
    pub fn interrupt(name: &'static str, find: impl FnOnce(&'static str) -> Chain) -> Option<Self> {
        let mut call = Self::enter(name)?;
        call.is_interrupt = true;
        call.chain.set(Some(contain(|| noted(find(name)))?));
        Some(call)
    }

    /// The stack is walked at the first use, so that a call that changes nothing costs nothing.
    #[inline(always)]
    pub fn caller(&self) -> Chain {
        let unknown = Chain { id: 0, is_foreign: true, is_pooled: false, is_in_library: false };
        let chain = self.chain.get().unwrap_or_else(|| contain(|| chain::here(self.name)).map_or(unknown, noted));
        self.chain.set(Some(chain));
        chain
    }

    pub fn chain(&self) -> ChainId {
        self.caller().id
    }

    pub fn origin(&self) -> Origin {
        Origin { chain: self.chain(), what: self.name }
    }

    /// The host touches memory now.
    pub fn host(&self, accesses: &[Access]) {
        let origin = self.origin();
        with_judged(accesses, |state, accesses| state.host_access(origin, accesses));
    }

    /// MPI uses memory until this call returns.
    pub fn mpi(&self, accesses: &[Access], links: &[Link]) {
        let origin = self.origin();
        self.borrow(accesses);
        with_judged(accesses, |state, accesses| state.blocking_message(origin, accesses, links));
    }

    /// MPI uses memory until the request is [completed](Self::complete).
    pub fn post(&self, accesses: &[Access], links: &[Link]) -> Request {
        let origin = self.origin();
        self.borrow(accesses);
        with_judged(accesses, |state, accesses| state.post(origin, accesses, links)).unwrap_or(Request::NONE)
    }

    fn borrow(&self, accesses: &[Access]) {
        let loans = accesses.iter().flat_map(|access| guard::lend(access.span.start()..access.span.end()));
        contain(|| self.loans.borrow_mut().get_or_insert_default().extend(loans));
    }

    /// Does nothing for a request that is already complete.
    pub fn complete(&self, request: Request) {
        let origin = self.origin();
        state::with(|state| state.complete(origin, request));
    }

    /// `real` queues work that the call at `origin` has asked for, and returns 0 if that was accepted.
    pub fn work_at(&self, origin: Origin, stream: usize, accesses: &[Access], real: impl FnOnce() -> i32) -> i32 {
        match queue(stream) {
            Some(queue) => driver::submit_or_batch(origin, queue, accesses, real),
            None => real(),
        }
    }

    /// The work on a stream so far. `None` while that is being captured.
    pub fn work_on(&self, stream: usize) -> Option<Point> {
        let queue = queue(stream)?;
        state::with(|state| state.graphs.frontier(queue).is_none().then(|| state.of_stream(queue).point))?
    }

    /// The call has waited for a stream.
    pub fn wait_stream(&self, stream: usize) {
        let origin = self.origin();
        if let Some(queue) = queue(stream) {
            state::with(|state| state.host_wait(origin, &state.of_stream(queue), None));
        }
    }

    /// The call has waited for the current context.
    pub fn wait_context(&self) {
        let origin = self.origin();
        if let Some(queue) = queue(0) {
            state::with(|state| state.host_wait(origin, &state.of_context(queue.context), None));
        }
    }

    /// Puts the later work of each stream after the present work of all.
    pub fn join(&self, streams: &[usize]) {
        let queues: Vec<Queue> = streams.iter().copied().filter_map(queue).collect();
        state::with(|state| state.join(&queues));
    }

    /// The allocation at `address`, and its start.
    pub fn buffer(&self, address: u64) -> Option<(Buffer, u64)> {
        state::look(|state| state.order.block(address).map(|block| (report::buffer(block), block.range.start)))?
    }

    /// The stream work on `span` that the host has not waited for.
    pub fn in_flight(&self, span: Span) -> Vec<(log::LoggedAccess, Access)> {
        let mut found = Vec::new();
        state::with(|state| state.order.on_streams(span, |op, it| found.push((report::access(op, it.mode), it))));
        found
    }
}

fn noted(chain: Chain) -> Chain {
    if chain.is_in_library {
        threads::note_library();
    }
    chain
}

#[unsafe(link_section = ".text.often")]
fn queue(stream: usize) -> Option<Queue> {
    contain(|| driver::queue(Word(stream as u64), false))?
}
