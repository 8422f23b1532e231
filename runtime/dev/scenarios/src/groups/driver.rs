//! The less usual ways to use the driver. Some need a device to themselves, or the simulator.

use std::{ffi::c_void, mem, ptr};

use cudarc::driver::{LaunchConfig, PushKernelArg, result, sys};

use super::Scenario;
use crate::rig::{Result, Rig, copy, send, set, threads};

pub const ALL: &[Scenario] = &[
    a_table_of_pointers_leads_to_exactly_its_targets,
    a_function_that_was_asked_for_knows_its_default_stream,
    a_box_leaves_the_cells_around_it,
    a_refused_launch_is_not_in_flight,
    a_prefetch_on_the_legacy_stream_orders_blocking_streams,
    a_second_free_is_refused,
    held_blocks_give_way_when_memory_is_short,
    a_forked_child_may_use_pinned_memory,
];

/// The CUDA runtime gets its functions this way.
fn a_function_that_was_asked_for_knows_its_default_stream(rig: &Rig) -> Result {
    type Memset = unsafe extern "C" fn(u64, u32, usize, *mut c_void) -> sys::CUresult;
    let ([data], stream, mut found) = (rig.buffers(), rig.blocking_stream()?, ptr::null_mut());
    // With 2, null is the per-thread stream, which is not ordered with other blocking streams.
    let flags = if rig.ordered { 1 } else { 2 };
    unsafe { sys::cuGetProcAddress_v2(c"cuMemsetD32Async".as_ptr(), &raw mut found, 12_000, flags, ptr::null_mut()) }
        .result()?;
    let memset = unsafe { mem::transmute::<*mut c_void, Memset>(found) };
    set(&stream, data, 1)?;
    Ok(unsafe { memset(data.address, 2, data.len, ptr::null_mut()) }.result()?) //~ cross_stream_race
}

fn a_box_leaves_the_cells_around_it(rig: &Rig) -> Result {
    let ([cube, packed], [stream]) = (rig.buffers(), rig.streams());
    let mut request = mem::MaybeUninit::<sys::CUDA_MEMCPY3D>::zeroed();
    let (at, device) = (request.as_mut_ptr(), sys::CUmemorytype::CU_MEMORYTYPE_DEVICE);
    unsafe {
        // The inner 2 x 2 x 2 of 4 x 4 x 4 words.
        ((*at).srcMemoryType, (*at).srcDevice, (*at).srcPitch, (*at).srcHeight) = (device, packed.address, 8, 2);
        ((*at).dstMemoryType, (*at).dstDevice, (*at).dstPitch, (*at).dstHeight) = (device, cube.address, 16, 4);
        ((*at).dstXInBytes, (*at).dstY, (*at).dstZ) = (4, 1, 1);
        ((*at).WidthInBytes, (*at).Height, (*at).Depth) = (8, 2, 2);
        sys::cuMemcpy3DAsync_v2(at, stream.cu_stream()).result()?;
    }
    [0..21, 23..25, 27..37, 43..64].into_iter().for_each(|around| send(cube.part(around)));
    rig.cure(|| stream.synchronize())?;
    send(cube.part(42..43)); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_refused_launch_is_not_in_flight(rig: &Rig) -> Result {
    let ([data], [stream], fill) = (rig.buffers(), rig.streams(), rig.kernel("fill")?);
    let too_large = LaunchConfig { block_dim: (4096, 1, 1), ..threads(1) };
    assert!(unsafe { stream.launch_builder(&fill).arg(&data.address).arg(&8).launch(too_large) }.is_err());
    send(data);
    Ok(())
}

fn a_prefetch_on_the_legacy_stream_orders_blocking_streams(rig: &Rig) -> Result {
    let (shared, first, second) = (rig.managed()?, rig.blocking_stream()?, rig.blocking_stream()?);
    let device = sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: 0 };
    set(&first, shared, 1)?;
    rig.cure(|| {
        unsafe { sys::cuMemPrefetchAsync_v2(shared.address, shared.bytes(), device, 0, ptr::null_mut()) }.result()
    })?;
    set(&second, shared, 2) //~ cross_stream_race
}

fn a_second_free_is_refused(rig: &Rig) -> Result {
    let [data] = rig.buffers();
    if !rig.ordered {
        unsafe { result::free_sync(data.address) }?;
    }
    let second = unsafe { result::free_sync(data.address) }; //~ freed_in_flight
    assert_eq!(second.is_ok(), rig.ordered);
    Ok(())
}

fn held_blocks_give_way_when_memory_is_short(_: &Rig) -> Result {
    let (before, _) = result::mem_get_info()?;
    unsafe { result::free_sync(result::malloc_sync(32 << 20)?) }?;
    let (after, _) = result::mem_get_info()?;
    assert_eq!(after, before);
    Ok(unsafe { result::free_sync(result::malloc_sync(after - (8 << 20))?) }?)
}

fn a_forked_child_may_use_pinned_memory(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, staging.part(0..32), data.part(0..32))?;
    let (child, mut status) = (unsafe { libc::fork() }, -1);
    if child == 0 {
        unsafe { libc::_exit(staging.load(40) as i32) };
    }
    unsafe { libc::waitpid(child, &raw mut status, 0) };
    assert_eq!(status, 0);
    Ok(())
}

/// The launch's arguments name only the table.
fn a_table_of_pointers_leads_to_exactly_its_targets(rig: &Rig) -> Result {
    let ([table, first, second, unused], [stream, other]) = (rig.buffers(), rig.streams());
    unsafe {
        result::memcpy_htod_async(table.address, &[first.address, second.address, unused.address], stream.cu_stream())
    }?;
    unsafe { stream.launch_builder(&rig.kernel("fill_listed")?).arg(&table.address).arg(&10).launch(threads(64)) }?;
    set(&other, unused, 2)?;
    set(&other, first.part(10..64), 2)?;
    send(second.part(10..64));
    rig.cure(|| stream.synchronize())?;
    set(&other, first.part(9..10), 2)?; //~ cross_stream_race
    send(second.part(9..64)); //~ unsynced_mpi_buffer
    Ok(())
}
