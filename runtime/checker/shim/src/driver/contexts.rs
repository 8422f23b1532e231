//! Contexts: waiting for one, and forgetting what ends with one.

use std::{collections::BTreeMap, sync::Mutex};

use inflight_order::Context;

use super::{Entry, current_context, hooks, markers, provoke, quarantine};
use crate::{
    guard,
    kernels::observer,
    lock, state,
    table::{Word, symbol},
};

/// Each device's primary context.
static PRIMARY: Mutex<BTreeMap<i32, Context>> = Mutex::new(BTreeMap::new());

hooks! { |entry|
    "cuInit" (_flags) => (observer::is_attached(), entry.forward());
    "cuCtxSynchronize" () => synchronize(entry, Word::NULL);
    "cuCtxSynchronize_v2" (context) => synchronize(entry, context);
    "cuCtxDestroy_v2" (context) => end(entry, Context(context.0), || true);
    "cuDevicePrimaryCtxRetain" (context, device) => retained(entry, context, device);
    "cuDevicePrimaryCtxRelease" (device) => primary(device).map(|context| end(entry, context, || !is_active(device)));
    "cuDevicePrimaryCtxReset" (device) => primary(device).map(|context| end(entry, context, || true));
    "cuDevicePrimaryCtxRelease_v2" (device) => primary(device).map(|context| end(entry, context, || !is_active(device)));
    "cuDevicePrimaryCtxReset_v2" (device) => primary(device).map(|context| end(entry, context, || true));
}

fn synchronize(entry: &Entry, context: Word) -> Option<()> {
    let context = if context == Word::NULL { current_context()? } else { Context(context.0) };
    entry.wait(true, |state| Some(state.of_context(context)))
}

fn retained(entry: &Entry, place: Word, device: Word) -> Option<Context> {
    let context = entry.succeeds().then(|| entry.read(place))??;
    lock(&PRIMARY).insert(device.int(), Context(context))
}

fn primary(device: Word) -> Option<Context> {
    lock(&PRIMARY).get(&device.int()).copied()
}

fn is_active(device: Word) -> bool {
    let (mut flags, mut active) = (0, 0);
    // SAFETY: the function stores two integers.
    unsafe { symbol!("cuDevicePrimaryCtxGetState").call(&[device, Word::out(&mut flags), Word::out(&mut active)]) };
    active != 0
}

/// The call may destroy the context, and with it its streams, events and memory.
fn end(entry: &Entry, context: Context, is_gone: impl FnOnce() -> bool) {
    provoke::release_context(context);
    quarantine::release_all(Some(context));
    // Once the memory is gone, its addresses are not ours to unprotect.
    let _loans = guard::lend(0..u64::MAX);
    if entry.succeeds() && is_gone() {
        markers::forget_context(context);
        state::with(|state| {
            state.host_reached(&state.of_context(context).point, None);
            state.remove_streams_if(|_, queue| queue.context == context);
            state.release_context(context);
        });
    }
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
