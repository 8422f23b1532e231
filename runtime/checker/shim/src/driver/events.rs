//! Events.

use inflight_order::Context;

use super::{Entry, hooks, streams::is_default};
use crate::{
    state::{self, Action, Name, Queue, State},
    table::Word,
};

/// During capture, this flag makes a record or a wait a node of the graph, which works on the real event.
const EXTERNAL: i32 = 1;

hooks! { |entry|
    "cuEventRecord" + "_ptsz" (event, stream) => record(entry, event, stream, Word(0));
    "cuEventRecordWithFlags" + "_ptsz" (event, stream, flags) => record(entry, event, stream, flags);
    "cuStreamWaitEvent" + "_ptsz" (stream, event, flags) => stream_wait(entry, stream, event, flags);
    "cuEventSynchronize" (event) => entry.wait(true, |state| state.queues.event(event));
    "cuEventQuery" (event) => entry.wait(false, |state| state.queues.event(event));
    "cuEventElapsedTime" (_time, start, end) => elapsed(entry, start, end);
    "cuEventElapsedTime_v2" (_time, start, end) => elapsed(entry, start, end);
    "cuEventDestroy_v2" (event) => state::with(|state| state.queues.forget_event(event)).map(|()| entry.forward());
    "cuCtxRecordEvent" (context, event) =>
        entry.then(|state| state.queues.record(event, state.of_context(Context(context.0))));
    "cuCtxWaitEvent" (context, event) => entry.then(|state| {
        state.queues.event(event).into_iter().for_each(|event| state.order.context_wait(Context(context.0), &event.point));
    });
}

/// Changes the model for a stream that the user has created, if `change` can do without the call chain.
///
/// cudarc's tracking makes several records and waits around each launch, and nearly all take this shorter way.
fn in_short(entry: &Entry, stream: Word, change: impl FnOnce(&mut State, Queue) -> bool) -> bool {
    let known = |state: &mut State| state.queues.get(Name::Created(stream)).is_some_and(|queue| change(state, queue));
    entry.outermost.is_some() && !is_default(stream) && entry.succeeds() && state::with(known) == Some(true)
}

/// The record comes after the real one: work that another thread queues in between then hides a race and invents none.
fn record(entry: &Entry, event: Word, stream: Word, flags: Word) -> Option<()> {
    let plain = |state: &mut State, queue| {
        state.record_event(event, queue);
        true
    };
    if flags.int() == 0 && in_short(entry, stream, plain) {
        return None;
    }
    let (origin, queue) = entry.on(stream)?;
    entry.then(|state| match state.graphs.frontier(queue) {
        Some(_) if flags.int() & EXTERNAL != 0 => state.graphs.capture(origin, queue, Action::Record(event)),
        _ => state.record_event(event, queue),
    });
    Some(())
}

fn stream_wait(entry: &Entry, stream: Word, event: Word, flags: Word) -> Option<()> {
    if flags.int() == 0 && in_short(entry, stream, |state, queue| state.queues.adds_nothing(event, queue)) {
        return None;
    }
    let (origin, queue) = entry.on(stream)?;
    entry.then(|state| match state.graphs.frontier(queue) {
        Some(_) if flags.int() & EXTERNAL != 0 => state.graphs.capture(origin, queue, Action::Wait(event)),
        _ => state.wait_for_event(origin, queue, event),
    });
    Some(())
}

/// The call fails unless both events are complete, so it is a query of both.
fn elapsed(entry: &Entry, start: Word, end: Word) -> Option<()> {
    entry.wait(false, |state| {
        let mut both = state.queues.event(end)?;
        both.point.join(&state.queues.event(start)?.point);
        Some(both)
    })
}
