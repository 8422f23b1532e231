//! Pageable memory whose address a captured copy keeps, and which the program may free before a launch.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use inflight_order::Access;
use inflight_protocol::{
    Rule,
    log::{AccessKind, Buffer, Lane, LoggedAccess},
};

use crate::{
    call::Call,
    lock,
    state::{Op, Origin, State},
};

/// By the address of the bytes and of the entry's [`Kept`].
static ALL: Mutex<BTreeMap<(u64, usize), Weak<Kept>>> = Mutex::new(BTreeMap::new());
#[unsafe(link_section = ".data.often")]
static HAS_ANY: AtomicBool = AtomicBool::new(false);

/// One copy's use of such memory. The heap soon hands its address out again, so the address alone says nothing.
pub struct Kept {
    access: Access,
    freed: OnceLock<Origin>,
}

impl Kept {
    pub fn new(access: Access) -> Arc<Self> {
        let kept = Arc::new(Self { access, freed: OnceLock::new() });
        let mut all = lock(&ALL);
        all.insert(kept.key(), Arc::downgrade(&kept));
        HAS_ANY.store(true, Relaxed);
        kept
    }

    fn key(&self) -> (u64, usize) {
        (self.access.span.start(), std::ptr::from_ref(self) as usize)
    }

    #[inline]
    pub fn has_any() -> bool {
        HAS_ANY.load(Relaxed)
    }

    /// A block of the heap is about to be freed, perhaps by the thread that holds the lock.
    pub fn note_free(bytes: Range<u64>) {
        let within = |all: &BTreeMap<_, Weak<Self>>| {
            all.range((bytes.start, 0)..(bytes.end, 0)).filter_map(|(_, it)| it.upgrade()).collect()
        };
        let found: Vec<Arc<Self>> = ALL.try_lock().map(|all| within(&all)).unwrap_or_default();
        if found.iter().any(|kept| kept.freed.get().is_none())
            && let Some(call) = Call::enter("free").filter(|call| !call.caller().is_foreign)
        {
            found.iter().for_each(|kept| _ = kept.freed.set(call.origin()));
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let mut all = lock(&ALL);
        all.remove(&self.key());
        HAS_ANY.store(!all.is_empty(), Relaxed);
    }
}

impl State {
    /// `op` is the copy, in a launch of its graph.
    pub fn check_kept(&mut self, op: &Arc<Op>, kept: &Kept) {
        let Some(&Origin { chain, what }) = kept.freed.get() else { return };
        self.collect_findings(|_| {});
        self.order.report(Rule::FreedInFlight, (op.site, inflight_order::stand_in_site(chain)), op, kept.access);
        self.collect_findings(|finding| {
            let Some(race) = finding.race() else { return };
            let (lane, mode, what) = (Lane::Host, AccessKind::Free, what.into());
            race.other = Some(LoggedAccess { chain, lane, mode, what, captured: None, ..race.access.clone() });
            race.buffer = Buffer { kind: "host".into(), ..race.buffer.clone() };
        });
    }
}
