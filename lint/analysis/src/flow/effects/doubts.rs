//! Work that only counts as done on an assumption: that a loop runs, that an error ends the program, that a wait for one
//! request has ended the right one, that threads run one after the other, or that a graph touches other buffers.
//!
//! None of these gives a finding, as it mostly holds. An access that would race without it makes it a loss.

use super::Effects;
use crate::{
    api::Work,
    flow::{ObjectId, value::Value},
    logic::{Cond, Symbol},
    observed::Loss,
    order::{Lane, Operation, SymbolicAccess, Tracking},
    source::Span,
};

/// An access, as far as it tells whether another may race with it.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::flow) struct Touch {
    buffer: ObjectId,
    lane: Option<Lane>,
    writes: bool,
    /// Whether cudarc's tracking orders it with others of its kind.
    is_guarded: bool,
}

impl Touch {
    fn of(operation: &Operation) -> impl Iterator<Item = Self> {
        operation.accesses.iter().map(|&SymbolicAccess { buffer, writes, tracking, .. }| Self {
            buffer,
            lane: operation.lane,
            writes,
            is_guarded: tracking == Tracking::On && operation.lane.is_some() && !operation.is_request(),
        })
    }

    fn conflicts_with(self, other: Self) -> bool {
        self.buffer == other.buffer && (self.writes || other.writes) && !(self.is_guarded && other.is_guarded)
    }
}

struct Doubt {
    place: Span,
    loss: Loss,
    paths: Cond,
    /// `None` if it may be any.
    work: Option<Vec<Touch>>,
}

#[derive(Default)]
pub(in crate::flow) struct Doubts {
    /// Those since the last wait.
    open: Vec<Doubt>,
    /// What each thread that has not been joined has touched, and where it was spawned.
    of_threads: Vec<(Symbol, Span, Touch)>,
    /// How many waits there have been, and how many errors that may be raised while work is in flight.
    pub waits: u32,
    pub errors: u32,
    /// The loop that holds the latest wait, if it may not run.
    pub waiting_loop: Option<Span>,
}

impl Doubts {
    pub fn are_none(&self) -> bool {
        self.open.is_empty() && self.of_threads.is_empty()
    }

    /// The buffers that the assumptions speak of, each with the lane of its access.
    pub fn work(&self) -> impl Iterator<Item = (ObjectId, Option<Lane>)> {
        let listed = self.open.iter().filter_map(|doubt| doubt.work.as_ref()).flatten();
        listed.chain(self.of_threads.iter().map(|touched| &touched.2)).map(|touch| (touch.buffer, touch.lane))
    }

    pub fn note_wait(&mut self) {
        self.open.clear();
        (self.waits, self.waiting_loop) = (self.waits + 1, None);
    }

    /// The latest error is passed up, or makes the program panic.
    pub fn pass_error_on(&mut self) {
        self.open.retain(|doubt| doubt.loss != Loss::HandledError);
    }

    /// These threads, or all, are known to have come first.
    pub fn join(&mut self, thread: Option<Symbol>) {
        self.of_threads.retain(|touched| thread.is_some_and(|thread| touched.0 != thread));
    }
}

impl Effects<'_, '_> {
    /// What is in flight on `paths`.
    pub(in crate::flow) fn work_on(&self, paths: Cond) -> Vec<Touch> {
        let live = self.machine.timeline.pending().iter().filter(|it| it.live.meets(paths));
        live.flat_map(|pending| Touch::of(&pending.operation)).collect()
    }

    /// `work` may still be in flight, unless another wait follows.
    pub(in crate::flow) fn doubt(&mut self, place: Span, loss: Loss, work: Vec<Touch>) {
        let doubt = (!work.is_empty()).then_some(Doubt { place, loss, paths: self.machine.path, work: Some(work) });
        self.machine.devices.doubts.open.extend(doubt);
    }

    /// An error may be raised here.
    pub(in crate::flow) fn note_error(&mut self) {
        self.machine.devices.doubts.errors += u32::from(!self.machine.timeline.pending().is_empty());
    }

    /// The call that gave `result` may have failed with work in flight.
    pub(in crate::flow) fn doubt_success(&mut self, result: &Value, call: Span) {
        let is_known = self.machine.follows_failures() && !matches!(result, Value::Object(_));
        let paths = self.machine.path & if is_known { result.failure() } else { Cond::ALWAYS };
        let doubts = &mut self.machine.devices.doubts;
        doubts.errors += 1;
        doubts.pass_error_on();
        let doubt = Doubt { place: call, loss: Loss::HandledError, paths, work: None };
        doubts.open.extend(paths.is_possible().then_some(doubt));
    }

    /// A graph that was captured out of sight may touch any buffer. That matters beside work that it does not follow.
    pub(super) fn doubt_graph(&mut self, lane: Lane, launch: Span) {
        let (timeline, path) = (&self.machine.timeline, self.machine.path);
        if timeline.pending().iter().any(|it| (it.live & path).meets(!timeline.precedes(it, lane))) {
            self.machine.lose(launch, Loss::UnknownGraph);
        }
        let doubt = Doubt { place: launch, loss: Loss::UnknownGraph, paths: path, work: None };
        let open = &mut self.machine.devices.doubts.open;
        open.extend(open.iter().all(|known| known.place != launch).then_some(doubt));
    }

    /// Makes a loss of each assumption that `operation` rests on.
    pub(super) fn check_doubts(&mut self, operation: &Operation) {
        let (doubts, timeline, path) = (&mut self.machine.devices.doubts, &self.machine.timeline, self.machine.path);
        let thread = self.machine.threads.current.map(|thread| (thread, self.machine.threads.spawned_at));
        if doubts.are_none() && thread.is_none() || matches!(operation.work, Work::Free | Work::Caller) {
            return;
        }
        let mut losses = Vec::new();
        for later in Touch::of(operation) {
            let is_at_stake = |earlier: &Touch| {
                let is_in_order = earlier.lane.zip(later.lane).is_some_and(|(a, b)| timeline.may_be_same(a, b));
                !is_in_order && earlier.lane.or(later.lane).is_some() && earlier.conflicts_with(later)
            };
            let matters = |doubt: &mut Doubt| {
                doubt.paths.meets(path)
                    && match &doubt.work {
                        Some(work) => work.iter().any(is_at_stake),
                        None => !later.is_guarded && later.lane.is_none_or(|lane| timeline.has_work_beside(lane)),
                    }
            };
            losses.extend(doubts.open.extract_if(.., matters).map(|doubt| (doubt.place, doubt.loss)));
            let others = doubts.of_threads.iter().filter(|other| Some(other.0) != thread.map(|own| own.0));
            losses.extend(others.filter(|other| is_at_stake(&other.2)).map(|other| (other.1, Loss::Interleaving)));
            let touched = thread.map(|(thread, spawned_at)| (thread, spawned_at, later));
            doubts.of_threads.extend(touched.filter(|touched| !doubts.of_threads.contains(touched)));
        }
        losses.into_iter().for_each(|(place, loss)| self.machine.lose(place, loss));
    }
}
