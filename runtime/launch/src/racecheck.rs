//! `shared_memory_race` on a real GPU, through a second pass under compute-sanitizer.
//!
//! The sanitizer knows a kernel's name and lines. The first pass knows where the kernel was launched and what source
//! it was compiled from. The two are joined into ordinary log records, so later commands need no sanitizer.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use inflight_protocol::{
    Rule,
    log::{AccessKind, Buffer, KernelPlace, Lane, LoggedAccess, LoggedRace, Record},
    options::RANK_VARIABLE,
};

use crate::{Ending, Error, Launch, Logs, Output, Settings, logs::Log};

/// The sanitizer's summary does not say which threads raced.
pub(crate) const ANY_THREAD: [u32; 3] = [u32::MAX; 3];

/// Launches block so that hazards are reported at once. Otherwise that waits for the next sync, by when the program may
/// have unloaded the kernel: the sanitizer then finds no lines, and often crashes.
const OPTIONS: &str =
    "--tool racecheck --racecheck-report analysis --demangle no --print-limit 0 --force-blocking-launches";

/// The lines of such a file are not those of the text that NVRTC was given.
const HEADERS: [&str; 7] = [".cuh", ".h", ".hpp", ".hh", ".hxx", ".inl", ".inc"];

/// Where compute-sanitizer is.
pub fn sanitizer() -> Result<PathBuf, Error> {
    #[cfg(target_os = "linux")]
    return crate::cuda::sanitizer().ok_or(Error::NoSanitizer);
    #[cfg(not(target_os = "linux"))]
    Err(Error::NeedsLinux)
}

/// Runs `launch` again under the sanitizer and adds what it finds to `logs`, which are those of the first pass.
/// Only the named `kernels` are checked, or all if none is named. The program's output is discarded.
pub fn run(
    sanitizer: &Path,
    launch: &Launch,
    kernels: &BTreeSet<String>,
    limit: Duration,
    logs: &mut Logs,
) -> Result<(), Error> {
    let parent = logs.folder().filter(|dir| dir.exists()).map_or_else(std::env::temp_dir, Path::to_owned);
    let folder = tempfile::tempdir_in(parent).map_err(Error::io("create a temporary folder"))?;
    let mut runner = vec![sanitizer.as_os_str().to_owned()];
    runner.extend(OPTIONS.split(' ').chain(["--log-file"]).map(Into::into));
    runner.push(folder.path().join(format!("%q{{{RANK_VARIABLE}}}.racecheck")).into());
    runner.extend(kernels.iter().flat_map(|name| ["--kernel-name".into(), format!("kne={name}").into()]));
    let pass = Launch {
        runner: [launch.runner.clone(), runner].concat(),
        settings: Settings { log_dir: None, provoke: false, ..launch.settings.clone() },
        output: Output::Capture,
        timeout: Some(limit),
        ..launch.clone()
    };
    let outcome = pass.run()?;

    let mut complaint = None;
    for rank in outcome.ranks.iter().map(|outcome| outcome.rank) {
        let text = fs::read(folder.path().join(format!("{rank}.racecheck"))).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        complaint = complaint.or_else(|| refusal(&text));
        let records = records(&hazards(&text), logs, rank);
        if !records.is_empty() {
            logs.add(&format!("racecheck-{rank}"), Some(rank), records);
        }
    }
    let trouble = match outcome.ending {
        Ending::TimedOut(_) => Some(format!("it was stopped after {limit:?}; `--racecheck-timeout` gives it longer")),
        _ => complaint.or_else(|| outcome.failure()),
    };
    let name = format!("`{}`", Rule::SharedMemoryRace);
    let record = match trouble.map(|trouble| format!("the pass under compute-sanitizer is incomplete: {trouble}")) {
        // Only the user asks for all kernels.
        Some(cause) if kernels.is_empty() => Record::Unchecked { name, cause },
        Some(reason) => Record::Unmodelled { name: "racecheck".into(), reason, chain: None },
        None => Record::Racechecked { kernels: kernels.iter().cloned().collect() },
    };
    logs.add("racecheck", None, vec![record]);
    Ok(())
}

/// Two conflicting accesses, as the sanitizer reports them.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Hazard {
    accesses: [HazardAccess; 2],
    count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct HazardAccess {
    mode: AccessKind,
    /// The kernel, or a device function that it calls.
    function: String,
    /// Empty, with line 0, if the kernel has no line information.
    file: String,
    line: u32,
}

