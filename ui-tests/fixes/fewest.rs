//! One wait goes where it does for several findings.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DriverError, result};
use mpi::{topology::SimpleCommunicator, traits::*};

fn pinned() -> &'static mut [f32] {
    unsafe { std::slice::from_raw_parts_mut(result::malloc_host(32, 0).unwrap() as *mut f32, 8) }
}

pub fn above_the_branches_of_a_loop(world: &SimpleCommunicator, stream: &Arc<CudaStream>) -> Result<(), DriverError> {
    let (left, right) = (pinned(), pinned());
    let (mut a, mut b) = (stream.alloc_zeros::<f32>(8)?, stream.alloc_zeros::<f32>(8)?);
    for root in 0..world.size() {
        if world.rank() == root {
            left.fill(1.0);
        }
        world.process_at_rank(root).broadcast_into(&mut left[..]);
        world.process_at_rank(root).broadcast_into(&mut right[..]);
        stream.memcpy_htod(&left[..], &mut a)?;
        stream.memcpy_htod(&right[..], &mut b)?;
    }
    stream.synchronize()
}

pub fn above_both_arms(world: &SimpleCommunicator, r#async: &Arc<CudaStream>, data: &mut CudaSlice<f32>) {
    r#async.memset_zeros(data).unwrap();
    let cells = unsafe { std::slice::from_raw_parts(data.device_ptr(r#async).0 as *const f32, 8) };
    if world.rank() == 0 {
        world.process_at_rank(1).send(cells);
    } else {
        world.process_at_rank(0).send(cells);
    }
}
