//! The order of streams, events and host functions.

use std::{ffi::c_void, ptr::null_mut, sync::mpsc};

use cudarc::driver::sys::*;

use crate::harness::{BYTES, Gpu, N, assert_codes, correct, get, ok, untyped};

#[test]
fn events_order_two_streams() {
    correct(|| {
        let gpu = Gpu::new();
        let (first, second, a, b) = (gpu.stream(), gpu.stream(), gpu.array(0), gpu.array(0));
        for step in 1..=5 {
            gpu.add(&first, a, step);
            second.join(&first).unwrap();
            gpu.copy(&second, b, a);
            first.join(&second).unwrap();
        }
        gpu.add(&first, a, 100);
        assert_eq!((gpu.value(&first, a), gpu.value(&second, b)), (115, 15));
    });
}

#[test]
fn the_legacy_stream_orders_blocking_and_per_thread_streams() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (a, b, c) = (gpu.array(0), gpu.array(0), gpu.array(0));
        let (blocking, own) = (get(|stream| cuStreamCreate(stream, 0)), gpu.context.per_thread_stream());
        ok(cuMemsetD32Async(a, 5, N, blocking));
        ok(cuMemcpyDtoD_v2(b, a, BYTES));
        gpu.copy(&own, c, b);
        assert_eq!(gpu.value(&own, c), 5);
    });
}

#[test]
fn work_outlives_its_stream() {
    correct(|| {
        let gpu = Gpu::new();
        let array = gpu.array(1);
        gpu.add(&gpu.stream(), array, 1);
        gpu.context.synchronize().unwrap();
        assert_eq!(gpu.value(&gpu.context.default_stream(), array), 2);
    });
}

#[test]
fn an_event_of_a_context_covers_all_its_streams() {
    correct(|| {
        let gpu = Gpu::new();
        let (stream, event, pinned) = (gpu.stream(), gpu.context.new_event(None).unwrap(), gpu.pinned(1));
        gpu.add(&stream, pinned.as_mut_ptr() as u64, 1);
        ok(unsafe { cuCtxRecordEvent(gpu.context.cu_ctx(), event.cu_event()) });
        event.synchronize().unwrap();
        assert_eq!(pinned, [2; N]);
    });
}

#[test]
fn polling_ends() {
    correct(|| {
        let gpu = Gpu::new();
        let (stream, pinned) = (gpu.stream(), gpu.pinned(0));
        gpu.add(&stream, pinned.as_mut_ptr() as u64, 1);
        let event = stream.record_event(None).unwrap();
        while !event.is_complete() {}
        assert_eq!(pinned, [1; N]);
        gpu.add(&stream, pinned.as_mut_ptr() as u64, 1);
        while unsafe { cuStreamQuery(stream.cu_stream()) } == CUresult::CUDA_ERROR_NOT_READY {}
        assert_eq!(pinned, [2; N]);
    });
}

#[test]
fn a_host_function_runs_without_a_wait_and_holds_its_stream() {
    struct Meeting(mpsc::Sender<i32>, mpsc::Receiver<i32>, *mut i32);

    unsafe extern "C" fn meet(meeting: *mut c_void) {
        let Meeting(tell, hear, values) = unsafe { &*meeting.cast() };
        tell.send(unsafe { **values }).unwrap();
        unsafe { std::slice::from_raw_parts_mut(*values, N) }.fill(hear.recv().unwrap());
    }

    correct(|| {
        let gpu = Gpu::new();
        let (stream, pinned) = (gpu.stream(), gpu.pinned(0).as_mut_ptr());
        let ((tell, told), (answer, hear)) = (mpsc::channel(), mpsc::channel());
        let mut meeting = Meeting(tell, hear, pinned);
        gpu.add(&stream, pinned as u64, 1);
        ok(unsafe { cuLaunchHostFunc(stream.cu_stream(), Some(meet), untyped(&mut meeting)) });
        gpu.add(&stream, pinned as u64, 1);
        answer.send(10 * told.recv().unwrap()).unwrap();
        assert_eq!(gpu.value(&stream, pinned as u64), 11);
    });
}

#[test]
fn a_stream_waits_for_a_value_from_another() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (first, second, flag, a, b) = (gpu.stream(), gpu.stream(), gpu.array(0), gpu.array(0), gpu.array(0));
        ok(cuMemsetD32Async(a, 4, N, first.cu_stream()));
        ok(cuStreamWriteValue32_v2(first.cu_stream(), flag, 1, 0));
        ok(cuStreamWaitValue32_v2(second.cu_stream(), flag, 1, 0));
        let mut batch: [CUstreamBatchMemOpParams; 2] = std::mem::zeroed();
        let kinds = [
            CUstreamBatchMemOpType::CU_STREAM_MEM_OP_WRITE_VALUE_32,
            CUstreamBatchMemOpType::CU_STREAM_MEM_OP_WAIT_VALUE_32,
        ];
        for (operation, kind) in batch.iter_mut().zip(kinds) {
            (operation.waitValue.operation, operation.waitValue.address) = (kind, flag);
            operation.waitValue.__bindgen_anon_1.value = 2;
        }
        ok(cuStreamBatchMemOp_v2(second.cu_stream(), 2, batch.as_mut_ptr(), 0));
        gpu.copy(&second, b, a);
        assert_eq!(gpu.value(&second, b), 4);
    });
}

#[test]
fn events_measure_time_only_when_made_and_recorded_for_it() {
    correct(|| {
        let gpu = Gpu::new();
        let [start, end, never, untimed] =
            [0, 0, 0, 2].map(|flags| get(|event| unsafe { cuEventCreate(event, flags) }));
        let mut time = 0.0;
        ok(unsafe { cuEventRecord(start, null_mut()) });
        gpu.add(&gpu.context.default_stream(), gpu.array(0), 1);
        assert_codes! {
            cuEventRecord(end, null_mut()) => 0,
            cuEventRecord(untimed, null_mut()) => 0,
            cuCtxSynchronize() => 0,
            cuEventQuery(never) => 0,
            cuStreamWaitEvent(null_mut(), never, 0) => 0,
            cuEventElapsedTime_v2(&mut time, start, never) => 400,
            cuEventElapsedTime_v2(&mut time, start, untimed) => 400,
            cuEventElapsedTime_v2(&mut time, start, end) => 0,
        }
        assert!(time > 0.0);
    });
}
