//! Warnings and races that agree only in part. Each is given by its rule and the lines of its two accesses.

use std::{fs, path::Path};

use inflight_launch::{CallSite, KernelLaunch, Merged, Reached};
use inflight_report::{Finding, Location, Observed, Role, Rule, Rule::*, Source};

const PROGRAM: &str = "\
fn main() {
    clear(&mut face);
    pack(&mut face);
    if rarely {
        send(&face);
    }
    send(&face);
    forward(&face);
    let cells = host.iter_mut();
    for cell in cells { *cell = 0; }
}
const K: &str = r#\"__global__ void scan() {
    a[t] += a[t - 1];
}\"#;
";

fn finding(file: &Path, &(rule, later, earlier): &(Rule, u32, u32)) -> Finding {
    let place = |line, role| Location { file: file.into(), line, column: 5, end: None, label: String::new(), role };
    let places = vec![place(later, Role::Primary), place(earlier, Role::Other)];
    Finding::new(rule, Source::Static, String::new(), String::new(), places)
}

/// The findings after a run on a GPU that came by the lines `ran`.
fn findings(warnings: &[(Rule, u32, u32)], races: &[(Rule, u32, u32)], ran: &[u32]) -> Vec<Finding> {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("main.rs");
    fs::write(&file, PROGRAM).unwrap();
    let chain = |&line: &u32| vec![CallSite { file: file.clone(), line, column: 5, address: None }];
    let scan = KernelLaunch { name: "scan".into(), chain: chain(&3), source: None, racechecked: false };
    let reached = Reached { chains: ran.iter().map(chain).collect(), kernels: [scan].into() };
    let mut merged = Merged { reached: [(2, reached)].into(), ..Merged::default() };
    let observed = Some(Observed { rank_counts: vec![2], ..Observed::default() });
    merged
        .report
        .findings
        .extend(races.iter().map(|race| Finding { observed: observed.clone(), ..finding(&file, race) }));

    super::join(warnings.iter().map(|warning| finding(&file, warning)).collect(), merged, dir.path())
}

/// Its verdict and its lines.
fn describe(finding: &Finding) -> String {
    let lines: Vec<u32> = finding.locations.iter().map(|place| place.line).collect();
    format!("{:?} {lines:?}{}", finding.verdict.unwrap(), finding.notes.concat())
}

fn joined(warnings: &[(Rule, u32, u32)], races: &[(Rule, u32, u32)], ran: &[u32]) -> Vec<String> {
    findings(warnings, races, ran).iter().map(describe).collect()
}

#[test]
fn a_run_may_name_another_rule_or_another_producer() {
    let warning = [(UnsyncedMpiBuffer, 7, 2)];
    assert_eq!(joined(&warning, &[(TemporaryDeviceBuffer, 7, 2)], &[2, 7]), ["Confirmed [7, 2]"]);
    assert_eq!(joined(&warning, &[(UnsyncedMpiBuffer, 7, 3)], &[2, 3, 7]), ["Confirmed [7, 2, 3]"]);
    assert_eq!(joined(&warning, &[(OutOfBounds, 7, 7)], &[2, 7]), ["NotReproduced [7, 2]", "RuntimeOnly [7, 7]"]);
}

#[test]
fn a_race_elsewhere_does_not_confirm_a_branch_that_was_not_taken() {
    for rule in [UnsyncedMpiBuffer, AsyncInputReuse] {
        assert_eq!(joined(&[(rule, 5, 3)], &[(rule, 7, 3)], &[3, 7]), ["NotReached [5, 3]", "RuntimeOnly [7, 3]"]);
    }
}

#[test]
fn a_dropped_future_frees_away_from_its_await() {
    assert_eq!(joined(&[(FreedInFlight, 3, 3)], &[(FreedInFlight, 8, 3)], &[3, 8]), ["Confirmed [3, 3, 8]"]);
}

#[test]
fn one_missing_wait_stays_one_finding() {
    let races = [(UnsyncedMpiBuffer, 7, 3), (UnsyncedMpiBuffer, 8, 3)];
    assert_eq!(joined(&races[..1], &races, &[3, 7, 8]), ["Confirmed [7, 3, 8]"]);
    assert_eq!(joined(&races, &races, &[3, 7, 8]), ["Confirmed [7, 3]", "Confirmed [8, 3]"]);
}

#[test]
fn a_host_access_may_happen_later_than_its_borrow() {
    assert_eq!(joined(&[(AsyncInputReuse, 9, 3)], &[(AsyncInputReuse, 10, 3)], &[3, 10]), ["Confirmed [9, 3, 10]"]);
}

#[test]
fn a_kernel_that_ran_unwatched_is_not_called_ordered() {
    let [finding] = &joined(&[(SharedMemoryRace, 13, 13)], &[], &[3])[..] else { panic!() };
    assert!(finding.starts_with("NotReached") && finding.contains("`--racecheck`"), "{finding}");
}

#[test]
fn a_race_that_a_warning_stands_for_comes_out_when_that_is_silenced() {
    let races = [(UnsyncedMpiBuffer, 7, 3), (UnsyncedMpiBuffer, 8, 3)];
    let mut findings = findings(&races[..1], &races, &[3, 7, 8]);
    inflight_report::silence(&mut findings, |finding| finding.locations[0].line == 7);
    assert_eq!(findings.iter().map(describe).collect::<Vec<_>>(), ["RuntimeOnly [8, 3]"]);
}

#[test]
fn races_that_lack_the_same_wait_are_one_finding_with_their_callers() {
    let race = |later_caller, earlier_caller| {
        let mut race = finding("main.rs".as_ref(), &(UnsyncedMpiBuffer, 7, 3));
        for (line, role) in [(later_caller, Role::PrimaryCaller), (earlier_caller, Role::OtherCaller)] {
            race.locations.push(Location { line, role, ..race.locations[0].clone() });
        }
        Finding { verdict: Some(inflight_report::Verdict::RuntimeOnly), ..race }
    };
    // The first three call one function with both accesses. The last two call a helper for each.
    let mut findings = vec![race(20, 20), race(30, 30), race(40, 40), race(51, 50), race(61, 60)];
    super::group_by_missing_edge(&mut findings);
    assert_eq!(
        findings.iter().map(describe).collect::<Vec<_>>(),
        ["RuntimeOnly [7, 3, 20, 20, 30, 40]", "RuntimeOnly [7, 3, 51, 50]", "RuntimeOnly [7, 3, 61, 60]"]
    );
}
