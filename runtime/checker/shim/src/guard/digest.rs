//! Finds a change to a pending send's buffer that no fault showed: on another thread, or without keys.

use std::{hash::Hasher, slice};

use inflight_order::Span;
use rustc_hash::FxHasher;

/// A hash of the bytes of a send.
pub struct Digest {
    spans: Vec<Span>,
    hash: u64,
}

impl Digest {
    /// # Safety
    /// The host can read the spans, now and whenever [`Self::changed`] is called.
    pub unsafe fn of(spans: Vec<Span>) -> Self {
        // SAFETY: the caller's promise.
        Self { hash: unsafe { hash(&spans) }, spans }
    }

    /// The bytes, if any of them is no longer what it was.
    pub fn changed(self) -> Option<Vec<Span>> {
        // SAFETY: by `of`.
        (unsafe { hash(&self.spans) } != self.hash).then_some(self.spans)
    }
}

unsafe fn hash(spans: &[Span]) -> u64 {
    let mut hasher = FxHasher::default();
    for row in spans.iter().flat_map(|span| span.rows()) {
        // SAFETY: the caller's promise.
        hasher.write(unsafe { slice::from_raw_parts(row.start as *const u8, (row.end - row.start) as usize) });
    }
    hasher.finish()
}
