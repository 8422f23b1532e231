//! One access that stands for those to all the buffers in a struct which the function has not looked into.
//!
//! A test hands a model of hundreds of buffers from one call to the next, and mostly all of that work is in order. Where such an
//! access may have a race, the analysis ends and starts again with each buffer by itself. So it hides no finding, and gives none.

use std::ops::BitOr;

use rustc_hash::FxHashMap;

use super::Effects;
use crate::{
    api::{Memory, Work},
    flow::{Machine, ObjectId, heap::Key, inputs::PathId, value::Value},
    logic::Cond,
    order::{AccessLength, Lane, Operation, Pending, SymbolicAccess, Tracking},
    program::Ty,
    summary::{Summary, TermId},
    syntax::Name,
};

#[derive(Default)]
pub(in crate::flow) struct Unopened<'p> {
    pub is_allowed: bool,
    /// Whether the analysis has ended because the single buffers matter.
    pub has_failed: bool,
    /// Each with the summaries that name buffers in it, and the term that it is there.
    objects: FxHashMap<ObjectId, Vec<(&'p Summary, TermId)>>,
    /// The bits of those that have each path.
    paths: FxHashMap<PathId, u128>,
    dropped: Vec<(ObjectId, Cond)>,
}

impl Unopened<'_> {
    pub fn contains(&self, object: ObjectId) -> bool {
        self.objects.contains_key(&object)
    }

    pub fn has_dropped(&self) -> bool {
        !self.dropped.is_empty()
    }
}

impl SymbolicAccess {
    pub(in crate::flow) fn to_all_in(object: ObjectId, writes: bool, tracking: Tracking) -> Self {
        Self {
            buffer: object,
            start: 0.into(),
            extent: AccessLength::Whole,
            is_open_ended: false,
            writes,
            when: Cond::ALWAYS,
            kernel: None,
            argument: None,
            tracking,
        }
    }
}

