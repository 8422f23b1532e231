//! The calls that start sends, receives and collectives, and the probes.

use inflight_effects::{Action, Ending};
use inflight_protocol::{
    log::ChainId,
    trace::{Basic, Collective, CommId, Envelope, Event, OPERATIONS, OpId, Parts, Signature},
};
use smallvec::SmallVec;

use super::{
    Trace, Traced, lifetime, lose,
    waits::{Active, NEWEST, Request, Statuses},
    with, write,
};
use crate::{
    bounds,
    call::Call,
    fault::contain,
    mpi::comm::Comm,
    table::{Symbol, Word},
};

/// An operation, which a persistent request starts any number of times.
#[derive(Clone)]
pub enum Operation {
    Send {
        envelope: Envelope,
        signature: Signature,
        is_buffered: bool,
    },
    /// A receive from any source has the ranks of its communicator's peers, as that may be freed before it completes.
    Receive {
        envelope: Envelope,
        signature: Signature,
        sources: Option<Sources>,
    },
    Take {
        id: OpId,
        signature: Signature,
    },
    Collective {
        comm: CommId,
        arguments: Box<Collective>,
    },
}

impl Operation {
    fn is_matched_in_part(&self, function: &Symbol, ending: Ending) -> bool {
        let is_untyped = |signature: &Signature| signature.runs.iter().any(|run| run.0 == Basic::Untyped);
        match self {
            Self::Send { signature, .. } | Self::Receive { signature, .. } | Self::Take { signature, .. } => {
                is_untyped(signature)
            }
            Self::Collective { arguments, .. } => {
                let has_untyped = |parts: &Parts| match parts {
                    Parts::None => false,
                    Parts::Each(signature) => is_untyped(signature),
                    Parts::ByMember(signatures) => signatures.iter().any(is_untyped),
                };
                let has_only_function = **arguments == Collective::default() && !function.row().operands.is_empty();
                has_only_function
                    || arguments.operation == Some(OPERATIONS.len() as u8)
                    || matches!(ending, Ending::Persistent(_))
                    || [&arguments.sent, &arguments.received].into_iter().any(has_untyped)
            }
        }
    }
}

pub type Sources = std::sync::Arc<[Option<u32>]>;
pub type Operations = SmallVec<[Operation; 2]>;

impl Trace {
    pub(super) fn new_op(&mut self) -> OpId {
        self.ops += 1;
        self.ops
    }

    pub(super) fn begin(&mut self, chain: ChainId, operation: Operation) -> Active {
        let (id, sources) = match &operation {
            Operation::Take { id, .. } => (*id, None),
            Operation::Receive { sources, .. } => (self.new_op(), sources.clone()),
            _ => (self.new_op(), None),
        };
        self.ring.write(&match operation {
            Operation::Send { envelope, signature, is_buffered } => {
                Event::Send { id, chain, envelope, signature, is_buffered }
            }
            Operation::Receive { envelope, signature, .. } => {
                Event::Receive { id, chain, envelope, signature: Some(signature) }
            }
            Operation::Take { signature, .. } => Event::Take { id, chain, signature },
            Operation::Collective { comm, arguments } => Event::Collective { id, chain, comm, arguments },
        });
        Active { id, sources, is_cancelling: false }
    }
}

impl Traced<'_> {
    /// `None` for `MPI_PROC_NULL`, and on a communicator that is not followed.
    ///
    /// # Safety
    /// `comm` is a communicator or `MPI_COMM_NULL`.
    unsafe fn envelope(&self, [peer, tag, comm]: [Word; 3]) -> Option<(Envelope, Comm)> {
        // SAFETY: the caller's promise.
        let known = unsafe { Comm::new(self.abi, comm) }.filter(|_| peer.int() != self.abi.proc_null)?;
        let (comm, tag) = (self.comm(comm)?, Some(tag.int()).filter(|&tag| tag != self.abi.any_tag));
        let peer = if peer.int() == self.abi.any_source { None } else { Some(known.world_rank(peer.int())?) };
        Some((Envelope { comm, peer, tag }, known))
    }

    fn sources(&self, envelope: Envelope, comm: Comm) -> Option<Sources> {
        if envelope.peer.is_some() {
            return None;
        }
        with(|trace| trace.comms.sources(comm.handle).cloned()).flatten().or_else(|| {
            let sources: Sources = (0..comm.peers() as i32).map(|peer| comm.world_rank(peer)).collect();
            with(|trace| trace.comms.keep_sources(comm.handle, sources.clone()));
            Some(sources)
        })
    }

    /// # Safety
    /// The words are the program's for a function that moves data, or for a barrier.
    unsafe fn operations(&self, call: &Call) -> Option<Operations> {
        let signature = |counts, datatypes| {
            let found = self.signature(self.count(self.get(counts)?), self.abi.handle(self.get(datatypes)?));
            if found.is_none() {
                lose("a datatype could not be worked out");
            }
            found
        };
        let (messages, matched) = match &self.row().action {
            Action::Transfer(transfer) => (&transfer.messages[..], transfer.matched),
            _ => (&[][..], None),
        };
        let mut operations = Operations::new();
        if let Some(message) = matched {
            // SAFETY: the argument points to a message handle.
            let handle = unsafe { self.abi.handle_at(self.words[message.0], 0) };
            let id = with(|trace| trace.probed.remove(&handle))??;
            operations.push(Operation::Take { id, signature: signature(&["count"], &["datatype"])? });
        } else if messages.is_empty() && self.get(&["position"]).is_none() {
            let word = self.get(&["comm"])?;
            // SAFETY: the caller's promise.
            let (comm, arguments) = unsafe { (self.comm(word)?, self.collective(Comm::new(self.abi, word)?)) };
            operations.push(Operation::Collective { comm, arguments: arguments.into() });
        }
        for message in messages {
            let words = [message.peer, message.tag, message.comm].map(|argument| self.words[argument.0]);
            // SAFETY: the caller's promise.
            let Some((envelope, comm)) = (unsafe { self.envelope(words) }) else {
                // SAFETY: as above.
                unsafe { lifetime::check_peer(call, self, words[0].int(), words[2]) };
                continue;
            };
            operations.push(if message.is_sent {
                let signature = signature(&["scount", "count"], &["stype", "datatype"])?;
                Operation::Send { envelope, signature, is_buffered: is_buffered(self.function) }
            } else {
                let signature = signature(&["rcount", "count"], &["rtype", "datatype"])?;
                Operation::Receive { envelope, signature, sources: self.sources(envelope, comm) }
            });
        }
        Some(operations)
    }
}

