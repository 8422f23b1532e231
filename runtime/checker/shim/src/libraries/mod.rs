//! The CUDA libraries that queue work on a stream: cuBLAS, cuBLASLt, cuRAND and NCCL.
//!
//! Their kernels come without PTX, so what a call touches is taken from its arguments, and the driver calls that it
//! makes are not looked at.

mod blas;
mod blas_lt;
mod element;
mod handles;
mod nccl;
mod operation;
mod rand;

use self::element::Element;
use crate::table::Word;

/// Whether a scalar in host memory has no bit set.
///
/// # Safety
/// `address` is null or points to such an element.
unsafe fn is_zero(address: Word, element: Element) -> bool {
    // SAFETY: the caller's promise.
    address == Word::NULL || (0..element.bytes(1) as usize).all(|index| unsafe { address.element::<u8>(index) } == 0)
}
