//! How a job ends badly: hung, with something left over, or without `MPI_Finalize`.

use std::collections::{BTreeMap, BTreeSet};

use inflight_protocol::{
    Rule,
    log::{ChainId, Party},
    trace::Envelope,
};
use inflight_report::text;

use super::{
    job::{Job, Kind, Op, Rank, Stand, State, party},
    messages::fits,
    replay::cycle,
};

/// A finding shows the places of this many ranks at most.
pub(super) const MOST_SHOWN: usize = 8;

/// What a rank cannot go on without.
struct Need {
    chain: ChainId,
    /// `None` for any.
    rank: Option<u32>,
    what: String,
    is_collective: bool,
}

fn tagged(envelope: Envelope) -> String {
    envelope.tag.map_or_else(String::new, |tag| format!(" with tag {tag}"))
}

impl Job {
    fn needs_message(&self, rank: u32, chain: ChainId, envelope: Envelope) -> Option<Need> {
        let mut sends = self.mailboxes.get(&(envelope.comm, rank)).into_iter().flat_map(|mailbox| mailbox.sends());
        let from = envelope.peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
        let what = format!("a message{} from {from}", tagged(envelope));
        (!sends.any(|send| fits(envelope, send))).then_some(Need {
            chain,
            rank: envelope.peer,
            what,
            is_collective: false,
        })
    }

    /// `None` if the calls so far may be enough for it to complete.
    fn need(&self, chain: ChainId, op: &Op) -> Option<Need> {
        match &op.kind {
            Kind::Collective(round) => {
                let rank = round.absent()?;
                Some(Need { chain, rank: Some(rank), what: format!("rank {rank}"), is_collective: true })
            }
            _ if op.message()?.state.get() != State::Open => None,
            Kind::Receive(message) => self.needs_message(op.rank, chain, message.envelope),
            Kind::Send { message, is_buffered } => {
                let is_taken = *is_buffered || self.mailbox_of(op)?.receives().any(|receive| fits(receive, op));
                let what = format!("rank {} to receive a message{}", message.envelope.peer?, tagged(message.envelope));
                (!is_taken).then_some(Need { chain, rank: message.envelope.peer, what, is_collective: false })
            }
        }
    }

    /// That of one of its threads, if all have one.
    fn need_of(&self, rank: u32) -> Option<Need> {
        let own = Some(&self.ranks[rank as usize]).filter(|own| own.is_blocked())?;
        let needs = own.blocked().map(|stand| self.need_at(rank, stand)).collect::<Option<Vec<_>>>()?;
        needs.into_iter().min_by_key(|need| need.is_collective)
    }

    fn need_at(&self, rank: u32, stand: &Stand) -> Option<Need> {
        match stand {
            Stand::ForAll(wait) => wait.ops.iter().find_map(|op| self.need(wait.chain, op)),
            Stand::ForAny(wait) => {
                wait.ops.iter().map(|op| self.need(wait.chain, op)).collect::<Option<Vec<_>>>()?.pop()
            }
            &Stand::Probing(chain, envelope) => self.needs_message(rank, chain, envelope),
            &Stand::ForNccl(chain) => {
                let other = self.nccl_debtor(rank)?;
                let what = format!("an NCCL operation that rank {other} has not queued");
                Some(Need { chain, rank: Some(other), what, is_collective: false })
            }
            &Stand::Finalized(chain) => {
                let other = self.ranks.iter().position(|other| !matches!(other.stand, Stand::Finalized(_)))?;
                Some(Need { chain, rank: Some(other as u32), what: format!("rank {other}"), is_collective: true })
            }
            Stand::Unknown | Stand::Running | Stand::Polling => None,
        }
    }

