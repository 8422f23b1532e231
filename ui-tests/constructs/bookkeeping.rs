//! Programs that keep their own books on what is in flight, or whose conditions are related by arithmetic.

use std::{
    collections::HashSet,
    sync::{
        Barrier,
        atomic::{AtomicBool, Ordering},
    },
};

use support::*;

struct Tracked {
    data: Field,
    version: u64,
    synced: u64,
}

impl Tracked {
    fn host_ready(&mut self, stream: &CudaStream) -> Result<&Field> {
        if self.version != self.synced {
            stream.synchronize()?; //~ needed
            self.synced = self.version;
        }
        Ok(&self.data)
    }
}

fn version_counters() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut tracked = Tracked { data: field(&stream)?, version: 0, synced: 0 };
    for i in 0..input("N") {
        if i % 7 != 3 {
            gpu.fill(&stream, &mut tracked.data)?;
            tracked.version += 1;
        }
        send(tracked.host_ready(&stream)?);
    }
    Ok(())
}

fn a_set_of_streams() -> Result {
    let gpu = Gpu::new()?;
    let streams = [gpu.ctx.new_stream()?, gpu.ctx.new_stream()?];
    let mut a = field(&streams[0])?;
    let mut dirty = HashSet::new();
    let k = input("K") % 2;
    gpu.fill(&streams[k], &mut a)?;
    dirty.insert(k);
    for k in dirty.drain() { //~ lost
        streams[k].synchronize()?; //~ lost
    }
    send(&a);
    Ok(())
}

fn a_set_of_names() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mut dirty = HashSet::new();
    gpu.fill(&stream, &mut a)?;
    dirty.insert("a");
    if dirty.contains("a") {
        stream.synchronize()?;
    }
    send(&a);
    Ok(())
}

fn any_flag() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mut busy = vec![false; input("N")];
    let k = input("K");
    gpu.fill(&stream, &mut a)?;
    busy[k] = true;
    if busy.iter().any(|b| *b) {
        stream.synchronize()?;
    }
    send(&a);
    Ok(())
}

fn a_flag_for_each_slot() -> Result {
    let gpu = Gpu::new()?;
    let n = input("N");
    let streams: Vec<_> = (0..n).map(|_| gpu.ctx.new_stream().unwrap()).collect();
    let mut buffers: Vec<_> = streams.iter().map(|stream| field(stream).unwrap()).collect();
    let mut busy = vec![false; n];
    for i in 0..input("STEPS") {
        let k = i % n;
        if busy[k] {
            streams[k].synchronize()?; //~ needed
        }
        receive(&mut buffers[k]);
        gpu.fill(&streams[k], &mut buffers[k])?;
        busy[k] = true;
    }
    Ok(())
}

fn a_spinning_thread() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let done = AtomicBool::new(false);
    let raw = Raw::of(&a);
    std::thread::scope(|scope| {
        scope.spawn(|| { //~ lost
            while !done.load(Ordering::Acquire) {
                std::hint::spin_loop();
            }
            world().process_at_rank(0).send(&raw);
        });
        gpu.fill(&stream, &mut a).unwrap();
        stream.synchronize().unwrap();
        done.store(true, Ordering::Release);
    });
    Ok(())
}

fn a_thread_that_only_waits() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let b = Barrier::new(2);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            b.wait();
            stream.synchronize().unwrap();
            b.wait();
        });
        gpu.fill(&stream, &mut a).unwrap();
        b.wait(); //~ lost
        b.wait();
        send(&a);
    });
    Ok(())
}

fn two_spellings_of_a_period() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let every = input("E");
    for i in 0..input("N") {
        gpu.fill(&stream, &mut a)?;
        if (i + 1) % every == 0 {
            stream.synchronize()?;
        }
        if i % every == every - 1 {
            send(&a);
        }
    }
    Ok(())
}

fn an_empty_list_needs_no_wait() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let peers: Vec<i32> = (0..world().size()).filter(|p| *p != world().rank()).collect();
    gpu.fill(&stream, &mut a)?;
    if !peers.is_empty() {
        stream.synchronize()?;
    }
    for _ in &peers {
        send(&a);
    }
    Ok(())
}

fn a_product_of_sizes() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let (nx, ny) = (input("X"), input("Y"));
    if nx * ny > 0 {
        gpu.fill(&stream, &mut a)?;
    }
    if nx > 0 {
        stream.synchronize()?;
    }
    send(&a);
    Ok(())
}

fn a_mode_in_a_string() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mode = std::env::var("M").unwrap_or_else(|_| "direct".to_string());
    gpu.fill(&stream, &mut a)?;
    if mode == "direct" {
        stream.synchronize()?; //~ needed
    }
    match mode.as_str() {
        "direct" => send(&a),
        _ => {
            stream.clone_dtoh(&a)?;
        }
    }
    Ok(())
}

