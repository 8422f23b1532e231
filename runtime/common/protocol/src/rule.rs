//! The names of the rules, which lint and runtime share.

use std::fmt;

/// A kind of fault. One bug is reported under the first rule that fits, so the order of the variants is their priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "records", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
pub enum Rule {
    TemporaryDeviceBuffer,
    FreedInFlight,
    PendingRequestBuffer,
    AsyncInputReuse,
    UnsyncedMpiBuffer,
    UnsyncedHostAccess,
    CrossStreamRace,
    KernelArgumentMismatch,
    SharedMemoryRace,
    GlobalMemoryRace,
    OutOfBounds,
    UninitializedRead,
    MismatchedMessage,
    MismatchedCollective,
    Deadlock,
    MpiMisuse,
    PinnedBufferChurn,
    RedundantSync,
    /// An `allow` that silences nothing or names no rule.
    UnusedAllow,
}

impl Rule {
    /// Every rule, by priority.
    pub const ALL: [Self; 19] = [
        Self::TemporaryDeviceBuffer,
        Self::FreedInFlight,
        Self::PendingRequestBuffer,
        Self::AsyncInputReuse,
        Self::UnsyncedMpiBuffer,
        Self::UnsyncedHostAccess,
        Self::CrossStreamRace,
        Self::KernelArgumentMismatch,
        Self::SharedMemoryRace,
        Self::GlobalMemoryRace,
        Self::OutOfBounds,
        Self::UninitializedRead,
        Self::MismatchedMessage,
        Self::MismatchedCollective,
        Self::Deadlock,
        Self::MpiMisuse,
        Self::PinnedBufferChurn,
        Self::RedundantSync,
        Self::UnusedAllow,
    ];

    /// The name that flags, config, annotations and reports use.
    pub const fn name(self) -> &'static str {
        match self {
            Self::TemporaryDeviceBuffer => "temporary_device_buffer",
            Self::FreedInFlight => "freed_in_flight",
            Self::PendingRequestBuffer => "pending_request_buffer",
            Self::AsyncInputReuse => "async_input_reuse",
            Self::UnsyncedMpiBuffer => "unsynced_mpi_buffer",
            Self::UnsyncedHostAccess => "unsynced_host_access",
            Self::CrossStreamRace => "cross_stream_race",
            Self::KernelArgumentMismatch => "kernel_argument_mismatch",
            Self::SharedMemoryRace => "shared_memory_race",
            Self::GlobalMemoryRace => "global_memory_race",
            Self::OutOfBounds => "out_of_bounds",
            Self::UninitializedRead => "uninitialized_read",
            Self::MismatchedMessage => "mismatched_message",
            Self::MismatchedCollective => "mismatched_collective",
            Self::Deadlock => "deadlock",
            Self::MpiMisuse => "mpi_misuse",
            Self::PinnedBufferChurn => "pinned_buffer_churn",
            Self::RedundantSync => "redundant_sync",
            Self::UnusedAllow => "unused_allow",
        }
    }

    /// The rule with this name. As in rustc, `-` may stand for `_`.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.replace('-', "_");
        Self::ALL.into_iter().find(|rule| rule.name() == name)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
