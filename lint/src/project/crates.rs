//! The selected targets as the lint wants them described.

use std::collections::BTreeMap;

use anyhow::Result;
use cargo_metadata::{DependencyKind, semver::Version};
use inflight_analysis::{Crate, Dependency};

use super::{Project, Unit, features::Features, folder, key, select::is_library};
use crate::files::read_toml;

impl Unit<'_> {
    pub(super) fn uses_dev_dependencies(&self) -> bool {
        self.test || self.target.is_example()
    }
}

impl Project {
    /// The units, and the libraries that they can call into.
    pub fn crates(&self, units: &[Unit<'_>]) -> Result<Vec<Crate>> {
        let features = Features::resolve(self, units)?;
        let library = |package: usize| {
            let target = self.packages[package].targets.iter().find(|target| is_library(target))?;
            Some(Unit { package, target, test: false }).filter(|_| features.is_built(package))
        };
        let libraries: Vec<Unit<'_>> = (0..self.packages.len()).filter_map(library).collect();
        let describer = Describer {
            project: self,
            features,
            libraries: libraries.iter().enumerate().map(|(index, unit)| (unit.package, (index, *unit))).collect(),
            locked: self.locked_versions("cudarc"),
        };
        let all = libraries.iter().chain(units.iter().filter(|unit| !libraries.contains(unit)));
        Ok(all.map(|unit| describer.describe(unit, units.contains(unit))).collect())
    }

    /// Whether the units are built with a package of this name, directly or through a path dependency.
    pub fn uses(&self, units: &[Unit<'_>], name: &str) -> Result<bool> {
        let features = Features::resolve(self, units)?;
        Ok((0..self.packages.len()).flat_map(|index| features.dependencies(index)).any(|found| found.name == name))
    }

    /// Whether one of the units' packages can be built with a package of this name, given the right feature.
    pub fn offers(&self, units: &[Unit<'_>], name: &str) -> bool {
        let mut dependencies = units.iter().flat_map(|unit| &self.packages[unit.package].dependencies);
        dependencies.any(|dependency| dependency.optional && dependency.name == name)
    }

    fn locked_versions(&self, name: &str) -> Vec<Version> {
        let lock = read_toml(&self.root.join("Cargo.lock")).unwrap_or_default();
        let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
        let named = packages.filter(|package| package.get("name").and_then(toml::Value::as_str) == Some(name));
        named.filter_map(|package| package.get("version")?.as_str()?.parse().ok()).collect()
    }
}

struct Describer<'p> {
    project: &'p Project,
    features: Features<'p>,
    /// By package, with each one's place among the crates.
    libraries: BTreeMap<usize, (usize, Unit<'p>)>,
    locked: Vec<Version>,
}

impl Describer<'_> {
    fn describe(&self, unit: &Unit<'_>, selected: bool) -> Crate {
        let package = &self.project.packages[unit.package];
        Crate {
            name: identifier(&unit.target.name),
            root: unit.target.src_path.clone().into(),
            package_dir: folder(package).to_owned(),
            edition: unit.target.edition.as_str().parse().unwrap_or(2024),
            features: Some(self.features.of(unit.package)),
            options: Vec::new(),
            test: unit.test,
            selected,
            dependencies: self.dependencies(unit),
            cudarc: self.cudarc(unit.package),
        }
    }

    fn dependencies(&self, unit: &Unit<'_>) -> Vec<Dependency> {
        let mut dependencies = Vec::new();
        if let Some((index, library)) = self.libraries.get(&unit.package).filter(|_| !is_library(unit.target)) {
            let (name, package) =
                (identifier(&library.target.name), self.project.packages[unit.package].name.to_string());
            dependencies.push(Dependency { name, package, index: Some(*index) });
        }
        let listed = self.features.dependencies(unit.package);
        for dependency in listed.filter(|listed| listed.kind == DependencyKind::Normal || unit.uses_dev_dependencies())
        {
            let library = self.project.provider(dependency).and_then(|package| self.libraries.get(&package));
            let own_name = library.filter(|_| dependency.rename.is_none()).map(|(_, unit)| unit.target.name.as_str());
            dependencies.push(Dependency {
                name: identifier(own_name.unwrap_or(key(dependency))),
                package: dependency.name.clone(),
                index: library.map(|(index, _)| *index),
            });
        }
        dependencies
    }

    /// The lock file's version, or else the newest that the manifest admits, as far as it tells.
    fn cudarc(&self, package: usize) -> Option<inflight_analysis::Version> {
        let wanted = self.project.packages[package].dependencies.iter().find(|listed| listed.name == "cudarc");
        let locked = self.locked.iter().filter(|version| wanted.is_none_or(|wanted| wanted.req.matches(version))).max();
        if let Some(version) = locked {
            return Some((version.major, version.minor, version.patch));
        }
        let request = &wanted?.req;
        let [bound] = request.comparators.as_slice() else { return None };
        let late = Version::new(bound.major, bound.minor?, 99);
        Some((late.major, late.minor, if request.matches(&late) { late.patch } else { bound.patch? }))
    }
}

fn identifier(name: &str) -> String {
    name.replace('-', "_")
}
