//! When a rank tells others how far it has come, and when it may have heard that of them.

use std::{
    hash::{BuildHasher, Hash},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use rustc_hash::FxBuildHasher;

use super::{
    is_sharing,
    ledger::{Entry, Stage},
};
use crate::{
    guard::now,
    lock, mpi,
    state::{self, State},
};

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
const TELLING_UNSEEN: [&str; 2] = ["MPI_Ssend", "MPI_Issend"];

/// These order the streams of two processes.
const ORDERING_UNSEEN: [&str; 6] =
    ["nccl", "cuStreamWaitValue", "cuStreamWriteValue", "cuStreamBatchMemOp", "cuWaitExternal", "cuSignalExternal"];

static HEARS_UNSEEN: AtomicBool = AtomicBool::new(false);
static HEARD: Mutex<Heard> = Mutex::new(Heard { last: 0, before: 0, meeting: 0, entered: None, has_flags: false });

/// Names one barrier or fence of a shared window's ranks. None has the name 0.
pub type Meeting = u64;

#[derive(Clone, Copy)]
pub struct Heard {
    /// When this process last returned from MPI, or waited for a shared event.
    last: u64,
    /// The same but for its last meeting, in which it cannot hear what others do after that.
    before: u64,
    meeting: Meeting,
    entered: Option<Meeting>,
    /// Whether it has a shared window, in which ranks may signal each other by flags.
    has_flags: bool,
}

/// A hooked call of the program starts.
#[inline]
pub fn enter_call(name: &str) {
    if name.starts_with('M') || is_sharing() {
        note_call(name);
    }
}

#[inline(never)]
fn note_call(name: &str) {
    let is_in = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    if is_in(&TELLING_UNSEEN) {
        HEARS_UNSEEN.store(true, SeqCst);
    }
    if !is_sharing() {
    } else if is_in(&ORDERING_UNSEEN) {
        state::with(|state| state.stop_sharing("NCCL, or a stream's wait for a value, may order their streams"));
    } else if name.starts_with("MPI") && !is_in(&SILENT) {
        state::with(State::tell);
    }
}

#[inline]
pub fn leave_call(name: &str) {
    if is_sharing() && name.starts_with("MPI") {
        leave_mpi();
    }
}

#[inline(never)]
fn leave_mpi() {
    hear();
    state::with(State::guard_windows);
}

/// The present call is a meeting. One barrier may be that of several windows.
pub fn meet(key: impl Hash) {
    let entered = &mut lock(&HEARD).entered;
    *entered = (*entered).max(Some(FxBuildHasher.hash_one(key) | 1));
}

pub fn hear() {
    let (mut heard, time) = (lock(&HEARD), now());
    match heard.entered.take() {
        Some(meeting) => (heard.before, heard.meeting) = (heard.last, meeting),
        None => heard.before = time,
    }
    heard.last = time;
}

pub fn note_window() {
    lock(&HEARD).has_flags = true;
}

pub fn last_meeting() -> Meeting {
    lock(&HEARD).meeting
}

impl Heard {
    pub fn now() -> Self {
        *lock(&HEARD)
    }

    /// All that has been told up to this time is over.
    pub fn horizon(&self) -> u64 {
        self.before
    }

    /// Whether this process has no means to know that another's work is over.
    pub fn is_unordered(&self, entry: &Entry, is_in_window: bool) -> bool {
        // To go on to an MPI call before the wait is the mistake that a flag hardly ever makes up for.
        let may_have_seen_flag = self.has_flags && !(is_in_window && entry.is_overtaken);
        let needs_call = mpi::own_rank().is_some() && !HEARS_UNSEEN.load(SeqCst) && !may_have_seen_flag;
        match entry.stage {
            Stage::InFlight => true,
            Stage::Finished => needs_call,
            Stage::Told(time, meeting) => {
                needs_call && time > if meeting == self.meeting { self.before } else { self.last }
            }
        }
    }
}
