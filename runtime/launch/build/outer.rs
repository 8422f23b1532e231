//! What the cargo that runs the build script was told about the network, the lock file and its output.
//!
//! Cargo tells a build script none of that, so this reads its command line.

use std::path::{Path, PathBuf};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct OuterBuild {
    pub is_offline: bool,
    pub is_locked: bool,
    pub is_quiet: bool,
    /// Where the workspace with the lock file is, at or above. `cargo install` uses the package's own lock file.
    pub folder: Option<PathBuf>,
}

impl OuterBuild {
    /// `command_line` has a NUL after each word, as in `/proc`.
    pub fn new(command_line: &str, current_dir: &Path) -> Self {
        let words = command_line.split('\0').take_while(|word| *word != "--");
        let words: Vec<&str> =
            words.flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '=')).collect();
        let has = |flags: &[&str]| words.iter().any(|word| flags.contains(word));
        let values = |flag: &'static str| words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1]);
        Self {
            is_offline: has(&["--offline", "--frozen"])
                || values("--config").any(|value| value.replace(' ', "") == "net.offline=true"),
            is_locked: has(&["--locked", "--frozen"]),
            is_quiet: has(&["--quiet", "-q"]),
            folder: (!has(&["install"]))
                .then(|| current_dir.join(values("--manifest-path").next().unwrap_or_default())),
        }
    }
}

/// A package from a registry or from git that the lock file `new` has and `old` has not, as `name version`.
pub fn unlocked_package(old: &str, new: &str) -> Option<String> {
    let packages = |lock: &str| -> Vec<String> {
        let package = |table: &str| {
            let field =
                |key: &str| table.lines().find_map(|line| Some(line.strip_prefix(key)?.trim_matches('"').to_owned()));
            field("source = ")?;
            Some(format!("{} {}", field("name = ")?, field("version = ")?))
        };
        lock.split("[[package]]").filter_map(package).collect()
    };
    let old = packages(old);
    packages(new).into_iter().find(|package| !old.contains(package))
}
