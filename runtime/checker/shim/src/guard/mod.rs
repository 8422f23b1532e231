//! Finds the host's plain accesses to memory in flight, by means that a correct program cannot run into.
//!
//! - A page that holds nothing but bytes which a stream uses is *closed* with `mprotect`. Any access to it is a race.
//! - Any other page with bytes in flight gets a protection [key](keys), which stops only the program's own instructions
//!   on a [watched thread](threads). The handler steps over those that are innocent.
//! - Without keys, a thread is traced instead, for a stretch after each hooked call.
//! - [Watchpoints](tripwires) and a [digest] of each send see some of what neither does, and [gaps] lists the rest.
//!
//! Lock order: the model's lock, then the guard's. The program's memory is never touched under the guard's.

mod actions;
mod allowance;
mod claims;
mod digest;
mod gaps;
mod heap;
mod keys;
mod lock;
mod mappings;
mod pages;
mod plan;
mod processor;
mod relays;
mod signals;
mod stack;
mod system_calls;
mod threads;
#[cfg_attr(target_arch = "aarch64", path = "no_trace.rs")]
mod trace;
mod tripwires;
mod uses;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use inflight_order::Site;
use inflight_protocol::log::ChainId;
use smallvec::SmallVec;

pub use self::{
    allowance::{Allowance, now},
    gaps::has_met_bound,
    pages::page_size,
    threads::{pause, resume},
    uses::{completed, forget_requests, freed, raced, retire, spare, used},
};
use self::{
    claims::{Claim, Claims, Kind},
    gaps::Gap,
    lock::Locked,
    pages::Runs,
    plan::{Protection, Ranges, outer, plan},
    tripwires::Tripwires,
};
use crate::{call, fault, state::Op, threads::census};

/// The addresses that blocks, and that claims, have ever had.
static BLOCKS: Bounds = Bounds::new();
static CLAIMED: Bounds = Bounds::new();

/// Whether there is a claim, and whether some pages are not as planned.
#[unsafe(link_section = ".data.often")]
static IS_BUSY: AtomicBool = AtomicBool::new(false);
#[unsafe(link_section = ".data.often")]
static HAS_CHANGED: AtomicBool = AtomicBool::new(false);

/// For changing protections on a GPU.
static PROTECTING: Allowance = Allowance::new();

struct Bounds {
    lowest: AtomicU64,
    highest: AtomicU64,
}

impl Bounds {
    const fn new() -> Self {
        Self { lowest: AtomicU64::new(u64::MAX), highest: AtomicU64::new(0) }
    }

    fn widen(&self, range: &Range<u64>) {
        self.lowest.fetch_min(range.start, Relaxed);
        self.highest.fetch_max(range.end, Relaxed);
    }

    fn may_hold(&self, range: &Range<u64>) -> bool {
        range.start < self.highest.load(Relaxed) && range.end > self.lowest.load(Relaxed)
    }
}

/// Pinned, managed or registered memory.
#[derive(Clone)]
struct Block {
    bytes: Range<u64>,
    /// The pages that hold nothing else, and that may be closed.
    pages: Range<u64>,
    is_registered: bool,
}

impl Block {
    /// Whether it may be part of some larger object.
    fn is_shared(&self) -> bool {
        self.pages.is_empty() || self.bytes.start < self.pages.start || self.pages.end < self.bytes.end
    }
}

struct Guard {
    /// By their starts.
    blocks: BTreeMap<u64, Block>,
    claims: Claims,
    /// The claims of streams, and the requests by their numbers.
    streams: BTreeSet<Claim>,
    requests: BTreeMap<u64, uses::Pending>,
    runs: Runs,
    /// The bytes whose pages must be planned anew, and whether all must.
    changed: Vec<Range<u64>>,
    has_lifted: bool,
    /// Whether a page has had to go without a key, since nothing was last in flight.
    lacks_keys: bool,
    /// Goes up whenever the claims change.
    epoch: u64,
    /// The bytes that must not be closed, each with the number of its [`Loan`].
    loans: Vec<(u64, Range<u64>)>,
    loans_made: u64,
    /// The host functions that are running, each with its loan.
    host_functions: Vec<(u64, Arc<Op>)>,
    /// How many operations each call site has had.
    guarded: BTreeMap<Site, u32>,
    tripwires: Tripwires,
}

