//! Capture, and graphs that are built or changed by hand.

use std::ptr::{null, null_mut};

use cudarc::driver::{
    CudaStream, result,
    sys::{CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as RELAXED, *},
};

use crate::harness::{BYTES, Gpu, N, assert_codes, correct, get, ok, untyped};

fn capture(stream: &CudaStream, body: impl FnOnce()) -> CUgraph {
    stream.begin_capture(RELAXED).unwrap();
    body();
    get(|graph| unsafe { cuStreamEndCapture(stream.cu_stream(), graph) })
}

fn instantiate(graph: CUgraph) -> CUgraphExec {
    get(|executable| unsafe { cuGraphInstantiateWithFlags(executable, graph, 0) })
}

fn launch(executable: CUgraphExec, stream: &CudaStream) {
    ok(unsafe { cuGraphLaunch(executable, stream.cu_stream()) });
}

#[test]
fn captured_work_runs_at_each_launch_and_not_before() {
    correct(|| {
        let gpu = Gpu::new();
        let (main, side, a, b) = (gpu.stream(), gpu.stream(), gpu.array(0), gpu.array(0));
        let graph = capture(&main, || {
            gpu.add(&main, a, 1);
            side.join(&main).unwrap();
            gpu.copy(&side, b, a);
            main.join(&side).unwrap();
            gpu.add(&main, a, 10);
        });
        assert_eq!(gpu.value(&main, a), 0);
        let executable = instantiate(graph);
        // Launches of one executable follow each other, whatever their streams.
        launch(executable, &main);
        launch(executable, &side);
        assert_eq!((gpu.value(&side, a), gpu.value(&side, b)), (22, 12));
    });
}

#[test]
fn a_graph_allocates_and_frees() {
    correct(|| {
        let gpu = Gpu::new();
        let (stream, array) = (gpu.stream(), gpu.array(0));
        let executable = instantiate(capture(&stream, || {
            let scratch = unsafe { result::malloc_async(stream.cu_stream(), BYTES) }.unwrap();
            gpu.copy(&stream, scratch, array);
            gpu.add(&stream, scratch, 2);
            gpu.copy(&stream, array, scratch);
            ok(unsafe { cuMemFreeAsync(scratch, stream.cu_stream()) });
        }));
        (0..3).for_each(|_| launch(executable, &stream));
        assert_eq!(gpu.value(&stream, array), 6);
    });
}

#[test]
fn an_update_changes_later_launches_only() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (stream, array) = (gpu.stream(), gpu.array(0));
        let graph = capture(&stream, || gpu.add(&stream, array, 1));
        let (executable, node) = (instantiate(graph), get(|node| cuGraphGetNodes(graph, node, &mut 1)));
        launch(executable, &stream);

        let (old, mut amount) = (get(|kernel| cuGraphKernelNodeGetParams_v2(node, kernel)), 10);
        let mut arguments = [*old.kernelParams, untyped(&mut amount), *old.kernelParams.add(2)];
        let new = CUDA_KERNEL_NODE_PARAMS { kernelParams: arguments.as_mut_ptr(), ..old };
        ok(cuGraphExecKernelNodeSetParams_v2(executable, node, &new));
        launch(executable, &stream);

        get(|info| cuGraphExecUpdate_v2(executable, capture(&stream, || gpu.add(&stream, array, 100)), info));
        launch(executable, &stream);
        ok(cuGraphNodeSetEnabled(executable, node, 0));
        launch(executable, &stream);
        assert_eq!(gpu.value(&stream, array), 111);
    });
}

