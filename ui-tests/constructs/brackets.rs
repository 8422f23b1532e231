//! Captures and groups that begin or end in more than one place.

use cudarc::nccl::{Comm, ReduceOp, group_end, group_start};
use support::*;

fn begin(stream: &Arc<CudaStream>) -> Result {
    Ok(stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?)
}

fn end(stream: &Arc<CudaStream>) -> Result<CudaGraph> {
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    Ok(stream.end_capture(flags)?.ok_or("the graph is empty")?)
}

fn a_capture_on_one_of_two_streams() -> Result {
    let gpu = Gpu::untracked()?;
    let (first, second) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let stream = if input("URGENT") > 0 { &first } else { &second };
    let mut a = field(stream)?;
    begin(stream)?;
    gpu.fill(stream, &mut a)?;
    let graph = end(stream)?;
    send(&a);
    graph.launch()?;
    first.synchronize()?; //~ needed
    second.synchronize()?; //~ needed
    send(&a);
    Ok(())
}

fn two_captures_at_once() -> Result {
    let gpu = Gpu::untracked()?;
    let (first, second) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&first)?, field(&second)?);
    begin(&first)?;
    begin(&second)?;
    gpu.fill(&first, &mut a)?;
    gpu.fill(&second, &mut b)?;
    let (of_a, of_b) = (end(&first)?, end(&second)?);
    send(&a);
    of_a.launch()?;
    send(&b);
    first.synchronize()?; //~ needed
    of_b.launch()?;
    send(&a);
    send(&b); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_capture_that_is_given_up_in_a_branch() -> Result {
    let gpu = Gpu::untracked()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    begin(&stream)?;
    gpu.fill(&stream, &mut a)?;
    if input("DRY_RUN") > 0 {
        end(&stream)?;
        return Ok(());
    }
    end(&stream)?.launch()?;
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_capture_ends_though_a_call_in_it_may_fail() -> Result {
    let gpu = Gpu::untracked()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let record = || {
        begin(&stream)?;
        if input("SIZE") == 0 {
            return Err("nothing to do".into());
        }
        end(&stream)
    };
    let graph = record().ok();
    gpu.fill(&stream, &mut a)?;
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_group_that_is_left_early_in_a_branch(comm: &Comm) -> Result {
    let stream = comm.stream();
    let (a, mut b) = (field(&stream)?, field(&stream)?);
    group_start().unwrap();
    if input("ALONE") > 0 {
        group_end().unwrap();
        return Ok(());
    }
    comm.all_reduce(&a, &mut b, &ReduceOp::Sum).unwrap();
    stream.synchronize()?;
    group_end().unwrap();
    send(&b); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_group_that_begins_in_either_branch(comm: &Comm) -> Result {
    let stream = comm.stream();
    let (a, mut b) = (field(&stream)?, field(&stream)?);
    if input("ROOT") > 0 {
        group_start().unwrap();
        comm.send(&a, 1).unwrap();
    } else {
        group_start().unwrap();
        comm.recv(&mut b, 0).unwrap();
    }
    group_end().unwrap();
    send(&b); //~ unsynced_mpi_buffer
    Ok(())
}
