//! Joins the one-sided transfers that origins logged with the device work that their targets logged.
//!
//! Each conflict becomes an ordinary race in the target's log, which gets a copy of the origin's call chain.

mod transfers;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use inflight_protocol::{
    Span,
    log::{AccessKind, Buffer, ChainId, Lane, LoggedAccess, LoggedRace, Record, Step, StepKind},
    race::{Agent, rule_for},
    window::{Side, WindowUse},
};
use rustc_hash::FxHashMap;

use crate::logs::Log;

/// A race for a target's log, in which the origin's access still names the origin's chain.
struct Conflict {
    origin: usize,
    transfer: LoggedAccess,
    work: LoggedAccess,
    queued_in_epoch: bool,
    buffer: Buffer,
    guess: Option<String>,
    count: u64,
}

pub(crate) fn join(logs: &mut [Log]) {
    transfers::join(logs);
    for ((target, ..), conflict) in conflicts(logs) {
        let (origin, chain) = (&logs[conflict.origin], conflict.transfer.chain);
        let (rank, frames) = (origin.rank.unwrap_or(0), origin.frames(chain).to_vec());
        let log = &mut logs[target];
        let id = log.adopt_chain(&conflict.transfer.what, frames);
        log.records.push(Arc::new(Record::Count { race: id, count: conflict.count }));
        log.records.push(Arc::new(Record::Race(Box::new(conflict.into_race(id, rank)))));
    }
}

/// By the target's log, the chain of its work, and the origin's log and chain.
fn conflicts(logs: &[Log]) -> BTreeMap<(usize, ChainId, usize, ChainId), Conflict> {
    let uses: Vec<_> = logs.iter().map(latest_uses).collect();
    let all = || uses.iter().enumerate().flat_map(|(index, uses)| uses.values().map(move |&one| (index, one)));
    let mut exposed = FxHashMap::<_, Vec<_>>::default();
    for (index, work) in all().filter(|(_, one)| matches!(one.side, Side::Target { .. })) {
        exposed.entry((&logs[index].job, logs[index].rank, work.window, work.clock)).or_default().push((index, work));
    }
    let mut found = BTreeMap::new();
    for (origin, transfer) in all() {
        let Side::Origin { target, displacement, .. } = transfer.side else { continue };
        let key = (&logs[origin].job, Some(target), transfer.window, transfer.clock);
        for &(target, work) in exposed.get(&key).into_iter().flatten() {
            if let Some(conflict) = Conflict::between(origin, transfer, displacement, work) {
                let count = conflict.count;
                let known = found.entry((target, work.access.chain, origin, transfer.access.chain));
                known.and_modify(|known: &mut Conflict| known.count = known.count.max(count)).or_insert(conflict);
            }
        }
    }
    found
}

fn latest_uses(log: &Log) -> BTreeMap<u32, &WindowUse> {
    let uses = log.records.iter().filter_map(|record| match &**record {
        Record::Window(one) | Record::Unflushed(one) => Some(&**one),
        _ => None,
    });
    uses.map(|one| (one.id, one)).collect()
}

impl Conflict {
    fn between(origin: usize, transfer: &WindowUse, displacement: i64, work: &WindowUse) -> Option<Self> {
        let Side::Target { unit, ref buffer, buffer_at, ref guess, queued_in_epoch } = work.side else { return None };
        let count = transfer.epochs.shared(work.epochs);
        if count == 0 || (transfer.access.mode, work.access.mode) == (AccessKind::Read, AccessKind::Read) {
            return None;
        }
        let shared = overlap(&transfer.bytes, displacement.wrapping_mul(unit), &work.bytes)?;
        let offset = |address: u64| address.wrapping_sub(Span::ORIGIN.wrapping_add_signed(buffer_at));
        let buffer = Buffer { start: offset(shared.start), end: offset(shared.end), ..buffer.clone() };
        let (transfer, work) = (transfer.access.clone(), work.access.clone());
        Some(Self { origin, transfer, work, queued_in_epoch, buffer, guess: guess.clone(), count })
    }

    fn into_race(self, id: u32, origin_rank: u32) -> LoggedRace {
        let (on_stream, from_origin) = ((Agent::Stream, self.work.mode), (Agent::Request, self.transfer.mode));
        let (earlier, later) = if self.queued_in_epoch { (from_origin, on_stream) } else { (on_stream, from_origin) };
        let rule = rule_for(earlier, later, false);
        let transfer = LoggedAccess { chain: id, lane: Lane::Origin(origin_rank), ..self.transfer };
        let (other, access) = if self.queued_in_epoch { (transfer, self.work) } else { (self.work, transfer) };
        LoggedRace {
            id,
            rule,
            timeline: vec![Step::of(&other, StepKind::Earlier), Step::of(&access, StepKind::Later)],
            access,
            other: Some(other),
            buffer: self.buffer,
            guess: self.guess,
            still_running: None,
            secondary: false,
            between_threads: false,
            streams: Vec::new(),
            nearest_sync: None,
        }
    }
}

/// The first shared bytes of `moved`, which lies `offset` further on, and `fixed`.
fn overlap(moved: &[Span], offset: i64, fixed: &[Span]) -> Option<Range<u64>> {
    moved.iter().find_map(|one| fixed.iter().find_map(|&other| one.moved(0, offset as u64).overlap(other)))
}
