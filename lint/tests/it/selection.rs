//! Cargo's flags choose packages, targets and features as they do in cargo.

use crate::harness::{Folder, RACY, manifest};

fn files(folder: &Folder, arguments: &str) -> String {
    folder.findings(arguments).join(" ").replace("deny ", "")
}

#[test]
fn packages() {
    let folder = Folder::with(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"a\", \"b\"]\nresolver = \"2\""),
        ("a/Cargo.toml", &manifest("solver-a", "")),
        ("a/src/main.rs", RACY),
        ("b/Cargo.toml", &manifest("solver-b", "")),
        ("b/src/lib.rs", RACY),
    ]);
    assert_eq!(files(&folder, ""), "a/src/main.rs b/src/lib.rs");
    assert_eq!(files(&folder, "-p solver-b@0.1"), "b/src/lib.rs");
    assert_eq!(files(&folder, "--workspace --exclude *-b"), "a/src/main.rs");
    let member = Folder::at(folder.path.join("a/src"));
    assert_eq!(files(&member, ""), "a/src/main.rs");
    assert_eq!(files(&member, "--workspace"), "a/src/main.rs b/src/lib.rs");
}

#[test]
fn names_of_the_api_only_count_in_the_packages_that_can_use_it() {
    let reaching = |dependencies: &str, call: &str| {
        let server = format!("[package]\nname = \"server\"\nedition = \"2021\"\n[dependencies]\n{dependencies}");
        let folder = Folder::with(&[
            ("Cargo.toml", "[workspace]\nmembers = [\"solver\", \"server\"]\nresolver = \"2\""),
            ("Cargo.lock", "version = 4\n[[package]]\nname = \"cudarc\"\nversion = \"0.19.10\""),
            ("solver/Cargo.toml", &manifest("solver", "")),
            ("solver/src/main.rs", RACY),
            ("server/Cargo.toml", &server),
            ("server/src/lib.rs", &format!("pub fn reply(stream: &Peer, job: &Job) {{ stream.{call}(job); }}")),
        ]);
        folder.call("check -p server --stats").stderr.contains("1 function that can reach")
    };
    let (cudarc, mpi) = ("cudarc = \"0.19\"", "mpi = \"0.8\"");
    assert_eq!([reaching("", "wait"), reaching(cudarc, "wait")], [false, true]);
    assert_eq!([reaching(cudarc, "send"), reaching(mpi, "send")], [false, true]);
}

#[test]
fn targets() {
    let folder = Folder::racy("");
    folder.write("examples/demo.rs", RACY);
    folder.write("src/lib.rs", format!("#[cfg(test)]\nmod tests {{ {} }}", RACY.replace("pub fn", "#[test] fn")));
    assert_eq!(files(&folder, ""), "src/main.rs");
    assert_eq!(files(&folder, "--lib"), "");
    assert_eq!(files(&folder, "--example demo"), "examples/demo.rs");
    assert_eq!(files(&folder, "--all-targets"), "examples/demo.rs src/lib.rs src/main.rs");
}

#[test]
fn code_that_test_builds_lack_is_checked_beside_them() {
    let racy = RACY.replace("pub fn main", "pub fn exchange");
    for library in [
        format!("#[cfg(not(any(miri, test)))] pub mod real {{ {racy} }}"),
        format!("cfg_if::cfg_if! {{ if #[cfg(test)] {{}} else {{ {racy} }} }}"),
        racy.replace("    let universe", "    if cfg!(test) { return Ok(()); }\n    let universe"),
    ] {
        let folder = Folder::with(&[("Cargo.toml", &manifest("solver", "")), ("src/lib.rs", &library)]);
        assert_eq!(files(&folder, "--all-targets"), "src/lib.rs", "{library}");
    }
}

#[test]
fn features_reach_a_path_dependency_outside_the_workspace() {
    let features = "halo = { path = \"../halo\", package = \"halo-sys\", default-features = false }\n\
                    [features]\ndefault = []\nfast = [\"faster\"]\nfaster = [\"halo/direct\"]";
    let library = RACY.replace("pub fn", "#[cfg(feature = \"direct\")] pub fn");
    let folder = Folder::with(&[
        ("app/Cargo.toml", &manifest("app", features)),
        ("app/src/main.rs", "fn main() { #[cfg(feature = \"faster\")] halo::main().unwrap(); }"),
        ("halo/Cargo.toml", &manifest("halo-sys", "[features]\ndirect = []")),
        ("halo/src/lib.rs", &library),
    ]);
    let count = |arguments| Folder::at(folder.path.join("app")).findings(arguments).len();
    assert_eq!(["-F default", "-F fast", "--all-features", "--features default,app/faster"].map(count), [0, 1, 1, 1]);
}

/// A package with these tables and files, in which cudarc is optional if a feature names it.
fn package(tables: &str, files: &[(&str, &str)]) -> Folder {
    let mut manifest = manifest("app", tables);
    if tables.contains("cudarc") {
        manifest = manifest.replace("\"0.19\"", "{ version = \"0.19\", optional = true }");
    }
    let folder = Folder::with(files);
    folder.write("Cargo.toml", manifest);
    folder
}

