//! Followers: operations that come straight behind another on its stream, while nothing else is in flight.
//!
//! They can race only with later work, and seldom do. So one becomes an [`Op`] only if such work comes near its bytes.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Access, Op, Order, Site};

pub struct Follower<T> {
    pub site: Site,
    pub name: &'static str,
    /// Makes its data from its leader's, its site and its name.
    pub data: fn(&T, Site, &'static str) -> T,
}

impl<T> Follower<T> {
    pub(crate) fn behind(self, leader: &Op<T>, number: u64) -> Arc<Op<T>> {
        let (mut point, data) = (leader.point.clone(), (self.data)(&leader.data, self.site, self.name));
        point.reach(leader.lane, number, false);
        Arc::new(Op::new(leader.actor, self.site, number, leader.lane, point, data))
    }
}

impl<T> Order<T> {
    /// Whether the operation that has just been put on its stream may have followers. Requests are the caller's to rule out.
    pub fn can_lead(&self, op: &Op<T>) -> bool {
        self.threads.is_none()
            && self.waits.is_none()
            && !self.lanes.has_open()
            && self.lanes.streams_precede(&op.point)
    }

    /// Adds an operation behind one that [can lead](Self::can_lead). Since that, there has only been work on its stream.
    ///
    /// Gives its number, or else does nothing: an access may be at fault, and must be checked with an operation of its own.
    pub fn follow(&mut self, leader: &Arc<Op<T>>, follower: Follower<T>, accesses: &[Access]) -> Option<u64> {
        let mut placed = SmallVec::<[_; 8]>::new();
        for &access in accesses.iter().filter(|access| !access.span.is_empty()) {
            let block = self.blocks.at(access.span.start())?;
            (block.freed.is_none() && access.span.end() <= block.range.end).then_some(())?;
            placed.push((access, block.generation()));
        }
        let stream = self.streams.advance(leader.actor.stream()?);
        self.issued += 1;
        stream.point.reach(leader.lane, self.issued, false);
        self.lanes.follow(leader, follower, self.issued, &placed, &self.host);
        Some(self.issued)
    }
}
