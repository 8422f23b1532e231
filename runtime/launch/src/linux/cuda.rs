//! What this machine has of CUDA: a GPU, NVRTC, nvcc and compute-sanitizer.

use std::{
    env,
    ffi::{CStr, c_int},
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use libloading::Library;

use super::program::{Program, folders_in, is_executable, on_path};

/// The name that cudarc tries first, whatever CUDA version it was built for.
const NVRTC: &str = "libnvrtc.so";

/// The command that installs NVRTC alone.
pub const INSTALL_NVRTC: &str = "pip install nvidia-cuda-nvrtc";

/// The names of the GPUs, or why there is none.
pub fn gpus() -> Result<&'static [String], &'static str> {
    static GPUS: OnceLock<Result<Vec<String>, String>> = OnceLock::new();
    GPUS.get_or_init(ask_driver).as_deref().map_err(String::as_str)
}

/// A driver can be installed without a GPU, and a container can have a stub of it, so only the driver itself can tell.
#[allow(unsafe_code)]
fn ask_driver() -> Result<Vec<String>, String> {
    let missing = |_| "NVIDIA's driver, `libcuda.so.1`, was not found".to_owned();
    // SAFETY: the library is CUDA's driver, whose functions have these signatures. It is never unloaded, since it
    // starts threads, and each pointer is to a live value that is as large as the call is told.
    unsafe {
        let driver = Box::leak(Box::new(Library::new("libcuda.so.1").map_err(missing)?));
        let init = driver.get::<unsafe extern "C" fn(u32) -> c_int>("cuInit").map_err(missing)?;
        let count = driver.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDeviceGetCount").map_err(missing)?;
        let name = driver.get::<unsafe extern "C" fn(*mut u8, c_int, c_int) -> c_int>("cuDeviceGetName");
        let (name, code, mut devices) = (name.map_err(missing)?, init(0), 0);
        if code != 0 || count(&raw mut devices) != 0 || devices == 0 {
            return Err(format!("NVIDIA's driver finds no device (`cuInit` gave {code})"));
        }
        let name_of = |device| {
            let mut text = [0; 256];
            name(text.as_mut_ptr(), 255, device);
            CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
        };
        Ok((0..devices).map(name_of).collect())
    }
}

/// NVRTC's file: where the loader finds it, else where a toolkit, conda or pip has put it.
pub fn nvrtc() -> Option<&'static Path> {
    static FOUND: OnceLock<Option<PathBuf>> = OnceLock::new();
    let places: [fn() -> Vec<PathBuf>; 4] = [loader_folders, toolkit_folders, pip_folders, python_folders];
    let search = || places.into_iter().flat_map(|place| place()).find_map(|dir| matching(&dir, "libnvrtc.so*").pop());
    FOUND.get_or_init(search).as_deref()
}

pub fn sanitizer() -> Option<PathBuf> {
    tool("compute-sanitizer")
}

pub fn nvcc() -> Option<PathBuf> {
    ["NVCC", "CUDACXX"].into_iter().flat_map(folders_in).find(|path| is_executable(path)).or_else(|| tool("nvcc"))
}

fn tool(name: &str) -> Option<PathBuf> {
    let in_toolkits = toolkits().into_iter().map(|root| root.join("bin").join(name));
    on_path(name).chain(in_toolkits).find(|path| is_executable(path))
}

/// A folder of links through which the program finds NVRTC. NVRTC's own folder will not do: pip's has no plain
/// `libnvrtc.so`, and a toolkit's would bring all its other libraries along.
pub(super) fn link_nvrtc(scratch: &Path, program: &Program) -> io::Result<Option<PathBuf>> {
    let Some((library, home)) = nvrtc().and_then(|file| Some((file, file.parent()?))) else { return Ok(None) };
    let links = scratch.join("nvrtc");
    fs::create_dir(&links)?;
    symlink(library, links.join(NVRTC))?;
    let unresolved = program.libraries.iter().filter(|(name, file)| name.starts_with("libnvrtc.so.") && file.is_none());
    for file in unresolved.map(|(name, _)| home.join(name)).chain(matching(home, "libnvrtc-builtins.so*")) {
        symlink(&file, links.join(file.file_name().unwrap_or_default()))?;
    }
    Ok(Some(links))
}

fn loader_folders() -> Vec<PathBuf> {
    let cache = output_of(Command::new("/sbin/ldconfig").arg("-p"));
    let cached = cache.lines().filter(|line| line.contains(NVRTC)).filter_map(|line| line.split_once(" => "));
    let cached = cached.filter_map(|(_, file)| Path::new(file).parent().map(Path::to_owned));
    folders_in("LD_LIBRARY_PATH").into_iter().chain(cached).collect()
}

/// The roots of CUDA toolkits and of the active conda environment.
fn toolkits() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"].into_iter().flat_map(folders_in);
    let usual = ["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from);
    let versioned = matching(Path::new("/usr/local"), "cuda-*").into_iter().rev();
    named.chain(on_path("nvcc").filter_map(prefix_of)).chain(usual).chain(versioned).collect()
}

fn toolkit_folders() -> Vec<PathBuf> {
    let roots = toolkits().into_iter().chain(folders_in("PATH").into_iter().map(|programs| programs.join("..")));
    roots.flat_map(|root| ["lib64", "lib", "targets/*/lib"].map(|dir| matching(&root, dir))).flatten().collect()
}

fn pip_folders() -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let mut prefixes: Vec<PathBuf> = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(folders_in).collect();
    prefixes.extend(on_path("python3").filter_map(prefix_of));
    prefixes.extend([".venv".into(), home.join(".local"), "/usr/local".into()]);
    prefixes.extend(matching(&home, ".pyenv/versions/*"));
    let packages = prefixes.iter().flat_map(|prefix| matching(prefix, "lib*/python3*/*-packages"));
    wheels_in(folders_in("PYTHONPATH").into_iter().chain(packages))
}

/// The last resort, since Python is slow to start.
fn python_folders() -> Vec<PathBuf> {
    let listing = output_of(Command::new("python3").args(["-c", "import sys; print(*sys.path, sep='\\n')"]));
    wheels_in(listing.lines().map(PathBuf::from))
}

fn wheels_in(packages: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    packages.flat_map(|dir| matching(&dir, "nvidia/*/lib")).collect()
}

/// `/opt/x` for `/opt/x/bin/tool`.
fn prefix_of(program: PathBuf) -> Option<PathBuf> {
    program.ancestors().nth(2).map(Path::to_owned)
}

/// The absolute paths below `dir` that fit a glob, sorted.
fn matching(dir: &Path, pattern: &str) -> Vec<PathBuf> {
    let Ok(dir) = std::path::absolute(dir) else { return Vec::new() };
    let paths = glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(&dir.to_string_lossy())));
    paths.into_iter().flatten().flatten().collect()
}

/// Empty if the command is missing.
fn output_of(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output();
    String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default()).into_owned()
}
