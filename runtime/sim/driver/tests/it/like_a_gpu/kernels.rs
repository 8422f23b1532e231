//! Modules, libraries and launches.

use std::{ffi::CString, ptr::null_mut};

use cudarc::driver::{
    LaunchConfig, PushKernelArg,
    sys::{CUfunction_attribute::*, *},
};

use crate::harness::{BYTES, Gpu, N, PTX, assert_codes, correct, get, ok, threads, untyped};

pub fn raw_function(name: &std::ffi::CStr) -> CUfunction {
    let ptx = CString::new(PTX.as_str()).unwrap();
    let module = get(|module| unsafe { cuModuleLoadData(module, ptx.as_ptr().cast()) });
    get(|function| unsafe { cuModuleGetFunction(function, module, name.as_ptr()) })
}

#[test]
fn a_module_has_variables() {
    correct(|| {
        let gpu = Gpu::new();
        let (stream, count) = (gpu.stream(), gpu.module.load_function("count").unwrap());
        stream.memcpy_htod(&2_i32.to_le_bytes(), &mut gpu.module.get_global("factor", &stream).unwrap()).unwrap();
        unsafe { stream.launch_builder(&count).launch(threads(10)) }.unwrap();
        let counter = stream.clone_dtoh(&gpu.module.get_global("counter", &stream).unwrap()).unwrap();
        assert_eq!(counter, 60_i32.to_le_bytes());
    });
}

#[test]
fn dynamic_shared_memory_beyond_the_default_must_be_asked_for() {
    correct(|| {
        let gpu = Gpu::new();
        let (stream, reverse) = (gpu.stream(), gpu.module.load_function("reverse").unwrap());
        let mut data = stream.clone_htod(&[1, 2, 3]).unwrap();
        let large = LaunchConfig { shared_mem_bytes: 100 << 10, ..threads(3) };
        let mut launch = || unsafe { stream.launch_builder(&reverse).arg(&mut data).launch(large) }.map(drop);
        assert_eq!(launch().unwrap_err().0, CUresult::CUDA_ERROR_INVALID_VALUE);
        reverse.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100 << 10).unwrap();
        launch().unwrap();
        assert_eq!(stream.clone_dtoh(&data).unwrap(), [3, 2, 1]);
    });
}

#[test]
fn occupancy_follows_from_threads_and_shared_memory() {
    correct(|| {
        let add = Gpu::new().module.load_function("add").unwrap();
        let blocks = |threads, bytes| add.occupancy_max_active_blocks_per_multiprocessor(threads, bytes, None).unwrap();
        assert_eq!([blocks(32, 0), blocks(256, 0), blocks(1000, 0), blocks(32, 40 << 10)], [32, 8, 2, 5]);
        extern "C" fn none(_: i32) -> usize {
            0
        }
        assert_eq!(add.occupancy_max_potential_block_size(none, 0, 0, None).unwrap().1, 1024);
    });
}

#[test]
fn arguments_may_come_packed_and_kernels_from_a_library() {
    #[repr(C)]
    struct Arguments(u64, i32, i32);

    correct(|| unsafe {
        let gpu = Gpu::new();
        let (array, ptx) = (gpu.array(1), CString::new(PTX.as_str()).unwrap());
        let library =
            get(|to| cuLibraryLoadData(to, ptx.as_ptr().cast(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0));
        let kernel = get(|kernel| cuLibraryGetKernel(kernel, library, c"add".as_ptr()));
        let (mut arguments, mut size) = (Arguments(array, 6, N as i32), size_of::<Arguments>());
        let mut extra = [1 as _, untyped(&mut arguments), 2 as _, untyped(&mut size), null_mut()];
        ok(cuLaunchKernel(kernel.cast(), 1, 1, 1, N as u32, 1, 1, 0, null_mut(), null_mut(), extra.as_mut_ptr()));
        ok(cuLibraryUnload(library));
        assert_eq!(gpu.value(&gpu.context.default_stream(), array), 7);
    });
}

#[test]
fn a_kernel_may_wait_for_the_host() {
    correct(|| {
        let gpu = Gpu::new();
        let (stream, flag) = (gpu.stream(), gpu.pinned(0).as_mut_ptr());
        let function = gpu.module.load_function("await_flag").unwrap();
        unsafe { stream.launch_builder(&function).arg(&(flag as u64)).launch(threads(1)) }.unwrap();
        unsafe { flag.write_volatile(5) };
        stream.synchronize().unwrap();
        assert_eq!(unsafe { flag.add(1).read_volatile() }, 5);
    });
}

#[test]
fn a_kernel_prints() {
    let outputs = correct(|| {
        let gpu = Gpu::new();
        let (stream, greet) = (gpu.stream(), gpu.module.load_function("greet").unwrap());
        unsafe { stream.launch_builder(&greet).arg(&42).launch(threads(1)) }.unwrap();
        stream.synchronize().unwrap();
    });
    assert!(outputs.iter().all(|output| output.contains("hello from 42\n")), "{outputs:?}");
}

#[test]
fn a_trap_spoils_the_context() {
    correct(|| {
        let _gpu = Gpu::new();
        assert_codes! {
            cuLaunchKernel(raw_function(c"fail"), 1, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut()) => 0,
            cuStreamSynchronize(null_mut()) => 719,
            cuMemAlloc_v2(&mut 0, BYTES) => 719,
        }
    });
}

#[test]
fn bad_modules_and_launches_are_errors() {
    correct(|| {
        let _gpu = Gpu::new();
        let (count, none) = (raw_function(c"count"), null_mut());
        let module = get(|module| unsafe { cuFuncGetModule(module, count) });
        assert_codes! {
            cuModuleLoadData(&mut null_mut(), c"no code at all".as_ptr().cast()) => 200,
            cuModuleLoadData(&mut null_mut(), c".version 8.0\n.target sm_70\n.entry {".as_ptr().cast()) => 218,
            cuModuleLoad(&mut null_mut(), c"/no/such/file.ptx".as_ptr()) => 301,
            cuModuleGetFunction(&mut null_mut(), module, c"missing".as_ptr()) => 500,
            cuModuleGetGlobal_v2(&mut 0, &mut 0, module, c"missing".as_ptr()) => 500,
            cuLaunchKernel(count, 0, 1, 1, 1, 1, 1, 0, null_mut(), none, none) => 1,
            cuLaunchKernel(count, 1, 1 << 16, 1, 1, 1, 1, 0, null_mut(), none, none) => 1,
            cuLaunchKernel(count, 1, 1, 1, 64, 32, 1, 0, null_mut(), none, none) => 1,
            cuLaunchKernel(raw_function(c"add"), 1, 1, 1, 1, 1, 1, 0, null_mut(), none, none) => 1,
            cuLaunchKernel(null_mut(), 1, 1, 1, 1, 1, 1, 0, null_mut(), none, none) => 400,
            cuLaunchCooperativeKernel(count, 1 << 20, 1, 1, 32, 1, 1, 0, null_mut(), none) => 720,
            cuCtxSynchronize() => 0,
        }
    });
}
