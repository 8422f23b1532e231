//! Code that cannot be seen may wait for what it is given, whatever it is called, and for nothing else.

use std::io::Write;

use support::*;

fn named_like_a_wait(gpu: &Gpu, stream: &Arc<CudaStream>, child: &mut std::process::Child) -> Result {
    let mut a = field(stream)?;
    gpu.fill(stream, &mut a)?;
    std::io::stdout().flush()?;
    child.wait()?;
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}

fn given_the_stream(gpu: &Gpu, stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    gpu.fill(stream, &mut a)?;
    std::any::type_name_of_val(stream); //~ lost
    send(&a);
    Ok(())
}

fn given_another_stream(gpu: &Gpu) -> Result {
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let mut a = field(&stream)?;
    gpu.fill(&stream, &mut a)?;
    std::any::type_name_of_val(&other);
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}
