//! How a package's CUDA is compiled, and the headers that its translation units share.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use inflight_report::{Location, Role};

use super::text::Text;
use crate::limits::{MAX_BYTES, Refusal};
use crate::memo::{Memo, lock};
use crate::name::Name;
use crate::source::{Source, Span};

/// What a device compilation for a current GPU defines.
const PREDEFINED: &[&str] =
    &["__CUDACC__", "__CUDA_ARCH__=800", "__CUDACC_VER_MAJOR__=12", "CUDART_VERSION=12080", "__cplusplus=201703L"];

/// Compiler options.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `NAME` or `NAME=VALUE`, as after `-D`.
    pub defines: Vec<String>,
    /// Searched for headers, after the including file's own folder.
    pub include_dirs: Vec<PathBuf>,
    /// Where no folder has a header, it is the nearest of these files whose path ends in its name.
    pub headers: Vec<PathBuf>,
    /// `--default-stream per-thread`.
    pub per_thread_stream: bool,
}

/// One set of [`Options`]. Each header is read once for all the modules that are made with it.
#[derive(Default)]
pub struct Compiler {
    pub(crate) options: Options,
    /// By [`Span::text`].
    sources: Mutex<Vec<Arc<Source>>>,
    defines: OnceLock<Arc<Text>>,
    found: Memo<(PathBuf, Name), Option<Arc<Path>>>,
    headers: Memo<PathBuf, Arc<OnceLock<Header>>>,
}

type Header = Result<Option<Arc<Text>>, Refusal>;

impl Compiler {
    pub fn new(options: Options) -> Arc<Self> {
        Arc::new(Self { options, ..Self::default() })
    }

    pub(crate) fn read(&self, source: Arc<Source>) -> Arc<Text> {
        let id = {
            let mut sources = lock(&self.sources);
            sources.push(source.clone());
            sources.len() as u32 - 1
        };
        Arc::new(Text::new(id, source))
    }

    /// The `#define`s that come before every translation unit.
    pub(crate) fn defines(&self) -> &Arc<Text> {
        self.defines.get_or_init(|| {
            let defines = PREDEFINED.iter().copied().chain(self.options.defines.iter().map(String::as_str));
            self.read(Arc::new(defines.fold(Source::default(), Source::define)))
        })
    }

    /// The header of this name, as a file in `folder` sees it. One that is not found is taken to be the toolkit's.
    pub(crate) fn header(&self, folder: &Path, name: Name) -> Header {
        let Some(path) = self.found.get((folder.to_owned(), name), || self.find(folder, &name).map(Arc::from)) else {
            return Ok(None);
        };
        let read = || {
            if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES as u64) {
                return Err(Refusal::Size);
            }
            let source = |bytes: Vec<u8>| Source::default().file(&path, String::from_utf8_lossy(&bytes).into());
            Ok(std::fs::read(&path).ok().map(|bytes| self.read(Arc::new(source(bytes)))))
        };
        self.headers.get(path.to_path_buf(), Arc::default).get_or_init(read).clone()
    }

    fn find(&self, own_folder: &Path, name: &str) -> Option<PathBuf> {
        let folders = std::iter::once(own_folder).chain(self.options.include_dirs.iter().map(PathBuf::as_path));
        let nearness = |path: &&PathBuf| {
            let shared = path.components().zip(own_folder.components()).take_while(|(a, b)| a == b).count();
            (shared, std::cmp::Reverse(path.components().count()))
        };
        let listed = || {
            let same_end = |path: &&PathBuf| path.as_os_str().as_encoded_bytes().ends_with(name.as_bytes());
            let fitting = self.options.headers.iter().filter(same_end).filter(|path| path.ends_with(name));
            fitting.rev().max_by_key(nearness).cloned()
        };
        folders.map(|folder| folder.join(name)).find(|path| path.is_file()).or_else(listed).map(|path| tidy(&path))
    }

    /// Tests the source text of a span.
    pub(crate) fn text_is(&self, span: Span, test: impl FnOnce(&str) -> bool) -> bool {
        let source = lock(&self.sources).get(span.text as usize).cloned();
        source.is_some_and(|source| source.text.get(span.start as usize..span.end as usize).is_some_and(test))
    }

    pub(crate) fn locate(&self, span: Span, role: Role, label: String) -> Option<Location> {
        let source = lock(&self.sources).get(span.text as usize)?.clone();
        source.locate(span, role, label)
    }
}

/// Removes `.` and `..`, which would make one header look like two.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            std::path::Component::CurDir => {}
            std::path::Component::ParentDir if tidy.file_name().is_some() && !tidy.is_symlink() => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}
