//! Turns the arguments of an MPI call into the bytes that it reads and writes on this rank.

use inflight_order::{
    Access,
    Mode::{self, Read, Write},
};
use inflight_protocol::log::Link;
use smallvec::SmallVec;

use super::{
    abi::{ANY_TAG, Abi, Handle},
    comm::Comm,
    datatype::Datatype,
    probe,
};
use crate::table::{Shape, Word, symbol};

/// A buffer argument, cut into one block for each peer. Nothing is looked at until a block is asked for, as many
/// arguments mean nothing on some ranks.
#[derive(Clone, Copy)]
pub struct Blocks {
    address: Word,
    /// A datatype, or an array of them.
    datatype: Word,
    layout: Layout,
}

#[derive(Clone, Copy)]
enum Layout {
    /// The same block for everyone.
    Single { count: Word },
    /// Equal blocks, one after another.
    Equal { count: Word },
    /// Displacements in elements.
    Varying { counts: Word, displacements: Word },
    /// A datatype for each block, and displacements in bytes, which are `MPI_Aint` if `wide`.
    Typed { counts: Word, displacements: Word, wide: bool },
}

impl Blocks {
    pub fn value(address: Word, datatype: Word) -> Self {
        Self::single(address, Word(1), datatype)
    }

    pub fn single(address: Word, count: Word, datatype: Word) -> Self {
        Self { address, datatype, layout: Layout::Single { count } }
    }

    pub fn equal(address: Word, count: Word, datatype: Word) -> Self {
        Self { address, datatype, layout: Layout::Equal { count } }
    }

    pub fn varying(address: Word, counts: Word, displacements: Word, datatype: Word) -> Self {
        Self { address, datatype, layout: Layout::Varying { counts, displacements } }
    }

    pub fn typed(address: Word, counts: Word, displacements: Word, datatypes: Word) -> Self {
        Self { address, datatype: datatypes, layout: Layout::Typed { counts, displacements, wide: false } }
    }

    pub fn addressed(address: Word, counts: Word, displacements: Word, datatypes: Word) -> Self {
        Self { address, datatype: datatypes, layout: Layout::Typed { counts, displacements, wide: true } }
    }
}

/// The target's side of a one-sided transfer.
pub struct Remote {
    pub window: Handle,
    /// In the window's group.
    pub target: i32,
    pub mode: Mode,
    /// In the target's displacement unit.
    pub displacement: i64,
    pub shape: Shape,
}

/// The memory that a call uses on this rank, and the peers of its messages.
#[derive(Clone, Default)]
pub struct Transfer {
    pub accesses: SmallVec<[Access; 2]>,
    pub links: SmallVec<[Link; 2]>,
}

/// What a call does.
pub struct Effect {
    abi: &'static Abi,
    /// Whether counts are `MPI_Count`.
    large: bool,
    pub transfer: Transfer,
    pub remote: Option<Remote>,
    /// Whether a datatype's bytes could not be worked out.
    pub incomplete: bool,
}

/// A rank's part in a collective that has a root.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The root of an intra-communicator, which also contributes.
    Root,
    /// The root of an inter-communicator, which does not.
    InterRoot,
    Leaf,
}

impl Effect {
    /// # Safety
    /// Every word that the methods are given is the valid MPI argument that the parameter's name says.
    pub unsafe fn new(abi: &'static Abi, large: bool) -> Self {
        Self { abi, large, transfer: Transfer::default(), remote: None, incomplete: false }
    }

    pub fn count(&self, count: Word) -> i64 {
        count.integer(self.large)
    }

    pub fn count_at(&self, counts: Word, index: usize) -> i64 {
        self.integer_at(counts, index, self.large)
    }

    fn integer_at(&self, array: Word, index: usize, wide: bool) -> i64 {
        if array == Word::NULL {
            return 0;
        }
        // SAFETY: by `new`, the array has an element for each peer.
        unsafe { if wide { array.element(index) } else { array.element::<i32>(index).into() } }
    }

    fn comm(&self, comm: Word) -> Option<Comm> {
        // SAFETY: by `new`.
        unsafe { Comm::new(self.abi, comm) }
    }

    /// The bytes of `count` elements, from the element at `first`.
    fn elements(&mut self, datatype: Handle, first: i64, count: i64) -> Shape {
        if count <= 0 || datatype == self.abi.null_datatype {
            return Shape::default();
        }
        let known = Datatype::of(self.abi, datatype);
        self.incomplete |= known.is_none();
        known.map(|datatype| datatype.array(count).at(first.wrapping_mul(datatype.extent))).unwrap_or_default()
    }

