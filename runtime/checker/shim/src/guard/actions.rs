//! Keeps the guard's handler in front of the program's own, which gets every signal that is not the guard's.
//!
//! Once a page has had a key, the program's other handlers run behind a [relay](super::relays).

use std::{
    ffi::{c_int, c_void},
    mem,
    ops::Range,
    ptr,
    sync::{Mutex, Once},
};

use libc::{SIG_DFL, SIG_IGN, SIGSEGV, SIGSYS, SIGTRAP, sigaction as Action, siginfo_t, sigset_t, ucontext_t};

use super::{gaps::Gap, relays, signals::handle, threads::paused};
use crate::{loader::next, lock};

pub const SIGNALS: [c_int; 3] = [SIGSEGV, SIGTRAP, SIGSYS];

static INSTALL: Once = Once::new();

/// What the program takes the actions of [`SIGNALS`] to be.
// SAFETY: zeros are the default action.
static PROGRAMS: Mutex<[Action; 3]> = Mutex::new(unsafe { mem::zeroed() });

pub type SetAction = unsafe extern "C" fn(c_int, *const Action, *mut Action) -> c_int;
type SetMask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

pub fn install() {
    INSTALL.call_once(|| *lock(&PROGRAMS) = SIGNALS.map(take_over));
}

/// Puts the handler back if a library has gone round the hooks to set its own, as UCX does when it is loaded.
pub fn reclaim() {
    for (slot, signal) in SIGNALS.into_iter().filter_map(|signal| Some((slot_of(signal)?, signal))) {
        let other = take_over(signal);
        if other.sa_sigaction != handle as *const () as usize {
            // It may take ours for the one before it, and the two must not call each other for ever.
            exchange(slot, Some(Action { sa_flags: other.sa_flags | libc::SA_RESETHAND, ..other }));
        }
    }
}

/// Makes every handler safe on a watched thread. Gives the C library's code that returns from one, by a system call
/// that must not be dispatched.
pub fn prepare_for_keys() -> Result<Range<u64>, Gap> {
    const RETURN_BYTES: u64 = 16;
    reclaim();
    relays::check()?;
    let start = take_over(SIGSYS).sa_restorer.ok_or(Gap::NoKeys)? as usize as u64;
    Ok(start..start + RETURN_BYTES)
}

/// Whether this thread blocks one of the guard's signals, as it does in some handlers.
pub fn is_any_blocked() -> bool {
    // SAFETY: the function fills the set in.
    unsafe {
        let mut mask = mem::zeroed();
        next!("pthread_sigmask" as SetMask)(libc::SIG_BLOCK, ptr::null(), &raw mut mask);
        SIGNALS.into_iter().any(|signal| libc::sigismember(&raw const mask, signal) == 1)
    }
}

/// Sets the guard's handler, and gives the action that it replaces.
fn take_over(signal: c_int) -> Action {
    // SAFETY: actions are plain data, and the handler has the type that its flags announce.
    unsafe {
        let [mut action, mut before]: [Action; 2] = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        // A stack overflow can only be handled on the alternate stack.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigfillset(&raw mut action.sa_mask);
        // Some libraries hook `sigaction` to keep their own handlers.
        next!("__sigaction" as SetAction)(signal, &raw const action, &raw mut before);
        before
    }
}