    /// If no rank can ever go on, reports that and returns true.
    pub fn declare_hung(&mut self) -> bool {
        if self.is_hung || self.is_lost {
            return self.is_hung;
        }
        if self.has_diverged {
            self.is_hung = self.ranks.iter().all(Rank::is_blocked) && !self.is_finalized();
            return self.is_hung;
        }
        let Some(needs) = (0..self.ranks.len() as u32).map(|rank| self.need_of(rank)).collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        let count = needs.len();
        let next = |rank: usize| Some(needs[rank].rank.map_or((rank + 1) % count, |other| other as usize % count));
        let mut cycle = cycle(count, next).unwrap_or_default();
        let is_ending = |rank: usize| matches!(self.ranks[rank].stand, Stand::Finalized(_));
        let first = (0..cycle.len()).min_by_key(|&at| (needs[cycle[at]].is_collective, is_ending(cycle[at])));
        cycle.rotate_left(first.unwrap_or(0));

        let shown = || cycle.iter().take(MOST_SHOWN).map(|&rank| (rank, &needs[rank]));
        let places: Vec<_> =
            shown().map(|(rank, need)| format!("rank {rank} in `{}`", self.ranks[rank].function(need.chain))).collect();
        let mut parties: Vec<_> = shown()
            .map(|(rank, need)| party(rank as u32, need.chain, format!("rank {rank} waits here for {}", need.what)))
            .collect();
        let near_miss = self.unreceived().into_iter().find(|(to, send)| {
            cycle.first() == Some(&(*to as usize))
                && !parties.iter().any(|it| (it.rank, it.chain) == (Some(send.rank), send.chain))
        });
        parties.extend(near_miss.and_then(|(to, send)| {
            let label =
                format!("rank {} has sent rank {to} a message{} here", send.rank, tagged(send.message()?.envelope));
            Some(party(send.rank, send.chain, label))
        }));
        let who = if cycle.len() == 1 { "a rank waits for itself" } else { "ranks wait for each other" };
        let more = if cycle.len() > MOST_SHOWN { ", and others" } else { "" };
        let help = "give each of these calls its counterpart on the other rank, with the same communicator and tag, \
                    before that rank blocks";
        self.report(Rule::Deadlock, format!("{who}: {}{more}", places.join(", ")), help, parties, None);
        self.is_hung = true;
        true
    }

    fn is_finalized(&self) -> bool {
        self.ranks.iter().all(|rank| matches!(rank.stand, Stand::Finalized(_)))
    }

    /// The sends that no receive may have taken, each with its destination.
    fn unreceived(&self) -> Vec<(u32, &Op)> {
        let mut all = Vec::new();
        for (&(_, to), mailbox) in &self.mailboxes {
            let left = mailbox.sends().filter(|send| !mailbox.receives().any(|receive| fits(receive, send)));
            all.extend(left.map(|send| (to, &**send)));
        }
        all.sort_by_key(|&(to, send)| (send.rank, send.position, send.chain, to));
        all
    }

    /// One operation gives one finding: a request that is never waited for is not also a message that is never received.
    pub fn report_leftovers(&mut self) {
        if !self.is_finalized() {
            return;
        }
        let end = |rank: u32| if let Stand::Finalized(chain) = self.ranks[rank as usize].stand { chain } else { 0 };
        let ends = |rank| party(rank, end(rank), format!("rank {rank} ends MPI here"));
        let mut found = Vec::new();
        let mut pending: Vec<_> = self.ranks.iter().flat_map(|rank| rank.pending.values()).collect();
        pending.sort_by_key(|op| (op.rank, op.chain));
        pending.dedup_by_key(|op| (op.rank, op.chain));
        for &Op { rank, chain, .. } in pending.iter().map(|op| &***op) {
            let name = self.ranks[rank as usize].function(chain);
            let message = format!("a request of `{name}` is still pending at `MPI_Finalize`");
            let parties = vec![party(rank, chain, format!("rank {rank} starts it here")), ends(rank)];
            found.push((Rule::MpiMisuse, message, "wait for the request, or cancel it and then wait", parties));
        }
        let is_pending = |rank, chain| pending.binary_search_by_key(&(rank, chain), |op| (op.rank, op.chain)).is_ok();
        for (to, send) in self.unreceived().into_iter().filter(|(_, send)| !is_pending(send.rank, send.chain)) {
            let (from, tag) = (send.rank, send.message().map(|message| tagged(message.envelope)).unwrap_or_default());
            let message = format!("rank {to} never receives a message{tag} from rank {from}");
            let parties = vec![party(from, send.chain, format!("rank {from} sends it here")), ends(to)];
            found.push((Rule::MpiMisuse, message, "receive the message, or do not send it", parties));
        }
        for round in self.comms.values().filter_map(|comm| comm.rounds.front()) {
            let calls = round.calls.borrow();
            let (Some(call), Some(absent)) = (calls.iter().min_by_key(|call| call.rank), round.absent()) else {
                continue;
            };
            let message = format!("rank {} calls `{}`, but rank {absent} never does", call.rank, call.function);
            let parties = vec![party(call.rank, call.chain, format!("rank {} calls it here", call.rank)), ends(absent)];
            found.push((Rule::MismatchedCollective, message, "make all ranks of the communicator call it", parties));
        }
        found.into_iter().for_each(|(rule, message, help, parties)| self.report(rule, message, help, parties, None));
    }

