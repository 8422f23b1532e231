//! The lint on commits of real repositories: the faults that were later fixed, and the findings that are left today.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use inflight_report::{Finding, Location, Report};

use crate::crates;

/// A row of `fixes.tsv` or `heads.tsv`.
pub struct Commit {
    pub repository: &'static str,
    hash: &'static str,
    folder: &'static str,
    flags: &'static str,
    /// Files with their lines: of the fault, or of the true findings.
    places: Vec<(&'static str, RangeInclusive<u32>)>,
    fault: &'static str,
}

/// The source of one revision.
pub struct Tree {
    root: PathBuf,
    pub checked: PathBuf,
    flags: &'static str,
}

fn commits(table: &'static str) -> Result<Vec<Commit>> {
    let place = |text: &'static str| {
        let (file, lines) = text.rsplit_once(':')?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        Some((file, first.parse().ok()?..=last.parse().ok()?))
    };
    let commit = |row: &'static str| {
        let mut cells = row.split('\t');
        let [repository, hash, folder, flags, places, fault] = [(); 6].map(|()| cells.next().unwrap_or_default());
        let places = places.split_whitespace().map(place).collect::<Option<_>>();
        Ok(Commit {
            repository,
            hash,
            folder,
            flags,
            places: places.with_context(|| format!("bad row: {row}"))?,
            fault,
        })
    };
    table.lines().filter(|row| !row.starts_with('#')).map(commit).collect()
}

pub fn heads() -> Result<Vec<Commit>> {
    commits(include_str!("../heads.tsv"))
}

impl Commit {
    /// Unpacks the commit, or with `^` its parent.
    pub fn tree(&self, clones: &Path, suffix: &str) -> Result<Tree> {
        let (clone, revision) = (clones.join(self.repository), format!("{}{suffix}", self.hash));
        // Outside this workspace, which cargo would take the tree for a member of.
        let trees = std::env::temp_dir().join("inflight-history");
        let root = trees.join(revision.replace('^', "-parent"));
        if !root.is_dir() {
            ensure!(clone.is_dir(), "clone {} from GitHub into {} first", self.repository, clone.display());
            fs::create_dir_all(&trees)?;
            let staging = tempfile::tempdir_in(&trees)?;
            let git = |arguments: &[&str]| {
                let mut git = Command::new("git");
                git.arg("-C").arg(&clone).arg("--work-tree").arg(staging.path()).args(arguments);
                git.env("GIT_INDEX_FILE", staging.path().join(".index")).stderr(Stdio::null()).status()
            };
            ensure!(git(&["read-tree", &revision])?.success(), "{} has no commit {revision}", clone.display());
            // A partial clone may lack large files that are no source.
            git(&["checkout-index", "--all"])?;
            // A pinned toolchain would be installed for `cargo metadata`.
            let is_pin = |file: &PathBuf| file.file_stem().is_some_and(|stem| stem == "rust-toolchain");
            crates::files(staging.path())?.into_iter().filter(is_pin).try_for_each(fs::remove_file)?;
            fs::rename(staging.keep(), &root)?;
        }
        Ok(Tree { checked: root.join(self.folder), root, flags: self.flags })
    }

    fn is_at_a_place(&self, finding: &Finding) -> bool {
        let is_listed = |place: &Location| {
            self.places
                .iter()
                .any(|(file, lines)| Path::new(file).ends_with(&place.file) && lines.contains(&place.line))
        };
        finding.locations.iter().any(is_listed)
    }
}

impl Tree {
    /// The command that a user would run, with the tool that was built beside this program.
    pub fn check(&self) -> Result<Command> {
        let tool = std::env::current_exe()?.with_file_name("cargo-inflight");
        ensure!(tool.is_file(), "build the tool first: cargo build --release -p cargo-inflight");
        let mut command = Command::new(tool);
        command.args(["check", "--all-features", "--all-targets", "--format", "json"]);
        command.args(self.flags.split_whitespace()).current_dir(&self.checked);
        Ok(command)
    }

    fn findings(&self) -> Result<Vec<Finding>> {
        let output = self.check()?.output()?;
        let report = serde_json::from_slice::<Report>(&output.stdout);
        Ok(report.with_context(|| format!("no report: {}", String::from_utf8_lossy(&output.stderr)))?.findings)
    }

    /// What stays the same when lines move.
    fn identity(&self, finding: &Finding) -> Vec<String> {
        let code = |place: &Location| {
            let text = [&self.checked, &self.root].iter().find_map(|it| fs::read_to_string(it.join(&place.file)).ok());
            let line = text.as_deref().and_then(|text| text.lines().nth(place.line as usize - 1));
            format!("{} {} {}", finding.rule, place.file.display(), line.unwrap_or_default().trim())
        };
        finding.locations.iter().map(code).collect()
    }
}

/// A fault is found if a finding in the parent is at its lines, and the fix has that finding no more.
pub fn study_fixes(clones: &Path) -> Result<()> {
    let (fixes, mut found) = (commits(include_str!("../fixes.tsv"))?, 0);
    for fix in &fixes {
        let parent = fix.tree(clones, "^")?;
        let hits = parent.findings()?.into_iter().filter(|finding| fix.is_at_a_place(finding));
        let mut gone: BTreeSet<_> = hits.map(|finding| parent.identity(&finding)).collect();
        if !gone.is_empty() {
            let fixed = fix.tree(clones, "")?;
            fixed.findings()?.iter().for_each(|finding| _ = gone.remove(&fixed.identity(finding)));
        }
        found += usize::from(!gone.is_empty());
        let verdict = if gone.is_empty() { "missed" } else { "found " };
        println!("{verdict} {} {}: {}", fix.repository, &fix.hash[..9], fix.fault);
    }
    println!("{found} of {} faults found", fixes.len());
    Ok(())
}

pub fn study_heads(clones: &Path) -> Result<()> {
    for head in heads()? {
        let findings = head.tree(clones, "")?.findings()?;
        let (known, others): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| head.is_at_a_place(finding));
        println!("{}: {} true findings, {} others", head.repository, known.len(), others.len());
        for (place, finding) in others.iter().map(|finding| (&finding.locations[0], finding)) {
            println!("  {}:{}: {}", place.file.display(), place.line, finding.message);
        }
    }
    Ok(())
}
