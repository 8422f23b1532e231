//! A temporary gets a name, and then a wait if it needs one.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DriverError};
use mpi::{topology::SimpleCommunicator, traits::*};

fn view<'a>(data: &'a CudaSlice<f32>, stream: &CudaStream) -> &'a [f32] {
    unsafe { std::slice::from_raw_parts(data.device_ptr(stream).0 as *const f32, data.len()) }
}

pub fn copied(world: &SimpleCommunicator, stream: &Arc<CudaStream>, field: &CudaSlice<f32>) -> Result<(), DriverError> {
    let root = world.process_at_rank(0);
    stream.synchronize()?;
    root.send(view(&stream.clone_dtod(&field.slice(..8))?, stream));
    Ok(())
}

pub fn dangling(world: &SimpleCommunicator, stream: &Arc<CudaStream>, field: &CudaSlice<f32>) {
    let address = stream.clone_dtod(field).unwrap().device_ptr(stream).0;
    stream.synchronize().unwrap();
    world.process_at_rank(0).send(unsafe { std::slice::from_raw_parts(address as *const f32, 8) });
}

pub fn out_of_turn(world: &SimpleCommunicator, stream: &Arc<CudaStream>, field: &CudaSlice<f32>) {
    let mut sizes = 1..;
    let mut next = || sizes.next().unwrap();
    // Not fixed: the copy would take its number before the rank does.
    world.process_at_rank(next()).send(view(&stream.clone_dtod(&field.slice(..next() as usize)).unwrap(), stream));
}
