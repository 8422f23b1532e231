//! Runs the blocking calls again as an MPI would that buffers nothing and lets no rank leave a collective early.
//!
//! A cycle there is a deadlock that this run was spared. A receive from any source could have taken another message, and
//! a wait for any request could have ended with another, so neither blocks here.

use inflight_protocol::Rule;

use super::{
    endings::MOST_SHOWN,
    job::{Job, Kind, Op, State, party},
};

/// A rank's oldest blocking call is passed over when this many have come after it.
const MAX_BEHIND: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
enum Blocker {
    Nothing,
    /// Its counterpart has not been read yet.
    Unknown,
    Rank(u32),
}

impl Job {
    fn blocker(&self, op: &Op) -> Blocker {
        let is_behind = |&(rank, position): &(u32, u64)| self.ranks[rank as usize].passed < position;
        match &op.kind {
            Kind::Send { is_buffered: true, .. } => Blocker::Nothing,
            Kind::Send { message, .. } | Kind::Receive(message) if message.is_marked.get() => Blocker::Nothing,
            Kind::Receive(message) if message.envelope.peer.is_none() => Blocker::Nothing,
            Kind::Send { message, .. } | Kind::Receive(message) => match message.state.get() {
                State::Open | State::Cancelling => Blocker::Unknown,
                State::Matched(Some(other)) if is_behind(&other) => Blocker::Rank(other.0),
                State::Matched(_) | State::Cancelled => Blocker::Nothing,
            },
            Kind::Collective(round) => {
                let arrivals = round.arrivals.borrow();
                let there = arrivals[round.replayed.get()..].iter().take_while(|arrival| !is_behind(arrival)).count();
                round.replayed.set(round.replayed.get() + there);
                match arrivals.get(round.replayed.get()) {
                    Some(&(rank, _)) => Blocker::Rank(rank),
                    None if arrivals.len() < round.members.len() => Blocker::Unknown,
                    None => Blocker::Nothing,
                }
            }
        }
    }

    /// Takes a rank as far as it can go. Gives what stops it, and whether it has moved.
    fn run(&mut self, rank: usize, is_last: bool) -> (Blocker, bool) {
        let before = self.ranks[rank].passed;
        while let Some(mut wait) = self.ranks[rank].waits.pop_front() {
            let mut blocker = Blocker::Nothing;
            wait.ops.retain(|op| {
                let found = self.blocker(op);
                if matches!((blocker, found), (Blocker::Nothing, _) | (Blocker::Unknown, Blocker::Rank(_))) {
                    blocker = found;
                }
                found != Blocker::Nothing
            });
            let own = &mut self.ranks[rank];
            let is_hopeless = blocker == Blocker::Unknown && (is_last || own.waits.len() > MAX_BEHIND);
            if blocker != Blocker::Nothing && !is_hopeless {
                own.waits.push_front(wait);
                return (blocker, own.passed > before);
            }
            own.passed += 1;
        }
        (Blocker::Nothing, self.ranks[rank].passed > before)
    }

    /// `is_last` says that no more events will come.
    pub fn replay(&mut self, is_last: bool) {
        loop {
            let (blockers, moves): (Vec<_>, Vec<_>) = (0..self.ranks.len()).map(|rank| self.run(rank, is_last)).unzip();
            if moves.contains(&true) {
                continue;
            }
            let next =
                |rank: usize| if let Blocker::Rank(other) = blockers[rank] { Some(other as usize) } else { None };
            let Some(cycle) = cycle(self.ranks.len(), next) else { return };
            self.report_cycle(cycle);
        }
    }

    /// Lets the first rank go on that this run's MPI can have let go on.
    fn report_cycle(&mut self, mut cycle: Vec<usize>) {
        let is_excused =
            |&rank: &usize| self.ranks[rank].waits[0].ops.iter().any(|op| !matches!(op.kind, Kind::Receive(_)));
        let first = cycle.iter().position(is_excused).unwrap_or(0);
        cycle.rotate_left(first);
        let edges = cycle.iter().zip(cycle.iter().cycle().skip(1)).take(MOST_SHOWN).map(|(&rank, other)| {
            let chain = self.ranks[rank].waits[0].chain;
            let name = self.ranks[rank].function(chain);
            (
                party(rank as u32, chain, format!("rank {rank} may wait here for rank {other}")),
                format!("rank {rank} in `{name}`"),
            )
        });
        let (parties, places): (Vec<_>, Vec<_>) = edges.unzip();
        let who = if cycle.len() == 1 { "a rank waits for itself" } else { "ranks wait for each other" };
        let message = format!("unless MPI buffers their data, {who}: {}", places.join(", "));
        let help = "post the receive before the send, or use `MPI_Sendrecv` or an immediate call";
        let doubt =
            "this run went on, as MPI let a send or a collective return early; a larger message or another MPI hangs";
        if !self.has_diverged {
            self.report(Rule::Deadlock, message, help, parties, Some(doubt));
        }
        self.ranks[cycle[0]].waits.pop_front();
        self.ranks[cycle[0]].passed += 1;
    }
}

/// A cycle among `count` nodes, each of which has at most one edge. It starts at its lowest node.
pub(super) fn cycle(count: usize, next: impl Fn(usize) -> Option<usize>) -> Option<Vec<usize>> {
    let mut reached_from = vec![None; count];
    (0..count).find_map(|start| {
        let mut node = start;
        while reached_from[node].is_none() {
            reached_from[node] = Some(start);
            node = next(node)?;
        }
        let rest = std::iter::successors(next(node), |&other| next(other)).take_while(|&other| other != node);
        let mut cycle: Vec<_> = (reached_from[node] == Some(start)).then(|| rest.chain([node]).collect())?;
        let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index])?;
        cycle.rotate_left(lowest);
        Some(cycle)
    })
}
