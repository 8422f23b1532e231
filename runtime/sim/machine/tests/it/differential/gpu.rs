//! Runs the cases on a real GPU.

#![allow(unsafe_code)]

use std::error::Error;
use std::sync::Arc;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg, sys::CUlimit};

use super::{Batch, Case, THREADS, digest, forms, generated};

const DIGESTS: &str = "tests/it/differential/digests.txt";

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_computes_what_the_machine_does() -> Result<(), Box<dyn Error>> {
    let context = CudaContext::new(0)?;
    context.set_limit(CUlimit::CU_LIMIT_STACK_SIZE, 8 << 10)?;
    let mut digests = format!("# What an {} computed, as a digest for each case.\n", context.name()?);
    let (mut values, mut differing) = (0, 0);
    for batch in forms::batches().into_iter().chain(generated::batches()) {
        for ((case, on_gpu), on_machine) in batch.cases.iter().zip(run(&context, &batch)?).zip(batch.on_machine()) {
            digests += &format!("{} {}\n", digest(&on_gpu), case.name);
            values += on_gpu.len();
            differing += show_differences(case, &on_gpu, &on_machine);
        }
    }
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(DIGESTS, &digests)?;
    }
    println!("{differing} of {values} values in {} cases differ", digests.lines().count() - 1);
    assert_eq!(differing, 0);
    Ok(())
}

fn run(context: &Arc<CudaContext>, batch: &Batch) -> Result<Vec<Vec<u64>>, Box<dyn Error>> {
    let (module, stream) = (context.load_module(batch.ptx.as_str().into())?, context.default_stream());
    let run = |case: &Case| {
        let input = stream.clone_htod(&case.input())?;
        let rows = input.len() / case.args.len();
        let mut output = stream.alloc_zeros::<u64>(rows * case.results.len())?;
        let (grid_dim, block_dim) = (((rows / THREADS) as u32, 1, 1), (THREADS as u32, 1, 1));
        let function = module.load_function(&case.kernel)?;
        let mut launch = stream.launch_builder(&function);
        // SAFETY: the kernel takes these two arrays, and each thread keeps to its own row.
        unsafe {
            launch.arg(&input).arg(&mut output).launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 })
        }?;
        Ok(case.defined(stream.clone_dtoh(&output)?))
    };
    batch.cases.iter().map(run).collect()
}

/// Prints the first differences, and counts all.
fn show_differences(case: &Case, on_gpu: &[u64], on_machine: &[u64]) -> usize {
    let differing: Vec<_> = (0..on_gpu.len()).filter(|&index| on_gpu[index] != on_machine[index]).collect();
    for &index in differing.iter().take(4) {
        let (row, column) = (index / case.results.len(), index % case.results.len());
        let args = &case.input()[row * case.args.len()..][..case.args.len()];
        println!("{} on {args:x?}: result {column} is {:x}, not {:x}", case.name, on_gpu[index], on_machine[index]);
    }
    differing.len()
}
