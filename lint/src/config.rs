//! `[workspace.metadata.inflight]` and `[package.metadata.inflight]`, read from the manifests without cargo.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use inflight_analysis::ApiRow;
use inflight_report::{Level, catalogue::rule_named, text::did_you_mean};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::{
    args::{LevelName, rank_count},
    files::{lookup, read_toml},
    policy::Exclude,
};

const KEYS: [&str; 9] = ["allow", "warn", "deny", "exclude", "baseline", "launcher", "ranks", "strict", "api"];
const API_KEYS: [&str; 5] = ["function", "reads", "writes", "on", "syncs"];

/// The settings that hold in one folder: its workspace's, then its package's.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The later entry wins.
    pub levels: Vec<(LevelName, Level)>,
    pub excludes: Vec<Exclude>,
    pub baseline: Option<PathBuf>,
    pub launcher: Option<String>,
    pub ranks: Vec<u32>,
    pub strict: Option<bool>,
    pub api: Vec<ApiRow>,
    /// Whether any manifest has a table for us.
    is_given: bool,
}

impl Config {
    fn read(dir: &Path) -> Result<Self> {
        let mut sections = Vec::new();
        let names_us = |dir: &Path| fs::read_to_string(dir.join("Cargo.toml")).is_ok_and(|it| it.contains("inflight"));
        if !dir.ancestors().any(names_us) {
            return Ok(Self::default());
        }
        for dir in dir.ancestors() {
            let path = dir.join("Cargo.toml");
            let manifest = match read_toml(&path) {
                Ok(manifest) => manifest,
                Err(error) if fs::read_to_string(&path).is_ok_and(|text| text.contains("metadata.inflight")) => {
                    return Err(error);
                }
                // The commands that need no cargo should not stumble over a manifest that has nothing for them.
                Err(_) => continue,
            };
            let is_workspace = manifest.contains_key("workspace");
            if sections.is_empty() {
                sections.push(("package", dir, manifest.clone()));
            }
            if is_workspace {
                sections.push(("workspace", dir, manifest));
                break;
            }
        }
        let mut config = Self::default();
        for (section, dir, manifest) in sections.iter().rev() {
            let Some(table) = lookup(manifest, &[section, "metadata", "inflight"]) else { continue };
            let place = || format!("in `[{section}.metadata.inflight]` of `{}`", dir.join("Cargo.toml").display());
            config.add(table, dir).with_context(place)?;
        }
        Ok(config)
    }

    fn add(&mut self, table: &Value, dir: &Path) -> Result<()> {
        let table = with_keys(table, &KEYS)?;
        self.is_given = true;
        self.levels.extend(levels(table)?);
        for pattern in field::<Vec<String>>(table, "exclude")?.unwrap_or_default() {
            self.excludes.push(Exclude::new(dir, &pattern)?);
        }
        self.baseline = field::<PathBuf>(table, "baseline")?.map(|file| dir.join(file)).or(self.baseline.take());
        self.launcher = field(table, "launcher")?.or(self.launcher.take());
        self.strict = field(table, "strict")?.or(self.strict);
        if let Some(ranks) = table.get("ranks") {
            let counts = ranks.as_array().map_or(std::slice::from_ref(ranks), Vec::as_slice);
            let count = |count: &Value| rank_count(&count.as_integer().unwrap_or_default().to_string());
            self.ranks = counts.iter().map(count).collect::<Result<_, _>>().map_err(|why| anyhow!("`ranks`: {why}"))?;
        }
        for row in field::<Vec<Value>>(table, "api")?.unwrap_or_default() {
            with_keys(&row, &API_KEYS).context("`api`")?;
            self.api.push(row.try_into().map_err(|error| anyhow!("`api`: {}", error.message()))?);
        }
        Ok(())
    }
}

/// A table has no order, so a rule's own level wins over that of `all`.
fn levels(table: &Table) -> Result<Vec<(LevelName, Level)>> {
    let mut levels: Vec<(LevelName, Level)> = Vec::new();
    for level in [Level::Allow, Level::Warn, Level::Deny] {
        for text in field::<Vec<String>>(table, level.name())?.unwrap_or_default() {
            let name = text.parse()?;
            let is_new = levels.iter().all(|&(known, given)| known != name || given == level);
            ensure!(is_new, "`{text}` is given two levels");
            levels.push((name, level));
        }
    }
    levels.sort_by_key(|&(name, _)| name != LevelName::All);
    Ok(levels)
}

fn with_keys<'t>(value: &'t Value, known: &[&str]) -> Result<&'t Table> {
    let table = value.as_table().with_context(|| format!("expected a table, found {}", value.type_str()))?;
    let Some(key) = table.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(table) };
    if let Ok(rule) = rule_named(key) {
        bail!("`{key}` is a rule and not a key; set its level as in `warn = [\"{rule}\"]`");
    }
    bail!("`{key}` is not a key{}\nthe keys are: {}", did_you_mean(key, known.iter().copied()), known.join(", "))
}

fn field<T: DeserializeOwned>(table: &Table, key: &str) -> Result<Option<T>> {
    let value = table.get(key).cloned().map(Value::try_into).transpose();
    value.map_err(|error| anyhow!("`{key}`: {}", error.message()))
}

/// Reads the settings of each package once.
#[derive(Debug, Default)]
pub struct Configs {
    known: BTreeMap<PathBuf, Config>,
    /// Code outside the first folder that has no settings, such as a dependency's, gets those of the second.
    pub fallback: Option<(PathBuf, PathBuf)>,
}

impl Configs {
    /// The settings for a file or a folder.
    pub fn at(&mut self, path: &Path) -> Result<&Config> {
        let mut dir = self.load(path)?;
        if let Some((root, home)) = self.fallback.clone()
            && !path.starts_with(root)
            && !self.known[&dir].is_given
        {
            dir = self.load(&home)?;
        }
        Ok(&self.known[&dir])
    }

    fn load(&mut self, path: &Path) -> Result<PathBuf> {
        let dir = path.ancestors().find(|dir| dir.join("Cargo.toml").is_file()).unwrap_or(path);
        if !self.known.contains_key(dir) {
            self.known.insert(dir.to_owned(), Config::read(dir)?);
        }
        Ok(dir.to_owned())
    }
}
