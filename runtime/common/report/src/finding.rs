//! One bug, as the lint predicts it or a run shows it.

use std::{ops::RangeInclusive, path::PathBuf};

use inflight_protocol::Rule;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    pub level: Level,
    pub message: String,
    /// The narrowest fix, in words.
    pub help: String,
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(default)]
    pub ranks: Vec<u32>,
    #[serde(default)]
    pub runs: Vec<RunVerdict>,
    /// The primary place, the other access, the user's call sites that lead to them, then related places.
    pub locations: Vec<Location>,
    /// The buffer's name in the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// Further facts, such as why the nearest sync does not count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
    /// Further findings with the same cause, which this one stands for. They come out when it is [silenced](silence).
    #[serde(skip)]
    pub folded: Vec<Finding>,
}

/// Drops the findings for which `is_silenced` holds, and returns how many of them would have been shown. A finding is
/// silenced alone: the next of those that are folded into it takes its place.
pub fn silence(findings: &mut Vec<Finding>, mut is_silenced: impl FnMut(&mut Finding) -> bool) -> usize {
    let mut silenced = 0;
    for finding in std::mem::take(findings) {
        let mut left = Vec::new();
        for (index, mut member) in finding.unfold().into_iter().enumerate() {
            if is_silenced(&mut member) {
                silenced += usize::from(index == 0);
            } else {
                left.push(member);
            }
        }
        findings.extend(Finding::fold(left));
    }
    silenced
}

impl Finding {
    /// A finding at its rule's default level.
    pub fn new(rule: Rule, source: Source, message: String, help: String, locations: Vec<Location>) -> Self {
        Self {
            rule,
            level: Level::default_for(rule),
            message,
            help,
            source,
            verdict: None,
            ranks: Vec::new(),
            runs: Vec::new(),
            locations,
            buffer: None,
            notes: Vec::new(),
            observed: None,
            fix: None,
            folded: Vec::new(),
        }
    }

    /// The first of a group, standing for the others.
    pub fn fold(group: Vec<Self>) -> Option<Self> {
        let mut members = group.into_iter();
        let mut first = members.next()?;
        first.folded.extend(members);
        Some(first)
    }

    /// This finding, then all that it stands for.
    pub fn unfold(mut self) -> Vec<Self> {
        let folded = std::mem::take(&mut self.folded);
        [self].into_iter().chain(folded.into_iter().flat_map(Self::unfold)).collect()
    }

    /// The later access, then the call sites that lead to it.
    pub fn primary_chain(&self) -> Vec<&Location> {
        self.with_roles([Role::Primary, Role::PrimaryCaller])
    }

    /// The earlier access, then the call sites that lead to it. Empty for a fault with one access.
    pub fn other_chain(&self) -> Vec<&Location> {
        self.with_roles([Role::Other, Role::OtherCaller])
    }

    /// What makes two findings the same: the rule and the two chains of call sites.
    pub fn identity(&self) -> impl Eq + use<> {
        let chains = self.locations.iter().filter(|place| place.role < Role::Related);
        (self.rule, chains.map(|place| (place.role, place.file.clone(), place.line)).collect::<Vec<_>>())
    }

    /// Adds what other ranks or callers saw of the same finding.
    pub fn absorb(&mut self, other: &Self) {
        self.level = self.level.max(other.level);
        self.ranks.extend(&other.ranks);
        self.ranks.sort_unstable();
        self.ranks.dedup();
        if let (Some(ours), Some(theirs)) = (&mut self.observed, &other.observed) {
            ours.count = ours.count.saturating_add(theirs.count);
            ours.rank_counts.extend(&theirs.rank_counts);
            ours.rank_counts.sort_unstable();
            ours.rank_counts.dedup();
            ours.still_running = ours.still_running.max(theirs.still_running);
        }
    }

    fn with_roles(&self, roles: [Role; 2]) -> Vec<&Location> {
        roles.iter().flat_map(|role| self.locations.iter().filter(move |place| place.role == *role)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Allow,
    Warn,
    Deny,
}

impl Level {
    pub const fn default_for(rule: Rule) -> Self {
        match rule {
            Rule::RedundantSync => Self::Allow,
            Rule::UninitializedRead | Rule::PinnedBufferChurn | Rule::UnusedAllow => Self::Warn,
            _ => Self::Deny,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Warn => "warn",
            Self::Deny => "deny",
        }
    }

    /// What a compiler calls a diagnostic of this level.
    pub const fn severity(self) -> &'static str {
        match self {
            Self::Allow => "note",
            Self::Warn => "warning",
            Self::Deny => "error",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Static,
    Runtime,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The lint warned and a run had the race.
    Confirmed,
    /// Both places ran, in order.
    NotReproduced,
    NotReached,
    RuntimeOnly,
}

impl Verdict {
    /// The verdict as a sentence has it.
    pub const fn words(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::NotReproduced => "not reproduced",
            Self::NotReached => "not reached",
            Self::RuntimeOnly => "found by the run alone",
        }
    }
}

/// A finding's verdict at one rank count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunVerdict {
    pub n: u32,
    pub verdict: Verdict,
}

/// A place in a file. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
    /// The line and column just past the marked text, where they are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<(u32, u32)>,
    pub label: String,
    #[serde(default)]
    pub role: Role,
}

impl Location {
    /// The lines that the marked text lies on.
    pub fn lines(&self) -> RangeInclusive<u32> {
        self.line..=self.end.map_or(self.line, |(line, _)| line.max(self.line))
    }
}

/// What a location is to its finding. Callers are listed innermost first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The later access.
    Primary,
    /// The earlier access, which is still in flight.
    Other,
    PrimaryCaller,
    OtherCaller,
    /// The allocation, the nearest sync or the place of the fix.
    #[default]
    Related,
    /// The call of another rank that an MPI call among the accesses is matched with.
    Peer,
}

/// What a run adds to a finding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// How often it happened, over all ranks.
    pub count: u64,
    /// The sizes of the runs in which it happened.
    pub rank_counts: Vec<u32>,
    pub streams: Vec<String>,
    /// The conflicting bytes, as offsets into the allocation.
    pub bytes: (u64, u64),
    /// Whether an event query found the earlier work still running.
    pub still_running: Option<bool>,
    /// What one of the ranks did around it, which only the HTML page shows.
    #[serde(skip)]
    pub timeline: Option<crate::timeline::Timeline>,
}

/// A change to the source that removes a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fix {
    pub title: String,
    pub edits: Vec<Edit>,
}

/// Replaces the bytes `start..end` of a file as it is on disk.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Edit {
    pub file: PathBuf,
    pub start: usize,
    pub end: usize,
    pub text: String,
}
