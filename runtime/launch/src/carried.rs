//! The shim and the simulator, which travel inside the executable and are unpacked on first use.

use std::{
    env,
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, symlink},
    path::{Path, PathBuf},
};

use rustix::{
    fs::{StatVfsMountFlags, statvfs},
    process::geteuid,
};

/// Names a folder with builds of the libraries, to use in place of the embedded ones.
const OVERRIDE: &str = "INFLIGHT_LIBRARY_DIR";

const SHIM: &str = "libinflight_shim.so";
const SIM: &str = "libinflight_sim.so";
const CUDART: &str = "libinflight_cudart.so";

static EMBEDDED: [(&str, &[u8]); 3] = [
    (SHIM, include_bytes!(concat!(env!("OUT_DIR"), "/libinflight_shim.so"))),
    (SIM, include_bytes!(concat!(env!("OUT_DIR"), "/libinflight_sim.so"))),
    (CUDART, include_bytes!(concat!(env!("OUT_DIR"), "/libinflight_cudart.so"))),
];

/// The libraries that the simulator stands in for, and the major versions under which programs ask for them.
const STANDS_IN_FOR: [(&str, &[u32]); 8] = [
    ("cuda", &[1]),
    ("cublas", &[11, 12, 13]),
    ("cublasLt", &[11, 12, 13]),
    ("cufft", &[10, 11, 12]),
    ("curand", &[10]),
    ("cusolver", &[11, 12]),
    ("cusparse", &[11, 12]),
    ("nccl", &[2]),
];

/// Where the libraries are on disk.
#[derive(Clone, Debug)]
pub struct Libraries {
    /// The library to preload.
    pub shim: PathBuf,
    /// A folder for the library path, which holds the simulator under the names of CUDA's libraries.
    pub sim_dir: PathBuf,
    /// The CUDA runtime API for the simulator, which is preloaded too. A folder of the user's builds may lack it.
    pub cudart: Option<PathBuf>,
    /// A folder that holds it under the versioned names, for a program that finds no runtime of NVIDIA's to link.
    pub cudart_dir: PathBuf,
}

impl Libraries {
    /// A copy in the new folder `dir`, for nodes that see that folder and not ours.
    pub(crate) fn copy_to(&self, dir: &Path) -> io::Result<Self> {
        prepare(dir)?;
        for name in [SHIM, SIM].into_iter().chain(self.cudart.as_ref().map(|_| CUDART)) {
            fs::copy(self.shim.with_file_name(name), dir.join(name))?;
        }
        link_simulator(dir, dir.join("sim"))
    }
}

/// Unpacks the libraries unless they are there already. Any number of ranks may do so at once.
pub fn libraries() -> io::Result<Libraries> {
    if let Some(dir) = env::var_os(OVERRIDE) {
        return from_folder(Path::new(&dir));
    }
    if EMBEDDED.iter().any(|(_, bytes)| bytes.is_empty()) {
        return Err(io::Error::other(format!(
            "this build has no runtime, as it was made with INFLIGHT_CARRY=0; build without that, or set {OVERRIDE}"
        )));
    }
    in_cache(|cache| {
        let dir = cache.join(env!("INFLIGHT_CARRIED_HASH"));
        fs::create_dir_all(&dir)?;
        for (name, bytes) in EMBEDDED {
            unpack(&dir, name, bytes)?;
        }
        link_simulator(&dir, dir.join("sim"))
    })
}

fn from_folder(dir: &Path) -> io::Result<Libraries> {
    if let Some(name) = [SHIM, SIM].into_iter().find(|name| !dir.join(name).is_file()) {
        return Err(io::Error::other(format!("{OVERRIDE} names {}, which has no {name}", dir.display())));
    }
    let dir = dir.canonicalize()?;
    let identity = fs::metadata(&dir)?;
    in_cache(|cache| link_simulator(&dir, cache.join(format!("sim-{:x}-{:x}", identity.dev(), identity.ino()))))
}

/// Runs `action` in the first cache folder where it works. The home folder comes first: a cluster's nodes share it.
fn in_cache(action: impl Fn(&Path) -> io::Result<Libraries>) -> io::Result<Libraries> {
    let home = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let temporary = env::temp_dir().join(format!("inflight-{}", geteuid().as_raw()));
    let mut failures = String::new();
    for cache in home.map(|home| home.join("inflight")).into_iter().chain([temporary]) {
        match prepare(&cache).and_then(|()| action(&cache)) {
            Ok(libraries) => return Ok(libraries),
            Err(error) => failures += &format!("{}: {error}; ", cache.display()),
        }
    }
    Err(io::Error::other(format!("cannot unpack the runtime ({failures}set XDG_CACHE_HOME to a folder of your own)")))
}

/// Creates a cache folder, and makes sure that code can be loaded from it and that no one else can put code there.
fn prepare(cache: &Path) -> io::Result<()> {
    let refuse = |why: &str| Err(io::Error::other(why));
    if cache.is_relative() || cache.to_string_lossy().contains([' ', ':', ';']) {
        return refuse("the loader needs an absolute path without spaces, colons or semicolons");
    }
    DirBuilder::new().recursive(true).mode(0o700).create(cache)?;
    let (link, folder) = (fs::symlink_metadata(cache)?, fs::metadata(cache)?);
    if [link.uid(), folder.uid()] != [geteuid().as_raw(); 2] || folder.mode() & 0o022 != 0 {
        return refuse("other users can write to it");
    }
    if statvfs(cache)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return refuse("it is mounted noexec");
    }
    Ok(())
}

/// A file appears whole or not at all. A damaged one is replaced, and a whole one never: another rank may have it loaded.
fn unpack(dir: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let path = dir.join(name);
    let is_whole = || fs::read(&path).is_ok_and(|found| found == bytes);
    if is_whole() {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    match file.persist_noclobber(&path) {
        Err(refused) if !is_whole() => refused.file.persist(&path).map(drop).map_err(|failed| failed.error),
        _ => Ok(()),
    }
}

fn link_simulator(dir: &Path, sim_dir: PathBuf) -> io::Result<Libraries> {
    let cudart_dir = sim_dir.join("cudart");
    fs::create_dir_all(&cudart_dir)?;
    for (library, versions) in STANDS_IN_FOR {
        for suffix in versions.iter().map(|version| format!(".{version}")).chain([String::new()]) {
            link(&dir.join(SIM), &sim_dir.join(format!("lib{library}.so{suffix}")))?;
        }
    }
    let cudart = Some(dir.join(CUDART)).filter(|file| file.is_file());
    if let Some(file) = &cudart {
        link(file, &sim_dir.join("libcudart.so"))?;
        for version in ["11.0", "12", "13"] {
            link(file, &cudart_dir.join(format!("libcudart.so.{version}")))?;
        }
    }
    Ok(Libraries { shim: dir.join(SHIM), sim_dir, cudart, cudart_dir })
}

fn link(file: &Path, name: &Path) -> io::Result<()> {
    if fs::read_link(name).is_ok_and(|target| target != file) {
        fs::remove_file(name)?;
    }
    match symlink(file, name) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
