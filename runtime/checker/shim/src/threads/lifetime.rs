//! The start and the end of a thread.

use std::{
    ffi::{c_int, c_void},
    ptr::NonNull,
    sync::{LazyLock, atomic::Ordering::SeqCst},
};

use inflight_protocol::threads::{Create, Start};

use super::{HAS_PARTED, THREAD, accesses, cells::Versions, edges};
use crate::{call, state};

struct Child {
    start: Start,
    argument: *mut c_void,
    heard: Versions,
    key: libc::pthread_key_t,
}

/// A key's destructor runs after those of a thread's `thread_local!` values, which may wait for work or free memory.
static END_KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| new_key(end));

pub(super) fn new_key(destructor: unsafe extern "C" fn(*mut c_void)) -> Option<libc::pthread_key_t> {
    let mut key = 0;
    // SAFETY: the function stores a key.
    (unsafe { libc::pthread_key_create(&raw mut key, Some(destructor)) } == 0).then_some(key)
}

/// # Safety
/// As for `pthread_create`, which `real` is.
pub unsafe extern "C" fn create(
    real: Create,
    place: *mut usize,
    attributes: *const c_void,
    start: Start,
    argument: *mut c_void,
) -> c_int {
    let Some(key) = edges::is_in_precompiled_code().then(|| *END_KEY).flatten() else {
        // SAFETY: the caller's promise.
        return unsafe { real(place, attributes, start, argument) };
    };
    HAS_PARTED.store(true, SeqCst);
    accesses::flush_at_edge();
    let child = Box::new(Child { start, argument, heard: Versions::new(), key });
    THREAD.with(|parent| child.heard.join(parent.heard()));
    let child = Box::into_raw(child);
    // SAFETY: the caller's promise. The box is the new thread's, if there is one.
    unsafe {
        let status = real(place, attributes, begin, child.cast());
        if status != 0 {
            drop(Box::from_raw(child));
        }
        status
    }
}

unsafe extern "C-unwind" fn begin(child: *mut c_void) -> *mut c_void {
    // SAFETY: `create` has given up the box, and has made the key.
    unsafe {
        let Child { start, argument, heard, key } = *Box::from_raw(child.cast::<Child>());
        if libc::pthread_setspecific(key, NonNull::dangling().as_ptr()) == 0 {
            THREAD.with(|thread| thread.is_followed.set(true));
        }
        THREAD.with(|thread| thread.heard().join(&heard));
        start(argument)
    }
}

/// `pthread_join` acquires the thread's handle as if that were an atomic.
extern "C" fn end(_: *mut c_void) {
    edges::release(crate::this_thread(), false);
    let seat = THREAD.with(|thread| {
        thread.is_followed.set(false);
        thread.seat.take()
    });
    if let Some(seat) = seat {
        call::library(|| state::with(|state| state.order.vacate(seat)));
    }
}
