//! Limits on input, far above what people write. They bound time, memory and the depth of the stack.

use std::fmt;

/// Bytes of one translation unit, with its headers.
pub(crate) const MAX_BYTES: usize = 16 << 20;
pub(crate) const MAX_INCLUDE_DEPTH: usize = 64;
/// `#include` lines that one translation unit follows.
pub(crate) const MAX_INCLUDES: usize = 100_000;
pub(crate) const MAX_MACRO_DEPTH: usize = 200;
/// Tokens that macro expansion may produce in one file, at all levels together.
pub(crate) const MAX_MACRO_TOKENS: usize = 4_000_000;
/// Brackets inside one another, and the depth of a syntax tree.
pub(crate) const MAX_NESTING: usize = 200;

/// Why a translation unit was not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Size,
    Includes,
    Macros,
    Nesting,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size => write!(f, "the CUDA source and its headers are over the limit of {} MiB", MAX_BYTES >> 20),
            Self::Includes => {
                write!(f, "CUDA headers are over the limit of {MAX_INCLUDE_DEPTH} levels or {MAX_INCLUDES} inclusions")
            }
            Self::Macros => {
                write!(f, "CUDA macros expand past the limit of {MAX_MACRO_DEPTH} levels or {MAX_MACRO_TOKENS} tokens")
            }
            Self::Nesting => write!(f, "CUDA brackets are nested over the limit of {MAX_NESTING} levels"),
        }
    }
}
