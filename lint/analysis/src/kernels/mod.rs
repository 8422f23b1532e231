//! Finds the CUDA C++ of a program, in string literals and in files, and has it checked.

mod package;
mod scripts;

use std::{path::Path, sync::Arc};

use inflight_kernels::{Access, Compiler, HostCode, Launch, Launcher, Memo, Module, Source};
use inflight_report::{Finding, Role};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::package::Package;
use crate::{
    Input,
    program::Forest,
    source::{Sources, Span, real_path, walk},
    syntax::Name,
};

/// A literal up to this long, without a kernel in it, is kept by its value.
const MAX_PLAIN: usize = 120;

/// A part of a string whose origin is known.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Plain(Name),
    Literal(Span),
    File(Arc<Path>),
    /// The template of a `format!`, and those of its arguments that are known.
    Format(Span, Vec<(Name, Text)>),
}

type Text = Arc<[Piece]>;

impl Piece {
    pub fn literal(span: Span, value: impl FnOnce() -> String) -> Self {
        let short = (span.range().len() <= MAX_PLAIN).then(value).filter(|text| !text.contains(['{', ';']));
        short.map_or(Self::Literal(span), |text| Self::Plain(text.into()))
    }

    /// The string, if it is short and fully known.
    pub fn join(pieces: &[Self]) -> Option<String> {
        pieces.iter().map(|piece| if let Self::Plain(text) = piece { Some(text.as_str()) } else { None }).collect()
    }
}

#[derive(Clone)]
pub struct LaunchSite {
    pub module: Arc<Module>,
    pub kernel: Name,
    pub facts: Launch,
    pub chain: Vec<Span>,
}

impl LaunchSite {
    pub fn is_of_same_kernel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.module, &other.module) && self.kernel == other.kernel
    }
}

pub fn is_cuda_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh")
}

pub struct Kernels<'a> {
    sources: &'a Sources,
    forest: &'a Forest,
    modules: Memo<Text, Arc<Module>>,
    /// The texts that the Rust code takes kernels from.
    launched: Memo<Text, ()>,
    parameters: Memo<(usize, Name), Option<Arc<[Access]>>>,
    by_name: Memo<(usize, Name), Option<Arc<Module>>>,
    launchers: Memo<(&'a Path, Name), Option<Arc<Launcher>>>,
    /// By folder.
    packages: FxHashMap<&'a Path, Package<'a>>,
    /// For files that are in no package.
    loose: Arc<Compiler>,
}

impl<'a> Kernels<'a> {
    pub fn new(forest: &'a Forest, sources: &'a Sources) -> Self {
        let folders = forest.crates.iter().map(|target| target.package_dir.as_path());
        let packages = folders.map(|folder| (folder, Package::new(folder))).collect();
        let (modules, launched, parameters, by_name, launchers, loose) = Default::default();
        Self { sources, forest, modules, launched, parameters, by_name, launchers, packages, loose }
    }

