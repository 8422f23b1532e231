//! The device work on a target's window that nothing orders against the transfers of one epoch.
//!
//! That is the work in flight as the epoch opens, and the work queued before it closes. Work is left out if the target
//! waits for it and then communicates, as an origin may have waited for that signal.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use inflight_order::{Access, Mode, Span};
use inflight_protocol::{
    log::{self, ChainId},
    window::{Clock, Side},
};

use super::series;
use crate::call::Call;

/// One call site keeps no more spans than this in one epoch.
const MAX_SPANS: usize = 1 << 10;

/// A window's memory on this rank.
pub struct Memory {
    pub window: u64,
    /// The address of displacement 0.
    pub base: u64,
    pub unit: i64,
    pub regions: Vec<Range<u64>>,
}

impl Memory {
    fn in_flight(&self, call: &Call) -> impl Iterator<Item = (log::LoggedAccess, Access)> {
        self.regions.iter().flat_map(|region| call.in_flight(Span::new(region.start, region.end - region.start)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    chain: ChainId,
    mode: Mode,
    guess: Option<&'static str>,
    queued_in_epoch: bool,
}

pub struct Exposure {
    epochs: Vec<(Clock, u32)>,
    work: BTreeMap<Key, (log::LoggedAccess, BTreeSet<Span>)>,
    admits_work: bool,
    /// Whether a span has been left out.
    is_crowded: bool,
}

impl Exposure {
    pub fn new(epochs: Vec<(Clock, u32)>) -> Self {
        Self { epochs, work: BTreeMap::new(), admits_work: true, is_crowded: false }
    }

    pub fn add_in_flight(&mut self, call: &Call, memory: &Memory) {
        memory.in_flight(call).for_each(|(work, access)| self.add(&work, access, memory, false));
    }

    pub fn add_new(&mut self, work: &log::LoggedAccess, access: Access, memory: &Memory) {
        self.add(work, access, memory, true);
    }

    fn add(&mut self, work: &log::LoggedAccess, access: Access, memory: &Memory, queued_in_epoch: bool) {
        if !self.admits_work {
            return;
        }
        let key = Key { chain: work.chain, mode: access.mode, guess: access.guess, queued_in_epoch };
        for span in memory.regions.iter().flat_map(|region| access.span.clip(region.clone())) {
            let (_, spans) = self.work.entry(key).or_insert_with(|| (work.clone(), BTreeSet::new()));
            if spans.len() < MAX_SPANS {
                spans.insert(span);
            } else if !spans.contains(&span) {
                self.is_crowded = true;
            }
        }
    }

    /// A passive transfer can complete at any time, so work that follows a signal may follow the transfer.
    pub fn admit_no_more(&mut self) {
        self.admits_work = false;
    }

    pub fn signal(&mut self, call: &Call, memory: &Memory) {
        if self.work.is_empty() {
            return;
        }
        let running: BTreeSet<(ChainId, Span)> = memory
            .in_flight(call)
            .flat_map(|(work, access)| {
                let spans = memory.regions.iter().flat_map(move |region| access.span.clip(region.clone()));
                spans.map(move |span| (work.chain, span))
            })
            .collect();
        self.work.retain(|key, (_, spans)| {
            spans.retain(|&span| running.contains(&(key.chain, span)));
            !spans.is_empty()
        });
    }

    pub fn close(self, call: &Call, memory: &Memory) {
        if self.is_crowded {
            series::note_irregular_use();
        }
        let offset = |address: u64| address.wrapping_sub(memory.base) as i64;
        for (key, (work, spans)) in self.work {
            let Some(first) = spans.first() else { continue };
            let (buffer, start) = call.buffer(first.start()).unwrap_or((log::Buffer::default(), memory.base));
            let bytes: Vec<Span> = spans.iter().map(|span| span.moved(memory.base, Span::ORIGIN)).collect();
            let side = Side::Target {
                unit: memory.unit,
                buffer,
                buffer_at: offset(start),
                guess: key.guess.map(str::to_owned),
                queued_in_epoch: key.queued_in_epoch,
            };
            let access = log::LoggedAccess { mode: series::mode(key.mode), ..work };
            for &epoch in &self.epochs {
                series::add(memory.window, epoch, access.clone(), bytes.clone(), side.clone());
            }
        }
    }
}
