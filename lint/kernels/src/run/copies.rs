//! `cp.async`: a copy into shared memory may write at any time until its thread has waited for it.

use super::mask::Mask;
use super::shared::Touch;
use super::value::Pointer;
use super::{Aim, Block, Operation};
use crate::source::Span;

/// Older copies are taken to be over.
const MOST_COPIES: usize = 64;

#[derive(Default)]
pub(super) struct Copies<'a> {
    pending: Vec<Copy<'a>>,
    /// How many groups have been committed.
    groups: usize,
}

struct Copy<'a> {
    target: Pointer<'a>,
    array: usize,
    site: u16,
    threads: Mask,
    group: usize,
}

impl<'a> Block<'a> {
    pub(super) fn start_copy(&mut self, target: Pointer<'a>, span: Span) {
        self.access(&target, Operation::Write, None, span);
        let is_followed = self.aim == Aim::SharedRaces && !target.offset.is_unknown();
        let Some(touch) = is_followed.then(|| self.touch(&target, Operation::Write, span)).flatten() else { return };
        let Touch { array, site, threads, unsure, .. } = touch;
        self.shared.sites[usize::from(site)].is_copy = true;
        if self.copies.pending.len() == MOST_COPIES {
            self.copies.pending.remove(0);
        }
        self.copies.pending.push(Copy { target, array, site, threads: threads - unsure, group: self.copies.groups });
    }

    pub(super) fn commit_copies(&mut self) {
        self.copies.groups += 1;
    }

    /// Waits until no more than the `latest` groups are pending. With 0, what is not committed is waited for too.
    pub(super) fn finish_copies(&mut self, latest: usize) {
        let groups = self.copies.groups;
        self.copies.pending.retain(|copy| latest > 0 && copy.group + latest >= groups);
    }

    /// After a barrier, the copies that are still pending write again.
    pub(super) fn carry_copies(&mut self) {
        let mut cells = 0;
        for Copy { target, array, site, threads, .. } in &self.copies.pending {
            cells += self.shared.touch(&Touch {
                array: *array,
                part: target.part,
                offset: &target.offset,
                bytes: target.pointee.bytes().unwrap_or(1),
                operation: Operation::Write,
                value: None,
                site: *site,
                threads: *threads,
                unsure: Mask::default(),
                doubt: Default::default(),
            });
        }
        self.spend(cells / 8);
    }

    /// Something that was not followed has happened, which may be a barrier and a wait for any copy.
    pub(super) fn assume_barrier(&mut self) {
        self.finish_copies(0);
        self.shared.barrier();
    }
}
