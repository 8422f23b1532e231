//! Allocations, views and frees.

use std::rc::Rc;

use super::{Effects, Invocation, operand::Operand, streams::Stream, waits::WaitKind};
use crate::{
    api::{Effect, Kind, Memory, Work},
    flow::{
        ObjectId,
        paths::Paths,
        region::size_of,
        value::{Form, Region, Value},
    },
    logic::{Cond, Poly},
    order::{AccessLength, Operation, TracedSpan},
    program::Ty,
    source::Span,
};

pub(in crate::flow) struct Buffer {
    pub memory: Memory,
    /// `None` if it was allocated out of sight.
    pub birth: Option<Birth>,
    pub frees: Vec<(Cond, Rc<TracedSpan>)>,
    /// The paths on which MPI has used it.
    pub is_communicated: Cond,
    /// The size of its elements, where only a later cast or declaration has told.
    pub element: Option<i64>,
    /// The paths on which it has `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
    pub syncs_memops: Cond,
}

pub(in crate::flow) struct Birth {
    pub site: Rc<TracedSpan>,
    pub size: Poly,
    pub time: u32,
    /// The pass of the loop that it was made in.
    pub pass: Option<u32>,
    /// Whether a comparison led to it, as when a buffer is grown.
    pub follows_comparison: bool,
    /// Whether it came from a pool, in the order of a stream.
    pub is_pooled: bool,
}

impl Effects<'_, '_> {
    /// `memory` only counts if nothing better is known.
    pub(in crate::flow) fn buffer(&mut self, object: ObjectId, memory: Memory) -> &mut Buffer {
        let memory = self.memory_by_facts(object).unwrap_or(memory);
        self.machine.devices.has_host_buffers |= memory != Memory::Device;
        let buffer = || Buffer {
            memory,
            birth: None,
            frees: Vec::new(),
            is_communicated: Cond::NEVER,
            element: None,
            syncs_memops: Cond::NEVER,
        };
        self.machine.devices.buffers.entry(object).or_insert_with(buffer)
    }

    /// Makes a buffer of what a field points to, if that is pinned or unified memory.
    pub(in crate::flow) fn learn_memory(&mut self, object: ObjectId) {
        self.memory_by_facts(object).into_iter().for_each(|memory| _ = self.buffer(object, memory));
    }

    fn memory_by_facts(&self, object: ObjectId) -> Option<Memory> {
        let (machine, facts) = (&*self.machine, self.machine.world.facts);
        let (it, allocated) = (&machine.heap[object], || facts.raw_host_memory(machine.krate));
        let is_in_question = match &it.ty {
            _ if it.path.is_none() || machine.devices.is_buffer(object) => false,
            Ty::Pointer(..) | Ty::Number(8) | Ty::Api(Kind::Address, _) => !allocated().is_empty(),
            Ty::Sequence(element) => element.size().is_some() && allocated().contains(&Memory::Registered),
            _ => false,
        };
        machine.inputs.host_memory(it.path.filter(|_| is_in_question)?, machine.function, machine.world)
    }

    pub(in crate::flow) fn learn_element(&mut self, region: &Region, element: &Ty) {
        if let Some(buffer) = self.machine.devices.buffers.get_mut(&region.buffer) {
            buffer.element = buffer.element.or(element.size());
        }
    }

    /// The memory of one of cudarc's slices or views.
    pub(in crate::flow) fn device_region(&mut self, value: &Value) -> Option<Region> {
        let (object, kind) = match (value, self.machine.type_of(value)) {
            (Value::Memory(region), _) if matches!(region.form, Form::Owner | Form::View) => {
                return Some(Region::clone(region));
            }
            (Value::Object(object), Ty::Api(kind, _)) if kind.is_memory() => (*object, kind),
            _ => return None,
        };
        if !self.machine.devices.trackers.contains_key(&object) {
            let memory = match kind {
                Kind::Pinned => Memory::Pinned,
                Kind::Unified => Memory::Unified,
                _ => Memory::Device,
            };
            self.buffer(object, memory);
            let home = Value::Ref(self.foreign_stream(object), false);
            self.add_tracker(object, memory, home, self.machine.devices.foreign_context);
        }
        Some(Region {
            form: if kind == Kind::View { Form::View } else { Form::Owner },
            owner: Some(object),
            ..self.machine.whole(object)
        })
    }

