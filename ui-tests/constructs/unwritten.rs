//! A kernel that adds into a buffer needs a value to add to.

use support::*;

const SOURCE: &str = r#"
extern "C" __global__ void add(float *sums) { sums[threadIdx.x] += 1; }
extern "C" __global__ void restart(float *sums) { sums[threadIdx.x] = 0; sums[threadIdx.x] += 1; }
extern "C" __global__ void copy(float *to, const float *from) { to[threadIdx.x] = from[threadIdx.x]; }"#;

pub fn totals(clear: impl Fn(&mut Field)) -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.default_stream();
    let module = gpu.ctx.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?;
    let (add, restart) = (module.load_function("add")?, module.load_function("restart")?);
    let one = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe {
        let mut fresh = stream.alloc::<f32>(64)?;
        stream.launch_builder(&add).arg(&mut fresh).launch(one)?; //~ uninitialized_read
        stream.clone_dtoh(&fresh)?;

        let mut zeroed = stream.alloc_zeros::<f32>(64)?;
        let mut cleared_in_part = stream.alloc::<f32>(64)?;
        stream.memset_zeros(&mut cleared_in_part.slice_mut(..32))?;
        let mut cleared_by_a_kernel = stream.alloc::<f32>(64)?;
        stream.launch_builder(&restart).arg(&mut cleared_by_a_kernel).launch(one)?; // counted
        for sums in [&mut zeroed, &mut cleared_in_part, &mut cleared_by_a_kernel] {
            stream.launch_builder(&add).arg(&mut *sums).launch(one)?;
            stream.clone_dtoh(sums)?;
        }

        let mut placeholder = stream.alloc::<f32>(64)?;
        stream.launch_builder(&add).arg(&mut placeholder).launch(one)?; // counted

        stream.synchronize()?;
        let mut cleared_out_of_sight = stream.alloc::<f32>(64)?;
        stream.synchronize()?;
        clear(&mut cleared_out_of_sight);
        stream.launch_builder(&add).arg(&mut cleared_out_of_sight).launch(one)?; // counted
        stream.clone_dtoh(&cleared_out_of_sight)?;
    }
    Ok(())
}

fn scratch(stream: &Arc<CudaStream>) -> Result<Field> {
    Ok(unsafe { stream.alloc::<f32>(64) }?)
}

pub fn copies() -> Result {
    let gpu = Gpu::new()?;
    let stream = gpu.ctx.default_stream();
    let copy = gpu.ctx.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?.load_function("copy")?;
    let one = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    let (mut first, mut second, third) = (scratch(&stream)?, scratch(&stream)?, scratch(&stream)?);
    let zeros = stream.alloc_zeros::<f32>(64)?;
    unsafe {
        stream.launch_builder(&copy).arg(&mut first).arg(&zeros).launch(one)?;
        stream.launch_builder(&copy).arg(&mut second).arg(&first).launch(one)?;
        stream.launch_builder(&copy).arg(&mut second).arg(&third).launch(one)?; // counted
    }
    Ok(())
}
