//! The failure of a context's work.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use crate::error::{Error, Result};

/// How many waits have ended, on any thread.
static WAITS: AtomicU64 = AtomicU64::new(0);

/// The first failure, with the count of waits at that time. Later work is skipped.
#[derive(Clone, Default)]
pub struct Fault(Arc<OnceLock<(Error, u64)>>);

impl Fault {
    pub(super) fn set(&self, error: Error) {
        self.0.get_or_init(|| (error, WAITS.load(SeqCst)));
    }

    pub(super) fn has_happened(&self) -> bool {
        self.0.get().is_some()
    }

    /// Calls return the error from the next wait on. A GPU's would hardly fail within the launch that caused it.
    pub fn check(&self) -> Result {
        self.0.get().filter(|(_, waits)| *waits < WAITS.load(SeqCst)).map_or(Ok(()), |&(error, _)| Err(error))
    }
}

pub fn note_wait() {
    WAITS.fetch_add(1, SeqCst);
}
