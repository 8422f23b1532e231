//! Functions that nothing calls, whose arguments are only known by their types.

use support::*;

pub struct Solver {
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    function: CudaFunction,
    faces: Vec<Field>,
    values: Option<Field>,
    is_direct: bool,
}

impl Solver {
    pub fn exchange(&mut self) -> Result {
        for face in &mut self.faces {
            unsafe { self.compute.launch_builder(&self.function).arg(face).launch(threads(64)) }?;
        }
        if self.is_direct {
            self.compute.synchronize()?; //~ needed
        }
        if self.is_direct {
            self.faces.iter().for_each(send);
        }
        Ok(())
    }

    pub fn wait_for_a_sibling(&mut self) -> Result {
        let values = self.values.as_mut().ok_or("there are no values")?;
        self.compute.memset_zeros(values)?;
        self.copy.synchronize()?;
        send(values); //~ unsynced_mpi_buffer
        Ok(())
    }

    pub fn wait_for_what_may_be_the_same(&mut self, values: &mut Field) -> Result {
        self.compute.memset_zeros(values)?;
        values.stream().synchronize()?; //~ needed
        send(values);
        Ok(())
    }

    pub fn tracking_may_be_on(&mut self, values: &mut Field) -> Result<Vec<f32>> {
        self.compute.memset_zeros(values)?;
        Ok(self.copy.clone_dtoh(values)?)
    }
}

pub struct Untracked {
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    values: Field,
}

impl Untracked {
    pub fn new(ctx: &Arc<CudaContext>) -> Result<Self> {
        unsafe { ctx.disable_event_tracking() };
        let (compute, copy) = (ctx.new_stream()?, ctx.new_stream()?);
        Ok(Self { values: compute.alloc_zeros(64)?, compute, copy })
    }

    pub fn reset(&mut self) -> Result<Vec<f32>> {
        self.compute.memset_zeros(&mut self.values)?;
        self.copy.join(&self.compute)?; //~ needed
        Ok(self.copy.clone_dtoh(&self.values)?)
    }
}

fn a_message_is_only_made_when_its_assertion_fails() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.default_stream();
    let a = field(&stream)?;
    let mut mirror = unsafe { gpu.ctx.alloc_pinned::<f32>(a.len()) }?;
    stream.memcpy_dtoh(&a, &mut mirror)?;
    assert!(a.len() > 3, "too short: {:?}", mirror.as_slice()?);
    assert_eq!(mirror.len(), a.len(), "{:?}", mirror.as_slice()?);
    assert_eq!(0.0, mirror.as_slice()?[0], "not cleared"); //~ unsynced_host_access
    Ok(())
}
