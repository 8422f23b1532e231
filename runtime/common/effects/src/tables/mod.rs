//! The rows themselves, one file for each vendor's document.

mod blas;
mod dense;
mod dnn;
mod driver;
mod fft;
mod mpi;
mod nccl;
mod others;
mod rand;
mod runtime;
mod solver;
mod sparse;
mod work;

use crate::{Api, table::Table};

pub(crate) fn fill(api: Api, table: &mut Table) {
    match api {
        Api::Driver => driver::fill(table),
        Api::Runtime => runtime::fill(table),
        Api::Blas => blas::fill(table),
        Api::Rand => rand::fill(table),
        Api::Fft => fft::fill(table),
        Api::Solver => solver::fill(table),
        Api::Sparse => sparse::fill(table),
        Api::Dnn => dnn::fill(table),
        Api::Nccl => nccl::fill(table),
        Api::OtherLibrary => others::fill(table),
        Api::Mpi => mpi::fill(table),
    }
}
