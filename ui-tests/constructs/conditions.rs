//! Branches, early exits and loops.

use support::*;

fn the_same_condition() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let rank = world().rank();
    if rank > 0 {
        gpu.fill(&stream, &mut a)?;
    }
    if rank != 0 {
        stream.synchronize()?; //~ needed
    }
    send(&a);
    Ok(())
}

fn a_rank_above_zero_is_not_alone() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let a = stream.clone_htod(&[1.0; 64])?;
    if world().size() > 1 {
        stream.synchronize()?; //~ needed
    }
    if world().rank() > 0 || world().rank() < world().size() - 1 {
        send(&a);
    }
    Ok(())
}

fn a_long_loop_behind_a_size_check() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let (mut a, height, ranks) = (field(&stream)?, input("HEIGHT"), world().size() as usize);
    if height < 30 * ranks {
        return Err("too few rows".into());
    }
    for _ in 0..height / ranks {
        gpu.fill(&stream, &mut a)?;
    }
    stream.synchronize()?; //~ needed
    send(&a);
    Ok(())
}

fn a_dirty_flag() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mut dirty = false;
    for step in 0..input("STEPS") {
        if step % input("EVERY") == 1 {
            gpu.fill(&stream, &mut a)?;
            dirty = true;
        }
        if std::mem::take(&mut dirty) {
            stream.synchronize()?; //~ needed
        }
        send(&a);
    }
    Ok(())
}

fn an_optional_event() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let done = if input("MODE") == 2 {
        gpu.fill(&stream, &mut a)?;
        Some(stream.record_event(None)?)
    } else {
        None
    };
    let Some(done) = done else {
        send(&a);
        return Ok(());
    };
    done.synchronize()?; //~ needed
    send(&a);
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Direct,
    Staged,
    Chunked { parts: usize },
}

fn by_variant(route: Route) -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    gpu.fill(&stream, &mut a)?;
    if !matches!(route, Route::Staged) {
        stream.synchronize()?; //~ needed
    }
    match route {
        Route::Chunked { parts } if parts > 1 => send(&a.slice(..a.len() / parts)),
        _ if route == Route::Staged => world().process_at_rank(1).send(&stream.clone_dtoh(&a)?[..]),
        _ => send(&a),
    }
    Ok(())
}

fn a_rare_step() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    for step in 1..=10_000 {
        gpu.fill(&stream, &mut a)?;
        if step % 250 == 0 {
            stream.synchronize()?; //~ needed
            send(&a);
        }
    }
    Ok(())
}

fn the_last_step() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let (mut step, steps) = (0, 500);
    while step < steps {
        gpu.fill(&stream, &mut a)?;
        step += 1;
        if step == steps {
            stream.synchronize()?; //~ needed
        }
    }
    send(&a);
    Ok(())
}

fn a_continue_skips_the_wait() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    'steps: for step in 0..input("STEPS") {
        send(&a); //~ unsynced_mpi_buffer
        gpu.fill(&stream, &mut a)?;
        for pass in 0..2 {
            if step + pass == input("SKIP") {
                continue 'steps;
            }
        }
        stream.synchronize()?;
    }
    Ok(())
}

fn until_converged() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    let mut residual = f32::MAX;
    loop {
        receive(&mut b);
        gpu.add(&stream, &mut a, &b)?;
        stream.synchronize()?; //~ needed
        world().all_reduce_into(&0.5f32, &mut residual, SystemOperation::max());
        if residual < 1e-6 {
            break;
        }
    }
    Ok(())
}

fn an_ignored_query() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    gpu.fill(&stream, &mut a)?;
    let done = stream.record_event(None)?;
    if !done.is_complete() {
        done.synchronize()?; //~ needed
    }
    send(&a);
    Ok(())
}

fn errors_give_up() -> Result {
    let gpu = Gpu::untracked()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    gpu.add(&other, &mut b, &a)?;
    if input("SIZE") > 1 << 20 {
        return Err("too large".into());
    }
    other.synchronize()?; //~ needed
    Ok(())
}

fn descend(gpu: &Gpu, stream: &Arc<CudaStream>, level: usize) -> Result {
    let mut grid = field(stream)?;
    if level > 0 {
        descend(gpu, stream, level - 1)?;
    }
    gpu.fill(stream, &mut grid)?;
    stream.synchronize()?; //~ needed
    send(&grid);
    Ok(())
}

fn a_wait_in_debug_builds_only(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    gpu.fill(stream, a)?;
    debug_assert!(stream.synchronize().is_ok());
    #[cfg(debug_assertions)]
    stream.synchronize()?;
    send(a); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_wait_in_each_build(gpu: &Gpu, stream: &Arc<CudaStream>, a: &mut Field) -> Result {
    gpu.fill(stream, a)?;
    if cfg!(debug_assertions) {
        gpu.ctx.synchronize()?; //~ needed
    }
    #[cfg(not(debug_assertions))]
    stream.synchronize()?;
    send(a);
    Ok(())
}
