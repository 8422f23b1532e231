//! Copies and memsets, and which of them make the host wait.

use inflight_effects::{CopyCall, HostWait, Residence, Space};

use super::{Effects, Invocation, operand::Operand, waits::WaitKind};
use crate::{
    api::{Effect, Memory, Work},
    flow::{
        Machine, ObjectId,
        paths::Paths,
        value::{Form, Region, Value},
    },
    logic::Cond,
    observed::Loss,
    order::{AccessLength, Operation},
    program::Ty,
};

/// `CU_CTX_SYNC_MEMOPS` and `cudaDeviceSyncMemops`.
const CONTEXT_FLAG: i64 = 0x80;
/// `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
const POINTER_ATTRIBUTE: i64 = 6;

/// Where a side of a copy is on which paths.
type Residences = Vec<(Cond, Residence)>;

impl Effects<'_, '_> {
    pub(super) fn copy_effect(&mut self, effect: Effect, call: &mut Invocation) -> Option<Value> {
        match effect {
            Effect::Transfer { to, from, is_async, is_sized } => {
                call.operands.iter_mut().flat_map(|it| &mut it.regions).for_each(|it| self.recognize(&mut it.1));
                if !is_sized {
                    self.match_sizes(&mut call.operands);
                }
                let spaces = [(to, true), (from, false)].map(|(space, is_target)| self.space(space, is_target, call));
                return self.copy(spaces, is_async, call);
            }
            Effect::Memset { is_async } => {
                self.machine.observed.count(Work::Memset, call.span, self.followed(&call.operands));
                let to = self.residences(call.operands.first(), Space::Device, is_async);
                let [_, blocks] = self.host_waits(&call.operands, is_async, &to, None);
                self.enqueue(Work::Memset, call.stream, &call.operands, call.span);
                self.only_on(blocks, |this| this.sync_stream(call.stream, WaitKind::Download, call.span));
            }
            Effect::ContextFlags { is_explicit } => {
                let is_set = self.names_sync_memops(&call.detail(), |flags| flags & CONTEXT_FLAG != 0);
                self.machine.devices.syncs_memops |= self.machine.path & is_set.unwrap_or(is_explicit).into();
            }
            _ => {
                let [value, attribute] = &call.details[..] else { return None };
                if self.names_sync_memops(attribute, |attribute| attribute == POINTER_ATTRIBUTE) != Some(false) {
                    let is_set = Cond::from(self.machine.peeled(value).as_constant() != Some(0));
                    for (paths, region) in self.regions(&call.subject()) {
                        let (paths, buffer) = (self.machine.path & paths, self.buffer(region.buffer, Memory::Device));
                        buffer.syncs_memops = paths.select(is_set, buffer.syncs_memops);
                    }
                }
            }
        }
        None
    }

    /// A number that is copied to or from is an address, and the facts may know what it points to.
    fn recognize(&mut self, region: &mut Region) {
        if matches!(self.machine.heap[region.buffer].ty, Ty::Number(_)) && region.form == Form::Slice {
            region.form = Form::Address;
        }
        self.learn_memory(region.buffer);
    }

    /// `None` if the lint cannot read the value.
    fn names_sync_memops(&self, value: &Value, is_code: impl Fn(i64) -> bool) -> Option<bool> {
        match self.machine.peeled(value) {
            Value::Record(it) => Some(it.shape.name.contains("SYNC_MEMOPS") || it.shape.name.contains("SyncMemops")),
            value => value.as_constant().map(is_code),
        }
    }

    /// A `cudaMemcpyKind` in place of [`Space::ByKind`].
    fn space(&self, space: Space, is_target: bool, call: &Invocation) -> Space {
        let Space::ByKind(_) = space else { return space };
        let names = ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice"];
        let code = match self.machine.peeled(&call.detail()) {
            Value::Record(kind) => {
                names.iter().position(|name| kind.shape.name.ends_with(name)).map(|code| code as i64)
            }
            kind => kind.as_constant(),
        };
        match code {
            Some(code @ 0..=3) if code & (if is_target { 1 } else { 2 }) == 0 => Space::Host,
            Some(0..=3) => Space::Device,
            _ => Space::Any,
        }
    }

    /// Host memory that came from out of sight counts as the kind with which the call waits for more.
    fn residence(&self, region: Option<&Region>, space: Space, is_async: bool) -> Residence {
        let is_vector =
            |it: &Region| it.form == Form::Slice || matches!(self.machine.heap[it.buffer].ty, Ty::Sequence(_));
        match region.map(|region| self.machine.devices.memory(region.buffer)) {
            Some(Memory::Device) => Residence::Device,
            Some(Memory::Unified) => Residence::Managed,
            Some(Memory::Pinned | Memory::Registered) => Residence::Pinned,
            _ if matches!(space, Space::Device | Space::Opaque) => Residence::Device,
            _ if region.is_some_and(is_vector) => Residence::Pageable,
            _ if space == Space::Any && region.is_some_and(|it| it.form == Form::Address) => Residence::Device,
            _ if is_async => Residence::Pageable,
            _ => Residence::Pinned,
        }
    }

    fn residences(&self, operand: Option<&Operand>, space: Space, is_async: bool) -> Residences {
        let regions = operand.into_iter().flat_map(|operand| &operand.regions);
        let mut all: Residences =
            regions.map(|(paths, it)| (*paths, self.residence(Some(it), space, is_async))).collect();
        let rest = all.iter().fold(self.machine.path, |rest, known| rest & !known.0);
        all.push((rest, self.residence(None, space, is_async)));
        all
    }

