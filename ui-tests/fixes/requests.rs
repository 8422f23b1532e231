//! A wait for a request moves up only where no rank can be waiting for what it passes.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use mpi::{topology::SimpleCommunicator, traits::*};

pub fn moved(world: &SimpleCommunicator, stream: &Arc<CudaStream>, ghost: &CudaSlice<f32>, field: &mut CudaSlice<f32>) {
    let inbox = unsafe { std::slice::from_raw_parts_mut(ghost.device_ptr(stream).0 as *mut f32, 8) };
    mpi::request::scope(|scope| {
        let receive = world.process_at_rank(0).immediate_receive_into(scope, inbox);
        stream.memcpy_dtod(ghost, field).unwrap();
        // The layer has arrived.
        receive.wait(); // Blocks.
    });
}

pub fn left(world: &SimpleCommunicator, stream: &Arc<CudaStream>, ghost: &CudaSlice<f32>, field: &mut CudaSlice<f32>) {
    let inbox = unsafe { std::slice::from_raw_parts_mut(ghost.device_ptr(stream).0 as *mut f32, 8) };
    let peer = world.process_at_rank(world.rank() ^ 1);
    mpi::request::scope(|scope| {
        let receive = peer.immediate_receive_into(scope, inbox);
        stream.memcpy_dtod(ghost, field).unwrap(); // Not fixed: both ranks would wait before they send.
        peer.send(&[0.0f32; 8]);
        receive.wait();
    });
}

fn flush(world: &SimpleCommunicator) -> bool {
    world.process_at_rank(world.rank() ^ 1).send(&[0.0f32; 8]);
    true
}

fn inbox(ghost: &CudaSlice<f32>, stream: &CudaStream) -> &'static mut [f32] {
    unsafe { std::slice::from_raw_parts_mut(ghost.device_ptr(stream).0 as *mut f32, 8) }
}

pub fn in_a_macro(world: &SimpleCommunicator, stream: &Arc<CudaStream>, ghost: &CudaSlice<f32>) {
    mpi::request::scope(|scope| {
        let receive = world.any_process().immediate_receive_into(scope, inbox(ghost, stream));
        stream.clone_dtod(ghost).unwrap(); // Not fixed: the assertion sends.
        assert!(flush(world));
        receive.wait();
    });
}

pub fn passed_by_name(world: &SimpleCommunicator, stream: &Arc<CudaStream>, ghost: &CudaSlice<f32>) {
    mpi::request::scope(|scope| {
        let receive = world.any_process().immediate_receive_into(scope, inbox(ghost, stream));
        stream.clone_dtod(ghost).unwrap(); // Not fixed: `map` sends.
        Some(world).map(flush).unwrap();
        receive.wait();
    });
}

pub fn with_other_effects(world: &SimpleCommunicator, stream: &Arc<CudaStream>, ghost: &CudaSlice<f32>) -> i32 {
    let mut sum = 1;
    mpi::request::scope(|scope| {
        let receive = world.any_process().immediate_receive_into(scope, inbox(ghost, stream));
        stream.clone_dtod(ghost).unwrap(); // Not fixed: the sum would differ.
        sum *= 2;
        sum += [receive.wait()].len() as i32;
    });
    sum
}
