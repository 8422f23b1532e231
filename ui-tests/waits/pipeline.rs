//! Streams of batches with tracking off: rings of slots, per-slot events, iterator chains.

use std::{collections::VecDeque, sync::Arc};

use cudarc::driver::{
    CudaContext, CudaEvent, CudaFunction, CudaSlice, CudaStream, DriverError, LaunchConfig, PinnedHostSlice, PushKernelArg,
};

struct Slot {
    device: CudaSlice<f32>,
    host: PinnedHostSlice<f32>,
    uploaded: CudaEvent,
    consumed: CudaEvent,
}

impl Slot {
    fn new(context: &Arc<CudaContext>, stream: &Arc<CudaStream>) -> Result<Self, DriverError> {
        Ok(Self {
            host: unsafe { context.alloc_pinned(1024) }?,
            device: stream.alloc_zeros(1024)?,
            uploaded: context.new_event(None)?,
            consumed: context.new_event(None)?,
        })
    }
}

pub fn ring(kernel: &CudaFunction, batches: &[Vec<f32>]) -> Result<(), DriverError> {
    let context = CudaContext::new(0)?;
    unsafe { context.disable_event_tracking() };
    let (copy, compute) = (context.new_stream()?, context.new_stream()?);
    let mut slots = (0..2).map(|_| Slot::new(&context, &copy)).collect::<Result<Vec<_>, _>>()?;
    for (index, batch) in batches.iter().enumerate() {
        let slot = &mut slots[index % 2];
        slot.uploaded.synchronize()?; //~ needed
        slot.host.as_mut_slice()?.copy_from_slice(batch);
        copy.wait(&slot.consumed)?; //~ needed
        copy.memcpy_htod(&slot.host, &mut slot.device)?;
        slot.uploaded.record(&copy)?;
        compute.wait(&slot.uploaded)?; //~ needed
        unsafe { compute.launch_builder(kernel).arg(&mut slot.device).launch(LaunchConfig::for_num_elems(1024)) }?;
        slot.consumed.record(&compute)?;
    }
    context.synchronize() //~ needed
}

pub fn fan_in(kernel: &CudaFunction) -> Result<Vec<f32>, DriverError> {
    let context = CudaContext::new(0)?;
    unsafe { context.disable_event_tracking() };
    let main = context.new_stream()?;
    let mut parts = Vec::new();
    for _ in 0..4 {
        let worker = main.fork()?;
        let mut part = worker.alloc_zeros::<f32>(256)?;
        unsafe { worker.launch_builder(kernel).arg(&mut part).launch(LaunchConfig::for_num_elems(256)) }?;
        parts.push((worker, part));
    }
    parts.iter().try_for_each(|(worker, _)| main.join(worker))?; //~ needed
    let mut all = Vec::new();
    for (_, part) in &parts {
        all.extend(main.clone_dtoh(part)?);
    }
    Ok(all)
}

pub fn readbacks(kernel: &CudaFunction, steps: usize) -> Result<f32, DriverError> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let mut field = stream.alloc_zeros::<f32>(64)?;
    let (mut queue, mut sum) = (VecDeque::new(), 0.0);
    for _ in 0..steps {
        unsafe { stream.launch_builder(kernel).arg(&mut field).launch(LaunchConfig::for_num_elems(64)) }?;
        let mut host = unsafe { context.alloc_pinned::<f32>(64) }?;
        stream.memcpy_dtoh(&field, &mut host)?;
        queue.push_back((host, stream.record_event(None)?));
    }
    while let Some((host, done)) = queue.pop_front() {
        done.synchronize()?; //~ needed
        sum += host.as_slice()?[0];
    }
    Ok(sum)
}

pub fn polled(kernel: &CudaFunction) -> Result<f32, DriverError> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let (mut field, mut host) = (stream.alloc_zeros::<f32>(64)?, unsafe { context.alloc_pinned::<f32>(64) }?);
    unsafe { stream.launch_builder(kernel).arg(&mut field).launch(LaunchConfig::for_num_elems(64)) }?;
    stream.memcpy_dtoh(&field, &mut host)?;
    let done = stream.record_event(None)?;
    std::iter::repeat_with(|| done.is_complete()).find(|&complete| complete); //~ needed
    Ok(host.as_slice()?.iter().copied().fold(0.0, f32::max))
}
