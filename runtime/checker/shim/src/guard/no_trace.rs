//! Takes the place of `trace.rs` on a processor where a thread cannot step through its own code.

use inflight_protocol::log::ChainId;
use libc::ucontext_t;

pub fn stands_in() -> bool {
    false
}

pub fn prepare(_: ChainId) {}

pub fn begin() {}

pub fn end() {}

pub fn has_run() -> bool {
    false
}

pub fn step(_: &mut ucontext_t, _: impl FnMut(&ucontext_t, u64, bool)) {}
