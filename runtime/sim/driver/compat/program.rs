//! A program that every release of cudarc from 0.15 to 0.19 can build. It uses each library that the simulator
//! replaces.

#![allow(deprecated)]

use cudarc::{
    cublas::{CudaBlas, Gemv, GemvConfig, sys::cublasOperation_t::CUBLAS_OP_N},
    cublaslt::CudaBlasLT,
    curand::CudaRng,
    driver::{CudaContext, LaunchConfig, PushKernelArg},
    nccl::{Comm, Id, ReduceOp},
};

const KERNEL: &str = r#"extern "C" __global__ void square(float *x) { x[threadIdx.x] *= x[threadIdx.x]; }"#;

fn main() {
    let context = CudaContext::new(0).unwrap();
    let module = context.load_module(cudarc::nvrtc::compile_ptx(KERNEL).unwrap()).unwrap();
    let square = module.load_function("square").unwrap();
    let first = context.default_stream();
    let second = context.new_stream().unwrap();

    let mut a = first.memcpy_stod(&[1.0_f32, 2.0, 3.0, 4.0]).unwrap();
    let launch = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (4, 1, 1), shared_mem_bytes: 0 };
    unsafe { first.launch_builder(&square).arg(&mut a).launch(launch) }.unwrap();

    let (x, mut y) = (second.memcpy_stod(&[1.0_f32, 1.0]).unwrap(), second.alloc_zeros::<f32>(2).unwrap());
    let gemv = GemvConfig { trans: CUBLAS_OP_N, m: 2, n: 2, alpha: 1.0, lda: 2, incx: 1, beta: 0.0, incy: 1 };
    let blas = CudaBlas::new(second.clone()).unwrap();
    unsafe { blas.gemv(gemv, &a, &x, &mut y) }.unwrap();

    let comm = Comm::from_rank(second.clone(), 0, 1, Id::new().unwrap()).unwrap();
    let mut sum = second.alloc_zeros::<f32>(2).unwrap();
    comm.all_reduce(&y, &mut sum, &ReduceOp::Sum).unwrap();
    assert_eq!(second.memcpy_dtov(&sum).unwrap(), [10.0, 20.0]);

    CudaRng::new(1, second.clone()).unwrap().fill_with_uniform(&mut sum).unwrap();
    assert!(second.memcpy_dtov(&sum).unwrap().iter().all(|&value| value > 0.0 && value <= 1.0));
    CudaBlasLT::new(second).unwrap();
    println!("RIGHT");
}
