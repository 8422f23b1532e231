//! Which features gate CUDA or MPI code, so that a lint with no feature flag reads that code.
//!
//! A feature may also hide a race: it can add a wait, or replace one path with another. So the lint reads the project with
//! each of a few growing sets of features, and not only with the largest.

use std::collections::BTreeSet;

use anyhow::Result;
use cargo_metadata::{Dependency, DependencyKind};

use super::{
    Project, Purpose, Unit,
    features::Features,
    gated::{self, is_gpu_name},
    key,
};
use crate::files::{lookup, read_toml};

/// A package's place among the project's, and one of its features.
pub(super) type Feature = (usize, String);

/// A feature of this name is the switch for the GPU or for MPI.
const SWITCHES: [&str; 5] = ["cuda", "gpu", "mpi", "nccl", "nvidia"];

/// A feature with one of these words takes GPU code away.
const NEGATIONS: [&str; 8] = ["no", "not", "without", "disable", "cpu", "mock", "stub", "fake"];

/// How many path dependencies deep CUDA or MPI is looked for below an optional one.
const MOST_LEVELS: usize = 6;

impl Project {
    /// The project with each set of features that the lint should read it with, the largest first.
    pub fn configurations(&self, purpose: Purpose) -> Result<Vec<Self>> {
        let flags = &self.selection;
        if flags.all_features || flags.no_default_features || !flags.features.is_empty() {
            return Ok(vec![self.clone()]);
        }
        let (units, mut switched) = (self.candidates(purpose)?, self.clone());
        let features = Features::resolve(self, &units)?;
        switched.turned_on = self.off(&units, &features).filter(|feature| self.is_switch(feature, 0)).collect();
        switched.turned_on.extend(self.required_by(&units, &features));
        let mut whole = switched.clone();
        whole.turned_on.extend(switched.gating_source(&units)?);

        let needs_defaults = switched.turned_on.is_empty() || self.uses_gpu(&features);
        let mut configurations = vec![whole, switched];
        configurations.extend(needs_defaults.then(|| self.clone()).filter(|plain| plain.units(purpose).is_ok()));
        configurations.dedup_by(|a, b| a.turned_on == b.turned_on);
        Ok(configurations)
    }

