//! Measures the lint on real crates. See `docs/corpus.md`.

mod barriers;
mod crates;
mod deletions;
mod findings;
mod history;
mod speed;
mod waits;

use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "usage: cargo run --release -p inflight-corpus -- COMMAND
  findings [CRATE]     show the findings that came or went
  findings --bless     keep the present ones
  waits [CRATE]        list each sync, wait and join, for labelling
  deletions [--harmful] [CRATE]
                       delete each of them in turn, and count what the lint catches
  barriers [CRATE]     the same for each `__syncthreads()`
  fixes CLONES         count the faults of real repositories that are found before their fixes
  heads CLONES         list the findings in recent commits that are not known to be true
  speed [--clippy | CLONES]
                       compare time and memory with parsing alone
  measure parse|lint FOLDER...
                       print one run's CPU time in hundredths of a second, and its peak memory in kB";

/// The same as in the tool, for the lint and for syn alone.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["findings", "--bless"] => findings::bless()?,
        ["findings", ref names @ ..] => return findings::compare(&crates::select(names)?),
        ["waits", ref names @ ..] => waits::list(&crates::select(names)?)?,
        ["deletions", "--harmful", ref names @ ..] => deletions::study(&crates::select(names)?, true)?,
        ["deletions", ref names @ ..] => deletions::study(&crates::select(names)?, false)?,
        ["barriers", ref names @ ..] => barriers::study(&crates::select(names)?)?,
        ["fixes", clones] => history::study_fixes(clones.as_ref())?,
        ["heads", clones] => history::study_heads(clones.as_ref())?,
        ["speed"] => speed::on_corpus()?,
        ["speed", "--clippy"] => speed::against_clippy()?,
        ["speed", clones] => speed::on_repositories(clones.as_ref())?,
        [speed::CHILD, task, ref folders @ ..] => speed::child(task, folders)?,
        _ => bail!(USAGE),
    }
    Ok(ExitCode::SUCCESS)
}
