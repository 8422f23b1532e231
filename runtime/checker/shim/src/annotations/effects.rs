//! Calls of functions whose effects are declared.
//!
//! The work happens at some unknown point within the call: after the waits that the function makes, and before the
//! events that it records. So it takes its place on the stream at the call's start, and is checked at its end.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use inflight_order::{Access, Mode, Span};
use inflight_protocol::{
    annotations::{Effects, Touch},
    observer::Array,
};

use super::sites;
use crate::{
    call::{Call, Origin},
    driver,
    fault::contain,
    lock,
    state::{self, Action, Info, Op, Queue},
    table::Word,
};

/// Stands for a call that is not followed.
const NO_TICKET: u64 = 0;

static RUNNING: Mutex<BTreeMap<u64, Running>> = Mutex::new(BTreeMap::new());

struct Running {
    origin: Origin,
    accesses: Vec<Access>,
    doer: Doer,
    syncs: Vec<Queue>,
}

enum Doer {
    Host,
    /// The operation holds the work's place on the stream.
    Stream(Queue, Arc<Op>),
    /// The stream is being captured, so the work runs with the graph.
    Graph(Queue),
}

/// # Safety
///
/// The array must be valid.
unsafe fn items<T>(array: &Array<T>) -> &[T] {
    // SAFETY: passed on to the caller.
    unsafe { std::slice::from_raw_parts(array.start, array.len) }
}

pub unsafe extern "C" fn begin(effects: &Effects) -> u64 {
    static TICKETS: AtomicU64 = AtomicU64::new(NO_TICKET + 1);
    // SAFETY: the arrays are valid during the call.
    let (touches, syncs) = unsafe { (items(&effects.touches), items(&effects.syncs)) };
    let Some(running) = contain(|| start(effects, touches, syncs)).flatten() else { return NO_TICKET };
    let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
    lock(&RUNNING).insert(ticket, running);
    ticket
}

fn start(effects: &Effects, touches: &[Touch], syncs: &[usize]) -> Option<Running> {
    let call = Call::enter(effects.name.as_str())?;
    let origin = sites::at(&effects.site, || call.origin());
    let queue = |stream: usize| driver::queue(Word(stream as u64), false);
    let doer = if effects.on_stream && !touches.is_empty() {
        let queue = queue(effects.stream)?;
        let place = |state: &mut state::State| match state.graphs.frontier(queue) {
            Some(_) => None,
            None => state.submit(origin, queue, Action::Touch(Default::default())),
        };
        state::with(place)?.map_or(Doer::Graph(queue), |op| Doer::Stream(queue, op))
    } else {
        Doer::Host
    };
    let access = |&Touch { bytes, writes }: &Touch| {
        Access::new(if writes { Mode::Write } else { Mode::Read }, Span::new(bytes.start, bytes.end - bytes.start))
    };
    Some(Running {
        origin,
        accesses: touches.iter().map(access).collect(),
        doer,
        syncs: syncs.iter().copied().filter_map(queue).collect(),
    })
}

pub extern "C" fn end(ticket: u64) {
    let Some(Running { origin, accesses, doer, syncs }) = lock(&RUNNING).remove(&ticket) else { return };
    let Some(_call) = Call::enter(origin.what) else { return };
    match &doer {
        Doer::Stream(queue, place) => finish_work(origin, *queue, place, &accesses),
        Doer::Graph(queue) => {
            drop(state::with(|state| state.submit(origin, *queue, Action::Touch(accesses[..].into()))))
        }
        Doer::Host => {}
    }
    state::with(|state| {
        syncs.into_iter().for_each(|queue| state.host_wait(origin, &state.of_stream(queue), None));
        if matches!(doer, Doer::Host) {
            state.host_access(origin, &accesses);
        }
    });
}

fn finish_work(origin: Origin, queue: Queue, place: &Op, accesses: &[Access]) {
    let op = state::with(|state| {
        let info = Info { context: queue.context, ..Info::new(origin, queue.lane) };
        let op = state.order.in_place_of(place, queue.stream, info);
        state.history.work(&op);
        state.touch(&op, accesses);
        state.due.take(op.site).then_some(op)
    });
    contain(|| driver::place_marker(&*op??, queue));
}
