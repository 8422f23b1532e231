//! The driver's and MPI's C functions.

use std::{ffi::c_void, mem::MaybeUninit, ptr};

use mpi::ffi::*;

use support::*;

unsafe fn blocking_streams_follow_the_legacy_one() -> Result {
    let (mut blocking, mut free, mut address) = (ptr::null_mut(), ptr::null_mut(), 0);
    sys::cuStreamCreate(&mut blocking, 0).result()?;
    sys::cuStreamCreate(&mut free, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32).result()?;
    sys::cuMemAlloc_v2(&mut address, 256).result()?;
    let mut host = [0u8; 256];
    sys::cuMemsetD8Async(address, 0, 256, blocking).result()?;
    result::memcpy_dtoh_sync(&mut host, address)?;
    sys::cuMemsetD8Async(address, 0, 256, free).result()?;
    while sys::cuStreamQuery(free) == sys::CUresult::CUDA_ERROR_NOT_READY {} //~ needed
    result::memcpy_dtoh_sync(&mut host, address)?;
    result::free_sync(address)?;
    Ok(())
}

unsafe fn a_raw_launch(gpu: &Gpu) -> Result {
    let stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
    let done = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?;
    let (mut address, mut n) = (result::malloc_sync(256)?, 64i32);
    let function = gpu.ctx.load_module(cudarc::nvrtc::compile_ptx(DOUBLE)?)?.load_function("twice")?;
    let mut parameters = [&mut address as *mut _ as *mut c_void, (&raw mut n).cast()];
    result::launch_kernel(function.cu_function(), (1, 1, 1), (64, 1, 1), 0, stream, &mut parameters)?;
    result::event::record(done, stream)?;
    result::event::synchronize(done)?; //~ needed
    let in_place = ptr::without_provenance(1);
    MPI_Allreduce(in_place, address as _, n, RSMPI_FLOAT, RSMPI_SUM, RSMPI_COMM_WORLD);
    Ok(())
}

const DOUBLE: &str = "extern \"C\" __global__ void twice(float *x, int n) { x[threadIdx.x] *= 2; }";

unsafe fn persistent_requests(gpu: &Gpu, stream: &Arc<CudaStream>) -> Result {
    let (mut a, b) = (field(stream)?, field(stream)?);
    let mut requests = [RSMPI_REQUEST_NULL; 2];
    MPI_Send_init(Raw::of(&a).pointer(), 64, RSMPI_FLOAT, 1, 0, RSMPI_COMM_WORLD, &mut requests[0]);
    MPI_Recv_init(Raw::of(&b).pointer_mut(), 64, RSMPI_FLOAT, 1, 0, RSMPI_COMM_WORLD, requests.as_mut_ptr().add(1));
    for _ in 0..input("STEPS") {
        MPI_Startall(2, requests.as_mut_ptr());
        MPI_Waitall(2, requests.as_mut_ptr(), RSMPI_STATUSES_IGNORE); //~ needed
        gpu.add(stream, &mut a, &b)?;
        stream.synchronize()?; //~ needed
    }
    Ok(())
}

unsafe fn host_buffers() {
    let (mut inbox, mut request) = (vec![0.0f32; input("SIZE")], MaybeUninit::uninit());
    let count = inbox.len() as i32;
    MPI_Irecv(inbox.as_mut_ptr().cast(), count, RSMPI_FLOAT, 1, 0, RSMPI_COMM_WORLD, request.as_mut_ptr());
    let (mut request, mut is_done) = (request.assume_init(), 0);
    while is_done == 0 { MPI_Test(&mut request, &mut is_done, RSMPI_STATUS_IGNORE); } //~ needed
    println!("{}", inbox[0]);
}

unsafe fn one_sided(gpu: &Gpu, stream: &Arc<CudaStream>, window: MPI_Win) -> Result {
    let mut a = field(stream)?;
    MPI_Put(Raw::of(&a).pointer(), 64, RSMPI_FLOAT, 1, 0, 64, RSMPI_FLOAT, window);
    MPI_Win_fence(0, window); //~ needed
    gpu.fill(stream, &mut a)
}

unsafe fn the_addresses_of_numbers(window: MPI_Win) -> f64 {
    let (own, mut sum, mut request) = (1.5f64, 0f64, RSMPI_REQUEST_NULL);
    let (from, to) = ((&raw const own).cast(), (&raw mut sum).cast());
    MPI_Iallreduce(from, to, 1, RSMPI_DOUBLE, RSMPI_SUM, RSMPI_COMM_WORLD, &mut request);
    let twice = 2.0 * own;
    MPI_Wait(&mut request, RSMPI_STATUS_IGNORE); //~ needed
    let put = |value: &usize| MPI_Put(ptr::from_ref(value).cast(), 1, RSMPI_UINT64_T, 1, 0, 1, RSMPI_UINT64_T, window);
    put(&(input("COUNT") + 1)); //~ pending_request_buffer
    MPI_Win_fence(0, window);
    sum + twice
}

fn a_graph_keeps_the_address_of_a_vector(stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    stream.memcpy_htod(&vec![1.0; 64], &mut a)?;
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags)?.ok_or("nothing was captured")?;
    graph.launch()?; //~ freed_in_flight
    Ok(stream.synchronize()?)
}
