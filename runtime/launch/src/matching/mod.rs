//! Matches the MPI calls of a job's ranks, from their [traces](inflight_protocol::trace).
//!
//! Where all ranks run on this machine, their traces are read while they run. That keeps the traces small, and ends a job
//! that hangs. Any others are read afterwards.

mod collectives;
mod endings;
mod job;
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux launches"))]
mod live;
mod messages;
mod nccl;
mod reader;
mod replay;
mod signatures;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Instant,
};

use inflight_protocol::{log::Record, trace::SUFFIX};

#[cfg(target_os = "linux")]
pub(crate) use self::live::during;
use self::{job::Job, reader::Reader};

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
pub(crate) fn of_files(
    paths: &[PathBuf],
    parts: &BTreeMap<String, String>,
    was_stopped: impl Fn(&str) -> bool,
) -> Vec<(String, Vec<Record>)> {
    let mut readers: Vec<_> = paths.iter().filter_map(|path| Reader::open(path)).collect();
    for reader in &mut readers {
        if let Some(job) = parts.get(&reader.job) {
            reader.job.clone_from(job);
        }
    }
    afterwards(readers, was_stopped)
}

fn afterwards(readers: Vec<Reader>, was_stopped: impl Fn(&str) -> bool) -> Vec<(String, Vec<Record>)> {
    let (jobs, mixed) = jobs(readers);
    let reason = "several MPI jobs ran in one launch and could not be told apart, so their calls are not matched";
    let found = jobs.into_iter().map(|job| {
        let name = job[0].job.clone();
        let records = Followed::new(job).finish(was_stopped(&name));
        (name, records)
    });
    found.chain(mixed.first().map(|reader| (reader.job.clone(), vec![unmatched(reason)]))).collect()
}
