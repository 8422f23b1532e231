//! Turns what the analyses have observed into findings.

mod advice;
mod churn;
mod race;
mod redundant;
mod unwritten;
mod wording;

use inflight_report::{Finding, Location, Role};

use crate::{
    fix::Clue,
    input::Input,
    observed::{Observed, PredictedRace},
    source::{Sources, Span},
};

/// Every finding of the flow analysis, each with what a fix needs.
pub fn findings(
    races: &[&PredictedRace],
    observed: &[&Observed],
    input: &Input,
    sources: &Sources,
) -> Vec<(Finding, Clue)> {
    let churns: Vec<_> = observed.iter().flat_map(|observed| &observed.churns).collect();
    let waits = input.redundant_sync.then(|| redundant::findings(observed, sources)).into_iter().flatten();
    let others = churn::findings(&churns, sources).chain(unwritten::findings(observed, sources)).chain(waits);
    let others = others.map(|finding| (finding, Clue::default()));
    race::findings(races, sources).into_iter().chain(others).collect()
}

/// The places of the calls that lead to the first span of a chain.
pub fn callers(chain: &[Span], role: Role, label: &str, sources: &Sources) -> Vec<Location> {
    chain.iter().skip(1).map(|span| sources.locate(*span, role, label)).collect()
}
