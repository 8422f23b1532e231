//! C functions whose source is at hand. `inflight_kernels` has read their steps, which are carried out here.

use inflight_kernels::{Action, Direction, Launcher, Origin, PointerUse, Resource, WorkKind};

use super::{Effects, operand::Operand, waits::WaitKind};
use crate::{
    api::{Memory, Work},
    flow::{
        inputs::Root,
        paths::Paths,
        value::{Form, Region, Value},
    },
    logic::Cond,
    observed::{CStatic, Loss},
    order::{AccessLength, Lane, Operation},
    program::Ty,
    source::Span,
};

/// One call, with the streams and events that it has made so far.
struct LauncherCall<'c> {
    arguments: &'c [Value],
    made: Vec<(usize, Value)>,
    span: Span,
}

impl Effects<'_, '_> {
    /// Gives the stream, event or memory that it returns, if any.
    pub(super) fn apply_launcher(&mut self, launcher: &Launcher, arguments: &[Value], span: Span) -> Option<Value> {
        let call = &mut LauncherCall { arguments, made: Vec::new(), span };
        if !launcher.steps.is_empty() {
            self.note_activity();
        }
        // Its steps may lie on different branches, so they are not held against each other.
        let outer = self.machine.devices.first_unrelated.replace(self.machine.timeline.now());
        launcher.steps.iter().for_each(|step| self.launcher_step(&step.action, call));
        self.machine.devices.first_unrelated = outer;
        for (at, origin) in launcher.stores.iter().filter(|store| matches!(store.1, Origin::New { .. })) {
            let value = self.origin(origin, call);
            arguments
                .get(*at)
                .zip(value)
                .into_iter()
                .for_each(|(out, value)| self.write_through(out.clone(), &value, span));
        }
        launcher.returns.as_ref().and_then(|origin| self.origin(origin, call))
    }

    fn origin(&mut self, origin: &Origin, call: &mut LauncherCall) -> Option<Value> {
        Some(match origin {
            Origin::Parameter(at) => call.arguments.get(*at)?.clone(),
            Origin::Inside(at, Some(field)) => match self.machine.peeled(call.arguments.get(*at)?) {
                Value::Record(record) => self.machine.get(record.field(field)?),
                _ => return None,
            },
            Origin::Static { name, place } => {
                self.c_static(&CStatic { name: name.as_str().into(), place: place.clone() })
            }
            Origin::New { id, resource } => {
                call.made.iter().find(|made| made.0 == *id).map(|made| made.1.clone()).unwrap_or_else(|| {
                    let value = self.new_resource(*resource, call.span);
                    call.made.push((*id, value.clone()));
                    value
                })
            }
            Origin::Legacy => Value::int(0),
            Origin::PerThread => Value::int(2),
            Origin::Inside(_, None) | Origin::Unknown => return None,
        })
    }

    /// A `static` or global variable of the C code, which all calls share.
    pub(in crate::flow) fn c_static(&mut self, variable: &CStatic) -> Value {
        let known =
            self.machine.devices.c_statics.iter().find(|known| known.0 == *variable).map(|known| known.1.clone());
        known.unwrap_or_else(|| {
            let (symbol, ty) = (self.machine.symbols.fresh(false), Ty::Pointer(true, Ty::Unknown.into()));
            self.machine.inputs.add_root(symbol, Root::CStatic(self.machine.devices.c_statics.len()), &ty);
            let value = self.machine.unknown(&ty, symbol, None);
            self.machine.devices.c_statics.push((variable.clone(), value.clone()));
            value
        })
    }

    fn new_resource(&mut self, resource: Resource, span: Span) -> Value {
        let memory = match resource {
            Resource::Stream { is_non_blocking } => return self.new_raw_stream(is_non_blocking, span),
            Resource::Event => return self.new_event(),
            Resource::DeviceMemory => Memory::Device,
            Resource::PinnedMemory => Memory::Pinned,
            Resource::ManagedMemory => Memory::Unified,
        };
        let buffer = self.machine.new_object(Ty::Pointer(true, Ty::Unknown.into()));
        self.buffer(buffer, memory);
        Region { form: Form::Pointer, ..self.machine.whole(buffer) }.into()
    }

