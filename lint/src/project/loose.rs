//! The features of files and folders that are checked without cargo.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::{Result, bail};
use inflight_report::text::did_you_mean;
use toml::Value;
use walkdir::{DirEntry, WalkDir};

use crate::{args::Selection, files};

/// What the flags turn on in the packages around and below `paths`, which all get the same. `None` stands for all.
pub fn features_of_paths(selection: &Selection, paths: &[PathBuf]) -> Result<Option<Vec<String>>> {
    if selection.all_features || !selection.no_default_features && selection.features.is_empty() {
        return Ok(None);
    }
    let (manifests, mut declared) = (manifests(paths), BTreeMap::<String, Vec<String>>::new());
    for manifest in &manifests {
        let manifest = files::read_toml(manifest)?;
        let table = |key| manifest.get(key).and_then(Value::as_table).into_iter().flatten();
        for (name, entries) in table("features") {
            let entries = entries.as_array().into_iter().flatten().filter_map(Value::as_str);
            declared.entry(name.clone()).or_default().extend(entries.map(String::from));
        }
        for (name, _) in table("dependencies").filter(|(_, dependency)| dependency.get("optional").is_some()) {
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

fn manifests(paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let is_source = |entry: &DirEntry| {
        entry.depth() == 0 || entry.file_name() != "target" && !entry.file_name().to_string_lossy().starts_with('.')
    };
    let below = paths.iter().flat_map(|path| WalkDir::new(path).into_iter().filter_entry(is_source).flatten());
    let around = |path: &PathBuf| path.ancestors().map(|dir| dir.join("Cargo.toml")).find(|file| file.is_file());
    let below = below.filter(|entry| entry.file_name() == "Cargo.toml").map(DirEntry::into_path);
    below.chain(paths.iter().filter_map(around)).collect()
}