impl Guard {
    const fn new() -> Self {
        Self {
            blocks: BTreeMap::new(),
            claims: Claims::new(),
            streams: BTreeSet::new(),
            requests: BTreeMap::new(),
            runs: Runs::new(),
            changed: Vec::new(),
            has_lifted: false,
            lacks_keys: false,
            epoch: 0,
            loans: Vec::new(),
            loans_made: 0,
            host_functions: Vec::new(),
            guarded: BTreeMap::new(),
            tripwires: Tripwires::new(),
        }
    }

    fn blocks_in(&self, range: Range<u64>) -> impl Iterator<Item = &Block> {
        let below = self.blocks.range(..range.end).rev().map(|(_, block)| block);
        below.take_while(move |block| block.bytes.end > range.start)
    }

    fn change(&mut self, bytes: Range<u64>) {
        self.epoch += 1;
        self.changed.push(bytes);
        HAS_CHANGED.store(true, Relaxed);
    }

    /// Opens the run at `address` until the next [`settle`]. This allocates nothing.
    fn lift_for_now(&mut self, address: u64) {
        self.runs.at(address).into_iter().for_each(pages::PageRun::lift);
        self.has_lifted = true;
        HAS_CHANGED.store(true, Relaxed);
    }

    fn settle(&mut self) {
        let (start, page) = (Instant::now(), page_size());
        HAS_CHANGED.store(false, Relaxed);
        if std::mem::take(&mut self.has_lifted) {
            self.changed.extend(self.runs.within(0..u64::MAX).filter(|run| run.is_lifted).map(|run| run.pages.clone()));
        }
        let changed: Ranges = self.changed.drain(..).map(|bytes| outer(bytes, page)).collect();
        let loans: Vec<_> = self.loans.iter().map(|(_, bytes)| bytes.clone()).collect();
        let mut needs_handler = false;
        for pages in changed.iter() {
            let claims: Vec<_> = self.claims.near(pages.clone()).collect();
            let mut runs = if claims.is_empty() { Vec::new() } else { plan(pages.clone(), &claims, &loans, page) };
            if !keys::are_usable() {
                self.lacks_keys |= runs.iter().any(|run| run.1.keyed.is_some());
                remove_keys(&mut runs, &loans);
            }
            // A thread that is watched sees to the handler by itself.
            let is_unwatched = claims.iter().any(|claim| claim.kind == Kind::Unkeyed) || !keys::are_usable();
            if !needs_handler && (is_unwatched && !claims.is_empty() || runs.iter().any(|run| run.1.closed.is_some())) {
                needs_handler = true;
                actions::reclaim();
            }
            if runs.iter().any(|run| run.1.keyed.is_some()) {
                relays::start();
                if census::has_started_any() {
                    crate::bounds::note_unwatched_threads();
                }
            }
            self.runs.apply(pages, runs);
        }
        PROTECTING.spend(start.elapsed());
    }

    fn still_lacks_keys(&mut self) -> bool {
        self.lacks_keys &= !self.streams.is_empty() || !self.requests.is_empty();
        self.lacks_keys
    }

    fn new_loan(&mut self) -> u64 {
        self.loans_made += 1;
        self.loans_made
    }

    fn lend(&mut self, loan: u64, bytes: Range<u64>) {
        if self.runs.within(outer(bytes.clone(), page_size())).any(|run| run.protection.closed.is_some()) {
            self.change(bytes.clone());
        }
        self.loans.push((loan, bytes));
    }
}

fn remove_keys(runs: &mut Vec<(Range<u64>, Protection)>, loans: &[Range<u64>]) {
    runs.retain_mut(|(pages, protection)| {
        let is_lent = || loans.iter().any(|loan| loan.start < pages.end && pages.start < loan.end);
        if protection.keyed.is_some() && !is_lent() {
            Gap::NoKeys.note();
        }
        *protection = Protection { closed: protection.closed, ..Protection::default() };
        protection.closed.is_some()
    });
}

/// Starts to follow a block. Of its `pages`, which hold nothing else, those in flight may be closed.
pub fn watch(bytes: Range<u64>, pages: Range<u64>, is_registered: bool) {
    actions::install();
    BLOCKS.widen(&(bytes.start..bytes.end.max(pages.end)));
    crate::threads::mark_block(bytes.clone(), true);
    Locked::new().blocks.insert(bytes.start, Block { bytes, pages, is_registered });
}

#[inline]
pub fn has_had_blocks() -> bool {
    BLOCKS.may_hold(&(0..u64::MAX))
}

/// The bytes of the block at `address`.
pub fn block_at(address: u64) -> Option<Range<u64>> {
    Locked::try_new()?.blocks_in(address..address + 1).next().map(|block| block.bytes.clone())
}

