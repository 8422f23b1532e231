//! Racy programs are lucky by default, and wrong under `--provoke`.

use cudarc::{
    cublas::{CudaBlas, sys::cublasScopy_v2},
    driver::{result, sys::*},
};

use crate::harness::{BYTES, Gpu, N, ok, provoked, racy};

#[test]
fn the_host_reads_a_download_without_a_wait() {
    racy(|| {
        let gpu = Gpu::new();
        let (stream, array, pinned) = (gpu.stream(), gpu.array(1), gpu.pinned(0));
        unsafe { result::memcpy_dtoh_async(pinned, array, stream.cu_stream()) }.unwrap();
        pinned == [1; N]
    });
}

#[test]
fn the_host_refills_an_upload() {
    racy(|| {
        let gpu = Gpu::new();
        let (stream, array, pinned) = (gpu.stream(), gpu.array(0), gpu.pinned(1));
        unsafe { result::memcpy_htod_async(array, pinned, stream.cu_stream()) }.unwrap();
        pinned.fill(2);
        gpu.value(&stream, array) == 1
    });
}

#[test]
fn a_wait_for_the_context_runs_the_younger_of_two_streams_first() {
    racy(|| {
        let gpu = Gpu::new();
        let (first, second, a, b) = (gpu.stream(), gpu.stream(), gpu.array(0), gpu.array(0));
        gpu.add(&first, a, 1);
        gpu.copy(&second, b, a);
        gpu.context.synchronize().unwrap();
        gpu.value(&second, b) == 1
    });
}

#[test]
fn work_overtakes_what_it_races_with_although_the_host_waits_for_that_first() {
    racy(|| {
        let gpu = Gpu::new();
        let (first, second, a, b) = (gpu.stream(), gpu.stream(), gpu.array(0), gpu.array(0));
        ok(unsafe { cuMemsetD32Async(a, 1, N, first.cu_stream()) });
        gpu.copy(&second, b, a);
        first.synchronize().unwrap();
        gpu.value(&second, b) == 1
    });
}

#[test]
fn a_library_call_overtakes_too() {
    racy(|| {
        let gpu = Gpu::new();
        let (first, second, a, b) = (gpu.stream(), gpu.stream(), gpu.array(0), gpu.array(0));
        let blas = CudaBlas::new(second.clone()).unwrap();
        gpu.add(&first, a, 1);
        unsafe { cublasScopy_v2(*blas.handle(), N as i32, a as _, 1, b as _, 1) }.result().unwrap();
        first.synchronize().unwrap();
        gpu.value(&second, b) == 1
    });
}

#[test]
fn work_that_only_shares_an_input_or_is_ordered_stays_held_back() {
    racy(|| {
        let gpu = Gpu::new();
        let (first, second, a, b, pinned) = (gpu.stream(), gpu.stream(), gpu.array(0), gpu.array(0), gpu.pinned(0));
        gpu.add(&first, a, 1);
        second.join(&first).unwrap();
        gpu.copy(&first, b, a);
        gpu.copy(&second, pinned.as_mut_ptr() as u64, a);
        first.synchronize().unwrap();
        pinned == [1; N]
    });
}

#[test]
fn an_event_covers_nothing_after_it() {
    racy(|| {
        let gpu = Gpu::new();
        let (first, second, a) = (gpu.stream(), gpu.stream(), gpu.array(0));
        gpu.add(&first, a, 1);
        second.join(&first).unwrap();
        gpu.add(&first, a, 1);
        gpu.value(&second, a) == 2
    });
}

#[test]
fn the_legacy_stream_ignores_non_blocking_streams() {
    racy(|| {
        let gpu = Gpu::new();
        let (stream, array) = (gpu.stream(), gpu.array(0));
        gpu.add(&stream, array, 1);
        gpu.value(&gpu.context.default_stream(), array) == 1
    });
}

#[test]
fn one_query_is_no_wait() {
    racy(|| {
        let gpu = Gpu::new();
        let (stream, pinned) = (gpu.stream(), gpu.pinned(0));
        gpu.add(&stream, pinned.as_mut_ptr() as u64, 1);
        stream.record_event(None).unwrap().is_complete();
        pinned == [1; N]
    });
}

#[test]
fn another_stream_frees_a_block() {
    racy(|| unsafe {
        let gpu = Gpu::new();
        let (home, reader, target) = (gpu.stream(), gpu.stream(), gpu.array(0));
        let block = result::malloc_async(home.cu_stream(), BYTES).unwrap();
        ok(cuMemsetD32Async(block, 3, N, home.cu_stream()));
        reader.join(&home).unwrap();
        gpu.copy(&reader, target, block);
        ok(cuMemFreeAsync(block, home.cu_stream()));
        home.synchronize().unwrap();
        gpu.value(&reader, target) == 3
    });
}

#[test]
fn a_host_that_polls_memory_is_not_kept_waiting_for_ever() {
    provoked(|| {
        let gpu = Gpu::new();
        let (stream, flag) = (gpu.stream(), gpu.pinned(0).as_mut_ptr());
        gpu.add(&stream, flag as u64, 1);
        while unsafe { flag.read_volatile() } == 0 {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        assert_eq!(gpu.value(&stream, flag as u64), 1);
    });
}
