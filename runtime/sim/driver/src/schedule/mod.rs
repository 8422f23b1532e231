//! Decides when enqueued work runs, and runs it.
//!
//! An operation runs once it is *wanted* and all that it waits for has ended. Normally everything is wanted at once.
//! Under `--provoke` only what a wait needs is, and work that can overtake what it races with. The thread that notices
//! runs the operation, without the lock; interactive work gets a thread of its own.

mod clock;
mod fault;
mod footprint;
mod overdue;
mod queue;
mod work;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Condvar, LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use self::queue::{LaneId, Operation, Queue};
pub use self::{
    clock::{count_if, time_precisely},
    fault::Fault,
    footprint::Footprint,
    queue::{Ticket, Tickets},
    work::{Kind, Work},
};
use crate::{OPTIONS, error::Error, ffi, lock};

/// Beyond this many operations, all that is held back runs and the caller blocks, as on a GPU whose queue is full.
const MAX_OPERATIONS: usize = 16_384;
/// Beyond this much staged or freed memory, all that is held back runs.
const MAX_HELD_BYTES: u64 = 512 << 20;
/// Under `--provoke`, this many queries find work unfinished before one runs it.
const REFUSED_POLLS: u32 = 3;
const POLL_INTERVAL: Duration = Duration::from_micros(50);

#[derive(Default)]
struct State {
    queue: Queue,
    sleepers: usize,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
static PROGRESS: Condvar = Condvar::new();

type Guard = MutexGuard<'static, State>;

/// Enqueues without running anything, so the caller may hold the driver's lock. [`advance`] must follow.
pub fn push(lane: LaneId, work: Work, after: Tickets, fault: Fault) -> Ticket {
    let interactive = work.interactive;
    let queue = &mut lock(&STATE).queue;
    let ticket = queue.push(lane, Operation { work, after, enqueued: clock::now(), fault });
    if !OPTIONS.provoke || queue.races(&ticket) {
        queue.want(std::slice::from_ref(&ticket));
    } else if interactive {
        overdue::watch_interactive(ticket.clone());
    } else {
        overdue::watch_idleness();
    }
    ticket
}

/// Runs what is due, and keeps the queue bounded.
pub fn advance() {
    let mut state = lock(&STATE);
    if state.queue.len > MAX_OPERATIONS || state.queue.held_bytes > MAX_HELD_BYTES {
        state.queue.want_all();
    }
    run_until(state, None, |queue| queue.len <= MAX_OPERATIONS);
}

/// Runs these operations as far as that needs no waiting, and says whether any was held back.
fn release(tickets: &[Ticket]) -> bool {
    release_with(|queue| queue.want(tickets))
}

/// The same for all operations.
pub fn release_all() -> bool {
    release_with(Queue::want_all)
}

fn release_with(want: impl FnOnce(&mut Queue) -> bool) -> bool {
    let mut state = lock(&STATE);
    let held_back = want(&mut state.queue);
    drop(run_due(state));
    held_back
}

/// For running work that polls memory. What it waits for may be held back, so another thread runs all of that.
pub fn pause() {
    if lock(&STATE).queue.want_all() {
        spawn(|| drop(run_due(lock(&STATE))));
    }
    thread::sleep(POLL_INTERVAL);
}

/// Returns once these operations have ended.
pub fn wait(tickets: &[Ticket]) {
    wait_at_most(tickets, None);
}

pub fn wait_at_most(tickets: &[Ticket], limit: Option<Duration>) {
    run_until(wanting(tickets), limit.map(|limit| Instant::now() + limit), |_| tickets.iter().all(Ticket::is_done));
    fault::note_wait();
    clock::catch_up(tickets.iter().filter_map(Ticket::ended).fold(f64::MIN, f64::max));
}

/// Whether these operations have ended. `polls` counts the queries of one event or stream, so that a program which asks
/// once and goes on sees unfinished work, while a polling loop ends.
pub fn poll(tickets: &[Ticket], polls: &AtomicU32) -> bool {
    let is_done = || tickets.iter().all(Ticket::is_done);
    if !is_done() && polls.fetch_add(1, Relaxed) >= REFUSED_POLLS {
        release(tickets);
        // The work may be on another thread, which a spinning caller would starve.
        thread::yield_now();
    }
    let done = is_done();
    if done {
        polls.store(0, Relaxed);
        wait(tickets);
    }
    done
}

fn wanting(tickets: &[Ticket]) -> Guard {
    let mut state = lock(&STATE);
    state.queue.want(tickets);
    state
}

fn run_until(mut state: Guard, deadline: Option<Instant>, reached: impl Fn(&Queue) -> bool) {
    loop {
        state = run_due(state);
        let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        if reached(&state.queue) || left.is_zero() {
            return;
        }
        state.sleepers += 1;
        state = PROGRESS.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        state.sleepers -= 1;
    }
}

fn run_due(mut state: Guard) -> Guard {
    while let Some((ticket, operation)) = state.queue.take_next() {
        drop(state);
        state = if operation.work.interactive {
            spawn(move || drop(run_due(run(&ticket, operation))));
            lock(&STATE)
        } else {
            run(&ticket, operation)
        };
    }
    state
}

fn run(ticket: &Ticket, operation: Operation) -> Guard {
    let Operation { work, after, enqueued, fault } = operation;
    let mut time = after.iter().filter_map(Ticket::ended).fold(enqueued, f64::max);
    let held_bytes = work.held_bytes;
    if !work.is_nothing() && !fault.has_happened() {
        let computes = matches!(work.kind, Kind::Kernel | Kind::Graph) && !work.interactive;
        let (outcome, spent) = clock::measure(computes, || catch_unwind(AssertUnwindSafe(|| work.run(0))));
        let outcome = outcome.unwrap_or_else(|panic| {
            ffi::report_panic("device work", &*panic);
            Err(Error::Unknown)
        });
        if let Err(error) = outcome {
            fault.set(error);
        }
        time += spent;
    }
    drop(work);

    let mut state = lock(&STATE);
    state.queue.finish(ticket, held_bytes, time);
    if state.sleepers > 0 {
        PROGRESS.notify_all();
    }
    state
}

fn spawn(body: impl FnOnce() + Send + 'static) {
    // A host function gets the stack that the driver's own threads would have.
    let started = thread::Builder::new().name("inflight-sim".into()).stack_size(8 << 20).spawn(body);
    if let Err(error) = started {
        // The work is lost, so every wait for it would hang.
        eprintln!("inflight: the simulator cannot start a thread: {error}");
        std::process::abort();
    }
}
