//! Writes a function's summary from the state that its analysis ends in, and applies summaries at calls.

mod apply;
mod callees;
mod outputs;
mod steps;
mod terms;
mod write;

pub use self::callees::{Analyses, Search};
pub(super) use self::{apply::Application, write::summarize};
