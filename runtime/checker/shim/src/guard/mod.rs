//! Finds plain host accesses to pinned and managed memory in flight, by protecting its pages.
//!
//! A page that is in flight as a whole is one that a correct program leaves alone. A page that is only partly in flight
//! is protected too, so an innocent access may fault: it is then let through. A system call would fail and not fault,
//! so [`system_calls`] lifts the protection for the C library's I/O, and so does every MPI call for its buffers.
//! What cannot be protected gets [`tripwires`].
//!
//! Lock order: the model's lock, then the guard's. The program's memory is never touched under the guard's.

mod actions;
mod allowance;
mod processor;
mod region;
mod signals;
mod stack;
mod system_calls;
mod tripwires;

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    ops::{Deref, DerefMut, Range},
    sync::{
        Arc, LazyLock, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use inflight_order::{Access, Actor, Memory, Order, Site};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::region::page_size;
use self::{
    allowance::Allowance,
    region::{Region, Use},
    tripwires::Tripwires,
};
use crate::{
    is_simulated, lock,
    state::{Info, Op},
};

/// This many operations of each call site are guarded whatever it costs.
const ALWAYS_GUARDED: u32 = 16;

static GUARD: LazyLock<Mutex<Guard>> = LazyLock::new(Mutex::default);

/// No region has ever lain outside these addresses.
static LOWEST: AtomicU64 = AtomicU64::new(u64::MAX);
static HIGHEST: AtomicU64 = AtomicU64::new(0);
/// Whether anything is guarded, and whether `Guard::changed` holds anything.
static IS_BUSY: AtomicBool = AtomicBool::new(false);
static HAS_CHANGED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Guard {
    /// By their start, as in the next two.
    regions: BTreeMap<u64, Region>,
    /// Those with something in flight.
    busy: BTreeSet<u64>,
    /// Those whose protection is not up to date.
    changed: BTreeSet<u64>,
    /// For changing protections on a GPU, and for stepping over innocent accesses.
    protecting: Allowance,
    stepping: Allowance,
    guarded: FxHashMap<Site, u32>,
    tripwires: Tripwires,
}

thread_local!(static IS_LOCKED: Cell<bool> = const { Cell::new(false) });

/// The guard, locked. A signal handler of the program that interrupts this thread must not wait for it.
struct Locked(MutexGuard<'static, Guard>, Marked);

struct Marked;

impl Locked {
    fn new() -> Self {
        IS_LOCKED.set(true);
        Self(lock(&GUARD), Marked)
    }
}

impl Drop for Marked {
    fn drop(&mut self) {
        IS_LOCKED.set(false);
    }
}

impl Deref for Locked {
    type Target = Guard;

    fn deref(&self) -> &Guard {
        &self.0
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Guard {
        &mut self.0
    }
}

fn may_hold(range: &Range<u64>) -> bool {
    range.start < HIGHEST.load(Relaxed) && range.end > LOWEST.load(Relaxed)
}

impl Guard {
    fn starts_in(&self, range: &Range<u64>) -> SmallVec<[u64; 2]> {
        let below = self.regions.range(..range.end).rev();
        below.take_while(|(_, region)| region.bytes.end > range.start).map(|(&start, _)| start).collect()
    }

    fn change(&mut self, start: u64) -> Option<&mut Region> {
        self.changed.insert(start);
        HAS_CHANGED.store(true, Relaxed);
        self.regions.get_mut(&start)
    }

    fn add_use(&mut self, start: u64, new: Use) {
        self.change(start).into_iter().for_each(|region| region.add(new.clone()));
        self.busy.insert(start);
        IS_BUSY.store(true, Relaxed);
    }

    fn can_afford(&mut self, op: &Op) -> bool {
        let count = self.guarded.entry(op.site).or_default();
        *count = count.saturating_add(1);
        *count <= ALWAYS_GUARDED || self.protecting.remains()
    }

    fn add_tripwire(&mut self, op: &Arc<Op>, access: Access) {
        if self.tripwires.has_room() {
            let start = Instant::now();
            actions::install();
            actions::reclaim();
            self.tripwires.add(op, access);
            IS_BUSY.store(true, Relaxed);
            // To take it down costs as much again.
            self.protecting.spend(2 * start.elapsed());
        }
    }

    fn lend(&mut self, start: u64) -> Option<Loan> {
        let region = self.regions.get_mut(&start)?;
        region.loans += 1;
        region.open();
        Some(Loan(start))
    }

    fn settle(&mut self) {
        let start = Instant::now();
        HAS_CHANGED.store(false, Relaxed);
        if !self.busy.is_empty() {
            actions::reclaim();
        }
        for start in std::mem::take(&mut self.changed) {
            self.regions.get_mut(&start).into_iter().for_each(Region::protect);
        }
        self.protecting.spend(start.elapsed());
    }
}

/// Starts to follow a block. Of its `pages`, which hold nothing else, those in flight will be protected.
pub fn watch(bytes: Range<u64>, pages: Range<u64>) {
    if !pages.is_empty() {
        actions::install();
    }
    LOWEST.fetch_min(bytes.start, Relaxed);
    HIGHEST.fetch_max(bytes.end.max(pages.end), Relaxed);
    Locked::new().regions.insert(bytes.start, Region::new(bytes, pages));
}

/// Lifts all protection in `range`, which is about to change hands.
pub fn forget(range: Range<u64>) {
    if may_hold(&range) {
        let mut guard = Locked::new();
        for start in guard.starts_in(&range) {
            guard.regions.remove(&start).iter_mut().for_each(Region::open);
            guard.busy.remove(&start);
        }
    }
}

/// Notes the accesses of a stream's operation or a request.
pub fn used(order: &Order<Info>, op: &Arc<Op>, accesses: &[Access]) {
    let is_request = op.actor == Actor::Request;
    let bytes = |access: &Access| access.span.start()..access.span.end();
    let mut near = accesses.iter().filter(|access| is_request || may_hold(&bytes(access))).peekable();
    if near.peek().is_none() {
        return;
    }
    let (mut guard, mut verdict) = (Locked::new(), None);
    let mut is_afforded = |guard: &mut Guard| *verdict.get_or_insert_with(|| guard.can_afford(op));
    let is_needed = is_request || is_simulated() || crate::options().is_some_and(|options| options.waits);
    for (index, access) in near.enumerate() {
        for start in guard.starts_in(&bytes(access)) {
            if is_needed || is_afforded(&mut guard) {
                guard.add_use(start, Use::new(op, *access, is_simulated()));
            }
        }
        let is_unprotected = || match order.block(access.span.start()).map(|block| block.memory) {
            Some(Memory::Device) => false,
            memory => is_request || memory == Some(Memory::Registered),
        };
        // A message of many pieces must not take all the wires.
        if index < 2 && access.guess.is_none() && is_unprotected() && is_afforded(&mut guard) {
            guard.add_tripwire(op, *access);
        }
    }
}

/// The block at `start` has been freed, but is held back: any access to it is a fault.
pub fn freed(start: u64) {
    if may_hold(&(start..start + 1)) {
        Locked::new().change(start).into_iter().for_each(Region::free);
    }
}

/// Other processes may reach these blocks at any time, so only what is wholly in flight can be protected.
pub fn expose(range: Range<u64>) {
    let mut guard = Locked::new();
    for start in guard.starts_in(&range) {
        guard.change(start).into_iter().for_each(Region::expose);
    }
}

/// Drops the uses that the host has now waited for.
pub fn retire(order: &mut Order<Info>) {
    if !IS_BUSY.load(Relaxed) {
        return;
    }
    let Guard { regions, busy, changed, tripwires, .. } = &mut *Locked::new();
    tripwires.retire(order);
    busy.retain(|start| {
        let Some(region) = regions.get_mut(start) else { return false };
        for op in region.take_finished(order) {
            // What the host does with the memory from now on is not seen, so the wait may well have been needed.
            order.rely_on(&op);
            changed.insert(*start);
        }
        region.is_busy()
    });
    IS_BUSY.store(!busy.is_empty() || !tripwires.is_empty(), Relaxed);
    HAS_CHANGED.store(!changed.is_empty(), Relaxed);
}

/// Brings the protections up to date, before the program goes on.
pub fn settle() {
    if HAS_CHANGED.load(Relaxed) {
        crate::fault::contain(|| Locked::new().settle());
    }
}

/// Lifts all protection for good.
pub fn abandon() {
    Locked::new().regions.values_mut().for_each(Region::open);
}

/// While this lives, a block is not protected, as the kernel or a network card is using it.
pub struct Loan(u64);

pub type Loans = SmallVec<[Loan; 2]>;

pub fn lend(range: Range<u64>) -> Loans {
    if !may_hold(&range) || IS_LOCKED.get() {
        return Loans::new();
    }
    let mut guard = Locked::new();
    guard.starts_in(&range).into_iter().filter_map(|start| guard.lend(start)).collect()
}

/// Any MPI call may work on any pending request.
pub fn lend_requests() -> Loans {
    if !IS_BUSY.load(Relaxed) || !is_simulated() {
        return Loans::new();
    }
    let mut guard = Locked::new();
    let starts: Vec<u64> = guard.busy.iter().copied().filter(|start| guard.regions[start].has_request()).collect();
    starts.into_iter().filter_map(|start| guard.lend(start)).collect()
}

impl Drop for Loan {
    fn drop(&mut self) {
        Locked::new().change(self.0).into_iter().for_each(|region| region.loans = region.loans.saturating_sub(1));
    }
}

/// What a fault was.
enum Verdict {
    /// Not the guard's doing.
    Foreign,
    /// Its page was open by the time that the guard looked.
    Stale,
    Innocent {
        may_step: bool,
    },
    Racing {
        writes: bool,
    },
}

/// Judges a fault, and opens its block until the next [`settle`].
fn judge(address: u64, is_known_write: bool) -> Verdict {
    let mut guard = Locked::new();
    let may_step = guard.stepping.remains();
    let found = guard.regions.range(..=address).next_back().filter(|(_, region)| region.pages.contains(&address));
    let Some(region) = found.map(|(&start, _)| start).and_then(|start| guard.change(start)) else {
        return Verdict::Foreign;
    };
    let Some(was_readable) = region.is_readable_at(address) else { return Verdict::Stale };
    let writes = is_known_write || was_readable;
    region.open();
    if region.forbids(address, writes) { Verdict::Racing { writes } } else { Verdict::Innocent { may_step } }
}

/// See [`Tripwires::take`].
fn tripped(data: u64) -> Option<(Access, Range<u64>)> {
    Locked::new().tripwires.take(data)
}

/// Closes the block again after an innocent access that began at `start`.
fn stepped(start: Instant) {
    let mut guard = Locked::new();
    guard.settle();
    guard.stepping.spend(start.elapsed());
}
