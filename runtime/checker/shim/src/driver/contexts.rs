//! Contexts: their kinds and flags, waiting for one, and forgetting what ends with one.

use inflight_order::Context;

use super::{Entry, current_context, hooks, markers, memory::quarantine, provoke};
use crate::{
    guard,
    kernels::observer,
    state,
    table::{Word, symbol},
};

/// `CU_CTX_SYNC_MEMOPS`.
const SYNC_MEMOPS: i32 = 0x80;

hooks! { |entry|
    "cuInit" (_flags) => (observer::is_attached(), entry.forward());
    "cuDevicePrimaryCtxRetain" (context, device) => retained(entry, context, device);
    "cuGreenCtxCreate" (context, _resources, device, _flags) => created_green(entry, context, device);
    "cuGreenCtxDestroy" (handle) => end_green(entry, resolve(handle));
}

/// The context that a handle of a plain or a green context stands for.
pub fn resolve(handle: Word) -> Context {
    state::with(|state| state.contexts.green(handle)).flatten().unwrap_or(Context(handle.0))
}

pub fn or_current(handle: Word) -> Option<Context> {
    if handle == Word::NULL { current_context() } else { Some(resolve(handle)) }
}

/// The flags are those of a new context, of a device's primary one, or else of the current one.
pub fn set_flags(entry: &Entry, flags: Word) -> Option<()> {
    entry.done()?;
    let is_on = flags.int() & SYNC_MEMOPS != 0;
    let context = match (entry.named("out"), entry.named("device")) {
        (Some(place), _) => Context(entry.read(place)?),
        (None, Some(device)) => {
            return state::with(|state| state.contexts.set_primary_synchronous(device.int(), is_on));
        }
        (None, None) => current_context()?,
    };
    state::with(|state| state.contexts.set_synchronous(context, is_on))
}

fn retained(entry: &Entry, place: Word, device: Word) -> Option<()> {
    let context = entry.succeeds().then(|| entry.read(place))??;
    state::with(|state| state.contexts.add_primary(device.int(), Context(context)))
}

/// A green context is known by the handle that it converts to, as that is what a thread's current context shows.
fn created_green(entry: &Entry, place: Word, device: Word) -> Option<()> {
    let handle: Word = entry.succeeds().then(|| entry.read(place))??;
    let mut converted = handle;
    // SAFETY: the green context is alive, and the function stores a handle.
    unsafe { symbol!("cuCtxFromGreenCtx").call(&[Word::out(&mut converted), handle]) };
    state::with(|state| state.contexts.add_green(handle, Context(converted.0), device.int()))
}

/// Its memory and its unfinished work are the primary context's.
fn end_green(entry: &Entry, context: Context) {
    provoke::release_context(context);
    quarantine::release_all(Some(context));
    if entry.succeeds() {
        markers::forget_context(context);
        state::with(|state| {
            state.order.merge_context(context, state.contexts.owner(context));
            state.remove_streams_if(|_, queue| queue.context == context);
            state.contexts.forget(context);
        });
    }
}

fn is_active(device: Word) -> bool {
    let (mut flags, mut active) = (0, 0);
    // SAFETY: the function stores two integers.
    unsafe { symbol!("cuDevicePrimaryCtxGetState").call(&[device, Word::out(&mut flags), Word::out(&mut active)]) };
    active != 0
}

/// The call may destroy the context, and with it its streams, events and memory.
pub fn end(entry: &Entry, if_unused: bool) -> Option<()> {
    let device = entry.named("device");
    let context = match device {
        Some(device) => state::with(|state| state.contexts.primary(device.int()))??,
        None => Context(entry.named("context")?.0),
    };
    provoke::release_context(context);
    quarantine::release_all(Some(context));
    // Once the memory is gone, its addresses are not ours to unprotect.
    let _loans = guard::lend(0..u64::MAX);
    let has_other_users = || if_unused && device.is_some_and(is_active);
    (entry.succeeds() && !has_other_users()).then_some(())?;
    markers::forget_context(context);
    state::with(|state| {
        state.host_reached(&state.of_context(context).point, None);
        state.remove_streams_if(|_, queue| queue.context == context);
        state.release_context(context);
        state.contexts.forget(context);
    })
}

/// Runs `work` with `context` as the thread's current one.
pub fn within(context: Context, work: impl FnOnce()) {
    // SAFETY: the context is alive, and the second function stores a handle.
    unsafe {
        if symbol!("cuCtxPushCurrent_v2").call(&[Word(context.0)]) == super::SUCCESS {
            work();
            symbol!("cuCtxPopCurrent_v2").call(&[Word::out(&mut Word::default())]);
        }
    }
}
