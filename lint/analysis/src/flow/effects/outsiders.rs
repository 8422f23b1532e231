//! Streams and events that were made out of sight, and which of them may be the same.

use std::{cell::OnceCell, sync::Arc};

use super::Effects;
use crate::{
    facts::{HOME, Held, Source},
    flow::{
        Machine, ObjectId,
        heap::Key,
        inputs::{PathId, PathStep, Root},
    },
    logic::Symbol,
    observed::StreamField,
    order::Lane,
    program::{ConstantId, Ty},
    source::Span,
    syntax::Name,
};

/// Each wait that is assumed names all of them, so the work grows with their square.
const MANY_OUTSIDERS: usize = 32;

/// Only lanes of one class can be the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Stream,
    /// The work stream of a `CudaDevice` of cudarc up to 0.13.
    Device,
    /// A fork of that, which is never a work stream itself.
    Fork,
    Event,
}

pub(super) struct Outsider {
    pub lane: Lane,
    pub class: Class,
    /// The struct, list or call that it is a field, an element or an argument of.
    family: Option<Symbol>,
    is_element: bool,
    /// Whether the caller has it in a place of its own, and not only as the stream of a slice or a handle.
    is_named_input: bool,
    /// The enums that it lies in, each with its variant.
    variants: Vec<(PathId, Name)>,
    pub held: Option<Arc<Held>>,
    /// The static that holds it, if that may also be empty. Such a static redirects work.
    pub redirect: Option<ConstantId>,
    /// Whether unseen code has handed it out.
    pub is_opaque: bool,
    /// Whether it is taken to be a created stream, though it need not always be one.
    pub is_assumed_created: bool,
    /// What [`Effects::side_stream`] has said of it.
    pub side_field: OnceCell<Option<StreamField>>,
}

/// A lane that stands for the streams of many slices.
pub(super) struct Home {
    lane: Lane,
    held: Arc<Held>,
    is_input: bool,
}

/// A stream that was made in sight.
pub(super) struct Created {
    pub lane: Lane,
    site: Span,
    /// Whether it is made because a static has none yet. Any other that has come from this place is then the same.
    pub is_cached: bool,
}

impl Outsider {
    fn may_come_from(&self, site: Span) -> bool {
        let is_there = |it: &Source| matches!(it, Source::Created { chain, .. } if chain[0] == site);
        self.class != Class::Event && self.known().is_none_or(|held| held.sources.iter().any(is_there))
    }

    fn known(&self) -> Option<&Held> {
        self.held.as_deref().filter(|held| held.is_known())
    }

    fn may_be(&self, other: &Self) -> bool {
        let is_sibling = self.family.is_some() && self.family == other.family;
        let is_work_stream = |it: &Self| matches!(it.class, Class::Stream | Class::Device);
        let is_excluded = |own: &(PathId, Name)| other.variants.iter().any(|it| it.0 == own.0 && it.1 != own.1);
        match (self.known(), other.known()) {
            _ if self.class != other.class && !(is_work_stream(self) && is_work_stream(other)) => false,
            // Those of two variants never exist together, so nothing needs to order them.
            _ if self.variants.iter().any(is_excluded) => true,
            _ if self.redirect != other.redirect || is_sibling && self.is_element => false,
            // Siblings are there to differ, unless they always come from one place.
            (Some(a), Some(b)) if is_sibling => a.has_the_sources_of(b),
            (Some(a), Some(b)) => a.shares_a_source_with(b),
            _ => !is_sibling,
        }
    }
}

impl Effects<'_, '_> {
    /// Whether an object is the stream of a slice or a handle from out of sight.
    pub(super) fn is_home(&self, object: ObjectId) -> bool {
        self.machine.heap[object].path.is_some_and(|path| {
            matches!(&self.machine.inputs[path].step, PathStep::Part(slice, Key::Field(name))
                if name == HOME && matches!(self.machine.inputs[*slice].ty.peeled(), Ty::Api(..)))
        })
    }

    /// The slices that callees have made share one lane, as far as the facts cannot tell their streams apart. So do those
    /// among the inputs, once there are many lanes.
    pub(super) fn shared_home(&mut self, object: ObjectId) -> Option<Lane> {
        let path = self.machine.heap[object].path.filter(|_| self.is_home(object))?;
        let Machine { heap, inputs, devices, function, world, .. } = &mut *self.machine;
        let (held, is_input) =
            (inputs.held(path, *function, world.facts).unwrap_or_default(), inputs.is_input(Some(path)));
        if is_input && (devices.outsiders.len() < MANY_OUTSIDERS || !held.is_known()) {
            return None;
        }
        let known = devices.homes.iter().find(|it| it.is_input == is_input && it.held.is_like(&held)).map(|it| it.lane);
        devices.homes.extend(known.is_none().then_some(Home { lane: Lane::Of(heap[object].symbol), held, is_input }));
        known
    }

