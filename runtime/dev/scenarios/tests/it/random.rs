//! Random programs, with their streams held back. `SEEDS=FIRST..END` runs others.

use std::{collections::BTreeSet, ops::Range};

use inflight_report::Finding;

use crate::harness::{Run, SCENARIOS, launch, lines_with, path};

const PROGRAMS: usize = 128;

/// The index of the program, which its call chains spell.
fn program_of(finding: &Finding) -> u32 {
    let source = path("src/random/mod.rs");
    let bits = lines_with(&source, "// bit ");
    let places = finding.primary_chain().into_iter().rev().filter(|place| source.ends_with(&place.file));
    let digits = places.filter_map(|place| bits.iter().find(|(line, _)| *line == place.line));
    u32::from_str_radix(&digits.map(|(_, bit)| bit.as_str()).collect::<String>(), 2).unwrap()
}

fn run_programs(seed: u64, indices: Range<u32>) -> Run {
    let mut launch =
        launch(SCENARIOS, &["random", &seed.to_string(), &indices.start.to_string(), &indices.end.to_string()]);
    launch.settings.provoke = true;
    Run::complete(&launch)
}

#[test]
fn exactly_the_racy_programs_have_findings_and_only_they_go_wrong() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..1".to_owned());
    let (first, end) = seeds.split_once("..").expect("SEEDS is FIRST..END");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let run = run_programs(seed, 0..PROGRAMS as u32);
        let output = run.output();
        let programs = |word: &str| -> BTreeSet<u32> {
            let lines = output.lines().filter_map(|line| line.strip_prefix("program ")?.split_once(' '));
            lines.filter(|(_, words)| words.contains(word)).map(|(index, _)| index.parse().unwrap()).collect()
        };
        let (racy, ordered, wrong) = (programs("racy"), programs("ordered"), programs("wrong"));
        let mut flagged: BTreeSet<u32> = run.findings().iter().map(program_of).collect();
        // Without keys, a process has only enough steps for the host accesses of its first programs.
        for index in (&racy - &flagged).into_iter().filter(|_| run.lacks_keys()) {
            flagged.extend(run_programs(seed, index..index + 1).findings().iter().map(program_of));
        }
        println!("seed {seed}: {} ordered, {} racy, {} wrong", ordered.len(), racy.len(), wrong.len());
        assert_eq!(racy.len() + ordered.len(), PROGRAMS);
        assert_eq!(&flagged - &racy, BTreeSet::new(), "seed {seed}: false alarms");
        assert_eq!(&wrong - &flagged, BTreeSet::new(), "seed {seed}: wrong without a finding");
        assert_eq!(&racy - &flagged, BTreeSet::new(), "seed {seed}: racy without a finding");
        assert!(wrong.len() > racy.len() / 8, "seed {seed}: holding streams back must make races go wrong");
    }
}
