//! What a callee hands out, changes and drops. Following it and applying its summary give the same findings.

use std::collections::{HashMap, VecDeque};

use support::*;

struct Layer {
    weight: Field,
    cache: Option<Field>,
    position: usize,
}

enum Upload {
    Done(usize),
    Queued(Field),
}

struct Named {
    keys: Field,
    name: String,
}

impl Drop for Named {
    fn drop(&mut self) {
        println!("{} is gone", self.name);
    }
}

struct Table {
    keys: Field,
    used: usize,
}

struct Model {
    gpu: Gpu,
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    ready: CudaEvent,
    layers: Vec<Layer>,
    sequences: HashMap<u64, Field>,
    queue: VecDeque<Field>,
    scratch: Option<Field>,
    named: Named,
    table: Table,
    out: Field,
}

impl Model {
    fn new() -> Result<Self> {
        let gpu = Gpu::untracked()?;
        let (compute, copy, ready) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?, gpu.ctx.new_event(None)?);
        let layers = vec![Layer { weight: field(&compute)?, cache: None, position: 0 }];
        let mut sequences = HashMap::new();
        sequences.insert(0, field(&compute)?);
        let (queue, scratch) = (VecDeque::from([field(&compute)?]), Some(field(&compute)?));
        let named = Named { keys: field(&compute)?, name: "first".into() };
        let (table, out) = (Table { keys: field(&compute)?, used: 0 }, field(&compute)?);
        Ok(Self { gpu, compute, copy, ready, layers, sequences, queue, scratch, named, table, out })
    }

    fn accumulate(&mut self, term: &Field) -> Result {
        self.gpu.add(&self.compute, &mut self.out, term)?;
        Ok(self.compute.synchronize()?)
    }

    fn load_either(&self, is_large: bool) -> Result<Field> {
        if is_large {
            return Ok(self.copy.alloc_zeros(4096)?);
        }
        Ok(self.copy.clone_htod(&[1.0f32])?)
    }

    fn load_or_wait(&self, is_urgent: bool) -> Result<Field> {
        if is_urgent {
            return field(&self.copy);
        }
        Ok(self.copy.alloc_zeros(4096)?)
    }

    fn load_list(&self, count: usize) -> Result<Vec<Field>> {
        (0..count).map(|_| Ok(self.copy.alloc_zeros(64)?)).collect()
    }

    fn load_map(&self, names: &[&str]) -> Result<HashMap<String, Field>> {
        let mut all = HashMap::new();
        for name in names {
            all.insert(name.to_string(), self.copy.alloc_zeros(64)?);
        }
        Ok(all)
    }

    fn upload(&self) -> Result<Upload> {
        if std::env::var("SKIP").is_ok() {
            return Ok(Upload::Done(0));
        }
        let mut values = field(&self.compute)?;
        self.copy.memset_zeros(&mut values)?;
        Ok(Upload::Queued(values))
    }
}

fn one_of_two_buffers(model: &mut Model, is_large: bool) -> Result {
    let loaded = model.load_either(is_large)?;
    model.gpu.add(&model.compute, &mut model.out, &loaded)?; //~ cross_stream_race
    Ok(model.compute.synchronize()?)
}

fn the_one_of_two_that_is_ready(model: &mut Model) -> Result {
    let loaded = model.load_or_wait(true)?;
    model.accumulate(&loaded)
}

fn the_elements_of_a_list(model: &mut Model, count: usize) -> Result {
    for loaded in &model.load_list(count)? {
        model.gpu.add(&model.compute, &mut model.out, loaded)?; //~ cross_stream_race
        model.compute.synchronize()?;
    }
    Ok(())
}

fn the_values_of_a_map(model: &mut Model, names: &[&str]) -> Result {
    for loaded in model.load_map(names)?.values() {
        model.gpu.add(&model.compute, &mut model.out, loaded)?; //~ cross_stream_race
        model.compute.synchronize()?;
    }
    Ok(())
}

