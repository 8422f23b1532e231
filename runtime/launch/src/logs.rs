//! Reads the logs that ranks wrote.
//!
//! The ranks of one job write mostly the same lines, so each distinct line is parsed and stored once.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
};

use inflight_protocol::{
    bounds::Bounds,
    log::{self, Calls, ChainId, Frame, Record},
    options::{Device, Options, job_of},
};
use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use crate::{Error, matching};

pub(crate) use inflight_protocol::options::JOB_END;

/// A longer line counts as damage. The longest real one holds a kernel's source.
const LONGEST_LINE: u64 = 64 << 20;

/// The logs of any number of runs.
#[derive(Debug, Default)]
pub struct Logs {
    pub(crate) logs: Vec<Log>,
    /// What could not be read or written.
    pub(crate) damage: Vec<String>,
    /// The ranks that need not have left a log.
    pub(crate) excluded_ranks: Vec<RangeInclusive<u32>>,
    /// The job of each part that had a name of its own.
    parts: BTreeMap<String, String>,
    /// The last launch that these logs came from, unless they were read from a folder.
    origin: Option<Origin>,
}

#[derive(Debug)]
struct Origin {
    log_dir: PathBuf,
    start: Record,
    run: String,
}

/// One process's log.
#[derive(Debug, Default)]
pub(crate) struct Log {
    /// The same for all ranks that ran together.
    pub job: String,
    pub program: String,
    pub device: Device,
    /// `None` in a process that did not start MPI.
    pub rank: Option<u32>,
    /// How many ranks its job had.
    pub size: u32,
    /// The rank that the launcher gave it, and how many ranks were asked for.
    pub launched: Option<u32>,
    pub asked: Option<u32>,
    /// Whether some other launcher started it through `exec`.
    pub is_wrapped: bool,
    /// Whether it is no process's, and holds what we knew of the launch.
    pub is_launchers: bool,
    /// Whether someone else tells how its job ended.
    pub is_excused: bool,
    pub ended: bool,
    pub calls: Option<Calls>,
    pub bounds: Bounds,
    pub chains: FxHashMap<ChainId, Arc<Record>>,
    /// Everything but the chains and what the fields above hold.
    pub records: Vec<Arc<Record>>,
}

impl Log {
    /// Takes in a call chain of another log. The shim counts its ids up from 0, so these count down from the top.
    pub fn adopt_chain(&mut self, call: &str, frames: Vec<Frame>) -> ChainId {
        let id = u32::MAX - self.chains.len() as u32;
        self.chains.insert(id, Arc::new(Record::Chain { id, call: call.into(), frames }));
        id
    }

    /// Its rank in MPI, or else in its launch.
    pub fn number(&self) -> u32 {
        self.rank.or(self.launched).unwrap_or(0)
    }

    /// Empty if the chain's record was lost.
    pub fn frames(&self, chain: ChainId) -> &[Frame] {
        match self.chains.get(&chain).map(Arc::as_ref) {
            Some(Record::Chain { frames, .. }) => frames,
            _ => &[],
        }
    }

    fn take(&mut self, record: Arc<Record>) {
        match &*record {
            Record::Start { run, program, host, device, .. } => {
                self.job = job_of(run).to_owned();
                (self.program, self.device) = (program.clone(), *device);
                (self.is_wrapped, self.is_launchers) = (run.contains(JOB_END), host.is_empty());
            }
            Record::Launched { rank, size } => (self.launched, self.asked) = (Some(*rank), *size),
            Record::Bounds(bounds) => self.bounds = *bounds,
            Record::Calls(calls) => self.calls = Some(*calls),
            Record::Rank { rank, size } => (self.rank, self.size) = (Some(*rank), *size),
            Record::Chain { id, .. } => drop(self.chains.insert(*id, record)),
            Record::End => self.ended = true,
            _ => self.records.push(record),
        }
    }
}

/// Each record, with the log that holds it.
pub(crate) fn records(logs: &[Log]) -> impl Iterator<Item = (&Log, &Record)> {
    logs.iter().flat_map(|log| log.records.iter().map(move |record| (log, &**record)))
}

impl Logs {
    /// Every log in a folder and the folders below it.
    pub fn read(dir: &Path) -> Result<Self, Error> {
        let (mut paths, mut traces) = (Vec::new(), Vec::new());
        for entry in WalkDir::new(dir).sort_by_file_name() {
            let entry =
                entry.map_err(io::Error::from).map_err(Error::io(format!("read logs in `{}`", dir.display())))?;
            traces.extend(matching::is_trace(entry.path()).then(|| entry.path().to_owned()));
            paths.extend(Some(entry.into_path()).filter(|path| is_log(path, "") || is_renamed_log(path)));
        }
        let mut logs = Self::from_files(&paths)?;
        let was_stopped = |job: &str| {
            records(&logs.logs).any(|(log, record)| log.job == job && matches!(record, Record::Stands { .. }))
        };
        for (job, records) in matching::of_files(&traces, &logs.parts, was_stopped) {
            let first = logs.logs.iter_mut().find(|log| log.job == job);
            first.into_iter().for_each(|log| log.records.extend(records.iter().cloned().map(Arc::new)));
        }
        match logs.damage.first() {
            _ if !logs.is_empty() => Ok(logs),
            Some(damage) => Err(Error::io("read any log")(io::Error::other(damage.clone()))),
            None => Err(Error::NoLogs(dir.to_owned())),
        }
    }

