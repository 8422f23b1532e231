//! Programs of several threads, in `tests/threads`. `SEEDS=FIRST..END` runs other random ones.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use serde_json::Value;

use crate::{
    harness::{Folder, each, text},
    runs::copy_project,
};

static PROJECT: LazyLock<Folder> = LazyLock::new(|| project("threads"));

fn project(name: &str) -> Folder {
    let folder = Folder::at(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
    copy_project("threads", &folder, "");
    folder
}

/// What follows `start` on the lines of a finding's primary chain, from the inside out.
fn comments(project: &Folder, finding: &Value, start: &str) -> Vec<(u64, String)> {
    let places = finding["locations"].as_array().unwrap().iter();
    let comment = |place: &Value| {
        let (source, line) = (project.read(text(&place["file"])), place["line"].as_u64()?);
        Some((line, source.lines().nth(line as usize - 1)?.split_once(start)?.1.to_owned()))
    };
    places.filter(|place| text(&place["role"]).starts_with("primary")).filter_map(comment).collect()
}

fn assert_races(project: &Folder, flags: &str, file: &str) {
    let (call, report) = project.report(&format!("run {flags} -- races"));
    call.ends(66, "order the two threads");
    let source = project.read(file);
    let marks = (1..).zip(source.lines()).filter_map(|(line, text)| Some((line, text.split_once("//~ ")?.1.into())));
    let mut found = each(&report, |finding| {
        (comments(project, finding, "//~ ").first().map_or(0, |mark| mark.0), text(&finding["rule"]).to_owned())
    });
    found.sort();
    assert_eq!(found, marks.collect::<Vec<_>>(), "{call:#?}");
}

fn assert_edges(project: &Folder, flags: &str) {
    let (call, report) = project.report(&format!("run {flags} -- edges"));
    call.ends(0, "no findings");
    assert!(!report["unmodelled"].to_string().contains("threads"), "{report}");
}

/// Runs the program in `pools` that has the name of this dependency.
fn assert_pool(name: &str, dependency: &str, flags: &str) {
    let (project, file) = (project(name), format!("pools/{name}.rs"));
    let tables = format!("[dependencies]\n{name} = {dependency}\n\n[[bin]]\nname = 'pool'\npath = '{file}'\n");
    project.write("Cargo.toml", project.read("Cargo.toml") + &tables);
    let flags = format!("--bin pool {flags}");
    assert_races(&project, &flags, &file);
    assert_edges(&project, &flags);
}

#[test]
fn races_that_luck_hides_are_found_in_either_order() {
    assert_races(&PROJECT, "--profile dev", "src/main.rs");
}

#[test]
fn the_tasks_of_rayon_race_only_where_nothing_orders_them() {
    assert_pool("rayon", "'1'", "--offline");
}

#[test]
#[ignore = "fetches tokio"]
fn the_tasks_of_tokio_race_only_where_nothing_orders_them() {
    assert_pool("tokio", "{ version = '1', features = ['rt-multi-thread', 'sync', 'time'] }", "--profile dev");
}

#[test]
fn every_hand_over_is_an_edge_and_the_users_build_is_left_alone() {
    for flags in ["--profile dev", "--release"] {
        assert_edges(&PROJECT, flags);
    }
    assert!(!PROJECT.path.join("target/release/threads").exists());
}

#[test]
fn threads_share_a_timeline_where_edges_are_not_seen() {
    for arguments in ["run -- foreign", "run --threads never -- races"] {
        let (call, report) = PROJECT.report(arguments);
        call.ends(0, "no findings");
        assert!(report["unmodelled"].to_string().contains("several threads"), "{report}");
    }
}

#[test]
fn buffers_that_foreign_code_could_touch_are_counted() {
    for (arguments, is_counted) in [("run -- races", true), ("run --threads never -- races", false)] {
        let (_, report) = PROJECT.report(arguments);
        assert_eq!(report["checked"]["runs"]["bounds"]["threaded_blocks"].as_u64() > Some(0), is_counted, "{report}");
    }
}

#[test]
fn exactly_the_racy_random_programs_have_findings() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..1".to_owned());
    let (first, end) = seeds.split_once("..").expect("SEEDS is FIRST..END");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let (call, report) = PROJECT.report(&format!("run -- {seed}"));
        let racy = call.stdout.lines().filter_map(|line| line.strip_prefix("program ")?.strip_suffix(" racy"));
        let racy: BTreeSet<u32> = racy.map(|index| index.parse().unwrap()).collect();
        let program = |finding: &Value| {
            let bits: String = comments(&PROJECT, finding, "// bit ").into_iter().rev().map(|(_, bit)| bit).collect();
            u32::from_str_radix(&bits, 2).unwrap()
        };
        println!("seed {seed}: {} of {} are racy", racy.len(), call.stdout.matches("program ").count());
        assert!(racy.len() > 16, "{call:#?}");
        assert_eq!(BTreeSet::from_iter(each(&report, program)), racy, "seed {seed}");
    }
}
