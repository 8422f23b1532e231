//! Holds a new operation against everything in flight, and gathers what a finding needs.

use std::cell::LazyCell;

use inflight_report::Rule;

use super::Effects;
use crate::{
    api::{Memory, Work},
    flow::{
        Machine, ObjectId,
        value::{Form, Region, Value},
    },
    logic::{Cond, fingerprint},
    observed::{Assumption, Bound, Needs, PredictedRace, Side, classify},
    order::{Lane, Operation, Pending, SymbolicAccess, TracedSpan, Tracking},
    source::Span,
};

/// Two accesses with no order between them.
struct Conflict<'c> {
    rule: Rule,
    later: &'c SymbolicAccess,
    earlier: (&'c Pending, &'c SymbolicAccess),
    paths: Cond,
    /// The missing wait that would order the two.
    follows: Option<usize>,
}

/// What is known of a race that only means something inside its analysis.
pub(in crate::flow) struct RaceState {
    pub paths: Cond,
    pub streams: Option<[Lane; 2]>,
    /// The number of the operation in flight, if there is one.
    pub earlier: Option<u32>,
}

/// The wait that a race lacks.
pub(super) struct MissingWait {
    /// The stream that should have waited, or the host.
    waiter: Lane,
    paths: Cond,
    awaited: Vec<Lane>,
    /// The operations that it would have ordered.
    covered: Vec<u32>,
    race: (Rule, ObjectId, u64),
}

impl Effects<'_, '_> {
    pub(in crate::flow) fn host_access(&mut self, region: &Region, writes: bool, span: Span) {
        self.learn_memory(region.buffer);
        if self.machine.devices.is_buffer(region.buffer) && self.machine.devices.memory(region.buffer) != Memory::Device
        {
            let accesses = super::operand::Operand::of(region.clone(), writes).accesses().collect();
            self.check(&Operation { site: self.machine.site(span), work: Work::Host, lane: None, accesses });
        }
    }

    pub(super) fn check(&mut self, operation: &Operation) {
        self.check_after(operation, &[]);
    }

    /// The same for an operation that a callee has ordered after these lanes.
    pub(in crate::flow) fn check_after(&mut self, operation: &Operation, after: &[Lane]) {
        self.check_unopened(operation, after);
        self.note_exposure(operation, after);
        self.note_contents(operation);
        self.check_doubts(operation);
        if operation.work == Work::Free || !self.check_freed(operation) {
            self.check_races(operation, after);
        }
        if operation.work == Work::Mpi {
            operation.accesses.iter().for_each(|access| self.note_communicated(access, &operation.site));
        }
    }

    /// Whether [`Self::check_after`] has nothing to note or to find for work of a stream on this buffer, whatever its bytes.
    pub(in crate::flow) fn needs_no_check(&self, buffer: ObjectId, stream: Lane) -> bool {
        let Machine { devices, timeline, threads, .. } = &*self.machine;
        timeline.has_nothing_beside(Some(stream))
            && !devices.is_capturing(self.machine.path)
            && devices.doubts.are_none()
            && threads.current.is_none()
            && !devices.unwritten.contains(buffer)
            && devices.buffers.get(&buffer).is_some_and(|it| it.frees.is_empty())
            && !self.concerns_callers(buffer, Some(stream))
            && !self.machine.unopened.has_dropped()
    }

    pub(super) fn check_races(&mut self, operation: &Operation, after: &[Lane]) {
        let mut bounds = Vec::new();
        self.report_conflicts(operation, after, &mut bounds);
        self.machine.observed.bounds.extend(bounds.into_iter().map(|bound| (bound, operation.site.span)));
    }

