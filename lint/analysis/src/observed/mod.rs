//! What the analysis of a function finds, as plain data that outlives it.

mod loss;
mod names;
mod race;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::{
    loss::Loss,
    names::{What, indirection},
    race::{Assumption, CStatic, Needs, PredictedRace, Side, StreamField, classify, mode},
};
use crate::{api::Work, kernels::LaunchSite, program::FunctionId, source::Span, syntax::Name};

/// How many unlike launches of one kernel an analysis keeps.
const MAX_LAUNCHES: usize = 4;

#[derive(Default)]
pub struct Observed {
    pub races: Vec<PredictedRace>,
    /// Races with what unseen callers do. They only count for a function that has such callers.
    pub boundary_races: Vec<PredictedRace>,
    /// The receiver's side streams that work is queued on.
    pub busy_fields: Vec<StreamField>,
    pub churns: Vec<ChurnReport>,
    pub unwritten: Vec<UnwrittenRead>,
    /// For each explicit wait, the most that it was ever needed.
    pub waits: FxHashMap<Span, WaitUse>,
    pub launches: Vec<LaunchSite>,
    pub bounds: FxHashSet<(Bound, Span)>,
    /// The functions whose bodies were followed, and those whose summaries were applied.
    pub followed: FxHashSet<FunctionId>,
    pub summarized: FxHashSet<FunctionId>,
    pub losses: Vec<(Span, Loss)>,
    /// For each call site, how many buffers it has and how many of them were followed.
    pub sites: FxHashMap<Span, (Work, (usize, usize))>,
}

/// A way in which a place is only checked in part. These are counted, where losses are listed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bound {
    /// A launch whose kernel's source is not at hand.
    BlindLaunch,
    /// A call of whose bytes only some are known.
    PartialCall,
    /// A loop with work on a device, of whose passes only some are run.
    SampledLoop,
    /// An access that shares bytes with work in flight for some sizes, or may.
    UncertainOverlap,
    /// An access that is only ordered if two streams are one.
    MergedStreams,
    /// Work that may compute with a buffer which nothing in sight has written.
    UnwrittenRead,
}

/// Pinned memory that is replaced again and again. The chains are innermost first.
pub struct ChurnReport {
    pub allocated: Vec<Span>,
    pub freed: Vec<Span>,
    pub used: Vec<Span>,
    pub buffer: Option<String>,
}

/// A launch that updates a buffer which nothing has written. The chains are innermost first.
pub struct UnwrittenRead {
    pub launch: Vec<Span>,
    pub allocated: Vec<Span>,
    pub kernel: Name,
    pub buffer: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitUse {
    Idle,
    /// It waits for a whole context, where one stream has work.
    TooWide,
    Needed,
}

impl Observed {
    pub fn lose(&mut self, span: Span, loss: Loss) {
        if self.losses.iter().all(|known| known.0 != span) {
            self.losses.push((span, loss));
        }
    }

    pub fn note_wait(&mut self, span: Span, usage: WaitUse) {
        self.waits.entry(span).and_modify(|known| *known = usage.max(*known)).or_insert(usage);
    }

    pub fn note_launch(&mut self, site: LaunchSite) {
        let alike: Vec<_> = self.launches.iter().filter(|known| known.is_of_same_kernel(&site)).collect();
        if alike.len() < MAX_LAUNCHES && alike.iter().all(|known| !known.is_like(&site)) {
            self.launches.push(site);
        }
    }

    pub fn count(&mut self, work: Work, span: Span, buffers: (usize, usize)) {
        self.sites.entry(span).and_modify(|known| known.1 = buffers.max(known.1)).or_insert((work, buffers));
    }
}
