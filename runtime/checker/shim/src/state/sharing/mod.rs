//! Races between the streams of processes that share device memory by CUDA IPC.
//!
//! Each process lists its work on such memory in a [ledger], and compares new work with what the others have listed. An
//! entry counts until its process has waited for it. Between MPI ranks it counts longer: until its rank has then sent or
//! joined a collective, and the other has returned from a call after that. So any chain of messages is an edge, and no
//! message needs to be followed.

mod ledger;

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Instant,
};

use inflight_order::{Access, Mode, Point, Span};
use inflight_protocol::{
    Rule,
    log::{AccessKind, Lane, LoggedAccess, Record},
};
use rustc_hash::FxHashSet;

pub use self::ledger::Key;
use self::ledger::{Entry, Ledger, LedgerFile, Stage};
use super::{Op, State};
use crate::{
    guard::{Allowance, now},
    log, mpi, report,
    table::Word,
};

/// What `unmodelled` calls this.
const NAME: &str = "CUDA IPC";

/// A process lists no more operations, and no more accesses, than this.
const MOST_LISTED: usize = 256;

/// These tell the other side nothing, unless that sends synchronously.
const SILENT: [&str; 11] = [
    "MPI_Recv",
    "MPI_Irecv",
    "MPI_Mrecv",
    "MPI_Imrecv",
    "MPI_Probe",
    "MPI_Iprobe",
    "MPI_Mprobe",
    "MPI_Improbe",
    "MPI_Wait",
    "MPI_Test",
    "MPI_Type",
];

/// After one of these, a rank may learn of another's wait with no call of that rank.
const TELLING_UNSEEN: [&str; 3] = ["MPI_Ssend", "MPI_Issend", "MPI_Win_allocate_shared"];

/// These order the streams of two processes.
const ORDERING_UNSEEN: [&str; 6] =
    ["nccl", "cuStreamWaitValue", "cuStreamWriteValue", "cuStreamBatchMemOp", "cuWaitExternal", "cuSignalExternal"];

static IS_SHARING: AtomicBool = AtomicBool::new(false);
static HEARS_UNSEEN: AtomicBool = AtomicBool::new(false);
/// When this process last returned from MPI, or waited for a shared event.
static HEARD: AtomicU64 = AtomicU64::new(0);
static LISTING: Allowance = Allowance::new();

#[derive(Default)]
pub struct Sharing {
    /// With the number that this process has in it.
    file: Option<(LedgerFile, u32)>,
    blocks: Vec<(Range<u64>, Key)>,
    events: FxHashSet<Word>,
    /// The listed operations that the host has not waited for, and whether others have yet to be told of some.
    in_flight: VecDeque<Arc<Op>>,
    has_news: bool,
    /// All that precedes a record of a shared event.
    signalled: Point,
}

pub fn is_sharing() -> bool {
    IS_SHARING.load(SeqCst)
}

/// A hooked call of the program starts.
#[inline]
pub fn enter_call(name: &str) {
    let is_in = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    if name.starts_with('M') && is_in(&TELLING_UNSEEN) {
        HEARS_UNSEEN.store(true, SeqCst);
    }
    if !is_sharing() {
    } else if is_in(&ORDERING_UNSEEN) {
        super::with(|state| state.stop_sharing("NCCL, or a stream's wait for a value, may order their streams"));
    } else if name.starts_with("MPI") && !is_in(&SILENT) {
        super::with(State::tell);
    }
}

#[inline]
pub fn leave_call(name: &str) {
    if is_sharing() && name.starts_with("MPI") {
        HEARD.fetch_max(now(), SeqCst);
    }
}

impl Sharing {
    pub fn has_event(&self, event: Word) -> bool {
        self.events.contains(&event)
    }

    pub fn forget_event(&mut self, event: Word) {
        self.events.remove(&event);
    }

    /// These addresses are no longer those of shared memory.
    pub fn forget(&mut self, bytes: Range<u64>) {
        self.blocks.retain(|(block, _)| block.end <= bytes.start || bytes.end <= block.start);
    }
}

impl State {
    /// `change` also gets this process's number. `None` if there is no ledger.
    fn ledger<T>(&mut self, change: impl FnOnce(&mut Ledger, u32) -> T) -> Option<T> {
        let ((file, own), start) = (self.sharing.file.as_ref()?, Instant::now());
        let result = file.change(|ledger| (!ledger.is_void).then(|| change(ledger, *own)));
        LISTING.spend(start.elapsed());
        if result.is_err() {
            self.note(NAME, "the list of work on shared memory cannot be kept in the folder of the logs");
        }
        let result = result.ok().flatten();
        if result.is_none() {
            self.sharing = Sharing::default();
        }
        result
    }