    /// The slices that callees make from here on may belong to the new stream, so they get lanes of their own.
    pub(super) fn add_created(&mut self, lane: Lane, site: Span) {
        let Machine { frames, devices, timeline, .. } = &mut *self.machine;
        let is_cached = frames.iter().any(|frame| frame.has_read_cache);
        let alike = devices.outsiders.iter().filter(|other| is_cached && other.may_come_from(site));
        alike.for_each(|other| timeline.add_alias(lane, other.lane));
        devices.created.push(Created { lane, site, is_cached });
        devices.homes.clear();
    }

    /// Enters a stream or an event that is met for the first time.
    pub(super) fn add_outsider(&mut self, object: ObjectId, class: Class) {
        let (it, inputs) = (&self.machine.heap[object], &self.machine.inputs);
        let (lane, path) = (Lane::Of(it.symbol), it.path.or(inputs.of(it.symbol)));
        let held = path
            .filter(|_| class != Class::Event)
            .and_then(|it| inputs.held(it, self.machine.function, self.machine.world.facts));
        let sources = held.as_ref().map_or(&[][..], |held| &held.sources);
        let is_created = |source: &Source| matches!(source, Source::Created { is_blocking: false, .. });
        let is_known = held.as_ref().is_some_and(|held| held.is_known());
        let mut steps = std::iter::successors(path, |&path| inputs.parent(path));
        let root = path.map(|path| inputs[path].root);
        let new = Outsider {
            lane,
            class,
            family: it.family.filter(|_| class != Class::Device),
            is_element: path.is_some_and(|path| matches!(inputs[path].step, PathStep::Part(_, Key::Index(_)))),
            is_named_input: inputs.is_input(path) && !self.is_home(object),
            variants: path.map(|path| inputs.variants(path)).unwrap_or_default(),
            redirect: match root {
                Some(Root::Static(id)) if class == Class::Stream && self.machine.program[id].syntax.is_thread_local => {
                    Some(id)
                }
                _ => None,
            },
            is_opaque: path.is_none()
                || steps.any(|path| matches!(inputs[path].ty.peeled(), Ty::Unknown | Ty::Foreign(_))),
            is_assumed_created: sources.iter().any(is_created) && !(is_known && sources.iter().all(is_created)),
            held: held.clone(),
            side_field: OnceCell::new(),
        };

        self.machine.timeline.add_outside(lane);
        let alike = self.machine.devices.outsiders.iter().filter(|other| new.may_be(other));
        self.machine.timeline.add_aliases(lane, alike.map(|other| other.lane));
        let is_taken_as_created = sources.iter().any(is_created) || new.redirect.is_some();
        match class {
            Class::Stream if is_taken_as_created => {}
            Class::Stream if is_known && !sources.contains(&Source::Legacy) => self.machine.timeline.add_blocking(lane),
            Class::Stream | Class::Device => self.machine.timeline.add_alias(lane, Lane::Legacy(0)),
            Class::Fork | Class::Event => {}
        }
        if !is_taken_as_created && (sources.contains(&Source::PerThread) || !is_known && class == Class::Stream) {
            let per_thread = self.per_thread_lane();
            self.machine.timeline.add_alias(lane, per_thread);
        }
        // What a callee hands back, or a collection holds, may be a stream that it was given.
        let is_handed_back = root == Some(Root::Made) || path.is_some_and(|it| self.machine.inputs.has_element(it));
        for other in &self.machine.devices.created {
            let may_hold = match root {
                _ if other.is_cached || is_handed_back => new.may_come_from(other.site),
                None => class != Class::Event && self.machine.devices.mislaid.contains(&other.lane),
                Some(_) => false,
            };
            if may_hold {
                self.machine.timeline.add_alias(lane, other.lane);
            }
        }
        self.machine.devices.outsiders.push(new);
    }

    /// Code that orders one stream after another is written for two streams, wherever they have come from.
    pub(super) fn note_edge(&mut self, waiter: Lane, awaited: Lane) {
        let other = self.machine.devices.recorded_on.get(&awaited).copied().unwrap_or(awaited);
        let is_named = |lane| self.outsider(lane).is_some_and(|it| it.class == Class::Stream && it.is_named_input);
        if waiter != other && is_named(waiter) && is_named(other) {
            self.machine.timeline.separate(waiter, other);
            self.machine.devices.separated.insert([waiter.min(other), waiter.max(other)]);
        }
    }

    pub(super) fn outsider(&self, lane: Lane) -> Option<&Outsider> {
        self.machine.devices.outsiders.iter().find(|it| it.lane == lane)
    }
}
