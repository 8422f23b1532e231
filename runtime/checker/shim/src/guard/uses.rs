//! Turns the accesses of operations into claims, and drops those when the host has waited.

use std::{
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use inflight_order::{Access, Actor, Memory, Mode, Order, Span};
use smallvec::{SmallVec, smallvec};

use super::{
    BLOCKS, CLAIMED, Guard, IS_BUSY, PROTECTING, actions,
    claims::{Claim, Forbids, Kind},
    digest::Digest,
    gaps::Gap,
    keys,
    lock::Locked,
    mappings::{self, Mapping},
    page_size,
    plan::{inner, outer},
    threads,
    tripwires::words,
};
use crate::{
    is_simulated,
    state::{Info, Op},
};

/// This many operations of each call site are guarded whatever it costs.
const ALWAYS_GUARDED: u32 = 16;

/// Each wait looks through the streams' claims.
const MAX_STREAM_CLAIMS: usize = 1 << 13;

/// Up to this many long rows are claimed one by one, so that their pages can be closed.
const MAX_ROWS: u64 = 256;

/// What the guard keeps of a pending request.
#[derive(Default)]
pub struct Pending {
    claims: SmallVec<[Claim; 2]>,
    digest: Option<Digest>,
}

/// Notes the accesses of a stream's operation or a request.
pub fn used(order: &Order<Info>, op: &Arc<Op>, accesses: &[Access]) {
    let is_request = op.actor == Actor::Request;
    // Whether the operation may use memory that the driver does not know.
    let is_loose = is_request || op.data.is_pageable;
    let memory = |access: &Access| order.block(access.span.start()).map(|block| block.memory);
    let is_on_host = |access: &&Access| {
        (is_loose || BLOCKS.may_hold(&(access.span.start()..access.span.end())))
            && !access.span.is_empty()
            && memory(access) != Some(Memory::Device)
    };
    if !accesses.iter().any(|access| is_on_host(&access)) {
        return;
    }
    let (start, mut guard) = (Instant::now(), Locked::new());
    let is_needed = is_simulated() || crate::options().is_some_and(|options| options.waits);
    if !is_needed && !guard.can_afford(op) {
        return Gap::TooCostly.note();
    }
    let mut made = SmallVec::new();
    for access in accesses.iter().filter(is_on_host) {
        for claim in guard.claims_of(access, is_request, is_loose) {
            made.extend(guard.hold(op, claim));
        }
    }
    if is_request && !made.is_empty() {
        let is_plain_send = !op.data.links.is_empty()
            && accesses.iter().all(|access| access.mode == Mode::Read && memory(access) != Some(Memory::Managed));
        drop(guard);
        // SAFETY: the spans are mapped on the host, and the digest goes when a claim on them is dropped.
        let digest = is_plain_send.then(|| unsafe { Digest::of(made.iter().map(|it: &Claim| it.span).collect()) });
        Locked::new().requests.insert(op.number, Pending { claims: made, digest });
    }
    // To take it all down costs as much again.
    PROTECTING.spend(2 * start.elapsed());
}

/// Drops the claims of the streams' operations that the host has now waited for.
pub fn retire(order: &mut Order<Info>) {
    if !IS_BUSY.load(Relaxed) {
        return;
    }
    let guard = &mut *Locked::new();
    let mut ended = SmallVec::<[Claim; 4]>::new();
    for claim in &guard.streams {
        let Some(holders) = guard.claims.holders(claim) else { continue };
        holders.retain(|_, op| {
            let is_finished = order.is_finished(op);
            if is_finished {
                // What the host does with the memory from now on is not seen, so the wait may well have been needed.
                order.rely_on(op);
            }
            !is_finished
        });
        ended.extend(holders.is_empty().then_some(*claim));
    }
    ended.iter().for_each(|claim| guard.drop_claim(claim));
}

/// Drops the claims of a request. Gives the buffer of a send if that has changed in a way that nothing has reported.
pub fn completed(request: &Op) -> Option<Vec<Access>> {
    if !IS_BUSY.load(Relaxed) {
        return None;
    }
    let mut guard = Locked::new();
    let Pending { claims, digest } = guard.requests.remove(&request.number)?;
    for claim in &claims {
        if guard
            .claims
            .holders(claim)
            .is_some_and(|holders| holders.remove(&request.number).is_some() && holders.is_empty())
        {
            guard.drop_claim(claim);
        }
    }
    drop(guard);
    Some(digest?.changed()?.into_iter().map(|span| Access::new(Mode::Write, span)).collect())
}

/// The operation is part of a finding, which explains any change to its buffer.
pub fn raced(op: &Op) {
    if op.actor == Actor::Request && IS_BUSY.load(Relaxed) {
        Locked::new().requests.entry(op.number).and_modify(|pending| pending.digest = None);
    }
}

/// Drops the claims of streams that lie within these bytes, which the host may use at any time.
pub fn spare(bytes: Range<u64>) {
    let guard = &mut *Locked::new();
    let is_within = |claim: &Claim| bytes.start <= claim.span.start() && claim.span.end() <= bytes.end;
    let within: Vec<_> =
        guard.claims.near(bytes.clone()).filter(|it| is_within(it) && guard.streams.contains(it)).collect();
    within.iter().for_each(|claim| guard.drop_claim(claim));
}

/// MPI has ended, so it uses no request's buffer any more.
pub fn forget_requests() {
    let guard = &mut *Locked::new();
    std::mem::take(&mut guard.requests).values().flat_map(|it| &it.claims).for_each(|claim| guard.drop_claim(claim));
}

/// The block at `start` has been freed, but is held back: any access to it is a fault.
pub fn freed(start: u64) {
    if BLOCKS.may_hold(&(start..start + 1)) {
        let mut guard = Locked::new();
        let Some(block) = guard.blocks.get(&start).cloned() else { return };
        // MPI may still be using the block, in a race that has been reported.
        guard.drop_claims(block.bytes.clone());
        let access = Access::new(Mode::Free, Span::new(start, block.bytes.end - start));
        for claim in guard.claims_of(&access, false, false) {
            guard.claims.add(claim);
            guard.note_new(claim);
        }
    }
}

impl Guard {
    fn can_afford(&mut self, op: &Op) -> bool {
        let count = self.guarded.entry(op.site).or_default();
        *count = count.saturating_add(1);
        *count <= ALWAYS_GUARDED || PROTECTING.remains()
    }

    fn claims_of(&self, access: &Access, is_request: bool, is_loose: bool) -> SmallVec<[Claim; 2]> {
        let forbids = if access.mode == Mode::Read { Forbids::Writes } else { Forbids::All };
        let unclosed = if is_request { Kind::Request } else { Kind::Loose };
        let mut claims = SmallVec::new();
        let mut blocks = self.blocks_in(access.span.start()..access.span.end()).peekable();
        if blocks.peek().is_none_or(|block| is_loose && block.is_shared()) {
            return if is_loose { self.in_own_memory(Claim::new(access.span, forbids, unclosed)) } else { claims };
        }
        for block in blocks {
            for span in access.span.clip(block.bytes.clone()).flat_map(long_rows) {
                let mut claim = Claim::new(span, forbids, unclosed);
                claim.may_be_on_heap = block.is_registered;
                if block.pages.is_empty() {
                    claims.extend(self.in_own_memory(claim));
                } else if is_request || access.guess.is_some() || !span.is_contiguous() {
                    claims.push(claim);
                } else {
                    let padded_end =
                        if span.end() == block.bytes.end { span.end().max(block.pages.end) } else { span.end() };
                    claims.push(claim.certain(padded_end));
                }
            }
        }
        claims
    }

    /// For memory of which the driver has said nothing. It may be a constant, or not the host's at all.
    fn in_own_memory(&self, claim: Claim) -> SmallVec<[Claim; 2]> {
        let pages = outer(claim.hull(), page_size());
        let is_known =
            self.runs.within(pages.clone()).any(|run| run.pages.start <= pages.start && pages.end <= run.pages.end);
        let is_closed = || self.runs.within(pages.clone()).any(|run| run.protection.closed.is_some());
        match if is_known || is_closed() { Mapping::Data } else { mappings::of(claim.hull()) } {
            Mapping::Data => smallvec![claim],
            Mapping::Special => {
                Gap::Unkeyable.note();
                SmallVec::new()
            }
            Mapping::Unwritable => SmallVec::new(),
        }
    }

    /// Gives the claim in the form in which it is kept.
    fn hold(&mut self, op: &Arc<Op>, mut claim: Claim) -> Option<Claim> {
        let is_request = claim.kind == Kind::Request;
        let is_held = |claim: &Claim| self.claims.contains(claim) && self.streams.contains(claim) != is_request;
        match [claim, claim.unkeyed()].into_iter().find(is_held) {
            Some(same) => claim = same,
            None if !is_request && self.streams.len() >= MAX_STREAM_CLAIMS => {
                Gap::TooMany.note();
                return None;
            }
            // The bytes are freed, or a race between a stream and a request has been reported.
            None if self.claims.contains(&claim) || self.claims.contains(&claim.unkeyed()) => return None,
            None => {
                claim = self.choose_means(claim);
                self.note_new(claim);
            }
        }
        let holders = self.claims.add(claim);
        if !is_request {
            holders.retain(|_, earlier| !op.point().covers(earlier));
            self.streams.insert(claim);
            let waiting = self.host_functions.iter().filter(|(_, running)| op.point().covers(running));
            self.loans.extend(waiting.map(|&(loan, _)| (loan, claim.hull())));
        }
        holders.insert(op.number, op.clone());
        Some(claim)
    }

    /// Sets the watchpoints for a new claim, and marks it if it is to have no key.
    fn choose_means(&mut self, claim: Claim) -> Claim {
        actions::install();
        let (bytes, room) = (claim.hull(), if PROTECTING.remains() { self.tripwires.room() } else { 0 });
        // A key on a page of the stack would slow every call down.
        let is_wired = (!keys::are_usable() && claim.kind != Kind::Certain || threads::is_on_stack(&bytes))
            && claim.span.is_contiguous()
            && words(bytes.clone()).nth(room).is_none();
        if is_wired && words(bytes.clone()).all(|word| self.tripwires.add(claim.unkeyed(), word)) {
            return claim.unkeyed();
        }
        self.tripwires.remove(&claim.unkeyed());
        let kept = match keys::are_usable() {
            true if threads::needs_open(&outer(bytes.clone(), page_size())) => {
                Gap::Unkeyable.note();
                claim.unkeyed()
            }
            true => return claim,
            false => claim,
        };
        let closed = if kept.kind == Kind::Certain { inner(bytes.start..claim.padded_end, page_size()) } else { 0..0 };
        let first = claim.span.rows().next().unwrap_or_default();
        let open: Range<u64> = if closed.contains(&first.start) { closed.end..first.end } else { first };
        words(open).take(room.min(1)).for_each(|word| _ = self.tripwires.add(kept, word));
        kept
    }

    fn note_new(&mut self, claim: Claim) {
        CLAIMED.widen(&claim.hull());
        IS_BUSY.store(true, Relaxed);
        let pages = outer(claim.hull(), page_size());
        // Many small requests on one page must not each have it planned anew.
        let is_enough = self.runs.at(pages.start).is_some_and(|run| {
            let is_keyed =
                !run.is_lifted && run.protection.closed.is_none() && run.protection.keyed >= Some(claim.forbids);
            run.steps = 0;
            is_keyed && run.protection.is_shared && pages.end <= run.pages.end
        });
        if claim.kind == Kind::Certain || !is_enough {
            self.change(claim.hull());
        }
    }

    fn drop_claim(&mut self, claim: &Claim) {
        self.claims.remove(claim);
        self.streams.remove(claim);
        self.tripwires.remove(claim);
        self.change(claim.hull());
        IS_BUSY.store(!self.claims.is_empty(), Relaxed);
    }

    /// The memory is about to change hands, whatever is in flight in it.
    pub(super) fn drop_claims(&mut self, range: Range<u64>) {
        for claim in self.claims.near(range).collect::<Vec<_>>() {
            for number in self.claims.holders(&claim).into_iter().flat_map(|holders| holders.keys()) {
                self.requests.entry(*number).and_modify(|pending| pending.digest = None);
            }
            self.drop_claim(&claim);
        }
    }
}

fn long_rows(span: Span) -> SmallVec<[Span; 1]> {
    let (len, _, count) = span.layout();
    if len < page_size() || count > MAX_ROWS {
        return smallvec![span];
    }
    span.rows().map(|row| Span::new(row.start, len)).collect()
}
