//! The state of one job: what each rank has started, and where it stands.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::Rc,
};

use inflight_protocol::{
    Rule,
    log::{ChainId, Mismatch, Party, Record},
    trace::{CommId, Envelope, Event, OpId, Signature},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    collectives::{Comm, Round},
    messages::Mailbox,
    nccl::Nccl,
    unmatched,
};

/// A job with more unmatched operations than this is not followed further.
const MAX_UNMATCHED: usize = 1 << 20;

/// A send, a receive or one rank's part in a collective.
pub(super) struct Op {
    pub rank: u32,
    pub chain: ChainId,
    /// How many blocking calls its rank had made before.
    pub position: u64,
    pub kind: Kind,
}

pub(super) enum Kind {
    Send { message: Message, is_buffered: bool },
    Receive(Message),
    Collective(Rc<Round>),
}

pub(super) struct Message {
    pub envelope: Envelope,
    /// With the call that gave it.
    pub signature: RefCell<Option<(Signature, ChainId)>>,
    /// For a receive, once that is known.
    pub source: Cell<Option<u32>>,
    pub state: Cell<State>,
    /// Whether the program has tried to cancel it. A wait for it then needs no other rank.
    pub is_marked: Cell<bool>,
    /// The send of a matching probe, until the message is taken.
    pub probed: RefCell<Option<Rc<Op>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Open,
    Cancelling,
    Cancelled,
    /// With the other side's rank and position, unless the receive could have taken another rank's message.
    Matched(Option<(u32, u64)>),
}

impl Op {
    pub fn message(&self) -> Option<&Message> {
        match &self.kind {
            Kind::Send { message, .. } | Kind::Receive(message) => Some(message),
            Kind::Collective(_) => None,
        }
    }
}

/// A call that blocks.
#[derive(Clone)]
pub(super) struct Wait {
    pub chain: ChainId,
    pub ops: Vec<Rc<Op>>,
}

#[derive(Default)]
pub(super) enum Stand {
    /// It has left no trace, or its trace has ended early.
    #[default]
    Unknown,
    Running,
    /// It may give up or do other work, so it counts as running.
    Polling,
    ForAll(Wait),
    ForAny(Wait),
    Probing(ChainId, Envelope),
    ForNccl(ChainId),
    Finalized(ChainId),
}

#[derive(Default)]
pub(super) struct Rank {
    /// That of the thread which has made the last call, and that thread's number.
    pub stand: Stand,
    thread: u64,
    /// Where its other threads are blocked.
    others: BTreeMap<u64, Stand>,
    /// How many threads are in calls, if no other can act.
    callers: Option<u32>,
    pub start: ChainId,
    /// Its last call.
    pub last: ChainId,
    is_thread_multiple: bool,
    pub has_exited: bool,
    pub nccl: Nccl,
    pub functions: FxHashMap<ChainId, Rc<str>>,
    pub pending: FxHashMap<OpId, Rc<Op>>,
    /// The blocking calls that the replay has yet to get past, and how many it has.
    pub waits: VecDeque<Wait>,
    pub passed: u64,
}

impl Stand {
    /// The call that blocks.
    pub fn chain(&self) -> Option<ChainId> {
        match *self {
            Self::ForAll(Wait { chain, .. }) | Self::ForAny(Wait { chain, .. }) => Some(chain),
            Self::Probing(chain, _) | Self::ForNccl(chain) | Self::Finalized(chain) => Some(chain),
            Self::Unknown | Self::Running | Self::Polling => None,
        }
    }
}

impl Rank {
    /// Where its threads are blocked.
    pub fn blocked(&self) -> impl Iterator<Item = &Stand> {
        self.others.values().chain([&self.stand]).filter(|stand| stand.chain().is_some())
    }

    /// Whether it makes no further call until one of those returns.
    pub fn is_blocked(&self) -> bool {
        let (count, is_alone) = (self.blocked().count(), matches!(self.stand, Stand::Finalized(_)));
        count > 0 && (!self.is_thread_multiple || is_alone || self.callers == Some(count as u32))
    }

    fn turn_to(&mut self, thread: u64) {
        if !matches!(self.stand, Stand::Finalized(_)) {
            let before = std::mem::replace(&mut self.stand, self.others.remove(&thread).unwrap_or(Stand::Running));
            self.others.extend(before.chain().map(|_| (self.thread, before)));
            self.thread = thread;
        }
    }

