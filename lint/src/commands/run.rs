//! `run` and `test`: cargo builds, and the runtime watches.

use std::{ffi::OsString, path::Path};

use anyhow::Result;
use inflight_launch::{Logs, Sources};
use inflight_report::Finding;

use super::RACE;
use crate::{
    args::{Program, RunArgs},
    cargo,
    project::{Project, Purpose, Unit},
    runs::{self, Runs},
    session::Session,
};

/// Enough for most races between ranks, and few enough for any machine.
const USUAL_RANKS: u32 = 2;

pub fn run(session: &mut Session, flags: &RunArgs, purpose: Purpose) -> Result<u8> {
    let project = Project::load(&flags.program.selection)?;
    let units = project.units(purpose)?;
    session.enter(&project, &units)?;
    let ranks = flags.ranks.or(session.config.ranks.first().copied());
    let plan = Plan { project: &project, units: &units, flags: &flags.program, purpose, ranks: ranks.as_slice() };
    let (mut logs, own_code) = plan.carry_out(session, Vec::new())?;
    let merged = session.merge(&mut logs, &Sources::built_in(&project.root));
    session.conclude_runs(merged, Some(&project))?;
    Ok(exit_code(session, own_code))
}

/// `own_code` is the program's. An incomplete check is never called clean.
pub(super) fn exit_code(session: &Session, own_code: u8) -> u8 {
    match session.exit_code(RACE) {
        code if code == RACE || own_code == 0 => code,
        _ => own_code,
    }
}

/// What to build, and the numbers of ranks to run it on.
pub(super) struct Plan<'a> {
    pub project: &'a Project,
    pub units: &'a [Unit<'a>],
    pub flags: &'a Program,
    pub purpose: Purpose,
    /// Empty for the default.
    pub ranks: &'a [u32],
}

impl Plan<'_> {
    /// Returns the logs of all runs, and the exit code of the first that failed. `suspects` are the lint's findings in
    /// kernels.
    pub fn carry_out(&self, session: &mut Session, suspects: Vec<Finding>) -> Result<(Logs, u8)> {
        let settings = runs::settings(session, &self.flags.runtime, self.project.home(self.units))?;
        let mut executables = cargo::build(self.project, self.units, self.flags, self.purpose, session.shell)?;
        let mut usual = self.project.uses(self.units, "mpi")?.then_some(USUAL_RANKS);
        // We start the ranks ourselves, so a runner that does so gives only their number.
        for executable in executables.iter_mut().filter(|executable| starts_ranks(&executable.runner)) {
            let runner = std::mem::take(&mut executable.runner);
            let count = runner.windows(2).find(|pair| ["-n", "-np", "--np", "--ntasks"].iter().any(|n| pair[0] == *n));
            if runner.len() > 1 + count.map_or(0, <[_]>::len) {
                session
                    .shell
                    .note("cargo's runner gives only the number of ranks; put its other flags in `--launcher`");
            }
            usual = count.and_then(|pair| pair[1].to_str()?.parse().ok()).or(usual);
        }
        let counts = if self.ranks.is_empty() { vec![usual] } else { self.ranks.iter().copied().map(Some).collect() };

        if self.purpose == Purpose::Test && self.project.selects_doctests(self.units) {
            session
                .report
                .unmodelled
                .add("doctests", "rustdoc runs them, without the runtime; `--tests` leaves them out");
        }
        let mut runs = Runs::new(session, &self.flags.runtime, settings)?;
        runs.suspects = suspects;
        let args = self.flags.all_args();
        for (ranks, executable) in counts.into_iter().flat_map(|ranks| executables.iter().map(move |one| (ranks, one)))
        {
            match self.purpose {
                _ if runs.stops_early() => break,
                Purpose::Test => runs.tests(executable, &args, ranks)?,
                _ => runs.program(executable, &args, ranks)?,
            }
        }
        runs.require_one();
        Ok((runs.logs, runs.exit_code))
    }
}

fn starts_ranks(runner: &[OsString]) -> bool {
    let name = runner.first().and_then(|program| Path::new(program).file_stem());
    name.is_some_and(|name| ["mpirun", "mpiexec", "srun"].iter().any(|launcher| name == *launcher))
}
