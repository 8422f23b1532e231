//! Compares new accesses with the work that other processes have listed.

use std::{ops::Range, sync::Arc};

use inflight_order::{Access, Mode, Span, stand_in_site};
use inflight_protocol::{
    log::{AccessKind, LoggedAccess},
    race::{Agent, rule_for},
};

use super::{
    LISTING, MOST_LISTED, NAME,
    hearing::Heard,
    ledger::{Entry, Key, Ledger, Stage},
};
use crate::{
    bounds, mpi, report,
    state::{Op, State},
};

/// An access, as far as it lies in one shared block.
struct Part {
    block: Key,
    bytes: Range<u64>,
    is_in_window: bool,
    span: Span,
    mode: Mode,
}

impl State {
    /// Compares an operation's accesses with the work of other processes, and lists those of a stream.
    ///
    /// Of the host and of MPI, that takes in the accesses to a window and the free of device memory.
    #[inline]
    pub fn share(&mut self, op: &Arc<Op>, accesses: &[Access]) {
        if self.sharing.blocks.is_empty() && self.sharing.windows.is_empty() {
            return;
        }
        let (mut parts, is_queued) = (Vec::new(), op.actor.stream().is_some());
        let blocks = self.sharing.blocks.iter().map(|(bytes, key)| (bytes, *key, false));
        for (bytes, block, is_in_window) in blocks.chain(self.sharing.windows.parts().map(|it| (it.0, it.1, true))) {
            let counts = |it: &&Access| it.guess.is_none() && (is_queued || is_in_window != (it.mode == Mode::Free));
            for access @ &Access { span, mode, .. } in accesses {
                if !counts(&access) {
                    if mode != Mode::Free && span.clip(bytes.clone()).next().is_some() {
                        bounds::count(|bounds| &mut bounds.unshared_accesses);
                    }
                    continue;
                }
                let part = |span| Part { block, bytes: bytes.clone(), is_in_window, span, mode };
                parts.extend(span.clip(bytes.clone()).map(part));
            }
        }
        // A kernel on the simulator may report its accesses after another process has waited for it.
        let Some(first) = parts.first().filter(|_| !self.sharing.signalled.covers(op)) else { return };
        if !is_queued && first.is_in_window && !self.has_news_of_others() {
            return;
        }
        if parts.iter().any(|part| part.mode == Mode::Atomic) {
            self.stop_sharing("a kernel's atomics may order their streams");
            self.note_stop();
        } else if self.can_afford_listing() {
            self.compare(op, &parts);
        }
    }

    /// Whether the ledger may hold work that this process does not know to be over.
    pub(super) fn has_news_of_others(&self) -> bool {
        self.sharing.file.as_ref().is_some_and(|(file, _)| file.latest() > Heard::now().horizon())
    }

    pub(super) fn can_afford_listing(&mut self) -> bool {
        let remains = LISTING.remains();
        if !remains {
            self.note(NAME, "comparing all work on it would take over 1% of the run, so only some is");
        }
        remains
    }

    fn compare(&mut self, op: &Arc<Op>, parts: &[Part]) {
        let (heard, is_queued, mut races) = (Heard::now(), op.actor.stream().is_some(), Vec::new());
        let mut is_over = parts.len() > MOST_LISTED;
        let compare = |ledger: &mut Ledger, process| {
            for part in parts.iter().take(MOST_LISTED) {
                let own = report::access(op, part.mode);
                for other in ledger.entries.iter().filter(|it| it.process != process && it.block == part.block) {
                    let conflicts = heard.is_unordered(other, part.is_in_window)
                        && (own.mode, other.mode) != (AccessKind::Read, AccessKind::Read);
                    let shared = part.span.overlap(other.span(part.bytes.start)).filter(|_| conflicts);
                    races.extend(shared.map(|bytes| (part, other.access(), bytes)));
                }
                if part.mode == Mode::Free {
                    ledger.entries.retain(|entry| entry.block != part.block);
                    ledger.blocks.retain(|known| known.0 != part.block);
                } else if is_queued {
                    let LoggedAccess { mode, chain, what, .. } = own;
                    let bytes = (part.span.start() - part.bytes.start, part.span.layout());
                    let (op, block, stage, [is_signalled, is_overtaken]) =
                        (op.number, part.block, Stage::InFlight, [false; 2]);
                    is_over |= ledger.add(Entry {
                        process,
                        op,
                        block,
                        bytes,
                        mode,
                        chain,
                        what,
                        stage,
                        is_signalled,
                        is_overtaken,
                    });
                }
            }
        };
        if self.ledger(compare).is_none() {
            if is_queued && parts.iter().any(|part| part.is_in_window) {
                self.note_stop();
            }
            return;
        }
        if is_over {
            self.note(
                NAME,
                format!("over {MOST_LISTED} accesses to it are in flight at once, and only so many are compared"),
            );
        }
        if is_queued {
            // The hosts of other ranks are held against it only from their next MPI call on.
            if parts.iter().any(|part| part.is_in_window) {
                bounds::count(|bounds| &mut bounds.unshared_accesses);
                self.sharing.has_news |= mpi::own_rank().is_some();
            }
            self.sharing.in_flight.push_back(op.clone());
            if self.sharing.in_flight.len() > MOST_LISTED {
                self.sharing.in_flight.pop_front();
                self.settle_entries();
            }
            self.finish_shared();
        }
        races.into_iter().for_each(|(part, other, bytes)| self.report_shared(op, part, other, bytes));
    }

    fn report_shared(&mut self, op: &Arc<Op>, part: &Part, other: LoggedAccess, bytes: Range<u64>) {
        let rule = rule_for((Agent::Stream, other.mode), (op.actor.agent(), report::access(op, part.mode).mode), false);
        let start = part.bytes.start;
        let mut buffer = self.order.block(start).map(report::buffer).unwrap_or_default();
        buffer.kind = if part.is_in_window { "window" } else { "device" }.into();
        (buffer.size, buffer.start, buffer.end) = (part.bytes.end - start, bytes.start - start, bytes.end - start);
        self.collect_findings(|_| {});
        let access = Access::new(part.mode, Span::new(bytes.start, bytes.end - bytes.start));
        self.order.report(rule, (op.site, stand_in_site((other.lane, other.chain))), op, access);
        self.collect_findings(|finding| {
            if let Some(race) = finding.race() {
                (race.other, race.buffer) = (Some(other.clone()), buffer.clone());
            }
        });
    }
}
