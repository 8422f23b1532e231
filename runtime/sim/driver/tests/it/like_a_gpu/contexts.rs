//! Start-up, contexts and entry points.

use std::{ffi::CStr, mem::transmute, ptr::null_mut};

use cudarc::driver::{CudaContext, result, sys::*};

use crate::harness::{Gpu, assert_codes, correct, get, ok};

#[test]
fn calls_need_initialization_and_a_context() {
    correct(|| {
        assert_codes! {
            cuDeviceGetCount(&mut 0) => 3,
            cuInit(1) => 1,
            cuInit(0) => 0,
            cuDeviceGet(&mut 0, 1000) => 101,
            cuMemAlloc_v2(&mut 0, 16) => 201,
            cuStreamCreate(&mut null_mut(), 0) => 201,
            cuCtxSynchronize() => 201,
            cuCtxPopCurrent_v2(&mut null_mut()) => 201,
        }
    });
}

#[test]
fn contexts_form_a_stack_on_each_thread() {
    correct(|| unsafe {
        let primary = CudaContext::new(0).unwrap();
        let own = get(|context| cuCtxCreate_v4(context, null_mut(), 0, 0));
        assert_eq!(get(|context| cuCtxGetCurrent(context)), own);
        std::thread::spawn(|| assert!(get(|context| cuCtxGetCurrent(context)).is_null())).join().unwrap();
        ok(cuCtxDestroy_v2(own));
        assert_eq!(get(|context| cuCtxGetCurrent(context)), primary.cu_ctx());
    });
}

#[test]
fn the_last_release_of_a_primary_context_frees_its_memory() {
    correct(|| unsafe {
        let (first, second) = (CudaContext::new(0).unwrap(), CudaContext::new(0).unwrap());
        let address = result::malloc_sync(64).unwrap();
        drop(first);
        ok(cuMemsetD8_v2(address, 0, 64));
        drop(second);
        let _again = CudaContext::new(0).unwrap();
        assert_eq!(cuMemFree_v2(address), CUresult::CUDA_ERROR_INVALID_VALUE);
    });
}

#[test]
fn entry_points_are_found_by_base_name() {
    correct(|| unsafe {
        let _gpu = Gpu::new();
        let find = |name: &CStr| get(|found| cuGetProcAddress_v2(name.as_ptr(), found, 12_000, 0, null_mut()));
        let allocate: extern "C" fn(*mut u64, usize) -> CUresult = transmute(find(c"cuMemAlloc"));
        ok(cuMemFree_v2(get(|address| allocate(address, 64))));
        assert_eq!(find(c"cuMemAlloc"), *culib().get(c"cuMemAlloc_v2").unwrap());
        assert!(find(c"cuNoSuchFunction").is_null());
        let name = get(|name| cuGetErrorName(CUresult::CUDA_ERROR_NOT_READY, name));
        assert_eq!(CStr::from_ptr(name), c"CUDA_ERROR_NOT_READY");
    });
}
