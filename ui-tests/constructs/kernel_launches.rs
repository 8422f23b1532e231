//! What a launch in Rust tells of its kernel: whether the arguments fit, and whether blocks meet in global memory.

use support::*;

const SOURCE: &str = r#"
extern "C" __global__ void fill(float *cells, float level, size_t count) {
    if (threadIdx.x < count) cells[threadIdx.x] = level;
}
extern "C" __global__ void count(float *total) {
    if (threadIdx.x == 0) *total += 1; //~ global_memory_race
}"#;

pub fn launch(add_rest: impl Fn(&mut cudarc::driver::LaunchArgs)) -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.new_stream()?;
    let mut a = field(&stream)?;
    let module = gpu.ctx.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?;
    let (fill, count) = (module.load_function("fill")?, module.load_function("count")?);
    let one = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    let level: f32 = 0.5;
    let length = a.len();
    let short = length as u32;
    unsafe {
        stream.launch_builder(&fill).arg(&mut a).arg(&level).arg(&length).launch(one)?;
        stream.launch_builder(&fill).arg(&mut a).arg(&level).arg(&short).launch(one)?; //~ kernel_argument_mismatch
        stream.launch_builder(&fill).arg(&mut a).arg(&1i32).arg(&length).launch(one)?; //~ kernel_argument_mismatch
        stream.launch_builder(&fill).arg(&mut a).arg(&level).launch(one)?; //~ kernel_argument_mismatch
        stream.launch_builder(&count).arg(&mut a).launch(LaunchConfig { grid_dim: (8, 1, 1), ..one })?;
    }
    let mut builder = stream.launch_builder(&fill);
    stream.synchronize()?;
    add_rest(builder.arg(&mut a));
    unsafe { builder.launch(one) }?;
    Ok(())
}

type Kernels = std::collections::HashMap<&'static str, cudarc::driver::CudaFunction>;

pub struct Cache {
    module: std::sync::Arc<cudarc::driver::CudaModule>,
    kernels: std::sync::Mutex<Kernels>,
}

impl Cache {
    pub fn new(gpu: &Gpu) -> Result<Cache> {
        Ok(Cache { module: gpu.ctx.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?, kernels: Default::default() })
    }

    fn kernel(&self, name: &'static str) -> Result<cudarc::driver::CudaFunction> {
        if let Some(kernel) = self.kernels.lock().unwrap().get(name) {
            return Ok(kernel.clone());
        }
        let kernel = self.module.load_function(name)?;
        self.kernels.lock().unwrap().insert(name, kernel.clone());
        Ok(kernel)
    }

    pub fn launch_both(&self, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result {
        let mut a = field(stream)?;
        let one = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
        let (fill, count) = (self.kernel("fill")?, self.kernel("count")?);
        unsafe {
            stream.launch_builder(&fill).arg(&mut a).arg(&0.5f32).arg(&64usize).launch(one)?;
            stream.launch_builder(&count).arg(&mut a).launch(one)?;
        }
        Ok(())
    }
}
