//! Tries the candidates, and keeps the fewest and narrowest that remove the findings and still compile.

use std::ops::Range;

use inflight_report::{Edit, Finding, Fix};

use super::{
    Candidate, Clue, Referee,
    file::covers,
    patch::{Identity, Patch},
    safety::EXPECT,
};

/// How often one finding may make the lint run again.
const MOST_TRIALS: usize = 24;

/// A finding that is to be fixed.
pub(super) struct Task<'a> {
    pub identity: Identity,
    pub clue: &'a Clue,
    pub candidates: Vec<Candidate>,
}

/// A candidate that has passed, and the findings that it removed.
struct Accepted {
    candidate: Candidate,
    cured: Vec<Identity>,
}

pub(super) struct Search<'a> {
    pub tasks: &'a [Task<'a>],
    /// Without any edit.
    pub original: Patch,
    pub lint: &'a dyn Fn(&Patch) -> Vec<Finding>,
    pub referee: &'a mut dyn Referee,
    /// Whether each candidate is compiled before it is accepted.
    pub compiles_each: bool,
}

impl Search<'_> {
    /// Each fix with the findings that it removes. `open` has all findings of the program, also those without a task.
    pub fn run(&mut self, open: &[Identity]) -> Vec<(Fix, Vec<Identity>)> {
        // A build is slow and most edits compile, so they are first compiled all at once.
        let mut accepted = self.choose(open.to_vec());
        let whole = self.patch(accepted.iter(), &[]);
        if !whole.is_some_and(|patch| self.referee.compiles(&patch.changed_texts())) {
            self.compiles_each = true;
            accepted = self.choose(open.to_vec());
        }
        accepted.into_iter().map(|it| (it.candidate.fix, it.cured)).collect()
    }

    fn choose(&mut self, mut open: Vec<Identity>) -> Vec<Accepted> {
        let mut accepted = Vec::new();
        for task in self.tasks {
            if open.contains(&task.identity)
                && let Some(best) = self.best(task, &accepted, &open)
            {
                open.retain(|identity| !best.cured.contains(identity));
                accepted.push(best);
            }
        }
        self.drop_superseded(&mut accepted, &open);
        accepted
    }

    /// The first candidate that passes, unless one that is no wider also removes other findings.
    fn best(&mut self, task: &Task, accepted: &[Accepted], open: &[Identity]) -> Option<Accepted> {
        let (mut best, mut trials) = (None::<Accepted>, 0..MOST_TRIALS);
        for candidate in &task.candidates {
            if let Some(best) = &best {
                let is_left = |identity: &Identity| open.contains(identity) && !best.cured.contains(identity);
                if candidate.width != best.candidate.width || !self.could_cure(candidate, is_left) {
                    continue;
                }
            }
            let Some(patch) = self.patch(accepted.iter(), &candidate.fix.edits) else { continue };
            if trials.next().is_none() || !self.referee.allows_a_trial() {
                break;
            }
            let Some(cured) = self.cured_by(&patch, open) else { continue };
            let is_better = best.as_ref().is_none_or(|best| cured.len() > best.cured.len());
            if cured.contains(&task.identity)
                && is_better
                && let Some(candidate) = self.compiling(candidate, accepted)
            {
                best = Some(Accepted { candidate, cured });
            }
        }
        best
    }

    /// Whether the later access of a finding that `is_wanted` picks is reached through the candidate's function.
    fn could_cure(&self, candidate: &Candidate, is_wanted: impl Fn(&Identity) -> bool) -> bool {
        let Some((file, body)) = &candidate.function else { return false };
        let is_inside = |other: &std::path::PathBuf, call: &Range<usize>| other == file && covers(body, call);
        let mut frames = self.tasks.iter().filter(|task| is_wanted(&task.identity)).flat_map(|task| &task.clue.later);
        frames.any(|frame| is_inside(&frame.file, &frame.range))
    }

    /// The `open` findings that are gone with a patch. `None` if it adds one.
    fn cured_by(&self, patch: &Patch, open: &[Identity]) -> Option<Vec<Identity>> {
        let left: Vec<_> = (self.lint)(patch).iter().map(|finding| patch.identity(finding)).collect();
        let adds_none = left.iter().all(|identity| open.contains(identity));
        adds_none.then(|| open.iter().filter(|identity| !left.contains(identity)).cloned().collect())
    }

    /// The candidate if it compiles, or else with `expect` in place of its `?`.
    fn compiling(&mut self, candidate: &Candidate, accepted: &[Accepted]) -> Option<Candidate> {
        let mut unwrapping = candidate.clone();
        if let Some(call) = &candidate.wait {
            for edit in &mut unwrapping.fix.edits {
                edit.text = edit.text.replace(&format!("{call}?;"), &format!("{call}{EXPECT};"));
            }
        }
        let fallback = Some(unwrapping).filter(|it| it.fix != candidate.fix);
        [candidate.clone()].into_iter().chain(fallback).find(|variant| {
            let patch = self.patch(accepted.iter(), &variant.fix.edits);
            patch.is_some_and(|patch| self.compiles(&patch))
        })
    }

    /// A wait that was added later may stand before an earlier one, and make it needless.
    fn drop_superseded(&mut self, accepted: &mut Vec<Accepted>, open: &[Identity]) {
        for index in (0..accepted.len()).rev() {
            let is_cured = |identity: &Identity| accepted[index].cured.contains(identity);
            let Some(heir) = (index + 1..accepted.len()).find(|&at| self.could_cure(&accepted[at].candidate, is_cured))
            else {
                continue;
            };
            let others = accepted[..index].iter().chain(&accepted[index + 1..]);
            let Some(patch) = self.patch(others, &[]).filter(|_| self.referee.allows_a_trial()) else { continue };
            if self.cured_by(&patch, open).is_some() && self.compiles(&patch) {
                let cured = accepted.remove(index).cured;
                accepted[heir - 1].cured.extend(cured);
            }
        }
    }

    fn compiles(&mut self, patch: &Patch) -> bool {
        !self.compiles_each || self.referee.compiles(&patch.changed_texts())
    }

    fn patch<'e>(&self, accepted: impl Iterator<Item = &'e Accepted>, more: &'e [Edit]) -> Option<Patch> {
        let mut lists = accepted.map(|it| &it.candidate.fix.edits[..]).chain([more]);
        lists.try_fold(self.original.clone(), |patch, edits| patch.with(edits))
    }
}
