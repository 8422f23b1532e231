//! Checks an operation's accesses against all that may still be in flight.

use std::sync::Arc;

use inflight_protocol::Rule;

use crate::{
    Access, Actor, Block, Memory, Mode, Op, Order, Side, Span,
    race::{Conflict, Fault},
    threads::{LINGERING, is_finished},
};

impl<T> Order<T> {
    /// Gives an operation's accesses: at once, or at any time while it is [open](Self::open).
    pub fn access(&mut self, op: &Arc<Op<T>>, accesses: &[Access]) {
        let mut conflicts = Vec::new();
        for &access in accesses {
            let Some(generation) = self.place(op, access, &mut conflicts) else { continue };
            if op.actor.is_mpi() {
                self.note_message(op, access);
            }
            self.find_conflicts(op, access, generation, &mut conflicts);
            if access.mode == Mode::Free && self.blocks.at(access.span.start()).is_none() {
                // The heap hands these addresses out again, to a buffer that has nothing to do with them.
                self.lanes.forget(access.span);
                continue;
            }
            let (host, lingering) = self.threads.as_ref().map_or((&self.host, 0), |all| (&all.anyone, LINGERING));
            let may_linger = lingering > 0 && self.blocks.at(access.span.start()).is_some();
            if matches!(op.actor, Actor::Host | Actor::Mpi) && !may_linger && !self.lanes.has_open() {
                continue;
            }
            self.lanes.remember(op, access, generation, host, lingering, self.waits.is_some());
        }
        if !conflicts.is_empty() {
            self.tally.add_conflicts(conflicts, &self.blocks);
        }
    }

    /// Visits the stream accesses that share bytes with `span` and that the host has not waited for.
    pub fn on_streams(&mut self, span: Span, mut visit: impl FnMut(&Arc<Op<T>>, Access)) {
        let generation = self.blocks.generation_at(span.start());
        self.lanes.near(&self.host, false, span, |record| {
            let is_running = record.op.actor.stream().is_some() && !is_finished(&self.host, &self.threads, &record.op);
            if is_running && record.generation == generation && record.access.span.overlap(span).is_some() {
                visit(&record.op, record.access);
            }
        });
    }

    /// Whether the host may be unable to make this access now without a fault, or without a wait being needed for it.
    pub fn is_in_flight(&mut self, access: Access) -> bool {
        let is_invalid =
            |block: &Block<T>| block.freed.is_some() || block.is_bounded() && access.span.end() > block.range.end;
        // An open operation may yet turn out to touch any block.
        let mut found =
            self.blocks.at(access.span.start()).is_some_and(|block| is_invalid(block) || self.lanes.has_open());
        let judging = self.waits.is_some();
        self.lanes.near(&self.host, judging, access.span, |other| {
            let is_settled = self.host.settled(judging).get(other.op.lane) >= other.op.time();
            found |= !is_settled && access.mode.conflicts_with(other.access.mode);
        });
        found
    }

    /// Reports a fault that the caller found by itself, so that it is counted like a race.
    pub fn report(&mut self, rule: Rule, site: (u64, u64), op: &Arc<Op<T>>, access: Access) {
        let block = self.blocks.near(access.span.start()).filter(|_| rule == Rule::OutOfBounds).cloned();
        let later = Side { op: op.clone(), mode: access.mode };
        let bytes = access.span.start()..access.span.end();
        self.tally.add(site, Fault { guess: access.guess, ..Fault::new(rule, later, None, block, bytes) }, false);
    }

    /// Finds the generation of the block that an access is meant for, and checks that it is live and holds the access.
    fn place(&mut self, op: &Arc<Op<T>>, access: Access, conflicts: &mut Vec<Conflict<T>>) -> Option<u64> {
        let span = Some(access.span).filter(|span| !span.is_empty())?;
        let block = self.blocks.at(span.start()).or_else(|| self.blocks.at(span.end() - 1));
        let Some(block) = block.filter(|block| block.is_bounded() || block.freed.is_some()) else { return Some(0) };
        let (range, generation) = (block.range.clone(), block.generation());
        if generation > op.number {
            // A late access to a block whose address has been handed out again since.
            return None;
        }
        let side = || Side { op: op.clone(), mode: access.mode };
        if let Some(free) = block.freed.as_ref().filter(|free| free.number < op.number) {
            let earlier = Side { op: free.clone(), mode: Mode::Free };
            let guess = access.guess.filter(|_| access.mode != Mode::Free);
            conflicts.push(Conflict {
                earlier,
                later: side(),
                bytes: span.start()..span.end(),
                guess,
                between_threads: false,
            });
        }
        let bytes = if span.end() > range.end { range.end..span.end() } else { span.start()..range.start };
        if !bytes.is_empty() && access.guess.is_none() && block.is_bounded() {
            let (later, block) = (side(), Some(block.clone()));
            let fault = Fault::new(Rule::OutOfBounds, later, None, block, bytes);
            self.tally.add((op.site, u64::MAX), fault, false);
        }
        Some(generation)
    }

