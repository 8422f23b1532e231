//! One-sided communication: the calls that make windows and open and close their epochs.
//!
//! The origin's buffer is a request that lasts until a flush or the end of its epoch. The target makes no call for a
//! transfer, so both ranks log their use of the window and the launcher joins the two logs.

mod exposure;
mod series;
mod state;

use std::{
    hash::BuildHasher,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use inflight_order::Access;
use inflight_protocol::log;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::state::Window;
use super::{
    Late,
    abi::{Abi, Handle},
    after,
    comm::{self, Comm},
    effect::Remote,
    enter, lock,
};
use crate::{
    call::{self, Call, Request},
    fault::contain,
    table::{Symbol, Word, export, hook},
};

/// Keeps the log of a program flat that makes a window for each step.
const MOST_COMPARED: u32 = 1024;

static WINDOWS: LazyLock<Mutex<FxHashMap<Handle, Window>>> = LazyLock::new(Mutex::default);

/// Spares programs without windows the lock.
static HAS_WINDOWS: AtomicBool = AtomicBool::new(false);

/// How many windows each group of world ranks has made, on which its members agree.
static MADE: LazyLock<Mutex<FxHashMap<Vec<u32>, u32>>> = LazyLock::new(Mutex::default);

/// Where the memory of a new window is.
enum Base {
    Given(Word),
    /// MPI stores the address here.
    Allocated(Word),
}

macro_rules! constructors {
    ($($name:literal ($($argument:ident),*) => $base:expr, $size:ident, $unit:ident, $comm:ident, $window:ident;)*) => {
        pub const LATE: &[Late] = &[$({
            unsafe fn handler(function: &'static Symbol, arguments: &[Word]) -> i32 {
                let [$($argument),*] = *arguments else { unreachable!("a hook passes all its arguments") };
                let unit = $unit.integer(function.name().ends_with("_c"));
                // SAFETY: the hook passes the program's arguments.
                unsafe { after(function, arguments, |call, abi| create(call, abi, $base, $size, unit, $comm, $window)) }
            }
            export!([$name] ($($argument),*) => handler);
            Late { name: concat!($name, "_c"), hook: hook!([$name, "_c"] ($($argument),*) => handler) }
        }),*];
    };
}

constructors! {
    "MPI_Win_create" (base, size, unit, _info, comm, window) => Base::Given(base), size, unit, comm, window;
    "MPI_Win_allocate" (size, unit, _info, comm, base, window) => Base::Allocated(base), size, unit, comm, window;
    "MPI_Win_allocate_shared" (size, unit, _info, comm, base, window) =>
        Base::Allocated(base), size, unit, comm, window;
}

export!(["MPI_Win_create_dynamic"] (info, comm, window) => |function, arguments| {
    let (base, comm, window) = (Base::Given(Word::NULL), arguments[1], arguments[2]);
    // SAFETY: the hook passes the program's arguments.
    unsafe { after(function, arguments, |call, abi| create(call, abi, base, Word(0), 1, comm, window)) }
});
export!(["MPI_Win_free"] (window) => free);

/// Each row says what a call that has succeeded does to its window.
macro_rules! rows {
    (|$call:ident, $state:ident| $([$($name:literal),+] $arguments:tt of $window:ident => $effect:expr;)*) => {$(
        const _: () = {
            unsafe fn handler(function: &'static Symbol, arguments: &[Word]) -> i32 {
                rows!(@bind arguments $arguments);
                let update = |$call: &Call, abi: &'static Abi| {
                    synchronize($call, abi.handle($window), |$state| $effect);
                };
                // SAFETY: the hook passes the program's arguments.
                unsafe { after(function, arguments, update) }
            }
            $(export!([$name] $arguments => handler);)+
        };
    )*};
    (@bind $arguments:ident ($($argument:ident),*)) => {
        let [$($argument),*] = *$arguments else { unreachable!("a hook passes all its arguments") };
    };
}

rows! { |call, state|
    ["MPI_Win_attach"] (window, base, size) of window => state.attach(call, base.0..base.0.saturating_add(size.0));
    ["MPI_Win_detach"] (window, base) of window => state.detach(base.0);
    ["MPI_Win_fence"] (_assertions, window) of window => state.fence(call);
    ["MPI_Win_post"] (group, _assertions, window) of window => state.post(call, &members(group));
    ["MPI_Win_start"] (group, _assertions, window) of window => state.start(&members(group));
    ["MPI_Win_complete"] (window) of window => state.complete(call);
    ["MPI_Win_wait"] (window) of window => state.wait(call);
    ["MPI_Win_test"] (window, flag) of window => if is_set(flag) { state.wait(call) };
    ["MPI_Win_lock"] (_kind, _target, _assertions, window) of window => state.lock();
    ["MPI_Win_lock_all"] (_assertions, window) of window => state.lock();
    ["MPI_Win_unlock"] (target, window) of window => state.unlock(call, Some(target.int()));
    ["MPI_Win_unlock_all"] (window) of window => state.unlock(call, None);
    ["MPI_Win_flush", "MPI_Win_flush_local"] (target, window) of window => state.release(call, Some(target.int()));
    ["MPI_Win_flush_all", "MPI_Win_flush_local_all"] (window) of window => state.release(call, None);
    ["MPI_Win_sync"] (window) of window => _ = state;
}

