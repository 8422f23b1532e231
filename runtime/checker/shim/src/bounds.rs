//! Counts the [bounds](Bounds) that this process meets.

use std::sync::{
    LazyLock, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use inflight_protocol::bounds::Bounds;

use crate::{lock, threads};

static MET: LazyLock<Mutex<Bounds>> = LazyLock::new(Mutex::default);
static HAS_UNWATCHED_THREADS: AtomicBool = AtomicBool::new(false);

/// A signal handler may call this.
pub fn note_unwatched_threads() {
    HAS_UNWATCHED_THREADS.store(true, Relaxed);
}

pub fn count(which: fn(&mut Bounds) -> &mut u64) {
    *which(&mut lock(&MET)) += 1;
}

pub fn met() -> Bounds {
    let met = Bounds { threaded_ranks: HAS_UNWATCHED_THREADS.load(Relaxed).into(), ..*lock(&MET) };
    if threads::are_apart() { met } else { Bounds { threaded_blocks: 0, ..met } }
}