    /// The names of the features that no flag asked for.
    pub fn features_turned_on(&self) -> Vec<&str> {
        // An optional dependency is a feature too, which the feature that users know turns on.
        let is_implied = |(package, feature): &&Feature| {
            let declared = &self.packages[*package].features;
            declared[feature] == [format!("dep:{feature}")]
                && self.turned_on.iter().any(|(of, other)| of == package && declared[other].contains(feature))
        };
        let named = self.turned_on.iter().filter(|feature| !is_implied(feature));
        named.map(|(_, name)| name.as_str()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The packages that the workspace excludes, and that have such code which no member can call.
    pub fn excluded_gpu_packages(&self) -> Vec<String> {
        let manifest = read_toml(&self.root.join("Cargo.toml")).unwrap_or_default();
        let excluded = lookup(&manifest, &["workspace", "exclude"]).and_then(toml::Value::as_array);
        let is_left_out = |name: &&str| {
            let dir = self.root.join(name);
            let mut dependencies = self.packages.iter().flat_map(|package| &package.dependencies);
            dir.join("Cargo.toml").is_file()
                && dependencies.all(|dependency| dependency.path.as_ref().is_none_or(|path| *path != dir))
                && gated::has_gpu_code(&dir.join("src/main.rs"))
        };
        excluded.into_iter().flatten().filter_map(toml::Value::as_str).filter(is_left_out).map(str::to_owned).collect()
    }

    /// The features of the units' packages that are off and could add code.
    fn off(&self, units: &[Unit<'_>], features: &Features<'_>) -> impl Iterator<Item = Feature> {
        let packages: BTreeSet<usize> = units.iter().map(|unit| unit.package).collect();
        packages.into_iter().flat_map(move |package| {
            let on = features.of(package);
            let adds = move |name: &&String| {
                !on.contains(name) && !name.split(['-', '_']).any(|word| NEGATIONS.contains(&word))
            };
            self.packages[package].features.keys().filter(adds).map(move |name| (package, name.clone()))
        })
    }

    /// Whether a feature itself brings in CUDA or MPI, by its name or by a dependency that it names.
    fn is_switch(&self, (package, name): &Feature, depth: usize) -> bool {
        let (declared, dependencies) = (&self.packages[*package].features, &self.packages[*package].dependencies);
        let brings_gpu = |entry: &String| {
            let (wanted, feature) = entry.split_once('/').unwrap_or((entry.trim_start_matches("dep:"), ""));
            let is_own_feature = declared.get(entry).is_some_and(|entries| *entries != [format!("dep:{entry}")]);
            let mut named = dependencies.iter().filter(|listed| key(listed) == wanted.trim_end_matches('?'));
            !is_own_feature
                && named.any(|dependency| match self.provider(dependency) {
                    _ if dependency.optional && !wanted.ends_with('?') && self.reaches_gpu(dependency, 0) => true,
                    Some(provider) => {
                        is_gpu_name(feature)
                            || depth < self.packages.len() && self.is_switch(&(provider, feature.into()), depth + 1)
                    }
                    None => is_gpu_name(feature) && !is_gpu_name(&dependency.name),
                })
        };
        SWITCHES.contains(&name.as_str()) || declared.get(name).into_iter().flatten().any(brings_gpu)
    }

    fn reaches_gpu(&self, dependency: &Dependency, depth: usize) -> bool {
        let provider = self.provider(dependency).filter(|_| depth < MOST_LEVELS);
        let mut below = provider.into_iter().flat_map(|provider| &self.packages[provider].dependencies);
        is_gpu_name(&dependency.name)
            || dependency.features.iter().any(|feature| is_gpu_name(feature))
            || below
                .any(|next| next.kind == DependencyKind::Normal && !next.optional && self.reaches_gpu(next, depth + 1))
    }

    fn uses_gpu(&self, features: &Features<'_>) -> bool {
        let mut dependencies = (0..self.packages.len()).flat_map(|package| features.dependencies(package));
        dependencies.any(|dependency| self.provider(dependency).is_none() && is_gpu_name(&dependency.name))
    }

    /// The `required-features` of the targets that a flag names, or that have such code.
    fn required_by(&self, units: &[Unit<'_>], features: &Features<'_>) -> BTreeSet<Feature> {
        let mut required = BTreeSet::new();
        for unit in units.iter().filter(|unit| !unit.target.required_features.is_empty()) {
            let names = &unit.target.required_features;
            if self.is_named(unit.target)
                || names.iter().any(|name| is_gpu_name(name))
                || gated::has_gpu_code(unit.target.src_path.as_ref())
            {
                let (declared, on) = (&self.packages[unit.package].features, features.of(unit.package));
                let off = names.iter().filter(|name| declared.contains_key(*name) && !on.contains(name));
                required.extend(off.map(|name| (unit.package, name.clone())));
            }
        }
        required
    }

    /// The other features under whose `cfg` such code stands.
    fn gating_source(&self, units: &[Unit<'_>]) -> Result<BTreeSet<Feature>> {
        let features = Features::resolve(self, units)?;
        let off: Vec<Feature> = self.off(units, &features).collect();
        let mut gating = BTreeSet::new();
        for of_package in off.chunk_by(|a, b| a.0 == b.0) {
            let package = of_package[0].0;
            let roots = units.iter().filter(|unit| unit.package == package).map(|unit| unit.target.src_path.as_ref());
            let names = gated::features(roots, of_package.iter().map(|(_, name)| name.as_str()).collect());
            gating.extend(names.into_iter().map(|name| (package, name.to_owned())));
        }
        Ok(gating)
    }
}
