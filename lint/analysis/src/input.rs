//! What to check: crates as cargo describes them, or loose files and folders.

use std::{collections::HashMap, path::PathBuf};

use serde::Deserialize;

use crate::{crates::Crate, parsed::Parsed};

/// Everything that one run of the lint is told.
#[derive(Clone, Debug, Default)]
pub struct Input {
    /// The selected targets and the libraries that they depend on by path.
    pub crates: Vec<Crate>,
    /// Files and folders to check without cargo. Their crates are worked out from the manifests and `mod` items
    /// around them, and have the `features` below.
    pub paths: Vec<PathBuf>,
    /// Every feature that is enabled in the crates of `paths`, or `None` for all.
    pub features: Option<Vec<String>>,
    /// The user's descriptions of functions that the lint cannot see into.
    pub api: Vec<ApiRow>,
    /// Whether a package's `.cu` files count only if the selected code names them or launches their kernels, since
    /// the package has other programs.
    pub skips_unnamed_kernels: bool,
    /// Whether `crates` has every member of a workspace. Then the kernels of packages that it fails to list count too.
    pub is_whole_workspace: bool,
    /// Whether to look for `redundant_sync`.
    pub redundant_sync: bool,
    /// Cargo's folder, whose copies of dependencies are read where they lead to CUDA or MPI.
    pub cargo_home: Option<PathBuf>,
    /// Parts of the paths of the functions whose summaries are wanted.
    pub summaries_of: Vec<String>,
    /// Whether every call is given its summary, even where it could be followed. This is for testing the summaries.
    pub prefers_summaries: bool,
    /// Lets no access stand for those to the other buffers of a struct. Tests hold the two ways against each other.
    pub opens_all: bool,
    /// Text to use in place of what these files hold on disk.
    pub overlay: HashMap<PathBuf, String>,
    /// Inputs that share this parse each file once.
    pub parsed: Parsed,
}

/// What a function does to its arguments: one `[[workspace.metadata.inflight.api]]` table.
///
/// Arguments are numbered from 0, and a method's receiver is argument 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiRow {
    /// The function's path, or any tail of it: `fft::Plan::run`, `Plan::run` or `run`.
    pub function: String,
    #[serde(default)]
    pub reads: Vec<usize>,
    #[serde(default)]
    pub writes: Vec<usize>,
    /// The stream, or a handle that holds one, that the reads and writes are queued on. Without it the host does
    /// them during the call.
    #[serde(default)]
    pub on: Option<usize>,
    /// The streams, events or contexts that the host has waited for when the call returns.
    #[serde(default)]
    pub syncs: Vec<usize>,
}
