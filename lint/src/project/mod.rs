//! The cargo workspace, as far as it can be known with no build, no lock file and no network.

mod crates;
mod doctests;
mod features;
mod gated;
mod gates;
mod loose;
mod select;
mod threads;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use cargo_metadata::{Dependency, Metadata, Package, Target};
use inflight_report::render;
use rayon::prelude::*;

pub use self::{
    loose::features_of_paths,
    select::{Purpose, Unit},
};
use crate::{
    args::{Selection, Targets},
    cargo, files,
};

/// The lint has tables for these, and does not follow them even where they are path dependencies.
const MODELLED: [&str; 4] = ["cudarc", "mpi", "mpi-sys", "inflight"];

#[derive(Clone, Debug)]
pub struct Project {
    pub root: PathBuf,
    pub target_dir: PathBuf,
    /// The folder of the manifest that the command was given or started in.
    here: PathBuf,
    /// The workspace's members, then the other packages that they depend on by path.
    pub packages: Vec<Package>,
    members: usize,
    /// What cargo would select without flags.
    default_members: Vec<usize>,
    selection: Selection,
    /// The features that are on although no flag asks for them.
    turned_on: BTreeSet<gates::Feature>,
}

impl Project {
    pub fn load(selection: &Selection) -> Result<Self> {
        let manifest = manifest(selection)?.context(
            "there is no `Cargo.toml` in this folder or above it; `check PATH` and `exec` work without a cargo project",
        )?;
        let Metadata { workspace_root, target_directory, packages, workspace_default_members: defaults, .. } =
            cargo::metadata(&manifest)?;
        let is_default = |&index: &usize| defaults.is_missing() || defaults.contains(&packages[index].id);
        let mut project = Self {
            root: workspace_root.into(),
            target_dir: target_directory.into(),
            here: manifest.parent().map(Path::to_owned).unwrap_or_default(),
            members: packages.len(),
            default_members: (0..packages.len()).filter(is_default).collect(),
            packages,
            selection: selection.clone(),
            turned_on: BTreeSet::new(),
        };
        project.add_path_dependencies();
        Ok(project)
    }

    /// One that cargo cannot read stays unknown code, about which the lint is silent.
    fn add_path_dependencies(&mut self) {
        let mut tried = BTreeSet::new();
        loop {
            let dependencies = self.packages.iter().flat_map(|package| &package.dependencies);
            let missing = dependencies.filter(|wanted| is_followed(wanted) && self.provider(wanted).is_none());
            let dirs: Vec<_> =
                missing.filter_map(|it| it.path.clone()).filter(|dir| tried.insert(dir.clone())).collect();
            if dirs.is_empty() {
                return;
            }
            self.packages.par_extend(dirs.par_iter().flat_map_iter(|dir| {
                let found = cargo::metadata(dir.join("Cargo.toml").as_ref());
                found.into_iter().flat_map(|found| found.packages).filter(move |package| folder(package) == dir)
            }));
        }
    }

    /// The package whose source stands behind a dependency.
    fn provider(&self, dependency: &Dependency) -> Option<usize> {
        let dir = dependency.path.as_ref().filter(|_| is_followed(dependency))?;
        self.packages.iter().position(|package| folder(package) == dir)
    }

    /// The folder whose settings hold for these units: their package's, or the workspace's if they have several.
    pub fn home(&self, units: &[Unit<'_>]) -> &Path {
        let only = units.first().filter(|first| units.iter().all(|unit| unit.package == first.package));
        only.map_or(&self.root, |unit| folder(&self.packages[unit.package]))
    }

    /// The flags by which `cargo run` selects one program.
    pub fn selection_of(&self, program: &Unit<'_>) -> Selection {
        let (package, name) = (&self.packages[program.package], vec![program.target.name.clone()]);
        let targets = match program.target.is_example() {
            true => Targets { example: name, ..Targets::default() },
            false => Targets { bin: name, ..Targets::default() },
        };
        let package = if self.default_members == [program.package] { vec![] } else { vec![package.id.to_string()] };
        Selection { package, workspace: false, exclude: Vec::new(), targets, ..self.selection.clone() }
    }

    /// The packages outside the workspace whose source is the user's.
    pub fn outsiders(&self) -> &[Package] {
        &self.packages[self.members..]
    }

    /// The target that a file most likely belongs to, for an editor.
    pub fn target_of(&self, file: &Path) -> Option<render::Target> {
        let shared = |path: &Path| path.iter().zip(file).take_while(|(a, b)| a == b).count();
        let targets = self.packages.iter().flat_map(|package| package.targets.iter().map(move |one| (package, one)));
        let closeness = |(package, target): &(&Package, &Target)| {
            (file.starts_with(folder(package)), shared(target.src_path.as_ref()))
        };
        let (package, target) = targets.rev().max_by_key(closeness)?;
        Some(render::Target {
            package_id: package.id.to_string(),
            manifest_path: package.manifest_path.to_string(),
            target: serde_json::to_value(target).ok()?,
        })
    }
}

/// The manifest that cargo would use.
pub fn manifest(selection: &Selection) -> Result<Option<PathBuf>> {
    if let Some(path) = &selection.manifest_path {
        // The compiler records real paths, and the lint's must be the same for the two to be joined.
        let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let path = files::absolute(path)?;
        return Ok(Some(real(&path).filter(|_| cfg!(unix)).unwrap_or(path)));
    }
    let here = files::absolute(Path::new("."))?;
    Ok(here.ancestors().map(|dir| dir.join("Cargo.toml")).find(|path| path.is_file()))
}

fn folder(package: &Package) -> &Path {
    package.manifest_path.as_std_path().parent().unwrap_or(Path::new(""))
}

fn is_followed(dependency: &Dependency) -> bool {
    !MODELLED.contains(&dependency.name.as_str())
}

/// The name of a dependency in the manifest that lists it.
fn key(dependency: &Dependency) -> &str {
    dependency.rename.as_deref().unwrap_or(&dependency.name)
}
