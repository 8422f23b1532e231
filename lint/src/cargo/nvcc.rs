//! Has nvcc put line information into what build scripts compile. With it comes the PTX, even in a cubin.
//!
//! nvcc takes the flags from the environment, which cargo does not watch. So the packages that call it get a profile
//! setting of their own. Cargo then builds them beside the user's own builds of them, and nothing that they depend on.

use std::{env, ffi::OsString, fs, process::Command};

use cargo_metadata::{MetadataCommand, Package};

use crate::{args::Program, project::Project};

const VARIABLE: &str = "NVCC_PREPEND_FLAGS";
/// Lines for kernels and for host code. Neither changes the code that runs.
const FLAGS: &str = "-lineinfo -Xcompiler -g1";
/// The build dependencies that call nvcc, or may.
const BUILDERS: [&str; 3] = ["bindgen_cuda", "cudaforge", "cmake"];
/// How a build script shows that it compiles CUDA C++.
const SIGNS: [&str; 4] = ["nvcc", ".cuda(", ".cu\"", "\"cu\""];

/// Adds to a command that builds with `profile`.
pub fn ask_for_lines(cargo: &mut Command, project: &Project, flags: &Program, profile: &str, triple: &str) {
    #[cfg(target_os = "linux")]
    if inflight_launch::cuda::nvcc().is_none() {
        return;
    }
    let packages = all_packages(flags, triple).unwrap_or_else(|| project.packages.clone());
    // Cargo's own numbers are 16 and 256.
    for package in packages.iter().filter(|package| calls_nvcc(package)) {
        cargo.args(["--config", &format!("profile.{profile}.package.{}.codegen-units=15", package.name)]);
    }
    let words: Vec<OsString> = [FLAGS.into()].into_iter().chain(env::var_os(VARIABLE)).collect();
    cargo.env(VARIABLE, words.join(" ".as_ref()));
}

/// With their dependencies. If cargo cannot tell, the build will say why.
fn all_packages(flags: &Program, triple: &str) -> Option<Vec<Package>> {
    let selection = crate::args::Selection {
        package: Vec::new(),
        workspace: false,
        exclude: Vec::new(),
        targets: Default::default(),
        ..flags.selection.clone()
    };
    let limits = flags
        .build
        .words()
        .into_iter()
        .filter(|word| ["--locked", "--offline", "--frozen"].iter().any(|it| word == it));
    let fixed = ["metadata", "--format-version", "1", "--filter-platform", triple].map(OsString::from);
    let settings = flags.build.config.iter().flat_map(|setting| ["--config", setting]).map(OsString::from);
    let words: Vec<OsString> = fixed.into_iter().chain(selection.words()).chain(limits).chain(settings).collect();
    let text = super::answer(&words.iter().map(OsString::as_os_str).collect::<Vec<_>>()).ok()?;
    MetadataCommand::parse(text).ok().map(|metadata| metadata.packages)
}

/// cudarc's script only asks nvcc for its version.
fn calls_nvcc(package: &Package) -> bool {
    let Some(script) = package.targets.iter().find(|target| target.is_custom_build()) else { return false };
    let text = fs::read_to_string(&script.src_path).unwrap_or_default();
    let uses_builder = package.dependencies.iter().any(|dependency| BUILDERS.contains(&dependency.name.as_str()));
    package.name != "cudarc"
        && (SIGNS.iter().any(|sign| text.contains(sign))
            || uses_builder && (text.to_lowercase().contains("cuda") || package.source.is_none()))
}
