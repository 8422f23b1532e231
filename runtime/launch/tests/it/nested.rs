//! The second cargo, which builds the carried libraries, keeps to what the first was told.

#[path = "../../build/outer.rs"]
mod outer;

use outer::{OuterBuild, unlocked_package};

#[test]
fn the_flags_of_the_outer_cargo_are_known() {
    for (words, is_offline, is_locked, folder) in [
        ("cargo build", false, false, Some("/app")),
        ("cargo --offline test -- --locked", true, false, Some("/app")),
        ("cargo build --frozen --manifest-path=gpu/Cargo.toml", true, true, Some("/app/gpu/Cargo.toml")),
        ("cargo build --config net.offline=true", true, false, Some("/app")),
        ("cargo install --locked --path lint", false, true, None),
    ] {
        let expected = OuterBuild { is_offline, is_locked, folder: folder.map(Into::into) };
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
