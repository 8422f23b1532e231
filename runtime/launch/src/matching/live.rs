//! Reads the traces of a launch while it runs.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Write},
    mem,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use inflight_protocol::{
    log::Record,
    options::{LEDGER_SUFFIX, job_of},
};

use super::{Followed, afterwards, is_trace, jobs, reader::Reader};
use crate::logs::JOB_END;

/// How long no rank may have made a call before a job counts as hung. A send that MPI buffers returns well within this.
const QUIET: Duration = Duration::from_secs(2);

/// How long a job that cannot be shown to hang may stand still before the user is told.
const LONG_QUIET: Duration = Duration::from_secs(30);

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// What the launch and the thread that follows it tell each other.
#[derive(Default)]
struct Progress {
    has_ended: AtomicBool,
    /// Whether it was stopped from outside.
    was_stopped: AtomicBool,
    is_deadlocked: AtomicBool,
}

/// Matches the calls of a launch while `wait` waits for it. That can ask whether the ranks are deadlocked, and says
/// whether they were stopped from outside.
pub(crate) fn during<T>(
    folder: &Path,
    run: &str,
    wait: impl FnOnce(&dyn Fn() -> bool) -> (T, bool),
) -> (T, Vec<Record>) {
    let progress = Progress::default();
    thread::scope(|scope| {
        let follower = scope.spawn(|| Follower::new(folder, run, &progress).follow());
        let (result, was_stopped) = wait(&|| progress.is_deadlocked.load(SeqCst));
        progress.was_stopped.store(was_stopped, SeqCst);
        progress.has_ended.store(true, SeqCst);
        follower.thread().unpark();
        let failed = |_| vec![Record::Fault { message: "matching the MPI calls has panicked".into() }];
        (result, follower.join().unwrap_or_else(failed))
    })
}

struct Follower<'a> {
    folder: &'a Path,
    run: &'a str,
    progress: &'a Progress,
    host: String,
    opened: BTreeSet<PathBuf>,
    /// The jobs that are ours alone and all on this machine. Their traces are used up as they are read.
    followed: Vec<Followed>,
    /// All other traces. They stay whole, to be matched afterwards.
    kept: Vec<Reader>,
    /// How long they are, and since when.
    kept_bytes: (u64, Instant),
    kept_looked: Instant,
    /// Where their ranks wait, once they have been quiet.
    kept_standstill: Option<Option<String>>,
    has_told: bool,
}

impl<'a> Follower<'a> {
    fn new(folder: &'a Path, run: &'a str, progress: &'a Progress) -> Self {
        Self {
            folder,
            run,
            progress,
            host: fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().replace('/', "_"),
            opened: BTreeSet::new(),
            followed: Vec::new(),
            kept: Vec::new(),
            kept_bytes: (0, Instant::now()),
            kept_looked: Instant::now(),
            kept_standstill: None,
            has_told: false,
        }
    }

    /// Whether some other launcher has started this one rank through `exec`.
    fn is_wrapper(&self) -> bool {
        self.run.contains(JOB_END)
    }

    /// Of the wrappers, that of rank 0 looks for hangs, in the traces of all.
    fn looks_for_hangs(&self) -> bool {
        !self.is_wrapper() || crate::own_rank() == Some(0)
    }

