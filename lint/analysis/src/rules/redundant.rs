//! `redundant_sync`: a wait that orders nothing whenever it is reached, or more than it needs to.

use inflight_report::{Finding, Role, Rule, Source};

use rustc_hash::FxHashMap;

use crate::{
    observed::{Observed, WaitUse},
    source::Sources,
};

pub fn findings(observed: &[&Observed], sources: &Sources) -> impl Iterator<Item = Finding> {
    let mut waits = FxHashMap::default();
    for (span, usage) in observed.iter().flat_map(|observed| &observed.waits) {
        waits.entry(span).and_modify(|known: &mut WaitUse| *known = (*usage).max(*known)).or_insert(*usage);
    }
    waits.into_iter().filter_map(|(span, usage)| {
        let (message, label, help) = match usage {
            WaitUse::Needed => return None,
            WaitUse::Idle => {
                ("this wait orders nothing", "the host has already waited for all of this work", "remove the wait")
            }
            WaitUse::TooWide => (
                "this waits for the whole context",
                "only one stream has work in flight here",
                "synchronize that stream",
            ),
        };
        let places = vec![sources.locate(*span, Role::Primary, label)];
        Some(Finding::new(Rule::RedundantSync, Source::Static, message.to_owned(), help.to_owned(), places))
    })
}
