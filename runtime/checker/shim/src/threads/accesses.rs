//! The threads' plain loads and stores to memory that a stream can reach.
//!
//! Neighbouring accesses grow into one run, which the model gets just before the thread's clock is passed on or changes.

use std::{
    cell::{Cell, RefCell},
    mem,
    ops::Range,
    ptr,
    sync::atomic::{
        AtomicU8, AtomicU64,
        Ordering::{Relaxed, SeqCst},
    },
    time::Duration,
};

use inflight_order::{Access, Mode, Span};
use inflight_protocol::threads::{FILTER_LEN, filter_index};

use super::{IS_BUILT, THREAD, UNSEATED_CALLS, are_apart, edges};
use crate::{
    call, chain,
    fault::contain,
    guard::{self, Allowance},
    log,
    state::{self, Origin},
};

/// What reports call such an access.
const NAME: &str = "host access";

const OPEN_RUNS: usize = 8;

/// What one run is taken to cost.
const RUN: Duration = Duration::from_micros(2);
static OPENING: Allowance = Allowance::new();

/// How many blocks have bytes on the pages of each place. A count that reaches the top stays there.
static FILTER: [AtomicU8; FILTER_LEN] = [const { AtomicU8::new(0) }; FILTER_LEN];

static BLOCKS_GONE: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
struct Run {
    start: u64,
    end: u64,
    /// The block, which the run does not leave.
    lowest: u64,
    highest: u64,
    writes: bool,
    origin: Origin,
    unseated_calls: u64,
}

/// A thread's open runs. Each access looks them up, so they are one value without a destructor.
struct Runs {
    /// The latest first. A signal handler finds them borrowed.
    open: RefCell<[Option<Run>; OPEN_RUNS]>,
    /// While there are runs, the signals that were blocked at the first.
    blocked: Cell<Option<u64>>,
    /// The block of the latest run, with the value of [`BLOCKS_GONE`] at which it was found.
    block: Cell<(u64, u64, u64)>,
}

thread_local! {
    static RUNS: Runs = const {
        Runs { open: RefCell::new([None; OPEN_RUNS]), blocked: Cell::new(None), block: Cell::new((0, 0, 0)) }
    };
}

#[inline(always)]
fn runs() -> &'static Runs {
    // SAFETY: the value lasts as long as its thread, and is not `Sync`, so the reference cannot leave that.
    unsafe { &*RUNS.with(ptr::from_ref) }
}

pub extern "C" fn filter() -> *const u8 {
    FILTER.as_ptr().cast()
}

/// Pinned, managed or registered memory comes or goes.
pub fn mark_block(bytes: Range<u64>, has_come: bool) {
    const PAGE: usize = 4096;
    if IS_BUILT.load(Relaxed) {
        BLOCKS_GONE.fetch_add(u64::from(!has_come), SeqCst);
        if has_come {
            crate::bounds::count(|bounds| &mut bounds.threaded_blocks);
        }
        for page in (bytes.start as usize / PAGE * PAGE..bytes.end as usize).step_by(PAGE) {
            let count = &FILTER[filter_index(page)];
            let change =
                |count: u8| (count < u8::MAX).then(|| if has_come { count + 1 } else { count.saturating_sub(1) });
            _ = count.fetch_update(Relaxed, Relaxed, change);
        }
    }
}

pub extern "C" fn touch(address: usize, len: usize, writes: bool) {
    let (start, end) = (address as u64, address.saturating_add(len) as u64);
    let Ok(mut open) = runs().open.try_borrow_mut() else { return };
    for run in open.iter_mut().map_while(Option::as_mut) {
        if run.writes == writes && start <= run.end && run.start <= end && run.lowest <= start && end <= run.highest {
            (run.start, run.end) = (run.start.min(start), run.end.max(end));
            return;
        }
    }
    drop(open);
    touch_apart(start..end, writes);
}

#[inline(never)]
fn touch_apart(bytes: Range<u64>, writes: bool) {
    if !bytes.is_empty() && FILTER[filter_index(bytes.start as usize)].load(Relaxed) != 0 && is_recording() {
        keeping_errno(|| open(bytes, writes));
    }
}

/// Precompiled code may release an atomic before the run could be flushed.
fn is_recording() -> bool {
    are_apart()
        && THREAD.with(|thread| thread.is_followed.get())
        && call::is_users_code()
        && !call::is_in_callback()
        && !edges::is_in_precompiled_code()
}

/// The program may be about to read `errno`.
fn keeping_errno(work: impl FnOnce()) {
    // SAFETY: the location is this thread's.
    unsafe {
        let errno = *libc::__errno_location();
        call::library(|| contain(work));
        *libc::__errno_location() = errno;
    }
}

/// Scattered accesses to one block take the guard's lock once.
fn block_at(address: u64) -> Option<Range<u64>> {
    let (gone, (start, end, found_at)) = (BLOCKS_GONE.load(SeqCst), runs().block.get());
    let block = Some(start..end).filter(|block| found_at == gone && block.contains(&address));
    block.or_else(|| guard::block_at(address).inspect(|block| runs().block.set((block.start, block.end, gone))))
}

fn open(bytes: Range<u64>, writes: bool) {
    let Some(block) = block_at(bytes.start) else { return };
    if !OPENING.remains() {
        let reason = "threads made so many separate accesses to pinned or managed memory that only some were compared \
                      with the work of other threads";
        return log::unmodelled("host accesses of threads", reason);
    }
    OPENING.spend(RUN);
    let origin = Origin { chain: chain::here(NAME).id, what: NAME };
    let (lowest, highest, unseated_calls) = (block.start, block.end, UNSEATED_CALLS.load(SeqCst));
    let run = Run { start: bytes.start, end: bytes.end.min(highest), lowest, highest, writes, origin, unseated_calls };
    let Runs { open, blocked, .. } = runs();
    blocked.set(blocked.get().or_else(|| Some(blocked_signals())));
    open.borrow_mut().rotate_right(1);
    let oldest = open.borrow_mut()[0].replace(run);
    oldest.into_iter().for_each(judge);
}

fn judge(run: Run) {
    let access =
        Access::new(if run.writes { Mode::Write } else { Mode::Read }, Span::new(run.start, run.end - run.start));
    // Work without a seat may have followed the run by an edge that was not seen.
    let is_judged = || are_apart() && run.unseated_calls == UNSEATED_CALLS.load(SeqCst);
    state::with(|state| is_judged().then(|| state.thread_access(run.origin, access)));
}

fn blocked_signals() -> u64 {
    // SAFETY: the function fills the set in, whose first word has the signals up to 64.
    unsafe {
        let mut set: libc::sigset_t = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &raw mut set);
        ptr::from_ref(&set).cast::<u64>().read()
    }
}

fn take() -> impl Iterator<Item = Run> {
    runs().blocked.set(None);
    runs().open.try_borrow_mut().map(|mut open| mem::take(&mut *open)).into_iter().flatten().flatten().rev()
}

/// At the start of a hooked call.
#[inline]
pub fn flush() {
    if runs().blocked.get().is_some() {
        take().for_each(judge);
    }
}

/// A signal handler may get here, and must not take the model's lock or the heap's. It shows by its blocked signal.
#[inline]
pub fn flush_at_edge() {
    if let Some(blocked) = runs().blocked.get() {
        let is_users_code = call::is_users_code();
        keeping_errno(|| take().filter(|_| is_users_code && blocked == blocked_signals()).for_each(judge));
    }
}
