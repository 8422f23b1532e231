//! Turns conflicting accesses into findings: one for each bug, under the first rule that fits, with a count.

use std::{cmp::Reverse, ops::Range, sync::Arc};

use inflight_protocol::{
    Rule, log,
    race::{Agent, rule_for},
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Actor, Block, Memory, Mode, Op, Site, Stream, memory::Blocks};

/// How many reported accesses are remembered, to tell further symptoms of a bug from new bugs.
const MAX_BLAMED: usize = 1 << 12;

/// One of a race's two accesses.
#[derive(Debug)]
pub struct Side<T> {
    pub op: Arc<Op<T>>,
    pub mode: Mode,
}

impl<T> Side<T> {
    fn agent_and_mode(&self) -> (Agent, log::AccessKind) {
        let mode = match self.mode {
            Mode::Read => log::AccessKind::Read,
            Mode::Write | Mode::Atomic => log::AccessKind::Write,
            Mode::Allocate => log::AccessKind::Allocate,
            Mode::Free => log::AccessKind::Free,
        };
        (self.op.actor.agent(), mode)
    }
}

/// One occurrence of a finding.
#[derive(Debug)]
pub struct Race<T> {
    /// The same for all occurrences between two sites.
    pub id: u32,
    pub count: u64,
    /// Whether it is the finding's first occurrence, or describes it better than those before.
    pub is_best: bool,
    /// Whether another finding shows the same missing wait more directly.
    pub secondary: bool,
    pub fault: Fault<T>,
}

#[derive(Debug)]
pub struct Fault<T> {
    pub rule: Rule,
    pub later: Side<T>,
    pub earlier: Option<Side<T>>,
    pub block: Option<Block<T>>,
    /// The addresses concerned.
    pub bytes: Range<u64>,
    pub guess: Option<&'static str>,
    /// Whether the two would be ordered if all threads were one.
    pub between_threads: bool,
}

impl<T> Fault<T> {
    pub(crate) fn new(
        rule: Rule,
        later: Side<T>,
        earlier: Option<Side<T>>,
        block: Option<Block<T>>,
        bytes: Range<u64>,
    ) -> Self {
        Self { rule, later, earlier, block, bytes, guess: None, between_threads: false }
    }
}

/// Two accesses with no edge between them, in the order in which the host issued them. Between threads, the host's own
/// access is the later.
pub(crate) struct Conflict<T> {
    pub earlier: Side<T>,
    pub later: Side<T>,
    pub bytes: Range<u64>,
    pub guess: Option<&'static str>,
    pub between_threads: bool,
}

impl<T> Conflict<T> {
    fn rule(&self, block: Option<&Block<T>>) -> Rule {
        let Self { earlier, later, .. } = self;
        let made_for_it = block.is_some_and(|block| {
            block.memory == Memory::Device && block.first_message == Some((later.op.number, true))
        });
        rule_for(earlier.agent_and_mode(), later.agent_and_mode(), made_for_it)
    }
}

/// Lower is better: certain before guessed, direct before secondary, then by the priority of the rule.
type Merit = (bool, bool, Rule);

struct Finding {
    id: u32,
    count: u64,
    merit: Merit,
    /// The generation of the block of its best occurrence.
    generation: u64,
}

pub(crate) struct Tally<T> {
    findings: FxHashMap<(Site, Site), Finding>,
    /// Operations that have raced, each with the block and with the stream that failed to wait (none: the host).
    blamed: FxHashSet<(u64, u64, Option<Stream>)>,
    races: Vec<Race<T>>,
}

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self { findings: FxHashMap::default(), blamed: FxHashSet::default(), races: Vec::new() }
    }
}

impl<T> Tally<T> {
    pub fn has_races(&self) -> bool {
        !self.races.is_empty()
    }

    pub fn take(&mut self) -> Vec<Race<T>> {
        std::mem::take(&mut self.races)
    }

    pub fn counts(&self) -> impl Iterator<Item = (u32, u64)> {
        self.findings.values().map(|finding| (finding.id, finding.count))
    }

    /// Adds all that one operation conflicts with. One wait cures every conflict between two actors on one block, so
    /// only the best of those is reported directly.
    pub fn add_conflicts(&mut self, conflicts: Vec<Conflict<T>>, blocks: &Blocks<T>) {
        let mut ranked: Vec<_> = conflicts
            .into_iter()
            .map(|conflict| {
                let block = blocks.at(conflict.bytes.start);
                (conflict.rule(block), block, conflict)
            })
            .collect();
        ranked.sort_by_key(|(rule, _, Conflict { earlier, later, guess, bytes, .. })| {
            (guess.is_some(), *rule, later.op.number, Reverse(earlier.op.number), bytes.start)
        });
        if self.blamed.len() > MAX_BLAMED {
            self.blamed.clear();
        }
        let (mut pairs, mut cured) = (FxHashSet::default(), FxHashSet::default());
        let mut direct: Vec<(u64, Option<Stream>, Arc<Op<T>>)> = Vec::new();
        for (rule, block, Conflict { earlier, later, bytes, guess, between_threads }) in ranked {
            let place = block.map_or(0, |block| block.allocated.number);
            let waiter = later.op.actor.stream();
            let is_new = self.blamed.insert((earlier.op.number, place, waiter));
            let request = (earlier.op.actor == Actor::Request).then_some(earlier.op.number);
            // Work on another stream that is ordered with reported work has the same missing wait.
            let in_line = |(at, of, op): &(u64, Option<Stream>, Arc<Op<T>>)| {
                (*at, *of) == (place, waiter) && (op.point.covers(&earlier.op) || earlier.op.point.covers(op))
            };
            let is_first = cured.insert((earlier.op.actor, request, place, waiter)) && !direct.iter().any(in_line);
            if is_first && earlier.op.actor.stream().is_some() {
                direct.push((place, waiter, earlier.op.clone()));
            }
            if pairs.insert((earlier.op.number, later.op.number)) {
                let sites = (earlier.op.site.min(later.op.site), earlier.op.site.max(later.op.site));
                let fault =
                    Fault { rule, later, earlier: Some(earlier), block: block.cloned(), bytes, guess, between_threads };
                self.add(sites, fault, !(is_new && is_first));
            }
        }
    }

    pub fn add(&mut self, sites: (Site, Site), fault: Fault<T>, secondary: bool) {
        let merit = (fault.guess.is_some(), secondary, fault.rule);
        let generation = fault.block.as_ref().map_or(0, Block::generation);
        let id = self.findings.len() as u32;
        let finding = self.findings.entry(sites).or_insert(Finding { id, count: 0, merit, generation });
        finding.count += 1;
        // A buffer that goes to MPI again was no temporary, though its first use looked like one.
        let outlived = (finding.merit.2, fault.rule) == (Rule::TemporaryDeviceBuffer, Rule::UnsyncedMpiBuffer)
            && (finding.generation, finding.merit.0, finding.merit.1) == (generation, merit.0, merit.1);
        let is_best = finding.count == 1 || merit < finding.merit || outlived;
        if is_best {
            (finding.merit, finding.generation) = (merit, generation);
        }
        self.races.push(Race { id: finding.id, count: finding.count, is_best, secondary, fault });
    }
}
