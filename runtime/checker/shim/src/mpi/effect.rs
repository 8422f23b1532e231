//! Turns the row and the arguments of an MPI call into the bytes that it reads and writes on this rank.

use inflight_effects::{Blocks, Constant, Element, Extent, Layout, Operand, Peers, Role, Row};
use inflight_order::{Access, Mode};
use inflight_protocol::log::Link;
use smallvec::SmallVec;

use super::{
    abi::{Abi, Handle},
    comm::Comm,
    datatype::Datatype,
    probe,
};
use crate::table::{Arguments, Library, Shape, Word, mode_of, symbol};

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
    pub transfer: Transfer,
    pub remote: Option<Remote>,
    /// Whether a datatype's bytes could not be worked out.
    pub incomplete: bool,
}

/// Answers a row's questions. It is only given the arguments of a call that the program makes.
struct Mpi(&'static Abi);

impl Mpi {
    fn comm(&self, comm: Word) -> Option<Comm> {
        // SAFETY: see the type.
        unsafe { Comm::new(self.0, comm) }
    }
}

impl Library for Mpi {
    fn is(&self, argument: Word, constant: Constant) -> bool {
        match constant {
            Constant::ProcNull => argument.int() == self.0.proc_null,
            Constant::InterRoot => argument.int() == self.0.root,
            Constant::InPlace => argument == self.0.in_place,
            Constant::NoOp => self.0.handle(argument) == self.0.no_op,
            Constant::NotTransposed | Constant::LeftSide | Constant::Letter(_) => false,
        }
    }

    fn rank(&self, comm: Word) -> Option<i32> {
        self.comm(comm).map(Comm::rank)
    }

    fn is_own_rank(&self, rank: Word, comm: Word) -> bool {
        self.comm(comm).is_some_and(|comm| !comm.is_inter() && comm.rank() == rank.int())
    }

    fn ranks(&self, comm: Word) -> i64 {
        self.comm(comm).map_or(0, |comm| comm.size() as i64)
    }

    fn packed_size(&self, datatype: Word) -> i64 {
        // SAFETY: see the type.
        let ask = || unsafe { symbol!("PMPI_Type_size_x").ask(datatype) };
        (self.0.handle(datatype) != self.0.null_datatype).then(ask).flatten().unwrap_or(0)
    }
}

/// The other side of a message; `None` for `MPI_PROC_NULL`.
///
/// # Safety
/// `comm` is a communicator or `MPI_COMM_NULL`.
pub unsafe fn link(abi: &'static Abi, sends: bool, [peer, tag, comm]: [Word; 3]) -> Option<Link> {
    // SAFETY: the caller's promise.
    let comm = unsafe { Comm::new(abi, comm) }.filter(|_| peer.int() != abi.proc_null)?;
    let peer = Some(peer.int()).filter(|&peer| peer != abi.any_source).and_then(|peer| comm.world_rank(peer));
    Some(Link { sends, peer, tag: Some(tag.int()).filter(|&tag| tag != abi.any_tag) })
}

impl Effect {
    /// An operand is looked at only where its condition holds, as many arguments mean nothing on some ranks.
    ///
    /// # Safety
    /// `words` are the program's arguments for the function of `row`, and `described` is that row's action.
    pub unsafe fn of(abi: &'static Abi, row: &Row, described: &inflight_effects::Transfer, words: &[Word]) -> Self {
        let mut effect = Self { abi, transfer: Transfer::default(), remote: None, incomplete: false };
        let mpi = Mpi(abi);
        // SAFETY: the caller's promise.
        let arguments = unsafe { Arguments::new(row, words) }.asking(&mpi);
        if let Some(message) = described.matched {
            // SAFETY: the argument points to a message handle.
            let Some(link) = probe::take_match(unsafe { abi.handle_at(arguments[message], 0) }) else { return effect };
            effect.transfer.links.push(link);
        }
        for message in &described.messages {
            let envelope = [message.peer, message.tag, message.comm].map(|it| arguments[it]);
            // SAFETY: the caller's promise.
            effect.transfer.links.extend(unsafe { link(abi, message.is_sent, envelope) });
        }
        for operand in &row.operands {
            if arguments[operand.address] != abi.in_place && arguments.holds(&operand.when) {
                effect.touch(&arguments, operand);
            }
        }
        if let Some(remote) = described.remote.as_ref().filter(|it| arguments[it.target].int() != abi.proc_null) {
            let only_reads = remote.only_reads.as_ref().is_some_and(|condition| arguments.holds(condition));
            effect.remote = Some(Remote {
                window: abi.handle(arguments[remote.window]),
                target: arguments[remote.target].int(),
                mode: mode_of(if only_reads { Role::Read } else { remote.role }),
                displacement: arguments[remote.displacement].long(),
                shape: effect.elements(abi.handle(arguments[remote.datatype]), 0, arguments.size(&remote.count)),
            });
        }
        effect
    }

    /// The address is null for `MPI_BOTTOM`, whose datatypes hold whole addresses.
    fn touch(&mut self, arguments: &Arguments, operand: &Operand) {
        let shape = match (operand.element, &operand.extent) {
            (Element::Mpi(datatype), Extent::Run { first, len }) => {
                self.elements(self.abi.handle(arguments[datatype]), arguments.size(first), arguments.size(len))
            }
            (Element::Mpi(datatype), Extent::Blocks(blocks)) => {
                let peers = self.peers(arguments, blocks).into_iter();
                peers.map(|peer| self.block(arguments, arguments[datatype], blocks.layout, peer)).collect()
            }
            _ => arguments.shape(operand).unwrap_or_default(),
        };
        self.incomplete |= shape.runs().is_none();
        let spans = shape.spans(arguments[operand.address].0);
        self.transfer.accesses.extend(spans.map(|span| Access::new(mode_of(operand.role), span)));
    }

    fn peers(&self, arguments: &Arguments, blocks: &Blocks) -> Vec<usize> {
        let Some(comm) = Mpi(self.abi).comm(arguments[blocks.comm]) else { return Vec::new() };
        let present = |neighbours: Vec<bool>| (0..neighbours.len()).filter(|&index| neighbours[index]).collect();
        let own = comm.rank() as usize;
        match blocks.peers {
            Peers::All => (0..comm.peers()).collect(),
            Peers::Own => vec![own],
            Peers::Others => (0..comm.peers()).filter(|&peer| peer != own).collect(),
            Peers::Sources => present(comm.neighbours().0),
            Peers::Destinations => present(comm.neighbours().1),
        }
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

    fn block(&mut self, arguments: &Arguments, datatype: Word, layout: Layout, peer: usize) -> Shape {
        let handle = self.abi.handle(datatype);
        match layout {
            Layout::Shared { count } => self.elements(handle, 0, arguments.count(count)),
            Layout::Equal { count } => {
                self.elements(handle, arguments.count(count).wrapping_mul(peer as i64), arguments.count(count))
            }
            Layout::Varying { counts, displacements } => {
                self.elements(handle, arguments.count_at(displacements, peer), arguments.count_at(counts, peer))
            }
            Layout::Typed { counts, displacements, are_addresses } => {
                // SAFETY: the program gives a datatype for each peer.
                let handle = unsafe { self.abi.handle_at(datatype, peer) };
                let offset = if are_addresses {
                    arguments.element(displacements, peer)
                } else {
                    arguments.count_at(displacements, peer)
                };
                self.elements(handle, 0, arguments.count_at(counts, peer)).at(offset)
            }
        }
    }
}
