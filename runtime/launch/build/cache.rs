//! Keeps built libraries in the user's cache folder, by the hash of what they were made from.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process,
};

/// The builds that stay.
const KEPT: usize = 8;

pub struct Cache {
    folder: PathBuf,
    inputs: u64,
}

impl Cache {
    pub fn open(inputs: u64) -> Option<Self> {
        let home = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
        Self::in_folder(&home.filter(|home| home.is_absolute())?.join("inflight"), inputs)
    }

    /// `None` if the folder cannot be made, or if someone else could put code into it.
    #[cfg(unix)]
    pub fn in_folder(folder: &Path, inputs: u64) -> Option<Self> {
        use std::os::unix::fs::{DirBuilderExt, MetadataExt};
        let (builds, user) = (folder.join("builds"), fs::metadata("/proc/self").ok()?.uid());
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&builds).ok()?;
        let is_own = |path: &Path| fs::metadata(path).is_ok_and(|it| it.uid() == user && it.mode() & 0o022 == 0);
        (is_own(folder) && is_own(&builds)).then_some(Self { folder: builds, inputs })
    }

    #[cfg(not(unix))]
    pub fn in_folder(_: &Path, _: u64) -> Option<Self> {
        None
    }

    fn entry(&self, profile: &str) -> PathBuf {
        self.folder.join(format!("{:016x}-{profile}", self.inputs))
    }

    /// Copies the files to `out`. Returns false unless all are there and whole.
    pub fn get(&self, profile: &str, names: &[&str], out: &Path) -> bool {
        let entry = self.entry(profile);
        let copy = || {
            names.iter().try_for_each(|name| fs::copy(entry.join(name), out.join(name)).map(drop))?;
            io::Result::Ok(fs::read_to_string(entry.join("sum"))? == sum(names, out)?)
        };
        copy().unwrap_or(false)
    }

    /// Stores the files of `out`, and drops the oldest builds. An entry appears whole or not at all.
    pub fn put(&self, profile: &str, names: &[&str], out: &Path) -> io::Result<()> {
        let (entry, draft) = (self.entry(profile), self.folder.join(format!("draft-{}", process::id())));
        fs::create_dir_all(&draft)?;
        names.iter().try_for_each(|name| fs::copy(out.join(name), draft.join(name)).map(drop))?;
        fs::write(draft.join("sum"), sum(names, out)?)?;
        _ = fs::remove_dir_all(&entry);
        fs::rename(draft, entry)?;

        let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(dated).collect();
        entries.sort();
        entries.iter().rev().skip(KEPT).try_for_each(|(_, old)| fs::remove_dir_all(old))
    }
}

/// A hash of these files in a folder.
pub fn sum(names: &[&str], folder: &Path) -> io::Result<String> {
    use std::hash::{DefaultHasher, Hasher};
    let mut hasher = DefaultHasher::new();
    names.iter().try_for_each(|name| fs::read(folder.join(name)).map(|bytes| hasher.write(&bytes)))?;
    Ok(format!("{:016x}", hasher.finish()))
}
