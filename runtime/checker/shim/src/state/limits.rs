//! Says so when a run goes beyond what the model can follow.

use std::borrow::Cow;

use inflight_order::Limit;

use super::State;
use crate::call;

/// The name and the reason.
fn describe(limit: Limit) -> (&'static str, String) {
    let count = limit.value();
    match limit {
        Limit::UnorderedStreams => (
            "unordered streams",
            format!("over {count} have work in flight at once, so new work is taken to follow the oldest"),
        ),
        Limit::UnfinishedAccesses => (
            "unfinished accesses",
            format!("a stream has over {count} that the host has not waited for, so the older ones are forgotten"),
        ),
        Limit::OpenOperations => (
            "queued kernels",
            format!("over {count} wait to run on the simulator, so the accesses of the oldest are not checked"),
        ),
    }
}

impl State {
    /// Lists something as not understood, once the lock is released.
    pub(super) fn note(&mut self, name: &'static str, reason: impl Into<Cow<'static, str>>) {
        self.notes.push((name, reason.into()));
    }

    pub(super) fn note_limit(&mut self, limit: Limit) {
        let (name, reason) = describe(limit);
        self.note(name, reason);
    }

    /// The calling thread works or waits. Hooks do not see how threads order each other, so all share one timeline.
    pub(super) fn note_thread(&mut self) {
        // SAFETY: no preconditions.
        let thread = unsafe { libc::pthread_self() };
        if self.threads[0] != Some(thread) && self.threads[1].is_none() && !call::is_in_callback() {
            let place = usize::from(self.threads[0].is_some());
            self.threads[place] = Some(thread);
            if place == 1 {
                let reason =
                    "a wait on one thread counts for all, and races between threads' own accesses are not found";
                self.note("several threads", reason);
            }
        }
    }
}
