//! Counts the [bounds](Bounds) that this process meets.

use std::sync::{LazyLock, Mutex};

use inflight_protocol::bounds::Bounds;

use crate::{lock, threads};

static MET: LazyLock<Mutex<Bounds>> = LazyLock::new(Mutex::default);

pub fn count(which: fn(&mut Bounds) -> &mut u64) {
    *which(&mut lock(&MET)) += 1;
}

pub fn met() -> Bounds {
    let met = *lock(&MET);
    if threads::are_apart() { met } else { Bounds { threaded_blocks: 0, ..met } }
}
