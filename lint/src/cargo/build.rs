//! Builds the programs, and learns how cargo would run them.
//!
//! Cargo runs them with this tool as its runner, which only writes down each command line, environment and folder. So
//! the choice of binary and its variables are exactly cargo's, and the shim stays out of cargo and rustc.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{
    line_tables, nvcc,
    settings::{CargoSettings, variable},
    threads::ThreadBuild,
};
use crate::{
    args::{Program, Threads},
    files::absolute,
    project::{Project, Purpose, Unit},
    shell::Shell,
};

/// The first argument when cargo calls us back.
const ENLIST: &str = "enlist";

/// Names the file in which the programs are listed, one a line.
const LIST: &str = "INFLIGHT_ENLIST";

/// A built program and what it should run with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Executable {
    pub path: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub dir: Option<PathBuf>,
    /// The runner that the user has configured.
    pub runner: Vec<OsString>,
    /// Whether it may be a script or the like, as cargo has not built it.
    pub may_be_wrapper: bool,
}

/// Builds the units, as programs or as test binaries.
pub fn build(
    project: &Project,
    units: &[Unit<'_>],
    flags: &Program,
    purpose: Purpose,
    shell: Shell,
) -> Result<Vec<Executable>> {
    let settings = CargoSettings::read(&flags.build.config)?;
    let triple = flags.build.target.clone().map_or_else(|| settings.triple(), Ok)?;
    let runner_variable = variable(&["target", &triple, "runner"]);
    let list = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
    let threads = thread_build(project, units, flags, &settings, &triple, shell);

    let selections = if purpose == Purpose::Test {
        let mut selection = flags.selection.clone();
        // Without doctests, which are gone by the time that we could run them.
        selection.targets.tests |= selection.targets.is_default();
        vec![selection]
    } else {
        units.iter().map(|unit| project.selection_of(unit)).collect()
    };
    for selection in selections {
        let mut cargo = command(project, flags, purpose, &settings, &triple, threads.as_ref(), shell)?;
        cargo.args(selection.words()).stdin(Stdio::null());
        cargo.env(&runner_variable, format!("{} {ENLIST}", own_path()?)).env(LIST, list.path());
        ensure!(
            cargo.status().map_err(super::not_started)?.success(),
            "cargo could not build the program, so nothing ran"
        );
    }

    let mut executables = Vec::new();
    for line in fs::read_to_string(list.path()).context("cannot read the list of programs")?.lines() {
        let mut executable: Executable = serde_json::from_str(line).context("the list of programs is damaged")?;
        executable.env.retain(|(name, value)| {
            name != LIST
                && *name != *runner_variable
                && !(threads.is_some() && ThreadBuild::sets(name))
                && env::var_os(name).as_ref() != Some(value)
        });
        executables.push(Executable { runner: settings.runner(&triple), ..executable });
    }
    ensure!(!executables.is_empty(), "cargo gave no program to run under the runtime");
    Ok(executables)
}

fn thread_build(
    project: &Project,
    units: &[Unit<'_>],
    flags: &Program,
    settings: &CargoSettings,
    triple: &str,
    shell: Shell,
) -> Option<ThreadBuild> {
    if flags.threads == Threads::Never || flags.threads == Threads::Auto && !project.starts_threads(units) {
        return None;
    }
    let set = settings
        .program(&["build", "target-dir"])
        .filter(|_| flags.build.config.iter().any(|it| it.contains("target-dir")));
    let target_dir =
        flags.build.target_dir.clone().or(set.map(PathBuf::from)).unwrap_or_else(|| project.target_dir.clone());
    let prepared = absolute(&target_dir).and_then(|dir| ThreadBuild::prepare(&dir, settings, triple));
    prepared
        .inspect_err(|why| {
            shell.note(format_args!("the program is not built to show what orders its threads: {why:#}"))
        })
        .ok()
}

fn command(
    project: &Project,
    flags: &Program,
    purpose: Purpose,
    settings: &CargoSettings,
    triple: &str,
    threads: Option<&ThreadBuild>,
    shell: Shell,
) -> Result<Command> {
    let (verb, usual_profile) = if purpose == Purpose::Test { ("test", "test") } else { ("run", "dev") };
    let profile = flags.build.profile.as_deref().unwrap_or(if flags.build.release { "release" } else { usual_profile });

    let mut cargo = super::command();
    let mut build = flags.build.clone();
    if let Some(threads) = threads {
        (build.target, build.target_dir) = (Some(triple.into()), Some(threads.folder.clone()));
    }
    cargo.arg(verb).args(build.words());
    // A runner given by a flag would win over ours. It is chained like any other.
    let given = flags.build.config.iter().filter(|setting| !is_runner(setting)).cloned();
    for setting in given.chain(line_tables::overrides(project, settings, profile)) {
        cargo.args(["--config", &setting]);
    }
    threads.map_or(Ok(()), |threads| threads.apply(&mut cargo, settings, profile))?;
    nvcc::ask_for_lines(&mut cargo, project, flags, profile, triple);
    cargo.args(["--color", if shell.color { "always" } else { "never" }]);
    cargo.args(shell.quiet.then_some("--quiet")).args((0..shell.verbose).map(|_| "--verbose"));
    cargo.args(flags.common.prints_editor_messages().then_some("--message-format=json"));
    Ok(cargo)
}

fn is_runner(setting: &str) -> bool {
    setting.starts_with("target.") && setting.contains(".runner")
}

/// Cargo splits a runner at spaces.
fn own_path() -> Result<String> {
    let path = env::current_exe().context("cannot find this tool's own file")?;
    let plain = path.to_str().filter(|path| !path.contains(char::is_whitespace));
    Ok(plain.map_or_else(|| format!("/proc/{}/exe", process::id()), str::to_owned))
}

/// The program, if this process is cargo's runner.
pub fn enlisted_program() -> Option<PathBuf> {
    let mut words = env::args_os().skip(1);
    words.next().filter(|word| word == ENLIST && env::var_os(LIST).is_some())?;
    words.next().map(PathBuf::from)
}

/// The runner's part: adds a program to the list.
pub fn enlist(program: &Path) -> Result<()> {
    let list = env::var_os(LIST).unwrap_or_default();
    let dir = env::current_dir()?;
    let executable =
        Executable { path: dir.join(program), env: env::vars_os().collect(), dir: Some(dir), ..Executable::default() };
    Ok(fs::write(&list, fs::read_to_string(&list)? + &serde_json::to_string(&executable)? + "\n")?)
}
