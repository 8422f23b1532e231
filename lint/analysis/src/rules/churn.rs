//! `pinned_buffer_churn`: pinned memory that MPI has used is replaced again and again.

use inflight_report::{Finding, Role, Rule, Source};

use super::callers;
use crate::{observed::ChurnReport, source::Sources};

/// Buffers that are freed together give one finding.
pub fn findings(reports: &[&ChurnReport], sources: &Sources) -> impl Iterator<Item = Finding> {
    let is_alike = |a: &ChurnReport, b: &ChurnReport| {
        a.freed == b.freed
            || a.allocated[0] == b.allocated[0] && a.used[0] == b.used[0] && a.allocated.last() == b.allocated.last()
    };
    let is_first = move |(at, report): &(usize, &&ChurnReport)| {
        !reports[..*at].iter().any(|other| is_alike(report, other) || other.allocated.starts_with(&report.allocated))
    };
    reports.iter().enumerate().filter(is_first).map(|(_, report)| finding(report, sources))
}

fn finding(report: &ChurnReport, sources: &Sources) -> Finding {
    let buffer =
        report.buffer.as_ref().map_or("a pinned buffer".to_owned(), |name| format!("the pinned buffer `{name}`"));
    let message = format!("{buffer}, which MPI uses, is freed and allocated again on every pass");
    let help = "allocate the buffer once and keep it, or use ordinary memory and register it with `cuMemHostRegister`";
    let mut places = vec![
        sources.locate(report.allocated[0], Role::Primary, "allocated again here"),
        sources.locate(report.used[0], Role::Other, "MPI uses it here"),
    ];
    places.extend(callers(&report.allocated, Role::PrimaryCaller, "the allocation is reached from here", sources));
    places.extend(callers(&report.used, Role::OtherCaller, "the MPI call is reached from here", sources));
    places.push(sources.locate(report.freed[0], Role::Related, "freed here"));
    let mut finding = Finding::new(Rule::PinnedBufferChurn, Source::Static, message, help.to_owned(), places);
    finding.buffer.clone_from(&report.buffer);
    finding.notes.push(
        "the driver hands out the same addresses again, so an MPI that caches registrations may use stale pages"
            .to_owned(),
    );
    finding
}
