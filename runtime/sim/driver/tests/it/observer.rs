//! What the simulator tells the shim.

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    ptr::null_mut,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use cudarc::driver::{PushKernelArg, result, sys::*};
use inflight_protocol::observer::{ATTACH, Array, Attach, Bytes, FaultKind, KernelRun, Observer, PEEK_EVENT, SPOIL};

use crate::harness::{BYTES, Gpu, N, PTX, correct, is_provoked, threads};

#[derive(Debug, PartialEq)]
struct Run {
    tags: [u64; 2],
    reads: Vec<Bytes>,
    writes: Vec<Bytes>,
    /// The kind, and the source lines of the two accesses.
    faults: Vec<(FaultKind, [u32; 2])>,
}

static NEXT_TAG: AtomicU64 = AtomicU64::new(1);
static RUNS: Mutex<Vec<Run>> = Mutex::new(Vec::new());
static UNWRITTEN: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static REFUSED: Mutex<Vec<String>> = Mutex::new(Vec::new());
thread_local!(static WORKING: Cell<bool> = const { Cell::new(false) });

fn items<T>(array: &Array<T>) -> &[T] {
    unsafe { std::slice::from_raw_parts(array.start, array.len) }
}

fn observed() -> Gpu {
    extern "C" fn tag() -> u64 {
        NEXT_TAG.fetch_add(1, Relaxed)
    }
    unsafe extern "C" fn kernel_ran(run: *const KernelRun) {
        let run = unsafe { &*run };
        assert!(WORKING.get());
        let faults =
            items(&run.faults).iter().map(|fault| (fault.kind, [fault.access.line, fault.other.line])).collect();
        let (reads, writes) = (items(&run.reads).to_vec(), items(&run.writes).to_vec());
        RUNS.lock().unwrap().push(Run { tags: [run.tag, run.graph_tag], reads, writes, faults });
    }
    unsafe extern "C" fn unsupported(name: *const c_char, _: *const c_char) {
        REFUSED.lock().unwrap().push(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned());
    }
    extern "C" fn computes_with_unwritten(bytes: Bytes) {
        UNWRITTEN.lock().unwrap().push(bytes.start);
    }
    unsafe extern "C" fn not_run(name: *const c_char, _: *const c_char) {
        REFUSED.lock().unwrap().push(format!("{} did not run", unsafe { CStr::from_ptr(name) }.to_string_lossy()));
    }
    extern "C" fn device_work(running: bool) {
        assert_ne!(WORKING.replace(running), running);
    }
    /// Knows one fat binary, by its fifth byte.
    unsafe extern "C" fn ptx_of(image: *const u8, _: usize) -> *mut c_char {
        if unsafe { *image.add(4) } == 1 {
            unsafe { libc::strndup(PTX.as_ptr().cast(), PTX.len()) }
        } else {
            null_mut()
        }
    }
    let attach = unsafe { culib().get::<Attach>(ATTACH) }.unwrap();
    attach(&Observer { tag, kernel_ran, computes_with_unwritten, not_run, unsupported, device_work, ptx_of });
    Gpu::new()
}

fn runs(gpu: &Gpu) -> Vec<Run> {
    gpu.context.synchronize().unwrap();
    std::mem::take(&mut RUNS.lock().unwrap())
}

fn line_of(text: &str) -> u32 {
    include_str!("kernels.cu").lines().zip(1..).filter(|(line, _)| line.contains(text)).last().unwrap().1
}

#[test]
fn a_run_has_its_exact_bytes_and_the_tags_of_its_calls() {
    correct(|| {
        let gpu = observed();
        let (stream, a, b) = (gpu.stream(), gpu.array(0), gpu.array(0));
        gpu.copy(&stream, b, a);
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
        gpu.copy(&stream, b, a);
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        stream.end_capture(flags).unwrap().unwrap().launch().unwrap();
        let whole = |start| vec![Bytes { start, end: start + BYTES as u64 }];
        let run = |tags| Run { tags, reads: whole(a), writes: whole(b), faults: Vec::new() };
        assert_eq!(runs(&gpu), [run([1, 0]), run([2, 3])]);
    });
}

