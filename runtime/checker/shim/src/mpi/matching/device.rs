//! A rank's waits for NCCL collectives, which may be part of a deadlock.
//!
//! Only those count that cannot end before every rank has queued its own: so a rank that waits for all that it has
//! queued needs each other rank to have queued as many, whichever communicators they are on.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use inflight_order::Point;
use inflight_protocol::trace::Event;

use super::{Traced, lifetime, write};
use crate::{call::Call, lock, mpi::abi::Abi, state::Op, table::Symbol};

const NEEDING_ALL: [&str; 4] = ["ncclAllReduce", "ncclAllGather", "ncclReduceScatter", "ncclAlltoAll"];

/// The collectives that no later one follows, and that no wait has covered.
static QUEUED: Mutex<Vec<Arc<Op>>> = Mutex::new(Vec::new());
static HAS_QUEUED: AtomicBool = AtomicBool::new(false);
static IS_UNCOUNTED: AtomicBool = AtomicBool::new(false);

fn lose_count() {
    if !IS_UNCOUNTED.swap(true, Relaxed) {
        write(&Event::NcclUncounted);
    }
}

/// The program makes an NCCL call, on a communicator of so many ranks and on this device.
pub fn note_communicator(ranks: i32, device: Option<i32>) {
    static DEVICE: std::sync::OnceLock<Option<i32>> = std::sync::OnceLock::new();
    if lifetime::size_on_main_thread() != Some(ranks as u32) || *DEVICE.get_or_init(|| device) != device {
        lose_count();
    }
}

/// NCCL has queued some work with data. It has no operation if it was captured.
pub fn note_work(name: &str, op: Option<&Arc<Op>>) {
    const MOST_STREAMS: usize = 64;
    if IS_UNCOUNTED.load(Relaxed) || !NEEDING_ALL.iter().any(|start| name.starts_with(start)) {
        return;
    }
    let mut queued = lock(&QUEUED);
    let Some(op) = op.filter(|_| queued.len() < MOST_STREAMS) else { return lose_count() };
    queued.retain(|earlier| !op.point().covers(earlier));
    queued.push(op.clone());
    HAS_QUEUED.store(true, Relaxed);
    write(&Event::NcclCollective);
}

/// Runs a call that blocks until the work up to `point` has finished.
pub fn blocking<T>(call: &Call, function: &Symbol, point: &Point, real: impl FnOnce() -> T) -> T {
    let announce = || {
        lifetime::size_on_main_thread()?;
        let mut queued = lock(&QUEUED);
        queued.iter().all(|op| point.covers(op)).then(|| queued.clear())?;
        HAS_QUEUED.store(false, Relaxed);
        drop(queued);
        let chain = Traced::new(call, Abi::get()?, function, &[])?.chain;
        write(&Event::WaitForNccl { chain });
        Some(())
    };
    let is_announced = HAS_QUEUED.load(Relaxed) && announce().is_some();
    let result = real();
    if is_announced {
        write(&Event::Returned);
    }
    result
}
