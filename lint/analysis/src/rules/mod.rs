//! Turns what the runs have gathered into findings.

mod advice;
mod churn;
mod harvest;
mod race;
mod redundant;
mod wording;

use inflight_report::{Finding, Location, Role};

pub use self::{
    churn::{Churn, ChurnReport},
    harvest::Harvest,
    race::{Miss, Race, Side, classify},
    redundant::WaitUse,
};
use crate::{
    Input,
    fix::Clue,
    source::{Sources, Span},
};

/// Every finding of the flow analysis, each with what a fix needs.
pub fn findings(harvest: &Harvest, input: &Input, sources: &Sources) -> Vec<(Finding, Clue)> {
    let races = race::distinct(&harvest.races).map(|race| (wording::finding(race, sources), race.clue(sources)));
    let waits = input.redundant_sync.then(|| redundant::findings(harvest, sources)).into_iter().flatten();
    races
        .chain(churn::findings(&harvest.churns, sources).chain(waits).map(|finding| (finding, Clue::default())))
        .collect()
}

/// The places of the calls that lead to the first span of a chain.
pub fn callers(chain: &[Span], role: Role, label: &str, sources: &Sources) -> Vec<Location> {
    chain.iter().skip(1).map(|span| sources.locate(*span, role, label)).collect()
}
