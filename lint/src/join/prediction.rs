//! One warning of the lint against the runs: which races fit it, and its verdict at each number of ranks.

use std::collections::BTreeSet;

use inflight_launch::{Merged, Reached};
use inflight_report::{Finding, Location, Role, Rule, RunVerdict, Source, Verdict, source::SourceCache};

use super::{chains::Chain, kernels::Suspect};

pub fn happened_at(race: &Finding, ranks: u32) -> bool {
    race.observed.as_ref().is_some_and(|observed| observed.rank_counts.contains(&ranks))
}

/// How well a race fits a warning. Greater is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    sides: Sides,
    /// How many of the warning's places hold a call site of the race, and not just their statements.
    exact_places: usize,
    same_rule: bool,
}

impl Fit {
    /// Whether the race has only one of the warning's two accesses.
    pub fn is_partial(self) -> bool {
        self.sides < Sides::Swapped
    }
}

/// Which of a warning's two accesses a race has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sides {
    /// The earlier one. The later is a free or a plain access, which the two may place differently.
    Earlier,
    /// The later one. Of several operations in flight on a buffer, the two may name different ones.
    Later,
    /// Both, as a loop's next pass sees them.
    Swapped,
    Both,
}

/// A warning, ready to be looked for in runs.
pub struct Prediction<'a> {
    warning: &'a Finding,
    later: Chain,
    earlier: Chain,
    /// Set for a race inside a kernel.
    kernel: Option<Suspect>,
}

impl<'a> Prediction<'a> {
    pub fn new(warning: &'a Finding, sources: &mut SourceCache) -> Self {
        Self {
            warning,
            later: Chain::new(&warning.primary_chain(), sources),
            earlier: Chain::new(&warning.other_chain(), sources),
            kernel: Suspect::new(warning, sources),
        }
    }

    pub fn fit(&self, race: &Finding, merged: &Merged) -> Option<Fit> {
        let rule = self.warning.rule;
        if rule != race.rule && !(is_ordering(rule) && is_ordering(race.rule)) {
            return None;
        }
        let fit = |sides, exact_places| Fit { sides, exact_places, same_rule: rule == race.rule };
        if let Some(kernel) = &self.kernel {
            return kernel.shared_lines(race, merged).map(|lines| fit(Sides::Both, lines));
        }
        let (later, earlier) = (race.primary_chain(), race.other_chain());
        let both = |first: &[&Location], second: &[&Location]| {
            Some(self.later.fit(first)? + if self.earlier.is_empty() { 0 } else { self.earlier.fit(second)? })
        };
        let ran = |chain: &Chain| merged.reached.values().any(|reached| chain.ran(reached));
        // A free or a plain access is no call, so a log may show it at another place, or at none.
        let is_unseen = |chain: &Chain| {
            let is_passed = || merged.reached.values().any(|reached| chain.was_passed(reached));
            may_lack_call(rule)
                && !ran(chain)
                && (matches!(rule, Rule::FreedInFlight | Rule::PinnedBufferChurn) || is_passed())
        };
        // A dropped future frees at its `await`, where the earlier access has come by too.
        let is_passed_by_earlier = || rule == Rule::FreedInFlight && self.later.fit(&earlier).is_some();
        let is_later_elsewhere = || rule == race.rule && (is_unseen(&self.later) || is_passed_by_earlier());
        let ways = [
            (Sides::Both, both(&later, &earlier)),
            (Sides::Swapped, both(&earlier, &later)),
            (Sides::Later, self.later.fit(&later).filter(|_| ran(&self.earlier) || is_unseen(&self.earlier))),
            (Sides::Earlier, self.earlier.fit(&earlier).filter(|_| is_later_elsewhere())),
        ];
        ways.into_iter().find_map(|(sides, places)| Some(fit(sides, places?)))
    }

    /// Whether the cure for this warning is the race's too: the same work is not waited for, or buffers of the same
    /// function are allocated anew.
    pub fn shares_cause_with(&self, race: &Finding) -> bool {
        match self.warning.rule {
            rule if rule != race.rule => false,
            Rule::PinnedBufferChurn => self.later.has_callers_of(&race.primary_chain()),
            rule => is_ordering(rule) && self.earlier.fit(&race.other_chain()).is_some(),
        }
    }

    /// The warning with its verdicts, and with what the races add to it. The best fit comes first.
    pub fn judged(&self, races: &[&Finding], merged: &Merged) -> Finding {
        let verdict_at = |(&n, reached): (&u32, &Reached)| {
            let is_confirmed = races.iter().any(|race| happened_at(race, n));
            RunVerdict {
                n,
                verdict: if is_confirmed { Verdict::Confirmed } else { self.verdict_without_race(reached) },
            }
        };
        let mut finding = Finding { runs: merged.reached.iter().map(verdict_at).collect(), ..self.warning.clone() };
        let Some(best) = races.first() else {
            let ran = finding.runs.iter().any(|run| run.verdict == Verdict::NotReproduced);
            finding.verdict = Some(if ran { Verdict::NotReproduced } else { Verdict::NotReached });
            finding.notes.extend(self.kernel.as_ref().and_then(|kernel| kernel.why_unchecked(merged)));
            return finding;
        };
        let ranks: BTreeSet<u32> = races.iter().flat_map(|race| race.ranks.iter().copied()).collect();
        (finding.source, finding.verdict) = (Source::Both, Some(Verdict::Confirmed));
        (finding.ranks, finding.observed) = (ranks.into_iter().collect(), best.observed.clone());
        finding.buffer = finding.buffer.take().or_else(|| best.buffer.clone());
        finding.locations.extend(best.locations.iter().filter(|place| place.role == Role::Peer).cloned());
        finding
    }

    pub fn verdict_without_race(&self, reached: &Reached) -> Verdict {
        let may_be_plain = may_lack_call(self.warning.rule);
        let ran = |chain: &Chain| chain.is_empty() || chain.ran(reached) || may_be_plain && chain.was_passed(reached);
        let both_ran = match &self.kernel {
            Some(kernel) => kernel.was_checked(reached),
            None => ran(&self.later) && ran(&self.earlier),
        };
        if both_ran { Verdict::NotReproduced } else { Verdict::NotReached }
    }
}

/// The rules for two accesses with no edge between them. Lint and run may name one such bug differently, since only
/// one of them may know that a buffer is a temporary, or that a kernel also writes it.
pub fn is_ordering(rule: Rule) -> bool {
    rule <= Rule::CrossStreamRace
}

/// The rules in which one side may be a free or a plain access by the host.
fn may_lack_call(rule: Rule) -> bool {
    use Rule::{AsyncInputReuse, FreedInFlight, PendingRequestBuffer, PinnedBufferChurn, UnsyncedHostAccess};
    matches!(rule, FreedInFlight | PendingRequestBuffer | AsyncInputReuse | UnsyncedHostAccess | PinnedBufferChurn)
}
