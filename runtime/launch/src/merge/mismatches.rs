//! Turns MPI calls that do not match into findings: one for each set of source lines.

use std::collections::{BTreeMap, BTreeSet};

use inflight_protocol::log::{Mismatch, Party, Record};
use inflight_report::{Finding, Level, Location, Role, Source, text};

use super::{CallSite, sources::Resolver};
use crate::logs::Log;

/// The rank of a party that `log` tells of, and the call sites that lead to its call.
fn place<'a>(logs: &'a [Log], log: &'a Log, party: &Party, resolver: &mut Resolver<'a>) -> (u32, Vec<CallSite>) {
    let is_its =
        |other: &&Log| other.job == log.job && other.rank == party.rank && other.chains.contains_key(&party.chain);
    let own = party.rank.and_then(|_| logs.iter().find(is_its)).unwrap_or(log);
    (party.rank.unwrap_or(log.number()), resolver.chain(own, party.chain).to_vec())
}

pub(super) fn findings<'a>(logs: &'a [Log], resolver: &mut Resolver<'a>) -> Vec<Finding> {
    let mut found = BTreeMap::<_, Finding>::new();
    for (log, record) in crate::logs::records(logs) {
        let Record::Mismatch(mismatch) = record else { continue };
        let (ranks, chains): (Vec<_>, Vec<_>) =
            mismatch.parties.iter().map(|it| place(logs, log, it, resolver)).unzip();
        if !chains.is_empty() {
            let key = (mismatch.rule, mismatch.doubt.is_some(), chains.iter().cloned().collect::<BTreeSet<_>>());
            let finding = found.entry(key).or_insert_with(|| finding(mismatch, &chains));
            finding.ranks.extend(ranks);
            finding.ranks.sort_unstable();
            finding.ranks.dedup();
        }
    }
    found.into_values().collect()
}

fn finding(mismatch: &Mismatch, chains: &[Vec<CallSite>]) -> Finding {
    let mut locations: Vec<Location> = Vec::new();
    for (index, (party, chain)) in mismatch.parties.iter().zip(chains).enumerate() {
        let [role, caller] = match index {
            0 => [Role::Primary, Role::PrimaryCaller],
            1 => [Role::Other, Role::OtherCaller],
            _ => [Role::Related; 2],
        };
        locations.push(chain[0].location(role, &party.label));
        locations
            .extend(chain[1..].iter().filter(|_| index < 2).map(|site| site.location(caller, "reached from here")));
    }
    locations.sort_by_key(|place| place.role);
    let Mismatch { rule, message, help, doubt, .. } = mismatch.clone();
    let mut finding = Finding::new(rule, Source::Runtime, message, help, locations);
    if let Some(doubt) = doubt {
        finding.level = finding.level.min(Level::Warn);
        finding.notes.push(doubt);
    }
    finding
}

/// Where the ranks of stopped jobs stood, with one line for all that stood in one place.
pub(super) fn stands<'a>(logs: &'a [Log], resolver: &mut Resolver<'a>) -> Vec<String> {
    let mut places = BTreeMap::<_, BTreeSet<u32>>::new();
    for (log, record) in crate::logs::records(logs) {
        let Record::Stands { parties } = record else { continue };
        for party in parties {
            let (rank, chain) = place(logs, log, party, resolver);
            places.entry((chain[0].clone(), &party.label)).or_default().insert(rank);
        }
    }
    let line = |((site, what), ranks): ((CallSite, &String), BTreeSet<u32>)| {
        let ranks = text::ranks(&ranks.into_iter().collect::<Vec<_>>());
        format!("when the run was stopped, {ranks} {what} at {}:{}", site.file.display(), site.line)
    };
    places.into_iter().map(line).collect()
}