fn the_last_item_waits() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut parts = vec![field(&stream)?, field(&stream)?, field(&stream)?];
    let mut it = parts.iter_mut().peekable();
    while let Some(p) = it.next() {
        gpu.fill(&stream, p)?;
        if it.peek().is_none() {
            stream.synchronize()?; //~ needed
        }
    }
    parts.iter().for_each(send);
    Ok(())
}

fn the_last_event_covers_all() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut parts = vec![field(&stream)?, field(&stream)?];
    let events: Vec<_> = parts
        .iter_mut()
        .map(|p| {
            gpu.fill(&stream, p).unwrap();
            stream.record_event(None).unwrap()
        })
        .collect();
    events.iter().last().unwrap().synchronize()?; //~ needed
    for w in parts.windows(2) {
        send(&w[0]);
        send(&w[1]);
    }
    Ok(())
}

fn all_events_are_polled() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut parts = vec![field(&stream)?, field(&stream)?];
    let events: Vec<_> = parts
        .iter_mut()
        .map(|p| {
            gpu.fill(&stream, p).unwrap();
            stream.record_event(None).unwrap()
        })
        .collect();
    while !events.iter().all(CudaEvent::is_complete) {} //~ needed
    let (x, y) = parts.split_first().unwrap();
    send(x);
    send(&y[0]);
    Ok(())
}

fn whichever_is_ready() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut pending = Vec::new();
    for _ in 0..2 {
        let b = stream.alloc_zeros::<f32>(4)?;
        pending.push((b, stream.record_event(None)?));
    }
    while !pending.is_empty() {
        if let Some(at) = pending.iter().position(|(_, event)| event.is_complete()) {
            let (b, _) = pending.swap_remove(at);
            send(&b);
        }
    }
    Ok(())
}

fn three_stages() -> Result {
    let gpu = Gpu::untracked()?;
    let (up, run, down) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let mut bufs = [field(&up)?, field(&up)?, field(&up)?];
    let host = vec![0.0f32; 4];
    let n = input("N");
    let mut out = unsafe { gpu.ctx.alloc_pinned::<f32>(4) }?;
    for i in 0..n + 2 {
        if i < n {
            up.memcpy_htod(&host, &mut bufs[i % 3])?;
        }
        if (1..=n).contains(&i) {
            gpu.fill(&run, &mut bufs[(i - 1) % 3])?;
        }
        if i >= 2 {
            down.memcpy_dtoh(&bufs[(i - 2) % 3], &mut out)?;
        }
        gpu.ctx.synchronize()?; //~ needed
    }
    Ok(())
}

fn from_any_first_step() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut sum = field(&stream)?;
    let mut b = [field(&stream)?, field(&stream)?];
    let events = [stream.record_event(None)?, stream.record_event(None)?];
    let start = input("START");
    for i in start..start + input("N") {
        let (current, next) = (i % 2, (i + 1) % 2);
        gpu.add(&stream, &mut sum, &b[current])?;
        events[current].record(&stream)?;
        events[next].synchronize()?; //~ needed
        receive(&mut b[next]);
    }
    Ok(())
}

fn a_resized_vector() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut fields = Vec::new();
    fields.resize_with(2, || field(&stream).unwrap());
    gpu.fill(&stream, &mut fields[0])?;
    stream.synchronize()?; //~ needed
    send(&fields[0]);
    Ok(())
}

fn nested_vectors() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut fields: Vec<Vec<Field>> = (0..3).map(|_| (0..2).map(|_| field(&stream).unwrap()).collect()).collect();
    for _ in 0..50 {
        for d in 0..3 {
            for part in fields[d].iter_mut() {
                gpu.fill(&stream, part)?;
            }
            stream.synchronize()?; //~ needed
            for part in fields.iter().flatten() {
                send(part);
            }
        }
    }
    Ok(())
}

fn an_event_for_each_chunk() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let a = field(&stream)?;
    let n = a.len();
    let chunk = input("C");
    let mut p = unsafe { gpu.ctx.alloc_pinned::<f32>(n) }?;
    let host = p.as_mut_slice()?;
    let mut events = vec![];
    for (i, part) in host.chunks_mut(chunk).enumerate() {
        stream.memcpy_dtoh(&a.slice(i * chunk..i * chunk + part.len()), part)?;
        events.push(stream.record_event(None)?);
    }
    for (part, event) in host.chunks(chunk).zip(&events) {
        event.synchronize()?; //~ needed
        world().process_at_rank(0).send(part);
    }
    Ok(())
}

fn a_short_last_chunk() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let n = a.len();
    let chunk = input("C");
    for lo in (0..n).step_by(chunk) {
        let hi = (lo + chunk).min(n);
        receive(&mut a.slice_mut(lo..hi));
        gpu.fill_view(&stream, &mut a.slice_mut(lo..hi))?;
    }
    stream.synchronize()?; //~ needed
    send(&a.slice(..chunk));
    Ok(())
}
