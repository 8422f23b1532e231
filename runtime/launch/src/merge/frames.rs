//! Tells the user's frames from those of dependencies, the standard library and the system.

use std::{fs, path::Path};

use inflight_protocol::log::Frame;

/// Where compilers and the system keep their sources and libraries.
const SYSTEM_PREFIXES: [&str; 9] = [
    "/rustc/",
    "/rust/deps/",
    "/usr/include/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/local/cuda",
    "/lib/",
    "/lib64/",
    "library/",
];
const SYSTEM_PARTS: [&str; 6] =
    ["/include/cuda_runtime", "/include/crt/", "/lib/rustlib/src/", "/sysdeps/", "/libinflight_", "/site-packages/"];
const DEPENDENCY_PARTS: [&str; 4] = ["/registry/src/", "/git/checkouts/", "/vendor/", "/cargo/registry/"];

const STANDARD_CRATES: [&str; 4] = ["std", "core", "alloc", "test"];
/// These are never the user's code, not even as path dependencies.
const BINDINGS: [&str; 4] = ["cudarc", "mpi", "mpi_sys", "inflight"];

/// Whose code a frame is in. A chain is shown by its frames of the first kind that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    User,
    /// The user's, as `#[inflight::check]` told. It has no frames of the functions that are not annotated.
    Annotated,
    /// Probably the user's, but built without line tables.
    UserWithoutLines,
    Dependency,
    System,
}

/// `root` is the user's project, which may itself lie in a folder with any name.
pub(super) fn owner(frame: &Frame, root: &Path) -> Owner {
    let is_system = |path: &str| {
        let in_project = root.parent().is_some() && Path::new(path).starts_with(root);
        SYSTEM_PREFIXES.iter().any(|prefix| path.starts_with(prefix)) && !in_project
            || SYSTEM_PARTS.iter().any(|part| path.contains(part))
    };
    if frame.file.is_empty() || frame.line == 0 {
        let name = crate_of(frame.function.trim_start_matches(['<', '&']));
        let is_library = STANDARD_CRATES.contains(&name) || BINDINGS.contains(&name) || name.starts_with('_');
        return if is_library || is_system(&frame.module) { Owner::System } else { Owner::UserWithoutLines };
    }
    if is_system(&frame.file) || is_system(&frame.module) {
        return Owner::System;
    }
    let file = Path::new(&frame.file);
    let below_root = format!("/{}", file.strip_prefix(root).unwrap_or(file).display());
    let is_dependency = DEPENDENCY_PARTS.iter().any(|part| below_root.contains(part))
        || package_of(file)
            .map_or_else(|| BINDINGS.contains(&crate_of(&frame.function)), |name| BINDINGS.contains(&&*name));
    match (is_dependency, &frame.annotated) {
        (true, _) => Owner::Dependency,
        (false, Some(_)) => Owner::Annotated,
        (false, None) => Owner::User,
    }
}

fn crate_of(function: &str) -> &str {
    function.split("::").next().unwrap_or_default()
}

/// The package whose library a file on this machine belongs to. Inlined frames carry no crate's name.
fn package_of(file: &Path) -> Option<String> {
    let manifest = |dir: &Path| Some((dir.join("src"), fs::read_to_string(dir.join("Cargo.toml")).ok()?));
    let (sources, manifest) = file.ancestors().skip(1).filter(|_| file.is_absolute()).find_map(manifest)?;
    let package = manifest.split_once("[package]").filter(|_| file.starts_with(sources))?.1;
    let name = package.lines().find_map(|line| line.strip_prefix("name")?.trim_start().strip_prefix('='))?;
    Some(name.split('"').nth(1)?.replace('-', "_"))
}
