//! The edges that atomics make, and with them all that is built on atomics: locks, channels, pools and executors.
//!
//! A write hands on what its thread has heard before it is made, and a read takes that afterwards. So an edge may be
//! one too many but is never missing, and the atomic itself needs no lock.

use std::{cell::Cell, sync::atomic::Ordering::SeqCst};

use inflight_protocol::threads::Acquire;

use super::{
    HAS_GIVEN_UP, THREAD, accesses, are_apart,
    cells::{self, Versions},
};

/// `Once` runs the program's code, which may enter another.
const DEEPEST: usize = 32;

thread_local! {
    /// What the thread's next fence acquires.
    static UNFENCED: Versions = const { Versions::new() };
    /// The addresses and lengths that it has entered, and their number.
    static ENTERED: [Cell<(usize, usize)>; DEEPEST] = const { [const { Cell::new((0, 0)) }; DEEPEST] };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub extern "C" fn release(address: usize, is_swap: bool) {
    if are_apart() {
        accesses::flush_at_edge();
        THREAD.with(|thread| cells::for_writing(address, is_swap).join(thread.heard()));
    }
}

pub extern "C" fn acquire(address: usize, when: Acquire) {
    let Some((written, is_swapped)) = are_apart().then(|| cells::for_reading(address)).flatten() else { return };
    match when {
        Acquire::Now => hear(written),
        Acquire::UnlessSwapped if !is_swapped => hear(written),
        _ => UNFENCED.with(|unfenced| unfenced.join(written)),
    }
}

pub extern "C" fn fence() {
    if are_apart() {
        UNFENCED.with(hear);
    }
}

fn hear(versions: &Versions) {
    THREAD.with(|thread| {
        if !thread.heard().holds(versions) {
            accesses::flush_at_edge();
            thread.heard().join(versions);
            pass_on(thread.heard());
        }
    });
}

/// Where the atomics of a lock may lie.
fn words((address, len): (usize, usize)) -> impl Iterator<Item = usize> {
    (address..address + len).step_by(4)
}

/// Precompiled code may write the atomics that the thread has entered at any time, so they get all its news at once.
pub fn pass_on(heard: &Versions) {
    ENTERED.with(|entered| {
        let atomics = entered.iter().take(DEPTH.get()).flat_map(|bytes| words(bytes.get()));
        atomics.for_each(|address| cells::for_writing(address, false).join(heard));
    });
}

pub fn is_in_precompiled_code() -> bool {
    DEPTH.get() > 0
}

pub extern "C" fn enter(address: usize, len: usize) -> usize {
    words((address, len)).for_each(|address| release(address, false));
    let depth = DEPTH.get();
    ENTERED.with(|entered| match entered.get(depth) {
        Some(place) => place.set((address, len)),
        None => HAS_GIVEN_UP.store(true, SeqCst),
    });
    DEPTH.set(depth + 1);
    depth
}

/// This also leaves what a panic has unwound out of.
pub extern "C" fn leave(depth: usize) {
    DEPTH.set(depth);
    let bytes = ENTERED.with(|entered| entered.get(depth).map(Cell::get));
    bytes.into_iter().flat_map(words).for_each(|address| acquire(address, Acquire::Now));
}
