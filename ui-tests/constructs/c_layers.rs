//! A project's own C functions, of which only the prototypes are at hand.

use std::ffi::c_void;

use support::*;

unsafe extern "C" {
    fn scale_on_pointer(values: *mut f32, n: i32, stream: *mut c_void);
    fn scale_on_integer(values: *mut f32, n: i32, stream_handle: u64);
    fn scale_without_stream(values: *mut f32, n: i32);
    fn try_scale(values: *mut f32, n: i32, stream: sys::CUstream) -> i32;
}

fn address(values: &mut Field) -> *mut f32 {
    values.device_ptr_mut(&values.stream().clone()).0 as *mut f32
}

unsafe fn streams_as_pointers_and_integers(stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    scale_on_pointer(address(&mut a), 64, stream.cu_stream().cast());
    stream.synchronize()?; //~ needed
    send(&a);
    scale_on_integer(address(&mut a), 64, stream.cu_stream() as u64);
    stream.synchronize()?; //~ needed
    send(&a);
    Ok(())
}

unsafe fn a_launcher_without_a_stream(gpu: &Gpu) -> Result {
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    gpu.fill(&stream, &mut a)?;
    stream.synchronize()?; //~ needed
    scale_without_stream(address(&mut a), 64);
    Ok(())
}

unsafe fn a_failed_launcher_has_queued_nothing(stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    if try_scale(address(&mut a), 64, stream.cu_stream()) == 0 {
        stream.synchronize()?; //~ needed
    }
    send(&a);
    Ok(())
}

type Scale = unsafe extern "C" fn(values: *mut f32, n: i32, stream: sys::CUstream);

unsafe fn a_function_pointer(scale: Scale, stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    scale(address(&mut a), 64, stream.cu_stream());
    stream.synchronize()?; //~ needed
    send(&a);
    Ok(())
}

unsafe fn an_address_counted_from_a_word(arena: u64) -> Result {
    let stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
    let mut host: [u8; 256] = [0; 256];
    sys::cuMemsetD8Async(arena + 256, 0, 256, stream).result()?;
    result::memcpy_dtoh_sync(&mut host, arena)?;
    result::stream::synchronize(stream)?; //~ needed
    result::memcpy_dtoh_sync(&mut host, arena + 256)?;
    Ok(())
}

unsafe fn a_wait_for_the_current_device_only() -> Result {
    let (first, second) = (CudaContext::new(0)?, CudaContext::new(1)?);
    let stream = first.new_stream()?;
    let a = stream.alloc_zeros::<f32>(64)?;
    second.bind_to_thread()?;
    sys::cuCtxSynchronize().result()?;
    send(&a); //~ unsynced_mpi_buffer
    let b = stream.alloc_zeros::<f32>(64)?;
    first.bind_to_thread()?;
    sys::cuCtxSynchronize().result()?; //~ needed
    send(&b);
    Ok(())
}
