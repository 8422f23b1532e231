//! Watches a thread: denies it the [`keys`] while the program's own code runs on it.
//!
//! The kernel would honour that denial in the thread's system calls. So it is told to dispatch each of them to the
//! guard's handler first, however it is made, and the handler lets it run with full rights. A signal handler of the
//! program gets full rights too. Nothing depends on knowing which memory a call uses.

use std::{
    cell::Cell,
    ffi::{c_int, c_long},
    io,
    ops::Range,
    ptr,
    sync::atomic::{Ordering::SeqCst, compiler_fence},
};

use super::{actions, gaps::Gap, keys, pages::has_keyed, stack::SignalStack, trace};
use crate::{chain, this_thread};

#[derive(Clone, Copy, PartialEq)]
pub enum Watch {
    Off,
    /// Inside a hooked call, after which it is on again.
    Paused,
    On,
    /// One instruction runs with full rights, and then the processor traps.
    Stepping,
}

thread_local! {
    static WATCH: Cell<Watch> = const { Cell::new(Watch::Off) };
    /// The kernel reads this at each system call, and dispatches the call to the handler if it is set.
    static IS_DISPATCHING: Cell<bool> = const { Cell::new(false) };
    static IS_ENROLLED: Cell<bool> = const { Cell::new(false) };
    static OWN: Own = const { Own(Cell::new(None)) };
}

/// Ends the watch with the thread.
struct Own(Cell<Option<SignalStack>>);

impl Drop for Own {
    fn drop(&mut self) {
        change(Watch::Off);
    }
}

pub fn watch() -> Watch {
    WATCH.get()
}

pub fn has_been_watched() -> bool {
    IS_ENROLLED.get()
}

/// For a signal handler, whose return sets the rights. Gives what was set before.
pub fn swap(watch: Watch, is_dispatching: bool) -> (Watch, bool) {
    let before = (WATCH.replace(watch), IS_DISPATCHING.replace(is_dispatching));
    compiler_fence(SeqCst);
    before
}

/// The rights are full whenever system calls are not dispatched.
#[inline(never)]
fn change(watch: Watch) {
    if watch != Watch::On {
        keys::enforce(false);
    }
    swap(watch, watch == Watch::On);
    if watch == Watch::On {
        keys::enforce(true);
    }
}

/// A hooked call starts.
#[inline]
pub fn pause() {
    trace::end();
    if WATCH.get() == Watch::On {
        change(Watch::Paused);
    }
}

/// The program's own code goes on.
#[inline]
pub fn resume() {
    trace::begin();
    if WATCH.get() == Watch::Paused {
        change(if has_keyed() && keys::are_usable() { Watch::On } else { Watch::Off });
    }
}

/// Runs one of the C library's functions in a way that changes nothing which the watch rests on.
pub fn paused<T>(work: impl FnOnce() -> T) -> T {
    let was_on = WATCH.get() == Watch::On;
    pause();
    let result = work();
    if was_on {
        resume();
    }
    result
}

/// Runs code that is not to be watched, and ends any watch that it starts.
pub fn unwatched(work: impl FnOnce()) {
    keys::enforce(false);
    let (watch, is_dispatching) = swap(Watch::Off, false);
    work();
    keys::enforce(false);
    swap(watch, is_dispatching);
}

/// Has this thread watched from the end of its hooked call, if a page has a key and nothing can go wrong.
#[inline]
pub fn start() {
    if has_keyed() && WATCH.get() == Watch::Off && keys::are_usable() {
        match prepare() {
            Ok(()) => WATCH.set(Watch::Paused),
            Err(gap) => gap.note(),
        }
    }
}