fn only_one_variant_has_work_in_flight(model: &mut Model) -> Result {
    match model.upload()? {
        Upload::Done(count) => println!("{count}"),
        Upload::Queued(values) => {
            model.copy.synchronize()?; //~ needed
            model.accumulate(&values)?;
        }
    }
    Ok(())
}

fn a_variant_is_used_too_soon(model: &mut Model) -> Result {
    if let Upload::Queued(values) = model.upload()? {
        model.gpu.add(&model.compute, &mut model.out, &values)?; //~ cross_stream_race
        model.gpu.ctx.synchronize()?;
    }
    Ok(())
}

impl Model {
    fn advance(&mut self) -> Result {
        for layer in &mut self.layers {
            self.copy.memset_zeros(&mut layer.weight)?;
            layer.position += 1;
        }
        Ok(())
    }

    fn ensure_cache(&mut self, at: usize) -> Result {
        if self.layers[at].cache.is_none() {
            self.layers[at].cache = Some(self.copy.alloc_zeros(64)?);
        }
        Ok(())
    }

    fn renew(&mut self, at: usize) -> Result {
        let old = std::mem::replace(&mut self.layers[at].weight, field(&self.compute)?);
        std::mem::forget(old);
        Ok(())
    }

    fn ensure_scratch(&mut self, is_too_small: bool) -> Result {
        if is_too_small {
            std::mem::forget(self.scratch.replace(field(&self.compute)?));
        }
        Ok(())
    }

    fn reset(&mut self, id: u64) -> Result {
        Ok(self.copy.memset_zeros(self.sequences.get_mut(&id).ok_or("no such sequence")?)?)
    }
}

fn a_counter_changes_beside_the_buffer(model: &mut Model) -> Result {
    model.advance()?;
    model.gpu.fill(&model.compute, &mut model.layers[0].weight) //~ cross_stream_race
}

fn a_buffer_is_put_into_an_element(model: &mut Model, at: usize) -> Result {
    model.ensure_cache(at)?;
    model.gpu.fill(&model.compute, model.layers[at].cache.as_mut().ok_or("no cache")?) //~ cross_stream_race
}

fn an_element_gets_another_buffer(model: &mut Model) -> Result {
    model.copy.memset_zeros(&mut model.layers[1].weight)?;
    model.renew(1)?;
    model.gpu.fill(&model.compute, &mut model.layers[1].weight)
}

fn a_buffer_stays_where_it_is_not_replaced(model: &mut Model) -> Result {
    model.copy.memset_zeros(model.scratch.as_mut().ok_or("no scratch")?)?;
    model.ensure_scratch(false)?;
    model.gpu.fill(&model.compute, model.scratch.as_mut().ok_or("no scratch")?)?; //~ cross_stream_race
    model.gpu.ctx.synchronize()?;
    model.copy.memset_zeros(model.scratch.as_mut().ok_or("no scratch")?)?;
    model.ensure_scratch(true)?;
    model.gpu.fill(&model.compute, model.scratch.as_mut().ok_or("no scratch")?)
}

fn a_value_is_found_by_its_key(model: &mut Model, id: u64, other: u64) -> Result {
    model.reset(id)?;
    model.gpu.fill(&model.compute, model.sequences.get_mut(&other).ok_or("no such sequence")?)?;
    model.gpu.fill(&model.compute, model.sequences.get_mut(&id).ok_or("no such sequence")?) //~ cross_stream_race
}

impl Model {
    fn fence_too_soon(&mut self) -> Result {
        self.copy.memset_zeros(&mut self.table.keys)?;
        self.compute.join(&self.copy)?;
        Ok(self.copy.memset_zeros(&mut self.out)?)
    }

    fn record_too_soon(&mut self) -> Result {
        self.copy.memset_zeros(&mut self.table.keys)?;
        self.ready.record(&self.copy)?;
        Ok(self.copy.memset_zeros(&mut self.out)?)
    }
}

