//! Says so when a run goes beyond what the model can follow.

use std::borrow::Cow;

use inflight_order::Limit;

use super::State;
use crate::{call, threads::View};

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
    pub fn note(&mut self, name: &'static str, reason: impl Into<Cow<'static, str>>) {
        self.notes.push((name, reason.into()));
    }

    pub(super) fn note_limit(&mut self, limit: Limit) {
        let (name, reason) = describe(limit);
        self.note(name, reason);
    }

    /// The calling thread works or waits.
    pub(super) fn note_thread(&mut self) {
        if self.threads.is_noted && self.view == View::Only || call::is_in_callback() {
            return;
        }
        self.view.note_work();
        let thread = crate::this_thread();
        self.threads.are_several |= *self.threads.first.get_or_insert(thread) != thread;
        if self.threads.are_several && !matches!(self.view, View::Seat(_)) && !self.threads.is_noted {
            self.threads.is_noted = true;
            let reason = "what orders them is not seen, so a wait on one counts for all; `run`, `test` and `confirm` see \
                          that for Rust's threads, under `--threads`";
            self.note("several threads", reason);
        }
    }
}

/// The threads that have worked or waited.
#[derive(Default)]
pub struct Workers {
    first: Option<usize>,
    are_several: bool,
    /// Whether the run says that they share one timeline.
    pub(super) is_noted: bool,
}
