//! A baseline accepts the findings that it was made from, wherever they move, and no others.

use inflight_report::{Finding, Location, Role, Rule, Source, baseline::Baseline};

use crate::{PROGRAM, project, race};

pub const VERSION_1: &str = include_str!("../samples/baseline-1.json");

/// How many of `findings` are left in a project with this text.
fn left(text: &str, findings: impl Fn(Finding) -> Vec<Finding>) -> usize {
    let dir = project(text);
    let mut findings = findings(race(dir.path()));
    Baseline::parse(VERSION_1).unwrap().apply(&mut findings, dir.path());
    findings.len()
}

#[test]
fn the_format_is_that_of_the_stored_sample() {
    let dir = project(PROGRAM);
    assert_eq!(Baseline::of(&[race(dir.path())], dir.path()).to_json(), VERSION_1);
}

#[test]
fn it_survives_moved_lines_spacing_comments_and_line_ends() {
    let moved = format!("use x;\n\n{}", PROGRAM.replace("    ", "\t\t").replace("face);", "face); // sic"));
    assert_eq!(left(&moved.replace('\n', "\r\n"), |race| vec![race]), 0);
}

#[test]
fn it_survives_a_call_that_is_broken_over_lines() {
    let broken =
        "stream\n        // why\n        .memcpy_dtod(\n            &field,\n            &mut face,\n        )?;";
    assert_eq!(left(&PROGRAM.replace("stream.memcpy_dtod(&field, &mut face)?;", broken), |race| vec![race]), 0);
}

#[test]
fn other_code_another_rule_and_a_copy_are_new() {
    assert_eq!(left(&PROGRAM.replace("&field", "&halo"), |race| vec![race]), 1);
    assert_eq!(left(PROGRAM, |race| vec![Finding { rule: Rule::FreedInFlight, ..race }]), 1);
    assert_eq!(left(PROGRAM, |race| vec![race.clone(), race]), 1);
}

#[test]
fn what_the_lint_predicted_is_accepted_from_a_run_with_longer_chains() {
    let from_run = |mut race: Finding| {
        let outer = Location { line: 1, ..race.locations[2].clone() };
        race.locations.push(outer);
        vec![Finding { source: Source::Runtime, ..race }]
    };
    assert_eq!(left(PROGRAM, from_run), 0);
}

#[test]
fn another_version_is_refused_by_name() {
    let error = Baseline::parse(r#"{ "version": 2, "entries": {} }"#).unwrap_err();
    assert_eq!(error.to_string(), "it has version 2, and this release reads version 1");
}

#[test]
fn an_entry_accepts_its_own_finding_and_not_one_that_is_folded_into_it() {
    let group =
        |race: Finding| vec![Finding { folded: vec![Finding { rule: Rule::FreedInFlight, ..race.clone() }], ..race }];
    assert_eq!(left(PROGRAM, group), 1);

    let dir = project(PROGRAM);
    let mut findings = group(race(dir.path()));
    assert_eq!(Baseline::of(&findings, dir.path()).apply(&mut findings, dir.path()), 1);
    assert_eq!(findings, []);
}

/// The same race, with both chains going on to a caller at this line.
fn reached_from(mut race: Finding, line: u32) -> Finding {
    let callers =
        [Role::PrimaryCaller, Role::OtherCaller].map(|role| Location { line, role, ..race.locations[0].clone() });
    race.locations.extend(callers);
    race
}

#[test]
fn the_callers_that_both_accesses_share_do_not_count() {
    assert_eq!(left(PROGRAM, |race| vec![reached_from(race, 1)]), 0);
    assert_eq!(left(PROGRAM, |race| vec![reached_from(race.clone(), 1), race]), 1);
}

#[test]
fn the_same_statement_that_lacks_the_same_wait_again_is_accepted() {
    let group = |mut race: Finding| {
        let mut again = race.clone();
        again.locations.push(Location { line: 1, role: Role::PrimaryCaller, ..race.locations[0].clone() });
        race.folded.push(again);
        vec![race]
    };
    assert_eq!(left(PROGRAM, group), 0);
}
