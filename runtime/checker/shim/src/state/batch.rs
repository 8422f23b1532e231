//! A batch: work that cannot race as it is queued, which the model gets only just before its next change.
//!
//! Between two calls a framework pushes the model's code and data out of the processor's caches. Work that is added in
//! a batch pays for that once.
//!
//! Work cannot race if its stream follows all that is in flight, and its memory is neither freed nor visible to the host.

use std::{
    ops::Range,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use inflight_order::{Access, Follower, Memory};
use inflight_protocol::log::ChainId;
use smallvec::SmallVec;

use super::{Action, Info, Op, Origin, Queue, State, sharing, work};
use crate::{
    driver::Due,
    kernels::{Kernel, POINTERS},
    lock, this_thread, threads,
};

const MOST_WORK: usize = 64;

static BATCH: Mutex<Batch> = Mutex::new(Batch {
    leader: None,
    work: Vec::new(),
    accesses: Vec::new(),
    arguments: Vec::new(),
    barred: Barred([0; _]),
});

static GATE: Gate = Gate { stream: AtomicU64::new(SHUT), thread: AtomicUsize::new(0) };
const SHUT: u64 = u64::MAX;

/// Whose work the batch takes. It is read without a lock, and set under the model's.
struct Gate {
    stream: AtomicU64,
    thread: AtomicUsize,
}

struct Batch {
    /// What its work follows. `None` while it takes none.
    leader: Option<(Arc<Op>, Queue)>,
    /// Each with its part of the packed arguments if it has a kernel, and else of the accesses.
    work: Vec<(Origin, Option<Arc<Kernel>>, Range<usize>)>,
    accesses: Vec<Access>,
    arguments: Vec<u8>,
    barred: Barred,
}

/// A bit for each stretch of addresses, by a hash of that. It is set if memory there is freed or visible to the host.
struct Barred([u64; 64]);

impl Barred {
    /// Drivers take addresses in multiples of this.
    const STRETCH: u64 = 2 << 20;

    fn bit(&self, address: u64) -> (usize, u64) {
        let stretch = address / Self::STRETCH;
        ((stretch / 64) as usize % self.0.len(), 1 << (stretch % 64))
    }

    fn holds(&self, address: u64) -> bool {
        let (word, bit) = self.bit(address);
        self.0[word] & bit != 0
    }

    fn add(&mut self, bytes: &Range<u64>) {
        for address in bytes.clone().step_by(Self::STRETCH as usize).take(64 * self.0.len()).chain([bytes.end - 1]) {
            let (word, bit) = self.bit(address);
            self.0[word] |= bit;
        }
    }
}

/// Whether work from this chain may be queued ahead of the model. It then goes into the batch, or else to the model at once.
#[inline]
pub fn admits(chain: ChainId, queue: Queue) -> bool {
    GATE.stream.load(Relaxed) == queue.stream.0
        && GATE.thread.load(Relaxed) == this_thread()
        && Due::is_known_to_be_over(chain)
        && !threads::has_parted()
}

/// `None` if the batch is full, or the model has changed meanwhile.
#[inline]
fn with_room(queue: Queue) -> Option<MutexGuard<'static, Batch>> {
    let is_open = |batch: &Batch| batch.leader.as_ref().is_some_and(|(_, open)| open.stream == queue.stream);
    Some(lock(&BATCH)).filter(|batch| is_open(batch) && batch.work.len() < MOST_WORK)
}

/// `None` if the batch does not take the work.
pub fn add(origin: Origin, queue: Queue, new: &[Access]) -> Option<()> {
    let Batch { work, accesses, barred, .. } = &mut *with_room(queue)?;
    let mut ends = new.iter().flat_map(|access| [access.span.start(), access.span.end().wrapping_sub(1)]);
    (!ends.any(|address| barred.holds(address))).then(|| {
        work.push((origin, None, accesses.len()..accesses.len() + new.len()));
        accesses.extend_from_slice(new);
    })
}

/// The same for a kernel without PTX, whose arguments `pack` fills in.
#[inline]
pub fn add_launch(
    origin: Origin,
    queue: Queue,
    kernel: &Arc<Kernel>,
    pack: impl FnOnce(&mut [u8]) -> Option<()>,
) -> Option<()> {
    let Batch { work, arguments, barred, .. } = &mut *with_room(queue)?;
    let part = arguments.len()..arguments.len() + kernel.packed_size();
    arguments.resize(part.end, 0);
    pack(&mut arguments[part.clone()])?;
    let mut words = arguments[part.clone()].as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
    (!words.any(|word| POINTERS.contains(&word) && barred.holds(word)))
        .then(|| work.push((origin, Some(kernel.clone()), part)))
}

/// How long the allocations have stayed the same.
#[derive(Default)]
pub struct Steadiness {
    operations: usize,
    /// The count of their changes now, and when addresses were last barred.
    changes: u64,
    barred_at: u64,
}

impl State {
    /// Starts a batch behind `op`, if what follows it on its stream cannot race.
    pub fn open_batch(&mut self, op: &Arc<Op>, queue: Queue) {
        let (steady, changes) = (&mut self.steadiness, self.order.block_changes());
        let has_changed = std::mem::replace(&mut steady.changes, changes) != changes;
        steady.operations = if has_changed { 0 } else { steady.operations + 1 };
        // To bar addresses takes a look at each allocation.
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
        if std::mem::replace(&mut steady.barred_at, changes) != changes {
            batch.barred.0.fill(0);
            let barred = self.order.blocks().filter(|block| block.memory != Memory::Device || block.freed.is_some());
            barred.for_each(|block| batch.barred.add(&block.range));
        }
        batch.leader = Some((op.clone(), queue));
        GATE.thread.store(this_thread(), Relaxed);
        GATE.stream.store(queue.stream.0, Relaxed);
    }

    /// Ends the batch as the model is about to change.
    #[inline]
    pub(super) fn close_batch(&mut self) {
        if GATE.stream.load(Relaxed) != SHUT {
            GATE.stream.store(SHUT, Relaxed);
            self.take_in(&mut lock(&BATCH));
        }
    }

    #[inline(never)]
    fn take_in(&mut self, Batch { leader, work, accesses, arguments, .. }: &mut Batch) {
        let Some((leader, queue)) = leader.take() else { return };
        let mut guessed = SmallVec::<[Access; 8]>::new();
        for (origin, kernel, part) in work.drain(..) {
            let touched = match kernel.as_ref().and_then(|kernel| kernel.opaque()) {
                Some(opaque) => {
                    guessed.clear();
                    opaque.for_each_access(&self.order, &arguments[part], |access| guessed.push(access));
                    &guessed[..]
                }
                None => &accesses[part],
            };
            let follower = Follower { site: origin.chain.into(), name: origin.what, data: Info::of_follower };
            match self.order.follow(&leader, follower, touched) {
                Some(number) => self.history.follower(number, origin, queue.lane),
                None => drop(self.enqueue(origin, queue, &Action::Touch(touched.into()))),
            }
        }
        accesses.clear();
        arguments.clear();
        // Work may still be out of bounds, and that is no finding of the change that comes next.
        if self.order.has_races() {
            self.collect_findings(|_| {});
        }
    }
}