    pub fn function(&self, chain: ChainId) -> &str {
        self.functions.get(&chain).map_or("an MPI call", |name| name)
    }
}

type Places = Vec<(Option<u32>, ChainId)>;

#[derive(Default)]
pub(super) struct Job {
    pub ranks: Vec<Rank>,
    pub comms: FxHashMap<CommId, Comm>,
    /// By communicator and receiver, and those with news.
    pub mailboxes: FxHashMap<(CommId, u32), Mailbox>,
    pub changed: FxHashSet<(CommId, u32)>,
    pub unmatched: usize,
    pub found: Vec<Mismatch>,
    seen: BTreeSet<(Rule, Places)>,
    pub notes: BTreeSet<&'static str>,
    /// Whether some calls are unknown, and whether the job has been found hung.
    pub is_lost: bool,
    pub is_hung: bool,
    /// Whether a collective's ranks have differed so much that nothing later means anything.
    pub has_diverged: bool,
    /// Whether the calls of a rank need not come in this order, and whether even their order is unknown.
    pub has_threads: bool,
    pub has_overlaps: bool,
}

pub(super) fn party(rank: u32, chain: ChainId, label: String) -> Party {
    Party { rank: Some(rank), chain, label }
}

impl Job {
    pub fn new(size: u32) -> Self {
        Self { ranks: (0..size).map(|_| Rank::default()).collect(), ..Self::default() }
    }

    pub fn report(&mut self, rule: Rule, message: String, help: &str, parties: Vec<Party>, doubt: Option<&str>) {
        const MOST_FINDINGS: usize = 1 << 12;
        if self.found.len() < MOST_FINDINGS
            && self.seen.insert((rule, parties.iter().map(|it| (it.rank, it.chain)).collect()))
        {
            self.found.push(Mismatch { rule, message, help: help.into(), parties, doubt: doubt.map(Into::into) });
        }
    }

    /// Stops matching. What has been found stays.
    pub fn lose(&mut self, note: Option<&'static str>) {
        if !self.is_lost {
            self.is_lost = true;
            self.notes.extend(note);
        }
    }

    /// The same if some messages were matched wrongly.
    pub fn withdraw(&mut self, note: &'static str) {
        self.found.retain(|found| !matches!(found.rule, Rule::MismatchedMessage | Rule::Deadlock));
        self.lose(Some(note));
    }