    /// Whether any log lies directly in this folder.
    pub fn exist_in(dir: &Path) -> bool {
        fs::read_dir(dir).into_iter().flatten().flatten().any(|entry| is_log(&entry.path(), ""))
    }

    /// The logs of one launch. Its folder may hold those of others.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux launches"))]
    pub(crate) fn of_run(options: &Options, program: &Path) -> Result<Self, Error> {
        let Options { log_dir, run, device, .. } = options.clone();
        let entries = fs::read_dir(&log_dir).map_err(Error::io(format!("read logs in `{}`", log_dir.display())))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| is_log(path, &run)).collect();
        paths.sort();
        let (program, host, pid) = (program.display().to_string(), String::new(), std::process::id());
        let start = Record::Start { version: log::VERSION, run: run.clone(), program, host, pid, device };
        Ok(Self { origin: Some(Origin { log_dir, start, run }), ..Self::from_files(&paths)? })
    }

    fn from_files(paths: &[PathBuf]) -> Result<Self, Error> {
        let (mut logs, mut reader) = (Self::default(), Reader::default());
        for path in paths {
            match reader.read(path) {
                Ok(log) => logs.logs.extend(log),
                Err(error @ Error::LogVersion(..)) => return Err(error),
                Err(error) => reader.damage.push(error.to_string()),
            }
        }
        logs.damage = reader.damage;
        logs.settle_sizes();
        logs.join_parts_of_jobs();
        crate::windows::join(&mut logs.logs);
        crate::processes::join(&mut logs.logs);
        logs.logs.sort_by(|a, b| (a.size, &a.job, a.rank).cmp(&(b.size, &b.job, b.rank)));
        Ok(logs)
    }

    /// Under a launcher that names no job, each node's wrappers have their own name for it. Parts that have the same size
    /// and no rank in common are one job.
    fn join_parts_of_jobs(&mut self) {
        let is_part = |log: &Log| log.is_wrapped && log.job.bytes().all(|c| c.is_ascii_digit());
        let mut parts = BTreeMap::<String, (u32, BTreeSet<u32>)>::new();
        for log in self.logs.iter().filter(|log| is_part(log) && !log.is_launchers) {
            let (size, ranks) = parts.entry(log.job.clone()).or_default();
            *size = log.size.max(*size);
            ranks.insert(log.number());
        }
        let mut jobs = Vec::<(&String, u32, BTreeSet<u32>)>::new();
        for (part, (size, ranks)) in &parts {
            match jobs.iter_mut().find(|(_, of, known)| of == size && known.is_disjoint(ranks)) {
                Some((job, _, known)) => {
                    known.extend(ranks);
                    self.parts.insert(part.clone(), job.clone());
                }
                None => jobs.push((part, *size, ranks.clone())),
            }
        }
        for log in &mut self.logs {
            if let Some(job) = self.parts.get(&log.job) {
                log.job.clone_from(job);
            }
        }
    }

    /// A process that did not start MPI counts towards the job that it belongs to.
    fn settle_sizes(&mut self) {
        let mut sizes = BTreeMap::<String, u32>::new();
        for log in &self.logs {
            let size = sizes.entry(log.job.clone()).or_default();
            *size = log.size.max(*size);
        }
        for log in self.logs.iter_mut().filter(|log| log.size == 0) {
            log.size = Some(sizes[&log.job]).filter(|&size| size > 0).or(log.asked).unwrap_or(1);
        }
    }

    /// Whether these are the logs of one process that some other launcher started, beside ranks that we cannot see.
    pub(crate) fn are_of_wrapped_rank(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.run.contains(JOB_END))
    }

    /// The folder that the launch wrote its logs to.
    pub(crate) fn folder(&self) -> Option<&Path> {
        self.origin.as_ref().map(|origin| origin.log_dir.as_path())
    }

    /// The simulator if any process ran on it, so that a job that has lost a GPU does not pass for one that had all.
    pub fn device(&self) -> Option<Device> {
        let devices = self.logs.iter().filter(|log| !log.is_launchers).map(|log| log.device);
        devices.max_by_key(|&device| device == Device::Sim)
    }

    /// Whether any rank has logged a one-sided transfer, or device work that one may race with.
    pub fn have_windows(&self) -> bool {
        self.logs.iter().flat_map(|log| &log.records).any(|record| matches!(**record, Record::Window(_)))
    }

    /// Accepts that these ranks have left no log.
    pub fn exclude_ranks(&mut self, ranks: &[RangeInclusive<u32>]) {
        self.excluded_ranks.extend_from_slice(ranks);
    }

    pub fn is_empty(&self) -> bool {
        self.logs.is_empty()
    }

    pub fn extend(&mut self, other: Self) {
        self.logs.extend(other.logs);
        self.damage.extend(other.damage);
        self.excluded_ranks.extend(other.excluded_ranks);
        self.origin = other.origin.or(self.origin.take());
    }

    /// Leaves it to the caller to tell how these runs ended, as a test harness does.
    pub fn excuse_failures(&mut self) {
        for log in &mut self.logs {
            log.is_excused = true;
            log.records.retain(|record| !matches!(**record, Record::Failed { .. }));
        }
    }

    /// Adds what the launcher knows as a log of its own, which is stored beside the ranks' logs if those are kept.
    pub(crate) fn add(&mut self, name: &str, rank: Option<u32>, records: Vec<Record>) {
        let Some(origin) = &self.origin else { return };
        let size = self.logs.first().map_or(1, |log| log.size);
        let place = rank.map(|rank| Record::Rank { rank, size });
        let records: Vec<Record> =
            [origin.start.clone()].into_iter().chain(place).chain(records).chain([Record::End]).collect();
        let path = origin.log_dir.join(format!("{}-{name}{}", origin.run, log::SUFFIX));
        let lines: Result<String, _> =
            records.iter().map(|record| serde_json::to_string(record).map(|line| line + "\n")).collect();
        if origin.log_dir.exists()
            && let Err(error) = lines.map_err(io::Error::from).and_then(|lines| fs::write(&path, lines))
        {
            self.damage.push(format!("cannot write `{}`: {error}", path.display()));
        }
        let mut log = Log { size, ..Log::default() };
        records.into_iter().for_each(|record| log.take(Arc::new(record)));
        self.logs.push(log);
    }
}

