//! The choices that hold for every launch of one command or test run.

use std::{env, ffi::OsString, path::PathBuf};

use inflight_protocol::options::Device;

use crate::Error;

const DEVICE: &str = "INFLIGHT_DEVICE";
const STRICT: &str = "INFLIGHT_STRICT";
const PROVOKE: &str = "INFLIGHT_PROVOKE";
const WAITS: &str = "INFLIGHT_WAITS";
const SIM_DEVICES: &str = "INFLIGHT_SIM_DEVICES";
const LAUNCHER: &str = "INFLIGHT_LAUNCHER";
const LOG_DIR: &str = "INFLIGHT_LOG_DIR";

/// Set inside a batch job, or where a file names the hosts.
const CLUSTER_VARIABLES: [&str; 9] = [
    "SLURM_JOB_ID",
    "PBS_JOBID",
    "LSB_JOBID",
    "FLUX_JOB_ID",
    "PE_HOSTFILE",
    "HYDRA_HOST_FILE",
    "I_MPI_HYDRA_HOST_FILE",
    "OMPI_MCA_orte_default_hostfile",
    "PRTE_MCA_prte_default_hostfile",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// `None` takes the GPU if there is one, and else the simulator.
    pub device: Option<Device>,
    /// Drops the edges that CUDA does not promise.
    pub strict: bool,
    /// Holds stream work back, so that a race turns into a wrong value.
    pub provoke: bool,
    /// Collects what `redundant_sync` needs.
    pub waits: bool,
    pub sim_devices: Option<u32>,
    /// A command line that starts ranks, in place of `mpirun`. `{n}` stands for their number; without it, `-n N` is
    /// added.
    pub launcher: Option<String>,
    /// Where logs are kept. `None` uses a temporary folder.
    pub log_dir: Option<PathBuf>,
}

impl Settings {
    /// The settings that the `INFLIGHT_*` variables give.
    pub fn from_env() -> Result<Self, Error> {
        let switch = |variable| {
            let parse = |text: &str| match text {
                "1" | "true" => Some(true),
                "0" | "false" => Some(false),
                _ => None,
            };
            variable_as(variable, "0 or 1", parse).map(Option::unwrap_or_default)
        };
        let device = |text: &str| match text {
            "auto" => Some(None),
            "gpu" => Some(Some(Device::Gpu)),
            "sim" => Some(Some(Device::Sim)),
            _ => None,
        };
        Ok(Self {
            device: variable_as(DEVICE, "auto, gpu or sim", device)?.flatten(),
            strict: switch(STRICT)?,
            provoke: switch(PROVOKE)?,
            waits: switch(WAITS)?,
            sim_devices: variable_as(SIM_DEVICES, "a number above 0", |text| text.parse().ok().filter(|&n| n > 0))?,
            launcher: variable_as(LAUNCHER, "a command line", |text| Some(text.to_owned()))?,
            log_dir: env::var_os(LOG_DIR).filter(|dir| !dir.is_empty()).map(PathBuf::from),
        })
    }

    /// The variables from which [`Self::from_env`] gives these settings in a child process.
    pub fn to_env(&self) -> Vec<(&'static str, OsString)> {
        let device = match self.device {
            None => "auto",
            Some(Device::Gpu) => "gpu",
            Some(Device::Sim) => "sim",
        };
        vec![
            (DEVICE, device.into()),
            (STRICT, self.strict.to_string().into()),
            (PROVOKE, self.provoke.to_string().into()),
            (WAITS, self.waits.to_string().into()),
            (SIM_DEVICES, self.sim_devices.map(|count| count.to_string()).unwrap_or_default().into()),
            (LAUNCHER, self.launcher.clone().unwrap_or_default().into()),
            (LOG_DIR, self.log_dir.clone().unwrap_or_default().into()),
        ]
    }

    /// Whether ranks may run on other nodes, which have their own GPUs and do not see all of our folders.
    pub fn may_span_nodes(&self) -> bool {
        self.launcher.is_some() || CLUSTER_VARIABLES.iter().any(|name| env::var_os(name).is_some())
    }

    /// The device that these settings choose on this machine.
    pub fn chosen_device(&self) -> Result<Device, Error> {
        #[cfg(target_os = "linux")]
        return match self.device {
            Some(Device::Sim) => Ok(Device::Sim),
            Some(Device::Gpu) => crate::cuda::gpus().map(|_| Device::Gpu).map_err(|why| Error::NoGpu(why.to_owned())),
            None => Ok(if crate::cuda::gpus().is_ok() { Device::Gpu } else { Device::Sim }),
        };
        #[cfg(not(target_os = "linux"))]
        Err(Error::NeedsLinux)
    }
}

/// An empty variable counts as unset.
fn variable_as<T>(
    variable: &'static str,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else { return Ok(None) };
    let parsed = value.to_str().and_then(parse).map(Some);
    parsed.ok_or_else(|| Error::Variable { variable, value: value.to_string_lossy().into_owned(), expected })
}
