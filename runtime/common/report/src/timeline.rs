//! What one rank did around a race, with its call chains resolved to places in the source.

use std::{collections::BTreeMap, path::PathBuf};

pub use inflight_protocol::log::{Lane, StepKind};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// `None` in a process that did not start MPI.
    pub rank: Option<u32>,
    /// Oldest first.
    pub steps: Vec<Step>,
    pub peer: Option<Peer>,
    pub names: StreamNames,
}

/// What the source calls streams, where that is known.
pub type StreamNames = BTreeMap<Lane, String>;

/// One operation or wait.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub lane: Lane,
    /// The kernel's or the C function's name.
    pub what: String,
    pub kind: StepKind,
    pub place: Option<Place>,
}

/// The other side of a message that is one of the two accesses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub rank: u32,
    /// The index of the step that it matches.
    pub step: usize,
    /// Whether the data comes from the peer.
    pub sends: bool,
    /// Its call, if its log shows one.
    pub what: Option<String>,
    pub place: Option<Place>,
}

/// A line of the user's code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: PathBuf,
    pub line: u32,
}