fn a_join_covers_only_earlier_work(model: &mut Model) -> Result {
    model.fence_too_soon()?;
    model.gpu.fill(&model.compute, &mut model.table.keys)?;
    model.gpu.fill(&model.compute, &mut model.out) //~ cross_stream_race
}

fn so_does_an_event(model: &mut Model) -> Result {
    model.record_too_soon()?;
    model.compute.wait(&model.ready)?; //~ needed
    model.gpu.fill(&model.compute, &mut model.table.keys)?;
    model.gpu.fill(&model.compute, &mut model.out) //~ cross_stream_race
}

impl Model {
    fn rename(&mut self) -> Result {
        self.named = Named { keys: field(&self.compute)?, name: "second".into() }; //~ freed_in_flight
        Ok(())
    }

    fn grow(&mut self, needed: usize) -> Result {
        if self.table.used < needed {
            self.table = Table { keys: field(&self.compute)?, used: needed }; //~ freed_in_flight
        }
        Ok(())
    }

    fn unload(&mut self) {
        self.layers.clear(); //~ freed_in_flight
    }

    fn retire(&mut self) {
        self.queue.pop_front(); //~ freed_in_flight
    }

    fn retire_later(&mut self) -> Option<Field> {
        self.queue.pop_front()
    }
}

fn a_struct_with_a_destructor_is_dropped(model: &mut Model) -> Result {
    model.gpu.fill(&model.copy, &mut model.named.keys)?;
    model.rename()
}

fn a_struct_is_dropped_after_a_look_at_it(model: &mut Model, needed: usize) -> Result {
    model.gpu.fill(&model.copy, &mut model.table.keys)?;
    model.grow(needed)
}

fn a_list_is_cleared(model: &mut Model) -> Result {
    model.gpu.fill(&model.copy, &mut model.layers[0].weight)?;
    model.unload();
    Ok(())
}

fn an_element_is_popped(model: &mut Model) -> Result {
    model.gpu.fill(&model.copy, &mut model.queue[0])?;
    model.retire();
    Ok(())
}

fn a_popped_element_outlives_its_work(model: &mut Model) -> Result {
    model.gpu.fill(&model.copy, &mut model.queue[0])?;
    let oldest = model.retire_later();
    model.copy.synchronize()?; //~ needed
    Ok(())
}

fn a_list_is_cut_short(model: &Model) -> Result {
    let mut all = vec![field(&model.compute)?, field(&model.compute)?, field(&model.compute)?];
    model.gpu.fill(&model.copy, &mut all[1])?;
    all.truncate(2);
    all.truncate(1); //~ freed_in_flight
    Ok(())
}

impl Model {
    fn address_of(&self, element: usize) -> u64 {
        self.out.device_ptr(&self.compute).0 + 4 * element as u64
    }

    fn catch_up(&self, is_wanted: bool) -> Result {
        if is_wanted {
            self.compute.join(&self.copy)?;
        }
        Ok(())
    }
}

fn an_address_within_a_buffer_is_handed_out(model: &mut Model) -> Result {
    model.copy.memset_zeros(&mut model.out.slice_mut(32..48))?;
    world().process_at_rank(1).send(&Raw(model.address_of(8), 16));
    world().process_at_rank(1).send(&Raw(model.address_of(40), 16)); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_stream_waits_on_request(model: &mut Model) -> Result {
    model.gpu.fill(&model.copy, &mut model.out)?;
    model.catch_up(true)?; //~ needed
    model.gpu.fill(&model.compute, &mut model.out)
}

fn a_stream_is_told_not_to_wait(model: &mut Model) -> Result {
    model.gpu.fill(&model.copy, &mut model.out)?;
    model.catch_up(false)?;
    model.gpu.fill(&model.compute, &mut model.out) //~ cross_stream_race
}
