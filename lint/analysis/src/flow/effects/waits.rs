//! Records, waits and synchronizations, and the notes that explain why one of them did not help.

use inflight_report::wording::Miss;

use super::{Effects, Invocation, outsiders::Class, streams::Stream};
use crate::{
    api::{Effect, Kind},
    flow::{paths::Paths, value::Value},
    logic::Cond,
    observed::{Loss, WaitUse},
    order::{Lane, Pending},
    program::Ty,
    source::Span,
};

/// How many waits are remembered.
const MAX_MARKS: usize = 64;

pub(super) struct WaitMark {
    span: Span,
    /// The number of the first operation after it.
    time: u32,
    paths: Cond,
    kind: WaitKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitKind {
    /// The host waited for a stream, or for all if there is none.
    Stream(Option<Lane>),
    /// The same, as a side effect of a copy.
    Download,
    Event,
    Request,
    /// This stream waited for something.
    Edge(Lane),
    Barrier,
}

/// Something that can be waited for.
#[derive(Clone, Copy)]
enum Awaited {
    Lane(Lane, WaitKind),
    Context(Option<i64>, bool),
    Lost,
}

impl Effects<'_, '_> {
    pub(super) fn note_wait(&mut self, kind: WaitKind, span: Span) {
        if kind != WaitKind::Barrier {
            self.machine.devices.doubts.note_wait();
        }
        if self.machine.devices.waits.len() == MAX_MARKS {
            self.machine.devices.waits.remove(0);
        }
        self.machine.devices.waits.push(WaitMark {
            span,
            time: self.machine.timeline.now(),
            paths: self.machine.path,
            kind,
        });
    }

    /// Whether the host has waited for the device, on the present paths, since operation `time`.
    pub(super) fn has_waited_since(&self, time: u32) -> bool {
        let is_wait =
            |mark: &&WaitMark| matches!(mark.kind, WaitKind::Stream(_) | WaitKind::Download | WaitKind::Event);
        self.machine
            .devices
            .waits
            .iter()
            .filter(is_wait)
            .any(|mark| mark.time > time && mark.paths.meets(self.machine.path))
    }

    /// The wait that a reader would most likely expect to order `earlier` before an operation on `lane`.
    pub(super) fn nearest_wait(&self, earlier: &Pending, lane: Option<Lane>, race: Cond) -> Option<(Span, Miss)> {
        let is_request = earlier.operation.is_request();
        let misses =
            self.machine.devices.waits.iter().filter(|mark| is_request == (mark.kind == WaitKind::Request)).filter_map(
                |mark| {
                    let (is_after, is_on_path) = (mark.time > earlier.number, mark.paths.meets(race));
                    let miss = match mark.kind {
                        WaitKind::Edge(waiter) if lane.is_some_and(|lane| lane != waiter) => return None,
                        WaitKind::Edge(_) if lane.is_none() => (is_after && is_on_path).then_some(Miss::OnlyStreams)?,
                        WaitKind::Barrier => (is_after && is_on_path && lane.is_none()).then_some(Miss::Barrier)?,
                        _ if !is_after => is_on_path.then_some(Miss::TooEarly)?,
                        // Only a wait that would help, and after which the later access can still be reached.
                        WaitKind::Stream(Some(other)) if !is_on_path && Some(other) != earlier.operation.lane => {
                            return None;
                        }
                        _ if !is_on_path => (mark.paths & earlier.issued & self.machine.path)
                            .is_possible()
                            .then_some(Miss::OtherBranch)?,
                        WaitKind::Stream(_) | WaitKind::Download => Miss::OtherStream,
                        WaitKind::Event | WaitKind::Edge(_) => Miss::StaleEvent,
                        WaitKind::Request => Miss::OtherRequest,
                    };
                    Some((mark.span, miss))
                },
            );
        misses.max_by_key(|(_, miss)| *miss)
    }

    fn awaited(&mut self, value: &Value) -> Awaited {
        let symbol = match value {
            Value::Object(object) => Some(self.machine.heap[*object].symbol),
            _ => None,
        };
        match (self.machine.type_of(value), symbol) {
            (Ty::Api(Kind::Context, _), _) => {
                let context = self.context_of(value);
                Awaited::Context(self.context(context).ordinal, self.context(context).is_foreign)
            }
            (Ty::Api(Kind::Event, _), Some(_)) => {
                self.event(value).map_or(Awaited::Lost, |lane| Awaited::Lane(lane, WaitKind::Event))
            }
            (_, Some(symbol)) if self.machine.devices.handles.contains(&symbol) => {
                Awaited::Lane(Lane::Of(symbol), WaitKind::Event)
            }
            (ty @ Ty::Api(Kind::Raw, _), Some(symbol))
                if !ty.is_raw_stream() && !self.machine.devices.streams.contains_key(&symbol) =>
            {
                self.event(value).map_or(Awaited::Lost, |lane| Awaited::Lane(lane, WaitKind::Event))
            }
            // A handle of unknown type that has not been used yet may be an event or a stream under another name.
            (Ty::Unknown, Some(symbol)) if !self.machine.devices.streams.contains_key(&symbol) => Awaited::Lost,
            _ => self.stream(value).map_or(Awaited::Lost, |it| Awaited::Lane(it.lane, WaitKind::Stream(Some(it.lane)))),
        }
    }

