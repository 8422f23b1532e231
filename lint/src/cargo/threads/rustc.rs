//! Gets rustc ready to build for threads: compiles the object that the program is linked with, and gives the flags.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use memchr::memmem;

/// LLVM's pass for ThreadSanitizer, which needs no nightly compiler. It runs after the optimizer.
const PASS: [&str; 4] = [
    "-Cpasses=forceattrs function(tsan)",
    "-Cllvm-args=-force-attribute=sanitize_thread",
    "-Cllvm-args=-tsan-instrument-func-entry-exit=0",
    "-Cllvm-args=-tsan-handle-cxx-exceptions=0",
];

pub const NO_ACCESSES: &str = "-Cllvm-args=-tsan-instrument-memory-accesses=0";

/// With several units, loops are vectorized only after the pass, whose calls then prevent that. The pass leaves out the
/// accesses of vectors that have over 16 bytes.
pub const VECTORIZED: &str = "-Ccodegen-units=1";

const PROBE: &str = "#![no_std]
#[unsafe(no_mangle)]
fn probe(atomic: &core::sync::atomic::AtomicU32, plain: &mut u32) {
    *plain = atomic.load(core::sync::atomic::Ordering::SeqCst);
}";

/// The standard library's functions whose atomics the pass cannot reach, as they are compiled already.
///
/// Each has a part of its mangled name, and then the argument that points to its atomics and their size in bytes.
const PRECOMPILED: [(&str, &str); 10] = [
    ("5Mutex14lock_contended", "0, 4"),
    ("6RwLock14read_contended", "0, 8"),
    ("6RwLock15write_contended", "0, 8"),
    ("7Condvar4wait", "1, 4"),
    ("7Condvar12wait_timeout", "1, 4"),
    ("7Barrier4wait", "0, 4"),
    ("4Once4call", "0, 4"),
    ("9ScopeData29decrement_num_running_threads", "0, 24"),
    ("4unix6Thread3new", "0, 0"),
    ("4park", "parks"),
];

/// The same for those that not every release has.
const OPTIONAL: [(&str, &str); 3] =
    [("4Once4wait", "0, 4"), ("4Once10wait_force", "0, 4"), ("12park_timeout", "parks")];

/// Rust's standard library uses none of these.
const FOREIGN: [&str; 9] = [
    "pthread_mutex_lock",
    "pthread_mutex_trylock",
    "pthread_rwlock_rdlock",
    "pthread_rwlock_wrlock",
    "pthread_spin_lock",
    "pthread_barrier_wait",
    "sem_wait",
    "sem_trywait",
    "sem_post",
];

pub struct Recipe {
    rustc: OsString,
    triple: String,
    /// The functions that the linker wraps, each with how.
    wraps: Vec<(String, &'static str)>,
}

impl Recipe {
    pub fn new(rustc: OsString, triple: &str) -> Result<Self> {
        let folder = Command::new(&rustc).args(["--print", "target-libdir", "--target", triple]).output();
        let folder = String::from_utf8_lossy(&folder.context("cannot start rustc")?.stdout).trim().to_owned();
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_std = |path: &PathBuf| {
            path.file_name()
                .unwrap_or_default()
                .to_str()
                .is_some_and(|it| it.starts_with("libstd-") && it.ends_with(".rlib"))
        };
        let library = fs::read(files.into_iter().find(is_std).context("rustc's standard library was not found")?)?;
        let symbols = symbols(&library).context("rustc's standard library has no index")?;
        let mut wraps: Vec<_> = FOREIGN.map(|name| (name.to_owned(), "foreign")).into();
        for (index, (end, how)) in PRECOMPILED.into_iter().chain(OPTIONAL).enumerate() {
            let before = wraps.len();
            // The method of that name serves channels and scopes, whose own atomics are more exact.
            let is_meant = |symbol: &&&str| is_named(symbol, end) && !(how == "parks" && symbol.contains("6Thread"));
            wraps.extend(symbols.iter().filter(is_meant).map(|&symbol| (symbol.into(), how)));
            ensure!(wraps.len() > before || index >= PRECOMPILED.len(), "this release of Rust has other locks");
        }
        Ok(Self { rustc, triple: triple.to_owned(), wraps })
    }

