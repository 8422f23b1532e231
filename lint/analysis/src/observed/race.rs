//! Two accesses with no order between them.

use inflight_protocol::{
    log::AccessKind,
    race::{Agent, rule_for},
};
use inflight_report::{Rule, wording::Miss};

use super::What;
use crate::{
    api::{Memory, Work},
    logic::fingerprint,
    order::Tracking,
    program::AdtId,
    source::Span,
    syntax::Name,
};

#[derive(Clone)]
pub struct PredictedRace {
    pub rule: Rule,
    pub later: Side,
    pub earlier: Side,
    pub buffer: Option<String>,
    pub memory: Memory,
    /// Whether the program uses cudarc, so that a reader may count on its tracking.
    pub uses_cudarc: bool,
    /// The chain of the allocation, if it is in sight.
    pub allocation: Vec<Span>,
    /// The variable of C code that is the buffer, if one is.
    pub declaration: Option<CStatic>,
    pub nearest: Option<(Span, Miss)>,
    /// Whether a graph is being captured at the later access.
    pub is_capturing: bool,
    /// The frames of the later access, innermost first, with the names that a fix could use.
    pub frames: Vec<(Span, Vec<(String, What)>)>,
    /// Marks of the edge that is missing. Races that share one have one cause.
    pub causes: Vec<u64>,
    /// Whether the wait that an earlier race lacks would order this one too.
    pub is_consequence: bool,
    pub needs: Needs,
    pub assumption: Option<Assumption>,
}

#[derive(Clone)]
pub struct Side {
    /// The access, then the calls that lead to it.
    pub chain: Vec<Span>,
    pub work: Work,
    pub writes: bool,
    /// Whether it is on a stream.
    pub is_queued: bool,
    pub is_default_stream: bool,
    pub stream: Option<String>,
    /// The kernel, or the function of a library or of MPI.
    pub name: Option<Name>,
    pub argument: Option<Span>,
    pub tracking: Tracking,
}

/// A `static` or global variable of C code.
#[derive(Clone, PartialEq, Eq)]
pub struct CStatic {
    pub name: Name,
    pub place: Option<inflight_report::Location>,
}

impl std::hash::Hash for CStatic {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// What must hold at the start of a function for its race to happen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Arguments,
    /// A static must have been set, as one that redirects work to another stream is.
    Static,
}

/// The field that a stream is kept in.
pub type StreamField = (AdtId, Name);

/// What a race rests on that the lint cannot see.
#[derive(Clone, PartialEq)]
pub enum Assumption {
    /// The caller has work on a buffer that it lends, or goes on to use it, and cannot wait for the stream.
    LentBuffer(Option<StreamField>),
    /// One public method is called after another, and whether a third might wait in between.
    MethodsInTurn { first: Name, second: Name, has_waiting_method: bool },
    /// The stream is a created one, as it is in some places where it is set.
    CreatedStream,
    /// A C function whose source is not at hand works on the legacy stream.
    LegacyLauncher,
    /// An asynchronous download to pageable memory does not block.
    PageableDownload,
}

impl PredictedRace {
    /// The two chains without the callers that they share, which tell nothing about the fault.
    pub fn core(&self) -> (&[Span], &[Span]) {
        let (mut later, mut earlier) = (&self.later.chain[..], &self.earlier.chain[..]);
        while let ([first, .., outer], [second, .., other]) = (later, earlier)
            && outer == other
            && (first, second) != (outer, other)
        {
            (later, earlier) = (&later[..later.len() - 1], &earlier[..earlier.len() - 1]);
        }
        (later, earlier)
    }

    /// A mark for the place of the missing wait: the two statements of the function where the accesses meet.
    pub fn place_of_wait(&self) -> u64 {
        let (later, earlier) = self.core();
        fingerprint((later.last(), earlier.last()))
    }
}

/// The first rule that fits, given who makes each access and whether it writes.
pub fn classify(later: (Work, bool), earlier: (Work, bool), is_temporary: bool) -> Rule {
    let side = |(work, writes), mpi| match work {
        Work::Host => (Agent::Host, mode(work, writes)),
        Work::Mpi => (mpi, mode(work, writes)),
        _ => (Agent::Stream, mode(work, writes)),
    };
    rule_for(side(earlier, Agent::Request), side(later, Agent::MpiCall), is_temporary)
}

pub fn mode(work: Work, writes: bool) -> AccessKind {
    match work {
        Work::Free => AccessKind::Free,
        _ if writes => AccessKind::Write,
        _ => AccessKind::Read,
    }
}
