//! Code that the lint cannot see. It may wait for what it is given, and for nothing else.

use super::{Effects, waits::WaitKind};
use crate::{
    api::Kind,
    flow::{
        Machine, ObjectId,
        paths::Paths,
        value::{Form, Value},
    },
    logic::Cond,
    observed::Loss,
    order::Lane,
    program::Ty,
    source::Span,
};

/// The types through which one thread waits for another.
const BETWEEN_THREADS: [&str; 7] =
    ["Receiver", "UnboundedReceiver", "JoinHandle", "Condvar", "Barrier", "Notify", "Semaphore"];

pub(in crate::flow) const EVERYTHING: [Lane; 2] = [Lane::Device, Lane::Requests];

impl Effects<'_, '_> {
    /// Unseen code gets these values.
    pub(in crate::flow) fn hand_over(&mut self, values: &[Value], span: Span, loss: Loss) {
        let lanes = self.reached_by(values);
        let is_between_threads = |value: &Value| matches!(self.machine.type_of(&self.machine.peeled(value)), Ty::Foreign(name) if BETWEEN_THREADS.contains(&name.as_str()));
        let loss = if values.first().is_some_and(is_between_threads) { Loss::Thread } else { loss };
        self.mislay(&lanes);
        self.assume_wait(&lanes, span, loss);
    }

    /// Takes the host to wait for `lanes`. That is a loss if it ends any work, here or in a caller.
    pub(in crate::flow) fn assume_wait(&mut self, lanes: &[Lane], span: Span, loss: Loss) {
        self.machine.devices.unwritten.doubt();
        self.machine.devices.may_miss_work |= !lanes.is_empty();
        self.machine.devices.blind_waits += u32::from(lanes.contains(&Lane::Device));
        self.await_assumed(self.machine.path, lanes, &(span, loss));
    }

    pub(in crate::flow) fn await_assumed(&mut self, paths: Cond, lanes: &[Lane], reason: &(Span, Loss)) {
        self.machine.timeline.assumption = Some(self.machine.devices.assumptions.len());
        self.machine.devices.assumptions.push(reason.clone());
        if self.await_lanes(paths, lanes) {
            self.machine.lose(reason.0, reason.1.clone());
        }
        self.machine.timeline.assumption = None;
    }

    /// Code that a caller supplies may wait for all that came from outside.
    pub(in crate::flow) fn assume_outside_wait(&mut self, span: Span) {
        self.assume_wait(&self.machine.devices.outside_lanes(), span, Loss::Callback);
    }

    /// The host waits for these lanes. Returns whether that ends any work.
    pub(in crate::flow) fn await_lanes(&mut self, paths: Cond, lanes: &[Lane]) -> bool {
        let single: Vec<_> = lanes.iter().copied().filter(|lane| !EVERYTHING.contains(lane)).collect();
        let mut has_ended = lanes.contains(&Lane::Device) && self.settle_streams(paths, |_| false);
        let Machine { timeline, devices, .. } = &mut *self.machine;
        if lanes.contains(&Lane::Requests) {
            timeline.mark(paths, Lane::Host, Lane::Requests);
            has_ended |= timeline
                .settle(|it| if it.operation.is_request() { paths & !devices.abandoned(it) } else { Cond::NEVER });
        }
        has_ended | (!single.is_empty() && timeline.sync_all(paths, &single))
    }

    /// A callee's summary has waited. Its place is of no use to a message, but it is a wait.
    pub(in crate::flow) fn note_callee_wait(&mut self, paths: Cond, call: Span) {
        self.only_on(paths, |this| this.note_wait(WaitKind::Download, call));
    }

    /// Notes that values which the lint cannot trace may now lead to these lanes.
    pub(in crate::flow) fn mislay(&mut self, lanes: &[Lane]) {
        for lane in lanes {
            if !self.machine.devices.mislaid.contains(lane) {
                self.machine.devices.mislaid.push(*lane);
            }
        }
    }

    /// All that code could wait for, given these values.
    pub(in crate::flow) fn reached_by(&mut self, values: &[Value]) -> Vec<Lane> {
        let (mut objects, mut lanes) = (Vec::new(), Vec::new());
        for value in values {
            let is_complete = self.machine.visit_all(value, &mut |value| match value {
                Value::Object(object) => objects.push((*object, false)),
                // A plain slice does not lead back to its owner.
                Value::Memory(it) if it.form == Form::Slice && self.machine.devices.has_events(it.buffer) => {}
                Value::Memory(region) => objects.push((region.buffer, matches!(region.form, Form::Owner | Form::View))),
                Value::Closure(closure) if self.machine.may_reach_api(&closure.code.calls) => lanes.extend(EVERYTHING),
                _ => {}
            });
            if !is_complete {
                return EVERYTHING.into();
            }
        }
        objects.sort_unstable();
        objects.dedup();
        // The home streams of slices from outside may all be one, so the first that is new stands for the others.
        let mut has_new_home = false;
        let is_new_home =
            |object| self.is_home(object) && !self.machine.devices.is_handle(self.machine.heap[object].symbol);
        objects.retain(|(object, _)| !is_new_home(*object) || !std::mem::replace(&mut has_new_home, true));
        objects.into_iter().for_each(|(object, is_slice)| self.add_reached(object, is_slice, &mut lanes));
        lanes.sort_unstable();
        lanes.dedup();
        lanes
    }

