//! One-sided transfers that conflict with each other: nothing orders those to one target within an active epoch, those
//! of one origin between two flushes, or those of origins that share a lock and have not heard from each other.

use std::{collections::BTreeMap, sync::Arc};

use inflight_protocol::{
    Rule, Span,
    log::{AccessKind, Buffer, Lane, LoggedAccess, LoggedRace, Record, Step, StepKind},
    window::{Clock, Side, WindowUse},
};

use super::{latest_uses, overlap};
use crate::logs::Log;

/// A transfer is compared with no more than so many that start behind it in the window.
const MOST_COMPARED: usize = 256;

struct Transfer<'a> {
    log: usize,
    one: &'a WindowUse,
    /// From the window's start.
    offset: i64,
}

impl Transfer<'_> {
    fn edge(&self, of: fn(Span) -> u64) -> impl Iterator<Item = u64> {
        self.one.bytes.iter().map(move |&span| of(span).wrapping_add_signed(self.offset))
    }

    fn is_atomic(&self) -> bool {
        ["ccumulate", "Fetch_and_op", "Compare_and_swap"].iter().any(|part| self.one.access.what.contains(part))
    }

    /// The race for this one's log, and how often it happened. Its other access has the other's chain.
    fn race_with(&self, other: &Self) -> Option<(LoggedRace, u64)> {
        let (access, theirs) = (self.one.access.clone(), other.one.access.clone());
        let count = self.one.epochs.shared(other.one.epochs);
        let are_reads = (access.mode, theirs.mode) == (AccessKind::Read, AccessKind::Read);
        let may_be_flushed = self.one.clock == Clock::Barrier && self.log == other.log;
        if count == 0 || are_reads || may_be_flushed || self.is_atomic() && other.is_atomic() {
            return None;
        }
        let shared = overlap(&self.one.bytes, self.offset.wrapping_sub(other.offset), &other.one.bytes)?;
        let [start, end] =
            [shared.start, shared.end].map(|at| at.wrapping_sub(Span::ORIGIN).wrapping_add_signed(other.offset));
        let race = LoggedRace {
            id: 0,
            rule: Rule::PendingRequestBuffer,
            access,
            other: Some(theirs),
            buffer: Buffer { kind: "window".into(), start, end, ..Buffer::default() },
            guess: None,
            still_running: None,
            secondary: false,
            between_threads: false,
            streams: Vec::new(),
            nearest_sync: None,
            timeline: Vec::new(),
        };
        Some((race, count))
    }
}

pub(super) fn join(logs: &mut [Log]) {
    let mut crowded = Vec::new();
    for ((own, _, other, chain), (mut race, count)) in races(logs, &mut crowded) {
        let Some(theirs) = race.other else { continue };
        let (frames, lane) = (logs[other].frames(chain).to_vec(), Lane::Origin(logs[other].rank.unwrap_or(0)));
        let id = logs[own].adopt_chain(&theirs.what, frames);
        let theirs = LoggedAccess { chain: id, lane, ..theirs };
        race.timeline = vec![Step::of(&theirs, StepKind::Earlier), Step::of(&race.access, StepKind::Later)];
        (race.id, race.other) = (id, Some(theirs));
        logs[own].records.extend([Record::Count { race: id, count }, Record::Race(race.into())].map(Arc::new));
    }
    crowded.into_iter().for_each(|log| logs[log].bounds.loose_transfers += 1);
}

/// By the log and the chain of each of the two. `crowded` gets the log of each transfer that meets too many.
fn races(logs: &[Log], crowded: &mut Vec<usize>) -> BTreeMap<(usize, u32, usize, u32), (LoggedRace, u64)> {
    let mut units = BTreeMap::new();
    for (log, record) in logs.iter().flat_map(|log| log.records.iter().map(move |record| (log, record))) {
        if let Record::WindowUnit { window, unit } = **record {
            units.insert((&log.job, log.rank, window), unit);
        }
    }
    let mut groups = BTreeMap::<_, Vec<Transfer>>::new();
    for (log, one) in
        logs.iter().enumerate().flat_map(|(at, log)| latest_uses(log).into_values().map(move |it| (at, it)))
    {
        let Side::Origin { target, displacement, is_unguarded } = one.side else { continue };
        let window = (&logs[log].job, Some(target), one.window);
        if let Some(unit) = units.get(&window).filter(|_| one.clock != Clock::Barrier || is_unguarded) {
            let offset = displacement.wrapping_mul(*unit);
            groups.entry((window, one.clock)).or_default().push(Transfer { log, one, offset });
        }
    }
    let place = |transfer: &Transfer| (logs[transfer.log].rank, transfer.one.id);
    let mut found = BTreeMap::new();
    for mut group in groups.into_values() {
        group.sort_by_cached_key(|transfer| transfer.edge(Span::start).min());
        for (index, first) in group.iter().enumerate() {
            let end = first.edge(Span::end).max();
            let mut near = group[index + 1..].iter().take_while(|it| it.edge(Span::start).min() < end);
            for second in near.by_ref().take(MOST_COMPARED) {
                let [earlier, later] = if place(first) < place(second) { [first, second] } else { [second, first] };
                let key = (later.log, later.one.access.chain, earlier.log, earlier.one.access.chain);
                if !found.contains_key(&key) {
                    found.extend(later.race_with(earlier).map(|race| (key, race)));
                }
            }
            crowded.extend(near.next().map(|_| first.log));
        }
    }
    found
}
