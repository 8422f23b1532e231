//! The workloads of the `bench` script. Rank 0 prints the time of the loop and its own peak memory.

use std::{ops::Range, time::Instant};

use cudarc::driver::{CudaStream, LaunchConfig, PushKernelArg};
use mpi::{
    point_to_point::send_receive_into,
    request::{WaitGuard, scope},
    traits::{Communicator, CommunicatorCollectives, Destination, Source},
};

use crate::rig::{Result, Rig, Words, neighbours, set, shift, world};

pub fn run(rig: &Rig, name: &str, steps: usize, size: usize) -> Result {
    match name {
        "jacobi" => jacobi(rig, steps, size),
        "launches" => launches(rig, steps),
        "steps" => mixed_steps(rig, steps, size),
        "race" => race(rig, steps),
        _ => Err(format!("there is no workload `{name}`").into()),
    }
}

/// Times `steps` steps, after a few that load kernels and connect ranks.
fn measure(rig: &Rig, steps: usize, mut step: impl FnMut(usize) -> Result) -> Result {
    let mut run = |steps: usize| -> Result<f64> {
        let start = Instant::now();
        (0..steps).try_for_each(&mut step)?;
        rig.context.synchronize()?;
        world().barrier();
        Ok(start.elapsed().as_secs_f64())
    };
    let mut seconds = 0.0;
    for steps in [steps.min(10), steps] {
        seconds = run(steps)?;
    }
    if world().rank() == 0 {
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no peak memory")?;
        println!("loop seconds: {seconds:.6}\npeak memory: {}", peak.trim());
    }
    Ok(())
}

/// Each rank has `side` rows of `side` doubles. The edge rows are exchanged while the inside is relaxed.
fn jacobi(rig: &Rig, steps: usize, side: usize) -> Result {
    let ([edges, inside], relax, world) = (rig.streams(), rig.kernel("relax")?, world());
    let grids = [rig.device(2 * side * (side + 2))?, rig.device(2 * side * (side + 2))?];
    let [above, below] = neighbours(&world);
    measure(rig, steps, |step| {
        let (old, new) = (grids[step % 2], grids[1 - step % 2]);
        let sweep = |stream: &CudaStream, rows: Range<usize>| {
            let grid_dim = ((side as u32).div_ceil(256), rows.len() as u32, 1);
            let config = LaunchConfig { grid_dim, block_dim: (256, 1, 1), shared_mem_bytes: 0 };
            let [side, first, last] = [side, rows.start, rows.end].map(|number| number as i32);
            let mut launch = stream.launch_builder(&relax);
            unsafe { launch.arg(&new.address).arg(&old.address).arg(&side).arg(&first).arg(&last).launch(config) }
        };
        let row = |index: usize| new.part(2 * side * index..2 * side * (index + 1));
        edges.join(&inside)?;
        sweep(&edges, 1..2)?;
        sweep(&edges, side..side + 1)?;
        sweep(&inside, 2..side)?;
        edges.synchronize()?;
        send_receive_into(&row(1).outgoing(), &above, &mut row(side + 1).incoming(), &below);
        send_receive_into(&row(side).outgoing(), &below, &mut row(0).incoming(), &above);
        Ok(())
    })
}

fn launches(rig: &Rig, steps: usize) -> Result {
    let ([to, from], [stream]) = (rig.buffers(), rig.streams());
    measure(rig, steps, |_| rig.mix(&stream, to.part(0..32), from))
}

/// Each step makes and drops a stream, an event, an allocation and a request, and uses one of `live` allocations.
fn mixed_steps(rig: &Rig, steps: usize, live: usize) -> Result {
    let ([inbox], [main], world) = (rig.buffers(), rig.streams(), world());
    let buffers: Vec<Words> = (0..live).map(|_| rig.device(8)).collect::<Result<_>>()?;
    let [previous, next] = neighbours(&world);
    measure(rig, steps, |step| {
        let (buffer, side) = (buffers[step % live], main.fork()?);
        drop(side.alloc_zeros::<u32>(8)?);
        rig.fill(&side, buffer)?;
        side.record_event(None)?.synchronize()?;
        let mut incoming = inbox.incoming();
        scope(|scope| {
            let _guard = WaitGuard::from(previous.immediate_receive_into(scope, &mut incoming));
            next.send(&buffer.outgoing());
        });
        Ok(())
    })
}

/// The same race in every step, with no wait at all.
fn race(rig: &Rig, steps: usize) -> Result {
    let ([data, inbox], [stream]) = (rig.buffers(), rig.streams());
    measure(rig, steps, |_| {
        set(&stream, data, 1)?;
        shift(inbox, data); //~ unsynced_mpi_buffer
        Ok(())
    })
}
