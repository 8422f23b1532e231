//! cudarc's event tracking, step by step as the library does it, so that its holes come out by themselves.

use super::{Effects, Invocation, waits::WaitKind};
use crate::{
    api::{Kind, Memory},
    flow::{
        ObjectId,
        value::{Form, Region, Value},
    },
    logic::{Cond, Symbol},
    order::Lane,
    program::Ty,
    source::Span,
};

/// What a slice has besides its memory.
pub(super) struct Tracker {
    /// A holder of the stream that it is freed on.
    home: Value,
    context: Symbol,
    /// The paths on which it was made with events.
    has_events: Cond,
    /// Pinned and unified memory has one event for reads and writes.
    memory: Memory,
}

impl super::Devices {
    /// Whether cudarc may order the uses of a buffer by its events.
    pub(super) fn has_live_events(&self, buffer: ObjectId) -> bool {
        self.trackers
            .get(&buffer)
            .is_some_and(|it| (it.has_events & self.contexts[&it.context].is_enabled).is_possible())
    }

    /// A holder of the stream that a slice of device memory is freed on.
    pub fn home(&self, slice: ObjectId) -> Option<&Value> {
        self.trackers.get(&slice).filter(|tracker| tracker.memory == Memory::Device).map(|tracker| &tracker.home)
    }

    /// Whether the function has turned tracking off on all of `paths`, and has left it on in no context of its own.
    pub fn has_stopped_tracking(&self, paths: Cond) -> bool {
        let mut own = self.contexts.values().filter(|context| !context.is_foreign);
        paths.implies(self.stops_tracking) && own.all(|context| !context.is_enabled.meets(paths))
    }
}

impl Effects<'_, '_> {
    /// Whether an object is the stream of `lane`, or a slice or handle that belongs to it.
    pub(super) fn leads_to_stream(&self, object: ObjectId, lane: Lane) -> bool {
        let symbol = self.machine.heap[object].symbol;
        let bound = self.machine.devices.bindings.get(&symbol).map(|cell| Value::Ref(*cell, false));
        let bound = bound.or_else(|| Some(self.machine.devices.trackers.get(&object)?.home.clone()));
        let is_it = |object: ObjectId| {
            self.machine.devices.streams.get(&self.machine.heap[object].symbol).is_some_and(|it| it.lane == lane)
        };
        is_it(object)
            || bound
                .is_some_and(|it| self.machine.any_within(&it, &mut |it| matches!(it, Value::Object(it) if is_it(*it))))
    }

    pub(super) fn add_tracker(&mut self, owner: ObjectId, memory: Memory, home: Value, context: Symbol) {
        let has_events = if memory == Memory::Device { self.context(context).is_enabled } else { Cond::ALWAYS };
        self.machine.devices.trackers.insert(owner, Tracker { home, context, has_events, memory });
    }

    /// A callee has turned tracking off in the contexts among its arguments, and in those that are out of sight.
    pub(in crate::flow) fn stop_tracking(&mut self, arguments: &[Value]) {
        let mut given: Vec<_> = arguments.iter().map(|argument| self.context_of(argument)).collect();
        given.push(self.machine.devices.foreign_context);
        let paths = self.machine.path;
        given.into_iter().for_each(|context| self.context(context).is_enabled &= !paths);
        self.machine.devices.stops_tracking |= paths;
    }

    pub(super) fn home_of(&mut self, value: &Value) -> Option<Value> {
        let owner = self.device_region(value)?.owner?;
        Some(self.machine.devices.trackers.get(&owner)?.home.clone())
    }

    fn is_tracking(&self, context: Symbol) -> Cond {
        let context = &self.machine.devices.contexts[&context];
        context.is_enabled
            & if self.machine.devices.release.tracks_only_with_streams() { context.has_streams() } else { Cond::ALWAYS }
    }

    /// The paths on which uses of a region wait for its events.
    pub(super) fn is_tracked(&self, region: &Region) -> Cond {
        let tracker = region.owner.and_then(|owner| self.machine.devices.trackers.get(&owner));
        tracker.map_or(Cond::NEVER, |tracker| tracker.has_events & self.is_tracking(tracker.context))
    }

    /// A region's tracker, and its events for reads and for writes.
    fn events(&self, region: &Region) -> Option<(&Tracker, Lane, Lane)> {
        let (tracker, symbol) =
            (self.machine.devices.trackers.get(&region.owner?)?, self.machine.heap[region.owner?].symbol);
        Some((
            tracker,
            if tracker.memory == Memory::Device { Lane::Reads(symbol) } else { Lane::Writes(symbol) },
            Lane::Writes(symbol),
        ))
    }

