//! Two devices in one process.

use cudarc::{
    driver::{CudaContext, result},
    nccl::{Comm, ReduceOp, group_end, group_start, result::NcclError},
};

use super::Scenario;
use crate::rig::{LEN, Result, Rig, Words, send, set};

pub const ALL: &[Scenario] = &[
    a_context_waits_for_its_own_streams,
    a_peer_copy_needs_an_event,
    each_context_has_its_own_legacy_stream,
    nccl_takes_the_default_stream_of_its_own_device,
];

fn a_context_waits_for_its_own_streams(rig: &Rig) -> Result {
    let ([data], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, data)?;
    CudaContext::new(1)?.synchronize()?;
    rig.context.bind_to_thread()?;
    rig.cure(|| rig.context.synchronize())?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_peer_copy_needs_an_event(rig: &Rig) -> Result {
    let ([near], [producer]) = (rig.buffers(), rig.streams());
    set(&producer, near, 1)?;
    let filled = producer.record_event(None)?;
    let peer = CudaContext::new(1)?;
    let (stream, far) = (peer.new_stream()?, Words { address: unsafe { result::malloc_sync(4 * LEN) }?, len: LEN });
    rig.cure(|| stream.wait(&filled))?;
    let (to, from, on) = (peer.cu_ctx(), rig.context.cu_ctx(), stream.cu_stream());
    unsafe { result::memcpy_peer_async(to, far.address, from, near.address, 4 * LEN, on) }?; //~ cross_stream_race
    Ok(peer.synchronize()?)
}

fn each_context_has_its_own_legacy_stream(rig: &Rig) -> Result {
    let (shared, peer) = (rig.managed()?, CudaContext::new(1)?);
    set(&peer.default_stream(), shared, 1)?;
    rig.cure(|| peer.synchronize())?;
    rig.context.bind_to_thread()?;
    set(&rig.context.default_stream(), shared, 2)?; //~ cross_stream_race
    Ok(peer.synchronize()?)
}

fn nccl_takes_the_default_stream_of_its_own_device(rig: &Rig) -> Result {
    let streams = [rig.context.default_stream(), CudaContext::new(1)?.default_stream()];
    let failed = |error: NcclError| format!("{error:?}");
    let comms = Comm::from_devices(streams.to_vec()).map_err(failed)?;
    let mut sums = [streams[0].alloc_zeros::<u32>(LEN)?, streams[1].alloc_zeros(LEN)?];
    group_start().map_err(failed)?;
    for (comm, sum) in comms.iter().zip(&mut sums) {
        comm.all_reduce_in_place(sum, &ReduceOp::Sum).map_err(failed)?;
    }
    group_end().map_err(failed)?;
    for (stream, sum) in streams.iter().zip(&sums) {
        stream.clone_dtoh(sum)?;
    }
    Ok(())
}
