//! Works out crates from files and folders where there is no cargo to ask, by reading the manifests around them.

use std::{
    cell::LazyCell,
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use toml::{Table, Value};

use super::{
    downloads::{Download, Downloads},
    read_table, real_path, walk_all,
};
use crate::crates::{Crate, Dependency, Version};

/// The Rust files that `paths` name or hold, and the folders that cannot be read, whose loading records that.
pub fn rust_files(paths: &[PathBuf]) -> Vec<PathBuf> {
    let files = |path: &PathBuf| match path.is_dir() {
        true => walk_all(path, &["rs"]).concat(),
        false if super::is_cuda_file(path) => Vec::new(),
        false => vec![path.clone()],
    };
    paths.par_iter().flat_map_iter(files).collect()
}

/// Adds to `crates` the targets of the packages that hold `files`, and the libraries that those depend on by path.
pub fn packages(files: &[PathBuf], crates: &mut Vec<Crate>) {
    let mut finder = Finder { crates, libraries: FxHashMap::default() };
    let neighbours = files.chunk_by(|a, b| a.parent() == b.parent());
    let mut folders: Vec<_> = neighbours.filter_map(|files| package_of(&files[0])).collect();
    folders.sort();
    folders.dedup();
    let real = LazyCell::new(|| BTreeSet::from_par_iter(files.par_iter().map(|file| real_path(file))));
    // Paths sort by their parts, so those below a folder follow it directly.
    let has_file_in = |folder: &Path| {
        let folder = real_path(folder);
        real.range(folder.clone()..).next().is_some_and(|it| it.starts_with(&folder))
    };
    let listed: FxHashSet<_> = files.iter().map(PathBuf::as_path).collect();
    for folder in folders {
        finder.package(&folder, &|root| listed.contains(root) || has_file_in(root.parent().unwrap_or(&folder)));
    }
}

/// Adds to `crates` the dependencies from registries and from git that lead to CUDA or MPI, where cargo has a copy.
/// Gives the names of those that selected crates use and cargo has not fetched.
pub fn downloads(crates: &mut Vec<Crate>, cargo_home: &Path) -> Vec<String> {
    let mut missing = Vec::new();
    let mut finder = Finder { crates, libraries: FxHashMap::default() };
    let (mut by_lock_file, mut packages) = (FxHashMap::default(), FxHashMap::default());
    for at in 0.. {
        let Some(dependent) = finder.crates.get(at).cloned() else { break };
        let (name, lock_file) = packages.entry(dependent.package_dir.clone()).or_insert_with(|| {
            let manifest = Manifest::read(&dependent.package_dir);
            let name = manifest.as_ref().and_then(|it| it.text("package", "name")).unwrap_or_default().to_owned();
            (name, manifest.map(|manifest| manifest.root().join("Cargo.lock")))
        });
        let (name, Some(lock_file)) = (name.clone(), lock_file.clone()) else { continue };
        let downloads = by_lock_file.entry(lock_file.clone()).or_insert_with(|| Downloads::of(&lock_file, cargo_home));
        for (position, dependency) in dependent.dependencies.iter().enumerate().filter(|it| it.1.index.is_none()) {
            let folder = match downloads.as_mut().and_then(|it| it.get(&name, &dependency.package)) {
                Some(Download::At(folder)) => folder,
                Some(Download::Missing) if dependent.selected => {
                    missing.push(dependency.package.clone());
                    continue;
                }
                _ => continue,
            };
            let first_new = finder.crates.len();
            finder.crates[at].dependencies[position].index = finder.library(&folder);
            // A download is built by its user's lock file, and not by its own.
            for added in &mut finder.crates[first_new..] {
                added.cudarc = dependent.cudarc.or(added.cudarc);
                let name = Manifest::read(&added.package_dir).and_then(|it| Some(it.text("package", "name")?.into()));
                packages.insert(added.package_dir.clone(), (name.unwrap_or_default(), Some(lock_file.clone())));
            }
        }
    }
    missing
}

/// A crate for each file that no target reaches. It has the dependencies of the package around it, if there is one.
pub fn lone_files(files: &[&PathBuf], crates: &[Crate]) -> Vec<Crate> {
    let last_of_package =
        LazyCell::new(|| FxHashMap::from_iter(crates.iter().map(|it| (real_path(&it.package_dir), it))));
    let sibling = |file| last_of_package.get(&real_path(&package_of(file)?)).copied();
    files.iter().map(|file| lone_file(file, sibling(file), crates)).collect()
}

fn lone_file(file: &Path, sibling: Option<&Crate>, crates: &[Crate]) -> Crate {
    let package_dir = file.parent().unwrap_or(Path::new("")).to_owned();
    let mut base = sibling.cloned().unwrap_or(Crate { package_dir, edition: 2021, ..Crate::default() });
    if base.root.ends_with("lib.rs") {
        let index = crates.iter().position(|known| known.root == base.root);
        base.dependencies.push(Dependency { name: base.name.clone(), package: base.name.clone(), index });
    }
    Crate { name: stem(file), root: file.to_owned(), test: true, selected: true, ..base }
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_")
}

/// The folders that hold `path`, nearest first, spelled like `path` as far as it goes.
fn folders_above(path: &Path) -> Vec<PathBuf> {
    let absolute = std::path::absolute(path).unwrap_or_default();
    let spelled = path.ancestors().skip(1).map(Path::to_owned);
    spelled.chain(absolute.ancestors().skip(1).map(Path::to_owned)).collect()
}

fn package_of(file: &Path) -> Option<PathBuf> {
    folders_above(file).into_iter().find(|folder| folder.join("Cargo.toml").is_file())
}

fn parse_version(text: &str) -> Option<Version> {
    let mut parts = text.trim_start_matches(['=', '^', '~', '>', ' ']).split(['.', '-', '+', ',']).map(str::parse);
    Some((parts.next()?.ok()?, parts.next()?.ok()?, parts.next().and_then(Result::ok).unwrap_or(0)))
}

struct Manifest {
    folder: PathBuf,
    table: Table,
    /// The folder and the `[workspace]` table of the root manifest.
    workspace: Option<(PathBuf, Value)>,
}

impl Manifest {
    fn read(folder: &Path) -> Option<Self> {
        let path = folder.join("Cargo.toml");
        let table = read_table(&path).filter(|table| table.contains_key("package"))?;
        let workspace = folders_above(&path).into_iter().find_map(|root| {
            let workspace = read_table(&root.join("Cargo.toml"))?.remove("workspace")?;
            Some((root, workspace))
        });
        Some(Self { folder: folder.to_owned(), table, workspace })
    }

    fn text(&self, section: &str, key: &str) -> Option<&str> {
        self.table.get(section)?.get(key)?.as_str()
    }

    /// The folder of the workspace, which has the lock file.
    fn root(&self) -> &Path {
        let is_own = self.folder.join("Cargo.lock").is_file();
        self.workspace.as_ref().filter(|_| !is_own).map_or(&self.folder, |(root, _)| root)
    }

    fn edition(&self) -> u16 {
        let inherited = || self.workspace.as_ref()?.1.get("package")?.get("edition")?.as_str();
        self.text("package", "edition").or_else(inherited).and_then(|year| year.parse().ok()).unwrap_or(2015)
    }

    /// Each dependency's name, its entry, and the folder that its `path` starts from.
    fn dependencies(&self) -> Vec<(&str, &Value, &Path)> {
        let platforms = self.table.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
        let sections = platforms.filter_map(Value::as_table).chain([&self.table]);
        let tables = sections.flat_map(|section| ["dependencies", "dev-dependencies"].map(|key| section.get(key)));
        let entries = tables.filter_map(|table| table?.as_table()).flatten();
        let resolved = entries.map(|(name, entry)| {
            let inherited = self.workspace.as_ref().filter(|_| entry.get("workspace").is_some());
            let inherited = inherited.and_then(|(root, table)| Some((table.get("dependencies")?.get(name)?, root)));
            let (entry, base) = inherited.unwrap_or((entry, &self.folder));
            (name.as_str(), entry, base.as_path())
        });
        resolved.collect()
    }

    /// The locked version of cudarc. Without a lock file, cargo would take the newest one that the manifest allows.
    fn cudarc(&self) -> Option<Version> {
        let (_, entry, _) =
            self.dependencies().into_iter().find(|(name, entry, _)| package_name(name, entry) == "cudarc")?;
        let requirement = entry.get("version").unwrap_or(entry).as_str().unwrap_or_default();
        let wanted = parse_version(requirement);
        let lock = read_table(&self.root().join("Cargo.lock")).and_then(|mut lock| lock.remove("package"));
        let packages = lock.iter().filter_map(Value::as_array).flatten();
        let locked = packages
            .filter(|package| package.get("name").and_then(Value::as_str) == Some("cudarc"))
            .filter_map(|package| parse_version(package.get("version")?.as_str()?))
            // The lock file of a workspace around a vendored crate does not speak for that crate.
            .filter(|version| requirement.starts_with('>') || wanted.is_none_or(|wanted| wanted.1 == version.1))
            .max_by_key(|version| wanted.is_some_and(|wanted| wanted.1 == version.1));
        locked.or(wanted.map(|it| if requirement.starts_with('=') { it } else { (it.0, it.1, u64::MAX) }))
    }

    fn library_root(&self) -> Option<PathBuf> {
        Some(self.folder.join(self.text("lib", "path").unwrap_or("src/lib.rs"))).filter(|root| root.is_file())
    }

    /// The root files of the binaries, examples, tests and benchmarks.
    fn program_roots(&self) -> Vec<PathBuf> {
        let mut roots = vec![self.folder.join("src/main.rs")];
        for (section, folder) in [("bin", "src/bin"), ("example", "examples"), ("test", "tests"), ("bench", "benches")]
        {
            let listed = self.table.get(section).and_then(Value::as_array).into_iter().flatten();
            roots.extend(listed.filter_map(|target| Some(self.folder.join(target.get("path")?.as_str()?))));
            let entries =
                fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path());
            roots.extend(entries.map(|path| if path.is_dir() { path.join("main.rs") } else { path }));
        }
        roots.retain(|root| root.extension().is_some_and(|extension| extension == "rs") && root.is_file());
        roots.sort();
        roots.dedup();
        roots
    }
}

