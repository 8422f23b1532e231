//! Buffers, streams and events inside other values.

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    rc::Rc,
    sync::{Mutex, OnceLock},
};

use support::*;

struct Slot {
    inbox: Field,
    idle: Option<CudaEvent>,
}

fn a_ring() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mut ring = (0..3).map(|_| Ok(Slot { inbox: field(&stream)?, idle: None })).collect::<Result<Vec<_>>>()?;
    for step in 0..input("STEPS") {
        let at = step % ring.len();
        if let Some(idle) = ring[at].idle.take() {
            idle.synchronize()?; //~ needed
        }
        receive(&mut ring[at].inbox);
        gpu.add(&stream, &mut a, &ring[at].inbox)?;
        ring[at].idle = Some(stream.record_event(None)?);
    }
    Ok(())
}

fn the_wrong_slots_event() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mut inboxes = [field(&stream)?, field(&stream)?];
    let events = [gpu.ctx.new_event(None)?, gpu.ctx.new_event(None)?];
    let mut current = 0;
    for _ in 0..100 {
        gpu.fill(&stream, &mut inboxes[current])?;
        events[current].record(&stream)?;
        events[current ^ 1].synchronize()?;
        send(&inboxes[current]); //~ unsynced_mpi_buffer
        current = 1 - current;
    }
    Ok(())
}

fn a_queue() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut in_flight = VecDeque::new();
    for _ in 0..input("STEPS") {
        let batch = stream.alloc_zeros::<f32>(64)?;
        in_flight.push_back((batch, stream.record_event(None)?));
        if in_flight.len() > 1 {
            let (batch, done) = in_flight.pop_front().unwrap();
            done.synchronize()?; //~ needed
            send(&batch);
        }
    }
    for (batch, done) in in_flight.drain(..) {
        done.synchronize()?; //~ needed
        send(&batch);
    }
    Ok(())
}

fn a_stream_for_each_part() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let streams: Vec<_> = (0..input("PARTS")).map(|_| gpu.ctx.new_stream().unwrap()).collect();
    let mut parts: Vec<_> = streams.iter().map(|stream| field(stream).unwrap()).collect();
    streams.iter().zip(&mut parts).try_for_each(|(stream, part)| gpu.fill(stream, part))?;
    streams.iter().try_for_each(|stream| stream.synchronize())?; //~ needed
    parts.iter().enumerate().filter(|(at, _)| at % 2 == 0).for_each(|(_, part)| send(part));
    Ok(())
}

fn a_map() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    let mut fields = HashMap::new();
    fields.insert("density", a);
    fields.entry("pressure").or_insert(b);
    gpu.fill(&stream, fields.get_mut("density").unwrap())?;
    send(&fields["pressure"]);
    stream.synchronize()?; //~ needed
    fields.values().for_each(send);
    Ok(())
}

struct State {
    values: Mutex<Option<Box<Field>>>,
    stream: Rc<RefCell<Arc<CudaStream>>>,
}

fn behind_locks() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let state = Arc::new(State { values: Mutex::new(Some(Box::new(a))), stream: Rc::new(RefCell::new(stream)) });
    let twin = state.clone();
    gpu.fill(&state.stream.borrow(), state.values.lock().unwrap().as_mut().unwrap())?;
    twin.stream.borrow().synchronize()?; //~ needed
    if let Some(values) = &*twin.values.lock().unwrap() {
        send(values.as_ref());
    }
    Ok(())
}

static STREAM: OnceLock<Arc<CudaStream>> = OnceLock::new();

fn in_a_static() -> Result {
    let gpu = Gpu::new()?;
    let stream = || STREAM.get_or_init(|| gpu.ctx.new_stream().unwrap());
    let mut a = field(stream())?;
    gpu.fill(stream(), &mut a)?;
    stream().synchronize()?; //~ needed
    send(&a);
    Ok(())
}

fn rotated() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    let mut levels = [a, b, field(&stream)?];
    for _ in 0..input("STEPS") {
        let [old, _, new] = &mut levels;
        gpu.add(&stream, new, old)?;
        stream.synchronize()?; //~ needed
        levels.rotate_left(1);
        send(&levels[1]);
    }
    Ok(())
}

fn swapped_by_assignment() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    for _ in 0..7 {
        gpu.fill(&stream, &mut a)?;
        send(&b);
        stream.synchronize()?; //~ needed
        (a, b) = (b, a);
    }
    Ok(())
}

struct Pool(Vec<Field>);

impl Pool {
    fn take(&mut self, stream: &Arc<CudaStream>) -> Result<Field> {
        self.0.pop().map_or_else(|| field(stream), Ok)
    }
}

fn from_a_pool() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let mut pool = Pool(Vec::new());
    for _ in 0..input("STEPS") {
        let mut inbox = pool.take(&stream)?;
        receive(&mut inbox);
        gpu.add(&stream, &mut a, &inbox)?;
        stream.synchronize()?; //~ needed
        pool.0.push(inbox);
    }
    Ok(())
}

fn after_loops_over_composed_iterators(stream: &Arc<CudaStream>, first: &[usize], second: &[usize]) -> Result {
    let (mut a, mut total) = (field(stream)?, 0);
    for number in if input("SIDE") > 0 { first } else { second } {
        total += number;
    }
    for number in first.iter().chain(second) {
        total += number;
    }
    stream.memset_zeros(&mut a)?;
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}

fn after_a_loop_over_a_long_list(stream: &Arc<CudaStream>) -> Result {
    let mut a = field(stream)?;
    for size in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20] {
        stream.memset_zeros(&mut a.slice_mut(..size))?;
    }
    send(&a); //~ unsynced_mpi_buffer
    Ok(())
}

fn in_an_entry(stream: &Arc<CudaStream>, cache: &mut std::collections::HashMap<usize, Field>) -> Result {
    use std::collections::hash_map::Entry;
    let a = match cache.entry(input("KEY")) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(field(stream)?),
    };
    stream.memset_zeros(a)?;
    send(a); //~ unsynced_mpi_buffer
    Ok(())
}

fn by_address() -> Result {
    let gpu = Gpu::new()?;
    let (stream, other) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
    let (mut a, mut b) = (field(&stream)?, field(&other)?);
    let (first, second) = (a.device_ptr(&stream).0, b.device_ptr(&other).0);
    let mut owners = HashMap::new();
    owners.insert(first, stream.clone());
    owners.insert(second, other.clone());
    gpu.fill(&stream, &mut a)?;
    owners[&first].synchronize()?; //~ needed
    send(&a);
    Ok(())
}

fn by_a_key_that_is_lost(gpu: &Gpu, stream: &Arc<CudaStream>, done: &mut HashMap<usize, CudaEvent>) -> Result {
    let mut a = field(stream)?;
    gpu.fill(stream, &mut a)?;
    done.insert(7, stream.record_event(None)?);
    done[&format!("{stream:?}").len()].synchronize()?; //~ lost
    send(&a);
    Ok(())
}
