//! Logs uses of windows. A use that recurs at regular epochs stays one record, so the log of a loop stays flat.

use std::sync::{LazyLock, Mutex};

use inflight_order::Mode;
use inflight_protocol::{
    Span,
    log::{self as record, ChainId, LoggedAccess, Record},
    window::{Clock, Epochs, Side, WindowUse},
};
use rustc_hash::FxHashMap;

use crate::{log, mpi::lock};

/// A process logs no more series than this.
const MAX_SERIES: u32 = 1 << 14;

static SERIES: LazyLock<Mutex<Series>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Series {
    latest: FxHashMap<Key, WindowUse>,
    count: u32,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    window: u64,
    clock: Clock,
    chain: ChainId,
    mode: record::AccessKind,
    bytes: Vec<Span>,
    /// The fields of a transfer's side.
    destination: Option<(u32, i64, bool)>,
    queued_in_epoch: bool,
}

pub fn mode(mode: Mode) -> record::AccessKind {
    match mode {
        Mode::Read => record::AccessKind::Read,
        Mode::Write | Mode::Atomic => record::AccessKind::Write,
        Mode::Allocate => record::AccessKind::Allocate,
        Mode::Free => record::AccessKind::Free,
    }
}

pub fn add(window: u64, (clock, epoch): (Clock, u32), access: LoggedAccess, bytes: Vec<Span>, side: Side) {
    let (destination, queued_in_epoch) = match side {
        Side::Origin { target, displacement, is_unguarded } => (Some((target, displacement, is_unguarded)), false),
        Side::Target { queued_in_epoch, .. } => (None, queued_in_epoch),
    };
    let key = Key { window, clock, chain: access.chain, mode: access.mode, bytes, destination, queued_in_epoch };
    let series = &mut *lock(&SERIES);
    if let Some(known) = series.latest.get_mut(&key) {
        let before = known.epochs;
        if known.epochs.extend(epoch) {
            // A rank that is killed has logged at least half of each series.
            if known.epochs != before && known.epochs.count.is_power_of_two() {
                write(known);
            }
            return;
        }
        write_rest(known);
    }
    if series.count == MAX_SERIES {
        series.latest.remove(&key);
        return note_irregular_use();
    }
    series.count += 1;
    let (id, epochs, bytes) = (series.count, Epochs::only(epoch), key.bytes.clone());
    let new = WindowUse { id, window, clock, epochs, access, bytes, side };
    write(&new);
    series.latest.insert(key, new);
}

/// Brings the log up to date.
pub fn finish() {
    lock(&SERIES).latest.drain().for_each(|(_, known)| write_rest(&known));
}

fn write_rest(known: &WindowUse) {
    if !known.epochs.count.is_power_of_two() {
        write(known);
    }
}

fn write(known: &WindowUse) {
    let record = if let Clock::Flush(_) = known.clock { Record::Unflushed } else { Record::Window };
    log::write(&record(Box::new(known.clone())));
}

pub fn note_irregular_use() {
    log::unmodelled("MPI windows", "their use is too irregular to log, so targets are checked only in part");
}
