//! The CUDA files of one package, and how they are compiled.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use inflight_kernels::{Compiler, HostCode, Options};

use super::scripts::{Settings, build_scripts};
use crate::source::{real_path, walk};

pub const HEADERS: &[&str] = &["cuh", "h", "hpp", "hh", "hxx", "inl", "inc", "cu"];
const HOST_SOURCES: &[&str] = &["cpp", "cc", "cxx", "c"];
const SCRIPTS: &[&str] = &["txt", "cmake", "mk"];

/// Everything is worked out when first needed.
pub struct Package<'a> {
    pub folder: &'a Path,
    real_folder: OnceLock<PathBuf>,
    survey: OnceLock<Survey>,
    compiler: OnceLock<Arc<Compiler>>,
    pub host: OnceLock<HostCode>,
    pub seen: OnceLock<Vec<usize>>,
}

#[derive(Default)]
struct Survey {
    /// Its C, C++ and CUDA files, and those in the folders beside it that its scripts name.
    files: Vec<PathBuf>,
    settings: Settings,
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
}

impl<'a> Package<'a> {
    pub fn new(folder: &'a Path) -> Self {
        let (real_folder, survey, compiler, host, seen) = Default::default();
        Self { folder, real_folder, survey, compiler, host, seen }
    }

    pub fn real_folder(&self) -> &Path {
        self.real_folder.get_or_init(|| real_path(&self.folder.join(".")))
    }

    fn survey(&self) -> &Survey {
        let is_package = || self.folder.join("Cargo.toml").is_file();
        self.survey.get_or_init(|| if is_package() { Survey::of(&self.folder.join(".")) } else { Survey::default() })
    }

    pub fn files(&self, extensions: &[&str]) -> impl Iterator<Item = &PathBuf> {
        self.survey().files.iter().filter(|path| has_extension(path, extensions))
    }

    /// The C and C++ files that call CUDA.
    pub fn host_files(&self) -> impl Iterator<Item = (&PathBuf, String)> {
        let read = |path| Some((path, String::from_utf8_lossy(&fs::read(path).ok()?).into_owned()));
        self.files(HOST_SOURCES).filter_map(read).filter(|(_, text)| text.contains("cuda") || text.contains("CUstream"))
    }

    /// `seen` gives this package and those that it depends on, whose headers it may use. `rust` gives its Rust files'
    /// text, where NVRTC's options are.
    pub fn compiler<'p>(
        &self,
        seen: impl FnOnce() -> Vec<&'p Package<'p>>,
        rust: impl FnOnce() -> Vec<Arc<str>>,
    ) -> Arc<Compiler> {
        let make = || {
            let (own, mut nvrtc) = (&self.survey().settings, Settings::default());
            for text in rust().iter().filter(|text| text.contains("include_path") || text.contains("\"-I")) {
                nvrtc.read(text, true, &self.folder.join("."));
            }
            Compiler::new(Options {
                defines: own.defines.clone(),
                include_dirs: [&own.folders[..], &nvrtc.folders].concat(),
                headers: seen().into_iter().flat_map(|package| package.files(HEADERS)).cloned().collect(),
                per_thread_stream: own.per_thread_stream,
            })
        };
        self.compiler.get_or_init(make).clone()
    }
}

/// The CUDA of a workspace that no member holds.
#[derive(Default)]
pub struct Strays {
    pub root: PathBuf,
    /// The `.cu` files that belong to no package.
    pub files: Vec<PathBuf>,
    /// The packages that take settings from the workspace, whether it lists them or not. Those that need a GPU to build
    /// are often taken off the list.
    pub packages: Vec<PathBuf>,
}

impl Strays {
    pub fn around(package: &Path) -> Self {
        let manifest = |folder: &Path| fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
        let root =
            package.ancestors().map(|folder| folder.join(".")).find(|folder| manifest(folder).contains("[workspace"));
        let mut folders = Vec::from_iter(root.filter(|root| !manifest(root).contains("[package]")));
        let mut strays = Self { root: folders.first().cloned().unwrap_or_default(), ..Self::default() };
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let (path, name) = (entry.path(), entry.file_name());
                let has = |sign: &str| path.join(sign).exists();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    strays.files.extend(has_extension(&path, &["cu"]).then_some(path));
                } else if name.as_encoded_bytes().starts_with(b".") || name == "target" {
                    continue;
                } else if has("Cargo.toml") {
                    let text = manifest(&path);
                    strays
                        .packages
                        .extend((text.contains("workspace = true") && !text.contains("[workspace")).then_some(path));
                } else if !has("CACHEDIR.TAG") && !has("pyvenv.cfg") {
                    folders.push(path);
                }
            }
        }
        strays.files.sort();
        strays.packages.sort();
        strays
    }
}

impl Survey {
    fn of(folder: &Path) -> Self {
        let sources = [HEADERS, HOST_SOURCES].concat();
        let (mut scripts, mut files): (Vec<_>, Vec<_>) =
            walk(folder, &[&sources, SCRIPTS].concat()).into_iter().partition(|path| has_extension(path, SCRIPTS));
        let mut settings = Settings::default();
        let speaks_of_cuda = |text: &String| ["nvcc", "cuda", "Cuda", "CUDA", ".cu"].iter().any(|it| text.contains(it));
        for text in build_scripts(folder).iter().filter_map(|path| fs::read_to_string(path).ok()).filter(speaks_of_cuda)
        {
            settings.read(&text, true, folder);
        }
        let own = real_path(folder);
        let is_beside = |other: &&PathBuf| {
            let other = real_path(other);
            !other.starts_with(&own) && !own.starts_with(&other)
        };
        for beside in settings.folders.iter().filter(is_beside) {
            // What belongs to another package is that package's to check.
            let is_foreign = |file: &PathBuf| {
                file.ancestors().take_while(|above| !above.ends_with("..")).any(|it| it.join("Cargo.toml").is_file())
            };
            files.extend(
                walk(beside, &sources).into_iter().filter(|file| !has_extension(file, &["cu"]) || !is_foreign(file)),
            );
            scripts.push(beside.join("CMakeLists.txt"));
        }
        files.sort();
        files.dedup();
        scripts.retain(|path| !has_extension(path, &["txt"]) || path.ends_with("CMakeLists.txt"));
        scripts.push(folder.join("Makefile"));
        for path in scripts.iter().filter(|_| !files.is_empty()) {
            if let Some((text, folder)) = fs::read_to_string(path).ok().zip(path.parent()) {
                settings.read(&text, false, folder);
            }
        }
        Self { files, settings }
    }
}
