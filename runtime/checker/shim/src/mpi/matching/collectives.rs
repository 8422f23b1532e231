//! What a rank gives to a collective that the other ranks must agree with.

use inflight_protocol::trace::{Collective, OPERATIONS, Parts};

use super::Traced;
use crate::{mpi::comm::Comm, table::Word};

impl Traced<'_> {
    /// Between two groups, and between neighbours, only the functions are compared.
    ///
    /// # Safety
    /// The call is a collective on `comm`.
    pub(super) unsafe fn collective(&self, comm: Comm) -> Collective {
        let name = self.function.name();
        if comm.is_inter() || name.contains("eighbor") {
            return Collective::default();
        }
        let index = |operation| self.abi.operations.iter().position(|&known| known == self.abi.handle(operation));
        let operation = self.get(&["op"]).map(|operation| index(operation).unwrap_or(OPERATIONS.len()) as u8);
        let (root, own) = (self.get(&["root"]).map(Word::int), comm.rank());
        let is_root = root.is_none_or(|root| root == own);
        // SAFETY: the caller's promise. Each argument is looked at only on the ranks on which it has a meaning.
        let parts = |[count, counts, datatype, datatypes]: [&str; 4]| unsafe {
            self.parts(comm, [count, counts, datatype, datatypes].map(|name| self.get(&[name]))).unwrap_or_default()
        };
        let sent = || parts(["scount", "scounts", "stype", "stypes"]);
        let received = || parts(["rcount", "rcounts", "rtype", "rtypes"]);
        let is_in_place = |buffer| self.get(&[buffer]) == Some(self.abi.in_place);
        let own_part = |all: &Parts| match all {
            Parts::ByMember(parts) => parts.get(own as usize).cloned().map(Parts::Each).unwrap_or_default(),
            _ => all.clone(),
        };
        let (sent, received) = if self.get(&["datatype"]).is_some() {
            // A broadcast or a reduction, whose ranks all have the same counts.
            let all = parts(["count", "counts", "datatype", ""]);
            let mine = own_part(&all);
            match name.contains("cast") {
                true if is_root => (all, Parts::None),
                true => (Parts::None, all),
                false => (all, mine),
            }
        } else if name.contains("catter") {
            (if is_root { sent() } else { Parts::None }, if is_in_place("recv") { Parts::None } else { received() })
        } else {
            let received = if is_root { received() } else { Parts::None };
            match is_in_place("send") {
                true if name.contains("gather") => (own_part(&received), received),
                true => (received.clone(), received),
                false => (sent(), received),
            }
        };
        Collective { root, operation, sent, received }
    }

    /// # Safety
    /// The arrays have an entry for each member.
    unsafe fn parts(&self, comm: Comm, [count, counts, datatype, datatypes]: [Option<Word>; 4]) -> Option<Parts> {
        if let Some(count) = count {
            return self.signature(self.count(count), self.abi.handle(datatype?)).map(Parts::Each);
        }
        let counts = counts.filter(|&counts| counts != Word::NULL)?;
        // SAFETY: the caller's promise.
        let part = |member| unsafe {
            let count = match self.row().has_wide_counts {
                true => counts.element(member),
                false => counts.element::<i32>(member).into(),
            };
            let listed = || datatypes.filter(|&all| all != Word::NULL).map(|all| self.abi.handle_at(all, member));
            self.signature(count, datatype.map(|datatype| self.abi.handle(datatype)).or_else(listed)?)
        };
        (0..comm.size()).map(part).collect::<Option<_>>().map(Parts::ByMember)
    }
}
