//! Whole programs with loops that run more often than the lint unrolls them.

mod a_size_check_before_host_loops {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let (n, w) = (input("N"), input("W"));
        if n < 30 || w < 9 {
            return Err("x".into());
        }
        let mut a = stream.alloc_zeros::<f32>(n)?;
        let f = |x: usize, y: usize| (x + y) as f32;
        let v: Vec<f32> = (0..n).flat_map(|y| (0..w).map(move |x| (x, y))).map(|(x, y)| f(x, y)).collect();
        stream.memcpy_htod(&v, &mut a)?;
        stream.synchronize()?; //~ needed
        send(&a);
        Ok(())
    }
}

mod a_large_count_after_the_loop {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let n = input("N");
        let mut a = field(&stream)?;
        for _ in 0..n {
            gpu.fill(&stream, &mut a)?;
            stream.synchronize()?;
        }
        if n > 100 {
            gpu.fill(&stream, &mut a)?;
            stream.synchronize()?; //~ needed
            send(&a);
        }
        Ok(())
    }
}

mod many_ranks {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let w = world();
        let mut a = field(&stream)?;
        for p in 0..w.size() {
            if p != w.rank() {
                w.process_at_rank(p).send(&Raw::of(&a));
            }
        }
        assert!(w.size() % 2 == 0);
        if w.size() < 4 {
            eprintln!("needs 4");
            return Ok(());
        }
        gpu.fill(&stream, &mut a)?;
        stream.synchronize()?; //~ needed
        send(&a);
        Ok(())
    }
}

mod after_warming_up {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let mut a = field(&stream)?;
        let steps = input("S");
        for step in 0..steps {
            gpu.fill(&stream, &mut a)?;
            if step >= 10 {
                stream.synchronize()?; //~ needed
                send(&a);
            }
        }
        Ok(())
    }
}

mod halfway {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let mut a = field(&stream)?;
        for step in 0..100 {
            gpu.fill(&stream, &mut a)?;
            if step == 50 {
                stream.synchronize()?; //~ needed
                send(&a);
            }
        }
        Ok(())
    }
}

mod a_reduction_tree {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let w = world();
        let mut a = field(&stream)?;
        let mut n = 0;
        let mut host = vec![0.0f32; 1000];
        for i in 0..1000 {
            for j in 0..1000 {
                if host[i] > host[j] {
                    n += 1;
                }
            }
        }
        let mut k = 1;
        while k < w.size() {
            k *= 2;
        }
        let mut mask = 1;
        while mask < k {
            gpu.fill(&stream, &mut a)?;
            if w.rank() & mask != 0 {
                stream.synchronize()?; //~ needed
                send(&a);
                break;
            }
            mask <<= 1;
        }
        Ok(())
    }
}

mod a_counter_that_is_reset {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let (mut a, mut since) = (field(&stream)?, 0);
        for step in 0..1000 {
            gpu.fill(&stream, &mut a)?;
            since += 1;
            if since == 10 {
                stream.synchronize()?;
                since = 0;
            }
            if step % 10 == 9 {
                send(&a);
            }
        }
        Ok(())
    }
}

mod a_wait_in_one_late_pass {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::untracked()?;
        let (stream, side) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
        let (mut a, mut b, mut c) = (field(&stream)?, field(&stream)?, field(&stream)?);
        gpu.fill(&stream, &mut a)?;
        for step in 0..100 {
            if step == 50 {
                stream.synchronize()?; //~ needed
            }
        }
        send(&a);
        gpu.fill(&stream, &mut b)?;
        for step in 0..100 {
            if step == 51 {
                side.join(&stream)?; //~ needed
            }
        }
        gpu.add(&side, &mut c, &b)?;
        side.synchronize()?;
        Ok(())
    }
}

mod a_wait_halfway_through_an_unknown_count {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let (mut a, steps) = (field(&stream)?, input("STEPS"));
        if steps == 0 {
            return Ok(());
        }
        gpu.fill(&stream, &mut a)?;
        for step in 0..steps {
            if step == steps / 2 {
                stream.synchronize()?; //~ needed
            }
        }
        send(&a);
        Ok(())
    }
}

mod a_late_wait_for_other_work {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let (stream, side) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
        let (mut a, mut b, is_timed) = (field(&stream)?, field(&stream)?, input("TIMED") > 0);
        gpu.fill(&side, &mut b)?;
        for step in 0..100 {
            gpu.fill(&stream, &mut a)?;
            if step == 50 {
                stream.synchronize()?;
                if is_timed {
                    side.synchronize()?;
                }
            }
        }
        send(&a); //~ unsynced_mpi_buffer
        send(&b); //~ unsynced_mpi_buffer
        Ok(())
    }
}

mod a_use_after_a_late_wait {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let mut a = field(&stream)?;
        gpu.fill(&stream, &mut a)?;
        for step in 0..100 { //~ lost
            if step > 50 {
                send(&a);
            }
            if step == 50 {
                stream.synchronize()?; //~ needed
            }
        }
        Ok(())
    }
}

mod a_late_wait_in_a_callee {
    use support::*;

    fn warm_up(stream: &CudaStream) -> Result {
        for step in 0..100 {
            if step == 50 {
                stream.synchronize()?; //~ needed
            }
        }
        Ok(())
    }

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let mut a = field(&stream)?;
        gpu.fill(&stream, &mut a)?;
        warm_up(&stream)?;
        send(&a);
        Ok(())
    }
}

mod an_event_and_a_flag_from_one_late_pass {
    use support::*;

    fn main() -> Result {
        let gpu = Gpu::new()?;
        let stream = gpu.ctx.new_stream()?;
        let (mut a, mut b) = (field(&stream)?, field(&stream)?);
        let (mut filled, mut is_warm) = (None, false);
        gpu.fill(&stream, &mut a)?;
        for step in 0..100 {
            gpu.fill(&stream, &mut b)?;
            if step == 50 {
                filled = Some(stream.record_event(None)?);
                is_warm = true;
            }
        }
        if let Some(filled) = filled {
            filled.synchronize()?; //~ needed
        }
        send(&a);
        gpu.fill(&stream, &mut b)?;
        if is_warm {
            stream.synchronize()?; //~ needed
        }
        send(&b);
        Ok(())
    }
}