    /// The first half of a tracked use.
    pub(in crate::flow) fn await_events(&mut self, paths: Cond, region: &Region, is_mutable: bool, stream: Lane) {
        let Some((tracker, reads, writes)) = self.events(region) else { return };
        let paths = paths & if tracker.memory == Memory::Device { self.is_tracked(region) } else { Cond::ALWAYS };
        if paths.is_possible() {
            self.machine.timeline.wait(paths, stream, writes);
            if is_mutable && reads != writes {
                self.machine.timeline.wait(paths, stream, reads);
            }
        }
    }

    /// The second half. A launch records for unified memory in any case.
    pub(in crate::flow) fn record_events(
        &mut self,
        paths: Cond,
        region: &Region,
        is_mutable: bool,
        stream: Lane,
        is_launch: bool,
    ) {
        let Some((tracker, reads, writes)) = self.events(region) else { return };
        let is_forced = self.machine.devices.release.always_records()
            && !(is_launch && tracker.memory == Memory::Device)
            || is_launch && tracker.memory == Memory::Unified;
        let paths = paths & if is_forced { tracker.has_events } else { self.is_tracked(region) };
        self.machine.timeline.record(paths, if is_mutable { writes } else { reads }, stream);
    }

    /// The stream of a source that lies in another context than `context`, which is where cudarc records its read.
    pub(super) fn other_context_home(&mut self, region: &Region, context: Symbol) -> Option<Lane> {
        let (tracker, ..) = self.events(region).filter(|(tracker, ..)| tracker.memory == Memory::Device)?;
        let ordinal = |context| self.machine.devices.contexts[&context].ordinal;
        let is_other = ordinal(tracker.context).zip(ordinal(context)).is_some_and(|(own, other)| own != other);
        let home = is_other.then(|| self.machine.peeled(&tracker.home))?;
        Some(self.stream(&home)?.lane)
    }

    /// Whether a source lies in another context that was made in sight, and may be on another device.
    pub(super) fn may_be_on_other_device(&mut self, region: &Region, context: Symbol) -> bool {
        let Some((tracker, ..)) = self.events(region).filter(|it| it.0.context != context) else { return false };
        let both = [tracker.context, context].map(|context| &self.machine.devices.contexts[&context]);
        both.iter().all(|it| !it.is_foreign) && both.iter().any(|it| it.ordinal.is_none())
    }

    /// What a slice's destructor and `leak` do first.
    pub(super) fn await_on_home(&mut self, region: &Region) {
        let Some((tracker, reads, writes)) = self.events(region) else { return };
        let paths =
            if self.machine.devices.release.always_records() { tracker.has_events } else { self.is_tracked(region) };
        self.with_stream(tracker.home.clone(), &mut |this, home| {
            home.into_iter().for_each(|home| {
                [reads, writes]
                    .into_iter()
                    .for_each(|it| this.machine.timeline.wait(this.machine.path & paths, home.lane, it))
            });
            Value::Unit
        });
    }

    /// What the host accessors and the destructor of pinned and unified memory do first.
    pub(in crate::flow) fn sync_own_event(&mut self, region: &Region, span: Span) {
        if let Some((_, _, event)) = self.events(region) {
            self.machine.timeline.sync(self.machine.path, event);
        }
        self.machine
            .attached(region.buffer, "attached stream")
            .into_iter()
            .for_each(|stream| self.sync_value(stream, span));
    }

    pub(super) fn device_pointer(&mut self, region: &Region, is_mutable: bool, call: &Invocation) -> Value {
        self.machine.devices.unwritten.doubt();
        let address = Value::from(Region { form: Form::Address, is_mutable, ..region.clone() });
        if call.on.is_none() {
            return self.machine.leaked(address);
        }
        let guard = self.machine.new_object(Ty::api(Kind::Guard));
        self.await_events(self.machine.path, region, is_mutable, call.stream.map_or(Lane::Lost, |stream| stream.lane));
        self.machine.attach(guard, "records", address.clone());
        self.bind_stream(guard, call.on.clone().unwrap_or_default());
        self.machine.pair(address, guard.into())
    }

    pub(super) fn drop_guard(&mut self, guard: ObjectId, span: Span) {
        let (syncs, records) = (self.machine.attached(guard, "syncs"), self.machine.attached(guard, "records"));
        let on = syncs.clone().unwrap_or(guard.into());
        if syncs.is_some() || records.is_some() {
            self.with_stream(on, &mut |this, stream| {
                match (&records, stream) {
                    (Some(Value::Memory(region)), _) => {
                        let lane = stream.map_or(Lane::Lost, |stream| stream.lane);
                        this.record_events(this.machine.path, region, region.is_mutable, lane, false)
                    }
                    _ => this.sync_stream(stream, WaitKind::Stream(stream.map(|it| it.lane)), span),
                }
                Value::Unit
            });
        }
    }
}
