//! Gives each thread a clock of its own, in a program that is [built for that](inflight_protocol::threads).
//!
//! An edge that is missed would be a false alarm, and one too many only hides a race. So a thread or a call whose edges
//! cannot be seen follows all others and precedes them, as in a program that is not built so.

mod accesses;
mod cells;
pub mod census;
mod edges;
mod lifetime;

use std::{
    cell::Cell,
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
};

use inflight_order::Order;
use inflight_protocol::threads::{Acquire, Hooks};

pub use self::accesses::{mark_block, touch};
use self::cells::Versions;
use crate::{call, fault, state::Info};

/// Whether the program is built for threads, whether it has started one, and whether they share one timeline after all.
static IS_BUILT: AtomicBool = AtomicBool::new(false);
#[unsafe(link_section = ".data.often")]
static HAS_PARTED: AtomicBool = AtomicBool::new(false);
static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);

/// What the threads that are not followed have heard, which counts for all.
static HEARD_BY_ALL: Versions = Versions::new();

/// How often work or a wait has had no seat.
static UNSEATED_CALLS: AtomicU64 = AtomicU64::new(0);

/// These stand for the atomics inside the kernel and inside MPI. No real one has such an address.
const KERNEL: usize = 8;
const MPI: usize = 16;

/// It has no destructor, so it lasts through those of the program.
struct Thread {
    is_followed: Cell<bool>,
    /// Whether its present call comes through a library, whose locks are not seen.
    is_in_library: Cell<bool>,
    seat: Cell<Option<usize>>,
    heard: Versions,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            is_followed: Cell::new(false),
            is_in_library: Cell::new(false),
            seat: Cell::new(None),
            heard: Versions::new(),
        }
    };
}

impl Thread {
    fn heard(&self) -> &Versions {
        if self.is_followed.get() { &self.heard } else { &HEARD_BY_ALL }
    }
}

#[unsafe(no_mangle)]
extern "C" fn inflight_threads_1() -> *const Hooks {
    static HOOKS: Hooks = Hooks {
        filter: accesses::filter,
        touch,
        release: edges::release,
        acquire: edges::acquire,
        fence: edges::fence,
        enter: edges::enter,
        leave: edges::leave,
        create: lifetime::create,
        foreign_lock,
    };
    // Which wait was needed is worked out for one timeline only.
    if crate::options().is_none_or(|options| options.waits) {
        return std::ptr::null();
    }
    if !IS_BUILT.swap(true, SeqCst) {
        THREAD.with(|thread| thread.is_followed.set(true));
    }
    &raw const HOOKS
}

#[inline]
pub fn has_parted() -> bool {
    HAS_PARTED.load(SeqCst)
}

#[inline]
pub fn are_apart() -> bool {
    has_parted() && !HAS_GIVEN_UP.load(SeqCst) && !fault::has_stopped()
}

/// The calling thread uses something that orders threads unseen. That is harmless until a second one does.
fn give_up_if_second(first: &AtomicUsize) {
    let thread = crate::this_thread();
    if first.load(SeqCst) != thread && first.compare_exchange(0, thread, SeqCst, SeqCst).is_err() {
        HAS_GIVEN_UP.store(true, SeqCst);
    }
}

extern "C" fn foreign_lock() {
    static FIRST: AtomicUsize = AtomicUsize::new(0);
    if call::is_users_code() {
        give_up_if_second(&FIRST);
    }
}

/// A hooked call of the program starts.
#[inline]
pub fn enter_call(name: &str) {
    census::set_in_call(true);
    if has_parted() {
        enter_call_apart(name);
    }
}

#[inline(never)]
fn enter_call_apart(name: &str) {
    static FIRST_IN_NCCL: AtomicUsize = AtomicUsize::new(0);
    if are_apart() {
        accesses::flush();
        if name.starts_with("MPI") {
            // Another rank may pass on to one thread what it has from another.
            edges::release(MPI, false);
        } else if name.starts_with("nccl") {
            give_up_if_second(&FIRST_IN_NCCL);
        }
    }
}

/// The call has turned out to come through a shared library.
pub fn note_library() {
    if has_parted() {
        THREAD.with(|thread| thread.is_in_library.set(true));
    }
}

#[inline]
pub fn leave_call(name: &str) {
    census::set_in_call(false);
    if has_parted() {
        leave_call_apart(name);
    }
}

#[inline(never)]
fn leave_call_apart(name: &str) {
    if are_apart() {
        THREAD.with(|thread| thread.is_in_library.set(false));
        if name.starts_with("MPI") {
            edges::acquire(MPI, Acquire::Now);
        }
    }
}

/// Runs a system call that reads from a file, a pipe or a socket, or writes to one. `touch` gives its accesses.
#[inline]
pub fn system_call<T: Copy>(is_input: bool, real: impl FnOnce() -> T, touch: impl FnOnce(T)) -> T {
    if !are_apart() || !call::is_users_code() {
        return real();
    }
    if !is_input {
        edges::release(KERNEL, false);
    }
    let result = real();
    if is_input {
        edges::acquire(KERNEL, Acquire::Now);
    }
    touch(result);
    result
}

/// Whose clock the model has while its lock is held.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum View {
    /// There is only one.
    #[default]
    Only,
    Seat(usize),
    /// With whether the thread has worked or waited.
    Unseated(bool),
}

impl View {
    #[inline]
    pub fn enter(order: &mut Order<Info>) -> Self {
        if has_parted() { THREAD.with(|thread| Self::of(thread, order)) } else { Self::Only }
    }

    fn of(thread: &Thread, order: &mut Order<Info>) -> Self {
        let heard = |seat| thread.heard.get(seat).max(HEARD_BY_ALL.get(seat));
        let is_seen = thread.is_followed.get() && !thread.is_in_library.get() && !call::is_in_callback() && are_apart();
        let Some(seat) = is_seen.then(|| thread.seat.get().or_else(|| order.take_seat(heard))).flatten() else {
            order.enter_unseated();
            return Self::Unseated(false);
        };
        thread.seat.set(Some(seat));
        order.enter_seat(seat, heard);
        Self::Seat(seat)
    }

    /// The thread works or waits.
    pub fn note_work(&mut self) {
        if let Self::Unseated(has_worked) = self {
            *has_worked = true;
            UNSEATED_CALLS.fetch_add(1, SeqCst);
        }
    }

    #[inline]
    pub fn leave(self, order: &mut Order<Info>) {
        match self {
            Self::Only => {}
            Self::Unseated(has_worked) => order.leave_unseated(has_worked),
            Self::Seat(seat) => THREAD.with(|thread| {
                if thread.heard.raise(seat, order.leave_seat(seat)) {
                    edges::pass_on(&thread.heard);
                }
            }),
        }
    }
}
