//! What the unseen callers of a function do with the buffers that they lend it.
//!
//! They have work on them when they call, and go on to use them afterwards. That is a race where the function has used a
//! stream or a request that its callers cannot wait for.

use super::{
    Effects,
    outsiders::{Class, Outsider},
};
use crate::{
    api::Work,
    flow::{ObjectId, inputs::Root, paths::Paths, value::Value},
    logic::Cond,
    observed::{Assumption, StreamField},
    order::{AccessLength, Lane, Operation, Pending, SymbolicAccess, Tracking},
    source::Span,
};

impl Effects<'_, '_> {
    /// Notes that nothing can complete a request any more.
    pub(in crate::flow) fn abandon(&mut self, request: Lane) {
        self.machine.devices.abandoned.push((request, self.machine.path));
    }

    /// `held` is all that the caller has afterwards: the arguments and the result.
    pub(in crate::flow) fn check_boundary(&mut self, held: &[Value], end: Span) {
        self.machine.locals.clear();
        let (known, missing) = (self.machine.observed.races.len(), self.machine.devices.missing_waits.len());
        self.check_abandoned_requests(held, end);
        self.machine.devices.missing_waits.truncate(missing);
        let busy = self.machine.devices.outsiders.iter().filter(|it| self.machine.timeline.has_work(it.lane));
        self.machine.observed.busy_fields = busy.filter_map(|it| self.side_stream(it.lane)).collect();
        self.check_work_before();
        self.check_work_after(held, end);
        self.machine.observed.boundary_races = self.machine.observed.races.split_off(known);
        self.machine.devices.race_states.truncate(known);
    }

    pub(super) fn keeps(&self, held: &[Value], test: &dyn Fn(ObjectId) -> bool) -> bool {
        let statics = self.machine.statics.values().map(|cell| Value::Ref(*cell, false));
        held.iter().cloned().chain(statics).any(|value| {
            let mut is_found = false;
            let is_complete = self.machine.visit_all(&value, &mut |value| match value {
                Value::Object(object) => is_found |= test(*object),
                Value::Memory(region) => is_found |= test(region.buffer),
                _ => {}
            });
            is_found || !is_complete
        })
    }

    pub(in crate::flow) fn check_abandoned_requests(&mut self, held: &[Value], end: Span) {
        let is_lost = |it: &&Pending| {
            self.machine.devices.abandoned(it).is_possible()
                && !self.keeps(held, &|object| it.operation.lane == Some(Lane::Of(self.machine.heap[object].symbol)))
        };
        let lost = self.machine.timeline.pending().iter().filter(is_lost);
        let lost: Vec<_> = lost
            .map(|it| (it.live & self.machine.devices.abandoned(it), self.by_caller(end, None, &it.operation.accesses)))
            .collect();
        for (paths, operation) in lost {
            self.only_on(paths, |this| this.check_races(&operation, &[]));
        }
    }

    fn by_caller(&self, span: Span, lane: Option<Lane>, accesses: &[SymbolicAccess]) -> Operation {
        let overwrite = |it: &SymbolicAccess| SymbolicAccess {
            writes: true,
            extent: AccessLength::Whole,
            kernel: None,
            argument: None,
            ..it.clone()
        };
        Operation {
            site: self.machine.site(span),
            work: Work::Caller,
            lane,
            accesses: accesses.iter().map(overwrite).collect(),
        }
    }

    /// The receiver's private field that holds a stream, if buffers from outside never belong to that stream.
    pub(super) fn side_stream(&self, lane: Lane) -> Option<StreamField> {
        let outsider =
            self.machine.program[self.machine.function].syntax.has_receiver.then(|| self.outsider(lane))??;
        *outsider.side_field.get_or_init(|| self.find_side_stream(outsider))
    }

