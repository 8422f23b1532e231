//! Public types whose users are out of sight.

use support::*;

pub struct Uploader {
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    values: Field,
}

impl Uploader {
    pub fn open(ctx: &Arc<CudaContext>) -> Result<Self> {
        unsafe { ctx.disable_event_tracking() };
        let (compute, copy) = (ctx.new_stream()?, ctx.new_stream()?);
        Ok(Self { values: field(&compute)?, compute, copy })
    }

    pub fn clear(&mut self) -> Result {
        Ok(self.compute.memset_zeros(&mut self.values)?)
    }

    pub fn no_user_can_wait_before_this(&self) -> Result<Vec<f32>> {
        Ok(self.copy.clone_dtoh(&self.values)?) //~ cross_stream_race
    }
}

pub struct WithAWait {
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    values: Field,
}

impl WithAWait {
    pub fn open(ctx: &Arc<CudaContext>) -> Result<Self> {
        unsafe { ctx.disable_event_tracking() };
        let (compute, copy) = (ctx.new_stream()?, ctx.new_stream()?);
        Ok(Self { values: field(&compute)?, compute, copy })
    }

    pub fn clear(&mut self) -> Result {
        Ok(self.compute.memset_zeros(&mut self.values)?)
    }

    pub fn finish(&self) -> Result {
        Ok(self.compute.synchronize()?)
    }

    pub fn users_are_meant_to_wait_before_this(&self) -> Result<Vec<f32>> {
        Ok(self.copy.clone_dtoh(&self.values)?)
    }
}

pub struct Forked {
    main: Arc<CudaStream>,
    side: Arc<CudaStream>,
}

impl Forked {
    pub fn open(ctx: &Arc<CudaContext>) -> Result<Self> {
        unsafe { ctx.disable_event_tracking() };
        Ok(Self { main: ctx.new_stream()?, side: ctx.new_stream()? })
    }

    pub fn zeros(&self) -> Result<Field> {
        Ok(self.main.alloc_zeros(64)?)
    }

    pub fn work_on_a_lent_buffer(&self, values: &mut Field) -> Result {
        self.side.join(&self.main)?; //~ needed
        self.side.memset_zeros(values)?;
        self.main.join(&self.side)?; //~ needed
        Ok(())
    }
}

pub struct Download {
    host: *mut f32,
    done: CudaEvent,
}

impl Download {
    pub unsafe fn start(stream: &Arc<CudaStream>, values: &Field) -> Result<Self> {
        let host = result::malloc_host(256, 0)?.cast::<f32>();
        sys::cuMemcpyDtoHAsync_v2(host.cast(), Raw::of(values).0, 256, stream.cu_stream()).result()?;
        Ok(Self { host, done: stream.record_event(None)? })
    }

    pub unsafe fn finish(self) -> Result<f32> {
        self.done.synchronize()?; //~ needed
        Ok(*self.host)
    }
}
