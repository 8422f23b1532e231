//! The protections that pages have now, and the system calls that change them.

use std::{
    collections::BTreeMap,
    ffi::{c_int, c_void},
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use libc::{PROT_NONE, PROT_READ, PROT_WRITE};

use super::{claims::Forbids, gaps::Gap, keys, plan::Protection};

/// Each run splits a mapping, and a process may have only some 65,000 of those.
const MAX_RUNS: usize = 1 << 13;

/// How many runs have a key.
#[unsafe(link_section = ".data.often")]
static KEYED: AtomicUsize = AtomicUsize::new(0);

pub fn page_size() -> u64 {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub fn has_keyed() -> bool {
    KEYED.load(Relaxed) != 0
}

/// Pages with one protection.
#[derive(Clone)]
pub struct PageRun {
    pub pages: Range<u64>,
    pub protection: Protection,
    /// Whether a fault has opened them for now.
    pub is_lifted: bool,
    /// How many accesses have been stepped over.
    pub steps: u32,
}

impl PageRun {
    fn actual(&self) -> Protection {
        if self.is_lifted { Protection::default() } else { self.protection }
    }

    /// Opens the pages until they are next planned. This allocates nothing.
    pub fn lift(&mut self) {
        set(self.pages.clone(), self.actual(), Protection::default());
        self.is_lifted = true;
    }
}

/// By their starts.
pub struct Runs(BTreeMap<u64, PageRun>);

impl Runs {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn at(&mut self, address: u64) -> Option<&mut PageRun> {
        self.0.range_mut(..=address).next_back().map(|(_, run)| run).filter(|run| address < run.pages.end)
    }

    /// From the last to the first.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = &PageRun> {
        self.0.range(..range.end).rev().map(|(_, run)| run).take_while(move |run| run.pages.end > range.start)
    }

    /// Gives `pages` the planned protections, with a system call only for what changes.
    pub fn apply(&mut self, pages: Range<u64>, mut planned: Vec<(Range<u64>, Protection)>) {
        let mut old: Vec<PageRun> = self.within(pages.clone()).cloned().collect();
        old.reverse();
        for run in &old {
            self.0.remove(&run.pages.start);
            KEYED.fetch_sub(run.protection.keyed.is_some().into(), Relaxed);
            for rest in [run.pages.start..pages.start, pages.end..run.pages.end] {
                self.insert(PageRun { pages: rest, ..run.clone() });
            }
        }
        if self.0.len() + planned.len() > MAX_RUNS {
            planned.truncate(MAX_RUNS.saturating_sub(self.0.len()));
            Gap::TooMany.note();
        }
        let ranges = old.iter().map(|run| &run.pages).chain(planned.iter().map(|(run, _)| run));
        let mut edges: Vec<_> =
            ranges.flat_map(|run| [run.start, run.end]).map(|edge| edge.clamp(pages.start, pages.end)).collect();
        edges.sort_unstable();
        edges.dedup();
        for (&start, &end) in edges.iter().zip(edges.iter().skip(1)) {
            let before =
                old.get(old.partition_point(|run| run.pages.end <= start)).filter(|run| run.pages.start <= start);
            let after =
                planned.get(planned.partition_point(|(run, _)| run.end <= start)).filter(|it| it.0.start <= start);
            set(start..end, before.map(PageRun::actual).unwrap_or_default(), after.map(|it| it.1).unwrap_or_default());
        }
        for (pages, protection) in planned {
            self.insert(PageRun { pages, protection, is_lifted: false, steps: 0 });
        }
    }

    fn insert(&mut self, run: PageRun) {
        if !run.pages.is_empty() {
            KEYED.fetch_add(run.protection.keyed.is_some().into(), Relaxed);
            self.0.insert(run.pages.start, run);
        }
    }
}

/// Takes all protection from the page at `address`, without a record of that.
pub fn force_open(address: u64, was: Protection) {
    let start = address / page_size() * page_size();
    set(start..start + page_size(), was, Protection::default());
}

fn set(pages: Range<u64>, before: Protection, after: Protection) {
    let access: c_int = match after.closed {
        Some(Forbids::All) => PROT_NONE,
        Some(Forbids::Writes) => PROT_READ,
        None => PROT_READ | PROT_WRITE,
    };
    let (start, len) = (pages.start as *mut c_void, (pages.end - pages.start) as usize);
    // SAFETY: the pages are ordinary readable and writable memory, and every fault on them is handled.
    let is_refused = unsafe {
        if before.keyed != after.keyed {
            let key = after.keyed.map_or(0, keys::key_for);
            libc::syscall(libc::SYS_pkey_mprotect, start, len, i64::from(access), i64::from(key)) != 0
        } else {
            before.closed != after.closed && libc::mprotect(start, len, access) != 0
        }
    };
    if is_refused && after != Protection::default() {
        Gap::Unkeyable.note();
    }
}