    fn block(&mut self, blocks: Blocks, index: usize) -> Shape {
        let datatype = self.abi.handle(blocks.datatype);
        match blocks.layout {
            Layout::Single { count } => self.elements(datatype, 0, self.count(count)),
            Layout::Equal { count } => {
                self.elements(datatype, self.count(count).wrapping_mul(index as i64), self.count(count))
            }
            Layout::Varying { counts, displacements } => {
                self.elements(datatype, self.count_at(displacements, index), self.count_at(counts, index))
            }
            Layout::Typed { counts, displacements, wide } => {
                // SAFETY: by `new`, there is a datatype for each peer.
                let datatype = unsafe { self.abi.handle_at(blocks.datatype, index) };
                let offset = self.integer_at(displacements, index, wide || self.large);
                self.elements(datatype, 0, self.count_at(counts, index)).at(offset)
            }
        }
    }

    /// `address` is null for `MPI_BOTTOM`, whose datatypes hold whole addresses.
    fn push(&mut self, mode: Mode, address: Word, shape: Shape) {
        self.incomplete |= shape.runs().is_none();
        self.transfer.accesses.extend(shape.spans(address.0).map(|span| Access::new(mode, span)));
    }

    /// The call uses the blocks for these peers, unless the buffer is `MPI_IN_PLACE`.
    pub fn touch(&mut self, mode: Mode, blocks: Blocks, peers: impl IntoIterator<Item = usize>) {
        if !self.is_in_place(blocks) {
            let shape = peers.into_iter().map(|peer| self.block(blocks, peer)).collect();
            self.push(mode, blocks.address, shape);
        }
    }

    fn touch_linked(&mut self, mode: Mode, blocks: Blocks, link: Link) {
        let shape = self.block(blocks, 0);
        self.push(mode, blocks.address, shape);
        self.transfer.links.push(link);
    }

    fn is_in_place(&self, blocks: Blocks) -> bool {
        blocks.address == self.abi.in_place
    }

    /// The other side of a message; `None` for `MPI_PROC_NULL`.
    pub fn link(&self, sends: bool, peer: Word, tag: Word, comm: Word) -> Option<Link> {
        let comm = self.comm(comm).filter(|_| peer.int() != self.abi.proc_null)?;
        let peer = Some(peer.int()).filter(|&peer| peer != self.abi.any_source).and_then(|peer| comm.world_rank(peer));
        Some(Link { sends, peer, tag: Some(tag.int()).filter(|&tag| tag != ANY_TAG) })
    }

    pub fn message(&mut self, mode: Mode, buffer: Blocks, peer: Word, tag: Word, comm: Word) {
        if let Some(link) = self.link(mode == Read, peer, tag, comm) {
            self.touch_linked(mode, buffer, link);
        }
    }

    pub fn matched(&mut self, buffer: Blocks, message: Word) {
        // SAFETY: by `new`, this points to a message handle.
        if let Some(link) = probe::take_match(unsafe { self.abi.handle_at(message, 0) }) {
            self.touch_linked(Write, buffer, link);
        }
    }

    /// `None` for the bystanders in the root's group of an inter-communicator.
    fn role(&self, root: Word, comm: Word) -> Option<(Role, Comm)> {
        let comm = self.comm(comm).filter(|_| root.int() != self.abi.proc_null)?;
        let role = match root.int() {
            root if root == self.abi.root => Role::InterRoot,
            root if !comm.is_inter() && root == comm.rank() => Role::Root,
            _ => Role::Leaf,
        };
        Some((role, comm))
    }

    pub fn broadcast(&mut self, buffer: Blocks, root: Word, comm: Word) {
        if let Some((role, _)) = self.role(root, comm) {
            self.touch(if role == Role::Leaf { Write } else { Read }, buffer, [0]);
        }
    }

    pub fn gather(&mut self, send: Blocks, receive: Blocks, root: Word, comm: Word) {
        self.rooted((Read, send), (Write, receive), root, comm);
    }

    pub fn scatter(&mut self, send: Blocks, receive: Blocks, root: Word, comm: Word) {
        self.rooted((Write, receive), (Read, send), root, comm);
    }

    /// Each rank has its `own` block, and the root has `all`. In place, the root's block stays where it is.
    fn rooted(&mut self, own: (Mode, Blocks), all: (Mode, Blocks), root: Word, comm: Word) {
        let Some((role, comm)) = self.role(root, comm) else { return };
        if role != Role::InterRoot {
            self.touch(own.0, own.1, [0]);
        }
        if role != Role::Leaf {
            let untouched = (role == Role::Root && self.is_in_place(own.1)).then(|| comm.rank() as usize);
            self.touch(all.0, all.1, (0..comm.peers()).filter(|&peer| Some(peer) != untouched));
        }
    }

