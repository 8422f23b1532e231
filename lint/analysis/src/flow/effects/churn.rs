//! Notices pinned memory that MPI has used being replaced again and again.

use std::rc::Rc;

use super::Effects;
use crate::{
    api::Memory,
    flow::ObjectId,
    logic::{Cond, Poly},
    observed::ChurnReport,
    order::{SymbolicAccess, TracedSpan},
    source::Span,
};

/// The history of one allocation site.
pub(super) struct Churn {
    /// The paths on which one of its buffers was freed and has not been replaced yet.
    is_freed: Cond,
    /// The paths on which one has been replaced.
    was_replaced: Cond,
    freed_size: Poly,
    freed_at: Vec<Span>,
}

impl Default for Churn {
    fn default() -> Self {
        Self { is_freed: Cond::NEVER, was_replaced: Cond::NEVER, freed_size: Poly::default(), freed_at: Vec::new() }
    }
}

impl Churn {
    fn note_free(&mut self, paths: Cond, size: Poly, chain: Vec<Span>) {
        (self.is_freed, self.freed_size, self.freed_at) = (self.is_freed | paths, size, chain);
    }

    /// MPI uses a new buffer of the site. Gives the place of the last free if this is the second replacement or later.
    fn note_replacement(&mut self, paths: Cond, size: &Poly, follows_comparison: bool) -> Option<Vec<Span>> {
        let replaces = paths & self.is_freed;
        self.is_freed &= !paths;
        if follows_comparison && *size != self.freed_size {
            return None;
        }
        let is_churn = (replaces & self.was_replaced).is_certain_within(Cond::ALWAYS);
        self.was_replaced |= replaces;
        is_churn.then(|| self.freed_at.clone())
    }
}

impl Effects<'_, '_> {
    pub(super) fn note_freed_for_churn(&mut self, buffer: ObjectId, site: &Rc<TracedSpan>) {
        let Some(buffer) = self.machine.devices.buffers.get(&buffer).filter(|buffer| buffer.memory == Memory::Pinned)
        else {
            return;
        };
        if let Some(birth) = buffer.birth.as_ref().filter(|_| self.machine.path.meets(buffer.is_communicated)) {
            let churn = self.machine.devices.churn.entry(birth.site.span).or_default();
            churn.note_free(self.machine.path & buffer.is_communicated, birth.size.clone(), site.chain());
        }
    }

    /// Notes that MPI uses a buffer.
    pub(super) fn note_communicated(&mut self, access: &SymbolicAccess, site: &TracedSpan) {
        let Some(buffer) = self.machine.devices.buffers.get_mut(&access.buffer) else { return };
        let first = self.machine.path & access.when & !buffer.is_communicated;
        buffer.is_communicated |= first;
        if let Some(birth) = &buffer.birth
            && let Some(churn) = self.machine.devices.churn.get_mut(&birth.site.span)
            && let Some(freed) = churn.note_replacement(first, &birth.size, birth.follows_comparison)
        {
            let allocated = birth.site.chain();
            let name = self.namer().buffer_name(access.buffer, &allocated);
            self.machine.observed.churns.push(ChurnReport { allocated, freed, used: site.chain(), buffer: name });
        }
    }
}
