//! Follows request handles from the call that makes them to the wait, test or free that ends them.

use std::{
    ffi::{c_int, c_void},
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use inflight_effects::{Arg, Reported};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    abi::{Abi, Handle, UNDEFINED},
    effect::Transfer,
    enter, lock, matching, window,
};
use crate::{
    call::{Call, Request},
    fault::contain,
    log,
    table::{Symbol, Word, symbol},
};

static REQUESTS: LazyLock<Mutex<FxHashMap<Handle, Entry>>> = LazyLock::new(Mutex::default);

/// Numbers the entries. Once a wait has freed a handle, another thread can get it before the wait's hook has finished.
static SERIAL: AtomicU64 = AtomicU64::new(0);

struct Entry {
    serial: u64,
    active: Option<Request>,
    persistent: Option<Arc<Transfer>>,
}

/// Keeps the request that a call has just stored at `place`.
///
/// Requests that complete at once all get the same handle, so that a wait cannot say which it means. If one is already
/// open, the new one is swapped for a handle of its own.
///
/// # Safety
/// `place` points to a live request.
pub unsafe fn add(call: &Call, abi: &'static Abi, place: Word, request: Request) {
    // SAFETY: the caller's promise.
    let handle = || unsafe { abi.handle_at(place, 0) };
    let is_taken = lock(&REQUESTS).contains_key(&handle());
    if is_taken {
        // SAFETY: the caller's promise.
        unsafe { make_unique(abi, place) };
        matching::rename_newest(handle());
    }
    insert(call, handle(), Some(request), None);
}

pub fn add_persistent(call: &Call, handle: Handle, transfer: Transfer) {
    insert(call, handle, None, Some(Arc::new(transfer)));
}

/// A handle that MPI gives out again has completed, even if no hook saw that.
fn insert(call: &Call, handle: Handle, active: Option<Request>, persistent: Option<Arc<Transfer>>) {
    let entry = Entry { serial: SERIAL.fetch_add(1, Ordering::Relaxed), active, persistent };
    let stale = lock(&REQUESTS).insert(handle, entry);
    if let Some(request) = stale.and_then(|entry| entry.active) {
        call.complete(request);
    }
}

/// The `MPI_Status` of a request that was swapped.
struct Saved {
    status: [u64; 4],
    len: usize,
}

/// If the request at `place` is complete, replaces it by a complete generalized request with the same status.
///
/// # Safety
/// `place` points to a live request.
unsafe fn make_unique(abi: &Abi, place: Word) {
    unsafe extern "C" fn query(saved: *const Saved, status: *mut u8) -> c_int {
        // SAFETY: MPI passes the state given below and a status of its own size.
        unsafe { status.copy_from_nonoverlapping((*saved).status.as_ptr().cast(), (*saved).len) };
        0
    }
    unsafe extern "C" fn release(saved: *mut Saved) -> c_int {
        // SAFETY: MPI calls this once, with the box made below.
        drop(unsafe { Box::from_raw(saved) });
        0
    }
    extern "C" fn cancel(_: *mut c_void, _: c_int) -> c_int {
        0
    }
    let (mut saved, mut done) = (Saved { status: [0; 4], len: abi.status_bytes }, 0);
    // SAFETY: the caller's promise; the callbacks have the types that MPI asks for.
    unsafe {
        symbol!("PMPI_Test").call(&[place, Word::out(&mut done), Word::out(&mut saved.status)]);
        if done != 0 {
            let state = Box::into_raw(Box::new(saved));
            let [query, release, cancel, state] =
                [query as *const (), release as _, cancel as _, state as _].map(|address| Word(address as u64));
            symbol!("PMPI_Grequest_start").call(&[query, release, cancel, state, place]);
            symbol!("PMPI_Grequest_complete").call(&[abi.handle_at(place, 0).into()]);
        }
    }
}

/// # Safety
/// `array` is null or holds `count` handles.
pub unsafe fn handles(abi: &Abi, count: Word, array: Word) -> SmallVec<[Handle; 16]> {
    let count = if array == Word::NULL { 0 } else { count.int().max(0) as usize };
    // SAFETY: the caller's promise.
    (0..count).map(|index| unsafe { abi.handle_at(array, index) }).collect()
}

/// Gives back the buffers of a request that was made before `serial`.
fn finish(call: &Call, handle: Handle, serial: u64, is_freed: bool) {
    let mut requests = lock(&REQUESTS);
    let Some(entry) = requests.get_mut(&handle).filter(|entry| entry.serial < serial) else { return };
    let active = entry.active.take();
    if is_freed {
        requests.remove(&handle);
    }
    drop(requests);
    if let Some(request) = active {
        call.complete(request);
    }
}

