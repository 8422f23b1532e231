//! Finds the CUDA C++ of a program, in string literals and in files, and has it checked.

mod package;
mod scripts;
mod texts;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use inflight_kernels::{
    Compiler, HostCode, KnownLaunch, Launch, Launcher, Memo, Module, Options, Passed, PointerUse, Source,
};
use inflight_report::{Finding, Role};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::package::{HEADERS, Package};
use crate::{
    input::Input,
    program::Forest,
    source::{Piece, Sources, Span, Text, real_path, walk},
    syntax::Name,
};

/// The kind of each argument of a launch, and where it was added.
pub type Arguments = Arc<[(Passed, Option<Span>)]>;

#[derive(Clone)]
pub struct LaunchSite {
    pub module: Arc<Module>,
    pub kernel: Name,
    pub facts: Launch,
    /// `None` unless all of them are known.
    pub passed: Option<Arguments>,
    pub chain: Vec<Span>,
}

impl LaunchSite {
    pub fn is_of_same_kernel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.module, &other.module) && self.kernel == other.kernel
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.facts == other.facts && self.passed == other.passed
    }
}

pub struct Kernels<'a> {
    sources: &'a Sources,
    forest: &'a Forest,
    modules: Memo<Text, Arc<Module>>,
    /// The texts that the Rust code takes kernels from.
    launched: Memo<Text, ()>,
    parameters: Memo<(usize, Name), Option<Arc<[PointerUse]>>>,
    by_name: Memo<(usize, Name), Option<Arc<Module>>>,
    launchers: Memo<(&'a Path, Name), Option<Arc<Launcher>>>,
    /// By folder.
    packages: FxHashMap<&'a Path, Package<'a>>,
    cuda_files: OnceLock<Vec<PathBuf>>,
    /// For files that are in no package.
    loose: OnceLock<Arc<Compiler>>,
}

impl<'a> Kernels<'a> {
    pub fn new(forest: &'a Forest, sources: &'a Sources) -> Self {
        let folders = forest.crates.iter().map(|target| target.package_dir.as_path());
        let packages = folders.map(|folder| (folder, Package::new(folder))).collect();
        let (modules, launched, parameters, by_name, launchers, cuda_files, loose) = Default::default();
        Self { sources, forest, modules, launched, parameters, by_name, launchers, packages, cuda_files, loose }
    }

    /// What the C function `name` does, if the CUDA sources of the crate's package or of its dependencies define it.
    pub fn launcher(&self, name: &str, krate: usize) -> Option<Arc<Launcher>> {
        self.launchers.get((self.package(krate).folder, name.into()), || {
            self.seen_by(krate).iter().find_map(|&krate| self.host_code(krate).launcher(name)).map(Arc::new)
        })
    }

    fn host_code(&self, krate: usize) -> &HostCode {
        let package = self.package(krate);
        package.host.get_or_init(|| {
            let cuda = package.files(&["cu"]).map(|path| self.module(&file_text(path), Some(krate)));
            let host = package.host_files().map(|(path, text)| {
                Arc::new(Module::new(Source::default().file(path, text.into()), self.compiler(krate)))
            });
            HostCode::new(cuda.chain(host).collect())
        })
    }

