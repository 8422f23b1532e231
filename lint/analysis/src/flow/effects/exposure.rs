//! The accesses that a function makes to memory from outside, and what each of them is ordered after.

use std::rc::Rc;

use super::{Devices, Effects};
use crate::{
    api::Work,
    logic::Cond,
    order::{Lane, Operation, SymbolicAccess},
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
    /// The timeline's version, the stream and the paths.
    asked: (u32, Option<Lane>, Cond),
    given: Vec<Lane>,
    lanes: Rc<[Lane]>,
}

impl Effects<'_, '_> {
    /// `after` is what a callee has ordered the operation after.
    pub(super) fn note_exposure(&mut self, operation: &Operation, after: &[Lane]) {
        if !self.machine.needs_summary() || operation.work == Work::Caller {
            return;
        }
        for access in &operation.accesses {
            if self.machine.devices.size(access.buffer).is_none() {
                self.expose(operation, access, after);
            }
        }
    }

    /// `given`, and all that the host or `stream` has waited for on some of `paths`.
    fn lanes_before(&mut self, stream: Option<Lane>, paths: Cond, given: &[Lane]) -> Rc<[Lane]> {
        let (timeline, last) = (&self.machine.timeline, &mut self.machine.devices.lanes_before);
        let asked = (timeline.version(), stream, paths);
        last.take_if(|last| last.asked != asked || last.given != given);
        let answer = last.get_or_insert_with(|| {
            let awaited = [Lane::Host].into_iter().chain(stream).flat_map(|lane| timeline.awaited_by(lane));
            // Lanes in a row were mostly waited for on the same paths.
            let (mut lanes, mut last) = (given.to_vec(), (Cond::NEVER, false));
            awaited.filter(|it| !matches!(it.0, Lane::Missing(_))).for_each(|(lane, on)| {
                last = if on == last.0 { last } else { (on, on.meets(paths)) };
                lanes.extend((last.1 && lanes.last() != Some(&lane)).then_some(lane));
            });
            // These are a few runs that are each sorted.
            lanes.sort();
            lanes.dedup();
            LanesBefore { asked, given: given.to_vec(), lanes: lanes.into() }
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
