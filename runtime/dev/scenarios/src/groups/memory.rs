//! Allocation in stream order, bounds, and copies of rows.

use std::mem::MaybeUninit;

use cudarc::driver::{CudaStream, result, sys};

use super::Scenario;
use crate::rig::{LEN, Result, Rig, Words, copy, receive, send, set};

pub const ALL: &[Scenario] = &[
    use_before_the_allocation,
    free_on_another_stream,
    a_stale_pointer_after_a_new_allocation,
    addresses_that_come_back_have_no_history,
    a_packed_temporary,
    a_copy_of_rows_leaves_the_gaps,
    a_memset_of_rows_leaves_the_gaps,
    a_copy_past_the_end,
    pinned_memory_replaced_on_every_pass,
];

fn allocate(stream: &CudaStream, len: usize) -> Result<Words> {
    Ok(Words { address: unsafe { result::malloc_async(stream.cu_stream(), 4 * len) }?, len })
}

fn free(stream: &CudaStream, words: Words) -> Result {
    Ok(unsafe { result::free_async(words.address, stream.cu_stream()) }?)
}

/// Copies the first column of `from`, a square of side 8, to `to`.
fn copy_column(stream: &CudaStream, to: Words, from: Words) -> Result {
    let mut request = MaybeUninit::<sys::CUDA_MEMCPY2D>::zeroed();
    let (at, device) = (request.as_mut_ptr(), sys::CUmemorytype::CU_MEMORYTYPE_DEVICE);
    unsafe {
        ((*at).srcMemoryType, (*at).srcDevice, (*at).srcPitch) = (device, from.address, 32);
        ((*at).dstMemoryType, (*at).dstDevice, (*at).dstPitch) = (device, to.address, 4);
        ((*at).WidthInBytes, (*at).Height) = (4, 8);
        Ok(sys::cuMemcpy2DAsync_v2(at, stream.cu_stream()).result()?)
    }
}

fn use_before_the_allocation(rig: &Rig) -> Result {
    let [home, user] = rig.streams();
    let data = allocate(&home, LEN)?;
    rig.cure(|| user.join(&home))?;
    set(&user, data, 1)?; //~ cross_stream_race
    Ok(())
}

fn free_on_another_stream(rig: &Rig) -> Result {
    let [home, user] = rig.streams();
    let data = allocate(&home, LEN)?;
    user.join(&home)?;
    set(&user, data, 1)?;
    rig.cure(|| home.join(&user))?;
    free(&home, data)?; //~ freed_in_flight
    Ok(())
}

fn a_stale_pointer_after_a_new_allocation(rig: &Rig) -> Result {
    let ([target], [stream]) = (rig.buffers(), rig.streams());
    let old = allocate(&stream, LEN)?;
    free(&stream, old)?;
    let new = allocate(&stream, LEN)?;
    copy(&stream, target, if rig.ordered { new } else { old })?; //~ freed_in_flight
    Ok(())
}

fn addresses_that_come_back_have_no_history(rig: &Rig) -> Result {
    let streams: [_; 3] = rig.streams();
    for stream in streams.iter().cycle().take(300) {
        let data = allocate(stream, LEN)?;
        set(stream, data, 1)?;
        free(stream, data)?;
    }
    Ok(())
}

fn a_packed_temporary(rig: &Rig) -> Result {
    let ([grid], [stream]) = (rig.buffers(), rig.streams());
    let column = allocate(&stream, 8)?;
    copy_column(&stream, column, grid)?;
    rig.cure(|| stream.synchronize())?;
    send(column); //~ temporary_device_buffer
    free(&stream, column)
}

fn a_copy_of_rows_leaves_the_gaps(rig: &Rig) -> Result {
    let ([grid, column], [stream]) = (rig.buffers(), rig.streams());
    copy_column(&stream, column, grid)?;
    receive(grid.part(49..56));
    receive(grid.part(57..64));
    send(column.part(8..64));
    rig.cure(|| stream.synchronize())?;
    receive(grid.part(56..57)); //~ async_input_reuse
    Ok(())
}

fn a_memset_of_rows_leaves_the_gaps(rig: &Rig) -> Result {
    let ([grid], [stream]) = (rig.buffers(), rig.streams());
    unsafe { sys::cuMemsetD2D32Async(grid.address, 32, 1, 2, 8, stream.cu_stream()) }.result()?;
    send(grid.part(10..16));
    rig.cure(|| stream.synchronize())?;
    send(grid.part(10..17)); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_copy_past_the_end(rig: &Rig) -> Result {
    let ([short], long, [stream]) = (rig.buffers(), rig.device(2 * LEN)?, rig.streams());
    let len = if rig.ordered { LEN } else { LEN + 1 };
    let copied = copy(&stream, long, short.part(0..len)); //~ out_of_bounds
    rig.cure(|| copied)
}

fn pinned_memory_replaced_on_every_pass(rig: &Rig) -> Result {
    let kept = rig.pinned()?;
    for _ in 0..4 {
        let fresh = rig.pinned()?; //~ pinned_buffer_churn
        send(if rig.ordered { kept } else { fresh });
        unsafe { result::free_host(fresh.pointer()) }?;
    }
    Ok(())
}