    fn start_sharing(&mut self) -> Option<()> {
        if !IS_SHARING.swap(true, SeqCst) {
            let own = RandomState::new().hash_one(std::process::id()) as u32;
            self.sharing.file = Some((LedgerFile::open(crate::options()?).ok()?, own));
            log::defer(Record::Sharing { process: own });
        }
        Some(())
    }

    /// No process compares its work any more.
    pub fn stop_sharing(&mut self, why: &str) {
        if self.ledger(|ledger, _| *ledger = Ledger { is_void: true, ..Ledger::default() }).is_some() {
            self.sharing = Sharing::default();
            self.note(NAME, format!("the work of different processes is no longer compared: {why}"));
        }
    }

    pub fn export_block(&mut self, address: u64, key: Key) -> Option<()> {
        let bytes = self.order.block(address)?.range.clone();
        self.start_sharing()?;
        self.ledger(|ledger, _| {
            ledger.blocks.retain(|block| block.0 != key);
            ledger.blocks.push((key, bytes.end - bytes.start));
        })?;
        self.sharing.blocks.retain(|block| block.1 != key);
        self.sharing.blocks.push((bytes.clone(), key));
        let mut running = Vec::new();
        self.order.on_streams(Span::new(bytes.start, bytes.end - bytes.start), |op, it| running.push((op.clone(), it)));
        running.iter().for_each(|(op, access)| self.share(op, &[*access]));
        Some(())
    }

    /// `None` if the block's process keeps no ledger with this one.
    pub fn import_block(&mut self, address: u64, key: Key) -> Option<()> {
        self.start_sharing()?;
        let (_, size) = self.ledger(|ledger, _| ledger.blocks.iter().copied().find(|block| block.0 == key))??;
        self.sharing.forget(address..address + size);
        self.sharing.blocks.push((address..address + size, key));
        Some(())
    }

    pub fn share_event(&mut self, event: Word) -> Option<()> {
        self.start_sharing()?;
        self.sharing.events.insert(event);
        self.signal(event);
        Some(())
    }

    /// The event has been recorded.
    pub(super) fn signal(&mut self, event: Word) {
        let Some(snapshot) = self.sharing.has_event(event).then(|| self.queues.event(event)).flatten() else { return };
        self.sharing.signalled.join(&snapshot.point);
        let beyond = self.sharing.in_flight.iter().filter(|op| !snapshot.point.covers(op));
        let beyond: Vec<u64> = beyond.map(|op| op.number).collect();
        self.ledger(|ledger, own| {
            let covered = ledger.entries.iter_mut().filter(|entry| entry.process == own && !beyond.contains(&entry.op));
            covered.for_each(|entry| entry.is_signalled = true);
        });
    }

    /// The host or a stream waits for the event. That is taken to put all processes behind all that has been signalled.
    pub fn await_signal(&mut self, event: Word) {
        if self.sharing.has_event(event) {
            HEARD.fetch_max(now(), SeqCst);
            self.ledger(|ledger, own| ledger.entries.retain(|entry| entry.process == own || !entry.is_signalled));
        }
    }

    /// The host has waited.
    pub(super) fn finish_shared(&mut self) {
        if self.sharing.in_flight.iter().any(|op| self.order.is_finished(op)) {
            self.sharing.in_flight.retain(|op| !self.order.is_finished(op));
            self.settle_entries();
        }
    }

    /// Marks or removes the entries whose operations are no longer in flight.
    fn settle_entries(&mut self) {
        let running: Vec<u64> = self.sharing.in_flight.iter().map(|op| op.number).collect();
        let is_rank = mpi::own_rank().is_some();
        self.sharing.has_news = is_rank;
        self.ledger(|ledger, own| {
            ledger.entries.retain_mut(|entry| {
                let has_ended = (entry.process, entry.stage) == (own, Stage::InFlight) && !running.contains(&entry.op);
                if has_ended {
                    entry.stage = Stage::Finished;
                }
                is_rank || !has_ended
            });
        });
    }

    fn tell(&mut self) {
        if std::mem::take(&mut self.sharing.has_news) {
            let time = now();
            self.ledger(|ledger, own| {
                let finished = ledger.entries.iter_mut().filter(|it| (it.process, it.stage) == (own, Stage::Finished));
                finished.for_each(|entry| entry.stage = Stage::Told(time));
            });
        }
    }