    fn add_reached(&mut self, object: ObjectId, is_slice: bool, lanes: &mut Vec<Lane>) {
        let (it, devices) = (&self.machine.heap[object], &self.machine.devices);
        let (symbol, is_guess, is_input) =
            (it.symbol, self.machine.symbols.is_guess(it.symbol), self.machine.inputs.is_input(it.path));
        let is_handle = devices.streams.contains_key(&symbol) || devices.bindings.contains_key(&symbol);
        match &it.ty {
            Ty::Api(Kind::Context, _) => lanes.push(Lane::Device),
            _ if devices.handles.contains(&symbol) => lanes.push(Lane::Of(symbol)),
            ty if is_handle && !matches!(ty, Ty::Api(Kind::Function, _))
                || matches!(ty, Ty::Api(Kind::Stream | Kind::Device | Kind::Handle | Kind::Graph, _))
                || ty.is_raw_stream() =>
            {
                lanes.extend(self.lanes_of(object.into()).into_iter().map(|(_, lane)| lane));
            }
            ty if ty.is_event() => lanes.push(self.event(&object.into()).unwrap_or(Lane::Device)),
            Ty::Api(Kind::Request | Kind::WaitGuard | Kind::Raw, _) if it.parts.is_empty() && is_guess => {
                lanes.extend(EVERYTHING)
            }
            // A slice leads to its home stream, and to its events.
            ty if is_slice || matches!(ty, Ty::Api(kind, _) if kind.is_memory()) => {
                let users = self.machine.timeline.pending().iter().filter(|it| !it.operation.is_request());
                let users = users.filter(|it| it.operation.accesses.iter().any(|access| access.buffer == object));
                lanes.extend(users.filter_map(|it| it.operation.lane));
                self.stand_in(object, is_input, lanes);
            }
            Ty::Foreign(name) if BETWEEN_THREADS.contains(&name.as_str()) => {
                lanes.extend(EVERYTHING.into_iter().filter(|_| it.parts.is_empty()));
            }
            Ty::Foreign(name) if is_plain_data(name) => {}
            ty @ (Ty::Unknown | Ty::Foreign(_)) if !devices.is_buffer(object) => {
                let is_generic = *ty == Ty::Unknown;
                lanes.extend(devices.outsiders.iter().filter(|it| it.is_opaque).map(|it| it.lane));
                lanes.extend(devices.mislaid.iter().filter(|_| is_guess));
                self.stand_in(object, is_input && is_generic, lanes);
            }
            Ty::Pointer(..) => self.stand_in(object, is_input && !devices.is_buffer(object), lanes),
            Ty::Api(kind, _) if !matches!(kind, Kind::Request | Kind::WaitGuard | Kind::Requests | Kind::Raw) => {}
            ty if (it.entries.is_none() || it.is_vague) && self.machine.world.facts.may_hold_handles(ty) => {
                self.reached_inside(object, is_input, is_guess, lanes);
            }
            _ => {}
        }
    }

    /// What the parts of an object that were not looked at may hold.
    fn reached_inside(&mut self, object: ObjectId, is_input: bool, is_guess: bool, lanes: &mut Vec<Lane>) {
        match is_input && !is_guess {
            true => lanes.extend(self.machine.devices.outsiders.iter().map(|it| it.lane)),
            false => lanes.extend(EVERYTHING),
        }
        self.stand_in(object, is_input, lanes);
    }

    /// An input stands for what it leads to in a caller, so the summary can name it.
    fn stand_in(&mut self, object: ObjectId, is_input: bool, lanes: &mut Vec<Lane>) {
        if is_input {
            let lane = Lane::Of(self.machine.heap[object].symbol);
            self.machine.timeline.add_outside(lane);
            lanes.push(lane);
        }
    }
}

/// Whether a type of the standard library can lead to no stream.
fn is_plain_data(name: &str) -> bool {
    name.starts_with("Atomic") && name != "AtomicPtr"
        || matches!(name, "String" | "str" | "Path" | "PathBuf" | "Duration" | "Instant" | "File" | "Range")
}
