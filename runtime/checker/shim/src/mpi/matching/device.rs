//! A rank's waits for NCCL, which may be part of a deadlock.
//!
//! An operation that receives from a rank cannot end before that has queued one that sends to this. So a rank that waits
//! for some number of them needs the other to have queued as many, whichever communicators they are on.

use std::{
    collections::VecDeque,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use inflight_order::Point;
use inflight_protocol::trace::Event;

use super::{Traced, lifetime, write};
use crate::{bounds, call::Call, fault::contain, lock, mpi::abi::Abi, table::Symbol};

/// Of more operations that no wait has covered, the oldest do not count.
const MOST_QUEUED: usize = 1024;

/// The operations that receive and that no wait has covered, each with its source.
static QUEUED: Mutex<VecDeque<(Point, Peer)>> = Mutex::new(VecDeque::new());
static HAS_QUEUED: AtomicBool = AtomicBool::new(false);
static IS_UNCOUNTED: AtomicBool = AtomicBool::new(false);

/// A rank of the communicator, or `None` for all.
type Peer = Option<u32>;

/// Whom an operation sends to, and whom it receives from.
#[derive(Clone, Copy, Default)]
pub struct Exchange {
    pub to: Option<Peer>,
    pub from: Option<Peer>,
}

fn lose_count() {
    if !IS_UNCOUNTED.swap(true, Relaxed) {
        write(&Event::NcclUncounted);
    }
}

/// The program makes an NCCL call, as this rank of so many and on this device.
pub fn note_communicator(rank: i32, ranks: i32, device: Option<i32>) {
    static FIRST: OnceLock<(i32, Option<i32>)> = OnceLock::new();
    let first = || {
        write(&Event::NcclRank { rank: rank as u32 });
        (rank, device)
    };
    if lifetime::size_on_main_thread() != Some(ranks as u32) || *FIRST.get_or_init(first) != (rank, device) {
        lose_count();
    }
}

/// NCCL has queued an operation on this stream.
pub fn note_work(call: &Call, stream: usize, Exchange { to, from }: Exchange) {
    if to.is_some() && from.is_none() && crate::is_simulated() {
        bounds::count(|bounds| &mut bounds.eager_sends);
    }
    if IS_UNCOUNTED.load(Relaxed) {
        return;
    }
    let Some(point) = call.work_on(stream) else { return lose_count() };
    to.into_iter().for_each(|to| write(&Event::NcclGives { to }));
    let mut queued = lock(&QUEUED);
    if queued.len() == MOST_QUEUED {
        queued.pop_front();
    }
    queued.extend(from.map(|from| (point, from)));
    HAS_QUEUED.store(!queued.is_empty(), Relaxed);
}

/// Runs a call that blocks until the work that `covered` gives has finished.
pub fn blocking<T>(
    call: &Call,
    function: &Symbol,
    covered: impl FnOnce() -> Option<Point>,
    real: impl FnOnce() -> T,
) -> T {
    let announce = || {
        lifetime::size_on_main_thread()?;
        let (covered, mut sources) = (covered()?, Vec::new());
        let mut queued = lock(&QUEUED);
        queued.retain(|(point, from)| {
            let is_covered = covered.contains(point);
            sources.extend(is_covered.then_some(*from));
            !is_covered
        });
        HAS_QUEUED.store(!queued.is_empty(), Relaxed);
        drop(queued);
        let chain = sources.first().and_then(|_| Traced::new(call, Abi::get()?, function, &[]))?.chain;
        sources.into_iter().for_each(|from| write(&Event::NcclNeeds { from }));
        write(&Event::WaitForNccl { chain });
        Some(())
    };
    let is_announced = HAS_QUEUED.load(Relaxed) && contain(announce).flatten().is_some();
    let result = real();
    if is_announced {
        write(&Event::Returned);
    }
    result
}
