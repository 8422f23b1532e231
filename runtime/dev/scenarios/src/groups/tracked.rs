//! cudarc's safe interface with its event tracking on: what that orders, and where it leaves holes.

use cudarc::driver::{CudaContext, CudaStream, DevicePtr, DevicePtrMut, PushKernelArg, sys};

use super::Scenario;
use crate::rig::{LEN, Result, Rig, Words, send, shift, threads};

pub const ALL: &[Scenario] = &[
    tracking_orders_streams_but_not_mpi,
    a_kernel_writes_through_a_shared_reference,
    one_event_serves_all_readers,
    pinned_slices_are_tracked_only_beside_a_created_stream,
    a_bare_allocation_records_nothing,
    a_fork_skips_the_wait_of_a_first_stream,
    tracking_ends_with_the_last_stream,
    a_raw_pointer_outlives_its_guard,
    a_clone_is_a_temporary,
    timing_and_conversions_wait,
    unified_slices_wait_for_their_kernels,
    a_pinned_slice_as_a_plain_one_is_untracked,
    double_buffering_through_pinned_slices,
];

fn tracking_orders_streams_but_not_mpi(rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let (first, second) = (context.new_stream()?, context.new_stream()?);
    let (source, mut target) = (first.clone_htod(&[1u32; LEN])?, first.alloc_zeros::<u32>(LEN)?);
    first.synchronize()?;
    first.memset_zeros(&mut target)?;
    second.memcpy_dtod(&source, &mut target)?;
    drop(source);
    let (address, _guard) = target.device_ptr(&first);
    rig.cure(|| first.synchronize())?;
    send(Words { address, len: LEN }); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_kernel_writes_through_a_shared_reference(rig: &Rig) -> Result {
    let (context, fill) = (CudaContext::new(0)?, rig.kernel("fill")?);
    let (writer, reader) = (context.new_stream()?, context.new_stream()?);
    let mut data = writer.alloc_zeros::<u32>(LEN)?;
    let mut launch = writer.launch_builder(&fill);
    let launch = if rig.ordered { launch.arg(&mut data) } else { launch.arg(&data) };
    unsafe { launch.arg(&(LEN as i32)).launch(threads(LEN)) }?;
    reader.clone_dtoh(&data)?; //~ cross_stream_race
    Ok(context.synchronize()?)
}

fn one_event_serves_all_readers(rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let (home, slow, fast) = (context.new_stream()?, context.new_stream()?, context.new_stream()?);
    let mut data = home.alloc_zeros::<u32>(LEN)?;
    let _copies = (slow.clone_dtod(&data)?, fast.clone_dtod(&data)?);
    rig.cure(|| home.join(&slow))?;
    home.memset_zeros(&mut data)?; //~ cross_stream_race
    Ok(context.synchronize()?)
}

fn pinned_slices_are_tracked_only_beside_a_created_stream(rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let stream = if rig.ordered { context.new_stream()? } else { context.default_stream() };
    let (data, mut staging) = (stream.alloc_zeros::<u32>(LEN)?, unsafe { context.alloc_pinned::<u32>(LEN) }?);
    stream.memcpy_dtoh(&data, &mut staging)?;
    std::hint::black_box(staging.as_slice()?.to_vec()); //~ unsynced_host_access
    Ok(context.synchronize()?)
}

fn words(slice: &impl DevicePtr<u32>, stream: &CudaStream) -> Words {
    Words { address: slice.device_ptr(stream).0, len: slice.len() }
}

fn a_bare_allocation_records_nothing(rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let (home, other) = (context.new_stream()?, context.new_stream()?);
    let mut data = if rig.ordered { home.alloc_zeros::<u32>(LEN) } else { unsafe { home.alloc(LEN) } }?;
    other.memcpy_htod(&[1; LEN], &mut data)?; //~ cross_stream_race
    Ok(())
}

fn a_fork_skips_the_wait_of_a_first_stream(rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let data = context.default_stream().alloc_zeros::<u32>(LEN)?;
    let _fork = (!rig.ordered).then(|| context.default_stream().fork());
    context.new_stream()?.clone_dtoh(&data)?; //~ cross_stream_race
    Ok(context.synchronize()?)
}

fn tracking_ends_with_the_last_stream(rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let side = context.new_stream()?;
    let mut data = context.default_stream().alloc_zeros::<u32>(LEN)?;
    side.memset_zeros(&mut data)?;
    let _kept = rig.ordered.then_some(side);
    drop(data); //~ freed_in_flight
    Ok(())
}

fn a_raw_pointer_outlives_its_guard(rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let (writer, reader) = (context.new_stream()?, context.new_stream()?);
    let mut data = writer.alloc_zeros::<u32>(LEN)?;
    let (address, guard) = data.device_ptr_mut(&writer);
    let guard = rig.ordered.then_some(guard);
    rig.fill(&writer, Words { address, len: LEN })?;
    drop(guard);
    reader.clone_dtoh(&data)?; //~ cross_stream_race
    Ok(context.synchronize()?)
}

fn a_clone_is_a_temporary(rig: &Rig) -> Result {
    let stream = CudaContext::new(0)?.default_stream();
    let data = stream.alloc_zeros::<u32>(LEN)?;
    stream.synchronize()?;
    let clone = data.clone();
    send(words(if rig.ordered { &data } else { &clone }, &stream)); //~ temporary_device_buffer
    Ok(())
}

fn timing_and_conversions_wait(_rig: &Rig) -> Result {
    let stream = CudaContext::new(0)?.new_stream()?;
    let (mut data, timed) = (stream.alloc_zeros::<u32>(LEN)?, Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
    stream.record_event(timed)?.elapsed_ms(&stream.record_event(timed)?)?;
    send(words(&data, &stream));
    stream.memset_zeros(&mut data)?;
    Vec::try_from(stream.clone_htod(&[1u32])?)?;
    send(words(&data, &stream));
    Ok(())
}

fn unified_slices_wait_for_their_kernels(rig: &Rig) -> Result {
    let (context, fill) = (CudaContext::new(0)?, rig.kernel("fill")?);
    let (stream, mut data) = (context.default_stream(), unsafe { context.alloc_unified::<u32>(LEN, true) }?);
    for _ in 0..3 {
        data.as_mut_slice()?.fill(7);
        unsafe { stream.launch_builder(&fill).arg(&mut data).arg(&(LEN as i32)).launch(threads(LEN)) }?;
        send(Words { address: data.as_slice()?.as_ptr() as u64, len: LEN });
    }
    Ok(())
}

fn a_pinned_slice_as_a_plain_one_is_untracked(rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let (stream, mut staging) = (context.new_stream()?, unsafe { context.alloc_pinned::<u32>(LEN) }?);
    let _data = if rig.ordered { stream.clone_htod(&staging) } else { stream.clone_htod(staging.as_slice()?) }?;
    staging.as_mut_slice()?.copy_from_slice(&[2; LEN]); //~ async_input_reuse
    Ok(stream.synchronize()?)
}

fn double_buffering_through_pinned_slices(_rig: &Rig) -> Result {
    let context = CudaContext::new(0)?;
    let (up, down) = (context.new_stream()?, context.new_stream()?);
    let mut data = up.alloc_zeros::<u32>(LEN)?;
    let mut stages = unsafe { [context.alloc_pinned::<u32>(LEN)?, context.alloc_pinned(LEN)?] };
    for _ in 0..4 {
        down.memcpy_dtoh(&data, &mut stages[0])?;
        let incoming = Words { address: stages[1].as_mut_ptr()? as u64, len: LEN };
        shift(incoming, Words { address: stages[0].as_ptr()? as u64, len: LEN });
        up.memcpy_htod(&stages[1], &mut data)?;
        stages.swap(0, 1);
    }
    Ok(())
}