    fn find_conflicts(&mut self, op: &Arc<Op<T>>, access: Access, generation: u64, conflicts: &mut Vec<Conflict<T>>) {
        let side = || Side { op: op.clone(), mode: access.mode };
        let waits = &mut self.waits;
        self.lanes.near(&op.point, waits.is_some(), access.span, |other| {
            if other.generation != generation || !access.mode.conflicts_with(other.access.mode) {
                return;
            }
            let is_earlier = other.op.number < op.number;
            let (first, second) = if is_earlier { (&other.op, op) } else { (op, &other.op) };
            if first.number == second.number || second.point.settled(waits.is_some()).get(first.lane) >= first.time() {
                return;
            }
            let Some(bytes) = access.span.overlap(other.access.span) else { return };
            if let Some(waits) = waits.as_mut().filter(|_| second.point.covers(first)) {
                return waits.credit(first.lane, first.time(), second.point.clock.get(first.lane));
            }
            let has_ended = self.threads.as_ref().is_some_and(|threads| threads.anyone.covers(first));
            // The heap passes other memory from thread to thread by edges that are not seen.
            let is_kept = || self.blocks.at(bytes.start).is_some_and(|block| block.allocated.number <= first.number);
            let are_plain = [(op, access), (&other.op, other.access)]
                .iter()
                .all(|(op, access)| op.actor == Actor::Host && access.mode != Mode::Free);
            if has_ended && (are_plain || !is_kept()) {
                return;
            }
            let between_threads = has_ended && !self.host.covers(first);
            // A race between threads reads the same whichever access came first.
            let is_turned = between_threads
                && matches!(first.actor, Actor::Host | Actor::Mpi)
                && !matches!(second.actor, Actor::Host | Actor::Mpi)
                && ![access, other.access].iter().any(|access| access.mode == Mode::Free);
            let theirs = Side { op: other.op.clone(), mode: other.access.mode };
            let (earlier, later) = if is_earlier != is_turned { (theirs, side()) } else { (side(), theirs) };
            // A free that waits for the device excuses only the stream work before it.
            let is_excused = earlier.op.actor.stream().is_some() && later.mode == Mode::Free;
            let doubt = |access: Access| access.guess.filter(|_| access.mode != Mode::Free || is_excused);
            let guess = doubt(access).or(doubt(other.access));
            conflicts.push(Conflict { earlier, later, bytes, guess, between_threads });
        });
    }

    /// Whether all that has been written to a new block is in this message, with no wait since its allocation.
    fn is_made_for(&mut self, block: Span, allocated: u64, message: Span) -> bool {
        let mut is_made_for_it = self.last_wait < allocated;
        self.on_streams(block, |_, Access { span, mode, .. }| {
            is_made_for_it &= mode != Mode::Write || message.start() <= span.start() && span.end() <= message.end();
        });
        is_made_for_it
    }

    fn note_message(&mut self, op: &Arc<Op<T>>, access: Access) {
        let unsent = self.blocks.at(access.span.start()).filter(|block| !block.is_used_by_mpi());
        let Some(block) = unsent else { return };
        let is_made_for_it =
            self.is_made_for(Span::new(block.range.start, block.size()), block.allocated.number, access.span);
        let Some(block) = self.blocks.at_mut(access.span.start()) else { return };
        block.first_message = Some((op.number, is_made_for_it));
        if block.memory == Memory::Pinned && self.churn.first_used(block) {
            let later = Side { op: block.allocated.clone(), mode: Mode::Allocate };
            let earlier = Some(Side { op: op.clone(), mode: access.mode });
            let (sites, bytes, block) = ((later.op.site, u64::MAX), block.range.clone(), Some(block.clone()));
            let fault = Fault::new(Rule::PinnedBufferChurn, later, earlier, block, bytes);
            self.tally.add(sites, fault, false);
        }
    }
}
