//! The files that the lint reads, and places in them.

pub mod discover;
mod downloads;
pub mod options;
pub mod scan;
mod text;

use std::{
    collections::HashMap,
    fs,
    path::{Component, Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError},
};

use inflight_report::{Location, Role, Unmodelled};
use rustc_hash::FxHashMap;

pub use self::text::{Piece, Text};

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file has the same one in all runs of a process, so that they can share what is parsed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileId(u32);

impl FileId {
    fn of(real_path: &Path) -> Self {
        static IDS: LazyLock<Mutex<FxHashMap<PathBuf, FileId>>> = LazyLock::new(Mutex::default);
        let mut ids = IDS.lock().unwrap_or_else(PoisonError::into_inner);
        let next = Self(ids.len() as u32 + 1);
        *ids.entry(real_path.to_owned()).or_insert(next)
    }
}

/// Bytes of a file as it is on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this span to the end of `last`. In a macro's expansion the two may lie apart.
    pub fn to(self, last: Self) -> Self {
        if self.file == last.file && self.start <= last.start { Self { end: last.end, ..self } } else { last }
    }

    pub fn contains(self, inner: Self) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
    }

    /// The last byte alone, such as a block's closing brace.
    pub fn last_byte(self) -> Self {
        Self { start: self.end.saturating_sub(1), ..self }
    }
}

#[derive(Default)]
pub struct SourceFile {
    pub id: FileId,
    pub path: PathBuf,
    pub text: Arc<str>,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub fn line_count(&self) -> usize {
        let bytes = self.text.as_bytes();
        memchr::memchr_iter(b'\n', bytes).count() + usize::from(bytes.last().is_some_and(|last| *last != b'\n'))
    }

    pub fn contains(&self, word: &str) -> bool {
        holds(&self.text, word)
    }

    /// The line and the column, both from 1, of a byte offset. Columns count characters, and a BOM is none.
    pub fn position(&self, offset: u32) -> (u32, u32) {
        let starts = self
            .line_starts
            .get_or_init(|| std::iter::once(0).chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        let line = starts.partition_point(|&start| start <= offset as usize);
        let before = self.text.get(starts[line - 1]..offset as usize).unwrap_or_default();
        (line as u32, before.trim_start_matches('\u{feff}').chars().count() as u32 + 1)
    }
}

/// Reads each file once, from any thread, and remembers which ones had to be left out.
pub struct Sources {
    store: Mutex<Store>,
    /// Text that stands in for what is on disk, by real path.
    overlay: FxHashMap<PathBuf, String>,
}

#[derive(Default)]
struct Store {
    files: FxHashMap<FileId, Arc<SourceFile>>,
    /// By each file's real path, and by the other paths that it was asked for under.
    by_path: FxHashMap<PathBuf, FileId>,
    unmodelled: Unmodelled,
}

impl Sources {
    pub fn new(overlay: &HashMap<PathBuf, String>) -> Self {
        let overlay = overlay.iter().map(|(path, text)| (real_path(path), text.clone())).collect();
        Self { store: Mutex::default(), overlay }
    }

    /// The file at `path`. If it cannot be read, that is recorded.
    pub fn load(&self, path: &Path) -> Option<Arc<SourceFile>> {
        let known = self.store().by_path.get(path).copied();
        let id = known.or_else(|| self.load_real(path, real_path(path)))?;
        self.store().by_path.extend(known.is_none().then(|| (path.to_owned(), id)));
        Some(self.file(id))
    }

    fn load_real(&self, path: &Path, real: PathBuf) -> Option<FileId> {
        if let Some(&known) = self.store().by_path.get(&real) {
            return Some(known);
        }
        let path = tidy(path, &real);
        let text = self.overlay.get(&real).cloned().map_or_else(|| read(&real), Ok);
        let text = text.map_err(|reason| self.refuse(&path, reason)).ok()?;
        let store = &mut *self.store();
        Some(*store.by_path.entry(real).or_insert_with_key(|real| {
            let id = FileId::of(real);
            store.files.insert(id, Arc::new(SourceFile { id, path, text: text.into(), line_starts: OnceLock::new() }));
            id
        }))
    }

