//! Asks `cargo check` whether a trial edit compiles.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, Package, diagnostic::DiagnosticLevel};
use inflight_analysis::{Crate, Input, Referee};

use super::shadow::Shadow;
use crate::{args::Check, cargo, shell::Shell};

pub struct Compiler<'a> {
    input: &'a Input,
    flags: &'a Check,
    shell: Shell,
    shadow: Option<Shadow>,
    /// By their manifests. An error says why the package cannot be checked.
    packages: BTreeMap<PathBuf, Result<Plan, String>>,
    /// The files that have other text in the shadow.
    edited: BTreeMap<PathBuf, String>,
    /// The files whose edits the compiler has not seen, each with the cause.
    pub unverified: BTreeMap<PathBuf, String>,
}

/// How a package is checked, and what builds without any edit.
struct Plan {
    workspace: PathBuf,
    /// Cargo's arguments, for each set of features that was linted.
    calls: Vec<Vec<OsString>>,
    before: Build,
}

#[derive(Default)]
struct Build {
    /// The package's targets that compiled, each with its features and whether it was built as a test.
    targets: BTreeSet<(PathBuf, Vec<String>, bool)>,
    /// The files that those were made of, with links resolved.
    sources: BTreeSet<PathBuf>,
    first_error: Option<String>,
}

impl Referee for Compiler<'_> {
    fn allows_a_trial(&mut self) -> bool {
        true
    }

    /// An edit that cannot be checked passes, and is remembered as unverified.
    fn compiles(&mut self, texts: &BTreeMap<PathBuf, String>) -> bool {
        let is_new = |(file, text): &(&PathBuf, &String)| self.edited.get(*file) != Some(*text);
        let new: Vec<_> = texts.iter().filter(is_new).map(|(file, _)| file).collect();
        let (mut passes, mut builds) = (true, BTreeMap::new());
        for file in new {
            match self.verdict(file, texts, &mut builds) {
                Ok(compiles) => passes &= compiles,
                Err(cause) => drop(self.unverified.insert(file.clone(), format!("{cause:#}"))),
            }
        }
        if !passes {
            // So that the same text is not taken for one that has passed.
            self.edited.values_mut().for_each(String::clear);
        }
        passes
    }
}

impl<'a> Compiler<'a> {
    pub fn new(input: &'a Input, flags: &'a Check, shell: Shell) -> Self {
        let (packages, edited, unverified) = Default::default();
        Self { input, flags, shell, shadow: None, packages, edited, unverified }
    }

    /// Whether all of a file's package that compiled before still does. `builds` has those of this trial so far.
    fn verdict(
        &mut self,
        file: &Path,
        texts: &BTreeMap<PathBuf, String>,
        builds: &mut BTreeMap<PathBuf, Build>,
    ) -> Result<bool> {
        let manifest = self.manifest_of(file).context("it belongs to no cargo package")?;
        // A build script may treat links unlike files, so the build without edits is repeated when the links change.
        let is_linked = self.shadow.as_ref().is_none_or(|shadow| !shadow.has_own_folder_for(file));
        if self.packages.get(&manifest).is_none_or(|plan| plan.is_ok() && is_linked) {
            let plan = self.plan(&manifest, file).map_err(|error| format!("{error:#}"));
            self.packages.insert(manifest.clone(), plan);
        }
        let plan = self.packages[&manifest].as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))?;
        let (real, shadow) = (file.canonicalize()?, self.shadow.as_ref().context("there is no copy to build")?);
        if !plan.before.sources.contains(&real) && !plan.before.sources.contains(&shadow.path_of(file)) {
            anyhow::bail!("{}", plan.before.first_error.as_deref().unwrap_or("cargo does not compile this file"));
        }
        put(shadow, &mut self.edited, texts).context("cannot write the copy to build")?;
        let after = match builds.entry(manifest.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(build(shadow, &manifest, &plan.workspace, &plan.calls)?),
        };
        let compiles = after.targets.is_superset(&plan.before.targets);
        ensure!(!compiles || after.sources.contains(&shadow.path_of(file)), "the build reads it by another path");
        Ok(compiles)
    }

    fn manifest_of(&self, file: &Path) -> Option<PathBuf> {
        let folders = self.input.crates.iter().filter(|one| one.selected).map(|one| one.package_dir.as_path());
        let owner = folders.filter(|folder| file.starts_with(folder)).max_by_key(|folder| folder.as_os_str().len());
        owner.into_iter().chain(file.ancestors()).map(|folder| folder.join("Cargo.toml")).find(|path| path.is_file())
    }

    fn plan(&mut self, manifest: &Path, file: &Path) -> Result<Plan> {
        let metadata = cargo::metadata(manifest)?;
        let package = metadata.packages.iter().find(|package| package.manifest_path == manifest);
        let package = package.context("it belongs to no cargo package")?;
        let workspace = metadata.workspace_root.as_std_path().to_owned();
        let target_dir = self.flags.build.target_dir.as_deref().unwrap_or(metadata.target_directory.as_std_path());
        let target_dir = std::path::absolute(target_dir)?;
        let shadow = match self.shadow.take() {
            Some(shadow) => shadow,
            None => Shadow::new(&target_dir).with_context(|| format!("cannot write to `{}`", target_dir.display()))?,
        };
        let shadow = &*self.shadow.insert(shadow);
        put(shadow, &mut self.edited, &BTreeMap::new())?;
        shadow.detach(&workspace)?;
        // A `#[path]` that goes up from a linked folder would lead out of the shadow.
        let roots = package.targets.iter().map(|target| target.src_path.as_std_path());
        roots.chain([file]).filter_map(Path::parent).try_for_each(|folder| shadow.detach(folder))?;
        if let Ok(lock) = fs::read(workspace.join("Cargo.lock")) {
            shadow.write(&workspace.join("Cargo.lock"), &lock)?;
        }

        let mut common = self.flags.build.words();
        common.extend(self.flags.build.config.iter().flat_map(|setting| ["--config".into(), setting.into()]));
        if self.flags.build.target_dir.is_none() {
            common.extend(["--target-dir".into(), target_dir.into()]);
        }
        let calls: Vec<_> =
            selections(self.input, self.flags, package).into_iter().map(|it| [it, common.clone()].concat()).collect();
        if !self.packages.contains_key(manifest) {
            self.shell.status("Compiling", format_args!("the fixes for `{}`", package.name));
        }
        Ok(Plan { before: build(shadow, manifest, &workspace, &calls)?, workspace, calls })
    }
}

