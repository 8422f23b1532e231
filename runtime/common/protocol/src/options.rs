//! How the launcher configures the shim and the simulator: one JSON value in the environment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The environment variable that holds [`Options`].
pub const VARIABLE: &str = "INFLIGHT_OPTIONS";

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
    /// The options of this process; `None` outside a checked run.
    pub fn from_env() -> Option<serde_json::Result<Self>> {
        std::env::var(VARIABLE).ok().map(|text| serde_json::from_str(&text))
    }
}
