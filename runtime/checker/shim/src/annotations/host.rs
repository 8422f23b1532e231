//! The host's own loads and stores, as annotated code reports them.
//!
//! A loop may report millions, nearly all harmless. So each thread remembers the pages on which it found nothing in
//! flight, until the model next changes, and only an access that may race gets a call chain.

use std::{
    cell::{Cell, RefCell},
    hash::BuildHasher,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};

use inflight_order::{Access, Mode, Span};
use inflight_protocol::annotations::{Site, Touch};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::sites;
use crate::{call::Call, state};

/// What reports call such an access.
const NAME: &str = "host access";

const PAGE: u64 = 4096;
const CACHED_PAGES: usize = 128;

/// Whether the process has ever had memory that both the host and a stream or a request can use.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
/// Goes up whenever the model may have changed.
static PROGRESS: AtomicU64 = AtomicU64::new(1);

/// A site that has been seen to touch a page with nothing in flight, or to race there.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Settled {
    stack: u64,
    site: usize,
    page: u64,
    progress: u64,
}

thread_local! {
    static SETTLED: [Cell<Option<Settled>>; CACHED_PAGES] = const { [const { Cell::new(None) }; CACHED_PAGES] };
    /// A host access puts nothing in flight, so it is no progress. Two sites of a loop would else unsettle each other.
    static IS_JUDGING: Cell<bool> = const { Cell::new(false) };
    /// The sites whose chains are in the log, which tells `confirm` that they ran.
    static REACHED: RefCell<FxHashSet<(u64, usize)>> = RefCell::default();
}

/// To be called when the process gets pinned, managed or registered memory, or posts a request.
pub fn start_watching() {
    IS_WATCHING.store(true, Ordering::Relaxed);
}

/// To be called, under the model's lock, whenever it is taken.
pub fn note_progress() {
    if !IS_JUDGING.get() {
        PROGRESS.store(PROGRESS.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }
}

pub extern "C" fn watching() -> bool {
    IS_WATCHING.load(Ordering::Relaxed)
}

pub extern "C" fn touch(site: &Site, touch: Touch) {
    let page = touch.bytes.start / PAGE;
    let here = Settled { stack: sites::key(), site: site.id, page, progress: PROGRESS.load(Ordering::Relaxed) };
    let slot = FxBuildHasher.hash_one((site.id, touch.writes, page)) as usize % CACHED_PAGES;
    let is_on_one_page = (touch.bytes.end - 1) / PAGE == page;
    if is_on_one_page && SETTLED.with(|cache| cache[slot].get()) == Some(here) {
        return;
    }
    IS_JUDGING.set(true);
    if judge(site, touch) == Some(true) {
        SETTLED.with(|cache| cache[slot].set(Some(here)));
    }
    IS_JUDGING.set(false);
}

/// Gives the access to the model if it may race. Says whether the site's further accesses to the page would add
/// nothing.
fn judge(site: &Site, Touch { bytes, writes }: Touch) -> Option<bool> {
    let call = Call::enter(NAME)?;
    let mode = if writes { Mode::Write } else { Mode::Read };
    let access = Access::new(mode, Span::new(bytes.start, bytes.end - bytes.start));
    let page = Access::new(mode, Span::new(bytes.start / PAGE * PAGE, PAGE));
    let (may_race, is_page_busy) =
        state::with(|state| (state.order.is_in_flight(access), state.order.is_in_flight(page)))?;
    let is_new = REACHED.try_with(|reached| reached.borrow_mut().insert((sites::key(), site.id))).unwrap_or(false);
    if may_race || is_new {
        sites::at(site, || call.host(&[access]));
    }
    Some(may_race || !is_page_busy)
}
