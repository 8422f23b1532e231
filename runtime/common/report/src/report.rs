//! All that one command found: the JSON of `--report` and `--format json`.

use std::path::Path;

use inflight_protocol::options::Device;
use serde::{Deserialize, Serialize};

use crate::{Checked, Finding, Level, Unmodelled, text::relative};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    /// `None` if nothing ran.
    pub device: Option<Device>,
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    pub unmodelled: Unmodelled,
    /// Whether what was not understood fails the command, as under `-D warnings`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unmodelled_denied: bool,
    /// Why the check is incomplete: a file, a rank, a test or a log that was not checked, or a build or a run that failed.
    #[serde(default)]
    pub failures: Vec<String>,
    #[serde(default, skip_serializing_if = "Checked::is_empty")]
    pub checked: Checked,
}

impl Report {
    /// The version of the JSON format.
    pub const VERSION: u32 = 1;

    /// Orders the findings by place, so that the output is the same on every run.
    pub fn sort(&mut self) {
        self.findings.sort_by(|a, b| (&a.locations, a.rule).cmp(&(&b.locations, b.rule)));
    }

    /// Adds the report of other ranks of the same run. A finding that both have becomes one.
    pub fn merge(&mut self, other: Self) {
        for theirs in other.findings {
            match self.findings.iter_mut().find(|ours| ours.identity() == theirs.identity()) {
                Some(ours) => ours.absorb(&theirs),
                None => self.findings.push(theirs),
            }
        }
        self.unmodelled.merge(&other.unmodelled);
        self.unmodelled_denied |= other.unmodelled_denied;
        self.failures.extend(other.failures);
        self.checked.merge(other.checked);
        self.sort();
    }

    /// The level at which what was not understood is shown.
    pub fn unmodelled_level(&self) -> Level {
        if self.unmodelled_denied { Level::Deny } else { Level::Warn }
    }

    /// How many findings have this level.
    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    /// The report with every path below `root` made relative to it.
    #[must_use]
    pub fn relative_to(&self, root: &Path) -> Self {
        let mut report = Self { unmodelled: self.unmodelled.relative_to(root), ..self.clone() };
        for finding in &mut report.findings {
            let places = finding.locations.iter_mut().map(|place| &mut place.file);
            let edits = finding.fix.iter_mut().flat_map(|fix| &mut fix.edits).map(|edit| &mut edit.file);
            places.chain(edits).for_each(|file| *file = relative(file, root).into());
        }
        report
    }
}

impl Default for Report {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            device: None,
            findings: Vec::new(),
            unmodelled: Unmodelled::default(),
            unmodelled_denied: false,
            failures: Vec::new(),
            checked: Checked::default(),
        }
    }
}
