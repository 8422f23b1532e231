//! The findings that a team has accepted for now, so that only new ones fail.
//!
//! An entry holds the code of a finding's two chains of call sites and no line numbers, so it survives moved lines and
//! new formatting. It hides one finding: a copy of the same code is a new finding.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{
    Finding, Location, Rule, Source,
    lexer::clause_around,
    silence,
    source::{SourceCache, SourceFile},
    text::relative,
};

/// The version of the file format.
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a baseline file")]
    Malformed(#[from] serde_json::Error),
    #[error("it has version {0}, and this release reads version {VERSION}")]
    Version(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    findings: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    primary: Vec<Site>,
    other: Vec<Site>,
    rule: Rule,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Site {
    file: String,
    code: String,
}

impl Baseline {
    /// A baseline that accepts `findings` and those that are folded into them. It stores paths relative to `root`.
    pub fn of(findings: &[Finding], root: &Path) -> Self {
        let mut sources = SourceCache::new(root);
        let all = findings.iter().cloned().flat_map(Finding::unfold);
        let mut entries: Vec<Entry> = all.map(|finding| Entry::of(&finding, root, &mut sources)).collect();
        entries.sort();
        Self { version: VERSION, findings: entries }
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let value: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        match value["version"].as_u64() {
            Some(version) if version != u64::from(VERSION) => Err(Error::Version(version)),
            _ => Ok(serde_json::from_value(value)?),
        }
    }

    pub fn to_json(&self) -> String {
        crate::render::pretty(self)
    }

    /// Drops the accepted findings, and returns how many that were.
    pub fn apply(&self, findings: &mut Vec<Finding>, root: &Path) -> usize {
        let mut sources = SourceCache::new(root);
        let groups =
            findings.iter().enumerate().flat_map(|(at, it)| it.clone().unfold().into_iter().map(move |it| (at, it)));
        let members: Vec<_> =
            groups.map(|(group, it)| (group, it.source, Entry::of(&it, root, &mut sources))).collect();
        let mut unspent: Vec<&Entry> = self.findings.iter().collect();
        let mut spend = |fits: &dyn Fn(&Entry) -> bool| {
            unspent.iter().position(|known| fits(known)).map(|index| unspent.swap_remove(index)).is_some()
        };
        let mut accepted: Vec<_> = members.iter().map(|(.., entry)| spend(&|known| known == entry)).collect();
        for (at, (group, source, entry)) in members.iter().enumerate() {
            let mut siblings =
                members.iter().zip(&accepted).filter(|(other, is_accepted)| other.0 == *group && **is_accepted);
            accepted[at] = accepted[at]
                || match source {
                    Source::Runtime => self.findings.iter().any(|known| known.predicts(entry)),
                    _ => {
                        siblings.any(|(other, _)| other.2.repeats(entry))
                            || spend(&|known| known.core() == entry.core())
                    }
                };
        }
        let mut accepted = accepted.into_iter();
        silence(findings, |_| accepted.next() == Some(true))
    }
}

impl Entry {
    fn of(finding: &Finding, root: &Path, sources: &mut SourceCache) -> Self {
        let mut site = |place: &Location| {
            let code = sources.get(&place.file).and_then(|file| statement_at(&file, place));
            Site { file: relative(&place.file, root), code: code.unwrap_or_else(|| format!("line {}", place.line)) }
        };
        let [primary, other] =
            [finding.primary_chain(), finding.other_chain()].map(|chain| chain.into_iter().map(&mut site).collect());
        Self { primary, other, rule: finding.rule }
    }

    /// Without the callers that both accesses share, which only say where the lint came in.
    fn core(&self) -> (Rule, &[Site], &[Site]) {
        let [primary, other] = [&self.primary, &self.other].map(|chain| chain.iter().skip(1).rev());
        let shared = primary.zip(other).take_while(|(a, b)| a == b).count();
        (self.rule, &self.primary[..self.primary.len() - shared], &self.other[..self.other.len() - shared])
    }

    /// Whether another race that lacks the same wait is this one again: the same statement meets the same work.
    fn repeats(&self, other: &Self) -> bool {
        let ((rule, later, earlier), (other_rule, other_later, other_earlier)) = (self.core(), other.core());
        (rule, later.first(), earlier) == (other_rule, other_later.first(), other_earlier)
    }

    /// Whether a run's finding is this one. A run sees call sites further out than the lint needs.
    fn predicts(&self, run: &Self) -> bool {
        let within = |known: &[Site], seen: &[Site]| known.first() == seen.first() && seen.starts_with(known);
        self.rule == run.rule
            && (within(&self.primary, &run.primary) && within(&self.other, &run.other)
                || within(&self.primary, &run.other) && within(&self.other, &run.primary))
    }
}

/// The statement in which a place starts, since lint and run may name different lines of one call. It is written on
/// one line, without comments and without what a formatter adds when it breaks lines.
fn statement_at(file: &SourceFile, place: &Location) -> Option<String> {
    let span = file.span(&Location { end: None, ..place.clone() })?;
    let clause = clause_around(file.text(), file.code(), &span);
    let [first, last] = clause.map_or([place.line; 2], |ends| ends.map(|offset| file.position(offset).0));
    let lines = first..=last;
    let code = lines.filter_map(|line| file.line(line)).filter_map(|line| line.split("//").next());
    let spaced = code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    let breaks = [(" .", "."), ("( ", "("), ("[ ", "["), (", )", ")"), (", ]", "]"), (" )", ")"), (" ]", "]")];
    let code = breaks.iter().fold(spaced, |code, (broken, whole)| code.replace(broken, whole));
    // The place of an `allow` is a comment.
    if code.is_empty() { file.line(place.line).map(|line| line.trim().to_owned()) } else { Some(code) }
}
