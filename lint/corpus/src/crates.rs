//! The pinned crates, fetched through cargo and unpacked under `target/corpus`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use inflight_analysis::{Input, Output};

const LIST: &str = include_str!("../crates.txt");

#[derive(Clone)]
pub struct Crate {
    pub name: &'static str,
    pub folder: PathBuf,
    /// The folder, or a file in it, that the lint is asked to check.
    pub checked: PathBuf,
    /// `None` for all.
    pub features: Option<Vec<String>>,
}

impl Crate {
    /// A file's path from the crate's name on.
    pub fn label(&self, file: &Path) -> String {
        Path::new(self.name).join(file.strip_prefix(&self.folder).unwrap_or(file)).display().to_string()
    }

    /// Lints it, with one file's text replaced if one is given.
    pub fn lint(&self, edited: Option<(PathBuf, String)>) -> Output {
        let overlay = edited.into_iter().collect();
        inflight_analysis::check(&Input {
            paths: vec![self.checked.clone()],
            features: self.features.clone(),
            overlay,
            cargo_home: cargo_home().ok(),
            ..Input::default()
        })
    }
}

/// This package's folder, where the results are kept.
pub fn home() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn workspace() -> &'static Path {
    home().ancestors().nth(2).expect("the package lies two levels down")
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

fn cargo_home() -> Result<PathBuf> {
    let given = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    given.or_else(|| Some(std::env::home_dir()?.join(".cargo"))).context("there is no CARGO_HOME")
}

/// The crates of these names, or all.
pub fn select(names: &[&str]) -> Result<Vec<Crate>> {
    let crates = fetch_all(LIST, |name| names.is_empty() || names.contains(&name))?;
    ensure!(crates.len() >= names.len(), "not all of {names:?} are in crates.txt");
    Ok(crates)
}

pub fn first_group() -> Result<Vec<Crate>> {
    fetch_all(LIST.split("\n\n").next().unwrap_or(LIST), |_| true)
}

fn fetch_all(list: &'static str, wanted: impl Fn(&str) -> bool) -> Result<Vec<Crate>> {
    let pins = list.lines().filter_map(|line| line.split_once('@')).filter(|(name, _)| wanted(name));
    let fetch_one = |(name, rest): (_, &str)| {
        let (version, features) = rest.split_once(' ').map_or((rest, None), |(version, list)| (version, Some(list)));
        let folder = fetch(name, version).with_context(|| format!("cannot fetch {name} {version}"))?;
        Ok(Crate {
            name,
            checked: folder.clone(),
            folder,
            features: features.map(|list| list.split(',').map(str::to_owned).collect()),
        })
    };
    pins.map(fetch_one).collect()
}

fn fetch(name: &str, version: &str) -> Result<PathBuf> {
    let (root, release) = (workspace().join("target/corpus"), format!("{name}-{version}"));
    let folder = root.join(&release);
    if folder.is_dir() {
        return Ok(folder);
    }
    // Outside any workspace, `cargo info` downloads the release into cargo's cache.
    let mut info = cargo();
    info.args(["info", "--quiet", &format!("{name}@{version}")])
        .current_dir(std::env::temp_dir())
        .stdout(Stdio::null());
    ensure!(info.status()?.success(), "`cargo info` failed");
    let caches = fs::read_dir(cargo_home()?.join("registry/cache"))?;
    let mut archives = caches.flatten().map(|cache| cache.path().join(format!("{release}.crate")));
    let archive = archives.find(|archive| archive.is_file()).context("it is not in cargo's cache")?;
    fs::create_dir_all(&root)?;
    let staging = tempfile::tempdir_in(&root)?;
    ensure!(Command::new("tar").arg("-xzf").arg(archive).current_dir(&staging).status()?.success(), "`tar` failed");
    fs::rename(staging.path().join(release), &folder)?;
    Ok(folder)
}

/// The files under a folder, sorted.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if kind.is_dir() { found.extend(files(&path)?) } else { found.push(path) }
    }
    found.sort();
    Ok(found)
}

pub fn files_of_kind(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let is_of_kind =
        |file: &PathBuf| file.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted));
    Ok(files(folder)?.into_iter().filter(is_of_kind).collect())
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    for file in files(from)? {
        let target = to.join(file.strip_prefix(from)?);
        fs::create_dir_all(target.parent().unwrap_or(to))?;
        fs::copy(file, target)?;
    }
    Ok(())
}
