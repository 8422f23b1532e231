//! `redundant_sync` from runs: waits that never ordered anything, on any rank or from any caller.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use inflight_protocol::{
    Rule,
    log::{Frame, Record},
};
use inflight_report::{Finding, Observed, Role, Source, text::counted};

use super::{CallSite, frames::Owner, sources::Resolver};
use crate::logs::Log;

#[derive(Default)]
struct Totals {
    calls: u64,
    useless: u64,
    nanos: u64,
    ranks: BTreeSet<u32>,
    rank_counts: BTreeSet<u32>,
}

pub(super) fn redundant<'a>(logs: &'a [Log], resolver: &mut Resolver<'a>) -> Vec<Finding> {
    let mut by_site = BTreeMap::<CallSite, Totals>::new();
    for log in logs {
        let waits = log.records.iter().filter_map(|record| match **record {
            Record::Waits { chain, calls, useless, useless_nanos } => Some((chain, (calls, useless, useless_nanos))),
            _ => None,
        });
        for (chain, (calls, useless, nanos)) in waits.collect::<BTreeMap<_, _>>() {
            if !is_written_by_user(log.frames(chain), resolver) {
                continue;
            }
            let totals = by_site.entry(resolver.chain(log, chain)[0].clone()).or_default();
            totals.calls = totals.calls.saturating_add(calls);
            totals.useless = totals.useless.saturating_add(useless);
            totals.nanos = totals.nanos.saturating_add(nanos);
            totals.ranks.insert(log.number());
            totals.rank_counts.insert(log.size);
        }
    }
    let redundant = by_site.into_iter().filter(|(_, totals)| totals.calls > 0 && totals.useless == totals.calls);
    redundant.map(|(site, totals)| finding(&site, totals)).collect()
}

/// cudarc also waits inside `as_slice`, `new_stream` and destructors, where the user has no wait to remove.
fn is_written_by_user<'a>(frames: &'a [Frame], resolver: &mut Resolver<'a>) -> bool {
    let callee = frames.iter().take_while(|frame| resolver.owner(frame) > Owner::UserWithoutLines).last();
    callee.is_none_or(|callee| ["ynchronize", "wait", "join"].iter().any(|word| callee.function.contains(word)))
}

fn finding(site: &CallSite, totals: Totals) -> Finding {
    let (calls, cost) = (counted(totals.calls, "call"), Duration::from_nanos(totals.nanos));
    let message = format!("this wait ordered nothing in {calls}, which cost {cost:.1?} over all ranks");
    let help = "remove it, unless it is there for timing, for errors, or for a path that this run did not take";
    let place = site.location(Role::Primary, "no access depends on this wait");
    let rank_counts = totals.rank_counts.into_iter().collect();
    Finding {
        ranks: totals.ranks.into_iter().collect(),
        observed: Some(Observed { count: totals.calls, rank_counts, ..Observed::default() }),
        ..Finding::new(Rule::RedundantSync, Source::Runtime, message, help.into(), vec![place])
    }
}
