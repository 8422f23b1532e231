//! Crates as cargo describes them.

use std::path::PathBuf;

/// One cargo target.
#[derive(Clone, Debug, Default)]
pub struct Crate {
    /// The name as code spells it, with `_` for `-`.
    pub name: String,
    /// `lib.rs`, `main.rs` or the like.
    pub root: PathBuf,
    /// The folder of the manifest: `CARGO_MANIFEST_DIR`, and where `.cu` files are looked for.
    pub package_dir: PathBuf,
    /// 2015, 2018, 2021 or 2024.
    pub edition: u16,
    /// The enabled features, or `None` if they are unknown and all count as enabled.
    pub features: Option<Vec<String>>,
    /// The further `cfg` options that are set. Those of the build script and of cargo's configuration get added.
    pub options: Vec<String>,
    /// Whether `cfg(test)` holds. `#[test]` functions are entry points only then.
    pub test: bool,
    /// Whether the crate's own functions are entry points. Others are only followed into.
    pub selected: bool,
    /// A binary, test or example also lists its own package's library here.
    pub dependencies: Vec<Dependency>,
    /// The version of cudarc in the lock file; the newest known one is assumed without it.
    pub cudarc: Option<Version>,
}

/// A crate that another one can name.
#[derive(Clone, Debug, Default)]
pub struct Dependency {
    /// The name in the dependent's code, after any rename, with `_` for `-`.
    pub name: String,
    /// The package's own name, such as `cudarc`.
    pub package: String,
    /// Its place in [`Input::crates`](crate::Input::crates), if its source is to be followed.
    pub index: Option<usize>,
}

/// Major, minor and patch number.
pub type Version = (u64, u64, u64);
