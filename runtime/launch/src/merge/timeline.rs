//! What a rank did around a race, and the call of the peer that it exchanged the buffer with.

use inflight_protocol::log::{ChainId, Link, LoggedAccess, LoggedRace, Record, StepKind};
use inflight_report::timeline::{Peer, Place, Step, Timeline};

use super::{CallSite, sources::Resolver};
use crate::logs::Log;

pub(super) fn of<'a>(
    logs: &'a [Log],
    log: &'a Log,
    race: &LoggedRace,
    resolver: &mut Resolver<'a>,
) -> Option<Timeline> {
    let earlier = race.other.as_ref().filter(|_| !race.timeline.is_empty())?;
    let callers = shared_callers(&resolver.chain(log, earlier.chain), &resolver.chain(log, race.access.chain));
    let mut place = |log: &'a Log, chain: ChainId| place(&resolver.chain(log, chain), &callers);
    let steps = race.timeline.iter().map(|step| Step {
        lane: step.lane,
        what: step.what.clone(),
        kind: step.kind.clone(),
        place: place(log, step.chain),
    });
    let steps: Vec<Step> = steps.collect();
    let peer =
        [(&race.access, StepKind::Later), (earlier, StepKind::Earlier)].into_iter().find_map(|(access, kind)| {
            let (link, step) = (access.link?, steps.iter().position(|step| step.kind == kind)?);
            let call = matching_call(logs, log, access);
            Some(Peer {
                rank: link.peer?,
                step,
                sends: !link.sends,
                what: call.and_then(|(theirs, chain)| function(theirs, chain)),
                place: call.and_then(|(theirs, chain)| place(theirs, chain)),
            })
        });
    Some(Timeline { rank: log.rank, steps, peer, ..Timeline::default() })
}

/// The outer call sites that lead to both chains, innermost first.
fn shared_callers(a: &[CallSite], b: &[CallSite]) -> Vec<CallSite> {
    let shared = a[1..].iter().rev().zip(b[1..].iter().rev()).take_while(|(a, b)| a == b).count();
    a[a.len() - shared..].to_vec()
}

/// A step's line in the function where the two accesses part ways. Its innermost line is often that of a helper which
/// all steps share.
fn place(chain: &[CallSite], callers: &[CallSite]) -> Option<Place> {
    let site = chain.strip_suffix(callers).and_then(<[CallSite]>::last).unwrap_or(&chain[0]);
    site.address.is_none().then(|| Place { file: site.file.clone(), line: site.line })
}

/// The peer's call that an access exchanged its message with.
///
/// An exact source and tag win over wildcards. Messages do not overtake each other, so among equals it is the call that
/// the peer had most recently begun to use when the access's site sent or received its first.
pub(super) fn matching_call<'a>(logs: &'a [Log], log: &Log, access: &LoggedAccess) -> Option<(&'a Log, ChainId)> {
    let link = access.link?;
    let peer = link.peer?;
    let first = messages(log).find(|&(chain, own, _)| (chain, own) == (access.chain, link)).map_or(0, |found| found.2);
    let theirs = logs.iter().filter(|other| other.rank == Some(peer) && other.job == log.job);
    let answers = |answer: &Link| {
        answer.sends != link.sends
            && answer.peer.is_none_or(|rank| Some(rank) == log.rank)
            && answer.tag.zip(link.tag).is_none_or(|(a, b)| a == b)
    };
    let candidates = theirs.flat_map(|other| messages(other).map(move |message| (other, message)));
    let (other, (chain, ..)) =
        candidates.filter(|(_, (_, answer, _))| answers(answer)).min_by_key(|&(_, (_, answer, number))| {
            (answer.peer.is_none(), answer.tag.is_none(), number > first, number.abs_diff(first))
        })?;
    Some((other, chain))
}

fn messages(log: &Log) -> impl Iterator<Item = (ChainId, Link, u64)> {
    log.records.iter().filter_map(|record| match **record {
        Record::Message { chain, link, number } => Some((chain, link, number)),
        _ => None,
    })
}

fn function(log: &Log, chain: ChainId) -> Option<String> {
    if let Record::Chain { call, .. } = &**log.chains.get(&chain)? { Some(call.clone()) } else { None }
}