    /// Compares the accesses of a stream's operation, or a free, with the work of other processes, and lists them.
    #[inline]
    pub fn share(&mut self, op: &Arc<Op>, accesses: &[Access]) {
        if self.sharing.blocks.is_empty() {
            return;
        }
        let mut parts = Vec::new();
        for (bytes, key) in &self.sharing.blocks {
            let certain = accesses.iter().filter(|access| access.guess.is_none());
            parts.extend(
                certain.flat_map(|it| it.span.clip(bytes.clone()).map(|span| (*key, bytes.start, span, it.mode))),
            );
        }
        // A kernel on the simulator may report its accesses after another process has waited for it.
        if parts.is_empty() || self.sharing.signalled.covers(op) {
        } else if parts.iter().any(|part| part.3 == Mode::Atomic) {
            self.stop_sharing("a kernel's atomics may order their streams");
        } else if !LISTING.remains() {
            self.note(NAME, "comparing all work on shared memory would take over 1% of the run, so only some is");
        } else {
            self.compare(op, &parts[..parts.len().min(MOST_LISTED)]);
        }
    }

    /// Each part has its block's key and start.
    fn compare(&mut self, op: &Arc<Op>, parts: &[(Key, u64, Span, Mode)]) {
        let is_rank = mpi::own_rank().is_some() && !HEARS_UNSEEN.load(SeqCst);
        let is_unordered = |entry: &Entry| match entry.stage {
            Stage::InFlight => true,
            Stage::Finished => is_rank,
            Stage::Told(time) => is_rank && time > HEARD.load(SeqCst),
        };
        let mut races = Vec::new();
        self.ledger(|ledger, process| {
            for &(block, start, span, mode) in parts {
                let LoggedAccess { mode: kind, chain, what, .. } = report::access(op, mode);
                for other in ledger.entries.iter().filter(|it| it.process != process && it.block == block) {
                    let conflicts = is_unordered(other) && (kind, other.mode) != (AccessKind::Read, AccessKind::Read);
                    let Some(bytes) = span.overlap(other.span(start)).filter(|_| conflicts) else { continue };
                    let (lane, what) = (Lane::Process(other.process), other.what.clone());
                    let theirs =
                        LoggedAccess { chain: other.chain, lane, mode: other.mode, what, ..report::access(op, mode) };
                    races.push((LoggedAccess { captured: None, ..theirs }, start, bytes, mode));
                }
                let bytes = (span.start() - start, span.layout());
                let is_same = |it: &Entry| {
                    (it.process, it.block, it.chain, it.bytes, it.mode) == (process, block, chain, bytes, kind)
                };
                ledger.entries.retain(|entry| !is_same(entry) && (mode != Mode::Free || entry.block != block));
                if mode == Mode::Free {
                    ledger.blocks.retain(|known| known.0 != block);
                    continue;
                }
                let (op, stage) = (op.number, Stage::InFlight);
                ledger.entries.push(Entry {
                    process,
                    op,
                    block,
                    bytes,
                    mode: kind,
                    chain,
                    what,
                    stage,
                    is_signalled: false,
                });
            }
            let mut excess =
                ledger.entries.iter().filter(|it| it.process == process).count().saturating_sub(MOST_LISTED);
            ledger
                .entries
                .retain(|it| it.process != process || excess.checked_sub(1).map(|rest| excess = rest).is_none());
        });
        self.sharing.in_flight.push_back(op.clone());
        if self.sharing.in_flight.len() > MOST_LISTED {
            self.sharing.in_flight.pop_front();
            self.settle_entries();
        }
        self.finish_shared();
        races.into_iter().for_each(|(other, start, bytes, mode)| self.report_shared(op, other, start, bytes, mode));
    }

    fn report_shared(&mut self, op: &Arc<Op>, other: LoggedAccess, start: u64, bytes: Range<u64>, mode: Mode) {
        let rule = if mode == Mode::Free { Rule::FreedInFlight } else { Rule::CrossStreamRace };
        let site = rustc_hash::FxBuildHasher.hash_one((other.lane, other.chain)) | 1 << 63;
        let mut buffer = self.order.block(start).map(report::buffer).unwrap_or_default();
        (buffer.kind, buffer.start, buffer.end) = ("device".into(), bytes.start - start, bytes.end - start);
        self.collect_findings(|_| {});
        self.order.report(
            rule,
            (op.site, site),
            op,
            Access::new(mode, Span::new(bytes.start, bytes.end - bytes.start)),
        );
        self.collect_findings(|finding| {
            finding
                .race()
                .into_iter()
                .for_each(|race| (race.other, race.buffer) = (Some(other.clone()), buffer.clone()));
        });
    }
}