    /// The lane of an event, unless the lint has lost track of it.
    pub(in crate::flow) fn event(&mut self, value: &Value) -> Option<Lane> {
        let symbol = self.machine.heap[value.object()?].symbol;
        if !self.machine.symbols.is_guess(symbol) && self.machine.devices.handles.insert(symbol) {
            self.add_outsider(value.object()?, Class::Event);
        }
        self.machine.devices.handles.contains(&symbol).then_some(Lane::Of(symbol))
    }

    /// Enters an event that a callee has made, and so is no other.
    pub(in crate::flow) fn add_made_event(&mut self, value: &Value) {
        self.machine.devices.handles.extend(value.object().map(|object| self.machine.heap[object].symbol));
    }

    fn each_awaited(&mut self, value: Value, action: &mut dyn FnMut(&mut Self, Awaited)) {
        self.each_target(value, &mut |this, _, value| {
            match this.machine.type_of(&value) {
                Ty::Api(Kind::Handle, _) => drop(this.with_stream(value, &mut |this, stream| {
                    action(
                        this,
                        stream.map_or(Awaited::Lost, |it| Awaited::Lane(it.lane, WaitKind::Stream(Some(it.lane)))),
                    );
                    Value::Unit
                })),
                _ => {
                    let awaited = this.awaited(&value);
                    action(this, awaited);
                }
            }
            Value::Unit
        });
    }

    pub(super) fn sync_stream(&mut self, stream: Option<Stream>, kind: WaitKind, span: Span) {
        match stream {
            Some(stream) => drop(self.machine.timeline.sync(self.machine.path, stream.lane)),
            None => self.assume_wait(&[Lane::Device], span, Loss::UnknownWait),
        }
        self.note_wait(kind, span);
    }

    pub(super) fn sync_value(&mut self, value: Value, span: Span) {
        self.each_awaited(value, &mut |this, awaited| _ = this.sync(awaited, span));
    }

    fn sync(&mut self, awaited: Awaited, span: Span) -> WaitUse {
        let (paths, is_unsure) = (self.machine.path, self.is_unsure_of_waits());
        let (kind, usage) = match awaited {
            Awaited::Lost => {
                self.assume_wait(&[Lane::Device], span, Loss::UnknownWait);
                return WaitUse::Needed;
            }
            Awaited::Lane(lane, kind) => {
                let was_synced =
                    self.machine.devices.waits.iter().any(|mark| mark.kind == kind && paths.implies(mark.paths));
                let is_foreign = self.machine.timeline.is_outside(lane)
                    || matches!(lane, Lane::Legacy(_)) && self.machine.has_callers;
                let is_needed =
                    self.machine.timeline.sync(paths, lane) || is_foreign && (!was_synced || kind == WaitKind::Event);
                (kind, if is_needed { WaitUse::Needed } else { WaitUse::Idle })
            }
            Awaited::Context(ordinal, is_foreign) => (WaitKind::Stream(None), self.sync_context(ordinal, is_foreign)),
        };
        self.note_wait(kind, span);
        if is_unsure { WaitUse::Needed } else { usage }
    }

    /// Whether a wait may be for work that the lint has not seen, or that only a download is known to have finished.
    fn is_unsure_of_waits(&self) -> bool {
        self.machine.devices.may_miss_work
            || self.machine.devices.waits.last().is_some_and(|last| last.kind == WaitKind::Download)
    }

    fn sync_context(&mut self, ordinal: Option<i64>, is_foreign: bool) -> WaitUse {
        let is_elsewhere = |context| {
            ordinal.zip(self.machine.devices.contexts[context].ordinal).is_some_and(|(own, other)| own != other)
        };
        let elsewhere = self.machine.devices.streams.values().filter(|it| is_elsewhere(&it.context)).map(|it| it.lane);
        // A null stream counts as the first device's, whichever is current.
        let spared: Vec<_> = elsewhere.filter(|lane| !is_foreign || *lane != Lane::Legacy(0)).collect();
        let live = self
            .machine
            .timeline
            .pending()
            .iter()
            .filter(|it| it.live.meets(self.machine.path) && !it.operation.is_request());
        let mut lanes: Vec<_> = live.map(|pending| pending.operation.lane).collect();
        lanes.dedup();
        self.settle_streams(self.machine.path, |lane| spared.contains(&lane));
        match lanes.len() {
            0 if !is_foreign => WaitUse::Idle,
            1 if !is_foreign && self.machine.devices.streams.len() > 1 => WaitUse::TooWide,
            _ => WaitUse::Needed,
        }
    }

