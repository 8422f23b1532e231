//! `doctor`: what this machine has of the things that runs need, and how to get the rest.

use anyhow::Result;
use inflight_report::text::printable;

use crate::{cargo, shell};

/// What was found, or what its lack means and how to get it.
type Status = Result<String, String>;

pub fn doctor() -> Result<()> {
    let cargo = cargo::answer(&["--version".as_ref()]).map(|version| version.trim().to_owned());
    let cargo = cargo.map_err(|_| "`check`, `exec` and `report` work without it; see https://rustup.rs".to_owned());
    let line = |(name, status): (&str, Status)| match status {
        Ok(found) => format!("{name:<19}found    {}\n", printable(&found)),
        Err(advice) => format!("{name:<19}missing  {}\n", printable(&advice)),
    };
    shell::stdout([("cargo", cargo)].into_iter().chain(runtime()).map(line).collect::<String>())
}

#[cfg(not(target_os = "linux"))]
fn runtime() -> Vec<(&'static str, Status)> {
    vec![("runtime", Err(inflight_launch::Error::NeedsLinux.to_string()))]
}

#[cfg(target_os = "linux")]
fn runtime() -> Vec<(&'static str, Status)> {
    use std::path::PathBuf;

    use inflight_launch::{carried, cuda, mpi};

    let file = |path: Option<PathBuf>, advice: &str| path.map(|path| path.display().to_string()).ok_or(advice.into());
    let shim = carried::libraries().map(|libraries| libraries.shim.display().to_string());
    let gpus = cuda::gpus().map(|names| names.join(", "));
    let nvrtc_advice = format!("programs that compile kernels need it: `{}`", cuda::INSTALL_NVRTC);
    let compiler_advice = "building the `mpi` crate needs it: `apt install libopenmpi-dev libclang-dev`";
    vec![
        ("runtime", shim.map_err(|error| error.to_string())),
        ("CUDA GPU", gpus.map_err(|why| format!("{why}; runs use the simulator, which needs no driver"))),
        ("NVRTC", file(cuda::nvrtc().map(Into::into), &nvrtc_advice)),
        (
            "nvcc",
            file(cuda::nvcc(), "only a build script that compiles `.cu` files needs it: install the CUDA toolkit"),
        ),
        (
            "compute-sanitizer",
            file(cuda::sanitizer(), "only `--racecheck` on a GPU needs it: install the CUDA toolkit"),
        ),
        ("MPI launcher", launchers()),
        ("MPI compiler", file(mpi::compiler(), compiler_advice)),
    ]
}

/// The first launcher of each MPI.
#[cfg(target_os = "linux")]
fn launchers() -> Status {
    let (mut families, mut found) = (Vec::new(), Vec::new());
    for launcher in inflight_launch::mpi::launchers() {
        if !families.contains(&launcher.family) {
            families.push(launcher.family);
            let family = launcher.family.map(|family| format!(" ({family})")).unwrap_or_default();
            found.push(format!("{}{family}", launcher.path.display()));
        }
    }
    if found.is_empty() {
        return Err("`-n` needs `mpirun` or `--launcher`: `apt install openmpi-bin`".into());
    }
    Ok(found.join(", "))
}
