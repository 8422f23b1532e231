//! The programs in `rules` and `constructs` say what the lint must find in them.
//!
//! `//~ RULE` marks the line of a finding's later access, and no other line may have one. `//~ needed` marks a wait
//! whose removal must add a finding, and `//~ lost` a place where the lint says that it lost track.
//! `//@ cudarc VERSION` chooses the release. The programs in `rules` also have
//! snapshots of their diagnostics, which `BLESS=1` rewrites.

use std::{
    fs,
    path::{Path, PathBuf},
};

use inflight_analysis::{Crate, Dependency, Input, Output, Version};
use inflight_report::{Finding, Report, Rule, render};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn programs(folder: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let programs: Vec<_> = sources.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect();
    assert!(!programs.is_empty());
    programs
}

fn release(text: &str) -> Option<Version> {
    let version = text.lines().find_map(|line| line.strip_prefix("//@ cudarc "))?;
    let parts: Vec<u64> = version.split('.').map(|part| part.parse().unwrap()).collect();
    Some((parts[0], parts[1], parts[2]))
}

/// Lints a program, with `text` in place of what is on disk.
fn lint(path: &Path, text: &str) -> Vec<Finding> {
    check(path, text, false).findings
}

fn check(path: &Path, text: &str, prefers_summaries: bool) -> Output {
    let support = Crate { name: "support".into(), root: root().join("support.rs"), edition: 2024, ..Crate::default() };
    let program = Crate {
        name: "program".into(),
        root: path.to_owned(),
        selected: true,
        dependencies: vec![Dependency { name: "support".into(), package: "support".into(), index: Some(0) }],
        package_dir: root().join("rules"),
        cudarc: release(text),
        ..support.clone()
    };
    let mut output = inflight_analysis::check(&Input {
        prefers_summaries,
        crates: vec![support, program],
        overlay: [(path.to_owned(), text.to_owned())].into(),
        redundant_sync: text.contains("//~ redundant_sync"),
        ..Input::default()
    });
    output.findings.retain(|finding| finding.locations.iter().any(|place| place.file == path));
    output
}

fn marks(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.lines().enumerate().filter_map(|(index, line)| Some((index + 1, line.split_once("//~ ")?.1.trim())))
}

fn assert_marks_hold(folder: &str) {
    for (path, text) in programs(folder) {
        let Output { findings, unmodelled, .. } = check(&path, &text, false);
        let places = unmodelled.entries().filter_map(|gap| gap.place);
        let mut lost: Vec<_> = places.filter(|place| place.file == path).map(|place| place.line as usize).collect();
        lost.sort_unstable();
        let expected: Vec<_> = marks(&text).filter(|(_, mark)| *mark == "lost").map(|(line, _)| line).collect();
        assert_eq!(lost, expected, "in {}: {unmodelled:#?}", path.display());
        let line_of =
            |finding: &Finding| finding.primary_chain().iter().find(|place| place.file == path).map(|it| it.line);
        let mut found: Vec<_> = findings.iter().map(|it| (line_of(it).unwrap_or(0) as usize, it.rule)).collect();
        found.sort();
        let rules = marks(&text).filter(|(_, mark)| !matches!(*mark, "needed" | "lost"));
        let marked: Vec<_> = rules.map(|(line, rule)| (line, Rule::from_name(rule).unwrap())).collect();
        assert_eq!(found, marked, "in {}: {findings:#?}", path.display());

        for (needed, _) in marks(&text).filter(|(_, mark)| *mark == "needed") {
            let mut lines: Vec<_> = text.lines().collect();
            // A function's last expression leaves a value behind.
            lines[needed - 1] = if lines[needed - 1].contains([';', '}', ',']) { "" } else { "Ok(())" };
            let races = |findings: Vec<Finding>| findings.into_iter().flat_map(Finding::unfold).count();
            let is_missed = races(lint(&path, &lines.join("\n"))) > races(findings.clone());
            assert!(is_missed, "{}:{needed} is not missed", path.display());
        }
    }
}

#[test]
fn each_rule_fires_and_spares_its_near_misses() {
    assert_marks_hold("rules");
}

#[test]
fn buffers_are_followed_through_each_construct() {
    assert_marks_hold("constructs");
}

#[test]
fn diagnostics_match_their_snapshots() {
    for (path, text) in programs("rules") {
        let report = Report { findings: lint(&path, &text), ..Report::default() };
        let (shown, snapshot) = (render::human(&report, &render::Style::plain(root())), path.with_extension("stderr"));
        if std::env::var_os("BLESS").is_some() {
            fs::write(&snapshot, &shown).unwrap();
        }
        assert!(shown == fs::read_to_string(&snapshot).unwrap(), "{} differs from:\n{shown}", snapshot.display());
    }
}