fn is_buffered(function: &Symbol) -> bool {
    function.name().starts_with("MPI_Bsend") || function.name().starts_with("MPI_Ibsend")
}

/// # Safety
/// The call moves data or is a barrier, and `real` makes it.
pub unsafe fn start(call: &Call, traced: &Traced, ending: Ending, real: impl FnOnce(&[Word]) -> i32) -> i32 {
    // SAFETY: the caller's promise.
    let operations = contain(|| unsafe { traced.operations(call) }).flatten().unwrap_or_default();
    let chain = traced.chain;
    if operations.iter().any(|operation| operation.is_matched_in_part(traced.function, ending)) {
        bounds::count(|bounds| &mut bounds.partly_matched);
    }
    // The ranks make a persistent collective in one order, but may start it in any.
    let is_kept = matches!(ending, Ending::Persistent(_)) && !matches!(operations[..], [Operation::Collective { .. }]);
    let (now, kept) = if is_kept { (Operations::new(), operations) } else { (operations, Operations::new()) };
    let begin = |trace: &mut Trace| {
        let active: SmallVec<[Active; 1]> = now.into_iter().map(|operation| trace.begin(chain, operation)).collect();
        if ending == Ending::Return && !active.is_empty() {
            trace.ring.write(&Event::Wait { chain, ids: active.iter().map(|it| it.id).collect(), is_for_any: false });
        }
        active
    };
    let mut active = contain(|| with(begin)).flatten().unwrap_or_default();
    let statuses = Statuses::new(traced, 1, active.iter().any(Active::needs_status));
    let status = real(statuses.words(traced));
    contain(|| match ending {
        _ if status != 0 => {}
        Ending::Request(place) | Ending::Persistent(place) => {
            if matches!(ending, Ending::Persistent(_)) {
                active.drain(..).for_each(|active| write(&Event::Abandon { id: active.id }));
            }
            // SAFETY: the call has succeeded, so it has stored its request.
            let handle = unsafe { traced.abi.handle_at(traced.words[place.0], 0) };
            if !active.is_empty() || !kept.is_empty() {
                NEWEST.set(Some(handle));
                with(|trace| trace.requests.entry(handle).or_default().push(Request { active, kept }));
            }
        }
        // SAFETY: the call has succeeded, so it has filled its status in.
        _ => active.iter().for_each(|active| unsafe { statuses.finish(traced, 0, active) }),
    });
    status
}

/// # Safety
/// The call is a probe, and `real` makes it.
pub unsafe fn probe(traced: &Traced, real: impl FnOnce(&[Word]) -> i32) -> i32 {
    let (name, chain, words) = (traced.function.name(), traced.chain, traced.words);
    let (is_blocking, is_matching) = (!name.starts_with("MPI_I"), matches!(name, "MPI_Mprobe" | "MPI_Improbe"));
    // SAFETY: every probe starts with these three.
    let Some(Some((envelope, comm))) = contain(|| unsafe { traced.envelope([words[0], words[1], words[2]]) }) else {
        return real(words);
    };
    let announce = |trace: &mut Trace| match is_blocking {
        true => trace.ring.write(&Event::Probe { chain, envelope }),
        false => trace.poll(chain),
    };
    contain(|| with(announce));
    let statuses = Statuses::at(traced, Some(words.len() - 1), 1, is_matching && envelope.peer.is_none());
    let status = real(statuses.words(traced));
    // SAFETY: the call has succeeded, so it has set its flag, and with that its message and its status.
    contain(|| unsafe {
        if status == 0 && is_matching && (is_blocking || words[3].element::<i32>(0) != 0) {
            let source = envelope.peer.is_none().then(|| comm.world_rank(statuses.source(traced, 0))).flatten();
            let message = traced.abi.handle_at(words[words.len() - 2], 0);
            with(|trace| {
                let id = trace.new_op();
                trace.probed.insert(message, id);
                trace.ring.write(&Event::Receive { id, chain, envelope, signature: None });
                source.inspect(|&source| trace.ring.write(&Event::Source { id, source }));
            });
        } else if is_blocking {
            write(&Event::Returned);
        }
    });
    status
}
