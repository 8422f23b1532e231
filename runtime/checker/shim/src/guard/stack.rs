//! The stacks that the signal handler runs on.

use std::{
    cell::Cell,
    ffi::c_void,
    mem, ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use libc::ucontext_t;

const STACK_BYTES: usize = 16 << 20;

/// An alternate signal stack that the guard gave to this thread, whose own stack may have a key.
pub struct SignalStack(*mut c_void);

impl SignalStack {
    /// Makes sure that the thread has a roomy one, and is not running on it.
    pub fn provide(own: &Cell<Option<Self>>) -> bool {
        const ROOMY: usize = 64 << 10;
        let present = Self::present();
        if present.ss_flags & libc::SS_ONSTACK != 0 || present.ss_size >= ROOMY {
            return present.ss_flags & libc::SS_ONSTACK == 0;
        }
        let Some(stack) = own.take().or_else(|| map().map(Self)) else { return false };
        let new = libc::stack_t { ss_sp: stack.0, ss_flags: 0, ss_size: STACK_BYTES };
        own.set(Some(stack));
        // SAFETY: the mapping stays until it has been taken back from the kernel.
        unsafe { libc::sigaltstack(&raw const new, ptr::null_mut()) == 0 }
    }

    pub fn present() -> libc::stack_t {
        // SAFETY: the function fills the structure in.
        unsafe {
            let mut stack = mem::zeroed();
            libc::sigaltstack(ptr::null(), &raw mut stack);
            stack
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: the kernel refuses to take back a stack that the thread is running on, which then stays mapped.
        unsafe {
            if Self::present().ss_sp != self.0 || libc::sigaltstack(&raw const none, ptr::null_mut()) == 0 {
                libc::munmap(self.0, STACK_BYTES);
            }
        }
    }
}

fn map() -> Option<*mut c_void> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let memory = unsafe { libc::mmap(ptr::null_mut(), STACK_BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    (memory != libc::MAP_FAILED).then_some(memory)
}

/// The program's alternate signal stack has a few kilobytes, and resolving symbols takes far more.
pub fn on_large_stack(mut work: &mut dyn FnMut()) {
    static SPARE: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    thread_local!(static WORK: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) });
    extern "C" fn start() {
        // SAFETY: this is the closure below, whose owner is waiting.
        unsafe { (*WORK.get().cast::<&mut dyn FnMut()>())() }
    }
    // SAFETY: the mapping is this thread's alone. It holds two contexts, and the stack above them.
    unsafe {
        let spare = Some(SPARE.swap(ptr::null_mut(), Ordering::Acquire)).filter(|spare| !spare.is_null());
        let Some(memory) = spare.or_else(map) else { return work() };
        let [back, there, stack] = [0, 1, 2].map(|index| memory.cast::<ucontext_t>().add(index));
        libc::getcontext(there);
        (*there).uc_stack.ss_sp = stack.cast();
        (*there).uc_stack.ss_size = STACK_BYTES - 2 * size_of::<ucontext_t>();
        (*there).uc_link = back;
        libc::makecontext(there, start, 0);
        WORK.set((&raw mut work).cast());
        libc::swapcontext(back, there);
        let other = SPARE.swap(memory, Ordering::AcqRel);
        if !other.is_null() {
            libc::munmap(other, STACK_BYTES);
        }
    }
}
