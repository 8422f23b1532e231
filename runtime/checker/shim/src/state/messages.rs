//! MPI's part of the model: blocking calls and requests.

use std::sync::Arc;

use inflight_order::{Access, Actor};
use inflight_protocol::log::{ChainId, Lane, Link, Record, UNSEEN_WRITE};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Awaited, Info, Op, Origin, State};
use crate::{guard, log};

/// How many combinations of peer and tag are logged for one call site. A program may use a new tag for each step.
const MAX_LINKS: u32 = 64;

/// How many requests may be pending before further ones count as blocking calls.
const MAX_PENDING: usize = 1 << 18;

/// A pending request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request(u64);

#[derive(Default)]
pub struct Messages {
    pending: FxHashMap<Request, Arc<Op>>,
    posted: u64,
    logged: FxHashSet<(ChainId, Link)>,
    logged_by_site: FxHashMap<ChainId, u32>,
    /// How many messages each link has had.
    numbers: FxHashMap<Link, u64>,
}

impl State {
    /// Checks a call that gives its buffers back when it returns.
    pub fn blocking_message(&mut self, origin: Origin, accesses: &[Access], links: &[Link]) {
        self.message(Actor::Mpi, Info::new(origin, Lane::Mpi), accesses, links);
    }

    pub fn post(&mut self, origin: Origin, accesses: &[Access], links: &[Link]) -> Request {
        crate::annotations::start_watching();
        self.messages.posted += 1;
        let info = Info::new(origin, Lane::Request(self.messages.posted as u32));
        let (request, op) = (Request(self.messages.posted), self.message(Actor::Request, info, accesses, links));
        if self.messages.pending.len() < MAX_PENDING {
            guard::used(&self.order, &op, accesses);
            self.messages.pending.insert(request, op);
        } else {
            let reason = format!("over {MAX_PENDING} are pending at once, so further ones count as blocking calls");
            self.note("pending requests", reason);
            self.order.complete(&op);
        }
        request
    }

    pub fn complete(&mut self, origin: Origin, request: Request) {
        if let Some(op) = self.messages.pending.remove(&request) {
            if let Some(changed) = guard::completed(&op) {
                self.host_access(Origin { what: UNSEEN_WRITE, ..origin }, &changed);
            }
            self.order.complete(&op);
            self.history.wait(self.order.now(), origin, Lane::Host, Awaited::Lane(op.data.lane));
        }
    }

    fn message(&mut self, actor: Actor, info: Info, accesses: &[Access], links: &[Link]) -> Arc<Op> {
        links.iter().for_each(|&link| self.messages.log(info.origin.chain, link));
        let op = self.begin(actor, Info { links: links.into(), ..info });
        self.share(&op, accesses);
        self.order.access(&op, accesses);
        op
    }
}

impl Messages {
    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Past its limit, a site is logged once for each peer, as taking any tag.
    fn log(&mut self, chain: ChainId, link: Link) {
        let count = self.logged_by_site.entry(chain).or_default();
        let link = if *count < MAX_LINKS { link } else { Link { tag: None, ..link } };
        let number = self.numbers.entry(link).or_default();
        if self.logged.insert((chain, link)) {
            *count += 1;
            log::defer(Record::Message { chain, link, number: *number });
        }
        *number += 1;
    }
}

impl Request {
    /// Stands in once the checker has stopped.
    pub const NONE: Self = Self(0);
}