    fn find_side_stream(&self, outsider: &Outsider) -> Option<StreamField> {
        let Lane::Of(symbol) = outsider.lane else { return None };
        let path =
            self.machine.inputs.of(symbol).filter(|&path| self.machine.inputs[path].root == Root::Parameter(0))?;
        let (adt, name) = *self.machine.inputs.fields(path).first()?;
        let is_private =
            self.machine.program[adt?].syntax.variants.iter().all(|variant| !variant.public.contains(name));
        let is_own = |held: &std::sync::Arc<crate::facts::Held>| {
            !held.is_shared && self.machine.world.facts.is_side_stream(held, self.machine.krate)
        };
        (is_private && (outsider.class == Class::Fork || outsider.held.as_ref().is_some_and(is_own)))
            .then(|| Some((adt?, *name)))?
    }

    /// Whether an access goes to memory that is neither the receiver's nor new, and cudarc does not order it.
    fn is_unguarded_loan(&self, access: &SymbolicAccess) -> bool {
        let is_receivers = self.machine.heap[access.buffer].path.is_some_and(|path| {
            matches!(self.machine.inputs[path].root, Root::Parameter(0) | Root::Static(_) | Root::CStatic(_))
        });
        !is_receivers && self.machine.devices.size(access.buffer).is_none() && !self.is_guarded(access)
    }

    fn is_guarded(&self, access: &SymbolicAccess) -> bool {
        access.tracking == Tracking::On
            || access.tracking != Tracking::Off && self.machine.devices.has_live_events(access.buffer)
    }

    /// Work on a side stream that has waited for nothing at all.
    fn check_work_before(&mut self) {
        let name = self.machine.program[self.machine.function].syntax.name_span;
        let unordered =
            self.machine.devices.exposed.iter().filter(|it| !it.follows_a_wait && it.operation.work != Work::Free);
        let lent = unordered.filter(|it| self.is_unguarded_loan(&it.operation.accesses[0]));
        let mut found: Vec<_> = lent
            .filter_map(|it| Some((self.side_stream(it.operation.lane?)?, it.paths, it.operation.clone())))
            .collect();
        found.dedup_by(|a, b| a.0 == b.0);
        for (field, paths, operation) in found {
            let before = self.by_caller(name, Some(Lane::Host), &operation.accesses);
            self.report_assumed(&operation, &before, paths, Assumption::LentBuffer(Some(field)));
        }
    }

    /// Work that is left on a side stream, or on one that is made here and not handed out, and that nothing follows.
    fn check_work_after(&mut self, held: &[Value], end: Span) {
        let waiters = self.machine.timeline.waiters();
        let mut found = Vec::new();
        for pending in self.machine.timeline.pending().iter().rev().filter(|it| !it.operation.is_request()) {
            let Some(lane) =
                pending.operation.lane.filter(|lane| found.iter().all(|it: &(Lane, _, _, _)| it.0 != *lane))
            else {
                continue;
            };
            let is_temporary = self.machine.devices.created.iter().any(|it| it.lane == lane && !it.is_cached)
                && !self.machine.devices.mislaid.contains(&lane)
                && !self.machine.timeline.is_blocking(lane)
                && !self.keeps(held, &|object| self.leads_to_stream(object, lane));
            let field = self.side_stream(lane);
            let is_left = |access: &&SymbolicAccess| match is_temporary {
                true => !self.is_guarded(access) && self.keeps(held, &|object| object == access.buffer),
                false => field.is_some() && self.is_unguarded_loan(access),
            };
            let Some(access) = pending.operation.accesses.iter().find(is_left) else { continue };
            let others = waiters.iter().filter(|it| **it != lane);
            let followed =
                others.fold(Cond::NEVER, |any, other| any | self.machine.timeline.is_waited_for_by(pending, *other));
            let paths = self.machine.path & pending.live & access.when & !followed;
            if paths.is_certain_within(self.machine.path & pending.issued) {
                found.push((
                    lane,
                    field,
                    paths,
                    Operation { accesses: vec![access.clone()], ..pending.operation.clone() },
                ));
            }
        }
        for (_, field, paths, operation) in found {
            let after = self.by_caller(end, Some(Lane::Host), &operation.accesses);
            self.report_assumed(&after, &operation, paths, Assumption::LentBuffer(field));
        }
    }
}