/// What this checks can only change by a system call that [ends the watch](ends_watch).
#[inline(never)]
fn prepare() -> Result<(), Gap> {
    const SET_SYSCALL_USER_DISPATCH: c_int = 59;
    const ON: u64 = 1;
    if uses_io_uring() {
        return Err(Gap::Ring);
    }
    let exempt = actions::prepare_for_keys()?;
    if !can_take_signals() {
        return Err(Gap::ChangedThread);
    }
    if !IS_ENROLLED.get() {
        let selector = IS_DISPATCHING.with(Cell::as_ptr);
        // SAFETY: the selector lasts as long as the thread.
        if unsafe { libc::prctl(SET_SYSCALL_USER_DISPATCH, ON, exempt.start, exempt.end - exempt.start, selector) } != 0
        {
            keys::give_up();
            return Err(Gap::NoKeys);
        }
        IS_ENROLLED.set(true);
    }
    Ok(())
}

/// Gives the thread a stack for the guard's handler. Says whether that worked, and none of the guard's signals is blocked.
pub fn can_take_signals() -> bool {
    OWN.try_with(|own| SignalStack::provide(&own.0)).unwrap_or(false) && !actions::is_any_blocked()
}

/// The kernel finishes a ring's work whenever it interrupts the thread, with the rights that the thread has then.
///
/// An empty submission to a registered ring does nothing. It is invalid only on a thread that has never used a ring.
fn uses_io_uring() -> bool {
    const LAST_SLOT: u64 = 15;
    const REGISTERED_RING: u64 = 1 << 4;
    // SAFETY: the call takes no memory.
    let status = unsafe { libc::syscall(libc::SYS_io_uring_enter, LAST_SLOT, 0u64, 0u64, REGISTERED_RING, 0u64, 0u64) };
    status >= 0 || !matches!(io::Error::last_os_error().raw_os_error(), Some(libc::EINVAL | libc::ENOSYS | libc::EPERM))
}

/// Whether a system call copies or replaces the thread, or changes what [`prepare`] has checked.
pub fn ends_watch(number: c_long, second_argument: u64) -> bool {
    #[cfg(target_arch = "x86_64")]
    if matches!(number, libc::SYS_fork | libc::SYS_vfork | libc::SYS_arch_prctl) {
        return true;
    }
    match number {
        libc::SYS_rt_sigprocmask | libc::SYS_rt_sigaction => second_argument != 0,
        libc::SYS_clone | libc::SYS_clone3 | libc::SYS_execve | libc::SYS_execveat => true,
        libc::SYS_rt_sigreturn | libc::SYS_sigaltstack | libc::SYS_prctl | libc::SYS_seccomp | libc::SYS_rseq => true,
        libc::SYS_io_uring_setup | libc::SYS_io_uring_enter | libc::SYS_io_uring_register => true,
        _ => false,
    }
}

/// Whether the bytes are in a live frame of this thread.
pub fn is_on_stack(bytes: &Range<u64>) -> bool {
    let here = ptr::from_ref(&bytes) as u64;
    chain::own_stack()
        .is_some_and(|stack| stack.contains(&(here as usize)) && (here..stack.end as u64).contains(&bytes.start))
}

/// Whether the kernel uses one of these pages for this thread outside its system calls, so that none may have a key.
pub fn needs_open(pages: &Range<u64>) -> bool {
    /// The C library's record of a thread, which holds the area for restartable sequences.
    const DESCRIPTOR_BYTES: u64 = 2560;
    /// A coroutine's stack has no known bounds.
    const NEAR_FRAMES: u64 = 1 << 20;
    let overlaps = |start: u64, len: u64| start < pages.end && pages.start < start.saturating_add(len);
    let is_stack = || {
        let alternate = SignalStack::present();
        overlaps(alternate.ss_sp as u64, alternate.ss_size as u64)
            || overlaps((&raw const alternate as u64).saturating_sub(NEAR_FRAMES), 2 * NEAR_FRAMES)
            || is_on_stack(pages)
    };
    overlaps(this_thread() as u64, DESCRIPTOR_BYTES)
        || overlaps(IS_DISPATCHING.with(Cell::as_ptr) as u64, 1)
        || !keys::fit_stacks() && is_stack()
}
