//! Joins the lint's warnings with what runs showed, and gives each finding its verdict.
//!
//! Each finding of the runs goes to the warnings that it fits best. A warning that gets one is confirmed, and a finding
//! that fits none is the runs' alone.

mod chains;
mod edges;
mod kernels;
mod prediction;
#[cfg(test)]
mod tests;

use std::{cmp::Reverse, path::Path};

use inflight_launch::Merged;
use inflight_report::{Finding, Location, Role, RunVerdict, Verdict, source::SourceCache};

use self::prediction::{Fit, Prediction, happened_at};
pub use self::{edges::group_by_missing_edge, kernels::kernels_of};

pub fn join(warnings: Vec<Finding>, merged: Merged, root: &Path) -> Vec<Finding> {
    let mut sources = SourceCache::new(root);
    let groups: Vec<Vec<Finding>> = warnings.into_iter().map(Finding::unfold).collect();
    let predictions: Vec<Prediction<'_>> =
        groups.iter().flatten().map(|one| Prediction::new(one, &mut sources)).collect();
    let Merged { report, symptoms, .. } = &merged;

    let mut evidence = vec![Vec::new(); predictions.len()];
    let (mut unforeseen, mut foreseen): (Vec<&Finding>, Vec<_>) = Default::default();
    for (index, race) in report.findings.iter().chain(symptoms).enumerate() {
        let fits: Vec<Option<Fit>> = predictions.iter().map(|prediction| prediction.fit(race, &merged)).collect();
        let Some(best) = fits.iter().copied().max().flatten() else {
            unforeseen.extend(report.findings.get(index));
            continue;
        };
        foreseen.push(race.identity());
        for (list, _) in evidence.iter_mut().zip(fits).filter(|(_, fit)| *fit == Some(best)) {
            list.push((best, race));
        }
    }
    // A race as a finding of the runs alone, and the symptoms of it that no warning has.
    let mut unfolded = |race: &Finding| -> Vec<Finding> {
        let members = race.clone().unfold().into_iter().enumerate();
        let members = members.filter(|(index, member)| *index == 0 || !foreseen.contains(&member.identity()));
        members.map(|(_, member)| runtime_only(member, &merged, &mut sources)).collect()
    };

    let mut judged = Vec::new();
    for (prediction, mut evidence) in predictions.iter().zip(evidence) {
        evidence.sort_by_key(|&(fit, _)| Reverse(fit));
        let races: Vec<&Finding> = evidence.iter().map(|&(_, race)| race).collect();
        let mut finding = prediction.judged(&races, &merged);
        for (index, &(fit, race)) in evidence.iter().enumerate() {
            let is_the_warning = index == 0 || !fit.is_partial();
            finding.folded.extend(unfolded(race).into_iter().skip(usize::from(is_the_warning)));
        }
        if let Some((_, race)) = evidence.first().filter(|(fit, _)| fit.is_partial()) {
            finding.locations.extend(further_place(race, &finding));
        }
        // The lint tells a missing wait once, and a run may show it at several places.
        for race in unforeseen.extract_if(.., |race| !races.is_empty() && prediction.shares_cause_with(race)) {
            finding.locations.extend(further_place(race, &finding));
            finding.folded.extend(unfolded(race));
        }
        judged.push(finding);
    }

    let (mut judged, mut findings) = (judged.into_iter(), Vec::new());
    for group in &groups {
        let mut members: Vec<Finding> = judged.by_ref().take(group.len()).collect();
        members.sort_by_key(|member| member.verdict != Some(Verdict::Confirmed));
        findings.extend(Finding::fold(members));
    }
    findings.extend(unforeseen.into_iter().filter_map(|race| Finding::fold(unfolded(race))));
    findings
}

fn runtime_only(race: Finding, merged: &Merged, sources: &mut SourceCache) -> Finding {
    let prediction = Prediction::new(&race, sources);
    let runs = merged.reached.iter().map(|(&n, reached)| RunVerdict {
        n,
        verdict: if happened_at(&race, n) { Verdict::RuntimeOnly } else { prediction.verdict_without_race(reached) },
    });
    let runs = runs.collect();
    Finding { verdict: Some(Verdict::RuntimeOnly), runs, ..race }
}

/// The innermost call site that sets a race apart from a finding with the same cause.
fn further_place(race: &Finding, finding: &Finding) -> Option<Location> {
    let is_known =
        |place: &Location| finding.locations.iter().any(|at| at.file == place.file && at.lines().contains(&place.line));
    let place = race.primary_chain().into_iter().chain(race.other_chain()).find(|place| !is_known(place))?;
    Some(Location { role: Role::Related, label: "in a run, this races too".into(), ..place.clone() })
}
