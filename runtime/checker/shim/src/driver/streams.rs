//! Streams: what a handle means, and the calls that make and end one.

use std::sync::atomic::{AtomicU64, Ordering};

use inflight_order::{Context, StreamKind};

use super::{Entry, contexts, current_context};
use crate::{
    call::library,
    state::{self, Name, Queue},
    table::{Word, symbol},
};

const LEGACY: Word = Word(1);
const PER_THREAD: Word = Word(2);
const NON_BLOCKING: i32 = 1;

/// Tells a thread's per-thread streams from those of others, and ends them with the thread.
struct Thread(u64);

impl Drop for Thread {
    fn drop(&mut self) {
        let is_own = |name, _| matches!(name, Name::PerThread(_, thread) if thread == self.0);
        library(|| state::with(|state| state.remove_streams_if(is_own)));
    }
}

#[inline(never)]
fn thread_number() -> Option<u64> {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static THREAD: Thread = Thread(THREADS.fetch_add(1, Ordering::Relaxed)));
    THREAD.try_with(|thread| thread.0).ok()
}

pub fn is_default(handle: Word) -> bool {
    [Word::NULL, LEGACY, PER_THREAD].contains(&handle)
}

/// The stream that a handle means to this thread. One that a library created is asked for its kind at first sight.
#[inline(always)]
pub fn queue(handle: Word, null_is_per_thread: bool) -> Option<Queue> {
    let handle = match handle {
        Word::NULL if null_is_per_thread => PER_THREAD,
        Word::NULL => LEGACY,
        handle => handle,
    };
    let name = match handle {
        LEGACY => Name::Legacy(current_context()?),
        PER_THREAD => Name::PerThread(current_context()?, thread_number()?),
        _ => Name::Created(handle),
    };
    state::find_queue(name).or_else(|| add(name, handle))
}

#[cold]
fn add(name: Name, handle: Word) -> Option<Queue> {
    let (context, kind) = match name {
        Name::Legacy(context) => (context, StreamKind::Legacy),
        Name::PerThread(context, _) => (context, StreamKind::Blocking),
        Name::Created(_) => describe(handle)?,
    };
    state::with(|state| state.add_stream(name, handle, context, kind))
}

fn describe(stream: Word) -> Option<(Context, StreamKind)> {
    // SAFETY: the program is about to use this stream too, and each function stores a value of this type.
    let (flags, context) =
        unsafe { (symbol!("cuStreamGetFlags").ask::<i32>(stream)?, symbol!("cuStreamGetCtx").ask::<Word>(stream)) };
    let kind = if flags & NON_BLOCKING == 0 { StreamKind::Blocking } else { StreamKind::NonBlocking };
    Some((context.map(|context| Context(context.0)).or_else(current_context)?, kind))
}

/// Streams are numbered as they are created, and not as they are first used.
pub fn created(entry: &Entry, place: Word) -> Option<()> {
    let handle = entry.succeeds().then(|| entry.read(place))??;
    destroy(handle);
    // A green context's stream ignores the current context, and is never ordered with a default stream.
    match entry.named("context").map(contexts::resolve) {
        Some(green) => {
            state::with(|state| _ = state.add_stream(Name::Created(handle), handle, green, StreamKind::NonBlocking))
        }
        None => entry
            .on(handle)
            .and_then(|(origin, queue)| state::with(|state| state.queues.note_creation(queue, origin.chain))),
    }
}

/// Whoever destroys a stream, its handle may come back.
pub fn destroy(stream: Word) -> Option<()> {
    state::with(|state| state.remove_stream(Name::Created(stream)))
}
