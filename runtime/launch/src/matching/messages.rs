//! Pairs sends with receives as MPI does: in the order of their calls, by communicator, source and tag.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use inflight_protocol::{
    Rule,
    trace::{Envelope, Event},
};

use super::{
    job::{Job, Kind, Message, Op, State, party},
    signatures::{agree, describe},
};

/// What has not been matched of the messages to one rank on one communicator.
#[derive(Default)]
pub(super) struct Mailbox {
    /// By source and number, and the numbers by source and tag.
    sends: BTreeMap<(u32, u64), Rc<Op>>,
    tags: BTreeSet<(u32, i32, u64)>,
    sent: u64,
    /// In the order of their calls.
    receives: Vec<Rc<Op>>,
}

fn message(op: &Op) -> &Message {
    op.message().expect("a mailbox holds sends and receives")
}

/// Whether a receive could take a send.
pub(super) fn fits(receive: Envelope, send: &Op) -> bool {
    receive.peer.is_none_or(|peer| peer == send.rank)
        && receive.tag.is_none_or(|tag| Some(tag) == message(send).envelope.tag)
}

impl Mailbox {
    pub fn sends(&self) -> impl Iterator<Item = &Rc<Op>> {
        self.sends.values().filter(|send| message(send).state.get() != State::Cancelled)
    }

    pub fn receives(&self) -> impl Iterator<Item = Envelope> {
        self.receives.iter().map(|receive| message(receive).envelope)
    }

    /// The number of the first send from `source` with this tag.
    fn first(&self, source: u32, tag: Option<i32>) -> Option<u64> {
        match tag {
            Some(tag) => self.tags.range((source, tag, 0)..=(source, tag, u64::MAX)).next().map(|key| key.2),
            None => self.sends.range((source, 0)..=(source, u64::MAX)).next().map(|(key, _)| key.1),
        }
    }

    fn remove(&mut self, source: u32, number: u64) -> Option<Rc<Op>> {
        let send = self.sends.remove(&(source, number))?;
        self.tags.remove(&(source, message(&send).envelope.tag?, number));
        Some(send)
    }

    /// Takes out the pairs that are certain. A receive whose own message is not known yet may take a later one's.
    fn pairs(&mut self) -> Vec<(Rc<Op>, Rc<Op>)> {
        let (mut pairs, mut undecided) = (Vec::new(), Vec::<Envelope>::new());
        for receive in std::mem::take(&mut self.receives) {
            let Message { envelope, source, state, .. } = message(&receive);
            let source = source.get().filter(|_| state.get() == State::Open);
            let first = source.and_then(|source| Some((source, self.first(source, envelope.tag)?)));
            let is_free = |key: &(u32, u64)| {
                let send = &self.sends[key];
                message(send).state.get() == State::Open && !undecided.iter().any(|&earlier| fits(earlier, send))
            };
            match first.filter(is_free).and_then(|(source, number)| self.remove(source, number)) {
                Some(send) => pairs.push((send, receive)),
                None if state.get() == State::Cancelled => {}
                None => {
                    if (source.is_none() || first.is_some()) && undecided.last() != Some(envelope) {
                        undecided.push(*envelope);
                    }
                    self.receives.push(receive);
                }
            }
        }
        pairs
    }
}

fn key(op: &Op) -> Option<(u64, u32)> {
    let envelope = op.message()?.envelope;
    Some((envelope.comm, if let Kind::Send { .. } = op.kind { envelope.peer? } else { op.rank }))
}

impl Job {
    pub fn mailbox_of(&self, op: &Op) -> Option<&Mailbox> {
        self.mailboxes.get(&key(op)?)
    }

    pub fn deliver(&mut self, op: Rc<Op>) {
        let Some(key) = key(&op) else { return };
        let mailbox = self.mailboxes.entry(key).or_default();
        if let Kind::Send { message, .. } = &op.kind {
            mailbox.sent += 1;
            mailbox.tags.insert((op.rank, message.envelope.tag.unwrap_or(0), mailbox.sent));
            mailbox.sends.insert((op.rank, mailbox.sent), op);
        } else {
            mailbox.receives.push(op);
        }
        self.changed.insert(key);
        self.unmatched += 1;
    }

