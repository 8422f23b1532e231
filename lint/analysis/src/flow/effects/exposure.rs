//! The accesses that a function makes to memory from outside, and what each of them is ordered after.

use std::rc::Rc;

use super::{Devices, Effects};
use crate::{
    api::Work,
    logic::Cond,
    order::{Lane, ObjectId, Operation, SymbolicAccess},
};

/// How many unlike ranges or orders are kept for one buffer on one lane.
const MAX_VARIANTS: usize = 3;

pub(in crate::flow) struct Exposed {
    /// With one access.
    pub operation: Operation,
    pub paths: Cond,
    /// The lanes whose work from before the function may come first.
    pub after: Rc<[Lane]>,
    /// Whether its stream has waited for anything, or the host surely has.
    pub follows_a_wait: bool,
}

/// The last answer of [`Effects::lanes_before`], as accesses in a row mostly have the same.
pub(super) struct LanesBefore {
    /// The timeline's version and the stream.
    asked: (u32, Option<Lane>),
    /// The paths of the waits, each with whether it has counted.
    waits: Vec<(Cond, bool)>,
    given: Vec<Lane>,
    lanes: Rc<[Lane]>,
}

impl Effects<'_, '_> {
    /// `after` is what a callee has ordered the operation after.
    pub(super) fn note_exposure(&mut self, operation: &Operation, after: &[Lane]) {
        for access in operation.accesses.iter().filter(|_| operation.work != Work::Caller) {
            if self.concerns_callers(access.buffer, operation.lane) {
                self.expose(operation, access, after);
            }
        }
    }

    /// Whether callers may have work on a buffer: it is an input, or one that a method may have on loan for its own stream.
    pub(super) fn concerns_callers(&self, buffer: ObjectId, lane: Option<Lane>) -> bool {
        let machine = &*self.machine;
        machine.needs_summary
            && machine.devices.size(buffer).is_none()
            && (machine.inputs.is_input(machine.heap[buffer].path)
                || lane.is_some_and(|lane| self.side_stream(lane).is_some()))
    }

    /// `given`, and all that the host or `stream` has waited for on some of `paths`.
    fn lanes_before(&mut self, stream: Option<Lane>, paths: Cond, given: &[Lane]) -> Rc<[Lane]> {
        let (timeline, last) = (&self.machine.timeline, &mut self.machine.devices.lanes_before);
        let asked = (timeline.version(), stream);
        let still_holds = |last: &LanesBefore| last.waits.iter().all(|(on, counts)| on.meets(paths) == *counts);
        last.take_if(|last| last.asked != asked || last.given != given || !still_holds(last));
        let answer = last.get_or_insert_with(|| {
            let awaited = [Lane::Host].into_iter().chain(stream).flat_map(|lane| timeline.awaited_by(lane));
            let (mut lanes, mut waits) = (given.to_vec(), Vec::<(Cond, bool)>::new());
            for (lane, on) in awaited.filter(|it| !matches!(it.0, Lane::Missing(_))) {
                let known = waits.iter().rfind(|wait| wait.0 == on).map(|wait| wait.1);
                let counts = known.unwrap_or_else(|| on.meets(paths));
                waits.extend(known.is_none().then_some((on, counts)));
                lanes.extend((counts && lanes.last() != Some(&lane)).then_some(lane));
            }
            // These are a few runs that are each sorted.
            lanes.sort();
            lanes.dedup();
            LanesBefore { asked, waits, given: given.to_vec(), lanes: lanes.into() }
        });
        answer.lanes.clone()
    }

    fn expose(&mut self, operation: &Operation, access: &SymbolicAccess, given: &[Lane]) {
        let (paths, stream) = (self.machine.path & access.when, operation.lane.filter(|_| !operation.is_request()));
        let key = (access.buffer, stream, access.writes, operation.work == Work::Free);
        let variants = self.machine.devices.exposed_by_buffer.get(&key).map_or(&[][..], |variants| variants);
        let exposed = &self.machine.devices.exposed;
        let is_alike = |known: &Exposed| {
            let other = &known.operation.accesses[0];
            (&other.start, &other.extent) == (&access.start, &access.extent)
        };
        if variants.iter().any(|&at| is_alike(&exposed[at]) && paths.implies(exposed[at].paths)) {
            return;
        }
        let after = self.lanes_before(stream, paths, given);
        let variants = self.machine.devices.exposed_by_buffer.get(&key).map_or(&[][..], |variants| variants);
        let exposed = &self.machine.devices.exposed;
        if let Some(&at) = variants.iter().find(|&&at| is_alike(&exposed[at]) && exposed[at].after == after) {
            self.machine.devices.exposed[at].paths |= paths;
        } else if variants.len() < MAX_VARIANTS && self.machine.without_failures(paths).is_possible() {
            let timeline = &self.machine.timeline;
            let is_sure = |(lane, on): (Lane, Cond)| {
                timeline.assumption_for(lane).is_none() && !(paths & !on).is_certain_within(paths)
            };
            let follows_a_wait = !given.is_empty()
                || stream.is_some_and(|stream| timeline.awaited_by(stream).any(|it| it.1.meets(paths)))
                || timeline.awaited_by(Lane::Host).any(is_sure);
            let Devices { exposed, exposed_by_buffer, .. } = &mut self.machine.devices;
            exposed_by_buffer.entry(key).or_default().push(exposed.len());
            let (site, accesses) = (operation.site.clone(), vec![access.clone()]);
            exposed.push(Exposed {
                operation: Operation { site, accesses, ..*operation },
                paths,
                after,
                follows_a_wait,
            });
        }
    }
}
