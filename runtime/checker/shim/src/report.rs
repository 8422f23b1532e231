//! Turns the core's races into log records, with an event check of whether the earlier work was really still running.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use inflight_order::{Block, Fault, Mode};
use inflight_protocol::log::{self, Buffer, Record};

use crate::{
    lock,
    state::{Info, Op, State},
};

/// The earlier work is looked at in this many occurrences of a race, or until it is seen running.
const EVENT_CHECKS: u64 = 64;

/// One occurrence of a race, on its way to the log.
pub struct Finding {
    id: u32,
    count: u64,
    /// Set if it is the best description so far.
    race: Option<Box<log::LoggedRace>>,
    pub evidence: Evidence,
}

/// How to tell whether the earlier work was still running.
pub enum Evidence {
    Unknown,
    Running,
    Query(Arc<Op>),
}

impl Finding {
    pub fn race(&mut self) -> Option<&mut log::LoggedRace> {
        self.race.as_deref_mut()
    }
}

impl State {
    /// Takes the core's new races. `amend` adds what the core does not know.
    pub fn collect_findings(&mut self, mut amend: impl FnMut(&mut Finding)) {
        for race in self.order.take_races() {
            race.fault.earlier.iter().chain([&race.fault.later]).for_each(|side| crate::guard::raced(&side.op));
            if race.is_best || race.count <= EVENT_CHECKS || race.count.is_power_of_two() {
                let record = race.is_best.then(|| Box::new(self.describe(race.id, race.secondary, &race.fault)));
                let can_query = |op: &Arc<Op>| op.actor.stream().is_some() && !self.graphs.is_capturing();
                let earlier = race.fault.earlier.filter(|side| side.mode != Mode::Free).map(|side| side.op);
                let evidence = earlier.filter(can_query).map_or(Evidence::Unknown, Evidence::Query);
                let mut finding = Finding { id: race.id, count: race.count, race: record, evidence };
                amend(&mut finding);
                self.findings.push(finding);
            }
        }
    }

    fn describe(&self, id: u32, secondary: bool, fault: &Fault<Info>) -> log::LoggedRace {
        let Fault { rule, later, earlier, block, bytes, guess, between_threads } = fault;
        let start = block.as_ref().map_or(bytes.start, |block| block.range.start);
        let whole = block.as_ref().map_or_else(|| Buffer { kind: "host".into(), ..Buffer::default() }, buffer);
        let unordered = earlier.as_ref().filter(|earlier| earlier.op.number < later.op.number);
        let mut race = log::LoggedRace {
            id,
            streams: Vec::new(),
            rule: *rule,
            access: access(&later.op, later.mode),
            other: earlier.as_ref().map(|earlier| access(&earlier.op, earlier.mode)),
            buffer: Buffer { start: bytes.start.saturating_sub(start), end: bytes.end.saturating_sub(start), ..whole },
            guess: guess.map(Into::into),
            still_running: None,
            secondary,
            between_threads: *between_threads,
            nearest_sync: unordered
                .filter(|earlier| earlier.mode != Mode::Free)
                .and_then(|earlier| self.history.nearest_wait(&earlier.op, &later.op)),
            timeline: match (unordered, earlier) {
                (Some(earlier), _) => self.history.timeline(&earlier.op, &later.op),
                (None, Some(other)) if *between_threads => self.history.timeline(&later.op, &other.op),
                _ => Vec::new(),
            },
        };
        let awaited =
            |step: &log::Step| if let log::StepKind::Wait(lanes) = &step.kind { lanes.clone() } else { Vec::new() };
        let steps = race.timeline.iter().flat_map(|step| awaited(step).into_iter().chain([step.lane]));
        let lanes: BTreeSet<_> =
            steps.chain(race.other.iter().chain([&race.access]).map(|access| access.lane)).collect();
        race.streams = lanes.into_iter().filter_map(|lane| self.queues.creation(lane)).collect();
        race
    }
}

pub fn buffer(block: &Block<Info>) -> Buffer {
    let allocated = Some(block.allocated.data.origin.chain);
    Buffer { name: None, kind: block.memory.name().into(), allocated, size: block.size(), start: 0, end: block.size() }
}

pub fn access(op: &Op, mode: Mode) -> log::LoggedAccess {
    let Info { origin, lane, captured, ref links, .. } = op.data;
    let link = links.iter().find(|link| link.sends == (mode == Mode::Read)).copied();
    let mode = match mode {
        Mode::Read => log::AccessKind::Read,
        Mode::Write | Mode::Atomic => log::AccessKind::Write,
        Mode::Allocate => log::AccessKind::Allocate,
        Mode::Free => log::AccessKind::Free,
    };
    log::LoggedAccess { chain: origin.chain, lane, mode, what: origin.what.into(), link, captured, kernel_place: None }
}

/// Writes what is new. A race is written again only to describe it better; otherwise its count is, as it doubles.
pub fn publish(findings: Vec<Finding>) {
    static WRITTEN: Mutex<BTreeMap<u32, Box<log::LoggedRace>>> = Mutex::new(BTreeMap::new());
    // Every event is asked before any record is written, as resolving symbols gives the device time to finish.
    let answers: Vec<Option<bool>> = findings.iter().map(|finding| finding.evidence.is_running()).collect();
    for (Finding { id, count, race, .. }, running) in findings.into_iter().zip(answers) {
        let mut written = lock(&WRITTEN);
        let before = written.get(&id).and_then(|race| race.still_running);
        if let Some(mut race) = race.or_else(|| written.get(&id).filter(|_| running > before).cloned()) {
            race.still_running = running.max(before);
            written.insert(id, race.clone());
            crate::log::write(&Record::Race(race));
        }
        if count > 1 && count.is_power_of_two() {
            crate::log::write(&Record::Count { race: id, count });
        }
    }
}

impl Evidence {
    fn is_running(&self) -> Option<bool> {
        match self {
            Self::Unknown => None,
            Self::Running => Some(true),
            Self::Query(op) => crate::driver::is_running(op),
        }
    }
}
