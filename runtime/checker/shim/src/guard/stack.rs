//! A stack for the signal handler's work.

use std::{
    cell::Cell,
    ffi::c_void,
    ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use libc::ucontext_t;

const STACK_BYTES: usize = 16 << 20;

/// An alternate signal stack has a few kilobytes, and resolving symbols takes far more.
pub fn on_large_stack(mut work: &mut dyn FnMut()) {
    static SPARE: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    thread_local!(static WORK: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) });
    extern "C" fn start() {
        // SAFETY: this is the closure below, whose owner is waiting.
        unsafe { (*WORK.get().cast::<&mut dyn FnMut()>())() }
    }
    // SAFETY: the mapping is this thread's alone. It holds two contexts, and the stack above them.
    unsafe {
        let mut memory = SPARE.swap(ptr::null_mut(), Ordering::Acquire);
        if memory.is_null() {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
            memory = libc::mmap(ptr::null_mut(), STACK_BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        }
        if memory == libc::MAP_FAILED {
            return work();
        }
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
