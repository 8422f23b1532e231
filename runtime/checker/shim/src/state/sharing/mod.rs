//! Races between processes that share memory: by CUDA IPC, or as a window of MPI.
//!
//! Each process lists its streams' work on such memory in a [ledger], and compares new work with what the others have listed. An
//! entry counts until its process has waited for it. Between MPI ranks it counts longer: until its rank has then sent or
//! joined a collective, and the other has returned from a call after that. So any chain of messages is an edge, and no
//! message needs to be followed.

mod compare;
mod hearing;
mod ledger;
mod windows;

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Instant,
};

use inflight_order::{Point, Span};
use inflight_protocol::log::Record;
use rustc_hash::FxHashSet;

use self::ledger::{Ledger, LedgerFile, Stage};
pub use self::{
    hearing::{enter_call, leave_call, meet},
    ledger::Key,
};
use super::{Op, State};
use crate::{
    guard::{Allowance, now},
    log, mpi,
    table::Word,
};

/// What `unmodelled` calls this.
const NAME: &str = "memory that processes share";

const NO_LEDGER: &str = "the list of work on shared memory cannot be kept in the folder of the logs";

/// A process lists no more operations, and no more accesses, than this.
const MOST_LISTED: usize = 256;

#[unsafe(link_section = ".data.often")]
static IS_SHARING: AtomicBool = AtomicBool::new(false);
static LISTING: Allowance = Allowance::new();

#[derive(Default)]
pub struct Sharing {
    /// With the number that this process has in it.
    file: Option<(LedgerFile, u32)>,
    blocks: Vec<(Range<u64>, Key)>,
    windows: windows::Windows,
    /// Why this process has ended the comparison.
    stopped: Option<&'static str>,
    events: FxHashSet<Word>,
    /// The listed operations that the host has not waited for, and whether the next call tells of some.
    in_flight: VecDeque<Arc<Op>>,
    has_news: bool,
    /// All that precedes a record of a shared event.
    signalled: Point,
}

pub fn is_sharing() -> bool {
    IS_SHARING.load(SeqCst)
}

impl Sharing {
    /// The windows stay, so that a stream's use of one can be named as not compared.
    fn end(&mut self) {
        *self = Self { windows: std::mem::take(&mut self.windows), stopped: self.stopped, ..Self::default() };
    }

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
            self.note(NAME, NO_LEDGER);
        }
        let result = result.ok().flatten();
        if result.is_none() {
            self.sharing.end();
        }
        result
    }

    fn start_sharing(&mut self) -> Option<()> {
        if !IS_SHARING.swap(true, SeqCst) {
            let own = RandomState::new().hash_one(std::process::id()) as u32;
            let file = LedgerFile::open(crate::options()?).inspect_err(|_| self.note(NAME, NO_LEDGER));
            self.sharing.file = Some((file.ok()?, own));
            log::defer(Record::Sharing { process: own });
        }
        Some(())
    }

    /// No process compares its work any more. That loses nothing while no stream has used shared memory.
    pub fn stop_sharing(&mut self, why: &'static str) {
        let void = Ledger { is_void: true, ..Ledger::default() };
        if let Some(last) = self.ledger(|ledger, _| std::mem::replace(ledger, void)) {
            self.sharing.end();
            self.sharing.stopped = Some(why);
            if !last.blocks.is_empty() || !last.entries.is_empty() {
                self.note_stop();
            }
        }
    }

    fn note_stop(&mut self) {
        let why =
            self.sharing.stopped.unwrap_or("another of them may order its streams by means that are not followed");
        self.note(NAME, format!("the work of different processes is no longer compared: {why}"));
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
            hearing::hear();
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
            let told = Stage::Told(now(), hearing::last_meeting());
            self.ledger(|ledger, own| {
                for entry in ledger.entries.iter_mut().filter(|entry| entry.process == own) {
                    entry.is_overtaken |= entry.stage == Stage::InFlight;
                    if entry.stage == Stage::Finished {
                        entry.stage = told;
                    }
                }
            });
        }
    }
}