impl<'p> Effects<'_, 'p> {
    /// Whether nothing has looked at this field of an object, or else at any of its elements. A summary must name each
    /// buffer that its callers may have.
    pub(in crate::flow) fn is_unopened(&self, object: ObjectId, field: Option<&Name>) -> bool {
        let it = &self.machine.heap[object];
        let is_new = |name: &Name| self.machine.known_part(object, &Key::Field(*name)).is_none();
        it.path.is_some()
            && !self.machine.is_callers(object)
            && match (&it.ty, field) {
                (Ty::Adt(..) | Ty::Option(_), Some(name)) => is_new(name) && !name.starts_with(Key::DOWNCAST),
                (Ty::Sequence(element), None) => {
                    element.size().is_none() && it.entries.is_none() && it.parts.is_empty()
                }
                _ => false,
            }
            && !self.machine.devices.is_buffer(object)
    }

    pub(in crate::flow) fn add_unopened(&mut self, object: ObjectId, summary: &'p Summary, term: TermId) {
        let Machine { unopened, heap, .. } = &mut *self.machine;
        let users = unopened.objects.entry(object).or_default();
        if !users.iter().any(|user| std::ptr::eq(user.0, summary) && user.1 == term) {
            users.push((summary, term));
            heap[object].path.into_iter().for_each(|path| *unopened.paths.entry(path).or_default() |= object.bit());
        }
    }

    /// Each buffer is freed on a stream of its own, so a struct that is dropped with work in flight is opened first.
    pub(in crate::flow) fn drop_unopened(&mut self, object: ObjectId) {
        let Machine { heap, inputs, unopened, path, .. } = &*self.machine;
        let Some(own) = heap[object].path.filter(|_| !unopened.paths.is_empty()) else { return };
        let is_dropped = |outer| unopened.dropped.iter().any(|it| heap[it.0].path == Some(outer) && path.implies(it.1));
        let is_moved_out =
            inputs.ancestors(own).skip(1).any(|outer| unopened.paths.contains_key(&outer) && !is_dropped(outer))
                && self.machine.world.facts.has_parts_that_free(&heap[object].ty);
        if !is_moved_out && !unopened.contains(object) {
            return;
        }
        let users = self.machine.unopened.objects.entry(object).or_default().clone();
        self.machine.unopened.dropped.push((object, self.machine.path));
        if !self.live_work().any(|access| self.may_share(object, access.buffer)) {
            return;
        } else if is_moved_out {
            return self.fail_unopened();
        }
        for (summary, term) in users {
            for place in self.machine.buffers_in_flight(summary, term, object) {
                self.regions(&place);
            }
        }
    }

    /// The summary would have to name the buffers that the caller gets with work in flight.
    pub(in crate::flow) fn hand_out_unopened(&mut self, held: &[Value]) {
        let is_live = |object: &&ObjectId| self.live_work().any(|access| access.buffer == **object);
        let live: Vec<_> = self.machine.unopened.objects.keys().filter(is_live).collect();
        if !live.is_empty() && self.keeps(held, &|kept| live.iter().any(|&&object| self.may_share(object, kept))) {
            self.fail_unopened();
        }
    }

    fn live_work(&self) -> impl Iterator<Item = &SymbolicAccess> {
        let live = self.machine.timeline.pending().iter().filter(|it| it.live.meets(self.machine.path));
        live.flat_map(|pending| &pending.operation.accesses)
    }

    /// Ends the analysis if only the single buffers can tell whether `operation` is in order.
    pub(super) fn check_unopened(&mut self, operation: &Operation, after: &[Lane]) {
        let Machine { heap, inputs, unopened, .. } = &*self.machine;
        if unopened.objects.is_empty() {
            return;
        }
        let around = |access: &SymbolicAccess| match heap[access.buffer].path {
            _ if unopened.contains(access.buffer) => u128::MAX,
            Some(own) => inputs.ancestors(own).filter_map(|it| unopened.paths.get(&it)).fold(0, BitOr::bitor),
            None => 0,
        };
        let near = operation.accesses.iter().map(around).fold(0, BitOr::bitor);
        let touches = |other: ObjectId| {
            other.bit() & near != 0 && operation.accesses.iter().any(|it| self.may_share(other, it.buffer))
        };
        if near != 0
            && (self.meets_work(operation, after, near)
                || self.meets_doubt(operation, &touches)
                || self.meets_free(operation, &touches))
        {
            self.fail_unopened();
        }
    }

    fn fail_unopened(&mut self) {
        self.machine.unopened.has_failed = true;
        self.machine.budget.give_up();
    }

    /// `near` has the bits of all that the operation may share a buffer with.
    fn meets_work(&self, operation: &Operation, after: &[Lane], near: u128) -> bool {
        let (timeline, stream) = (&self.machine.timeline, operation.lane.filter(|_| !operation.is_request()));
        let (precedes, precedes_others) = (timeline.precedes_any(stream.as_slice()), timeline.precedes_any(after));
        let conflicts = |earlier: &SymbolicAccess| {
            let mut later = operation.accesses.iter().filter(|later| later.writes || earlier.writes);
            later.any(|later| self.may_share(earlier.buffer, later.buffer))
        };
        let is_unordered = |it: &Pending| (self.machine.path & it.live).meets(!(precedes(it) | precedes_others(it)));
        let mut related = timeline.beside(stream).filter(|it| it.buffer_bits & near != 0);
        related.any(|it| it.operation.accesses.iter().any(conflicts) && is_unordered(it))
    }

    fn meets_doubt(&self, operation: &Operation, touches: &dyn Fn(ObjectId) -> bool) -> bool {
        self.machine.devices.doubts.work().any(|(buffer, lane)| {
            touches(buffer) && !lane.zip(operation.lane).is_some_and(|(a, b)| self.machine.timeline.may_be_same(a, b))
        })
    }

    /// A graph keeps its accesses for later, when a buffer among them may have been looked at and freed.
    fn meets_free(&self, operation: &Operation, touches: &dyn Fn(ObjectId) -> bool) -> bool {
        let Machine { devices, unopened, path, .. } = &*self.machine;
        let is_freed = || devices.buffers.iter().any(|(&object, buffer)| !buffer.frees.is_empty() && touches(object));
        operation.work != Work::Free && unopened.dropped.iter().any(|&(object, on)| touches(object) && path.meets(on))
            || operation.work == Work::Graph && is_freed()
    }

    /// Whether one of the two is unopened and holds the other.
    fn may_share(&self, a: ObjectId, b: ObjectId) -> bool {
        let Machine { heap, inputs, devices, unopened, .. } = &*self.machine;
        let holds = |outer: ObjectId, inner: ObjectId| {
            heap[outer].path.zip(heap[inner].path).is_some_and(|(own, other)| inputs.leads_through(other, own))
                && unopened.contains(outer)
                && devices.buffers.get(&inner).is_none_or(|buffer| buffer.memory != Memory::Host)
        };
        holds(a, b) || holds(b, a)
    }
}
