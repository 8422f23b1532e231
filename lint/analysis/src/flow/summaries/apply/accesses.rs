//! Makes the accesses of a summary in the caller: checks those that are exposed, and queues those that stay in flight.

use std::{rc::Rc, sync::Arc};

use smallvec::smallvec;

use super::Application;
use crate::{
    api::{Memory, Work},
    flow::{
        paths::Paths,
        value::{Region, Value},
    },
    ir::RecordTag,
    logic::Cond,
    order::{AccessLength, KernelUse, Lane, Operation, QueuedKernel, SymbolicAccess, TracedSpan},
    program::Ty,
    summary::{Size, Term, TermId, Use},
};

impl<'p> Application<'_, 'p> {
    pub(super) fn check(&mut self, access: &'p Use, after: &[Lane]) {
        self.each_case(access, &mut |this, region, lane| {
            let stream = lane.filter(|_| access.work != Work::Mpi);
            let is_harmless = stream.is_some_and(|stream| this.machine.effects().needs_no_check(region.buffer, stream));
            let operation = (!is_harmless).then(|| this.operation(access, region, lane));
            let (paths, machine) = (this.machine.path, &mut *this.machine);
            if operation.as_ref().is_some_and(|operation| machine.effects().captures(operation)) {
                return;
            }
            match lane {
                Some(lane) if access.is_through_slice => {
                    machine.effects().await_events(paths, region, access.writes, lane)
                }
                // Only the accessors of pinned and unified memory make the host wait.
                None if machine.devices.memory(region.buffer) == Memory::Device && access.work != Work::Free => {}
                None if access.is_through_slice && access.work != Work::Free => {
                    machine.effects().sync_own_event(region, this.call)
                }
                None if access.is_through_slice => return,
                _ => {}
            }
            if let Some(lane) = lane {
                machine.timeline.enter(machine.path, lane);
                machine.timeline.note_work(lane);
            }
            operation.iter().for_each(|operation| machine.effects().check_after(operation, after));
        });
    }

    pub(super) fn leave_in_flight(&mut self, access: &'p Use) {
        let before = self.machine.path;
        if self.summary.is_output(access.buffer) {
            self.machine.path = before & self.has_variants_of(access.buffer);
        }
        self.each_case(access, &mut |this, region, lane| {
            let operation = this.operation(access, region, lane);
            let (paths, machine, Some(lane)) = (this.machine.path, &mut *this.machine, lane) else { return };
            if !machine.effects().captures(&operation) {
                machine.timeline.enter(machine.path, lane);
                machine.effects().put_in_flight(lane, operation);
                if access.is_through_slice && access.work != Work::Mpi {
                    machine.effects().record_events(paths, region, access.writes, lane, access.work == Work::Kernel);
                }
            }
        });
        self.machine.path = before;
    }

    /// The paths on which the enums that an output lies in have the variants that lead to it.
    fn has_variants_of(&mut self, term: TermId) -> Cond {
        let (base, key) = match &self.summary.terms[term] {
            Term::Field(base, key, _) => (*base, key),
            Term::Element(base, ..) => return self.has_variants_of(*base),
            _ => return Cond::ALWAYS,
        };
        let Some(variant) = key.split_once('.').map(|it| it.0).or((key == "0").then_some("Some")) else {
            return self.has_variants_of(base);
        };
        let place = self.place(base);
        let holds = self.machine.test(&place, &mut |machine, value| match (machine.type_of(&value), value) {
            (Ty::Option(_), Value::Object(object)) => machine.symbols.is_set(machine.heap[object].symbol),
            (Ty::Adt(adt, _), Value::Object(object)) if key != "0" => {
                machine.is_variant(object, &RecordTag { adt: Some(adt), arguments: None, name: variant.into() })
            }
            _ => Cond::ALWAYS,
        });
        holds & self.has_variants_of(base)
    }

    /// Runs `action` with each region and lane that an access may have in the caller, on their paths.
    fn each_case(&mut self, access: &Use, action: &mut dyn FnMut(&mut Self, &Region, Option<Lane>)) {
        let (before, stand_in) = (self.machine.path, self.stand_in(access));
        let guard = stand_in.map_or_else(|| self.guard(access.guard), |(_, guard)| guard);
        if !before.meets(guard) {
            return;
        }
        let regions =
            stand_in.and_then(|(whole, _)| self.objects(whole)).unwrap_or_else(|| self.regions(access.buffer));
        let lanes = match access.on.filter(|_| !regions.is_empty()) {
            Some(party) => self.lanes(party),
            None => smallvec![(Cond::ALWAYS, Lane::Host)],
        };
        for (when, region) in regions.iter() {
            if stand_in.is_none() {
                self.machine.effects().buffer(region.buffer, access.memory);
            }
            for (paths, lane) in lanes.iter() {
                self.machine.path = before & guard & *when & *paths;
                if self.machine.path.is_possible() {
                    action(self, region, access.on.map(|_| *lane));
                }
            }
            self.machine.path = before;
        }
    }

    fn operation(&mut self, access: &'p Use, region: &Region, lane: Option<Lane>) -> Operation {
        if self.element != region.element {
            self.computed.drain(..).for_each(|term| self.numbers[term] = None);
        }
        self.element = region.element.clone();
        // The numbers are kept for other accesses, which have other paths.
        let paths = std::mem::replace(&mut self.machine.path, self.paths);
        let accesses = vec![self.access(access, region)];
        self.machine.path = paths;
        Operation { site: self.site(access), work: access.work, lane, accesses }
    }

    fn site(&mut self, access: &Use) -> Rc<TracedSpan> {
        let is_same = |site: &&Rc<TracedSpan>| {
            site.span == access.span && site.summarized.as_ref().is_some_and(|it| Arc::ptr_eq(it, &access.callers))
        };
        self.site.as_ref().filter(is_same).cloned().unwrap_or_else(|| {
            let (summarized, caller) = (Some(access.callers.clone()), self.machine.chain.clone());
            self.site.insert(Rc::new(TracedSpan { span: access.span, summarized, caller })).clone()
        })
    }

    fn access(&mut self, access: &'p Use, region: &Region) -> SymbolicAccess {
        if self.machine.unopened.contains(region.buffer) {
            return SymbolicAccess::to_all_in(region.buffer, access.writes, access.tracking);
        }
        let (extent, is_open_ended) = match &access.size {
            Size::Whole => (region.extent.clone(), region.is_open_ended),
            Size::Bytes(bytes) => (AccessLength::Bytes(self.number(bytes)), access.is_open_ended),
            Size::Unknown => (AccessLength::Open, false),
        };
        SymbolicAccess {
            buffer: region.buffer,
            start: &region.start + &self.number(&access.start),
            extent,
            is_open_ended,
            writes: access.writes,
            when: Cond::ALWAYS,
            kernel: access.kernel.map(|(at, parameter)| KernelUse { launch: self.launch(at), parameter }),
            argument: access.argument,
            tracking: access.tracking,
        }
    }

    fn launch(&mut self, at: usize) -> Rc<QueuedKernel> {
        if let Some(known) = &self.launches[at] {
            return known.clone();
        }
        let call = &self.summary.launches[at];
        let mut known = |number| Some(self.number(number)).filter(|it| !self.machine.symbols.has_guess(it));
        let [grid, block] = [&call.grid, &call.block].map(|sizes| {
            let [x, y, z] = sizes.as_ref()?.each_ref().map(&mut known);
            Some([x?, y?, z?])
        });
        let arguments = call.arguments.iter().map(|it| known(it.as_ref()?)).collect();
        let launch = QueuedKernel {
            name: call.name,
            module: call.module.clone(),
            grid,
            block,
            arguments,
            numbers: call.numbers,
        };
        self.launches[at].insert(launch.into()).clone()
    }
}
