//! Groups the races of all ranks into bugs.
//!
//! A bug is known by its two chains of user call sites, in either order. A race inside a kernel is known by its
//! kernel's lines instead: it is the same bug wherever the kernel is launched from.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use inflight_protocol::{
    Rule,
    log::{LoggedAccess, LoggedRace, Record},
};

use super::{CallSite, sources::Resolver, wording::IN_KERNELS};
use crate::logs::Log;

/// One bug, with the race that shows it best.
#[derive(Clone)]
pub(super) struct Bug<'a> {
    pub log: &'a Log,
    pub race: &'a LoggedRace,
    pub count: u64,
    pub ranks: BTreeSet<u32>,
    pub rank_counts: BTreeSet<u32>,
    pub still_running: Option<bool>,
    /// The accesses at further lines of the same kernel.
    pub further: Vec<&'a LoggedAccess>,
    /// The races between other pairs of those lines.
    pub parts: Vec<Self>,
}

impl<'a> Bug<'a> {
    fn absorb(&mut self, mut other: Self) {
        let merit = |race: &LoggedRace| (race.secondary, race.guess.is_some(), race.rule);
        if merit(other.race) < merit(self.race) {
            std::mem::swap(self, &mut other);
        }
        self.count = self.count.saturating_add(other.count);
        self.ranks.extend(&other.ranks);
        self.rank_counts.extend(&other.rank_counts);
        self.still_running = self.still_running.max(other.still_running);
        for access in other.accesses().filter(|access| access.kernel_place.is_some()) {
            if !self.accesses().any(|known| kernel_line(known) == kernel_line(access)) {
                self.further.push(access);
            }
        }
    }

    /// Takes in a race between other lines of the same kernel.
    fn join(&mut self, other: Self) {
        let alone = |bug: &Self| Self { further: Vec::new(), parts: Vec::new(), ..bug.clone() };
        let mut parts: Vec<Self> =
            [&*self, &other].into_iter().flat_map(|bug| [alone(bug)].into_iter().chain(bug.parts.clone())).collect();
        self.absorb(other);
        parts.retain(|part| !std::ptr::eq(part.race, self.race));
        self.parts = parts;
    }

    /// Whether it only shows another of these bugs again. Work that runs too early finds its input unwritten.
    pub fn is_symptom(&self, bugs: &[Self]) -> bool {
        let allocation = |bug: &Self| bug.race.buffer.allocated.map(|chain| bug.log.frames(chain));
        let is_early = |bug: &Self| {
            let is_race = !bug.race.secondary && bug.race.other.is_some() && bug.race.rule != Rule::PinnedBufferChurn;
            is_race && allocation(bug) == allocation(self)
        };
        self.race.secondary || self.race.rule == Rule::UninitializedRead && bugs.iter().any(is_early)
    }

    /// The bug that this symptom most likely belongs to: one of its ranks', with the same work left unwaited.
    pub fn cause_among(&self, bugs: &[&Self]) -> Option<usize> {
        let likeness = |bug: &Self| {
            let is_same_log = std::ptr::eq(bug.log, self.log);
            let earlier = bug.race.other.as_ref().zip(self.race.other.as_ref());
            let is_same_work =
                earlier.is_some_and(|(a, b)| a.chain == b.chain) || bug.race.access.chain == self.race.access.chain;
            (
                !bug.ranks.is_disjoint(&self.ranks),
                earlier.is_some_and(|(a, b)| a.lane == b.lane),
                is_same_log && is_same_work,
            )
        };
        (0..bugs.len()).rev().max_by_key(|&index| likeness(bugs[index]))
    }

