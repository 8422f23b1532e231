//! Traits, generics, closures, destructors, macros, threads and futures.

use std::{ops::Deref, sync::mpsc, thread};

use support::*;

trait Stage {
    fn run(&mut self, gpu: &Gpu, values: &mut Field) -> Result;

    fn finish(&self) -> Result {
        Ok(())
    }
}

struct Compute(Arc<CudaStream>);
struct Exchange;

impl Stage for Compute {
    fn run(&mut self, gpu: &Gpu, values: &mut Field) -> Result {
        gpu.fill(&self.0, values)
    }

    fn finish(&self) -> Result {
        self.0.synchronize()?; //~ needed
        Ok(())
    }
}

impl Stage for Exchange {
    fn run(&mut self, _: &Gpu, values: &mut Field) -> Result {
        send(values);
        Ok(())
    }
}

fn trait_objects() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mut stages: Vec<Box<dyn Stage>> = vec![Box::new(Compute(stream.clone())), Box::new(Exchange)];
    for stage in &mut stages {
        stage.run(&gpu, &mut a)?;
        stage.finish()?; //~ needed
    }
    Ok(())
}

trait Policy {
    const WAITS: bool;

    fn settle(stream: &CudaStream) {
        if Self::WAITS {
            stream.synchronize().unwrap();
        }
    }
}

struct Careful;
struct Hasty;

impl Policy for Careful {
    const WAITS: bool = true;
}

impl Policy for Hasty {
    const WAITS: bool = false;
}

fn step<P: Policy>(gpu: &Gpu, stream: &CudaStream, values: &mut Field) -> Result {
    gpu.fill(stream, values)?;
    P::settle(stream);
    send(values); //~ unsynced_mpi_buffer
    Ok(())
}

fn generics() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    step::<Careful>(&gpu, &stream, &mut a)?;
    step::<Hasty>(&gpu, &stream, &mut a)?;
    Ok(())
}

trait Drain {
    fn drain(&self);
}

impl Drain for Arc<CudaStream> {
    fn drain(&self) {
        self.synchronize().unwrap(); //~ needed
    }
}

type Queue = Arc<CudaStream>;
struct Lane(Queue);

impl Deref for Lane {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        &self.0
    }
}

fn an_extension_behind_deref() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let lane = Lane(stream);
    lane.memset_zeros(&mut a)?;
    lane.drain();
    send(&a);
    Ok(())
}

struct Fence<'a>(&'a CudaStream);

impl Drop for Fence<'_> {
    fn drop(&mut self) {
        self.0.synchronize().unwrap();
    }
}

fn a_guard_that_is_not_bound() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    {
        let _fence = Fence(&stream); //~ needed
        gpu.fill(&stream, &mut a)?;
    }
    send(&a);
    let _ = Fence(&stream);
    gpu.fill(&stream, &mut a)?;
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}

struct Clock;

impl Clock {
    fn synchronize(&self) {}
}

fn a_name_alone_means_nothing() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let (sender, _receiver) = mpsc::channel();
    gpu.fill(&stream, &mut a)?;
    sender.send(Raw::of(&a)).ok();
    Clock.synchronize();
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}

macro_rules! launch {
    ($stream:expr, $kernel:expr $(, $argument:expr)*) => {{
        let mut builder = $stream.launch_builder($kernel);
        $(builder.arg($argument);)*
        unsafe { builder.launch(threads(64)) }.unwrap();
    }};
}

fn macros() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    launch!(stream, &gpu.fill, &mut a, &64);
    assert!(stream.synchronize().is_ok(), "the stream failed"); //~ needed
    send(&a);
    Ok(())
}

fn boxed_closures() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mut tasks: Vec<Box<dyn Fn(&mut Field) -> Result>> = Vec::new();
    tasks.push(Box::new(|values| gpu.fill(&stream, values)));
    tasks.push(Box::new(|_| Ok(stream.synchronize()?))); //~ needed
    tasks.iter().try_for_each(|task| task(&mut a))?;
    send(&a);
    Ok(())
}

fn a_callback_may_wait(gpu: &Gpu, stream: &CudaStream, values: &mut Field, then: impl Fn()) -> Result {
    gpu.fill(stream, values)?;
    then(); //~ lost
    send(values);
    Ok(())
}

fn scoped_threads() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    thread::scope(|scope| {
        for (stream, values) in [(&stream, &mut a), (&other, &mut b)] {
            let gpu = &gpu;
            scope.spawn(move || {
                gpu.fill(stream, values).unwrap();
                stream.synchronize().unwrap(); //~ needed
            });
        }
    });
    send(&b);
    Ok(())
}

fn a_sending_thread() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let (sender, batches) = mpsc::channel::<Field>();
    let courier = thread::spawn(move || {
        while let Ok(batch) = batches.recv() {
            send(&batch);
        }
    });
    gpu.fill(&stream, &mut a)?;
    stream.synchronize()?; //~ needed
    sender.send(a)?;
    drop(sender);
    courier.join().unwrap();
    Ok(())
}

async fn produce(gpu: &Gpu, stream: &CudaStream, values: &mut Field) -> Result {
    gpu.fill(stream, values)?;
    stream.synchronize()?; //~ needed
    Ok(())
}

async fn futures() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let message = Raw::of(&a);
    let sending = async { world().process_at_rank(1).send(&message) };
    produce(&gpu, &stream, &mut a).await?;
    sending.await;
    Ok(())
}

macro_rules! waiter {
    ($name:ident, $wait:ident) => {
        fn $name(stream: &CudaStream) {
            stream.$wait().unwrap();
        }
    };
}

waiter!(settle, synchronize);
waiter!(prepare, capture_status);

fn functions_from_a_macro() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    gpu.fill(&stream, &mut a)?;
    prepare(&stream);
    settle(&stream); //~ needed
    send(&a);
    Ok(())
}