    pub(super) fn wait_effect(&mut self, effect: Effect, call: &Invocation) -> Option<Value> {
        let (span, lane) = (call.span, call.stream.map(|stream| stream.lane));
        match effect {
            Effect::Record => self.record_event(call.result.clone().unwrap_or_else(|| call.subject()), lane),
            Effect::Wait => match call.subjects.first() {
                Some(subject) => {
                    self.each_awaited(subject.clone(), &mut |this, awaited| this.stream_waits(lane, awaited, span))
                }
                None => {
                    let parent = call.stream.and_then(|stream| stream.parent);
                    self.stream_waits(
                        lane,
                        parent.map_or(Awaited::Lost, |it| Awaited::Lane(it, WaitKind::Event)),
                        span,
                    );
                }
            },
            Effect::Sync if call.subjects.len() > 1 => {
                call.subjects.iter().for_each(|it| self.sync_value(it.clone(), span))
            }
            Effect::Sync => self.each_awaited(call.subject(), &mut |this, awaited| {
                let usage = this.sync(awaited, span);
                this.machine.observed.note_wait(span, usage);
            }),
            Effect::SyncStream => self.sync_stream(call.stream, WaitKind::Stream(lane), span),
            Effect::SyncAll => drop(self.sync(Awaited::Context(self.current_device(), true), span)),
            Effect::SyncMemory => self.sync_memory(&call.subject(), span),
            Effect::SyncGuard => {
                let (guard, stream) = (self.machine.new_object(Ty::api(Kind::Guard)), self.stream_value(call.stream));
                self.machine.attach(guard, "syncs", stream);
                return Some(guard.into());
            }
            Effect::Query => {
                let is_done = Cond::fresh(false);
                self.only_on(is_done, |this| this.sync_value(call.subject(), span));
                return Some(is_done.into());
            }
            Effect::Callback => self.sync_stream(call.stream, WaitKind::Download, span),
            _ => self.note_wait(WaitKind::Barrier, span),
        }
        None
    }

    fn record_event(&mut self, event: Value, stream: Option<Lane>) {
        self.each_target(event, &mut |this, _, event| {
            let event = this.event(&event);
            this.machine.devices.recorded_on.extend(event.zip(stream));
            match (event, stream) {
                (Some(event), Some(stream)) if this.joins_capture(event, stream) => {}
                (event, stream) => this.machine.timeline.record(
                    this.machine.path,
                    event.unwrap_or(Lane::Lost),
                    stream.unwrap_or(Lane::Lost),
                ),
            }
            Value::Unit
        });
    }

    fn stream_waits(&mut self, stream: Option<Lane>, awaited: Awaited, span: Span) {
        if let (Some(stream), Awaited::Lane(other, _)) = (stream, awaited) {
            self.note_edge(stream, other);
        }
        match (stream, awaited) {
            (Some(stream), Awaited::Lane(other, _)) if self.joins_capture(stream, other) => {}
            (_, Awaited::Lane(other, _)) => {
                let stream = stream.unwrap_or(Lane::Lost);
                self.machine.timeline.enter(self.machine.path, other);
                self.machine.timeline.wait(self.machine.path, stream, other);
                self.note_wait(WaitKind::Edge(stream), span);
            }
            _ => {
                self.machine.timeline.wait(self.machine.path, stream.unwrap_or(Lane::Lost), Lane::Lost);
                self.machine.devices.may_miss_work = true;
                if self.machine.may_have_work_in_flight() {
                    self.machine.lose(span, Loss::UnknownWait);
                }
            }
        }
    }

    /// Waits for the streams that have work on a buffer.
    fn sync_memory(&mut self, value: &Value, span: Span) {
        for (paths, region) in self.regions(value) {
            let users = self
                .machine
                .timeline
                .pending()
                .iter()
                .filter(|it| it.operation.accesses.iter().any(|it| it.buffer == region.buffer));
            let last = users.filter(|it| !it.operation.is_request()).map(|it| (it.number, it.operation.lane));
            let last: Vec<_> = last.collect();
            let paths = self.machine.path & paths;
            self.machine.timeline.settle(|it| {
                if last.iter().any(|last| last.1 == it.operation.lane && it.number <= last.0) {
                    paths
                } else {
                    Cond::NEVER
                }
            });
        }
        let lanes = self.reached_by(std::slice::from_ref(value));
        lanes.into_iter().for_each(|lane| self.machine.timeline.mark(self.machine.path, Lane::Host, lane));
        self.note_wait(WaitKind::Event, span);
    }
}
