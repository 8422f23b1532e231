//! Builds the shim and the simulator, so that `src/carried.rs` can embed them.
//!
//! Stable cargo cannot depend on a cdylib, so a second cargo builds the two, once for all of a user's projects and profiles.
//! Their sources are the links in `carried/`, which `cargo package` turns into copies. The manifests there have other
//! names because cargo leaves every folder with a `Cargo.toml` out of a package.

#[path = "build/cache.rs"]
mod cache;
#[path = "build/outer.rs"]
mod outer;
#[path = "build/progress.rs"]
mod progress;

use std::{
    collections::BTreeSet,
    env,
    error::Error,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cache::Cache;
use outer::OuterBuild;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const LIBRARIES: [&str; 3] = ["libinflight_shim.so", "libinflight_sim.so", "libinflight_cudart.so"];

/// Panics must unwind: the hooks catch them, so that a fault of the checker does not end the program.
///
/// The tool is built with `carried`. Tests are small and their first build is not, so `quick` optimizes only where they
/// spend their time, and the shim a little, whose signal handlers may run on a small stack.
const PROFILES: &str = r#"
[profile.carried]
inherits = "release"
opt-level = 3
debug = false
incremental = false
lto = false
panic = "unwind"
strip = "debuginfo"
package.inflight-shim.codegen-units = 1

[profile.quick]
inherits = "carried"
opt-level = 0
package.inflight-machine.opt-level = 3
package.inflight-shim = { opt-level = 1, codegen-units = 16 }
"#;

fn main() -> Result {
    println!("cargo::rerun-if-env-changed=INFLIGHT_CARRY");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" && env::var("INFLIGHT_CARRY").as_deref() != Ok("0") {
        println!("cargo::rerun-if-changed=carried");
        build(&out)?;
    } else {
        LIBRARIES.iter().try_for_each(|name| fs::write(out.join(name), []))?;
    }
    println!("cargo::rustc-env=INFLIGHT_CARRIED_HASH={}", cache::sum(&LIBRARIES, &out)?);
    Ok(())
}

fn build(out: &Path) -> Result {
    let workspace = workspace_dir(out);
    fs::create_dir_all(&workspace)?;
    let lock = File::create(workspace.join("build.lock"))?;
    lock.lock()?;
    assemble(Path::new("carried"), &workspace)?;
    let outer = outer_build();
    fetch(&workspace, &outer)?;

    let profile = if env::var_os("CARGO_FEATURE_OPTIMIZED").is_some() { "carried" } else { "quick" };
    let cache = Cache::open(inputs(&workspace)?);
    if cache.iter().any(|cache| ["carried", profile].iter().any(|profile| cache.get(profile, &LIBRARIES, out))) {
        return Ok(());
    }
    let target = env::var("TARGET")?;
    let mut command = cargo(&workspace)?;
    command.args(["build", "--workspace", "--profile", profile, "--target", &target, "--frozen"]);
    if !progress::run(&mut command, outer_cargo().filter(|_| !outer.is_quiet))?.success() {
        return Err("the shim or the simulator did not build; INFLIGHT_CARRY=0 builds the lint without them".into());
    }
    for name in LIBRARIES {
        fs::copy(workspace.join("target").join(&target).join(profile).join(name), out.join(name))?;
    }
    // Without the cache, the next project builds them again.
    _ = cache.map(|cache| cache.put(profile, &LIBRARIES, out));
    Ok(())
}

/// A hash of all that the libraries are made from.
fn inputs(workspace: &Path) -> Result<u64> {
    fn add(hasher: &mut DefaultHasher, path: &Path) -> Result {
        path.file_name().hash(hasher);
        if !path.is_dir() {
            fs::read(path)?.hash(hasher);
            return Ok(());
        }
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<BTreeSet<_>>>()?;
        entries.iter().try_for_each(|entry| add(hasher, entry))
    }
    let mut hasher = DefaultHasher::new();
    ["Cargo.toml", "Cargo.lock", "runtime"].iter().try_for_each(|name| add(&mut hasher, &workspace.join(name)))?;
    Command::new(env::var("RUSTC")?).arg("-vV").output()?.stdout.hash(&mut hasher);
    // A home folder may be shared by machines with different C libraries.
    let libc = Command::new("getconf").arg("GNU_LIBC_VERSION").output().map(|it| it.stdout).ok();
    (env::var("TARGET")?, env::var_os("RUSTC_LINKER"), libc).hash(&mut hasher);
    Ok(hasher.finish())
}

/// A folder in the outer target directory, so that all profiles, `cargo check` and Clippy share one build.
fn workspace_dir(out: &Path) -> PathBuf {
    let target = out.ancestors().take(6).find(|dir| dir.join("CACHEDIR.TAG").is_file());
    target.unwrap_or(out).join("inflight-carried")
}

/// A cargo that the outer build's flags, wrappers and folders do not reach.
fn cargo(workspace: &Path) -> Result<Command> {
    let mut command = Command::new(env::var("CARGO")?);
    command
        .current_dir(workspace)
        .env("CARGO_TARGET_DIR", workspace.join("target"))
        .env("CARGO_BUILD_BUILD_DIR", workspace.join("target"))
        .env("CARGO_ENCODED_RUSTFLAGS", "--cap-lints=allow")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stdout(Stdio::null());
    Ok(command)
}