#[test]
fn a_feature_that_brings_in_cuda_is_turned_on_unless_a_flag_chooses() {
    let tables =
        "[features]\nfast = [\"cudarc\"]\nplots = []\n[[bin]]\nname = \"solve\"\nrequired-features = [\"fast\"]";
    let folder = package(tables, &[("src/lib.rs", ""), ("src/bin/solve.rs", RACY)]);
    folder.call("").ends(1, "gate CUDA or MPI code: fast\n").ends(1, "src/bin/solve.rs");
    folder.call("--bin solve").ends(1, "src/bin/solve.rs");
    folder
        .call("--features plots")
        .ends(0, "the optional dependency `cudarc` is off")
        .closes(0, "met no CUDA or MPI call");
    folder.call("--no-default-features --bin solve").ends(2, "needs `--features fast`");
}

#[test]
fn so_is_one_that_only_the_source_or_a_target_ties_to_such_code() {
    let tables = "[features]\ndirect = []\nplots = []\nno-gpu = []";
    let others = "#[cfg(feature = \"plots\")] mod plots {} #[cfg(feature = \"no-gpu\")] compile_error!();";
    let statement =
        RACY.replace("    universe.world()", "    #[cfg(any(docsrs, feature = \"direct\"))] universe.world()");
    for (root, module) in [
        ("#[cfg(feature = \"direct\")] pub mod halo;", RACY),
        ("pub mod halo;", &format!("#![cfg(feature = \"direct\")]\n{RACY}")),
        ("pub mod halo;", &RACY.replace("pub fn", "#[cfg(feature = \"direct\")] pub fn")),
        ("pub mod halo;", &statement),
    ] {
        let folder = package(tables, &[("src/lib.rs", &format!("{root} {others}")), ("src/halo.rs", module)]);
        folder.call("").ends(1, "gate CUDA or MPI code: direct\n");
    }
    let tables = format!("{tables}\n[[bin]]\nname = \"solve\"\nrequired-features = [\"direct\"]");
    package(&tables, &[("src/lib.rs", ""), ("src/bin/solve.rs", RACY)]).call("").ends(1, "code: direct\n");
}

#[test]
fn so_is_one_that_brings_in_an_optional_package_with_such_code() {
    let app = "[package]\nname = \"app\"\n[dependencies]\nbackend = { path = \"../backend\", optional = true }\n\
               [features]\nfast = [\"dep:backend\"]";
    let folder = Folder::with(&[
        ("app/Cargo.toml", app),
        ("app/src/main.rs", "fn main() { #[cfg(feature = \"fast\")] backend::main().unwrap(); }"),
        ("backend/Cargo.toml", &manifest("backend", "")),
        ("backend/src/lib.rs", RACY),
    ]);
    Folder::at(folder.path.join("app")).call("").ends(1, "code: fast\n");
}

#[test]
fn a_feature_that_adds_a_wait_hides_no_race() {
    let wait = "    #[cfg(feature = \"careful\")] stream.synchronize()?;\n    universe.world()";
    let program = RACY.replace("    universe.world()", wait);
    for tables in ["[features]\ncareful = []", "[features]\ncuda = [\"dep:cudarc\"]\ncareful = [\"cuda\"]"] {
        let folder = package(tables, &[("src/main.rs", &program)]);
        assert_eq!((files(&folder, ""), files(&folder, "--all-features")), ("src/main.rs".into(), String::new()));
    }
}

#[test]
fn a_path_has_every_feature_unless_a_flag_chooses() {
    let program = RACY.replace("pub fn main", "#[cfg(feature = \"halo\")] pub fn main");
    let folder = package(
        "[features]\ndefault = [\"full\"]\nfull = [\"halo\"]\nhalo = []\nplots = []",
        &[("src/lib.rs", &program)],
    );
    let count = |flags| folder.findings(&format!("check src {flags}")).len();
    let flags =
        ["", "-F plots", "--no-default-features -F full", "--no-default-features -F plots", "--no-default-features"];
    assert_eq!(flags.map(count), [1, 1, 1, 0, 0]);
    folder.call("check src -F hallo").ends(2, "`halo`");
}

#[test]
fn a_path_has_the_features_of_the_packages_that_are_checked_in_it() {
    let program = RACY.replace("pub fn main", "#[cfg(feature = \"halo\")] pub fn main");
    let for_unix = "[target.'cfg(unix)'.dependencies]\nhalo = { version = \"1\", optional = true }";
    let files = [
        ("src/lib.rs", ""),
        // No manifest lies beside this folder, so it is not cargo's.
        ("crates/target/Cargo.toml", &manifest("solver", for_unix)),
        ("crates/target/src/lib.rs", &program),
        ("built/CACHEDIR.TAG", ""),
        ("built/Cargo.toml", &manifest("copy", "[features]\nstale = []")),
    ];
    let folder = package("", &files);
    let count = |flags| folder.findings(&format!("check . {flags}")).len();
    assert_eq!(["-F halo", "--no-default-features"].map(count), [1, 0]);
    folder.call("check . -F stale").ends(2, "has the feature `stale`");
}

#[test]
fn such_code_in_a_package_that_the_workspace_excludes_is_named() {
    let files = [("src/lib.rs", ""), ("halo/Cargo.toml", &manifest("halo", "")), ("halo/src/lib.rs", RACY)];
    let folder = package("[workspace]\nexclude = [\"halo\"]", &files);
    folder.call("").ends(0, "`check halo` checks it").closes(0, "met no CUDA or MPI call");
    folder.call("check halo").ends(1, "halo/src/lib.rs");
}
