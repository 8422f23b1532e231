//! What an old codebase needs: levels, settings, excludes, allows and a baseline.

use crate::harness::{Folder, RACY, RULE, each, manifest, text};

const NONE: [&str; 0] = [];

#[test]
fn the_last_level_flag_wins() {
    let folder = Folder::racy("");
    let levels =
        |arguments: &str| folder.findings(&arguments.replace("RULE", RULE)).join(" ").replace(" src/main.rs", "");
    assert_eq!(levels("-A RULE"), "");
    assert_eq!(levels("-A RULE -W RULE"), "warn");
    assert_eq!(levels("-W RULE -A all"), "");
    assert_eq!(levels("-D warnings -W RULE"), "deny");
    folder.call(&format!("-W {RULE}")).ends(0, "1 warning");
}

#[test]
fn the_package_wins_over_the_workspace_and_a_flag_over_both() {
    let folder = Folder::with(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"a\", \"b\"]\n[workspace.metadata.inflight]\nallow = [\"all\"]"),
        ("a/Cargo.toml", &manifest("a", &format!("[package.metadata.inflight]\nwarn = [\"{RULE}\"]"))),
        ("a/src/main.rs", RACY),
        ("b/Cargo.toml", &manifest("b", "")),
        ("b/src/main.rs", RACY),
    ]);
    assert_eq!(folder.findings(""), ["warn a/src/main.rs"]);
    assert_eq!(folder.findings("check a b"), ["warn a/src/main.rs"]);
    assert_eq!(folder.findings(&format!("-D {RULE}")), ["deny a/src/main.rs", "deny b/src/main.rs"]);
}

#[test]
fn a_mistake_in_the_settings_is_named_with_its_file() {
    for (setting, cause) in [
        ("exlude = []", "did you mean `exclude`?"),
        ("deny = [\"redundant_snyc\"]", "did you mean `redundant_sync`?"),
        ("redundant_sync = \"warn\"", "as in `warn = [\"redundant_sync\"]`"),
        ("warn = [\"all\"]\ndeny = [\"all\"]", "two levels"),
        ("strict = \"yes\"", "`strict`: invalid type"),
        ("ranks = [2, 0]", "`ranks`: expected a number"),
        ("exclude = [\"src/[\"]", "cannot exclude `src/[`"),
        ("api = [{ function = \"f\", wirtes = [0] }]", "did you mean `writes`?"),
    ] {
        let call = Folder::racy(&format!("[package.metadata.inflight]\n{setting}")).call("");
        call.ends(2, cause).ends(2, "in `[package.metadata.inflight]` of");
    }
    Folder::racy("[package.metadata.inflight]\nwarn = [").call("check src").ends(2, "cannot parse");
}

#[test]
fn excludes_are_folders_files_or_globs() {
    let with = |pattern: &str| {
        let folder = Folder::racy(&format!("[package.metadata.inflight]\nexclude = [\"{pattern}\"]"));
        folder.write("src/bin/old_halo.rs", RACY);
        folder
    };
    for pattern in ["src/bin", "./src/bin/", "src/bin/old_halo.rs", "old_*.rs", "**/bin/**", "src/*/*.rs"] {
        assert_eq!(with(pattern).findings(""), ["deny src/main.rs"], "{pattern}");
    }
    assert_eq!(with("src/bi").findings("--exclude-path src/main.rs"), ["deny src/bin/old_halo.rs"]);
}

#[test]
fn a_baseline_lets_only_new_findings_fail() {
    let folder = Folder::racy("[package.metadata.inflight]\nbaseline = \"ci/accepted.json\"");
    folder.call("").ends(2, "--write-baseline");
    folder.call("--write-baseline ci/accepted.json").ends(0, "1 finding to the baseline");
    folder.write("src/main.rs", format!("// moved\n\n{}", RACY.replace("    ", "  ")));
    folder.call("").ends(0, "the baseline accepts 1 more");
    assert_eq!(Folder::at(folder.path.join("src")).findings("check main.rs"), NONE);

    folder.write("src/bin/new.rs", RACY);
    assert_eq!(folder.findings(""), ["deny src/bin/new.rs"]);
    folder.write("ci/accepted.json", "<<<<<<< HEAD");
    folder.call("").ends(2, "it is not a baseline file");
}

#[test]
fn an_allow_silences_its_rule_and_is_reported_when_it_does_not() {
    let rules = |from: &str, allow: &str| {
        let folder = Folder::racy("");
        folder.write("src/main.rs", RACY.replacen(from, &format!("{}\n{from}", allow.replace("RULE", RULE)), 1));
        each(&folder.report("").1, |finding| text(&finding["rule"]).to_owned())
    };
    assert_eq!(rules("    universe.world", "// inflight: allow(RULE) known"), NONE);
    assert_eq!(rules("pub fn", "#[inflight::allow(RULE, reason = \"known\")]"), NONE);
    assert_eq!(rules("    let universe", "// inflight: allow(RULE) known"), ["unused_allow", RULE]);
    assert_eq!(rules("pub fn", "#[inflight::allow(unsynced, reason = \"known\")]"), ["unused_allow", RULE]);
}

#[test]
fn an_incomplete_check_keeps_the_old_baseline() {
    let folder = Folder::racy("");
    folder.call("--write-baseline accepted.json").ends(0, "1 finding to the baseline");
    let old = folder.read("accepted.json");
    folder.write("src/main.rs", format!("{RACY}fn half( {{"));
    folder.call("--write-baseline accepted.json").ends(2, "`accepted.json` is not written");
    folder.call("exec --write-baseline accepted.json -- false");
    assert_eq!(folder.read("accepted.json"), old);
}
