//! Where a new wait would break the program or could hang it.
//!
//! This holds for every caller of the code, also those that have no race and those that the lint did not follow.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Clue,
    definitions::{Function, Key, key},
    file::{File, Files, covers},
    site::Site,
    uses::{Call, Form},
};

/// How the names of the calls begin that open and close a stretch of a program's run.
struct Brackets {
    open: &'static [&'static str],
    close: &'static [&'static str],
}

/// No stream may be waited for while a graph is captured, by the host or by a stream.
const CAPTURE: Brackets = Brackets {
    open: &["begin_capture", "cuStreamBeginCapture", "cudaStreamBeginCapture"],
    close: &["end_capture", "cuStreamEndCapture", "cudaStreamEndCapture"],
};

/// NCCL queues nothing before the group's end.
const GROUP: Brackets = Brackets { open: &["group_start", "ncclGroupStart"], close: &["group_end", "ncclGroupEnd"] };

pub(super) struct Hazards<'f> {
    files: &'f Files,
    captures: Vec<Stretch<'f>>,
    groups: Vec<Stretch<'f>>,
}

/// Bytes of a function that may run between two brackets.
type Stretch<'f> = (Function<'f>, Range<usize>);

impl<'f> Hazards<'f> {
    pub fn new(files: &'f Files) -> Self {
        Self { files, captures: CAPTURE.stretches(files), groups: GROUP.stretches(files) }
    }

    pub fn lets_a_stream_wait(&self, site: &Site) -> bool {
        !touches(&self.captures, site)
    }

    pub fn lets_the_host_wait(&self, site: &Site) -> bool {
        !touches(&self.captures, site) && !touches(&self.groups, site)
    }

    /// Whether a stream may hold work that ends only when another rank, or this one's host, has done something. That
    /// may come after the place where the host would now wait.
    pub fn may_stall_a_stream(&self, clue: &Clue) -> bool {
        let could = |file: &File| file.text.contains("nccl") || file.text.contains("StreamWaitValue");
        let stalls = |(file, definition): Function| {
            let is_exchange = |name: &str| ["recv", "ncclRecv", "group"].contains(&name);
            let is_stall = |call: &Call| is_exchange(&call.name) || call.name.contains("StreamWaitValue");
            could(file) && definition.uses.calls.iter().any(|call| call.form != Form::Mention && is_stall(call))
        };
        // The callers may be out of sight, so all functions of the files on the way count.
        let files = clue.later.iter().chain(&clue.earlier).filter_map(|frame| self.files.get(&frame.file));
        self.files.iter().any(could) && self.files.reachable(files.flat_map(functions)).into_iter().any(stalls)
    }
}

fn functions(file: &File) -> impl Iterator<Item = Function<'_>> {
    file.definitions().iter().map(move |definition| (file, definition))
}

fn touches(stretches: &[Stretch], site: &Site) -> bool {
    let mut own = stretches.iter().filter(|((file, _), _)| std::ptr::eq(*file, site.file));
    own.any(|(_, bytes)| bytes.contains(&site.range.start) || bytes.contains(&site.range.end))
}

/// The functions that return with a bracket open, and those that close their caller's.
struct Helpers {
    openers: FxHashSet<Key>,
    closers: FxHashSet<Key>,
}

