//! How memory shows that nothing has written it: the driver fills new device memory with [`UNWRITTEN`].
//!
//! So the state goes wherever the bytes go, through copies, messages and kernels that only move them, and whoever writes
//! them ends it, even where the simulator cannot see that.

/// As an integer it is no round number, and in every float format it is a NaN that no arithmetic makes.
pub const UNWRITTEN: u32 = 0xfff5_ffc7;

const WORD_BYTES: u64 = 4;
/// How far to look for a second such word.
const NEARBY_WORDS: u64 = 64;

/// Whether `len` bytes are unwritten. `word_at` gives an aligned word, unless it lies outside their allocation.
///
/// Data may hold the pattern by chance. So one word needs a second nearby, or the allocation's edge beside it. A part of a
/// word may have been written with the very value that it had, and needs that on both sides.
pub fn is_unwritten(address: u64, len: u64, mut word_at: impl FnMut(u64) -> Option<u32>) -> bool {
    let start = address - address % WORD_BYTES;
    if !(start..address.saturating_add(len)).step_by(WORD_BYTES as usize).all(|word| word_at(word) == Some(UNWRITTEN)) {
        return false;
    }
    let mut around =
        |words: u64| [start.wrapping_sub(words * WORD_BYTES), start.wrapping_add(words * WORD_BYTES)].map(&mut word_at);
    match len {
        ..WORD_BYTES => around(1).iter().all(|word| word.is_none_or(|word| word == UNWRITTEN)),
        WORD_BYTES => {
            around(1).contains(&None) || (1..=NEARBY_WORDS).any(|words| around(words).contains(&Some(UNWRITTEN)))
        }
        _ => true,
    }
}
