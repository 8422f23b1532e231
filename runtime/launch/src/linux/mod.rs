//! Running a [`Launch`]: find the parts, start the ranks, wait, and collect what they left.

pub mod cuda;
pub mod mpi;
mod program;
mod rank;
mod relay;
mod supervise;

use std::{
    env,
    fs::{self, File},
    path::{self, Path, PathBuf},
    process::{self, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::{SystemTime, UNIX_EPOCH},
};

use inflight_protocol::{
    log::Record,
    options::{Device, Options},
};
use tempfile::TempDir;

use self::{
    program::Program,
    rank::{DeviceChoice, RankCommand},
};
use crate::{
    Ending, Error, Launch, Logs, Outcome, Output, RankOutcome, Settings, carried, job::own_job, logs::JOB_END,
    matching, own_rank, own_size,
};

pub(crate) fn run(launch: &Launch) -> Result<Outcome, Error> {
    let spans_nodes = launch.ranks.is_some() && launch.settings.may_span_nodes();
    let choice = match launch.settings.device {
        None if spans_nodes => DeviceChoice::GpuElseSimulator,
        Some(Device::Gpu) if spans_nodes => DeviceChoice::GpuElseFail,
        _ => DeviceChoice::Made(launch.settings.chosen_device()?),
    };
    let device = if let DeviceChoice::Made(device) = choice { device } else { Device::Gpu };
    let program = Program::find(launch)?;
    let launcher = launch.ranks.map(|ranks| mpi::command(&launch.settings, &program, ranks, device)).transpose()?;
    let (scratch, log_dir) = folders(launch, spans_nodes)?;
    let options = options(launch, &program, device, log_dir);
    let libraries = carried::libraries().map_err(Error::io("set up the runtime"))?;
    let rank = RankCommand {
        launch,
        program: &program,
        options: &options,
        choice,
        // Where no copy can be loaded from, a node that lacks the cache leaves no log, which is reported.
        spare: spans_nodes.then(|| libraries.copy_to(&scratch.path().join("runtime")).ok()).flatten(),
        libraries,
        nvrtc: cuda::link_nvrtc(scratch.path(), &program).map_err(Error::io("make NVRTC visible to the program"))?,
    };

    let mut command = match launcher {
        Some(launcher) => rank.through(launcher, scratch.path())?,
        None => rank.direct()?,
    };
    if let Some(dir) = &launch.current_dir {
        command.current_dir(dir);
    }
    let captured = scratch.path().join("output");
    match launch.output {
        Output::Forward => {}
        Output::Stderr => _ = command.stdout(std::io::stderr()),
        Output::Capture => capture(&mut command, &captured).map_err(Error::io("capture the program's output"))?,
    }

    let panicked = || rank::first_to_panic(scratch.path(), launch.ranks?);
    let (ended, matched) = matching::during(&options.log_dir, &options.run, |is_deadlocked| {
        let ended = supervise::run(command, launch, &options.run, panicked, is_deadlocked);
        let was_stopped = matches!(ended, Ok((Ending::TimedOut(_) | Ending::Interrupted(_), _)));
        (ended, was_stopped)
    });
    let (ending, status) = ended?;
    if let Some(why) = rank::lack_of_gpu(scratch.path()) {
        return Err(Error::NoGpu(why));
    }
    let mut launcher_output = read_lossy(&captured);
    let (ranks, first_failed) = match launch.ranks {
        Some(ranks) => rank::outcomes(scratch.path(), ranks),
        None => {
            let (rank, output) = (own_rank().unwrap_or(0), std::mem::take(&mut launcher_output));
            (vec![RankOutcome { rank, status: Some(status), output }], Some(rank).filter(|_| !status.success()))
        }
    };
    let logs = Logs::of_run(&options, &program.path)?;
    let device = logs.device().unwrap_or(device);
    let mut outcome = Outcome { device, ending, status, ranks, first_failed, launcher_output, logs };
    if let Some(message) = outcome.failure() {
        outcome.logs.add("failure", None, vec![Record::Failed { message }]);
    } else if outcome.logs.is_empty() {
        let (name, cause) = (format!("`{}`", launch.program.display()), why_no_log(&outcome));
        outcome.logs.add("failure", None, vec![Record::Unchecked { name, cause: cause.into() }]);
    }
    if !matched.is_empty() {
        outcome.logs.add("matching", None, matched);
    }
    Ok(outcome)
}

fn why_no_log(outcome: &Outcome) -> &'static str {
    if outcome.ranks.iter().all(|rank| rank.status.is_none()) {
        return "the launcher ended before any rank had run";
    }
    "no process left a log; it is linked statically, a runner or a script drops `LD_PRELOAD` or starts nothing that \
     calls CUDA or MPI, or the log cannot be written"
}

/// A folder for this launch's own files, and the folder for its logs.
fn folders(launch: &Launch, spans_nodes: bool) -> Result<(TempDir, PathBuf), Error> {
    let create = |dir: &PathBuf| {
        let writable = fs::create_dir_all(dir).and_then(|()| tempfile::tempfile_in(dir));
        writable.and_then(|_| path::absolute(dir)).map_err(Error::io(format!("write logs to `{}`", dir.display())))
    };
    let kept = launch.settings.log_dir.as_ref().map(create).transpose()?;
    // Other nodes do not see this one's temporary folder.
    let shared = kept.clone().or_else(|| env::current_dir().ok()).filter(|_| spans_nodes);
    let make = |parent: PathBuf| tempfile::Builder::new().prefix(".inflight-").tempdir_in(parent);
    let scratch = shared.and_then(|dir| make(dir).ok()).map_or_else(|| make(env::temp_dir()), Ok);
    let scratch = scratch.map_err(Error::io("create a temporary folder"))?;
    let log_dir = kept.unwrap_or_else(|| scratch.path().to_owned());
    Ok((scratch, log_dir))
}

/// Unique to this launch. As one rank's wrapper we put the job's name first, which ties the ranks' logs together.
fn run_name(launch: &Launch) -> String {
    static LAUNCHES: AtomicU32 = AtomicU32::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    let own = format!("{now:x}.{:x}.{:04x}", process::id(), LAUNCHES.fetch_add(1, Ordering::Relaxed));
    match own_job().filter(|_| launch.ranks.is_none()) {
        Some(job) => format!("{job}{JOB_END}{own}"),
        None => own,
    }
}

fn options(launch: &Launch, program: &Program, device: Device, log_dir: PathBuf) -> Options {
    let Settings { strict, provoke, waits, sim_devices, .. } = launch.settings;
    // JSON holds only Unicode.
    let program = program.path.canonicalize().unwrap_or_default().to_string_lossy().into_owned().into();
    let (run, may_be_wrapper, ranks) = (run_name(launch), launch.may_be_wrapper, launch.ranks.or_else(own_size));
    Options { log_dir, run, program, may_be_wrapper, ranks, device, strict, provoke, waits, sim_devices }
}

fn capture(command: &mut Command, path: &Path) -> std::io::Result<()> {
    let file = File::create(path)?;
    command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
    Ok(())
}

/// A file that was never written reads as empty.
fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