    pub fn report_exits(&mut self) {
        for rank in 0..self.ranks.len() {
            let own = &self.ranks[rank];
            if own.has_exited && !matches!(own.stand, Stand::Finalized(_)) {
                let parties = vec![party(rank as u32, own.start, format!("rank {rank} starts MPI here"))];
                let help = "call `MPI_Finalize`, or drop the `Universe`, before the process ends";
                self.report(Rule::MpiMisuse, "the program ends without `MPI_Finalize`".into(), help, parties, None);
            }
        }
    }

    /// What to tell the user of a job that has long been quiet. `None` unless a rank waits for another.
    pub fn standstill(&self) -> Option<String> {
        let waits = |own: &Rank| match own.stand {
            Stand::Finalized(_) => false,
            Stand::Polling => true,
            _ => own.blocked().next().is_some(),
        };
        self.ranks.iter().any(waits).then_some(())?;
        let mut places = BTreeMap::<_, BTreeSet<u32>>::new();
        self.stands().into_iter().for_each(|party| places.entry(party.label).or_default().extend(party.rank));
        let places = places.into_iter().map(|(what, ranks)| format!("{} {what}", text::ranks(&Vec::from_iter(ranks))));
        Some(text::listed(&places.collect::<Vec<_>>()))
    }

    /// Where each rank is, in a job that was stopped.
    pub fn stands(&self) -> Vec<Party> {
        let mut parties = Vec::new();
        for (rank, own) in (0..).zip(&self.ranks).filter(|(_, own)| !matches!(own.stand, Stand::Unknown)) {
            let verb = |stand: &Stand| if let Stand::Finalized(_) = stand { "had reached" } else { "waited in" };
            let mut calls: Vec<_> = own.blocked().filter_map(|stand| Some((stand.chain()?, verb(stand)))).collect();
            let unblocked = if let Stand::Polling = own.stand { "had been polling with" } else { "had come past" };
            calls.extend(calls.is_empty().then_some((own.last, unblocked)));
            let label = |chain, verb| format!("{verb} `{}`", own.function(chain));
            parties.extend(calls.into_iter().map(|(chain, verb)| party(rank, chain, label(chain, verb))));
        }
        parties
    }
}

#[cfg(test)]
mod tests {
    use inflight_protocol::trace::Event;

    use super::Job;

    #[test]
    fn a_quiet_job_stands_still_once_a_rank_waits_or_polls() {
        let mut job = Job::new(3);
        (0..3).for_each(|rank| job.take(rank, Event::Site { chain: 0, function: "MPI_Test".into() }));
        job.take(2, Event::Finalize { chain: 1 });
        assert_eq!(job.standstill(), None);
        (0..2).for_each(|rank| job.take(rank, Event::Poll { chain: 0 }));
        assert!(job.standstill().unwrap().starts_with("ranks 0, 1 had been polling with `MPI_Test` and rank 2"));
        assert!(!job.declare_hung());
    }
}
