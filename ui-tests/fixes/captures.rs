//! No wait goes into code that may run while a graph is captured.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, sys};
use mpi::{topology::SimpleCommunicator, traits::*};

fn cells(data: &CudaSlice<f32>, stream: &CudaStream) -> &'static [f32] {
    unsafe { std::slice::from_raw_parts(data.device_ptr(stream).0 as *const f32, 8) }
}

fn begin(stream: &Arc<CudaStream>) {
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
}

fn end(stream: &Arc<CudaStream>) {
    stream.end_capture(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH).unwrap();
}

fn record(stream: &Arc<CudaStream>, work: impl FnOnce()) {
    begin(stream);
    work();
    end(stream);
}

fn share(world: &SimpleCommunicator, stream: &Arc<CudaStream>, face: &[f32], other: &mut CudaSlice<f32>) {
    stream.memset_zeros(other).unwrap();
    world.process_at_rank(0).send(face);
}

pub fn before_the_capture(world: &SimpleCommunicator, stream: &Arc<CudaStream>, other: &mut CudaSlice<f32>) {
    let data = stream.alloc_zeros::<f32>(8).unwrap();
    let face = cells(&data, stream);
    begin(stream);
    share(world, stream, face, other);
    end(stream);
}

pub fn outside_the_closure(world: &SimpleCommunicator, stream: &Arc<CudaStream>) {
    let data = stream.alloc_zeros::<f32>(8).unwrap();
    record(stream, || {
        world.process_at_rank(0).send(cells(&data, stream));
    });
}

pub fn after_the_capture(world: &SimpleCommunicator, stream: &Arc<CudaStream>, data: &mut CudaSlice<f32>) {
    begin(stream);
    end(stream);
    stream.memset_zeros(data).unwrap();
    let face = cells(data, stream);
    world.process_at_rank(0).send(face);
}
