//! What the lint found, and how much of the program it could follow.

use std::{ops::RangeInclusive, path::PathBuf};

use inflight_report::{Finding, Location, SourceBounds, Unmodelled};

/// The result of one run. Paths are spelled as the [`Input`](crate::Input) spelled them.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Sorted by place, at their rules' default levels, and not yet filtered by any `allow`.
    pub findings: Vec<Finding>,
    pub unmodelled: Unmodelled,
    pub allows: Vec<AllowScope>,
    /// Every Rust and CUDA file that was read, sorted.
    pub files: Vec<PathBuf>,
    /// Those that name this tool, and so may have an allow.
    pub annotated: Vec<PathBuf>,
    pub stats: Stats,
    /// The summaries that were asked for: each function's path, and one line for each thing that its summary says.
    pub summaries: Vec<(String, Vec<String>)>,
}

/// One `#[inflight::allow(..)]` attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllowScope {
    /// The attribute itself.
    pub place: Location,
    /// The lines of the item that it stands on, in the same file.
    pub lines: RangeInclusive<u32>,
    /// The rule names as written.
    pub rules: Vec<String>,
}

/// The figures of `check --stats`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub files: usize,
    pub lines: usize,
    /// The functions that can reach CUDA or MPI, all of which are analysed.
    pub functions: usize,
    /// Those in which the lint loses track of something though it has the source.
    pub functions_with_losses: usize,
    pub bounds: SourceBounds,
    /// Kernel launches and calls of device libraries.
    pub launches: Coverage,
    /// Copies and memsets.
    pub transfers: Coverage,
    pub mpi_calls: Coverage,
}

/// How many call sites of one kind the lint reached, and how many of their buffers it could trace to an allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub calls: usize,
    pub buffers: usize,
    pub buffers_followed: usize,
}
