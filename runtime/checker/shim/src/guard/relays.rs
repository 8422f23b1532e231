//! Runs the program's signal handlers unwatched.
//!
//! The kernel starts a handler with no rights to any key, and the handler may block the guard's signals. So a relay takes
//! each handler's place, with the same mask and flags.

use std::{
    ffi::{c_int, c_void},
    mem, ptr,
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
};

use libc::{SIG_DFL, SIG_ERR, SIG_IGN, sigaction as Action, siginfo_t};

use super::{
    actions::{SIGNALS, SetAction},
    allowance::now,
    gaps::Gap,
    keys,
    processor::with_rights,
    threads::unwatched,
};
use crate::loader::next;

/// A handler that takes only the signal ignores the rest. An exception or a thread's cancellation may leave one.
pub type Handler = unsafe extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);

/// How often the handlers are looked through for one that was set past the hooks.
const LOOK_EVERY_NANOS: u64 = 10_000_000;

/// The program's handlers, by signal.
static HANDLERS: [AtomicUsize; 65] = [const { AtomicUsize::new(SIG_DFL) }; 65];
static IS_RELAYING: AtomicBool = AtomicBool::new(false);

#[unsafe(naked)]
unsafe extern "C-unwind" fn relay(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    with_rights!(run)
}

unsafe extern "C-unwind" fn run(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let handler = HANDLERS[signal as usize].load(SeqCst);
    // SAFETY: the relay is set only after a handler has been stored, and these are that handler's arguments.
    unwatched(|| unsafe { mem::transmute::<usize, Handler>(handler)(signal, info, context) });
}

fn relay_address() -> usize {
    relay as *const () as usize
}

fn needs_relay(handler: usize) -> bool {
    ![SIG_DFL, SIG_IGN, SIG_ERR, relay_address()].contains(&handler)
}

/// The handler that the relay stood for before a change.
pub struct Relayed(usize);

impl Relayed {
    /// What the program takes the kernel's `handler` to be.
    pub fn hide(self, handler: usize) -> usize {
        if handler == relay_address() { self.0 } else { handler }
    }
}

/// Puts the relay in the place of a `new` handler.
pub fn swap(signal: c_int, new: Option<&mut usize>) -> Relayed {
    let Some(slot) = HANDLERS.get(signal as usize).filter(|_| IS_RELAYING.load(SeqCst)) else {
        return Relayed(SIG_DFL);
    };
    Relayed(match new.filter(|new| needs_relay(**new)) {
        Some(new) => slot.swap(mem::replace(new, relay_address()), SeqCst),
        None => slot.load(SeqCst),
    })
}

/// Covers the handlers that are set, before any page gets a key. The hooks cover later ones.
pub fn start() {
    if !IS_RELAYING.swap(true, SeqCst) {
        for (signal, mut action) in uncovered() {
            swap(signal, Some(&mut action.sa_sigaction));
            // SAFETY: the relay stands for any handler.
            unsafe { next!("__sigaction" as SetAction)(signal, &raw const action, ptr::null_mut()) };
        }
    }
}

/// A handler that was set past the hooks may know the relay as the one before it, so it cannot be covered: the two
/// would call each other for ever.
pub fn check() -> Result<(), Gap> {
    static NEXT_LOOK: AtomicU64 = AtomicU64::new(0);
    if now() >= NEXT_LOOK.load(SeqCst) {
        if uncovered().next().is_some() {
            keys::give_up();
            return Err(Gap::ForeignHandler);
        }
        NEXT_LOOK.store(now() + LOOK_EVERY_NANOS, SeqCst);
    }
    Ok(())
}

fn uncovered() -> impl Iterator<Item = (c_int, Action)> {
    let others = (1..HANDLERS.len() as c_int).filter(|signal| !SIGNALS.contains(signal));
    // SAFETY: zeros are the default action, which stays if the function refuses the signal.
    let with_action = |signal| unsafe {
        let mut action = mem::zeroed::<Action>();
        next!("__sigaction" as SetAction)(signal, ptr::null(), &raw mut action);
        (signal, action)
    };
    others.map(with_action).filter(|(_, action)| needs_relay(action.sa_sigaction))
}
