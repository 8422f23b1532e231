//! Code that the lint cannot see. It may wait for what it is given, and for nothing else.

use super::waits::WaitKind;
use crate::{
    api::{Kind, Work},
    flow::{
        Machine, ObjectId,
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

impl Machine<'_> {
    /// Unseen code gets these values.
    pub(in crate::flow) fn hand_over(&mut self, values: &[Value], span: Span, loss: Loss) {
        let lanes = self.reached_by(values);
        let is_between_threads = |value: &Value| matches!(self.type_of(&self.peeled(value)), Ty::Foreign(name) if BETWEEN_THREADS.contains(&name.as_str()));
        let loss = if values.first().is_some_and(is_between_threads) { Loss::Thread } else { loss };
        self.mislay(&lanes);
        self.assume_wait(&lanes, span, loss);
    }

    /// Takes the host to wait for `lanes`. That is a loss if it ends any work.
    pub(in crate::flow) fn assume_wait(&mut self, lanes: &[Lane], span: Span, loss: Loss) {
        self.devices.may_miss_work |= !lanes.is_empty();
        self.devices.blind_waits += u32::from(lanes.contains(&Lane::Device));
        if self.await_lanes(self.path, lanes) {
            self.lose(span, loss);
        }
    }

    pub(in crate::flow) fn lose(&mut self, span: Span, loss: Loss) {
        let span = Some(span).filter(|span| *span != Span::default());
        self.observed.lose(span.unwrap_or(self.program[self.function].syntax.name_span), loss);
    }

    /// The host waits for these lanes. Returns whether that ends any work.
    pub(in crate::flow) fn await_lanes(&mut self, paths: Cond, lanes: &[Lane]) -> bool {
        lanes.iter().fold(false, |has_ended, &lane| {
            has_ended
                | match lane {
                    Lane::Device => self.settle_streams(paths, |_| false),
                    Lane::Requests => {
                        self.timeline.mark(paths, Lane::Host, Lane::Requests);
                        let devices = &self.devices;
                        let is_request = |work| work == Work::Mpi;
                        self.timeline.settle(|it| {
                            if is_request(it.operation.work) { paths & !devices.abandoned(it) } else { Cond::NEVER }
                        })
                    }
                    lane => self.timeline.sync(paths, lane),
                }
        })
    }

    /// A callee's summary has waited. Its place is of no use to a message, but it is a wait.
    pub(in crate::flow) fn note_callee_wait(&mut self, paths: Cond, call: Span) {
        self.only_on(paths, |this| this.note_wait(WaitKind::Download, call));
    }

    /// Notes that values which the lint cannot trace may now lead to these lanes.
    pub(in crate::flow) fn mislay(&mut self, lanes: &[Lane]) {
        for lane in lanes {
            if !self.devices.mislaid.contains(lane) {
                self.devices.mislaid.push(*lane);
            }
        }
    }

    /// The streams, events and requests that came from outside, which a caller's code may have too.
    pub(in crate::flow) fn outside_lanes(&self) -> Vec<Lane> {
        self.devices.outsiders.iter().map(|it| it.lane).chain([Lane::Legacy(0), Lane::Windows]).collect()
    }

    /// All that code could wait for, given these values.
    pub(in crate::flow) fn reached_by(&mut self, values: &[Value]) -> Vec<Lane> {
        let (mut objects, mut lanes) = (Vec::new(), Vec::new());
        for value in values {
            let is_complete = self.visit_all(value, &mut |value| match value {
                Value::Object(object) => objects.push((*object, false)),
                Value::Memory(region) => objects.push((region.buffer, matches!(region.form, Form::Owner | Form::View))),
                Value::Closure(closure) if self.may_reach_api(&closure.code.calls) => lanes.extend(EVERYTHING),
                _ => {}
            });
            if !is_complete {
                return EVERYTHING.into();
            }
        }
        objects.sort_unstable();
        objects.dedup();
        objects.into_iter().for_each(|(object, is_slice)| self.add_reached(object, is_slice, &mut lanes));
        lanes.sort_unstable();
        lanes.dedup();
        lanes
    }

    fn add_reached(&mut self, object: ObjectId, is_slice: bool, lanes: &mut Vec<Lane>) {
        let (it, devices) = (&self.heap[object], &self.devices);
        let (symbol, is_guess, is_input) = (it.symbol, self.symbols.is_guess(it.symbol), self.inputs.is_input(it.path));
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
            Ty::Api(Kind::Event, _) => lanes.push(self.event(&object.into()).unwrap_or(Lane::Device)),
            Ty::Api(Kind::Request | Kind::WaitGuard | Kind::Raw, _) if it.parts.is_empty() && is_guess => {
                lanes.extend(EVERYTHING)
            }
            // A slice leads to its home stream, and to its events.
            ty if is_slice || matches!(ty, Ty::Api(kind, _) if kind.is_memory()) => {
                let users = self.timeline.pending().iter().filter(|it| !it.operation.is_request());
                let users = users.filter(|it| it.operation.accesses.iter().any(|access| access.buffer == object));
                lanes.extend(users.filter_map(|it| it.operation.lane));
                self.stand_in(object, is_input, lanes);
            }
            Ty::Foreign(name) if BETWEEN_THREADS.contains(&name.as_str()) => {
                lanes.extend(EVERYTHING.into_iter().filter(|_| it.parts.is_empty()));
            }
            ty @ (Ty::Unknown | Ty::Foreign(_)) if !devices.is_buffer(object) => {
                let is_generic = *ty == Ty::Unknown;
                lanes.extend(devices.outsiders.iter().filter(|it| it.is_opaque).map(|it| it.lane));
                lanes.extend(devices.mislaid.iter().filter(|_| is_guess));
                self.stand_in(object, is_input && is_generic, lanes);
            }
            Ty::Pointer(..) => self.stand_in(object, is_input && !devices.is_buffer(object), lanes),
            ty if it.entries.is_none() || it.is_vague => {
                if !matches!(ty, Ty::Api(kind, _) if !matches!(kind, Kind::Request | Kind::WaitGuard | Kind::Requests | Kind::Raw))
                    && self.world.facts.may_hold_handles(ty)
                {
                    self.reached_inside(object, is_input, is_guess, lanes);
                }
            }
            _ => {}
        }
    }

    /// What the parts of an object that were not looked at may hold.
    fn reached_inside(&mut self, object: ObjectId, is_input: bool, is_guess: bool, lanes: &mut Vec<Lane>) {
        match is_input && !is_guess {
            true => lanes.extend(self.devices.outsiders.iter().map(|it| it.lane)),
            false => lanes.extend(EVERYTHING),
        }
        self.stand_in(object, is_input, lanes);
    }

    /// An input stands for what it leads to in a caller, so the summary can name it.
    fn stand_in(&mut self, object: ObjectId, is_input: bool, lanes: &mut Vec<Lane>) {
        if is_input {
            let lane = Lane::Of(self.heap[object].symbol);
            self.timeline.add_outside(lane);
            lanes.push(lane);
        }
    }
}
