//! cuBLAS, cuRAND and NCCL.

use cudarc::{
    cublas::{self, CudaBlas, Gemm, GemmConfig},
    curand::CudaRng,
    nccl::{Comm, Id, ReduceOp, group_end, group_start},
};

use support::*;

fn a_handle_changes_its_stream(config: GemmConfig<f32>) -> Result {
    let gpu = Gpu::untracked()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&stream)?);
    let (random, mut blas) = (CudaRng::new(1, stream.clone())?, CudaBlas::new(other)?);
    random.fill_with_uniform(&mut a)?;
    unsafe { blas.set_stream(stream.clone()) }?; //~ needed
    unsafe { blas.gemm(config, &a, &a, &mut b) }?;
    stream.synchronize()?; //~ needed
    send(&b);
    Ok(())
}

fn a_scalar_result_blocks() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    let (blas, mut norm) = (CudaBlas::new(stream.clone())?, 0.0f32);
    let (x, y) = (a.device_ptr(&stream).0, b.device_ptr_mut(&stream).0);
    unsafe { cublas::sys::cublasSaxpy_v2(*blas.handle(), 64, &2.0, x as *const f32, 1, y as *mut f32, 1) };
    send(&a);
    unsafe { cublas::sys::cublasSnrm2_v2(*blas.handle(), 64, y as *const f32, 1, &mut norm) }; //~ needed
    send(&b);
    Ok(())
}

fn a_bare_group_records_too_early() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    let comm = Comm::from_rank(stream.clone(), 0, 2, Id::new().unwrap()).unwrap();
    group_start().unwrap();
    comm.all_reduce(&a, &mut b, &ReduceOp::Sum).unwrap();
    group_end().unwrap();
    other.clone_dtoh(&b)?; //~ cross_stream_race
    Ok(())
}

fn a_group_holds_its_guards() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    let comm = Comm::from_rank(stream.clone(), 0, 2, Id::new().unwrap()).unwrap();
    let mut group = comm.group();
    group.recv(b.as_view_mut(), 1).unwrap();
    drop(group);
    other.clone_dtoh(&b)?;
    Ok(())
}

unsafe fn a_safe_convolution(stream: &Arc<CudaStream>, x: &Field, w: &Field, y: &mut Field) -> Result {
    use cudarc::cudnn::{ConvForward, Cudnn, sys as dnn};
    let (cudnn, format) = (Cudnn::new(stream.clone())?, dnn::cudnnTensorFormat_t::CUDNN_TENSOR_NCHW);
    let conv = cudnn.create_conv2d::<f32>([0; 2], [1; 2], [1; 2], dnn::cudnnConvolutionMode_t::CUDNN_CONVOLUTION)?;
    let tensor = cudnn.create_4d_tensor::<f32>(format, [1, 1, 8, 8])?;
    let filter = cudnn.create_4d_filter::<f32>(format, [1; 4])?;
    let forward = ConvForward { conv: &conv, x: &tensor, w: &filter, y: &tensor };
    forward.launch(forward.pick_algorithm()?, None::<&mut CudaSlice<u8>>, (1.0, 0.0), x, w, y)?;
    stream.synchronize()?; //~ needed
    send(y);
    forward.launch(forward.pick_algorithm()?, None::<&mut CudaSlice<u8>>, (1.0, 0.0), x, w, y)?;
    send(x);
    send(y); //~ unsynced_mpi_buffer
    Ok(())
}