    fn is_own(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(self.run))
    }

    fn follow(mut self) -> Vec<Record> {
        let (mut pause, mut looked) = (Duration::ZERO, None::<Instant>);
        while !self.progress.has_ended.load(SeqCst) {
            if looked.is_none_or(|looked| looked.elapsed() >= 5 * LONGEST_PAUSE) {
                looked = Some(Instant::now());
                self.open_new();
                if self.looks_for_hangs() {
                    self.watch_kept();
                }
            }
            pause = match self.read_followed() {
                true => Duration::from_millis(2),
                false => (pause * 2).clamp(Duration::from_millis(1), LONGEST_PAUSE),
            };
            thread::park_timeout(pause);
        }
        self.open_new();
        self.finish()
    }

    fn open_new(&mut self) {
        let job = format!("{}{JOB_END}", job_of(self.run));
        let looks_for_hangs = self.looks_for_hangs();
        for entry in fs::read_dir(self.folder).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let is_wanted = self.is_own(&path) || looks_for_hangs && name.starts_with(&job);
            if is_wanted
                && is_trace(&path)
                && !self.opened.contains(&path)
                && let Some(reader) = Reader::open(&path)
            {
                self.opened.insert(path);
                self.kept.push(reader);
            }
        }
        let (clear, mixed) = jobs(mem::take(&mut self.kept));
        let is_ours = |job: &Vec<Reader>| {
            job.len() == job[0].size as usize && job.iter().all(|it| it.host == self.host && self.is_own(&it.path))
        };
        let (ours, others): (Vec<_>, Vec<_>) = clear.into_iter().partition(is_ours);
        self.followed.extend(ours.into_iter().map(Followed::new));
        self.kept = others.into_iter().flatten().chain(mixed).collect();
    }

    /// Returns whether there was anything new.
    fn read_followed(&mut self) -> bool {
        let (mut has_news, mut standstill) = (false, None);
        for one in &mut self.followed {
            if one.read(true) {
                has_news = true;
            } else if one.changed.elapsed() >= QUIET && one.job.declare_hung() {
                self.progress.is_deadlocked.store(true, SeqCst);
            } else if one.changed.elapsed() >= LONG_QUIET && !self.has_told {
                standstill = standstill.or_else(|| one.job.standstill());
            }
        }
        standstill.into_iter().for_each(|places| self.tell(&places));
        has_news
    }

    /// Reads the kept traces from their start, once each time that they fall quiet.
    ///
    /// What another machine has written may show late. So such a trace is seldom looked at, and never ends its job.
    fn watch_kept(&mut self) {
        let Some(own) = self.kept.iter().find(|reader| self.is_own(&reader.path)) else { return };
        // An earlier job of the same name may have left its traces, from any machine.
        let is_here = |reader: &&Reader| reader.host == self.host;
        let is_local = self.kept.iter().filter(is_here).filter(|it| it.size == own.size).count() >= own.size as usize;
        let watched = || self.kept.iter().filter(|reader| !is_local || is_here(reader));
        if !is_local && self.kept_looked.elapsed() < LONG_QUIET / 10 {
            return;
        }
        self.kept_looked = Instant::now();
        let bytes = watched().filter_map(Reader::written).sum();
        if bytes != self.kept_bytes.0 {
            (self.kept_bytes, self.kept_standstill) = ((bytes, Instant::now()), None);
        }
        let quiet = self.kept_bytes.1.elapsed();
        if quiet >= if is_local { QUIET } else { LONG_QUIET } && self.kept_standstill.is_none() {
            let (clear, _) = jobs(watched().cloned().collect());
            let own = clear.into_iter().find(|job| job.iter().any(|reader| self.is_own(&reader.path)));
            self.kept_standstill = Some(own.map(Followed::new).and_then(|mut own| {
                while own.read(false) {}
                self.progress.is_deadlocked.fetch_or(is_local && own.job.declare_hung(), SeqCst);
                own.job.standstill()
            }));
        }
        if let Some(places) = self.kept_standstill.clone().flatten().filter(|_| quiet >= LONG_QUIET) {
            self.tell(&places);
        }
    }

    fn tell(&mut self, places: &str) {
        if !mem::replace(&mut self.has_told, true) {
            let seconds = LONG_QUIET.as_secs();
            let line = format!(
                "note: MPI has made no progress for {seconds} seconds, in which {places}; that proves no deadlock, so \
                 the run goes on; if it hangs, stop it to see the lines\n"
            );
            _ = io::stderr().write_all(line.as_bytes());
        }
    }

    /// Deletes the traces that it has matched. A wrapper keeps its own, for `report` to match with the others.
    fn finish(mut self) -> Vec<Record> {
        let was_stopped = self.progress.was_stopped.load(SeqCst);
        let followed = mem::take(&mut self.followed);
        let mut done: Vec<_> = followed.iter().flat_map(|job| &job.readers).map(|reader| reader.path.clone()).collect();
        let mut records: Vec<_> = followed.into_iter().flat_map(|job| job.finish(was_stopped)).collect();
        let own: Vec<_> = self.kept.iter().filter(|reader| self.is_own(&reader.path)).cloned().collect();
        let matched =
            |was_stopped| afterwards(own.clone(), |_| was_stopped).into_iter().flat_map(|(_, records)| records);
        if !self.is_wrapper() {
            records.extend(matched(was_stopped));
            done.extend(own.into_iter().map(|reader| reader.path));
            done.push(self.folder.join(format!("{}.{}{LEDGER_SUFFIX}", self.run, self.host)));
        } else if was_stopped || self.progress.is_deadlocked.load(SeqCst) {
            records.extend(matched(true).filter(|record| matches!(record, Record::Stands { .. })));
        }
        done.iter().for_each(|path| _ = fs::remove_file(path));
        records
    }
}
