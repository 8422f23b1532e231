//! The second cargo, which builds the carried libraries, keeps to what the first was told.

#[allow(dead_code)]
#[path = "../../build/cache.rs"]
mod cache;
#[path = "../../build/outer.rs"]
mod outer;

use std::{fs, os::unix::fs::PermissionsExt};

use cache::Cache;
use outer::{OuterBuild, unlocked_package};

#[test]
fn the_flags_of_the_outer_cargo_are_known() {
    for (words, is_offline, is_locked, folder) in [
        ("cargo build -q", false, false, Some("/app")),
        ("cargo --offline test -- --locked", true, false, Some("/app")),
        ("cargo build --frozen --manifest-path=gpu/Cargo.toml", true, true, Some("/app/gpu/Cargo.toml")),
        ("cargo build --config net.offline=true", true, false, Some("/app")),
        ("cargo install --locked --path lint", false, true, None),
    ] {
        let expected =
            OuterBuild { is_offline, is_locked, is_quiet: words.contains(" -q"), folder: folder.map(Into::into) };
        assert_eq!(OuterBuild::new(&words.replace(' ', "\0"), "/app".as_ref()), expected, "{words}");
    }
}

#[test]
fn a_lock_file_may_lose_packages_but_gain_none() {
    let package = |name: &str, version: &str| {
        format!("[[package]]\nname = \"{name}\"\nversion = \"{version}\"\nsource = \"a\"\n")
    };
    let old = package("libc", "0.2.1") + &package("syn", "3.0.0");
    assert_eq!(unlocked_package(&old.replace('\n', "\r\n"), &package("libc", "0.2.1")), None);
    assert_eq!(unlocked_package(&old, &package("libc", "0.2.2")).as_deref(), Some("libc 0.2.2"));
}

#[test]
fn a_build_is_taken_from_the_cache_only_if_it_is_whole_and_of_the_same_inputs() {
    let [home, built, out] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let folder = home.path().join("inflight");
    let cache = |inputs| Cache::in_folder(&folder, inputs).unwrap();
    let has = |inputs, profile| cache(inputs).get(profile, &["a.so"], out.path());
    fs::write(built.path().join("a.so"), "code").unwrap();
    cache(1).put("quick", &["a.so"], built.path()).unwrap();
    assert!(!has(2, "quick") && !has(1, "carried") && has(1, "quick"));
    assert_eq!(fs::read(out.path().join("a.so")).unwrap(), b"code");

    fs::write(folder.join("builds/0000000000000001-quick/a.so"), "co").unwrap();
    assert!(!has(1, "quick"));
    (1..20).for_each(|inputs| cache(inputs).put("quick", &["a.so"], built.path()).unwrap());
    assert_eq!(fs::read_dir(folder.join("builds")).unwrap().count(), 8);

    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(Cache::in_folder(&folder, 1).is_none());
}
