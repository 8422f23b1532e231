//! `report`: the findings in logs that were written earlier.

use std::path::PathBuf;

use anyhow::Result;
use inflight_launch::{Logs, Sources};

use super::DENIED;
use crate::{args::Report, session::Session};

pub fn report(session: &mut Session, flags: &Report) -> Result<u8> {
    session.stay()?;
    let merged = session.merge(&mut read(&flags.logs)?, &Sources::built_in(&session.root));
    session.conclude_runs(merged, None)?;
    Ok(session.exit_code(DENIED))
}

pub(super) fn read(dirs: &[PathBuf]) -> Result<Logs> {
    let mut logs = Logs::default();
    for dir in dirs {
        logs.extend(Logs::read(dir)?);
    }
    Ok(logs)
}
