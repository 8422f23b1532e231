//! The windows of `MPI_Win_allocate_shared`. What another rank's streams may still use of one is guarded from each MPI
//! call to the next, so that the host's plain accesses to it are seen.

use std::{hash::BuildHasher, ops::Range, sync::Arc};

use inflight_order::{Access, Actor, Mode};
use inflight_protocol::log::{AccessKind, Lane};
use rustc_hash::FxBuildHasher;

use super::{
    hearing::{self, Heard},
    ledger::Key,
};
use crate::{
    guard,
    state::{Info, Op, Origin, State},
};

#[derive(Default)]
pub struct Windows {
    /// The window, the addresses and the name of each rank's memory.
    parts: Vec<(u64, Range<u64>, Key)>,
    /// Stands for the work of the others in the guard.
    guarded: Option<Arc<Op>>,
}

impl Windows {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn parts(&self) -> impl Iterator<Item = (&Range<u64>, Key)> {
        self.parts.iter().map(|(_, bytes, key)| (bytes, *key))
    }

    fn unguard(&mut self) {
        self.guarded.take().and_then(|op| guard::completed(&op));
    }
}

impl State {
    /// `parts` has the memory of each rank of the window.
    pub fn share_window(&mut self, window: u64, parts: Vec<Range<u64>>) {
        hearing::note_window();
        self.start_sharing();
        let named = (0..).zip(parts).map(|(rank, bytes)| (window, bytes, FxBuildHasher.hash_one((window, rank))));
        self.sharing.windows.parts.extend(named);
    }

    pub fn unshare_window(&mut self, window: u64) {
        let windows = &mut self.sharing.windows;
        windows.unguard();
        windows.parts.retain(|part| part.0 != window);
    }

    /// An MPI call returns.
    pub(super) fn guard_windows(&mut self) {
        self.sharing.windows.unguard();
        if self.sharing.windows.is_empty() || !self.has_news_of_others() || !self.can_afford_listing() {
            return;
        }
        let (heard, parts) = (Heard::now(), self.sharing.windows.parts.clone());
        let accesses = self.ledger(|ledger, own| {
            let theirs = ledger.entries.iter().filter(|entry| entry.process != own && heard.is_unordered(entry, true));
            let accesses = theirs.filter_map(|entry| {
                let mode = if entry.mode == AccessKind::Read { Mode::Read } else { Mode::Write };
                parts.iter().find(|part| part.2 == entry.block).map(|part| Access::new(mode, entry.span(part.1.start)))
            });
            accesses.collect::<Vec<_>>()
        });
        if let Some(accesses) = accesses.filter(|accesses| !accesses.is_empty()) {
            let info = Info::new(Origin { chain: 0, what: "" }, Lane::Host);
            let op = self.order.begin(Actor::Request, info.site(), info);
            guard::used(&self.order, &op, &accesses);
            self.sharing.windows.guarded = Some(op);
        }
    }
}