#[test]
fn nodes_follow_their_dependencies_and_not_their_age() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (stream, array, graph) = (gpu.stream(), gpu.array(0), get(|graph| cuGraphCreate(graph, 0)));
        let spare = get(|node| cuGraphAddEmptyNode(node, graph, null(), 0));
        let child = capture(&stream, || gpu.add(&stream, array, 1));
        let add = get(|node| cuGraphAddChildGraphNode(node, graph, &spare, 1, child));
        let fill = CUDA_MEMSET_NODE_PARAMS { dst: array, pitch: 0, value: 5, elementSize: 4, width: N, height: 1 };
        let fill = get(|node| cuGraphAddMemsetNode(node, graph, null(), 0, &fill, gpu.context.cu_ctx()));
        ok(cuGraphAddDependencies_v2(graph, &fill, &add, null(), 1));
        ok(cuGraphDestroyNode(spare));
        launch(instantiate(graph), &stream);
        assert_eq!(gpu.value(&stream, array), 6);
    });
}

#[test]
fn event_nodes_order_a_graph_with_other_streams() {
    correct(|| unsafe {
        let gpu = Gpu::new();
        let (before, own, after, a, b) = (gpu.stream(), gpu.stream(), gpu.stream(), gpu.array(0), gpu.array(0));
        let [ready, done] = [(); 2].map(|()| gpu.context.new_event(None).unwrap());
        let executable = instantiate(capture(&own, || {
            ok(cuStreamWaitEvent(own.cu_stream(), ready.cu_event(), 1));
            gpu.copy(&own, b, a);
            ok(cuEventRecordWithFlags(done.cu_event(), own.cu_stream(), 1));
        }));
        gpu.add(&before, a, 3);
        ready.record(&before).unwrap();
        launch(executable, &own);
        after.wait(&done).unwrap();
        assert_eq!(gpu.value(&after, b), 3);
    });
}

#[test]
fn misuse_of_capture_is_an_error() {
    correct(|| {
        let gpu = Gpu::new();
        let (streams, array) = ([gpu.stream(), gpu.stream()], gpu.array(0));
        let [main, side] = streams.each_ref().map(|stream| stream.cu_stream());
        let blocking = get(|stream| unsafe { cuStreamCreate(stream, 0) });
        let [outside, inside] = [(); 2].map(|()| get(|event| unsafe { cuEventCreate(event, 2) }));
        let pooled = unsafe { result::malloc_async(main, BYTES) }.unwrap();
        let executable = instantiate(capture(&streams[0], || gpu.add(&streams[0], array, 1)));
        let begin = |stream| unsafe { cuStreamBeginCapture_v2(stream, RELAXED) };
        let end = |stream| unsafe { cuStreamEndCapture(stream, &mut null_mut()) };
        assert_codes! {
            begin(null_mut()) => 900,
            end(main) => 401,

            begin(main) => 0,
            begin(main) => 401,
            cuStreamSynchronize(main) => 900,
            cuMemsetD8Async(array, 0, 1, main) => 901,
            end(main) => 901,

            cuEventRecord(outside, side) => 0,
            begin(main) => 0,
            cuStreamWaitEvent(main, outside, 0) => 905,
            end(main) => 901,

            begin(main) => 0,
            cuEventRecord(inside, main) => 0,
            cuStreamWaitEvent(side, inside, 0) => 0,
            cuMemsetD8Async(array, 0, 1, side) => 0,
            end(main) => 904,

            begin(main) => 0,
            cuEventRecord(inside, main) => 0,
            cuEventQuery(inside) => 907,
            end(main) => 901,

            begin(main) => 0,
            cuEventRecord(inside, main) => 0,
            end(main) => 0,
            cuStreamWaitEvent(side, inside, 0) => 1,
            cuEventSynchronize(inside) => 1,

            begin(main) => 0,
            cuMemFreeAsync(pooled, main) => 1,
            end(main) => 0,

            begin(main) => 0,
            cuGraphLaunch(executable, main) => 900,
            end(main) => 901,

            begin(main) => 0,
            cuCtxSynchronize() => 900,
            end(main) => 901,

            begin(blocking) => 0,
            cuMemsetD8_v2(array, 0, 1) => 906,
            end(blocking) => 901,
        }
    });
}
