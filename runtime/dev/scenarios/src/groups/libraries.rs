//! cuBLAS, cuBLASLt and cuRAND.

use std::sync::Arc;

use cudarc::{
    cublas::{
        CudaBlas,
        sys::{self, cublasOperation_t::*, cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE},
    },
    cublaslt::{CudaBlasLT, Matmul, MatmulConfig},
    curand::CudaRng,
    driver::{CudaSlice, CudaStream, DevicePtr},
};

use super::Scenario;
use crate::rig::{LEN, Result, Rig, Words, receive, send, set};

pub const ALL: &[Scenario] = &[
    leading_dimensions_leave_gaps,
    a_transposed_factor_has_other_rows,
    a_handle_keeps_its_stream,
    a_result_on_the_device_does_not_block,
    a_scalar_on_the_device_is_an_input,
    a_strided_batch,
    layouts_and_a_bias_of_cublas_lt,
    random_numbers_come_on_a_stream,
    only_a_copy_to_pinned_memory_returns_early,
    destroying_a_handle_waits_for_the_device,
];

/// `c = op(a) b`, where `op(a)` is 2 by 3 and `b` is 3 by 4. All three lie in columns of 8.
fn product(blas: &CudaBlas, op: sys::cublasOperation_t, [a, b, c]: [Words; 3]) -> Result {
    let (handle, a, b, c) = (*blas.handle(), a.pointer(), b.pointer(), c.pointer());
    Ok(unsafe { sys::cublasSgemm_v2(handle, op, CUBLAS_OP_N, 2, 4, 3, &1.0, a, 8, b, 8, &0.0, c, 8) }.result()?)
}

fn dot(blas: &CudaBlas, x: Words, result: *mut f32) -> Result {
    Ok(unsafe { sys::cublasSdot_v2(*blas.handle(), 4, x.pointer(), 2, x.pointer(), 2, result) }.result()?)
}

fn floats(stream: &Arc<CudaStream>) -> Result<(CudaSlice<f32>, Words)> {
    let slice = stream.alloc_zeros(LEN)?;
    let address = slice.device_ptr(stream).0;
    stream.synchronize()?;
    Ok((slice, Words { address, len: LEN }))
}