    pub(super) fn allocation_effect(&mut self, effect: Effect, call: &mut Invocation) -> Value {
        let (memory, is_raw) = match effect {
            Effect::Allocate(memory) => (memory, false),
            Effect::AllocateRaw(memory) => (memory, true),
            _ => return self.global(call),
        };
        let source =
            call.operands.first().and_then(|operand| operand.regions.first()).map(|(_, region)| region.clone());
        let element = source.as_ref().map_or_else(|| size_of(&call.element), |source| source.element.clone());
        let size = match (source, call.details.first()) {
            (Some(source), _) => self.machine.region_bytes(&source),
            (_, Some(bytes)) if is_raw => self.machine.number(bytes),
            (_, Some(length)) => &self.machine.number(length) * &element,
            _ => self.machine.symbols.fresh(true).into(),
        };
        let buffer = self.machine.new_object(Ty::Unknown);
        let follows_comparison = self.machine.frames.iter().rev().take(3).any(|frame| frame.has_compared);
        let is_pooled = memory == Memory::Device && (!is_raw || call.on.is_some());
        let birth = Birth {
            site: self.machine.site(call.span),
            size,
            time: self.machine.timeline.now(),
            pass: self.machine.loops.pass(),
            follows_comparison,
            is_pooled,
        };
        self.buffer(buffer, memory).birth = Some(birth);
        let form = match (is_raw, memory) {
            (false, _) => Form::Owner,
            (true, Memory::Pinned) => Form::Pointer,
            (true, _) => Form::Address,
        };
        let region = Region { form, element, owner: (!is_raw).then_some(buffer), ..self.machine.whole(buffer) };
        if !is_raw {
            self.add_owner(buffer, memory, call);
        }
        // Memory from the pool may only be used after this point of the stream.
        if is_pooled {
            let operand = Operand::of(Region { form: Form::Address, ..region.clone() }, true);
            self.enqueue(Work::Allocation, call.stream, &[operand], call.span);
        }
        if memory == Memory::Device {
            let allocated = (!is_raw).then(|| self.machine.site(call.span));
            self.machine.devices.unwritten.add(buffer, allocated);
        }
        call.operands.push(Operand::of(region.clone(), true));
        region.into()
    }

    fn add_owner(&mut self, owner: ObjectId, memory: Memory, call: &Invocation) {
        let (home, context) = match (memory, call.stream) {
            (Memory::Device, stream) => {
                (self.stream_value(stream), stream.map_or(self.machine.devices.foreign_context, |it| it.context))
            }
            _ => (Value::Unit, self.context_of(&call.subject())),
        };
        self.add_tracker(owner, memory, home, context);
    }

    /// A variable of a module, which has no events.
    fn global(&mut self, call: &Invocation) -> Value {
        let Value::Object(module) = self.machine.peeled(&call.subject()) else { return self.machine.lost() };
        let name = self.machine.unknown_result("global", &call.details, &Ty::Unknown, false);
        let key = crate::flow::heap::Key::Index(self.machine.number(&name));
        let cell = self.machine.part(module, key, &Ty::Unknown);
        let Value::Object(buffer) = self.machine.get(cell) else { return self.machine.lost() };
        self.buffer(buffer, Memory::Device);
        Region { form: Form::View, element: 1.into(), ..self.machine.whole(buffer) }.into()
    }

    pub(super) fn memory_effect(&mut self, effect: Effect, call: &Invocation) -> Value {
        self.each_target(call.subject(), &mut |this, _, subject| {
            let region = match &subject {
                Value::Memory(region) => Some(Region::clone(region)),
                _ => this.device_region(&subject).or_else(|| this.machine.host_region(&subject)),
            };
            match region {
                Some(region) => this.region_effect(effect, region, call),
                None => this.machine.lost(),
            }
        })
    }

