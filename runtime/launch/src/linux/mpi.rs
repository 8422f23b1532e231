//! Finds the launcher that fits a program's MPI. Under another MPI's launcher every process would run as rank 0 of 1.

use std::{
    env, fmt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use inflight_protocol::options::Device;

use super::program::{Program, is_executable, on_path};
use crate::{Error, Settings};

/// The names that launchers go by. Debian adds a suffix, so that several MPIs can be installed at once.
const NAMES: [&str; 5] = ["mpirun", "mpiexec", "mpirun.openmpi", "mpirun.mpich", "mpiexec.hydra"];

/// The simulator's device memory is host memory, which a CUDA-aware MPI should carry as such.
pub(super) const WITHOUT_CUDA: [(&str, &str); 5] = [
    ("OMPI_MCA_opal_cuda_support", "0"),
    ("OMPI_MCA_accelerator", "null"),
    ("MPIR_CVAR_ENABLE_GPU", "0"),
    ("MPICH_GPU_SUPPORT_ENABLED", "0"),
    ("UCX_MODULES", "^cuda"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    /// MPICH and the MPIs built on it, such as Intel's and MVAPICH.
    Mpich,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::OpenMpi { "Open MPI" } else { "MPICH" })
    }
}

#[derive(Clone, Debug)]
pub struct Launcher {
    pub path: PathBuf,
    /// `None` for one that we do not know, which then gets nothing but `-n`.
    pub family: Option<Family>,
}

impl Launcher {
    fn at(path: PathBuf) -> Self {
        let family_in = |text: String| match text {
            _ if ["orterun", "Open MPI", "OpenRTE"].iter().any(|word| text.contains(word)) => Some(Family::OpenMpi),
            _ if ["hydra", "HYDRA", "Intel(R) MPI"].iter().any(|word| text.contains(word)) => Some(Family::Mpich),
            _ => None,
        };
        let real_name = || Some(path.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned());
        let version = || {
            let output = Command::new(&path).arg("--version").stdin(Stdio::null()).output().ok()?;
            Some(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let family = real_name().and_then(family_in).or_else(|| family_in(version()?));
        Self { path, family }
    }
}

/// The launchers on `PATH`, the likeliest first. One launcher can come under several names.
pub fn launchers() -> impl Iterator<Item = Launcher> {
    NAMES.into_iter().flat_map(on_path).map(Launcher::at)
}

/// The compiler wrapper, by which the `mpi` crate's build finds its MPI.
pub fn compiler() -> Option<PathBuf> {
    on_path(env::var_os("MPICC").unwrap_or_else(|| "mpicc".into())).next()
}

/// The command that starts `ranks` copies of whatever is added to it.
pub(super) fn command(settings: &Settings, program: &Program, ranks: u32, device: Device) -> Result<Command, Error> {
    let mut command = match &settings.launcher {
        Some(line) => custom(line, ranks)?,
        None => {
            let launcher = fitting(program)?;
            let mut command = Command::new(launcher.path);
            if launcher.family == Some(Family::OpenMpi) {
                command.arg("--oversubscribe");
            }
            command.args(["-n", &ranks.to_string()]);
            command
        }
    };
    let mut prefer = |name: &str, value: &str| {
        if env::var_os(name).is_none() {
            command.env(name, value);
        }
    };
    // Containers in CI run as root.
    prefer("OMPI_ALLOW_RUN_AS_ROOT", "1");
    prefer("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    // Ranks that spin, or are bound to the first cores, would starve each other and the tests that run beside them.
    if device == Device::Sim || thread::available_parallelism().is_ok_and(|cores| cores.get() < ranks as usize) {
        prefer("OMPI_MCA_mpi_yield_when_idle", "1");
        prefer("OMPI_MCA_hwloc_base_binding_policy", "none");
        prefer("PRTE_MCA_hwloc_default_binding_policy", "none");
    }
    Ok(command)
}

fn custom(line: &str, ranks: u32) -> Result<Command, Error> {
    let words = shlex::split(&line.replace("{n}", &ranks.to_string())).unwrap_or_default();
    let Some((name, arguments)) = words.split_first() else {
        return Err(Error::Program { program: line.to_owned(), reason: "the launcher is not a command line".into() });
    };
    let mut command = Command::new(name);
    command.args(arguments);
    if !line.contains("{n}") {
        command.args(["-n", &ranks.to_string()]);
    }
    Ok(command)
}

fn fitting(program: &Program) -> Result<Launcher, Error> {
    const OPEN_MPI_PACKAGE: &str = "apt install openmpi-bin";
    let linked = program.libraries.iter().find_map(|(name, file)| Some((family_of_library(name)?, name, file)));
    let Some((family, name, file)) = linked else {
        // The name of the standard ABI's library does not say whose it is. A script or an interpreter loads its MPI
        // later, most likely the one that is first on PATH.
        let standard = program.libraries.iter().filter(|(name, _)| name.starts_with("libmpi_abi."));
        return standard
            .filter_map(|(_, file)| file.as_deref())
            .flat_map(beside)
            .chain(launchers())
            .next()
            .ok_or(Error::NoLauncher("or `mpiexec`", OPEN_MPI_PACKAGE));
    };
    let Some(file) = file else {
        let reason = format!("it links `{name}` of {family}, which the loader does not find; see LD_LIBRARY_PATH");
        return Err(Error::Program { program: program.path.display().to_string(), reason });
    };
    let fits = |launcher: &Launcher| launcher.family == Some(family);
    let found = beside(file).chain(launchers()).find(fits).or_else(|| launchers().find(|other| other.family.is_none()));
    found.ok_or(match family {
        Family::OpenMpi => Error::NoLauncher("of Open MPI, which the program links,", OPEN_MPI_PACKAGE),
        Family::Mpich => Error::NoLauncher("of MPICH, which the program links,", "apt install mpich"),
    })
}

/// The launchers of the installation that a library belongs to.
fn beside(library: &Path) -> impl Iterator<Item = Launcher> {
    let programs = library.ancestors().nth(2).map(|prefix| prefix.join("bin"));
    let paths = programs.into_iter().flat_map(|dir| NAMES.map(|name| dir.join(name)));
    paths.filter(|path| is_executable(path)).map(Launcher::at)
}

fn family_of_library(name: &str) -> Option<Family> {
    match name.split_once(".so")? {
        ("libmpich" | "libmpi_cray", _) | ("libmpi", ".12" | ".0") => Some(Family::Mpich),
        ("libmpi", _) => Some(Family::OpenMpi),
        _ => None,
    }
}
