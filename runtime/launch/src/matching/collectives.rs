//! Compares the collectives of a communicator's ranks: the first of each, the second of each, and so on.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
};

use inflight_protocol::{
    Rule,
    log::ChainId,
    trace::{Collective, CommId, OPERATIONS, Parts, Signature},
};
use rustc_hash::FxHashMap;

use super::{
    job::{Job, party},
    signatures::{agree, describe},
};

pub(super) struct Comm {
    members: Rc<[u32]>,
    /// For each member, its rank here and how many collectives it has called.
    places: FxHashMap<u32, (usize, u64)>,
    /// Those that not all have called, and how many came before them.
    pub rounds: VecDeque<Rc<Round>>,
    finished: u64,
    freed: usize,
}

/// One collective.
pub(super) struct Round {
    pub members: Rc<[u32]>,
    /// The ranks that have called it, each with its position.
    pub arrivals: RefCell<Vec<(u32, u64)>>,
    /// How many of those the replay has got to.
    pub replayed: Cell<usize>,
    /// The calls that differ from all before them.
    pub calls: RefCell<Vec<Call>>,
}

pub(super) struct Call {
    pub rank: u32,
    member: usize,
    pub chain: ChainId,
    pub function: Rc<str>,
    arguments: Collective,
}

impl Comm {
    pub fn new(members: Vec<u32>) -> Self {
        let places = members.iter().enumerate().map(|(member, &rank)| (rank, (member, 0))).collect();
        Self { members: members.into(), places, rounds: VecDeque::new(), finished: 0, freed: 0 }
    }
}

impl Round {
    /// A member that has not called it.
    pub fn absent(&self) -> Option<u32> {
        let arrivals = self.arrivals.borrow();
        let mut members = self.members.iter().copied().filter(|_| arrivals.len() < self.members.len());
        members.find(|&member| arrivals.iter().all(|&(rank, _)| rank != member))
    }
}

fn part(parts: &Parts, member: usize) -> Option<&Signature> {
    match parts {
        Parts::None => None,
        Parts::Each(signature) => Some(signature),
        Parts::ByMember(signatures) => signatures.get(member),
    }
}

/// What each of two calls does that does not go with the other, and whether the ranks have gone separate ways.
fn difference(one: &Call, other: &Call) -> Option<([String; 2], bool)> {
    let both = |describe: &dyn Fn(&Call) -> String| [one, other].map(describe);
    let [this, that] = [&one.arguments, &other.arguments];
    if one.function.trim_end_matches("_c") != other.function.trim_end_matches("_c") {
        return Some((both(&|call| format!("calls `{}`", call.function)), true));
    }
    if this.root != that.root {
        return Some((both(&|call| format!("names root {}", call.arguments.root.unwrap_or(0))), true));
    }
    if this.operation != that.operation {
        let name = |call: &Call| OPERATIONS.get(usize::from(call.arguments.operation?));
        let reduces = |call: &Call| {
            name(call).map_or("reduces with its own function".into(), |it| format!("reduces with `MPI_{it}`"))
        };
        return Some((both(&reduces), false));
    }
    let exchange = |from: &Call, to: &Call| {
        let (sent, received) = (part(&from.arguments.sent, to.member)?, part(&to.arguments.received, from.member)?);
        let differs = sent.bytes() != received.bytes() || !agree(sent, received);
        differs.then(|| [format!("gives {}", describe(sent)), format!("expects {}", describe(received))])
    };
    let backwards = || exchange(other, one).map(|[gives, expects]| [expects, gives]);
    exchange(one, other).or_else(backwards).map(|deeds| (deeds, false))
}

impl Job {
    /// `None` if the rank is no member of such a communicator.
    pub fn arrive(
        &mut self,
        rank: u32,
        position: u64,
        chain: ChainId,
        id: CommId,
        arguments: Collective,
    ) -> Option<Rc<Round>> {
        let comm = self.comms.get_mut(&id)?;
        let (member, called) = comm.places.get_mut(&rank)?;
        let (member, index) = (*member, (*called - comm.finished) as usize);
        *called += 1;
        if index == comm.rounds.len() {
            let (arrivals, replayed, calls) = Default::default();
            comm.rounds.push_back(Rc::new(Round { members: comm.members.clone(), arrivals, replayed, calls }));
            self.unmatched += 1;
        }
        let round = comm.rounds[index].clone();
        round.arrivals.borrow_mut().push((rank, position));
        if round.arrivals.borrow().len() == comm.members.len() {
            comm.rounds.pop_front();
            comm.finished += 1;
            self.unmatched -= 1;
        }
        let function = self.ranks[rank as usize].functions.get(&chain)?.clone();
        self.compare_call(&round, Call { rank, member, chain, function, arguments });
        Some(round)
    }

    fn compare_call(&mut self, round: &Round, call: Call) {
        let mut calls = round.calls.borrow_mut();
        let is_same = |other: &Call| (&other.function, &other.arguments) == (&call.function, &call.arguments);
        // Where a rank has a count for each member, two that give the same may still differ from it.
        let has_counts = call.function.trim_end_matches("_c").trim_end_matches("_init").ends_with(['v', 'w'])
            || matches!(call.arguments.sent, Parts::ByMember(_));
        let is_known = !has_counts && calls.iter().any(is_same);
        if is_known || self.has_diverged {
            return;
        }
        let found = calls.iter().chain([&call]).find_map(|other| {
            let [one, other] = if other.rank <= call.rank { [other, &call] } else { [&call, other] };
            difference(one, other).map(|difference| ([one, other], difference))
        });
        if let Some(([one, other], ([this, that], has_diverged))) = found {
            let (first, second) = (one.rank, other.rank);
            let (start, help) = match one.function == other.function {
                true => {
                    (format!("in one `{}`, ", one.function), "give every rank the same root, operation, type and count")
                }
                false => {
                    (String::new(), "make all ranks of the communicator call the same collectives, in the same order")
                }
            };
            let message = format!("{start}rank {first} {this}, but rank {second} {that}");
            let parties = vec![
                party(first, one.chain, format!("rank {first} {this} here")),
                party(second, other.chain, format!("rank {second} {that} here")),
            ];
            self.report(Rule::MismatchedCollective, message, help, parties, None);
            self.has_diverged = has_diverged;
        }
        calls.push(call);
    }

    pub fn free_comm(&mut self, id: CommId) {
        let Some(comm) = self.comms.get_mut(&id) else { return };
        comm.freed += 1;
        if comm.freed == comm.members.len() && comm.rounds.is_empty() {
            self.comms.remove(&id);
        }
    }
}
