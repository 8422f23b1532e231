//! Silencing a rule in the source: `// inflight: allow(RULE)` and `#[inflight::allow(RULE)]`.
//!
//! An allow silences a finding if it covers either access, or a call site that leads to one. The findings of the lint
//! and of a run go through the same filter.

mod scan;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

pub use scan::scan;

use crate::{Finding, Location, Role, Rule, Source, catalogue::rule_named, source::read_text};

/// One comment or attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allow {
    pub place: Location,
    /// The lines that it covers, in the same file.
    pub lines: RangeInclusive<u32>,
    /// The rule names as written.
    pub rules: Vec<String>,
    /// Whether it stands in code that only some builds have, where it may be needed though this build does not use it.
    pub conditional: bool,
    /// Whether it is the `expect` of an `#[inflight::test]`: the race is meant, but the test itself must see it.
    pub expects: bool,
}

impl Allow {
    pub fn new(place: Location, lines: RangeInclusive<u32>, rules: Vec<String>) -> Self {
        Self { place, lines, rules, conditional: false, expects: false }
    }

    fn names(&self, rule: Rule) -> bool {
        self.rules.iter().any(|name| rule_named(name) == Ok(rule))
    }

    fn covers(&self, place: &Location) -> bool {
        match place.role {
            Role::Primary | Role::Other => place.line <= *self.lines.end() && self.lines.start() <= place.lines().end(),
            // A call site's text can hold a whole closure, so only its first line counts.
            Role::PrimaryCaller | Role::OtherCaller => self.lines.contains(&place.line),
            Role::Related | Role::Peer => false,
        }
    }
}

/// The allows of a set of files, and which of them have silenced something.
#[derive(Debug, Default)]
pub struct Allows {
    files: BTreeMap<PathBuf, Vec<Allow>>,
    used: BTreeSet<(Location, Rule)>,
    keeps_expected: bool,
}

impl Allows {
    /// Reads the allows of a file, unless that has been done. A missing file has none.
    pub fn read(&mut self, path: &Path) -> &mut Vec<Allow> {
        let read = || read_text(path).map(|text| scan(path, text)).unwrap_or_default();
        self.files.entry(path.to_owned()).or_insert_with(read)
    }

    /// Adds an attribute that a parser found, which may be spelled in a way that [`scan`] does not know.
    pub fn add(&mut self, allow: Allow) {
        let known = self.read(&allow.place.file);
        if !known.iter().any(|other| other.place.lines().contains(&allow.place.line)) {
            known.push(allow);
        }
    }

    /// Drops the findings that are allowed.
    pub fn apply(&mut self, findings: &mut Vec<Finding>) {
        crate::silence(findings, |finding| self.silences(finding));
    }

    fn silences(&mut self, finding: &Finding) -> bool {
        let mut uses = Vec::new();
        for place in &finding.locations {
            let keeps_expected = self.keeps_expected;
            let allows = self.read(&place.file).iter().filter(|allow| !(allow.expects && keeps_expected));
            let fitting = allows.filter(|allow| allow.names(finding.rule) && allow.covers(place));
            uses.extend(fitting.map(|allow| (allow.place.clone(), finding.rule)));
        }
        let silenced = !uses.is_empty();
        self.used.extend(uses);
        silenced
    }

    /// An `unused_allow` finding for each allow that names no rule, and for each that has silenced nothing although
    /// its rule was `looked_for` in its file.
    pub fn unused(&self, looked_for: impl Fn(&Path, Rule) -> bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for allow in self.files.values().flatten() {
            let mut report = |message: String, help: &str| {
                let place = Location { label: "silences nothing".into(), role: Role::Primary, ..allow.place.clone() };
                findings.push(Finding::new(Rule::UnusedAllow, Source::Static, message, help.into(), vec![place]));
            };
            if allow.rules.is_empty() {
                report("this `allow` names no rule".into(), "write `// inflight: allow(RULE) reason`");
            }
            let may_be_idle = allow.conditional || allow.names(Rule::UnusedAllow);
            for name in &allow.rules {
                match rule_named(name) {
                    Err(unknown) => report(unknown.to_string(), "`cargo inflight --list` shows the rules"),
                    Ok(rule) if may_be_idle || self.used.contains(&(allow.place.clone(), rule)) => {}
                    Ok(rule) if looked_for(&allow.place.file, rule) => report(
                        format!("`allow({rule})` silences nothing"),
                        "remove it; if it is there for a finding that only a run shows, add `unused_allow` to its list",
                    ),
                    Ok(_) => {}
                }
            }
        }
        findings
    }
}

/// Drops the findings that an allow in their own files covers, for a test harness: those that a test expects stay.
pub fn apply_in_place(findings: &mut Vec<Finding>) {
    Allows { keeps_expected: true, ..Allows::default() }.apply(findings);
}
