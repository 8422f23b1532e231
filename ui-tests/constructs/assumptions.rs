//! Races that hang on what the lint assumes. It does not report them, and lists the assumption. Where nothing hangs on
//! it, it says nothing.

use support::*;

fn an_error_that_is_ignored(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    let launch = |a: &mut Field| -> Result {
        gpu.fill(stream, a)?;
        Err("the step has failed".into())
    };
    let _ = launch(a); //~ lost
    send(a); //~ missed
    Ok(())
}

fn checked_step(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    gpu.fill(stream, a)?;
    if input("FAIL") > 0 {
        return Err("the step has failed".into());
    }
    Ok(stream.synchronize()?)
}

fn an_error_that_is_printed(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) {
    let outcome = checked_step(gpu, stream, a); //~ lost
    if let Err(error) = outcome {
        println!("{error}");
    }
    send(a); //~ missed
}

fn an_error_that_is_passed_up(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    checked_step(gpu, stream, a)?;
    send(a);
    checked_step(gpu, stream, a).unwrap();
    send(a);
    Ok(())
}

fn an_error_that_is_waited_out(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    let _ = checked_step(gpu, stream, a);
    stream.synchronize()?;
    send(a);
    Ok(())
}

fn a_loop_that_may_not_run(gpu: &Gpu, stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    gpu.fill(stream, &mut a)?;
    for _ in 0..input("STEPS") { //~ lost
        stream.synchronize()?;
    }
    send(&a); //~ missed
    Ok(())
}

fn a_loop_that_need_not_run(gpu: &Gpu, stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    for _ in 0..input("STEPS") {
        gpu.fill(stream, &mut a)?;
        stream.synchronize()?;
        send(&a);
    }
    stream.clone_dtoh(&a)?;
    Ok(())
}

fn threads_that_may_interleave(stream: &Arc<CudaStream>) -> Result {
    let a = field(stream)?;
    std::thread::scope(|scope| {
        let clear = || {
            unsafe { sys::cuMemsetD8Async(Raw::of(&a).0, 0, 256, stream.cu_stream()) };
            stream.synchronize()
        };
        scope.spawn(clear); //~ lost
        scope.spawn(|| send(&a)); //~ missed
    });
    Ok(())
}

fn threads_in_turn(stream: &Arc<CudaStream>) -> Result {
    let a = field(stream)?;
    std::thread::scope(|scope| {
        let clear = || {
            unsafe { sys::cuMemsetD8Async(Raw::of(&a).0, 0, 256, stream.cu_stream()) };
            stream.synchronize()
        };
        _ = scope.spawn(clear).join();
        scope.spawn(|| send(&a));
    });
    Ok(())
}

unsafe fn one_of_two_requests(gpu: &Gpu, stream: &Arc<CudaStream>, kind: mpi::ffi::MPI_Datatype) -> Result {
    let (mut a, b, comm) = (field(stream)?, field(stream)?, mpi::ffi::RSMPI_COMM_WORLD);
    stream.synchronize()?;
    let (mut requests, mut index) = ([mpi::ffi::RSMPI_REQUEST_NULL; 2], 0);
    mpi::ffi::MPI_Irecv(Raw::of(&a).0 as *mut _, 1, kind, 0, 0, comm, &mut requests[0]);
    mpi::ffi::MPI_Irecv(Raw::of(&b).0 as *mut _, 1, kind, 0, 1, comm, &mut requests[1]);
    mpi::ffi::MPI_Waitany(2, requests.as_mut_ptr(), &mut index, mpi::ffi::RSMPI_STATUS_IGNORE); //~ lost
    gpu.fill(stream, &mut a) //~ missed
}

unsafe fn an_address_in_a_table_on_the_device(stream: &Arc<CudaStream>, kernel: &CudaFunction) -> Result {
    let a = field(stream)?;
    let table = stream.clone_htod(&[Raw::of(&a).0])?; //~ lost
    stream.launch_builder(kernel).arg(&table).launch(threads(64))?;
    receive(&mut { a }); //~ missed
    Ok(())
}

fn a_copy_between_unknown_devices() -> Result {
    let [from, to] = [CudaContext::new(input("FROM"))?.new_stream()?, CudaContext::new(input("TO"))?.new_stream()?];
    let (a, mut b) = (field(&from)?, field(&to)?);
    to.memcpy_dtod(&a, &mut b)?; //~ lost
    Ok(to.synchronize()?)
}

unsafe fn a_graph_from_elsewhere(graph: &CudaGraph, input: u64, gpu: &Gpu) -> Result {
    let upload = gpu.ctx.new_stream()?;
    sys::cuMemsetD8Async(input, 0, 256, upload.cu_stream());
    graph.launch()?; //~ lost
    Ok(upload.synchronize()?)
}

macro_rules! clearing {
    ($name:ident) => {
        fn $name(a: &Field, stream: &CudaStream) {
            unsafe { sys::cuMemsetD8Async(Raw::of(a).0, 0, 256, stream.cu_stream()) };
        }
    };
}

macro_rules! counting {
    ($name:ident) => {
        const $name: usize = 4;
    };
}

impl MadeByMacros {
    clearing!(clear); //~ lost
    counting!(WIDTH);
}

struct MadeByMacros;