    /// The paths on which the host waits for the stream's earlier work, and those on which it waits for the call's own.
    fn host_waits(
        &self,
        operands: &[Operand],
        is_async: bool,
        to: &Residences,
        from: Option<&Residences>,
    ) -> [Cond; 2] {
        let regions = operands.iter().flat_map(|operand| &operand.regions);
        let marked =
            regions.filter_map(|(paths, it)| Some(*paths & self.machine.devices.buffers.get(&it.buffer)?.syncs_memops));
        let is_marked = marked.fold(self.machine.devices.syncs_memops, |any, paths| any | paths);
        let sources: Vec<_> =
            from.map_or(vec![(Cond::ALWAYS, None)], |all| all.iter().map(|it| (it.0, Some(it.1))).collect());
        let (mut earlier, mut own) = (Cond::NEVER, Cond::NEVER);
        for (&(to_paths, to), &(from_paths, from)) in
            to.iter().flat_map(|to| sources.iter().map(move |from| (to, from)))
        {
            for (paths, syncs_memops) in [(is_marked, true), (!is_marked, false)] {
                match (CopyCall { is_async, to, from, syncs_memops }).wait(false) {
                    HostWait::Nothing => {}
                    HostWait::Earlier => earlier |= to_paths & from_paths & paths,
                    HostWait::All => own |= to_paths & from_paths & paths,
                }
            }
        }
        [earlier, own]
    }

    /// The driver stages pageable memory: it is done with that when the call returns.
    fn copy(&mut self, [to, from]: [Space; 2], is_async: bool, call: &mut Invocation) -> Option<Value> {
        self.machine.observed.count(Work::Copy, call.span, self.followed(&call.operands));
        let side = |is_target| call.operands.iter().find(|operand| operand.is_mutable == is_target);
        let (targets, sources) =
            (self.residences(side(true), to, is_async), self.residences(side(false), from, is_async));
        let [earlier, mut own] = self.host_waits(&call.operands, is_async, &targets, Some(&sources));
        if side(false).into_iter().flat_map(|source| &source.regions).any(|it| self.holds_addresses(it.1.buffer)) {
            self.machine.lose(call.span, Loss::AddressTable);
        }
        let mut staged = Vec::new();
        for operand in &mut call.operands {
            let space = if operand.is_mutable { to } else { from };
            // A value that the lint does not know to be a pointer may be a slice that cudarc tracks.
            let is_staged = |region: &Region| {
                self.machine.devices.memory(region.buffer) == Memory::Host
                    && (region.form == Form::Slice
                        || self.residence(Some(region), space, is_async) != Residence::Device)
            };
            staged.extend(operand.regions.extract_if(.., |(_, it)| is_staged(it)).map(|it| (it, operand.is_mutable)));
        }
        if !staged.is_empty() && self.machine.devices.release.syncs_pageable_copies() {
            own = Cond::ALWAYS;
        }
        self.only_on(earlier, |this| this.sync_stream(call.stream, WaitKind::Download, call.span));
        self.enqueue(Work::Copy, call.stream, &call.operands, call.span);
        self.only_on(own, |this| this.sync_stream(call.stream, WaitKind::Download, call.span));
        for ((paths, region), writes) in staged {
            // A graph keeps the address, and copies at each launch.
            let accesses = Operand::new(Value::Unit, vec![(paths, region.clone())], writes).accesses().collect();
            let (site, lane) = (self.machine.site(call.span), call.stream.map(|stream| stream.lane));
            if self.captures(&Operation { site, work: Work::Copy, lane, accesses }) {
                self.buffer(region.buffer, Memory::Host);
                continue;
            }
            self.only_on(paths, |this| this.host_access(&region, writes, call.span));
        }
        call.operands
            .iter()
            .filter(|operand| operand.is_mutable)
            .for_each(|operand| self.machine.scramble(&operand.value, false));
        let [source] = &call.operands[..] else { return None };
        let length = source.regions.first().map(|(_, region)| self.machine.region_length(region));
        Some(self.machine.builtins().data(length).into())
    }

    /// Whether device addresses are known to be among the elements of a buffer.
    fn holds_addresses(&self, buffer: ObjectId) -> bool {
        let Machine { devices, .. } = &*self.machine;
        self.machine.any_within(&buffer.into(), &mut |value| {
            matches!(value, Value::Memory(it) if matches!(it.form, Form::Address | Form::Pointer)
                && it.buffer != buffer
                && devices.memory(it.buffer) != Memory::Host)
        })
    }

    /// A copy moves as many bytes as its host side has, or else its source, and may leave the rest of the other alone.
    fn match_sizes(&mut self, operands: &mut [Operand]) {
        let is_host = |operand: &Operand| {
            operand
                .regions
                .iter()
                .any(|(_, it)| self.machine.devices.memory(it.buffer) != Memory::Device && it.form != Form::Address)
        };
        let Some(ruler) = operands.iter().position(is_host).or(operands.iter().position(|it| !it.is_mutable)) else {
            return;
        };
        let [(_, measured)] = &operands[ruler].regions[..] else { return };
        let (length, is_open) = (self.machine.region_length(measured), measured.extent == AccessLength::Open);
        let element = measured.element.clone();
        operands[ruler].regions[0].1.is_open_ended = false;
        if is_open || self.machine.symbols.has_guess(&length) {
            return;
        }
        for (_, region) in operands.iter_mut().enumerate().filter(|it| it.0 != ruler).flat_map(|it| &mut it.1.regions) {
            // A plain address has no elements of its own.
            let bytes = &length * if region.element.as_constant().is_some() { &region.element } else { &element };
            if region.extent == AccessLength::Open || self.machine.region_bytes(region) != bytes {
                (region.extent, region.is_open_ended) = (AccessLength::Bytes(bytes), false);
            }
        }
    }
}
