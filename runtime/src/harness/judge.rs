//! Decides whether a test has passed, and says why not.

use std::{fmt::Write, time::Duration};

use inflight_launch::{Outcome, Sources};
use inflight_report::{
    allow,
    render::{self, Style},
    text::{self, counted},
    Device, Finding, Level,
};

use super::{
    notes::{self, Note},
    Test,
};

/// The test at one rank count.
pub struct RankedRun {
    ranks: u32,
    /// Whether the rule of `expect` fired.
    fired: bool,
    /// Why it failed; empty if it passed.
    failure: String,
    /// Whether a rank panicked or a rule fired. A hang, a crash or a missing `mpirun` is not what `#[should_panic]`
    /// means.
    is_panic: bool,
    /// Whether something was not checked, which fails even a test that should panic.
    is_incomplete: bool,
}

impl RankedRun {
    pub fn unstarted(ranks: u32, why: &str) -> Self {
        let failure = format!("the test could not be started: {why}\n");
        Self { ranks, fired: false, failure, is_panic: false, is_incomplete: true }
    }

    /// Also prints the ranks' output and all that does not fail the test, which libtest captures.
    pub fn judge(test: &Test, ranks: u32, timeout: Duration, outcome: Outcome) -> Self {
        let device = if outcome.device == Device::Sim { "the simulator" } else { "the GPU" };
        println!("inflight: {} on {device}", counted(ranks, "rank"));
        let mut notes = Vec::new();
        for rank in &outcome.ranks {
            let (output, own) = notes::split(&rank.output);
            output.lines().for_each(|line| println!("[rank {}] {line}", rank.rank));
            notes.push(own);
        }

        let style = Style::plain(test.root());
        let merged = outcome.logs.merge(&Sources::built_in(&style.root));
        let mut tolerated = merged.report;
        let is_expected = |finding: &Finding| Some(finding.rule) == test.expected();
        let fired = tolerated.findings.iter().chain(&merged.symptoms).any(is_expected);
        allow::apply_in_place(&mut tolerated.findings);
        let (expected, mut findings): (Vec<_>, Vec<_>) =
            std::mem::take(&mut tolerated.findings).into_iter().partition(is_expected);

        let mut denied = inflight_report::Report::default();
        findings.retain(|finding| finding.level != Level::Allow);
        (denied.findings, tolerated.findings) = findings.into_iter().partition(|finding| finding.level == Level::Deny);
        tolerated.findings.extend(expected);
        print!("{}", render::human(&tolerated, &style));

        let ending = rank_failures(&notes, timeout, &outcome);
        let mut causes = merged.faults;
        // Ranks that have all passed must also have left whole logs.
        causes.extend(merged.failures.into_iter().filter(|_| ending.is_empty()));
        if causes.is_empty() && tolerated.checked.runs.is_none_or(|runs| runs.ranks == 0) {
            causes.push("no rank left a log".into());
        }
        let mut failure = render::human(&denied, &style) + &ending;
        failure.extend(causes.iter().map(|cause| format!("the check is incomplete: {}\n", text::printable(cause))));
        if let Some(checked) = tolerated.checked.describe().filter(|_| failure.is_empty()) {
            println!("inflight: {checked}");
        }
        let panicked = notes.iter().flatten().any(|note| matches!(note, Note::Panicked(_)));
        Self {
            ranks,
            fired,
            failure,
            is_panic: panicked || !denied.findings.is_empty(),
            is_incomplete: !causes.is_empty(),
        }
    }

    fn describe(&self) -> String {
        format!("failed on {}:\n\n{}", counted(self.ranks, "rank"), self.failure)
    }
}

/// Which ranks failed and how, then where the others stood. Ranks with the same story are told together.
fn rank_failures(notes: &[Vec<Note>], timeout: Duration, outcome: &Outcome) -> String {
    let is_failure = |note: &Note| matches!(note, Note::Panicked(_) | Note::Returned(_));
    let any = |test: fn(&Note) -> bool| notes.iter().flatten().any(test);
    let mut told = match outcome.failure() {
        _ if any(is_failure) => String::new(),
        _ if any(|note| *note == Note::TimedOut) => format!("the test timed out after {timeout:?}\n"),
        Some(failure) => format!("{failure}\n{}", outcome.launcher_output),
        None if notes.iter().all(|own| own.contains(&Note::Passed)) => return String::new(),
        None => String::new(),
    };

    let mut stories: Vec<(bool, String, Vec<u32>)> = Vec::new();
    for (rank, own) in (0..).zip(notes) {
        let (failed, story) = (own.iter().any(is_failure), story(own));
        match stories.iter_mut().find(|(_, known, _)| *known == story) {
            Some((.., ranks)) => ranks.push(rank),
            None => stories.push((failed, story, vec![rank])),
        }
    }
    stories.sort_by_key(|(failed, ..)| !failed);
    for (_, story, ranks) in stories {
        _ = writeln!(told, "{} {story}", text::ranks(&ranks));
    }
    told
}

fn story(notes: &[Note]) -> String {
    let told = notes.iter().find_map(|note| match note {
        Note::Passed => Some("had finished the test".into()),
        Note::Panicked(message) => Some(format!("panicked {message}")),
        Note::Returned(error) => Some(format!("returned {error}")),
        Note::Stood(place) => Some(format!("stood {place}")),
        Note::Started | Note::TimedOut => None,
    });
    told.unwrap_or_else(|| if notes.is_empty() { "never started the test" } else { "ended within the test" }.into())
}

/// What the test's function must panic with, for libtest to come to the right result. Stops at the run that decides it.
pub fn panic_message(test: &Test, runs: impl Iterator<Item = RankedRun>) -> Option<String> {
    let (mut fired, mut panics) = (false, Vec::new());
    for run in runs {
        fired |= run.fired;
        match test.should_panic {
            None if run.failure.is_empty() => {}
            None => return Some(run.describe()),
            Some("") if run.is_panic && !run.is_incomplete => panics.push(run.describe()),
            Some(text) if !text.is_empty() && run.failure.contains(text) && !run.is_incomplete => {
                panics.push(run.describe())
            }
            Some(_) => {
                let what = if run.failure.is_empty() {
                    format!("passed on {}", counted(run.ranks, "rank"))
                } else {
                    run.describe()
                };
                println!("inflight: the test did not panic as it should, but {what}");
                return None;
            }
        }
    }
    let unfired =
        test.expect.filter(|_| !fired).map(|rule| format!("expected `{rule}` to fire, but no run had such a finding"));
    match unfired {
        Some(unfired) if !panics.is_empty() => {
            println!("inflight: {unfired}");
            None
        }
        unfired => unfired.or((!panics.is_empty()).then(|| panics.concat())),
    }
}
