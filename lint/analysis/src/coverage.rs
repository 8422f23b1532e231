//! How much of the program the analyses have understood.

use inflight_report::{Role, SourceBounds, Unmodelled};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    api::Work,
    observed::{Bound, Loss},
    output::{Coverage, Stats},
    program::{Program, Reach},
    schedule::Outcome,
};

/// Also adds each loss in the selected code to `unmodelled`.
pub fn measure(outcome: &Outcome, program: &Program, reach: &Reach, unmodelled: &mut Unmodelled) -> Stats {
    let mut stats = Stats { functions: outcome.covered, bounds: bounds(outcome), ..Stats::default() };
    let (mut sites, mut losses) = (FxHashMap::default(), FxHashMap::default());
    let summarized: FxHashSet<_> = outcome.functions.iter().flat_map(|function| &function.1.summarized).collect();
    for (id, observed, _) in &outcome.functions {
        for (span, &(work, buffers)) in &observed.sites {
            sites
                .entry(span)
                .and_modify(|known: &mut (Work, (usize, usize))| known.1 = buffers.max(known.1))
                .or_insert((work, buffers));
        }
        let own = observed.losses.iter().filter(|(_, loss)| *loss != Loss::LongSummary || summarized.contains(id));
        own.for_each(|(span, loss)| _ = losses.entry(*span).or_insert(loss));
    }
    for (work, (buffers, followed)) in sites.into_values() {
        let coverage: &mut Coverage = match work {
            Work::Mpi => &mut stats.mpi_calls,
            Work::Copy | Work::Memset => &mut stats.transfers,
            _ => &mut stats.launches,
        };
        coverage.calls += 1;
        coverage.buffers += buffers;
        coverage.buffers_followed += followed;
    }

    let mut macros = FxHashSet::default();
    let telling = program.unexpanded.iter().filter(|it| reach.may_be_reached_from(program, it));
    for invocation in telling.filter(|it| macros.insert((it.name, &program.crates[it.krate].target.package_dir))) {
        let loss = Loss::Items(*invocation.name);
        unmodelled.add_at(&program.sources.locate(invocation.span, Role::Primary, ""), loss.to_string());
    }
    let mut by_file: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (span, loss) in losses {
        unmodelled.add_at(&program.sources.locate(span, Role::Primary, ""), loss.to_string());
        by_file.entry(span.file).or_default().extend((!loss.is_missing_source()).then_some(span));
    }
    let extents = program.functions().filter_map(|id| Some(program[id].syntax.name_span.to(program[id].syntax.body?)));
    let affected = extents
        .filter(|whole| by_file.get(&whole.file).is_some_and(|spans| spans.iter().any(|it| whole.contains(*it))));
    stats.functions_with_losses = affected.collect::<FxHashSet<_>>().len();
    stats
}

/// All but those of the kernels.
fn bounds(outcome: &Outcome) -> SourceBounds {
    let mut places: FxHashSet<_> = outcome.functions.iter().flat_map(|function| &function.1.bounds).collect();
    for reported in outcome.functions.iter().flat_map(|function| &function.1.unwritten) {
        places.remove(&(Bound::UnwrittenRead, reported.launch[0]));
    }
    let count = |bound| places.iter().filter(|place| place.0 == bound).count();
    SourceBounds {
        blind_launches: count(Bound::BlindLaunch),
        partial_calls: count(Bound::PartialCall),
        sampled_loops: count(Bound::SampledLoop),
        uncertain_overlaps: count(Bound::UncertainOverlap),
        merged_streams: count(Bound::MergedStreams),
        unwritten_reads: count(Bound::UnwrittenRead),
        left_to_callers: outcome.left_to_callers,
        ..SourceBounds::default()
    }
}