fn package_name<'a>(name: &'a str, entry: &'a Value) -> &'a str {
    entry.get("package").and_then(Value::as_str).unwrap_or(name)
}

struct Finder<'c> {
    crates: &'c mut Vec<Crate>,
    /// By the package's real folder.
    libraries: FxHashMap<PathBuf, Option<usize>>,
}

impl Finder<'_> {
    /// `is_wanted` tells by its root file whether a program may hold any of the files that are checked.
    fn package(&mut self, folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) {
        let Some(manifest) = Manifest::read(folder) else { return };
        let library = self.library(folder);
        let mut base = Crate { selected: true, test: true, ..self.template(&manifest) };
        if let Some(index) = library {
            let library = &mut self.crates[index];
            (library.selected, library.test) = (true, true);
            let name = library.name.clone();
            base.dependencies.push(Dependency { package: name.clone(), name, index: Some(index) });
        }
        for root in manifest.program_roots().into_iter().filter(|root| is_wanted(root)) {
            self.crates.push(Crate { name: stem(&root), root, ..base.clone() });
        }
    }

    fn library(&mut self, folder: &Path) -> Option<usize> {
        let real = real_path(folder);
        if let Some(&known) = self.libraries.get(&real) {
            return known;
        }
        let found = Manifest::read(folder).and_then(|manifest| Some((manifest.library_root()?, manifest)));
        let index = self.crates.len();
        // Entered before the dependencies are read, since dev-dependencies may lead back here.
        self.libraries.insert(real, found.as_ref().map(|_| index));
        let (root, manifest) = found?;
        let name =
            manifest.text("lib", "name").or(manifest.text("package", "name")).unwrap_or_default().replace('-', "_");
        self.crates.push(Crate { name: name.clone(), ..Crate::default() });
        self.crates[index] = Crate { name, root, ..self.template(&manifest) };
        Some(index)
    }

    /// What all targets of a package share.
    fn template(&mut self, manifest: &Manifest) -> Crate {
        let dependencies = manifest.dependencies().into_iter().map(|(name, entry, base)| {
            let index = entry.get("path").and_then(Value::as_str).and_then(|path| self.library(&base.join(path)));
            let own_name =
                index.filter(|_| entry.get("package").is_none()).map(|index| self.crates[index].name.clone());
            let package = package_name(name, entry).to_owned();
            Dependency { name: own_name.unwrap_or_else(|| name.replace('-', "_")), package, index }
        });
        Crate {
            dependencies: dependencies.collect(),
            package_dir: manifest.folder.clone(),
            edition: manifest.edition(),
            cudarc: manifest.cudarc(),
            ..Crate::default()
        }
    }
}