    fn region_effect(&mut self, effect: Effect, region: Region, call: &Invocation) -> Value {
        let view = Region { form: Form::View, ..region.clone() };
        match effect {
            Effect::Slice => self.split(call.detail(), &mut |this, range| this.machine.subregion(&view, &range).into()),
            Effect::SplitAt => self.split(call.detail(), &mut |this, middle| this.machine.halves(&view, &middle)),
            Effect::Chunks => self.machine.builtins().chunks(view, &call.detail()),
            Effect::Transmute => {
                let element = size_of(&call.element);
                Region { extent: AccessLength::Bytes(&self.machine.number(&call.detail()) * &element), element, ..view }
                    .into()
            }
            Effect::DevicePointer { mutable } => self.device_pointer(&region, mutable, call),
            Effect::HostView { mutable, is_pointer } => {
                self.sync_own_event(&region, call.span);
                Region { form: if is_pointer { Form::Pointer } else { Form::Slice }, is_mutable: mutable, ..region }
                    .into()
            }
            Effect::Leak => {
                self.machine.devices.unwritten.doubt();
                self.await_on_home(&region);
                Region { form: Form::Address, owner: None, ..region }.into()
            }
            Effect::Adopt => {
                let owner = self.machine.new_object(Ty::Unknown);
                self.buffer(region.buffer, Memory::Device);
                self.add_owner(owner, Memory::Device, call);
                let extent = AccessLength::Bytes(&self.machine.number(&call.detail()) * &region.element);
                Region { form: Form::Owner, owner: Some(owner), extent, ..region }.into()
            }
            Effect::Attach => {
                let stream = self.stream_value(call.stream);
                self.machine.attach(region.buffer, "attached stream", stream);
                Value::Unit
            }
            Effect::Register => {
                self.buffer(region.buffer, Memory::Registered).memory = Memory::Registered;
                Value::Unit
            }
            _ => {
                self.free(&region, call.on.as_ref().map(|_| call.stream), call.span);
                Value::Unit
            }
        }
    }

    pub(in crate::flow) fn drop_owner(&mut self, region: &Region, span: Span) {
        self.machine.devices.current = None;
        if self.machine.devices.memory(region.buffer) != Memory::Device {
            self.sync_own_event(region, span);
            self.await_device(None, span);
            return self.free(region, None, span);
        }
        self.await_on_home(region);
        let Some(home) = self.home_of(&region.clone().into()) else { return };
        self.with_stream(home.clone(), &mut |this, stream| {
            this.free(region, Some(stream), span);
            Value::Unit
        });
        self.machine.discard(home, span);
    }

    pub(in crate::flow) fn drop_host_memory(&mut self, object: ObjectId, span: Span) {
        if self.machine.devices.is_buffer(object) {
            self.free(&self.machine.whole(object), None, span);
        }
    }

    /// Drivers wait for all streams before they free memory, but not for null or for memory from a pool.
    pub(super) fn await_device(&mut self, freed: Option<&Value>, span: Span) {
        let mut paths =
            self.machine.path & freed.is_none_or(|freed| self.machine.peeled(freed).as_constant() != Some(0)).into();
        for (given, region) in freed.map(|freed| self.regions(freed)).unwrap_or_default() {
            let birth = self.machine.devices.buffers.get(&region.buffer).and_then(|buffer| buffer.birth.as_ref());
            paths &= !(given & birth.is_some_and(|birth| birth.is_pooled).into());
        }
        self.only_on(paths, |this| {
            if this.settle_streams(this.machine.path, |_| false) {
                this.note_wait(WaitKind::Download, span);
            }
        });
    }

    /// Frees a buffer in the order of a stream, or at once.
    fn free(&mut self, region: &Region, on: Option<Option<Stream>>, span: Span) {
        let is_captured = self.machine.devices.is_capturing(self.machine.path) && on.is_some();
        let Some(buffer) = self.machine.devices.buffers.get(&region.buffer).filter(|_| !matches!(on, Some(None)))
        else {
            return;
        };
        let is_new = buffer.frees.iter().fold(self.machine.path, |paths, free| paths & !free.0);
        self.only_on(is_new, |this| {
            let (site, lane) = (this.machine.site(span), on.flatten().map(|stream| stream.lane));
            let access = Operand::of(this.machine.whole(region.buffer), true)
                .accesses()
                .map(|it| crate::order::SymbolicAccess { extent: AccessLength::Whole, ..it });
            lane.into_iter().for_each(|lane| this.machine.timeline.enter(this.machine.path, lane));
            this.check(&Operation { site: site.clone(), work: Work::Free, lane, accesses: access.collect() });
            this.note_freed_for_churn(region.buffer, &site);
            let paths = this.machine.path;
            this.machine.timeline.retire(paths, region.buffer);
            // A graph may allocate and free memory of its own.
            this.buffer(region.buffer, Memory::Device).frees.extend((!is_captured).then_some((paths, site)));
        });
    }
}