/// The hazards in the text of `--racecheck-report analysis`: a line for one access, then one for each that conflicts.
fn hazards(text: &str) -> Vec<Hazard> {
    let (mut hazards, mut first) = (Vec::<Hazard>::new(), None);
    for line in text.lines().map(content) {
        if let Some((_, access)) = line.split_once("Race reported between ") {
            first = parse_access(access).map(|(access, _)| access);
        } else if let Some((first, (second, count))) =
            first.as_ref().zip(line.strip_prefix("and ").and_then(parse_access))
        {
            // It lists instructions, and one line has many.
            let accesses = [first.clone(), second];
            match hazards.iter_mut().find(|known| known.accesses == accesses) {
                Some(known) => known.count = known.count.saturating_add(count),
                None => hazards.push(Hazard { accesses, count }),
            }
        }
    }
    hazards
}

/// `Read access at count+0x2b0 in default_program:14 [64 hazards]`.
fn parse_access(text: &str) -> Option<(HazardAccess, u64)> {
    let (mode, rest) = text.split_once(" access at ")?;
    let counted = rest.rsplit_once(" [").and_then(|(rest, count)| Some((rest, count.split(' ').next()?.parse().ok()?)));
    let (rest, count) = counted.unwrap_or((rest, 1));
    let (code, place) = rest.split_once(" in ").unwrap_or((rest, ""));
    let (file, line) =
        place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?))).unwrap_or_default();
    let function = code.split(['+', '(']).next().unwrap_or_default().to_owned();
    let mode = if mode == "Read" { AccessKind::Read } else { AccessKind::Write };
    Some((HazardAccess { mode, function, file: file.to_owned(), line }, count))
}

/// An error of the sanitizer's own, such as an unsupported device.
fn refusal(text: &str) -> Option<String> {
    let is_refusal = |line: &&str| line.starts_with("Error: ") && !line.contains("Race reported");
    text.lines().map(content).find(is_refusal).map(|line| format!("it said `{line}`"))
}

fn content(line: &str) -> &str {
    line.trim_start_matches('=').trim()
}

fn records(hazards: &[Hazard], logs: &Logs, rank: u32) -> Vec<Record> {
    let mut records = Vec::new();
    for (id, hazard) in (0..).zip(hazards) {
        let launch = launch_of(hazard, logs, rank);
        let (name, source) = launch.map_or((&hazard.accesses[0].function, None), |(_, _, name, source)| (name, source));
        let frames = launch.map(|(log, chain, ..)| log.frames(chain).to_vec()).unwrap_or_default();
        let [other, access] = hazard.accesses.clone().map(|HazardAccess { mode, file, line, .. }| LoggedAccess {
            chain: id,
            lane: Lane::DefaultStream,
            mode,
            what: name.clone(),
            link: None,
            captured: None,
            kernel_place: Some(KernelPlace {
                source: source.filter(|_| !HEADERS.iter().any(|ending| file.ends_with(ending))).cloned(),
                file,
                line,
                column: 0,
                thread: ANY_THREAD,
                block: None,
            }),
        });
        let race = LoggedRace {
            id,
            rule: Rule::SharedMemoryRace,
            access,
            other: Some(other),
            buffer: Buffer { kind: "shared".into(), ..Buffer::default() },
            guess: None,
            still_running: None,
            secondary: false,
            between_threads: false,
            streams: Vec::new(),
            nearest_sync: None,
            timeline: Vec::new(),
        };
        let chain = Record::Chain { id, call: "cuLaunchKernel".into(), frames };
        records.extend([chain, Record::Race(Box::new(race)), Record::Count { race: id, count: hazard.count }]);
    }
    records
}

/// A launch of the kernel that either access is in, on this rank if there is one. For a device function, that is a kernel
/// whose source has it.
fn launch_of<'a>(hazard: &Hazard, logs: &'a Logs, rank: u32) -> Option<(&'a Log, u32, &'a String, Option<&'a String>)> {
    let records = crate::logs::records(&logs.logs);
    let launches = records.filter_map(|(log, record)| match record {
        Record::Kernel { chain, name, source } => Some((log, *chain, name, source.as_ref())),
        _ => None,
    });
    let functions = hazard.accesses.each_ref().map(|access| &access.function);
    let has_function = |source: &String| functions.iter().any(|function| source.contains(unmangled(function)));
    launches
        .filter(|(_, _, name, source)| functions.contains(name) || source.is_some_and(has_function))
        .min_by_key(|(log, _, name, _)| (!functions.contains(name), log.rank != Some(rank)))
}

/// `reduce` for `_Z6reducePf`.
fn unmangled(function: &str) -> &str {
    let name = function.strip_prefix("_Z").and_then(|rest| {
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_uppercase());
        let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    });
    name.unwrap_or(function)
}
