//! Capture and graph launches.

use std::sync::Arc;

use cudarc::driver::{CudaGraph, CudaStream, result, sys};

use super::Scenario;
use crate::rig::{LEN, Result, Rig, Words, copy, receive, send, set};

pub const ALL: &[Scenario] = &[
    captured_work_runs_at_the_launch,
    branches_of_a_graph_race,
    a_launch_is_work_on_its_own_stream,
    launches_of_one_graph_follow_each_other,
    a_graph_keeps_no_buffer_alive,
];

fn capture(stream: &Arc<CudaStream>, work: impl FnOnce() -> Result) -> Result<CudaGraph> {
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    work()?;
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    Ok(stream.end_capture(flags)?.ok_or("nothing was captured")?)
}

fn captured_work_runs_at_the_launch(rig: &Rig) -> Result {
    let ([data], [stream]) = (rig.buffers(), rig.streams());
    let graph = capture(&stream, || rig.fill(&stream, data))?;
    receive(data);
    for _ in 0..3 {
        graph.launch()?;
        rig.cure(|| stream.synchronize())?;
        send(data); //~ unsynced_mpi_buffer
    }
    Ok(stream.synchronize()?)
}

fn branches_of_a_graph_race(rig: &Rig) -> Result {
    let ([data, sum], [main, side]) = (rig.buffers(), rig.streams());
    let graph = capture(&main, || {
        side.join(&main)?;
        set(&side, data, 1)?;
        rig.cure(|| main.join(&side))?;
        rig.mix(&main, sum, data)?;
        Ok(main.join(&side)?)
    })?;
    graph.launch()?; //~ cross_stream_race
    main.synchronize()?;
    send(data);
    Ok(())
}

fn a_launch_is_work_on_its_own_stream(rig: &Rig) -> Result {
    let ([from, to], [captured, launched]) = (rig.buffers(), rig.streams());
    let graph = capture(&captured, || copy(&captured, to, from))?;
    unsafe { result::graph::launch(graph.cu_graph_exec(), launched.cu_stream()) }?;
    if rig.ordered { &launched } else { &captured }.synchronize()?;
    receive(from); //~ async_input_reuse
    Ok(launched.synchronize()?)
}

fn launches_of_one_graph_follow_each_other(rig: &Rig) -> Result {
    let ([data], [first, second]) = (rig.buffers(), rig.streams());
    let graph = capture(&first, || rig.fill(&first, data))?;
    graph.launch()?;
    unsafe { result::graph::launch(graph.cu_graph_exec(), second.cu_stream()) }?;
    second.synchronize()?;
    send(data);
    Ok(())
}

fn a_graph_keeps_no_buffer_alive(rig: &Rig) -> Result {
    let [stream] = rig.streams();
    let data = Words { address: unsafe { result::malloc_async(stream.cu_stream(), 4 * LEN) }?, len: LEN };
    let graph = capture(&stream, || set(&stream, data, 1))?;
    if !rig.ordered {
        unsafe { result::free_async(data.address, stream.cu_stream()) }?;
    }
    graph.launch()?; //~ freed_in_flight
    Ok(stream.synchronize()?)
}
