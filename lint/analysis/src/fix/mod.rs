//! The edits of `check --fix`.
//!
//! Each finding gets a list of candidates, narrowest first. The program is linted again with a candidate in place,
//! and the first one that removes the finding and adds no other is kept.

mod file;
mod patch;
mod request;
mod safety;
mod site;
mod temporary;
mod wait;

use std::path::PathBuf;

use inflight_report::{Edit, Finding, Fix, Rule};

use self::file::Files;
use self::patch::Patch;
use crate::Input;

const MOST_CANDIDATES: usize = 12;
/// How often one run may lint again. The findings that are left get their fixes from the next run.
const MOST_TRIALS: usize = 100;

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
    pub range: std::ops::Range<usize>,
    pub names: Vec<Name>,
}

/// A variable or field path that is live in a frame, such as `self.compute`.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: String,
    pub what: What,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum What {
    /// The `CudaStream` of the earlier access.
    EarlierStream,
    /// The same as a `CUstream`.
    RawEarlierStream,
    LaterStream,
    /// A `CudaEvent` that was recorded behind the earlier access.
    Event,
    /// A `CudaContext`, or the `CudaDevice` of older releases.
    Context,
    /// The `CudaSlice` that both accesses touch.
    Buffer,
}

/// Ranks the names of one value, the plainest lowest: by their number of fields, and then `self` before other owners.
pub(crate) fn indirection(name: &str) -> (usize, bool) {
    (name.matches(['.', '[']).count(), !name.starts_with("self."))
}

/// Gives each finding its fix, if it has one. `clues` are by the findings' positions, and `lint` is the whole lint.
pub(crate) fn attach(input: &Input, findings: &mut [Finding], clues: &[Clue], lint: &dyn Fn(&Input) -> Vec<Finding>) {
    let mut files = Files::new(input);
    let proposals: Vec<_> =
        findings.iter().zip(clues).map(|(finding, clue)| candidates(&mut files, finding, clue)).collect();
    let mut patch = Patch::new(files.into_texts());
    let identities: Vec<_> = findings.iter().map(|finding| patch.identity(finding)).collect();
    let races = findings.iter().zip(&identities).filter(|(finding, _)| finding.rule != Rule::RedundantSync);
    let mut open: Vec<_> = races.map(|(_, identity)| identity.clone()).collect();
    let mut trials = 0..MOST_TRIALS;
    for (index, proposal) in proposals.into_iter().enumerate() {
        let mut attempts = proposal.into_iter().take(MOST_CANDIDATES).filter(|_| open.contains(&identities[index]));
        let accepted = attempts.find_map(|fix| {
            let trial = patch.with(&fix.edits).filter(|_| trials.next().is_some())?;
            let left: Vec<_> = lint(&trial.input(input)).iter().map(|finding| trial.identity(finding)).collect();
            let is_cure = !left.contains(&identities[index]) && left.iter().all(|identity| open.contains(identity));
            is_cure.then_some((fix, trial, left))
        });
        let Some((fix, trial, left)) = accepted else { continue };
        // One wait often cures several findings.
        for (finding, identity) in findings.iter_mut().zip(&identities) {
            if open.contains(identity) && !left.contains(identity) {
                finding.fix = Some(fix.clone());
            }
        }
        (patch, open) = (trial, left);
    }
}

fn candidates(files: &mut Files, finding: &Finding, clue: &Clue) -> Vec<Fix> {
    files.load(clue.later.iter().chain(&clue.earlier).chain(&clue.allocation));
    let mut fixes = match finding.rule {
        Rule::TemporaryDeviceBuffer => [temporary::bind(files, clue), wait::insert(files, clue)].concat(),
        Rule::FreedInFlight => {
            [temporary::keep(files, clue), request::complete_first(files, clue), wait::insert(files, clue)].concat()
        }
        Rule::PendingRequestBuffer => request::complete_first(files, clue),
        Rule::AsyncInputReuse | Rule::UnsyncedMpiBuffer | Rule::UnsyncedHostAccess | Rule::CrossStreamRace => {
            wait::insert(files, clue)
        }
        _ => Vec::new(),
    };
    let mut seen: Vec<Vec<Edit>> = Vec::new();
    fixes.retain(|fix| {
        let is_new = !seen.contains(&fix.edits);
        seen.push(fix.edits.clone());
        is_new
    });
    fixes
}
