//! A stand-in for the file system, in which some files have other text and all the rest is a link to the real thing.
//!
//! Trial edits are compiled there, so the user's files never hold an edit that has not passed.

use std::{
    fs::{self, File},
    io,
    path::{Component, Path, PathBuf},
};

pub struct Shadow {
    /// Stands for the root of the file system.
    root: PathBuf,
    /// The folder that holds `root`. A link to it would make a cycle.
    target_dir: PathBuf,
    _lock: File,
}

impl Shadow {
    /// It always has the same place, since cargo reuses builds by their paths.
    pub fn new(target_dir: &Path) -> io::Result<Self> {
        if !target_dir.exists() {
            // Cargo marks the folder for backup tools only if it makes the folder itself.
            fs::create_dir_all(target_dir)?;
            fs::write(target_dir.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
        }
        let home = target_dir.join("inflight-fix");
        fs::create_dir_all(&home)?;
        let lock = File::create(home.join("lock"))?;
        lock.lock()?;
        let root = home.canonicalize()?.join("root");
        if root.exists() {
            fs::remove_dir_all(&root)?;
        }
        Ok(Self { root, target_dir: target_dir.to_owned(), _lock: lock })
    }

    /// Where an absolute path is in the shadow.
    pub fn path_of(&self, path: &Path) -> PathBuf {
        self.root.join(path.components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())
    }

    pub fn has_own_folder_for(&self, file: &Path) -> bool {
        self.path_of(file).parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder))
    }

    /// Makes `folder` and those above it real folders, so that nothing written there reaches the user's.
    pub fn detach(&self, folder: &Path) -> io::Result<()> {
        for real in folder.ancestors().collect::<Vec<_>>().into_iter().rev() {
            let own = self.path_of(real);
            if own.is_symlink() {
                fs::remove_file(&own)?;
            } else if own.is_dir() {
                continue;
            }
            fs::create_dir(&own)?;
            // A folder far above the project, such as `/home`, may be closed to listing.
            for entry in fs::read_dir(real).into_iter().flatten().flatten() {
                if entry.path() != self.target_dir {
                    link(&entry.path(), &own.join(entry.file_name()))?;
                }
            }
        }
        Ok(())
    }

    pub fn write(&self, file: &Path, text: &[u8]) -> io::Result<()> {
        self.detach(file.parent().unwrap_or(file))?;
        let own = self.path_of(file);
        if own.is_symlink() {
            fs::remove_file(&own)?;
        }
        fs::write(own, text)
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        // This removes links, and not what they point to. The next run clears what is left.
        let _ = fs::remove_dir_all(&self.root);
    }
}

#[cfg(unix)]
fn link(real: &Path, own: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(real, own)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "trial builds need Unix's symbolic links"))
}
