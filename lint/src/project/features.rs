//! Cargo's feature resolution, over the packages whose source is at hand. Cargo's own would need the registry.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use cargo_metadata::{Dependency, DependencyKind};
use inflight_report::text::did_you_mean;

use super::{Project, Unit, key};

/// Stands among a package's features once the package itself is in the build.
const BUILT: &str = "";

pub(super) struct Features<'p> {
    project: &'p Project,
    /// For each package, the entries of `[features]` that hold: `name`, `dep:name`, `dep/name` and `dep?/name`.
    enabled: Vec<BTreeSet<String>>,
    /// The packages whose dev-dependencies count.
    tested: BTreeSet<usize>,
}

impl<'p> Features<'p> {
    pub fn resolve(project: &'p Project, units: &[Unit<'_>]) -> Result<Self> {
        let tested = units.iter().filter(|unit| unit.uses_dev_dependencies()).map(|unit| unit.package).collect();
        let mut features = Self { project, enabled: vec![BTreeSet::new(); project.packages.len()], tested };
        features.request(&units.iter().map(|unit| unit.package).collect())?;
        loop {
            let implied: Vec<_> = (0..project.packages.len()).flat_map(|index| features.implied_by(index)).collect();
            if implied.into_iter().filter(|(index, entry)| features.enabled[*index].insert(entry.clone())).count() == 0
            {
                return Ok(features);
            }
        }
    }

    pub fn of(&self, package: usize) -> Vec<String> {
        let declared = self.project.packages[package].features.keys();
        declared.filter(|name| self.enabled[package].contains(*name)).cloned().collect()
    }

    pub fn is_built(&self, package: usize) -> bool {
        self.enabled[package].contains(BUILT)
    }

    /// The dependencies that a package is built with.
    pub fn dependencies(&self, package: usize) -> impl Iterator<Item = &'p Dependency> {
        self.project.packages[package].dependencies.iter().filter(move |dependency| {
            let counts = match dependency.kind {
                DependencyKind::Normal => self.is_built(package),
                DependencyKind::Development => self.tested.contains(&package),
                _ => false,
            };
            counts && (!dependency.optional || self.enabled[package].contains(&format!("dep:{}", key(dependency))))
        })
    }

    /// Enables what the flags ask of the selected packages.
    fn request(&mut self, selected: &BTreeSet<usize>) -> Result<()> {
        let Project { packages, selection, .. } = self.project;
        for &index in selected {
            self.enabled[index].insert(BUILT.into());
            self.enabled[index].extend((!selection.no_default_features).then(|| "default".into()));
            self.enabled[index].extend(packages[index].features.keys().filter(|_| selection.all_features).cloned());
        }
        for (index, name) in &self.project.turned_on {
            self.enabled[*index].insert(name.clone());
        }
        for name in selection.feature_names() {
            let mut is_known = selected.is_empty();
            for &index in selected {
                let package = &packages[index];
                let own = name.strip_prefix(&format!("{}/", package.name)).unwrap_or(name);
                let is_dependency = |wanted: &str| package.dependencies.iter().any(|known| key(known) == wanted);
                if own.split_once('/').map_or(package.features.contains_key(own), |(first, _)| is_dependency(first)) {
                    self.enabled[index].insert(own.to_owned());
                    is_known = true;
                }
            }
            if !is_known {
                let known = selected.iter().flat_map(|&index| packages[index].features.keys().map(String::as_str));
                bail!("no selected package has the feature `{name}`{}", did_you_mean(name, known));
            }
        }
        Ok(())
    }

    /// What follows in one step from a package's entries, for itself and for its dependencies.
    fn implied_by(&self, index: usize) -> Vec<(usize, String)> {
        let (declared, entries) = (&self.project.packages[index].features, &self.enabled[index]);
        let mut own: Vec<String> = entries.iter().filter_map(|entry| declared.get(entry)).flatten().cloned().collect();
        let forwarded = || entries.iter().filter_map(|entry| entry.split_once('/'));
        for (dependency, _) in forwarded().filter(|(dependency, _)| !dependency.ends_with('?')) {
            own.extend([format!("dep:{dependency}"), dependency.to_owned()]);
        }
        let mut implied: Vec<_> = own.into_iter().map(|entry| (index, entry)).collect();
        for dependency in self.dependencies(index) {
            let Some(provider) = self.project.provider(dependency) else { continue };
            let asked = forwarded().filter(|(name, _)| name.trim_end_matches('?') == key(dependency));
            let names = (asked.map(|(_, feature)| feature))
                .chain(dependency.features.iter().map(String::as_str))
                .chain(dependency.uses_default_features.then_some("default"))
                .chain([BUILT]);
            implied.extend(names.map(|name| (provider, name.to_owned())));
        }
        implied
    }
}
