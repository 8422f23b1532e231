//! Device memory that nothing has written. [`inflight_machine::UNWRITTEN`] says how that is known.

use inflight_machine::{UNWRITTEN, is_unwritten};

use super::{Allocation, POISON, find, raw, slots};
use crate::OPTIONS;

const WORD_BYTES: u64 = 4;

/// What an unwritten byte is to whoever uses it: zero, as on a lucky GPU, or poison under `--provoke`.
pub fn byte() -> u8 {
    if OPTIONS.provoke { POISON } else { 0 }
}

/// The host's writes to memory that it can reach are no business of this rule.
pub(super) fn mark(allocation: &Allocation) {
    let (start, len, pattern) =
        (allocation.start, allocation.len.next_multiple_of(WORD_BYTES), UNWRITTEN.to_le_bytes());
    if !allocation.space.is_host_accessible() && !slots::repeat_lazily(start, len, pattern) {
        raw::fill(start, &pattern, len);
    }
}

/// Whether one number, which lies in an allocation, is unwritten.
#[inline]
pub fn holds(address: u64, len: u64) -> bool {
    raw::load::<u32>(address - address % WORD_BYTES) == UNWRITTEN
        && find(address).is_some_and(|found| is_within(found, address, len))
}

fn is_within(allocation: Allocation, address: u64, len: u64) -> bool {
    let word_at = |word| (allocation.start..allocation.end()).contains(&word).then(|| raw::load(word));
    !allocation.space.is_host_accessible() && is_unwritten(address, len, word_at)
}

/// Gives the unwritten bytes in a copy of device memory their value. Returns the address of the first.
pub fn reveal(copy: u64, source: u64, len: u64) -> Option<u64> {
    let (allocation, end, mut first) =
        (find(source).filter(|found| !found.space.is_host_accessible())?, source + len, None);
    for word in (source - source % WORD_BYTES..end).step_by(WORD_BYTES as usize) {
        if raw::load::<u32>(word) == UNWRITTEN && is_within(allocation, word, WORD_BYTES) {
            let start = word.max(source);
            raw::fill(copy + (start - source), &[byte()], end.min(word + WORD_BYTES) - start);
            first.get_or_insert(start);
        }
    }
    first
}