    pub fn is_loaded(&self, path: &Path) -> bool {
        let is_known = |path: &Path| self.store().by_path.contains_key(path);
        is_known(path) || is_known(&real_path(path))
    }

    /// The default span lies in an empty one.
    pub fn file(&self, id: FileId) -> Arc<SourceFile> {
        self.store().files.get(&id).cloned().unwrap_or_default()
    }

    /// Whether the text at `span` holds `word`.
    pub fn contains(&self, span: Span, word: &str) -> bool {
        self.file(span.file).text.get(span.range()).is_some_and(|text| holds(text, word))
    }

    pub fn files(&self) -> Vec<Arc<SourceFile>> {
        self.store().files.values().cloned().collect()
    }

    /// Records that a file is not checked.
    pub fn refuse(&self, path: &Path, reason: impl Into<String>) {
        self.store().unmodelled.add_unchecked(path, reason);
    }

    /// Records a place that was not understood. The code around it is checked.
    pub fn leave_out(&self, place: &Location, reason: &str) {
        self.store().unmodelled.add_at(place, reason);
    }

    /// Records a package whose source is not at hand.
    pub fn miss(&self, package: &str, reason: &str) {
        self.store().unmodelled.add(package, reason);
    }

    pub fn unmodelled(&self) -> Unmodelled {
        self.store().unmodelled.clone()
    }

    pub fn locate(&self, span: Span, role: Role, label: impl Into<String>) -> Location {
        let file = self.file(span.file);
        let (line, column) = file.position(span.start);
        let end = Some(file.position(span.end));
        Location { file: file.path.clone(), line, column, end, label: label.into(), role }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn holds(text: &str, word: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some()
}

fn read(path: &Path) -> Result<String, String> {
    let metadata = fs::metadata(path).map_err(|error| format!("cannot be read: {error}"))?;
    if let Some(Err(error)) = metadata.is_dir().then(|| fs::read_dir(path)) {
        return Err(format!("cannot be read: {error}"));
    }
    if !metadata.is_file() {
        return Err("is not a regular file".into());
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(format!("is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    let bytes = fs::read(path).map_err(|error| format!("cannot be read: {error}"))?;
    String::from_utf8(bytes).map_err(|error| format!("is not UTF-8 at byte {}", error.utf8_error().valid_up_to()))
}

/// A manifest or a lock file, if it is there and parses.
pub fn read_table(path: &Path) -> Option<toml::Table> {
    path.is_file().then(|| fs::read_to_string(path).ok()?.parse().ok())?
}

/// The path with links resolved, by which two spellings of one file are told to be the same.
pub fn real_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

pub fn is_cuda_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh")
}

/// Removes `.` and `..` from a path, unless a link makes that another file.
fn tidy(path: &Path, real: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    if tidy == path || real_path(&tidy) == real { tidy } else { path.to_owned() }
}

/// The files under `root` with one of the extensions, sorted. Hidden folders and cargo's build folders are left out.
pub fn walk(root: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let [found, _] = walk_all(root, extensions);
    found
}

/// The same, and the folders that cannot be read.
pub fn walk_all(root: &Path, extensions: &[&str]) -> [Vec<PathBuf>; 2] {
    let (mut found, mut unreadable, mut folders) = (Vec::new(), Vec::new(), vec![root.to_owned()]);
    let mut visited = rustc_hash::FxHashSet::default();
    while let Some(folder) = folders.pop() {
        if !visited.insert(real_path(&folder)) {
            continue;
        }
        let Ok(entries) = fs::read_dir(&folder) else {
            unreadable.push(folder);
            continue;
        };
        let mut entries: Vec<_> = entries.flatten().collect();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            if !entry.file_type().is_ok_and(|kind| kind.is_file()) && path.is_dir() {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let is_build =
                    path.join("CACHEDIR.TAG").exists() || name == "target" && folder.join("Cargo.toml").exists();
                if !name.starts_with('.') && !is_build {
                    folders.push(path);
                }
            } else if path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted)) {
                found.push(path);
            }
        }
    }
    found.sort();
    [found, unreadable]
}
