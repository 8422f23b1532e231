//! This process's log. A record goes to the file at once, in one write, so that a crash loses none.

use std::{
    collections::BTreeSet,
    env,
    fs::{self, File},
    hash::BuildHasher,
    io::{self, Write},
    process,
    sync::{Mutex, OnceLock},
};

use inflight_protocol::{
    log::{Record, SUFFIX, VERSION},
    options::{Options, RANK_VARIABLE},
};
use rustc_hash::FxBuildHasher;

use crate::{call::library, chain, coverage, fault::contain, lock, state};

static FILE: Mutex<Option<File>> = Mutex::new(None);

/// The process that opened the log. Its forked children leave the log alone.
static OWNER: OnceLock<u32> = OnceLock::new();

/// Records that wait for the next [`write`], as the chains that they name are costly to resolve.
static DEFERRED: Mutex<Vec<Record>> = Mutex::new(Vec::new());

pub fn open() {
    extern "C" fn at_exit() {
        if OWNER.get() == Some(&process::id()) {
            flush();
            append(&Record::End);
        }
    }
    if crate::options().is_some_and(start) {
        // SAFETY: the shim is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
}

/// Whether this process, or the one that it was forked from, has a log.
pub fn is_started() -> bool {
    OWNER.get().is_some()
}

/// This machine's name, as it stands in the names of files.
pub fn host() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().replace('/', "_")
}

/// Creates the log with its first records, and says whether that worked.
pub fn start(options: &Options) -> bool {
    let pid = *OWNER.get_or_init(process::id);
    let host = host();
    match create(options, &host) {
        Ok(file) => *lock(&FILE) = Some(file),
        Err(error) => {
            complain(&format!("cannot write a log in `{}`: {error}", options.log_dir.display()));
            return false;
        }
    }
    let program = env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
    append(&Record::Start { version: VERSION, run: options.run.clone(), program, host, pid, device: options.device });
    if let Some(rank) = env::var(RANK_VARIABLE).ok().and_then(|rank| rank.parse().ok()) {
        append(&Record::Launched { rank, size: options.ranks });
    }
    true
}

/// A process id is not unique: it outlives `exec`, and containers on one host share theirs.
fn create(options: &Options, host: &str) -> io::Result<File> {
    let name = |attempt| format!("{}.{host}.{}.{attempt}{SUFFIX}", options.run, process::id());
    let mut attempts = (0..u16::MAX).map(|attempt| File::create_new(options.log_dir.join(name(attempt))));
    let is_taken = |result: &io::Result<File>| result.as_ref().is_err_and(|e| e.kind() == io::ErrorKind::AlreadyExists);
    attempts.find(|result| !is_taken(result)).unwrap_or_else(|| Err(io::ErrorKind::AlreadyExists.into()))
}

/// Writes a record, after the chains that it may name.
pub fn write(record: &Record) {
    if !matches!(
        record,
        Record::Rank { .. } | Record::Unmodelled { .. } | Record::Unchecked { .. } | Record::Fault { .. }
    ) {
        catch_up();
    }
    append(record);
}

/// Keeps a record for later. It is lost if the process dies before it has a finding.
pub fn defer(record: Record) {
    lock(&DEFERRED).push(record);
}

/// Notes a call that is not understood, once, with the place that it was called from. The rest of the run is checked.
pub fn unmodelled(name: &str, reason: &str) {
    if is_new(name, reason) {
        let chain = contain(|| chain::here("a call that is not understood").id);
        write(&Record::Unmodelled { name: name.into(), reason: reason.into(), chain });
    }
}

/// Notes once that something is not checked at all, which makes the run incomplete.
pub fn unchecked(name: &str, cause: &str) {
    if is_new(name, cause) {
        write(&Record::Unchecked { name: name.into(), cause: cause.into() });
    }
}

fn is_new(name: &str, reason: &str) -> bool {
    static NOTED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    lock(&NOTED).insert(FxBuildHasher.hash_one((name, reason)))
}

/// Brings the log up to date, as the process may be about to end.
pub fn flush() {
    library(|| {
        let totals = state::with(|state| state.totals()).unwrap_or_default();
        contain(catch_up);
        totals.iter().for_each(append);
        append(&Record::Calls(coverage::calls()));
    });
}

fn catch_up() {
    let deferred = std::mem::take(&mut *lock(&DEFERRED));
    chain::log_new();
    deferred.iter().for_each(append);
}

/// Writes a record as it is. After an error the log ends without [`Record::End`], so the run does not count as clean.
pub fn append(record: &Record) {
    let Ok(mut line) = serde_json::to_vec(record) else { return };
    line.push(b'\n');
    let mut file = lock(&FILE);
    if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(&line)) {
        *file = None;
        complain(&format!("cannot write the log: {error}"));
    }
}

/// The last resort, for what cannot go into the log.
pub fn complain(message: &str) {
    let message = message.replace(char::is_control, "\u{fffd}");
    _ = io::stderr().write_all(format!("error: inflight {message}; this process is not checked\n").as_bytes());
}
