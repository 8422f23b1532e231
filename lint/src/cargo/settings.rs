//! The few settings of cargo's that we must know, since stable cargo does not tell them.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use cargo_metadata::cargo_platform::{Cfg, Platform};
use toml::{Table, Value};

use crate::files::{absolute, lookup, read_toml};

pub struct CargoSettings {
    /// From `--config`, the last flag first. Each table has the folder that its paths start from.
    flags: Vec<(PathBuf, Table)>,
    /// The nearest first.
    files: Vec<(PathBuf, Table)>,
}

/// Cargo's own folder.
pub fn home() -> Option<PathBuf> {
    env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")))
}

impl CargoSettings {
    /// What cannot be read is left for cargo to report.
    pub fn read(flags: &[String]) -> Result<Self> {
        let here = absolute(Path::new("."))?;
        let table = |flag: &String| flag.parse().ok().or_else(|| read_toml(flag.as_ref()).ok());
        let file = |dir: PathBuf| {
            let table = ["config", "config.toml"].into_iter().find_map(|name| read_toml(&dir.join(name)).ok())?;
            Some((dir.parent()?.to_owned(), table))
        };
        Ok(Self {
            flags: flags.iter().rev().filter_map(table).map(|table| (here.clone(), table)).collect(),
            files: here.ancestors().map(|dir| dir.join(".cargo")).chain(home()).filter_map(file).collect(),
        })
    }

    /// A setting from a flag, the environment or a file, in that order.
    pub fn get(&self, keys: &[&str]) -> Option<Value> {
        self.with_folder(keys).map(|(_, value)| value)
    }

    fn with_folder(&self, keys: &[&str]) -> Option<(PathBuf, Value)> {
        let find = |tables: &[(PathBuf, Table)]| {
            tables.iter().find_map(|(dir, table)| Some((dir.clone(), lookup(table, keys)?.clone())))
        };
        let from_environment = || Some((absolute(Path::new(".")).ok()?, env::var(variable(keys)).ok()?.into()));
        find(&self.flags).or_else(from_environment).or_else(|| find(&self.files))
    }

    /// A setting that names a program, by a path or for the search path.
    pub fn program(&self, keys: &[&str]) -> Option<OsString> {
        let (dir, value) = self.with_folder(keys)?;
        value.as_str().map(|name| if name.contains('/') { dir.join(name).into() } else { name.into() })
    }

    /// The target that cargo builds for if no flag names one.
    pub fn triple(&self) -> Result<String> {
        if let Some(triple) = self.get(&["build", "target"]).and_then(|value| words(&value).into_iter().next()) {
            return Ok(triple);
        }
        let version = super::answer(&["-vV".as_ref()])?;
        let host = version.lines().find_map(|line| line.strip_prefix("host: "));
        host.map(str::to_owned).context("`cargo -vV` names no host")
    }

    /// The command that the user has cargo start programs through.
    pub fn runner(&self, triple: &str) -> Vec<OsString> {
        let found = self.with_folder(&["target", triple, "runner"]).or_else(|| self.conditional_runner(triple));
        let Some((dir, value)) = found else { return Vec::new() };
        let word = |(index, word): (usize, String)| match index {
            0 if word.contains('/') => dir.join(word).into(),
            _ => word.into(),
        };
        words(&value).into_iter().enumerate().map(word).collect()
    }

    /// The runner of a `[target.'cfg(..)']` that holds.
    fn conditional_runner(&self, triple: &str) -> Option<(PathBuf, Value)> {
        self.flags.iter().chain(&self.files).find_map(|(dir, table)| {
            table.get("target")?.as_table()?.iter().find_map(|(condition, settings)| {
                let (runner, platform) = (settings.get("runner")?, condition.parse::<Platform>().ok()?);
                platform.matches(triple, &conditions(triple)).then(|| (dir.clone(), runner.clone()))
            })
        })
    }
}

fn conditions(triple: &str) -> Vec<Cfg> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    let output = rustc.args(["--print", "cfg", "--target", triple]).output().map(|output| output.stdout);
    String::from_utf8_lossy(&output.unwrap_or_default()).lines().filter_map(|line| line.parse().ok()).collect()
}

/// The environment variable for a setting.
pub fn variable(keys: &[&str]) -> String {
    format!("CARGO_{}", keys.join("_").to_uppercase().replace(['-', '.'], "_"))
}

/// Cargo takes a list as an array or as one string.
fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Array(words) => words.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        _ => value.as_str().unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
    }
}
