//! What a launcher that started this process tells it.

use std::{env, fmt::Display, fs, iter};

/// Where Open MPI, PMIx, MPICH's family, Slurm and others tell a process its rank. The first that is set counts.
pub(crate) const RANK_VARIABLES: [&str; 7] = [
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
];

/// The variable of our rank, and its value.
fn own_place() -> Option<(&'static str, u32)> {
    // Slurm also gives a rank to the batch script, which is no step's.
    let counts = |name: &&str| *name != "SLURM_PROCID" || env::var_os("SLURM_STEP_ID").is_some();
    RANK_VARIABLES.into_iter().filter(counts).find_map(|name| Some((name, number_in(name)?)))
}

fn number_in(variable: &str) -> Option<u32> {
    env::var(variable).ok()?.parse().ok()
}

/// Our own rank, if a launcher started us.
pub fn own_rank() -> Option<u32> {
    own_place().map(|(_, rank)| rank)
}

/// How many ranks the launcher that started us has started, if it tells.
pub fn own_size() -> Option<u32> {
    number_in(match own_place()?.0 {
        "OMPI_COMM_WORLD_RANK" => "OMPI_COMM_WORLD_SIZE",
        "PMI_RANK" => "PMI_SIZE",
        "MV2_COMM_WORLD_RANK" => "MV2_COMM_WORLD_SIZE",
        "FLUX_TASK_RANK" => "FLUX_JOB_SIZE",
        "SLURM_PROCID" => "SLURM_STEP_NUM_TASKS",
        _ => return None,
    })
}

/// A name that all ranks of the job that started us agree on, fit for a file name. Under a launcher that names no job,
/// it is the bare number of our parent process, which only some of the ranks share.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux launches"))]
pub(crate) fn own_job() -> Option<String> {
    const NAMES: [&str; 6] =
        ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "I_MPI_HYDRA_UUID", "PALS_APID", "PMI_JOBID", "FLUX_JOB_ID"];
    own_rank()?;
    let variable = |name: &str| env::var(name).ok();
    let slurm = || Some(format!("{}.{}", variable("SLURM_JOB_ID")?, variable("SLURM_STEP_ID")?));
    match NAMES.into_iter().find_map(variable).or_else(hydra).or_else(slurm) {
        Some(name) => Some(
            format!("job.{name}").chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '.' }).take(80).collect(),
        ),
        None => parent_of("self").map(|parent| parent.to_string()),
    }
}

/// Hydra names no job, but the proxy that starts the ranks of each node is told one and the same address.
fn hydra() -> Option<String> {
    iter::successors(parent_of("self"), |&process| parent_of(process)).find_map(|process| {
        let words = fs::read_to_string(format!("/proc/{process}/cmdline")).ok()?;
        words.split('\0').skip_while(|word| *word != "--control-port").nth(1).map(str::to_owned)
    })
}

fn parent_of(process: impl Display) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
}
