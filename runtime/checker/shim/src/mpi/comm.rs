//! What a call needs to know of its communicator. Every question is answered locally, with no message.

use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::{
    abi::{Abi, Handle, UNDEFINED},
    lock,
};
use crate::table::{Symbol, Word, symbol};

/// The groups of all ranks: that of `MPI_COMM_WORLD`, and one for each open session. The first is asked for ranks.
static WORLDS: Mutex<Vec<(Option<Handle>, Arc<Group>)>> = Mutex::new(Vec::new());

static OWN_RANK: OnceLock<u32> = OnceLock::new();

/// The world ranks of the peers met so far, for each communicator.
static PEERS: LazyLock<Mutex<FxHashMap<Handle, WorldRanks>>> = LazyLock::new(Mutex::default);

type WorldRanks = FxHashMap<i32, Option<u32>>;

/// This process's rank in `MPI_COMM_WORLD`.
pub fn own_rank() -> Option<u32> {
    OWN_RANK.get().copied()
}

/// Learns the ranks, once MPI or this session has started. The first time, it gives this rank and their number.
///
/// # Safety
/// `session` is open.
pub unsafe fn start_world(abi: &'static Abi, session: Option<Handle>) -> Option<(u32, u32)> {
    let group = match session {
        None => Comm { abi, handle: abi.world }.group()?,
        Some(session) => {
            let mut group = Word::NULL;
            let arguments = [session.into(), Word(c"mpi://WORLD".as_ptr() as u64), Word::out(&mut group)];
            // SAFETY: the caller's promise, and every session has this process set.
            (unsafe { symbol!("PMPI_Group_from_session_pset").call(&arguments) } == 0).then(|| Group(group))?
        }
    };
    // SAFETY: the group is valid.
    let (rank, size) = unsafe { (symbol!("PMPI_Group_rank").ask(group.0)?, symbol!("PMPI_Group_size").ask(group.0)?) };
    let mut worlds = lock(&WORLDS);
    let place = if session.is_none() { 0 } else { worlds.len() };
    worlds.insert(place, (session, Arc::new(group)));
    OWN_RANK.set(rank).ok().map(|()| (rank, size))
}

/// Frees the group of a session, or that of `MPI_COMM_WORLD`, which is about to end.
pub fn end_world(session: Option<Handle>) {
    let ended: Vec<_> = lock(&WORLDS).extract_if(.., |(owner, _)| *owner == session).collect();
    drop(ended);
}

/// A valid communicator.
#[derive(Clone, Copy)]
pub struct Comm {
    abi: &'static Abi,
    pub handle: Handle,
}

impl Comm {
    /// # Safety
    /// `handle` is a communicator or `MPI_COMM_NULL`.
    pub unsafe fn new(abi: &'static Abi, handle: Word) -> Option<Self> {
        let handle = abi.handle(handle);
        (handle != abi.null_comm).then_some(Self { abi, handle })
    }

    /// Drops what is known of a handle that MPI may now give to another communicator.
    pub fn forget(handle: Handle) {
        lock(&PEERS).remove(&handle);
    }

    fn ask(self, function: &Symbol) -> i32 {
        // SAFETY: each caller names a function of a communicator and an `int *`.
        unsafe { function.ask(self.handle.into()) }.unwrap_or(0)
    }

    pub fn rank(self) -> i32 {
        self.ask(symbol!("PMPI_Comm_rank"))
    }

    /// The size of the local group.
    pub fn size(self) -> usize {
        self.ask(symbol!("PMPI_Comm_size")) as usize
    }

    pub fn is_inter(self) -> bool {
        self.ask(symbol!("PMPI_Comm_test_inter")) != 0
    }

    /// How many processes a collective exchanges data with.
    pub fn peers(self) -> usize {
        if self.is_inter() { self.ask(symbol!("PMPI_Comm_remote_size")) as usize } else { self.size() }
    }

    /// The local group.
    pub fn group(self) -> Option<Group> {
        // SAFETY: a communicator, and a word holds a group.
        unsafe { symbol!("PMPI_Comm_group").ask(self.handle.into()) }.map(Group)
    }