    fn launcher_step(&mut self, action: &Action, call: &mut LauncherCall) {
        let span = call.span;
        let mut value = |this: &mut Self, origin| this.origin(origin, call).unwrap_or_else(|| this.machine.lost());
        match action {
            Action::Work { kind, on, uses } => {
                let uses: Vec<_> = uses
                    .iter()
                    .filter(|it| it.1 != PointerUse::None)
                    .map(|(origin, how)| (value(self, origin), *how))
                    .collect();
                let stream = value(self, on);
                self.launcher_work(*kind, stream, &uses, span);
            }
            Action::Free { memory, on: Some(on) } => {
                let (memory, stream) = (value(self, memory), value(self, on));
                let accesses: Vec<_> = Operand::new(Value::Unit, self.regions(&memory), true).accesses().collect();
                for (paths, lane) in self.lanes_of(stream) {
                    let operation = Operation {
                        site: self.machine.site(span),
                        work: Work::Free,
                        lane: Some(lane),
                        accesses: accesses.clone(),
                    };
                    self.only_on(paths, |this| this.check(&operation));
                }
            }
            Action::Free { on: None, .. } | Action::WaitForDevice => {
                self.await_lanes(self.machine.path, &[Lane::Device]);
                self.note_wait(WaitKind::Stream(None), span);
            }
            Action::WaitForStream(stream) => {
                let stream = value(self, stream);
                self.with_stream(stream, &mut |this, stream| {
                    this.sync_stream(stream, WaitKind::Stream(stream.map(|it| it.lane)), span);
                    Value::Unit
                });
            }
            Action::WaitForEvent(event) => {
                let event = value(self, event);
                let lane = self.event(&self.machine.peeled(&event)).unwrap_or(Lane::Lost);
                self.machine.timeline.sync(self.machine.path, lane);
                self.note_wait(WaitKind::Event, span);
            }
            Action::Record { event, on: stream } | Action::StreamWaits { stream, event } => {
                let (event, stream) = (value(self, event), value(self, stream));
                let event = self.event(&self.machine.peeled(&event)).unwrap_or(Lane::Lost);
                for (paths, stream) in self.lanes_of(stream) {
                    match action {
                        Action::Record { .. } => self.machine.timeline.record(self.machine.path & paths, event, stream),
                        _ => self.machine.timeline.wait(self.machine.path & paths, stream, event),
                    }
                }
            }
            Action::SetDevice(_) => {}
            Action::Unseen { name, given } => {
                let given: Vec<_> = given.iter().map(|origin| value(self, origin)).collect();
                self.hand_over(&given, span, Loss::UnseenCall(name.as_str().into()));
            }
        }
    }

    fn launcher_work(&mut self, kind: WorkKind, stream: Value, uses: &[(Value, PointerUse)], span: Span) {
        let (work, direction, blocks) = match kind {
            WorkKind::Kernel | WorkKind::Library => (Work::Library, None, false),
            WorkKind::Memset => (Work::Memset, None, false),
            WorkKind::Copy { direction, is_blocking } => {
                (Work::Copy, direction, is_blocking && direction != Some(Direction::OnDevice))
            }
        };
        let mut operands = Vec::new();
        for (value, how) in uses {
            let mut regions = self.regions(value);
            let writes = matches!(how, PointerUse::Write | PointerUse::ReadWrite | PointerUse::Update)
                || *how == PointerUse::Unknown && regions.iter().any(|it| it.1.is_mutable);
            // CUDA does not promise that a download to pageable memory blocks, and a C layer gives no sign of relying on it.
            if writes && direction == Some(Direction::ToHost) {
                regions.iter().for_each(|(_, region)| _ = self.buffer(region.buffer, Memory::Host));
            } else {
                regions.retain(|(_, it)| {
                    self.machine.devices.memory(it.buffer) != Memory::Host
                        || self.machine.heap[it.buffer].ty.is_address()
                });
            }
            // How much a copy or a memset covers is not known.
            regions
                .iter_mut()
                .filter(|_| work != Work::Library)
                .for_each(|(_, region)| region.extent = AccessLength::Open);
            operands.extend((!regions.is_empty()).then(|| Operand::new(value.clone(), regions, writes)));
        }
        self.machine.observed.count(work, span, self.followed(&operands));
        self.with_stream(stream, &mut |this, stream| {
            if !operands.is_empty() {
                this.enqueue(work, stream, &operands, span);
            }
            this.only_on(Cond::from(blocks), |this| this.sync_stream(stream, WaitKind::Download, span));
            Value::Unit
        });
    }
}
