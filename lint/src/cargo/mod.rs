//! Calling cargo back.

mod build;
mod line_tables;
mod nvcc;
mod settings;
mod threads;

use std::{env, ffi::OsStr, fmt, io, path::Path, process::Command};

use anyhow::{Context, Result, anyhow, bail};
use cargo_metadata::{Metadata, MetadataCommand};

pub use self::{
    build::{Executable, build, enlist, enlisted_program},
    settings::home,
    threads::wrapped_rustc,
};

/// Cargo is not installed, as on a compute node.
#[derive(Debug)]
pub struct Missing;

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`cargo` is not on PATH; `check`, `exec` and the commands that read logs work without it")
    }
}

pub fn command() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// What cargo prints for these arguments.
pub fn answer(arguments: &[&OsStr]) -> Result<String> {
    let output = command().args(arguments).output().map_err(not_started)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!("{}", said.trim().trim_start_matches("error: "));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn not_started(error: io::Error) -> anyhow::Error {
    if error.kind() == io::ErrorKind::NotFound {
        anyhow!(Missing)
    } else {
        anyhow!(error).context("cannot start cargo")
    }
}

/// Without dependencies, so that cargo needs no network and writes no lock file.
pub fn metadata(manifest: &Path) -> Result<Metadata> {
    let words = "metadata --format-version 1 --no-deps --offline --color never --manifest-path".split(' ');
    let text = answer(&words.map(AsRef::as_ref).chain([manifest.as_os_str()]).collect::<Vec<_>>())?;
    MetadataCommand::parse(text).context("cannot understand `cargo metadata`")
}
