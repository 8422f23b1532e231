//! The bytes and the waits of calls, where they are not simply all of a slice and none.

use std::{ffi::c_void, ptr};

use cudarc::{cufft::CudaFft, cusparse::sys::*, runtime::sys::*};
use mpi::{datatype::*, ffi::*, point_to_point as p2p};

use support::*;

fn cleared(stream: &Arc<CudaStream>, range: std::ops::Range<usize>) -> Result<Field> {
    let mut values = stream.alloc_zeros::<f32>(1024)?;
    stream.synchronize()?;
    stream.memset_zeros(&mut values.slice_mut(range))?;
    Ok(values)
}

unsafe fn a_view_has_its_own_count(stream: &Arc<CudaStream>) -> Result {
    let (values, float, peer) = (cleared(stream, 512..1024)?, f32::equivalent_datatype(), world().process_at_rank(1));
    peer.send(&View::with_count_and_datatype(&Raw::of(&values), 512, &float));
    peer.send(&View::with_count_and_datatype(&Raw::of(&values), 513, &float)); //~ unsynced_mpi_buffer
    Ok(())
}

unsafe fn a_vector_type_has_gaps(stream: &Arc<CudaStream>) -> Result {
    let (values, float, peer) = (cleared(stream, 256..512)?, f32::equivalent_datatype(), world().process_at_rank(1));
    let (around, into) = (UserDatatype::vector(2, 256, 512, &float), UserDatatype::vector(2, 16, 256, &float));
    peer.send(&View::with_count_and_datatype(&Raw::of(&values), 1, &around));
    peer.send(&View::with_count_and_datatype(&Raw::of(&values), 1, &into)); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_partition_has_its_parts(stream: &Arc<CudaStream>) -> Result {
    let (values, own) = (cleared(stream, 0..256)?, [0f32; 16]);
    let mut all = Raw::of(&values);
    world().all_gather_varcount_into(&own[..], &mut PartitionMut::new(&mut all, [16, 16], [256, 512]));
    let mut parts = PartitionMut::new(&mut all, [16, 16], [512, 240]);
    world().all_gather_varcount_into(&own[..], &mut parts); //~ unsynced_mpi_buffer
    Ok(())
}

fn tags_move_the_receive_buffer(stream: &Arc<CudaStream>) -> Result {
    let (values, own, peer) = (cleared(stream, 0..1024)?, [0f32; 1024], world().process_at_rank(1));
    p2p::send_receive_into_with_tags(&own[..], &peer, 7, &mut Raw::of(&values), &peer, 7); //~ unsynced_mpi_buffer
    Ok(())
}

unsafe fn only_the_root_receives(stream: &Arc<CudaStream>) -> Result {
    let (values, own) = (cleared(stream, 0..1024)?, [0f32; 1024]);
    if world().rank() == 0 {
        stream.synchronize()?; //~ needed
    }
    MPI_Reduce(own.as_ptr().cast(), Raw::of(&values).pointer_mut(), 1024, RSMPI_FLOAT, RSMPI_SUM, 0, RSMPI_COMM_WORLD);
    Ok(())
}

unsafe fn the_edge_of_a_grid_sends_nothing(stream: &Arc<CudaStream>, grid: MPI_Comm) -> Result {
    let (values, mut below, mut above) = (cleared(stream, 0..1024)?, 0, 0);
    MPI_Cart_shift(grid, 0, 1, &mut below, &mut above);
    if above != RSMPI_PROC_NULL {
        stream.synchronize()?; //~ needed
    }
    MPI_Send(Raw::of(&values).pointer(), 1024, RSMPI_FLOAT, above, 0, grid);
    Ok(())
}

unsafe fn a_copy_waits_by_its_direction(from: *mut c_void, to: *mut c_void) {
    let mut host = [0f32; 16];
    cudaMemcpy(to, from, 64, cudaMemcpyKind::cudaMemcpyDeviceToDevice);
    cudaMemcpy(host.as_mut_ptr().cast(), from, 64, cudaMemcpyKind::cudaMemcpyDeviceToHost); //~ needed
    MPI_Send(to, 16, RSMPI_FLOAT, 1, 0, RSMPI_COMM_WORLD);
}

unsafe fn sync_memops_makes_a_copy_wait(gpu: &Gpu) -> Result {
    let (from, marked, to) = (result::malloc_sync(64)?, result::malloc_sync(64)?, result::malloc_sync(64)?);
    let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS;
    sys::cuPointerSetAttribute(&1 as *const i32 as _, attribute, marked); //~ needed
    result::memcpy_dtod_sync(marked, from, 64)?;
    MPI_Send(marked as _, 16, RSMPI_FLOAT, 1, 0, RSMPI_COMM_WORLD);
    gpu.ctx.set_flags(sys::CUctx_flags::CU_CTX_SYNC_MEMOPS)?; //~ needed
    result::memcpy_dtod_sync(to, from, 64)?;
    MPI_Send(to as _, 16, RSMPI_FLOAT, 1, 0, RSMPI_COMM_WORLD);
    Ok(())
}

unsafe fn a_free_waits_unless_its_memory_is_from_a_pool(stream: &Arc<CudaStream>) -> Result {
    let (plain, pooled) = (result::malloc_sync(64)?, result::malloc_async(stream.cu_stream(), 64)?);
    result::memset_d8_async(plain, 0, 64, stream.cu_stream())?;
    result::free_sync(plain)?;
    result::memset_d8_async(pooled, 0, 64, stream.cu_stream())?;
    result::free_sync(pooled)?; //~ freed_in_flight
    Ok(())
}

unsafe fn a_question_to_the_driver_is_no_wait(stream: &Arc<CudaStream>) -> Result {
    let (values, mut context) = (cleared(stream, 0..1024)?, ptr::null_mut());
    sys::cuCtxGetCurrent(&mut context);
    send(&values); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_plan_stays_on_its_stream() -> Result {
    let gpu = Gpu::untracked()?;
    let (first, second) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut values, mut spectrum) = (field(&first)?, field(&first)?);
    let plan = CudaFft::plan_1d(64, cudarc::cufft::sys::cufftType::CUFFT_R2C, 1, first.clone())?;
    gpu.fill(&second, &mut values)?;
    second.synchronize()?; //~ needed
    plan.exec_r2c(&values, &mut spectrum)?;
    first.synchronize()?; //~ needed
    send(&spectrum);
    Ok(())
}

unsafe fn a_descriptor_stands_for_its_values(stream: &Arc<CudaStream>, a: cusparseSpMatDescr_t) -> Result {
    let (input, first, second) = (field(stream)?, field(stream)?, field(stream)?);
    let [mut handle, mut x, mut y] = [ptr::null_mut(); 3];
    cusparseCreate(&mut handle);
    cusparseSetStream(handle, stream.cu_stream());
    cusparseCreateDnVec(&mut x, 64, Raw::of(&input).pointer_mut(), cudaDataType::CUDA_R_32F);
    cusparseCreateDnVec(&mut y, 64, Raw::of(&first).pointer_mut(), cudaDataType::CUDA_R_32F);
    cusparseDnVecSetValues(y, Raw::of(&second).pointer_mut());
    cusparseSpMV(handle, 0, &1f32, a, x, &0f32, y, cudaDataType::CUDA_R_32F, 0, ptr::null_mut());
    send(&input);
    send(&first);
    send(&second); //~ unsynced_mpi_buffer
    Ok(())
}
