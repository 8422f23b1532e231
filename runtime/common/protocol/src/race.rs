//! Which rule a race falls under. The lint and the runtime both ask here, so that they name one bug alike.

use crate::{Rule, log::AccessKind};

/// Who makes an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Host,
    Stream,
    /// An MPI call, while it runs.
    MpiCall,
    /// MPI, until a request or an epoch completes.
    Request,
}

/// The first rule that fits two accesses with no order between them, given in the order in which the host issued them.
///
/// `is_temporary` says that the buffer is device memory that was allocated just for the later access.
pub fn rule_for(earlier: (Agent, AccessKind), later: (Agent, AccessKind), is_temporary: bool) -> Rule {
    match (earlier, later) {
        ((Agent::Stream, AccessKind::Write), (Agent::MpiCall | Agent::Request, AccessKind::Read)) if is_temporary => {
            Rule::TemporaryDeviceBuffer
        }
        ((_, AccessKind::Free), _) | (_, (_, AccessKind::Free)) => Rule::FreedInFlight,
        ((Agent::Request, _), _) => Rule::PendingRequestBuffer,
        (_, (Agent::Stream, _)) => Rule::CrossStreamRace,
        ((_, AccessKind::Read), _) => Rule::AsyncInputReuse,
        (_, (Agent::Host, _)) => Rule::UnsyncedHostAccess,
        _ => Rule::UnsyncedMpiBuffer,
    }
}
