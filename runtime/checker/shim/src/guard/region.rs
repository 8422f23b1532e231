//! One block of host-visible memory: what is in flight in it, and how its pages are protected.

use std::{
    collections::BTreeMap,
    ffi::{c_int, c_void},
    ops::Range,
    sync::Arc,
};

use inflight_order::{Access, Actor, Mode, Order, Span};
use libc::{PROT_NONE, PROT_READ, PROT_WRITE};

use crate::state::{Info, Op};

/// Past this many, a block's oldest stream access is no longer guarded.
const MAX_USES: usize = 128;

/// Every MPI sends a message of this size through its own buffers.
const EAGER_BYTES: u64 = 2048;

const OPEN: c_int = PROT_READ | PROT_WRITE;

pub fn page_size() -> u64 {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// What an access in flight means for its pages.
#[derive(Clone, Copy, PartialEq)]
struct Claim {
    span: Span,
    /// Whether the bytes are known for certain.
    is_exact: bool,
    /// The accesses that would race with it, and those that must stay possible, as `PROT_` bits.
    forbids: c_int,
    needs: c_int,
}

#[derive(Clone)]
pub struct Use {
    op: Arc<Op>,
    claim: Claim,
}

impl Use {
    /// A network card or another process may reach a request's memory at any time. So it is guarded only on the
    /// simulator, and a receive only if its message is too small for the sender to write it there.
    pub fn new(op: &Arc<Op>, access: Access, is_simulated: bool) -> Self {
        let is_large = access.span.end() - access.span.start() > EAGER_BYTES;
        let (forbids, needs) = match (op.actor, access.mode) {
            (Actor::Request, mode) if !is_simulated || mode != Mode::Read && is_large => (0, OPEN),
            (Actor::Request, Mode::Read) => (PROT_WRITE, PROT_READ),
            (_, Mode::Read) => (PROT_WRITE, 0),
            _ => (OPEN, 0),
        };
        Self { op: op.clone(), claim: Claim { span: access.span, is_exact: access.guess.is_none(), forbids, needs } }
    }

    fn is_request(&self) -> bool {
        self.op.actor == Actor::Request
    }
}

/// Ranges of pages that are not open, each with its protection.
type Plan = Vec<(Range<u64>, c_int)>;

#[derive(Default)]
pub struct Region {
    pub bytes: Range<u64>,
    /// The pages that hold nothing but this block.
    pub pages: Range<u64>,
    pub loans: u32,
    uses: Vec<Use>,
    is_freed: bool,
    is_exposed: bool,
    applied: Plan,
}

impl Region {
    pub fn new(bytes: Range<u64>, pages: Range<u64>) -> Self {
        Self { bytes, pages, ..Self::default() }
    }

    pub fn add(&mut self, new: Use) {
        let is_covered = |old: &Use| old.claim == new.claim && !old.is_request() && new.op.point().covers(&old.op);
        self.uses.retain(|old| !is_covered(old));
        if self.uses.len() == MAX_USES {
            // What a forgotten request needs is no longer known.
            self.is_exposed |= self.uses.remove(0).is_request();
        }
        self.uses.push(new);
    }

    pub fn take_finished(&mut self, order: &Order<Info>) -> Vec<Arc<Op>> {
        self.uses.extract_if(.., |old| order.is_finished(&old.op)).map(|old| old.op).collect()
    }

    pub fn free(&mut self) {
        self.is_freed = true;
    }

    pub fn expose(&mut self) {
        self.is_exposed = true;
    }

    pub fn is_busy(&self) -> bool {
        !self.uses.is_empty()
    }

    pub fn has_request(&self) -> bool {
        self.uses.iter().any(Use::is_request)
    }

    fn claims(&self) -> impl Iterator<Item = Claim> {
        let span = Span::new(self.bytes.start, self.bytes.end - self.bytes.start);
        let freed = self.is_freed.then_some(Claim { span, is_exact: true, forbids: OPEN, needs: 0 });
        let forbids = |it: &Use| if self.is_exposed && it.is_request() { 0 } else { it.claim.forbids };
        self.uses.iter().map(move |it| Claim { forbids: forbids(it), ..it.claim }).chain(freed)
    }

    pub fn forbids(&self, address: u64, writes: bool) -> bool {
        let access = if writes { PROT_WRITE } else { PROT_READ };
        self.claims().any(|claim| claim.forbids & access != 0 && claim.span.overlap(Span::new(address, 1)).is_some())
    }

    /// `None` if the page is open.
    pub fn is_readable_at(&self, address: u64) -> Option<bool> {
        self.applied.iter().find(|(pages, _)| pages.contains(&address)).map(|(_, protection)| *protection == PROT_READ)
    }

    pub fn open(&mut self) {
        self.apply(Plan::new());
    }

    pub fn protect(&mut self) {
        self.apply(if self.loans == 0 { self.plan(self.claims(), page_size()) } else { Plan::new() });
    }

    /// The pages that a claim reaches into, or if `whole` only those in which the block has no other byte.
    fn pages_of(&self, claim: Claim, whole: bool, page: u64) -> Range<u64> {
        let (start, end) = (claim.span.start(), claim.span.end().min(self.bytes.end));
        let (start, end) = match whole {
            false => (start / page * page, end.next_multiple_of(page)),
            true if !claim.is_exact || !claim.span.is_contiguous() => (0, 0),
            true => {
                (start.next_multiple_of(page), if end == self.bytes.end { self.pages.end } else { end / page * page })
            }
        };
        start.max(self.pages.start)..end.min(self.pages.end)
    }

    fn plan(&self, claims: impl Iterator<Item = Claim>, page: u64) -> Plan {
        // By address, the change in how many claims forbid reads, forbid writes, need reads and need writes.
        let mut changes = BTreeMap::<u64, [i32; 4]>::new();
        for claim in claims {
            let (forbidden, needed) = (self.pages_of(claim, self.is_exposed, page), self.pages_of(claim, false, page));
            let parts = [(claim.forbids, &forbidden), (claim.needs, &needed)].into_iter();
            let parts = parts.flat_map(|(bits, pages)| [PROT_READ, PROT_WRITE].map(|bit| (bits & bit != 0, pages)));
            for (index, (_, pages)) in parts.enumerate().filter(|(_, (is_set, pages))| *is_set && !pages.is_empty()) {
                changes.entry(pages.start).or_default()[index] += 1;
                changes.entry(pages.end).or_default()[index] -= 1;
            }
        }
        let (mut plan, mut counts) = (Plan::new(), [0; 4]);
        for ((&start, change), &end) in changes.iter().zip(changes.keys().skip(1)) {
            counts = std::array::from_fn(|index| counts[index] + change[index]);
            let protection = match counts.map(|count| count > 0) {
                [_, false, ..] | [.., true] => continue,
                [true, _, false, _] => PROT_NONE,
                _ => PROT_READ,
            };
            match plan.last_mut() {
                Some((pages, before)) if (pages.end, *before) == (start, protection) => pages.end = end,
                _ => plan.push((start..end, protection)),
            }
        }
        plan
    }

    fn apply(&mut self, plan: Plan) {
        let set = |pages: &Range<u64>, protection| {
            // SAFETY: the pages are this block's alone, and every fault on them is handled.
            unsafe { libc::mprotect(pages.start as *mut c_void, (pages.end - pages.start) as usize, protection) };
        };
        self.applied.iter().filter(|old| !plan.contains(old)).for_each(|(pages, _)| set(pages, OPEN));
        plan.iter().filter(|new| !self.applied.contains(new)).for_each(|(pages, protection)| set(pages, *protection));
        self.applied = plan;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(bytes: Range<u64>, forbids: c_int, needs: c_int) -> Claim {
        Claim { span: Span::new(bytes.start, bytes.end - bytes.start), is_exact: true, forbids, needs }
    }

    fn plan<const N: usize>(is_exposed: bool, claims: [Claim; N]) -> Plan {
        Region { is_exposed, ..Region::new(100..450, 100..500) }.plan(claims.into_iter(), 100)
    }

    #[test]
    fn a_write_in_flight_closes_its_pages_and_a_read_leaves_them_readable() {
        let claims = [claim(100..350, PROT_WRITE, 0), claim(210..220, OPEN, 0)];
        assert_eq!(plan(false, claims), [(100..200, PROT_READ), (200..300, PROT_NONE), (300..400, PROT_READ)]);
    }

    #[test]
    fn what_a_request_needs_stays_possible() {
        let claims = [claim(100..450, OPEN, 0), claim(110..120, 0, OPEN), claim(410..420, PROT_WRITE, PROT_READ)];
        assert_eq!(plan(false, claims), [(200..400, PROT_NONE), (400..500, PROT_READ)]);
    }

    #[test]
    fn an_exposed_block_loses_only_the_pages_that_are_wholly_in_flight() {
        assert_eq!(plan(true, [claim(150..450, OPEN, 0)]), [(200..500, PROT_NONE)]);
        assert_eq!(plan(true, [claim(150..290, OPEN, 0)]), []);
    }
}
