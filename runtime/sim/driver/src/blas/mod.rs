//! cuBLAS and cuBLASLt.
//!
//! A routine reads its operands into double precision, computes there, and rounds once as it stores. So results differ
//! from a GPU's only by rounding, and each routine is written once for all types.

mod gemm;
mod helpers;
mod level1;
mod level2;
mod level3;
mod lt;
mod matrix;
mod product;
mod state;
mod unsupported;

pub use self::{
    level3::Triangle,
    matrix::{Matrix, times},
    state::{Blas, BlasHandle},
};
use crate::{
    element::Element,
    error::{Error, Result},
};

/// The release of cuBLAS that the simulator stands for: major, minor and patch.
const VERSION: [i32; 3] = [13, 0, 0];
const VERSION_NUMBER: i32 = 10_000 * VERSION[0] + 100 * VERSION[1] + VERSION[2];

/// Decodes a `cudaDataType`.
pub fn element(data_type: u32) -> Result<Element> {
    Ok(match data_type {
        0 => Element::F32,
        1 => Element::F64,
        2 => Element::F16,
        3 => Element::I8,
        4 => Element::C32,
        5 => Element::C64,
        10 => Element::I32,
        14 => Element::Bf16,
        _ => return Err(Error::unsupported(&format!("data type {data_type}"), "the libraries do not simulate it")),
    })
}

/// Checks a size, whether it came as 32 or as 64 bits.
pub fn size(value: impl Into<i64>) -> Result<usize> {
    usize::try_from(value.into()).or(Err(Error::InvalidValue))
}
