//! Finds cargo's own copies of the dependencies that lead to CUDA or MPI. Nothing is fetched.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{read_table, walk};
use crate::api::Library;

#[derive(Default, Deserialize)]
struct LockFile {
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<String>,
    /// Each is a name, with its version where the lock file has several.
    #[serde(default)]
    dependencies: Vec<String>,
}

pub enum Download {
    At(PathBuf),
    Missing,
}

/// The packages of one lock file.
pub struct Downloads {
    packages: Vec<Package>,
    /// The folders of unpacked releases, one for each registry, and those of git repositories.
    registries: Vec<PathBuf>,
    repositories: Vec<PathBuf>,
    leads_to_api: FxHashMap<usize, bool>,
}

impl Downloads {
    pub fn of(lock_file: &Path, cargo_home: &Path) -> Option<Self> {
        let [registries, repositories] = ["registry/src", "git/checkouts"].map(|it| folders_in(&cargo_home.join(it)));
        let packages = toml::from_str::<LockFile>(&fs::read_to_string(lock_file).ok()?).ok()?.package;
        Some(Self { packages, registries, repositories, leads_to_api: FxHashMap::default() })
    }

    /// The package `name`, as the one in `dependent` has it, if it is worth reading.
    pub fn get(&mut self, dependent: &str, name: &str) -> Option<Download> {
        let dependents = self.packages.iter().filter(|package| package.name == dependent);
        let mut entries = dependents.flat_map(|package| &package.dependencies);
        let index = self.find(entries.find(|entry| entry.split(' ').next() == Some(name))?)?;
        let is_download = self.packages[index].source.is_some() && Library::of_package(name).is_none();
        (is_download && self.leads_to_api(index)).then(|| self.copy_of(index).map_or(Download::Missing, Download::At))
    }

    fn find(&self, entry: &str) -> Option<usize> {
        let mut words = entry.split(' ');
        let (name, version) = (words.next()?, words.next());
        // Cargo sorts the packages by name.
        let first = self.packages.partition_point(|package| package.name.as_str() < name);
        let namesakes = self.packages[first..].iter().take_while(|package| package.name == name);
        namesakes.into_iter().position(|it| version.is_none_or(|version| it.version == version)).map(|at| first + at)
    }

    fn leads_to_api(&mut self, index: usize) -> bool {
        if let Some(&known) = self.leads_to_api.get(&index) {
            return known;
        }
        self.leads_to_api.insert(index, false);
        let dependencies: Vec<_> = self.packages[index].dependencies.iter().filter_map(|it| self.find(it)).collect();
        let leads = Library::of_package(&self.packages[index].name).is_some()
            || dependencies.into_iter().any(|dependency| self.leads_to_api(dependency))
            || self.copy_of(index).map_or_else(|| is_named_for_api(&self.packages[index]), |it| links_to_api(&it));
        self.leads_to_api.insert(index, leads);
        leads
    }

    fn copy_of(&self, index: usize) -> Option<PathBuf> {
        let Package { name, version, source, .. } = &self.packages[index];
        let Some((_, commit)) = source.as_ref()?.strip_prefix("git+").and_then(|url| url.rsplit_once('#')) else {
            return self.registries.iter().map(|it| it.join(format!("{name}-{version}"))).find(|it| it.is_dir());
        };
        // A checkout is named by the start of its commit.
        let is_commit = |it: &PathBuf| it.file_name().is_some_and(|it| commit.starts_with(&*it.to_string_lossy()));
        let checkout = self.repositories.iter().flat_map(|repository| folders_in(repository)).find(is_commit)?;
        let is_package = |manifest: &PathBuf| {
            let table = read_table(manifest);
            table.is_some_and(|table| table.get("package").and_then(|it| it.get("name")?.as_str()) == Some(name))
        };
        let mut manifests = walk(&checkout, &["toml"]).into_iter().filter(|file| file.ends_with("Cargo.toml"));
        Some(manifests.find(is_package)?.parent()?.to_owned())
    }
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    folders.sort();
    folders
}

/// Without a copy, the name is all there is to go by.
fn is_named_for_api(package: &Package) -> bool {
    package.source.is_some() && package.name.split(['-', '_']).any(|word| matches!(word, "cuda" | "cudart" | "mpi"))
}

/// Whether a package's build script looks for CUDA or MPI.
fn links_to_api(folder: &Path) -> bool {
    let scripts = ["build.rs", "build/main.rs"].iter().filter_map(|name| fs::read_to_string(folder.join(name)).ok());
    let speaks_of_api = |script: &str| ["cuda", "nvcc", "mpicc"].iter().any(|word| script.contains(word));
    scripts.map(|script| script.to_ascii_lowercase()).any(|script| speaks_of_api(&script))
}
