//! Work on streams: what it does, and when the model learns of it.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, OnceLock},
};

use inflight_order::{Access, Limit, Memory, Mode};
use inflight_protocol::log;

use super::{Info, Kept, Op, Origin, Queue, State};
use crate::{driver::Callback, guard, kernels::Kernel, report, table::Word};

type Watcher = fn(&log::LoggedAccess, &[Access]);

static WATCHER: OnceLock<Watcher> = OnceLock::new();

#[derive(Clone)]
pub enum Action<'a> {
    Touch(Cow<'a, [Access]>),
    /// A kernel of a driver that reports what it did.
    Observe(Observed),
    /// A copy that is in flight on pageable memory.
    TouchPageable(Vec<Access>),
    /// A captured copy from or to pageable memory.
    TouchKept(Vec<Access>, Arc<Kept>),
    /// `pages` are those of a host-visible block that may be protected.
    Allocate {
        bytes: Range<u64>,
        memory: Memory,
        pages: Range<u64>,
    },
    Free(u64),
    Call(Arc<Callback>),
    /// A graph's node that records an event, or waits for one from outside.
    Record(Word),
    Wait(Word),
}

impl Action<'_> {
    /// For an operation that only has a place in its stream.
    pub const NOTHING: Self = Self::Touch(Cow::Borrowed(&[]));

    pub fn into_owned(self) -> Action<'static> {
        match self {
            Self::Touch(accesses) => Action::Touch(accesses.into_owned().into()),
            Self::Observe(observed) => Action::Observe(observed),
            Self::TouchPageable(accesses) => Action::TouchPageable(accesses),
            Self::TouchKept(accesses, kept) => Action::TouchKept(accesses, kept),
            Self::Allocate { bytes, memory, pages } => Action::Allocate { bytes, memory, pages },
            Self::Free(address) => Action::Free(address),
            Self::Call(callback) => Action::Call(callback),
            Self::Record(event) => Action::Record(event),
            Self::Wait(event) => Action::Wait(event),
        }
    }
}

#[derive(Clone)]
pub struct Observed {
    pub tag: u64,
    pub kernel: Arc<Kernel>,
    /// The accesses, where they are known for certain before the kernel runs.
    pub foreseen: Option<Vec<Access>>,
}

/// The kernels that have yet to run, by the tags of the graph launch and of the launch, and then oldest first.
#[derive(Default)]
pub struct Awaiting(BTreeMap<(u64, u64, u64), (Arc<Op>, Observed)>);

impl Awaiting {
    pub fn take(&mut self, graph_tag: u64, tag: u64) -> Option<(Arc<Op>, Observed)> {
        let (&key, _) = self.0.range((graph_tag, tag, 0)..=(graph_tag, tag, u64::MAX)).next()?;
        self.0.remove(&key)
    }
}

/// Has `watcher` called, under no lock, with the accesses of each later stream operation.
pub fn watch(watcher: Watcher) {
    _ = WATCHER.set(watcher);
}

pub fn is_watched() -> bool {
    WATCHER.get().is_some()
}

/// What the watcher has yet to be told.
pub struct Seen(Arc<Op>, Vec<Access>);

impl Seen {
    pub fn tell(self) {
        if let Some(watcher) = WATCHER.get() {
            watcher(&report::access(&self.0, Mode::Read), &self.1);
        }
    }
}

impl State {
    /// Adds work to a stream. `None` if it was captured, and so does not run now.
    pub fn submit(&mut self, origin: Origin, queue: Queue, action: Action) -> Option<Arc<Op>> {
        if self.graphs.frontier(queue).is_some() {
            self.graphs.capture(origin, queue, action);
            return None;
        }
        self.note_thread();
        Some(self.enqueue(origin, queue, &action))
    }

    fn enqueue(&mut self, origin: Origin, queue: Queue, action: &Action) -> Arc<Op> {
        let is_pageable = matches!(action, Action::TouchPageable(_));
        let info = Info { context: queue.context, is_pageable, ..Info::new(origin, queue.lane) };
        let op = self.order.enqueue(queue.stream, info.site(), info);
        self.perform(&op, action, 0);
        op
    }

    pub(super) fn perform(&mut self, op: &Arc<Op>, action: &Action, graph_tag: u64) {
        self.history.work(op);
        match action {
            Action::Touch(accesses) => self.touch(op, accesses),
            Action::TouchPageable(accesses) => self.touch(op, accesses),
            Action::TouchKept(accesses, kept) => {
                self.check_kept(op, kept);
                self.touch(op, accesses);
            }
            Action::Observe(observed) => {
                match &observed.foreseen {
                    Some(accesses) => self.touch(op, accesses),
                    None => self.order.open(op),
                }
                if self.observed.0.len() == Limit::OpenOperations.value()
                    && let Some((_, (oldest, _))) = self.observed.0.pop_first()
                {
                    self.note_limit(Limit::OpenOperations);
                    self.order.close(&oldest);
                }
                self.observed.0.insert((graph_tag, observed.tag, op.number), (op.clone(), observed.clone()));
            }
            Action::Allocate { bytes, memory, pages } => self.allocate(op, bytes.clone(), *memory, pages.clone()),
            Action::Free(address) => {
                self.order.free(op, *address, None);
                self.release(*address..address + 1);
            }
            Action::Call(callback) => callback.expect(op),
            Action::Record(_) | Action::Wait(_) => {}
        }
    }

    /// Takes back work that the driver refused.
    pub fn cancel(&mut self, op: &Op) {
        self.order.cancel(op);
        self.retire();
    }

    /// Gives the accesses of a stream's operation.
    pub fn touch(&mut self, op: &Arc<Op>, accesses: &[Access]) {
        self.share(op, accesses);
        self.order.access(op, accesses);
        if !self.order.is_finished(op) {
            guard::used(&self.order, op, accesses);
        }
        if is_watched() {
            self.seen.push(Seen(op.clone(), accesses.to_vec()));
        }
    }
}
