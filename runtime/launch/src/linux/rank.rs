//! The command that one rank runs.
//!
//! A launcher starts a short shell script, which starts the program. So the shim is loaded into the ranks and not into
//! the launcher, no launcher reads the program's arguments as its own, and we learn how each rank ended.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use inflight_protocol::options::{self, Device, NO_GPU, Options, PROBE_VARIABLE, RANK_VARIABLE};

use super::{mpi::WITHOUT_CUDA, program::Program, read_lossy};
use crate::{Error, Launch, Output, RankOutcome, Status, carried::Libraries, job::RANK_VARIABLES, own_rank};

/// One line for each rank that ended by itself, in that order: its number and its `$?`.
const STATUS_FILE: &str = "status";

/// One line for each rank that needs a GPU and has none.
const NO_GPU_FILE: &str = "no-gpu";

/// Launchers signal a rank's whole process group. The shell has to outlast what the program handles, and a trap is not
/// inherited.
const TRAPS: &str = "trap : USR1 USR2 ALRM XCPU\ntrap inflight_stopped=1 HUP INT QUIT TERM\n";

#[derive(Clone, Copy)]
pub(super) enum DeviceChoice {
    Made(Device),
    /// Each rank asks its own node.
    GpuElseSimulator,
    GpuElseFail,
}

pub(super) struct RankCommand<'a> {
    pub launch: &'a Launch,
    pub program: &'a Program,
    pub options: &'a Options,
    pub choice: DeviceChoice,
    pub libraries: Libraries,
    /// For a node that does not see `libraries`.
    pub spare: Option<Libraries>,
    /// A folder for the library path.
    pub nvrtc: Option<PathBuf>,
}

impl RankCommand<'_> {
    fn words(&self) -> Vec<OsString> {
        let Launch { runner, ranks, program, args, .. } = self.launch;
        // The name as given: a program may look at its own, as Python does to find its environment.
        let name = if runner.is_empty() && ranks.is_none() { program } else { &self.program.path };
        runner.iter().cloned().chain([name.into()]).chain(args.iter().cloned()).collect()
    }

    /// The variables that differ between the devices, but for the library path.
    fn variables(&self, device: Device) -> Result<Vec<(&'static str, String)>, Error> {
        let json = serde_json::to_string(&Options { device, ..self.options.clone() });
        let json = json.map_err(|error| Error::io("use the log folder")(error.into()))?;
        let for_mpi =
            WITHOUT_CUDA.into_iter().filter(|_| device == Device::Sim).map(|(name, value)| (name, value.into()));
        Ok(for_mpi.chain([(options::VARIABLE, json)]).collect())
    }

    /// The loader warns that the simulator's runtime has no symbol versions. So NVIDIA's is left to be loaded, and is hidden.
    fn finds_cudart(&self) -> bool {
        self.program.libraries.iter().any(|(name, file)| name.starts_with("libcudart.so.") && file.is_some())
    }

    /// The program as our own child.
    pub fn direct(&self) -> Result<Command, Error> {
        let (words, device) = (self.words(), self.options.device);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(self.launch.env.iter().cloned()).envs(self.variables(device)?);
        command.env(RANK_VARIABLE, own_rank().unwrap_or(0).to_string());
        let Libraries { shim, sim_dir, cudart, cudart_dir } = &self.libraries;
        let (mut preloaded, mut folders) = (vec![shim], Vec::new());
        if device == Device::Sim {
            preloaded.extend(cudart);
            folders.extend([sim_dir].into_iter().chain((!self.finds_cudart()).then_some(cudart_dir)));
        }
        folders.extend(&self.nvrtc);
        for (name, ours) in [("LD_PRELOAD", preloaded), ("LD_LIBRARY_PATH", folders)] {
            let given = self.launch.env.iter().rfind(|(variable, _)| variable == name).map(|(_, value)| value.clone());
            let inherited = given.or_else(|| env::var_os(name)).filter(|value| !value.is_empty());
            if !ours.is_empty() {
                command.env(name, joined(ours.iter().map(|entry| entry.as_os_str()).chain(inherited.as_deref())));
            }
        }
        Ok(command)
    }

    /// The launcher's command, with the script as its program.
    pub fn through(&self, mut launcher: Command, scratch: &Path) -> Result<Command, Error> {
        let script = scratch.join("rank.sh");
        fs::write(&script, self.script(scratch)?.0).map_err(Error::io("write the ranks' start script"))?;
        launcher.arg("/bin/sh").arg(script).envs(self.launch.env.iter().cloned());
        Ok(launcher)
    }

    fn script(&self, scratch: &Path) -> Result<Script, Error> {
        let rank = RANK_VARIABLES.iter().rfold("0".to_owned(), |others, name| format!("${{{name}:-{others}}}"));
        let mut script = Script::default();
        script.code(TRAPS).code(&format!("export {RANK_VARIABLE}={rank}\n"));
        if self.launch.output == Output::Capture {
            script.code("exec >").word(scratch).code(&format!("/\"${RANK_VARIABLE}\".out 2>&1\n"));
        }
        // A shell cannot export a name such as `CARGO_BIN_EXE_my-tool`. The launcher passes those on.
        let is_identifier = |name: &&str| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
        for (name, value) in &self.launch.env {
            if let Some(name) = name.to_str().filter(is_identifier) {
                script.export(name, value);
            }
        }
        script.find(&self.libraries);
        if let Some(spare) = &self.spare {
            script.code("[ -O \"$inflight_shim\" ] || ").find(spare);
        }
        if let Some(nvrtc) = &self.nvrtc {
            script.code("inflight_nvrtc=").word(nvrtc).code("\n").prepend("LD_LIBRARY_PATH", "inflight_nvrtc");
        }
        self.choose_device(&mut script, scratch)?;
        script.prepend("LD_PRELOAD", "inflight_shim");
        for word in self.words() {
            script.word(word).code(" ");
        }
        script.code(&format!("\nstatus=$?\n[ \"$inflight_stopped\" ] || echo \"${RANK_VARIABLE} $status\" >>"));
        script.word(scratch.join(STATUS_FILE)).code("\nexit $status\n");
        Ok(script)
    }

    fn choose_device(&self, script: &mut Script, scratch: &Path) -> Result<(), Error> {
        let take = |script: &mut Script, device| {
            self.variables(device)?.iter().for_each(|(name, value)| script.export(name, value));
            if device == Device::Sim {
                script.prepend("LD_LIBRARY_PATH", "inflight_sim");
                if self.libraries.cudart.is_some() {
                    script.prepend("LD_PRELOAD", "inflight_cudart");
                }
                if !self.finds_cudart() {
                    script.prepend("LD_LIBRARY_PATH", "inflight_cudart_dir");
                }
            }
            Ok(())
        };
        if let DeviceChoice::Made(device) = self.choice {
            return take(script, device);
        }
        script.code(&format!("inflight_why=$({PROBE_VARIABLE}=1 LD_PRELOAD=\"$inflight_shim\" /bin/sh -c :)\n"));
        script.code(&format!("if [ $? != {NO_GPU} ]; then\n"));
        take(script, Device::Gpu)?;
        script.code("else\n");
        if let DeviceChoice::GpuElseSimulator = self.choice {
            take(script, Device::Sim)?;
        } else {
            script.code(&format!("echo \"where rank ${RANK_VARIABLE} runs, $inflight_why\" >>"));
            script.word(scratch.join(NO_GPU_FILE)).code("\nexit 2\n");
        }
        script.code("fi\n");
        Ok(())
    }
}

