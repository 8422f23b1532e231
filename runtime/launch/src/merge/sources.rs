//! From recorded frames to places in the source on this machine.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use inflight_protocol::log::{ChainId, Frame};
use inflight_report::{Location, Role, source::normalized};
use rustc_hash::FxHashMap;

use super::frames::{Owner, owner};
use crate::logs::Log;

/// The function that calls an `#[inflight::test]` in each rank.
const HARNESS: &str = "inflight::harness::Rank::run";

/// Where the source of the checked program is.
#[derive(Clone, Debug)]
pub struct Sources {
    pub(super) root: PathBuf,
    /// Whether a file below the root wins over one at the recorded path.
    moved: bool,
}

impl Sources {
    /// The recorded paths hold. Files that are not there are looked for below `root`.
    pub fn built_in(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), moved: false }
    }

    /// The source is below `root`, whichever folder or machine the program was built in.
    pub fn moved_to(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), moved: true }
    }

    /// The recorded folder that stands for the root: the one that puts the most files where files are. Two packages
    /// both have a `src/lib.rs`, so the weight of the outermost frames, which are the program's own, decides.
    fn recorded_root(&self, weights: &BTreeMap<&Path, usize>) -> Option<PathBuf> {
        let holds = |file: &Path| file.is_absolute() && file.is_file() && (!self.moved || file.starts_with(&self.root));
        if weights.keys().any(|file| holds(file)) {
            return None;
        }
        let mut votes = BTreeMap::<&Path, usize>::new();
        for (file, weight) in weights {
            let fits = |dir: &&Path| file.strip_prefix(dir).is_ok_and(|rest| self.root.join(rest).is_file());
            file.ancestors().skip(1).filter(fits).for_each(|dir| *votes.entry(dir).or_default() += weight);
        }
        let best = votes.into_iter().max_by_key(|&(dir, votes)| (votes, usize::MAX - dir.as_os_str().len()));
        best.map(|(dir, _)| dir.to_owned())
    }

    /// A file as the compiler was given it: absolute, or relative to the workspace, which the root may be a part of.
    fn compiled(&self, file: &str) -> PathBuf {
        let found = self.root.ancestors().map(|dir| dir.join(file)).find(|path| path.is_file());
        normalized(&found.unwrap_or_else(|| self.root.join(file)))
    }

    /// A path dependency beside the recorded root is taken from beside ours.
    fn local(&self, file: &Path, recorded_root: Option<&Path>) -> PathBuf {
        let bases = recorded_root.into_iter().flat_map(Path::ancestors).zip(self.root.ancestors());
        let mut moved = bases.filter_map(|(theirs, ours)| Some(ours.join(file.strip_prefix(theirs).ok()?)));
        normalized(&moved.next().filter(|path| path.is_file()).unwrap_or_else(|| file.to_owned()))
    }
}

/// A call site in the user's code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallSite {
    /// Without line tables, the executable.
    pub file: PathBuf,
    /// 0 without line tables.
    pub line: u32,
    pub column: u32,
    /// Without line tables, the function and the offset in the executable.
    pub address: Option<String>,
}

impl CallSite {
    pub(super) fn location(&self, role: Role, label: &str) -> Location {
        let label = self.address.as_ref().map_or_else(|| label.to_owned(), |address| format!("{label}, at {address}"));
        Location { file: self.file.clone(), line: self.line.max(1), column: self.column.max(1), end: None, label, role }
    }
}

/// Whether `caller` is the function that stands for the stub's kernel, whose name the stub's holds.
fn is_stub_of(stub: &Frame, caller: &Frame) -> bool {
    let path = caller.function.split(['<', '(']).next().unwrap_or_default();
    let name = path.rsplit([':', ' ']).next().unwrap_or_default();
    let own = stub.function.split(['<', '(']).next().unwrap_or_default();
    !name.is_empty() && (own.contains(&format!("{}{name}", name.len())) || own.ends_with(&format!("stub_{name}")))
}

/// The user's call sites of one chain, innermost first.
pub(super) type Chain = Rc<[CallSite]>;

/// Resolves each distinct chain once, however many ranks have it.
pub(super) struct Resolver<'a> {
    pub sources: &'a Sources,
    owners: FxHashMap<&'a Frame, Owner>,
    recorded_roots: BTreeMap<&'a str, PathBuf>,
    /// By program and by the address of the frames, which equal lines of all logs share.
    chains: FxHashMap<(&'a str, *const Frame), Chain>,
}