/// # Safety
/// `arguments` are the program's for `function`, and the rest are among them.
pub unsafe fn complete(function: &Symbol, arguments: &[Word], count: Word, array: Word, reported: Reported) -> i32 {
    let entered = enter(function);
    // SAFETY: the caller's promise.
    let forward = || unsafe { matching::forward(entered.as_ref(), function, arguments) };
    let Some((call, abi)) = &entered else { return forward() };
    // Completion overwrites a handle.
    // SAFETY: the caller's promise.
    let before = unsafe { handles(abi, count, array) };
    let serial = SERIAL.load(Ordering::Relaxed);
    let status = forward();
    contain(|| {
        // After an error, to hold on to a buffer could be a false alarm.
        // SAFETY: the call has succeeded, so it has written its answers.
        let done = unsafe { completed(arguments, if status == 0 { reported } else { Reported::All }, before.len()) };
        for &index in &done {
            // SAFETY: the index is within the array.
            finish(call, before[index], serial, unsafe { abi.handle_at(array, index) } != before[index]);
        }
        if !done.is_empty() {
            window::signal(call);
        }
    });
    status
}

/// # Safety
/// The call has written the answers that `reported` names.
pub unsafe fn completed(arguments: &[Word], reported: Reported, count: usize) -> SmallVec<[usize; 16]> {
    // SAFETY: the caller's promise.
    let read = |place: Arg, index: usize| unsafe { arguments[place.0].element::<i32>(index) };
    let defined = |value: i32| (value != UNDEFINED).then_some(value as usize);
    match reported {
        Reported::Flag(flag) if read(flag, 0) == 0 => SmallVec::new(),
        Reported::All | Reported::Flag(_) => (0..count).collect(),
        Reported::Index(index) => defined(read(index, 0)).into_iter().filter(|&index| index < count).collect(),
        Reported::Indices { count: done, indices } => {
            (0..defined(read(done, 0)).unwrap_or(0)).map(|index| read(indices, index) as usize).collect()
        }
    }
}

/// A program that frees an active request learns of its end in ways that cannot be followed, so it counts as complete.
///
/// # Safety
/// `arguments` are the program's for `function`, and `place` is among them.
pub unsafe fn free(function: &Symbol, arguments: &[Word], place: Word) -> i32 {
    let entered = enter(function);
    if let Some((call, abi)) = &entered {
        // SAFETY: the argument points to a request.
        for handle in unsafe { handles(abi, Word(1), place) } {
            if lock(&REQUESTS).get(&handle).is_some_and(|entry| entry.active.is_some()) {
                log::unmodelled(function.name(), "the request is active, and its buffer is not checked from here on");
            }
            finish(call, handle, u64::MAX, true);
        }
    }
    // SAFETY: the hook passes the program's arguments.
    unsafe { matching::forward(entered.as_ref(), function, arguments) }
}

/// # Safety
/// `arguments` are the program's for `function`, and the rest are among them.
pub unsafe fn start(function: &Symbol, arguments: &[Word], count: Word, array: Word) -> i32 {
    let entered = enter(function);
    // SAFETY: the caller's promise.
    let forward = || unsafe { matching::forward(entered.as_ref(), function, arguments) };
    // SAFETY: as above.
    let read = |abi| unsafe { handles(abi, count, array) };
    let Some((call, abi)) = &entered else { return forward() };
    let before = read(abi);
    contain(|| {
        window::signal(call);
        before.iter().for_each(|&handle| activate(call, function, handle));
    });
    let status = forward();
    // Open MPI swaps the handle of a buffered send whose last message has not left yet.
    for (old, new) in before.into_iter().zip(read(abi)).filter(|(old, new)| old != new) {
        let moved = lock(&REQUESTS).remove(&old);
        if let Some(entry) = moved {
            insert(call, new, entry.active, entry.persistent);
        }
    }
    status
}

fn activate(call: &Call, function: &Symbol, handle: Handle) {
    finish(call, handle, u64::MAX, false);
    let transfer = lock(&REQUESTS).get(&handle).and_then(|entry| entry.persistent.clone());
    let Some(transfer) = transfer else {
        return log::unmodelled(function.name(), "it started a request from a call that is not modelled");
    };
    let request = call.post(&transfer.accesses, &transfer.links);
    lock(&REQUESTS).entry(handle).and_modify(|entry| entry.active = Some(request));
}
