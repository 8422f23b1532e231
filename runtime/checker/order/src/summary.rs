//! Work that is repeated as a whole, such as a graph. Its accesses are indexed once, so that a repetition costs the same
//! whatever its size.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::{
    Access, Op, Order, Site, Span,
    shadow::{Record, Shadow},
    threads::LINGERING,
};

/// Makes the site and the data of a part, from its data of the first time and that of the repetition.
type Repeat<T> = fn(&T, &T) -> (Site, T);

/// The accesses of operations that do not race with each other.
pub struct Summary<T> {
    shadow: Shadow<T>,
    copy: Repeat<T>,
    /// The count of allocations and frees at which all its blocks were last found alive.
    checked_at: AtomicU64,
}

/// One repetition. To later operations, all its parts end when `op` does.
pub(crate) struct Repetition<T> {
    pub op: Arc<Op<T>>,
    pub summary: Arc<Summary<T>>,
}

impl<T> Summary<T> {
    pub(crate) fn records(&self) -> impl Iterator<Item = &Record<T>> {
        self.shadow.records()
    }

    pub(crate) fn len(&self) -> usize {
        self.shadow.len()
    }

    pub(crate) fn conflicts_with(&self, other: &Record<T>) -> bool {
        let (Access { span, mode, .. }, mut found) = (other.access, false);
        self.shadow.near(span, |own| {
            found |= mode.conflicts_with(own.access.mode) && span.overlap(own.access.span).is_some();
        });
        found
    }
}

impl<T> Repetition<T> {
    /// Visits the accesses near `span`, each with an operation that stands for its part.
    pub fn near(&self, span: Span, mut visit: impl FnMut(&Record<T>)) {
        let Self { op, summary } = self;
        summary.shadow.near(span, |first| {
            let (site, data) = (summary.copy)(&first.op.data, &op.data);
            let part = Op::new(op.actor, site, op.number, op.lane, op.point.clone(), data);
            part.finish(op.time());
            visit(&Record { op: Arc::new(part), ..*first });
        });
    }
}

impl<T> Order<T> {
    /// Sums up operations that have just been checked. Of the parts with the same site and bytes, the last stays.
    pub fn summarize<'a>(
        &self,
        parts: impl IntoIterator<Item = (&'a Arc<Op<T>>, &'a [Access])>,
        copy: Repeat<T>,
    ) -> Summary<T>
    where
        T: 'a,
    {
        let mut shadow = Shadow::default();
        for (op, accesses) in parts {
            for &access in accesses.iter().filter(|access| !access.span.is_empty()) {
                let generation = self.blocks.generation_at(access.span.start());
                shadow.insert(Record { op: op.clone(), access, generation }, |_| true);
            }
        }
        Summary { shadow, copy, checked_at: AtomicU64::new(self.blocks.changes) }
    }

    /// Gives the stream's operation `op` the accesses of a summary. Returns false, having done nothing, if one of them
    /// may be at fault or waits are being judged: then the parts must be checked one by one.
    pub fn repeat(&mut self, op: &Arc<Op<T>>, summary: &Arc<Summary<T>>) -> bool {
        let is_alive = |record: &Record<T>| {
            let start = record.access.span.start();
            self.blocks.generation_at(start) == record.generation
                && self.blocks.at(start).is_none_or(|block| block.freed.is_none())
        };
        let are_alive = summary.checked_at.load(Relaxed) == self.blocks.changes || summary.records().all(is_alive);
        if !are_alive || self.waits.is_some() {
            return false;
        }
        summary.checked_at.store(self.blocks.changes, Relaxed);
        let (host, lingering) = self.threads.as_ref().map_or((&self.host, 0), |all| (&all.anyone, LINGERING));
        self.lanes.repeat(Repetition { op: op.clone(), summary: summary.clone() }, host, lingering)
    }
}
