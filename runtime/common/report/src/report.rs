//! All that one command found: the JSON of `--report` and `--format json`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use inflight_protocol::options::Device;
use serde::{Deserialize, Serialize};

use crate::{Finding, Level, text::relative};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    /// `None` if nothing ran.
    pub device: Option<Device>,
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    pub unmodelled: Unmodelled,
    /// Why the check is incomplete: a build or a run that failed, or a fault in the checker.
    #[serde(default)]
    pub failures: Vec<String>,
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
        self.failures.extend(other.failures);
        self.sort();
    }

    /// How many findings have this level.
    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    /// The report with every path below `root` made relative to it.
    #[must_use]
    pub fn relative_to(&self, root: &Path) -> Self {
        let mut report = Self { unmodelled: Unmodelled::default(), ..self.clone() };
        for finding in &mut report.findings {
            let places = finding.locations.iter_mut().map(|place| &mut place.file);
            let edits = finding.fix.iter_mut().flat_map(|fix| &mut fix.edits).map(|edit| &mut edit.file);
            places.chain(edits).for_each(|file| *file = relative(file, root).into());
        }
        for (name, reason) in self.unmodelled.iter() {
            report.unmodelled.add(relative(Path::new(name), root), reason);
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
            failures: Vec::new(),
        }
    }
}

/// What was not checked: files by path and calls by name, each with the reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unmodelled {
    #[serde(rename = "unmodelled")]
    names: BTreeSet<String>,
    #[serde(rename = "unmodelled_reasons")]
    reasons: BTreeMap<String, String>,
}

impl Unmodelled {
    /// Adds an entry. The first reason given for a name stays.
    pub fn add(&mut self, name: impl Into<String>, reason: impl Into<String>) {
        let name = name.into();
        self.reasons.entry(name.clone()).or_insert_with(|| reason.into());
        self.names.insert(name);
    }

    pub fn merge(&mut self, other: &Self) {
        for (name, reason) in other.iter() {
            self.add(name, reason);
        }
    }

    /// The names with their reasons, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.names.iter().map(|name| (name.as_str(), self.reasons.get(name).map_or("", String::as_str)))
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }
}
