//! The object that a program which is built for threads is linked with. This file is no module of the tool: the user's
//! rustc compiles it.
//!
//! It defines the functions that LLVM's `tsan` pass calls. Each does what the instruction did and, under the shim, tells
//! that. `wraps.rs` lists the precompiled functions that the linker sends through here.

#![no_std]

#[allow(dead_code)]
mod threads;

use core::{
    ffi::{c_char, c_int, c_void},
    mem, ptr,
    sync::atomic::{self, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::*},
};

use threads::{Acquire, CONNECT, Connect, Hooks, Start, filter_index};

/// These stand in for atomics that precompiled code has and does not show. No real one has such an address.
const PARKING: usize = 24;

/// The values of C's `memory_order` that do not acquire.
const RELAXED: c_int = 0;
const RELEASE: c_int = 3;

static HOOKS: AtomicPtr<Hooks> = AtomicPtr::new(ptr::null_mut());
static FILTER: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *mut c_char;
    fn __real_pthread_create(place: *mut usize, attributes: *const c_void, start: Start, data: *mut c_void) -> c_int;
    fn __real_pthread_join(thread: usize, result: *mut *mut c_void) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array.00101")]
static AT_START: unsafe extern "C" fn() = connect;

unsafe extern "C" fn connect() {
    let Some(connect) = mem::transmute::<*mut c_void, Option<Connect>>(dlsym(ptr::null_mut(), CONNECT.as_ptr())) else {
        dlerror();
        return;
    };
    if let Some(hooks) = connect().as_ref() {
        FILTER.store((hooks.filter)().cast_mut(), Relaxed);
        HOOKS.store(ptr::from_ref(hooks).cast_mut(), Relaxed);
    }
}

#[inline(always)]
unsafe fn hooks() -> Option<&'static Hooks> {
    HOOKS.load(Relaxed).as_ref()
}

#[inline(always)]
unsafe fn touch(address: usize, len: usize, writes: bool) {
    let filter = FILTER.load(Relaxed);
    if !filter.is_null() && AtomicU8::from_ptr(filter.add(filter_index(address))).load(Relaxed) != 0 {
        if let Some(hooks) = hooks() {
            (hooks.touch)(address, len, writes);
        }
    }
}

#[inline(always)]
unsafe fn release(address: usize, is_swap: bool) {
    if let Some(hooks) = hooks() {
        (hooks.release)(address, is_swap);
    }
}

/// `otherwise` holds if the order is not one that acquires.
#[inline(always)]
unsafe fn acquire(address: usize, order: c_int, otherwise: Acquire) {
    if let Some(hooks) = hooks() {
        (hooks.acquire)(address, if matches!(order, RELAXED | RELEASE) { otherwise } else { Acquire::Now });
    }
}

/// A relaxed exchange that changes something has taken a flag.
#[inline(always)]
fn if_changed(has_changed: bool) -> Acquire {
    if has_changed { Acquire::Now } else { Acquire::AtFence }
}

macro_rules! export {
    ($($name:expr),+; $arguments:tt $(-> $result:ty)? $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!("__tsan_", $($name),+))]
            unsafe extern "C" fn function $arguments $(-> $result)? $body
        };
    };
}

macro_rules! accesses {
    ($($len:literal)*) => {$(
        export!("read", $len; (address: usize) { touch(address, $len, false) });
        export!("write", $len; (address: usize) { touch(address, $len, true) });
        export!("unaligned_read", $len; (address: usize) { touch(address, $len, false) });
        export!("unaligned_write", $len; (address: usize) { touch(address, $len, true) });
    )*};
}

accesses!(1 2 4 8 16);

export!("memcpy"; (to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    touch(from as usize, len, false);
    touch(to as usize, len, true);
    // LLVM lets the two be equal.
    ptr::copy(from, to, len);
    to
});
export!("memmove"; (to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    touch(from as usize, len, false);
    touch(to as usize, len, true);
    ptr::copy(from, to, len);
    to
});
export!("memset"; (to: *mut u8, value: c_int, len: usize) -> *mut u8 {
    touch(to as usize, len, true);
    ptr::write_bytes(to, value as u8, len);
    to
});

