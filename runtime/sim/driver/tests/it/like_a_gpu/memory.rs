//! Allocations, copies and memsets.

use std::ptr::null_mut;

use cudarc::driver::{
    result,
    sys::{CUmemorytype::*, CUpointer_attribute::*, *},
};

use crate::harness::{BYTES, Gpu, N, assert_codes, correct, get, ok, untyped};

#[test]
fn a_pageable_upload_has_read_its_source_on_return() {
    correct(|| {
        let gpu = Gpu::new();
        let (stream, array, mut source) = (gpu.stream(), gpu.array(0), vec![1; N]);
        unsafe { result::memcpy_htod_async(array, &source, stream.cu_stream()) }.unwrap();
        source.fill(2);
        assert_eq!(gpu.value(&stream, array), 1);
    });
}

#[test]
fn a_pageable_download_is_complete_on_return() {
    correct(|| {
        let gpu = Gpu::new();
        let (stream, array, mut target) = (gpu.stream(), gpu.array(1), vec![0; N]);
        gpu.add(&stream, array, 1);
        unsafe { result::memcpy_dtoh_async(&mut target, array, stream.cu_stream()) }.unwrap();
        assert_eq!(target, [2; N]);
    });
}

#[test]
fn kernels_reach_pinned_registered_and_managed_memory() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (stream, pinned, mut own) = (gpu.stream(), gpu.pinned(1), vec![0; N]);
        ok(cuMemHostRegister_v2(own.as_mut_ptr().cast(), BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
        let registered = get(|address| cuMemHostGetDevicePointer_v2(address, own.as_mut_ptr().cast(), 0));
        let managed = get(|address| cuMemAllocManaged(address, BYTES, 1));
        gpu.copy(&stream, managed, pinned.as_ptr() as u64);
        gpu.add(&stream, managed, 1);
        gpu.copy(&stream, registered, managed);
        stream.synchronize().unwrap();
        assert_eq!((*(managed as *const i32), own[N - 1]), (2, 2));
        ok(cuMemHostUnregister(own.as_mut_ptr().cast()));
    });
}

#[test]
fn pitched_copies_and_memsets_leave_the_gaps_alone() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (array, mut host) = (gpu.array(0), [-1; 12]);
        ok(cuMemsetD2D32_v2(array + 4, 32, 7, 2, 3));
        ok(cuMemcpy2D_v2(&CUDA_MEMCPY2D {
            srcXInBytes: 4,
            srcY: 1,
            srcMemoryType: CU_MEMORYTYPE_DEVICE,
            srcHost: null_mut(),
            srcDevice: array,
            srcArray: null_mut(),
            srcPitch: 32,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CU_MEMORYTYPE_HOST,
            dstHost: untyped(&mut host),
            dstDevice: 0,
            dstArray: null_mut(),
            dstPitch: 16,
            WidthInBytes: 12,
            Height: 3,
        }));
        assert_eq!(host, [7, 7, 0, -1, 7, 7, 0, -1, 0, 0, 0, -1]);
    });
}

#[test]
fn a_free_does_not_overtake_earlier_work() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (stream, target, plain) = (gpu.stream(), gpu.array(0), gpu.array(3));
        let pooled = result::malloc_async(stream.cu_stream(), BYTES).unwrap();
        gpu.copy(&stream, pooled, plain);
        gpu.copy(&stream, target, pooled);
        ok(cuMemFreeAsync(pooled, stream.cu_stream()));
        ok(cuMemFree_v2(plain));
        gpu.array(9);
        assert_eq!(gpu.value(&stream, target), 3);
    });
}

#[test]
fn pointers_tell_their_kind() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (device, pinned) = (gpu.array(0), gpu.pinned(0).as_ptr() as u64);
        let managed = get(|address| cuMemAllocManaged(address, BYTES, 1));
        let ask = |attribute, address| get::<u64>(|value| cuPointerGetAttribute(value.cast(), attribute, address));
        assert_eq!([device + 8, pinned, managed].map(|at| ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, at)), [2, 1, 2]);
        assert_eq!([device, pinned, managed].map(|at| ask(CU_POINTER_ATTRIBUTE_IS_MANAGED, at)), [0, 0, 1]);
        assert_eq!(ask(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, device + 8), device);
        assert_eq!(ask(CU_POINTER_ATTRIBUTE_RANGE_SIZE, device + 8), BYTES as u64);
    });
}

#[test]
fn a_pool_counts_what_is_in_use() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (stream, pool) = (gpu.stream(), get(|pool| cuDeviceGetDefaultMemPool(pool, 0)));
        let used = || {
            stream.synchronize().unwrap();
            get::<u64>(|value| {
                cuMemPoolGetAttribute(pool, CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT, value.cast())
            })
        };
        let block = stream.alloc_zeros::<u8>(1 << 20).unwrap();
        assert_eq!(used(), 1 << 20);
        drop(block);
        assert_eq!(used(), 0);
    });
}

#[test]
fn bad_ranges_and_pointers_are_errors() {
    correct(|| {
        let gpu = Gpu::new();
        let (array, pinned, mut host) = (gpu.array(0), gpu.pinned(0), vec![0_u8; 8 << 20]);
        let (host, len) = (host.as_mut_ptr().cast(), host.len());
        assert_codes! {
            cuMemAlloc_v2(&mut 0, 0) => 1,
            cuMemAlloc_v2(&mut 0, 1 << 50) => 2,
            cuMemAllocAsync(&mut 0, 0, null_mut()) => 0,
            cuMemAllocAsync(&mut 0, 1 << 50, null_mut()) => 2,
            cuMemAllocManaged(&mut 0, 0, 1) => 1,
            cuMemHostAlloc(&mut null_mut(), 0, 0) => 0,
            cuMemcpyHtoD_v2(array, host, len) => 1,
            cuMemcpyHtoD_v2(array, host, BYTES + 4) => 1,
            cuMemcpyDtoHAsync_v2(host, array, len, null_mut()) => 1,
            cuMemcpyDtoD_v2(array, 0, 4) => 1,
            cuMemcpyDtoD_v2(0, 0, 0) => 0,
            cuMemsetD8_v2(array, 0, len) => 1,
            cuMemsetD8Async(0, 0, 0, null_mut()) => 0,
            cuMemsetD32_v2(array + 1, 0, 1) => 1,
            cuPointerGetAttribute(untyped(&mut 0_u64), CU_POINTER_ATTRIBUTE_MEMORY_TYPE, host as u64) => 1,
            cuMemHostUnregister(host) => 713,
            cuMemHostRegister_v2(host, 4096, 0) => 0,
            cuMemHostRegister_v2(host, 4096, 0) => 712,
            cuMemHostUnregister(host) => 0,
            cuMemFree_v2(array + 4) => 1,
            cuMemFree_v2(pinned.as_ptr() as u64) => 1,
            cuMemFree_v2(0) => 0,
            cuMemFree_v2(array) => 0,
            cuMemFree_v2(array) => 1,
            cuCtxSynchronize() => 0,
        }
    });
}
