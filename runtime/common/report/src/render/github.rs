//! GitHub Actions workflow commands, which show as annotations on a pull request.

use std::path::Path;

use super::{headline, incomplete, notes, position};
use crate::{
    Finding, Level, Position, Report,
    text::{printable, relative},
};

/// One `::error` or `::warning` line for each finding, gap and failure, with paths relative to `repository`.
pub fn github(report: &Report, repository: &Path) -> String {
    let findings = report.findings.iter().map(|finding| annotation(finding, repository));
    let gaps = report.unmodelled.not_understood().map(|gap| {
        let (command, place) = (command(report.unmodelled_level()), properties(gap.place, repository));
        format!("::{command} {place}title=inflight::{}\n", data(&gap.describe(repository)))
    });
    let failures =
        report.failures.iter().map(|cause| format!("::error title=inflight::{}\n", data(&incomplete(cause))));
    findings.chain(gaps).chain(failures).collect()
}

fn command(level: Level) -> &'static str {
    if level == Level::Deny { "error" } else { "warning" }
}

fn properties(place: Option<&Position>, repository: &Path) -> String {
    let Some(Position { file, line, column }) = place else { return String::new() };
    format!("file={},line={line},col={column},", property(&relative(file, repository)))
}

fn annotation(finding: &Finding, repository: &Path) -> String {
    let properties = properties(finding.locations.first().map(Position::from).as_ref(), repository);
    let places = finding.locations.iter().map(|place| format!("{}: {}", position(place, repository), place.label));
    let lines = [headline(finding)]
        .into_iter()
        .chain(places)
        .chain(notes(finding).into_iter().map(|note| format!("note: {note}")))
        .chain(finding.help.lines().map(|help| format!("help: {help}")));
    let message = lines.map(|line| data(&line)).collect::<Vec<_>>().join("%0A");
    format!("::{} {properties}title={}::{message}\n", command(finding.level), finding.rule)
}

fn data(text: &str) -> String {
    printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned()
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
