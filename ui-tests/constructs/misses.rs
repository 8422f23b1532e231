//! Races that the lint does not find. When it finds one, the mark becomes the rule's, and `docs/lint.md` loses a limit.

use support::*;

fn on_the_way_to_an_error(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    let launch = |a: &mut Field| -> Result {
        gpu.fill(stream, a)?;
        Err("the step has failed".into())
    };
    let _ = launch(a);
    send(a); //~ missed
    Ok(())
}

fn a_loop_that_may_not_run(gpu: &Gpu, stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    gpu.fill(stream, &mut a)?;
    for _ in 0..input("STEPS") {
        stream.synchronize()?;
    }
    send(&a); //~ missed
    Ok(())
}

fn threads_that_may_interleave(gpu: &Gpu, stream: &Arc<CudaStream>) -> Result {
    let a = field(stream)?;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            unsafe { sys::cuMemsetD8Async(Raw::of(&a).0, 0, 256, stream.cu_stream()) };
            stream.synchronize()
        });
        scope.spawn(|| send(&a)); //~ missed
    });
    Ok(())
}

unsafe fn an_address_in_a_table_on_the_device(gpu: &Gpu, stream: &Arc<CudaStream>, kernel: &CudaFunction) -> Result {
    let a = field(stream)?;
    let table = stream.clone_htod(&[Raw::of(&a).0])?;
    stream.launch_builder(kernel).arg(&table).launch(threads(64))?;
    receive(&mut { a }); //~ missed
    Ok(())
}
