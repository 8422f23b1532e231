//! Decides which races are one finding.

use inflight_report::{Finding, Role};
use rustc_hash::{FxHashMap, FxHashSet};

use super::wording;
use crate::{
    fix::{Clue, Frame, Name, spelled},
    logic::fingerprint,
    observed::PredictedRace,
    source::{Sources, Span},
};

/// Two lines that race from this many places have their fault in themselves, and not in their callers.
const MANY_CALLERS: usize = 4;

/// One finding for each cause. The other races of that cause are folded into it, and listed.
pub fn findings(races: &[&PredictedRace], sources: &Sources) -> Vec<(Finding, Clue)> {
    let findings = by_cause(distinct(races)).into_iter().filter_map(|mut group| {
        let place = |race: &PredictedRace| sources.locate(race.later.chain[0], Role::Primary, "");
        group.sort_by_cached_key(|race| (race.is_consequence, race.assumption.is_some(), place(race)));
        let mut finding = Finding::fold(group.iter().map(|race| wording::finding(race, sources)).collect())?;
        for (later, earlier) in group[1..].iter().map(|race| race.core()) {
            let ends = [(later, "this races for the same reason"), (earlier, "this is left in flight too")];
            for (span, label) in ends.into_iter().filter_map(|(chain, label)| Some((*chain.last()?, label))) {
                let place = sources.locate(span, Role::Related, label);
                if finding.locations.iter().all(|known| (&known.file, known.line) != (&place.file, place.line)) {
                    finding.locations.push(place);
                }
            }
        }
        Some((finding, clue(group[0], sources)))
    });
    findings.collect()
}

/// One race for each later access and rule. A function's fault is not reported again without its callers.
fn distinct<'r>(races: &[&'r PredictedRace]) -> Vec<&'r PredictedRace> {
    let mut by_core: FxHashMap<_, Vec<&PredictedRace>> = FxHashMap::default();
    races.iter().for_each(|race| by_core.entry(race.core()).or_default().push(race));
    let has_longer = |race: &PredictedRace| {
        let extends = |other: &&PredictedRace| {
            other.later.chain.len() > race.later.chain.len() && other.later.chain.starts_with(&race.later.chain)
        };
        by_core[&race.core()].iter().any(extends)
    };
    let mut uses = FxHashSet::default();
    races.iter().copied().filter(|race| !has_longer(race) && uses.insert((&race.later.chain, race.rule))).collect()
}

/// Joins the races that share a mark of their cause, in the order of their first members.
fn by_cause(races: Vec<&PredictedRace>) -> Vec<Vec<&PredictedRace>> {
    let lines = |race: &PredictedRace| fingerprint((race.later.chain[0], race.earlier.chain[0], race.rule));
    let mut callers: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
    races.iter().for_each(|race| _ = callers.entry(lines(race)).or_default().insert(race.place_of_wait()));

    let mut leaders: Vec<usize> = (0..races.len()).collect();
    let leader = |leaders: &[usize], at: usize| {
        std::iter::successors(Some(at), |&at| Some(leaders[at]).filter(|&next| next != at)).last().unwrap_or(at)
    };
    let mut first_with = FxHashMap::default();
    for (at, race) in races.iter().enumerate() {
        let shared = Some(lines(race)).filter(|lines| callers[lines].len() >= MANY_CALLERS);
        for mark in race.causes.iter().copied().chain(shared) {
            let [a, b] = [at, *first_with.entry(mark).or_insert(at)].map(|at| leader(&leaders, at));
            leaders[a.max(b)] = a.min(b);
        }
    }
    let mut groups = vec![Vec::new(); races.len()];
    races.into_iter().enumerate().for_each(|(at, race)| groups[leader(&leaders, at)].push(race));
    groups
}

fn clue(race: &PredictedRace, sources: &Sources) -> Clue {
    let frame = |span: &Span, names| Frame { file: sources.file(span.file).path.clone(), range: span.range(), names };
    let plain = |chain: &[Span]| chain.iter().map(|span| frame(span, Vec::new())).collect();
    let later = race.frames.iter().map(|(span, names)| {
        frame(span, names.iter().map(|(text, what)| Name { text: spelled(text), what: *what }).collect())
    });
    Clue { later: later.collect(), earlier: plain(&race.earlier.chain), allocation: plain(&race.allocation) }
}
