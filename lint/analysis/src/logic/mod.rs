//! Conditions and numbers whose values the lint does not know, but can compare.

mod cond;
mod diagram;
mod poly;
mod sample;
mod symbols;
mod witness;

pub use self::{
    cond::Cond,
    poly::{Poly, Symbol},
    sample::Sample,
    symbols::{Operator, Question, Symbols},
};

/// A hash that stands for `key` in a table.
pub fn fingerprint(key: impl std::hash::Hash) -> u64 {
    use std::hash::BuildHasher;
    rustc_hash::FxBuildHasher.hash_one(key)
}
