//! Streams and events that were made out of sight, and which of them may be the same.

use std::sync::Arc;

use crate::{
    facts::{Held, Source},
    flow::{
        Machine, ObjectId,
        heap::Key,
        inputs::{Root, Step},
    },
    logic::Symbol,
    order::Lane,
    program::{ConstantId, Ty},
};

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
    pub held: Option<Arc<Held>>,
    /// The static that holds it, if that may also be empty. Such a static redirects work.
    pub redirect: Option<ConstantId>,
    /// Whether unseen code has handed it out.
    pub is_opaque: bool,
    /// Whether it is taken to be a created stream, though it need not always be one.
    pub is_assumed_created: bool,
}

impl Outsider {
    fn known(&self) -> Option<&Held> {
        self.held.as_deref().filter(|held| held.is_known())
    }

    fn may_be(&self, other: &Self) -> bool {
        let is_sibling = self.family.is_some() && self.family == other.family;
        let is_work_stream = |it: &Self| matches!(it.class, Class::Stream | Class::Device);
        match (self.known(), other.known()) {
            _ if self.class != other.class && !(is_work_stream(self) && is_work_stream(other)) => false,
            _ if self.redirect != other.redirect || is_sibling && self.is_element => false,
            // Siblings are there to differ, unless they always come from one place.
            (Some(a), Some(b)) if is_sibling => a.sources == b.sources,
            (Some(a), Some(b)) => a.shares_a_source_with(b),
            _ => !is_sibling,
        }
    }
}

impl Machine<'_> {
    /// Enters a stream or an event that is met for the first time.
    pub(super) fn add_outsider(&mut self, object: ObjectId, class: Class) {
        let (it, inputs) = (&self.heap[object], &self.inputs);
        let (lane, path) = (Lane::Of(it.symbol), it.path.or(inputs.of(it.symbol)));
        let held =
            path.filter(|_| class != Class::Event).and_then(|it| inputs.held(it, self.function, self.world.facts));
        let sources = held.as_ref().map_or(&[][..], |held| &held.sources);
        let is_created = |source: &Source| matches!(source, Source::Created { is_blocking: false, .. });
        let is_known = held.as_ref().is_some_and(|held| held.is_known());
        let mut steps = std::iter::successors(path, |&path| inputs.parent(path));
        let root = path.map(|path| inputs[path].root);
        let new = Outsider {
            lane,
            class,
            family: it.family.filter(|_| class != Class::Device),
            is_element: path.is_some_and(|path| matches!(inputs[path].step, Step::Part(_, Key::Index(_)))),
            redirect: match root {
                Some(Root::Static(id)) if class == Class::Stream && self.program[id].syntax.is_thread_local => Some(id),
                _ => None,
            },
            is_opaque: path.is_none()
                || steps.any(|path| matches!(inputs[path].ty.peeled(), Ty::Unknown | Ty::Foreign(_))),
            is_assumed_created: sources.iter().any(is_created) && !(is_known && sources.iter().all(is_created)),
            held: held.clone(),
        };

        self.timeline.add_outside(lane);
        for other in self.devices.outsiders.iter().filter(|other| new.may_be(other)) {
            self.timeline.add_alias(lane, other.lane);
        }
        match class {
            Class::Stream if sources.iter().any(is_created) || new.redirect.is_some() => {}
            Class::Stream if is_known && !sources.contains(&Source::Legacy) => self.timeline.add_blocking(lane),
            Class::Stream | Class::Device => self.timeline.add_alias(lane, Lane::Legacy(0)),
            Class::Fork | Class::Event => {}
        }
        if sources.contains(&Source::PerThread) || !is_known && class == Class::Stream {
            let per_thread = self.per_thread_lane();
            self.timeline.add_alias(lane, per_thread);
        }
        // What a callee hands back may be a stream that it was given.
        if root == Some(Root::Made) || root.is_none() {
            for (other, site) in &self.devices.created {
                let made_here = |it: &Source| matches!(it, Source::Created { chain, .. } if chain[0] == *site);
                let may_hold = if root.is_some() {
                    !is_known || sources.iter().any(made_here)
                } else {
                    self.devices.mislaid.contains(other)
                };
                if may_hold && class != Class::Event {
                    self.timeline.add_alias(lane, *other);
                }
            }
        }
        self.devices.outsiders.push(new);
    }

    pub(super) fn outsider(&self, lane: Lane) -> Option<&Outsider> {
        self.devices.outsiders.iter().find(|it| it.lane == lane)
    }
}