    fn accesses(&self) -> impl Iterator<Item = &'a LoggedAccess> {
        [&self.race.access].into_iter().chain(&self.race.other).chain(self.further.iter().copied())
    }

    fn shares_a_kernel_line_with(&self, other: &Self) -> bool {
        let is_in_kernel =
            matches!(self.race.rule, Rule::SharedMemoryRace | Rule::GlobalMemoryRace | Rule::OutOfBounds)
                && self.race.access.kernel_place.is_some();
        // One launch that is too large overruns all its buffers. Another launch of the kernel is another bug.
        let launch = |bug: &Self| {
            bug.log.frames(bug.race.access.chain).iter().map(|at| (at.file.clone(), at.line)).collect::<Vec<_>>()
        };
        let is_apart = || self.race.rule == Rule::OutOfBounds && launch(self) != launch(other);
        let is_known = |access| self.accesses().any(|known| kernel_line(known) == kernel_line(access));
        is_in_kernel && self.race.rule == other.race.rule && other.accesses().any(is_known) && !is_apart()
    }
}

/// The kernel, and the file, line and source of the place in it.
fn kernel_line(access: &LoggedAccess) -> impl Eq {
    (&access.what, access.kernel_place.as_ref().map(|place| (&place.file, place.line, &place.source)))
}

pub(super) fn bugs<'a>(logs: &'a [Log], resolver: &mut Resolver<'a>) -> Vec<Bug<'a>> {
    let mut by_identity = BTreeMap::new();
    for log in logs {
        for (race, count) in races(log) {
            let (ranks, rank_counts) = ([log.number()].into(), [log.size].into());
            let bug = Bug {
                log,
                race,
                count,
                ranks,
                rank_counts,
                still_running: race.still_running,
                further: Vec::new(),
                parts: Vec::new(),
            };
            match by_identity.entry(identity(log, race, resolver)) {
                Entry::Occupied(known) => Bug::absorb(known.into_mut(), bug),
                Entry::Vacant(new) => drop(new.insert(bug)),
            }
        }
    }

    let mut bugs: Vec<Bug<'a>> = Vec::new();
    for mut bug in by_identity.into_values() {
        while let Some(index) = bugs.iter().position(|known| known.shares_a_kernel_line_with(&bug)) {
            let later = std::mem::replace(&mut bug, bugs.remove(index));
            bug.join(later);
        }
        bugs.push(bug);
    }
    bugs
}

/// The last record of each race, and how often it happened.
fn races(log: &Log) -> impl Iterator<Item = (&LoggedRace, u64)> {
    let (mut races, mut counts) = (BTreeMap::new(), BTreeMap::new());
    for record in &log.records {
        match &**record {
            Record::Race(race) => drop(races.insert(race.id, &**race)),
            Record::Count { race, count } => drop(counts.insert(*race, *count)),
            _ => {}
        }
    }
    races.into_iter().map(move |(id, race)| (race, counts.get(&id).copied().unwrap_or(1).max(1)))
}

/// Columns do not count: a line's calls, or an unrolled loop's loads, are one place to the reader.
fn identity<'a>(log: &'a Log, race: &LoggedRace, resolver: &mut Resolver<'a>) -> impl Ord + use<> {
    let is_of_buffer =
        matches!(race.rule, Rule::OutOfBounds | Rule::UninitializedRead) && race.access.kernel_place.is_some();
    let buffer = is_of_buffer
        .then(|| (race.buffer.name.clone(), race.buffer.allocated.map(|id| resolver.chain(log, id).to_vec())));
    let side = |access: &LoggedAccess| {
        let chains = [access.chain].into_iter().chain(access.captured).map(|id| resolver.chain(log, id));
        let sites: Vec<CallSite> =
            chains.flat_map(|chain| chain.to_vec()).map(|site| CallSite { column: 0, ..site }).collect();
        // Where the shim cannot read Python's frames, all calls share the interpreter's and only their names differ.
        let is_interpreted = log.frames(access.chain).iter().any(|frame| frame.function.contains("PyEval_"));
        let line = access.kernel_place.as_ref().map(|place| place.line);
        (sites, (is_interpreted || line.is_some()).then(|| (access.what.clone(), line)))
    };
    // The races of two accesses are one bug whatever their rules. The other faults have causes of their own.
    let has_own_cause = race.rule == Rule::PinnedBufferChurn || IN_KERNELS.contains(&race.rule);
    (
        has_own_cause.then_some(race.rule),
        buffer,
        [&race.access].into_iter().chain(&race.other).map(side).collect::<BTreeSet<_>>(),
    )
}
