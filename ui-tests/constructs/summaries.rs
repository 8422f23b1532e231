//! What a summary must keep of its function. These have the same findings whether calls are followed or not.

use std::ffi::c_void;

use support::*;

unsafe fn drain(stream: u64) {
    if stream != 0 {
        sys::cuStreamSynchronize(stream as sys::CUstream); //~ needed
    }
}

unsafe fn finish(stream: u64) {
    drain(stream);
}

unsafe fn clear(values: u64, stream: u64) {
    sys::cuMemsetD8Async(values, 0, 256, stream as sys::CUstream);
}

unsafe fn a_stream_that_is_only_a_number_on_its_way_to_the_wait(values: u64, stream: u64) {
    clear(values, stream);
    finish(stream);
    send_raw(values);
}

unsafe fn send_raw(values: u64) {
    world().process_at_rank(1).send(&Raw(values, 64));
}

struct Mark(sys::CUevent);

impl Mark {
    unsafe fn on(stream: &CudaStream) -> Result<Self> {
        let event = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?;
        result::event::record(event, stream.cu_stream())?;
        Ok(Self(event))
    }

    unsafe fn wait(&self) -> Result {
        Ok(result::event::synchronize(self.0)?)
    }
}

unsafe fn an_event_that_a_callee_makes(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    gpu.fill(stream, a)?;
    Mark::on(stream)?.wait()?; //~ needed
    send(a);
    let early = Mark::on(stream)?;
    gpu.fill(stream, a)?;
    early.wait()?;
    send(a); //~ unsynced_mpi_buffer
    Ok(())
}

struct Scratch {
    first: Option<Field>,
    second: Option<Field>,
}

impl Scratch {
    fn part(&mut self, number: usize) -> Result<&mut Field> {
        let part = match number {
            0 => self.first.as_mut(),
            1 => self.second.as_mut(),
            _ => return Err("no such part".into()),
        };
        Ok(part.ok_or("the part is missing")?)
    }

    fn send(&mut self, number: usize) -> Result {
        send(self.part(number)?);
        Ok(())
    }
}

fn a_failure_touches_no_other_part(gpu: &Gpu, stream: &Arc<CudaStream>, scratch: &mut Scratch) -> Result {
    gpu.fill(stream, scratch.part(1)?)?;
    scratch.send(0)?;
    Ok(stream.synchronize()?)
}

unsafe fn launch_raw(kernel: sys::CUfunction, stream: sys::CUstream, parameters: &mut [*mut c_void]) -> Result {
    Ok(result::launch_kernel(kernel, (1, 1, 1), (64, 1, 1), 0, stream, parameters)?)
}

unsafe fn a_list_of_pointers_to_arguments(kernel: sys::CUfunction, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    let mut address = a.device_ptr_mut(stream).0;
    launch_raw(kernel, stream.cu_stream(), &mut [(&raw mut address).cast()])?;
    receive(a); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_slice_that_a_callee_allocates_is_freed_on_its_stream() -> Result {
    let gpu = Gpu::untracked()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    gpu.fill(&other, &mut b)?;
    drop(b);
    gpu.fill(&other, &mut a)?;
    drop(a); //~ freed_in_flight
    Ok(())
}

fn clear_part(stream: &Arc<CudaStream>, values: &mut Field, part: std::ops::Range<usize>) -> Result {
    Ok(stream.memset_zeros(&mut values.slice_mut(part))?)
}

fn a_range_as_a_parameter(stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    clear_part(stream, a, 8..16)?;
    send(&a.slice(16..24));
    send(&a.slice(12..24)); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_check_that_leaves_a_loop_no_short_run(stream: &Arc<CudaStream>, a: &mut Field, n: usize) -> Result {
    if n < 32 {
        return Err("too small".into());
    }
    let mut values = Vec::new();
    for at in 0..n {
        values.push(at as f32);
    }
    stream.memcpy_htod(&values, a)?;
    send(a); //~ unsynced_mpi_buffer
    Ok(())
}

struct Drain(Arc<CudaStream>);

impl Drop for Drain {
    fn drop(&mut self) {
        self.0.synchronize().unwrap();
    }
}

struct Guarded {
    drain: Drain,
    values: Field,
}

impl Guarded {
    fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { values: field(&gpu.ctx.new_stream()?)?, drain: Drain(gpu.ctx.new_stream()?) })
    }
}

struct Unguarded {
    values: Field,
    drain: Drain,
}

impl Unguarded {
    fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { values: field(&gpu.ctx.new_stream()?)?, drain: Drain(gpu.ctx.new_stream()?) })
    }
}

fn fields_are_dropped_as_they_are_declared() -> Result {
    let gpu = Gpu::untracked()?;
    {
        let mut safe = Guarded::new(&gpu)?;
        let values = &mut safe.values;
        gpu.fill(&safe.drain.0, values)?;
    }
    {
        let mut racy = Unguarded::new(&gpu)?;
        gpu.fill(&racy.drain.0, &mut racy.values)?;
    } //~ freed_in_flight
    Ok(())
}

struct Cache {
    keys: Field,
}

struct Engine {
    cache: Cache,
    room: usize,
    main: Arc<CudaStream>,
    side: Arc<CudaStream>,
}

impl Engine {
    fn reserve(&mut self, room: usize) -> Result {
        if room > self.room {
            self.cache = Cache { keys: field(&self.main)? }; //~ freed_in_flight
        }
        Ok(())
    }

    fn reset(&mut self) -> Result {
        self.side.synchronize()?; //~ needed
        self.cache = Cache { keys: field(&self.main)? };
        Ok(())
    }
}

fn a_callee_drops_a_struct_that_it_has_not_looked_into() -> Result {
    let gpu = Gpu::untracked()?;
    let (main, side) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let mut engine = Engine { cache: Cache { keys: field(&main)? }, room: 8, main, side };
    gpu.fill(&engine.side, &mut engine.cache.keys)?;
    engine.reserve(4)?;
    engine.reset()?;
    gpu.fill(&engine.side, &mut engine.cache.keys)?;
    engine.reserve(16)?;
    Ok(())
}
