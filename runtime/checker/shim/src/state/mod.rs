//! The model of one process: the happens-before core, and what the driver's handles stand for in it.

mod atlas;
pub mod batch;
mod blocks;
mod contexts;
mod flags;
mod graphs;
mod history;
mod limits;
mod messages;
mod noted;
mod overlap;
mod queues;
mod series;
pub mod sharing;
mod work;

use std::{
    borrow::Cow,
    sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, atomic::AtomicBool},
};

use inflight_order::{Access, Actor, Context, Order, Site};
use inflight_protocol::{
    bounds::Bounds,
    log::{ChainId, Lane, Link, Record},
};
use smallvec::SmallVec;

pub use self::{
    blocks::Reach,
    graphs::{Graph, Kept, Work},
    history::{Awaited, History},
    messages::Request,
    queues::{Name, Queue, Snapshot, find_queue},
    series::Series,
    work::{Action, Observed, watch},
};
use crate::{
    driver::{Due, Marker},
    fault::contain,
    lock,
    report::{self, Finding},
    threads::View,
};

pub type Op = inflight_order::Op<Info>;

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| Mutex::new(State::new()));

/// Where in the program an operation comes from.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub chain: ChainId,
    /// The kernel's or the C function's name.
    pub what: &'static str,
}

/// What a report says of an operation.
#[derive(Debug)]
pub struct Info {
    pub origin: Origin,
    pub lane: Lane,
    /// Where it was captured, if `origin` launched it as part of a graph.
    pub captured: Option<ChainId>,
    pub links: SmallVec<[Link; 2]>,
    pub context: Context,
    /// For an allocation: whether a caching allocator made it, to hand out its parts.
    pub is_pool: bool,
    /// For an allocation: whether the program has set `SYNC_MEMOPS` on it.
    pub is_synchronous: AtomicBool,
    /// For a copy: whether it stays in flight on pageable memory, which it does under `--strict` only.
    pub is_pageable: bool,
    /// An event behind it.
    pub marker: OnceLock<Marker>,
}

impl Info {
    pub fn new(origin: Origin, lane: Lane) -> Self {
        let (links, context, is_pool, is_synchronous, is_pageable, marker) = Default::default();
        Self { origin, lane, captured: None, links, context, is_pool, is_synchronous, is_pageable, marker }
    }

    /// The same node at a later launch of its graph.
    fn of_repetition(&self, launch: &Self) -> (Site, Self) {
        let origin = Origin { chain: launch.origin.chain, ..self.origin };
        let info = Self { captured: self.captured, context: self.context, ..Self::new(origin, self.lane) };
        (info.site(), info)
    }

    fn site(&self) -> Site {
        Site::from(self.origin.chain) | self.captured.map_or(0, |chain| Site::from(chain + 1) << 32)
    }
}

pub struct State {
    pub order: Order<Info>,
    pub history: History,
    pub queues: queues::Queues,
    pub contexts: contexts::Contexts,
    pub graphs: graphs::Graphs,
    pub overlaps: overlap::Overlaps,
    pub observed: work::Awaiting,
    pub due: Due,
    pub sharing: sharing::Sharing,
    flags: flags::Flags,
    messages: messages::Messages,
    view: View,
    series: Option<Series>,
    steadiness: batch::Steadiness,
    threads: limits::Workers,
    /// What must be done once the lock is released.
    pub findings: Vec<Finding>,
    seen: Vec<work::Seen>,
    notes: Vec<(&'static str, Cow<'static, str>)>,
}

/// Runs `change` under the model's lock, and then logs what it found. `None` if the checker has stopped.
///
/// `change` must not call the driver, the loader or MPI.
pub fn with<T>(change: impl FnOnce(&mut State) -> T) -> Option<T> {
    contain(|| {
        let mut state = lock(&STATE);
        crate::annotations::note_progress();
        state.suspend_series();
        state.close_batch();
        state.view = View::enter(&mut state.order);
        state.pass_unseen_flags();
        let result = change(&mut state);
        state.pass_unseen_flags();
        state.view.leave(&mut state.order);
        let has_news = state.order.has_races() || state.order.has_new_limits() || !state.notes.is_empty();
        if has_news || !state.findings.is_empty() || !state.seen.is_empty() {
            follow_up(state);
        }
        result
    })
}

/// As [`with`], for a question that the work of a [`batch`] has no bearing on.
pub fn look<T>(question: impl FnOnce(&State) -> T) -> Option<T> {
    contain(|| question(&lock(&STATE)))
}

#[cold]
fn follow_up(mut state: MutexGuard<State>) {
    state.collect_findings(|_| {});
    let (findings, seen) = (std::mem::take(&mut state.findings), std::mem::take(&mut state.seen));
    state.order.take_limits().into_iter().for_each(|limit| state.note_limit(limit));
    let notes = std::mem::take(&mut state.notes);
    drop(state);
    report::publish(findings);
    notes.iter().for_each(|(name, reason)| crate::log::unmodelled(name, reason));
    seen.into_iter().for_each(work::Seen::tell);
}

impl State {
    fn new() -> Self {
        let order = if crate::options().is_some_and(|options| options.waits) {
            Order::judging_waits()
        } else {
            Order::default()
        };
        let (history, queues, contexts, graphs, overlaps, observed) = Default::default();
        let (due, sharing, flags, messages, view, threads, findings, seen, notes) = Default::default();
        Self {
            order,
            history,
            queues,
            contexts,
            graphs,
            overlaps,
            observed,
            due,
            sharing,
            flags,
            messages,
            view,
            series: None,
            steadiness: batch::Steadiness::default(),
            threads,
            findings,
            seen,
            notes,
        }
    }

    /// Starts an operation of the host or of MPI.
    pub fn begin(&mut self, actor: Actor, info: Info) -> Arc<Op> {
        self.note_thread();
        let op = self.order.begin(actor, info.site(), info);
        self.history.work(&op);
        op
    }

    /// The host touches memory now.
    pub fn host_access(&mut self, origin: Origin, accesses: &[Access]) {
        let accesses = self.poll_flags(accesses);
        let op = self.begin(Actor::Host, Info::new(origin, Lane::Host));
        self.share(&op, &accesses);
        self.order.access(&op, &accesses);
    }

    /// A thread has touched memory since its clock last changed.
    pub fn thread_access(&mut self, origin: Origin, access: Access) {
        if matches!(self.view, View::Seat(_)) {
            let info = Info::new(origin, Lane::Host);
            let op = self.order.begin_on_thread(info.site(), info);
            self.history.work(&op);
            self.order.access(&op, &[access]);
        }
    }

    /// How often each finding has happened and each bound been met, and what each wait has been worth.
    pub fn totals(&self) -> Vec<Record> {
        let counts = self.order.counts().map(|(race, count)| Record::Count { race, count });
        let waits = self.order.wait_totals().map(|(site, totals)| Record::Waits {
            chain: site as ChainId,
            calls: totals.calls,
            useless: totals.useless,
            useless_nanos: totals.useless_nanos,
        });
        let bounds = Bounds { forgotten_accesses: self.order.forgotten(), ..crate::bounds::met() };
        counts.chain(waits).chain((!bounds.is_empty()).then_some(Record::Bounds(bounds))).collect()
    }
}