/// Lifts all protection from the blocks in `range`, which are about to change hands.
pub fn forget(range: Range<u64>) {
    if BLOCKS.may_hold(&range) {
        let mut guard = Locked::new();
        for block in guard.blocks_in(range).cloned().collect::<SmallVec<[Block; 1]>>() {
            guard.blocks.remove(&block.bytes.start);
            crate::threads::mark_block(block.bytes.clone(), false);
            guard.drop_claims(block.bytes);
            guard.settle();
        }
    }
}

/// Brings the protections up to date, before the program goes on.
#[inline(never)]
pub fn settle() {
    if HAS_CHANGED.load(Relaxed) {
        protect_anew();
    }
    fault::contain(gaps::log_new);
}

#[inline(never)]
fn protect_anew() {
    fault::contain(|| Locked::new().settle());
}

/// The same at the end of a hooked call. A thread on which the program itself is known to make such calls is watched.
///
/// `own_chain` may have to walk the stack, so it is asked only if a trace is to follow the call.
#[inline]
pub fn leave_call(is_known_as_own: bool, own_chain: impl FnOnce() -> Option<ChainId>) {
    if HAS_CHANGED.load(Relaxed) {
        protect_anew();
    }
    if is_known_as_own {
        threads::start();
    }
    if IS_BUSY.load(Relaxed) && trace::stands_in() {
        trace_after(own_chain);
    }
    fault::contain(gaps::log_new);
}

#[inline(never)]
fn trace_after(own_chain: impl FnOnce() -> Option<ChainId>) {
    let lacks_keys = Locked::new().still_lacks_keys();
    if lacks_keys && let Some(chain) = own_chain() {
        trace::prepare(chain);
    }
}

/// Lifts all protection for good.
pub fn abandon() {
    keys::give_up();
    IS_BUSY.store(false, Relaxed);
    Locked::new().runs.apply(0..u64::MAX, Vec::new());
}

/// Whether the kernel would race if it made this access for the thread.
fn may_race(bytes: &Range<u64>, writes: bool) -> bool {
    // A library's own threads fill the buffers of requests.
    let is_checked = || BLOCKS.may_hold(bytes) || threads::watch() == threads::Watch::On;
    CLAIMED.may_hold(bytes)
        && is_checked()
        && !fault::has_stopped()
        && Locked::try_new().is_some_and(|guard| guard.claims.conflict(bytes.clone(), writes).is_some())
}

/// While this lives, some pages are not closed, as the kernel or a network card may be using them.
pub struct Loan(u64);

pub type Loans = SmallVec<[Loan; 2]>;

pub fn lend(bytes: Range<u64>) -> Loans {
    if !BLOCKS.may_hold(&bytes) {
        return Loans::new();
    }
    let mut guard = Locked::new();
    if guard.blocks_in(bytes.clone()).next().is_none() {
        return Loans::new();
    }
    let loan = guard.new_loan();
    guard.lend(loan, bytes);
    if !guard.changed.is_empty() {
        guard.settle();
    }
    [Loan(loan)].into_iter().collect()
}

impl Drop for Loan {
    fn drop(&mut self) {
        let guard = &mut *Locked::new();
        guard.host_functions.retain(|(loan, _)| *loan != self.0);
        for (_, bytes) in guard.loans.extract_if(.., |(loan, _)| *loan == self.0).collect::<SmallVec<[_; 2]>>() {
            if !guard.streams.is_empty() || guard.claims.near(bytes.clone()).next().is_some() {
                guard.change(bytes);
            }
        }
    }
}

/// Runs a host function, which is `op` in its stream. It may use, in any way, the memory of the work that follows it.
pub fn host_function(op: Option<&Arc<Op>>, function: impl FnOnce()) {
    let lend_later_work = |op: &Arc<Op>| {
        let guard = &mut *Locked::new();
        let loan = guard.new_loan();
        guard.host_functions.push((loan, op.clone()));
        for claim in guard.streams.clone() {
            if guard.claims.holders(&claim).is_some_and(|all| all.values().any(|later| later.point().covers(op))) {
                guard.lend(loan, claim.hull());
            }
        }
        guard.settle();
        Loan(loan)
    };
    let loan = call::library(|| fault::contain(|| op.map(lend_later_work)));
    threads::unwatched(|| {
        call::library(threads::start);
        function();
    });
    call::library(|| (drop(loan), settle()));
}