fn slot_of(signal: c_int) -> Option<usize> {
    SIGNALS.iter().position(|&other| other == signal).filter(|_| INSTALL.is_completed())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int {
    // SAFETY: the program's arguments.
    unsafe {
        let Some(slot) = slot_of(signal) else {
            let mut new = new.as_ref().copied();
            let relayed = relays::swap(signal, new.as_mut().map(|new| &mut new.sa_sigaction));
            let new = new.as_ref().map_or(ptr::null(), ptr::from_ref);
            let status = paused(|| next!("sigaction" as SetAction)(signal, new, old));
            if let (0, Some(old)) = (status, old.as_mut()) {
                old.sa_sigaction = relayed.hide(old.sa_sigaction);
            }
            return status;
        };
        let before = exchange(slot, new.as_ref().copied());
        old.as_mut().into_iter().for_each(|old| *old = before);
    }
    0
}

/// The C library's simpler ways to set a handler, each with the flags that it implies.
macro_rules! setters {
    ($($name:literal: $flags:expr;)*) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn hook(signal: c_int, mut handler: usize) -> usize {
                // SAFETY: the program's arguments, and zeros are a valid action.
                unsafe {
                    let action = Action { sa_sigaction: handler, sa_flags: $flags, ..mem::zeroed() };
                    match slot_of(signal) {
                        Some(slot) => exchange(slot, Some(action)).sa_sigaction,
                        None => {
                            let relayed = relays::swap(signal, Some(&mut handler));
                            let real = next!($name as unsafe extern "C" fn(c_int, usize) -> usize);
                            relayed.hide(paused(|| real(signal, handler)))
                        }
                    }
                }
            }
        };
    )*};
}

setters! {
    "signal": libc::SA_RESTART;
    "bsd_signal": libc::SA_RESTART;
    "sysv_signal": libc::SA_RESETHAND | libc::SA_NODEFER;
    "__sysv_signal": libc::SA_RESETHAND | libc::SA_NODEFER;
}

fn exchange(slot: usize, new: Option<Action>) -> Action {
    let action = &mut lock(&PROGRAMS)[slot];
    mem::replace(action, new.unwrap_or(*action))
}

/// A fault on a thread that blocks its signal ends the process. POSIX leaves that case undefined, so nothing is lost
/// if the signal is never blocked.
macro_rules! masks {
    ($($name:literal)*) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn hook(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
                // SAFETY: the program's arguments, with a copy of its set.
                unsafe {
                    let mut set = set.as_ref().copied();
                    for set in set.iter_mut().filter(|_| how != libc::SIG_UNBLOCK) {
                        SIGNALS.into_iter().for_each(|signal| _ = libc::sigdelset(set, signal));
                    }
                    paused(|| next!($name as SetMask)(how, set.as_ref().map_or(ptr::null(), ptr::from_ref), old))
                }
            }
        };
    )*};
}

masks!("pthread_sigmask" "sigprocmask");

/// Does with a signal what would have been done without the guard.
///
/// # Safety
/// These are a handler's arguments.
pub unsafe fn pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let slot = SIGNALS.iter().position(|&other| other == signal).unwrap_or(0);
    let action = exchange(slot, None);
    // SAFETY: the caller's promise. The program's handler has the type that its flags announce.
    unsafe {
        let default = mem::zeroed();
        match action.sa_sigaction {
            SIG_IGN if (*info).si_code <= 0 => {}
            SIG_DFL | SIG_IGN => {
                next!("__sigaction" as SetAction)(signal, &raw const default, ptr::null_mut());
                // A fault comes again by itself, and then shows its own address.
                if signal != SIGSEGV || (*info).si_code <= 0 {
                    libc::raise(signal);
                }
            }
            handler => {
                exchange(slot, (action.sa_flags & libc::SA_RESETHAND != 0).then_some(default));
                let mut mask = (*context.cast::<ucontext_t>()).uc_sigmask;
                let is_blocked = |&other: &c_int| {
                    libc::sigismember(&raw const action.sa_mask, other) == 1
                        || other == signal && action.sa_flags & libc::SA_NODEFER == 0
                };
                (1..=libc::SIGRTMAX()).filter(is_blocked).for_each(|other| _ = libc::sigaddset(&raw mut mask, other));
                next!("pthread_sigmask" as SetMask)(libc::SIG_SETMASK, &raw const mask, ptr::null_mut());
                mem::transmute::<usize, relays::Handler>(handler)(signal, info, context);
            }
        }
    }
}