    fn report_conflicts(&mut self, operation: &Operation, after: &[Lane], bounds: &mut Vec<Bound>) {
        let stream = operation.lane.filter(|_| !operation.is_request());
        if self.machine.timeline.has_nothing_beside(stream) {
            return;
        }
        let conflicts = self.conflicts(operation, stream, after, bounds);
        let Some(first) = conflicts.iter().min_by_key(|conflict| (conflict.follows.is_some(), conflict.rule)) else {
            return;
        };
        let (earlier, key) = (&first.earlier.0.operation, identity(&operation.site, &first.earlier.0.operation.site));
        let state = RaceState {
            paths: first.paths & self.where_redirected([stream, earlier.lane]),
            streams: stream.zip(earlier.lane.filter(|_| !earlier.is_request())).map(Into::into),
            earlier: Some(first.earlier.0.number),
        };
        let race = (!self.machine.devices.reported.contains_key(&key)).then(|| self.describe(operation, first, stream));
        let mut awaited: Vec<_> =
            conflicts.iter().filter(|it| it.follows.is_none()).filter_map(|it| it.earlier.0.operation.lane).collect();
        awaited.dedup();
        let (rule, buffer) = (first.rule, first.later.buffer);
        race.into_iter().zip([state]).for_each(|(race, state)| self.report(key, race, state));
        if !awaited.is_empty() {
            let is_covered =
                |it: &&Pending| awaited.iter().any(|lane| self.machine.timeline.precedes(it, *lane).is_possible());
            let covered = self.machine.timeline.pending().iter().filter(is_covered).map(|it| it.number).collect();
            let (waiter, race) = (stream.unwrap_or(Lane::Host), (rule, buffer, self.machine.devices.reported[&key]));
            self.machine.timeline.mark(
                self.machine.path,
                waiter,
                Lane::Missing(self.machine.devices.missing_waits.len() as u32),
            );
            self.machine.devices.missing_waits.push(MissingWait {
                waiter,
                paths: self.machine.path,
                awaited,
                covered,
                race,
            });
        }
    }

    /// The paths on which these lanes exist, if one of them is what a static held when the function began.
    fn where_redirected(&self, lanes: [Option<Lane>; 2]) -> Cond {
        let is_redirected =
            lanes.into_iter().flatten().any(|lane| self.outsider(lane).is_some_and(|it| it.redirect.is_some()));
        if is_redirected && self.machine.statics_unset != Cond::ALWAYS {
            !self.machine.statics_unset
        } else {
            Cond::ALWAYS
        }
    }

    /// Takes the waits that the races lack to be there, so that callers are not blamed for them.
    pub(in crate::flow) fn assume_missing_waits(&mut self) {
        for MissingWait { waiter, paths, awaited, covered, .. } in
            std::mem::take(&mut self.machine.devices.missing_waits)
        {
            match waiter {
                Lane::Host => {
                    _ = self
                        .machine
                        .timeline
                        .settle(|it| if covered.contains(&it.number) { paths } else { Cond::NEVER })
                }
                // A summary would drop an edge whose paths the inputs do not decide.
                stream => awaited.into_iter().for_each(|lane| self.machine.timeline.wait(Cond::ALWAYS, stream, lane)),
            }
        }
    }

    fn report(&mut self, key: u64, mut race: PredictedRace, state: RaceState) {
        let cause = race.place_of_wait();
        if self.machine.devices.reported.insert(key, cause).is_none()
            && !self.machine.budget.is_spent()
            && !Cond::overflowed()
        {
            race.causes.push(cause);
            // A summary tells more, if the analysis comes to its end.
            race.needs = match self.machine.has_callers {
                true if !state.paths.meets(self.machine.statics_unset) => Needs::Static,
                true => Needs::Arguments,
                false => Needs::Nothing,
            };
            self.machine.observed.races.push(race);
            self.machine.devices.race_states.push(state);
        }
    }

    /// A race that a callee has with the arguments of this call.
    pub(in crate::flow) fn report_from_callee(
        &mut self,
        race: &PredictedRace,
        paths: Cond,
        streams: Option<[Lane; 2]>,
    ) {
        let paths = paths & self.where_redirected(streams.map_or([None; 2], |lanes| lanes.map(Some)));
        if self.is_feasible(paths) {
            let mut race = race.clone();
            let calls = self.machine.chain.as_ref().map(|site| site.chain()).unwrap_or_default();
            [&mut race.later, &mut race.earlier].into_iter().for_each(|side| side.chain.extend(&calls));
            let key = fingerprint((&race.later.chain, &race.earlier.chain));
            self.report(key, race, RaceState { paths, streams, earlier: None });
        }
    }

    /// A race between the first accesses of two operations, one of which the callers are taken to make.
    pub(super) fn report_assumed(
        &mut self,
        later: &Operation,
        earlier: &Operation,
        paths: Cond,
        assumption: Assumption,
    ) {
        let first = self.namer().side(earlier, &earlier.accesses[0], &[]);
        let race = self.namer().race(Rule::CrossStreamRace, later, &later.accesses[0], first, None);
        let race = PredictedRace { assumption: Some(assumption), ..race };
        self.report(identity(&later.site, &earlier.site), race, RaceState { paths, streams: None, earlier: None });
    }