macro_rules! atomics {
    ($($bits:literal $atomic:ident $word:ident;)*) => {$(
        export!("atomic", $bits, "_load"; (atomic: *mut $word, order: c_int) -> $word {
            let value = $atomic::from_ptr(atomic).load(SeqCst);
            acquire(atomic as usize, order, Acquire::UnlessSwapped);
            value
        });
        export!("atomic", $bits, "_store"; (atomic: *mut $word, value: $word) {
            release(atomic as usize, false);
            $atomic::from_ptr(atomic).store(value, SeqCst);
        });
        export!("atomic", $bits, "_exchange"; (atomic: *mut $word, value: $word, order: c_int) -> $word {
            release(atomic as usize, false);
            // `Thread::unpark` does this, to an atomic that `park` does not show.
            if ($bits, value, order) == (32, 1, RELEASE) {
                release(PARKING, false);
            }
            let before = $atomic::from_ptr(atomic).swap(value, SeqCst);
            acquire(atomic as usize, order, if_changed(before != value && order == RELAXED));
            before
        });
        export!("atomic", $bits, "_compare_exchange_val";
            (atomic: *mut $word, expected: $word, value: $word, order: c_int, failure: c_int) -> $word {
            release(atomic as usize, true);
            let (Ok(before) | Err(before)) = $atomic::from_ptr(atomic).compare_exchange(expected, value, SeqCst, SeqCst);
            let has_swapped = before == expected;
            acquire(atomic as usize, if has_swapped { order } else { failure }, if_changed(has_swapped && order == RELAXED));
            before
        });
        atomics!(@changes $bits $atomic $word fetch_add fetch_sub fetch_and fetch_or fetch_xor fetch_nand);
    )*};
    (@changes $bits:literal $atomic:ident $word:ident $($change:ident)*) => {$(
        export!("atomic", $bits, "_", stringify!($change); (atomic: *mut $word, value: $word, order: c_int) -> $word {
            release(atomic as usize, false);
            let before = $atomic::from_ptr(atomic).$change(value, SeqCst);
            acquire(atomic as usize, order, Acquire::AtFence);
            before
        });
    )*};
}

atomics! {
    8 AtomicU8 u8;
    16 AtomicU16 u16;
    32 AtomicU32 u32;
    64 AtomicU64 u64;
}

#[unsafe(no_mangle)]
#[target_feature(enable = "cmpxchg16b")]
unsafe extern "C" fn __tsan_atomic128_compare_exchange_val(atomic: *mut u128, expected: u128, value: u128) -> u128 {
    release(atomic as usize, false);
    let before = core::arch::x86_64::cmpxchg16b(atomic, expected, value, SeqCst, SeqCst);
    acquire(atomic as usize, RELAXED, Acquire::Now);
    before
}

export!("atomic_thread_fence"; (order: c_int) {
    atomic::fence(SeqCst);
    if let Some(hooks) = hooks().filter(|_| order != RELEASE) {
        (hooks.fence)();
    }
});
export!("atomic_signal_fence"; () {});

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_pthread_create(
    place: *mut usize,
    attributes: *const c_void,
    start: Start,
    data: *mut c_void,
) -> c_int {
    match hooks() {
        Some(hooks) => (hooks.create)(__real_pthread_create, place, attributes, start, data),
        None => __real_pthread_create(place, attributes, start, data),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_pthread_join(thread: usize, result: *mut *mut c_void) -> c_int {
    let status = __real_pthread_join(thread, result);
    acquire(thread, RELAXED, Acquire::Now);
    status
}

/// A wrapped function has at most six words of arguments and two of result, all in registers, which are passed on.
#[repr(C)]
struct Words(usize, usize);

macro_rules! wrap {
    ($name:literal, |$a:ident, $b:ident, $hooks:ident, $real:ident| $body:expr) => {
        const _: () = {
            unsafe extern "C-unwind" {
                #[link_name = concat!("__real_", $name)]
                fn real(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> Words;
            }
            #[unsafe(export_name = concat!("__wrap_", $name))]
            unsafe extern "C-unwind" fn function(
                $a: usize,
                $b: usize,
                c: usize,
                d: usize,
                e: usize,
                f: usize,
            ) -> Words {
                let $real = || real($a, $b, c, d, e, f);
                let Some($hooks) = hooks() else { return $real() };
                $body
            }
        };
    };
    ($name:literal, foreign) => {
        wrap!($name, |a, b, hooks, real| {
            (hooks.foreign_lock)();
            real()
        });
    };
    ($name:literal, parks) => {
        wrap!($name, |a, b, hooks, real| {
            let result = real();
            (hooks.acquire)(PARKING, Acquire::Now);
            result
        });
    };
    ($name:literal, $argument:literal, $len:literal) => {
        wrap!($name, |a, b, hooks, real| {
            let entered = (hooks.enter)([a, b][$argument], $len);
            let result = real();
            (hooks.leave)(entered);
            result
        });
    };
}

include!("wraps.rs");