    pub fn all_gather(&mut self, send: Blocks, receive: Blocks, comm: Word) {
        let Some(comm) = self.comm(comm) else { return };
        let own = self.is_in_place(send).then(|| comm.rank() as usize);
        self.touch(Read, send, [0]);
        self.touch(Read, receive, own);
        self.touch(Write, receive, (0..comm.peers()).filter(|&peer| Some(peer) != own));
    }

    pub fn all_to_all(&mut self, send: Blocks, receive: Blocks, comm: Word) {
        let peers = self.comm(comm).map_or(0, Comm::peers);
        self.touch(Read, send, 0..peers);
        self.touch(Write, receive, 0..peers);
    }

    pub fn combine(&mut self, send: Blocks, receive: Blocks) {
        self.touch(Read, send, [0]);
        self.touch(Write, receive, [0]);
    }

    pub fn reduce(&mut self, send: Blocks, receive: Blocks, root: Word, comm: Word) {
        match self.role(root, comm) {
            Some((Role::Root, _)) => self.combine(send, receive),
            Some((Role::InterRoot, _)) => self.touch(Write, receive, [0]),
            Some((Role::Leaf, _)) => self.touch(Read, send, [0]),
            None => {}
        }
    }

    /// Rank 0 gets no result.
    pub fn exclusive_scan(&mut self, send: Blocks, receive: Blocks, comm: Word) {
        match self.comm(comm).map(Comm::rank) {
            Some(0) => self.touch(Read, if self.is_in_place(send) { receive } else { send }, [0]),
            _ => self.combine(send, receive),
        }
    }

    /// `share` gives the number of elements that a rank receives.
    pub fn reduce_scatter(
        &mut self,
        send: Word,
        receive: Word,
        share: impl Fn(&Self, usize) -> i64,
        datatype: Word,
        comm: Word,
    ) {
        let Some(comm) = self.comm(comm) else { return };
        let datatype = self.abi.handle(datatype);
        let input = self.elements(datatype, 0, (0..comm.size()).map(|rank| share(self, rank)).sum());
        let output = self.elements(datatype, 0, share(self, comm.rank() as usize));
        self.push(Read, if send == self.abi.in_place { receive } else { send }, input);
        self.push(Write, receive, output);
    }

    pub fn neighbours(&mut self, send: Blocks, receive: Blocks, comm: Word) {
        let Some((sources, destinations)) = self.comm(comm).map(Comm::neighbours) else { return };
        self.touch(Read, send, (0..destinations.len()).filter(|&index| destinations[index]));
        self.touch(Write, receive, (0..sources.len()).filter(|&index| sources[index]));
    }

    /// Packs (`mode` is `Read`) or unpacks the typed buffer. Only the part of `packed` at `position` is used.
    pub fn pack(&mut self, mode: Mode, buffer: Word, count: Word, datatype: Word, packed: Word, position: Word) {
        if self.count(count) <= 0 || self.abi.handle(datatype) == self.abi.null_datatype {
            return;
        }
        self.touch(mode, Blocks::single(buffer, count, datatype), [0]);
        // SAFETY: by `new`, a datatype.
        let size: i64 = unsafe { symbol!("PMPI_Type_size_x").ask(datatype) }.unwrap_or(0);
        let bytes = Shape::block(size.saturating_mul(self.count(count))).at(self.count_at(position, 0));
        self.push(if mode == Read { Write } else { Read }, packed, bytes);
    }

    /// `remote` holds the target's displacement in place of an address.
    pub fn one_sided(&mut self, local: &[(Mode, Blocks)], mode: Mode, remote: Blocks, target: Word, window: Word) {
        if target.int() == self.abi.proc_null {
            return;
        }
        for &(mode, buffer) in local {
            self.touch(mode, buffer, [0]);
        }
        let (window, displacement, shape) = (self.abi.handle(window), remote.address.long(), self.block(remote, 0));
        self.remote = Some(Remote { window, target: target.int(), mode, displacement, shape });
    }

    pub fn fetch(&mut self, operand: Blocks, result: Blocks, op: Word, remote: Blocks, target: Word, window: Word) {
        if self.abi.handle(op) == self.abi.no_op {
            self.one_sided(&[(Write, result)], Read, remote, target, window);
        } else {
            self.one_sided(&[(Read, operand), (Write, result)], Write, remote, target, window);
        }
    }
}
