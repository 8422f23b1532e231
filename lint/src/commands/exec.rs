//! `exec`: a built program under the runtime, on ranks that we start or as one rank's wrapper.

use anyhow::{Result, ensure};
use inflight_launch::Sources;
use inflight_report::Device;

use super::run::exit_code;
use crate::{
    args::{Exec, Format},
    cargo::Executable,
    output,
    runs::{self, Runs},
    session::Session,
};

pub fn exec(session: &mut Session, flags: &Exec) -> Result<u8> {
    let here = session.root.clone();
    session.is_wrapper =
        flags.ranks.is_none() && inflight_launch::own_rank().is_some() && inflight_launch::own_size() != Some(1);
    if session.is_wrapper {
        output::clear_shared(&flags.common);
    }
    session.stay()?;
    let settings = runs::settings(session, &flags.runtime, &here)?;
    ensure!(
        !session.is_wrapper || !flags.runtime.racecheck || settings.device == Some(Device::Sim),
        "`--racecheck` runs the program twice, which one rank of a job cannot do; use `exec -n N --launcher COMMAND`"
    );
    ensure!(
        !session.is_wrapper || flags.common.write_baseline.is_none(),
        "one rank cannot write the baseline of a job; keep the logs with `--log-dir`, and give the flag to `report`"
    );
    // Each rank speaks for itself, so it keeps it short where the logs can tell the rest.
    session.kept_logs = settings.log_dir.clone().filter(|_| session.is_wrapper);
    if session.kept_logs.is_some() {
        session.flags.format.get_or_insert(Format::Short);
    }

    let mut runs = Runs::new(session, &flags.runtime, settings)?;
    let executable =
        Executable { path: flags.command[0].clone().into(), may_be_wrapper: true, ..Executable::default() };
    runs.program(&executable, &flags.command[1..], flags.ranks)?;
    let Runs { mut logs, exit_code: own_code, .. } = runs;

    if session.is_wrapper && session.kept_logs.is_none() && logs.have_windows() {
        let reason = "its races show only in the logs of all ranks; keep them with `--log-dir`, and run `report`";
        session.report.unmodelled.add("one-sided MPI", reason);
    }
    let mut merged = session.merge(&mut logs, &Sources::built_in(&here));
    if let Some(runs) = merged.report.checked.runs.as_mut().filter(|_| session.is_wrapper) {
        runs.bounds.unmatched = runs.calls.map_or(0, |calls| calls.mpi);
    }
    session.conclude_runs(merged, None)?;
    Ok(exit_code(session, own_code))
}