/// Whether a file under some other name starts as a log does.
fn is_renamed_log(path: &Path) -> bool {
    const START: &[u8] = br#"{"record":"start""#;
    let mut start = [0; START.len()];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == START
}

fn is_log(path: &Path, run: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(run) && name.ends_with(log::SUFFIX) && path.is_file()
}

#[derive(Default)]
struct Reader {
    parsed: FxHashMap<Vec<u8>, Arc<Record>>,
    damage: Vec<String>,
}

impl Reader {
    /// `None` if the file does not start as a log does.
    fn read(&mut self, path: &Path) -> Result<Option<Log>, Error> {
        let failed = || Error::io(format!("read `{}`", path.display()));
        let mut input = BufReader::with_capacity(1 << 16, File::open(path).map_err(failed())?);
        let mut line = Vec::new();
        let mut next = |line: &mut Vec<u8>| {
            line.clear();
            input.by_ref().take(LONGEST_LINE).read_until(b'\n', line).map_err(|error| failed()(error))
        };

        next(&mut line)?;
        let first = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        check_version(path, first)?;
        let Some(start) = self.record(first).filter(|record| matches!(**record, Record::Start { .. })) else {
            self.damage.push(format!("`{}` is cut off or damaged in its first line, and is left out", path.display()));
            return Ok(None);
        };
        let mut log = Log::default();
        log.take(start);

        let (mut number, mut damaged) = (1, None);
        while next(&mut line)? > 0 {
            number += 1;
            match self.record(&line) {
                Some(record) => log.take(record),
                None if line.trim_ascii().is_empty() => {}
                None => damaged = damaged.or(Some(number)),
            }
        }
        self.damage.extend(damaged.map(|first| match first == number {
            true => format!("`{}` is cut off in line {first}, and was read up to there", path.display()),
            false => format!("`{}` is damaged from line {first} on; what could be read is used", path.display()),
        }));
        Ok(Some(log))
    }

    fn record(&mut self, line: &[u8]) -> Option<Arc<Record>> {
        if let Some(record) = self.parsed.get(line) {
            return Some(record.clone());
        }
        let record = Arc::new(serde_json::from_slice::<Record>(line).ok()?);
        self.parsed.insert(line.to_vec(), record.clone());
        Some(record)
    }
}

/// The version comes before all else, since another version's first line may have other fields.
fn check_version(path: &Path, first_line: &[u8]) -> Result<(), Error> {
    let start: serde_json::Value = serde_json::from_slice(first_line).unwrap_or_default();
    match start["version"].as_u64() {
        Some(version) if version != u64::from(log::VERSION) => Err(Error::LogVersion(path.to_owned(), version)),
        _ => Ok(()),
    }
}
