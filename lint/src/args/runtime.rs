//! The flags of the commands that run a program.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Args, ValueEnum};
use inflight_launch::Settings;
use inflight_report::Device;

use crate::config::Config;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Runtime")]
pub struct RuntimeFlags {
    /// What to run on; `auto` takes the simulator only where there is no GPU [default: auto]
    #[arg(long)]
    device: Option<DeviceChoice>,
    /// Trust only the ordering that CUDA promises, not what drivers happen to do
    #[arg(long)]
    strict: bool,
    /// Hold stream work back, so that a race turns into a wrong value
    #[arg(long)]
    provoke: bool,
    /// On a GPU, add a pass under compute-sanitizer for `shared_memory_race`; the simulator always checks this
    #[arg(long)]
    pub racecheck: bool,
    /// The time limit of that pass
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    pub racecheck_timeout: Duration,
    /// Stop a run that takes longer than this, and report what it found until then
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The command that starts ranks, such as `srun --ntasks {n}` [default: the `mpirun` of the program's MPI]
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// Keep the ranks' logs here, for `confirm --logs` and `report --logs`
    #[arg(long, value_name = "DIR")]
    log_dir: Option<PathBuf>,
    /// How many devices the simulator offers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sim_devices: Option<u32>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DeviceChoice {
    Auto,
    Gpu,
    Sim,
}

impl RuntimeFlags {
    /// The manifest's settings, then the environment's, then these flags: the later one wins.
    pub fn settings(&self, config: &Config) -> Result<Settings> {
        let environment = Settings::from_env()?;
        let device = match self.device {
            None => environment.device,
            Some(DeviceChoice::Auto) => None,
            Some(DeviceChoice::Gpu) => Some(Device::Gpu),
            Some(DeviceChoice::Sim) => Some(Device::Sim),
        };
        Ok(Settings {
            device,
            strict: self.strict || environment.strict || config.strict.unwrap_or_default(),
            provoke: self.provoke || environment.provoke,
            sim_devices: self.sim_devices.or(environment.sim_devices),
            launcher: self.launcher.clone().or(environment.launcher).or_else(|| config.launcher.clone()),
            log_dir: self.log_dir.clone().or(environment.log_dir),
            waits: environment.waits,
        })
    }
}

/// More than the largest machines have, and few enough to keep a record for each.
pub(super) const MOST_RANKS: u32 = 1 << 24;

pub fn rank_count(text: &str) -> Result<u32, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=MOST_RANKS).contains(count));
    count.ok_or_else(|| format!("expected a number of ranks from 1 to {MOST_RANKS}"))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("expected a number of seconds above 0")
}
