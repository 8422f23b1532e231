//! The `cfg` options that a package's build may set.

use std::{fs, path::Path};

use super::read_table;

/// The words of the build script, and of each `--cfg` in cargo's configuration and in `RUSTFLAGS`.
///
/// A script may put a name together or hand it to a helper, so any word of one that sets options at all counts.
pub fn cfg_options(package_dir: &Path) -> Vec<String> {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let manifest = read_table(&package_dir.join("Cargo.toml")).unwrap_or_default();
    let named = manifest.get("package").and_then(|package| package.get("build")?.as_str());
    let script = read(&package_dir.join(named.unwrap_or("build.rs")));
    let sets_options = ["rustc-cfg", "rustc_cfg", "cfg_aliases", "autocfg"].iter().any(|word| script.contains(word));
    let is_code = |line: &&str| sets_options && !line.contains("check-cfg") && !line.trim_start().starts_with("//");
    let mut options: Vec<_> = script.lines().filter(is_code).flat_map(words).map(str::to_owned).collect();

    let absolute = std::path::absolute(package_dir.join(".")).unwrap_or_default();
    let files =
        absolute.ancestors().flat_map(|folder| ["config.toml", "config"].map(|it| folder.join(".cargo").join(it)));
    for flags in files.map(|file| read(&file)).chain(std::env::var("RUSTFLAGS")) {
        options.extend(flags.split("--cfg").skip(1).filter_map(|rest| words(rest).next()).map(str::to_owned));
    }
    options.sort_unstable();
    options.dedup();
    options
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