    pub fn take(&mut self, rank: u32, event: Event) {
        let size = self.ranks.len() as u32;
        let own = &mut self.ranks[rank as usize];
        if self.is_hung {
            return;
        }
        own.callers = None;
        if !matches!(own.stand, Stand::Finalized(_))
            && !matches!(event, Event::Thread { .. } | Event::Stalled { .. } | Event::Overlap | Event::NcclUncounted)
        {
            own.stand = Stand::Running;
        }
        let position = own.passed + own.waits.len() as u64;
        let message = |envelope: Envelope, signature: Option<Signature>, chain| Message {
            envelope,
            signature: signature.map(|signature| (signature, chain)).into(),
            source: envelope.peer.into(),
            state: State::Open.into(),
            is_marked: false.into(),
            probed: RefCell::default(),
        };
        match event {
            Event::Start { is_thread_multiple, chain, .. } => {
                (own.is_thread_multiple, own.start, own.last) = (is_thread_multiple, chain, chain);
                own.functions.insert(chain, "MPI_Init".into());
            }
            Event::Site { chain, function } => _ = own.functions.insert(chain, function.into()),
            Event::Wait { chain, ids, is_for_any } => {
                let wait = Wait { chain, ops: ids.iter().filter_map(|id| own.pending.get(id).cloned()).collect() };
                if !is_for_any && !self.is_lost && !self.has_threads {
                    own.waits.push_back(wait.clone());
                }
                own.last = chain;
                own.stand = if is_for_any { Stand::ForAny(wait) } else { Stand::ForAll(wait) };
            }
            Event::Probe { chain, envelope } => (own.last, own.stand) = (chain, Stand::Probing(chain, envelope)),
            Event::Poll { chain } => (own.last, own.stand) = (chain, Stand::Polling),
            Event::WaitForNccl { chain } => (own.last, own.stand) = (chain, Stand::ForNccl(chain)),
            Event::NcclRank { rank } => own.nccl.rank = Some(rank),
            Event::NcclGives { to } => own.nccl.given.add(to),
            Event::NcclNeeds { from } => own.nccl.needed.add(from),
            Event::NcclUncounted => own.nccl.is_uncounted = true,
            Event::Finalize { chain } => own.stand = Stand::Finalized(chain),
            Event::Exit => own.has_exited = true,
            Event::Lost => (own.stand, own.others, own.has_exited) = (Stand::Unknown, BTreeMap::new(), false),
            Event::Thread { number } => {
                own.turn_to(number);
                self.has_threads = true;
            }
            Event::Stalled { callers } => own.callers = callers,
            Event::Overlap => self.has_overlaps = true,
            Event::Returned => {}
            _ if self.is_lost => {}
            Event::MakeComm { members, .. } if !members.contains(&rank) || members.iter().any(|&it| it >= size) => {
                self.damaged()
            }
            Event::Send { envelope: Envelope { peer, tag, .. }, .. }
                if peer.is_none_or(|it| it >= size) || tag.is_none() =>
            {
                self.lose(None);
            }
            Event::MakeComm { comm, members } => _ = self.comms.entry(comm).or_insert_with(|| Comm::new(members)),
            Event::FreeComm { comm } => self.free_comm(comm),
            Event::Send { id, chain, envelope, signature, is_buffered } => {
                let kind = Kind::Send { message: message(envelope, Some(signature), chain), is_buffered };
                self.post(id, Op { rank, chain, position, kind });
            }
            Event::Receive { id, chain, envelope, signature } => {
                self.post(id, Op { rank, chain, position, kind: Kind::Receive(message(envelope, signature, chain)) });
            }
            Event::Collective { id, chain, comm, arguments } => {
                match self.arrive(rank, position, chain, comm, *arguments) {
                    Some(round) => self.post(id, Op { rank, chain, position, kind: Kind::Collective(round) }),
                    None => self.damaged(),
                }
            }
            Event::Take { id, .. }
            | Event::Source { id, .. }
            | Event::Cancel { id }
            | Event::Done { id, .. }
            | Event::Abandon { id } => {
                let is_over = matches!(event, Event::Done { .. } | Event::Abandon { .. });
                let op = if is_over { own.pending.remove(&id) } else { own.pending.get(&id).cloned() };
                op.inspect(|op| self.update(op, event));
            }
        }
    }

    fn damaged(&mut self) {
        self.lose(Some("a rank's trace is damaged, so later calls are not matched"));
    }

    fn post(&mut self, id: OpId, op: Op) {
        let (own, op) = (&mut self.ranks[op.rank as usize], Rc::new(op));
        own.last = op.chain;
        own.pending.insert(id, op.clone());
        self.deliver(op);
    }

    /// Draws the conclusions from the events so far.
    pub fn advance(&mut self) {
        if !self.is_lost {
            self.match_messages();
            self.replay(false);
        }
        if self.unmatched > MAX_UNMATCHED {
            // A rank whose trace is cut off has said so.
            let is_whole = self.ranks.iter().all(|rank| !matches!(rank.stand, Stand::Unknown));
            self.lose(
                is_whole.then_some("a million calls lacked their counterparts at once, so later ones are not matched"),
            );
        }
    }

    pub fn finish(mut self, was_stopped: bool) -> Vec<Record> {
        if !self.is_lost {
            self.match_last_messages();
        }
        // The ranks of other machines may have hung unnoticed.
        if was_stopped {
            self.declare_hung();
        }
        if !self.is_lost && !self.is_hung && !self.has_diverged {
            self.replay(true);
            self.report_leftovers();
        }
        self.report_exits();
        if self.has_overlaps {
            self.found.retain(|found| found.rule != Rule::MismatchedMessage);
            self.notes.insert("threads of one rank were in MPI at once, so the types of messages are not compared");
        }
        let (is_hung, has_threads) = (self.is_hung, self.has_threads);
        self.found.retain(|found| found.doubt.is_none() || !is_hung && !has_threads);
        let stands = (was_stopped && !self.is_hung).then(|| Record::Stands { parties: self.stands() });
        let found = self.found.into_iter().map(|found| Record::Mismatch(found.into()));
        found.chain(stands).chain(self.notes.into_iter().map(unmatched)).collect()
    }
}