    /// The latest first. What is only a conflict on some assumption goes to `bounds`.
    fn conflicts<'c>(
        &'c self,
        operation: &'c Operation,
        stream: Option<Lane>,
        after: &[Lane],
        bounds: &mut Vec<Bound>,
    ) -> Vec<Conflict<'c>> {
        let (mut conflicts, timeline) = (Vec::new(), &self.machine.timeline);
        let (buffers, precedes_others) = (operation.buffer_bits(), timeline.precedes_any(after));
        let is_related = |it: &&Pending| {
            it.buffer_bits & buffers != 0 && self.machine.devices.first_unrelated.is_none_or(|first| it.number < first)
        };
        for pending in timeline.pending().iter().rev().filter(is_related) {
            let unordered = LazyCell::new(|| match stream.map_or(Cond::NEVER, |it| timeline.precedes(pending, it)) {
                Cond::ALWAYS => Cond::NEVER,
                by_stream => !(by_stream | precedes_others(pending)) & self.machine.path & pending.live,
            });
            let pairs = operation
                .accesses
                .iter()
                .flat_map(|later| pending.operation.accesses.iter().map(move |earlier| (later, earlier)));
            for (later, earlier) in pairs.filter(|(a, b)| a.buffer == b.buffer && (a.writes || b.writes)) {
                let paths = *unordered & later.when & earlier.when;
                if !paths.is_possible() {
                    let is_guarded = later.tracking == Tracking::On && earlier.tracking == Tracking::On;
                    let is_new = !is_guarded && !bounds.contains(&Bound::MergedStreams);
                    if is_new && stream.is_some_and(|stream| self.rests_on_alias(pending, stream, after)) {
                        bounds.push(Bound::MergedStreams);
                    }
                    continue;
                }
                let kinds = ((operation.work, later.writes), (pending.operation.work, earlier.writes));
                let (rule, follows) = (
                    classify(kinds.0, kinds.1, self.is_temporary(later)),
                    self.missing_wait_for(pending, stream, paths),
                );
                let is_repeat = follows.is_some_and(|at| {
                    let (known, buffer, _) = self.machine.devices.missing_waits[at].race;
                    buffer == later.buffer
                        && (known == rule || self.machine.devices.missing_waits[at].waiter == Lane::Host)
                });
                // Two operands that are this buffer on the same paths are one, whatever those paths are.
                let (path, plausible) = (self.machine.path & pending.issued, self.machine.devices.plausible);
                let is_one = path & later.when == path & earlier.when;
                if is_repeat
                    || !paths.is_certain_within(path & plausible & if is_one { later.when } else { Cond::ALWAYS })
                {
                    continue;
                }
                match self.overlap((later, operation.work), (earlier, pending.operation.work), paths) {
                    Some(true) if self.is_feasible(paths) => {
                        conflicts.push(Conflict { rule, later, earlier: (pending, earlier), paths, follows })
                    }
                    overlap => bounds.extend(overlap.is_none().then_some(Bound::UncertainOverlap)),
                }
            }
        }
        conflicts
    }

    /// Whether nothing orders `stream` after an operation, unless it is that one's stream under another name.
    fn rests_on_alias(&self, pending: &Pending, stream: Lane, after: &[Lane]) -> bool {
        let Machine { timeline, path, .. } = &*self.machine;
        let is_alias = |own| own != stream && timeline.may_be_same(own, stream) && !after.contains(&own);
        pending.operation.lane.is_some_and(is_alias)
            && (*path & pending.live).meets(!timeline.is_waited_for_by(pending, stream))
    }

    fn is_feasible(&self, paths: Cond) -> bool {
        let paths = self.machine.without_failures(paths & self.machine.devices.plausible);
        paths.is_possible() && self.machine.symbols.has_witness(paths)
    }

    /// The first of the missing waits that would put `pending` before what follows on `stream`, or on the host.
    fn missing_wait_for(&self, pending: &Pending, stream: Option<Lane>, paths: Cond) -> Option<usize> {
        let awaited = stream.into_iter().chain([Lane::Host]).flat_map(|lane| self.machine.timeline.awaited_by(lane));
        let missing = awaited.filter_map(|(lane, on)| match lane {
            Lane::Missing(at) if on.meets(paths) => Some(at as usize),
            _ => None,
        });
        missing
            .filter(|&at| {
                self.machine.devices.missing_waits.get(at).is_some_and(|it| it.covered.contains(&pending.number))
            })
            .min()
    }

    /// Whether a buffer was allocated for this very use, with no wait since.
    fn is_temporary(&self, access: &SymbolicAccess) -> bool {
        let Some(buffer) = self.machine.devices.buffers.get(&access.buffer) else { return false };
        buffer.memory == Memory::Device
            && !buffer.is_communicated.meets(self.machine.path)
            && buffer
                .birth
                .as_ref()
                .is_some_and(|birth| birth.pass == self.machine.loops.pass() && !self.has_waited_since(birth.time))
    }

    /// Returns whether the operation uses freed memory.
    fn check_freed(&mut self, operation: &Operation) -> bool {
        let is_freed =
            |access: &SymbolicAccess, free: &(Cond, _)| (access.when & free.0).is_certain_within(self.machine.path);
        // The borrow checker sees to it that a slice is alive where it is passed itself.
        let is_raw = |access: &&SymbolicAccess| matches!(access.tracking, Tracking::Untracked | Tracking::Graph);
        let found =
            operation.accesses.iter().filter(|_| !self.machine.threads.is_out_of_order).filter(is_raw).find_map(
                |access| {
                    Some((
                        access,
                        self.machine
                            .devices
                            .buffers
                            .get(&access.buffer)?
                            .frees
                            .iter()
                            .find(|free| is_freed(access, free))?
                            .1
                            .clone(),
                    ))
                },
            );
        let Some((access, site)) = found else { return false };
        let freed = Operation { site, work: Work::Free, lane: None, accesses: Vec::new() };
        let earlier = Side { argument: None, tracking: Tracking::Untracked, ..self.namer().side(&freed, access, &[]) };
        let race = self.namer().race(Rule::FreedInFlight, operation, access, earlier, None);
        self.report(
            identity(&operation.site, &freed.site),
            race,
            RaceState { paths: self.machine.path, streams: None, earlier: None },
        );
        self.buffer(access.buffer, Memory::Device).frees.clear();
        true
    }

    fn describe(&self, operation: &Operation, conflict: &Conflict, stream: Option<Lane>) -> PredictedRace {
        let (pending, earlier) = conflict.earlier;
        let namer = self.namer();
        let first = namer.side(&pending.operation, earlier, &pending.operation.site.chain());
        let race = namer.race(conflict.rule, operation, conflict.later, first, Some(pending));
        let streams = [stream, pending.operation.lane].map(|lane| self.outsider(lane?));
        let is_legacy = [stream, pending.operation.lane].map(|lane| matches!(lane, Some(Lane::Legacy(_))));
        let redirects = streams.iter().enumerate().filter_map(|(side, it)| Some(fingerprint((side, (*it)?.redirect?))));
        // A call that takes no stream is at fault itself, whatever it races with.
        let calls = [operation, &pending.operation].into_iter().zip(is_legacy).filter(|it| it.1 && stream.is_some());
        let streamless = calls.filter(|(Operation { site, .. }, _)| {
            site.summarized.is_some()
                || site.caller.is_some() && self.machine.devices.takes_no_stream.contains(&site.span)
        });
        let earlier_race = conflict.follows.map(|at| self.machine.devices.missing_waits[at].race.2);
        let is_blocking = |lane: &Lane| matches!(lane, Lane::Legacy(_)) || self.machine.timeline.is_blocking(*lane);
        let is_assumed = [stream, pending.operation.lane].iter().flatten().any(is_blocking)
            && streams.iter().flatten().any(|it| it.is_assumed_created);
        let is_pageable = race.memory == Memory::Host && pending.operation.work == Work::Copy;
        let shared = race.declaration.as_ref().map(|variable| fingerprint(variable.name));
        PredictedRace {
            nearest: self.nearest_wait(pending, stream, conflict.paths),
            causes: redirects
                .chain(streamless.map(|it| fingerprint(it.0.site.span)))
                .chain(earlier_race)
                .chain(shared)
                .collect(),
            is_consequence: earlier_race.is_some(),
            assumption: is_assumed
                .then_some(Assumption::CreatedStream)
                .or(is_pageable.then_some(Assumption::PageableDownload)),
            ..race
        }
    }

    /// Remembers the last variable that a buffer was put in, for when none is left.
    pub(in crate::flow) fn name_buffer(&mut self, value: &Value, slot: crate::ir::Slot) {
        if let Value::Memory(region) = value
            && region.form == Form::Owner
        {
            let name = self.machine.frame().names[slot];
            self.machine.devices.names.insert(region.buffer, name);
        }
    }
}

fn identity(later: &TracedSpan, earlier: &TracedSpan) -> u64 {
    fingerprint((&later.chain(), &earlier.chain()))
}
