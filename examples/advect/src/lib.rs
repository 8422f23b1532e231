//! Cells that travel round a ring of ranks. Each rank holds a band of them on its GPU, and `step.cu` moves them on.
//!
//! The cell that crosses to the next rank goes through pinned memory, so any MPI will do.

use std::{
    ffi::{c_int, c_void},
    ptr::null_mut,
    slice,
};

use mpi::{point_to_point::send_receive_into, topology::SimpleCommunicator, traits::*};

pub const CELLS: usize = 256;
pub const STEPS: usize = 10;

/// `cudaMemcpyDefault`
const BY_ADDRESS: c_int = 4;

type Handle = *mut c_void;

unsafe extern "C" {
    fn queue_step(cells: *mut f32, count: c_int, inflow: *const f32, outflow: *mut f32, stream: Handle);
    fn cudaStreamBeginCapture(stream: Handle, mode: c_int) -> c_int;
    fn cudaStreamEndCapture(stream: Handle, graph: *mut Handle) -> c_int;
    fn cudaGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: u64) -> c_int;
    fn cudaStreamCreate(stream: *mut Handle) -> c_int;
    fn cudaStreamSynchronize(stream: Handle) -> c_int;
    fn cudaGraphLaunch(graph: Handle, stream: Handle) -> c_int;
    fn cudaMalloc(address: *mut *mut f32, bytes: usize) -> c_int;
    fn cudaMallocHost(address: *mut *mut f32, bytes: usize) -> c_int;
    fn cudaMemcpy(to: *mut f32, from: *const f32, bytes: usize, kind: c_int) -> c_int;
}

#[track_caller]
fn check(status: c_int) {
    assert!(status == 0, "CUDA error {status}");
}

/// One rank's cells. Its memory lasts as long as the process.
pub struct Band {
    stream: Handle,
    step: Handle,
    cells: *mut f32,
    /// The last cell of the rank before, and our own.
    inflow: *mut f32,
    outflow: *mut f32,
}

impl Band {
    /// Each cell starts with its own number in the ring.
    pub fn new(world: &SimpleCommunicator) -> Self {
        let start: Vec<f32> = (0..CELLS).map(|cell| (world.rank() as usize * CELLS + cell) as f32).collect();
        let mut band =
            Self { stream: null_mut(), step: null_mut(), cells: null_mut(), inflow: null_mut(), outflow: null_mut() };
        // SAFETY: each buffer is allocated before its use, with the size that the step needs.
        unsafe {
            check(cudaStreamCreate(&mut band.stream));
            check(cudaMalloc(&mut band.cells, 2 * size_of_val(&*start)));
            check(cudaMallocHost(&mut band.inflow, size_of::<f32>()));
            check(cudaMallocHost(&mut band.outflow, size_of::<f32>()));
            check(cudaMemcpy(band.cells, start.as_ptr(), size_of_val(&*start), BY_ADDRESS));
            band.outflow.write(start[CELLS - 1]);

            // An error of the step spoils the capture, and so shows at its end.
            let mut graph = null_mut();
            check(cudaStreamBeginCapture(band.stream, 0));
            queue_step(band.cells, CELLS as c_int, band.inflow, band.outflow, band.stream);
            check(cudaStreamEndCapture(band.stream, &mut graph));
            check(cudaGraphInstantiateWithFlags(&mut band.step, graph, 0));
        }
        band
    }

    /// Queues one step, which reads the inflow and writes the outflow.
    pub fn launch(&mut self) {
        // SAFETY: the graph and its buffers are alive.
        check(unsafe { cudaGraphLaunch(self.step, self.stream) });
    }

    pub fn wait(&self) {
        // SAFETY: the stream is alive.
        check(unsafe { cudaStreamSynchronize(self.stream) });
    }

    pub fn exchange(&mut self, world: &SimpleCommunicator) {
        let [before, next] =
            [world.size() - 1, 1].map(|step| world.process_at_rank((world.rank() + step) % world.size()));
        // SAFETY: these are two cells of pinned memory.
        let (outflow, inflow) =
            unsafe { (slice::from_raw_parts(self.outflow, 1), slice::from_raw_parts_mut(self.inflow, 1)) };
        send_receive_into(outflow, &next, inflow, &before);
    }

    /// Says whether each cell has moved by [`STEPS`] places.
    pub fn report(&self, world: &SimpleCommunicator) {
        let mut cells = [0.0; CELLS];
        // SAFETY: both hold a band. This copy waits for the stream.
        check(unsafe { cudaMemcpy(cells.as_mut_ptr(), self.cells, size_of_val(&cells), BY_ADDRESS) });
        let (first, all) = (world.rank() as usize * CELLS, world.size() as usize * CELLS);
        let is_right = (first..).zip(cells).all(|(cell, found)| found == ((cell + all - STEPS) % all) as f32);
        println!("rank {}: {}", world.rank(), if is_right { "RIGHT" } else { "WRONG" });
    }
}
