//! Groups the races that only runs found by the wait that is missing.
//!
//! Two chains of call sites part ways in some function, and the wait belongs between the two statements there. Whoever
//! calls that function, the flaw is the same.

use inflight_report::{Finding, Location, Role, Verdict};

use super::{further_place, prediction::is_ordering};

/// Makes one finding of each group, which lists the places that set the others apart.
pub fn group_by_missing_edge(findings: &mut Vec<Finding>) {
    let mut edges = Vec::new();
    for finding in std::mem::take(findings) {
        let edge = missing_edge(&finding);
        let Some(first) = edges.iter().position(|known| edge.is_some() && *known == edge) else {
            edges.push(edge);
            findings.push(finding);
            continue;
        };
        let first = &mut findings[first];
        let place = further_place(&finding, first);
        first
            .locations
            .extend(place.map(|place| Location { label: "the same wait is missing from here too".into(), ..place }));
        for (ours, theirs) in first.runs.iter_mut().zip(&finding.runs) {
            if theirs.verdict == Verdict::RuntimeOnly {
                ours.verdict = theirs.verdict;
            }
        }
        first.absorb(&finding);
    }
}

fn missing_edge(finding: &Finding) -> Option<impl PartialEq + use<>> {
    if finding.verdict != Some(Verdict::RuntimeOnly) || !is_ordering(finding.rule) {
        return None;
    }
    let line = |place: &Location| (place.file.clone(), place.line);
    let (mut later, mut earlier) = (finding.primary_chain(), finding.other_chain());
    while let Some((a, b)) = later.last().zip(earlier.last())
        && (a.role, b.role) == (Role::PrimaryCaller, Role::OtherCaller)
        && line(a) == line(b)
    {
        later.pop();
        earlier.pop();
    }
    Some((finding.rule, finding.level, line(later.last()?), line(earlier.last()?)))
}