#[test]
fn faults_are_reported_and_the_program_goes_on() {
    correct(|| {
        let gpu = observed();
        let (stream, array) = (gpu.stream(), gpu.array(0));
        let racy = gpu.module.load_function("reverse_without_barrier").unwrap();
        unsafe { stream.launch_builder(&racy).arg(&array).launch(threads(N / 2)) }.unwrap();
        gpu.copy(&stream, array + 4, gpu.array(1));
        let faults: Vec<_> = runs(&gpu).into_iter().flat_map(|run| run.faults).collect();
        let race = (FaultKind::SharedRace, [line_of("tile[31 - threadIdx.x]"), line_of("tile[threadIdx.x] =")]);
        assert_eq!(faults, [race, (FaultKind::OutOfBounds, [line_of("to[thread_index()]"); 2])]);
    });
}

#[test]
fn what_is_not_simulated_fails_and_is_listed() {
    correct(|| unsafe {
        let gpu = observed();
        assert_eq!(cuMemAddressFree(0, 0), CUresult::CUDA_ERROR_NOT_SUPPORTED);
        let cubin = [b"\x7fELF".as_slice(), &[0; 60]].concat();
        assert_eq!(cuModuleLoadData(&mut null_mut(), cubin.as_ptr().cast()), CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU);
        let status = cudarc::cublas::sys::cublasDrotm_v2(null_mut(), 0, &mut 0.0, 1, &mut 0.0, 1, &0.0);
        assert_eq!(status, cudarc::cublas::sys::cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED);

        let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry odd() {\n frobnicate.b32;\n ret;\n}";
        let odd = gpu.context.load_module(ptx.into()).unwrap().load_function("odd").unwrap();
        gpu.context.default_stream().launch_builder(&odd).launch(threads(1)).unwrap();
        assert_eq!(cuCtxSynchronize(), CUresult::CUDA_SUCCESS);
        assert_eq!(*REFUSED.lock().unwrap(), ["cuMemAddressFree", "cuModuleLoad", "cublasDrotm_v2", "odd did not run"]);
    });
}

#[test]
fn the_shim_unpacks_binary_images() {
    correct(|| {
        let fat_binary = cudarc::nvrtc::Ptx::from_binary(b"\x50\xed\x55\xba\x01\0".to_vec());
        observed().context.load_module(fat_binary).unwrap().load_function("add").unwrap();
    });
}

#[test]
fn peeking_at_an_event_runs_nothing() {
    correct(|| {
        let gpu = observed();
        let stream = gpu.stream();
        gpu.add(&stream, gpu.array(0), 1);
        let event = stream.record_event(None).unwrap();
        let peek = unsafe { culib().get::<extern "C" fn(CUevent) -> CUresult>(PEEK_EVENT) }.unwrap();
        assert!((0..100).all(|_| (peek(event.cu_event()) == CUresult::CUDA_ERROR_NOT_READY) == is_provoked()));
    });
}

#[test]
fn a_block_that_the_shim_holds_back_is_spoiled_only_when_provoked() {
    correct(|| {
        let gpu = observed();
        let (stream, array) = (gpu.stream(), gpu.array(1));
        let spoil = unsafe { culib().get::<extern "C" fn(u64, CUstream) -> CUresult>(SPOIL) }.unwrap();
        assert_eq!(spoil(array, stream.cu_stream()), CUresult::CUDA_SUCCESS);
        assert_eq!(gpu.value(&stream, array), if is_provoked() { -1 } else { 1 });
    });
}

#[test]
fn memory_stays_unwritten_through_copies_whatever_its_size() {
    correct(|| unsafe {
        let gpu = observed();
        let stream = gpu.stream();
        let blas = cudarc::cublas::CudaBlas::new(stream.clone()).unwrap();
        for len in [BYTES, 1 << 30] {
            let (fresh, copy) = (result::malloc_sync(len).unwrap() + (len - BYTES) as u64, gpu.array(0));
            result::memcpy_dtod_async(copy, fresh, BYTES, stream.cu_stream()).unwrap();
            assert_eq!(gpu.value(&stream, copy), if is_provoked() { -1 } else { 0 });
            gpu.copy(&stream, fresh, copy);
            assert!(runs(&gpu)[0].faults.is_empty());
            gpu.add(&stream, fresh, 1);
            assert!(matches!(runs(&gpu)[0].faults[..], [(FaultKind::Unwritten, _)]));
            for array in [fresh, copy] {
                cudarc::cublas::sys::cublasSscal_v2(*blas.handle(), N as i32, &2.0, array as *mut f32, 1)
                    .result()
                    .unwrap();
            }
            stream.synchronize().unwrap();
            assert_eq!(std::mem::take(&mut *UNWRITTEN.lock().unwrap()), [copy]);
        }
    });
}
