//! Reading manifests, and writing files so that a crash leaves the old one whole.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use inflight_report::source::normalized;

pub fn read_toml(path: &Path) -> Result<toml::Table> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read `{}`", path.display()))?;
    text.parse().with_context(|| format!("cannot parse `{}`", path.display()))
}

/// The value at a path of keys.
pub fn lookup<'t>(table: &'t toml::Table, keys: &[&str]) -> Option<&'t toml::Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))
}

pub fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).with_context(|| format!("cannot find `{}`", path.display()))?;
    Ok(normalized(&path))
}

/// Replaces a file, and keeps its owner, its permissions and the links to it.
pub fn write(path: &Path, text: &str) -> Result<()> {
    replace(path, text.as_bytes()).with_context(|| format!("cannot write `{}`", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (target, old) = match fs::metadata(path) {
        Ok(old) if old.is_file() && !is_stream(path) => (path.canonicalize()?, old),
        // A pipe or a device must stay what it is.
        Ok(_) => return fs::OpenOptions::new().append(true).open(path)?.write_all(bytes),
        Err(_) => {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            return fs::write(path, bytes);
        }
    };
    if old.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut new = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    new.write_all(bytes)?;
    if !can_stand_in(new.as_file(), &old) {
        // The copy has shown that there is room for the new text.
        drop(new);
        return overwrite(&target, bytes);
    }
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;
    new.persist(target).map(drop).map_err(|failed| failed.error)
}

/// Gives a new file the owner of the old one. False if that fails, or if the old one has further names.
#[cfg(unix)]
fn can_stand_in(new: &fs::File, old: &fs::Metadata) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};
    old.nlink() == 1 && fchown(new, Some(old.uid()), Some(old.gid())).is_ok()
}

#[cfg(not(unix))]
fn can_stand_in(_: &fs::File, _: &fs::Metadata) -> bool {
    true
}

/// Writes over the old text without emptying the file first.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs::OpenOptions::new().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// Whether a path stands for an open file of ours, whatever that is.
pub fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name))
}

/// The top of the git repository that holds a folder.
pub fn repository(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}
