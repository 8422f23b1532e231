//! Streams that wait for a value in memory or a semaphore, and streams that set one.
//!
//! Who is at the other end is not known, so each is taken to order all that it could. That can hide a race but invents none.

use super::Entry;
use crate::state;

pub fn awaits(entry: &Entry) -> Option<()> {
    let (_, queue) = entry.queue()?;
    state::with(|state| state.order.stream_wait(queue.stream, &state.of_everything().point))
}

pub fn signals(entry: &Entry) -> Option<()> {
    let (_, queue) = entry.queue()?;
    entry.wait(false, |state| Some(state.of_stream(queue)))
}
