//! GitHub Actions workflow commands, which show as annotations on a pull request.

use std::path::Path;

use super::{headline, not_checked, notes, position};
use crate::{
    Finding, Level, Report,
    text::{printable, relative},
};

/// One `::error` or `::warning` line for each finding, with paths relative to `repository`.
pub fn github(report: &Report, repository: &Path) -> String {
    let findings = report.findings.iter().map(|finding| annotation(finding, repository));
    let unmodelled = report
        .unmodelled
        .iter()
        .map(|(name, reason)| format!("::warning title=inflight::{}\n", data(&not_checked(name, reason, repository))));
    findings.chain(unmodelled).collect()
}

fn annotation(finding: &Finding, repository: &Path) -> String {
    let mut properties = String::new();
    if let Some(place) = finding.locations.first() {
        let file = property(&relative(&place.file, repository));
        properties = format!("file={file},line={},col={},", place.line, place.column);
    }
    let places = finding.locations.iter().map(|place| format!("{}: {}", position(place, repository), place.label));
    let lines = [headline(finding)]
        .into_iter()
        .chain(places)
        .chain(notes(finding).into_iter().map(|note| format!("note: {note}")))
        .chain(finding.help.lines().map(|help| format!("help: {help}")));
    let message = lines.map(|line| data(&line)).collect::<Vec<_>>().join("%0A");
    let command = if finding.level == Level::Deny { "error" } else { "warning" };
    format!("::{command} {properties}title={}::{message}\n", finding.rule)
}

fn data(text: &str) -> String {
    printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned()
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
