//! Works out which host waits were needed: those without which a later access would have raced.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::{Site, clock::Clock};

/// How many waits each lane remembers.
const MAX_WAITS: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaitTotals {
    pub calls: u64,
    /// The calls that nothing has relied on so far, and the time that they took.
    pub useless: u64,
    pub useless_nanos: u64,
}

/// A wait that covered more of a lane than those before it: the operations up to `to`.
struct Cover {
    to: u64,
    site: Site,
    nanos: u64,
    number: u64,
    is_credited: bool,
}

#[derive(Default)]
pub(crate) struct Waits {
    totals: FxHashMap<Site, WaitTotals>,
    /// For each lane, the latest waits, oldest first.
    covers: Vec<VecDeque<Cover>>,
    count: u64,
}

impl Waits {
    pub fn add(&mut self, site: Site, nanos: u64, before: &Clock, covered: &Clock) {
        let totals = self.totals.entry(site).or_default();
        totals.calls += 1;
        totals.useless += 1;
        totals.useless_nanos += nanos;
        self.count += 1;
        for (lane, to) in covered.times().filter(|&(lane, time)| time > before.get(lane)) {
            if self.covers.len() <= lane {
                self.covers.resize_with(lane + 1, VecDeque::new);
            }
            if self.covers[lane].len() == MAX_WAITS {
                self.covers[lane].pop_front();
            }
            self.covers[lane].push_back(Cover { to, site, nanos, number: self.count, is_credited: false });
        }
    }

    /// Credits the last wait by which the host knew of the lane up to `known`, and so of its operation at `time`.
    pub fn credit(&mut self, lane: usize, time: u64, known: u64) {
        let Some(covers) = self.covers.get(lane) else { return };
        let last = covers.range(..covers.partition_point(|cover| cover.to <= known)).next_back();
        let Some(&Cover { site, nanos, number, .. }) = last.filter(|cover| cover.to >= time && !cover.is_credited)
        else {
            return;
        };
        for covers in &mut self.covers {
            if let Ok(index) = covers.binary_search_by_key(&number, |cover| cover.number) {
                covers[index].is_credited = true;
            }
        }
        let totals = self.totals.entry(site).or_default();
        totals.useless -= 1;
        totals.useless_nanos -= nanos;
    }

    pub fn totals(&self) -> impl Iterator<Item = (Site, WaitTotals)> {
        self.totals.iter().map(|(site, totals)| (*site, *totals))
    }
}
