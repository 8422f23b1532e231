//! `check`: the lint alone.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::CommandFactory;
use inflight_analysis::{Input, Stats};
use inflight_report::text::did_you_mean;

use super::DENIED;
use crate::{
    args::{Check, Cli},
    cargo, files, fix, lint,
    project::{self, Project, Purpose},
    session::Session,
    shell,
};

pub fn check(session: &mut Session, flags: &Check) -> Result<u8> {
    let (project, mut inputs) = scope(session, flags)?;
    if let Some(first) = inputs.first_mut() {
        first.summaries_of.clone_from(&flags.summary);
    }
    let mut stats = lint_alone(session, &inputs);
    if fix::run(session, flags, &inputs)? {
        stats = lint_alone(session, &inputs);
    }
    if flags.stats {
        shell::stderr(&lint::describe(&stats));
    }
    session.conclude(project.as_ref())?;
    Ok(session.exit_code(DENIED))
}

fn lint_alone(session: &mut Session, inputs: &[Input]) -> Stats {
    let stats = lint::run(session, inputs);
    lint::report_unused_allows(session, &inputs[0]);
    stats
}

/// What to lint: the paths, or else what cargo's flags select.
fn scope(session: &mut Session, flags: &Check) -> Result<(Option<Project>, Vec<Input>)> {
    if !flags.paths.is_empty() {
        let paths = flags.paths.iter().map(|path| existing(path)).collect::<Result<Vec<_>>>()?;
        session.configure(&paths[0])?;
        return Ok((None, vec![lint::input_of_paths(session, &flags.selection, paths)?]));
    }
    let dir = project::manifest(&flags.selection)?.unwrap_or_default().with_file_name("");
    session.parsed.read_ahead(dir.clone());
    let project = match Project::load(&flags.selection) {
        Err(error) if error.is::<cargo::Missing>() => {
            session.shell.note("`cargo` is not on PATH, so every target of this folder is checked");
            session.configure(&dir)?;
            return Ok((None, vec![lint::input_of_paths(session, &flags.selection, vec![dir])?]));
        }
        project => project?,
    };
    if flags.selection.package.is_empty() {
        for dir in project.excluded_gpu_packages() {
            session.shell.note(format_args!("`{dir}` has CUDA or MPI code and is no member; `check {dir}` checks it"));
        }
    }
    let inputs = lint::inputs_of_project(session, &project, Purpose::Check, |project| project.units(Purpose::Check))?;
    Ok((Some(project), inputs))
}

fn existing(path: &Path) -> Result<PathBuf> {
    if let Err(error) = path.metadata() {
        let definition = Cli::command();
        let hint = did_you_mean(&path.to_string_lossy(), definition.get_subcommands().map(clap::Command::get_name));
        bail!("cannot check `{}`: {error}{hint}", path.display());
    }
    files::absolute(path)
}