impl Brackets {
    fn stretches<'f>(&self, files: &'f Files) -> Vec<Stretch<'f>> {
        if !files.iter().any(|file| self.open.iter().any(|name| file.text.contains(name))) {
            return Vec::new();
        }
        let all: Vec<_> = files.iter().flat_map(functions).collect();
        let closers = self.helpers(files, &all, FxHashSet::default()).closers;
        let helpers = self.helpers(files, &all, closers);
        let own =
            |&function: &Function<'f>| self.within(files, function, &helpers).into_iter().map(move |it| (function, it));
        with_callees(files, &all, all.iter().flat_map(own).collect())
    }

    /// A function counts as an opener until its closing helper is known, so a second round starts from the `closers`.
    fn helpers(&self, files: &Files, all: &[Function], closers: FxHashSet<Key>) -> Helpers {
        let mut helpers = Helpers { openers: FxHashSet::default(), closers };
        loop {
            let known = helpers.openers.len() + helpers.closers.len();
            for &function in all {
                let marks = self.marks(files, function, &helpers);
                let list = match marks.last() {
                    Some((_, true)) => &mut helpers.openers,
                    Some(_) if marks.iter().all(|(_, opens)| !opens) => &mut helpers.closers,
                    _ => continue,
                };
                list.insert(key(function));
            }
            if known == helpers.openers.len() + helpers.closers.len() {
                return helpers;
            }
        }
    }

    /// Where a function's calls that open or close a bracket end, each with whether it opens.
    fn marks(&self, files: &Files, (file, definition): Function, helpers: &Helpers) -> Vec<(usize, bool)> {
        let mark = |call: &Call| {
            let is_named = |names: &[&str]| names.iter().any(|name| call.name.starts_with(name));
            let callees = files.callees(file, call);
            let opens = is_named(self.open) || callees.iter().any(|&it| helpers.openers.contains(&key(it)));
            let closes = is_named(self.close)
                || !callees.is_empty() && callees.iter().all(|&it| helpers.closers.contains(&key(it)));
            (opens || closes).then_some((call.arguments.end, opens))
        };
        definition.uses.calls.iter().filter(|call| call.form != Form::Mention).filter_map(mark).collect()
    }

    /// From each opening call to the last closing one before the next, since an earlier one may be on a path of errors.
    fn within(&self, files: &Files, function: Function, helpers: &Helpers) -> Vec<Range<usize>> {
        let marks = self.marks(files, function, helpers);
        let runs = marks.chunk_by(|before, next| before.1 || !next.1);
        let stretch = |run: &[(usize, bool)]| match (run.first()?, run.last()?) {
            ((_, false), (end, _)) => Some(function.1.body.start..*end),
            ((start, _), (end, false)) => Some(*start..*end),
            ((start, _), _) => Some(*start..function.1.body.end),
        };
        runs.filter_map(stretch).collect()
    }
}

/// Adds the functions and closures that are called in the stretches.
fn with_callees<'f>(files: &'f Files, all: &[Function<'f>], mut queue: Vec<Stretch<'f>>) -> Vec<Stretch<'f>> {
    let (mut stretches, mut known) = (Vec::new(), FxHashMap::<Key, Vec<Range<usize>>>::default());
    let (mut runs_callbacks, mut runs_any_closure) = (FxHashSet::default(), false);
    let mut calls_by_name = FxHashMap::<&str, Vec<_>>::default();
    for &caller in all {
        caller.1.uses.calls.iter().for_each(|call| calls_by_name.entry(&call.name).or_default().push((caller, call)));
    }
    while let Some((function @ (file, definition), bytes)) = queue.pop() {
        let (own, uses) = (known.entry(key(function)).or_default(), &definition.uses);
        if own.iter().any(|whole| covers(whole, &bytes)) {
            continue;
        }
        own.push(bytes.clone());
        for call in uses.calls.iter().filter(|call| covers(&bytes, &call.arguments)) {
            let (is_local, is_parameter) =
                (uses.bound.contains(&call.name), definition.parameters.contains(&call.name));
            if call.form != Form::Mention || !(is_local || is_parameter) {
                queue.extend(files.callees(file, call).into_iter().map(|callee| (callee, callee.1.body.clone())));
            }
            let closures: Vec<_> = uses.named_closures.iter().filter(|(name, _)| *name == call.name).collect();
            queue.extend(closures.iter().map(|(_, closure)| (function, closure.clone())));

            let may_be_callback = definition.takes_callback && (is_parameter || call.form == Form::Word);
            if may_be_callback && runs_callbacks.insert(key(function)) {
                let callers = calls_by_name.get(definition.name.as_str()).into_iter().flatten();
                let fitting = callers.filter(|(caller, call)| {
                    files.callees(caller.0, call).into_iter().any(|it| key(it) == key(function))
                });
                queue.extend(fitting.map(|(caller, call)| (*caller, call.arguments.clone())));
            }
            // A closure that is taken from a field or a collection may be any closure of the program.
            let is_stored = call.form == Form::Function && (call.name.is_empty() || is_local && closures.is_empty());
            if is_stored && !std::mem::replace(&mut runs_any_closure, true) {
                queue
                    .extend(all.iter().flat_map(|&it| it.1.uses.closures.iter().map(move |bytes| (it, bytes.clone()))));
            }
        }
        stretches.push((function, bytes));
    }
    stretches
}
