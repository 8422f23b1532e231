//! Functions that are described in place of being followed.

use support::*;

unsafe extern "C" {
    fn transform(input: *const f32, output: *mut f32, n: i32, stream: sys::CUstream);
    fn opaque();
}

#[inflight::effects(reads(input), writes(output), on = stream)]
fn fft(input: &Field, output: &mut Field, stream: &CudaStream) {
    unsafe { opaque() }
}

#[inflight::effects(syncs(stream))]
fn finish(stream: &CudaStream) {
    unsafe { opaque() }
}

fn declared() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    fft(&a, &mut b, &stream);
    send(&a);
    finish(&other);
    finish(&stream); //~ needed
    send(&b);
    Ok(())
}

fn a_c_function_with_a_stream() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    let (input, output) = (a.device_ptr(&stream).0, b.device_ptr_mut(&stream).0);
    unsafe { transform(input as _, output as _, 64, stream.cu_stream()) };
    send(&a);
    stream.synchronize()?; //~ needed
    send(&b);
    Ok(())
}

fn a_c_function_that_is_given_nothing_waits_for_nothing() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    gpu.fill(&stream, &mut a)?;
    unsafe { opaque() };
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}
