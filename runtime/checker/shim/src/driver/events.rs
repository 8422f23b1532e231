//! Events.

use super::{Entry, contexts, graphs, streams::is_default};
use crate::{
    state::{self, Action, Name, Origin, Queue, State},
    table::Word,
};

/// During capture, this flag makes a record or a wait a node of the graph, which works on the real event.
const EXTERNAL: i32 = 1;

pub fn destroy(event: Word) -> Option<()> {
    state::with(|state| {
        state.queues.forget_event(event);
        state.overlaps.forget_event(event);
        state.sharing.forget_event(event);
    })
}

pub fn record_context(entry: &Entry, context: Word, event: Word) -> Option<()> {
    let context = entry.done().map(|_| contexts::resolve(context))?;
    state::with(|state| state.queues.record(event, state.of_context(context)))
}

pub fn context_wait(entry: &Entry, context: Word, event: Word) -> Option<()> {
    let context = entry.done().map(|_| contexts::resolve(context))?;
    state::with(|state| state.queues.event(event).map(|event| state.context_wait(context, &event.point)))?
}

/// The flags are the third argument, where there is one.
fn is_external(entry: &Entry) -> bool {
    entry.arguments.get(2).is_some_and(|flags| flags.int() & EXTERNAL != 0)
}

/// Changes the model for a record or a wait. With [`EXTERNAL`] during a capture, it becomes the graph's `node` instead.
fn apply(entry: &Entry, node: Action, plain: impl FnOnce(&mut State, Origin, Queue)) -> Option<()> {
    let (origin, queue) = entry.queue()?;
    entry.done()?;
    let is_node = state::with(|state| {
        if matches!(node, Action::Record(event) | Action::Wait(event) if state.sharing.has_event(event))
            && state.graphs.frontier(queue).is_some()
        {
            state.stop_sharing("a graph uses a shared event");
        }
        let is_node = is_external(entry) && state.graphs.frontier(queue).is_some();
        if is_node {
            state.graphs.capture(origin, queue, node)
        } else {
            plain(state, origin, queue)
        }
        is_node
    })?;
    is_node.then(|| graphs::name_captured(queue))?
}

/// Changes the model for a stream that the user has created, if `change` can do without the call chain.
///
/// cudarc's tracking makes several records and waits around each launch, and nearly all take this shorter way.
fn in_short(entry: &Entry, change: impl FnOnce(&mut State, Queue) -> bool) -> bool {
    let stream = entry.stream();
    let known = |state: &mut State| state.queues.get(Name::Created(stream)).is_some_and(|queue| change(state, queue));
    let is_plain = entry.outermost.is_some() && !is_default(stream) && !is_external(entry);
    is_plain && entry.succeeds() && state::with(known) == Some(true)
}

/// The record comes after the real one: work that another thread queues in between then hides a race and invents none.
pub fn record(entry: &Entry, event: Word) -> Option<()> {
    let plain = |state: &mut State, queue| {
        state.record_event(event, queue);
        true
    };
    if in_short(entry, plain) {
        return None;
    }
    apply(entry, Action::Record(event), |state, _, queue| state.record_event(event, queue))
}

pub fn stream_wait(entry: &Entry, event: Word) -> Option<()> {
    if in_short(entry, |state, queue| state.queues.adds_nothing(event, queue) && !state.sharing.has_event(event)) {
        return None;
    }
    apply(entry, Action::Wait(event), |state, origin, queue| state.wait_for_event(origin, queue, event))
}