    /// What the C function `name` does, if the CUDA sources of the crate's package or of its dependencies define it.
    pub fn launcher(&self, name: &str, krate: usize) -> Option<Arc<Launcher>> {
        self.launchers.get((self.package(krate).folder, name.into()), || {
            self.seen_by(krate).into_iter().find_map(|krate| self.host_code(krate).launcher(name)).map(Arc::new)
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
    fn seen_by(&self, krate: usize) -> Vec<usize> {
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
        package.compiler(|| self.seen_by(krate).into_iter().map(|krate| self.package(krate)).collect(), rust)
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
            let compiler = self.home_of(text).or(user).map_or_else(|| self.loose.clone(), |krate| self.compiler(krate));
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
            self.by_name.get((krate, kernel.clone()), || {
                let files = self
                    .package(krate)
                    .files(&["cu"])
                    .filter(|path| self.sources.load(path).is_some_and(|it| it.text.contains(kernel.as_str())));
                let mut modules =
                    files.map(|path| module(&file_text(path))).filter(|it| it.kernels().contains(&kernel.as_str()));
                modules.next().filter(|_| modules.next().is_none())
            })
        })
    }

    pub fn parameters(&self, module: &Arc<Module>, kernel: &Name) -> Option<Arc<[Access]>> {
        let read = || Some(module.parameters(kernel)?.into_iter().map(|parameter| parameter.access).collect());
        self.parameters.get((Arc::as_ptr(module).addr(), kernel.clone()), read)
    }

    /// Every text to check: those that the program was seen to compile, then the others.
    fn texts(&self, input: &Input) -> Vec<Text> {
        let mut texts: Vec<_> = self.launched.entries().into_iter().map(|(text, ())| text).collect();
        let origin = |piece: &Piece| match piece {
            Piece::Format(span, _) => Piece::Literal(*span),
            Piece::File(path) => Piece::File(real_path(path).into()),
            other => other.clone(),
        };
        let mut seen: FxHashSet<_> = texts.iter().flat_map(|text| text.iter().map(origin)).collect();
        let mut files: Vec<_> = input
            .paths
            .iter()
            .flat_map(|path| if path.is_dir() { walk(path, &["cu"]) } else { vec![path.clone()] })
            .collect();
        files.retain(|path| is_cuda_file(path));
        let mut literals = Vec::new();
        for (krate, tree) in
            self.forest.trees.iter().enumerate().filter(|(krate, _)| self.forest.crates[*krate].selected)
        {
            let is_whole = krate < input.crates.len();
            let loose = is_whole.then(|| self.package(krate).files(&["cu"])).into_iter().flatten();
            files.extend(loose.filter(|path| !input.skips_unnamed_kernels || self.is_named(path)).cloned());
            let trees = tree
                .iter()
                .flat_map(|tree| tree.all())
                .filter(|tree| is_whole || self.forest.listed.contains(&tree.id));
            literals.extend(trees.flat_map(|tree| &tree.file.kernels).map(|span| self.standalone(*span)));
        }
        let pieces = literals.into_iter().chain(files.iter().map(|path| Piece::File(path.as_path().into())));
        texts.extend(pieces.filter(|piece| seen.insert(origin(piece))).map(|piece| [piece].into()));
        texts
    }

    fn is_named(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let selected = self.forest.trees.iter().zip(&self.forest.crates).filter(|(_, target)| target.selected);
        let mut trees = selected.flat_map(|(tree, _)| tree.iter().flat_map(|tree| tree.all()));
        let (quoted, in_path) = (format!("\"{name}\""), format!("/{name}\""));
        trees.any(|tree| [&quoted, &in_path].iter().any(|text| self.sources.file(tree.id).text.contains(*text)))
    }

    /// A literal that doubles its braces is a template.
    fn standalone(&self, span: Span) -> Piece {
        let file = self.sources.file(span.file);
        let text = file.text.get(span.range()).unwrap_or_default();
        if text.contains(") {{") || text.contains(")\n{{") {
            Piece::Format(span, Vec::new())
        } else {
            Piece::Literal(span)
        }
    }

    /// The `shared_memory_race` findings.
    pub fn races(&self, input: &Input, launches: &[LaunchSite]) -> Vec<Finding> {
        let mut findings: Vec<_> =
            self.texts(input).par_iter().flat_map_iter(|text| self.races_in(text, launches)).collect();
        // A header's race is found through each file that includes it. The finding that knows a launch is kept.
        findings.sort_by(|a, b| {
            (a.locations.get(..2), b.locations.len(), &a.locations).cmp(&(
                b.locations.get(..2),
                a.locations.len(),
                &b.locations,
            ))
        });
        findings.dedup_by(|a, b| a.locations.get(..2) == b.locations.get(..2));
        findings
    }

    fn races_in(&self, text: &Text, launches: &[LaunchSite]) -> Vec<Finding> {
        let module = self.module(text, None);
        let sites = |kernel: &str| {
            launches
                .iter()
                .filter(|site| Arc::ptr_eq(&site.module, &module) && site.kernel == kernel)
                .collect::<Vec<_>>()
        };
        let races = module.races(&|kernel| sites(kernel).into_iter().map(|site| site.facts.clone()).collect());
        if let Some((reason, [Piece::File(path)])) = module.refusal().zip(Some(&text[..])) {
            self.sources.refuse(path, reason);
        }
        let findings = races.into_iter().map(|mut race| {
            let chain =
                sites(&race.kernel).get(race.launch.unwrap_or(0)).map(|site| site.chain.clone()).unwrap_or_default();
            let labels = std::iter::once("launched here").chain(std::iter::repeat("the launch is reached from here"));
            race.finding.locations.extend(
                chain.into_iter().zip(labels).map(|(span, label)| self.sources.locate(span, Role::Related, label)),
            );
            race.finding
        });
        findings.collect()
    }
}

fn file_text(path: &Path) -> Text {
    [Piece::File(path.into())].into()
}
