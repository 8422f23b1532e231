//! One report, in each output format. Source text, paths and kernel names stay text in all of them.

mod github;
mod human;
mod rustc;
mod sarif;
mod snippets;

use std::path::{Path, PathBuf};

pub use github::github;
pub use human::{human, short, unmodelled};
pub use rustc::{Target, compiler_messages};
pub use sarif::sarif;
use serde::Serialize;

use crate::{
    Finding, Location, Report,
    text::{self, counted, printable, relative},
};

/// How the formats for people look.
#[derive(Clone, Debug)]
pub struct Style {
    /// Paths are shown relative to this folder.
    pub root: PathBuf,
    pub color: bool,
}

impl Style {
    /// Without colour.
    pub fn plain(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), color: false }
    }
}

/// The report as JSON, with paths relative to `root`.
pub fn json(report: &Report, root: &Path) -> String {
    pretty(&report.relative_to(root))
}

pub(crate) fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("keys are strings, and paths have been made UTF-8") + "\n"
}

/// `file:line:column`. It may start a line, where a CI service takes a leading `::` or `##` for a command.
pub(crate) fn position(place: &Location, root: &Path) -> String {
    let file = relative(&place.file, root);
    let guard = if file.trim_start().starts_with([':', '#']) { "./" } else { "" };
    format!("{guard}{}:{}:{}", printable(&file), place.line, place.column)
}

/// `confirmed at 9 ranks, not reproduced at 4`, for a finding that went through `confirm`.
pub fn verdicts(finding: &Finding) -> Option<String> {
    let overall = finding.verdict?;
    let mut runs = finding.runs.clone();
    runs.sort_by_key(|run| (run.verdict != overall, run.verdict as u8, run.n));
    let mut clauses = Vec::new();
    for alike in runs.chunk_by(|a, b| a.verdict == b.verdict) {
        let counts = alike.iter().map(|run| run.n.to_string()).collect::<Vec<_>>().join(" and ");
        let unit = match counts.as_str() {
            _ if !clauses.is_empty() => "",
            "1" => " rank",
            _ => " ranks",
        };
        clauses.push(format!("{} at {counts}{unit}", alike[0].verdict.words()));
    }
    Some(if clauses.is_empty() { overall.words().to_owned() } else { clauses.join(", ") })
}

/// One of a report's failures, for the formats that have no last line.
fn incomplete(cause: &str) -> String {
    format!("the check is incomplete: {cause}")
}

/// The message, followed by the verdict if there is one.
fn headline(finding: &Finding) -> String {
    match verdicts(finding) {
        Some(verdicts) => format!("{} ({verdicts})", finding.message),
        None => finding.message.clone(),
    }
}

/// A finding's own notes, then what a run observed, in words.
pub(crate) fn notes(finding: &Finding) -> Vec<String> {
    let mut notes = finding.notes.clone();
    let Some(observed) = &finding.observed else { return notes };
    let mut seen = format!("seen {}", counted(observed.count, "time"));
    if !finding.ranks.is_empty() {
        seen += &format!(" on {}", text::ranks(&finding.ranks));
    }
    if !observed.streams.is_empty() {
        seen += &format!("; {}", observed.streams.join(" and "));
    }
    let (start, end) = observed.bytes;
    if start < end {
        seen += &format!("; bytes {start}..{end}");
    }
    notes.push(seen);
    notes.extend(observed.still_running.map(|running| {
        String::from(match running {
            true => "an event query found the earlier work still running",
            false => "an event query found the earlier work finished: this run was lucky, as nothing orders the two",
        })
    }));
    notes
}