    /// The rank in `MPI_COMM_WORLD` of a point-to-point peer.
    pub fn world_rank(self, peer: i32) -> Option<u32> {
        if self.handle == self.abi.world {
            return peer.try_into().ok();
        }
        if let Some(&known) = lock(&PEERS).get(&self.handle).and_then(|peers| peers.get(&peer)) {
            return known;
        }
        if !(0..self.peers() as i32).contains(&peer) {
            return None;
        }
        let function = if self.is_inter() { symbol!("PMPI_Comm_remote_group") } else { symbol!("PMPI_Comm_group") };
        // SAFETY: a communicator, and a word holds a group.
        let group = Group(unsafe { function.ask(self.handle.into()) }?);
        // SAFETY: the group is valid and holds the peer.
        let rank = unsafe { translate(group.0, &[peer]) }.and_then(|ranks| ranks.first().copied());
        lock(&PEERS).entry(self.handle).or_default().insert(peer, rank);
        rank
    }

    /// For each source and each destination in the topology, whether it is a process. An edge of a grid is not.
    pub fn neighbours(self) -> (Vec<bool>, Vec<bool>) {
        let (comm, kind) = (self.handle.into(), self.ask(symbol!("PMPI_Topo_test")));
        if kind == self.abi.cartesian {
            let axes = 0..self.ask(symbol!("PMPI_Cartdim_get"));
            let present: Vec<_> =
                axes.flat_map(|axis| self.shift(axis)).map(|rank| rank != self.abi.proc_null).collect();
            return (present.clone(), present);
        }
        let [mut sources, mut destinations, mut weighted] = [0i32; 3];
        if kind == self.abi.graph {
            // SAFETY: a graph communicator and a rank in it.
            unsafe { symbol!("PMPI_Graph_neighbors_count").call(&[comm, self.rank().into(), Word::out(&mut sources)]) };
            destinations = sources;
        } else if kind == self.abi.distributed_graph {
            let arguments = [comm, Word::out(&mut sources), Word::out(&mut destinations), Word::out(&mut weighted)];
            // SAFETY: a distributed graph communicator.
            unsafe { symbol!("PMPI_Dist_graph_neighbors_count").call(&arguments) };
        }
        (vec![true; sources as usize], vec![true; destinations as usize])
    }

    fn shift(self, axis: i32) -> [i32; 2] {
        let [mut before, mut after] = [0; 2];
        let arguments = [self.handle.into(), axis.into(), 1.into(), Word::out(&mut before), Word::out(&mut after)];
        // SAFETY: a Cartesian communicator and one of its axes.
        unsafe { symbol!("PMPI_Cart_shift").call(&arguments) };
        [before, after]
    }
}

/// A group that the shim made and frees.
pub struct Group(Word);

impl Group {
    pub fn members(&self) -> Option<Vec<u32>> {
        // SAFETY: the group is valid.
        unsafe { members(self.0) }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { symbol!("PMPI_Group_free").call(&[Word::out(&mut self.0)]) };
    }
}

/// The world ranks of a group's members, in order; `None` if one is from another launch.
///
/// # Safety
/// `group` is a valid group.
pub unsafe fn members(group: Word) -> Option<Vec<u32>> {
    // SAFETY: the caller's promise.
    unsafe { translate(group, &(0..symbol!("PMPI_Group_size").ask(group)?).collect::<Vec<i32>>()) }
}

/// # Safety
/// `group` is a valid group that holds these ranks.
unsafe fn translate(group: Word, ranks: &[i32]) -> Option<Vec<u32>> {
    let world = lock(&WORLDS).first()?.1.clone();
    let mut translated = vec![UNDEFINED; ranks.len()];
    let arguments =
        [group, Word(ranks.len() as u64), Word(ranks.as_ptr() as u64), world.0, Word::out(&mut *translated)];
    // SAFETY: the caller's promise, and the arrays have one length.
    unsafe { symbol!("PMPI_Group_translate_ranks").call(&arguments) };
    translated.into_iter().map(|rank| rank.try_into().ok()).collect()
}
