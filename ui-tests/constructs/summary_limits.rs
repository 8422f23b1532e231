//! Races that following a callee finds, and that its summary is known to miss.

use support::*;

struct Stage {
    gpu: Gpu,
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    values: Field,
    is_dirty: bool,
    graph: Option<CudaGraph>,
}

impl Stage {
    fn new() -> Result<Self> {
        let gpu = Gpu::untracked()?;
        let (compute, copy) = (gpu.ctx.new_stream()?, gpu.ctx.new_stream()?);
        Ok(Self { values: field(&compute)?, is_dirty: false, graph: None, gpu, compute, copy })
    }

    fn clear(&mut self) -> Result {
        self.is_dirty = false;
        Ok(self.copy.memset_zeros(&mut self.values)?)
    }

    fn refill(&mut self, waits: bool) -> Result {
        if waits {
            self.compute.join(&self.copy)?;
        }
        self.gpu.fill(&self.compute, &mut self.values) //~ cross_stream_race
    }

    fn three_uploads(&self) -> Result<Vec<Field>> {
        Ok(vec![field(&self.copy)?, field(&self.copy)?, self.copy.alloc_zeros(64)?])
    }

    fn upload_into(&self, all: &mut Vec<Field>) -> Result {
        all.push(self.copy.alloc_zeros(64)?);
        Ok(())
    }

    fn capture(&mut self) -> Result {
        self.compute.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        self.gpu.fill(&self.compute, &mut self.values)?;
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        self.graph = self.compute.end_capture(flags)?;
        Ok(())
    }
}

fn a_stored_flag(stage: &mut Stage) -> Result {
    stage.clear()?;
    if stage.is_dirty {
        stage.copy.synchronize()?;
    }
    world().process_at_rank(1).send(&Raw::of(&stage.values)); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_wait_under_a_condition_before_the_use(stage: &mut Stage) -> Result {
    stage.copy.memset_zeros(&mut stage.values)?;
    stage.refill(false)
}

fn the_third_element(stage: &Stage) -> Result {
    let all = stage.three_uploads()?;
    world().process_at_rank(1).send(&Raw::of(&all[2])); //~ temporary_device_buffer
    Ok(stage.copy.synchronize()?)
}

fn an_added_element(stage: &Stage) -> Result {
    let mut all = Vec::new();
    stage.upload_into(&mut all)?;
    world().process_at_rank(1).send(&Raw::of(&all[0])); //~ temporary_device_buffer
    Ok(stage.copy.synchronize()?)
}

fn a_stored_graph(stage: &mut Stage) -> Result {
    stage.capture()?;
    stage.graph.as_ref().unwrap().launch()?;
    world().process_at_rank(1).send(&Raw::of(&stage.values)); //~ unsynced_mpi_buffer
    Ok(())
}