/// The folder in `/proc` of the cargo that runs this script.
fn outer_cargo() -> Option<PathBuf> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    Some(Path::new("/proc").join(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim()))
}

/// Without `/proc`, only cargo's variables and configuration files reach the second cargo.
fn outer_build() -> OuterBuild {
    let read = |cargo: PathBuf| {
        let (words, dir) = (fs::read(cargo.join("cmdline")).ok()?, fs::read_link(cargo.join("cwd")).ok()?);
        Some(OuterBuild::new(&String::from_utf8_lossy(&words), &dir))
    };
    outer_cargo().and_then(read).unwrap_or_default()
}

/// Gets the dependencies and settles the lock file, under the limits of the outer build.
fn fetch(workspace: &Path, outer: &OuterBuild) -> Result {
    let (target, lock) = (env::var("TARGET")?, workspace.join("Cargo.lock"));
    let fetch = |flags: &[&str]| -> Result<bool> {
        Ok(cargo(workspace)?.args(["fetch", "--quiet", "--target", &target]).args(flags).status()?.success())
    };
    // A project that depends on this crate has locked the dependencies of the carried ones too.
    let outer_locks = outer.folder.iter().flat_map(|folder| folder.ancestors()).map(|dir| dir.join("Cargo.lock"));
    let outer_lock = outer_locks.filter_map(|file| fs::read_to_string(file).ok()).next();
    if let Some(text) =
        outer_lock.filter(|text| (outer.is_locked || outer.is_offline) && text.contains("\"inflight-shim\""))
    {
        write_changed(&lock, text.as_bytes())?;
    }

    // `--locked` itself would refuse to drop the packages that the carried crates do not need.
    let pinned = fs::read_to_string(&lock)?;
    let mut has_all = fetch(&["--offline"])? || !outer.is_offline && fetch(&[])?;
    if !has_all && !outer.is_locked {
        // A vendored build has the versions of the user's lock file, which need not be ours.
        fs::remove_file(&lock)?;
        has_all = fetch(&["--offline"])?;
    }
    if !has_all {
        return Err("the dependencies of the shim and the simulator are not at hand; `cargo fetch` gets them".into());
    }
    match outer::unlocked_package(&pinned, &fs::read_to_string(&lock)?).filter(|_| outer.is_locked) {
        Some(package) => {
            Err(format!("the shim and the simulator need {package}, which the lock file does not have").into())
        }
        None => Ok(()),
    }
}

/// Lays the carried crates out as a workspace, touching only what changed.
fn assemble(carried: &Path, workspace: &Path) -> Result {
    let mut members = Vec::new();
    for folder in crates_below(carried)? {
        let member = Path::new("runtime").join(folder.strip_prefix(carried)?);
        let to = workspace.join(&member);
        mirror(&folder.join("src"), &to.join("src"))?;
        if let Ok(script) = fs::read(folder.join("build.rs")) {
            write_changed(&to.join("build.rs"), &script)?;
        }
        let manifest = tables(&folder.join("manifest.toml"), |header| {
            !header.contains("dev-dependencies") && !header.starts_with("[[")
        })?;
        write_changed(&to.join("Cargo.toml"), manifest.as_bytes())?;
        members.push(member);
    }
    members.sort();
    let inherited = tables(&carried.join("workspace.toml"), |header| header.starts_with("[workspace."))?;
    let root = format!("[workspace]\nresolver = \"3\"\nmembers = {members:?}\n\n{inherited}{PROFILES}");
    write_changed(&workspace.join("Cargo.toml"), root.as_bytes())?;
    write_changed(&workspace.join("Cargo.lock"), &fs::read(carried.join("workspace.lock"))?)
}

fn crates_below(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join("manifest.toml").is_file() {
        return Ok(vec![folder.to_owned()]);
    }
    let mut crates = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            crates.extend(crates_below(&path)?);
        }
    }
    Ok(crates)
}

/// The tables of one of our manifests whose header line passes `keep`.
fn tables(manifest: &Path, keep: impl Fn(&str) -> bool) -> Result<String> {
    let mut kept = false;
    let text = fs::read_to_string(manifest)?;
    let lines = text.split_inclusive('\n').filter(|line| {
        if line.starts_with('[') {
            kept = keep(line);
        }
        kept
    });
    Ok(lines.collect())
}

fn mirror(from: &Path, to: &Path) -> Result {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(to)? {
        let entry = entry?;
        if !from.join(entry.file_name()).exists() {
            fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()))?;
        }
    }
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, copy) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() { mirror(&source, &copy)? } else { write_changed(&copy, &fs::read(source)?)? }
    }
    Ok(())
}

/// Cargo goes by modification times, so an equal file is left alone.
fn write_changed(path: &Path, bytes: &[u8]) -> Result {
    if fs::read(path).ok().as_deref() != Some(bytes) {
        fs::write(path, bytes)?;
    }
    Ok(())
}
