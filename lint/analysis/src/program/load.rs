//! Parses the files of each crate, in parallel, by following its `mod` items.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    api::Library,
    crates::Crate,
    input::Input,
    parsed::Parsed,
    source::{FileId, Sources, discover, options::cfg_options, real_path},
    syntax::{File, Item, ItemKind},
};

/// The most modules in one crate. Only `#[path]` attributes that name the same files over and over get near it.
const MAX_MODULES: usize = 50_000;

/// A parsed file, and the files of its `mod name;` and `include!` items.
pub struct Tree {
    pub id: FileId,
    pub file: Arc<File>,
    /// By the address of the item in `file`.
    children: FxHashMap<usize, Tree>,
}

impl Tree {
    pub fn child(&self, item: &Item) -> Option<&Self> {
        self.children.get(&std::ptr::from_ref(item).addr())
    }

    /// This file and all below it.
    pub fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.values().flat_map(Self::all)).collect()
    }
}

/// The crates of one run, each with its files unless the root could not be parsed.
pub struct Forest {
    pub crates: Vec<Crate>,
    pub trees: Vec<Option<Tree>>,
    /// Where the entry points of the crates after those of [`Input::crates`] may lie.
    pub listed: FxHashSet<FileId>,
}

impl Forest {
    pub fn load(input: &Input, sources: &Sources) -> Self {
        let loader = Loader { sources, parsed: &input.parsed };
        let files = discover::rust_files(&input.paths);
        let mut crates = input.crates.clone();
        discover::packages(&files, &mut crates);
        crates[input.crates.len()..].iter_mut().for_each(|target| target.features.clone_from(&input.features));
        for package in input.cargo_home.iter().flat_map(|home| discover::downloads(&mut crates, home)) {
            sources.miss(&package, "this dependency leads to CUDA or MPI, and cargo has no copy; run `cargo fetch`");
        }
        let mut options = FxHashMap::default();
        for target in &mut crates {
            let own = options.entry(target.package_dir.clone()).or_insert_with(|| cfg_options(&target.package_dir));
            target.options.extend_from_slice(own);
        }
        let mut trees = loader.roots(&crates);

        merge_test_builds(&mut crates, &mut trees);

        let unreached: Vec<_> = files.iter().filter(|file| !sources.is_loaded(file)).collect();
        let mut lone = discover::lone_files(&unreached, &crates);
        let mut seen = FxHashSet::default();
        lone.retain(|target| seen.insert(real_path(&target.root)));
        let lone: Vec<_> = lone.into_par_iter().filter_map(|target| Some((loader.root(&target)?, target))).collect();
        let below = lone.iter().flat_map(|(tree, _)| tree.all().into_iter().skip(1));
        let modules: FxHashSet<_> = below.map(|tree| tree.id).collect();
        for (tree, target) in lone.into_iter().filter(|(tree, _)| !modules.contains(&tree.id)) {
            crates.push(target);
            trees.push(Some(tree));
        }
        let listed = files.iter().filter_map(|file| Some(sources.load(file)?.id)).chain(modules).collect();
        Self { crates, trees, listed }
    }
}

/// Keeps only the test build of a target, where that has all the code of the plain one.
fn merge_test_builds(crates: &mut [Crate], trees: &mut [Option<Tree>]) {
    let adds_only = |tree: &Tree| tree.all().iter().all(|tree| !tree.file.shrinks_in_tests);
    let builds =
        crates.iter().zip(&*trees).enumerate().filter(|(_, it)| it.0.test && it.1.as_ref().is_some_and(adds_only));
    let builds: FxHashMap<_, _> = builds.map(|(at, (target, _))| ((&target.root, &target.features), at)).collect();
    let twin = |target: &Crate| builds.get(&(&target.root, &target.features)).copied().filter(|_| !target.test);
    let twins: Vec<_> = crates.iter().map(twin).collect();
    for dependency in crates.iter_mut().flat_map(|target| &mut target.dependencies) {
        dependency.index = dependency.index.map(|index| twins.get(index).copied().flatten().unwrap_or(index));
    }
    trees.iter_mut().zip(twins).filter(|it| it.1.is_some()).for_each(|it| *it.0 = None);
}

