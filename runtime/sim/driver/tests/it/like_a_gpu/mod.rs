//! What the simulator shares with NVIDIA's driver and libraries. With `INFLIGHT_TEST_GPU=1` these tests run on those.

mod blas;
mod contexts;
mod fft;
mod graphs;
mod kernels;
mod memory;
mod numbers;
mod random;
mod solver;
mod sparse;
mod streams;
