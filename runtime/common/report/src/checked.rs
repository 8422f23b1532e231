//! How much a check covered, which is what gives "no findings" its meaning.

use serde::{Deserialize, Serialize};

pub use inflight_protocol::{bounds::Bounds, log::Calls};

use crate::text::{counted, listed};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checked {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<CheckedSource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<CheckedRuns>,
}

/// What the lint read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckedSource {
    pub files: usize,
    /// Those of the files that are CUDA C++.
    pub cuda_files: usize,
    pub functions: usize,
    /// The launches, transfers and MPI calls in the source, and the buffers of theirs that were followed.
    pub calls: usize,
    pub buffers: usize,
    pub bounds: SourceBounds,
}

/// How often the lint checked something only in part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceBounds {
    /// The kernels whose threads were checked against each other, in sample blocks.
    pub sampled_kernels: usize,
    /// The launches whose kernels' source is not at hand, so that `&` counts as a read and `&mut` as a write.
    pub blind_launches: usize,
    /// The calls of whose bytes only some are known, as with most derived datatypes.
    pub partial_calls: usize,
    /// The launches with an argument or a parameter whose type is not known.
    pub untyped_launches: usize,
    /// The loops with work on a device, of whose passes only some were followed.
    pub sampled_loops: usize,
    /// The accesses that may share bytes with work in flight, but do not for all sizes.
    pub uncertain_overlaps: usize,
    /// The accesses that are only ordered if two streams from outside are one.
    pub merged_streams: usize,
    /// The races that a library's callers are taken to prevent, by its methods that fork and join a stream.
    pub left_to_callers: usize,
    /// The launches and library calls that may read device memory which nothing has written, and are no finding.
    pub unwritten_reads: usize,
}

/// What the runtime watched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckedRuns {
    pub runs: usize,
    /// The sum over all runs.
    pub ranks: usize,
    /// `None` if the logs have no totals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<Calls>,
    #[serde(skip_serializing_if = "Bounds::is_empty")]
    pub bounds: Bounds,
}

impl Checked {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `checked 2 ranks, 8 launches and 4 MPI calls`.
    pub fn describe(&self) -> Option<String> {
        let parts = [self.source.map(CheckedSource::describe), self.runs.map(CheckedRuns::describe)];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| format!("checked {}", parts.join(", then ")))
    }

    /// Adds what other ranks of the same run covered.
    pub(crate) fn merge(&mut self, other: Self) {
        self.runs = [self.runs, other.runs].into_iter().flatten().reduce(|ours, theirs| CheckedRuns {
            runs: ours.runs.max(theirs.runs),
            ranks: ours.ranks.saturating_add(theirs.ranks),
            calls: [ours.calls, theirs.calls].into_iter().flatten().reduce(Calls::plus),
            bounds: ours.bounds.plus(theirs.bounds),
        });
    }
}

impl CheckedSource {
    fn describe(self) -> String {
        let files = counted(self.files, "file");
        let covered = match (self.calls, self.cuda_files) {
            (0, 0) => format!("{files}, and met no CUDA or MPI call"),
            (0, _) => format!("the kernels of {files}, and met no CUDA or MPI call in Rust"),
            _ => format!("{} and {} in {files}", counted(self.functions, "function"), counted(self.buffers, "buffer")),
        };
        with_bounds(covered, &self.bounds.worded())
    }
}

impl SourceBounds {
    fn worded(self) -> [Bound; 9] {
        let bounds = [
            (self.sampled_kernels, "kernel", "by samples"),
            (self.sampled_loops, "loop", "by some passes"),
            (self.blind_launches, "launch site", "without the kernel's source"),
            (self.untyped_launches, "launch site", "without all argument types"),
            (self.partial_calls, "call", "by part of the bytes"),
            (self.uncertain_overlaps, "access", "with an uncertain overlap"),
            (self.merged_streams, "access", "with two streams taken for one"),
            (self.left_to_callers, "access", "left to callers to order"),
            (self.unwritten_reads, "call", "only in part for unwritten memory"),
        ];
        bounds.map(|(count, noun, how)| (count as u64, noun, how))
    }
}

/// A count, what is counted, and how far those were checked.
type Bound = (u64, &'static str, &'static str);

/// Adds the bounds whose counts are not zero.
fn with_bounds(covered: String, bounds: &[Bound]) -> String {
    let met = bounds.iter().filter(|bound| bound.0 > 0);
    let texts: Vec<_> = met.map(|&(count, noun, how)| format!("{} {how}", counted(count, noun))).collect();
    if texts.is_empty() { covered } else { format!("{covered} ({})", texts.join(", ")) }
}

impl CheckedRuns {
    fn describe(self) -> String {
        let mut ranks = counted(self.ranks, "rank");
        if self.runs > 1 {
            ranks += &format!(" in {}", counted(self.runs, "run"));
        }
        match self.calls {
            None => ranks,
            Some(calls) if calls == Calls::default() => format!("{ranks}, and met no CUDA or MPI call"),
            Some(Calls { launches, cuda, mpi }) => {
                let all =
                    [ranks, counted(launches, "launch"), counted(cuda, "other CUDA call"), counted(mpi, "MPI call")];
                with_bounds(listed(&all), &worded(self.bounds))
            }
        }
    }
}

fn worded(bounds: Bounds) -> [Bound; 13] {
    [
        (bounds.may_hide_race, "kernel", "only in part for races between threads"),
        (bounds.may_hide_unwritten, "operation", "only in part for unwritten memory"),
        (bounds.untyped_launches, "launch site", "without argument types"),
        (bounds.open_blocks, "device buffer", "open to the host"),
        (bounds.eager_sends, "NCCL send", "without a wait for the receiver"),
        (bounds.reused_addresses, "allocation", "at freed addresses"),
        (bounds.forgotten_accesses, "access", "forgotten for other threads"),
        (bounds.threaded_blocks, "host buffer", "compared between threads in the project's Rust only"),
        (bounds.threaded_ranks, "rank", "with threads watched in part"),
        (bounds.unshared_accesses, "access", "not fully compared across processes"),
        (bounds.loose_transfers, "one-sided transfer", "compared in part"),
        (bounds.partly_matched, "MPI call", "matched in part"),
        (bounds.unmatched, "MPI call", "not matched across ranks"),
    ]
}