/// The world ranks in the group of a call that has succeeded.
fn members(group: Word) -> Vec<u32> {
    // SAFETY: MPI has accepted the group.
    unsafe { comm::members(group) }.unwrap_or_default()
}

/// The flag of a call that has succeeded.
fn is_set(flag: Word) -> bool {
    // SAFETY: MPI has written the flag.
    unsafe { flag.element::<i32>(0) != 0 }
}

/// # Safety
/// These are the arguments of a call that has made a window.
unsafe fn create(call: &Call, abi: &'static Abi, base: Base, size: Word, unit: i64, comm: Word, window: Word) {
    signal(call);
    // SAFETY: the caller's promise.
    let (handle, comm, base) = unsafe {
        let base = match base {
            Base::Given(address) => address.0,
            Base::Allocated(place) => place.element(0),
        };
        (abi.handle_at(window, 0), Comm::new(abi, comm), base)
    };
    let members = comm.and_then(|comm| comm.group()?.members()).unwrap_or_default();
    let serial = *lock(&MADE).entry(members.clone()).and_modify(|made| *made += 1).or_default();
    let id = FxBuildHasher.hash_one((&members, serial));
    if serial < MOST_COMPARED {
        crate::log::defer(log::Record::WindowUnit { window: id, unit });
    } else {
        crate::log::unmodelled(
            "MPI windows",
            "after a group's first 1,024, transfers are not compared with each other",
        );
    }
    let mut window = Window::new(id, members, base, unit);
    window.attach(call, base..base.saturating_add(size.0));
    lock(&WINDOWS).insert(handle, window);
    HAS_WINDOWS.store(true, Ordering::Relaxed);
    call::watch(saw_work);
}

unsafe fn free(function: &'static Symbol, arguments: &[Word]) -> i32 {
    let entered = enter(function);
    if let Some((call, abi)) = entered.as_ref().filter(|_| arguments[0] != Word::NULL) {
        // SAFETY: the argument points to a window.
        let window = lock(&WINDOWS).remove(&unsafe { abi.handle_at(arguments[0], 0) });
        contain(|| {
            window.into_iter().for_each(|window| window.free(call));
            signal(call);
        });
    }
    // SAFETY: the hook passes the program's arguments.
    unsafe { function.call(arguments) }
}

fn for_each(visit: impl FnMut((&Handle, &mut Window))) {
    if HAS_WINDOWS.load(Ordering::Relaxed) {
        lock(&WINDOWS).iter_mut().for_each(visit);
    }
}

fn synchronize(call: &Call, handle: Handle, update: impl FnOnce(&mut Window)) {
    for_each(|(&other, window)| window.signal(call, other == handle));
    if let Some(window) = lock(&WINDOWS).get_mut(&handle) {
        update(window);
    }
}

fn saw_work(work: &log::LoggedAccess, accesses: &[Access]) {
    for_each(|(_, window)| window.saw_work(work, accesses));
}

/// The program makes a call that may tell another rank how far this one has come, or the reverse.
pub fn signal(call: &Call) {
    for_each(|(_, window)| window.signal(call, false));
}

pub fn barrier(call: &Call, comm: Comm) {
    if HAS_WINDOWS.load(Ordering::Relaxed) {
        let mut present =
            comm.group().filter(|_| !comm.is_inter()).and_then(|group| group.members()).unwrap_or_default();
        present.sort_unstable();
        for_each(|(_, window)| window.barrier(call, &present));
    }
}

/// Logs the target's side of the transfer that `what` starts.
pub fn remote_access(call: &Call, what: &str, remote: &Remote) {
    if let Some(window) = lock(&WINDOWS).get(&remote.window) {
        window.log_transfer(call, what, remote);
    }
}

/// Keeps the origin's buffers in flight until the window gives them back.
pub fn hold(call: &Call, remote: &Remote, request: Request) {
    match lock(&WINDOWS).get_mut(&remote.window) {
        Some(window) => window.hold(call, remote.target, request),
        None => call.complete(request),
    }
}

/// Ends the epochs that are still open, as MPI ends.
pub fn finish(call: &Call) {
    std::mem::take(&mut *lock(&WINDOWS)).into_values().for_each(|window| window.free(call));
    series::finish();
}