struct Loader<'s> {
    sources: &'s Sources,
    parsed: &'s Parsed,
}

/// A file to load, and the folder of the modules that it declares.
type Child = (PathBuf, PathBuf);

impl Loader<'_> {
    /// The builds of one target take turns. Side by side, one thread would wait for each file that the other parses.
    fn roots(&self, crates: &[Crate]) -> Vec<Option<Tree>> {
        let mut order: Vec<_> = (0..crates.len()).collect();
        order.sort_by_key(|&at| &crates[at].root);
        let builds = order.par_chunk_by(|&a, &b| crates[a].root == crates[b].root);
        let mut trees: Vec<_> = builds.flatten_iter().map(|&at| (at, self.root(&crates[at]))).collect();
        trees.sort_by_key(|tree| tree.0);
        trees.into_iter().map(|tree| tree.1).collect()
    }

    fn root(&self, target: &Crate) -> Option<Tree> {
        if !target.selected && Library::of_package(&target.name).is_some() {
            return None;
        }
        self.tree(target, &(target.root.clone(), folder_of(&target.root)), &[], &AtomicUsize::new(0))
    }

    fn tree(&self, target: &Crate, (path, folder): &Child, above: &[FileId], count: &AtomicUsize) -> Option<Tree> {
        let source = self.sources.load(path)?;
        if above.contains(&source.id) || count.fetch_add(1, Ordering::Relaxed) > MAX_MODULES {
            self.sources.refuse(&source.path, "is a module of itself, or of too many others");
            return None;
        }
        let is_library = Library::of_package(&target.name).is_some() && target.root.ends_with("lib.rs");
        let is_described = is_library && !speaks_of_tests(&source.text);
        let file =
            self.parsed.get(&source, is_described).map_err(|reason| self.sources.refuse(&source.path, reason)).ok()?;

        let mut wanted = Vec::new();
        if file.attributes.hold(target) {
            children(target, &file.items, path, &folder_of(path), folder, &mut wanted);
        }
        let above = [above, &[source.id]].concat();
        let load = |(item, child): &(usize, Child)| Some((*item, self.tree(target, child, &above, count)?));
        Some(Tree { id: source.id, children: wanted.par_iter().filter_map(load).collect(), file })
    }
}

fn speaks_of_tests(text: &str) -> bool {
    text.match_indices("test").any(|(at, _)| !text[..at].ends_with(char::is_alphabetic))
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(Path::new("")).to_owned()
}

/// Lists the files that `items` declare. `#[path]` starts from `base`, a plain `mod name;` from `folder`, and
/// `include!` from the folder of the `file` that it stands in.
fn children(target: &Crate, items: &[Item], file: &Path, base: &Path, folder: &Path, found: &mut Vec<(usize, Child)>) {
    for item in items.iter().filter(|item| item.attributes.hold(target)) {
        let given = item.attributes.paths.iter().find(|(cfg, _)| cfg.holds(target)).map(|(_, path)| base.join(path));
        let own_folder = || folder.join(item.name.as_str());
        let child = match (&item.kind, given) {
            (ItemKind::Module(Some(inner)), given) => {
                let folder = given.unwrap_or_else(own_folder);
                children(target, inner, file, &folder, &folder, found);
                continue;
            }
            (ItemKind::Module(None), Some(path)) => (path.clone(), folder_of(&path)),
            (ItemKind::Module(None), None) => {
                let nested = Some(own_folder().join("mod.rs")).filter(|nested| nested.exists());
                (nested.unwrap_or_else(|| folder.join(format!("{}.rs", item.name))), own_folder())
            }
            (ItemKind::Include(path), _) => (folder_of(file).join(path), folder.to_owned()),
            _ => continue,
        };
        found.push((std::ptr::from_ref(item).addr(), child));
    }
}
