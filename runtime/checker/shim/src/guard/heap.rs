//! Finds heap blocks that are freed in flight, and stops guarding them before the allocator uses them.

use std::{
    ffi::c_void,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use inflight_order::{Access, Mode, Span};

use super::{claims, lock::Locked, settle};
use crate::{
    call::{self, Call},
    fault,
    loader::next,
    state::Kept,
};

type Free = unsafe extern "C" fn(*mut c_void);

#[unsafe(link_section = ".data.often")]
static REAL_FREE: OnceLock<Free> = OnceLock::new();

#[unsafe(no_mangle)]
#[unsafe(link_section = ".text.often")]
unsafe extern "C" fn free(block: *mut c_void) {
    let real = REAL_FREE.get().filter(|_| !claims::may_be_on_heap() && !Kept::has_any());
    // SAFETY: the program's argument.
    unsafe { real.unwrap_or(&(checked_free as Free))(block) }
}

#[inline(never)]
unsafe extern "C" fn checked_free(block: *mut c_void) {
    static IS_LOOKING: AtomicBool = AtomicBool::new(false);
    if REAL_FREE.get().is_none() && IS_LOOKING.swap(true, Relaxed) {
        // The search for the real function may itself free an error's text, which is then lost.
        return;
    }
    // SAFETY: the program's argument.
    unsafe {
        let real = REAL_FREE.get_or_init(|| next!("free" as Free));
        check("free", block);
        if Kept::has_any() && !block.is_null() && !fault::has_stopped() {
            Kept::note_free(block as u64..block as u64 + libc::malloc_usable_size(block) as u64);
        }
        real(block);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the program's arguments.
    unsafe {
        check("realloc", block);
        next!("realloc" as unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void)(block, size)
    }
}

/// This touches no thread-local before it has found a claim, as the loader frees memory while it sets those up.
///
/// # Safety
/// `block` is null or from `malloc`.
#[inline]
unsafe fn check(name: &'static str, block: *mut c_void) {
    if !claims::may_be_on_heap() || block.is_null() {
        return;
    }
    // SAFETY: the caller's promise.
    let size = unsafe { libc::malloc_usable_size(block) } as u64;
    let bytes = block as u64..block as u64 + size;
    let is_claimed = |guard: Locked| guard.claims.conflict(bytes.clone(), true).is_some();
    if claims::may_start_in(&bytes) && !fault::has_stopped() && Locked::try_new().is_some_and(is_claimed) {
        freed_in_flight(name, Span::new(bytes.start, size));
    }
}

#[cold]
fn freed_in_flight(name: &'static str, block: Span) {
    if let Some(call) = Call::enter(name).filter(|call| !call.caller().is_foreign) {
        call.host(&[Access::new(Mode::Free, block)]);
    }
    call::library(|| {
        Locked::new().drop_claims(block.start()..block.end());
        settle();
    });
}
