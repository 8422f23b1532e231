//! A batch: work that cannot race as it is queued, which the model gets as a whole just before its next change.
//!
//! Between two calls a framework pushes the model's code and data out of the processor's caches. Work in a batch needs
//! neither, as it is only [noted](Noted).
//!
//! Work cannot race if its stream follows all that is in flight, and its memory is neither freed nor visible to the host.

use std::sync::{
    Arc, Mutex, MutexGuard,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use inflight_order::{Access, Followers};
use inflight_protocol::log::ChainId;

use super::{Op, Origin, Queue, State, atlas::Atlas, noted::Noted, sharing, work};
use crate::{
    driver::Due,
    kernels::{Opaque, arguments::Given},
    lock, this_thread, threads,
};

/// A batch is full at this [size](Followers::size).
const FULL: usize = 1 << 12;

#[unsafe(link_section = ".data.often")]
static BATCH: Mutex<Batch> = Mutex::new(Batch { leader: None, noted: None });

#[unsafe(link_section = ".data.often")]
static GATE: Gate = Gate { stream: AtomicU64::new(SHUT), thread: AtomicUsize::new(0) };
const SHUT: u64 = u64::MAX;
const ANY_THREAD: usize = 0;

/// Whose work the batch takes. It is read without a lock, and set under the model's.
struct Gate {
    stream: AtomicU64,
    thread: AtomicUsize,
}

struct Batch {
    /// What its work follows. `None` while it takes none.
    leader: Option<(Arc<Op>, Queue)>,
    noted: Option<Noted>,
}

/// Whether work from this chain may be queued ahead of the model. It then goes into the batch, or else to the model at once.
#[inline]
pub fn admits(chain: ChainId, queue: Queue) -> bool {
    let thread = GATE.thread.load(Relaxed);
    GATE.stream.load(Relaxed) == queue.stream.0
        && (thread == ANY_THREAD || thread == this_thread())
        && Due::is_known_to_be_over(chain)
        && !threads::has_parted()
}

/// `None` if the batch is full, or the model has changed meanwhile.
#[inline]
fn with_room(queue: Queue) -> Option<MutexGuard<'static, Batch>> {
    let is_open = |batch: &Batch| batch.leader.as_ref().is_some_and(|(_, open)| open.stream == queue.stream);
    Some(lock(&BATCH)).filter(|batch| is_open(batch) && batch.noted.as_ref().is_some_and(|noted| noted.size() < FULL))
}

/// `None` if the batch does not take the work.
#[unsafe(link_section = ".text.often")]
pub fn add(origin: Origin, queue: Queue, accesses: &[Access]) -> Option<()> {
    with_room(queue)?.noted.as_mut()?.add(origin, accesses)
}

/// The same for a kernel without PTX.
///
/// # Safety
/// The driver has just read `given` for this kernel.
#[inline(never)]
#[unsafe(link_section = ".text.often")]
pub unsafe fn add_launch(chain: ChainId, queue: Queue, kernel: &Arc<Opaque>, given: Given) -> Option<()> {
    // SAFETY: the caller's promise.
    unsafe { with_room(queue)?.noted.as_mut()?.add_launch(chain, kernel, given) }
}

/// How long the allocations have stayed the same.
#[derive(Default)]
pub struct Steadiness {
    operations: usize,
    /// The count of their changes now, and when the batch last got its atlas.
    changes: u64,
    mapped_at: Option<u64>,
}

impl State {
    /// Starts a batch behind `op`, if what follows it on its stream cannot race.
    pub fn open_batch(&mut self, op: &Arc<Op>, queue: Queue) {
        let (steady, changes) = (&mut self.steadiness, self.order.block_changes());
        let has_changed = std::mem::replace(&mut steady.changes, changes) != changes;
        steady.operations = if has_changed { 0 } else { steady.operations + 1 };
        // An atlas takes a look at each allocation.
        let may_open = steady.operations >= self.order.blocks().len()
            && self.order.can_lead(op)
            && !self.messages.has_pending()
            && self.flags.is_empty()
            && !work::is_watched()
            && !sharing::is_sharing()
            && crate::options().is_some_and(|options| !options.provoke);
        if !may_open {
            return;
        }
        let batch = &mut *lock(&BATCH);
        if steady.mapped_at.replace(changes) != Some(changes) {
            batch.noted = Some(Noted::new(Atlas::of(&self.order)));
        }
        batch.leader = Some((op.clone(), queue));
        // The model must see a second thread once, to say that they share a timeline.
        GATE.thread.store(if self.threads.is_noted { ANY_THREAD } else { this_thread() }, Relaxed);
        GATE.stream.store(queue.stream.0, Relaxed);
    }

    /// Ends the batch as the model is about to change.
    #[inline]
    pub(super) fn close_batch(&mut self) {
        if GATE.stream.load(Relaxed) != SHUT {
            GATE.stream.store(SHUT, Relaxed);
            self.take_in();
        }
    }

    #[inline(never)]
    fn take_in(&mut self) -> Option<()> {
        let Batch { leader, noted } = &mut *lock(&BATCH);
        let (leader, queue) = leader.take()?;
        let noted = Arc::new(noted.as_mut().filter(|noted| noted.count() > 0)?.take());
        self.history.batch(self.order.now() + 1, queue.lane, noted.clone());
        self.order.follow(&leader, noted);
        Some(())
    }
}
