//! Two accesses with no order between them, and which rule that falls under.

use inflight_protocol::{
    log::Mode,
    race::{Agent, rule_for},
};
use inflight_report::Rule;
pub use inflight_report::wording::Miss;

use crate::{
    api::{Memory, Work},
    fix::{Clue, Frame, Name, What, spelled},
    order::Tracking,
    source::{Sources, Span},
};

pub struct Race {
    pub rule: Rule,
    pub later: Side,
    pub earlier: Side,
    pub buffer: Option<String>,
    pub memory: Memory,
    /// The chain of the allocation, if it is in sight.
    pub allocation: Vec<Span>,
    pub nearest: Option<(Span, Miss)>,
    /// Whether a graph is being captured at the later access.
    pub is_capturing: bool,
    /// The frames of the later access, innermost first, with the names that a fix could use.
    pub frames: Vec<(Span, Vec<(String, What)>)>,
}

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
    pub name: Option<crate::syntax::Name>,
    pub argument: Option<Span>,
    pub tracking: Tracking,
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

pub fn mode(work: Work, writes: bool) -> Mode {
    match work {
        Work::Free => Mode::Free,
        _ if writes => Mode::Write,
        _ => Mode::Read,
    }
}

impl Race {
    pub fn identity(&self) -> (&[Span], &[Span]) {
        (&self.later.chain, &self.earlier.chain)
    }

    /// The two chains without the callers that they share, which tell nothing about the fault.
    fn core(&self) -> (&[Span], &[Span]) {
        let (mut later, mut earlier) = self.identity();
        while let ([first, .., outer], [second, .., other]) = (later, earlier)
            && outer == other
            && (first, second) != (outer, other)
        {
            (later, earlier) = (&later[..later.len() - 1], &earlier[..earlier.len() - 1]);
        }
        (later, earlier)
    }

    pub fn clue(&self, sources: &Sources) -> Clue {
        let frame =
            |span: &Span, names| Frame { file: sources.file(span.file).path.clone(), range: span.range(), names };
        let plain = |chain: &[Span]| chain.iter().map(|span| frame(span, Vec::new())).collect();
        let later = self.frames.iter().map(|(span, names)| {
            frame(span, names.iter().map(|(text, what)| Name { text: spelled(text), what: *what }).collect())
        });
        Clue { later: later.collect(), earlier: plain(&self.earlier.chain), allocation: plain(&self.allocation) }
    }
}

/// One race for each pair of chains. A function's fault is not reported again without its callers.
pub fn distinct(races: &[Race]) -> impl Iterator<Item = &Race> {
    races.iter().enumerate().filter_map(|(at, race)| {
        let is_repeat = |(other_at, other): (usize, &Race)| {
            let is_inner = other.later.chain.starts_with(&race.later.chain) && other.core() == race.core();
            let is_same_use = other.later.chain == race.later.chain && other.rule == race.rule;
            if is_same_use || other.identity() == race.identity() { other_at < at } else { is_inner }
        };
        (!races.iter().enumerate().any(is_repeat)).then_some(race)
    })
}