#[derive(Default)]
struct Script(Vec<u8>);

impl Script {
    fn code(&mut self, code: &str) -> &mut Self {
        self.0.extend(code.as_bytes());
        self
    }

    /// Any bytes as one word.
    fn word(&mut self, word: impl AsRef<OsStr>) -> &mut Self {
        let inside = word.as_ref().as_bytes().split(|&byte| byte == b'\'').collect::<Vec<_>>().join(&br"'\''"[..]);
        self.0.extend([b"'", &inside[..], b"'"].concat());
        self
    }

    fn export(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.code(&format!("export {name}=")).word(value).code("\n");
    }

    /// Puts the value of a shell variable first in a search path.
    fn prepend(&mut self, path: &str, variable: &str) {
        self.code(&format!("export {path}=\"${variable}${{{path}:+:${path}}}\"\n"));
    }

    fn find(&mut self, libraries: &Libraries) {
        self.code("inflight_shim=").word(&libraries.shim).code(" inflight_sim=").word(&libraries.sim_dir);
        self.code(" inflight_cudart=").word(libraries.cudart.clone().unwrap_or_default());
        self.code(" inflight_cudart_dir=").word(&libraries.cudart_dir).code("\n");
    }
}

fn joined<'a>(entries: impl Iterator<Item = &'a OsStr>) -> OsString {
    entries.collect::<Vec<_>>().join(OsStr::new(":"))
}

/// Why a rank that needs a GPU did not start.
pub(super) fn lack_of_gpu(scratch: &Path) -> Option<String> {
    read_lossy(&scratch.join(NO_GPU_FILE)).lines().next().map(str::to_owned)
}

fn output_of(scratch: &Path, rank: u32) -> String {
    read_lossy(&scratch.join(format!("{rank}.out")))
}

/// The lowest rank whose captured output so far tells of a panic.
pub(super) fn first_to_panic(scratch: &Path, ranks: u32) -> Option<u32> {
    let tells_of_panic = |line: &str| line.starts_with("thread '") && line.contains(" panicked at ");
    (0..ranks).find(|&rank| output_of(scratch, rank).lines().any(tells_of_panic))
}

/// What the scripts of a finished launch recorded, and the rank that failed first.
pub(super) fn outcomes(scratch: &Path, ranks: u32) -> (Vec<RankOutcome>, Option<u32>) {
    let blank = |rank| RankOutcome { rank, status: None, output: output_of(scratch, rank) };
    let mut outcomes: Vec<RankOutcome> = (0..ranks).map(blank).collect();
    let parse = |line: &str| {
        let (rank, code) = line.split_once(' ')?;
        Some((rank.parse::<usize>().ok()?, Status::from_shell(code.parse().ok()?)))
    };
    let mut first_failed = None;
    for (rank, status) in read_lossy(&scratch.join(STATUS_FILE)).lines().filter_map(parse) {
        let Some(outcome) = outcomes.get_mut(rank) else { continue };
        if outcome.status.is_none_or(Status::success) {
            outcome.status = Some(status);
        }
        first_failed = first_failed.or(Some(outcome.rank).filter(|_| !status.success()));
    }
    (outcomes, first_failed)
}
