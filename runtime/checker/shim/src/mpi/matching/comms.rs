//! Gives a communicator the same name on all its members, with no message.
//!
//! They all make it in one collective call. So it is known by its parent, its members, and how many like it came before.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use inflight_protocol::trace::{Collective, CommId, Event};
use rustc_hash::FxHashMap;

use super::{Trace, Traced, lifetime, lose, operations::Sources, with, write};
use crate::{
    fault::contain,
    mpi::{
        abi::{Abi, Handle},
        comm::{Comm, members},
        enter,
    },
    table::{Symbol, Word, export, symbol},
};

#[derive(Default)]
pub struct Comms(FxHashMap<Handle, Known>);

struct Known {
    id: CommId,
    /// How many children it has had, by a hash of their members.
    children: FxHashMap<u64, u64>,
    sources: Option<Sources>,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Comms {
    pub fn id(&self, handle: Handle) -> Option<CommId> {
        self.0.get(&handle).map(|known| known.id)
    }

    pub fn sources(&self, handle: Handle) -> Option<&Sources> {
        self.0.get(&handle)?.sources.as_ref()
    }

    pub fn keep_sources(&mut self, handle: Handle, sources: Sources) {
        self.0.entry(handle).and_modify(|known| known.sources = Some(sources));
    }
}

impl Trace {
    /// `parent` is `None` for a predefined one.
    pub(super) fn add_comm(&mut self, parent: Option<Handle>, handle: Handle, members: Vec<u32>) {
        let origin = match parent.map(|parent| self.comms.0.get_mut(&parent)) {
            Some(Some(Known { id, children, .. })) => {
                (*id, *children.entry(hash(&members)).and_modify(|count| *count += 1).or_default())
            }
            Some(None) => return drop(self.comms.0.remove(&handle)),
            None => (0, self.comms.0.len() as u64),
        };
        let comm = hash((origin, &members));
        self.comms.0.insert(handle, Known { id: comm, children: FxHashMap::default(), sources: None });
        self.ring.write(&Event::MakeComm { comm, members });
    }
}

/// MPI may now give the handle to another communicator.
pub fn forget(handle: Handle) {
    let free =
        |trace: &mut Trace| trace.comms.0.remove(&handle).map(|it| trace.ring.write(&Event::FreeComm { comm: it.id }));
    contain(|| with(free));
}

/// Who takes part in the call.
#[derive(Clone, Copy, PartialEq)]
enum Makers {
    Parent,
    /// The same, but the new communicator cannot be asked anything yet.
    ParentLater,
    /// Only the new members, from one parent.
    Group,
    /// Two groups, each from a parent of its own.
    Groups,
}

macro_rules! constructors {
    ($($name:literal $arguments:tt => $made:literal, $makers:ident;)*) => {$(
        // SAFETY: the hook passes the program's arguments, and this one is the place for the new communicator.
        export!([$name] $arguments => |function, words| unsafe { make(function, words, words[$made], Makers::$makers) });
    )*};
}

constructors! {
    "MPI_Comm_dup" (comm, made) => 1, Parent;
    "MPI_Comm_dup_with_info" (comm, info, made) => 2, Parent;
    "MPI_Comm_idup" (comm, made, request) => 1, ParentLater;
    "MPI_Comm_create" (comm, group, made) => 2, Parent;
    "MPI_Comm_create_group" (comm, group, tag, made) => 3, Group;
    "MPI_Comm_split" (comm, colour, key, made) => 3, Parent;
    "MPI_Comm_split_type" (comm, kind, key, info, made) => 4, Parent;
    "MPI_Cart_create" (comm, axes, sizes, periods, reorder, made) => 5, Parent;
    "MPI_Cart_sub" (comm, kept, made) => 2, Parent;
    "MPI_Graph_create" (comm, nodes, index, edges, reorder, made) => 5, Parent;
    "MPI_Dist_graph_create" (comm, n, sources, degrees, targets, weights, info, reorder, made) => 8, Parent;
    "MPI_Dist_graph_create_adjacent" (comm, ins, sources, sweights, outs, targets, tweights, info, reorder, made) => 9, Parent;
    "MPI_Intercomm_create" (comm, leader, bridge, other, tag, made) => 5, Groups;
    "MPI_Intercomm_merge" (comm, is_high, made) => 2, Parent;
}

/// # Safety
/// `words` are the program's arguments for `function`. The first is a communicator, and `place` is for the new one.
unsafe fn make(function: &'static Symbol, words: &[Word], place: Word, makers: Makers) -> i32 {
    let entered = enter(function);
    let _inside = entered.as_ref().map(|(call, _)| lifetime::Inside::new(call, function));
    let traced = entered.as_ref().and_then(|(call, abi)| contain(|| Traced::new(call, abi, function, words))?);
    let wait = |traced: &Traced| {
        let (chain, comm) = (traced.chain, traced.comm(words[0])?);
        with(|trace| {
            let id = trace.new_op();
            trace.ring.write(&Event::Collective { id, chain, comm, arguments: Box::<Collective>::default() });
            trace.ring.write(&Event::Wait { chain, ids: vec![id], is_for_any: false });
            id
        })
    };
    let id = traced.as_ref().filter(|_| makers == Makers::Parent).and_then(|traced| contain(|| wait(traced))?);
    // SAFETY: the caller's promise.
    let status = unsafe { function.call(words) };
    if let Some(Traced { abi, .. }) = traced {
        contain(|| {
            if status != 0 {
                return lose("an MPI call has failed");
            }
            id.inspect(|&id| write(&Event::Done { id, is_cancelled: false }));
            // SAFETY: the call has succeeded, so it has stored a communicator.
            let made = unsafe { abi.handle_at(place, 0) };
            let like = if makers == Makers::ParentLater { words[0] } else { made.into() };
            let parent = if makers == Makers::Groups { abi.world } else { abi.handle(words[0]) };
            // SAFETY: both are communicators or `MPI_COMM_NULL`.
            if let Some(members) = unsafe { all_members(abi, like) } {
                with(|trace| trace.add_comm(Some(parent), made, members));
            }
        });
    }
    status
}

/// Of two groups, that with the lower first rank comes first.
///
/// # Safety
/// `handle` is a communicator or `MPI_COMM_NULL`.
unsafe fn all_members(abi: &'static Abi, handle: Word) -> Option<Vec<u32>> {
    // SAFETY: the caller's promise. The remote group is ours to free.
    unsafe {
        let comm = Comm::new(abi, handle)?;
        let mut groups = vec![comm.group()?.members()?];
        if comm.is_inter() {
            let mut remote: Word = symbol!("PMPI_Comm_remote_group").ask(handle)?;
            let found = members(remote);
            symbol!("PMPI_Group_free").call(&[Word::out(&mut remote)]);
            groups.push(found?);
        }
        groups.sort();
        Some(groups.concat())
    }
}
