//! The edits of `check --fix`.
//!
//! Each finding gets a list of candidates that are safe as far as the source shows, narrowest first. One is kept if,
//! with it in place, the lint no longer has the finding and has no new one, and the program still compiles.

mod definitions;
mod file;
mod hazards;
mod patch;
mod reorder;
mod request;
mod safety;
mod search;
mod site;
mod temporary;
mod uses;
mod wait;

use std::{collections::BTreeMap, ops::Range, path::PathBuf};

use inflight_report::{Finding, Fix, Rule};

use self::{
    file::Files,
    hazards::Hazards,
    patch::Patch,
    search::{Search, Task},
    wait::{Waits, Width},
};
use crate::{
    input::Input,
    observed::{What, indirection},
};

/// What the search for fixes asks its caller.
pub trait Referee: Send {
    /// Whether the program may be linted once more.
    fn allows_a_trial(&mut self) -> bool;

    /// Whether the program compiles with these texts in place of its files.
    fn compiles(&mut self, texts: &BTreeMap<PathBuf, String>) -> bool;
}

/// Compiles nothing, and allows this many trials.
pub struct Uncompiled(pub usize);

impl Referee for Uncompiled {
    fn allows_a_trial(&mut self) -> bool {
        self.0.checked_sub(1).map(|left| self.0 = left).is_some()
    }

    fn compiles(&mut self, _: &BTreeMap<PathBuf, String>) -> bool {
        true
    }
}

/// What the analysis knew when it made a finding. Each list is a call stack, innermost first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clue {
    pub later: Vec<Frame>,
    pub earlier: Vec<Frame>,
    pub allocation: Vec<Frame>,
}

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub file: PathBuf,
    /// The bytes of the call or access. For a drop at the end of a block, its closing brace.
    pub range: Range<usize>,
    pub names: Vec<Name>,
}

/// A variable or field path that is live in a frame, such as `self.compute`.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: String,
    pub what: What,
}

/// A name as source has to spell it, with `r#` before a keyword.
pub(crate) fn spelled(name: &str) -> String {
    let is_keyword = |word: &str| {
        word != "self" && word.starts_with(char::is_lowercase) && syn::parse_str::<syn::Ident>(word).is_err()
    };
    let spell = |part: &str| {
        let word = part.split('[').next().unwrap_or(part);
        if is_keyword(word) { format!("r#{part}") } else { part.to_owned() }
    };
    name.split('.').map(spell).collect::<Vec<_>>().join(".")
}

#[derive(Clone)]
struct Candidate {
    fix: Fix,
    /// The call of the wait that it adds.
    wait: Option<String>,
    /// For a candidate that only adds a wait: its width, and the body of the function that it goes in.
    width: Option<Width>,
    function: Option<(PathBuf, Range<usize>)>,
}

impl Candidate {
    fn new(fix: Fix, wait: Option<String>) -> Self {
        Self { fix, wait, width: None, function: None }
    }
}

/// Every finding of a program, each alone and with its clue, and the files that were read.
pub(crate) type Linted = (Vec<(Finding, Clue)>, Vec<PathBuf>);

/// Gives each of the `wanted` findings its fix, if it has one. `lint` is the whole lint.
pub(crate) fn attach(
    input: &Input,
    wanted: &mut [Finding],
    referee: &mut dyn Referee,
    lint: &dyn Fn(&Input) -> Linted,
) {
    // The rules of two accesses with no order between them come first.
    if wanted.iter().all(|finding| finding.rule > Rule::CrossStreamRace) {
        return;
    }
    let input = &Input { redundant_sync: false, ..input.clone() };
    let (found, paths) = lint(input);
    // The next run of the lint voids syn's spans, so all candidates are made first.
    let files = Files::read(input, &paths);
    let (hazards, original) = (Hazards::new(&files), Patch::new(files.editable_texts()));
    let identities: Vec<_> = wanted.iter().map(|finding| original.identity(finding)).collect();
    let open: Vec<_> = found.iter().map(|(finding, _)| original.identity(finding)).collect();
    let tasks = found.iter().zip(&open).filter(|(_, identity)| identities.contains(identity));
    let tasks: Vec<_> = tasks
        .map(|((finding, clue), identity)| Task {
            identity: identity.clone(),
            clue,
            candidates: candidates(&files, &hazards, finding.rule, clue),
        })
        .collect();

    let lint = &|patch: &Patch| lint(&patch.input(input)).0.into_iter().map(|(finding, _)| finding).collect();
    for (fix, cured) in (Search { tasks: &tasks, original, lint, referee, compiles_each: false }).run(&open) {
        let fixed = wanted.iter_mut().zip(&identities).filter(|(_, identity)| cured.contains(identity));
        fixed.for_each(|(finding, _)| finding.fix = Some(fix.clone()));
    }
}

fn candidates(files: &Files, hazards: &Hazards, rule: Rule, clue: &Clue) -> Vec<Candidate> {
    let waits = Waits::new(hazards, clue);
    let moves = || request::complete_first(files, clue).into_iter().map(|fix| Candidate::new(fix, None)).collect();
    let mut candidates = match rule {
        Rule::TemporaryDeviceBuffer => [temporary::bind(files, &waits, clue), waits.insert(files, clue)].concat(),
        Rule::FreedInFlight => [temporary::keep(files, &waits, clue), moves(), waits.insert(files, clue)].concat(),
        Rule::PendingRequestBuffer => moves(),
        Rule::AsyncInputReuse | Rule::UnsyncedMpiBuffer | Rule::UnsyncedHostAccess | Rule::CrossStreamRace => {
            waits.insert(files, clue)
        }
        _ => Vec::new(),
    };
    let mut seen = std::collections::BTreeSet::new();
    candidates.retain(|candidate| seen.insert(candidate.fix.edits.clone()));
    candidates
}
