//! Matches the MPI calls of a job's ranks, from their [traces](inflight_protocol::trace).
//!
//! Where all ranks run on this machine, their traces are read while they run. That keeps the traces small, and ends a job
//! that hangs. Any others are read afterwards.

mod collectives;
mod endings;
mod job;
mod messages;
mod nccl;
mod reader;
mod replay;
mod signatures;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use inflight_protocol::{log::Record, options::LEDGER_SUFFIX, trace::SUFFIX};

use self::{job::Job, reader::Reader};
use crate::logs::JOB_END;

/// How long no rank may have made a call before a job counts as hung. A send that MPI buffers returns well within this.
const QUIET: Duration = Duration::from_secs(2);

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// What the launch and the thread that follows it tell each other.
#[derive(Default)]
struct Progress {
    has_ended: AtomicBool,
    /// Whether it was stopped from outside.
    was_stopped: AtomicBool,
    is_deadlocked: AtomicBool,
}

pub(crate) fn is_trace(path: &Path) -> bool {
    path.to_string_lossy().ends_with(SUFFIX)
}

/// A job whose traces are being read.
struct Followed {
    readers: Vec<Reader>,
    job: Job,
    changed: Instant,
}

impl Followed {
    fn new(readers: Vec<Reader>) -> Self {
        Self { job: Job::new(readers[0].size), readers, changed: Instant::now() }
    }

    /// Returns whether there was anything new.
    fn read(&mut self, is_live: bool) -> bool {
        let mut has_news = false;
        for reader in &mut self.readers {
            let rank = reader.rank;
            has_news |= reader.read(is_live, |event| self.job.take(rank, event));
        }
        if has_news {
            self.job.advance();
            self.changed = Instant::now();
        }
        has_news
    }

    fn finish(mut self, was_stopped: bool) -> Vec<Record> {
        while self.read(false) {}
        self.job.finish(was_stopped)
    }
}

/// Parts traces into jobs. The ranks of two jobs with one name and size cannot be told apart, so those come second.
fn jobs(readers: Vec<Reader>) -> (Vec<Vec<Reader>>, Vec<Reader>) {
    let mut jobs = BTreeMap::<_, Vec<Reader>>::new();
    for (index, reader) in readers.into_iter().enumerate() {
        let key = (reader.job.clone(), reader.size, (reader.size == 1).then_some(index));
        jobs.entry(key).or_default().push(reader);
    }
    let is_one = |job: &Vec<Reader>| job.iter().map(|reader| reader.rank).collect::<BTreeSet<_>>().len() == job.len();
    let (clear, mixed): (Vec<_>, Vec<_>) = jobs.into_values().partition(is_one);
    (clear, mixed.into_iter().flatten().collect())
}

fn unmatched(reason: &str) -> Record {
    Record::Unmodelled { name: "MPI matching".into(), reason: reason.into(), chain: None }
}

/// What the traces of ended jobs show, with the name of each. `parts` has the job of each part with a name of its own.
pub(crate) fn of_files(paths: &[PathBuf], parts: &BTreeMap<String, String>) -> Vec<(String, Vec<Record>)> {
    let mut readers: Vec<_> = paths.iter().filter_map(|path| Reader::open(path)).collect();
    for reader in &mut readers {
        if let Some(job) = parts.get(&reader.job) {
            reader.job.clone_from(job);
        }
    }
    afterwards(readers, false)
}

fn afterwards(readers: Vec<Reader>, was_stopped: bool) -> Vec<(String, Vec<Record>)> {
    let (jobs, mixed) = jobs(readers);
    let reason = "several MPI jobs ran in one launch and could not be told apart, so their calls are not matched";
    let found = jobs.into_iter().map(|job| (job[0].job.clone(), Followed::new(job).finish(was_stopped)));
    found.chain(mixed.first().map(|reader| (reader.job.clone(), vec![unmatched(reason)]))).collect()
}

/// Matches the calls of a launch while `wait` waits for it. That can ask whether the ranks are deadlocked, and says
/// whether they were stopped from outside.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux launches"))]
pub(crate) fn during<T>(
    folder: &Path,
    run: &str,
    wait: impl FnOnce(&dyn Fn() -> bool) -> (T, bool),
) -> (T, Vec<Record>) {
    let progress = Progress::default();
    thread::scope(|scope| {
        let follower = scope.spawn(|| follow(folder, run, &progress));
        let (result, was_stopped) = wait(&|| progress.is_deadlocked.load(SeqCst));
        progress.was_stopped.store(was_stopped, SeqCst);
        progress.has_ended.store(true, SeqCst);
        follower.thread().unpark();
        let failed = |_| vec![Record::Fault { message: "matching the MPI calls has panicked".into() }];
        (result, follower.join().unwrap_or_else(failed))
    })
}

/// Follows a launch to its end, and deletes the traces that it has read.
///
/// A rank that some other launcher started through `exec` keeps its trace, for `report` to match with the others.
fn follow(folder: &Path, run: &str, progress: &Progress) -> Vec<Record> {
    let here = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().replace('/', "_");
    let (mut opened, mut waiting, mut followed) = (BTreeSet::new(), Vec::new(), Vec::<Followed>::new());
    let (mut pause, mut looked) = (Duration::ZERO, None::<Instant>);
    loop {
        let has_ended = progress.has_ended.load(SeqCst);
        if has_ended || looked.is_none_or(|looked| looked.elapsed() >= 5 * LONGEST_PAUSE) {
            looked = Some(Instant::now());
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let paths =
                entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(run)).map(|it| it.path());
            for path in paths.filter(|path| is_trace(path)) {
                if let Some(reader) = (!opened.contains(&path)).then(|| Reader::open(&path)).flatten() {
                    opened.insert(path);
                    waiting.push(reader);
                }
            }
            let (clear, mixed) = jobs(waiting);
            let is_here = |job: &Vec<Reader>| job.len() == job[0].size as usize && job.iter().all(|it| it.host == here);
            let (whole, partial): (Vec<_>, Vec<_>) = clear.into_iter().partition(is_here);
            followed.extend(whole.into_iter().map(Followed::new));
            waiting = partial.into_iter().flatten().chain(mixed).collect();
        }
        if has_ended {
            break;
        }
        pause = (pause * 2).clamp(Duration::from_millis(1), LONGEST_PAUSE);
        for job in &mut followed {
            if job.read(true) {
                pause = Duration::from_millis(2);
            } else if job.changed.elapsed() >= QUIET && job.job.declare_hung() {
                progress.is_deadlocked.store(true, SeqCst);
            }
        }
        thread::park_timeout(pause);
    }
    let was_stopped = progress.was_stopped.load(SeqCst);
    let mut read: Vec<_> = followed.iter().flat_map(|job| &job.readers).map(|reader| reader.path.clone()).collect();
    let mut records: Vec<_> = followed.into_iter().flat_map(|job| job.finish(was_stopped)).collect();
    if !run.contains(JOB_END) {
        // A file system shows another machine's writes only to those who open the file anew.
        let paths: Vec<_> = waiting.into_iter().map(|reader| reader.path).collect();
        let readers = paths.iter().filter_map(|path| Reader::open(path)).collect();
        records.extend(afterwards(readers, was_stopped).into_iter().flat_map(|(_, records)| records));
        read.extend(paths);
        read.push(folder.join(format!("{run}.{here}{LEDGER_SUFFIX}")));
    }
    read.iter().for_each(|path| _ = fs::remove_file(path));
    records
}