    /// Takes news of an operation that has started.
    pub fn update(&mut self, op: &Rc<Op>, event: Event) {
        let (Some(key), Some(message)) = (key(op), op.message()) else { return };
        if let Event::Cancel { .. } = event {
            message.is_marked.set(true);
        }
        match (event, message.state.get()) {
            (Event::Take { chain, signature, .. }, _) => {
                message.signature.replace(Some((signature, chain)));
                message.probed.take().inspect(|send| self.compare(send, op));
            }
            (Event::Source { source, .. }, _) => message.source.set(Some(source)),
            (Event::Cancel { .. }, State::Open) => message.state.set(State::Cancelling),
            (Event::Done { is_cancelled: true, .. }, State::Matched(_)) => {
                self.withdraw("a message was cancelled as its counterpart came, so messages are not matched");
            }
            (Event::Done { is_cancelled: true, .. }, _) => {
                message.state.set(State::Cancelled);
                self.unmatched -= 1;
                if let Some(mailbox) = self.mailboxes.get_mut(&key)
                    && let Some((&(source, number), _)) = mailbox.sends.iter().find(|(_, send)| Rc::ptr_eq(send, op))
                {
                    mailbox.remove(source, number);
                }
            }
            (Event::Done { .. }, State::Cancelling) => message.state.set(State::Open),
            (Event::Abandon { .. }, _) if message.source.get().is_none() => {
                self.lose(Some("a receive from any source was freed unfinished, so later calls are not matched"));
            }
            _ => return,
        }
        self.changed.insert(key);
    }

    pub fn match_messages(&mut self) {
        let mut changed: Vec<_> = self.changed.drain().collect();
        changed.sort_unstable_by_key(|&(comm, rank)| (rank, comm));
        for key in changed {
            let Some(mailbox) = self.mailboxes.get_mut(&key) else { continue };
            let pairs = mailbox.pairs();
            if mailbox.sends.is_empty() && mailbox.receives.is_empty() {
                self.mailboxes.remove(&key);
            }
            for (send, receive) in pairs {
                let is_bound = message(&receive).envelope.peer.is_some();
                message(&send).state.set(State::Matched(is_bound.then_some((receive.rank, receive.position))));
                message(&receive).state.set(State::Matched(is_bound.then_some((send.rank, send.position))));
                self.unmatched -= 2;
                self.compare(&send, &receive);
            }
        }
    }

    /// MPI aborts in a receive that is too short, before it tells the source. That is known if only one rank has sent.
    pub fn match_last_messages(&mut self) {
        for (key, mailbox) in &self.mailboxes {
            let Some(receive) = mailbox.receives.first().map(|receive| message(receive)) else { continue };
            let mut sources = mailbox.sends().filter(|send| fits(receive.envelope, send)).map(|send| send.rank);
            if let Some(source) = sources.next().filter(|&first| sources.all(|other| other == first)) {
                receive.source.set(Some(source));
                self.changed.insert(*key);
            }
        }
        self.match_messages();
    }

    fn compare(&mut self, send: &Rc<Op>, receive: &Op) {
        let (sent, room) = (message(send).signature.borrow(), message(receive).signature.borrow());
        let (Some((sent, _)), Some((room, chain))) = (&*sent, &*room) else {
            *message(receive).probed.borrow_mut() = Some(send.clone());
            return;
        };
        let (from, to) = (send.rank, receive.rank);
        let (message, help) = if !agree(sent, room) {
            let message = format!("rank {from} sends {}, but rank {to} receives {}", describe(sent), describe(room));
            (message, "give both calls the same element type")
        } else if sent.bytes() > room.bytes() {
            let message =
                format!("rank {from} sends {}, but rank {to} has room for {}", describe(sent), describe(room));
            (message, "make the receive buffer as long as the message, or probe for its length first")
        } else {
            return;
        };
        let parties = vec![
            party(to, *chain, format!("rank {to} receives {} here", describe(room))),
            party(from, send.chain, format!("rank {from} sends {} here", describe(sent))),
        ];
        self.report(Rule::MismatchedMessage, message, help, parties, None);
    }
}
