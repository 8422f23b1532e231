//! The features of files and folders that are checked without cargo.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::{Result, bail};
use inflight_analysis::walk;
use inflight_report::text::did_you_mean;
use toml::{Table, Value};

use crate::{args::Selection, files};

/// What the flags turn on in the packages around and below `paths`, which all get the same. `None` stands for all.
pub fn features_of_paths(selection: &Selection, paths: &[PathBuf]) -> Result<Option<Vec<String>>> {
    if selection.all_features || !selection.no_default_features && selection.features.is_empty() {
        return Ok(None);
    }
    let (manifests, mut declared) = (manifests(paths), BTreeMap::<String, Vec<String>>::new());
    for manifest in &manifests {
        let manifest = files::read_toml(manifest)?;
        for (name, entries) in section(&manifest, "features") {
            let entries = entries.as_array().into_iter().flatten().filter_map(Value::as_str);
            declared.entry(name.clone()).or_default().extend(entries.map(String::from));
        }
        for name in optional_dependencies(&manifest) {
            declared.entry(name.clone()).or_default();
        }
    }
    let is_unknown = |name: &&str| !name.contains('/') && *name != "default" && !declared.contains_key(*name);
    if let Some(name) = selection.feature_names().find(is_unknown).filter(|_| !manifests.is_empty()) {
        let hint = did_you_mean(name, declared.keys().map(String::as_str));
        bail!("no package of these paths has the feature `{name}`{hint}");
    }
    let defaults = (!selection.no_default_features).then_some("default");
    let (mut entries, mut enabled) = (selection.feature_names().chain(defaults).collect::<Vec<_>>(), BTreeSet::new());
    while let Some(entry) = entries.pop() {
        // `halo/fast` turns on `halo`, and `fast` in that package.
        for name in entry.split('/').filter(|name| !name.contains([':', '?']) && enabled.insert(*name)) {
            entries.extend(declared.get(name).into_iter().flatten().map(String::as_str));
        }
    }
    Ok(Some(enabled.into_iter().map(String::from).collect()))
}

fn section<'t>(table: &'t Table, key: &str) -> impl Iterator<Item = (&'t String, &'t Value)> + use<'t> {
    table.get(key).and_then(Value::as_table).into_iter().flatten()
}

/// Each is a feature too, on whichever platform it is used.
fn optional_dependencies(manifest: &Table) -> impl Iterator<Item = &String> {
    let platforms = section(manifest, "target").filter_map(|(_, platform)| platform.as_table()).chain([manifest]);
    let listed = platforms.flat_map(|it| section(it, "dependencies").chain(section(it, "build-dependencies")));
    listed.filter(|(_, entry)| entry.get("optional").and_then(Value::as_bool) == Some(true)).map(|(name, _)| name)
}

fn manifests(paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let below = paths.iter().flat_map(|path| walk(path, &["toml"])).filter(|file| file.ends_with("Cargo.toml"));
    let around = |path: &PathBuf| path.ancestors().map(|dir| dir.join("Cargo.toml")).find(|file| file.is_file());
    below.chain(paths.iter().filter_map(around)).collect()
}
