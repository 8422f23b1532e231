//! Which bytes a kernel touches.

use cudarc::driver::{LaunchConfig, PushKernelArg};

use super::Scenario;
use crate::rig::{Fields, Result, Rig, receive, send, threads};

pub const ALL: &[Scenario] = &[
    a_guard_ends_the_range,
    an_input_may_be_read_but_not_written,
    grid_stride_loops_interleave,
    the_inside_of_a_grid_leaves_its_rim,
    pointers_inside_a_struct,
    atomics_race_only_with_other_accesses,
];

fn a_guard_ends_the_range(rig: &Rig) -> Result {
    let ([data], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, data.part(3..40))?;
    receive(data.part(0..3));
    receive(data.part(40..64));
    rig.cure(|| stream.synchronize())?;
    send(data.part(39..64)); //~ unsynced_mpi_buffer
    Ok(())
}

fn an_input_may_be_read_but_not_written(rig: &Rig) -> Result {
    let ([input, output], [stream, reader]) = (rig.buffers(), rig.streams());
    let [other] = rig.buffers();
    rig.mix(&stream, output, input)?;
    rig.mix(&reader, other, input)?;
    send(input);
    reader.synchronize()?;
    rig.cure(|| stream.synchronize())?;
    receive(input); //~ async_input_reuse
    Ok(())
}

fn grid_stride_loops_interleave(rig: &Rig) -> Result {
    let (data, [even, odd], kernel) = (rig.device(200)?, rig.streams(), rig.kernel("fill_strided")?);
    for (stream, first) in [(&even, data.address), (&odd, data.address + 4)] {
        unsafe { stream.launch_builder(&kernel).arg(&first).arg(&100).arg(&2).launch(threads(32)) }?;
    }
    odd.synchronize()?;
    send(data.part(199..200));
    rig.cure(|| even.synchronize())?;
    send(data.part(198..200)); //~ unsynced_mpi_buffer
    Ok(())
}

fn the_inside_of_a_grid_leaves_its_rim(rig: &Rig) -> Result {
    let ([grid], [stream], kernel) = (rig.buffers(), rig.streams(), rig.kernel("fill_inside")?);
    let config = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (8, 1, 1), shared_mem_bytes: 0 };
    unsafe { stream.launch_builder(&kernel).arg(&grid.address).arg(&8).launch(config) }?;
    for rim in [0..9, 23..25, 55..64] {
        receive(grid.part(rim));
    }
    rig.cure(|| stream.synchronize())?;
    receive(grid.part(23..26)); //~ unsynced_mpi_buffer
    Ok(())
}

fn pointers_inside_a_struct(rig: &Rig) -> Result {
    let ([from, to], [stream], kernel) = (rig.buffers(), rig.streams(), rig.kernel("copy_fields")?);
    let fields = Fields { n: 10, from: from.address, to: to.address };
    unsafe { stream.launch_builder(&kernel).arg(&fields).launch(threads(64)) }?;
    send(from);
    send(to.part(10..64));
    rig.cure(|| stream.synchronize())?;
    send(to); //~ unsynced_mpi_buffer
    Ok(())
}

fn atomics_race_only_with_other_accesses(rig: &Rig) -> Result {
    let ([total], streams, kernel) = (rig.buffers(), rig.streams::<2>(), rig.kernel("count")?);
    for stream in &streams {
        unsafe { stream.launch_builder(&kernel).arg(&total.address).launch(threads(32)) }?;
    }
    streams[0].synchronize()?;
    rig.cure(|| streams[1].synchronize())?;
    send(total); //~ unsynced_mpi_buffer
    Ok(())
}
