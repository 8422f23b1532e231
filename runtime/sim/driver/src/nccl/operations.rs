//! Collectives, sends and receives, each as the pieces that a rank sends and receives.

use std::hash::BuildHasher;

use super::{
    communicator::{self, CommunicatorHandle},
    exchange::{Exchange, Pieces, Reduction},
    group,
    mesh::Channel,
};
use crate::{
    driver::{self, StreamHandle},
    element::{
        Element::{self, Bf16, F16, F32, F64, I8, I32, I64, U8, U32, U64},
        Scalar,
    },
    error::{Error, Result, require},
    ffi::{Out, api},
};

/// By `ncclDataType_t`.
const ELEMENTS: [Element; 10] = [I8, U8, I32, U32, I64, U64, F16, F32, F64, Bf16];
/// By `ncclRedOp_t`. The program's own reductions follow.
const REDUCTIONS: [Reduction; 5] =
    [Reduction::Sum, Reduction::Product, Reduction::Max, Reduction::Min, Reduction::Average];
/// Two types of 8-bit floats follow [`ELEMENTS`].
const FLOAT8: std::ops::Range<u32> = 10..12;

fn element(data_type: u32) -> Result<Element> {
    if FLOAT8.contains(&data_type) {
        return Err(Error::unsupported("NCCL", "reductions of 8-bit floats are not simulated"));
    }
    ELEMENTS.get(data_type as usize).copied().ok_or(Error::InvalidValue)
}

/// The ranks that a buffer's pieces go to or come from.
#[derive(Clone, Copy)]
enum Peers {
    None,
    One(i32),
    /// The same piece for each.
    All,
    /// A piece each, one after another.
    Each,
    /// As `All` and `Each` on this rank, and none on the others.
    AllAt(i32),
    EachAt(i32),
}

impl Peers {
    fn pieces(self, buffer: u64, len: u64, rank: usize, size: usize) -> Result<Pieces> {
        let checked = |peer: i32| usize::try_from(peer).ok().filter(|&peer| peer < size).ok_or(Error::InvalidValue);
        let (peers, step) = match self {
            Self::None => (0..0, 0),
            Self::One(peer) => (checked(peer)?..checked(peer)? + 1, 0),
            Self::AllAt(root) | Self::EachAt(root) if checked(root)? != rank => (0..0, 0),
            Self::All | Self::AllAt(_) => (0..size, 0),
            Self::Each | Self::EachAt(_) => (0..size, len),
        };
        Ok(peers.map(|peer| (peer, buffer.saturating_add(step.saturating_mul(peer as u64)))).collect())
    }
}

/// The arguments that all operations have.
struct Call {
    name: &'static str,
    count: u64,
    data_type: u32,
    handle: CommunicatorHandle,
    stream: StreamHandle,
}

impl Call {
    fn post(self, from: (u64, Peers), to: (u64, Peers), operator: Option<u32>) -> Result {
        let Self { name, count, data_type, handle, stream } = self;
        let element = if operator.is_none() && FLOAT8.contains(&data_type) { U8 } else { element(data_type)? };
        let len = count.checked_mul(element.size()).ok_or(Error::InvalidValue)?;
        let (channel, signature) = match (from.1, to.1) {
            (Peers::None, _) | (_, Peers::None) => (Channel::Direct, 0),
            (Peers::One(root), _) | (_, Peers::One(root)) => (Channel::Collective, signature(name, root)),
            _ => (Channel::Collective, signature(name, 0)),
        };
        let (exchange, owner) = communicator::with(handle, |found| {
            let [sends, receives] = [from, to].map(|(buffer, peers)| peers.pieces(buffer, len, found.rank, found.size));
            let reduction = operator.map(|operator| reduction(operator as usize, &found.factors)).transpose()?;
            let (mesh, sends, receives) = (found.mesh()?, sends?, receives?);
            Ok((Exchange { name, mesh, channel, signature, element, len, sends, receives, reduction }, found.owner))
        })?;
        let stream = driver::stream_of(owner, stream)?;
        if len == 0 { Ok(()) } else { group::add(|group| group.operations.push((handle, stream, exchange))) }
    }
}

fn signature(name: &str, root: i32) -> u64 {
    rustc_hash::FxBuildHasher.hash_one((name, root))
}

