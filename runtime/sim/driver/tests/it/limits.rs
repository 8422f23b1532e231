//! Where a GPU's behaviour is undefined or depends on the machine.

use std::ptr::null_mut;

use cudarc::{
    cublas::{
        CudaBlas,
        sys::{cublasDgemmGroupedBatched, cublasDscal_v2, cublasOperation_t::CUBLAS_OP_N},
    },
    driver::{CudaContext, result, sys::*},
};

use crate::harness::{BYTES, Gpu, N, assert_codes, correct};

#[test]
fn each_device_has_its_own_context_and_copies_cross_them() {
    correct(|| {
        let contexts: Vec<_> =
            (0..CudaContext::device_count().unwrap()).map(|at| CudaContext::new(at as usize).unwrap()).collect();
        assert_ne!(contexts[0].uuid().unwrap().bytes, contexts[1].uuid().unwrap().bytes);
        let mut data = contexts[0].default_stream().clone_htod(&[1, 2, 3]).unwrap();
        for context in &contexts[1..] {
            let stream = context.new_stream().unwrap();
            let next = stream.clone_dtod(&data).unwrap();
            stream.synchronize().unwrap();
            data = next;
        }
        assert_eq!(Vec::try_from(data).unwrap(), [1, 2, 3]);
    });
}

#[test]
fn a_copy_between_default_streams_is_ordered_with_both() {
    correct(|| {
        let [first, second] = [0, 1].map(|device| CudaContext::new(device).unwrap().default_stream());
        let copy = second.clone_dtod(&first.clone_htod(&[1, 2, 3]).unwrap()).unwrap();
        assert_eq!(second.clone_dtoh(&copy).unwrap(), [1, 2, 3]);
    });
}

#[test]
fn a_grouped_product_reads_pageable_pointers_during_the_call() {
    correct(|| unsafe {
        let stream = Gpu::new().stream();
        let (blas, data) =
            (CudaBlas::new(stream.clone()).unwrap(), stream.clone_htod(&[2.0, 3.0, 0.0, 0.0, 0.0]).unwrap().leak());
        let mut pointers = [[0, 1, 1], [0, 0, 1], [2, 3, 4]].map(|entries| entries.map(|entry| data + 8 * entry));
        let [a, b, c] = pointers.each_ref().map(|array| array.as_ptr());
        let (n, ones, sizes, alphas, betas) = ([CUBLAS_OP_N; 2], [1; 2], [1, 2], [1.0, 10.0], [0.0; 2]);
        let (n, one, alpha, beta) = (n.as_ptr(), ones.as_ptr(), alphas.as_ptr(), betas.as_ptr());
        let (handle, a, b, c) = (*blas.handle(), a.cast(), b.cast(), c.cast());
        cublasDgemmGroupedBatched(handle, n, n, one, one, one, alpha, a, one, b, one, beta, c, one, 2, sizes.as_ptr())
            .result()
            .unwrap();
        pointers.fill([0; 3]);
        assert_eq!(Vec::<f64>::try_from(stream.upgrade_device_ptr(data, 5)).unwrap()[2..], [4.0, 60.0, 90.0]);
    });
}

#[test]
fn stale_and_mistyped_handles_are_errors() {
    correct(|| {
        let gpu = Gpu::new();
        let (stale, event) = (gpu.stream().cu_stream(), gpu.context.new_event(None).unwrap());
        assert_codes! {
            cuStreamSynchronize(stale) => 400,
            cuStreamSynchronize(event.cu_event().cast()) => 400,
            cuEventRecord(stale.cast(), null_mut()) => 400,
            cuModuleUnload(stale.cast()) => 400,
            cuStreamCreate(null_mut(), 0) => 1,
        }
    });
}

#[test]
fn a_library_call_out_of_bounds_fails_its_context_at_the_next_wait() {
    correct(|| {
        let gpu = Gpu::new();
        let (blas, array) = (CudaBlas::new(gpu.stream()).unwrap(), gpu.array(0));
        assert_codes! {
            cublasDscal_v2(*blas.handle(), i32::MAX, &2.0, array as *mut f64, i32::MAX) => 0,
            cuMemsetD8Async(array, 0, 1, null_mut()) => 0,
            cuCtxSynchronize() => 700,
        }
    });
}

#[test]
fn a_sparse_matrix_with_a_wild_index_is_named_and_fails_its_context() {
    use cudarc::cusparse::sys::{cudaDataType_t::CUDA_R_32F as REAL, *};
    let outputs = correct(|| {
        let gpu = Gpu::new();
        let [wild, zeros, result] = [7, 0, 0].map(|value| gpu.array(value) as *mut _);
        let (mut handle, mut a, mut x, mut y) = (null_mut(), null_mut(), null_mut(), null_mut());
        let (narrow, base) = (cusparseIndexType_t::CUSPARSE_INDEX_32I, cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO);
        let (plain, one) = (cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE, std::ptr::from_ref(&1.0_f32).cast());
        let method = cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT;
        assert_codes! {
            cusparseCreate(&mut handle) => 0,
            cusparseCreateCoo(&mut a, 4, 4, 2, zeros, wild, zeros, narrow, base, REAL) => 0,
            cusparseCreateDnVec(&mut x, 4, zeros, REAL) => 0,
            cusparseCreateDnVec(&mut y, 4, result, REAL) => 0,
            cusparseSparseToDense(handle, a, null_mut(), std::mem::zeroed(), null_mut()) => 10,
            cusparseSpMV(handle, plain, one, a, x, one, y, REAL, method, null_mut()) => 0,
            cuCtxSynchronize() => 700,
        }
    });
    for output in outputs {
        assert!(output.contains("cusparseSparseToDense: this routine is not") && output.contains("indices hold 7"));
    }
}

#[test]
fn memory_does_not_grow_with_launches() {
    const STEPS: i32 = 3500;

    fn heap_bytes() -> i64 {
        let heap = unsafe { libc::mallinfo2() };
        (heap.uordblks + heap.hblkhd) as i64
    }

    correct(|| {
        let gpu = Gpu::new();
        let (first, second, array) = (gpu.stream(), gpu.stream(), gpu.array(0));
        // A round is enough to fill the queue and the quarantine. Nothing in it waits.
        let round = |steps| {
            let mut peak = 0;
            for step in 0..steps {
                let scratch = unsafe { result::malloc_async(first.cu_stream(), BYTES) }.unwrap();
                unsafe { result::memcpy_htod_async(scratch, &[1; N], first.cu_stream()) }.unwrap();
                unsafe { result::free_async(scratch, first.cu_stream()) }.unwrap();
                second.join(&first).unwrap();
                gpu.add(&second, array, 1);
                if step % 100 == 0 {
                    peak = peak.max(heap_bytes());
                }
            }
            gpu.context.synchronize().unwrap();
            (peak, heap_bytes())
        };
        let ((short_peak, short_rest), (long_peak, long_rest)) = (round(STEPS), round(2 * STEPS));
        assert!(long_peak < short_peak * 5 / 4, "the peak went from {short_peak} to {long_peak} bytes");
        assert!(long_rest - short_rest < 100_000, "the rest went from {short_rest} to {long_rest} bytes");
        assert_eq!(gpu.value(&second, array), 3 * STEPS);
    });
}
