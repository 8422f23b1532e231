//! One-sided communication: the calls that make windows and open and close their epochs.
//!
//! The origin's buffer is a request that lasts until a flush or the end of its epoch. The target makes no call for a
//! transfer, so both ranks log their use of the window and the launcher joins the two logs.

mod exposure;
mod locks;
mod series;
mod state;

use std::{
    hash::BuildHasher,
    ops::Range,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use inflight_order::Access;
use inflight_protocol::log;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::{
    Hears::{Always, IfFetching, Never},
    state::Window,
};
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
    table::{Symbol, Word, export, hook, symbol},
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
    /// The same for memory that the other ranks map too.
    Shared(Word),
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
        Base::Shared(base), size, unit, comm, window;
}

export!(["MPI_Win_create_dynamic"] (info, comm, window) => |function, arguments| {
    let (base, comm, window) = (Base::Given(Word::NULL), arguments[1], arguments[2]);
    // SAFETY: the hook passes the program's arguments.
    unsafe { after(function, arguments, |call, abi| create(call, abi, base, Word(0), 1, comm, window)) }
});
export!(["MPI_Win_free"] (window) => free);

/// Each row says when a call that has succeeded has heard from other ranks, and what it does to its window.
macro_rules! rows {
    (|$call:ident, $abi:ident, $state:ident| $([$($name:literal),+] $arguments:tt of $window:ident, $hears:expr => $effect:expr;)*) => {$(
        const _: () = {
            unsafe fn handler(function: &'static Symbol, arguments: &[Word]) -> i32 {
                rows!(@bind arguments $arguments);
                let update = |$call: &Call, $abi: &'static Abi| {
                    synchronize($call, $abi.handle($window), $hears, |$state| $effect);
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

#[derive(Clone, Copy, PartialEq)]
enum Hears {
    Never,
    /// If a transfer that it completes brings data back.
    IfFetching,
    Always,
}

rows! { |call, abi, state|
    ["MPI_Win_attach"] (window, base, size) of window, Never =>
        state.attach(call, base.0..base.0.saturating_add(size.0));
    ["MPI_Win_detach"] (window, base) of window, Never => state.detach(base.0);
    ["MPI_Win_fence"] (_assertions, window) of window, Always => state.fence(call);
    ["MPI_Win_post"] (group, _assertions, window) of window, Never => state.post(call, &members(group));
    ["MPI_Win_start"] (group, _assertions, window) of window, Always => state.start(&members(group));
    ["MPI_Win_complete"] (window) of window, Always => state.complete(call);
    ["MPI_Win_wait"] (window) of window, Always => state.wait(call);
    ["MPI_Win_test"] (window, flag) of window, Always => if is_set(flag) { state.wait(call) };
    ["MPI_Win_lock"] (kind, target, _assertions, window) of window,
        if kind.int() == abi.shared_lock { Never } else { Always } =>
        state.locks.lock(Some(target.int()), kind.int() == abi.shared_lock);
    ["MPI_Win_lock_all"] (_assertions, window) of window, Never => state.locks.lock(None, true);
    ["MPI_Win_unlock"] (target, window) of window, IfFetching => state.unlock(call, Some(target.int()));
    ["MPI_Win_unlock_all"] (window) of window, IfFetching => state.unlock(call, None);
    ["MPI_Win_flush"] (target, window) of window, IfFetching => state.flush(call, Some(target.int()));
    ["MPI_Win_flush_all"] (window) of window, IfFetching => state.flush(call, None);
    ["MPI_Win_flush_local"] (target, window) of window, IfFetching => state.release(call, Some(target.int()));
    ["MPI_Win_flush_local_all"] (window) of window, IfFetching => state.release(call, None);
    ["MPI_Win_sync"] (window) of window, Always => _ = state;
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
    let (handle, comm, (base, is_shared)) = unsafe {
        let base = match base {
            Base::Given(address) => (address.0, false),
            Base::Allocated(place) => (place.element(0), false),
            Base::Shared(place) => (place.element(0), true),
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
    let is_shared = is_shared && members.len() > 1;
    if is_shared {
        // SAFETY: the window is a shared one of so many ranks.
        let parts: Vec<_> = (0..members.len() as i32).map(|rank| unsafe { part_of(handle, rank) }).collect();
        crate::state::with(|state| state.share_window(id, parts));
    }
    let mut window = Window::new(id, members, base, unit);
    window.is_shared = is_shared;
    window.attach(call, base..base.saturating_add(size.0));
    lock(&WINDOWS).insert(handle, window);
    HAS_WINDOWS.store(true, Ordering::Relaxed);
    call::watch(saw_work);
}

/// Where this process maps the memory of one rank.
///
/// # Safety
/// The window is a shared one, and has this rank.
unsafe fn part_of(window: Handle, rank: i32) -> Range<u64> {
    let (mut size, mut unit, mut start) = (0u64, 0i32, 0u64);
    let arguments = [window.into(), rank.into(), Word::out(&mut size), Word::out(&mut unit), Word::out(&mut start)];
    // SAFETY: the caller's promise, and the function stores a size, an integer and an address.
    unsafe { symbol!("PMPI_Win_shared_query").call(&arguments) };
    start..start.saturating_add(size)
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

fn synchronize(call: &Call, handle: Handle, hears: Hears, update: impl FnOnce(&mut Window)) {
    let is_fetching = || lock(&WINDOWS).get(&handle).is_some_and(|window| window.locks.is_fetching());
    let hears = hears == Always || hears == IfFetching && is_fetching();
    for_each(|(&other, window)| {
        window.signal(call, other == handle);
        hears.then(|| window.locks.hear());
    });
    if let Some(window) = lock(&WINDOWS).get_mut(&handle) {
        update(window);
    }
}

fn saw_work(work: &log::LoggedAccess, accesses: &[Access]) {
    for_each(|(_, window)| window.saw_work(work, accesses));
}

/// The program makes a call that may tell another rank how far this one has come, or the reverse.
pub fn signal(call: &Call) {
    for_each(|(_, window)| {
        window.signal(call, false);
        window.locks.hear();
    });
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
pub fn remote_access(call: &Call, what: &str, remote: &Remote, fetches: bool) {
    if let Some(window) = lock(&WINDOWS).get_mut(&remote.window) {
        window.log_transfer(call, what, remote, fetches);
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