fn reduction(operator: usize, factors: &[Option<Scalar>]) -> Result<Reduction> {
    let own = || Some(Reduction::ScaledSum((*factors.get(operator - REDUCTIONS.len())?)?));
    REDUCTIONS.get(operator).copied().or_else(own).ok_or(Error::InvalidValue)
}

api!(
    fn ncclAllReduce(
        from: u64,
        to: u64,
        count: u64,
        data_type: u32,
        operator: u32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        let call = Call { name: "ncclAllReduce", count, data_type, handle, stream };
        call.post((from, Peers::All), (to, Peers::All), Some(operator))
    }

    fn ncclReduce(
        from: u64,
        to: u64,
        count: u64,
        data_type: u32,
        operator: u32,
        root: i32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        let call = Call { name: "ncclReduce", count, data_type, handle, stream };
        call.post((from, Peers::One(root)), (to, Peers::AllAt(root)), Some(operator))
    }

    fn ncclReduceScatter(
        from: u64,
        to: u64,
        count: u64,
        data_type: u32,
        operator: u32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        let call = Call { name: "ncclReduceScatter", count, data_type, handle, stream };
        call.post((from, Peers::Each), (to, Peers::All), Some(operator))
    }

    fn ncclBroadcast(
        from: u64,
        to: u64,
        count: u64,
        data_type: u32,
        root: i32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        let call = Call { name: "ncclBroadcast", count, data_type, handle, stream };
        call.post((from, Peers::AllAt(root)), (to, Peers::One(root)), None)
    }

    fn ncclBcast(
        buffer: u64,
        count: u64,
        data_type: u32,
        root: i32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        ncclBroadcast(buffer, buffer, count, data_type, root, handle, stream)
    }

    fn ncclAllGather(
        from: u64,
        to: u64,
        count: u64,
        data_type: u32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        Call { name: "ncclAllGather", count, data_type, handle, stream }.post(
            (from, Peers::All),
            (to, Peers::Each),
            None,
        )
    }

    fn ncclAlltoAll(
        from: u64,
        to: u64,
        count: u64,
        data_type: u32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        Call { name: "ncclAlltoAll", count, data_type, handle, stream }.post(
            (from, Peers::Each),
            (to, Peers::Each),
            None,
        )
    }

    fn ncclGather(
        from: u64,
        to: u64,
        count: u64,
        data_type: u32,
        root: i32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        let call = Call { name: "ncclGather", count, data_type, handle, stream };
        call.post((from, Peers::One(root)), (to, Peers::EachAt(root)), None)
    }

    fn ncclScatter(
        from: u64,
        to: u64,
        count: u64,
        data_type: u32,
        root: i32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        let call = Call { name: "ncclScatter", count, data_type, handle, stream };
        call.post((from, Peers::EachAt(root)), (to, Peers::One(root)), None)
    }

    fn ncclSend(
        from: u64,
        count: u64,
        data_type: u32,
        peer: i32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        Call { name: "ncclSend", count, data_type, handle, stream }.post(
            (from, Peers::One(peer)),
            (0, Peers::None),
            None,
        )
    }

    fn ncclRecv(
        to: u64,
        count: u64,
        data_type: u32,
        peer: i32,
        handle: CommunicatorHandle,
        stream: StreamHandle,
    ) -> Result {
        Call { name: "ncclRecv", count, data_type, handle, stream }.post((0, Peers::None), (to, Peers::One(peer)), None)
    }

    fn ncclRedOpCreatePreMulSum(
        operator: Out<u32>,
        factor: u64,
        data_type: u32,
        residence: u32,
        handle: CommunicatorHandle,
    ) -> Result {
        const ON_DEVICE: u32 = 0;
        require(residence <= 1)?;
        let factor = Scalar::new(factor, element(data_type)?, residence == ON_DEVICE)?;
        communicator::with(handle, |found| {
            let index = found.factors.iter().position(Option::is_none).unwrap_or(found.factors.len());
            found.factors.resize(found.factors.len().max(index + 1), None);
            found.factors[index] = Some(factor);
            operator.set((REDUCTIONS.len() + index) as u32)
        })
    }

    fn ncclRedOpDestroy(operator: u32, handle: CommunicatorHandle) -> Result {
        let index = (operator as usize).checked_sub(REDUCTIONS.len()).ok_or(Error::InvalidValue)?;
        communicator::with(handle, |found| {
            found.factors.get_mut(index).and_then(Option::take).map(drop).ok_or(Error::InvalidValue)
        })
    }
);