/// Gives the shadow these texts, and every other file its own again.
fn put(shadow: &Shadow, edited: &mut BTreeMap<PathBuf, String>, texts: &BTreeMap<PathBuf, String>) -> Result<()> {
    let write = |file: &Path, text: &[u8]| match fs::read(shadow.path_of(file)) {
        // Cargo goes by modification times, so an equal file is left alone.
        Ok(old) if old == text => Ok(()),
        _ => shadow.write(file, text),
    };
    for file in edited.keys().filter(|file| !texts.contains_key(*file)) {
        write(file, &fs::read(file)?)?;
    }
    texts.iter().try_for_each(|(file, text)| write(file, text.as_bytes()))?;
    edited.clone_from(texts);
    Ok(())
}

/// The flags that select the targets and features of a package that were linted.
fn selections(input: &Input, flags: &Check, package: &Package) -> Vec<Vec<OsString>> {
    let is_own = |one: &&Crate| one.selected && package.manifest_path.parent().is_some_and(|it| it == one.package_dir);
    let mut by_features = BTreeMap::<_, BTreeSet<String>>::new();
    for one in input.crates.iter().filter(is_own) {
        let target = package.targets.iter().find(|target| target.src_path == one.root);
        let flag = match target {
            Some(it) if it.is_test() || it.is_bench() || it.is_example() => format!("--{}={}", it.kind[0], it.name),
            _ if one.test => "--tests".into(),
            Some(it) if it.is_bin() => format!("--bin={}", it.name),
            _ => "--lib".into(),
        };
        by_features.entry(&one.features).or_default().insert(flag);
    }
    if by_features.is_empty() {
        return vec![vec!["--all-targets".into()]];
    }
    let asked = flags.selection.feature_names();
    let is_dependency =
        |name: &str| package.dependencies.iter().any(|it| it.rename.as_ref().unwrap_or(&it.name) == name);
    let of_dependencies: Vec<_> = asked.filter(|it| it.split_once('/').is_some_and(|it| is_dependency(it.0))).collect();
    let words = |(features, mut words): (&Option<Vec<String>>, BTreeSet<String>)| {
        words.insert(if features.is_some() { "--no-default-features" } else { "--all-features" }.into());
        let own = features.iter().flatten().filter(|name| package.features.contains_key(*name)).map(String::as_str);
        words.extend(own.chain(of_dependencies.iter().copied()).map(|name| format!("--features={name}")));
        words.into_iter().map(Into::into).collect()
    };
    by_features.into_iter().map(words).collect()
}

fn build(shadow: &Shadow, manifest: &Path, workspace: &Path, calls: &[Vec<OsString>]) -> Result<Build> {
    let (mut build, manifest) = (Build::default(), shadow.path_of(manifest));
    for arguments in calls {
        let mut cargo = cargo::command();
        cargo
            .args(["check", "--keep-going", "--color=never", "--message-format=json", "--manifest-path"])
            .arg(&manifest);
        // `env` only starts rustc. But cargo keeps what it builds through a wrapper apart from the project's own builds,
        // and still shares the dependencies.
        cargo.args(arguments).env("RUSTC_WORKSPACE_WRAPPER", "env").env("RUSTC_WRAPPER", "").stdin(Stdio::null());
        let output = cargo.output().context("cannot start cargo")?;
        for message in Message::parse_stream(&output.stdout[..]).flatten() {
            match message {
                Message::CompilerArtifact(made) if made.manifest_path == manifest => {
                    build.sources.extend(sources(&made, &shadow.path_of(workspace)));
                    build.targets.insert((made.target.src_path.into(), made.features, made.profile.test));
                }
                Message::CompilerMessage(said) if said.message.level == DiagnosticLevel::Error => {
                    build.first_error.get_or_insert(format!("it does not compile as it is: {}", said.message.message));
                }
                _ => {}
            }
        }
        if let Some(error) = String::from_utf8_lossy(&output.stderr).lines().find_map(|it| it.strip_prefix("error: ")) {
            build.first_error.get_or_insert(format!("cargo cannot build it: {error}"));
        }
    }
    Ok(build)
}

/// The files that rustc has read, from the list `NAME.d` that it writes beside `libNAME.rmeta`.
fn sources(made: &Artifact, workspace: &Path) -> Vec<PathBuf> {
    let list = |output: &cargo_metadata::camino::Utf8PathBuf| {
        fs::read_to_string(output.with_file_name(format!("{}.d", output.file_stem()?.strip_prefix("lib")?))).ok()
    };
    let list = made.filenames.iter().find_map(list).unwrap_or_default();
    let names = list.lines().filter_map(|line| line.strip_suffix(':'));
    names.filter_map(|name| workspace.join(name.replace("\\ ", " ")).canonicalize().ok()).collect()
}