fn leading_dimensions_leave_gaps(rig: &Rig) -> Result {
    let ([a, b, c], [stream]) = (rig.buffers(), rig.streams());
    let blas = CudaBlas::new(stream.clone())?;
    product(&blas, CUBLAS_OP_N, [a, b, c])?;
    [a.part(2..8), a.part(18..64), b.part(27..64), c.part(10..16), c.part(26..64)].into_iter().for_each(receive);
    rig.cure(|| stream.synchronize())?;
    receive(a.part(17..18)); //~ async_input_reuse
    send(c.part(25..26)); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_transposed_factor_has_other_rows(rig: &Rig) -> Result {
    let ([a, b, c], [stream]) = (rig.buffers(), rig.streams());
    let blas = CudaBlas::new(stream.clone())?;
    product(&blas, CUBLAS_OP_T, [a, b, c])?;
    receive(a.part(11..64));
    rig.cure(|| stream.synchronize())?;
    receive(a.part(2..3)); //~ async_input_reuse
    Ok(())
}

fn a_handle_keeps_its_stream(rig: &Rig) -> Result {
    let ([a, b, c], [old, new]) = (rig.buffers(), rig.streams());
    let mut blas = CudaBlas::new(old)?;
    rig.cure(|| unsafe { blas.set_stream(new.clone()) })?;
    set(&new, b, 0)?;
    product(&blas, CUBLAS_OP_N, [a, b, c])?; //~ cross_stream_race
    Ok(())
}

fn a_result_on_the_device_does_not_block(rig: &Rig) -> Result {
    let ([x, result, unrelated], [stream]) = (rig.buffers(), rig.streams());
    let blas = CudaBlas::new(stream.clone())?;
    rig.fill(&stream, unrelated)?;
    dot(&blas, x, &mut 0.0)?;
    send(unrelated);
    blas.set_pointer_mode(CUBLAS_POINTER_MODE_DEVICE)?;
    dot(&blas, x, result.pointer())?;
    [x.part(1..2), x.part(7..64), result.part(1..64)].into_iter().for_each(receive);
    rig.cure(|| stream.synchronize())?;
    send(result); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_scalar_on_the_device_is_an_input(rig: &Rig) -> Result {
    let ([x, alpha], [stream]) = (rig.buffers(), rig.streams());
    let blas = CudaBlas::new(stream.clone())?;
    blas.set_pointer_mode(CUBLAS_POINTER_MODE_DEVICE)?;
    unsafe { sys::cublasSscal_v2(*blas.handle(), 8, alpha.pointer(), x.pointer(), 1) }.result()?;
    rig.cure(|| stream.synchronize())?;
    receive(alpha); //~ async_input_reuse
    Ok(())
}

fn a_strided_batch(rig: &Rig) -> Result {
    let ([a, c], [stream]) = (rig.buffers(), rig.streams());
    let blas = CudaBlas::new(stream.clone())?;
    let (handle, op, from, to) = (*blas.handle(), CUBLAS_OP_N, a.pointer(), c.pointer());
    unsafe { sys::cublasSgemmStridedBatched(handle, op, op, 2, 2, 2, &1., from, 2, 0, from, 2, 0, &0., to, 2, 16, 3) }
        .result()?;
    [a.part(4..64), c.part(20..32), c.part(36..64)].into_iter().for_each(receive);
    rig.cure(|| stream.synchronize())?;
    send(c.part(35..64)); //~ unsynced_mpi_buffer
    Ok(())
}

fn layouts_and_a_bias_of_cublas_lt(rig: &Rig) -> Result {
    let [stream] = rig.streams();
    let [(a, _), (bias, bias_words), (mut c, c_words)] = [floats(&stream)?, floats(&stream)?, floats(&stream)?];
    #[rustfmt::skip]
    let config = MatmulConfig {
        transa: false, transb: false, transc: false, m: 4, n: 4, k: 4, alpha: 1.0, beta: 0.0, lda: 4, ldb: 4, ldc: 8,
        stride_a: None, stride_b: None, stride_c: None, stride_bias: None, batch_size: None,
    };
    let blas = CudaBlasLT::new(stream.clone())?;
    unsafe { blas.matmul(config, &a, &a, &mut c, Some(&bias), None) }?;
    [bias_words.part(4..64), c_words.part(4..8), c_words.part(28..64)].into_iter().for_each(receive);
    rig.cure(|| stream.synchronize())?;
    receive(bias_words); //~ async_input_reuse
    send(c_words.part(27..28)); //~ unsynced_mpi_buffer
    Ok(())
}

fn random_numbers_come_on_a_stream(rig: &Rig) -> Result {
    let [stream] = rig.streams();
    let ((mut numbers, words), generator) = (floats(&stream)?, CudaRng::new(1, stream.clone())?);
    generator.fill_with_normal(&mut numbers.slice_mut(..32), 0.0, 1.0)?;
    send(words.part(32..64));
    rig.cure(|| stream.synchronize())?;
    send(words); //~ unsynced_mpi_buffer
    Ok(())
}

fn only_a_copy_to_pinned_memory_returns_early(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    let get = |to: *mut u32| unsafe {
        sys::cublasGetVectorAsync(4, 4, data.pointer(), 1, to.cast(), 2, stream.cu_stream().cast()).result()
    };
    rig.fill(&stream, data)?;
    get([0; 8].as_mut_ptr())?;
    send(data);
    get(staging.pointer())?;
    send(staging.part(5..6));
    rig.cure(|| stream.synchronize())?;
    send(staging.part(6..7)); //~ unsynced_mpi_buffer
    Ok(())
}

fn destroying_a_handle_waits_for_the_device(rig: &Rig) -> Result {
    let ([data], [own, other]) = (rig.buffers(), rig.streams());
    let blas = CudaBlas::new(own)?;
    rig.fill(&other, data)?;
    drop(blas);
    send(data);
    Ok(())
}
