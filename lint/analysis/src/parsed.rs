//! The files that have been parsed, for the runs of the lint that see the same code again.

use std::{
    collections::HashMap,
    fmt,
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use inflight_kernels::Memo;

use crate::{
    source::{FileId, SourceFile, Sources, walk},
    syntax::{self, File},
};

/// Enough for the deepest code that is accepted, in a debug build. Only the pages that are used cost memory.
pub const STACK_BYTES: usize = 256 << 20;

/// A file, its text, and whether the tables describe it.
type Key = (FileId, Arc<str>, bool);
type Outcome = Result<Arc<File>, String>;

/// Its clones share what it holds. A file whose text has changed is parsed again.
#[derive(Clone, Default)]
pub struct Parsed(Arc<Files>);

#[derive(Default)]
struct Files {
    outcomes: Memo<Key, Arc<OnceLock<Outcome>>>,
    /// Whether a run knows which files it needs.
    is_in_use: AtomicBool,
}

impl Parsed {
    /// Parses the Rust files under `folder` on another thread, until a run begins to ask for its own.
    pub fn read_ahead(&self, folder: PathBuf) {
        let this = self.clone();
        let read = move || {
            let (sources, paths) = (Sources::new(&HashMap::new()), walk(&folder, &["rs"]));
            let early = paths.iter().take_while(|_| !this.0.is_in_use.load(Ordering::Relaxed));
            early.filter_map(|path| sources.load(path)).for_each(|file| _ = this.parse(&file, false));
        };
        _ = thread::Builder::new().stack_size(STACK_BYTES).spawn(read);
    }

    /// What [`syntax::parse`] gives.
    pub(crate) fn get(&self, file: &SourceFile, is_described: bool) -> Outcome {
        self.0.is_in_use.store(true, Ordering::Relaxed);
        self.parse(file, is_described)
    }

    fn parse(&self, file: &SourceFile, is_described: bool) -> Outcome {
        let outcome = self.0.outcomes.get((file.id, file.text.clone(), is_described), Arc::default);
        outcome.get_or_init(|| syntax::parse(file, is_described).map(Arc::new)).clone()
    }
}

impl fmt::Debug for Parsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parsed").finish_non_exhaustive()
    }
}
