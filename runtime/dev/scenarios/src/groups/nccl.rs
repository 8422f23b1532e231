//! NCCL across ranks. On GPUs this needs one for each rank.

use cudarc::{
    driver::CudaStream,
    nccl::{
        Id, group_end, group_start, result,
        sys::{self, ncclDataType_t::ncclUint32, ncclRedOp_t::ncclSum},
    },
};
use mpi::traits::{Communicator, Root};

use super::Scenario;
use crate::rig::{Result, Rig, Words, neighbours, receive, send, world};

pub const ALL: &[Scenario] = &[
    a_collective_is_work_on_its_stream,
    a_gather_writes_a_block_for_each_rank,
    an_event_inside_a_group_misses_its_work,
    a_group_joins_its_streams,
    a_ring_of_sends_and_receives,
];

struct Comm(sys::ncclComm_t);

impl Comm {
    fn new() -> Result<Self> {
        let (world, mut comm) = (world(), std::ptr::null_mut());
        let mut id = checked(Id::new())?.internal().map(|byte| byte as u8);
        world.process_at_rank(0).broadcast_into(&mut id[..]);
        let id = sys::ncclUniqueId { internal: id.map(|byte| byte as _) };
        checked(unsafe { result::comm_init_rank(&mut comm, world.size(), id, world.rank()) })?;
        Ok(Self(comm))
    }

    fn sum(&self, stream: &CudaStream, to: Words, from: Words) -> Result {
        let (to, len, from, stream) = (to.pointer(), to.len, from.pointer(), stream.cu_stream().cast());
        checked(unsafe { result::all_reduce(from, to, len, ncclUint32, ncclSum, self.0, stream) }).map(drop)
    }

    fn gather(&self, stream: &CudaStream, to: Words, from: Words) -> Result {
        let (to, len, from, stream) = (to.pointer(), from.len, from.pointer(), stream.cu_stream().cast());
        checked(unsafe { result::all_gather(from, to, len, ncclUint32, self.0, stream) }).map(drop)
    }
}

fn checked<T>(answer: std::result::Result<T, result::NcclError>) -> Result<T> {
    Ok(answer.map_err(|error| format!("{error:?}"))?)
}

fn a_collective_is_work_on_its_stream(rig: &Rig) -> Result {
    let ([from, to], [compute, network], comm) = (rig.buffers(), rig.streams(), Comm::new()?);
    rig.fill(&compute, from)?;
    rig.cure(|| network.join(&compute))?;
    comm.sum(&network, to, from)?; //~ cross_stream_race
    Ok(())
}

fn a_gather_writes_a_block_for_each_rank(rig: &Rig) -> Result {
    let ([from, to], [stream], comm) = (rig.buffers(), rig.streams(), Comm::new()?);
    let end = 4 * world().size() as usize;
    comm.gather(&stream, to, from.part(0..4))?;
    [from.part(4..64), to.part(end..64)].into_iter().for_each(receive);
    rig.cure(|| stream.synchronize())?;
    send(to.part(end - 1..end)); //~ unsynced_mpi_buffer
    Ok(())
}

fn an_event_inside_a_group_misses_its_work(rig: &Rig) -> Result {
    let ([from, to], [stream], comm) = (rig.buffers(), rig.streams(), Comm::new()?);
    checked(group_start())?;
    comm.sum(&stream, to, from)?;
    let event = stream.record_event(None)?;
    checked(group_end())?;
    rig.cure(|| event.record(&stream))?;
    event.synchronize()?;
    send(to); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_group_joins_its_streams(rig: &Rig) -> Result {
    let ([from, to, other], [first, second], comm) = (rig.buffers(), rig.streams(), Comm::new()?);
    rig.fill(&second, from)?;
    checked(group_start())?;
    comm.sum(&first, to, from)?;
    comm.sum(&second, other, from)?;
    checked(group_end())?;
    second.synchronize()?;
    send(to);
    Ok(())
}

fn a_ring_of_sends_and_receives(rig: &Rig) -> Result {
    let ([from, to], [stream], comm, world) = (rig.buffers(), rig.streams(), Comm::new()?, world());
    let ([previous, next], on) = (neighbours(&world).map(|process| process.rank()), stream.cu_stream().cast());
    checked(group_start())?;
    checked(unsafe { result::send(from.pointer(), from.len, ncclUint32, next, comm.0, on) })?;
    checked(unsafe { result::recv(to.pointer(), to.len, ncclUint32, previous, comm.0, on) })?;
    checked(group_end())?;
    send(from);
    rig.cure(|| stream.synchronize())?;
    receive(from); //~ async_input_reuse
    Ok(())
}