impl<'a> Resolver<'a> {
    pub fn new(sources: &'a Sources, logs: &'a [Log]) -> Self {
        let mut resolver = Self {
            sources,
            owners: FxHashMap::default(),
            recorded_roots: BTreeMap::new(),
            chains: FxHashMap::default(),
        };
        let mut distinct = FxHashMap::default();
        for log in logs {
            let chains = log.chains.keys().map(|&id| log.frames(id));
            distinct.extend(chains.map(|frames| ((log.program.as_str(), frames.as_ptr()), frames)));
        }
        let mut weights = BTreeMap::<&str, BTreeMap<&Path, usize>>::new();
        for ((program, _), frames) in distinct {
            let own = frames.iter().rev().filter(|frame| resolver.owner(frame) == Owner::User);
            for (depth, frame) in own.enumerate() {
                let weight = weights.entry(program).or_default().entry(Path::new(&frame.file)).or_insert(1);
                *weight = if depth == 0 { 1000 } else { *weight };
            }
        }
        let roots = weights.iter().filter_map(|(program, weights)| Some((*program, sources.recorded_root(weights)?)));
        resolver.recorded_roots = roots.collect();
        resolver
    }

    pub fn owner(&mut self, frame: &'a Frame) -> Owner {
        *self.owners.entry(frame).or_insert_with(|| owner(frame, &self.sources.root))
    }

    /// Never empty: a chain whose record is lost stands for the program as a whole.
    pub fn chain(&mut self, log: &'a Log, id: ChainId) -> Chain {
        let frames = log.frames(id);
        if let Some(chain) = self.chains.get(&(log.program.as_str(), frames.as_ptr())) {
            return chain.clone();
        }
        let mut owners: Vec<Owner> = frames.iter().map(|frame| self.owner(frame)).collect();
        // Beyond its harness there is only what `#[inflight::test]` wrote.
        let beyond = frames.iter().zip(&mut owners).skip_while(|(frame, _)| !frame.function.contains(HARNESS));
        beyond.filter(|(frame, _)| frame.annotated.is_none()).for_each(|(_, owner)| *owner = Owner::System);
        // nvcc makes a launch the call of a function that has the kernel's name and line, and calls stubs from there.
        if let Some(last) = frames.iter().rposition(|frame| frame.function.contains("__device_stub_")) {
            let kernel = frames.get(last + 1).filter(|frame| is_stub_of(&frames[last], frame));
            owners[..=last + usize::from(kernel.is_some())].fill(Owner::System);
        }
        let shown = frames.iter().zip(&owners).filter(|(_, owner)| Some(*owner) == owners.iter().min());
        let mut shown: Vec<&Frame> = shown.map(|(frame, _)| frame).collect();
        // `#[test]` calls its function from a closure of that name, which no one wrote.
        if let [.., test, outer] = shown[..]
            && outer.function.strip_prefix(&test.function).is_some_and(|rest| rest.starts_with("::{"))
        {
            shown.pop();
        }
        let mut sites: Vec<CallSite> = shown.into_iter().map(|frame| self.site(log, frame)).collect();
        // Recursion, and a closure that is called on the line that defines it.
        sites.dedup_by(|a, b| (&a.file, a.line, &a.address) == (&b.file, b.line, &b.address));
        if sites.is_empty() {
            let address = Some(format!("unknown call {id}"));
            return Rc::new([CallSite { file: log.program.clone().into(), line: 0, column: 0, address }]);
        }
        self.chains.entry((&log.program, frames.as_ptr())).or_insert(sites.into()).clone()
    }

    /// Where a file that the log names is on this machine.
    pub fn file(&self, log: &Log, recorded: &str) -> PathBuf {
        self.sources.local(Path::new(recorded), self.recorded_roots.get(log.program.as_str()).map(PathBuf::as_path))
    }

    fn site(&self, log: &Log, frame: &Frame) -> CallSite {
        if frame.file.is_empty() || frame.line == 0 {
            let module = if frame.module.is_empty() { &log.program } else { &frame.module };
            let function = if frame.function.is_empty() { String::new() } else { format!(" in `{}`", frame.function) };
            return CallSite {
                file: module.into(),
                line: 0,
                column: 0,
                address: Some(format!("{:#x}{function}", frame.offset)),
            };
        }
        let file =
            if frame.annotated.is_some() { self.sources.compiled(&frame.file) } else { self.file(log, &frame.file) };
        // nvcc keeps the lines of the host code that it rewrites, but not its columns.
        let is_rewritten = file.extension().is_some_and(|extension| extension == "cu" || extension == "cuh");
        CallSite { file, line: frame.line, column: if is_rewritten { 0 } else { frame.column }, address: None }
    }
}
