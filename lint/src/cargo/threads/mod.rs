//! Builds a program so that a run sees what orders its threads.
//!
//! Cargo calls this tool in rustc's place, which adds the flags. So the user's own flags and wrapper hold, however they
//! are set. Cargo does not know of the difference, so the build has a target folder of its own.

mod rustc;

use std::{
    env,
    ffi::{OsStr, OsString},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use self::rustc::Recipe;
use super::settings::CargoSettings;

/// The flags, as JSON, and the user's own wrapper.
const FLAGS: &str = "INFLIGHT_RUSTC_FLAGS";
const NEXT_WRAPPER: &str = "INFLIGHT_RUSTC_WRAPPER";
const WRAPPER: &str = "RUSTC_WRAPPER";

pub struct ThreadBuild {
    pub folder: PathBuf,
    flags: Vec<String>,
}

impl ThreadBuild {
    /// The error says why it cannot be done.
    pub fn prepare(target_dir: &Path, settings: &CargoSettings, triple: &str) -> Result<Self> {
        ensure!(triple == "x86_64-unknown-linux-gnu", "that needs x86-64 and glibc");
        let rustc = env::var_os("RUSTC").or_else(|| settings.program(&["build", "rustc"]));
        let recipe = Recipe::new(rustc.unwrap_or_else(|| "rustc".into()), triple)?;
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((recipe.sources(), env!("CARGO_PKG_VERSION")));
        let folder = target_dir.join(format!("inflight-threads-{:08x}", hash as u32));
        Ok(Self { flags: recipe.prepare(&folder)?, folder })
    }

    /// Adds to a command that builds with `profile`, for a named target and in [`Self::folder`].
    pub fn apply(&self, cargo: &mut Command, settings: &CargoSettings, profile: &str) -> Result<()> {
        // The linker could not wrap what LTO has inlined.
        cargo.args(["--config", &format!("profile.{profile}.lto=false")]);
        if settings.get(&["build", "build-dir"]).is_some() {
            cargo.args(["--config", &format!("build.build-dir={}", serde_json::to_string(&self.folder)?)]);
        }
        let next = env::var_os(WRAPPER).or_else(|| settings.program(&["build", "rustc-wrapper"]));
        cargo.env(NEXT_WRAPPER, next.unwrap_or_default()).env(FLAGS, serde_json::to_string(&self.flags)?);
        cargo.env(WRAPPER, env::current_exe().context("cannot find this tool's own file")?);
        Ok(())
    }

    /// Whether a variable is one that only the build is given.
    pub fn sets(name: &OsStr) -> bool {
        [FLAGS, NEXT_WRAPPER, WRAPPER].iter().any(|ours| name == *ours)
    }
}

/// The command to run, if this process stands in rustc's place.
pub fn wrapped_rustc() -> Option<Command> {
    let flags: Vec<String> = serde_json::from_str(&env::var(FLAGS).ok()?).ok()?;
    let words: Vec<OsString> = env::args_os().skip(1).collect();
    // Build scripts and macros have no `--target`, and what a build script compiles is its own affair.
    let is_programs = words.iter().any(|word| word == "--target") && env::var_os("CARGO_CFG_TARGET_OS").is_none();
    // Cargo caps the lints of what is not the user's. Such a crate keeps its speed, and shows only atomics and copies.
    let is_fetched = words.iter().any(|word| word == "--cap-lints");
    let has = |parts: &[&str]| words.iter().any(|word| parts.iter().any(|part| word.to_string_lossy().contains(part)));
    let has_narrow_vectors = has(&["opt-level"]) && !has(&["target-cpu", "target-feature"]);
    let own = if is_fetched { Some(rustc::NO_ACCESSES) } else { has_narrow_vectors.then_some(rustc::VECTORIZED) };
    let flags = flags.iter().map(String::as_str).chain(own);
    let mut words = env::var_os(NEXT_WRAPPER).filter(|next| !next.is_empty()).into_iter().chain(words);
    let mut rustc = Command::new(words.next()?);
    rustc.args(words).args(flags.filter(|_| is_programs));
    Some(rustc)
}
