//! Counts the [bounds](Bounds) that this process meets.

use std::sync::{
    LazyLock, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use inflight_order::{Access, Memory};
use inflight_protocol::bounds::Bounds;

use crate::{lock, state, threads};

static MET: LazyLock<Mutex<Bounds>> = LazyLock::new(Mutex::default);
static HAS_UNWATCHED_THREADS: AtomicBool = AtomicBool::new(false);

/// A signal handler may call this.
pub fn note_unwatched_threads() {
    HAS_UNWATCHED_THREADS.store(true, Relaxed);
}

pub fn count(which: fn(&mut Bounds) -> &mut u64) {
    *which(&mut lock(&MET)) += 1;
}

pub fn note_block(memory: Memory) {
    if memory == Memory::Device && crate::is_simulated() {
        count(|bounds| &mut bounds.open_blocks);
    }
}

/// A simulated library computes with these bytes. Only device memory shows whether it has been written.
pub fn note_computation(accesses: &[Access]) {
    let leaves_device = |state: &mut state::State| {
        accesses
            .iter()
            .filter_map(|access| state.order.block(access.span.start()))
            .any(|block| block.memory != Memory::Device)
    };
    if state::with(leaves_device) == Some(true) {
        count(|bounds| &mut bounds.may_hide_unwritten);
    }
}

pub fn met() -> Bounds {
    let met = Bounds { threaded_ranks: HAS_UNWATCHED_THREADS.load(Relaxed).into(), ..*lock(&MET) };
    if threads::are_apart() { met } else { Bounds { threaded_blocks: 0, ..met } }
}
