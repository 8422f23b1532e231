//! What each rule means: one line for lists, and a page for `explain` and the docs.

use crate::{Rule, text::did_you_mean};

/// The rule's fault in one sentence.
pub const fn summary(rule: Rule) -> &'static str {
    match rule {
        Rule::TemporaryDeviceBuffer => "MPI reads a device buffer that was just made for it, with no wait since",
        Rule::FreedInFlight => "Memory is freed while a stream or a request uses it, or is used after its free",
        Rule::PendingRequestBuffer => "The buffer of an MPI request is touched before the request completes",
        Rule::AsyncInputReuse => "MPI or the host overwrites what a kernel, GEMM or copy is still reading",
        Rule::UnsyncedMpiBuffer => "MPI reads or writes what a stream is still writing",
        Rule::UnsyncedHostAccess => "The host touches pinned or unified memory that a stream is still writing",
        Rule::CrossStreamRace => "Two streams conflict with no event or join between them",
        Rule::KernelArgumentMismatch => {
            "A launch's arguments differ from the kernel's parameters in number, size or kind"
        }
        Rule::SharedMemoryRace => "Threads of one block conflict in shared memory with no barrier between them",
        Rule::GlobalMemoryRace => {
            "Threads of one launch conflict in global memory with no barrier, atomic or fence between them"
        }
        Rule::OutOfBounds => "A kernel, a copy or MPI reaches past its allocation",
        Rule::UninitializedRead => "A kernel or a library computes with device memory that nothing has written",
        Rule::MismatchedMessage => "A send and its receive differ in type signature, or the message is truncated",
        Rule::MismatchedCollective => "Ranks differ in a collective's kind, root, operation or type signature",
        Rule::Deadlock => "Ranks wait for each other",
        Rule::MpiMisuse => {
            "A request or message is left over, or a call comes at a time or from a thread that MPI forbids"
        }
        Rule::PinnedBufferChurn => "Pinned memory that MPI has used is freed and allocated again on every pass",
        Rule::RedundantSync => "A wait orders nothing, or a narrower one would do",
        Rule::UnusedAllow => "An `allow` silences nothing or names no rule",
    }
}

/// The rule's page, in Markdown.
pub const fn page(rule: Rule) -> &'static str {
    match rule {
        Rule::TemporaryDeviceBuffer => include_str!("../rules/temporary_device_buffer.md"),
        Rule::FreedInFlight => include_str!("../rules/freed_in_flight.md"),
        Rule::PendingRequestBuffer => include_str!("../rules/pending_request_buffer.md"),
        Rule::AsyncInputReuse => include_str!("../rules/async_input_reuse.md"),
        Rule::UnsyncedMpiBuffer => include_str!("../rules/unsynced_mpi_buffer.md"),
        Rule::UnsyncedHostAccess => include_str!("../rules/unsynced_host_access.md"),
        Rule::CrossStreamRace => include_str!("../rules/cross_stream_race.md"),
        Rule::KernelArgumentMismatch => include_str!("../rules/kernel_argument_mismatch.md"),
        Rule::SharedMemoryRace => include_str!("../rules/shared_memory_race.md"),
        Rule::GlobalMemoryRace => include_str!("../rules/global_memory_race.md"),
        Rule::OutOfBounds => include_str!("../rules/out_of_bounds.md"),
        Rule::UninitializedRead => include_str!("../rules/uninitialized_read.md"),
        Rule::MismatchedMessage => include_str!("../rules/mismatched_message.md"),
        Rule::MismatchedCollective => include_str!("../rules/mismatched_collective.md"),
        Rule::Deadlock => include_str!("../rules/deadlock.md"),
        Rule::MpiMisuse => include_str!("../rules/mpi_misuse.md"),
        Rule::PinnedBufferChurn => include_str!("../rules/pinned_buffer_churn.md"),
        Rule::RedundantSync => include_str!("../rules/redundant_sync.md"),
        Rule::UnusedAllow => include_str!("../rules/unused_allow.md"),
    }
}

/// A name that is no rule's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a rule{hint}", hint = did_you_mean(.0, Rule::ALL.map(Rule::name)))]
pub struct UnknownRule(pub String);

/// The rule with this name, which may start with `inflight::`.
pub fn rule_named(name: &str) -> Result<Rule, UnknownRule> {
    Rule::from_name(name.trim_start_matches("inflight::")).ok_or_else(|| UnknownRule(name.to_owned()))
}
