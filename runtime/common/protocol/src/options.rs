//! How the launcher configures the shim and the simulator: one JSON value in the environment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The environment variable that holds [`Options`].
pub const VARIABLE: &str = "INFLIGHT_OPTIONS";

/// The environment variable that tells each process of a launch its rank, whatever the launcher.
pub const RANK_VARIABLE: &str = "INFLIGHT_RANK";

/// A process that starts with the shim and this variable only asks NVIDIA's driver for a GPU. It exits with 0 if there
/// is one, and else prints why not and exits with [`NO_GPU`].
pub const PROBE_VARIABLE: &str = "INFLIGHT_PROBE_GPU";
pub const NO_GPU: u8 = 3;

/// Ends the job's part of a run's name, which the wrappers of all its ranks share.
pub const JOB_END: char = '+';

/// The job's part of a run's name.
pub fn job_of(run: &str) -> &str {
    run.split(JOB_END).next().unwrap_or_default()
}

/// How the name ends of the file in which a machine's processes list their work on the memory that they share.
pub const LEDGER_SUFFIX: &str = ".inflight.ipc";

/// The driver that a run uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    #[default]
    Gpu,
    Sim,
}

/// The settings of one checked process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Where the process writes its log.
    pub log_dir: PathBuf,
    /// Names the launch, so that the logs of several launches in one folder stay apart.
    pub run: String,
    /// The launched program's file, without symbolic links.
    pub program: PathBuf,
    /// Whether that program may be a script or the like, which leaves the work to its children.
    pub may_be_wrapper: bool,
    /// How many ranks the launch has, if that is known.
    pub ranks: Option<u32>,
    pub device: Device,
    /// Drops the edges that CUDA does not promise, such as a pageable download blocking the host.
    pub strict: bool,
    /// Holds stream work back, so that a race turns into a wrong value.
    pub provoke: bool,
    /// Collects what `redundant_sync` needs.
    pub waits: bool,
    /// How many devices the simulator offers, if not its default.
    pub sim_devices: Option<u32>,
}

impl Options {
    pub fn job(&self) -> &str {
        job_of(&self.run)
    }

    /// The options of this process; `None` outside a checked run.
    pub fn from_env() -> Option<serde_json::Result<Self>> {
        std::env::var(VARIABLE).ok().map(|text| serde_json::from_str(&text))
    }
}
