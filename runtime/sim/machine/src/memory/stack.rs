//! A thread's local memory and its calls.

use crate::program::Pc;

#[derive(Clone, Default, Hash)]
pub struct Stack {
    /// The frames of the kernel and of the calls in progress.
    pub bytes: Vec<u8>,
    pub frames: Vec<Frame>,
    /// The registers of functions that were entered again before they returned.
    pub saved: Vec<u64>,
}

/// A call in progress.
#[derive(Clone, Copy, Hash)]
pub struct Frame {
    /// An index into the program's functions.
    pub function: usize,
    pub call: Pc,
    /// Where its bytes start.
    pub base: usize,
    /// Where the caller's bytes end.
    pub caller_end: usize,
    /// Whether the function's registers were saved.
    pub is_reentry: bool,
}

impl Stack {
    /// Forgets the calls of a thread that has exited.
    pub fn unwind(&mut self) {
        self.bytes.truncate(self.frames.first().map_or(usize::MAX, |frame| frame.caller_end));
        self.frames.clear();
        self.saved.clear();
    }

    /// Where the running function's frame starts.
    pub fn base(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.base)
    }
}