    fn package(&self, krate: usize) -> &Package<'a> {
        &self.packages[self.forest.crates[krate].package_dir.as_path()]
    }

    /// A crate of each package that a crate's package depends on, nearest first, beginning with itself.
    fn seen_by(&self, krate: usize) -> &[usize] {
        self.package(krate).seen.get_or_init(|| self.dependencies_of(krate))
    }

    fn dependencies_of(&self, krate: usize) -> Vec<usize> {
        let crates = &self.forest.crates;
        let (mut seen, mut next) = (vec![krate], 0);
        while let Some(&user) = seen.get(next) {
            let targets = crates.iter().filter(|target| target.package_dir == crates[user].package_dir);
            for other in targets.flat_map(|target| &target.dependencies).filter_map(|dependency| dependency.index) {
                if seen.iter().all(|&known| crates[known].package_dir != crates[other].package_dir) {
                    seen.push(other);
                }
            }
            next += 1;
        }
        seen
    }

    fn compiler(&self, krate: usize) -> Arc<Compiler> {
        let package = self.package(krate);
        let rust = || {
            let targets = self.forest.trees.iter().zip(&self.forest.crates);
            let own = targets.filter(|(_, target)| target.package_dir == package.folder).flat_map(|(tree, _)| tree);
            let mut files: Vec<_> = own.flat_map(|tree| tree.all()).map(|tree| self.sources.file(tree.id)).collect();
            files.sort_by(|a, b| a.path.cmp(&b.path));
            files.iter().map(|file| file.text.clone()).collect()
        };
        package.compiler(|| self.seen_by(krate).iter().map(|&krate| self.package(krate)).collect(), rust)
    }

    /// The crate whose package is nearest around the place where a text was written.
    fn home_of(&self, text: &Text) -> Option<usize> {
        let path = text.iter().find_map(|piece| match piece {
            Piece::Plain(_) => None,
            Piece::Literal(span) | Piece::Format(span, _) => Some(self.sources.file(span.file).path.clone()),
            Piece::File(path) => Some(path.to_path_buf()),
        });
        let path = real_path(&path?);
        let around = self.packages.values().filter(|package| path.starts_with(package.real_folder()));
        let nearest = around.max_by_key(|package| (package.real_folder(), package.folder))?;
        self.forest.crates.iter().position(|target| target.package_dir == nearest.folder)
    }

    /// A text that lies in no package is compiled as its `user` would.
    fn module(&self, text: &Text, user: Option<usize>) -> Arc<Module> {
        self.modules.get(text.clone(), || {
            let compiler = self
                .home_of(text)
                .or(user)
                .map_or_else(|| self.loose.get().cloned().unwrap_or_default(), |krate| self.compiler(krate));
            Module::new(text.iter().fold(Source::default(), |source, it| self.append(source, it)), compiler).into()
        })
    }

    fn append(&self, source: Source, piece: &Piece) -> Source {
        match piece {
            Piece::Plain(text) => source.text(text),
            Piece::Literal(span) => {
                let file = self.sources.file(span.file);
                source.literal(&file.path, file.text.clone(), span.range())
            }
            Piece::File(path) => match self.sources.load(path) {
                Some(file) => source.file(&file.path, file.text.clone()),
                None => source,
            },
            Piece::Format(span, arguments) => {
                let file = self.sources.file(span.file);
                let value = |name: &str| self.spelled(&arguments.iter().find(|argument| argument.0 == name)?.1);
                source.format(&file.path, file.text.clone(), span.range(), &value)
            }
        }
    }

    /// The value of a string, without its origin.
    pub fn spelled(&self, text: &[Piece]) -> Option<String> {
        Piece::join(text)
            .or_else(|| Some(text.iter().fold(Source::default(), |source, it| self.append(source, it)).into_text()))
    }

    /// The module of a kernel: its own text if that is known, else the package's only file that defines such a kernel.
    pub fn module_with(&self, kernel: &Name, text: Option<&Text>, krate: usize) -> Option<Arc<Module>> {
        let module = |text: &Text| {
            self.launched.get(text.clone(), || ());
            self.module(text, Some(krate))
        };
        text.map(module).or_else(|| {
            self.by_name.get((krate, *kernel), || {
                let files = self
                    .package(krate)
                    .files(&["cu"])
                    .filter(|path| self.sources.load(path).is_some_and(|it| it.contains(kernel)));
                let mut modules =
                    files.map(|path| module(&file_text(path))).filter(|it| it.kernels().contains(&kernel.as_str()));
                modules.next().filter(|_| modules.next().is_none())
            })
        })
    }

    pub fn parameters(&self, module: &Arc<Module>, kernel: &Name) -> Option<Arc<[PointerUse]>> {
        let read = || Some(module.parameters(kernel)?.into_iter().map(|parameter| parameter.access).collect());
        self.parameters.get((Arc::as_ptr(module).addr(), *kernel), read)
    }

    /// The races between the threads of one launch, and the launches whose arguments do not fit. Also how many
    /// kernels were run. What could not be checked is recorded in the sources.
    pub fn findings(&self, input: &Input, launches: &[LaunchSite]) -> (Vec<Finding>, usize) {
        let (strays, mut headers) = self.files_of_workspace(input);
        headers.extend(input.paths.iter().filter(|path| path.is_dir()).flat_map(|path| walk(path, HEADERS)));
        self.loose.get_or_init(|| Compiler::new(Options { headers, ..Options::default() }));
        let mut texts = self.texts(input, strays);
        texts.par_iter().for_each(|text| _ = self.module(text, None).headers());
        texts.extend(self.lone_headers(input, &texts));
        let modules: Vec<_> = texts.iter().map(|text| self.module(text, None)).collect();
        let indices: FxHashMap<_, _> = modules.iter().map(Arc::as_ptr).zip(0..).collect();
        let mut sites: Vec<_> =
            launches.iter().filter(|site| indices.contains_key(&Arc::as_ptr(&site.module))).collect();
        sites.sort_by_cached_key(|site| {
            Vec::from_iter(site.chain.iter().map(|it| self.sources.locate(*it, Role::Related, "")))
        });
        let known = sites.iter().map(|site| KnownLaunch {
            module: indices[&Arc::as_ptr(&site.module)],
            kernel: &site.kernel,
            facts: site.facts.clone(),
        });
        let verdict = inflight_kernels::check(&Vec::from_iter(modules.iter().map(Arc::as_ref)), &Vec::from_iter(known));
        verdict.gaps.iter().for_each(|(place, reason)| self.sources.leave_out(place, reason));
        texts.iter().zip(&modules).for_each(|(text, module)| self.note_refusal(text, module));
        let findings = verdict.races.into_iter().map(|mut race| {
            let chain = race.launch.into_iter().flat_map(|launch| &sites[launch].chain);
            let labels = std::iter::once("launched here").chain(std::iter::repeat("the launch is reached from here"));
            let places = chain.zip(labels).map(|(span, label)| self.sources.locate(*span, Role::Related, label));
            race.finding.locations.extend(places);
            race.finding
        });
        let mut seen = FxHashSet::default();
        let mismatches = sites.iter().filter_map(|site| self.mismatch(site));
        let mismatches = mismatches.filter(|it| seen.insert((it.locations[0].file.clone(), it.locations[0].line)));
        (findings.chain(mismatches).collect(), verdict.kernels)
    }

    /// At how many places the kinds of the arguments cannot all be held against the kernel's parameters.
    pub fn compared_in_part(&self, launches: &[LaunchSite]) -> usize {
        let is_compared = |site: &LaunchSite| {
            let is_known = |passed: &Arguments| passed.iter().all(|it| it.0 != Passed::Unknown);
            site.passed.as_ref().is_some_and(is_known) && site.module.has_plain_parameters(&site.kernel)
        };
        let others = launches.iter().filter(|site| !is_compared(site));
        others.map(|site| site.chain.first()).collect::<FxHashSet<_>>().len()
    }

    fn mismatch(&self, site: &LaunchSite) -> Option<Finding> {
        let (passed, launch) = (site.passed.as_ref()?, *site.chain.first()?);
        let place = |at: Option<usize>, label: &str| {
            self.sources.locate(at.and_then(|at| passed[at].1).unwrap_or(launch), Role::Primary, label)
        };
        site.module.mismatch(&site.kernel, &Vec::from_iter(passed.iter().map(|it| it.0)), &place)
    }

    fn note_refusal(&self, text: &Text, module: &Module) {
        let Some(reason) = module.refusal() else { return };
        match text.iter().rfind(|piece| !matches!(piece, Piece::Plain(_))) {
            Some(Piece::File(path)) => self.sources.refuse(path, reason),
            Some(Piece::Literal(span) | Piece::Format(span, _)) => {
                self.sources.leave_out(&self.sources.locate(*span, Role::Primary, ""), &reason);
            }
            _ => {}
        }
    }
}

fn file_text(path: &Path) -> Text {
    [Piece::File(path.into())].into()
}
