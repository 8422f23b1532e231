//! The few driver calls that the programs need, on words of pinned memory.

use std::{
    ffi::{CStr, c_char, c_int},
    mem,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> usize;
    fn dlsym(library: usize, name: *const c_char) -> usize;
}

static CONTEXT: AtomicUsize = AtomicUsize::new(0);

fn raw(name: &CStr, [a, b, c, d]: [usize; 4]) {
    type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;
    let function: Function = unsafe { mem::transmute(dlsym(dlopen(c"libcuda.so.1".as_ptr(), 1), name.as_ptr())) };
    assert_eq!(unsafe { function(a, b, c, d) }, 0, "{name:?}");
}

fn call(name: &CStr, arguments: [usize; 4]) {
    raw(c"cuCtxSetCurrent", [CONTEXT.load(Relaxed), 0, 0, 0]);
    raw(name, arguments);
}

fn make(name: &CStr, argument: usize) -> usize {
    let mut made = 0;
    call(name, [&raw mut made as usize, argument, 0, 0]);
    made
}

pub fn start() {
    raw(c"cuInit", [0; 4]);
    raw(c"cuDevicePrimaryCtxRetain", [CONTEXT.as_ptr() as usize, 0, 0, 0]);
}

#[derive(Clone, Copy)]
pub struct Stream(usize);

#[derive(Clone, Copy)]
pub struct Pinned(usize);

impl Stream {
    pub fn new() -> Self {
        Self(make(c"cuStreamCreate", 1))
    }

    pub fn fill(self, buffer: Pinned, words: Range<usize>) {
        call(c"cuMemsetD32Async", [buffer.0 + 4 * words.start, 7, words.len(), self.0]);
    }

    pub fn synchronize(self) {
        call(c"cuStreamSynchronize", [self.0, 0, 0, 0]);
    }
}

impl Pinned {
    pub fn new() -> Self {
        Self(make(c"cuMemAllocHost_v2", 4096))
    }

    pub fn words(self, words: Range<usize>) -> &'static mut [u32] {
        unsafe { std::slice::from_raw_parts_mut((self.0 as *mut u32).add(words.start), words.len()) }
    }

    pub fn free(self) {
        call(c"cuMemFreeHost", [self.0, 0, 0, 0]);
    }
}

/// Puts threads in turn by means that make no edge, as luck does.
pub struct Turns(std::cell::UnsafeCell<usize>);

unsafe impl Sync for Turns {}

impl Turns {
    pub fn new() -> Self {
        Self(0.into())
    }

    pub fn take(&self, turn: usize, work: impl FnOnce()) {
        while unsafe { self.0.get().read_volatile() } != turn {
            std::thread::sleep(std::time::Duration::from_micros(20));
        }
        work();
        unsafe { self.0.get().write_volatile(turn + 1) };
    }
}
