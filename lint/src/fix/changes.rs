//! The new text of the files that fixes change: as a diff, or written out.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use inflight_report::{
    Edit, Finding,
    text::{counted, printable, relative},
};
use similar::TextDiff;

use crate::{files, shell::Shell};

/// The files that fixes change.
#[derive(Debug, Default)]
pub struct Changes {
    files: BTreeMap<PathBuf, Change>,
}

#[derive(Debug)]
struct Change {
    old: String,
    new: String,
    edits: usize,
}

impl Changes {
    /// Two findings may ask for the same edit. A fix that overlaps an earlier one is left out whole.
    pub fn of(findings: &[Finding]) -> Result<Self> {
        let mut edits = BTreeMap::<&Path, Vec<&Edit>>::new();
        for fix in findings.iter().filter_map(|finding| finding.fix.as_ref()) {
            let clashes = |new: &Edit| {
                let mut known = edits.get(&*new.file).into_iter().flatten();
                known.any(|old| *old != new && old.start < new.end && new.start < old.end)
            };
            if !fix.edits.iter().any(clashes) {
                for edit in &fix.edits {
                    let known = edits.entry(&edit.file).or_default();
                    known.extend(Some(edit).filter(|edit| !known.contains(edit)));
                }
            }
        }
        let files = edits.into_iter().map(|(file, edits)| Ok((file.to_owned(), Change::of(file, edits)?)));
        Ok(Self { files: files.collect::<Result<_>>()? })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has(&self, file: &Path) -> bool {
        self.files.contains_key(file)
    }

    /// A unified diff, for `git apply` or `patch -p1` in `root`.
    pub fn diff(&self, root: &Path) -> String {
        let diff = |(file, change): (&PathBuf, &Change)| {
            let name = relative(file, root);
            let lines = TextDiff::from_lines(&change.old, &change.new);
            lines.unified_diff().header(&quoted(format!("a/{name}")), &quoted(format!("b/{name}"))).to_string()
        };
        self.files.iter().map(diff).collect()
    }

    pub fn write(&self, root: &Path, shell: Shell) -> Result<()> {
        for (file, change) in &self.files {
            let is_unchanged = fs::read_to_string(file).is_ok_and(|now| now == change.old);
            ensure!(is_unchanged, "`{}` changed while it was being fixed, and is left as it is", file.display());
            files::write(file, &change.new)?;
            shell.status("Fixed", format_args!("{} ({})", relative(file, root), counted(change.edits, "edit")));
        }
        Ok(())
    }

    /// Refuses where `git diff` could not show the fixes alone, or git could not undo them.
    pub fn require_clean_tree(&self) -> Result<()> {
        let mut by_repository = BTreeMap::<&Path, Vec<&Path>>::new();
        for file in self.files.keys() {
            if let Some(repository) = files::repository(file) {
                by_repository.entry(repository).or_default().push(file);
            }
        }
        for (repository, files) in by_repository {
            let mut dirty = git_status(repository, "no", &[])?;
            dirty.extend(git_status(repository, "all", &files)?.into_iter().filter(|line| line.starts_with("??")));
            if !dirty.is_empty() {
                bail!(
                    "the working tree has uncommitted changes; commit or stash them, or pass `--allow-dirty`:\n  {}",
                    dirty.join("\n  ")
                );
            }
        }
        Ok(())
    }
}

impl Change {
    fn of(file: &Path, mut edits: Vec<&Edit>) -> Result<Self> {
        let old = fs::read_to_string(file).with_context(|| format!("cannot read `{}`", file.display()))?;
        edits.sort_by_key(|edit| (edit.start, edit.end));
        let stale = || format!("`{}` changed while it was being checked, and is left as it is", file.display());
        let (mut new, mut done) = (String::new(), 0);
        for edit in &edits {
            new += old.get(done..edit.start).with_context(stale)?;
            new += &edit.text;
            done = edit.end;
        }
        new += old.get(done..).with_context(stale)?;
        Ok(Self { old, new, edits: edits.len() })
    }
}

/// A path as git writes it in a diff: in C's quotes and escapes if it could not be read back otherwise.
fn quoted(path: String) -> String {
    if printable(&path) == path && !path.contains(['"', '\\', '\t']) {
        return path;
    }
    let escape = |byte: u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.bytes().map(escape).collect::<String>())
}

fn git_status(repository: &Path, untracked: &str, files: &[&Path]) -> Result<Vec<String>> {
    const UNKNOWN: &str = "cannot ask git whether the working tree is clean; `--allow-dirty` goes on without";
    let mut git = Command::new("git");
    git.args(["--literal-pathspecs", "status", "--porcelain", &format!("--untracked-files={untracked}"), "--"]);
    let output = git.args(files).current_dir(repository).output().context(UNKNOWN)?;
    ensure!(output.status.success(), "{UNKNOWN}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect())
}
