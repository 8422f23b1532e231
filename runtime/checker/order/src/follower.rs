//! Followers: operations that come straight behind another on its stream, while nothing else is in flight.
//!
//! They can race only with later work, and seldom do. So they stay in whatever form the caller has noted them, and become
//! [`Op`]s with accesses only if such work comes near their bytes.

use std::sync::Arc;

use crate::{Access, Op, Order, Site, Span};

/// An access, and the [generation](crate::Block::generation) of its block.
pub type Placed = (Access, u64);

/// Each of their accesses lies within a block that was live when they were added.
pub trait Followers<T>: Send + Sync {
    /// How many operations they are.
    fn count(&self) -> usize;

    /// About as much as their accesses would number, for the room that they take and the time of a search.
    fn size(&self) -> usize;

    /// Whether an access [is near](Span::is_near) `span`.
    fn are_near(&self, span: Span) -> bool;

    /// Gives the site, the data and the accesses of each, in their order.
    fn for_each(&self, leader: &T, each: &mut dyn FnMut(Site, T, &[Placed]));
}

impl<T> Op<T> {
    pub(crate) fn follower(&self, number: u64, site: Site, data: T) -> Arc<Self> {
        let mut point = self.point.clone();
        point.reach(self.lane, number, false);
        Arc::new(Self::new(self.actor, site, number, self.lane, point, data))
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

    /// Adds operations behind one that [can lead](Self::can_lead), since which nothing has changed. They get the next numbers.
    pub fn follow(&mut self, leader: &Arc<Op<T>>, followers: Arc<dyn Followers<T>>) {
        let stream = self.streams.advance(leader.actor.stream().expect("a leader is on a stream"));
        self.issued += followers.count() as u64;
        stream.point.reach(leader.lane, self.issued, false);
        self.lanes.follow(leader, followers, self.issued, &self.host);
    }
}