    /// The object's source files. They differ for each release of Rust.
    pub fn sources(&self) -> [(&'static str, String); 4] {
        [
            ("object.rs", include_str!("object.rs").into()),
            ("threads.rs", inflight_launch::THREADS_INTERFACE.into()),
            ("wraps.rs", self.wraps.iter().map(|(name, how)| format!("wrap!({name:?}, {how});\n")).collect()),
            ("probe.rs", PROBE.into()),
        ]
    }

    /// Makes sure that the object is in `folder`, and gives the flags for each crate of the program.
    pub fn prepare(&self, folder: &Path) -> Result<Vec<String>> {
        let object = folder.join("threads.o");
        if !object.is_file() {
            fs::create_dir_all(folder).with_context(|| format!("cannot create `{}`", folder.display()))?;
            let scratch = tempfile::tempdir_in(folder)?;
            self.sources().iter().try_for_each(|(name, text)| fs::write(scratch.path().join(name), text))?;
            let probed = fs::read(self.compile(&scratch.path().join("probe.rs"), &PASS)?)?;
            let calls = |name: &str| memmem::find(&probed, name.as_bytes()).is_some();
            ensure!(calls("__tsan_atomic32_load") && calls("__tsan_write4"), "rustc does not run LLVM's `tsan` pass");
            fs::rename(self.compile(&scratch.path().join("object.rs"), &[])?, &object)?;
        }
        let names = self.wraps.iter().map(|(name, _)| name.as_str()).chain(["pthread_create", "pthread_join"]);
        let wraps: String = names.map(|name| format!(",--wrap={name}")).collect();
        let object = object.to_str().context("the target folder's name is not UTF-8")?;
        let linked = [object, &format!("-Wl{wraps}"), "-ldl", "-lpthread"].map(|word| format!("-Clink-arg={word}"));
        Ok(PASS.map(String::from).into_iter().chain(linked).collect())
    }

    fn compile(&self, source: &Path, flags: &[&str]) -> Result<PathBuf> {
        let object = source.with_extension("o");
        let mut rustc = Command::new(&self.rustc);
        rustc.args(["--edition=2021", "--crate-type=lib", "--emit=obj", "-Copt-level=3", "-Ccodegen-units=1"]);
        rustc.args(["--cap-lints=allow", "--target", &self.triple]).args(flags).arg(source).arg("-o").arg(&object);
        let output = rustc.output().context("cannot start rustc")?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "rustc said: {}", said.lines().next().unwrap_or("nothing"));
        Ok(object)
    }
}

/// The names in an archive's index, which is its first member: their number, their offsets, and then they.
fn symbols(archive: &[u8]) -> Option<Vec<&str>> {
    const HEADERS: usize = 68;
    let (count, rest) = archive.get(HEADERS..).filter(|_| archive.starts_with(b"!<arch>\n/ "))?.split_first_chunk()?;
    let count = u32::from_be_bytes(*count) as usize;
    rest.get(4 * count..)?.split(|&byte| byte == 0).take(count).map(|name| str::from_utf8(name).ok()).collect()
}

/// Whether a symbol's path ends so, in either of Rust's manglings.
fn is_named(symbol: &str, end: &str) -> bool {
    match symbol.strip_prefix("_ZN") {
        Some(legacy) => legacy.rsplit_once("17h").is_some_and(|(path, _)| path.ends_with(end)),
        // This one has a back reference between a module and its type.
        None => match end.strip_prefix("4unix") {
            Some(rest) => symbol.contains("4unixNtB") && symbol.ends_with(rest),
            None => symbol.ends_with(end),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::is_named;

    #[test]
    fn both_manglings_are_known() {
        let start = "4unix6Thread3new";
        assert!(is_named("_ZN3std3sys6thread4unix6Thread3new17h0123456789abcdefE", start));
        assert!(is_named("_RNvMs0_NtNtNtCs1_3std3sys6thread4unixNtB5_6Thread3new", start));
        assert!(!is_named("_RNvMs_NtNtCs1_3std6thread6threadNtB4_6Thread3new", start));
        assert!(!is_named("_ZN3std4sync4once4Once10wait_force17h0123456789abcdefE", "4Once4wait"));
    }
}
