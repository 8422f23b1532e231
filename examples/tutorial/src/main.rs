use cudarc::driver::{CudaContext, DevicePtr};
use mpi::{collective::SystemOperation, datatype::DynBuffer, topology::SimpleCommunicator, traits::*};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each rank has a 1 on its GPU. Adds them up.
fn total(world: &SimpleCommunicator) -> Result<i32> {
    let stream = CudaContext::new(0)?.new_stream()?;
    let one = stream.clone_htod(&[1])?;
    let mut outgoing = stream.alloc_zeros::<i32>(1)?;
    stream.synchronize()?;

    stream.memcpy_dtod(&one, &mut outgoing)?;
    let (address, _guard) = outgoing.device_ptr(&stream);
    // SAFETY: `outgoing` holds one `i32`, and outlives the message.
    let message = unsafe { DynBuffer::from_raw(address as *const i32, 1, i32::equivalent_datatype()) };
    let mut sum = 0;
    world.all_reduce_into(&message, &mut sum, SystemOperation::sum());
    Ok(sum)
}

fn main() -> Result<()> {
    let universe = mpi::initialize().ok_or("MPI is already initialized")?;
    let world = universe.world();
    let sum = total(&world)?;
    if world.rank() == 0 {
        println!("the total is {sum}");
    }
    Ok(())
}
